/*
 * The kernel stack of a thread that is off its CPU. On x86-64, unwinding one costs more than all
 * else that is done for a wait. So each CPU remembers where recent stacks had their return
 * addresses. Each of those fixes the size of the next frame, so a stack that has them all is the
 * same stack.
 */
#pragma once

#include "bpf/stack_copy.h"

static __always_inline void unwind_kernel_stack(struct raw_stack *stack, struct task_struct *task)
{
	set_kernel_depth(stack, bpf_get_task_stack(task, stack->kernel, sizeof(stack->kernel), 0));
}

#if !defined(LEGACY) && !defined(__TARGET_ARCH_arm64)

enum { KERNEL_PATTERN_WORDS = 31, KERNEL_PATTERN_SETS = 16, KERNEL_PATTERN_WAYS = 4 };
enum { KERNEL_SCAN_WORDS = 512, KERNEL_SCAN_PAUSE_NS = 500000 };
/* The unwinder leaves out the scheduler's frames. Their code lies together, within this distance.
 */
enum { SCHEDULER_TEXT_BYTES = 256 << 10, UNLISTED_FRAME = STACK_KERNEL_FRAMES - 1 };

#define KERNEL_TEXT_BASE 0xffffffff00000000ULL

struct task_struct___sleeping {
	struct thread_struct___sleeping {
		unsigned long sp;
	} RELOCATED thread;
} RELOCATED;

struct inactive_task_frame {
	unsigned long ret_addr;
} RELOCATED;

struct kernel_pattern {
	__u16 count;
	__u16 depth;
	__u32 key;
	/* A gap of random size can come before the last, so it is counted down from the registers.
	 */
	struct kernel_word {
		__u32 text_offset;
		__u16 distance_bytes; /* from the stack pointer */
		__u16 frame;	      /* its index in the stack, or UNLISTED_FRAME */
	} words[KERNEL_PATTERN_WORDS];
};

struct kernel_patterns {
	struct kernel_pattern known[KERNEL_PATTERN_SETS * KERNEL_PATTERN_WAYS];
	/* The pending stack lies between these. */
	__u64 sp;
	__u64 top;
	/* For making a new pattern. */
	struct kernel_pattern draft;
	__u64 scanned_ns;
	__u64 scheduler;
	__u64 occurrences; /* of the frames' addresses, stale copies included */
	__u64 evictions;
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__type(key, __u32);
	__type(value, struct kernel_patterns);
	__uint(max_entries, 1);
} kernel_patterns SEC(".maps");

static __always_inline struct kernel_patterns *this_cpus_patterns(void)
{
	return bpf_map_lookup_elem(&kernel_patterns, &(__u32){0});
}

static __always_inline struct kernel_pattern *pattern_at(struct kernel_patterns *patterns,
							 __u32 key, __u64 way)
{
	__u64 slot = (key >> 28) * KERNEL_PATTERN_WAYS + way % KERNEL_PATTERN_WAYS;

	return &patterns->known[capped(slot, KERNEL_PATTERN_SETS * KERNEL_PATTERN_WAYS - 1)];
}

static __always_inline __u64 kernel_word_at(__u64 address)
{
	return (__u64)pointer_at((const void *)address);
}

/* Fills in the pending stack, if it has the pattern in this place. */
GLOBAL_FUNCTION try_kernel_pattern(__u32 key, __u64 way)
{
	struct kernel_patterns *patterns = this_cpus_patterns();
	struct stack_scratch *scratch = this_scratch();

	if (!patterns || !scratch)
		return false;
	const struct kernel_pattern *pattern = pattern_at(patterns, key, way);
	struct raw_stack *stack = &scratch->pending.stack;

	if (pattern->key != key)
		return false;
#pragma nounroll
	for (__u64 i = 0; i < KERNEL_PATTERN_WORDS; i++) {
		struct kernel_word word = pattern->words[i];
		bool is_last = i + 1 == *(const volatile __u16 *)&pattern->count;
		__u64 address = is_last ? patterns->top - word.distance_bytes
					: patterns->sp + word.distance_bytes;
		__u64 found = kernel_word_at(address);

		if (address >= patterns->top || found != KERNEL_TEXT_BASE + word.text_offset)
			return false;
		stack->kernel[word.frame % STACK_KERNEL_FRAMES] = found;
		if (is_last) {
			stack->kernel_depth = pattern->depth;
			return true;
		}
	}
	return false;
}

GLOBAL_FUNCTION is_pending_frame(__u64 word)
{
	const struct stack_scratch *scratch = this_scratch();

#pragma nounroll
	for (__u64 i = 0; scratch && i < KERNEL_PATTERN_WORDS; i++)
		if (i < scratch->pending.stack.kernel_depth &&
		    scratch->pending.stack.kernel[i] == word)
			return true;
	return false;
}

/* Adds a word to the draft if it is the next frame's address, or could be one of the scheduler's.
 */
