/* Other processes, through pid descriptors and /proc. */
#pragma once

#include <sys/types.h>

#include "base/vec.h"

struct pid_fds {
	int *items;
	size_t count;
	size_t capacity;
};

/* A descriptor that is readable once the process has exited, or -1 with errno set. */
int process_open(pid_t pid);
void process_signal(int pid_fd, int number);
/* Opens the process and each of its descendants. */
void process_open_family(pid_t pid, struct pid_fds *family);

/* A number from /proc/ID/status, such as "Tgid", or -1. */
long process_status_number(pid_t id, const char *field);

/* The thread's cgroup v2 path, as in /proc/TID/cgroup, for the caller to free. NULL if unknown. */
char *process_cgroup(pid_t tid);
/* The id of a v2 cgroup, given as a folder or as a path within the hierarchy. */
int cgroup_find(const char *path, uint64_t *id, struct error *err);
/* A descriptor of its folder, or -1. */
int cgroup_open(const char *path, struct error *err);
