#include "cli/help.h"

#include <string.h>

#include "base/affix.h"

void help_list(FILE *out, const char *prefix)
{
	fputs("hookline " HELP_SUMMARY ".\n\n"
	      "Usage: hookline COMMAND [OPTIONS]\n\nCommands:\n",
	      out);
	for (const struct command *const *command = commands_all(); *command; command++)
		if (starts_with((*command)->name, prefix))
			fprintf(out, "  %-18s %s\n", (*command)->name, (*command)->summary);
	fputs("\n'hookline COMMAND --help' gives a command's options and an example.\n", out);
}

static void print_option(FILE *out, const struct option_spec *spec)
{
	char letter[] = {'-', spec->letter, ',', '\0'};
	char *form = mem_printf("%3s --%s %s", spec->letter ? letter : "", spec->name,
				spec->value ? spec->value : "");

	fprintf(out, "  %-26s %s", form, spec->help);
	if (spec->initial)
		fprintf(out, " (default %s)", spec->initial);
	putc('\n', out);
	free(form);
}

void help_command(FILE *out, const struct command *command)
{
	struct listed_options options = command_options(command);

	fprintf(out, "hookline %s: %s\n\nUsage: hookline %s %s\n", command->name, command->summary,
		command->name, command->usage);
	if (command->description)
		fprintf(out, "\n%s\n", command->description);
	vec_for_each(option, &options) {
		if (option->heading)
			fprintf(out, "\n%s:\n", option->heading);
		print_option(out, option->spec);
	}
	vec_free(&options);
	fputs("\nExample:\n", out);
	for (const char *line = command->example; *line;) {
		size_t length = strcspn(line, "\n");

		fprintf(out, "  %.*s\n", (int)length, line);
		line += length + (line[length] == '\n');
	}
}
