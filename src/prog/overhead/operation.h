/* The work that a hook is measured on, repeated and timed in a process of its own. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/vec.h"
#include "target/user.h"

/* The harness's process name, which a hook can filter on. */
#define OPERATION_COMM "hookline-op"

struct times {
	uint64_t *items; /* nanoseconds */
	size_t count;
	size_t capacity;
};

struct operation {
	const struct operation_kind *kind;
	const char *path;
	char **command; /* each run of it is one operation */
	int cpu;	/* or -1 for any */
	pid_t remover;	/* the process that removes the file, if hookline made it */
	int remover_fd;
	char *label;	     /* such as "openat /etc/passwd" */
	struct user account; /* of the harness */
	struct strings warnings;
};

/* What one or more runs of the harness found. A zeroed one is empty. */
struct outcome {
	struct times times; /* without the warm-up */
	uint64_t done;	    /* with it */
	uint64_t failed;
	int last_errno;
	int last_status; /* of a command that failed, as a shell gives it */
};

/* name is a built-in operation, unless there is a command. cpu is text, or NULL to choose. */
int operation_open(struct operation *operation, const char *name, const char *path, char **command,
		   const char *cpu, const char *run_as, struct error *err);
void operation_close(struct operation *operation);

/* Whether one operation takes long enough that a few of them make a round. */
bool operation_is_slow(const struct operation *operation);

/* A run of the harness ends at whichever of these comes first. */
struct run_limits {
	uint64_t count;
	uint64_t duration_ns; /* 0: none */
	bool keeps_times;
};

struct run {
	pid_t pid;
	int gate_fd;
	struct run_report *report;
	size_t report_bytes;
};

/* Starts the harness, which sets itself up and then waits for operation_release(). */
int operation_start(const struct operation *operation, struct run_limits limits, struct run *run,
		    struct error *err);
void operation_release(struct run *run);
/* Returns whether it has ended, after waiting for that for up to timeout_ms. */
bool operation_wait(const struct run *run, int timeout_ms);
/* Ends the run, after the operation at hand if it is still going, and adds what it found. */
int operation_finish(struct operation *operation, struct run *run, struct outcome *outcome,
		     struct error *err);

/* Adds a warning if any operation failed. */
void outcome_warn(const struct outcome *outcome, const char *name, struct strings *warnings);
