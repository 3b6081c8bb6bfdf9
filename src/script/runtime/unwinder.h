/*
 * The kernel side of a ustack that needs no frame pointers: the recorder's code for taking stacks,
 * as functions that follow a script's own in its programs. See bpf/script_stacks.bpf.c.
 */
#pragma once

#include <bpf/bpf.h>

#include "base/vec.h"
#include "bpf/shared_script_stacks.h"

/* A program as the kernel takes it. */
struct linked_code {
	VEC(struct bpf_insn) insns;
	VEC(struct bpf_func_info) functions;
};

/* A zeroed one may be closed. */
struct unwinder {
	struct bpf_object *object;
	struct linked_code library;
	struct ring_buffer *ring;
	struct pattern_table *patterns;
};

/* on_stack gets each struct raw_stack that the ring is consumed of. */
int unwinder_open(struct unwinder *unwinder, int (*on_stack)(void *, void *, size_t), void *context,
		  struct error *err);
void unwinder_close(struct unwinder *unwinder);

/* If the code calls the unwinder, appends that, and returns the BTF that now describes it. Else -1.
 */
int unwinder_link(const struct unwinder *unwinder, struct linked_code *code);

/* How many stacks were left to frame pointers for want of room. */
uint64_t unwinder_refusals(const struct unwinder *unwinder);
