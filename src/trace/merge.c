#include "trace/merge.h"

#include <pthread.h>

#include "base/units.h"

struct lane {
	struct merge *merge;
	/* Under the lock. */
	struct batch *first;
	struct batch *last;
	size_t backlog_bytes;
	uint64_t complete_ns;
	/* The reader's: what is left of the batch that it has taken. */
	struct batch *current;
	const struct event *next;
	const struct event *end;
};

struct heap_item {
	uint64_t time_ns;
	struct lane *lane;
};

struct merge {
	pthread_mutex_t lock;
	VEC(struct lane *) lanes;
	VEC(struct heap_item) heap;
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
	vec_free(&merge->heap);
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
	pthread_mutex_lock(&lane->merge->lock);
	size_t backlog_bytes = lane->backlog_bytes;

	pthread_mutex_unlock(&lane->merge->lock);
	return backlog_bytes;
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

static void sift_down(struct heap_item *heap, size_t count, size_t at)
{
	struct heap_item item = heap[at];

	for (size_t child; (child = 2 * at + 1) < count; at = child) {
		child += child + 1 < count && heap[child + 1].time_ns < heap[child].time_ns;
		if (heap[child].time_ns >= item.time_ns)
			break;
		heap[at] = heap[child];
	}
	heap[at] = item;
}

static void build_heap(struct merge *merge)
{
	merge->heap.count = 0;
	vec_for_each(lane, &merge->lanes)
		if ((*lane)->current || refill(merge, *lane))
			vec_push(&merge->heap, (struct heap_item){(*lane)->next->time_ns, *lane});
	for (size_t at = merge->heap.count / 2; at--;)
		sift_down(merge->heap.items, merge->heap.count, at);
}

size_t merge_read(struct merge *merge, uint64_t until_ns, struct event *events, size_t capacity)
{
	struct event *out = events;
	uint64_t now_ns = merge->now_ns;

	free_batches(merge->spent);
	merge->spent = NULL;
	build_heap(merge);
	struct heap_item *heap = merge->heap.items;
	size_t lanes = merge->heap.count;

	while (lanes && out < events + capacity && heap[0].time_ns <= until_ns) {
		struct lane *lane = heap[0].lane;
		const struct event *next = lane->next;
		const struct event *end = next + min_u64(lane->end - next, events + capacity - out);
		uint64_t turn_ns = until_ns;

		/* The lane keeps its turn until another has an earlier event. */
		for (size_t child = 1; child < 3 && child < lanes; child++)
			turn_ns = min_u64(turn_ns, heap[child].time_ns);
		do {
			now_ns = max_u64(now_ns, next->time_ns);
			*out = *next++;
			out++->time_ns = now_ns;
		} while (next < end && next->time_ns <= turn_ns);
		lane->next = next;
		if (next < lane->end || refill(merge, lane))
			heap[0].time_ns = lane->next->time_ns;
		else
			heap[0] = heap[--lanes];
		sift_down(heap, lanes, 0);
	}
	merge->now_ns = out < events + capacity && until_ns != UINT64_MAX
				? max_u64(now_ns, until_ns)
				: now_ns;
	return (size_t)(out - events);
}
