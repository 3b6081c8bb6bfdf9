/* What a recording is asked to take. */
#pragma once

#include "base/vec.h"
#include "bpf/shared.h"

/* What `record` takes unless told otherwise. */
#define EVENTS_DEFAULT                                                                             \
	(EVENTS_THREADS | EVENTS_SCHED | EVENTS_REASONS | EVENTS_SYSCALLS | EVENTS_IRQS |          \
	 EVENTS_FAULTS | EVENTS_IDLE | EVENTS_EXECS | EVENTS_MAPPINGS | EVENTS_STACKS |            \
	 EVENTS_MARKS | EVENTS_SOCKETS | EVENTS_TCP | EVENTS_BLOCK | EVENTS_URING |                \
	 EVENTS_MEMORY | EVENTS_MESSAGES)

/* What takes a hook on syscalls, faults or interrupts, and so is not in a light recording. */
#define EVENTS_HEAVY (EVENTS_SYSCALLS | EVENTS_IRQS | EVENTS_FAULTS | EVENTS_ARGS | EVENTS_MARKS)

/* What a trace of these groups can answer. */
static inline uint32_t groups_with_implied(uint32_t groups)
{
	groups |= groups & EVENTS_SOME_DETAIL ? EVENTS_SYSCALLS : 0;
	return groups | (groups & EVENTS_SYSCALLS ? EVENTS_TRANSFERS : 0);
}

/* Beyond the groups of events. Zeros give the defaults. */
struct record_detail {
	uint64_t stack_min_ns;	  /* waits this long get a stack; 0 is 1 ms */
	uint64_t sample_hz;	  /* for EVENTS_SAMPLES; 0 is 99 */
	struct strings calls;	  /* for EVENTS_ARGS, as calls_choose() takes them */
	uint64_t string_limit;	  /* 0: the usual */
	struct strings functions; /* for EVENTS_FUNCTIONS, as function_sites_add() takes them */
	struct strings counters;  /* for EVENTS_COUNTERS; none picks a group */
	bool downloads;		  /* debug files, from the servers in DEBUGINFOD_URLS */
};
