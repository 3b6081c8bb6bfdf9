/* Walks back through time, from each wait to the thread that ended it. */
#include <string.h>

#include "analysis/path/path.h"

/* A join shorter than this may be of a thread that only worked until it was told to stop. */
#define SHORTEST_TELLING_JOIN_NS NS_PER_MS

enum { MAX_DEPTH = 1000, MAX_JOINS_IN_A_ROW = 1024 };

struct walk {
	struct paths *paths;
	struct path *path;
	enum standing standing;
	struct parked_time parked[KEPT_PARKED_TIMES]; /* what is left of the request's */
};

/* A thread whose time from from_ns on is to be explained. */
struct visit {
	const struct thread_history *owner;
	uint64_t wait; /* no earlier than its last before the time reached */
	uint64_t from_ns;
	uint64_t awaited_ns; /* before this, the waiter was waiting for others */
	const struct thread_history *waiter;
	const struct chain *waiters;
	unsigned depth;
};

static void link_leg(struct walk *walk, const struct visit *visit, struct leg leg)
{
	if (leg.start_ns >= leg.end_ns)
		return;
	uint64_t *first =
		map_ensure(&walk->path->first_legs, visit->owner->first_tid, sizeof(*first));

	leg.next = *first;
	leg.waiters = visit->waiters;
	*first = spill_add(&walk->paths->legs, &leg);
}

static void add_leg(struct walk *walk, const struct visit *visit, uint64_t start_ns,
		    uint64_t end_ns, const struct ending *ending)
{
	link_leg(walk, visit,
		 (struct leg){.start_ns = start_ns,
			      .end_ns = end_ns,
			      .ending = ending,
			      .standing = walk->standing});
}

/*
 * If the request's task was parked for most of this time, what ended its thread's wait tells
 * nothing. The samples give only the total of each of the task's waits, so the longest is placed
 * first.
 */
static bool add_parked_legs(struct walk *walk, const struct visit *visit,
			    const struct past_wait *wait, uint64_t start_ns, uint64_t end_ns)
{
	uint64_t left_ns = 0;

	for (size_t i = 0; i < KEPT_PARKED_TIMES; i++)
		left_ns += walk->parked[i].total_ns;
	if (visit->depth || !wait->is_parked || !left_ns || 2 * left_ns < end_ns - start_ns ||
	    start_ns < walk->path->past.read_ns || wait->sent_ns ||
	    (wait->waker && wait->waker->pid != visit->owner->pid))
		return false;
	for (size_t i = KEPT_PARKED_TIMES; i--;) {
		struct parked_time *time = &walk->parked[i];
		uint64_t part_ns =
			i ? min_u64(time->total_ns, end_ns - start_ns) : end_ns - start_ns;

		link_leg(walk, visit,
			 (struct leg){.start_ns = end_ns - part_ns,
				      .end_ns = end_ns,
				      .standing = STANDING_PENDING,
				      .parked = time->text});
		time->total_ns -= min_u64(part_ns, time->total_ns);
		end_ns -= part_ns;
	}
	return true;
}

/* Moves the visit to its thread's last wait that began before time_ns. */
static bool find_wait(struct walk *walk, struct visit *visit, uint64_t time_ns,
		      struct past_wait *wait)
{
	while (spill_get(&walk->paths->history.waits, visit->wait, wait)) {
		if (wait->start_ns < time_ns)
			return true;
		visit->wait = wait->previous;
	}
	return false;
}

static bool is_join(const struct past_wait *wait)
{
	return wait->start_ns && wait->waker &&
	       (wait->reason == REASON_CHILD ||
		(wait->waker->exit_ns && wait->waker->exit_ns <= wait->ready_ns));
}

/*
 * A thread that joins several others in turn has waited all along for the last to finish. Returns
 * when that began.
 */
static uint64_t start_of_joins(struct walk *walk, const struct past_wait *last)
{
	uint64_t length_ns = last->ready_ns - last->start_ns;
	struct past_wait wait = *last;
	uint64_t start_ns = last->start_ns;
	uint64_t between_ns = 0;

	if (!is_join(last) || length_ns < SHORTEST_TELLING_JOIN_NS)
		return start_ns;
	for (int count = 1; count < MAX_JOINS_IN_A_ROW && start_ns > last->waker->start_ns;
	     count++) {
		spill_get(&walk->paths->history.waits, wait.previous, &wait);
		between_ns += start_ns - wait.ready_ns;
		if (!is_join(&wait) || between_ns > length_ns)
			break;
		start_ns = wait.start_ns;
	}
	return start_ns;
}

static uint64_t explain(struct walk *walk, struct visit visit, uint64_t to_ns);

/* The waiter has needed the waker since from_ns, and nobody else since awaited_ns. */
static uint64_t follow_waker(struct walk *walk, const struct visit *visit,
			     const struct past_wait *wait, uint64_t from_ns, uint64_t awaited_ns,
			     uint64_t to_ns)
{
	struct chain link = {.outer = visit->waiters};

	memcpy(link.comm, visit->owner->comm, COMM_BYTES);
	const void *waiters = dict_ensure(&walk->paths->chains, &link, sizeof(link), 0)->key;

	return explain(walk,
		       (struct visit){.owner = wait->waker,
				      .wait = wait->waker_wait,
				      .from_ns = max_u64(visit->from_ns, from_ns),
				      .awaited_ns = awaited_ns,
				      .waiter = visit->owner,
				      .waiters = waiters,
				      .depth = visit->depth + 1},
		       to_ns);
}

/* Whether the time before this wakeup belongs to the waiter again. */
static bool leads_back(const struct visit *visit, const struct past_wait *wait)
{
	if (wait->waker)
		return wait->waker == visit->waiter;
	/* A thread that sleeps now and then may be polling for what the waiter had yet to do. */
	return wait->ready_ns <= visit->awaited_ns && wait->reason != REASON_DISK;
}

