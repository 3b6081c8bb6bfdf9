#include "cli/flight_recording.h"

#include <string.h>

#include "analysis/watch/trigger.h"
#include "cli/message.h"
#include "cli/recording.h"
#include "target/stop.h"
#include "trace/dumps.h"

#define FIELD(name) offsetof(struct flight_settings, name)
#define DEFAULT_AFTER_NS NS_PER_S
#define DEFAULT_MAX_BYTES (1024 * MIB)
#define LEAST_MAX_BYTES (64 * KIB)

enum { DEFAULT_MAX_FILES = 10 };

const struct option_spec flight_options[] = {
	{.name = "last",
	 .value = "TIME",
	 .type = OPTION_DURATION,
	 .offset = FIELD(last_ns),
	 .is_positive = true,
	 .help = "keep only this much, and write it on SIGUSR1 and at the end"},
	{.name = "last-size",
	 .value = "SIZE",
	 .type = OPTION_SIZE,
	 .offset = FIELD(last_bytes),
	 .help = "the most memory that --last holds",
	 .initial = "48M",
	 .is_positive = true},
	{.name = "trigger",
	 .value = "'KIND>TIME'",
	 .type = OPTION_TEXTS,
	 .offset = FIELD(triggers),
	 .help = "write after such a stall, not at the end; it repeats"},
	{.name = "after",
	 .value = "TIME",
	 .type = OPTION_DURATION,
	 .offset = FIELD(after_ns),
	 .is_positive = true,
	 .help = "go on this long after the stall (1s); given, --light takes it in full"},
	{.name = "max-files",
	 .value = "N",
	 .type = OPTION_COUNT,
	 .offset = FIELD(max_files),
	 .is_positive = true,
	 .help = "keep only the newest N files (10 with --trigger)"},
	{.name = "max-disk",
	 .value = "SIZE",
	 .type = OPTION_SIZE,
	 .offset = FIELD(max_bytes),
	 .is_positive = true,
	 .help = "and only as many as fit in this (1G with --trigger)"},
	{0},
};

struct flight_recording {
	struct recording recording;
	const struct flight_settings *settings;
	struct live *live;
	struct flight flight;
	struct triggers triggers;
	struct dumps dumps;
	uint64_t asked_ns; /* the last SIGUSR1 that was served */
	uint64_t rest_until_ns;
	uint64_t detail_until_ns; /* for the stalls that are yet to be written; or 0 */
	uint64_t detail_rest_until_ns;
	bool is_detailed;
	uint64_t stalls;
	uint64_t failures;
};

/* Why a dump was written. */
struct occasion {
	struct stall worst; /* its times count from the file's start */
	uint64_t stalls;
};

static int parse_triggers(const struct flight_settings *settings, struct triggers *triggers,
			  struct error *err)
{
	vec_for_each(text, &settings->triggers) {
		if (triggers_add(triggers, *text, err) < 0)
			return -1;
		if (vec_last(&triggers->all)->over_ns >= settings->last_ns)
			return error_usage(err, "a stall of '%s' does not fit in --last %s", *text,
					   format_duration(settings->last_ns).text);
	}
	return 0;
}

int flight_settle(struct flight_settings *settings, const char *path, struct live_settings *live,
		  struct error *err)
{
	struct triggers triggers = {0};

	if (!settings->last_ns &&
	    (settings->triggers.count || settings->max_files || settings->max_bytes))
		return error_usage(err,
				   "--trigger, --max-files and --max-disk go with --last, such "
				   "as --last 30s");
	if (settings->max_bytes && settings->max_bytes < LEAST_MAX_BYTES)
		return error_usage(err, "--max-disk must be at least %s",
				   format_size(LEAST_MAX_BYTES).text);
	if (!settings->triggers.count)
		return settings->after_ns ? error_usage(err, "--after goes with --trigger") : 0;
	if (strcmp(path, "-") == 0)
		return error_usage(err, "--trigger writes several traces, and a pipe holds one");
	live->may_add_detail = settings->adds_detail = live->is_light && settings->after_ns;
	settings->after_ns = settings->after_ns ? settings->after_ns : DEFAULT_AFTER_NS;
	settings->max_files = settings->max_files ? settings->max_files : DEFAULT_MAX_FILES;
	settings->max_bytes = settings->max_bytes ? settings->max_bytes : DEFAULT_MAX_BYTES;
	int status = parse_triggers(settings, &triggers, err);

