/* memory_growth: a process's resident memory keeps rising. */
#include <string.h>

#include "analysis/why/detector.h"
#include "runtimes/stack_rules.h"

enum { MAX_READINGS = 256, PERIODS = 4 };

struct reading {
	uint64_t time_ns;
	uint64_t size_bytes;
};

/* The least memory that a process had in each step of time, which is what it could not free. */
struct series {
	VEC(struct reading) readings;
	uint64_t step_ns;
	uint64_t last_bytes; /* 0 once it has exited */
	bool is_java;
	bool has_lazy_collector; /* which lets garbage pile up before it frees any */
};

struct growth {
	struct detection detection;
	struct map by_process; /* struct series, by its struct process_state */
	struct map by_pid;     /* the same series, of the latest process with each pid */
};

struct record {
	struct charge faults;
	struct map stacks;
	uint64_t faulting_ns; /* the thread's total when its last fault ended */
	uint64_t stint_ns;    /* in faults since its last stint */
	struct dict endpoints;
};

struct rise {
	struct reading from;
	struct reading to;
};

static void on_fault(void *state, struct thread_totals *totals, const struct fault *fault)
{
	struct record *record = record_of(state, totals);
	uint64_t cpu_ns = totals->account.state_ns[STATE_FAULT] - record->faulting_ns;

	record->faulting_ns += cpu_ns;
	if (fault->flags & FAULT_MAJOR)
		return;
	charge_add(&record->faults, charge_of(fault->start_ns, cpu_ns, cpu_ns));
	record->stint_ns += cpu_ns;
}

static void follow_process(struct growth *self, const struct thread_totals *totals,
			   const struct sample *sample)
{
	struct series *series =
		map_ensure(&self->by_process, (uintptr_t)totals->process, sizeof(*series));

	series->is_java = sample->thread->process->is_hotspot;
	series->has_lazy_collector |=
		sample->thread->process->is_go || v8_has_frame(sample->stacks.user);
	map_put(&self->by_pid, sample->thread->process->pid, series);
}

static void on_fault_sample(void *state, struct thread_totals *totals, const struct sample *sample)
{
	follow_process(state, totals, sample);
	stacks_add(&((struct record *)record_of(state, totals))->stacks, sample->stacks.user,
		   sample->faults);
}

static bool is_in_fault(const struct stack *kernel)
{
	for (size_t i = 0; kernel && i < kernel->depth; i++)
		if (strstr(kernel->frames[i].function, "page_fault"))
			return true;
	return false;
}

/* A light trace has no faults, but its samples of running threads land in some. */
static void on_sample(void *state, struct thread_totals *totals, const struct sample *sample)
{
	struct record *record = record_of(state, totals);

	if (!model_is_light(((struct detection *)state)->context->query->model))
		return;
	follow_process(state, totals, sample);
	if (!is_in_fault(sample->stacks.kernel))
		return;
	charge_add(&record->faults,
		   charge_of(sample->time_ns, sample->period_ns, sample->period_ns));
	record->stint_ns += sample->period_ns;
	stacks_add(&record->stacks, sample->stacks.user, sample->period_ns);
}

static void on_stint(void *state, struct thread_totals *totals, const struct stint *stint)
{
	struct record *record = record_of(state, totals);

	if (stint->request && record->stint_ns)
		totals_add(&record->endpoints, stint->request->endpoint->name, record->stint_ns);
	record->stint_ns = 0;
}

static void add_reading(struct series *series, struct reading reading)
{
	if (!series->readings.count ||
	    reading.time_ns - vec_last(&series->readings)->time_ns >= series->step_ns)
		vec_push(&series->readings, reading);
	struct reading *last = vec_last(&series->readings);

	last->size_bytes = min_u64(last->size_bytes, reading.size_bytes);
}

