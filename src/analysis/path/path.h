/*
 * Critical paths. walk.c divides one into legs from the history alone, steps.c fills the legs with
 * the spans of a second pass, and report.c shows the outcome.
 */
#pragma once

#include "analysis/command_lines.h"
#include "analysis/path/history.h"

/* The threads that wait for one another, innermost first. Equal ones are equal pointers. */
struct chain {
	const struct chain *outer;
	char comm[COMM_BYTES];
};

enum standing {
	STANDING_ACTIVE,
	STANDING_QUEUED,  /* no thread has the request, and the next is busy */
	STANDING_PENDING, /* it awaits an event, so what its event loop does is beside the point */
};

/* A stretch of a path that lies in one thread. */
struct leg {
	uint64_t start_ns;
	uint64_t end_ns;
	uint64_t next; /* of the same thread and path */
	const struct chain *waiters;
	const struct ending *ending; /* if it is blocked, and nobody can be followed */
	uint64_t standing;	     /* enum standing */
	const char *parked;	     /* what a pending request's task waited for, or NULL */
};

/* What the summary tells apart. It has no padding, so that it can be a key. */
struct path_activity {
	char comm[COMM_BYTES]; /* empty for a request's own threads, whose names vary */
	const char *mark;
	const struct ending *ending;
	const char *parked;
	int16_t syscall;
	uint8_t state;
	uint8_t reason;
	uint16_t is_throttled;
	uint16_t standing;
};

struct path_cause {
	const struct path_activity *activity;
	uint64_t total_ns;
	uint64_t longest_ns;
	uint64_t longest_start_ns;
	const struct chain *waiters; /* during the longest */
	struct who who;		     /* during the longest */
	bool has_several_threads;
	int64_t unshown_ns; /* its time, less that of the steps which bear its name */
};

struct path_step {
	uint64_t start_ns;
	uint64_t end_ns;
	struct path_cause *cause;
	struct who who;
	bool is_merged;
};

/* The part of a thread's path that lies in the processes with one command line. */
struct path_command {
	uint64_t total_ns;
	uint64_t cpu_ns;
	/* Of the longest piece. */
	uint64_t longest_ns;
	uint64_t longest_start_ns;
	struct who who;
};

struct path {
	uint64_t start_ns;
	uint64_t end_ns;
	const struct thread_history *owner; /* for a thread's path */
	struct past_request past;	    /* for a request's */
	struct map first_legs;		    /* by first_tid: a uint64_t */
	struct dict causes;		    /* by activity */
	struct map commands;		    /* struct path_command, by the address of its line */
	VEC(struct path_step) steps;
	/* steps.c's own. */
	uint64_t grain_ns;
	struct path_cause *recent[16]; /* spares most spans the look-up */
	struct map marks;	       /* the set of those that its causes name */
	struct map early;	       /* steps that came before their turn, by start_ns */
	struct path_step run;
	struct path_step crumbs;
};

struct paths {
	struct history history;
	struct spill legs;
	struct dict chains;
	struct path thread;
	VEC(struct path) slowest;
	struct path median;
	struct strings warnings;
	bool has_other_marks;		    /* some spans go by "(other)" */
	struct command_lines command_lines; /* of the second pass */
	/* steps.c's own. */
	struct map lanes;	   /* by first_tid */
	VEC(struct lane *) living; /* by the thread's index */
};

/* walk.c. Each takes a path that has its times, and its owner or its request. */
void path_walk_thread(struct paths *paths, struct path *path);
void path_walk_request(struct paths *paths, struct path *path);

/* steps.c. The path must not move once it is prepared. */
void path_prepare_steps(struct paths *paths, struct path *path);
void paths_add_span(struct paths *paths, const struct span *span);
void paths_end_thread(struct paths *paths, const struct thread *thread);
void path_finish_steps(struct path *path);
void path_free(struct path *path);
void paths_free_lanes(struct paths *paths);

/* report.c */
void paths_report_thread(const struct paths *paths, bool is_shown, struct result *result);
void paths_report_requests(const struct paths *paths, struct result *result);

/* words.c. The caller frees each text. */
char *activity_text(const struct path_activity *activity, enum architecture architecture)
	NEVER_NULL;
/* Of steps in which one thread runs or could run. */
char *stretch_text(const struct path_step *first, const struct path_step *last) NEVER_NULL;
char *cause_thread_text(const struct path_cause *cause) NEVER_NULL;
char *chain_text(const struct chain *chain) NEVER_NULL;
/* "81% blocked in sleep, 15% on a CPU, 4% waiting for a CPU" */
char *path_shares_text(const struct path *path) NEVER_NULL;
