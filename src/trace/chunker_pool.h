/* Threads that encode and compress stretches of events. The chunks come back in order. */
#pragma once

#include "trace/batch.h"

struct chunker_pool;

/* Returns NULL if no thread can be started. The first stretch begins at start_ns. */
struct chunker_pool *chunker_pool_create(unsigned thread_count, uint64_t start_ns);
void chunker_pool_destroy(struct chunker_pool *pool);

/* As in chunker.h, but chunks are appended only when a later call finds them done. */
void chunker_pool_add(struct chunker_pool *pool, const struct event *events, size_t count,
		      struct bytes *chunks);
void chunker_pool_keyframe(struct chunker_pool *pool, uint64_t time_ns,
			   const struct batch *keyframe, struct bytes *chunks);
/* This one waits for them all. */
void chunker_pool_flush(struct chunker_pool *pool, uint64_t end_ns, struct bytes *chunks);
