/*
 * Counts a process's parked tasks by stack, at a cost that does not depend on how many it has. Of
 * a long list it examines a random part, and besides those the tasks that were lately found busy,
 * so that a few slow requests are not lost among many idle connections.
 */
#pragma once

#include "base/dict.h"
#include "base/task_wait.h"

/* One sample of one process. Set the first two; the rest starts as zeros. */
struct task_census {
	size_t most_tasks; /* to examine */
	uint64_t random;
	size_t reads; /* of the process's memory, which are most of the cost */
	/* A size_t number of tasks, by a struct parked_record and its packed stack. */
	struct dict found;
};

/* A runtime's tasks, in places that mostly stay the same from one sample to the next. */
struct task_list {
	size_t count;
	/* Appends the frames of the task, innermost first, if it is parked. */
	struct parked_record (*examine)(void *context, size_t index, struct bytes *packed);
	void *context;
};

/* What a process keeps between samples. It is zeroed at first. */
struct busy_tasks {
	size_t count;
	struct busy_task {
		uint32_t index;
		uint32_t samples_left;
	} items[128];
};

void task_census_take(struct task_census *census, const struct task_list *list,
		      struct busy_tasks *busy);
/* Notes that the process has tasks that cannot be read. */
void task_census_add_unseen(struct task_census *census);
