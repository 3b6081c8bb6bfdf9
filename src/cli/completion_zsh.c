#include "cli/completion.h"

static const char head[] = "#compdef hookline\n"
			   "# zsh completion for hookline, written by hookline generate\n"
			   "_hookline() {\n"
			   "\tlocal name=${words[2]//_/-} used=1 dashes=${words[(i)--]} names\n"
			   "\tif ((dashes < CURRENT)); then\n"
			   "\t\tshift $dashes words\n"
			   "\t\t((CURRENT -= dashes))\n"
			   "\t\t_normal\n"
			   "\t\treturn\n"
			   "\tfi\n"
			   "\tcase $CURRENT:$name in\n";

static const char middle[] = "\tesac\n"
			     "\tshift $used words\n"
			     "\t((CURRENT -= used))\n"
			     "\tcase $name in\n";

/* The file may be loaded from fpath, or sourced. */
static const char tail[] = "\tesac\n"
			   "}\n\n"
			   "if [[ $funcstack[1] == _hookline ]]; then\n"
			   "\t_hookline \"$@\"\n"
			   "else\n"
			   "\tcompdef _hookline hookline\n"
			   "fi\n";

static void offer_words(FILE *out, const char *family)
{
	struct next_words words = completion_words_after(family);

	fputs("\t\tnames=(\n", out);
	vec_for_each(next, &words) {
		fprintf(out, "\t\t\t'%s:", next->word);
		completion_quote(out, next->summary, "\\");
		fputs("'\n", out);
	}
	fputs("\t\t)\n\t\t_describe command names\n\t\treturn ;;\n", out);
	vec_free(&words);
}

static void put_option(FILE *out, const struct option_spec *spec)
{
	static const char *const actions[VALUE_KINDS] = {[VALUE_ANY] = " ",
							 [VALUE_FILE] = "_files",
							 [VALUE_PROCESS] =
								 "{_pids; _process_names -a}"};
	enum value_kind kind = completion_value_kind(spec);

	if (spec->letter)
		fprintf(out, "\t\t\t'*'{-%c%s,--%s%s}'[", spec->letter, kind ? "+" : "", spec->name,
			kind ? "=" : "");
	else
		fprintf(out, "\t\t\t'*--%s%s[", spec->name, kind ? "=" : "");
	completion_quote(out, spec->help, "\\[]");
	putc(']', out);
	if (kind) {
		putc(':', out);
		completion_quote(out, spec->value, "\\:");
		if (kind == VALUE_CHOICE)
			fprintf(out, ":(%s)", spec->choices);
		else
			fprintf(out, ":%s", actions[kind]);
	}
	fputs("' \\\n", out);
}

static void put_command(FILE *out, const struct command *command)
{
	struct listed_options options = command_options(command);

	fprintf(out, "\t'%s')\n\t\t_arguments -s \\\n", command->name);
	vec_for_each(option, &options)
		put_option(out, option->spec);
	fprintf(out, "\t\t\t'--help[show the options and an example]'%s ;;\n",
		command->max_words ? " '*:file:_files'" : "");
	vec_free(&options);
}

void completion_write_zsh(FILE *out)
{
	struct next_words firsts = completion_words_after("");

	fprintf(out, "%s\t2:* | 3:help)\n", head);
	offer_words(out, "");
	vec_for_each(first, &firsts) {
		if (!first->is_family)
			continue;
		fprintf(out, "\t3:%s)\n", first->word);
		offer_words(out, first->word);
		fprintf(out, "\t*:%s) name+=\" $words[3]\" used=2 ;;\n", first->word);
	}
	fputs(middle, out);
	for (const struct command *const *command = commands_all(); *command; command++)
		put_command(out, *command);
	fputs(tail, out);
	vec_free(&firsts);
}
