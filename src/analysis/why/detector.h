/* A detector looks for one cause of slowness. Each is one file and a row in why.c. */
#pragma once

#include "analysis/why/finding.h"
#include "analysis/why/phrases.h"
#include "analysis/why/thresholds.h"
#include "model/sockets.h"

/* A detector's state begins with this, which is filled in. */
struct detection {
	struct why_context *context;
	size_t record_offset; /* in words */
};

#define BIT(number) (1U << (number))

/* Any function but report may be NULL. They are told only of selected threads. */
struct detector {
	size_t state_bytes;
	size_t record_bytes; /* for each thread, zeroed at first */
	/* The calls that on_call gets: bits of enum syscall_role, and any of enum syscall_trait. */
	uint32_t roles;
	uint32_t traits;
	void (*on_call)(void *state, struct thread_totals *totals, const struct call *call);
	/* Every wait. It comes before the call that it was in. */
	void (*on_wait)(void *state, struct thread_totals *totals, const struct wait *wait);
	/* An interrupt that is not the thread's own work. */
	void (*on_interrupt)(void *state, struct thread_totals *totals, const struct span *span);
	void (*on_fault)(void *state, struct thread_totals *totals, const struct fault *fault);
	void (*on_lock)(void *state, struct thread_totals *totals, const struct lock_wait *lock);
	void (*on_steal)(void *state, struct thread_totals *totals, const struct steal *steal);
	void (*on_sample)(void *state, struct thread_totals *totals, const struct sample *sample);
	void (*on_fault_sample)(void *state, struct thread_totals *totals,
				const struct sample *sample);
	void (*on_stint)(void *state, struct thread_totals *totals, const struct stint *stint);
	void (*on_resident)(void *state, const struct event *event); /* anyone's */
	/* The begin or end of a memory stall. */
	void (*on_stall)(void *state, struct thread_totals *totals, const struct event *event);
	/* The thread is the socket's owner, or NULL if that thread has ended or is not traced. */
	void (*on_connection)(void *state, struct thread_totals *totals,
			      const struct socket *socket);
	void (*on_retransmit)(void *state, struct thread_totals *totals,
			      const struct retransmit *retransmit);
	void (*on_transfer)(void *state, struct thread_totals *totals,
			    const struct socket_transfer *transfer);
	void (*on_block_request)(void *state, const struct block_request *request);
	void (*on_pause)(void *state, const struct pause *pause);
	void (*on_slice)(void *state, const struct slice *slice); /* anyone's */
	void (*report)(void *state);
	void (*release_record)(void *record);
	void (*release)(void *state);
};

/* The detector's record for a thread. An ended thread's lasts until another's is asked for. */
static inline void *record_of(const void *state, struct thread_totals *totals)
{
	const struct detection *detection = state;

	if (totals->is_packed)
		context_unpack(detection->context, totals);
	return totals->records + detection->record_offset;
}

extern const struct detector locks_detector;
extern const struct detector kernel_locks_detector;
extern const struct detector cpu_contention_detector;
extern const struct detector cpu_throttling_detector;
extern const struct detector cpu_steal_detector;
extern const struct detector stopped_detector;
extern const struct detector gc_pause_detector;
extern const struct detector churn_detector;
extern const struct detector retransmits_detector;
extern const struct detector small_io_detector;
extern const struct detector disk_detector;
extern const struct detector memory_detector;
extern const struct detector memory_growth_detector;
extern const struct detector event_loop_detector;
extern const struct detector interrupts_detector;
extern const struct detector switches_detector;
extern const struct detector cpu_bound_detector;
