/* The inside of the metrics: metrics.c counts, and metrics_report.c names what was counted. */
#pragma once

#include "analysis/watch/metrics.h"

enum group_count {
	COUNT_STATE_NS,
	COUNT_BLOCKED_NS = COUNT_STATE_NS + THREAD_STATES,
	COUNT_THROTTLED_NS = COUNT_BLOCKED_NS + REASONS,
	COUNT_STOLEN_NS,
	COUNT_VOLUNTARY,
	COUNT_INVOLUNTARY,
	COUNT_SYSCALLS,
	COUNT_MINOR_FAULTS,
	COUNT_MAJOR_FAULTS,
	COUNT_EXECS,
	COUNT_SENT_BYTES,
	COUNT_RECEIVED_BYTES,
	COUNT_RETRANSMITS,
	COUNT_THREADS, /* that live now */
	COUNTS,
};

enum timing { TIMING_RUNQUEUE, TIMING_SLICE, TIMING_REQUEST, TIMING_CONNECTION, TIMINGS };

struct group {
	char *name;
	uint64_t used_ns;
	uint64_t counts[COUNTS];
	struct hist timings[TIMINGS];
};

/* A thread's group, and what it was chosen by. */
struct membership {
	struct group *group;
	uint64_t key[2];
};

/* Of a syscall, or of an endpoint. */
struct call_timing {
	struct hist latency;
	uint64_t errors;
	uint64_t followed; /* of an endpoint's requests */
};

struct disk_timing {
	struct hist latencies[3]; /* reads, writes and the rest */
};

struct metrics {
	const struct query *query;
	const struct model *model;
	struct metrics_settings settings;
	uint64_t expired_ns; /* when groups that had died out were last dropped */
	struct map groups;   /* by the hash of the name */
	struct group *rest;
	VEC(struct membership) members; /* by the thread's index */
	struct hist waits[REASONS];
	struct hist uring;
	struct dict calls; /* struct call_timing, by name */
	struct call_timing *calls_by_id[SYSCALL_IDS];
	/* struct call_timing, by the service's name, a NUL and the endpoint's. */
	struct dict endpoints;
	VEC(struct call_timing *) endpoints_by_index;
	struct dict disks; /* struct disk_timing, by name */
};

void metrics_report(void *state, struct result *result);
