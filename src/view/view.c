#include "view/view.h"

#include <malloc.h>
#include <string.h>

#include "analysis/parallel.h"
#include "view/page.h"
#include "view/timeline.h"

/* Most tools keep a row for each thread. With this many, they run in turn to save memory. */
enum { MANY_THREADS = 16384 };

/* A page that is being made. */
struct draft {
	const struct view *view;
	struct segments *segments;
	struct timeline *timeline; /* NULL once all of it is in the segments and the index */
	struct job *jobs;	   /* the timeline's, then the view's */
	size_t stored;		   /* how many of the view's have their results in the page */
	struct moments moments;
};

static void add_worst_moment(struct moments *moments, const struct table *evidence)
{
	int start = table_column(evidence, "worst_start_ns");
	int duration = table_column(evidence, "worst_duration_ns");

	if (start < 0 || duration < 0 || !table_rows(evidence))
		return;
	const struct cell *row = table_row(evidence, 0);

	vec_push(moments, row[start].integer);
	vec_push(moments, row[start].integer + row[duration].integer);
}

static void add_findings(struct moments *moments, const struct table *findings)
{
	for (size_t row = 0; findings && row < table_rows(findings); row++)
		add_worst_moment(
			moments,
			table_row(findings, row)[table_column(findings, "evidence")].table);
}

/* A path's steps become a track, and only its summary and commands stay a document. */
static void add_result(struct timeline *timeline, const char *name, const struct result *result)
{
	struct table *kept[] = {result_table(result, "summary"), result_table(result, "commands")};
	struct result shown = *result;

	if (strcmp(name, "path") == 0) {
		timeline_keep_path(timeline, result);
		shown.tables.items = kept;
		shown.tables.count = ARRAY_COUNT(kept);
	}
	segments_add_document(timeline->set.segments, name, &shown);
}

/* Adds the next job's result, and frees its tables. */
static void store_result(struct draft *draft)
{
	const char *name = draft->view->names[draft->stored++];
	struct result *result = draft->jobs[draft->stored].result;

	add_result(draft->timeline, name, result);
	add_findings(&draft->moments, result_table(result, "findings"));
	vec_for_each(table, &result->tables)
		table_clear(*table);
}

/* Writing the index takes memory for each thread too, so the timeline is freed first. */
static void finish_timeline(struct draft *draft)
{
	struct timeline *timeline = draft->timeline;

	timeline_add_path(timeline, draft->jobs->result);
	if (timeline->requests.latency.count)
		vec_push(&draft->moments, timeline->requests.slowest_start_ns);
	timeline_destroy(timeline);
	draft->timeline = NULL;
	malloc_trim(0);
}

/* Returns whether detail had to go. */
static bool fit(struct draft *draft)
{
	const struct view *view = draft->view;
	const struct result *index = draft->jobs->result;
	struct moments *moments = &draft->moments;

	for (size_t i = 0; i < view->moment_count; i++)
		vec_push(moments, view->moments_ns[i]);
	if (!moments->count)
		vec_push(moments, index->start_ns + index->window_ns / 2);
	uint64_t fixed_bytes = page_viewer_bytes() + segments_index_bytes(draft->segments, index);
	uint64_t room_bytes = view->limit_bytes - min_u64(view->limit_bytes, fixed_bytes);

	return segments_fit(draft->segments, room_bytes, moments, index->window_ns);
}

static int write_page(struct draft *draft, FILE *out, struct strings *warnings, struct error *err)
{
	const struct view *view = draft->view;
	const struct job *jobs = draft->jobs;
	struct result *index = jobs[0].result;

	while (draft->stored < view->job_count)
		store_result(draft);
	finish_timeline(draft);
	strings_add_all(warnings, &index->warnings);
	if (index->events != jobs[1].result->events)
		strings_add(
			warnings,
			"the trace grew while it was read, so the timeline and the totals end at different times; --to fixes the end");
	if (fit(draft))
		strings_add(warnings,
			    "not every span fits in %s, so parts of the timeline are summarised; "
			    "view's --from and --to, or --around, choose what is in full",
			    format_size(view->limit_bytes).text);
	if (page_viewer_bytes() + segments_page_bytes(draft->segments) > view->limit_bytes)
		strings_add(
			warnings,
			"the page exceeds %s, because its tables and its threads' outlines alone do; "
			"--comm, --tid, --from and --to narrow it",
			format_size(view->limit_bytes).text);
	return page_write(out, index, draft->segments, err);
}

/* Counts births in the window and the threads of its first keyframe, up to MANY_THREADS. */
static ssize_t count_threads(struct source *source, const struct scope *scope, struct error *err)
{
	uint64_t end_ns = scope->to_ns ? source->info.start_ns + scope->to_ns : UINT64_MAX;
	const struct event *events;
	ssize_t count = 0, threads = 0;

	if (source->seek(source, source->info.start_ns + scope->from_ns, err) < 0)
		return -1;
	while (threads < MANY_THREADS && (count = source->read(source, &events, err)) > 0 &&
	       events->time_ns <= end_ns)
		for (const struct event *event = events; event < events + count; event++)
			threads += event->kind == EVENT_THREAD && event->a != THREAD_CHANGED;
	return count < 0 || source->seek(source, 0, err) < 0 ? -1 : threads;
}

static int run_alone(struct draft *draft, struct source *source, size_t index, struct error *err)
{
	malloc_trim(0);
	if (source->seek(source, 0, err) < 0)
		return -1;
	return analyses_run(source, &draft->jobs[index], 1, &draft->view->scope, NULL, err);
}

/* Each tool's result is stored and freed before the next runs. The timeline comes last. */
static int run_in_turn(struct draft *draft, struct source *source, struct error *err)
{
	for (size_t index = 1; index <= draft->view->job_count; index++) {
		if (run_alone(draft, source, index, err) < 0)
			return -1;
		store_result(draft);
	}
	return run_alone(draft, source, 0, err);
}

static int run_jobs(struct draft *draft, struct source *source, struct error *err)
{
	const struct view *view = draft->view;
	struct job *jobs = draft->jobs;
	ssize_t threads = count_threads(source, &view->scope, err);
	size_t count = view->job_count;
	struct job_group groups[] = {{jobs, 1}, {jobs + 1, count - 1}, {jobs + count, 1}};

	if (threads < 0 || threads >= MANY_THREADS)
		return threads < 0 ? -1 : run_in_turn(draft, source, err);
	if (!view->trace_path || count < 2)
		return analyses_run(source, jobs, count + 1, &view->scope, NULL, err);
	return parallel_run(source, view->trace_path, groups, ARRAY_COUNT(groups), &view->scope,
			    err);
}

int view_write(const struct view *view, struct source *source, FILE *out, struct strings *warnings,
	       struct error *err)
{
	struct segments *segments = segments_create(err);

	if (!segments)
		return -1;
	struct timeline *timeline = timeline_create(segments);
	struct job *jobs = mem_array(view->job_count + 1, sizeof(*jobs));

	jobs[0] = (struct job){.analysis = &timeline_analysis, .query = {.settings = &timeline}};
	memcpy(jobs + 1, view->jobs, view->job_count * sizeof(*jobs));
	struct draft draft = {
		.view = view, .segments = segments, .timeline = timeline, .jobs = jobs};
	int status = run_jobs(&draft, source, err);

	if (status == 0)
		status = write_page(&draft, out, warnings, err);
	for (size_t i = 0; i <= view->job_count; i++)
		result_destroy(jobs[i].result);
	free(jobs);
	vec_free(&draft.moments);
	timeline_destroy(draft.timeline);
	segments_destroy(segments);
	return status;
}
