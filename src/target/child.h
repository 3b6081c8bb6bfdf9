/* A command that hookline starts. It waits just before its exec, so that hooks can attach. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "target/family.h"
#include "target/user.h"

/* A zeroed one is no child. */
struct child {
	pid_t pid;
	int pid_fd;	   /* readable once it has exited */
	int gate_fd;	   /* until it is released */
	char *path;	   /* of the program */
	uint64_t *exec_ns; /* shared with it: when it called exec */
	struct family family;
};

/* Finds the program on the PATH and forks. output_fd, unless -1, becomes its standard output. */
int child_hold(struct child *child, char *const *argv, const struct user *account, int output_fd,
	       struct error *err);
/* Lets it exec, and fails if that does. */
int child_release(struct child *child, struct error *err);

/* Whether it has been released and has not exited. */
bool child_is_running(const struct child *child);
/* Of a child that has exited: its status as a shell gives it, and the signal that killed it or 0.
 */
int child_status(const struct child *child);
int child_signal(const struct child *child);

/* Sends SIGTERM to a running child and its descendants, once. */
void child_ask_to_end(struct child *child);
/* Ends it as family_end() does if it is still running, and reaps it. */
void child_end(struct child *child);
