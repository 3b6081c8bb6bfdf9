/* The inside of the metrics: metrics.c counts, and metrics_report.c names the counts. */
#pragma once

#include "analysis/watch/metrics.h"

enum group_count {
	COUNT_STATE_NS,
	COUNT_BLOCKED_NS = COUNT_STATE_NS + THREAD_STATES,
	COUNT_THROTTLED_NS = COUNT_BLOCKED_NS + REASONS,
	COUNT_CONTENDED_NS,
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

/* Each is NULL where it does not apply. */
struct container_labels {
	char *pod_namespace;
	char *pod;
	char *container;
};

struct group {
	char *name;
	struct container_labels labels;
	struct map endpoints; /* their timings, by the endpoint's index */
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

/* What was found out about a cgroup's container. */
struct cgroup_container {
	char *name; /* NULL if it has none */
	uint64_t first_ns;
	uint64_t retry_ns; /* when to look again for a name, or 0 */
};

struct idle_time {
	uint64_t start_ns;
	uint64_t end_ns;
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
	VEC(struct membership) members;	 /* by the thread's index */
	struct map containers;		 /* struct cgroup_container, by the cgroup's id */
	VEC(struct idle_time) last_idle; /* by CPU */
	struct hist waits[REASONS];
	struct hist uring;
	struct dict calls; /* struct call_timing, by name */
	struct call_timing *calls_by_id[SYSCALL_IDS];
	/* struct call_timing, by the labels namespace, container, service and endpoint, with NULs
	 * between. */
	struct dict endpoints;
	struct dict disks; /* struct disk_timing, by name */
};

/* metrics_groups.c: which group each thread counts in. */
#define REST_NAME "[other]"

struct group *group_named(struct metrics *self, const char *raw_name);
struct group *group_of(struct metrics *self, const struct thread *thread);
struct group *group_of_owner(struct metrics *self, const struct who *who);
void group_leave(struct metrics *self, struct membership *member);
/* About once a second: forgets the groups that have died out, and looks for names that are late. */
void groups_update(struct metrics *self);
void groups_free(struct metrics *self);

void metrics_report(void *state, struct result *result);
