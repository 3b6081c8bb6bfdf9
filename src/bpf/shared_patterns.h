/*
 * Patterns let the kernel side recognise a stack that has been unwound before. A pattern lists the
 * words that the unwinder used, with their values. Those that begin alike share their first checks:
 * where a check fails, the value that was found leads to the rest of another pattern.
 */
#pragma once

#include <stdbool.h>

#include <linux/types.h>

#include "bpf/shared_hash.h"

enum {
	STACK_REGISTER_WORDS = 34, /* struct pt_regs, as far as it holds user registers */
	STACK_COPY_BYTES = 30 << 10,
	/* A source is a word of the registers, or after those, of the stack from its pointer on. */
	STACK_SOURCES = STACK_REGISTER_WORDS + STACK_COPY_BYTES / 8,
	PATTERN_MAX_CHECKS = 448,
	PATTERN_MAX_STEPS = 512, /* checks and branches */
	PATTERN_WINDOW_BYTES = 256,
	PATTERN_CHECK_BITS = 15,
	PATTERN_CHECKS = 1 << PATTERN_CHECK_BITS,
	PATTERN_BUCKETS = 4096,
	PATTERN_WAYS = 4,
};

#if defined(__aarch64__) || defined(__TARGET_ARCH_arm64)
enum { STACK_PC_WORD = 32, STACK_SP_WORD = 31 };
#else
enum { STACK_PC_WORD = 16, STACK_SP_WORD = 19 };
#endif

struct stack_check {
	__u64 value;
	__u16 source;
	__u8 is_relative; /* the value is a distance from the stack pointer */
	__u8 is_last;
};

/* User space writes it while the kernel side reads. */
struct pattern_table {
	/* 0, or the top of a key and the index of a check. */
	__u64 branches[PATTERN_BUCKETS][PATTERN_WAYS];
	/* The first is not used. Its index stands for the start, from which the pc leads on. */
	struct stack_check checks[PATTERN_CHECKS];
};

/* How far a stack has been compared with the table. */
struct pattern_match {
	/*
	 * A hash of the checks passed so far, and in the end the pattern's id. So a table that is
	 * rewritten during a match can give an id that nobody knows, but not another stack's.
	 */
	__u64 hash;
	__u64 missing_key; /* of the branch that the table lacks */
	__u32 next;	   /* the index of a check, or 0 when the match is over */
	__u32 is_found;
};

static inline __attribute__((always_inline)) __u64 pattern_mix(__u64 hash, __u64 word)
{
	hash = (hash ^ word) * GOLDEN_RATIO;
	return hash ^ hash >> 29;
}

/* Never 0. */
static inline __attribute__((always_inline)) __u64 pattern_hash(__u64 hash,
								const struct stack_check *check)
{
	return pattern_mix(pattern_mix(hash, check->source << 1 | check->is_relative),
			   check->value) |
	       1;
}

static inline __attribute__((always_inline)) void
pattern_branch(const struct pattern_table *table, struct pattern_match *match, __u64 value)
{
	__u64 key = pattern_mix(pattern_mix(match->next, 1), value);
	const volatile __u64 *bucket = table->branches[key & (PATTERN_BUCKETS - 1)];

	match->missing_key = key;
	match->next = 0;
	for (int way = 0; way < PATTERN_WAYS; way++) {
		__u64 branch = bucket[way];

		if (!((branch ^ key) >> PATTERN_CHECK_BITS)) {
			match->next = branch & (PATTERN_CHECKS - 1);
			return;
		}
	}
}

static inline __attribute__((always_inline)) void
pattern_begin(const struct pattern_table *table, struct pattern_match *match, __u64 pc)
{
	*match = (struct pattern_match){0};
	pattern_branch(table, match, pc);
}

/* Takes a copy of the next check, and the word at its source. */
static inline __attribute__((always_inline)) void pattern_step(const struct pattern_table *table,
							       struct pattern_match *match,
							       const struct stack_check *check,
							       __u64 word, __u64 sp)
{
	__u64 value = word - (check->is_relative ? sp : 0);

	if (value != check->value) {
		pattern_branch(table, match, value);
		return;
	}
	match->hash = pattern_hash(match->hash, check);
	match->is_found = check->is_last;
	match->next = check->is_last ? 0 : match->next + 1;
}
