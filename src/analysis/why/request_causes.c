#include "analysis/why/request_causes.h"

#include "analysis/step_text.h"
#include "analysis/why/step_sums.h"
#include "analysis/why/task_findings.h"
#include "analysis/why/thresholds.h"

enum { SHOWN_ENDPOINTS = 6 };

/* What tells causes apart. It has no padding, so that it can be a key. */
struct cause_key {
	const void *place; /* a service, or an endpoint */
	const void *detail;
	uint32_t kind;
	uint32_t cause;
};

struct judged_cause {
	struct request_cause cause;
	struct holder_sum holders[CAUSES];
	uint64_t largest_ns;  /* of the sums that it is made of */
	uint64_t affected_ns; /* the time of the endpoints that it was in */
	/* For the endpoint that is being added. */
	uint64_t part_ns;
	uint64_t part_requests;
	uint64_t part_longest_ns;
};

struct request_causes {
	struct why_context *context;
	struct request_totals totals;
	struct step_sums sums;
	struct dict causes;	/* struct judged_cause by struct cause_key */
	struct cause_list list; /* the same, once they are judged */
	struct map threads;	/* struct thread_totals by tid */
	struct dict callers;	/* interned names of functions */
	uint64_t all_ns;
	uint64_t unexplained_ns;
};

struct request_causes *request_causes_create(struct why_context *context)
{
	struct request_causes *self = mem_alloc(sizeof(*self));

	self->context = context;
	self->totals.omits_steps = true;
	return self;
}

/* A request that is never answered has no latency, but it may be the slowest of all. */
static bool is_stuck(const struct request *request)
{
	return !request->is_void && !request->first_byte_ns &&
	       !endpoint_is_inferred(request->endpoint) &&
	       request_latency_ns(request) >= REQUEST_STUCK_NS;
}

void request_causes_add(struct request_causes *self, const struct request *request)
{
	if (request_totals_add(&self->totals, request) || is_stuck(request))
		step_sums_add(&self->sums, request);
}

const struct request_totals *request_causes_totals(const struct request_causes *self)
{
	return &self->totals;
}

static const struct call_totals *find_calls(const struct request_causes *self,
					    const struct step *step)
{
	const struct endpoint_totals *caller =
		step->caller ? request_totals_find(&self->totals, step->caller) : NULL;

	if (caller)
		vec_for_each(calls, &caller->calls)
			if (calls->callee == step->endpoint)
				return calls;
	return NULL;
}

/* A store's code is not its user's to change. What it was asked is. */
static bool is_store(const struct endpoint *endpoint)
{
	return endpoint_is_database(endpoint) || endpoint->protocol == MESSAGE_REDIS ||
	       endpoint->protocol == MESSAGE_MEMCACHED;
}

static enum request_finding_kind kind_of_pause(const struct request_causes *self,
					       const struct step *step)
{
	enum turn_taking_verdict turns = step_sums_turn_taking(&self->sums, step->endpoint);

	if (turns == TURNS_TAKEN)
		return FOUND_TASK_QUEUE;
	return turns == TURNS_NOT_TAKEN && step->cause == CAUSE_TIMER ? FOUND_SLEEP
								      : FOUND_SUSPENDED;
}

static enum request_finding_kind kind_of(const struct request_causes *self, const struct step *step)
{
	const struct call_totals *calls = find_calls(self, step);
	bool is_asked = step->caller && is_store(step->endpoint);

	if (step->cause == CAUSE_LOCK)
		return FOUND_LOCK;
	if (step->cause == CAUSE_POOL)
		return FOUND_POOL;
	if (calls && calls->count - calls->pipelined >= ROUND_TRIPS * calls->requests &&
	    step->cause != CAUSE_PAUSE && step->cause != CAUSE_THROTTLED &&
	    step->cause != CAUSE_STOPPED && calls->total_ns / calls->count < REQUEST_STATEMENT_NS)
		return FOUND_ROUND_TRIPS;
	switch (step->cause) {
	case CAUSE_QUEUED:
		return FOUND_QUEUEING;
	case CAUSE_CALL:
	case CAUSE_PEER:
		return FOUND_DOWNSTREAM;
	case CAUSE_COMPUTING:
		return is_asked ? FOUND_DOWNSTREAM : FOUND_COMPUTING;
	case CAUSE_SLEEP:
		return is_asked ? FOUND_DOWNSTREAM : FOUND_SLEEP;
	case CAUSE_TIMER:
	case CAUSE_SUSPENDED:
		return is_asked ? FOUND_DOWNSTREAM : kind_of_pause(self, step);
	default:
		return FOUND_BY_THREADS;
	}
}

