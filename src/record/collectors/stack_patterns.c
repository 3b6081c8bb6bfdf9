#include "record/collectors/stack_patterns.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/units.h"

/* A stack is often truncated only until a mapping or a runtime's tables have been read. */
#define TRUNCATED_SETTLE_NS NS_PER_S

/* Until so many checks are in use, there is room for stacks that may never come again. */
enum { SPARE_CHECKS = PATTERN_CHECKS / 16 };

/* A pattern in the making: the checks that the table already has, and then its own. */
struct draft {
	struct pattern_match match;
	size_t steps;
	size_t shared;
	size_t count;
	bool has_source[2][STACK_SOURCES];
	struct stack_check checks[PATTERN_MAX_STEPS + PATTERN_MAX_CHECKS];
};

/* Many stacks come only once, as those with a young object in a frame do. */
static bool deserves_pattern(struct stack_patterns *patterns, uint64_t time_ns,
			     const struct stack_reads *reads)
{
	uint64_t hash = 0;

	for (size_t i = 0; i < reads->count; i++)
		hash = pattern_hash(hash, &reads->checks[i]);
	struct sighting *sighting = &patterns->sightings[(hash >> 1) % PATTERN_SIGHTINGS];

	if (sighting->hash == hash)
		return !reads->is_truncated || time_ns >= sighting->time_ns + TRUNCATED_SETTLE_NS;
	*sighting = (struct sighting){.hash = hash, .time_ns = time_ns};
	return !reads->is_truncated && patterns->used_checks < SPARE_CHECKS;
}

static void add_check(struct draft *draft, const struct stack_check *check)
{
	draft->has_source[check->is_relative][check->source] = true;
	draft->checks[draft->count] = *check;
	draft->checks[draft->count++].is_last = false;
}

/* Goes through the table as the kernel side does. True if it ends at a branch that is missing. */
static bool follow_table(const struct pattern_table *table, const struct raw_stack *stack,
			 struct draft *draft)
{
	size_t sources =
		STACK_REGISTER_WORDS + (stack->copy_bytes - stack->python_bytes) / sizeof(uint64_t);
	const char *words = (const char *)stack + offsetof(struct raw_stack, registers);
	struct pattern_match *match = &draft->match;

	pattern_begin(table, match, stack->registers[STACK_PC_WORD]);
	for (; match->next; draft->steps++) {
		const struct stack_check *check = &table->checks[match->next];
		uint64_t hash = match->hash;
		uint64_t word;

		if (draft->steps == PATTERN_MAX_STEPS || check->source >= sources)
			return false;
		memcpy(&word, words + check->source * sizeof(word), sizeof(word));
		pattern_step(table, match, check, word, stack->user_sp);
		if (match->hash != hash)
			add_check(draft, check);
	}
	draft->shared = draft->count;
	return !match->is_found;
}

/* Returns the id. A pattern ends with a check of its own, if only one that it has made before. */
static uint64_t complete(struct draft *draft, const struct stack_reads *reads)
{
	uint64_t id = draft->match.hash;

	for (const struct stack_check *check = reads->checks; check < reads->checks + reads->count;
	     check++)
		if (!draft->has_source[check->is_relative][check->source])
			add_check(draft, check);
	if (draft->count == draft->shared)
		add_check(draft, reads->checks);
	draft->checks[draft->count - 1].is_last = true;
	for (size_t i = draft->shared; i < draft->count; i++)
		id = pattern_hash(id, &draft->checks[i]);
	return id;
}

static bool is_same(const struct stack_pattern *pattern, const struct draft *draft)
{
	bool is_equal = pattern->count == draft->count;

	for (size_t i = 0; is_equal && i < draft->count; i++)
		is_equal = pattern->checks[i].value == draft->checks[i].value &&
			   pattern->checks[i].source == draft->checks[i].source &&
			   pattern->checks[i].is_relative == draft->checks[i].is_relative;
	return is_equal;
}

static const struct stack_pattern *find(const struct stack_patterns *patterns, uint64_t id)
{
	return map_get(&patterns->current, id) ?: map_get(&patterns->previous, id);
}

