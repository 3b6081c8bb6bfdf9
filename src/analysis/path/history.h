/* The first pass of `path`: who woke whom, and who worked on which request. */
#pragma once

#include "analysis/analysis.h"
#include "base/spill.h"

/* A thread. It lasts as long as the history. */
struct thread_history {
	uint32_t first_tid; /* what both passes know it by: an exec can change its id */
	uint32_t tid;
	uint32_t pid;
	char comm[COMM_BYTES];
	bool was_selected;
	bool has_exited_alone; /* and not with its whole process */
	uint64_t start_ns;
	uint64_t end_ns;
	uint64_t cpu_ns;
	uint64_t exit_ns; /* when it began to exit, or 0 */
	uint64_t last_wait;
	uint64_t served_ns; /* when it last put a request down */
};

/* How a wait that leads to no traced thread ended. Equal ones are equal pointers. */
struct ending {
	const char *caller; /* the program's function that waited, or NULL */
	char waker_comm[COMM_BYTES];
	uint32_t context; /* enum waker_context */
	uint32_t is_cut;
};

/* The blocked part of a wait. A thread's birth is one from time 0, which its parent ends. */
struct past_wait {
	uint64_t start_ns;
	uint64_t ready_ns;
	uint64_t sent_ns;  /* by a waker on another host, or 0 */
	uint64_t previous; /* the same thread's */
	const struct thread_history *waker;
	uint64_t waker_wait; /* no earlier than the waker's last before ready_ns */
	const struct ending *ending;
	uint32_t reason;
	uint16_t is_idle;   /* an event loop had nothing to do */
	uint16_t is_parked; /* it, or any thread that waits for a job */
};

struct past_stint {
	const struct thread_history *owner;
	uint64_t start_ns;
	uint64_t end_ns;
	uint64_t last_wait;
	uint64_t previous;  /* on the same request */
	uint64_t served_ns; /* the thread's, before this */
};

/* A wait of a request's task, as the model has found it. */
struct parked_time {
	const char *text; /* "for a mutex in main.pay" */
	uint64_t total_ns;
};

enum { KEPT_PARKED_TIMES = 3 };

/* What is kept of a request, which outlasts the model of the first pass. */
struct past_request {
	uint64_t id;
	uint64_t start_ns;
	uint64_t read_ns;
	uint64_t first_byte_ns;
	uint64_t end_ns;
	const char *name;
	const char *service;
	uint32_t pid;
	bool is_marked;
	bool is_overlapped;
	uint64_t last_stint;
	struct parked_time parked[KEPT_PARKED_TIMES]; /* the longest, first to last */
};

struct unended_request {
	uint64_t last_stint;
	bool is_selected; /* a thread that has worked on it is */
};

struct history {
	const struct query *query;
	struct map threads;		     /* by serial */
	VEC(struct thread_history *) living; /* by the thread's index */
	struct spill waits;
	struct spill stints;
	struct spill requests;		     /* those that are whole and selected */
	VEC(struct unended_request) unended; /* by the request's index */
	struct hist latency;
	struct hist first_byte;
	struct hist unread;
	uint64_t marked_requests;
	uint64_t cut_requests;
	uint64_t overlapped_requests;
	struct dict endings;
	struct dict names;
};

void history_init(struct history *history, const struct query *query);
void history_free(struct history *history);

void history_add_span(struct history *history, const struct span *span);
void history_add_wait(struct history *history, const struct wait *wait);
void history_add_stint(struct history *history, const struct stint *stint);
void history_add_request(struct history *history, const struct request *request);
void history_end_thread(struct history *history, const struct thread *thread);

static inline uint64_t request_duration_ns(const struct past_request *request)
{
	return request->end_ns - request->start_ns;
}
