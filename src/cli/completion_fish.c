#include "cli/completion.h"

static const char head[] =
	"# fish completion for hookline, written by hookline generate\n"
	"function __hookline_line_is\n"
	"\tset -l words (commandline -opc)\n"
	"\tset -e words[1]\n"
	"\tnot contains -- -- $words; and string match -qr \"^$argv\\$\" -- (string replace -a _ - "
	"-- \"$words\")\n"
	"end\n\n"
	"function __hookline_traced_command\n"
	"\tset -l words (commandline -opc)\n"
	"\tset -e words[1..(contains -i -- -- $words)]\n"
	"\tcomplete -C (string join ' ' -- (string escape -- $words) (commandline -ct))\"\"\n"
	"end\n\n"
	"complete -c hookline -n 'contains -- -- (commandline -opc)' -f -a "
	"'(__hookline_traced_command)'\n";

static void put_summary(FILE *out, const char *summary)
{
	fputs(" -d '", out);
	completion_quote(out, summary, "\\");
	fputs("'\n", out);
}

static void offer_words(FILE *out, const char *family)
{
	struct next_words words = completion_words_after(family);

	vec_for_each(next, &words) {
		fprintf(out, "complete -c hookline -n '__hookline_line_is \"%s\"' -f -a %s",
			*family ? family : "(help)?", next->word);
		put_summary(out, next->summary);
	}
	vec_free(&words);
}

static void put_option(FILE *out, const struct command *command, const struct option_spec *spec)
{
	static const char *const actions[VALUE_KINDS] = {
		[VALUE_NONE] = "",
		[VALUE_ANY] = " -x",
		[VALUE_CHOICE] = " -x",
		[VALUE_FILE] = " -rF",
		[VALUE_PROCESS] = " -x -a '(__fish_complete_pids; __fish_complete_proc)'",
	};

	fprintf(out, "complete -c hookline -n '__hookline_line_is \"%s( .*)?\"' -l %s%s",
		command->name, spec->name, actions[completion_value_kind(spec)]);
	if (spec->letter)
		fprintf(out, " -s %c", spec->letter);
	if (spec->choices)
		fprintf(out, " -a '%s'", spec->choices);
	put_summary(out, spec->help);
}

void completion_write_fish(FILE *out)
{
	struct next_words firsts = completion_words_after("");

	fputs(head, out);
	offer_words(out, "");
	vec_for_each(first, &firsts)
		if (first->is_family)
			offer_words(out, first->word);
	for (const struct command *const *command = commands_all(); *command; command++) {
		struct listed_options options = command_options(*command);

		vec_for_each(option, &options)
			put_option(out, *command, option->spec);
		vec_free(&options);
	}
	fputs("complete -c hookline -n '__hookline_line_is \".*\"' -l help -d 'show the options'\n",
	      out);
	vec_free(&firsts);
}