static enum request_finding_kind kind_at_site(const struct step *step)
{
	switch (step->cause) {
	case CAUSE_LOCK:
		return FOUND_LOCK;
	case CAUSE_QUEUED:
		return FOUND_TASK_QUEUE;
	case CAUSE_TIMER:
		return FOUND_SLEEP;
	default:
		return FOUND_SUSPENDED;
	}
}

static struct judged_cause *cause_for(struct request_causes *self, const struct step_sum *sum)
{
	const struct step *step = &sum->step;
	struct cause_key key = {.place = step->endpoint,
				.kind = step->site ? kind_at_site(step) : kind_of(self, step)};
	const char *function = stack_caller(stacks_heaviest(&sum->by_stack));

	if (key.kind == FOUND_BY_THREADS || key.kind == FOUND_QUEUEING || key.kind == FOUND_LOCK)
		key.place = step->endpoint->service;
	if (key.kind == FOUND_BY_THREADS)
		key.cause = step->cause;
	else if (key.kind == FOUND_DOWNSTREAM && step->cause == CAUSE_PEER &&
		 !is_store(step->endpoint))
		key.cause = CAUSE_PEER; /* its stacks are the callee's, and a call's the caller's */
	else if (key.kind == FOUND_ROUND_TRIPS)
		key.detail = step->caller;
	else if (key.kind == FOUND_LOCK && step->holder.lock_type == LOCK_TYPE_INTERPRETER)
		key.cause = LOCK_TYPE_INTERPRETER;
	else if (function &&
		 (step->site || (key.kind == FOUND_LOCK && !endpoint_is_database(step->endpoint))))
		key.detail = dict_intern(&self->callers, function);
	struct judged_cause *judged =
		dict_ensure(&self->causes, &key, sizeof(key), sizeof(*judged))->value;

	judged->cause.kind = key.kind;
	return judged;
}

/* The code to show is the caller's where the time went into a call. */
static void add_stacks(struct request_causes *self, struct request_cause *cause,
		       const struct step_sum *sum)
{
	const struct step *step = &sum->step;
	const struct call_totals *calls = find_calls(self, step);

	if (!step->caller || step->cause == CAUSE_POOL ||
	    (cause->kind != FOUND_ROUND_TRIPS && !is_store(step->endpoint) &&
	     step->cause != CAUSE_CALL)) {
		if (step->cause == CAUSE_POOL || !endpoint_is_database(step->endpoint))
			stacks_merge(&cause->cost.by_stack, &sum->by_stack);
	} else if (calls && calls->stack) {
		stacks_add(&cause->cost.by_stack, calls->stack, step->total_ns);
	} else if (cause->kind == FOUND_ROUND_TRIPS) {
		stacks_merge(&cause->cost.by_stack,
			     &self->sums.by_index.items[step->caller->index]->samples);
	}
}

static void add_cost(struct request_causes *self, struct cost *cost, const struct step_sum *sum)
{
	const struct step *step = &sum->step;
	uint64_t left_ns = step->total_ns;

	map_for_each(entry, &sum->by_tid) {
		uint64_t part_ns = *(const uint64_t *)entry->value;

		cost_add(cost, map_get(&self->threads, entry->key),
			 (struct charge){.total_ns = part_ns}, NULL);
		left_ns -= part_ns;
	}
	if (step->longest_ns > cost->all.worst_ns)
		cost->worst_thread = map_get(&self->threads, step->tid);
	charge_add(&cost->all, (struct charge){.count = sum->requests,
					       .total_ns = left_ns,
					       .worst_start_ns = step->longest_start_ns,
					       .worst_ns = step->longest_ns});
}

