#include "trace/merge.h"

#include <pthread.h>
#include <stdatomic.h>

#include "base/units.h"

#define NO_KEY UINT64_MAX
enum { LANE_BITS = 14, PREFETCH_EVENTS = 4 };
_Static_assert(1 << LANE_BITS >= 2 * MAX_CPUS, "a lane for each CPU, and for what features add");

struct lane {
	struct merge *merge;
	/* Under the lock. */
	struct batch *first;
	struct batch *last;
	uint64_t complete_ns;
	atomic_size_t backlog_bytes; /* read without it */
	/* The reader's: what is left of the batch that it has taken. */
	struct batch *current;
	const struct event *next;
	const struct event *end;
};

struct merge {
	pthread_mutex_t lock;
	VEC(struct lane *) lanes;
	VEC(struct lane *) entrants;
	VEC(uint64_t)
	tree; /* node i holds the lesser of 2i and 2i + 1; the entrants are its leaves */
	struct batch *spent; /* read, but their payloads are still in use */
	uint64_t now_ns;
};

struct merge *merge_create(void)
{
	struct merge *merge = mem_alloc(sizeof(*merge));

	pthread_mutex_init(&merge->lock, NULL);
	return merge;
}

static void free_batches(struct batch *batch)
{
	while (batch) {
		struct batch *next = batch->next;

		batch_free(batch);
		free(batch);
		batch = next;
	}
}

void merge_destroy(struct merge *merge)
{
	vec_for_each(lane, &merge->lanes) {
		free_batches((*lane)->first);
		free_batches((*lane)->current);
		free(*lane);
	}
	free_batches(merge->spent);
	vec_free(&merge->lanes);
	vec_free(&merge->entrants);
	vec_free(&merge->tree);
	pthread_mutex_destroy(&merge->lock);
	free(merge);
}

struct lane *merge_add_lane(struct merge *merge, uint64_t complete_ns)
{
	struct lane *lane = mem_alloc(sizeof(*lane));

	lane->merge = merge;
	lane->complete_ns = complete_ns;
	vec_push(&merge->lanes, lane);
	return lane;
}

void lane_push(struct lane *lane, struct batch *batch)
{
	if (!batch->events.count)
		return;
	struct batch *queued = mem_copy(batch, sizeof(*batch));

	*batch = (struct batch){0};
	pthread_mutex_lock(&lane->merge->lock);
	*(lane->first ? &lane->last->next : &lane->first) = queued;
	lane->last = queued;
	lane->backlog_bytes += batch_size_bytes(queued);
	pthread_mutex_unlock(&lane->merge->lock);
}

void lane_promise(struct lane *lane, uint64_t complete_ns)
{
	pthread_mutex_lock(&lane->merge->lock);
	lane->complete_ns = max_u64(lane->complete_ns, complete_ns);
	pthread_mutex_unlock(&lane->merge->lock);
}

size_t lane_backlog_bytes(struct lane *lane)
{
	return lane->backlog_bytes;
}

uint64_t merge_complete_ns(struct merge *merge)
{
	uint64_t complete_ns = UINT64_MAX;

	pthread_mutex_lock(&merge->lock);
	vec_for_each(lane, &merge->lanes)
		complete_ns = min_u64(complete_ns, (*lane)->complete_ns);
	pthread_mutex_unlock(&merge->lock);
	return complete_ns;
}

/* Moves on to the lane's next batch. Returns false if it has none. */
static bool refill(struct merge *merge, struct lane *lane)
{
	if (lane->current) {
		lane->current->next = merge->spent;
		merge->spent = lane->current;
	}
	pthread_mutex_lock(&merge->lock);
	struct batch *batch = lane->current = lane->first;

	if (batch) {
		lane->first = batch->next;
		lane->backlog_bytes -= batch_size_bytes(batch);
	}
	pthread_mutex_unlock(&merge->lock);
	if (!batch)
		return false;
	batch->next = NULL;
	lane->next = batch->events.items;
	lane->end = lane->next + batch->events.count;
	return true;
}

/* An earlier event has the smaller key, and the low bits say which entrant has it. */
static uint64_t key_of(uint64_t time_ns, uint64_t base_ns, size_t entrant)
{
	uint64_t since_ns = min_u64(max_u64(time_ns, base_ns) - base_ns, NO_KEY >> (LANE_BITS + 1));

	return since_ns << LANE_BITS | entrant;
}

/* Sets up the tournament among the lanes that have events, and returns their earliest time. */
static uint64_t draw(struct merge *merge)
{
	uint64_t base_ns = UINT64_MAX;
	size_t count;

	merge->entrants.count = 0;
	vec_for_each(lane, &merge->lanes) {
		if (!(*lane)->current && (!(*lane)->backlog_bytes || !refill(merge, *lane)))
			continue;
		vec_push(&merge->entrants, *lane);
		base_ns = min_u64(base_ns, (*lane)->next->time_ns);
	}
	count = merge->entrants.count;
	vec_reserve(&merge->tree, 2 * count + 2);
	uint64_t *tree = merge->tree.items;

	tree[1] = NO_KEY;
	for (size_t i = 0; i < count; i++)
		tree[count + i] = key_of(merge->entrants.items[i]->next->time_ns, base_ns, i);
	for (size_t at = count; at-- > 1;)
		tree[at] = min_u64(tree[2 * at], tree[2 * at + 1]);
	return base_ns;
}

static uint64_t best_rival(const uint64_t *tree, size_t at)
{
	uint64_t key = NO_KEY;

	for (; at > 1; at /= 2)
		key = min_u64(key, tree[at ^ 1]);
	return key;
}

/* Gives a leaf a new key, and returns the winner. No branch here depends on the keys. */
static uint64_t replay(uint64_t *tree, size_t at, uint64_t key)
{
	for (; at > 1; at /= 2) {
		tree[at] = key;
		key = min_u64(key, tree[at ^ 1]);
	}
	return key;
}

size_t merge_read(struct merge *merge, uint64_t until_ns, struct event *restrict events,
		  size_t capacity)
{
	uint64_t now_ns = merge->now_ns;
	size_t count = 0;

	free_batches(merge->spent);
	merge->spent = NULL;
	uint64_t base_ns = draw(merge);
	uint64_t *restrict tree = merge->tree.items;
	struct lane *const *entrants = merge->entrants.items;
	size_t leaves = merge->entrants.count;

	for (uint64_t key = tree[1]; key != NO_KEY && count < capacity;) {
		size_t winner = key & ((1 << LANE_BITS) - 1);
		struct lane *lane = entrants[winner];
		const struct event *next = lane->next;
		const struct event *end = next + min_u64(lane->end - next, capacity - count);

		if (next->time_ns > until_ns)
			break;
		/* The lane keeps its turn until another has an earlier event. */
		uint64_t turn_ns = min_u64(
			until_ns, base_ns + (best_rival(tree, leaves + winner) >> LANE_BITS));

		/* With hundreds of lanes, the processor cannot follow each by itself. */
		__builtin_prefetch(next + PREFETCH_EVENTS);
		do {
			now_ns = max_u64(now_ns, next->time_ns);
			events[count] = *next++;
			events[count++].time_ns = now_ns;
		} while (next < end && next->time_ns <= turn_ns);
		lane->next = next;
		key = lane->next < lane->end || refill(merge, lane)
			      ? key_of(lane->next->time_ns, base_ns, winner)
			      : NO_KEY;
		key = replay(tree, leaves + winner, key);
	}
	merge->now_ns =
		count < capacity && until_ns != UINT64_MAX ? max_u64(now_ns, until_ns) : now_ns;
	return count;
}
