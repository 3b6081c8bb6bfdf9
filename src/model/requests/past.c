/* What each thread of a server has lately done, to explain the requests that waited for it. */
#include <string.h>

#include "model/requests/state.h"

/* Shorter runs are not kept. They are the time that the kept stretches leave. */
#define LONG_RUN_NS (500 * NS_PER_US)

void past_add(struct worker *worker, struct stretch stretch)
{
	if (stretch.end_ns <= stretch.start_ns)
		return;
	if (!worker->past)
		worker->past = mem_array(KEPT_STRETCHES, sizeof(*worker->past));
	stretch.endpoint = worker->request ? worker->request->request.endpoint : NULL;
	stretch.served = worker->served;
	stretch.earlier_queued_ns = worker->queued_ns;
	if (stretch.cause == CAUSE_RUN_QUEUE)
		worker->queued_ns += stretch.end_ns - stretch.start_ns;
	else
		worker->notable_ns = stretch.end_ns;
	if (stretch.cause == CAUSE_THROTTLED || stretch.cause == CAUSE_STOPPED)
		worker->held_back_ns = stretch.end_ns;
	worker->past[worker->stretch_count++ % KEPT_STRETCHES] = stretch;
}

/* Before the oldest stretch that is kept, it is taken to have fared as it has since. */
static uint64_t queued_before_ns(const struct worker *worker, const struct stretch *oldest,
				 uint64_t time_ns)
{
	double share = ratio(worker->queued_ns - oldest->earlier_queued_ns,
			     past_at(worker, 0)->end_ns - oldest->start_ns);

	return min_u64((uint64_t)(share * (double)(oldest->start_ns - time_ns)),
		       oldest->earlier_queued_ns);
}

uint64_t past_queued_since(const struct worker *worker, uint64_t time_ns)
{
	size_t later = 0; /* how many end after that time */

	for (size_t step = KEPT_STRETCHES / 2; step; step /= 2) {
		const struct stretch *stretch = past_at(worker, later + step - 1);

		later += stretch && stretch->end_ns > time_ns ? step : 0;
	}
	const struct stretch *first = later ? past_at(worker, later - 1) : NULL;

	if (!first)
		return 0;
	uint64_t queued_ns = worker->queued_ns - first->earlier_queued_ns;

	if (later == KEPT_STRETCHES - 1 && time_ns < first->start_ns)
		return queued_ns + queued_before_ns(worker, first, time_ns);
	uint64_t before_ns =
		first->cause == CAUSE_RUN_QUEUE ? stretch_overlap_ns(first, 0, time_ns) : 0;

	return queued_ns - before_ns;
}

void past_add_run(struct worker *worker, uint64_t end_ns)
{
	if (end_ns >= worker->running_ns + LONG_RUN_NS && worker->server->serves)
		past_add(worker,
			 (struct stretch){.start_ns = worker->running_ns,
					  .end_ns = end_ns,
					  .stack = worker_stack_since(worker, worker->running_ns),
					  .cause = CAUSE_COMPUTING});
	worker->running_ns = max_u64(worker->running_ns, end_ns);
}

const struct stretch *past_last_idle(const struct worker *worker, uint64_t from_ns, uint64_t to_ns)
{
	const struct stretch *stretch;

	if (worker->idle_ns <= from_ns)
		return NULL;
	for (size_t age = 0; (stretch = past_at(worker, age)) && stretch->end_ns > from_ns; age++)
		if (stretch->cause == CAUSE_IDLE && stretch->end_ns <= to_ns)
			return stretch;
	return NULL;
}

/* A short wait may have no stack. */
static bool is_same_place(const struct stretch *a, const struct stretch *b)
{
	return a->reason == b->reason && (!a->stack || !b->stack || a->stack == b->stack);
}

uint64_t past_join_timeouts(struct worker *worker, uint64_t from_ns, struct stretch *wait)
{
	const struct stretch *stretch;
	uint64_t start_ns = wait->start_ns;

	for (size_t age = 0; (stretch = past_at(worker, age)) && stretch->start_ns >= from_ns;
	     age++) {
		if (stretch->cause != CAUSE_SLEEP || !is_same_place(stretch, wait))
			continue;
		worker->past[stretch - worker->past].cause = CAUSE_LOCK;
		wait->timed_out_ns += stretch->end_ns - stretch->start_ns;
		start_ns = stretch->start_ns;
	}
	return start_ns;
}

struct holder_activity past_activity(const struct worker *worker, uint64_t from_ns, uint64_t to_ns,
				     enum cause ignored)
{
	if (worker->notable_ns <= from_ns)
		return (struct holder_activity){.pid = worker->thread->process->pid,
						.cause = CAUSE_COMPUTING};
	uint64_t totals_ns[CAUSES] = {0};
	const struct stretch *longest[CAUSES] = {0};
	uint64_t longest_ns[CAUSES] = {0};
	uint64_t seen_ns = to_ns;
	uint64_t waited_ns = 0;
	const struct stretch *stretch;
	int most = CAUSE_COMPUTING;

	for (size_t age = 0; (stretch = past_at(worker, age)) && stretch->end_ns > from_ns; age++) {
		uint64_t part_ns = stretch_overlap_ns(stretch, from_ns, to_ns);

		seen_ns = max_u64(stretch->start_ns, from_ns);
		totals_ns[stretch->cause] += part_ns;
		waited_ns += stretch->cause == CAUSE_COMPUTING ? 0 : part_ns;
		if (part_ns > longest_ns[stretch->cause]) {
			longest_ns[stretch->cause] = part_ns;
			longest[stretch->cause] = stretch;
		}
	}
	/* A full ring may not reach back to the beginning. */
	seen_ns = stretch || worker->stretch_count < KEPT_STRETCHES ? from_ns
								    : min_u64(seen_ns, to_ns);
	totals_ns[CAUSE_COMPUTING] = to_ns - seen_ns - min_u64(waited_ns, to_ns - seen_ns);
	for (int cause = 0; cause < CAUSES; cause++)
		if (totals_ns[cause] > totals_ns[most] && cause != CAUSE_RUN_QUEUE &&
		    cause != (int)ignored)
			most = cause;
	struct holder_activity activity = {.pid = worker->thread->process->pid, .cause = most};

	if (longest[most]) {
		activity.endpoint =
			most == CAUSE_IDLE ? longest[most]->served : longest[most]->endpoint;
		activity.callee = longest[most]->callee;
		activity.stack = longest[most]->stack;
	}
	return activity;
}
