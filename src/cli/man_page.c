#include "cli/man_page.h"

#include <ctype.h>
#include <string.h>

#include "cli/help.h"

static const char overview[] =
	"hookline records every crossing between user and kernel code once, with eBPF on a stock\n"
	"kernel, and answers every later question from that recording. Tracing takes root, or the\n"
	"capabilities that hookline setup grants. Reading a trace file takes neither.\n"
	"Results go to standard output; progress and warnings go to standard error.";

static const char statuses[] =
	"0 for success, 1 for a failure, 2 for wrong usage and 3 for --fail-over.\n"
	"With -- COMMAND it is the command's own, 0 if hookline ended it, and 125 if hookline failed.";

char *man_page_name(const struct command *command)
{
	char *name = command ? mem_printf("hookline-%s", command->name) : mem_string("hookline");

	for (char *space = name; (space = strchr(space, ' '));)
		*space = '-';
	return name;
}

/* Left alone, roff would make these typographic, and an example could not be pasted. */
static const char *escape_of(char letter)
{
	static const char *const escapes[128] = {
		['\\'] = "\\e",	 ['-'] = "\\-",	  ['\''] = "\\(aq", ['"'] = "\\(dq",
		['`'] = "\\(ga", ['^'] = "\\(ha", ['~'] = "\\(ti",
	};

	return isascii(letter) ? escapes[(int)letter] : NULL;
}

static void put_text(FILE *out, const char *text)
{
	for (const char *at = text; *at; at++) {
		if (*at == '.' && (at == text || at[-1] == '\n'))
			fputs("\\&", out);
		if (escape_of(*at))
			fputs(escape_of(*at), out);
		else
			putc(*at, out);
	}
}

static void put_between(FILE *out, const char *before, const char *text, const char *after)
{
	fputs(before, out);
	put_text(out, text);
	fputs(after, out);
}

static void put_head(FILE *out, const struct command *command)
{
	char *name = man_page_name(command);
	char *title = mem_string(name);

	for (char *letter = title; *letter; letter++)
		*letter = (char)toupper((unsigned char)*letter);
	put_between(out, ".TH ", title,
		    " 1 \"\" \"hookline " HOOKLINE_VERSION "\" \"hookline manual\"\n.nh\n.ad l\n");
	put_between(out, ".SH NAME\n", name, " \\- ");
	put_text(out, command ? command->summary : HELP_SUMMARY);
	put_between(out, "\n.SH SYNOPSIS\n\\fBhookline ", command ? command->name : "COMMAND",
		    "\\fR ");
	put_between(out, "", command ? command->usage : "[OPTIONS]", "\n");
	free(title);
	free(name);
}

static void put_option(FILE *out, const struct option_spec *spec)
{
	fputs(".TP\n", out);
	if (spec->letter)
		fprintf(out, "\\fB\\-%c\\fR, ", spec->letter);
	put_between(out, "\\fB\\-\\-", spec->name, "\\fR");
	if (spec->value)
		put_between(out, " \\fI", spec->value, "\\fR");
	put_between(out, "\n", spec->help, "");
	if (spec->initial)
		put_between(out, " (default ", spec->initial, ")");
	putc('\n', out);
}

static void put_command(FILE *out, const struct command *command)
{
	struct listed_options options = command_options(command);

	if (command->description)
		put_between(out, ".SH DESCRIPTION\n", command->description, "\n");
	fputs(".SH OPTIONS\n", out);
	vec_for_each(option, &options) {
		if (option->heading && strcmp(option->heading, "Options") != 0)
			put_between(out, ".SS ", option->heading, "\n");
		put_option(out, option->spec);
	}
	put_between(out, ".SH EXAMPLES\n.EX\n", command->example, "\n.EE\n");
	fputs(".SH SEE ALSO\n.BR hookline (1)\n", out);
	vec_free(&options);
}

static void put_overview(FILE *out)
{
	put_between(out, ".SH DESCRIPTION\n", overview, "\n.SH COMMANDS\n");
	for (const struct command *const *command = commands_all(); *command; command++) {
		char *name = man_page_name(*command);

		put_between(out, ".TP\n.BR ", name, " (1)\n");
		put_between(out, "", (*command)->summary, "\n");
		free(name);
	}
	put_between(out, ".SH EXIT STATUS\n", statuses, "\n");
	put_between(out, ".SH SEE ALSO\n", "The manual, installed in share/doc/hookline.", "\n");
}

void man_page_write(FILE *out, const struct command *command)
{
	put_head(out, command);
	if (command)
		put_command(out, command);
	else
		put_overview(out);
}