/* False if another pattern has the id. */
static bool keep(struct stack_patterns *patterns, uint64_t id, const struct draft *draft)
{
	const struct stack_pattern *other = find(patterns, id);
	size_t size_bytes = draft->count * sizeof(*draft->checks);

	if (other && !is_same(other, draft))
		return false;
	struct stack_pattern *pattern =
		map_ensure(&patterns->current, id, sizeof(*pattern) + size_bytes);

	pattern->count = draft->count;
	memcpy(pattern->checks, draft->checks, size_bytes);
	return true;
}

/* In a full bucket it takes the place of another branch, whose stacks are then learned again. */
static void publish(struct stack_patterns *patterns, const struct draft *draft)
{
	uint64_t key = draft->match.missing_key;
	__u64 *bucket = patterns->table->branches[key % PATTERN_BUCKETS];
	size_t first = patterns->used_checks + 1;
	size_t way = 0;

	patterns->used_checks += draft->count - draft->shared;
	memcpy(&patterns->table->checks[first], &draft->checks[draft->shared],
	       (draft->count - draft->shared) * sizeof(*draft->checks));
	while (way < PATTERN_WAYS && bucket[way])
		way++;
	__atomic_store_n(&bucket[way < PATTERN_WAYS ? way : first % PATTERN_WAYS],
			 key - key % PATTERN_CHECKS + first, __ATOMIC_RELEASE);
}

/* Not while stacks may be on their way that were matched before the last time. */
static void empty_table(struct stack_patterns *patterns, uint64_t stack_ns)
{
	if (stack_ns <= patterns->emptied_ns)
		return;
	for (size_t bucket = 0; bucket < PATTERN_BUCKETS; bucket++)
		for (size_t way = 0; way < PATTERN_WAYS; way++)
			__atomic_store_n(&patterns->table->branches[bucket][way], 0,
					 __ATOMIC_RELAXED);
	map_free(&patterns->previous, free);
	patterns->previous = patterns->current;
	patterns->current = (struct map){0};
	patterns->used_checks = 0;
	patterns->emptied_ns = clock_now_ns();
}

void stack_patterns_learn(struct stack_patterns *patterns, const struct raw_stack *stack,
			  const struct stack_reads *reads)
{
	if (reads->is_partial || stack->second.address ||
	    !deserves_pattern(patterns, stack->time_ns, reads))
		return;
	struct draft draft = {0};

	if (!follow_table(patterns->table, stack, &draft))
		return;
	uint64_t id = complete(&draft, reads);
	size_t own = draft.count - draft.shared;

	if (patterns->used_checks + own >= PATTERN_CHECKS)
		empty_table(patterns, stack->time_ns);
	else if (draft.steps + own <= PATTERN_MAX_STEPS && keep(patterns, id, &draft))
		publish(patterns, &draft);
}

const struct stack_pattern *stack_patterns_find(const struct stack_patterns *patterns,
						const struct raw_stack *stack)
{
	return find(patterns, stack->pattern_id);
}

void stack_patterns_reject(struct stack_patterns *patterns, const struct raw_stack *stack)
{
	if (map_get(&patterns->current, stack->pattern_id))
		empty_table(patterns, stack->time_ns);
}

void stack_patterns_free(struct stack_patterns *patterns)
{
	map_free(&patterns->current, free);
	map_free(&patterns->previous, free);
}

void stack_pattern_write(const struct stack_pattern *pattern, uint64_t sp,
			 uint64_t words[STACK_SOURCES])
{
	words[STACK_SP_WORD] = sp;
	for (const struct stack_check *check = pattern->checks;
	     check < pattern->checks + pattern->count; check++)
		words[check->source] = check->value + (check->is_relative ? sp : 0);
}

void stack_pattern_erase(const struct stack_pattern *pattern, uint64_t words[STACK_SOURCES])
{
	for (size_t i = 0; i < pattern->count; i++)
		words[pattern->checks[i].source] = 0;
}

bool stack_pattern_covers(const struct stack_pattern *pattern, const struct stack_reads *reads)
{
	bool is_checked[2][STACK_SOURCES] = {0};

	for (size_t i = 0; i < pattern->count; i++)
		is_checked[pattern->checks[i].is_relative][pattern->checks[i].source] = true;
	for (size_t i = 0; i < reads->count; i++)
		if (!is_checked[reads->checks[i].is_relative][reads->checks[i].source])
			return false;
	return !reads->is_partial;
}
