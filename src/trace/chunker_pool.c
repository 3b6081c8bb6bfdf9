#include "trace/chunker_pool.h"

#include "base/queue.h"
#include "base/thread.h"
#include "base/units.h"
#include "trace/chunker.h"

enum { SLOTS = 2, STRETCH_PAYLOAD_BYTES = 4 << 20 };

/* Its events are one chunk, as a rule. */
struct stretch {
	uint64_t start_ns;
	uint64_t end_ns;
	struct batch batch;
	struct batch keyframe; /* that follows, unless it is empty */
	struct bytes chunks;
};

struct member {
	pthread_t thread;
	struct queue queue;
	struct stretch slots[SLOTS];
};

/* The members take the stretches in turn. */
struct chunker_pool {
	uint64_t passed;
	uint64_t collected;
	unsigned member_count;
	struct member members[];
};

static void *encode_stretches(void *argument)
{
	struct member *member = argument;
	struct chunker *chunker = chunker_create();

	for (int slot; (slot = queue_wait_for_item(&member->queue)) >= 0;) {
		struct stretch *stretch = &member->slots[slot];

		chunker_begin(chunker, stretch->start_ns);
		chunker_add(chunker, stretch->batch.events.items, stretch->batch.events.count,
			    &stretch->chunks);
		chunker_flush(chunker, stretch->end_ns, &stretch->chunks);
		if (stretch->keyframe.events.count)
			chunker_keyframe(chunker, &stretch->keyframe, &stretch->chunks);
		queue_pop(&member->queue);
	}
	thread_leave_pipeline();
	chunker_destroy(chunker);
	return NULL;
}

struct chunker_pool *chunker_pool_create(unsigned thread_count, uint64_t start_ns)
{
	struct chunker_pool *pool = mem_alloc(sizeof(*pool) + thread_count * sizeof(struct member));
	struct error ignored;

	for (; pool->member_count < thread_count; pool->member_count++) {
		struct member *member = &pool->members[pool->member_count];

		queue_init(&member->queue, SLOTS);
		if (start_pipeline_thread(&member->thread, "hookline-write", encode_stretches,
					  member, &ignored) < 0)
			break;
	}
	if (!pool->member_count) {
		free(pool);
		return NULL;
	}
	pool->members->slots->start_ns = start_ns;
	return pool;
}

void chunker_pool_destroy(struct chunker_pool *pool)
{
	for (unsigned i = 0; pool && i < pool->member_count; i++) {
		struct member *member = &pool->members[i];

		queue_close(&member->queue);
		pthread_join(member->thread, NULL);
		queue_free(&member->queue);
		for (struct stretch *slot = member->slots; slot < member->slots + SLOTS; slot++) {
			batch_free(&slot->batch);
			batch_free(&slot->keyframe);
			vec_free(&slot->chunks);
		}
	}
	free(pool);
}

static struct queue *queue_of(struct chunker_pool *pool, uint64_t number)
{
	return &pool->members[number % pool->member_count].queue;
}

static struct stretch *stretch_of(struct chunker_pool *pool, uint64_t number)
{
	return &pool->members[number % pool->member_count]
			.slots[number / pool->member_count % SLOTS];
}

static void collect(struct chunker_pool *pool, struct bytes *chunks)
{
	for (; queue_popped(queue_of(pool, pool->collected)) > pool->collected / pool->member_count;
	     pool->collected++) {
		struct stretch *stretch = stretch_of(pool, pool->collected);

		bytes_add(chunks, stretch->chunks.items, stretch->chunks.count);
		stretch->chunks.count = 0;
		batch_clear(&stretch->batch);
		batch_free(&stretch->keyframe);
	}
}

static void pass(struct chunker_pool *pool, uint64_t end_ns, struct bytes *chunks)
{
	stretch_of(pool, pool->passed)->end_ns = end_ns;
	queue_push(queue_of(pool, pool->passed++));
	/* If that slot is still in use, it is the oldest. */
	queue_wait_for_room(queue_of(pool, pool->passed));
	collect(pool, chunks);
	stretch_of(pool, pool->passed)->start_ns = end_ns;
}

void chunker_pool_add(struct chunker_pool *pool, const struct event *events, size_t count,
		      struct bytes *chunks)
{
	while (count) {
		struct batch *batch = &stretch_of(pool, pool->passed)->batch;
		size_t taken = min_u64(count, CHUNK_MAX_EVENTS - batch->events.count);

		vec_reserve(&batch->events, (size_t)CHUNK_MAX_EVENTS);
		batch_add_all(batch, events, taken);
		events += taken;
		count -= taken;
		if (batch->events.count == CHUNK_MAX_EVENTS ||
		    batch->payload_bytes >= STRETCH_PAYLOAD_BYTES)
			pass(pool, events[-1].time_ns, chunks);
	}
	collect(pool, chunks);
}

void chunker_pool_keyframe(struct chunker_pool *pool, uint64_t time_ns,
			   const struct batch *keyframe, struct bytes *chunks)
{
	batch_add_all(&stretch_of(pool, pool->passed)->keyframe, keyframe->events.items,
		      keyframe->events.count);
	pass(pool, time_ns, chunks);
}

void chunker_pool_flush(struct chunker_pool *pool, uint64_t end_ns, struct bytes *chunks)
{
	pass(pool, end_ns, chunks);
	for (unsigned i = 0; i < pool->member_count; i++)
		queue_wait_until_empty(&pool->members[i].queue);
	collect(pool, chunks);
}
