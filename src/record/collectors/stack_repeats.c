#include "record/collectors/stack_repeats.h"

#include "base/clock.h"
#include "base/units.h"
#include "record/collectors/stack_patterns.h"

enum { NAMED_SLOTS = 2048, SHOWN_SLOTS = 16384 };

/*
 * A JIT can replace code without a new mapping. These frames are of the code as it was at named_ns,
 * so they serve the stacks taken until then, which would all have been named from that same code.
 */
struct named_pattern {
	uint64_t id;
	uint64_t code_version;
	uint64_t named_ns;
	struct bytes frames;
};

struct stack_repeats {
	struct runtimes *runtimes;
	struct stack_patterns patterns;
	struct named_pattern named[NAMED_SLOTS];
	uint32_t shown[SHOWN_SLOTS];   /* hashes of a thread and a pattern */
	uint64_t words[STACK_SOURCES]; /* zeros, except while a pattern is unwound */
	struct stack_audit audit;
	struct stack_audit told_user;
	struct stack_audit told_kernel;
};

struct stack_repeats *stack_repeats_create(struct runtimes *runtimes, struct pattern_table *table)
{
	struct stack_repeats *repeats = mem_alloc(sizeof(*repeats));

	repeats->runtimes = runtimes;
	repeats->patterns.table = table;
	return repeats;
}

void stack_repeats_destroy(struct stack_repeats *repeats)
{
	if (!repeats)
		return;
	for (size_t i = 0; i < NAMED_SLOTS; i++)
		vec_free(&repeats->named[i].frames);
	stack_patterns_free(&repeats->patterns);
	free(repeats);
}

struct lesson {
	struct stack_reads reads;
	struct stack_patterns *patterns;
	const struct raw_stack *stack;
};

static void learn(struct stack_reads *reads)
{
	const struct lesson *lesson = (const struct lesson *)reads;

	reads->on_complete = NULL;
	stack_patterns_learn(lesson->patterns, lesson->stack, reads);
}

/* A binary's first names can take long to read, so the pattern goes out before them if it can. */
static void pack_copy(struct stack_repeats *repeats, const struct raw_stack *stack,
		      struct bytes *packed)
{
	bool is_matched = stack->cause != STACK_SAMPLE && stack->cause != STACK_ASLEEP;
	struct lesson lesson = {.reads.on_complete = is_matched ? learn : NULL,
				.patterns = &repeats->patterns,
				.stack = stack};
	struct user_context context = {.reads = &lesson.reads};

	user_context_of_copy(&context, stack);
	runtimes_pack(repeats->runtimes, stack, &context, packed);
	if (lesson.reads.on_complete)
		learn(&lesson.reads);
}

static bool unwind_pattern(struct stack_repeats *repeats, const struct raw_stack *stack,
			   struct bytes *frames)
{
	const struct stack_pattern *pattern = stack_patterns_find(&repeats->patterns, stack);
	struct stack_reads reads = {0};
	struct user_context context = {
		.stack = {.bytes = (const uint8_t *)(repeats->words + STACK_REGISTER_WORDS),
			  .address = stack->user_sp,
			  .size_bytes = STACK_COPY_BYTES},
		.reads = &reads};

	if (!pattern)
		return false;
	stack_pattern_write(pattern, stack->user_sp, repeats->words);
	user_context_set_registers(&context, repeats->words);
	runtimes_pack(repeats->runtimes, stack, &context, frames);
	stack_pattern_erase(pattern, repeats->words);
	if (stack_pattern_covers(pattern, &reads))
		return true;
	stack_patterns_reject(&repeats->patterns, stack);
	return false;
}

/* A runtime can learn of a thread from its stacks, so it must be shown each at least once. */
static bool has_shown(struct stack_repeats *repeats, const struct raw_stack *stack)
{
	uint64_t hash = pattern_mix(stack->pattern_id, stack->tid);
	uint32_t *slot = &repeats->shown[hash % SHOWN_SLOTS];
	bool is_shown = *slot == hash >> 32;

	*slot = hash >> 32;
	return is_shown;
}

/* Python's frames are no part of a pattern, so a stack that has some serves no other. */
static const struct bytes *name_pattern(struct stack_repeats *repeats,
					const struct raw_stack *stack, uint64_t code_version)
{
	struct named_pattern *named =
		&repeats->named[pattern_mix(stack->pattern_id, code_version) % NAMED_SLOTS];

	if (has_shown(repeats, stack) && named->id == stack->pattern_id &&
	    named->code_version == code_version && stack->time_ns <= named->named_ns &&
	    !stack->python_bytes)
		return &named->frames;
	named->id = 0;
	named->code_version = code_version;
	named->named_ns = clock_now_ns();
	named->frames.count = 0;
	if (!unwind_pattern(repeats, stack, &named->frames))
		return NULL;
	named->id = stack->python_bytes ? 0 : stack->pattern_id;
	return &named->frames;
}

static void audit(struct stack_repeats *repeats, const struct raw_stack *stack,
		  const struct bytes *frames)
{
	struct bytes truth = {0};

	pack_copy(repeats, stack, &truth);
	repeats->audit.compared++;
	repeats->audit.differing += truth.count != frames->count ||
				    memcmp(truth.items, frames->items, truth.count) != 0;
	vec_free(&truth);
}

bool stack_repeats_pack(struct stack_repeats *repeats, const struct raw_stack *stack,
			uint64_t code_version, struct bytes *packed)
{
	if (!stack->pattern_id) {
		pack_copy(repeats, stack, packed);
		return true;
	}
	const struct bytes *frames = name_pattern(repeats, stack, code_version);

	if (!frames)
		return false;
	if (stack->copy_bytes > stack->python_bytes)
		audit(repeats, stack, frames);
	bytes_add(packed, frames->items, frames->count);
	return true;
}

static void tell(__u64 count, __u64 *told, const char *what, struct strings *warnings)
{
	if (count < max_u64(10 * *told, 1))
		return;
	*told = count;
	strings_add(warnings, "audit: %llu %s", count, what);
}

void stack_repeats_tell_audit(struct stack_repeats *repeats, const struct stack_scratch *scratch,
			      size_t cpu_count, struct strings *warnings)
{
	struct stack_audit user = repeats->audit;
	struct stack_audit kernel = {0};

	for (size_t cpu = 0; cpu < cpu_count; cpu++) {
		kernel.compared += scratch[cpu + 1].kernel_audit.compared;
		kernel.differing += scratch[cpu + 1].kernel_audit.differing;
	}
	tell(user.compared, &repeats->told_user.compared, "user stacks compared", warnings);
	tell(user.differing, &repeats->told_user.differing, "user stacks wrong", warnings);
	tell(kernel.compared, &repeats->told_kernel.compared, "kernel stacks compared", warnings);
	tell(kernel.differing, &repeats->told_kernel.differing, "kernel stacks wrong", warnings);
}