static void add_sum(struct request_causes *self, const struct endpoint_sums *sums,
		    const struct step_sum *sum)
{
	const struct step *step = &sum->step;
	struct judged_cause *judged = cause_for(self, sum);
	struct request_cause *cause = &judged->cause;
	/* The step that cost most names the cause, whichever had the longest piece. */
	const struct endpoint *named =
		step->total_ns > judged->largest_ns ? step->endpoint : cause->step.endpoint;

	if (step->total_ns > judged->largest_ns || (step->caller && !cause->caller))
		cause->caller = step->caller;
	if (step->total_ns > judged->largest_ns)
		cause->site = step->site;
	judged->largest_ns = max_u64(judged->largest_ns, step->total_ns);
	step_merge(&cause->step, step);
	cause->step.endpoint = named;
	cause->cause_ns[step->cause] += step->total_ns;
	cause->impact.latency_ns += step->total_ns;
	totals_add(&cause->impact.endpoints, sums->endpoint->name, step->total_ns);
	vec_push(&cause->parts, (struct cause_part){.endpoint = sums->endpoint, .sum = sum});
	add_cost(self, &cause->cost, sum);
	add_stacks(self, cause, sum);
	for (int doing = 0; sum->holders && doing < CAUSES; doing++) {
		if (sum->holders[doing].total_ns > judged->holders[doing].total_ns)
			judged->holders[doing].activity = sum->holders[doing].activity;
		judged->holders[doing].total_ns += sum->holders[doing].total_ns;
	}
	judged->part_ns += step->total_ns;
	judged->part_requests = max_u64(judged->part_requests, sum->requests);
	judged->part_longest_ns = max_u64(judged->part_longest_ns, step->longest_ns);
}

/* A round trip also costs the caller's own work and waits for a CPU, which are other steps. */
static void add_rest_of_round_trips(const struct request_causes *self,
				    const struct endpoint_sums *sums, struct judged_cause *judged)
{
	struct request_cause *cause = &judged->cause;
	const struct step call = {.endpoint = cause->step.endpoint, .caller = cause->caller};
	const struct call_totals *calls = find_calls(self, &call);

	if (cause->kind != FOUND_ROUND_TRIPS || !calls)
		return;
	/* The caller's requests came straight from clients, or through the tiers in front of it. */
	const struct endpoint_totals *totals = request_totals_find(&self->totals, cause->caller);
	double share =
		cause->caller == sums->endpoint
			? 1 - ratio(totals->nested, totals->latency.count)
			: ratio(min_u64(judged->part_requests, calls->requests), calls->requests);
	uint64_t whole_ns = min_u64((uint64_t)(share * (double)calls->serial_ns), sums->total_ns);
	uint64_t rest_ns = whole_ns - min_u64(judged->part_ns, whole_ns);

	judged->part_ns += rest_ns;
	cause->step.total_ns += rest_ns;
	cause->cost.all.total_ns += rest_ns;
	cause->impact.latency_ns += rest_ns;
	totals_add(&cause->impact.endpoints, sums->endpoint->name, rest_ns);
}

static uint64_t least_mean_ns(const struct request_cause *cause)
{
	static const uint64_t least_ns[] = {
		[FOUND_BY_THREADS] = UINT64_MAX,	[FOUND_QUEUEING] = REQUEST_QUEUE_NS,
		[FOUND_TASK_QUEUE] = REQUEST_QUEUE_NS,	[FOUND_POOL] = REQUEST_QUEUE_NS,
		[FOUND_ROUND_TRIPS] = ROUND_TRIPS_NS,	[FOUND_DOWNSTREAM] = REQUEST_CALL_NS,
		[FOUND_LOCK] = REQUEST_LOCK_NS,		[FOUND_SLEEP] = REQUEST_SLEEP_NS,
		[FOUND_COMPUTING] = REQUEST_COMPUTE_NS, [FOUND_SUSPENDED] = REQUEST_SLEEP_NS,
	};
	bool is_statement = is_store(cause->step.endpoint) &&
			    (cause->kind == FOUND_DOWNSTREAM || cause->kind == FOUND_COMPUTING);

	return is_statement ? REQUEST_STATEMENT_NS : least_ns[cause->kind];
}

/* A queue before a stream's first chunk is no less of a delay for the stream's being long. */
static uint64_t weighed_against_ns(const struct endpoint_sums *sums,
				   const struct request_cause *cause)
{
	uint64_t total_ns = sums->total_ns;

	if (cause->kind == FOUND_TASK_QUEUE || cause->kind == FOUND_POOL)
		vec_for_each(sum, &sums->steps)
			if (sum->step.cause == CAUSE_STREAMING)
				total_ns -= min_u64(sum->step.total_ns, total_ns);
	return total_ns;
}

