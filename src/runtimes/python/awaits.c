#include "runtimes/python/awaits.h"

#include <string.h>

#include "base/affix.h"
#include "base/units.h"

enum { OLDEST_MINOR = 9, MAX_AWAITS = 128, REFERENCE_TAGS = 3 };
/* In a frame of any version: where its stack of values begins until 3.10, and its top after. */
enum { FRAME_STACK = 64, FRAME_STACK_TOP_3_9 = 72, FRAME_STACK_DEPTH_3_10 = 80 };

/* From the headers of each version. Until 3.10 the frame is an object apart, and has the state. */
static const struct coroutine_layout {
	uint16_t frame;
	uint16_t state;
	uint16_t locals;
	int8_t awaiting; /* the state while it is suspended in an await */
} layouts[] = {
	{.frame = PY_FIRST_FIELD, .state = 116, .locals = 360, .awaiting = 0},
	{.frame = PY_FIRST_FIELD, .state = 108, .locals = 352, .awaiting = -1},
	{.frame = 80, .state = 75, .locals = 72, .awaiting = -1},
	{.frame = 72, .state = 67, .locals = 72, .awaiting = -1},
	{.frame = 72, .state = 67, .locals = 72, .awaiting = -1},
	{.frame = 72, .state = 67, .locals = 80, .awaiting = -1},
	{.frame = 72, .state = 67, .locals = 80, .awaiting = 2},
};

struct awaiting_frame {
	uint64_t code;
	int64_t position;
	uint64_t locals;
	uint64_t awaited;
};

struct await_chain {
	struct awaiting_frame frames[MAX_AWAITS]; /* outermost first */
	size_t depth;
	uint64_t future;
};

/* The address of the last value on the frame's stack, which is what it awaits. */
static uint64_t find_top(uint32_t minor, const uint8_t *frame, uint64_t locals)
{
	uint64_t stack = copied_word(frame, FRAME_STACK);

	if (minor == 9)
		return copied_word(frame, FRAME_STACK_TOP_3_9) - 8;
	if (minor == 10)
		return stack + 8ULL * (uint32_t)copied_word(frame, FRAME_STACK_DEPTH_3_10) - 8;
	if (minor < 14)
		return locals + 8ULL * (uint32_t)stack - 8;
	/* From 3.15 an iterator's index lies above it. */
	return stack - (minor < 15 ? 8 : 16);
}

static bool read_frame(struct python_reader *reader, uint64_t coroutine,
		       struct awaiting_frame *frame)
{
	const struct python_layout *layout = reader->layout;
	const struct coroutine_layout *own = &layouts[layout->minor - OLDEST_MINOR];
	bool is_apart = layout->minor < 11;
	uint64_t object = is_apart ? python_word(reader, coroutine + own->frame) : coroutine;
	size_t start = is_apart ? 0 : own->frame;
	uint8_t copy[2 * PYTHON_STRUCT_BYTES] = {0};

	if (!python_read(reader, object, copy, start + max_u64(own->locals, layout->frame_bytes)) ||
	    (int8_t)copy[own->state] != own->awaiting)
		return false;
	uint64_t instruction = copied_word(copy + start, layout->frame_instruction);

	frame->code = copied_word(copy + start, layout->frame_code) & ~(uint64_t)REFERENCE_TAGS;
	frame->position =
		is_apart ? (int64_t)(int32_t)instruction * (layout->minor - 8)
			 : (int64_t)(instruction - frame->code - layout->code_instructions);
	frame->locals = object + start + own->locals;
	frame->awaited = python_word(reader, find_top(layout->minor, copy + start, frame->locals)) &
			 ~(uint64_t)REFERENCE_TAGS;
	return frame->position >= 0;
}

static bool is_any_of(const char *name, const char *const *names)
{
	while (*names && strcmp(name, *names) != 0)
		names++;
	return *names;
}

/* False if some coroutine of it is running, or has not begun. */
static bool read_chain(struct python_reader *reader, uint64_t awaited, struct await_chain *chain)
{
	static const char *const coroutines[] = {"coroutine", "generator", "async_generator", NULL};
	static const char *const wrappers[] = {"coroutine_wrapper", "async_generator_asend",
					       "async_generator_athrow", NULL};

	for (size_t step = 0; step < MAX_AWAITS; step++) {
		const char *type = python_type_name_of(reader, awaited);

		if (is_any_of(type, wrappers)) {
			awaited = python_word(reader, awaited + PY_FIRST_FIELD);
		} else if (!is_any_of(type, coroutines)) {
			if (strcmp(type, "_asyncio.FutureIter") == 0)
				chain->future = python_word(reader, awaited + PY_FIRST_FIELD);
			return chain->depth;
		} else if (read_frame(reader, awaited, &chain->frames[chain->depth])) {
			awaited = chain->frames[chain->depth++].awaited;
		} else {
			return false;
		}
	}
	return false;
}

