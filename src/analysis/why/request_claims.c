#include "analysis/why/request_claims.h"

#include <string.h>

#include "analysis/why/thresholds.h"

static const char *kind_name(const struct request_cause *cause)
{
	return cause_finding_kind(cause->kind == FOUND_DOWNSTREAM ? CAUSE_CALL : cause->step.cause);
}

static bool shares_thread(const struct cost *one, const struct cost *other)
{
	map_for_each(entry, &one->by_thread)
		if (map_get(&other->by_thread, entry->key))
			return true;
	return false;
}

static bool has_same_caller(const struct cost *one, const struct cost *other)
{
	const char *first = stack_caller(stacks_heaviest(&one->by_stack));
	const char *second = stack_caller(stacks_heaviest(&other->by_stack));

	return !first || !second || strcmp(first, second) == 0;
}

static bool stalls_loop(const struct request_cause *cause)
{
	switch (cause->kind) {
	case FOUND_QUEUEING:
		return true;
	case FOUND_COMPUTING:
		return cause->step.longest_ns >= LOOP_COMPUTE_NS;
	case FOUND_SLEEP:
		return cause->cause_ns[CAUSE_SLEEP];
	case FOUND_DOWNSTREAM:
		return cause->cause_ns[CAUSE_PEER];
	default:
		return false;
	}
}

/* A busy loop's many short steps can add up to more than its stalls, and are not their doing. */
static uint64_t stalled_ns(const struct cause_part *part, const struct cost *stalls)
{
	return step_sum_long_ns(part->sum, stalls->all.total_ns / stalls->all.count / 4);
}

const struct endpoint *request_causes_stalling(const struct request_causes *causes,
					       const struct cost *stalls)
{
	const struct endpoint *endpoint = NULL;
	uint64_t most_ns = stalls->all.total_ns / 2;

	for_each_cause(cause, request_causes_list(causes)) {
		uint64_t held_ns = 0;

		vec_for_each(part, &cause->parts) {
			enum cause doing = part->sum->step.cause;

			if (doing == CAUSE_COMPUTING || doing == CAUSE_SLEEP || doing == CAUSE_PEER)
				held_ns += stalled_ns(part, stalls);
		}
		if (held_ns <= most_ns || !shares_thread(&cause->cost, stalls))
			continue;
		most_ns = held_ns;
		endpoint = cause->step.endpoint;
	}
	return endpoint && !endpoint_is_inferred(endpoint) ? endpoint : NULL;
}

static bool is_collectors_doing(const struct finding *finding, const struct request_cause *cause)
{
	return cause->kind == FOUND_QUEUEING
		       ? finding->is_collector_busy
		       : cause->kind == FOUND_BY_THREADS && cause->step.cause == CAUSE_PAUSE;
}

static bool explains(const struct finding *finding, const struct request_cause *cause)
{
	const struct thread_totals *thread = cause->cost.worst_thread;

	if (finding->paused_program)
		return !cause->is_claimed && is_collectors_doing(finding, cause) &&
		       !strcmp(cause->step.endpoint->service->name, finding->paused_program);
	if (cause->is_claimed || cause->kind == FOUND_ROUND_TRIPS || cause->site ||
	    !shares_thread(&cause->cost, finding->cost))
		return false;
	if (strcmp(finding->kind, "blocked_event_loop") == 0)
		return stalls_loop(cause);
	/* An event loop has no workers to add: its queue is the work of whatever holds it up. */
	if (cause->kind == FOUND_QUEUEING)
		return thread && thread->runs_event_loop && cause->holder.pid &&
		       strcmp(finding->kind, cause_finding_kind(cause->holder.cause)) == 0;
	if (cause->kind == FOUND_LOCK && cause->step.holder.lock_type == LOCK_TYPE_INTERPRETER)
		return finding->is_interpreter_lock;
	if (cause->kind == FOUND_LOCK && (endpoint_is_database(cause->step.endpoint) ||
					  !has_same_caller(&cause->cost, finding->cost)))
		return false;
	return strcmp(finding->kind, kind_name(cause)) == 0;
}

