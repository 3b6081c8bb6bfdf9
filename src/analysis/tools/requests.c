/* Each service's endpoints: how long their requests take, and where that time goes. */
#include "analysis/request_totals.h"
#include "analysis/step_text.h"

enum { DETAILED_ENDPOINTS = 8, DETAILED_CALLS = 4 };

struct requests_state {
	const struct query *query;
	struct request_totals totals;
};

static void on_request(void *state, const struct request *request)
{
	request_totals_add(&((struct requests_state *)state)->totals, request);
}

static uint64_t time_in(const struct steps *steps, const struct step *like)
{
	vec_for_each(step, steps)
		if (step_is_like(step, like))
			return step->total_ns;
	return 0;
}

static void put_causes(struct table *row, const struct endpoint_totals *totals)
{
	static const struct column columns[] = {
		{.key = "cause", .type = CELL_TEXT},	{.key = "what", .type = CELL_TEXT},
		{.key = "service", .type = CELL_TEXT},	{.key = "endpoint", .type = CELL_TEXT},
		{.key = "total_ns", .type = CELL_NS},	{.key = "median_ns", .type = CELL_NS},
		{.key = "slowest_ns", .type = CELL_NS}, {.key = "stack", .type = CELL_STACK},
	};
	static const struct table_shape shape = {.key = "causes", COLUMNS(columns)};
	struct table *table = table_put_table(row, &shape);
	struct steps all = latency_bands_sum(&totals->bands);
	struct steps median = latency_bands_median(&totals->bands);
	struct steps slowest = latency_bands_slowest(&totals->bands);

	vec_for_each(step, &all) {
		table_put_text(table, cause_names[step->cause]);
		table_put_text(table, step_text(step).text);
		table_put_text(table, step->endpoint->service->name);
		table_put_text(table, step->endpoint->name);
		table_put_int(table, step->total_ns);
		table_put_int(table, time_in(&median, step));
		table_put_int(table, time_in(&slowest, step));
		table_put_stack(table, step->stack);
	}
	vec_free(&all);
	vec_free(&median);
	vec_free(&slowest);
}

static struct table *put_calls(struct table *row, const struct endpoint_totals *totals,
			       const struct table_shape *shape)
{
	struct table *table = table_put_table(row, shape);

	vec_for_each(calls, &totals->calls) {
		const struct endpoint *callee = calls->callee;

		table_put_text(table, callee->service->name);
		table_put_text(table, callee->service->address);
		table_put_text(table, endpoint_protocol(callee));
		table_put_text(table, callee->name);
		table_put_int(table, calls->count);
		table_put_real(table, ratio(calls->count, totals->latency.count));
		table_put_int(table, calls->total_ns);
		table_put_text(table, service_text(callee->service).text);
		table_put_text(table, name_text(callee->name).text);
	}
	table_sort(table, "total_ns");
	return table;
}

static const struct column call_columns[] = {
	{.key = "service", .type = CELL_TEXT},
	{.key = "address", .type = CELL_TEXT},
	{.key = "protocol", .type = CELL_TEXT},
	{.key = "name", .type = CELL_TEXT},
	{.key = "count", .heading = "CALLS", .type = CELL_COUNT},
	{.key = "per_request", .heading = "PER REQUEST", .type = CELL_REAL},
	{.key = "total_ns", .heading = "TOTAL", .type = CELL_NS},
	{.heading = "TO", .type = CELL_TEXT},
	{.heading = "", .type = CELL_TEXT},
};

static void put_endpoint(struct table *table, const struct endpoint_totals *totals)
{
	static const struct table_shape calls = {.key = "calls", COLUMNS(call_columns)};
	const struct endpoint *endpoint = totals->endpoint;

	table_put_text(table, endpoint->service->name);
	table_put_text(table, endpoint->service->address);
	table_put_text(table, endpoint_protocol(endpoint));
	table_put_text(table, endpoint->name);
	table_put_int(table, totals->errors);
	table_put_int(table, totals->nested);
	table_put_hist(table, &totals->latency);
	table_put_hist(table, &totals->queued);
	table_put_hist(table, &totals->first_chunk);
	table_put_hist(table, &totals->chunk_gaps);
	put_causes(table, totals);
	put_calls(table, totals, &calls);
	table_put_int(table, totals->followed);
}

static void report_endpoints(const struct endpoint_list *list, struct result *result)
{
	static const struct column columns[] = {
		{.key = "service", .type = CELL_TEXT},	   {.key = "address", .type = CELL_TEXT},
		{.key = "protocol", .type = CELL_TEXT},	   {.key = "name", .type = CELL_TEXT},
		{.key = "errors", .type = CELL_COUNT},	   {.key = "nested", .type = CELL_COUNT},
		{.key = "latency", .type = CELL_HIST},	   {.key = "queued", .type = CELL_HIST},
		{.key = "first_chunk", .type = CELL_HIST}, {.key = "chunk_gap", .type = CELL_HIST},
		{.key = "causes", .type = CELL_TABLE},	   {.key = "calls", .type = CELL_TABLE},
		{.key = "followed", .type = CELL_COUNT},
	};
	static const struct table_shape shape = {.key = "endpoints", COLUMNS(columns)};
	struct table *table = result_add_table(result, &shape);

	vec_for_each(totals, list)
		put_endpoint(table, *totals);
}

