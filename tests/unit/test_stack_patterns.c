/* The table of patterns, with a made-up unwinder whose next read depends on the last. */
#include "base/mem.h"
#include "record/collectors/stack_patterns.h"
#include "unit.h"

enum { WORDS = 400, FRAME_POINTER = 4, DEEPEST = 12 };

struct scene {
	struct pattern_table table;
	struct stack_patterns patterns;
	struct raw_stack stack;
	struct stack_reads reads;
	uint64_t seed;
};

static struct scene *create_scene(void)
{
	struct scene *scene = mem_alloc(sizeof(*scene));

	scene->patterns.table = &scene->table;
	scene->seed = 1;
	return scene;
}

static void destroy_scene(struct scene *scene)
{
	stack_patterns_free(&scene->patterns);
	free(scene);
}

/* Each frame is one of so many kinds, which gives its size. The rest of the stack is noise. */
static void make_stack(struct scene *scene, unsigned kinds)
{
	struct raw_stack *stack = &scene->stack;
	struct user_context context = {.reads = &scene->reads};
	uint64_t *words = (uint64_t *)stack->copy;
	size_t at = (uint32_t)next_random(&scene->seed) % 2;

	scene->reads = (struct stack_reads){0};
	stack->time_ns = UINT64_MAX;
	stack->user_sp = 0x7f0000000000 + 16ULL * (uint32_t)next_random(&scene->seed);
	stack->copy_bytes = WORDS * sizeof(*words);
	stack->registers[STACK_PC_WORD] = 0x1000;
	stack->registers[FRAME_POINTER] = stack->user_sp + at * sizeof(*words);
	for (size_t i = 0; i < WORDS; i++)
		words[i] = (uint32_t)next_random(&scene->seed);
	user_context_of_copy(&context, stack);
	user_context_follow(&context, (struct saved_word){.unread = stack->registers[FRAME_POINTER],
							  .source_plus_one = FRAME_POINTER + 1});
	for (uint64_t kind = 1, depth = 0; kind && depth < DEEPEST; depth++, at += 1 + kind % 16) {
		words[at] = (uint32_t)next_random(&scene->seed) / 16 % kinds;
		user_context_load(&context, stack->user_sp + at * sizeof(*words), &kind);
	}
}

/* As the kernel side does it. A pattern that is found must have all that the stack was read for. */
static bool is_recognised(struct scene *scene)
{
	const uint64_t *words =
		(const void *)((const char *)&scene->stack + offsetof(struct raw_stack, registers));
	struct pattern_match match;
	uint64_t rebuilt[STACK_SOURCES] = {0};

	pattern_begin(&scene->table, &match, words[STACK_PC_WORD]);
	for (int step = 0; step < PATTERN_MAX_STEPS && match.next; step++) {
		const struct stack_check *check = &scene->table.checks[match.next];

		pattern_step(&scene->table, &match, check, words[check->source],
			     scene->stack.user_sp);
	}
	if (!match.is_found)
		return false;
	scene->stack.pattern_id = match.hash;
	const struct stack_pattern *pattern = stack_patterns_find(&scene->patterns, &scene->stack);

	assert_non_null(pattern);
	assert_true(stack_pattern_covers(pattern, &scene->reads));
	stack_pattern_write(pattern, scene->stack.user_sp, rebuilt);
	for (size_t i = 0; i < scene->reads.count; i++)
		assert_int_equal(rebuilt[scene->reads.checks[i].source],
				 words[scene->reads.checks[i].source]);
	return true;
}

static void learn(struct scene *scene)
{
	stack_patterns_learn(&scene->patterns, &scene->stack, &scene->reads);
}

TEST(repeated_stacks_are_recognised_in_any_thread)
{
	struct scene *scene = create_scene();
	int misses = 0;

	for (int i = 0; i < 5000; i++) {
		make_stack(scene, 2);
		if (!is_recognised(scene)) {
			misses++;
			learn(scene);
		}
	}
	/* Two frame pointers and 13 chains, each of which is copied once. */
	assert_in_range(misses, 20, 2 * 13);
	destroy_scene(scene);
}

TEST(a_full_table_begins_again_and_keeps_the_last_ids)
{
	struct scene *scene = create_scene();

	make_stack(scene, 1000);
	learn(scene);
	assert_true(is_recognised(scene));
	struct raw_stack *early = mem_copy(&scene->stack, sizeof(*early));

	while (!scene->patterns.emptied_ns) {
		make_stack(scene, 1000);
		learn(scene);
		learn(scene);
		is_recognised(scene);
	}
	learn(scene);
	assert_true(is_recognised(scene));
	assert_non_null(stack_patterns_find(&scene->patterns, early));
	free(early);
	destroy_scene(scene);
}

TEST(stacks_that_come_once_never_fill_the_table)
{
	struct scene *scene = create_scene();

	for (int i = 0; i < 5000; i++) {
		make_stack(scene, 1000);
		learn(scene);
	}
	assert_int_equal(scene->patterns.emptied_ns, 0);
	assert_false(is_recognised(scene));
	learn(scene);
	assert_true(is_recognised(scene));
	destroy_scene(scene);
}

TEST(a_stack_that_depends_on_more_gets_no_pattern)
{
	struct scene *scene = create_scene();
	struct user_context context = {.reads = &scene->reads};
	uint64_t word;

	make_stack(scene, 2);
	user_context_of_copy(&context, &scene->stack);
	/* Another thread's copy could go on to there. */
	assert_false(user_context_load(&context, scene->stack.user_sp + 8ULL * WORDS, &word));
	learn(scene);
	learn(scene);
	assert_false(is_recognised(scene));
	destroy_scene(scene);
}

TEST(a_pattern_that_tells_too_little_is_replaced)
{
	struct scene *scene = create_scene();
	struct user_context context = {.reads = &scene->reads};
	uint64_t word;

	make_stack(scene, 2);
	learn(scene);
	learn(scene);
	assert_true(is_recognised(scene));
	user_context_of_copy(&context, &scene->stack);
	user_context_load(&context, scene->stack.user_sp + 8ULL * (WORDS - 1), &word);
	assert_false(stack_pattern_covers(stack_patterns_find(&scene->patterns, &scene->stack),
					  &scene->reads));
	stack_patterns_reject(&scene->patterns, &scene->stack);
	assert_false(is_recognised(scene));
	learn(scene);
	learn(scene);
	assert_true(is_recognised(scene));
	destroy_scene(scene);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(repeated_stacks_are_recognised_in_any_thread),
		cmocka_unit_test(a_full_table_begins_again_and_keeps_the_last_ids),
		cmocka_unit_test(stacks_that_come_once_never_fill_the_table),
		cmocka_unit_test(a_stack_that_depends_on_more_gets_no_pattern),
		cmocka_unit_test(a_pattern_that_tells_too_little_is_replaced),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
