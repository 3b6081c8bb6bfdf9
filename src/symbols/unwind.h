/*
 * Walks a copy of a user stack. It follows the binaries' call frame information. Where there is
 * none it follows what the instructions do to the stack, or frame pointers, as in code from a JIT.
 */
#pragma once

#include "symbols/symbolizer.h"
#include "symbols/user_context.h"

enum { UNWIND_MAX_DEPTH = 256 };

/* The registers of one frame. Those of a caller are as they will be when the call returns. */
struct unwind_frame {
	uint64_t pc;
	uint64_t sp;
	struct saved_word fp;
	bool is_interrupted; /* so that pc is not a return address */
};

enum unwind_verdict { UNWIND_NOT_MINE, UNWIND_HAS_CALLER, UNWIND_AT_ROOT, UNWIND_LOST };

/* Unwinds code that has no tables. step fills in the caller, which is zeroed at first. */
struct unwind_guide {
	enum unwind_verdict (*step)(void *context, const struct user_context *thread,
				    const struct unwind_frame *frame, struct unwind_frame *caller);
	void *context;
};

struct call_chain {
	/* Innermost first. Return addresses are already less 1, so that each lies in its call. */
	uint64_t addresses[UNWIND_MAX_DEPTH];
	struct unwind_frame frames[UNWIND_MAX_DEPTH];
	size_t depth;
	bool is_truncated; /* the last address is not where the thread or coroutine began */
};

/* guide may be NULL. */
void unwind_guided(struct symbolizer *symbolizer, pid_t pid, const struct user_context *context,
		   const struct unwind_guide *guide, struct call_chain *chain);
/* Appends "[truncated]" to a packed stack if the chain is. */
void call_chain_pack_end(const struct call_chain *chain, struct bytes *packed);

void unwind(struct symbolizer *symbolizer, pid_t pid, const struct user_context *context,
	    struct call_chain *chain);
/* Unwinds, and appends the named frames to a packed stack, with "[truncated]" last if it is. */
void unwind_and_pack(struct symbolizer *symbolizer, pid_t pid, const struct user_context *context,
		     struct bytes *packed);