/* By the ends of the names of the innermost frame's file and function. */
static const struct {
	const char *file;
	const char *function;
	enum task_wait wait;
} rules[] = {
	{.file = "/asyncio/tasks.py", .function = "sleep", .wait = TASK_WAITS_TIMER},
	{.file = "/asyncio/tasks.py", .function = "wait", .wait = TASK_WAITS_JOIN},
	{.file = "/asyncio/taskgroups.py", .function = "", .wait = TASK_WAITS_JOIN},
	{.file = "/asyncio/locks.py", .function = "acquire", .wait = TASK_WAITS_MUTEX},
	{.file = "/asyncio/locks.py", .function = "wait", .wait = TASK_WAITS_CONDITION},
	{.file = "/asyncio/queues.py", .function = "get", .wait = TASK_WAITS_RECEIVE},
	{.file = "/asyncio/queues.py", .function = "put", .wait = TASK_WAITS_SEND},
	{.file = "/asyncio/queues.py", .function = "join", .wait = TASK_WAITS_JOIN},
	{.file = "/asyncio/streams.py", .function = "", .wait = TASK_WAITS_IO},
	{.file = "/asyncio/selector_events.py", .function = "", .wait = TASK_WAITS_IO},
	{.file = "/aiohttp/streams.py", .function = "", .wait = TASK_WAITS_IO},
	{.file = "/aiohttp/connector.py", .function = "connect", .wait = TASK_WAITS_POOL},
	{.file = "/aiohttp/connector.py",
	 .function = "available_connection",
	 .wait = TASK_WAITS_POOL},
};

/* Before 3.11 a method's name does not have its class. */
static bool is_semaphore(struct python_reader *reader, const struct await_chain *chain,
			 const struct frame *frame)
{
	if (reader->layout->minor >= 11)
		return strstr(frame->function, "Semaphore");
	uint64_t self = python_word(reader, chain->frames[chain->depth - 1].locals);

	return strstr(python_type_name_of(reader, self), "Semaphore");
}

static enum task_wait find_wait(struct python_reader *reader, const struct await_chain *chain,
				const struct frame *innermost)
{
	static const char *const tasks[] = {"_asyncio.Task", "_GatheringFuture", NULL};

	for (size_t i = 0; i < ARRAY_COUNT(rules); i++)
		if (ends_with(innermost->file, rules[i].file) &&
		    ends_with(innermost->function, rules[i].function))
			return rules[i].wait == TASK_WAITS_MUTEX &&
					       is_semaphore(reader, chain, innermost)
				       ? TASK_WAITS_SEMAPHORE
				       : rules[i].wait;
	return is_any_of(python_type_name_of(reader, chain->future), tasks) ? TASK_WAITS_JOIN
									    : TASK_WAITS_OTHER;
}

/* Those of aiohttp and uvicorn. */
static bool calls_handler(const struct frame *frame)
{
	return ends_with(frame->function, "_handle_request") ||
	       ends_with(frame->function, "run_asgi");
}

struct parked_record python_follow_awaits(struct python_reader *reader, uint64_t coroutine,
					  struct bytes *packed)
{
	struct parked_record record = {0};
	struct await_chain chain = {0};
	size_t start = packed->count;

	if (reader->layout->minor - OLDEST_MINOR >= ARRAY_COUNT(layouts) ||
	    !read_chain(reader, coroutine, &chain))
		return record;
	for (size_t depth = chain.depth; depth--;)
		if (!python_pack_code(reader, chain.frames[depth].code,
				      chain.frames[depth].position, packed))
			return record;
	const struct stack *stack =
		stack_pool_unpack(&reader->stacks, packed->items + start, packed->count - start);

	for (size_t depth = 0; depth < stack->depth; depth++)
		record.is_serving |= calls_handler(&stack->frames[depth]);
	record.wait = stack->depth ? find_wait(reader, &chain, stack->frames) : TASK_NOT_PARKED;
	return record;
}
