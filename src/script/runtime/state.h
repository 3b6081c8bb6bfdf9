/*
 * What the generated programs share with the runtime: one mapped array, which the programs address
 * without a helper, and one ring of events.
 */
#pragma once

#include "script/check/type.h"

/* The start of the array. What probes only read has a cache line to itself. */
struct script_state {
	_Atomic uint64_t is_running;
	uint64_t start_ns;
	uint64_t zeros[6];
	uint64_t has_exited;
	uint64_t exit_status;
	uint64_t returned; /* by a test or a benchmark */
	uint64_t lost_events;
	uint64_t skipped_runs; /* for want of a scratch buffer */
	uint64_t cut_loops;
	int64_t noted_calls; /* what MAP_OPEN_CALLS would hold if it had never been full */
};

#define STATE(field) offsetof(struct script_state, field)

/* The kernel maps of every script. Those of its own maps follow. */
enum { MAP_STATE, MAP_RING, MAP_SCRATCH, MAP_SEEN_STACKS, MAP_OPEN_CALLS, MAP_CGROUP, FIXED_MAPS };

/* A call of a function that has a uretprobe. The value is its return address. */
struct open_call_key {
	uint64_t pid;
	uint64_t function_id;
	uint64_t goroutine; /* or 0 */
	uint64_t depth;	    /* below the top of the goroutine's stack, or of the address space */
};

enum {
	CACHE_LINE_BYTES = 64,
	SCRATCH_BUFFERS = 8, /* for each CPU: probes interrupt and preempt one another */
	MAX_STACK_FRAMES = 127,
	CALL_OF_UNWINDER = -1, /* a call's distance until the program is linked */
	MAX_LOOP_PASSES = 1 << 20,
};

/* Returns the offset of a new part of the array. */
static inline size_t state_reserve(struct script *script, size_t size_bytes)
{
	size_t offset = round_up(script->state_bytes, CACHE_LINE_BYTES);

	script->state_bytes = offset + size_bytes;
	return offset;
}

/* Returns the offset of a part of the array that holds these bytes from the start. */
static inline size_t state_constant(struct script *script, const void *bytes, size_t size_bytes)
{
	size_t *offset =
		dict_ensure(&script->state_constants, bytes, size_bytes, sizeof(*offset))->value;

	if (!*offset)
		*offset = state_reserve(script, size_bytes);
	return *offset;
}

static inline size_t ring_bytes(const struct script *script)
{
	size_t size_bytes = 1 << 16;

	while (size_bytes < script->config.ring_pages * 4096)
		size_bytes *= 2;
	return size_bytes;
}

/* In a buffer's length, it says that more was asked for than there is room for. */
#define BUFFER_IS_CUT (UINT64_C(1) << 63)

/* A conversion of printf, with the text before it. The last part of a format has only text. */
struct format_part {
	const char *text;
	char flags[8];
	int width;
	int precision; /* -1 if there is none */
	size_t integer_bytes;
	char conversion;
	char variant; /* the letter after %r or %g, or 0 */
};

struct script_format {
	VEC(struct format_part) parts;
};

/* What an event asks of user space. An event begins with the index of its action, in 64 bits. */
enum action_kind {
	ACTION_PRINTF,
	ACTION_ERRORF,
	ACTION_WARNF,
	ACTION_SYSTEM,
	ACTION_CAT,
	ACTION_TIME,
	ACTION_JOIN, /* whether the list was cut, then its strings */
	ACTION_PRINT_VALUE,
	ACTION_PRINT_MAP,
	ACTION_CLEAR,
	ACTION_ZERO,
	ACTION_KERNEL_STACK,
	ACTION_USER_STACK,
	ACTION_PACKET,
	ACTION_EXIT,
};

struct action_field {
	const struct type *type;
	size_t offset;
	const char *text; /* a constant string, which is not sent */
	bool is_in_tail;  /* a string among those after the fixed part, each as long as it is */
};

struct action {
	enum action_kind kind;
	struct position at; /* of errorf() and warnf() */
	const char *text;
	const struct script_format *format;
	struct script_map *map;
	VEC(struct action_field) fields;
	size_t fixed_bytes;
	bool is_stamped; /* a struct event_stamp follows the index */
};

struct map_event {
	uint64_t action;
	uint64_t epoch;
	uint64_t top;
	uint64_t divisor;
	uint64_t slot[]; /* a copy, for a map that is a single slot */
};

/* For skboutput(), whose action's text is the file. */
struct packet_event {
	uint64_t action;
	uint64_t time_ns;
	uint64_t length; /* of the whole packet */
	uint8_t bytes[];
};

struct stack_event {
	uint64_t action;
	uint64_t id;
	uint64_t time_ns;
	uint64_t pid; /* of a user stack */
	uint64_t frames[];
};
