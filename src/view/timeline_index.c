/* What the viewer must know to find and name the timeline's segments. */
#include "view/timeline.h"

static void report_threads(const struct timeline *timeline, struct result *index)
{
	static const struct column mark_columns[] = {{.key = "track", .type = CELL_ID},
						     {.key = "is_instant", .type = CELL_BOOL}};
	static const struct table_shape mark_shape = {
		.key = "marks", .layout = LAYOUT_GRID, COLUMNS(mark_columns)};
	static const struct column columns[] = {
		THREAD_COLUMNS,
		{.key = "process", .type = CELL_TEXT},
		{.key = "command", .type = CELL_TEXT},
		{.key = "start_ns", .type = CELL_TIME},
		{.key = "end_ns", .type = CELL_TIME},
		{.key = "track", .type = CELL_ID},
		{.key = "marks", .type = CELL_TABLE},
	};
	static const struct table_shape shape = {
		.key = "threads", .layout = LAYOUT_GRID, COLUMNS(columns)};
	struct table *table = result_add_table(index, &shape);

	vec_for_each(row, &timeline->threads.all) {
		const struct timeline_thread *thread = (const struct timeline_thread *)*row;

		table_put_thread(table, *row);
		table_put_text(table, thread->row.process_comm);
		table_put_text(table, thread->command ? thread->command : "");
		table_put_int(table, thread->start_ns);
		table_put_int(table, thread->end_ns);
		table_put_int(table, thread->spans_id);
		struct table *marks = table_put_table(table, &mark_shape);

		for (size_t depth = 0; thread->marks && depth <= MARK_DEPTHS; depth++) {
			if (thread->marks->track_ids[depth] == NO_TRACK)
				continue;
			table_put_int(marks, thread->marks->track_ids[depth]);
			table_put_int(marks, depth == MARK_DEPTHS);
		}
	}
}

static void finish_cpus(struct timeline *timeline, struct result *index)
{
	static const struct column columns[] = {{.key = "cpu", .type = CELL_ID},
						{.key = "slices", .type = CELL_ID},
						{.key = "irqs", .type = CELL_ID}};
	static const struct table_shape shape = {
		.key = "cpus", .layout = LAYOUT_GRID, COLUMNS(columns)};
	struct table *table = result_add_table(index, &shape);

	vec_for_each(cpu, &timeline->cpus) {
		if (cpu->slices) {
			table_put_int(table, cpu - timeline->cpus.items);
			table_put_int(table, track_id(cpu->slices));
			table_put_int(table, cpu->irqs ? track_id(cpu->irqs) : NO_TRACK);
		}
		track_finish(cpu->slices);
		track_finish(cpu->irqs);
	}
	timeline->cpus.count = 0;
}

static void report_facts(const struct timeline *timeline, struct result *index)
{
	static const enum fact facts[] = {FACT_HOST, FACT_KERNEL, FACT_CPU_MODEL, FACT_TARGET};
	static const struct column columns[] = {
		{.key = "facts.host", .type = CELL_TEXT},
		{.key = "facts.kernel", .type = CELL_TEXT},
		{.key = "facts.cpu_model", .type = CELL_TEXT},
		{.key = "facts.target", .type = CELL_TEXT},
		{.key = "is_light", .type = CELL_BOOL},
		{.key = "wall_start_ns", .type = CELL_NS},
		{.key = "lists.waits", .type = CELL_ID},
		{.key = "lists.samples", .type = CELL_ID},
		{.key = "lists.requests", .type = CELL_ID},
		{.key = "lists.slowest", .type = CELL_ID},
		{.key = "requests", .type = CELL_HIST},
	};
	static const struct table_shape shape = {
		.key = "", .layout = LAYOUT_FIELDS, COLUMNS(columns)};
	struct table *table = result_add_table(index, &shape);

	for (size_t i = 0; i < ARRAY_COUNT(facts); i++) {
		const char *fact = model_name(timeline->model, NAME_FACT, facts[i]);

		table_put_text(table, fact ? fact : "");
	}
	table_put_int(table, model_is_light(timeline->model));
	table_put_int(table, model_info(timeline->model)->wall_start_ns);
	table_put_int(table, timeline->waits.segment.track);
	table_put_int(table, timeline->samples.segment.track);
	table_put_int(table, timeline->requests.all.segment.track);
	table_put_int(table, timeline->requests.slowest.segment.track);
	table_put_hist(table, &timeline->requests.latency);
}

/* These are unpacked only when they are looked at. */
static void add_documents(const struct timeline *timeline)
{
	static const char *const heat_names[HEATS] = {"requests", "syscalls", "runqueue",
						      "blocked"};
	struct result *stacks = result_create("stacks");
	struct result *heat = result_create("heatmaps");

	legend_report_stacks(&timeline->legend, stacks);
	segments_add_document(timeline->set.segments, stacks->tool, stacks);
	result_destroy(stacks);
	heatmaps_report(timeline->heatmaps, heat_names, HEATS, heat);
	segments_add_document(timeline->set.segments, heat->tool, heat);
	result_destroy(heat);
}

void timeline_report(struct timeline *timeline, struct result *index)
{
	records_finish(&timeline->waits);
	records_finish(&timeline->samples);
	timeline_report_requests(timeline, index);
	report_facts(timeline, index);
	report_threads(timeline, index);
	finish_cpus(timeline, index);
	legend_report(&timeline->legend, &timeline->set, timeline->model, index);
	add_documents(timeline);
}
