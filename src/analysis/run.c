#include "analysis/run.h"

#include <string.h>

#include "analysis/pieces.h"

/* Each CPU's counters are read every 100 ms. */
#define LONGEST_READING_NS (250 * NS_PER_MS)

/* A job's two states: one for the whole window and, with intervals, one for the present one. */
struct instance {
	struct job *job;
	void *whole;
	void *part;
	bool is_done;
};

struct run {
	struct source *source;
	const struct scope *scope;
	struct progress_sink sink;
	VEC(struct instance) instances;
	struct model *model;
	uint64_t start_ns;
	uint64_t end_ns; /* of this pass */
	bool is_looking_ahead;
	uint64_t interval_start_ns;
	struct event_counts before_interval;
	struct error *err;
};

/* Fails, naming the flag to record with, unless the trace has these groups. */
static int trace_require(const struct trace_info *info, uint32_t groups, const char *tool,
			 struct error *err)
{
	static const struct {
		uint32_t group;
		const char *what;
		const char *flag;
	} needs[] = {
		{EVENTS_SAMPLES, "samples", "--sample 99"},
		{EVENTS_FUNCTIONS, "function calls", "--func FUNCTION"},
		{EVENTS_ARGS, "syscall arguments", "--args"},
		{EVENTS_COUNTERS, "counters", "--counters"},
		{EVENTS_SYSCALLS | EVENTS_TRANSFERS, "syscalls"},
		{EVENTS_SCHED, "wakeups"},
		{EVENTS_STACKS, "stacks", "--stack-min 1ms"},
		{UINT32_MAX, "the events"},
	};
	uint32_t lacking = groups & ~groups_with_implied(info->groups);

	for (size_t i = 0; i < ARRAY_COUNT(needs); i++) {
		if (!(lacking & needs[i].group))
			continue;
		error_set(err, "%s needs %s that this trace lacks", tool, needs[i].what);
		if (info->groups & EVENTS_LIGHT && needs[i].group & (EVENTS_SYSCALLS | EVENTS_ARGS))
			return error_hint(err, "record without --light%s",
					  needs[i].flag ? ", and with --args" : "");
		if (needs[i].flag)
			return error_hint(err, "record them with: hookline record %s",
					  needs[i].flag);
		return error_hint(
			err,
			"hookline record takes them where the kernel can: see hookline doctor");
	}
	return 0;
}

/* While some analyses look past the window, the others wait for the next pass. */
static bool sits_out(const struct run *run, const struct instance *instance)
{
	return run->is_looking_ahead && !instance->job->analysis->looks_ahead;
}

static int start_state(struct run *run, struct job *job, void *state)
{
	memset(state, 0, job->analysis->state_bytes);
	*(const struct query **)state = &job->query;
	return job->analysis->start ? job->analysis->start(state, run->err) : 0;
}

static void release_state(const struct job *job, void *state)
{
	if (state && job->analysis->release)
		job->analysis->release(state);
}

static int start_instance(struct run *run, struct instance *instance)
{
	const struct analysis *analysis = instance->job->analysis;

	if (run->scope->interval_ns && analysis->wants_another_pass)
		return error_usage(run->err,
				   "%s looks at the whole window, and takes no --interval",
				   analysis->name);
	if (trace_require(&run->source->info, analysis->needs, analysis->name, run->err) < 0)
		return -1;
	instance->job->result = result_create(analysis->name);
	instance->whole = mem_alloc(analysis->state_bytes);
	if (start_state(run, instance->job, instance->whole) < 0)
		return -1;
	if (!run->scope->interval_ns)
		return 0;
	instance->part = mem_alloc(analysis->state_bytes);
	return start_state(run, instance->job, instance->part);
}

static void fill_result(const struct run *run, struct result *result, uint64_t start_ns,
			const struct event_counts *before)
{
	const struct event_counts *counts = model_counts(run->model);

	result->start_ns = start_ns - run->source->info.start_ns;
	result->window_ns = model_now_ns(run->model) - start_ns;
	result->events = counts->events - before->events;
	result->lost_events = counts_lost(counts) - counts_lost(before);
}

static int report_interval(struct run *run, struct instance *instance)
{
	struct job *job = instance->job;
	struct result *result = result_create(job->analysis->name);

	fill_result(run, result, run->interval_start_ns, &run->before_interval);
	job->analysis->report(instance->part, result);
	if (!run->sink.on_interval)
		vec_push(&job->result->intervals, result);
	else if (run->sink.on_interval(run->sink.context, result, run->err) < 0)
		return -1;
	if (job->analysis->reset) {
		job->analysis->reset(instance->part);
		return 0;
	}
	release_state(job, instance->part);
	return start_state(run, job, instance->part);
}

static int end_interval(struct run *run)
{
	vec_for_each(instance, &run->instances)
		if (instance->part && report_interval(run, instance) < 0)
			return -1;
	run->interval_start_ns = model_now_ns(run->model);
	run->before_interval = *model_counts(run->model);
	return 0;
}

