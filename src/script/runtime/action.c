/* Does what an event asks: prints, runs a command, or works on a map. */
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "base/units.h"
#include "output/formats.h"
#include "script/runtime/runtime.h"

#define PLAIN_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,:/@ "

enum { MAX_COMMAND_OUTPUT_BYTES = 1 << 26 };

struct reading {
	struct runtime *runtime;
	const struct action *action;
	const uint8_t *event;
	const char *tail; /* the next of the strings after the fixed part */
	const char *end;
};

/* How strings go into a message. JSON escapes the message as a whole. */
static enum style message_style(const struct runtime *runtime)
{
	return runtime->options.is_json ? STYLE_RAW : STYLE_TEXT;
}

static const char *finish(struct bytes *text)
{
	bytes_add(text, "", 1);
	text->count--;
	return (const char *)text->items;
}

static void print_message(struct runtime *runtime, const char *type)
{
	FILE *out = runtime->options.out;
	const char *text = finish(&runtime->text);

	if (!runtime->options.is_json) {
		fwrite(text, 1, runtime->text.count, out);
		return;
	}
	fprintf(out, "{\"type\": \"%s\", \"data\": ", type);
	json_write_string(out, text);
	fputs("}\n", out);
}

static void append_from_tail(struct reading *reading, struct bytes *out, enum style style)
{
	size_t length = strnlen(reading->tail, reading->end - reading->tail);

	string_append(reading->runtime->script, out, reading->tail, length, style);
	reading->tail += length + (reading->tail + length < reading->end);
}

static void append_field(struct reading *reading, struct bytes *out,
			 const struct action_field *field, enum style style)
{
	if (field->is_in_tail)
		append_from_tail(reading, out, style);
	else if (field->text)
		string_append(reading->runtime->script, out, field->text, strlen(field->text),
			      style);
	else
		value_append(reading->runtime, out, field->type, reading->event + field->offset,
			     style);
}

static void append_integer(struct bytes *out, const struct format_part *part, uint64_t value)
{
	const struct type *type = type_integer(part->integer_bytes, strchr("di", part->conversion));
	char format[32];
	char *end = stpcpy(stpcpy(format, "%"), part->flags);

	if (part->conversion == 'c' || part->conversion == 'p')
		snprintf(end, 3, "*%c", part->conversion);
	else
		*stpncpy(stpcpy(end, "*.*l"), &part->conversion, 1) = '\0';
	if (part->conversion == 'c')
		bytes_printf(out, format, part->width, (int)value);
	else if (part->conversion == 'p')
		bytes_printf(out, format, part->width, (void *)(uintptr_t)value);
	else
		bytes_printf(out, format, part->width, part->precision, type_wrap(type, value));
}

/* Cuts and pads what was appended since start. */
static void fit(struct bytes *out, size_t start, const struct format_part *part)
{
	if (part->precision >= 0)
		out->count = min_u64(out->count, start + part->precision);
	size_t length = out->count - start;
	size_t padding = max_u64(part->width, length) - length;

	if (!padding)
		return;
	vec_reserve(out, out->count + padding);
	if (strchr(part->flags, '-')) {
		memset(out->items + out->count, ' ', padding);
	} else {
		memmove(out->items + start + padding, out->items + start, length);
		memset(out->items + start, ' ', padding);
	}
	out->count += padding;
}

/* The quote that is open at the end of a shell command, or 0. */
static char open_quote(const char *command, size_t length)
{
	char quote = 0;

	for (const char *next = command; next < command + length; next++) {
		if (*next == '\\' && quote != '\'')
			next++;
		else if (quote ? *next == quote : *next == '\'' || *next == '"')
			quote = (char)(quote ? 0 : *next);
	}
	return quote;
}

/* A traced program chooses its strings, so the shell gets them as parameters and never as code. */
static void make_parameter(const struct script *script, struct bytes *command, size_t start,
			   struct strings *words)
{
	const char *text = finish(command) + start;
	size_t length = command->count - start;

	if (strspn(text, PLAIN_LETTERS) == length || dict_find(&script->literals, text, length))
		return;
	bool is_quoted = open_quote(text - start, start) == '\'';

