/* What one cause has cost, by thread and by stack. A zeroed one is empty. */
#pragma once

#include "analysis/why/context.h"
#include "base/stack_weights.h"

/* Occurrences of a cost to one thread. */
struct charge {
	uint64_t count;
	uint64_t total_ns;
	uint64_t cpu_ns; /* the part of the total that was spent running */
	uint64_t worst_start_ns;
	uint64_t worst_ns;
};

struct cost {
	struct charge all;
	const struct thread_totals *worst_thread;
	struct map by_thread; /* struct charge */
	struct map by_stack;  /* uint64_t, a weight */
	bool is_queueing;     /* its time is spent in the run queue */
};

/* The maps of a cost are keyed by address. */
static inline void *key_pointer(const struct map_entry *entry)
{
	return (void *)(uintptr_t)entry->key; /* NOLINT(performance-no-int-to-ptr) */
}

static inline struct charge charge_of(uint64_t start_ns, uint64_t duration_ns, uint64_t cpu_ns)
{
	return (struct charge){.count = 1,
			       .total_ns = duration_ns,
			       .cpu_ns = cpu_ns,
			       .worst_start_ns = start_ns,
			       .worst_ns = duration_ns};
}

static inline void charge_add(struct charge *charge, struct charge more)
{
	charge->count += more.count;
	charge->total_ns += more.total_ns;
	charge->cpu_ns += more.cpu_ns;
	if (more.worst_ns > charge->worst_ns) {
		charge->worst_ns = more.worst_ns;
		charge->worst_start_ns = more.worst_start_ns;
	}
}

/* The thread and the stack may be NULL. */
void cost_add(struct cost *cost, const struct thread_totals *totals, struct charge charge,
	      const struct stack *stack);
void cost_merge(struct cost *cost, const struct cost *more);
void cost_free(struct cost *cost);
/* Whether a thread of by_thread has more than a trace of it. */
bool cost_is_borne_by(const struct cost *cost, const struct map_entry *entry);
/* The active time of those threads. */
uint64_t cost_active_ns(const struct cost *cost);
/* Whether it is a real share of the window and of those threads' active time. */
bool cost_is_real(const struct cost *cost, const struct why_context *context);
/* The one that it cost most, or NULL. */
const struct thread_totals *cost_main_thread(const struct cost *cost);

/* Durations by name. */
void totals_add(struct dict *totals, const char *name, uint64_t duration_ns);
void totals_merge(struct dict *totals, const struct dict *more);
uint64_t totals_sum(const struct dict *totals);
/* The name with the most, or "". */
const char *totals_largest(const struct dict *totals);
