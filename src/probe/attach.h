/*
 * Attaches loaded BPF programs to probes. An attachment is a descriptor, so it goes when hookline
 * does, however it dies. The functions return 0, or -1 with the errno in err->code.
 */
#pragma once

#include <linux/perf_event.h>
#include <sys/types.h>

#include "base/vec.h"

/* A zeroed one is empty. */
struct attachments {
	VEC(int) fds;
	bool has_user_probes;
	bool is_closed;
};

/* The expected_attach_type of a program that is attached with is_multi. */
enum { ATTACH_MULTI_KPROBE = 42, ATTACH_MULTI_UPROBE = 48 };

/* Whether one link can hold many probes, which is far quicker to attach and to remove. */
bool attach_has_multi_kprobe(void);
bool attach_has_multi_uprobe(void);
bool attach_has_kprobe(void);
/* Whether this thread may attach single uprobes. Some kernels ask CAP_SYS_ADMIN for that. */
bool attach_may_uprobe(void);

/* A cookie is what bpf_get_attach_cookie() returns. Leave it 0 on a kernel without that helper. */
struct probe_site {
	const char *function; /* of a kprobe; with NULL, the offset is its address */
	uint64_t offset;      /* in the kernel function, or in the uprobe's file */
	uint64_t semaphore;   /* the file offset of a USDT probe's counter, or 0 */
	uint64_t cookie;
};

struct probe_sites {
	const struct probe_site *items;
	size_t count;
	const char *path; /* the file, for uprobes; NULL for kprobes */
	pid_t pid;	  /* the one process that uprobes are for, or 0 for all */
	bool is_return;	  /* for kprobes: uprobes.h says why not for uprobes */
	bool is_multi;	  /* kprobes must then have no offset */
};

int attach_probes(struct attachments *attachments, int program_fd, const struct probe_sites *sites,
		  struct error *err);

/* A classic tracepoint, by the id in its tracefs folder. */
int attach_tracepoint(struct attachments *attachments, int program_fd, uint32_t id, uint64_t cookie,
		      struct error *err);

/* A raw tracepoint; or, with a NULL name, the function that an fentry program was loaded for. */
int attach_raw(struct attachments *attachments, int program_fd, const char *name,
	       struct error *err);

/* A sampling event, on every CPU that is online. */
int attach_sampler(struct attachments *attachments, int program_fd,
		   const struct perf_event_attr *attr, struct error *err);

/* The same, on each thread of a process and on all that they start. */
int attach_sampler_to(struct attachments *attachments, int program_fd,
		      const struct perf_event_attr *attr, pid_t pid, struct error *err);

/*
 * Returns promptly. The kernel takes tens of milliseconds to remove each single probe, one at a
 * time, so more than a few are left to a process that does only that: until it is done, their
 * programs still run. Any thread may call it, and what is attached afterwards is removed at once.
 */
void attachments_close(struct attachments *attachments);
/*
 * For programs that have been switched off. It waits for none. With user probes, which change the
 * target's code and semaphores, it is attachments_close(), and so waits only if they are few.
 */
void attachments_hand_over(struct attachments *attachments);