/* Each endpoint is judged by itself, so that a busy one does not hide a slow one. */
static void judge_part(struct request_causes *self, const struct endpoint_sums *sums,
		       struct judged_cause *judged)
{
	const struct endpoint_totals *totals = request_totals_find(&self->totals, sums->endpoint);
	struct request_cause *cause = &judged->cause;
	double share = ratio(judged->part_ns, weighed_against_ns(sums, cause));
	uint64_t median_ns = totals ? hist_percentile(&totals->latency, 50) : 0;
	bool is_steady = judged->part_ns >= REAL_COST_NS && share >= REQUEST_SHARE &&
			 judged->part_ns / judged->part_requests >= least_mean_ns(cause);
	bool has_stalled = cause->kind != FOUND_BY_THREADS &&
			   judged->part_longest_ns >=
				   max_u64(REQUEST_STALL_NS, REQUEST_STALL_MEDIANS * median_ns);

	/* A long poll that is still open looks like any other request that has no answer yet. */
	if (totals || (cause->kind != FOUND_SUSPENDED && cause->kind != FOUND_SLEEP &&
		       cause->kind != FOUND_TASK_QUEUE)) {
		cause->is_steady |= is_steady;
		cause->is_real |= is_steady || has_stalled;
	}
	cause->requests += judged->part_requests;
	judged->affected_ns += sums->total_ns;
	cause->share = ratio(cause->step.total_ns, judged->affected_ns);
	judged->part_ns = judged->part_requests = judged->part_longest_ns = 0;
}

/* The calls that kept a pool's connections longest, whichever endpoint had to wait for them. */
static struct holder_activity pool_holder(const struct request_causes *self,
					  const struct step *waiter)
{
	struct holder_activity holder = {.cause = CAUSE_CALL};
	uint64_t most_ns = 0;

	vec_for_each(slot, &self->totals.by_index) {
		if (!*slot || (*slot)->endpoint->service != waiter->caller->service)
			continue;
		vec_for_each(calls, &(*slot)->calls) {
			if (calls->callee->service != waiter->endpoint->service ||
			    calls->total_ns <= most_ns)
				continue;
			most_ns = calls->total_ns;
			holder.endpoint = (*slot)->endpoint;
			holder.callee = calls->callee;
		}
	}
	return holder;
}

static void finish_cause(struct request_causes *self, struct judged_cause *judged)
{
	struct request_cause *cause = &judged->cause;
	const struct step call = {.endpoint = cause->step.endpoint, .caller = cause->caller};
	const struct call_totals *calls = find_calls(self, &call);
	uint64_t most_ns = 0;

	for (int doing = 0; doing < CAUSES; doing++) {
		if (judged->holders[doing].total_ns > most_ns) {
			most_ns = judged->holders[doing].total_ns;
			cause->holder = judged->holders[doing].activity;
		}
	}
	if (cause->kind == FOUND_POOL)
		cause->holder = pool_holder(self, &call);
	cause->cost.all.count = cause->requests;
	cause->calls = calls ? calls->count * cause->requests / calls->requests : 0;
	if (cause->kind == FOUND_QUEUEING && cause->holder.cause != CAUSE_IDLE &&
	    !cause->step.stack)
		stacks_add(&cause->cost.by_stack, cause->holder.stack, cause->step.total_ns);
	if (cause->kind == FOUND_SUSPENDED && !cause->is_real && !cause->site &&
	    cause->step.total_ns / cause->requests >= UNEXPLAINED_NS)
		self->unexplained_ns += cause->cause_ns[CAUSE_SUSPENDED];
}

/* A pool that is credited with only some of its waits is real if the unnamed ones are like them. */
static void judge_pool(const struct request_causes *self, struct request_cause *pool)
{
	uint64_t mean_ns = pool->step.total_ns / pool->requests;

	if (pool->share < REQUEST_SIDE_SHARE || mean_ns < REQUEST_QUEUE_NS)
		return;
	for_each_cause(cause, &self->list) {
		if (cause->kind == FOUND_SUSPENDED && cause->is_real &&
		    cause->step.endpoint == pool->caller &&
		    2 * cause->cause_ns[CAUSE_SUSPENDED] > cause->step.total_ns &&
		    2 * mean_ns >= cause->step.total_ns / cause->requests)
			pool->is_real = true;
	}
}

