#include "prog/profile/aggregator.h"

#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/units.h"
#include "prog/inventory/program.h"
#include "prog/profile/helpers.h"
#include "symbols/kernel.h"

#define HARDEN_PATH "/proc/sys/net/core/bpf_jit_harden"
enum { MAX_DEPTH = 128, MOST_RESTORED = 2 };

struct aggregator {
	struct profile *profile;
	struct kernel_symbols *symbols;
	struct program_code_map map;
	struct dict stacks; /* the index of each in the profile, plus 1 */
	uint64_t unnamed_samples;
};

static bool is_switched_on(const char *path)
{
	char value[16];

	return file_read_line(path, value, sizeof(value)) && strcmp(value, "0") != 0;
}

static bool is_switched_off(const char *path)
{
	char value[16];

	return file_read_line(path, value, sizeof(value)) && strcmp(value, "0") == 0;
}

static void check_settings(struct strings *warnings)
{
	if (is_switched_off("/proc/sys/net/core/bpf_jit_enable"))
		strings_add(warnings, "net.core.bpf_jit_enable is 0, so programs are interpreted "
				      "and samples cannot tell them apart");
	else if (is_switched_on(HARDEN_PATH))
		strings_add(warnings, "net.core.bpf_jit_harden hides the names of trampolines, and "
				      "can hide those of maps: set it to 0 to see them");
	else if (is_switched_off("/proc/sys/net/core/bpf_jit_kallsyms"))
		strings_add(warnings, "net.core.bpf_jit_kallsyms is 0, which hides the names of "
				      "trampolines: set it to 1 to see them");
}

struct aggregator *aggregator_open(struct profile *profile, struct error *err)
{
	struct aggregator *aggregator = mem_alloc(sizeof(*aggregator));
	struct inventory programs = {0};

	aggregator->profile = profile;
	aggregator->symbols = kernel_symbols_create(NULL);
	if (inventory_read(&programs, 0, err) < 0 ||
	    kernel_symbols_load(aggregator->symbols, err) < 0) {
		inventory_free(&programs);
		aggregator_close(aggregator);
		return NULL;
	}
	vec_for_each(program, &programs)
		code_map_add_program(&aggregator->map, 0, program->id);
	inventory_free(&programs);
	check_settings(&profile->warnings);
	return aggregator;
}

struct program_code_map *aggregator_map(struct aggregator *aggregator)
{
	return &aggregator->map;
}

static void charge(const struct region *region, uint64_t address, size_t event, bool is_in_helper)
{
	/* Its loader has filled its tail-call tables by now, and it may be gone by the end. */
	if (!region->code->hits.count)
		code_refresh(region->code);
	struct hits *hits = map_ensure(&region->code->hits,
				       region->offset + address - region->address, sizeof(*hits));

	hits->samples[event]++;
	hits->helper_samples += is_in_helper && event == 0;
}

static void count_stack(struct aggregator *aggregator, const struct kernel_sample *sample,
			const struct stack *stack, struct ids *programs)
{
	struct profile *profile = aggregator->profile;
	struct profile_stack row = {.pid = sample->pid,
				    .comm = dict_intern(&profile->strings, sample->comm),
				    .kernel = stack_pool_copy(&profile->stack_pool, stack),
				    .programs = *programs};
	uint64_t fixed[] = {row.pid, (uintptr_t)row.comm, (uintptr_t)row.kernel};
	struct bytes key = {0};

	bytes_add(&key, fixed, sizeof(fixed));
	vec_for_each(id, programs)
		bytes_add(&key, id, sizeof(*id));
	size_t *number =
		dict_ensure(&aggregator->stacks, key.items, key.count, sizeof(*number))->value;

	if (!*number) {
		vec_push(&profile->stacks, row);
		*number = profile->stacks.count;
		*programs = (struct ids){0};
	}
	profile->stacks.items[*number - 1].samples++;
	vec_free(&key);
}

static size_t add_outer_frame(struct frame *frames, size_t depth, const char *function)
{
	if (strcmp(frames[depth - 1].function, function) != 0)
		frames[depth++] =
			(struct frame){.function = function, .object = "kernel", .file = ""};
	return depth;
}

/*
 * A helper that ends by jumping to another function has no frame, and the verifier has calls of
 * map helpers go straight to the map's own code. Returns the new depth.
 */
static size_t restore_helper(struct aggregator *aggregator, struct frame *frames, size_t depth,
			     const struct region *caller, uint64_t return_address)
{
	uint64_t address = helper_called_before(caller, return_address);
	const struct kernel_symbol *called =
		address && !code_map_find(&aggregator->map, address, UINT64_MAX)
			? kernel_symbols_at(aggregator->symbols, address)
			: NULL;

	if (called && called->address == address)
		depth = add_outer_frame(
			frames, depth,
			kernel_symbols_frame(aggregator->symbols, address, false).frame.function);
	return add_outer_frame(frames, depth, helper_replaced_by(frames[depth - 1].function));
}

