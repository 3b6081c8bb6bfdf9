/* Other processes, through pid descriptors and /proc. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/option.h"
#include "base/vec.h"

struct pid_fds {
	int *items;
	size_t count;
	size_t capacity;
};

/* A descriptor that is readable once the process has exited, or -1 with errno set. */
int process_open(pid_t pid);
/* False once it has exited, even if it has not been reaped. */
bool process_is_running(pid_t pid);
void process_signal(int pid_fd, int number);
/* Appends the id of every process. */
void process_list(struct ids *pids);
/* These list and open the process and each of its descendants. */
void process_list_family(pid_t pid, struct ids *family);
void process_open_family(pid_t pid, struct pid_fds *family);

/* Lets hookline open as many files as it may. A child calls the second before its exec. */
void process_raise_file_limit(void);
void process_restore_file_limit(void);

/* In a new PID namespace that has not mounted its own /proc, the ids there are someone else's. */
bool proc_is_ours(void);
/* A number from /proc/ID/status, such as "Tgid", or -1. */
long process_status_number(pid_t id, const char *field);
