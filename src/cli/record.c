/* hookline record */
#include <string.h>
#include <unistd.h>

#include "capture/stop.h"
#include "cli/command.h"
#include "cli/destination.h"
#include "cli/message.h"
#include "cli/options.h"
#include "cli/recording.h"
#include "trace/flight.h"

struct record_settings {
	struct live_settings live;
	const char *path;
	uint64_t last_ns;
	uint64_t last_bytes;
	bool omits_stacks;
	bool has_counters;
	bool is_json;
	bool has_args;
};

#define FIELD(name) offsetof(struct record_settings, name)

static const struct option_spec options[] = {
	{"output", 'o', "FILE", OPTION_TEXT, FIELD(path), "the trace; - is standard output",
	 "trace.hlt"},
	{"last", 0, "TIME", OPTION_DURATION, FIELD(last_ns), .is_positive = true,
	 .help = "keep only this much, and write it on SIGUSR1 and at the end"},
	{"last-size", 0, "SIZE", OPTION_SIZE, FIELD(last_bytes),
	 "the most memory that --last holds", "48M", true},
	{"stack-min", 0, "TIME", OPTION_DURATION, FIELD(live.stack_min_ns),
	 "take the stack of each wait this long", "1ms"},
	{"no-stacks", 0, NULL, OPTION_FLAG, FIELD(omits_stacks), .help = "take no stacks of waits"},
	{"sample", 0, "HZ", OPTION_COUNT, FIELD(live.sample_hz), .is_positive = true,
	 .help = "also sample running threads' stacks this often, for profile"},
	{"args", 0, NULL, OPTION_FLAG, FIELD(has_args),
	 .help = "also the arguments of syscalls, for strace"},
	{"trace", 'e', "CALLS", OPTION_TEXTS, FIELD(live.calls),
	 .help = "with --args, only those of these syscalls"},
	{"string-limit", 's', "BYTES", OPTION_COUNT, FIELD(live.string_limit), .is_positive = true,
	 .help = "with --args, how much of a buffer (32)"},
	{"func", 0, "FUNCTION", OPTION_TEXTS, FIELD(live.functions),
	 .help = "also its calls, for funclatency; it repeats"},
	{"counters", 0, NULL, OPTION_FLAG, FIELD(has_counters),
	 .help = "also count each thread's cycles, instructions and cache misses"},
	{"counter-events", 0, "EVENTS", OPTION_TEXTS, FIELD(live.counters),
	 .help = "count these instead, as perf spells them"},
	{"json", 0, NULL, OPTION_FLAG, FIELD(is_json), .help = "print the summary as JSON"},
	{0},
};

struct flight_recording {
	struct recording recording;
	struct flight flight;
	const char *path;
	uint64_t asked_ns; /* the last SIGUSR1 that was served */
	unsigned dumps;
};

static bool is_pipe(const char *path)
{
	return strcmp(path, "-") == 0;
}

/* An earlier dump of this run gets the first number that is free. */
static struct label suffix_for_earlier(const struct flight_recording *self)
{
	struct label suffix = {".old"};
	bool is_taken = self->dumps;

	for (unsigned number = self->dumps; is_taken; number++) {
		snprintf(suffix.text, sizeof(suffix.text), ".%u", number);
		char *path = mem_printf("%s%s", self->path, suffix.text);

		is_taken = access(path, F_OK) == 0;
		free(path);
	}
	return suffix;
}

/* It takes its name only when it is whole, so whoever waits for the file can read it. */
static int dump(struct flight_recording *self, struct outfile *file, struct error *err)
{
	uint64_t held_ns = self->recording.store.now_ns - flight_start_ns(&self->flight);

	if (flight_replay(&self->flight, &file->sink, err) < 0 || outfile_finish(file, err) < 0 ||
	    outfile_commit(file, suffix_for_earlier(self).text, err) < 0)
		return -1;
	self->dumps++;
	message_note("wrote the last %s to %s: %s", format_duration(held_ns).text, file->path,
		     format_size(file->size_bytes).text);
	if (self->flight.is_cut_short)
		message_note("that is all that fits in --last-size %s",
			     format_size(self->flight.limit_bytes).text);
	return 0;
}

static int dump_now(struct flight_recording *self, struct error *err)
{
	struct outfile *file = outfile_create(self->path, flight_start_ns(&self->flight), err);
	int status = file ? dump(self, file, err) : -1;

	outfile_close(file);
	return status;
}

/* A dump that fails does not end the recording: the next may succeed. */
static int dump_if_asked(struct recording *recording, struct error *err)
{
	struct flight_recording *self = (struct flight_recording *)recording;
	uint64_t asked_ns = stop_dump_time_ns();
	struct error failure;

	if (asked_ns == self->asked_ns || recording->store.now_ns < asked_ns)
		return 0;
	self->asked_ns = asked_ns;
	if (store_flush(&recording->store, &failure) < 0 || dump_now(self, &failure) < 0)
		message_error(&failure);
	return 0;
}

