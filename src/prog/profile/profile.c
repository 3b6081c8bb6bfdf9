#include "prog/profile/profile.h"

#include <string.h>

#include "base/affix.h"
#include "base/units.h"
#include "prog/inventory/program.h"

void profile_free(struct profile *profile)
{
	vec_for_each(stack, &profile->stacks)
		vec_free(&stack->programs);
	vec_for_each(code, &profile->codes)
		code_destroy(*code);
	vec_free(&profile->stacks);
	vec_free(&profile->unsampled);
	vec_free(&profile->codes);
	vec_free(&profile->chosen);
	strings_free(&profile->events);
	strings_free(&profile->warnings);
	stack_pool_free(&profile->stack_pool);
	dict_free(&profile->strings, NULL);
}

struct program_code *profile_code(const struct profile *profile, uint32_t id)
{
	vec_for_each(code, &profile->codes)
		if ((*code)->id == id)
			return *code;
	return NULL;
}

uint64_t profile_samples(const struct profile *profile)
{
	uint64_t samples = 0;

	vec_for_each(stack, &profile->stacks)
		samples += stack->samples;
	return samples;
}

uint64_t profile_time_ns(const struct profile *profile, uint64_t samples)
{
	return samples * (NS_PER_S / profile->frequency_hz);
}

int profile_choose(struct profile *profile, const char *choice, struct error *err)
{
	struct strings names = {0};

	profile->chosen.count = 0;
	codes_choose(&profile->codes, choice, &profile->chosen);
	if (profile->chosen.count)
		return 0;
	vec_for_each(code, &profile->codes)
		strings_add(&names, "%s", (*code)->name);
	char *joined = strings_join(&names, ", ");

	error_set(err, "no program in the profile has the id, name or tag '%s'", choice);
	error_hint(err, "it has: %s", *joined ? joined : "none");
	free(joined);
	strings_free(&names);
	return -1;
}

bool profile_shows(const struct profile *profile, uint32_t id)
{
	return !profile->chosen.count || ids_contain(&profile->chosen, id);
}

bool frame_is_bpf(const struct frame *frame)
{
	return strstr(frame->function, BPF_FRAME_SUFFIX) != NULL;
}

bool frame_is_trampoline(const struct frame *frame)
{
	return starts_with(frame->function, "bpf_trampoline_") &&
	       strspn(frame->function + strlen("bpf_trampoline_"), "0123456789");
}

int stack_charged_depth(const struct stack *stack)
{
	for (size_t depth = 0; depth < stack->depth; depth++) {
		const char *name = stack->frames[depth].function;

		if (frame_is_bpf(&stack->frames[depth]))
			return (int)depth;
		if (starts_with(name, "asm_sysvec_") || starts_with(name, "asm_common_interrupt") ||
		    starts_with(name, "el1h_64_irq"))
			break;
	}
	return -1;
}
