/* hookline run and hookline list */
#include "script/runtime/run.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/affix.h"
#include "base/file.h"
#include "cli/command.h"
#include "cli/destination.h"
#include "cli/message.h"
#include "cli/options.h"

struct run_settings {
	const char *program;
	uint64_t pid;
	const char *command;
	const char *path;
	const char *format;
	const char *buffering;
	const char *ignored;
	const char *mode;

	bool is_testing;
	bool is_benching;
	bool is_ignored;
	bool is_listing;
	bool is_verbose;
	bool omits_warnings;
	struct target_settings target;
	struct script_options script;
	struct run_options run;
};

#define FIELD(name) offsetof(struct run_settings, name)

static const struct option_spec run_options[] = {
	{.name = "program",
	 .letter = 'e',
	 .value = "PROGRAM",
	 .type = OPTION_TEXT,
	 .offset = FIELD(program),
	 .help = "the script itself"},
	{.name = "pid",
	 .letter = 'p',
	 .value = "PID|NAME",
	 .type = OPTION_PID,
	 .offset = FIELD(pid),
	 .is_positive = true,
	 .help = "only this process's events, until it exits"},
	{.name = "cgroup",
	 .value = "PATH",
	 .type = OPTION_TEXT,
	 .offset = FIELD(target.cgroup),
	 .help = "only events in this cgroup (version 2) or below it"},
	{.name = "container",
	 .value = "NAME",
	 .type = OPTION_TEXT,
	 .offset = FIELD(target.container),
	 .help = "only events in this container, by name or id"},
	{.name = "command",
	 .letter = 'c',
	 .value = "'COMMAND'",
	 .type = OPTION_TEXT,
	 .offset = FIELD(command),
	 .help = "start this, whose pid is cpid, and run until it exits"},
	{.name = "cmd",
	 .value = "'COMMAND'",
	 .type = OPTION_TEXT,
	 .offset = FIELD(command),
	 .help = "the same as -c"},
	{.name = "probe-filter",
	 .value = "REGEX",
	 .type = OPTION_TEXT,
	 .offset = FIELD(script.probe_filter),
	 .help = "only the probes whose names match, with BEGIN and END"},
	{.name = "test",
	 .type = OPTION_FLAG,
	 .offset = FIELD(is_testing),
	 .help = "run the script's test probes in place of the others"},
	{.name = "bench",
	 .type = OPTION_FLAG,
	 .offset = FIELD(is_benching),
	 .help = "time the script's bench probes in place of the others"},
	{.name = "mode",
	 .value = "MODE",
	 .type = OPTION_TEXT,
	 .offset = FIELD(mode),
	 .help = "test or bench, the same as those options",
	 .choices = "test bench"},
	{.name = "debuginfo",
	 .value = "FOLDER",
	 .type = OPTION_TEXTS,
	 .offset = FIELD(script.debug_folders),
	 .help = "where else a program's NAME.debug may be"},
	{.name = "usdt-file-activation",
	 .type = OPTION_FLAG,
	 .offset = FIELD(is_ignored),
	 .help = "ignored: USDT semaphores are always raised"},
	{.name = "dwarf-pid",
	 .value = "PID",
	 .type = OPTION_TEXT,
	 .offset = FIELD(ignored),
	 .help = "ignored: the stacks of every process are unwound"},
	{.name = "unsafe",
	 .type = OPTION_FLAG,
	 .offset = FIELD(script.is_unsafe),
	 .help = "allow system(), signal() and write_user()"},
	{.name = "dry-run",
	 .type = OPTION_FLAG,
	 .offset = FIELD(run.is_dry_run),
	 .help = "compile, load and attach, then exit"},
	{.name = "list",
	 .letter = 'l',
	 .type = OPTION_FLAG,
	 .offset = FIELD(is_listing),
	 .help = "the same as hookline list"},
	{.name = "verbose",
	 .letter = 'v',
	 .type = OPTION_FLAG,
	 .offset = FIELD(is_verbose),
	 .help = "with -l, show arguments"},
	{.name = "headers",
	 .letter = 'I',
	 .value = "FOLDER",
	 .type = OPTION_TEXTS,
	 .offset = FIELD(script.include_folders),
	 .help = "where the script's own headers are"},
	{.name = "include",
	 .value = "HEADER",
	 .type = OPTION_TEXT,
	 .offset = FIELD(ignored),
	 .help = "ignored: kernel types come from BTF"},
	{0},
};