	vec_for_each(trigger, &triggers.all)
		if (status == 0 && live->is_light && trigger->kind == TRIGGER_SYSCALL)
			status =
				error_usage(err, "--trigger '%s' needs every syscall: drop --light",
					    trigger->text);
	triggers_free(&triggers);
	return status;
}

static int dump(struct flight_recording *self, bool is_last, struct error *err)
{
	uint64_t held_ns = self->recording.store.now_ns - flight_start_ns(&self->flight);
	uint64_t removed = self->dumps.removed;

	if (dumps_write(&self->dumps, &self->flight, is_last, err) < 0)
		return -1;
	message_note("wrote the last %s to %s: %s", format_duration(held_ns).text,
		     vec_last(&self->dumps.kept)->path,
		     format_size(vec_last(&self->dumps.kept)->size_bytes).text);
	if (self->flight.is_cut_short)
		message_note("that is all that fits in %s %s",
			     self->flight.limit_bytes < self->settings->last_bytes ? "--max-disk"
										   : "--last-size",
			     format_size(self->flight.limit_bytes).text);
	if (!removed && self->dumps.removed)
		message_note(
			"--max-files or --max-disk is reached: from now on the oldest files go");
	return 0;
}

static uint64_t since(uint64_t time_ns, uint64_t origin_ns)
{
	return time_ns - min_u64(time_ns, origin_ns);
}

static int dump_stalls(struct flight_recording *self, struct error *err)
{
	struct occasion occasion = {.worst = self->triggers.worst, .stalls = self->triggers.stalls};
	struct stall *worst = &occasion.worst;
	uint64_t start_ns = flight_start_ns(&self->flight);

	self->stalls += occasion.stalls;
	self->triggers.stalls = 0;
	self->detail_until_ns = 0;
	/* When stalls keep coming, files overlap by half and no more, and none is missed. */
	self->rest_until_ns = self->recording.store.now_ns + self->settings->last_ns / 2;
	message_note("%s: %s%s%s%s", worst->trigger->text, worst->what,
		     occasion.stalls > 1 ? ", the worst of " : "",
		     occasion.stalls > 1 ? format_count(occasion.stalls).text : "",
		     worst->start_ns < start_ns ? "; its start is no longer held" : "");
	if (dump(self, false, err) < 0)
		return -1;
	worst->start_ns = since(worst->start_ns, start_ns);
	worst->end_ns = since(worst->end_ns, start_ns);
	vec_last(&self->dumps.kept)->note = mem_copy(&occasion, sizeof(occasion));
	if (worst->end_ns)
		message_note("see it with --from %.6f --to %.6f", ratio(worst->start_ns, NS_PER_S),
			     ratio(worst->end_ns, NS_PER_S));
	return 0;
}

/* Once for each file, so that stalls which keep coming do not make it a full recording. */
static void follow_stall_with_detail(struct flight_recording *self)
{
	bool begins = self->triggers.stalls && !self->detail_until_ns &&
		      self->recording.store.now_ns >= self->detail_rest_until_ns;
	struct error failure;

	if (!self->settings->adds_detail ||
	    (self->is_detailed ? clock_now_ns() < self->detail_until_ns : !begins))
		return;
	self->is_detailed = !self->is_detailed;
	if (live_set_detail(self->live, self->is_detailed, &failure) < 0)
		message_error(&failure);
	if (self->is_detailed)
		self->detail_until_ns = clock_now_ns() + self->settings->after_ns;
	else
		self->detail_rest_until_ns = clock_now_ns() + self->settings->last_ns / 2;
}

static bool is_stall_due(const struct flight_recording *self)
{
	return self->triggers.stalls && self->recording.store.now_ns >= self->detail_until_ns &&
	       self->recording.store.now_ns >=
		       max_u64(self->triggers.first_end_ns + self->settings->after_ns,
			       self->rest_until_ns);
}

