/* What Node's stacks tell: which threads are V8's own, and when it collects garbage. */
#include "runtimes/stack_rules.h"

#include "base/affix.h"
#include "base/units.h"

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

const struct pause_kind *v8_collection_in(const struct stack *stack, bool is_worker)
{
	enum { OTHER, SCAVENGE, MARK_COMPACT, KINDS };
	static const char heap[] = "v8::internal::Heap::";
	/* A worker has a heap of its own, so its collections stop no other thread. */
	static const struct pause_kind kinds[][KINDS] = {
		{
			[OTHER] = {.name = "V8's collector"},
			[SCAVENGE] = {.name = "V8's scavenger", .is_routine = true},
			[MARK_COMPACT] = {.name = "V8's mark-compact"},
		},
		{
			[OTHER] = {.name = "a worker's collector", .is_stall = true},
			[SCAVENGE] = {.name = "a worker's scavenger",
				      .is_stall = true,
				      .is_routine = true},
			[MARK_COMPACT] = {.name = "a worker's mark-compact", .is_stall = true},
		},
	};
	size_t kind = OTHER;

	for (const struct frame *frame = stack->frames; frame < stack->frames + stack->depth;
	     frame++) {
		if (*frame->function != *heap || !starts_with(frame->function, heap))
			continue;
		const char *method = frame->function + strlen(heap);

		if (!strcmp(method, "Scavenge"))
			kind = SCAVENGE;
		else if (!strcmp(method, "MarkCompact"))
			kind = MARK_COMPACT;
		else if (!strcmp(method, "CollectGarbage"))
			return &kinds[is_worker][kind];
	}
	return NULL;
}
