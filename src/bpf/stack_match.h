/* Recognises the pending stack by its pattern, so that it need not be copied. */
#pragma once

#include "bpf/stack_copy.h"

enum { MATCH_STEPS_PER_ROUND = 32 };

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__type(key, __u32);
	__type(value, struct pattern_table);
	__uint(max_entries, 1);
} stack_patterns SEC(".maps");

static __always_inline const struct pattern_table *pattern_table(void)
{
	return bpf_map_lookup_elem(&stack_patterns, &(__u32){0});
}

/* A read costs the same for one word as for the few frames after it. It stops at a page's end. */
static __always_inline bool read_stack_word(struct stack_window *window, __u64 address, __u64 *word)
{
	if (address - window->address >= window->size_bytes) {
		__u64 size_bytes = capped(STACK_COPY_STEP_BYTES - address % STACK_COPY_STEP_BYTES,
					  PATTERN_WINDOW_BYTES);

		if (address % sizeof(*word) ||
		    bpf_probe_read_user(window->words, size_bytes, (const void *)address))
			return false;
		window->address = address;
		window->size_bytes = size_bytes;
	}
	__u64 index = (address - window->address) / sizeof(*word);

	asm volatile("" : "+r"(index));
	*word = window->words[index & (PATTERN_WINDOW_BYTES / sizeof(*word) - 1)];
	return true;
}

/* False when the match is over. */
static __always_inline bool match_step(void)
{
	struct stack_scratch *scratch = this_scratch();
	const struct pattern_table *table = pattern_table();

	if (!scratch || !table)
		return false;
	const struct raw_stack *stack = &scratch->pending.stack;
	struct stack_check check = table->checks[scratch->match.next & (PATTERN_CHECKS - 1)];
	__u64 source = check.source;
	__u64 word = 0;

	asm volatile("" : "+r"(source));
	if (source < STACK_REGISTER_WORDS)
		word = stack->registers[source];
	else if (!read_stack_word(&scratch->window,
				  stack->user_sp + (source - STACK_REGISTER_WORDS) * sizeof(word),
				  &word))
		return false;
	pattern_step(table, &scratch->match, &check, word, stack->user_sp);
	return scratch->match.next;
}

GLOBAL_FUNCTION match_step_here(void)
{
	return match_step();
}

GLOBAL_FUNCTION match_round_here(void)
{
	for (int step = 0; step < MATCH_STEPS_PER_ROUND; step++)
		if (!match_step_here())
			return false;
	return true;
}

GLOBAL_FUNCTION match_here(void)
{
	for (int round = 0; round < PATTERN_MAX_STEPS / MATCH_STEPS_PER_ROUND; round++)
		if (!match_round_here())
			break;
	return 0;
}

#ifndef LEGACY
static long match_by_callback(__u32 step, void *unused)
{
	return !match_step();
}
#endif

/* The id of the pattern that the pending stack has, or 0. It must be the running thread's. */
static __always_inline __u64 match_pending_stack(struct stack_scratch *scratch)
{
	const struct raw_stack *stack = &scratch->pending.stack;
	const struct pattern_table *table = pattern_table();

	if (!table || !stack->user_sp || stack->second.address)
		return 0;
	scratch->window.size_bytes = 0;
	pattern_begin(table, &scratch->match, stack->registers[STACK_PC_WORD]);
	if (!*(volatile __u32 *)&scratch->match.next)
		return 0;
#ifndef LEGACY
	/* As in add_python_frames(). */
	if (config.can_disable_preemption)
		bpf_loop(PATTERN_MAX_STEPS, match_by_callback, NULL, 0);
	else
#endif
		match_here();
	return scratch->match.is_found ? scratch->match.hash : 0;
}
