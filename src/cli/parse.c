#include "cli/parse.h"

#include <string.h>

#include "base/text.h"
#include "base/units.h"
#include "cli/message.h"
#include "target/process_name.h"

/* An option and the field that it fills. */
struct binding {
	const struct option_spec *spec;
	void *field;
};

struct parser {
	const struct command *command;
	VEC(struct binding) bindings;
	char **next;
	struct error *err;
};

static void bind_options(struct parser *parser, void *settings)
{
	for (size_t i = 0; i < MAX_OPTION_GROUPS; i++) {
		const struct option_group *group = &parser->command->groups[i];

		for (const struct option_spec *spec = group->specs; spec && spec->name; spec++)
			vec_push(&parser->bindings,
				 (struct binding){spec,
						  (char *)settings + group->offset + spec->offset});
	}
}

static bool parse_ids(const char *text, struct ids *ids)
{
	char *copy = mem_string(text);
	char *state = NULL;
	size_t before = ids->count;
	bool is_valid = true;

	/* Newlines and spaces too, so that "$(pgrep name)" works. */
	for (char *word = strtok_r(copy, ", \n", &state); word && is_valid;
	     word = strtok_r(NULL, ", \n", &state)) {
		uint64_t id;

		is_valid = parse_count(word, &id) && id > 0 && id <= INT32_MAX;
		vec_push(ids, (uint32_t)id);
	}
	free(copy);
	return is_valid && ids->count > before;
}

/* Returns NULL, or what the value should have been. */
static const char *store(const struct binding *binding, const char *value)
{
	void *field = binding->field;

	switch (binding->spec->type) {
	case OPTION_FLAG:
		*(bool *)field = true;
		return NULL;
	case OPTION_TEXT:
		*(const char **)field = value;
		return NULL;
	case OPTION_TEXTS:
	case OPTION_WORDS:
		strings_add(field, "%s", value);
		return NULL;
	case OPTION_IDS:
	case OPTION_PIDS:
		return parse_ids(value, field) ? NULL : "ids such as 812 or 812,907";
	case OPTION_COUNT:
	case OPTION_PID:
		if (!parse_count(value, field))
			return "a whole number";
		break;
	case OPTION_DURATION:
		if (!parse_duration(value, field))
			return "a duration such as 10, 10s, 500ms or 2m";
		break;
	case OPTION_SIZE:
		if (!parse_size(value, field))
			return "a size such as 4096, 64K or 8M";
		break;
	}
	return binding->spec->is_positive && !*(uint64_t *)field ? "a value above zero" : NULL;
}

static bool has_process_name(const struct option_spec *spec, const char *value)
{
	return (spec->type == OPTION_PID || spec->type == OPTION_PIDS) && *value != '-' &&
	       value[strspn(value, "0123456789, \n")];
}

static int store_process(struct parser *parser, const struct binding *binding, const char *name)
{
	char id[16];
	pid_t pid = process_find(name, binding->spec->type == OPTION_PIDS, parser->err);

	if (pid < 0)
		return -1;
	message_note("%s is process %d", name, pid);
	snprintf(id, sizeof(id), "%d", pid);
	store(binding, id);
	return 0;
}

static int store_value(struct parser *parser, const struct binding *binding, const char *value)
{
	if (has_process_name(binding->spec, value))
		return store_process(parser, binding, value);
	const char *expected = store(binding, value);

	return expected ? error_usage(parser->err, "--%s needs %s, not '%s'", binding->spec->name,
				      expected, value)
			: 0;
}

/* Only commas part a list that has names, since a name can hold a space. */
static int store_each(struct parser *parser, const struct binding *binding, const char *list)
{
	char *copy = mem_string(list);
	char *state = NULL;
	int status = 0;

	for (char *item = strtok_r(copy, ",", &state); item && status == 0;
	     item = strtok_r(NULL, ",", &state))
		status = store_value(parser, binding, item + strspn(item, " "));
	free(copy);
	return status;
}

