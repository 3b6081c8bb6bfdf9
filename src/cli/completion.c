#include "cli/completion.h"

#include <string.h>

enum value_kind completion_value_kind(const struct option_spec *spec)
{
	static const char *const files[] = {"FILE", "PATH", "DIR", "OBJECT"};

	if (spec->type == OPTION_FLAG)
		return VALUE_NONE;
	if (spec->choices)
		return VALUE_CHOICE;
	for (size_t i = 0; i < ARRAY_COUNT(files); i++)
		if (strstr(spec->value, files[i]))
			return VALUE_FILE;
	return strstr(spec->value, "PID") ? VALUE_PROCESS : VALUE_ANY;
}

static bool has_word(const struct next_words *words, const char *word)
{
	vec_for_each(known, words)
		if (strcmp(known->word, word) == 0)
			return true;
	return false;
}

struct next_words completion_words_after(const char *family)
{
	size_t skipped = strlen(family);
	struct next_words words = {0};

	for (const struct command *const *command = commands_all(); *command; command++) {
		const char *name = (*command)->name;

		if (skipped && (strncmp(name, family, skipped) != 0 || name[skipped] != ' '))
			continue;
		name += skipped ? skipped + 1 : 0;
		int length = (int)strcspn(name, " ");
		struct next_word next = {
			.summary = name[length] ? "a family of commands" : (*command)->summary,
			.is_family = name[length] != '\0',
		};

		snprintf(next.word, sizeof(next.word), "%.*s", length, name);
		if (!has_word(&words, next.word))
			vec_push(&words, next);
	}
	return words;
}

void completion_quote(FILE *out, const char *text, const char *special)
{
	for (; *text; text++) {
		if (*text == '\'')
			fputs("'\\''", out);
		else
			fprintf(out, "%s%c", strchr(special, *text) ? "\\" : "", *text);
	}
}
