/* A list of events that owns their payloads. A zeroed one is empty. */
#pragma once

#include "base/vec.h"
#include "trace/event.h"

struct batch {
	VEC(struct event) events;
	VEC(void *) payloads;
	size_t payload_bytes;
	char *room; /* what is left of the last block of payloads */
	size_t room_bytes;
	struct batch *next; /* for whoever queues it */
};

/* Copies the event and its payload. */
void batch_add(struct batch *batch, const struct event *event);
void batch_add_all(struct batch *batch, const struct event *events, size_t count);
void batch_add_name(struct batch *batch, uint64_t time_ns, uint64_t key, const char *text);

/* For vec_sort. */
int events_by_time(const void *left, const void *right);

static inline size_t batch_size_bytes(const struct batch *batch)
{
	return batch->events.capacity * sizeof(struct event) + batch->payload_bytes;
}

static inline size_t batch_used_bytes(const struct batch *batch)
{
	return batch->events.count * sizeof(struct event) + batch->payload_bytes;
}

/* Empties it, keeping the room for events. */
void batch_clear(struct batch *batch);
void batch_free(struct batch *batch);
