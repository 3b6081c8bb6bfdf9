/* Pauses: times in which a runtime keeps a process from its work, as to collect garbage. */
#pragma once

#include "model/span.h"
#include "runtimes/stack_rules.h"

struct pause {
	const struct thread *thread; /* that carried it out, or that was stalled */
	uint64_t start_ns;
	uint64_t end_ns;
	uint64_t earlier_ns; /* of a pause that is told in parts: the length of those before */
	const struct pause_kind *kind;
	const struct stack *stack; /* the code that set it off, as by allocating; or NULL */
};

enum { KEPT_PAUSES = 128 };

/* The latest pauses of one process. They do not overlap. */
struct pause_history {
	struct {
		uint64_t start_ns;
		uint64_t end_ns;
	} ring[KEPT_PAUSES];
	uint64_t count;
};

struct model;

/*
 * Tells the observers, and remembers it for the steps of requests. Add a pause as soon as it has
 * ended: a request's time is put down to it only by events that come afterwards.
 */
void model_add_pause(struct model *model, struct pause pause);
/* The first time after from_ns at which a pause begins or ends, or else to_ns. */
uint64_t pauses_next_edge(const struct pause_history *history, uint64_t from_ns, uint64_t to_ns,
			  bool *is_paused);
/* Whether the time began within a pause, and was mostly spent in it. */
bool pauses_cover(const struct pause_history *history, uint64_t from_ns, uint64_t to_ns);
