#include "prog/profile/totals.h"

#include <string.h>

static bool has_chosen_program(const struct profile *profile, const struct profile_stack *stack)
{
	vec_for_each(id, &stack->programs)
		if (profile_shows(profile, *id))
			return true;
	return false;
}

/* The innermost trampoline of a stack, or NULL. */
static const char *find_trampoline(const struct stack *stack)
{
	for (size_t i = 0; i < stack->depth; i++)
		if (frame_is_trampoline(&stack->frames[i]))
			return stack->frames[i].function;
	return NULL;
}

static void find_shown(struct tallies *tallies, const struct profile *profile)
{
	struct dict trampolines = {0};

	vec_for_each(stack, &profile->stacks) {
		const char *name = find_trampoline(stack->kernel);

		if (name && has_chosen_program(profile, stack))
			dict_intern(&trampolines, name);
	}
	vec_for_each(stack, &profile->stacks) {
		const char *name = stack->programs.count ? NULL : find_trampoline(stack->kernel);

		if (!profile->chosen.count || has_chosen_program(profile, stack) ||
		    (name && dict_find(&trampolines, name, strlen(name))))
			vec_push(&tallies->stacks, stack);
	}
	dict_free(&trampolines, NULL);
}

static void add(struct dict *dict, const void *key, size_t key_bytes, size_t stack_number,
		uint64_t samples, bool is_self)
{
	struct profile_totals *tally = dict_ensure(dict, key, key_bytes, sizeof(*tally))->value;

	tally->samples += tally->last_stack == stack_number ? 0 : samples;
	tally->self_samples += is_self ? samples : 0;
	tally->last_stack = stack_number;
}

static void add_helper(struct tallies *tallies, const struct profile_stack *stack, size_t number,
		       const char *helper, bool is_self)
{
	struct bytes key = {0};

	add(&tallies->helpers, helper, strlen(helper), number, stack->samples, is_self);
	if (is_self)
		return;
	bytes_add(&key, helper, strlen(helper) + 1);
	bytes_printf(&key, "%s", stack->kernel->frames[0].function);
	add(&tallies->inner_functions, key.items, key.count, number, stack->samples, true);
	vec_free(&key);
}

static void add_stack(struct tallies *tallies, const struct profile *profile,
		      const struct profile_stack *stack, size_t number)
{
	const struct frame *frames = stack->kernel->frames;
	int depth = stack_charged_depth(stack->kernel);
	bool is_charged = depth >= 0 && stack->programs.count &&
			  profile_shows(profile, stack->programs.items[0]);
	struct bytes process = {0};

	if (is_charged) {
		add(&tallies->programs, stack->programs.items, sizeof(uint32_t), number,
		    stack->samples, depth == 0);
		tallies->program_samples += stack->samples;
	}
	if (is_charged && depth > 0)
		add_helper(tallies, stack, number, frames[depth - 1].function, depth == 1);
	for (size_t i = 0; i < stack->kernel->depth; i++)
		if (frame_is_bpf(&frames[i]) || frame_is_trampoline(&frames[i]))
			add(&tallies->functions, frames[i].function, strlen(frames[i].function),
			    number, stack->samples, i == 0);
	bytes_add(&process, &stack->pid, sizeof(stack->pid));
	bytes_add(&process, stack->comm, strlen(stack->comm));
	add(&tallies->processes, process.items, process.count, number, stack->samples, is_charged);
	vec_free(&process);
}

static bool is_unsampled(const struct profile *profile, uint32_t id)
{
	vec_for_each(program, &profile->unsampled)
		if (program->id == id)
			return true;
	return false;
}

void tallies_make(struct tallies *tallies, const struct profile *profile)
{
	*tallies = (struct tallies){.samples = profile_samples(profile)};
	find_shown(tallies, profile);
	for (size_t i = 0; i < tallies->stacks.count; i++)
		add_stack(tallies, profile, tallies->stacks.items[i], i + 1);
	/* A chosen program that had no samples is worth a row. */
	vec_for_each(id, &profile->chosen)
		if (!is_unsampled(profile, *id))
			add(&tallies->programs, id, sizeof(*id), 0, 0, false);
}

void tallies_free(struct tallies *tallies)
{
	dict_free(&tallies->programs, NULL);
	dict_free(&tallies->functions, NULL);
	dict_free(&tallies->helpers, NULL);
	dict_free(&tallies->inner_functions, NULL);
	dict_free(&tallies->processes, NULL);
	vec_free(&tallies->stacks);
}
