/* The timeline's requests. viewer/request.js reads the records that this writes. */
#include "analysis/step_text.h"
#include "base/varint.h"
#include "view/timeline.h"

enum { STINT_VALUES = 3, SLOWEST_KEPT = 10 };

/* A page has room for the steps of slow requests only. */
#define EXPLAINED_REQUEST_NS NS_PER_MS

struct kept_request {
	uint64_t start_ns;
	uint64_t duration_ns;
	struct numbers values;
};

/* The value of each of requests.endpoints. */
struct endpoint_requests {
	struct kept_request slowest[SLOWEST_KEPT];
	size_t fastest; /* the next of them to be replaced */
};

/* The key of each of requests.steps. */
struct step_kind {
	const struct endpoint *endpoint;
	const struct endpoint *caller;
	const struct stack *stack;
	uint64_t cause;
};

/*
 * A thread turns to a request when the read that brought it returns. That call is shown with the
 * request that it read, and not with the one that the thread had before.
 */
void timeline_on_stint(struct timeline *timeline, const struct stint *stint)
{
	struct timeline_thread *thread = timeline_thread(timeline, stint->thread, stint->start_ns);
	uint64_t start_ns = thread->stint_end_ns ? thread->stint_end_ns : stint->start_ns;
	bool is_marked = stint->request && stint->request->endpoint->is_marked;
	bool ends_in_read =
		!is_marked && model_syscall(timeline->model, thread->syscall).role == ROLE_READ;
	uint64_t end_ns = ends_in_read ? max_u64(thread->entered_ns, start_ns) : stint->end_ns;

	thread->stint_end_ns = ends_in_read ? end_ns : 0;
	if (!stint->request)
		return;
	struct numbers *stints = vec_slot(&timeline->requests.stints, stint->request->index);

	if (stints->count && stints->items[stints->count - STINT_VALUES] == thread->number &&
	    *vec_last(stints) == start_ns) {
		*vec_last(stints) = end_ns;
		return;
	}
	vec_push(stints, thread->number);
	vec_push(stints, start_ns);
	vec_push(stints, end_ns);
}

static struct dict_entry *endpoint_entry(struct timeline_requests *requests,
					 const struct endpoint *endpoint)
{
	struct dict_entry **known = vec_slot(&requests->by_index, endpoint->index);

	if (!*known)
		*known = dict_ensure(&requests->endpoints, &endpoint, sizeof(const void *),
				     sizeof(struct endpoint_requests));
	return *known;
}

static void put_stints(struct numbers *values, const struct request *request,
		       const struct numbers *stints)
{
	vec_push(values, stints->count / STINT_VALUES);
	for (size_t i = 0; i < stints->count; i += STINT_VALUES) {
		uint64_t start_ns = max_u64(stints->items[i + 1], request->start_ns);

		vec_push(values, stints->items[i]);
		vec_push(values, start_ns - request->start_ns);
		vec_push(values, max_u64(stints->items[i + 2], start_ns) - start_ns);
	}
}

static void put_calls(struct timeline_requests *requests, const struct request *request)
{
	struct numbers *values = &requests->values;
	uint64_t count = 0;

	vec_for_each(calls, &request->calls)
		count += calls->count;
	vec_push(values, count - min_u64(count, request->outgoing.count));
	vec_push(values, request->outgoing.count);
	vec_for_each(call, &request->outgoing) {
		uint64_t end_ns =
			max_u64(call->end_ns ? call->end_ns : request->end_ns, call->start_ns);

		vec_push(values, endpoint_entry(requests, call->callee)->index);
		vec_push(values, zigzag(call->start_ns - request->start_ns));
		vec_push(values, end_ns - call->start_ns);
		vec_push(values, call->child_start_ns
					 ? zigzag(call->child_start_ns - call->start_ns) + 1
					 : 0);
	}
}

static void put_steps(struct timeline_requests *requests, const struct request *request)
{
	vec_for_each(step, &request->steps) {
		struct step_kind kind = {.endpoint = step->endpoint,
					 .caller = step->caller,
					 .stack = step->stack,
					 .cause = step->cause};

		vec_push(&requests->values,
			 dict_ensure(&requests->steps, &kind, sizeof(kind), 0)->index);
		vec_push(&requests->values, step->total_ns);
	}
}

static void keep_slowest(struct endpoint_requests *own, uint64_t start_ns, uint64_t duration_ns,
			 const struct numbers *values)
{
	struct kept_request *kept = &own->slowest[own->fastest];

	kept->start_ns = start_ns;
	kept->duration_ns = duration_ns;
	kept->values.count = 0;
	vec_for_each(value, values)
		vec_push(&kept->values, *value);
	for (size_t i = 0; i < SLOWEST_KEPT; i++)
		if (own->slowest[i].duration_ns < own->slowest[own->fastest].duration_ns)
			own->fastest = i;
}

