/*
 * Names the user half of raw stacks. One that the kernel side has recognised comes without a copy,
 * and is unwound from the words of its pattern, with the code that its process has by then.
 */
#pragma once

#include "runtimes/runtimes.h"

struct stack_repeats;

/* It borrows its arguments. */
struct stack_repeats *stack_repeats_create(struct runtimes *runtimes, struct pattern_table *table)
	NEVER_NULL;
void stack_repeats_destroy(struct stack_repeats *repeats);

/*
 * Appends the frames. code_version must differ between processes, and change with their mappings.
 * Returns false, with nothing appended, if a pattern does not tell enough for the code of now.
 */
bool stack_repeats_pack(struct stack_repeats *repeats, const struct raw_stack *stack,
			uint64_t code_version, struct bytes *packed);
/* While stacks are audited: adds a warning for each count of them that has grown tenfold. */
void stack_repeats_tell_audit(struct stack_repeats *repeats, const struct stack_scratch *scratch,
			      size_t cpu_count, struct strings *warnings);
