/*
 * Pairs the entries of timed functions with their returns. A user function's call is known by its
 * frame, so recursion, fibres and goroutines need no order. A kernel function's calls nest.
 */
#pragma once

#include "base/map.h"
#include "model/span.h"
#include "trace/event.h"

struct function_call {
	uint32_t function;
	uint32_t flags; /* enum function_flag, of its entry */
	uint64_t start_ns;
	bool is_selected; /* its thread, when it began */
	/* frames.c's own. */
	bool restarts;
	uint32_t depth;
	uint64_t owner;
	struct function_call *outer;
};

/* Zeroed but for the callback and its context. */
struct frames {
	/* end_ns is 0 for a call whose return was not seen. */
	void (*on_end)(void *context, const struct function_call *call, uint64_t end_ns);
	void *context;
	struct map calls;
};

/* Takes an EVENT_FUNCTION. thread is NULL on an idle CPU. */
void frames_apply(struct frames *frames, const struct event *event, const struct thread *thread,
		  bool is_selected);
void frames_end_thread(struct frames *frames, const struct thread *thread);
/* Ends every call as unseen, which also frees everything. */
void frames_abandon(struct frames *frames);