static void thin_out(struct series *series)
{
	struct reading *readings = series->readings.items;

	series->step_ns =
		(readings[MAX_READINGS - 1].time_ns - readings[0].time_ns) / (MAX_READINGS / 2);
	series->readings.count = MAX_READINGS / 2;
	for (size_t i = 0; i < series->readings.count; i++)
		readings[i] =
			(struct reading){.time_ns = readings[2 * i].time_ns,
					 .size_bytes = min_u64(readings[2 * i].size_bytes,
							       readings[2 * i + 1].size_bytes)};
}

static void on_resident(void *state, const struct event *event)
{
	struct growth *self = state;
	struct series *series = map_get(&self->by_pid, event->a);

	if (!series)
		return;
	series->last_bytes = event->b;
	if (!event->b) {
		map_remove(&self->by_pid, event->a);
		return;
	}
	if (series->readings.count == MAX_READINGS)
		thin_out(series);
	add_reading(series, (struct reading){.time_ns = event->time_ns, .size_bytes = event->b});
}

/* The lowest reading of a period, or zeros if it has none. */
static struct reading floor_of(const struct series *series, uint64_t from_ns, uint64_t to_ns)
{
	struct reading floor = {0};

	vec_for_each(reading, &series->readings)
		if (reading->time_ns >= from_ns && reading->time_ns <= to_ns &&
		    (!floor.size_bytes || reading->size_bytes < floor.size_bytes))
			floor = *reading;
	return floor;
}

/* Each period's floor is well above the one before, and the last rises too: it has not levelled
 * off. */
static bool find_rise(const struct series *series, uint64_t from_ns, uint64_t to_ns,
		      struct rise *rise)
{
	uint64_t period_ns = (to_ns - from_ns) / PERIODS;
	struct reading floors[PERIODS + 1];

	for (size_t i = 0; i < PERIODS; i++)
		floors[i] =
			floor_of(series, from_ns + i * period_ns, from_ns + (i + 1) * period_ns);
	floors[PERIODS] = *vec_last(&series->readings);
	*rise = (struct rise){.from = floors[0], .to = floors[PERIODS]};
	double mean_bytes = ((double)rise->to.size_bytes - (double)rise->from.size_bytes) / PERIODS;

	for (size_t i = 0; i < PERIODS; i++)
		if (!floors[i].size_bytes ||
		    (double)floors[i + 1].size_bytes - (double)floors[i].size_bytes <=
			    GROWTH_STEADINESS * mean_bytes)
			return false;
	return rise->to.size_bytes > rise->from.size_bytes;
}

/* When it has got over its start-up, if the trace has that. */
static uint64_t settled_ns(const struct why_context *context, const struct process_state *process)
{
	const struct trace_info *info = model_info(context->query->model);
	uint64_t born_ns = UINT64_MAX;

	for_each_thread(totals, context)
	{
		if (totals->process != process)
			continue;
		if (totals->row.pid == info->command_pid)
			return info->start_ns + GROWTH_START_UP_NS;
		born_ns = min_u64(born_ns, totals->start_ns ?: UINT64_MAX);
	}
	return born_ns > model_start_ns(context->query->model) + START_UP_NS &&
			       born_ns != UINT64_MAX && !model_is_filtered(context->query->model)
		       ? born_ns + GROWTH_START_UP_NS
		       : 0;
}

/* A batch job ends, and a JVM takes long to touch the whole of the heap that it was given. */
static bool keeps_rising(const struct why_context *context, const struct process_state *process,
			 const struct series *series, struct rise *rise)
{
	if (!series->readings.count)
		return false;
	uint64_t from_ns = max_u64(series->readings.items[0].time_ns, settled_ns(context, process));
	uint64_t to_ns = series->last_bytes ? model_now_ns(context->query->model)
					    : vec_last(&series->readings)->time_ns;
	bool needs_long = series->is_java || !series->last_bytes;

	if (to_ns < from_ns + (needs_long ? GROWTH_LONG_NS : GROWTH_SHORT_NS) ||
	    !find_rise(series, from_ns, to_ns, rise))
		return false;
	uint64_t grown_bytes = rise->to.size_bytes - rise->from.size_bytes;

	if (to_ns - from_ns >= GROWTH_LONG_NS)
		return grown_bytes >= GROWTH_LONG_BYTES;
	return grown_bytes >=
	       (series->has_lazy_collector ? GROWTH_SHORT_LAZY_BYTES : GROWTH_SHORT_BYTES);
}

