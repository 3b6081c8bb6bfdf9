/* -o, --format and their like, and the formats that each command has. */
#pragma once

#include "cli/command.h"

struct output_settings {
	const char *path;
	const char *format;
	bool is_json;
	const char *table;
	bool shows_all_rows;
};

/* Each fills a struct output_settings. The first has the formats of any table. */
extern const struct option_spec output_options[];
/* Also those of a flame graph, for a result that has a FOLD_WEIGHT column. */
extern const struct option_spec flame_output_options[];
/* Also html, which the command writes itself. */
extern const struct option_spec page_output_options[];

/* Takes the format from the ending of -o unless one is given, and refuses one that is lacking. */
int output_settle_format(const struct command *command, void *settings, struct error *err);

/* The format that a file's name asks for, or NULL. */
const char *format_of_ending(const char *path);
/* For a command that has one format: refuses a file whose name asks for another. */
int output_check_ending(const struct command *command, const char *path, const char *own_format,
			struct error *err);
