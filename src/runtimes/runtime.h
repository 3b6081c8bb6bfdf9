/*
 * What hookline needs from a language's runtime in order to name its frames. Each runtime is a
 * folder here with one `struct language`, and a row in the table in runtimes.c. All of it runs on
 * the thread that names stacks, some tens of milliseconds after each stack was taken. What the
 * named stacks mean is in stack_rules.h.
 */
#pragma once

#include <string.h>

#include "bpf/shared_stacks.h"
#include "runtimes/census.h"
#include "symbols/binary.h"
#include "symbols/unwind.h"

struct bpf_object;

/* One runtime in one process, from when its binary is mapped, or the fork, to the exec or exit. */
struct runtime_process {
	pid_t pid;
	struct binary *binary;
	uint64_t bias;		       /* what to add to an address in the binary as linked */
	void *description;	       /* what describe() made of the binary */
	struct symbolizer *symbolizer; /* for the process's other addresses */
	void *shared;		       /* shared_bytes for the whole recording, zeroed at first */
	void *state;		       /* state_bytes for this process, zeroed at first */
	struct runtimes *runtimes;
	size_t reads; /* of its memory, so far */
};

/* A stack that has been unwound. */
struct runtime_stack {
	const struct raw_stack *raw;
	const struct user_context *context;
	const struct call_chain *chain;
};

struct runtime_pause {
	uint64_t end_ns;
	uint64_t duration_ns;
	pid_t pid;
};

struct runtime_pauses {
	struct runtime_pause *items;
	size_t count;
	size_t capacity;
};

/* Only name, recognises and describe are required. */
struct language {
	const char *name;
	/* How its library's name begins, if it must be attached before a process's first stack. */
	const char *early_library;
	size_t description_bytes;
	size_t shared_bytes;
	size_t state_bytes;

	/* Before the recorder's BPF object is loaded, if stacks are to be taken. */
	void (*size_maps)(struct bpf_object *programs);
	/* Asked about every binary that is mapped, so it must be quick: see binary_export(). */
	bool (*recognises)(struct binary *binary);
	/*
	 * Fills a zeroed description with what the file tells: its version, offsets and symbols.
	 * It must not point into the binary. After a failure, as for an unknown version, the
	 * message becomes one warning and such processes keep their native frames.
	 */
	int (*describe)(struct binary *binary, void *description, struct error *err);
	/* Frees what a description has come to point to. */
	void (*forget)(void *description);
	/* Once for each binary that has been described, perhaps before any process runs it. */
	void (*prepare)(struct bpf_object *programs, void *shared, struct binary *binary,
			const void *description);

	/* The runtime may not have begun to run yet, so leave its memory until the first stack. */
	void (*attach)(struct runtime_process *process);
	/* These free what the state points to, not the state. */
	void (*detach)(struct runtime_process *process);
	void (*release)(void *shared);

	/* Asked about each frame before the usual unwinding: see struct unwind_guide. */
	enum unwind_verdict (*step)(struct runtime_process *process,
				    const struct user_context *context,
				    const struct unwind_frame *frame, struct unwind_frame *caller);
	/*
	 * Appends the frames for stack->chain->frames[index] with stack_pack_frame(): inlined calls
	 * first, or none to hide it. False if it is not the runtime's.
	 */
	bool (*pack_frame)(struct runtime_process *process, const struct runtime_stack *stack,
			   size_t index, struct bytes *packed);
	/*
	 * For a runtime whose frames BPF has collected: appends the whole stack, with
	 * runtime_pack_native() for the frames that it keeps. False if it has none to add.
	 */
	bool (*pack_stack)(struct runtime_process *process, const struct runtime_stack *stack,
			   struct bytes *packed);
	/* Is shown each stack of the process. */
	void (*see_stack)(struct runtime_process *process, const struct runtime_stack *stack);
	/* Counts the tasks that are parked now, with task_census_take(). */
	void (*sample_tasks)(struct runtime_process *process, struct task_census *census);
	/* Adds the pauses that the runtime has noted since the last call, from since_ns on. */
	void (*read_pauses)(struct runtime_process *process, uint64_t since_ns,
			    struct runtime_pauses *pauses);
};

extern const struct language go_language;
extern const struct language python_language;
extern const struct language hotspot_language;
extern const struct language tokio_language;
extern const struct language v8_language;

enum { RUNTIME_MAX_READ_BYTES = 1 << 20 };

/* Reads the process's memory while it runs on. False unless all of it was read. It is untrusted. */
bool runtime_read(struct runtime_process *process, uint64_t address, void *data, size_t size_bytes);
/* The word at that offset in a copy of the process's memory. */
static inline uint64_t copied_word(const uint8_t *copy, size_t offset)
{
	uint64_t word;

	memcpy(&word, copy + offset, sizeof(word));
	return word;
}
/* Appends the frames of one address of the chain, as any other runtime or its binary names them. */
void runtime_pack_native(struct runtime_process *process, const struct runtime_stack *stack,
			 size_t index, struct bytes *packed);
/* The same text is told only once. */
void runtime_warn(struct runtime_process *process, const char *format, ...) PRINTF_LIKE(2);
/* The recorder's loaded BPF object. */
struct bpf_object *runtime_programs(const struct runtime_process *process);

/* The address as linked of a symbol that the binary exports, or 0. size_bytes may be NULL. */
uint64_t binary_export(const struct binary *binary, const char *name, uint64_t *size_bytes);