void aggregator_add_sample(struct aggregator *aggregator, const struct kernel_sample *sample)
{
	struct frame frames[MAX_DEPTH + MOST_RESTORED];
	struct stack stack = {.frames = frames};
	struct ids programs = {0};
	bool is_unnamed = false;

	for (size_t i = 0; i < sample->depth && stack.depth < MAX_DEPTH; i++) {
		/* A return address is past its call, which may be the last of its function. */
		uint64_t address = sample->addresses[i] - (i > 0);
		const struct region *region =
			code_map_find(&aggregator->map, address, sample->time_ns);
		struct frame frame = region ? (struct frame){.function = region->frame_name,
							     .object = "bpf",
							     .file = ""}
					    : kernel_symbols_frame(aggregator->symbols,
								   sample->addresses[i], i > 0)
						      .frame;

		frames[stack.depth++] = frame;
		is_unnamed |= frame.function[0] == '[';
		if (!region || !region->code)
			continue;
		bool is_charged = stack_charged_depth(&stack) == (int)stack.depth - 1;

		if (is_charged)
			charge(region, address, sample->event, i > 0);
		if (is_charged && i > 0) {
			stack.depth = restore_helper(aggregator, frames, stack.depth - 1, region,
						     sample->addresses[i]);
			frames[stack.depth++] = frame;
		}
		ids_add(&programs, region->code->id);
	}
	/* An idle CPU matters only where it runs a program, as for a packet. */
	if (sample->event == 0 && (sample->pid || programs.count)) {
		count_stack(aggregator, sample, &stack, &programs);
		aggregator->unnamed_samples += is_unnamed;
	}
	vec_free(&programs);
}

void aggregator_finish(struct aggregator *aggregator, const char *choice)
{
	struct profile *profile = aggregator->profile;
	struct ids seen = {0};
	size_t left = 0;

	vec_for_each(code, &aggregator->map.codes)
		code_refresh(*code);
	codes_choose(&aggregator->map.codes, choice, &profile->chosen);
	vec_for_each(stack, &profile->stacks)
		vec_for_each(id, &stack->programs)
			ids_add(&seen, *id);
	vec_for_each(code, &aggregator->map.codes) {
		if ((*code)->hits.count || ids_contain(&seen, (*code)->id) ||
		    ids_contain(&profile->chosen, (*code)->id))
			vec_push(&profile->codes, *code);
		else
			aggregator->map.codes.items[left++] = *code;
	}
	aggregator->map.codes.count = left;
	vec_free(&seen);
	if (aggregator->unnamed_samples)
		strings_add(
			&profile->warnings,
			"%s samples have a frame that the kernel gives no name%s",
			format_count(aggregator->unnamed_samples).text,
			access(HARDEN_PATH, R_OK) == 0
				? ""
				: "; the cause may be net.core.bpf_jit_harden, which only root can read");
}

struct naming {
	struct aggregator *aggregator;
	const struct program_code *code;
};

static const char *name_address(void *context, uint64_t address, bool *is_bpf)
{
	const struct naming *naming = context;

	*is_bpf = true;
	vec_for_each(function, &naming->code->functions)
		if (address - function->address < function->size_bytes)
			return function->name;
	const struct region *region = code_map_find(&naming->aggregator->map, address, UINT64_MAX);
	const struct kernel_symbol *symbol =
		kernel_symbols_at(naming->aggregator->symbols, address);

	*is_bpf = region && region->code;
	return region ? region->name : symbol && symbol->address == address ? symbol->name : NULL;
}

int aggregator_list(struct aggregator *aggregator, struct error *err)
{
	const struct kernel_symbol *base =
		kernel_symbols_named(aggregator->symbols, "__bpf_call_base");

	vec_for_each(code, &aggregator->profile->codes) {
		struct namer namer = {
			.name = name_address,
			.context = &(struct naming){.aggregator = aggregator, .code = *code},
			.call_base = base ? base->address : 0};

		if (code_list_machine(*code, ARCH_NATIVE, &namer, err) < 0)
			return -1;
		code_list_bytecode(*code, &namer);
	}
	return 0;
}

void aggregator_close(struct aggregator *aggregator)
{
	code_map_free(&aggregator->map);
	dict_free(&aggregator->stacks, NULL);
	kernel_symbols_destroy(aggregator->symbols);
	free(aggregator);
}
