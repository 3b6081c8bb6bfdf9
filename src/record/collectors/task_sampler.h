/* Samples the parked tasks of the traced processes, at random times. A zeroed sampler is ready. */
#pragma once

#include "runtimes/runtimes.h"
#include "trace/batch.h"

struct task_sampler {
	uint64_t sampled_ns; /* the samples so far stand for the time up to here */
	uint64_t next_ns;
	uint64_t polled_ns; /* no event that it adds from now on is earlier */
	uint64_t next_pauses_ns;
	bool has_found_tasks; /* in the last sample */
};

/*
 * Adds the pauses since the last call and, if a sample is due, its EVENT_PARKED events. Call it
 * before the merge goes past that call's time. The measurement began at start_ns.
 */
void task_sampler_poll(struct task_sampler *sampler, struct runtimes *runtimes, uint64_t start_ns,
		       struct batch *batch);
/* When to poll next, or 0 if there are no tasks to hurry for. */
uint64_t task_sampler_due_ns(const struct task_sampler *sampler);