static const struct option_spec printing_options[] = {
	{.name = "output",
	 .letter = 'o',
	 .value = "FILE",
	 .type = OPTION_TEXT,
	 .offset = FIELD(path),
	 .help = "write the output to FILE"},
	{.name = "format",
	 .letter = 'f',
	 .value = "FORMAT",
	 .type = OPTION_TEXT,
	 .offset = FIELD(format),
	 .help = "text or json",
	 .initial = "text",
	 .choices = "text json"},
	{.name = "json",
	 .type = OPTION_FLAG,
	 .offset = FIELD(run.is_json),
	 .help = "the same as -f json"},
	{.name = "buffering",
	 .letter = 'B',
	 .value = "MODE",
	 .type = OPTION_TEXT,
	 .offset = FIELD(buffering),
	 .help = "none, line or full",
	 .initial = "line",
	 .choices = "none line full"},
	{.name = "quiet",
	 .letter = 'q',
	 .type = OPTION_FLAG,
	 .offset = FIELD(run.is_quiet),
	 .help = "leave out \"Attached N probes\""},
	{.name = "warnings",
	 .letter = 'k',
	 .type = OPTION_FLAG,
	 .offset = FIELD(script.warns_of_failures),
	 .help = "also warn of memory that cannot be read and keys that are missing"},
	{.name = "no-warnings",
	 .type = OPTION_FLAG,
	 .offset = FIELD(omits_warnings),
	 .help = "leave out warnings"},
	{0},
};

static const struct option_spec list_options[] = {
	{.name = "verbose",
	 .letter = 'v',
	 .type = OPTION_FLAG,
	 .offset = FIELD(is_verbose),
	 .help = "show each probe's arguments"},
	{.name = "pid",
	 .letter = 'p',
	 .value = "PID|NAME",
	 .type = OPTION_PID,
	 .offset = FIELD(pid),
	 .is_positive = true,
	 .help = "look for files as this process sees them; * is all that it maps"},
	{0},
};

static void warn(const char *text)
{
	message_note("warning: %s", text);
}

static int settle_options(struct run_settings *settings, struct error *err)
{
	if (settings->pid > INT32_MAX ||
	    (settings->pid && process_status_number((pid_t)settings->pid, "Tgid") < 0))
		return error_set(err, "no process %lu", settings->pid);
	if (settings->pid)
		settings->script.pid = (pid_t)process_status_number((pid_t)settings->pid, "Tgid");
	settings->script.warn = settings->omits_warnings ? NULL : warn;
	return 0;
}

static int list(const struct command *command, void *data, const struct arguments *arguments,
		struct error *err)
{
	struct run_settings *settings = data;

	if (arguments->words.count > 1)
		return error_usage(err, "a listing takes one pattern, in quotes");
	if (settle_options(settings, err) < 0 ||
	    script_list(stdout, arguments->words.count ? arguments->words.items[0] : "*",
			settings->is_verbose, &settings->script, err) < 0)
		return -1;
	return fflush(stdout) == 0 ? STATUS_OK : error_system(err, errno, "cannot write the list");
}