GLOBAL_FUNCTION scan_kernel_word(__u64 distance_bytes)
{
	struct kernel_patterns *patterns = this_cpus_patterns();
	const struct stack_scratch *scratch = this_scratch();

	if (!patterns || !scratch)
		return 0;
	const struct raw_stack *stack = &scratch->pending.stack;
	struct kernel_pattern *draft = &patterns->draft;
	__u64 address = patterns->sp + distance_bytes;
	__u64 word = kernel_word_at(address);
	__u16 frame = UNLISTED_FRAME;

	if (word < KERNEL_TEXT_BASE)
		return 0;
	if (is_pending_frame(word)) {
		patterns->occurrences++;
		if (word != stack->kernel[draft->depth % STACK_KERNEL_FRAMES])
			return 0;
		frame = draft->depth++;
		if (draft->depth == stack->kernel_depth)
			distance_bytes = patterns->top - address;
	} else if (draft->depth + 1 >= stack->kernel_depth ||
		   word - patterns->scheduler + SCHEDULER_TEXT_BYTES > 2 * SCHEDULER_TEXT_BYTES) {
		return 0;
	}
	draft->words[capped(draft->count++, KERNEL_PATTERN_WORDS - 1)] = (struct kernel_word){
		.text_offset = word, .distance_bytes = distance_bytes, .frame = frame};
	return 0;
}

static long scan_by_callback(__u32 index, void *unused)
{
	scan_kernel_word(index * sizeof(__u64));
	return 0;
}

/*
 * The places are certain only if no stale copy of an address lies about, so it can take several
 * stacks. A stale address of the scheduler's may get in: that can only make the pattern miss.
 */
GLOBAL_FUNCTION learn_kernel_pattern(__u32 key)
{
	struct kernel_patterns *patterns = this_cpus_patterns();
	const struct stack_scratch *scratch = this_scratch();

	/* Older verifiers check a global function even if nothing calls it. */
	if (!config.can_cast || !patterns || !scratch)
		return 0;
	const struct raw_stack *stack = &scratch->pending.stack;
	struct kernel_pattern *draft = &patterns->draft;
	__u64 words = (patterns->top - patterns->sp) / sizeof(__u64);

	if (stack->kernel_depth < 2 || stack->kernel_depth > KERNEL_PATTERN_WORDS ||
	    words > KERNEL_SCAN_WORDS ||
	    stack->time_ns < patterns->scanned_ns + KERNEL_SCAN_PAUSE_NS)
		return 0;
	patterns->scanned_ns = stack->time_ns;
	patterns->scheduler =
		TYPED(struct inactive_task_frame, (const void *)patterns->sp)->ret_addr;
	patterns->occurrences = draft->count = draft->depth = 0;
	draft->key = key;
	bpf_loop(words, scan_by_callback, NULL, 0);
	if (draft->depth == stack->kernel_depth && patterns->occurrences == draft->depth &&
	    draft->count <= KERNEL_PATTERN_WORDS)
		*pattern_at(patterns, key, patterns->evictions++) = *draft;
	return 0;
}

static __always_inline void audit_kernel_stack(struct stack_scratch *scratch,
					       struct task_struct *task)
{
	struct raw_stack *stack = &scratch->pending.stack;
	__u64 hashes[2] = {0};

	for (int pass = 0; pass < 2; pass++) {
		for (int i = 0; i < KERNEL_PATTERN_WORDS + 1 && i < stack->kernel_depth; i++)
			hashes[pass] = pattern_mix(hashes[pass], stack->kernel[i]);
		unwind_kernel_stack(stack, task);
	}
	scratch->kernel_audit.compared++;
	scratch->kernel_audit.differing += hashes[0] != hashes[1];
}

static __always_inline void recognise_kernel_stack(struct stack_scratch *scratch,
						   struct task_struct *task)
{
	struct kernel_patterns *patterns = this_cpus_patterns();
	const struct pt_regs *regs = user_regs(task);
	__u32 key = pattern_mix(0, syscall_number(regs)) >> 32 | 1;

	if (!patterns)
		return;
	patterns->sp = ((const struct task_struct___sleeping *)task)->thread.sp;
	patterns->top = (__u64)regs;
	for (__u64 way = 0; way < KERNEL_PATTERN_WAYS; way++) {
		if (!try_kernel_pattern(key, way))
			continue;
		if (stack_config.audits)
			audit_kernel_stack(scratch, task);
		return;
	}
	unwind_kernel_stack(&scratch->pending.stack, task);
	learn_kernel_pattern(key);
}
#endif

/* For the pending stack, in the switch to its thread. */
static __always_inline void take_kernel_stack(struct task_struct *task)
{
	struct stack_scratch *scratch = this_scratch();

	if (!scratch)
		return;
#if !defined(LEGACY) && !defined(__TARGET_ARCH_arm64)
	/* Such a kernel reads a word with a plain load, and has bpf_loop(). */
	if (config.can_cast)
		return recognise_kernel_stack(scratch, task);
#endif
	unwind_kernel_stack(&scratch->pending.stack, task);
}