static void add_request(struct timeline *timeline, const struct request *request,
			const struct numbers *stints)
{
	struct timeline_requests *requests = &timeline->requests;
	struct numbers *values = &requests->values;
	const struct dict_entry *endpoint = endpoint_entry(requests, request->endpoint);
	struct endpoint_requests *own = endpoint->value;
	uint64_t start_ns = request->start_ns - timeline->origin_ns;
	uint64_t latency_ns = request_latency_ns(request);
	bool is_slowest = latency_ns > own->slowest[own->fastest].duration_ns;

	values->count = 0;
	vec_push(values, endpoint->index);
	vec_push(values, request->endpoint->is_marked ? request->id + 1 : 0);
	vec_push(values, request->read_ns - request->start_ns);
	vec_push(values, request->status * 2 + request->is_error);
	put_stints(values, request, stints);
	put_calls(requests, request);
	if (is_slowest || latency_ns >= EXPLAINED_REQUEST_NS)
		put_steps(requests, request);
	if (is_slowest)
		keep_slowest(own, start_ns, latency_ns, values);
	records_add(&requests->all, start_ns, start_ns + latency_ns, values->items, values->count);
	if (request->is_nested)
		return;
	timeline_add_heat(timeline, HEAT_REQUESTS, request->start_ns, request->end_ns,
			  stints->items[0]);
	if (latency_ns > requests->latency.max)
		requests->slowest_start_ns = start_ns;
	hist_add(&requests->latency, latency_ns);
}

void timeline_on_request(struct timeline *timeline, const struct request *request)
{
	struct numbers *stints = vec_slot(&timeline->requests.stints, request->index);

	if (!request->is_cut && stints->count)
		add_request(timeline, request, stints);
	stints->count = 0;
}

static void report_endpoints(struct timeline_requests *requests, struct result *index)
{
	static const struct column columns[] = {
		{.key = "service", .type = CELL_TEXT},	{.key = "address", .type = CELL_TEXT},
		{.key = "protocol", .type = CELL_TEXT}, {.key = "name", .type = CELL_TEXT},
		{.key = "place", .type = CELL_TEXT},
	};
	static const struct table_shape shape = {.key = "endpoints", COLUMNS(columns)};
	struct table *table = result_add_table(index, &shape);

	vec_for_each(entry, &requests->endpoints.entries) {
		const struct endpoint *endpoint = *(const struct endpoint *const *)(*entry)->key;
		const struct endpoint_requests *own = (*entry)->value;

		table_put_text(table, endpoint->service->name);
		table_put_text(table, endpoint->service->address);
		table_put_text(table, endpoint_protocol(endpoint));
		table_put_text(table, endpoint->name);
		table_put_text(table, service_text(endpoint->service).text);
		for (const struct kept_request *kept = own->slowest;
		     kept < own->slowest + SLOWEST_KEPT; kept++)
			if (kept->duration_ns)
				records_add(&requests->slowest, kept->start_ns,
					    kept->start_ns + kept->duration_ns, kept->values.items,
					    kept->values.count);
	}
}

static void put_step_text(struct table *table, const struct step_kind *kind)
{
	const char *function =
		endpoint_is_database(kind->endpoint) ? NULL : stack_caller(kind->stack);
	struct step step = {
		.endpoint = kind->endpoint, .caller = kind->caller, .cause = kind->cause};

	table_put_format(table, "%s%s%s", step_text(&step).text, function ? ", in " : "",
			 function ? function : "");
}

static void report_steps(struct timeline *timeline, struct result *index)
{
	static const struct column columns[] = {{.key = "what", .type = CELL_TEXT},
						{.key = "callee", .type = CELL_TEXT},
						{.key = "stack", .type = CELL_ID}};
	static const struct table_shape shape = {.key = "steps", COLUMNS(columns)};
	struct table *table = result_add_table(index, &shape);

	vec_for_each(entry, &timeline->requests.steps.entries) {
		const struct step_kind *kind = (const void *)(*entry)->key;

		put_step_text(table, kind);
		table_put_text(table, kind->caller ? name_text(kind->endpoint->name).text : "");
		table_put_int(table, kind->stack ? (int64_t)legend_stacks(
							   &timeline->legend,
							   (struct stacks){.user = kind->stack})
						 : -1);
	}
}

void timeline_report_requests(struct timeline *timeline, struct result *index)
{
	report_endpoints(&timeline->requests, index);
	report_steps(timeline, index);
	records_finish(&timeline->requests.all);
	records_finish(&timeline->requests.slowest);
}

static void release_endpoint(void *value)
{
	struct endpoint_requests *own = value;

	for (size_t i = 0; i < SLOWEST_KEPT; i++)
		vec_free(&own->slowest[i].values);
}

void timeline_requests_free(struct timeline_requests *requests)
{
	vec_for_each(stints, &requests->stints)
		vec_free(stints);
	vec_free(&requests->stints);
	vec_free(&requests->values);
	vec_free(&requests->by_index);
	vec_free(&requests->all.bytes);
	vec_free(&requests->slowest.bytes);
	dict_free(&requests->endpoints, release_endpoint);
	dict_free(&requests->steps, NULL);
	hist_free(&requests->latency);
}
