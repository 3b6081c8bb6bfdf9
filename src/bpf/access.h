/*
 * Reaching the kernel's memory. The recorder is built twice. The usual build has typed pointers,
 * whose fields are plain loads. The LEGACY build is for kernels without them, and calls a helper
 * for each field. So a field of the kernel's is never read with a bare "->".
 */
#pragma once

#include "bpf/kernel.h"
#include "bpf/shared.h"

/* Not inlined, and so checked by the verifier once instead of at every call. */
#define GLOBAL_FUNCTION __attribute__((noinline)) int

const volatile struct recorder_config config SEC(".rodata.config");

/* hookline itself, as identify_self finds it. */
struct {
	struct pid_namespace *pid_namespace;
	__u32 level;
	int tgid;
	__u64 regs_offset; /* from the start of a thread's kernel stack; for the LEGACY build */
} self;

/* The pointer is evaluated apart: BPF_CORE_READ would take every field in it for the kernel's. */
#define PROBE(pointer, ...)                                                                        \
	({                                                                                         \
		__auto_type base_ = (pointer);                                                     \
		BPF_CORE_READ(base_, __VA_ARGS__);                                                 \
	})

/* A field that is a pointer, as a bare address: a global function takes no typed one. */
#define POINTER(base, field) pointer_at((const void *)(base) + bpf_core_field_offset((base)->field))

#ifdef LEGACY

#define TYPED_HOOK(tracepoint) SEC("raw_tp")
#define READ(pointer, ...) PROBE(pointer, __VA_ARGS__)
#define READ_BITS(pointer, field) BPF_CORE_READ_BITFIELD_PROBED(pointer, field)
#define TYPED(type, address) ((type *)(address))
#define FIELD(pointer, field) PROBE(pointer, field)

static __always_inline __u64 read_word(const __u64 *address)
{
	__u64 word;

	bpf_probe_read_kernel(&word, sizeof(word), address);
	return word;
}

static __always_inline void *pointer_at(const void *address)
{
	return (void *)read_word(address);
}

static __always_inline struct task_struct *current_task(void)
{
	return (struct task_struct *)bpf_get_current_task();
}

static __always_inline const struct pt_regs *user_regs(struct task_struct *task)
{
	return READ(task, stack) + self.regs_offset;
}

#else

#define FOLLOW_1(pointer, a) (pointer)->a
#define FOLLOW_2(pointer, a, b) (pointer)->a->b
#define FOLLOW_3(pointer, a, b, c) (pointer)->a->b->c
#define FOLLOW_4(pointer, a, b, c, d) (pointer)->a->b->c->d
#define FOLLOWER(a, b, c, d, name, ...) name

/* A program whose arguments are typed pointers. */
#define TYPED_HOOK(tracepoint) SEC("tp_btf/" tracepoint)
/* READ(task, mm, arg_start) is task->mm->arg_start. */
#define READ(pointer, ...)                                                                         \
	(FOLLOWER(__VA_ARGS__, FOLLOW_4, FOLLOW_3, FOLLOW_2, FOLLOW_1)(pointer, __VA_ARGS__))
#define READ_BITS(pointer, field) BPF_CORE_READ_BITFIELD(pointer, field)

/* Only newer kernels can give a bare address a type. FIELD reads from what TYPED returns. */
#define TYPED(type, address)                                                                       \
	(config.can_cast ? (type *)read_only_cast(address, bpf_core_type_id_kernel(type))          \
			 : (type *)(address))
#define FIELD(pointer, field) (config.can_cast ? (pointer)->field : PROBE(pointer, field))

static __always_inline __u64 read_word(const __u64 *address)
{
	return *address;
}

/* A pointer that has no type. Any struct that begins with a word lets a plain load fetch it. */
static __always_inline void *pointer_at(const void *address)
{
	__u64 word = 0;

	if (config.can_cast)
		return (void *)TYPED(struct rb_node, address)->__rb_parent_color;
	bpf_probe_read_kernel(&word, sizeof(word), address);
	return (void *)word;
}

static __always_inline struct task_struct *current_task(void)
{
	return bpf_get_current_task_btf();
}

/* The registers that the thread had when it entered the kernel. */
static __always_inline const struct pt_regs *user_regs(struct task_struct *task)
{
	return (const struct pt_regs *)bpf_task_pt_regs(task);
}

#endif
