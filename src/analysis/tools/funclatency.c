/* How long the calls of chosen functions take. */
#include <fnmatch.h>
#include <string.h>

#include "analysis/rows.h"
#include "base/demangle.h"
#include "bpf/functions.h"
#include "model/frames.h"

struct timing {
	bool is_wanted;
	bool may_escape;
	struct hist latency;
	uint64_t unfinished;
};

struct funclatency {
	const struct query *query;
	struct frames frames;
	struct map timings; /* by the function's id */
	struct hidden hidden;
};

static const char *name_of(const struct funclatency *self, uint64_t id)
{
	return model_name(self->query->model, NAME_FUNCTION, id);
}

/* What follows "BINARY:", if that is there. */
static const char *function_part(const char *name)
{
	const char *colon = strchr(name, ':');

	return colon && colon[1] != ':' ? colon + 1 : name;
}

/* A binary goes by many names, so among a file's functions only the function's own name counts. */
static bool is_wanted(const struct funclatency *self, const char *name)
{
	const char *requests = name_of(self, FUNCTION_REQUESTS_ID);

	if (requests && strcmp(requests, self->query->operand) == 0)
		return true;
	char *pattern = demangle_with_parameters(function_part(self->query->operand));
	char *function = mem_string(function_part(name));

	if (!strchr(pattern, '('))
		function[strcspn(function, "(")] = '\0';
	bool matches = strcmp(pattern, function) == 0 || fnmatch(pattern, function, 0) == 0;

	free(function);
	free(pattern);
	return matches;
}

static struct timing *timing_of(struct funclatency *self, uint64_t id)
{
	struct timing *timing = map_get(&self->timings, id);

	if (timing)
		return timing;
	timing = map_ensure(&self->timings, id, sizeof(*timing));
	timing->is_wanted = name_of(self, id) && is_wanted(self, name_of(self, id));
	return timing;
}

static void on_call_end(void *context, const struct function_call *call, uint64_t end_ns)
{
	struct funclatency *self = context;
	struct timing *timing = timing_of(self, call->function);

	if (!timing->is_wanted || !call->is_selected)
		return;
	timing->may_escape = call->flags & FUNCTION_MAY_ESCAPE;
	if (!end_ns)
		timing->unfinished++;
	else if (!hide_if_short(&self->hidden, self->query, end_ns - call->start_ns))
		hist_add(&timing->latency, end_ns - call->start_ns);
}

static int prepare(const struct query *query, struct record_detail *detail, struct error *err)
{
	detail->functions = (struct strings){.items = (char **)&query->operand, .count = 1};
	return 0;
}

static int start(void *state, struct error *err)
{
	((struct funclatency *)state)->frames =
		(struct frames){.on_end = on_call_end, .context = state};
	return 0;
}

static void on_event(void *state, const struct event *event, const struct thread *thread)
{
	struct funclatency *self = state;

	/* Where events are missing, a return could be paired with the wrong entry. */
	if (event->kind != EVENT_FUNCTION)
		frames_abandon(&self->frames);
	else
		frames_apply(&self->frames, event, thread,
			     thread ? thread->is_selected : !model_is_filtered(self->query->model));
}

static void on_thread_end(void *state, const struct thread *thread)
{
	frames_end_thread(&((struct funclatency *)state)->frames, thread);
}

static void add_function(struct table *table, const char *name, const struct timing *timing)
{
	const char *function = function_part(name);

	if (function == name)
		table_put_text(table, "kernel");
	else
		table_put_format(table, "%.*s", (int)(function - 1 - name), name);
	table_put_text(table, function);
	table_put_hist(table, &timing->latency);
	table_put_int(table, timing->unfinished);
}