/* A dump that fails does not end the recording: the next may succeed. */
static int dump_if_due(struct recording *recording, struct error *err)
{
	struct flight_recording *self = (struct flight_recording *)recording;

	follow_stall_with_detail(self);
	uint64_t asked_ns = stop_dump_time_ns();
	bool is_asked = asked_ns != self->asked_ns && recording->store.now_ns >= asked_ns;
	bool has_stall = is_stall_due(self);
	struct error failure;

	self->triggers.forgotten_ns = flight_start_ns(&self->flight);
	if (!is_asked && !has_stall)
		return 0;
	if (is_asked)
		self->asked_ns = asked_ns;
	if (store_flush(&recording->store, &failure) < 0 ||
	    (has_stall ? dump_stalls(self, &failure) : dump(self, false, &failure)) < 0) {
		message_error(&failure);
		self->failures++;
	}
	return 0;
}

static int dump_at_end(struct flight_recording *self, struct error *err)
{
	if (self->triggers.stalls)
		return dump_stalls(self, err);
	/* With triggers it would only push out a file that has a stall. */
	if (!self->triggers.all.count)
		return dump(self, true, err);
	if (self->failures && !self->dumps.written)
		return error_set(err, "no trace could be written to %s", self->dumps.path);
	if (!self->stalls)
		message_note("no trigger fired");
	return 0;
}

static void put_occasion(struct table *table, const struct occasion *occasion)
{
	if (!occasion) {
		while (table->cells.count % table->shape->column_count)
			table_put_null(table);
		return;
	}
	table_put_int(table, occasion->stalls);
	table_put_text(table, occasion->worst.trigger->text);
	table_put_int(table, occasion->worst.pid);
	table_put_int(table, occasion->worst.tid);
	table_put_int(table, occasion->worst.start_ns);
	table_put_int(table, occasion->worst.end_ns);
}

static struct result *summarise(const struct flight_recording *self)
{
	static const struct column columns[] = {
		{.key = "path", .type = CELL_TEXT},	{.key = "size_bytes", .type = CELL_BYTES},
		{.key = "stalls", .type = CELL_COUNT},	{.key = "trigger", .type = CELL_TEXT},
		{.key = "pid", .type = CELL_ID},	{.key = "tid", .type = CELL_ID},
		{.key = "start_ns", .type = CELL_TIME}, {.key = "end_ns", .type = CELL_TIME},
	};
	static const struct table_shape shape = {
		.key = "files", .title = NULL, .layout = LAYOUT_GRID, COLUMNS(columns)};
	struct result *summary = recording_summary(&self->recording, "record");
	struct table *table = result_add_table(summary, &shape);

	vec_for_each(kept, &self->dumps.kept) {
		table_put_text(table, kept->path);
		table_put_int(table, kept->size_bytes);
		put_occasion(table, kept->note);
	}
	if (self->triggers.too_late)
		strings_add(&summary->warnings,
			    "%s stalls were not saved: they became known only after --last had "
			    "dropped them",
			    format_count(self->triggers.too_late).text);
	return summary;
}

int flight_record(const struct flight_settings *settings, const char *path, struct live *live,
		  struct result **summary, struct error *err)
{
	struct source *source = live_source(live);
	struct flight_recording self = {.settings = settings,
					.live = live,
					.dumps = {.path = path,
						  .max_files = settings->max_files,
						  .max_bytes = settings->max_bytes}};
	uint64_t disk_bytes =
		settings->max_bytes ? settings->max_bytes - DUMP_FRAME_BYTES : UINT64_MAX;

	flight_init(&self.flight, settings->last_ns + settings->after_ns,
		    min_u64(settings->last_bytes, disk_bytes));
	store_init(&self.recording.store, &source->info, &self.flight.sink);
	self.recording.size_bytes = &self.flight.size_bytes;
	/* A pipe holds one trace. */
	self.recording.on_tick = strcmp(path, "-") == 0 ? NULL : dump_if_due;
	int status = parse_triggers(settings, &self.triggers, err);

	triggers_watch(&self.triggers, self.recording.store.model);
	if (status == 0)
		status = recording_run(&self.recording, source, err) < 0 ? -1
									 : dump_at_end(&self, err);
	*summary = summarise(&self);
	store_free(&self.recording.store);
	flight_free(&self.flight);
	triggers_free(&self.triggers);
	dumps_free(&self.dumps);
	return status;
}