static int show_rows(struct run *run)
{
	vec_for_each(instance, &run->instances) {
		const struct analysis *analysis = instance->job->analysis;
		struct table *rows = run->sink.on_rows && analysis->rows && instance->whole
					     ? analysis->rows(instance->whole)
					     : NULL;

		if (rows && table_rows(rows) &&
		    run->sink.on_rows(run->sink.context, rows, run->err) < 0)
			return -1;
	}
	return 0;
}

static int take_snapshot(struct run *run)
{
	if (!run->sink.wants_snapshot || !run->sink.wants_snapshot(run->sink.context))
		return 0;
	/* Otherwise a thread's long sleep would arrive all at once, when it ends. */
	if (model_now_ns(run->model) > model_start_ns(run->model))
		model_cut(run->model, model_now_ns(run->model));
	vec_for_each(instance, &run->instances) {
		struct result *result = result_create(instance->job->analysis->name);

		instance->job->analysis->report(instance->whole, result);
		if (run->sink.on_snapshot(run->sink.context, run->model, result, run->err) < 0)
			return -1;
	}
	return 0;
}

static bool shows_stacks_from_file(const struct run *run)
{
	vec_for_each(instance, &run->instances) {
		const struct job *job = instance->job;

		if (job->query.path && (job->analysis->needs | job->analysis->uses) & EVENTS_STACKS)
			return true;
	}
	return false;
}

/* Returns whether later events can still hold a reading that began inside the window. */
static bool find_counts(struct run *run, const struct event *events, size_t count)
{
	size_t near = events_until(events, count, run->end_ns + LONGEST_READING_NS);

	vec_for_each(instance, &run->instances) {
		const struct analysis *analysis = instance->job->analysis;

		if (!analysis->on_late_counts || !instance->whole || instance->is_done)
			continue;
		for (const struct event *event = events; event < events + near; event++) {
			if (event->kind != EVENT_COUNTS)
				continue;
			analysis->on_late_counts(instance->whole, event);
			if (instance->part)
				analysis->on_late_counts(instance->part, event);
		}
	}
	return near == count;
}

/* Reads past the window for the wakeups, stacks and counts of what it cuts. Returns 1, or -1. */
static int read_on(struct run *run, const struct event *events, ssize_t count)
{
	bool is_file = run->instances.items->job->query.path;
	bool wants_wakeups = is_file;
	bool wants_stacks = shows_stacks_from_file(run);
	bool wants_counts = is_file && run->source->info.groups & EVENTS_COUNTERS;

	model_close_window(run->model, run->end_ns);
	while (count > 0) {
		wants_wakeups = wants_wakeups && model_find_wakeups(run->model, events, count);
		wants_stacks = wants_stacks && model_find_stacks(run->model, events, count);
		wants_counts = wants_counts && find_counts(run, events, count);
		if (!wants_wakeups && !wants_stacks && !wants_counts)
			break;
		count = run->source->read(run->source, &events, run->err);
	}
	return count < 0 ? -1 : 1;
}

/* Returns 1 once an event lies beyond the window. */
static int feed(struct run *run, const struct event *events, size_t count)
{
	for (;;) {
		uint64_t interval_ns = run->scope->interval_ns;
		uint64_t edge_ns =
			interval_ns ? min_u64(run->interval_start_ns + interval_ns, run->end_ns)
				    : run->end_ns;
		size_t inside = events_until(events, count, edge_ns);

		model_feed(run->model, events, inside);
		if (inside == count)
			return 0;
		if (edge_ns == run->end_ns)
			return read_on(run, events + inside, (ssize_t)(count - inside));
		model_cut(run->model, edge_ns);
		if (end_interval(run) < 0)
			return -1;
		events += inside;
		count -= inside;
	}
}

static int read_window(struct run *run)
{
	const struct event *events;
	ssize_t count = 0;
	int status = 0;

	while (!status && (count = run->source->read(run->source, &events, run->err)) > 0) {
		status = feed(run, events, count);
		if (status < 0 || show_rows(run) < 0 || take_snapshot(run) < 0)
			return -1;
		if (!status && events[count - 1].kind == EVENT_TICK && run->sink.on_tick &&
		    run->sink.on_tick(run->sink.context, run->model, run->err) < 0)
			return -1;
	}
	if (count < 0)
		return -1;
	uint64_t length_ns = max_u64(model_now_ns(run->model), run->source->info.start_ns) -
			     run->source->info.start_ns;

	if (run->scope->from_ns && run->scope->from_ns >= length_ns)
		return error_set(run->err, "--from %s is past the end: the trace lasts %s",
				 format_duration(run->scope->from_ns).text,
				 format_duration(length_ns).text);
	model_finish(run->model, run->start_ns);
	return show_rows(run) < 0 ? -1 : end_interval(run);
}

