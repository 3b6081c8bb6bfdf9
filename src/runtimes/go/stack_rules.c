/* What Go's stacks tell: whose runtime they are in, and when they allocate or collect. */
#include "runtimes/stack_rules.h"

#include "base/affix.h"

static const char advice[] =
	"Allocate less in this code, or collect less often: raise GOGC, and GOMEMLIMIT if the heap is near it.";

const struct pause_kind go_stop_the_world = {.name = "Go's stop-the-world", .advice = advice};
const struct pause_kind go_mark_assist = {
	.name = "Go's mark assist", .advice = advice, .is_stall = true, .is_assist = true};

bool go_is_in_runtime(const struct stack *stack)
{
	return stack->depth && starts_with(stack->frames[0].function, "runtime.");
}

static bool has_frame(const struct stack *stack, const char *function_start)
{
	for (size_t i = 0; i < stack->depth; i++)
		if (starts_with(stack->frames[i].function, function_start))
			return true;
	return false;
}

bool go_is_assisting(const struct stack *stack)
{
	return has_frame(stack, "runtime.gcAssistAlloc");
}

bool go_is_collecting(const struct stack *stack)
{
	return has_frame(stack, "runtime.gcBgMarkWorker") || go_is_assisting(stack);
}

bool go_is_allocating(const struct stack *stack)
{
	return has_frame(stack, "runtime.mallocgc");
}
