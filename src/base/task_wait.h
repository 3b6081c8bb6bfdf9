/* What a parked task waits for. A task is a goroutine, or a task of asyncio or Tokio. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Traces store these numbers. */
enum task_wait {
	TASK_NOT_PARKED,
	TASK_WAITS_OTHER,
	TASK_WAITS_MUTEX,
	TASK_WAITS_SEMAPHORE,
	TASK_WAITS_POOL,    /* for a connection */
	TASK_WAITS_SEND,    /* for room in a channel or queue */
	TASK_WAITS_RECEIVE, /* for an item from one */
	TASK_WAITS_SELECT,
	TASK_WAITS_CONDITION,
	TASK_WAITS_JOIN, /* for other tasks to finish */
	TASK_WAITS_TIMER,
	TASK_WAITS_IO,
	TASK_WAITS_UNSEEN, /* stands for all the tasks of a process whose tasks cannot be read */
	TASK_WAITS_COLLECTOR,
	TASK_WAITS,
};

/* Whether the task has work to do, and other tasks keep it from going on. */
static inline bool task_wait_is_hold_up(enum task_wait wait)
{
	return wait >= TASK_WAITS_MUTEX && wait <= TASK_WAITS_SEND;
}

/* How a task is parked. In a trace its stack follows, packed as base/stack.h does it. */
struct parked_record {
	uint8_t wait;	    /* enum task_wait */
	uint8_t is_serving; /* it is inside a server's call of a request's handler */
	uint16_t unused;
};
