/*
 * What a script's ustack calls. script/runtime/unwinder.c links it into the script's programs.
 *
 * A stack must have its id at once, though user space unwinds it later. The id is that of its
 * pattern, once there is one. Until then it is a hash of every word that could be a return address.
 * So different stacks never share an id, but one stack can have several, which user space adds up.
 */
static unsigned scratch_index(void);
#define scratch_index scratch_index

#include "bpf/on_request.h"
#include "bpf/python_walk.h"
#include "bpf/shared_script_stacks.h"
#include "bpf/stack_match.h"

enum { HASH_ROUND_WORDS = 64, LOWEST_CODE_ADDRESS = 1 << 22, MAX_LINKS = 128, FAR_LINKS = 2 };

/* The registers that an unwinder can read: those that a call preserves, and the pc. */
#ifdef __TARGET_ARCH_arm64
enum { FP_WORD = 29, FIRST_SAVED_WORD = 19, LAST_SAVED_WORD = 30 };
#else
enum { FP_WORD = 4, FIRST_SAVED_WORD = 0, LAST_SAVED_WORD = 5 };
#endif

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__type(key, __u32);
	__type(value, struct scratch_claims);
	__uint(max_entries, 1);
} stack_claims SEC(".maps");

/* The ids that have been sent. Forgetting one only has it sent again. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__type(key, __u32);
	__type(value, __u64);
	__uint(max_entries, SENT_STACK_SLOTS);
} stack_sent SEC(".maps");

static __always_inline struct scratch_claims *these_claims(void)
{
	return bpf_map_lookup_elem(&stack_claims, &(__u32){0});
}

/* The innermost claim of the running thread, or -1. */
static __always_inline int own_claim(const volatile struct scratch_claims *claims)
{
	__u64 thread = bpf_get_current_task();

#pragma unroll
	for (int claim = SCRATCHES_PER_CPU - 1; claim >= 0; claim--)
		if (claims->owners[claim] == thread)
			return claim;
	return -1;
}

GLOBAL_FUNCTION find_scratch(void)
{
	const struct scratch_claims *claims = these_claims();

	return claims ? bpf_get_smp_processor_id() * SCRATCHES_PER_CPU + own_claim(claims) : -1;
}

static __always_inline unsigned scratch_index(void)
{
	return find_scratch();
}

/* Probes interrupt and preempt one another. Whoever raises a count to exactly one has the claim. */
static __always_inline int claim_scratch(struct scratch_claims *claims)
{
	int own = own_claim(claims);

#pragma unroll
	for (int claim = 0; claim < SCRATCHES_PER_CPU; claim++) {
		if (claim <= own)
			continue;
		__sync_fetch_and_add(&claims->users[claim], 1);
		if (*(volatile __u64 *)&claims->users[claim] == 1) {
			claims->owners[claim] = bpf_get_current_task();
			return claim;
		}
		__sync_fetch_and_add(&claims->users[claim], -1);
	}
	return -1;
}

static __always_inline void release_scratch(struct scratch_claims *claims, __u64 claim)
{
	claim = capped(claim, SCRATCHES_PER_CPU - 1);
	*(volatile __u64 *)&claims->owners[claim] = 0;
	__sync_fetch_and_add(&claims->users[claim], -1);
}

/* The words that cannot point to code: small numbers, pointers into the heap, and text. */
struct word_filter {
	__u64 heap_start;
	__u64 heap_bytes;
	__u64 address_bytes;
};

struct mm_struct___heap {
	unsigned long start_brk;
	unsigned long brk;
} __attribute__((preserve_access_index));

static __always_inline struct word_filter filter_for(__u64 sp)
{
	const struct mm_struct___heap *mm = (const void *)READ(current_task(), mm);
	struct word_filter filter = {.heap_start = PROBE(mm, start_brk), .address_bytes = -1};

	filter.heap_bytes = PROBE(mm, brk) - filter.heap_start;
#ifndef __TARGET_ARCH_arm64
	/* A word of a 32-bit program holds two addresses, and arm64 signs its own in the top bits.
	 */
	if (sp >> 32)
		filter.address_bytes = 1ULL << 56;
#endif
	return filter;
}

static __always_inline __u64 mix_if_code(__u64 hash, __u64 word, __u64 place,
					 const struct word_filter *filter)
{
	if (word < LOWEST_CODE_ADDRESS || word >= filter->address_bytes ||
	    word - filter->heap_start < filter->heap_bytes)
		return hash;
	return pattern_mix(hash + place, word);
}

/* Adds some words of the copy to the id. Python's frames, which end the copy, all count. */
GLOBAL_FUNCTION hash_round(__u64 first)
{
	struct stack_scratch *scratch = this_scratch();

	if (!scratch)
		return 0;
	first = capped(first, STACK_COPY_BYTES / 8 - HASH_ROUND_WORDS);
	struct raw_stack *stack = &scratch->pending.stack;
	const __u64 *words = (const __u64 *)stack->copy + first;
	const struct word_filter filter = filter_for(stack->user_sp);
	__u64 count = stack->copy_bytes / 8 - first;
	__u64 native_count = (stack->copy_bytes - stack->python_bytes) / 8;
	__u64 hash = stack->script_id;

	for (__u64 i = 0; i < HASH_ROUND_WORDS && i < count; i++)
		hash = first + i < native_count ? mix_if_code(hash, words[i], first + i, &filter)
						: pattern_mix(hash, words[i]);
	stack->script_id = hash;
	return 0;
}