/* Splits at blanks outside quotes, and expands nothing. */
static int split_command(const char *text, struct strings *words, struct error *err)
{
	struct bytes word = {0};
	char quote = 0;

	for (bool is_in_word = false; *text || is_in_word; text += !!*text) {
		if (!*text || (!quote && isspace((unsigned char)*text))) {
			if (is_in_word)
				strings_add(words, "%.*s", (int)word.count,
					    word.count ? (char *)word.items : "");
			is_in_word = false;
			word.count = 0;
			continue;
		}
		is_in_word = true;
		if (quote ? *text == quote : *text == '"' || *text == '\'')
			quote = (char)(quote ? 0 : *text);
		else
			bytes_add(&word, text, 1);
	}
	vec_free(&word);
	if (quote || !words->count)
		return error_usage(err, quote ? "-c has a quote that is not closed"
					      : "-c needs a command");
	vec_push(words, NULL);
	return 0;
}

/* words receives those of -c, and must outlive the session. */
static int open_session(struct run_settings *settings, struct strings *words, struct error *err)
{
	struct target_settings *target = &settings->target;
	struct session *session = settings->run.session;

	if (settings->command && split_command(settings->command, words, err) < 0)
		return -1;
	target->command = words->items;
	if (settings->script.pid)
		vec_push(&target->pids, (uint32_t)settings->script.pid);
	target->is_all = !target_count(target);
	target->starts_other_commands = settings->script.is_unsafe;
	if (settings->run.is_json && !settings->path)
		target_spare_stdout(target);
	if (session_open(session, target, err) < 0)
		return -1;
	settings->script.cgroup_session = session->cgroup ? session : NULL;
	settings->script.child = session->command.pid;
	settings->script.child_path = session->command.path;
	return 0;
}

/* An earlier output file is replaced only once the script is known to work. */
static int commit_output(void *destination, struct error *err)
{
	return destination_commit(destination, err);
}

static int compile_and_run(struct run_settings *settings, const char *name,
			   const struct bytes *text, struct error *err)
{
	struct script *script = script_compile(name, text, &settings->script, err);
	struct destination destination;
	int status = script ? destination_open_path(&destination, settings->path, err) : -1;

	if (status == 0 && settings->is_listing) {
		status = script_list_own(destination.renderer.out, script, settings->is_verbose,
					 err);
		status = destination_close(&destination, status, err);
	} else if (status == 0) {
		settings->run.out = destination.renderer.out;
		settings->run.messages = stderr;
		settings->run.on_attached = commit_output;
		settings->run.context = &destination;
		setvbuf(settings->run.out, NULL, _IOFBF, 0);
		status = destination_close(&destination, script_run(script, &settings->run, err),
					   err);
	}
	script_free(script);
	return status;
}

static int choose_mode(struct run_settings *settings, struct error *err)
{
	const char *mode = settings->mode;

	if (mode && strcmp(mode, "test") != 0 && strcmp(mode, "bench") != 0)
		return error_usage(err, "--mode takes test or bench, not '%s'", mode);
	if (!!mode + settings->is_testing + settings->is_benching > 1)
		return error_usage(err, "give only one of --test, --bench and --mode");
	if (settings->is_testing || (mode && !strcmp(mode, "test")))
		settings->script.mode = SCRIPT_TEST;
	else if (settings->is_benching || mode)
		settings->script.mode = SCRIPT_BENCH;
	if (settings->script.mode && (settings->command || settings->target.during))
		return error_usage(err, "test and bench probes run without a command");
	return 0;
}

static int check_usage(struct run_settings *settings, const struct arguments *arguments,
		       struct error *err)
{
	settings->run.is_json |= !strcmp(settings->format, "json");
	settings->run.holds_output = !strcmp(settings->buffering, "full");
	if (!settings->program && !arguments->words.count)
		return error_usage(err, "run needs a script: a file, or -e 'PROGRAM'");
	if (!!settings->pid + !!settings->command + target_count(&settings->target) > 1)
		return error_usage(err, "give only one of --cgroup, --container, -p and -c");
	if (strcmp(settings->format, "json") != 0 && strcmp(settings->format, "text") != 0)
		return error_usage(err, "-f takes text or json, not '%s'", settings->format);
	if (!settings->run.holds_output && strcmp(settings->buffering, "line") != 0 &&
	    strcmp(settings->buffering, "none") != 0)
		return error_usage(err, "-B takes none, line or full, not '%s'",
				   settings->buffering);
	return choose_mode(settings, err) < 0 ? -1 : settle_options(settings, err);
}

