/*
 * Cuts a stream of events into chunks, and hands each to a sink: a file or a flight recorder. Once
 * events come fast, other threads encode and compress them. Only the caller's touches the sink.
 */
#pragma once

#include "trace/batch.h"
#include "trace/format.h"

struct chunk_sink {
	int (*put)(struct chunk_sink *sink, const struct chunk_header *header, const void *body,
		   struct error *err);
};

struct writer;

struct writer *writer_create(struct chunk_sink *sink) NEVER_NULL;
void writer_destroy(struct writer *writer);

/* The first thing to write. Its events all have the time time_ns, and the first is EVENT_INFO. */
int writer_keyframe(struct writer *writer, uint64_t time_ns, const struct batch *keyframe,
		    struct error *err);
int writer_add(struct writer *writer, const struct event *events, size_t count, struct error *err);
/* Writes what is pending, and that the trace is complete up to time_ns. */
int writer_flush(struct writer *writer, uint64_t time_ns, struct error *err);

/* Fills in the magic and the checksums. */
void chunk_seal(struct chunk_header *header, const void *body);
