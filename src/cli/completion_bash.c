#include "cli/completion.h"

static const char head[] =
	"# bash completion for hookline, written by hookline generate\n"
	"_hookline_offer() {\n"
	"\tmapfile -t COMPREPLY < <(compgen -W \"$*\" -- \"$word\")\n"
	"}\n\n"
	"_hookline() {\n"
	"\tlocal word=$2 previous=$3 name=${COMP_WORDS[1]//_/-} options i\n"
	"\t[[ $previous != = ]] || previous=${COMP_WORDS[COMP_CWORD - 2]}\n"
	"\tfor ((i = 2; i < COMP_CWORD; i++)); do\n"
	"\t\t[[ ${COMP_WORDS[i]} == -- ]] || continue\n"
	"\t\tif declare -F _command_offset >/dev/null; then\n"
	"\t\t\t_command_offset $((i + 1))\n"
	"\t\telse\n"
	"\t\t\tcompopt -o default\n"
	"\t\t\t((i + 1 < COMP_CWORD)) || mapfile -t COMPREPLY < <(compgen -c -- \"$word\")\n"
	"\t\tfi\n"
	"\t\treturn\n"
	"\tdone\n"
	"\tcase $COMP_CWORD:$name in\n";

static const char tail[] = "\tesac\n"
			   "\tif [[ $word == -* ]]; then\n"
			   "\t\t_hookline_offer --help \"${options-}\"\n"
			   "\telse\n"
			   "\t\tcompopt -o default\n"
			   "\tfi\n"
			   "}\n\n"
			   "complete -F _hookline hookline\n";

static void offer_words(FILE *out, const char *family)
{
	struct next_words words = completion_words_after(family);

	fputs("_hookline_offer", out);
	vec_for_each(next, &words)
		fprintf(out, " %s", next->word);
	fputs("; return ;;\n", out);
	vec_free(&words);
}

static void put_value(FILE *out, const struct option_spec *spec)
{
	static const char *const actions[VALUE_KINDS] = {
		[VALUE_ANY] = ":",
		[VALUE_CHOICE] = "_hookline_offer ",
		[VALUE_FILE] = "compopt -o default",
		[VALUE_PROCESS] = ("_hookline_offer \"$(cd /proc && echo [0-9]* && "
				   "grep -shx '[[:alnum:]._-]*' [0-9]*/comm)\""),
	};
	const char *action = actions[completion_value_kind(spec)];

	if (!action)
		return;
	fprintf(out, "\t\t--%s", spec->name);
	if (spec->letter)
		fprintf(out, " | -%c", spec->letter);
	fprintf(out, ") %s%s; return ;;\n", action, spec->choices ? spec->choices : "");
}

static void put_command(FILE *out, const struct command *command)
{
	struct listed_options options = command_options(command);

	fprintf(out, "\t'%s')\n\t\tcase $previous in\n", command->name);
	vec_for_each(option, &options)
		put_value(out, option->spec);
	fputs("\t\tesac\n\t\toptions='", out);
	vec_for_each(option, &options)
		fprintf(out, " --%s", option->spec->name);
	fputs("' ;;\n", out);
	vec_free(&options);
}

void completion_write_bash(FILE *out)
{
	struct next_words firsts = completion_words_after("");

	fprintf(out, "%s\t1:* | 2:help) ", head);
	offer_words(out, "");
	vec_for_each(first, &firsts) {
		if (!first->is_family)
			continue;
		fprintf(out, "\t2:%s) ", first->word);
		offer_words(out, first->word);
		fprintf(out, "\t*:%s) name+=\" ${COMP_WORDS[2]}\" ;;\n", first->word);
	}
	fputs("\tesac\n\tcase $name in\n", out);
	for (const struct command *const *command = commands_all(); *command; command++)
		put_command(out, *command);
	fputs(tail, out);
	vec_free(&firsts);
}