/* A database that computes, or an application that makes calls, because of what it is asked. */
static bool is_told_already(const struct request_causes *causes, const struct finding *finding)
{
	const struct thread_totals *thread = cost_main_thread(finding->cost);
	bool is_load =
		!strcmp(finding->kind, "cpu_bound") || !strcmp(finding->kind, "switch_storm");

	if (!is_load || !thread)
		return false;
	for_each_cause(cause, request_causes_list(causes)) {
		const char *callee = cause->step.endpoint->service->name;

		if (cause->is_real && cause->caller &&
		    (cause->kind == FOUND_ROUND_TRIPS || cause->kind == FOUND_DOWNSTREAM) &&
		    !strcmp(callee, thread->row.process_comm))
			return true;
	}
	return false;
}

/* Workers run out when they all wait for a service whose event loop stands still. */
static bool is_behind_stall(const struct request_causes *causes, const struct finding *finding,
			    const struct request_cause *queue)
{
	if (queue->is_claimed || queue->kind != FOUND_QUEUEING || !queue->holder.callee ||
	    strcmp(finding->kind, "blocked_event_loop") != 0)
		return false;
	for_each_cause(cause, request_causes_list(causes)) {
		if (cause->kind == FOUND_QUEUEING && cause->is_real &&
		    cause->step.endpoint->service == queue->holder.callee->service &&
		    shares_thread(&cause->cost, finding->cost))
			return true;
	}
	return false;
}

/* Whether it cost only threads that never worked on a request. */
static bool is_beside_requests(const struct cost *cost)
{
	map_for_each(entry, &cost->by_thread)
		if (((const struct thread_totals *)key_pointer(entry))->serves &&
		    cost_is_borne_by(cost, entry))
			return false;
	return cost->by_thread.count;
}

static void claim_whole(struct request_cause *cause, struct request_impact *impact)
{
	cause->is_claimed = true;
	impact->latency_ns += cause->impact.latency_ns;
	totals_merge(&impact->endpoints, &cause->impact.endpoints);
}

/* If the stalls are the lesser part of it, the rest is left to another finding. */
static void claim_stalled(struct request_cause *cause, const struct cost *stalls,
			  struct request_impact *impact)
{
	uint64_t taken_ns = 0;

	vec_for_each(part, &cause->parts) {
		uint64_t part_ns = stalled_ns(part, stalls);

		if (part_ns)
			totals_add(&impact->endpoints, part->endpoint->name, part_ns);
		taken_ns += part_ns;
	}
	taken_ns = min_u64(taken_ns, cause->impact.latency_ns);
	impact->latency_ns += taken_ns;
	cause->impact.latency_ns -= taken_ns;
	cause->is_claimed = taken_ns >= cause->impact.latency_ns;
	cause->are_stalls_claimed |= taken_ns > 0;
}

bool request_causes_claim(const struct request_causes *causes, const struct finding *finding,
			  struct request_impact *impact)
{
	uint64_t all_ns = request_causes_total_ns(causes);
	uint64_t cost_ns = finding->cost->all.total_ns;
	bool is_felt = false;

	if (is_told_already(causes, finding))
		return false;
	for_each_cause(cause, request_causes_list(causes)) {
		if (!explains(finding, cause) && !is_behind_stall(causes, finding, cause))
			continue;
		is_felt |= cause->is_real;
		if (strcmp(finding->kind, "blocked_event_loop") == 0)
			claim_stalled(cause, finding->cost, impact);
		else
			claim_whole(cause, impact);
	}
	if (!all_ns || is_beside_requests(finding->cost))
		return true;
	/* An interpreter's threads always take turns, which matters only if requests feel it. */
	if (!is_felt && finding->is_interpreter_lock &&
	    (ratio(cost_ns, all_ns) < REQUEST_SHARE ||
	     cost_ns < finding->cost->all.count * REQUEST_LOCK_NS))
		return false;
	/* Steps do not show what connections, packets and calls cost, nor a lock that is never got.
	 */
	bool is_overhead =
		!strcmp(finding->kind, "connection_churn") || !strcmp(finding->kind, "small_io");

	if (!impact->latency_ns)
		impact->latency_ns = cost_ns;
	return !is_overhead || ratio(cost_ns, all_ns) >= REQUEST_SIDE_SHARE;
}
