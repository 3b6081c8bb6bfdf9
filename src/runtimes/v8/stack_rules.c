/* What Node's stacks tell: which threads are V8's own, and when it collects garbage. */
#include "runtimes/stack_rules.h"

#include "base/units.h"
#include "runtimes/names.h"

static bool is_in_node(const struct frame *frame)
{
	return starts_with(frame->function, "node::") || starts_with(frame->function, "v8::");
}

bool v8_has_frame(const struct stack *stack)
{
	for (size_t i = 0; stack && i < stack->depth; i++)
		if (!strcmp(stack->frames[i].object, "node") ||
		    strstr(stack->frames[i].object, "libnode."))
			return true;
	return false;
}

/* The platform's workers compile, mark and sweep. libuv's pool does the program's own work. */
bool v8_is_housekeeping(const struct stack *stack)
{
	enum { ROOT_FRAMES = 4 };

	for (size_t i = stack->depth - min_u64(stack->depth, ROOT_FRAMES); i < stack->depth; i++)
		if (is_in_node(&stack->frames[i]) &&
		    (strstr(stack->frames[i].function, "PlatformWorkerThread") ||
		     strstr(stack->frames[i].function, "DelayedTaskScheduler")))
			return true;
	return false;
}

const struct pause_kind *v8_collection_in(const struct stack *stack)
{
	static const char heap[] = "v8::internal::Heap::";
	static const struct pause_kind scavenge = {.name = "V8's scavenger", .is_routine = true};
	static const struct pause_kind mark_compact = {.name = "V8's mark-compact"};
	static const struct pause_kind other = {.name = "V8's collector"};
	const struct pause_kind *kind = &other;

	for (const struct frame *frame = stack->frames; frame < stack->frames + stack->depth;
	     frame++) {
		if (*frame->function != *heap || !starts_with(frame->function, heap))
			continue;
		const char *method = frame->function + strlen(heap);

		if (!strcmp(method, "Scavenge"))
			kind = &scavenge;
		else if (!strcmp(method, "MarkCompact"))
			kind = &mark_compact;
		else if (!strcmp(method, "CollectGarbage"))
			return kind;
	}
	return NULL;
}