/* Adds legs from to_ns backwards. Returns how far it got: from_ns, unless the trail ends. */
static uint64_t explain(struct walk *walk, struct visit visit, uint64_t to_ns)
{
	while (to_ns > visit.from_ns) {
		struct past_wait wait;
		bool has_wait = find_wait(walk, &visit, to_ns, &wait);
		uint64_t ran_ns = has_wait ? wait.ready_ns : visit.owner->start_ns;

		ran_ns = min_u64(to_ns, max_u64(visit.from_ns, ran_ns));
		add_leg(walk, &visit, ran_ns, to_ns, NULL);
		to_ns = ran_ns;
		if (!has_wait || to_ns == visit.from_ns || leads_back(&visit, &wait))
			break;
		if (!wait.start_ns) {
			/* Only a damaged trace has threads that are each other's parents. */
			if (wait.waker->start_ns >= visit.owner->start_ns)
				break;
			visit.owner = wait.waker;
			visit.wait = wait.waker_wait;
			continue;
		}
		uint64_t blocked_ns = max_u64(visit.from_ns, wait.start_ns);

		if (blocked_ns < to_ns && add_parked_legs(walk, &visit, &wait, blocked_ns, to_ns)) {
			to_ns = blocked_ns;
			continue;
		}
		if (wait.sent_ns) {
			uint64_t sent_ns = min_u64(to_ns, max_u64(blocked_ns, wait.sent_ns));

			add_leg(walk, &visit, sent_ns, to_ns, wait.ending);
			to_ns = sent_ns;
		}
		if (wait.waker && visit.depth < MAX_DEPTH)
			to_ns = follow_waker(walk, &visit, &wait, start_of_joins(walk, &wait),
					     wait.start_ns, to_ns);
		add_leg(walk, &visit, blocked_ns, to_ns, wait.ending);
		to_ns = min_u64(to_ns, blocked_ns);
	}
	return to_ns;
}

void path_walk_thread(struct paths *paths, struct path *path)
{
	explain(&(struct walk){.paths = paths, .path = path},
		(struct visit){.owner = path->owner,
			       .wait = path->owner->last_wait,
			       .from_ns = path->start_ns},
		path->end_ns);
}

static bool find_idle_wait(struct walk *walk, struct visit *visit, uint64_t time_ns,
			   struct past_wait *wait)
{
	for (; find_wait(walk, visit, time_ns, wait) && wait->ready_ns > visit->from_ns;
	     time_ns = wait->start_ns)
		if (wait->is_idle || (wait->is_parked && walk->path->past.parked[0].total_ns))
			return true;
	return false;
}

/*
 * While a request is put down, it waits for whatever keeps the thread that next takes it up. But an
 * event loop that went idle was not keeping it: until then it awaited what ended the last such
 * wait.
 */
static uint64_t explain_put_down(struct walk *walk, struct visit visit, uint64_t served_ns,
				 uint64_t to_ns)
{
	struct past_wait wait;

	while (to_ns > visit.from_ns) {
		struct visit busy = visit;
		uint64_t pending_ns = visit.from_ns;

		walk->standing = STANDING_QUEUED;
		if (!find_idle_wait(walk, &visit, to_ns, &wait))
			return explain(walk, busy, to_ns);
		busy.from_ns = wait.ready_ns;
		to_ns = explain(walk, busy, to_ns);
		if (pending_ns < to_ns && add_parked_legs(walk, &visit, &wait, pending_ns, to_ns))
			return pending_ns;
		if (wait.sent_ns) {
			uint64_t sent_ns = min_u64(to_ns, max_u64(pending_ns, wait.sent_ns));

			walk->standing = STANDING_PENDING;
			add_leg(walk, &visit, sent_ns, to_ns, wait.ending);
			to_ns = sent_ns;
		}
		if (wait.waker) {
			walk->standing = STANDING_ACTIVE;
			to_ns = follow_waker(walk, &visit, &wait, pending_ns, pending_ns, to_ns);
			pending_ns = max_u64(pending_ns, wait.start_ns);
		}
		walk->standing = STANDING_PENDING;
		/* If the loop served others first, it was they whom a client woke it for. */
		bool is_for_others = served_ns > wait.ready_ns && wait.ending &&
				     wait.ending->context != WAKER_TIMER;

		/* Before its first read, it waited only for the loop to wake. */
		bool is_unread = to_ns <= walk->path->past.read_ns;

		add_leg(walk, &visit, pending_ns, to_ns,
			is_for_others || is_unread ? NULL : wait.ending);
		to_ns = min_u64(to_ns, pending_ns);
	}
	return to_ns;
}

void path_walk_request(struct paths *paths, struct path *path)
{
	struct walk walk = {.paths = paths, .path = path};
	struct past_stint stint;
	struct past_stint earlier;
	uint64_t to_ns = path->end_ns;
	bool has_stint = spill_get(&paths->history.stints, path->past.last_stint, &stint);

	memcpy(walk.parked, path->past.parked, sizeof(walk.parked));
	for (; has_stint && to_ns > path->start_ns; stint = earlier) {
		struct visit visit = {.owner = stint.owner,
				      .wait = stint.last_wait,
				      .from_ns = max_u64(stint.start_ns, path->start_ns)};

		has_stint = spill_get(&paths->history.stints, stint.previous, &earlier);
		walk.standing = STANDING_ACTIVE;
		to_ns = explain(&walk, visit, to_ns);
		visit.from_ns = max_u64(earlier.end_ns, path->start_ns);
		to_ns = min_u64(explain_put_down(&walk, visit, stint.served_ns, to_ns),
				visit.from_ns);
	}
}
