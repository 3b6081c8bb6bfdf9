/* Writes a profile to a file. profile_load.c reads it. */
#include "prog/profile/profile.h"
#include "prog/saved.h"

static json_t *pack_strings(const struct strings *strings)
{
	json_t *array = json_array();

	vec_for_each(text, strings)
		json_array_append_new(array, saved_text(*text));
	return array;
}

static json_t *pack_ids(const struct ids *ids)
{
	json_t *array = json_array();

	vec_for_each(id, ids)
		json_array_append_new(array, json_integer(*id));
	return array;
}

static json_t *pack_stack(const struct profile_stack *stack)
{
	json_t *frames = json_array();

	for (size_t i = 0; i < stack->kernel->depth; i++)
		json_array_append_new(frames, saved_text(stack->kernel->frames[i].function));
	return json_pack("{s:i, s:o, s:I, s:o, s:o}", "pid", stack->pid, "comm",
			 saved_text(stack->comm), "samples", (json_int_t)stack->samples, "programs",
			 pack_ids(&stack->programs), "kernel", frames);
}

static json_t *pack_listing(const struct listing *listing, size_t events)
{
	json_t *array = json_array();

	vec_for_each(item, listing) {
		json_t *samples = json_array();

		for (size_t i = 0; i < events; i++)
			json_array_append_new(samples,
					      json_integer((json_int_t)item->hits.samples[i]));
		json_array_append_new(
			array,
			json_pack("{s:i, s:i, s:i, s:s, s:o, s:s, s:o, s:b, s:o, s:I}", "offset",
				  item->offset, "function", item->function, "line", item->line,
				  "bytes", item->bytes, "text", saved_text(item->text), "label",
				  item->label, "target", saved_text(item->target), "prologue",
				  item->is_prologue, "samples", samples, "helper_samples",
				  (json_int_t)item->hits.helper_samples));
	}
	return array;
}

static json_t *pack_code(const struct program_code *code, size_t events)
{
	json_t *functions = json_array(), *lines = json_array();

	vec_for_each(function, &code->functions)
		json_array_append_new(functions, saved_text(function->name));
	vec_for_each(line, &code->lines)
		json_array_append_new(lines, json_pack("{s:o, s:i, s:o}", "file",
						       saved_text(line->file), "line", line->number,
						       "text", saved_text(line->text)));
	return json_pack("{s:i, s:o, s:s, s:s, s:o, s:o, s:o, s:o, s:o}", "id", code->id, "name",
			 saved_text(code->name), "tag", code->tag, "type", code->type, "tail_calls",
			 pack_ids(&code->tail_calls), "functions", functions, "lines", lines,
			 "machine", pack_listing(&code->machine, events), "bytecode",
			 pack_listing(&code->bytecode, events));
}

static json_t *pack_unsampled(const struct profile *profile)
{
	json_t *programs = json_array();

	vec_for_each(program, &profile->unsampled)
		json_array_append_new(programs, json_pack("{s:i, s:o, s:I, s:I}", "id", program->id,
							  "name", saved_text(program->name), "runs",
							  (json_int_t)program->runs, "run_ns",
							  (json_int_t)program->run_ns));
	return json_pack("{s:I, s:o}", "window_ns", (json_int_t)profile->unsampled_window_ns,
			 "programs", programs);
}

void profile_save(const struct profile *profile, FILE *out)
{
	json_t *stacks = json_array(), *codes = json_array();

	vec_for_each(stack, &profile->stacks)
		json_array_append_new(stacks, pack_stack(stack));
	vec_for_each(code, &profile->codes)
		json_array_append_new(codes, pack_code(*code, profile->events.count));
	saved_write(out, SAVED_PROFILE,
		    json_pack("{s:I, s:I, s:I, s:I, s:b, s:b, s:o, s:o, s:o, s:o, s:o, s:o}",
			      "window_ns", (json_int_t)profile->window_ns, "frequency_hz",
			      (json_int_t)profile->frequency_hz, "lost_samples",
			      (json_int_t)profile->lost_samples, "operations",
			      (json_int_t)profile->operations, "clock", profile->is_clock,
			      "precise", profile->is_precise, "events",
			      pack_strings(&profile->events), "warnings",
			      pack_strings(&profile->warnings), "chosen",
			      pack_ids(&profile->chosen), "stacks", stacks, "programs", codes,
			      "unsampled", pack_unsampled(profile)));
}
