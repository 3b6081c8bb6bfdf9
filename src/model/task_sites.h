/* The places at which tasks were parked. They are kept if an observer asks for requests. */
#pragma once

#include "model/parked.h"
#include "model/request.h"

/* One stack at which tasks were parked. It lasts as long as the model. */
struct task_site {
	const struct stack *stack;
	char comm[COMM_BYTES];
	uint32_t index; /* in the order of finding */
	uint32_t pid;	/* of the process that had most there at once */
	uint32_t most_tasks;
	uint64_t samples;
	uint64_t total_ns;     /* of all its tasks */
	uint64_t present_ns;   /* for which it had any */
	uint64_t explained_ns; /* the part of the total that has become requests' steps */
	/* At a mutex: for how much of present_ns each other site had just one task, by its address.
	 */
	struct map beside;
	struct holder_activity holder; /* as found when present_ns was holder_found_ns */
	uint64_t holder_found_ns;
	uint8_t wait; /* enum task_wait */
	bool is_serving;
	bool is_selected;
};

struct task_sites {
	VEC(struct task_site *) all;
	struct map computing; /* weights of the stacks that their processes were sampled in */
	uint64_t sampled_ns;  /* the most time that the samples of one process stand for */
};

const struct task_sites *model_task_sites(const struct model *model);

/* These mutexes record no owner, so this is the task that seems to hold it. Its pid is 0 if none
 * does. */
struct holder_activity task_holder_find(const struct task_sites *sites,
					const struct task_site *mutex);