static void report_grid(const struct endpoint_list *list, struct result *result)
{
	static const struct column columns[] = {
		{.heading = "SERVICE", .type = CELL_TEXT, .fold = FOLD_FRAMES},
		{.heading = "COUNT", .type = CELL_COUNT},
		{.heading = "ERRORS", .type = CELL_COUNT},
		{.heading = "P50", .type = CELL_NS},
		{.heading = "P99", .type = CELL_NS},
		{.heading = "MAX", .type = CELL_NS},
		{.heading = "QUEUED", .type = CELL_NS},
		{.heading = "TOTAL", .type = CELL_NS, .fold = FOLD_WEIGHT},
		{.heading = "ENDPOINT", .type = CELL_TEXT, .fold = FOLD_FRAMES},
	};
	static const struct table_shape shape = {
		.title = "",
		COLUMNS(columns),
		.text_rows = 40,
		.empty =
			"No requests: nothing marks any, or answers a stream socket that it serves."};
	struct table *table = result_add_table(result, &shape);

	vec_for_each(item, list) {
		const struct endpoint_totals *totals = *item;

		table_put_text(table, service_text(totals->endpoint->service).text);
		table_put_int(table, totals->latency.count);
		table_put_int(table, totals->errors);
		table_put_int(table, hist_percentile(&totals->latency, 50));
		table_put_int(table, hist_percentile(&totals->latency, 99));
		table_put_int(table, totals->latency.max);
		table_put_int(table, hist_mean(&totals->queued));
		table_put_int(table, totals->latency.total);
		table_put_text(table, name_text(totals->endpoint->name).text);
	}
}

static void put_breakdown(struct table *table, struct steps steps)
{
	uint64_t total_ns = 0;

	vec_for_each(step, &steps)
		total_ns += step->total_ns;
	table_put_format(table, "%s, %s", format_duration(total_ns).text, steps_text(&steps).text);
	vec_free(&steps);
}

static void put_percentiles(struct table *table, const struct hist *hist, bool is_shown)
{
	if (is_shown)
		table_put_format(table, "p50 %s, p99 %s, longest %s",
				 format_duration(hist_percentile(hist, 50)).text,
				 format_duration(hist_percentile(hist, 99)).text,
				 format_duration(hist->max).text);
	else
		table_put_null(table);
}

static void report_details(const struct endpoint_list *list, struct result *result)
{
	static const struct column columns[] = {
		{.heading = "", .type = CELL_TEXT},
		{.heading = "Median", .type = CELL_TEXT},
		{.heading = "Slowest 1%", .type = CELL_TEXT},
		{.heading = "First chunk", .type = CELL_TEXT},
		{.heading = "Between chunks", .type = CELL_TEXT},
		{.heading = "", .type = CELL_TABLE},
	};
	static const struct table_shape shape = {
		.title = "", .layout = LAYOUT_BLOCKS, COLUMNS(columns)};
	static const struct table_shape calls = {
		.title = "", COLUMNS(call_columns), .text_rows = DETAILED_CALLS};
	struct table *table = result_add_table(result, &shape);

	for (size_t i = 0; i < min_u64(list->count, DETAILED_ENDPOINTS); i++) {
		const struct endpoint_totals *totals = list->items[i];

		table_put_format(table, "== %s %s ==", service_text(totals->endpoint->service).text,
				 name_text(totals->endpoint->name).text);
		put_breakdown(table, latency_bands_median(&totals->bands));
		put_breakdown(table, latency_bands_slowest(&totals->bands));
		put_percentiles(table, &totals->first_chunk, totals->chunk_gaps.count);
		put_percentiles(table, &totals->chunk_gaps, totals->chunk_gaps.count);
		if (totals->calls.count)
			put_calls(table, totals, &calls);
		else
			table_put_null(table);
	}
}

static void report(void *state, struct result *result)
{
	static const struct column columns[] = {{.key = "cut", .type = CELL_COUNT}};
	static const struct table_shape shape = {
		.key = "", .layout = LAYOUT_FIELDS, COLUMNS(columns)};
	struct requests_state *self = state;
	struct endpoint_list list = request_totals_rank(&self->totals);

	report_endpoints(&list, result);
	report_grid(&list, result);
	report_details(&list, result);
	table_put_int(result_add_table(result, &shape), self->totals.cut);
	request_totals_warn(&self->totals, self->query->model, &result->warnings);
	vec_free(&list);
}

static void release(void *state)
{
	request_totals_free(&((struct requests_state *)state)->totals);
}

const struct analysis requests_analysis = {
	.name = "requests",
	.summary = "each service's endpoints, and where their time goes",
	.description =
		"A request lasts from its arrival to the last byte of its reply. HTTP, gRPC,\n"
		"PostgreSQL, MySQL, Redis and memcached are named with no change to the program.",
	.example =
		"sudo hookline requests -p 812 -d 10\nhookline requests trace.hlt --service postgres",
	.takes_file = true,
	.needs = EVENTS_TRANSFERS,
	.uses = EVENTS_DEFAULT,
	.state_bytes = sizeof(struct requests_state),
	.observer = {.on_request = on_request},
	.report = report,
	.release = release,
};
