/* Guesses which task holds a mutex that others wait for. */
#include <string.h>

#include "base/stack_weights.h"
#include "base/units.h"
#include "model/task_sites.h"

/* How alike a suspect's times and the waiters' must be, and for how much of theirs it must be
 * there. */
#define HOLDER_LIKENESS 0.75
#define HOLDER_SHARE 0.33

/* The higher, the better the reason to take a stack for the holder's. */
enum holder_clue { CLUE_NONE, CLUE_SAME_TIMES, CLUE_PAST_A_LOCK, CLUE_PAST_THIS_LOCK };

/* The stacks that have one clue. */
struct suspects {
	struct map by_stack;
	uint64_t cause_ns[CAUSES];
	uint64_t total_ns;
};

/* The code of one of Rust's async functions is a closure inside it. */
static bool is_same_function(const char *running, const char *parked)
{
	size_t length = strlen(parked);

	return strncmp(running, parked, length) == 0 &&
	       (!running[length] || strcmp(running + length, "::{{closure}}") == 0);
}

/* Whether the stack is in the function that waits at the site, at that line or a later one. */
static bool is_past(const struct stack *stack, const struct task_site *mutex)
{
	if (!stack_caller(mutex->stack))
		return false;
	const struct frame *locker = &mutex->stack->frames[stack_own_depth(mutex->stack)];

	for (const struct frame *frame = stack->frames; frame < stack->frames + stack->depth;
	     frame++)
		if (is_same_function(frame->function, locker->function))
			return frame->line >= locker->line;
	return false;
}

static enum holder_clue clue_in_stack(const struct task_sites *sites, const struct task_site *mutex,
				      const struct stack *stack)
{
	if (is_past(stack, mutex))
		return CLUE_PAST_THIS_LOCK;
	vec_for_each(other, &sites->all)
		if ((*other)->wait == TASK_WAITS_MUTEX && is_past(stack, *other))
			return CLUE_PAST_A_LOCK;
	return CLUE_NONE;
}

/* A task that takes the mutex while it is free never waits for it, but others wait just then. */
static bool has_same_times(const struct task_site *mutex, const struct task_site *other,
			   uint64_t both_ns, uint64_t window_ns)
{
	return ratio(mutex->present_ns, window_ns) <= HOLDER_LIKENESS &&
	       ratio(both_ns, mutex->present_ns + other->present_ns - both_ns) >= HOLDER_LIKENESS;
}

static void suspect(struct suspects *suspects, const struct stack *stack, enum cause cause,
		    uint64_t weight_ns)
{
	stacks_add(&suspects->by_stack, stack, weight_ns);
	suspects->cause_ns[cause] += weight_ns;
	suspects->total_ns += weight_ns;
}

static enum cause cause_of(enum task_wait wait)
{
	return wait == TASK_WAITS_TIMER ? CAUSE_SLEEP
	       : wait == TASK_WAITS_IO	? CAUSE_CALL
					: CAUSE_SUSPENDED;
}

static void gather(const struct task_sites *sites, const struct task_site *mutex,
		   struct suspects *by_clue)
{
	map_for_each(entry, &mutex->beside) {
		const struct task_site *other = (const struct task_site *)entry->key;
		uint64_t both_ns = *(const uint64_t *)entry->value;
		enum holder_clue clue = clue_in_stack(sites, mutex, other->stack);

		if (!clue && has_same_times(mutex, other, both_ns, sites->sampled_ns))
			clue = CLUE_SAME_TIMES;
		if (clue && other->wait != TASK_WAITS_MUTEX)
			suspect(&by_clue[clue], other->stack, cause_of(other->wait), both_ns);
	}
	map_for_each(entry, &sites->computing) {
		const struct stack *stack = (const struct stack *)entry->key;
		enum holder_clue clue = clue_in_stack(sites, mutex, stack);

		if (clue)
			suspect(&by_clue[clue], stack, CAUSE_COMPUTING,
				*(const uint64_t *)entry->value);
	}
}

static struct holder_activity describe(const struct suspects *suspects, uint32_t pid)
{
	struct holder_activity holder = {.stack = stacks_heaviest(&suspects->by_stack), .pid = pid};

	for (int cause = 0; cause < CAUSES; cause++)
		if (suspects->cause_ns[cause] > suspects->cause_ns[holder.cause])
			holder.cause = cause;
	return holder;
}

struct holder_activity task_holder_find(const struct task_sites *sites,
					const struct task_site *mutex)
{
	struct suspects by_clue[CLUE_PAST_THIS_LOCK + 1] = {0};
	struct holder_activity holder = {0};

	gather(sites, mutex, by_clue);
	for (size_t clue = 0; clue < ARRAY_COUNT(by_clue); clue++) {
		if (ratio(by_clue[clue].total_ns, mutex->present_ns) >= HOLDER_SHARE)
			holder = describe(&by_clue[clue], mutex->pid);
		map_free(&by_clue[clue].by_stack, free);
	}
	return holder;
}