/* Returns how many analyses want another pass. */
static int conclude_pass(struct run *run)
{
	int unfinished = 0;

	vec_for_each(instance, &run->instances) {
		const struct analysis *analysis = instance->job->analysis;
		struct result *result = instance->job->result;

		if (instance->is_done)
			continue;
		if (sits_out(run, instance) || (analysis->wants_another_pass &&
						analysis->wants_another_pass(instance->whole))) {
			unfinished++;
			continue;
		}
		instance->is_done = true;
		fill_result(run, result, run->start_ns, &(struct event_counts){0});
		strings_add_all(&result->warnings, &run->source->warnings);
		model_add_warnings(run->model, &result->warnings);
		analysis->report(instance->whole, result);
	}
	return unfinished;
}

static void set_end(struct run *run, bool is_first)
{
	uint64_t to_ns = run->scope->to_ns;
	uint64_t end_ns = to_ns ? run->source->info.start_ns + to_ns : UINT64_MAX;

	run->is_looking_ahead = false;
	vec_for_each(instance, &run->instances) {
		instance->job->query.end_ns = end_ns;
		run->is_looking_ahead |= is_first && to_ns && instance->job->analysis->looks_ahead;
	}
	run->end_ns = run->is_looking_ahead ? UINT64_MAX : end_ns;
}

void analysis_observe(const struct analysis *analysis, const struct query *query,
		      struct model *model, void *state)
{
	model_observe(model, &analysis->observer, state);
	if (analysis->second_observer)
		model_observe(model, analysis->second_observer(query), state);
}

/* The groups that a live source would record for the jobs. */
static uint32_t wanted_groups(const struct run *run)
{
	uint32_t groups = 0;

	vec_for_each(instance, &run->instances)
		groups |= instance->job->analysis->needs | instance->job->analysis->uses;
	return groups;
}

/* Takes the model. */
static int read_pass(struct run *run, struct model *model)
{
	model_destroy(run->model);
	run->model = model;
	vec_for_each(instance, &run->instances) {
		struct job *job = instance->job;

		job->query.model = model;
		if (sits_out(run, instance))
			continue;
		if (!instance->whole && start_instance(run, instance) < 0)
			return -1;
		if (!instance->is_done && !run->sink.takes_only_intervals)
			analysis_observe(job->analysis, &job->query, model, instance->whole);
		if (instance->part)
			analysis_observe(job->analysis, &job->query, model, instance->part);
	}
	if (!(wanted_groups(run) & (EVENTS_SOCKETS | EVENTS_TCP)))
		model_skip_sockets(model);
	return read_window(run);
}

/* Returns 1 if the window must be read again as one, which says best what is wrong with it. */
static int read_in_pieces(struct run *run, struct pieces *pieces)
{
	struct instance *instance = run->instances.items;
	struct model *model = pieces_last_model(pieces);
	uint64_t lead_start_ns = model_start_ns(model) - PIECE_LEAD_NS;
	int status = run->source->seek(run->source, lead_start_ns + 1, run->err);

	if (status < 0)
		model_destroy(model);
	else
		status = read_pass(run, model);
	bool is_sound = status == 0 && !run->source->warnings.count;

	if (pieces_finish(pieces, is_sound ? instance->whole : NULL))
		return conclude_pass(run);
	if (status < 0)
		return -1;
	release_state(instance->job, instance->whole);
	return start_state(run, instance->job, instance->whole) < 0 ? -1 : 1;
}

static int run_pass(struct run *run, bool is_first)
{
	struct source *source = run->source;
	struct pieces *pieces = NULL;

	if (!is_first && !source->seek)
		return error_set(run->err,
				 "this needs a trace that can be read twice, which a pipe cannot");
	set_end(run, is_first);
	if (is_first && source->seek && run->instances.count == 1)
		pieces = pieces_start(run->instances.items->job, &source->info, run->start_ns,
				      run->end_ns);
	if (pieces)
		return read_in_pieces(run, pieces);
	if (source->seek && (!is_first || run->scope->from_ns) &&
	    source->seek(source, run->start_ns, run->err) < 0)
		return -1;
	if (read_pass(run, model_create(&source->info, run->start_ns, &run->scope->filter)) < 0)
		return -1;
	return conclude_pass(run);
}

int analyses_run(struct source *source, struct job *jobs, size_t job_count,
		 const struct scope *scope, const struct progress_sink *sink, struct error *err)
{
	struct run run = {.source = source,
			  .scope = scope,
			  .sink = sink ? *sink : (struct progress_sink){0},
			  .err = err};

	run.interval_start_ns = run.start_ns = source->info.start_ns + scope->from_ns;
	for (size_t i = 0; i < job_count; i++) {
		jobs[i].query.scope = scope;
		vec_push(&run.instances, (struct instance){&jobs[i]});
	}
	int status = run_pass(&run, true);

	while (status > 0)
		status = run_pass(&run, false);
	vec_for_each(instance, &run.instances) {
		release_state(instance->job, instance->whole);
		release_state(instance->job, instance->part);
		free(instance->whole);
		free(instance->part);
	}
	model_destroy(run.model);
	vec_free(&run.instances);
	return status;
}
