/* Cuts a stretch of events into chunks. Their headers lack events_before and are not sealed. */
#pragma once

#include "trace/batch.h"
#include "trace/format.h"

struct chunker;

struct chunker *chunker_create(void) NEVER_NULL;
void chunker_destroy(struct chunker *chunker);

/* Begins a stretch. The last must have ended. */
void chunker_begin(struct chunker *chunker, uint64_t start_ns);
/* Each of these appends the chunks that it completes: a header, then its body. */
void chunker_add(struct chunker *chunker, const struct event *events, size_t count,
		 struct bytes *chunks);
/* Ends the stretch, and begins another there. */
void chunker_flush(struct chunker *chunker, uint64_t end_ns, struct bytes *chunks);
/* Between stretches. */
void chunker_keyframe(struct chunker *chunker, const struct batch *keyframe, struct bytes *chunks);