static void add_overview(const struct request_causes *self, struct result *result)
{
	static const struct column columns[] = {
		{.heading = "SERVICE", .type = CELL_TEXT},
		{.heading = "ENDPOINT", .type = CELL_TEXT},
		{.heading = "COUNT", .type = CELL_COUNT},
		{.heading = "P50", .type = CELL_NS},
		{.heading = "P99", .type = CELL_NS},
		{.heading = "WHERE THE TIME GOES", .type = CELL_TEXT},
	};
	static const struct table_shape shape = {
		.title = "", COLUMNS(columns), .text_rows = SHOWN_ENDPOINTS};
	struct endpoint_list list = request_totals_rank(&self->totals);
	struct table *table = list.count ? result_add_table(result, &shape) : NULL;

	vec_for_each(item, &list) {
		const struct endpoint_totals *totals = *item;
		struct steps steps = step_sums_steps(&self->sums, totals->endpoint);

		table_put_text(table, service_text(totals->endpoint->service).text);
		table_put_text(table, name_text_within(totals->endpoint->name, 40).text);
		table_put_int(table, totals->latency.count);
		table_put_int(table, hist_percentile(&totals->latency, 50));
		table_put_int(table, hist_percentile(&totals->latency, 99));
		table_put_text(table, steps_text(&steps).text);
		vec_free(&steps);
	}
	vec_free(&list);
}

void request_causes_judge(struct request_causes *self, struct result *result)
{
	for_each_thread(totals, self->context) map_put(&self->threads, totals->row.tid, totals);
	vec_for_each(slot, &self->sums.by_index) {
		if (!*slot)
			continue;
		self->all_ns += (*slot)->total_ns;
		vec_for_each(sum, &(*slot)->steps)
			add_sum(self, *slot, sum);
		vec_for_each(sum, &(*slot)->steps) {
			struct judged_cause *judged = cause_for(self, sum);

			if (!judged->part_requests)
				continue;
			add_rest_of_round_trips(self, *slot, judged);
			judge_part(self, *slot, judged);
		}
	}
	vec_for_each(entry, &self->causes.entries) {
		struct judged_cause *judged = (*entry)->value;

		finish_cause(self, judged);
		vec_push(&self->list, &judged->cause);
	}
	for_each_cause(cause, &self->list) {
		if (cause->kind == FOUND_POOL)
			judge_pool(self, cause);
	}
	add_overview(self, result);
}

bool request_causes_are_explained(const struct request_causes *self)
{
	return ratio(self->unexplained_ns, self->all_ns) < UNEXPLAINED_SHARE;
}

const struct cause_list *request_causes_list(const struct request_causes *self)
{
	return &self->list;
}

uint64_t request_causes_total_ns(const struct request_causes *self)
{
	return self->all_ns;
}

/* A task's calls are told from its neighbours' by a guess, so some of its queueing goes unnamed. */
static bool is_rest_of_pool(const struct request_causes *self,
			    const struct request_cause *suspension)
{
	for_each_cause(cause, &self->list) {
		if (cause->kind == FOUND_POOL && cause->is_real &&
		    cause->caller == suspension->step.endpoint)
			return suspension->kind == FOUND_SUSPENDED ||
			       suspension->kind == FOUND_TASK_QUEUE;
	}
	return false;
}

void request_causes_report(struct request_causes *self)
{
	static const struct column columns[] = {{.key = "unexplained_ns", .type = CELL_NS},
						{.heading = "", .type = CELL_TEXT}};
	static const struct table_shape shape = {
		.key = "", .title = "", .layout = LAYOUT_FIELDS, COLUMNS(columns)};

	for_each_cause(cause, &self->list) {
		bool is_real = cause->are_stalls_claimed ? cause->is_steady : cause->is_real;

		if (is_real && !cause->is_claimed && !is_rest_of_pool(self, cause))
			request_finding_add(self->context, cause);
	}
	task_findings_add(self->context);
	if (!self->all_ns)
		return;
	struct table *table = result_add_table(self->context->result, &shape);

	table_put_int(table, self->unexplained_ns);
	if (request_causes_are_explained(self))
		table_put_null(table);
	else
		table_put_format(
			table,
			"%.0f%% of the requests' time is not explained: they were suspended, and no traced thread worked on them. Add what they call to -p, or mark them with hookline/mark.h.",
			100 * ratio(self->unexplained_ns, self->all_ns));
}

static void release_cause(void *value)
{
	struct request_cause *cause = value;

	cost_free(&cause->cost);
	vec_free(&cause->parts);
	dict_free(&cause->impact.endpoints, NULL);
}

void request_causes_destroy(struct request_causes *self)
{
	if (!self)
		return;
	request_totals_free(&self->totals);
	step_sums_free(&self->sums);
	vec_free(&self->list);
	dict_free(&self->causes, release_cause);
	dict_free(&self->callers, NULL);
	map_free(&self->threads, NULL);
	free(self);
}
