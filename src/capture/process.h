/* Other processes, through pid descriptors and /proc. */
#pragma once

#include <stdbool.h>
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

/* In a new PID namespace that has not mounted its own /proc, the ids there are someone else's. */
bool proc_is_ours(void);
/* A number from /proc/ID/status, such as "Tgid", or -1. */
long process_status_number(pid_t id, const char *field);

/* The thread's cgroup v2 path, as in /proc/TID/cgroup, for the caller to free. NULL if unknown. */
char *process_cgroup(pid_t tid);
/* The folder of the cgroup with that path, for the caller to free. NULL if it is not mounted. */
char *cgroup_folder(const char *path);
/* The tightest cpu.max of the cgroup and those above it, for the caller to free, or NULL. */
char *cgroup_cpu_quota(const char *path);
/* The id of a v2 cgroup, given as a folder or as a path within the hierarchy. */
int cgroup_find(const char *path, uint64_t *id, struct error *err);
/* A descriptor of its folder, or -1. */
int cgroup_open(const char *path, struct error *err);
