/* Finds the command, runs it, and turns its outcome into a message and an exit status. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "cli/completion.h"
#include "cli/downloads.h"
#include "cli/help.h"
#include "cli/message.h"
#include "cli/output_options.h"
#include "cli/parse.h"
#include "target/privilege.h"
#include "target/session.h"

static int failure_status = STATUS_FAILURE;

static void exit_exhausted(void)
{
	fputs("hookline: out of memory\n", stderr);
	_exit(failure_status);
}

/* Returns how many words of argv spell the name, or 0. "_" is accepted for "-". */
static size_t match_name(const char *name, char **argv)
{
	for (size_t used = 0; argv[used]; name++) {
		const char *word = argv[used++];

		for (; *word && (*word == *name || (*word == '_' && *name == '-')); word++)
			name++;
		if (*word || (*name && *name != ' '))
			return 0;
		if (!*name)
			return used;
	}
	return 0;
}

static int run(const struct command *command, char **argv, struct error *err)
{
	void *settings = mem_alloc(command->settings_bytes);
	struct arguments arguments = {0};
	int status = parse_command_line(command, argv, settings, &arguments, err);

	if (arguments.command)
		failure_status = STATUS_FAILURE_WITH_COMMAND;
	if (status == 1) {
		help_command(stdout, command);
		status = STATUS_OK;
	} else if (status == 0) {
		status = output_settle_format(command, settings, err)
				 ?: command->run(command, settings, &arguments, err);
	}
	if (status < 0 && err->is_usage && !*err->hint)
		error_hint(err, "see 'hookline %s --help'", command->name);
	parse_release(command, settings, &arguments);
	free(settings);
	return status;
}

static bool asks_for_help(const char *word)
{
	return word && (!strcmp(word, "help") || !strcmp(word, "--help") || !strcmp(word, "-h"));
}

static bool is_family(const char *word)
{
	struct next_words members = completion_words_after(word);
	bool has_members = *word && members.count;

	vec_free(&members);
	return has_members;
}

static int suggest_command(const char *typed, struct error *err)
{
	size_t least = 3;

	error_usage(err, "no command '%s'", typed);
	error_hint(err, "'hookline --help' lists the commands");
	for (const struct command *const *command = commands_all(); *command; command++) {
		size_t distance = text_distance(typed, (*command)->name);

		if (distance < least) {
			least = distance;
			error_hint(err, "did you mean '%s'?", (*command)->name);
		}
	}
	return -1;
}

/* Lists a family of subcommands, or suggests the nearest name. */
static int explain_unknown(char **argv, bool wants_help, struct error *err)
{
	if (!is_family(argv[0]))
		return suggest_command(argv[0], err);
	if (wants_help || !argv[1]) {
		help_list(wants_help ? stdout : stderr, argv[0]);
		return wants_help ? STATUS_OK : STATUS_USAGE;
	}
	char *typed = mem_printf("%s %s", argv[0], argv[1]);

	suggest_command(typed, err);
	free(typed);
	return -1;
}

/* bpftrace's command line needs no "run": "-e PROGRAM", "-l", or a script's path from a #! line. */
static bool implies_run(const char *word)
{
	const char *suffix = strrchr(word, '.');

	return *word == '-' || (suffix && !strcmp(suffix, ".bt")) ||
	       (strchr(word, '/') && !(suffix && !strcmp(suffix, ".hlt")));
}

static int dispatch(char **argv, struct error *err)
{
	bool wants_help = asks_for_help(argv[0]);

	argv += wants_help;
	if (!argv[0]) {
		help_list(wants_help ? stdout : stderr, "");
		return wants_help ? STATUS_OK : STATUS_USAGE;
	}
	if (!strcmp(argv[0], "--version") || !strcmp(argv[0], "-V")) {
		puts("hookline " HOOKLINE_VERSION);
		return STATUS_OK;
	}
	for (const struct command *const *command = commands_all(); *command; command++) {
		size_t used = match_name((*command)->name, argv);

		if (used || (!strcmp((*command)->name, "run") && implies_run(argv[0])))
			return run(*command, wants_help ? (char *[]){"--help", NULL} : argv + used,
				   err);
	}
	return explain_unknown(argv, wants_help || asks_for_help(argv[1]), err);
}

/* Otherwise a trace could get the number of a closed one, and messages would be written into it. */
static void reserve_standard_streams(void)
{
	int fd;

	do
		fd = open("/", O_PATH | O_CLOEXEC);
	while (fd >= 0 && fd <= STDERR_FILENO);
	if (fd >= 0)
		close(fd);
}

static int report_failure(const struct error *err)
{
	const char *command = session_spared_command();

	/* Whoever closed the pipe has seen enough, as with "| head". */
	if (err->code != EPIPE || command)
		message_error(err);
	if (command) {
		message_note("tracing has stopped; waiting for %s to finish", command);
		session_await_spared();
	}
	return err->is_usage ? STATUS_USAGE : failure_status;
}

int main(int argc, char **argv)
{
	struct error err = {0};

	reserve_standard_streams();
	mem_on_exhaustion(exit_exhausted);
	privilege_init();
	clock_init();
	family_on_notice(message_note);
	downloads_on_progress(show_download_progress);
	int status = argc ? dispatch(argv + 1, &err) : STATUS_USAGE;

	if (status >= 0 && fflush(stdout) != 0)
		status = error_system(&err, errno, "cannot write to standard output");
	if (status < 0)
		status = report_failure(&err);
	session_end_spared();
	return status;
}
