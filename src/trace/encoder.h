/* Turns events into the body of a chunk. */
#pragma once

#include "base/vec.h"
#include "trace/event.h"

struct encoder;

struct encoder *encoder_create(void) NEVER_NULL;
void encoder_destroy(struct encoder *encoder);

/* Begins a chunk whose first time is counted from start_ns. */
void encoder_begin(struct encoder *encoder, uint64_t start_ns);
/* Returns how many it took: fewer than count if the chunk is full. Ticks are left out. */
size_t encoder_add(struct encoder *encoder, const struct event *events, size_t count);
size_t encoder_event_count(const struct encoder *encoder);
/* The time of the last event taken. */
uint64_t encoder_time_ns(const struct encoder *encoder);
/* Appends the body. */
void encoder_finish(struct encoder *encoder, struct bytes *body);
