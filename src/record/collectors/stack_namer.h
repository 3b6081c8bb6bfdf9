/* Turns raw stacks into named ones, following the traced processes through their events. */
#pragma once

#include "bpf/shared_stacks.h"
#include "record/collectors/stack_repeats.h"
#include "symbols/kernel.h"
#include "symbols/symbolizer.h"
#include "trace/event.h"

/* Set the first four, which it takes over. The rest starts as zeros. */
struct stack_namer {
	struct symbolizer *symbolizer;
	struct runtimes *runtimes;
	struct kernel_symbols *kernel_symbols;
	struct stack_repeats *repeats; /* only stack_namer_name() needs the last three */
	struct map
		kernel_frames; /* struct bytes, by twice the address, plus 1 if it is a return's */
	struct map processes;
	uint64_t last_code_version;
	size_t named_locks;
	struct bytes payload;
};

/* Takes EVENT_THREAD, EVENT_EXEC, EVENT_MAPPING and EVENT_UNMAPPED, in order with the stacks. */
void stack_namer_follow(struct stack_namer *namer, const struct event *event);
/* Reads the mappings of a process that was already running, unless that is done. */
void stack_namer_meet(struct stack_namer *namer, pid_t pid);
/* Lets go of the processes that had exited by done_ns, up to which all stacks have been named. */
void stack_namer_sweep(struct stack_namer *namer, uint64_t done_ns);

/* Makes the payload of an EVENT_STACK, which lasts until the next call. NULL if it is lost. */
const struct bytes *stack_namer_name(struct stack_namer *namer, const struct raw_stack *stack,
				     enum stack_cause cause, uint32_t period_ns);
/* The first time that a wait is on a futex in a global variable: its name, for the caller to free.
 */
char *stack_namer_new_lock(struct stack_namer *namer, const struct raw_stack *stack);
void stack_namer_free(struct stack_namer *namer);
