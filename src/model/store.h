/* Stores events as a trace: runs the model beside the writer, to have keyframes to put in. */
#pragma once

#include "model/model.h"
#include "trace/source.h"
#include "trace/writer.h"

struct store {
	struct model *model;
	struct writer *writer;
	uint64_t now_ns;
	/* Its own. */
	uint64_t flushed_ns;
	bool has_begun;
	uint64_t keyframe_ns;
	uint64_t keyframe_events;
	uint64_t events_since_keyframe;
};

void store_init(struct store *store, const struct trace_info *info, struct chunk_sink *sink);
void store_free(struct store *store);

int store_add(struct store *store, const struct event *events, size_t count, struct error *err);
/* Hands the sink everything so far. */
int store_flush(struct store *store, struct error *err);
/* Adds the source's warnings, so that they stay with the trace, and flushes. */
int store_finish(struct store *store, const struct strings *warnings, struct error *err);
