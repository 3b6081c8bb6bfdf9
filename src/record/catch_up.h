/*
 * Decides when a draining thread and the main thread run at real-time priority. A nice value counts
 * only within a cgroup or a session, so among many busy ones hookline would get too little CPU.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* A thread is behind once a ring is a quarter full. */
enum { BEHIND_PART = 4 };

/* One for each draining thread. A zeroed one is not catching up. */
struct catch_up {
	bool is_on;
	unsigned threads;    /* in the pipeline when this round began */
	double unread_share; /* then */
	uint64_t until_ns;   /* the end of this round, or the earliest start of the next */
};

/* Call these from the draining thread. The share is of the fullest ring. is_done: all are empty. */
void catch_up_update(struct catch_up *catch_up, double unread_share, bool is_done);
void catch_up_stop(struct catch_up *catch_up);