	strings_add(words, "%s", text);
	command->count = start;
	bytes_printf(command, is_quoted ? "'\"${%zu}\"'" : "${%zu}", words->count);
}

/* parameters is NULL unless the text is for a shell. */
static void append_formatted(struct reading *reading, enum style style, struct strings *parameters)
{
	const struct action *action = reading->action;
	struct bytes *out = &reading->runtime->text;

	for (size_t i = 0; i < action->format->parts.count; i++) {
		const struct format_part *part = &action->format->parts.items[i];

		bytes_add(out, part->text, strlen(part->text));
		if (!part->conversion)
			return;
		const struct action_field *field = &action->fields.items[i];
		size_t start = out->count;

		if (part->conversion == 'r')
			buffer_append(reading->runtime->script, out, field->type,
				      reading->event + field->offset, part->variant);
		else if (part->conversion == 's')
			append_field(reading, out, field, style);
		else if (part->conversion == 'g')
			allocation_flags_append(out, word_at(reading->event + field->offset));
		else
			append_integer(out, part, word_at(reading->event + field->offset));
		if (strchr("rsg", part->conversion))
			fit(out, start, part);
		if (parameters && !field->text && strchr("rscg", part->conversion))
			make_parameter(reading->runtime->script, out, start, parameters);
	}
}

static void print_file(struct runtime *runtime, int fd, size_t most_bytes, const char *type)
{
	struct bytes content = {0};
	char chunk[4096];

	for (ssize_t length;
	     content.count < most_bytes &&
	     (length = read(fd, chunk, min_u64(sizeof(chunk), most_bytes - content.count))) > 0;)
		bytes_add(&content, chunk, length);
	/* The words of /proc/PID/cmdline end in NULs. */
	vec_for_each(byte, &content)
		*byte = *byte ? *byte : ' ';
	runtime->text.count = 0;
	string_append(runtime->script, &runtime->text, finish(&content), content.count,
		      is_same(type, "cat") ? message_style(runtime) : STYLE_RAW);
	if (is_same(type, "syscall") && !runtime->options.is_json)
		bytes_printf(&runtime->text, "\n");
	print_message(runtime, type);
	vec_free(&content);
}

static void perform_cat(struct reading *reading)
{
	struct runtime *runtime = reading->runtime;

	append_formatted(reading, STYLE_RAW, NULL);
	int fd = open(finish(&runtime->text), O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);

	if (fd < 0) {
		script_warn(runtime->script, "cat() cannot read %s: %s", finish(&runtime->text),
			    strerror(errno));
		return;
	}
	print_file(runtime, fd, runtime->script->config.max_cat_bytes, "cat");
	close(fd);
}

static void perform_system(struct reading *reading)
{
	struct runtime *runtime = reading->runtime;
	struct strings parameters = {0};
	struct strings argv = {0};
	struct error err;
	int output_fd = memfd_create("output", MFD_CLOEXEC);

	append_formatted(reading, STYLE_RAW, &parameters);
	strings_add(&argv, "/bin/sh");
	strings_add(&argv, "-c");
	strings_add(&argv, "%s", finish(&runtime->text));
	strings_add(&argv, "sh");
	strings_add_all(&argv, &parameters);
	vec_push(&argv, NULL);
	if (command_run(runtime, argv.items, output_fd, &err) < 0)
		script_warn(runtime->script, "system(): %s", err.message);
	if (output_fd >= 0) {
		lseek(output_fd, 0, SEEK_SET);
		print_file(runtime, output_fd, MAX_COMMAND_OUTPUT_BYTES, "syscall");
		close(output_fd);
	}
	strings_free(&argv);
	strings_free(&parameters);
}

static void perform_join(struct reading *reading)
{
	struct runtime *runtime = reading->runtime;
	struct bytes *out = &runtime->text;

	for (const char *between = ""; reading->tail < reading->end;
	     between = reading->action->text) {
		bytes_printf(out, "%s", between);
		append_from_tail(reading, out, message_style(runtime));
	}
	if (word_at(reading->event + 8))
		bytes_printf(out, "%s...", reading->action->text);
	bytes_printf(out, "%s", runtime->options.is_json ? "" : "\n");
	print_message(runtime, "join");
}

