/*
 * A payload that is put together bit by bit, one per CPU. The functions that fill it are global, so
 * that the verifier checks each once instead of at every call.
 */
#pragma once

#include "bpf/args.h"
#include "bpf/ring.h"

enum { DRAFT_BYTES = RECORD_MAX_BYTES - 16 };

struct draft {
	__u64 used_bytes;
	__u64 values[8]; /* by what a step takes them from: arguments, the result, nowhere */
	__u32 word_bytes;
	bool has_missed; /* some memory was not resident */
	/* The verifier cannot see that offset and length are never both large. */
	__u8 bytes[3 * RECORD_MAX_BYTES] __attribute__((aligned(8)));
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct draft);
} drafts SEC(".maps");

static __always_inline struct draft *this_draft(void)
{
	return bpf_map_lookup_elem(&drafts, &(__u32){0});
}

/* An offset or length within a draft, in a form whose bounds the verifier knows. */
static __always_inline __u64 bounded(__u64 size_bytes)
{
	asm volatile("" : "+r"(size_bytes));
	return size_bytes & (RECORD_MAX_BYTES - 1);
}

static __always_inline __u64 least(__u64 left, __u64 right)
{
	return left < right ? left : right;
}

struct bpf_subprog_info {
	bool might_sleep : 1;
} RELOCATED;

/*
 * Keeps other threads off this CPU's draft. The verifiers that refuse global functions under pin()
 * belong to kernels that never preempt these hooks.
 */
static __always_inline void hold_draft(void)
{
	if (bpf_core_field_exists(((struct bpf_subprog_info *)0)->might_sleep))
		pin();
}

static __always_inline void release_draft(void)
{
	if (bpf_core_field_exists(((struct bpf_subprog_info *)0)->might_sleep))
		unpin();
}

static __always_inline void emit_draft(struct cpu_page *page, const struct draft *draft, __u64 kind,
				       __u64 a)
{
	pin();
	emit_payload(page, kind, a, draft->bytes, bounded(draft->used_bytes));
	unpin();
}

/* Fills in the arguments. The registers still hold them when the call returns. */
static __always_inline void read_arguments(struct draft *draft, const struct pt_regs *regs,
					   __u32 id)
{
	draft->word_bytes = id & SYSCALL_COMPAT ? 4 : 8;
#pragma unroll
	for (int i = 0; i < CALL_ARGS; i++)
		draft->values[i] = argument(regs, id, i);
}

/* The word at an address of the traced thread, or 0. */
static __always_inline __u64 user_word(struct draft *draft, __u64 address)
{
	__u64 word = 0;

	if (bpf_probe_read_user(&word, draft->word_bytes == 4 ? 4 : 8, (void *)address))
		draft->has_missed = true;
	return word;
}

/* Returns the length with its NUL. Older kernels give 0 for an empty string, and not 1. */
static __always_inline long user_string(void *to, __u64 room_bytes, __u64 address)
{
	long length = bpf_probe_read_user_str(to, room_bytes, (void *)address);

	return length == 0 && room_bytes ? 1 : length;
}
