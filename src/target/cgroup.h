/* Cgroups of version 2, by their paths. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"
#include "base/option.h"

/* Fails on a machine that has only cgroups of version 1. what needs them, such as "--container". */
int cgroup_require_version_2(const char *what, struct error *err);
/* Whether the controllers are in version 1, beside a version 2 that has none. */
bool cgroup_is_hybrid(void);

/*
 * The thread's cgroup, as a path from the top of the hierarchy that is mounted, for the caller to
 * free. NULL if unknown.
 */
char *cgroup_of_thread(pid_t tid);
/* The folder of the cgroup with that path, for the caller to free. NULL if it is not mounted. */
char *cgroup_folder(const char *path);
/* The tightest cpu.max of the cgroup and those above it, for the caller to free, or NULL. */
char *cgroup_cpu_quota(const char *path);
/* The id of a v2 cgroup, given as a folder or as a path within the hierarchy. */
int cgroup_find(const char *path, uint64_t *id, struct error *err);
/* The path within the hierarchy of the cgroup with that id, for the caller to free, or NULL. */
char *cgroup_path_of(uint64_t id);
/* Appends the ids of the processes in it and below it. */
void cgroup_list_processes(const char *path, struct ids *pids);
/* A descriptor of its folder, or -1. */
int cgroup_open(const char *path, struct error *err);
