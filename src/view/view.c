#include "view/view.h"

#include <string.h>

#include "analysis/parallel.h"
#include "view/page.h"
#include "view/timeline.h"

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
static void add_result(struct timeline *timeline, const char *name, const struct result *result,
		       struct result *index)
{
	struct table *kept[] = {result_table(result, "summary"), result_table(result, "commands")};
	struct result shown = *result;

	if (strcmp(name, "path") == 0) {
		timeline_add_path(timeline, result, index);
		shown.tables.items = kept;
		shown.tables.count = ARRAY_COUNT(kept);
	}
	segments_add_document(timeline->set.segments, name, &shown);
}

/* Returns whether detail had to go. */
static bool fit(const struct view *view, struct timeline *timeline, const struct job *jobs)
{
	const struct result *index = jobs[0].result;
	struct moments moments = {0};

	for (size_t i = 0; i < view->moment_count; i++)
		vec_push(&moments, view->moments_ns[i]);
	for (size_t i = 1; i <= view->job_count; i++)
		add_findings(&moments, result_table(jobs[i].result, "findings"));
	if (timeline->requests.latency.count)
		vec_push(&moments, timeline->requests.slowest_start_ns);
	if (!moments.count)
		vec_push(&moments, index->start_ns + index->window_ns / 2);
	uint64_t fixed_bytes =
		page_viewer_bytes() + segments_index_bytes(timeline->set.segments, index);
	uint64_t room_bytes = view->limit_bytes - min_u64(view->limit_bytes, fixed_bytes);
	bool is_summarised =
		segments_fit(timeline->set.segments, room_bytes, &moments, index->window_ns);

	vec_free(&moments);
	return is_summarised;
}

static int write_page(const struct view *view, struct timeline *timeline, const struct job *jobs,
		      FILE *out, struct strings *warnings, struct error *err)
{
	struct result *index = jobs[0].result;

	for (size_t i = 1; i <= view->job_count; i++)
		add_result(timeline, view->names[i - 1], jobs[i].result, index);
	strings_add_all(warnings, &index->warnings);
	if (index->events != jobs[1].result->events)
		strings_add(
			warnings,
			"the trace grew while it was read, so the timeline and the totals end at different times; --to fixes the end");
	if (fit(view, timeline, jobs))
		strings_add(warnings,
			    "not every span fits in %s, so parts of the timeline are summarised; "
			    "view's --from and --to, or --around, choose what is in full",
			    format_size(view->limit_bytes).text);
	if (page_viewer_bytes() + segments_page_bytes(timeline->set.segments) > view->limit_bytes)
		strings_add(
			warnings,
			"the page exceeds %s, because its tables and its threads' outlines alone do; "
			"--comm, --tid, --from and --to narrow it",
			format_size(view->limit_bytes).text);
	return page_write(out, index, timeline->set.segments, err);
}

/* The timeline's is first. */
static int run_jobs(const struct view *view, struct source *source, struct job *jobs,
		    struct error *err)
{
	size_t count = view->job_count;
	struct job_group groups[] = {{jobs, 1}, {jobs + 1, count - 1}, {jobs + count, 1}};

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

	jobs[0] = (struct job){&timeline_analysis, {.settings = &timeline}};
	memcpy(jobs + 1, view->jobs, view->job_count * sizeof(*jobs));
	int status = run_jobs(view, source, jobs, err);

	if (status == 0)
		status = write_page(view, timeline, jobs, out, warnings, err);
	for (size_t i = 0; i <= view->job_count; i++)
		result_destroy(jobs[i].result);
	free(jobs);
	timeline_destroy(timeline);
	segments_destroy(segments);
	return status;
}
