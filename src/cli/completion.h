/* Shell completions, from the command table. */
#pragma once

#include <stdio.h>

#include "cli/command.h"

void completion_write_bash(FILE *out);
void completion_write_zsh(FILE *out);
void completion_write_fish(FILE *out);

/* The rest is what those three share. */

enum value_kind { VALUE_NONE, VALUE_ANY, VALUE_CHOICE, VALUE_FILE, VALUE_PROCESS, VALUE_KINDS };

/* What can be offered as the option's value. */
enum value_kind completion_value_kind(const struct option_spec *spec);

/* A word that can come next in a command's name. */
struct next_word {
	char word[32];
	const char *summary;
	bool is_family; /* as "prog" is: another word follows */
};

struct next_words {
	struct next_word *items;
	size_t count;
	size_t capacity;
};

/* The words that can follow a family's name, or come first if it is "". The caller frees them. */
struct next_words completion_words_after(const char *family);

/* Writes text for use between single quotes, with a backslash before each character of special. */
void completion_quote(FILE *out, const char *text, const char *special);
