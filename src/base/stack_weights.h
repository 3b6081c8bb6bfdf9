/* Weights by stack: a map of uint64_t by each stack's address, which map_free(map, free) frees. */
#pragma once

#include "base/stack.h"

/* A NULL or empty stack is left out. */
void stacks_add(struct map *by_stack, const struct stack *stack, uint64_t weight);
void stacks_merge(struct map *by_stack, const struct map *more);
/* The heaviest stack of the heaviest caller, or NULL. */
const struct stack *stacks_heaviest(const struct map *by_stack);
