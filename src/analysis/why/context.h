/* What the detectors of `why` share: each thread's totals, and its waits sorted by their cause. */
#pragma once

#include "analysis/account.h"

/* A process. It outlives its threads. */
struct process_state {
	uint64_t first_seen_ns;
	/* When a thread last ended a wait for something outside the process to do. */
	uint64_t input_wait_end_ns;
	bool is_growing; /* a finding says so, which explains its minor faults */
	bool is_go;	 /* as in struct process */
};

/* A thread. It outlives the thread. */
struct thread_totals {
	struct thread_row row;
	uint64_t *records; /* the detectors', packed once the thread has ended */
	struct account account;
	struct process_state *process;
	uint64_t start_ns; /* of its first span */
	uint64_t blocked_ns[CAUSES];
	uint64_t interrupted_ns;	   /* by interrupts that are not its own work */
	uint64_t reclaim_ns;		   /* on a CPU, reclaiming or compacting memory */
	uint64_t explained_ns;		   /* CPU time that a finding has accounted for */
	const struct stack *sampled_stack; /* the latest */
	uint64_t sampled_ns;
	bool is_packed;
	bool runs_event_loop;
	bool is_housekeeping; /* as in struct thread: nothing that it bears is a finding */
	bool serves;	      /* it has worked on a request */
	bool is_session;      /* of a database, which has one client whatever it polls with */
};

struct why_context {
	const struct query *query;
	struct thread_rows threads;
	size_t record_words;		/* of all the detectors */
	struct thread_totals *unpacked; /* the one ended thread whose records are not packed */
	struct map processes;		/* by the process's serial */
	struct request_causes *request_causes;
	struct result *result;	/* while reporting */
	struct table *withheld; /* findings that another explains, or that delay no request */
	struct table *findings;
};

void context_start(struct why_context *context, const struct query *query);
void context_free(struct why_context *context);
struct thread_totals *context_add_thread(struct why_context *context, const struct thread *thread)
	NEVER_NULL;
/* Returns NULL unless the thread is alive and selected. */
struct thread_totals *context_find_thread(struct why_context *context, const struct who *who);
void context_end_thread(struct why_context *context, const struct thread *thread);
/* Packs the records of the last thread that it was called for. */
void context_unpack(struct why_context *context, struct thread_totals *totals);

static inline struct thread_totals *context_thread(struct why_context *context,
						   const struct thread *thread)
{
	struct thread_rows *rows = &context->threads;

	if (thread->index < rows->live.count && rows->live.items[thread->index])
		return (struct thread_totals *)rows->live.items[thread->index];
	return context_add_thread(context, thread);
}

#define for_each_thread(totals, context)                                                           \
	for (size_t index_ = 0; index_ < (context)->threads.all.count; index_++)                   \
		for (struct thread_totals * (totals) =                                             \
			     (void *)(context)->threads.all.items[index_];                         \
		     (totals); (totals) = NULL)

/* Running, or held up. Not idle, asleep or waiting for others. */
uint64_t thread_active_ns(const struct thread_totals *totals);
/* The stack that it was last sampled in, if that was since then; else NULL. */
const struct stack *thread_stack_since(const struct thread_totals *totals, uint64_t since_ns);

/* The syscall's name, "a page fault" or "the kernel". */
struct label context_place(const struct why_context *context, int syscall, bool is_in_fault);