static bool is_script_file(const char *word)
{
	struct stat status;

	return !strchr(word, ':') && stat(word, &status) == 0 && S_ISREG(status.st_mode) &&
	       strpbrk(word, "./");
}

/* The words after the script: those like --NAME=VALUE, which can only follow "--", are named. */
static void take_parameters(struct run_settings *settings, const struct arguments *arguments,
			    struct strings *positional)
{
	for (size_t i = !settings->program; i < arguments->words.count; i++) {
		const char *word = arguments->words.items[i];

		if (starts_with(word, "--") && isalpha((unsigned char)word[2]))
			strings_add(&settings->script.named_parameters, "%s", word + 2);
		else
			strings_add(positional, "%s", word);
	}
	settings->script.parameters = positional->items;
	settings->script.parameter_count = positional->count;
}

static int run(const struct command *command, void *data, const struct arguments *arguments,
	       struct error *err)
{
	struct run_settings *settings = data;
	struct strings positional = {0};
	struct strings words = {0};
	struct session session = {0};
	struct bytes text = {0};

	settings->script.only_finds_probes = settings->is_listing;
	if (settings->is_listing && !settings->program &&
	    !(arguments->words.count && is_script_file(arguments->words.items[0])))
		return list(command, data, arguments, err);
	if (check_usage(settings, arguments, err) < 0 ||
	    (settings->script.downloads && downloads_check(err) < 0))
		return -1;
	const char *name = settings->program ? "-e" : arguments->words.items[0];
	int status = 0;

	if (!settings->program && destination_spare(settings->path, name, err) < 0)
		return -1;
	take_parameters(settings, arguments, &positional);
	settings->run.session = &session;
	if (settings->program)
		bytes_printf(&text, "%s", settings->program);
	else
		status = file_read(strcmp(name, "-") ? name : "/dev/stdin", SCRIPT_MAX_BYTES, &text,
				   err);
	if (status < 0 || open_session(settings, &words, err) < 0)
		status = -1;
	else
		status = compile_and_run(settings, name, &text, err);
	session_close(&session);
	settings->script.cgroup_session = settings->run.session = NULL;
	vec_free(&settings->target.pids);
	strings_free(&words);
	vec_free(&text);
	strings_free(&positional);
	strings_free(&settings->script.named_parameters);
	return status;
}

const struct command run_command = {
	.name = "run",
	.summary = "run a script in bpftrace's language",
	.usage = "[OPTIONS] (FILE | -e 'PROGRAM') [PARAMETER...]",
	.description =
		"It ends with Ctrl-C, with exit(), or when the target exits, and then runs END and\n"
		"prints the maps. \"run\" can be left out before an option or a path.",
	.example = "sudo hookline -e 'tracepoint:raw_syscalls:sys_enter { @[comm] = count(); }'\n"
		   "sudo hookline run -p 812 opensnoop.bt",
	.groups = {{"Options", run_options, 0},
		   {"Options", btf_options, FIELD(script.btf_path)},
		   {"Options", download_options, FIELD(script.downloads)},
		   {"Measuring", timing_options, FIELD(target)},
		   {"Output", printing_options, 0}},
	.settings_bytes = sizeof(struct run_settings),
	.max_words = SIZE_MAX,
	.run = run,
};

const struct command list_command = {
	.name = "list",
	.summary = "list the probes that a script can use",
	.usage = "[OPTIONS] [GLOB | 'struct NAME']",
	.example = "sudo hookline list -v 'tracepoint:syscalls:sys_enter_open*'\n"
		   "hookline list 'usdt:/usr/bin/python3:*'",
	.groups = {{"Options", list_options, 0}, {"Options", btf_options, FIELD(script.btf_path)}},
	.settings_bytes = sizeof(struct run_settings),
	.max_words = 1,
	.run = list,
};
