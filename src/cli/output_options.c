#include "cli/output_options.h"

#include <string.h>

#define FIELD(name) offsetof(struct output_settings, name)
#define PAGE_HINT "hookline view makes a page of a whole trace"

#define OUTPUT_OPTIONS(formats, formats_in_words)                                                  \
	{                                                                                          \
		{.name = "output",                                                                 \
		 .letter = 'o',                                                                    \
		 .value = "FILE",                                                                  \
		 .type = OPTION_TEXT,                                                              \
		 .offset = FIELD(path),                                                            \
		 .help = "write the result to FILE; its ending can stand in for --format"},        \
			{.name = "format",                                                         \
			 .value = "FORMAT",                                                        \
			 .type = OPTION_TEXT,                                                      \
			 .offset = FIELD(format),                                                  \
			 .help = (formats_in_words),                                               \
			 .choices = (formats)},                                                    \
			{.name = "json",                                                           \
			 .type = OPTION_FLAG,                                                      \
			 .offset = FIELD(is_json),                                                 \
			 .help = "the same as --format json"},                                     \
			{.name = "table",                                                          \
			 .value = "NAME",                                                          \
			 .type = OPTION_TEXT,                                                      \
			 .offset = FIELD(table),                                                   \
			 .help = "the table that CSV shows, by its JSON name"},                    \
			{.name = "all-rows",                                                       \
			 .type = OPTION_FLAG,                                                      \
			 .offset = FIELD(shows_all_rows),                                          \
			 .help = "do not shorten tables in text"},                                 \
			{0},                                                                       \
	}

enum { FORMAT_OPTION = 1 };

const struct option_spec output_options[] =
	OUTPUT_OPTIONS("text json jsonl csv", "text, json, jsonl or csv");
const struct option_spec flame_output_options[] =
	OUTPUT_OPTIONS("text json jsonl csv folded svg pprof",
		       "text, json, jsonl, csv, folded, svg (a flame graph) or pprof");
const struct option_spec page_output_options[] =
	OUTPUT_OPTIONS("text json jsonl csv html", "text, json, jsonl, csv or html");

const char *format_of_ending(const char *path)
{
	static const struct {
		const char *ending;
		const char *format;
	} endings[] = {
		{".json", "json"},     {".jsonl", "jsonl"}, {".csv", "csv"},
		{".folded", "folded"}, {".svg", "svg"},	    {".pprof", "pprof"},
		{".pb.gz", "pprof"},   {".html", "html"},   {".htm", "html"},
	};
	size_t length = path ? strlen(path) : 0;

	for (size_t i = 0; i < ARRAY_COUNT(endings); i++)
		if (length > strlen(endings[i].ending) &&
		    strcasecmp(path + length - strlen(endings[i].ending), endings[i].ending) == 0)
			return endings[i].format;
	return NULL;
}

int output_check_ending(const struct command *command, const char *path, const char *own_format,
			struct error *err)
{
	const char *format = format_of_ending(path);

	if (!format || strcmp(format, own_format) == 0)
		return 0;
	error_usage(err, "%s has no format '%s', which %s asks for: it writes only %s",
		    command->name, format, path, own_format);
	return error_hint(err, "%s",
			  strcmp(format, "html") == 0
				  ? PAGE_HINT
				  : "hookline export and the tools write other formats");
}

static bool is_choice(const char *choices, const char *word)
{
	for (size_t length; *choices; choices += length + !!choices[length]) {
		length = strcspn(choices, " ");
		if (length == strlen(word) && strncmp(choices, word, length) == 0)
			return true;
	}
	return false;
}

static int settle(const struct command *command, const struct option_spec *option,
		  struct output_settings *output, struct error *err)
{
	bool is_implied = !output->format && !output->is_json;

	if (is_implied)
		output->format = format_of_ending(output->path);
	if (!output->format || is_choice(option->choices, output->format))
		return 0;
	error_usage(err, "%s has no format '%s'%s%s%s: choose %s", command->name, output->format,
		    is_implied ? ", which " : "", is_implied ? output->path : "",
		    is_implied ? " asks for" : "", option->help);
	if (command->analysis && strcmp(output->format, "html") == 0)
		error_hint(err, PAGE_HINT);
	return -1;
}

int output_settle_format(const struct command *command, void *settings, struct error *err)
{
	for (size_t i = 0; i < MAX_OPTION_GROUPS; i++) {
		const struct option_group *group = &command->groups[i];

		if (group->specs == output_options || group->specs == flame_output_options ||
		    group->specs == page_output_options)
			return settle(command, &group->specs[FORMAT_OPTION],
				      (void *)((char *)settings + group->offset), err);
	}
	return 0;
}
