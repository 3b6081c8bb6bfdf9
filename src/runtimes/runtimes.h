/* Finds the languages' runtimes in processes, and names stacks with their help. */
#pragma once

#include "runtimes/runtime.h"

struct runtimes;
struct session;

/* Before the recorder's BPF object is loaded. */
void runtimes_size_maps(struct bpf_object *programs);

/* It borrows its arguments. programs is the recorder's loaded BPF object. */
struct runtimes *runtimes_create(struct symbolizer *symbolizer, struct bpf_object *programs,
				 struct strings *warnings) NEVER_NULL;
void runtimes_destroy(struct runtimes *runtimes);

/* Looks at a program or script that is about to run, so that its first stacks have their frames. */
void runtimes_expect(struct runtimes *runtimes, const char *path);
/* The same for a running process, whose mappings would otherwise be told of a moment too late. */
void runtimes_meet(struct runtimes *runtimes, pid_t pid);
/* Both, for a session's command and for the processes of its target. */
void runtimes_find(struct runtimes *runtimes, const struct session *session);

/* Call these just after their namesakes in symbolizer.h. An exec is a forget. With NULL they do
 * nothing. */
void runtimes_map(struct runtimes *runtimes, pid_t pid, const struct mapping *mapping);
void runtimes_fork(struct runtimes *runtimes, pid_t parent, pid_t child);
void runtimes_forget(struct runtimes *runtimes, pid_t pid);

/* Unwinds, and appends the named frames to a packed stack, with "[truncated]" last if it is. */
void runtimes_pack(struct runtimes *runtimes, const struct raw_stack *raw,
		   const struct user_context *context, struct bytes *packed);

struct runtime_pids {
	pid_t *items;
	size_t count;
	size_t capacity;
};

/* The processes whose runtimes may have tasks. The caller frees the list. */
struct runtime_pids runtimes_with_tasks(const struct runtimes *runtimes);
/* For one of those. */
void runtimes_sample_tasks(struct runtimes *runtimes, pid_t pid, struct task_census *census);
void runtimes_read_pauses(struct runtimes *runtimes, pid_t pid, uint64_t since_ns,
			  struct runtime_pauses *pauses);
