#include "base/stack_weights.h"

#include <string.h>

void stacks_add(struct map *by_stack, const struct stack *stack, uint64_t weight)
{
	if (stack && stack->depth)
		*(uint64_t *)map_ensure(by_stack, (uintptr_t)stack, sizeof(weight)) += weight;
}

void stacks_merge(struct map *by_stack, const struct map *more)
{
	map_for_each(entry, more)
		stacks_add(by_stack, (const struct stack *)entry->key,
			   *(const uint64_t *)entry->value);
}

struct caller {
	uint64_t weight;
	const struct stack *stack;
	uint64_t stack_weight;
};

/* Stacks differ by source line, so the heaviest alone could be a minor caller's. */
const struct stack *stacks_heaviest(const struct map *by_stack)
{
	struct dict callers = {0};
	const struct caller *heaviest = NULL;

	map_for_each(entry, by_stack) {
		const struct stack *stack = (const struct stack *)entry->key;
		const char *name = stack->frames[stack_own_depth(stack)].function;
		uint64_t weight = *(const uint64_t *)entry->value;
		struct caller *caller =
			dict_ensure(&callers, name, strlen(name), sizeof(*caller))->value;

		caller->weight += weight;
		if (weight >= caller->stack_weight) {
			caller->stack = stack;
			caller->stack_weight = weight;
		}
		if (!heaviest || caller->weight > heaviest->weight)
			heaviest = caller;
	}
	const struct stack *stack = heaviest ? heaviest->stack : NULL;

	dict_free(&callers, NULL);
	return stack;
}