/* attached is the value if it was in the option's own word. */
static int apply(struct parser *parser, const struct binding *binding, const char *attached)
{
	const struct option_spec *spec = binding->spec;
	const char *value = attached;

	if (spec->type == OPTION_FLAG && attached)
		return error_usage(parser->err, "--%s takes no value", spec->name);
	if (spec->type != OPTION_FLAG && !attached) {
		if (!*parser->next || strcmp(*parser->next, "--") == 0)
			return error_usage(parser->err, "--%s needs a value: %s", spec->name,
					   spec->value);
		value = *parser->next++;
	}
	value = value ? value : "";
	int status = spec->type == OPTION_PIDS && has_process_name(spec, value)
			     ? store_each(parser, binding, value)
			     : store_value(parser, binding, value);

	while (spec->type == OPTION_WORDS && *parser->next && **parser->next != '-')
		store(binding, *parser->next++);
	return status;
}

static int parse_long(struct parser *parser, const char *word)
{
	size_t length = strcspn(word, "=");
	char *name = mem_copy(word, length);
	const struct binding *closest = NULL;
	size_t least = 3;

	vec_for_each(binding, &parser->bindings) {
		size_t distance = text_distance(name, binding->spec->name);

		if (distance < least) {
			least = distance;
			closest = binding;
		}
	}
	free(name);
	if (closest && least == 0)
		return apply(parser, closest, word[length] ? word + length + 1 : NULL);
	error_usage(parser->err, "%s has no option --%.*s", parser->command->name, (int)length,
		    word);
	return closest ? error_hint(parser->err, "did you mean --%s?", closest->spec->name) : -1;
}

static int parse_letters(struct parser *parser, const char *letters)
{
	for (; *letters; letters++) {
		const struct binding *found = NULL;

		vec_for_each(binding, &parser->bindings)
			if (!found && binding->spec->letter == *letters)
				found = binding;
		if (!found)
			return error_usage(parser->err, "%s has no option -%c",
					   parser->command->name, *letters);
		if (found->spec->type != OPTION_FLAG)
			return apply(parser, found, letters[1] ? letters + 1 : NULL);
		store(found, "");
	}
	return 0;
}

static int add_word(struct parser *parser, struct arguments *arguments, char *word)
{
	if (arguments->words.count < parser->command->max_words) {
		vec_push(&arguments->words, word);
		return 0;
	}
	error_usage(parser->err, "%s did not expect '%s'", parser->command->name, word);
	if (parser->command->takes_command)
		error_hint(parser->err, "to run it as a command, put -- before it");
	return -1;
}

static int parse_rest(struct parser *parser, struct arguments *arguments)
{
	if (parser->command->takes_command) {
		if (!*parser->next)
			return error_usage(parser->err, "no command after --");
		arguments->command = parser->next;
		return 0;
	}
	while (*parser->next)
		if (add_word(parser, arguments, *parser->next++) < 0)
			return -1;
	return 0;
}

static int parse_words(struct parser *parser, struct arguments *arguments)
{
	int status = 0;

	while (*parser->next && status == 0) {
		char *word = *parser->next++;

		if (strcmp(word, "--") == 0)
			return parse_rest(parser, arguments);
		if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0)
			return 1;
		if (word[0] != '-' || !word[1])
			status = add_word(parser, arguments, word);
		else if (word[1] == '-')
			status = parse_long(parser, word + 2);
		else
			status = parse_letters(parser, word + 1);
	}
	return status;
}

int parse_command_line(const struct command *command, char **argv, void *settings,
		       struct arguments *arguments, struct error *err)
{
	struct parser parser = {.command = command, .next = argv, .err = err};

	bind_options(&parser, settings);
	vec_for_each(binding, &parser.bindings)
		if (binding->spec->initial)
			store(binding, binding->spec->initial);
	int status = parse_words(&parser, arguments);

	vec_free(&parser.bindings);
	return status;
}

void parse_release(const struct command *command, void *settings, struct arguments *arguments)
{
	struct parser parser = {.command = command};

	bind_options(&parser, settings);
	vec_for_each(binding, &parser.bindings) {
		if (binding->spec->type == OPTION_TEXTS || binding->spec->type == OPTION_WORDS)
			strings_free(binding->field);
		else if (binding->spec->type == OPTION_IDS || binding->spec->type == OPTION_PIDS)
			vec_free((struct ids *)binding->field);
	}
	vec_free(&parser.bindings);
	vec_free(&arguments->words);
}