static void add_finding(struct why_context *context, const struct cost *cost,
			const struct request_impact *impact, struct rise rise)
{
	static const struct column columns[] = {
		EVIDENCE_COLUMNS("New pages touched in"),
		{.key = "pid", .type = CELL_ID},
		{.key = "from_bytes", .type = CELL_BYTES},
		{.key = "to_bytes", .type = CELL_BYTES},
		{.key = "bytes_per_second", .type = CELL_BYTES},
	};
	static const struct table_shape shape = EVIDENCE_SHAPE(columns);
	const struct thread_row *row = &cost_main_thread(cost)->row;
	uint64_t duration_ns = rise.to.time_ns - rise.from.time_ns;
	uint64_t rate = (uint64_t)(ratio(rise.to.size_bytes - rise.from.size_bytes, duration_ns) *
				   NS_PER_S);
	struct phrase where = cost_where(cost);
	struct finding finding = {
		.kind = "memory_growth",
		.cost = cost,
		.summary = mem_printf(
			"the resident memory of process %u (%s) kept rising, by %s a second: from %s to %s in %s.%s%s%s",
			row->pid, row->process_comm, format_size(rate).text,
			format_size(rise.from.size_bytes).text,
			format_size(rise.to.size_bytes).text, format_duration(duration_ns).text,
			*where.text ? " New pages were touched most" : "", where.text,
			*where.text ? "." : ""),
		.advice =
			"Find what keeps this memory, and free it or give it a limit. If it is a cache that "
			"is still filling, record for longer to see whether it levels off.",
		.tool = "report",
		.evidence = &shape,
		.impact = impact,
	};
	struct table *evidence = finding_add(context, &finding);

	table_put_int(evidence, row->pid);
	table_put_int(evidence, rise.from.size_bytes);
	table_put_int(evidence, rise.to.size_bytes);
	table_put_int(evidence, rate);
}

static void report_process(struct growth *self, struct process_state *process, struct rise rise)
{
	struct why_context *context = self->detection.context;
	struct request_impact impact = {0};
	struct cost cost = {0};

	for_each_thread(totals, context)
	{
		const struct record *record = record_of(self, totals);

		if (totals->process != process || !record->faults.count)
			continue;
		cost_add(&cost, totals, record->faults, NULL);
		if (!totals->is_housekeeping)
			stacks_merge(&cost.by_stack, &record->stacks);
		totals_merge(&impact.endpoints, &record->endpoints);
	}
	impact.latency_ns = totals_sum(&impact.endpoints);
	process->is_growing = cost_main_thread(&cost);
	if (process->is_growing)
		add_finding(context, &cost, &impact, rise);
	dict_free(&impact.endpoints, NULL);
	cost_free(&cost);
}

static void report(void *state)
{
	struct growth *self = state;
	struct rise rise;

	map_for_each(entry, &self->by_process)
		if (keeps_rising(self->detection.context, key_pointer(entry), entry->value, &rise))
			report_process(self, key_pointer(entry), rise);
}

static void release_record(void *value)
{
	struct record *record = value;

	map_free(&record->stacks, free);
	dict_free(&record->endpoints, NULL);
}

static void release_series(void *series)
{
	vec_free(&((struct series *)series)->readings);
	free(series);
}

static void release(void *state)
{
	struct growth *self = state;

	map_free(&self->by_pid, NULL);
	map_free(&self->by_process, release_series);
}

const struct detector memory_growth_detector = {
	.state_bytes = sizeof(struct growth),
	.record_bytes = sizeof(struct record),
	.on_fault = on_fault,
	.on_fault_sample = on_fault_sample,
	.on_sample = on_sample,
	.on_stint = on_stint,
	.on_resident = on_resident,
	.report = report,
	.release_record = release_record,
	.release = release,
};
