/* Lists the tasks of Tokio's runtimes, and counts those that are parked. */
#pragma once

#include "runtimes/tokio/values.h"

struct tokio_task {
	uint64_t address;
	struct rust_type *cell;
};

/* One sample of one process. Set up the reader; the rest starts as zeros. */
struct tokio_sample {
	bool has_unknown_layout; /* a runtime is there, but its list of tasks is not where expected
				  */
	struct rust_reader reader;
	VEC(struct tokio_task) tasks;
};

/* Whether the type of Tokio's thread-local CONTEXT is one that this reader knows. */
bool tokio_is_context(struct rust_type *type);
/* The OwnedTasks of the runtime that a thread's CONTEXT is in, if any. */
struct rust_value tokio_find_tasks(struct tokio_sample *sample, struct rust_value context);
void tokio_list_tasks(struct tokio_sample *sample, struct rust_value owned);
/* Counts those that have been listed, and frees the list. */
void tokio_count_tasks(struct tokio_sample *sample, struct task_census *census,
		       struct busy_tasks *busy);