/* errorf() and warnf(). */
static void perform_complaint(struct reading *reading)
{
	struct runtime *runtime = reading->runtime;
	struct position at = reading->action->at;
	struct location location = position_locate(at);
	const char *file = is_same(at.file->name, "-e") ? "stdin" : at.file->name;
	bool is_error = reading->action->kind == ACTION_ERRORF;
	FILE *out = runtime->options.out;

	runtime->errors += is_error;
	if (!is_error && !runtime->script->options.warn)
		return;
	append_formatted(reading, message_style(runtime), NULL);
	const char *text = finish(&runtime->text);

	if (runtime->options.is_json) {
		fprintf(out, "{\"type\": \"%s\", \"msg\": ", is_error ? "errorf" : "warnf");
		json_write_string(out, text);
		fputs(", \"filename\": ", out);
		json_write_string(out, file);
		fprintf(out, ", \"line\": %u, \"col\": %u}\n", location.row, location.column);
		return;
	}
	runtime_flush(runtime);
	fprintf(runtime->options.messages, "%s:%u:%u-%u: %s: %s%s", file, location.row,
		location.column, location.column + at.length, is_error ? "ERROR" : "WARNING", text,
		*text && text[strlen(text) - 1] == '\n' ? "" : "\n");
}

static void perform_time(struct runtime *runtime, const char *format)
{
	time_append(&runtime->text, format, clock_read_ns(CLOCK_REALTIME));
	print_message(runtime, "time");
}

static void perform_print(struct reading *reading)
{
	struct runtime *runtime = reading->runtime;
	bool is_json = runtime->options.is_json;

	append_field(reading, &runtime->text, reading->action->fields.items,
		     is_json ? STYLE_JSON : STYLE_TEXT);
	fprintf(runtime->options.out, is_json ? "{\"type\": \"value\", \"data\": %s}\n" : "%s\n",
		finish(&runtime->text));
}

static void perform_on_map(struct runtime *runtime, const struct action *action,
			   const struct map_event *event)
{
	struct script_map *map = action->map;
	const struct slot *slot = map->storage == STORAGE_SLOT ? (const void *)event->slot : NULL;

	if (action->kind == ACTION_PRINT_MAP)
		map_print(runtime, map, event, slot);
	else if (action->kind == ACTION_ZERO)
		map_retire(runtime, map, event->epoch, true);
	else if (map->has_epoch)
		map->cleared_epochs = max_u64(map->cleared_epochs, event->epoch + 1);
	else
		map->is_gone = true;
}

void action_perform(struct runtime *runtime, const void *event, size_t size_bytes)
{
	const struct action *action = runtime->script->actions.items[word_at(event)];
	struct reading reading = {.runtime = runtime,
				  .action = action,
				  .event = event,
				  .tail = (const char *)event + action->fixed_bytes,
				  .end = (const char *)event + size_bytes};

	runtime->text.count = 0;
	if (action->is_stamped)
		runtime->options.on_stamp(runtime->options.context,
					  (const void *)((const uint64_t *)event + 1));
	switch (action->kind) {
	case ACTION_PRINTF:
		append_formatted(&reading, message_style(runtime), NULL);
		print_message(runtime, "printf");
		break;
	case ACTION_ERRORF:
	case ACTION_WARNF:
		perform_complaint(&reading);
		break;
	case ACTION_SYSTEM:
		perform_system(&reading);
		break;
	case ACTION_CAT:
		perform_cat(&reading);
		break;
	case ACTION_TIME:
		perform_time(runtime, action->text);
		break;
	case ACTION_JOIN:
		perform_join(&reading);
		break;
	case ACTION_PRINT_VALUE:
		perform_print(&reading);
		break;
	case ACTION_PRINT_MAP:
	case ACTION_CLEAR:
	case ACTION_ZERO:
		perform_on_map(runtime, action, event);
		break;
	case ACTION_KERNEL_STACK:
	case ACTION_USER_STACK:
		stack_book_add(runtime, event, size_bytes, action->kind == ACTION_USER_STACK);
		break;
	case ACTION_PACKET:
		packets_write(runtime, action->text, event, size_bytes);
		break;
	case ACTION_EXIT:
		break;
	}
	if (action->is_stamped)
		runtime->options.on_stamp(runtime->options.context, NULL);
}