GLOBAL_FUNCTION hash_registers(void)
{
	struct stack_scratch *scratch = this_scratch();

	if (!scratch)
		return 0;
	struct raw_stack *stack = &scratch->pending.stack;
	const struct word_filter filter = filter_for(stack->user_sp);
	__u64 hash = pattern_mix(stack->script_id, stack->registers[STACK_PC_WORD]);

	for (int word = FIRST_SAVED_WORD; word <= LAST_SAVED_WORD; word++)
		hash = mix_if_code(hash, stack->registers[word], word, &filter);
	hash = pattern_mix(hash, stack->second.goroutine_pc);
	stack->script_id = pattern_mix(hash, stack->second.goroutine_lr);
	return 0;
}

GLOBAL_FUNCTION begin_here(void)
{
	struct stack_scratch *scratch = this_scratch();
	struct task_struct *task = current_task();

	if (!scratch)
		return 0;
	struct raw_stack *stack = &scratch->pending.stack;

	begin_stack(stack, task, bpf_get_current_pid_tgid(), STACK_WAIT, 0);
	find_user_stacks(stack, (struct user_memory){.task = task, .is_current = true});
	/* An exec gives the process another first stack. */
	stack->script_id = pattern_mix(pattern_mix(0, stack->pid), READ(task, mm, start_stack));
	return 0;
}

GLOBAL_FUNCTION copy_here(void)
{
	struct stack_scratch *scratch = this_scratch();

	if (scratch)
		copy_found_stacks(&scratch->pending.stack,
				  (struct user_memory){.task = current_task(), .is_current = true});
	return 0;
}

/* Whether frame pointers lead on past the end of the copy, and so give more than it does. */
GLOBAL_FUNCTION has_far_frames(void)
{
	const struct stack_scratch *scratch = this_scratch();

	if (!scratch || scratch->pending.stack.copy_bytes < STACK_COPY_BYTES ||
	    scratch->pending.stack.python_bytes || scratch->pending.stack.second.address)
		return false;
	__u64 sp = scratch->pending.stack.user_sp;
	__u64 link = scratch->pending.stack.registers[FP_WORD];
	struct user_memory memory = {.is_current = true};

	for (int i = 0; i < MAX_LINKS && link - sp < STACK_COPY_BYTES; i++)
		link = word_at(memory, link);
	for (int i = 0; i < FAR_LINKS; i++) {
		if (link - sp < STACK_COPY_BYTES || link - sp > 1ULL << 30)
			return false;
		link = word_at(memory, link);
	}
	return true;
}

static __always_inline __u64 identify(struct stack_scratch *scratch, struct scratch_claims *claims)
{
	struct raw_stack *stack = &scratch->pending.stack;

	begin_here();
	if (!stack->user_sp || !stack->pid)
		return 0;
	stack->pattern_id = match_pending_stack(scratch);
	stack->script_id = pattern_mix(stack->script_id, stack->pattern_id);
	if (!*(volatile __u64 *)&stack->pattern_id) {
		copy_here();
		hash_registers();
	}
	add_python_frames(false);
	if (has_far_frames())
		return 0;
	for (__u64 first = 0; first < STACK_COPY_BYTES / 8; first += HASH_ROUND_WORDS) {
		if (first >= *(volatile __u64 *)&stack->copy_bytes / 8)
			break;
		hash_round(first);
	}
	__u64 id = stack->script_id = (stack->script_id | 1ULL << 63) & ~SCRIPT_ID_OPTIONS;
	__u64 *sent = bpf_map_lookup_elem(&stack_sent, &(__u32){(id >> 8) % SENT_STACK_SLOTS});

	if (!sent || *sent == id)
		return id;
	stack->time_ns = bpf_ktime_get_ns();
	/* A process may be about to exit, and take with it what its addresses mean. */
	if (bpf_ringbuf_output(&stack_ring, stack, stack_bytes(stack), 0) == 0)
		return *sent = id;
	__sync_fetch_and_add(&claims->refusals, 1);
	return 0;
}

/* The id of the running thread's user stack, or 0 if the script is to follow frame pointers. */
__attribute__((noinline)) __u64 identify_user_stack(void)
{
	struct scratch_claims *claims = these_claims();

	if (!claims)
		return 0;
	int claim = claim_scratch(claims);

	if (claim < 0) {
		__sync_fetch_and_add(&claims->refusals, 1);
		return 0;
	}
	struct stack_scratch *scratch = this_scratch();
	__u64 id = scratch ? identify(scratch, claims) : 0;

	release_scratch(claims, claim);
	return id;
}

/* It lends its type to the script's own functions. */
__attribute__((noinline, used)) static long script_function(void)
{
	return 0;
}

/* It is never run. libbpf puts what it calls after it, relocated, from where that is taken. */
SEC(SCRIPT_STACKS_SECTION)
int carrier(void *context)
{
	return identify_user_stack() != 0;
}

char LICENSE[] SEC("license") = "GPL";