static int record_last(const struct record_settings *settings, struct source *source,
		       struct result **summary, struct error *err)
{
	struct flight_recording self = {.path = settings->path};

	flight_init(&self.flight, settings->last_ns, settings->last_bytes);
	store_init(&self.recording.store, &source->info, &self.flight.sink);
	self.recording.size_bytes = &self.flight.size_bytes;
	/* A pipe holds one trace. */
	self.recording.on_tick = is_pipe(settings->path) ? NULL : dump_if_asked;
	int status = recording_run(&self.recording, source, err) < 0 ? -1 : dump_now(&self, err);

	*summary = recording_summary(&self.recording, "record");
	store_free(&self.recording.store);
	flight_free(&self.flight);
	return status;
}

static int record_all(struct outfile *file, struct source *source, struct result **summary,
		      struct error *err)
{
	if (outfile_commit(file, ".old", err) < 0)
		return -1;
	if (recording_to_file(source, file, summary, err) < 0)
		return error_hint(err, "what was written before that can still be read");
	message_note("wrote %s to %s: %s, %s events, %s lost",
		     format_duration((*summary)->window_ns).text, file->path,
		     format_size(file->size_bytes).text, format_count((*summary)->events).text,
		     format_count((*summary)->lost_events).text);
	return 0;
}

static int record(const struct record_settings *settings, struct outfile *file, struct error *err)
{
	struct live *live = live_start(&settings->live, err);
	struct result *summary = NULL;

	if (!live)
		return -1;
	int status = file ? record_all(file, live_source(live), &summary, err)
			  : record_last(settings, live_source(live), &summary, err);
	int exit_status = live_close(live);

	if (status == 0 && settings->is_json)
		status = destination_deliver(&(struct output_settings){.is_json = true}, summary,
					     err);
	else if (status == 0)
		message_warnings(&summary->warnings);
	result_destroy(summary);
	return status < 0 ? -1 : exit_status;
}

static void choose_stacks(struct record_settings *settings)
{
	struct live_settings *live = &settings->live;

	live->stack_min_ns = max_u64(live->stack_min_ns, 1);
	if (settings->omits_stacks)
		live->groups &= ~EVENTS_STACKS;
	if (live->sample_hz)
		live->groups |= EVENTS_SAMPLES;
}

static int run(const struct command *command, void *data, const struct arguments *arguments,
	       struct error *err)
{
	struct record_settings *settings = data;
	struct target_settings *target = &settings->live.target;
	struct outfile *file = NULL;

	target->command = arguments->command;
	settings->live.groups |= EVENTS_DEFAULT;
	choose_stacks(settings);
	settings->live.groups |= settings->has_args ? EVENTS_ARGS : 0;
	settings->live.groups |= settings->live.functions.count ? EVENTS_FUNCTIONS : 0;
	if (!settings->has_args && (settings->live.calls.count || settings->live.string_limit))
		return error_usage(err, "-e and -s go with --args");
	if (settings->has_counters || settings->live.counters.count)
		settings->live.groups |= EVENTS_COUNTERS;
	if (settings->is_json && is_pipe(settings->path))
		return error_usage(err, "--json and -o - cannot share standard output");
	if (settings->is_json || is_pipe(settings->path))
		target->command_output_fd = target->during_output_fd = STDERR_FILENO;
	if (target_check(target, err) < 0 || stop_install(err) < 0)
		return -1;
	if (settings->last_ns) {
		if (outfile_check(settings->path, err) < 0)
			return -1;
	} else if (!(file = outfile_create(settings->path, 0, err))) {
		return -1;
	}
	int status = record(settings, file, err);

	outfile_close(file);
	return status;
}

const struct command record_command = {
	.name = "record",
	.summary = "write a trace of every syscall, switch, interrupt and fault",
	.usage = "[OPTIONS] (" TARGET_USAGE ")",
	.description =
		"It ends with Ctrl-C, after -d, or when the target exits. A trace that is already there\n"
		"is kept as FILE.old. With --last, earlier dumps of the same run are kept as FILE.1,\n"
		"FILE.2 and so on.",
	.example = "sudo hookline record -- ./server --port 8080\n"
		   "sudo hookline record -p 812 --during 'wrk -d 10 http://localhost:8080/'\n"
		   "sudo hookline record -a --last 30s",
	.groups = {{"Options", options, 0}, LIVE_GROUPS(FIELD(live))},
	.settings_bytes = sizeof(struct record_settings),
	.takes_command = true,
	.run = run,
};
