/* hookline record */
#include <string.h>

#include "cli/command.h"
#include "cli/destination.h"
#include "cli/flight_recording.h"
#include "cli/message.h"
#include "cli/options.h"
#include "cli/recording.h"
#include "cli/script_feed.h"
#include "target/privilege.h"
#include "target/stop.h"

struct record_settings {
	struct live_settings live;
	const char *path;
	const char *script_path;
	struct flight_settings flight;
	bool omits_stacks;
	bool has_counters;
	bool is_json;
	bool has_args;
};

#define FIELD(name) offsetof(struct record_settings, name)

static const struct option_spec options[] = {
	{.name = "output",
	 .letter = 'o',
	 .value = "FILE",
	 .type = OPTION_TEXT,
	 .offset = FIELD(path),
	 .help = "the trace; - is standard output",
	 .initial = "trace.hlt"},
	{.name = "stack-min",
	 .value = "TIME",
	 .type = OPTION_DURATION,
	 .offset = FIELD(live.detail.stack_min_ns),
	 .help = "take the stack of each wait this long",
	 .initial = "1ms"},
	{.name = "no-stacks",
	 .type = OPTION_FLAG,
	 .offset = FIELD(omits_stacks),
	 .help = "take no stacks of waits"},
	{.name = "sample",
	 .value = "HZ",
	 .type = OPTION_COUNT,
	 .offset = FIELD(live.detail.sample_hz),
	 .is_positive = true,
	 .help = "also sample running threads' stacks this often, for profile"},
	{.name = "args",
	 .type = OPTION_FLAG,
	 .offset = FIELD(has_args),
	 .help = "also the arguments of syscalls, for strace"},
	{.name = "trace",
	 .letter = 'e',
	 .value = "CALLS",
	 .type = OPTION_TEXTS,
	 .offset = FIELD(live.detail.calls),
	 .help = "with --args, only those of these syscalls"},
	{.name = "string-limit",
	 .letter = 's',
	 .value = "BYTES",
	 .type = OPTION_COUNT,
	 .offset = FIELD(live.detail.string_limit),
	 .is_positive = true,
	 .help = "with --args, how much of a buffer (32)"},
	{.name = "func",
	 .value = "FUNCTION",
	 .type = OPTION_TEXTS,
	 .offset = FIELD(live.detail.functions),
	 .help = "also its calls, for funclatency; it repeats"},
	{.name = "script",
	 .value = "FILE",
	 .type = OPTION_TEXT,
	 .offset = FIELD(script_path),
	 .help = "also run this bpftrace script; the lines that it prints become marks"},
	{.name = "counters",
	 .type = OPTION_FLAG,
	 .offset = FIELD(has_counters),
	 .help = "also count each thread's cycles, instructions and cache misses"},
	{.name = "counter-events",
	 .value = "EVENTS",
	 .type = OPTION_TEXTS,
	 .offset = FIELD(live.detail.counters),
	 .help = "count these instead, as perf spells them"},
	{.name = "json",
	 .type = OPTION_FLAG,
	 .offset = FIELD(is_json),
	 .help = "print the summary as JSON"},
	{0},
};

static bool is_pipe(const char *path)
{
	return strcmp(path, "-") == 0;
}

static int record_all(struct outfile *file, struct source *source, struct result **summary,
		      struct error *err)
{
	if (outfile_commit(file, ".old", err) < 0)
		return -1;
	privilege_keep_for(~USE_FILES);
	if (recording_to_file(source, file, summary, err) < 0)
		return error_hint(err, "what was written before that can still be read");
	recording_announce(file, *summary);
	return 0;
}

static int record(const struct record_settings *settings, struct outfile *file, struct error *err)
{
	struct live *live = live_start(&settings->live, err);
	struct result *summary = NULL;

	if (!live)
		return -1;
	int status = file ? record_all(file, live_source(live), &summary, err)
			  : flight_record(&settings->flight, settings->path, live, &summary, err);
	int exit_status = live_close(live);

	if (status == 0 && settings->is_json)
		status = destination_deliver(&(struct output_settings){.is_json = true}, summary,
					     err);
	else if (status == 0)
		message_warnings(&summary->warnings);
	result_destroy(summary);
	return status < 0 ? -1 : exit_status;
}

static int choose_groups(struct record_settings *settings, struct error *err)
{
	struct live_settings *live = &settings->live;

	if (!settings->has_args && (live->detail.calls.count || live->detail.string_limit))
		return error_usage(err, "-e and -s go with --args");
	if (settings->has_args && live->is_light)
		return error_usage(err, "--args needs every syscall: drop --light");
	live->detail.stack_min_ns = max_u64(live->detail.stack_min_ns, 1);
	live->groups = EVENTS_DEFAULT & ~(settings->omits_stacks ? EVENTS_STACKS : 0);
	live->groups |= live->detail.sample_hz ? EVENTS_SAMPLES : 0;
	live->groups |= settings->has_args ? EVENTS_ARGS : 0;
	live->groups |= live->detail.functions.count ? EVENTS_FUNCTIONS : 0;
	live->groups |= settings->has_counters || live->detail.counters.count ? EVENTS_COUNTERS : 0;
	return 0;
}

static int open_and_record(const struct record_settings *settings, struct error *err)
{
	struct outfile *file = NULL;

	if (stop_install(err) < 0)
		return -1;
	if (settings->flight.last_ns) {
		if (outfile_check(settings->path, err) < 0)
			return -1;
	} else if (!(file = outfile_create(settings->path, 0, err))) {
		return -1;
	}
	int status = record(settings, file, err);

	outfile_close(file);
	return status;
}

static int run(const struct command *command, void *data, const struct arguments *arguments,
	       struct error *err)
{
	struct record_settings *settings = data;
	struct target_settings *target = &settings->live.target;

	target->command = arguments->command;
	if (settings->is_json && is_pipe(settings->path))
		return error_usage(err, "--json and -o - cannot share standard output");
	if (settings->is_json || is_pipe(settings->path))
		target_spare_stdout(target);
	if (output_check_ending(command, settings->path, "a trace", err) < 0 ||
	    choose_groups(settings, err) < 0 ||
	    flight_settle(&settings->flight, settings->path, &settings->live, err) < 0 ||
	    target_check(target, err) < 0 ||
	    destination_spare(settings->path, settings->script_path, err) < 0)
		return -1;
	int status = settings->script_path
			     ? script_feed_start(settings->script_path, &settings->live, err)
			     : 0;

	status = status < 0 ? -1 : open_and_record(settings, err);
	script_feed_stop(&settings->live.script);
	return status;
}

const struct command record_command = {
	.name = "record",
	.summary = "write a trace of every syscall, switch, interrupt and fault",
	.usage = "[OPTIONS] (" TARGET_USAGE ")",
	.description =
		"It ends with Ctrl-C, after -d, or when the target exits. A trace that is already there\n"
		"is kept as FILE.old. With --last, earlier dumps of the same run are kept as FILE.1,\n"
		"FILE.2 and so on. A trigger's KIND is runqlat[:THREAD], syscall[:NAME],\n"
		"blocked[:REASON] or request[:NAME].",
	.example = "sudo hookline record -- ./server --port 8080\n"
		   "sudo hookline record -p 812 --during 'wrk -d 10 http://localhost:8080/'\n"
		   "sudo hookline record -a --last 30s --trigger 'runqlat>10ms'",
	.groups = {{"Options", options, 0},
		   {"Flight recorder", flight_options, FIELD(flight)},
		   LIVE_GROUPS(FIELD(live))},
	.settings_bytes = sizeof(struct record_settings),
	.takes_command = true,
	.run = run,
};
