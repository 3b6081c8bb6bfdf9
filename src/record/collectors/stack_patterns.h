/* Teaches the kernel side the stacks that repeat, and keeps what its ids stand for. */
#pragma once

#include "base/map.h"
#include "bpf/shared_stacks.h"
#include "symbols/user_context.h"

enum { PATTERN_SIGHTINGS = 4096 };

struct stack_pattern {
	size_t count;
	struct stack_check checks[];
};

/* Set the table, which must be empty. The rest starts as zeros. */
struct stack_patterns {
	struct pattern_table *table;
	size_t used_checks;
	struct map current;  /* struct stack_pattern, by id */
	struct map previous; /* those from before the table was last emptied */
	uint64_t emptied_ns;
	struct sighting {
		uint64_t hash;
		uint64_t time_ns;
	} sightings[PATTERN_SIGHTINGS];
};

/* Takes each stack that was copied, in order, with what unwinding it has read. */
void stack_patterns_learn(struct stack_patterns *patterns, const struct raw_stack *stack,
			  const struct stack_reads *reads);
/* The pattern of a stack that was recognised, or NULL. It lasts until the next call here. */
const struct stack_pattern *stack_patterns_find(const struct stack_patterns *patterns,
						const struct raw_stack *stack);
/* For a stack whose pattern no longer tells enough, because the code has changed. */
void stack_patterns_reject(struct stack_patterns *patterns, const struct raw_stack *stack);
void stack_patterns_free(struct stack_patterns *patterns);

/* Stores the pattern's words, as a thread with this stack pointer had them, by source. */
void stack_pattern_write(const struct stack_pattern *pattern, uint64_t sp,
			 uint64_t words[STACK_SOURCES]);
/* Zeroes those words again. */
void stack_pattern_erase(const struct stack_pattern *pattern, uint64_t words[STACK_SOURCES]);
/* Whether the kernel side has checked all that was read. */
bool stack_pattern_covers(const struct stack_pattern *pattern, const struct stack_reads *reads);