static void add_warnings(const struct funclatency *self, size_t wanted,
			 const struct strings *escaped, struct result *result)
{
	const char *requests = name_of(self, FUNCTION_REQUESTS_ID);

	if (!wanted)
		strings_add(&result->warnings,
			    "this trace has %s but not %s: record it with --func",
			    requests ? requests : "other functions", self->query->operand);
	if (escaped->count)
		strings_add(&result->warnings,
			    "%s%s can leave by a jump that cannot be followed, "
			    "which may be why some calls are unfinished",
			    escaped->items[0], escaped->count > 1 ? ", among others," : "");
	if (name_of(self, FUNCTION_WARNING_ID))
		strings_add(&result->warnings, "%s", name_of(self, FUNCTION_WARNING_ID));
}

static const struct column function_columns[] = {
	{.key = "binary", .heading = "BINARY", .type = CELL_TEXT, .fold = FOLD_FRAMES},
	{.key = "function", .heading = "FUNCTION", .type = CELL_TEXT, .fold = FOLD_FRAMES},
	{.key = "latency", .heading = "CALLS", .type = CELL_HIST, .fold = FOLD_WEIGHT},
	{.key = "unfinished", .heading = "UNFINISHED", .type = CELL_COUNT},
};
static const struct column total_columns[] = {{.key = "latency", .heading = "", .type = CELL_HIST},
					      {.key = "unfinished", .type = CELL_COUNT}};
static const struct table_shape functions_shape = {.key = "functions",
						   .title = "",
						   .layout = LAYOUT_GRID,
						   COLUMNS(function_columns),
						   .text_rows = 40,
						   .empty = "no calls"};
static const struct table_shape drawn_total = {
	.key = "", .title = "", .layout = LAYOUT_FIELDS, COLUMNS(total_columns)};
static const struct table_shape silent_total = {
	.key = "", .layout = LAYOUT_FIELDS, COLUMNS(total_columns)};

static void report(void *state, struct result *result)
{
	struct funclatency *self = state;
	struct table *functions = result_add_table(result, &functions_shape);
	struct strings escaped = {0};
	struct timing total = {0};
	size_t wanted = 0;

	for (uint64_t id = 0; name_of(self, id); id++) {
		const struct timing *timing = timing_of(self, id);

		wanted += timing->is_wanted;
		if (timing->latency.count || timing->unfinished)
			add_function(functions, name_of(self, id), timing);
		if (timing->unfinished && timing->may_escape)
			strings_add(&escaped, "%s", function_part(name_of(self, id)));
		hist_merge(&total.latency, &timing->latency);
		total.unfinished += timing->unfinished;
	}
	table_sort(functions, "latency");
	bool draws = table_rows(functions) == 1 && total.latency.count;
	struct table *table = result_add_table(result, draws ? &drawn_total : &silent_total);

	table_put_hist(table, &total.latency);
	table_put_int(table, total.unfinished);
	hidden_report(&self->hidden, self->query, "calls", result);
	add_warnings(self, wanted, &escaped, result);
	hist_free(&total.latency);
	strings_free(&escaped);
}

static void release_timing(void *data)
{
	hist_free(&((struct timing *)data)->latency);
	free(data);
}

static void reset(void *state)
{
	struct funclatency *self = state;

	map_free(&self->timings, release_timing);
	self->hidden = (struct hidden){0};
}

static void release(void *state)
{
	frames_abandon(&((struct funclatency *)state)->frames);
	reset(state);
}

const struct analysis funclatency_analysis = {
	.name = "funclatency",
	.summary = "how long the calls of a function take",
	.description =
		"FUNCTION is the kernel's, or BINARY:FUNCTION, by its mangled or readable name.\n"
		"A glob gives a row for each function.",
	.example = "sudo hookline funclatency vfs_read -d 10\n"
		   "sudo hookline funclatency ./server:handle_request -p 812\n"
		   "sudo hookline funclatency 'libc:*' -- ls",
	.operand = "FUNCTION",
	.needs = EVENTS_FUNCTIONS,
	.prepare = prepare,
	.state_bytes = sizeof(struct funclatency),
	.start = start,
	.observer = {.on_thread_end = on_thread_end,
		     .kinds = {EVENT_FUNCTION, EVENT_LOSS_BEGIN, EVENT_LOSS_END, EVENT_GAP},
		     .on_event = on_event},
	.report = report,
	.reset = reset,
	.release = release,
};
