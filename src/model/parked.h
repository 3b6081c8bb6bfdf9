/* Parked tasks: goroutines and the tasks of asyncio and Tokio, whose waits block no thread. */
#pragma once

#include "base/task_wait.h"
#include "model/span.h"

/* The tasks that one sample of a process found at one stack. They come one after another. */
struct parked {
	const struct process *process;
	const struct stack *stack;
	uint64_t time_ns;
	uint64_t period_ns; /* the time that the sample stands for */
	uint32_t tasks;
	uint8_t wait; /* enum task_wait */
	bool is_serving;
};

/* As JSON spells them. */
extern const char *const task_wait_names[TASK_WAITS];
/* "a mutex", "room in a channel or queue". */
extern const char *const task_wait_texts[TASK_WAITS];

struct event;
struct model;

void apply_parked(struct model *model, const struct event *event);
