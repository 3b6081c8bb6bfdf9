/* Reads a saved profile, trusting none of it. */
#include <string.h>

#include "base/units.h"
#include "prog/profile/profile.h"
#include "prog/saved.h"

enum { MAX_DEPTH = 1024 };
#define MAX_COUNT (INT64_C(1) << 40)

static bool is_count(json_int_t value)
{
	return value >= 0 && value < MAX_COUNT;
}

static bool read_strings(json_t *array, struct strings *strings)
{
	json_t *item;
	size_t i;

	json_array_foreach(array, i, item) {
		if (!json_is_string(item))
			return false;
		strings_add(strings, "%s", json_string_value(item));
	}
	return json_is_array(array);
}

static bool read_ids(json_t *array, struct ids *ids)
{
	json_t *item;
	size_t i;

	json_array_foreach(array, i, item) {
		if (!json_is_integer(item))
			return false;
		vec_push(ids, (uint32_t)json_integer_value(item));
	}
	return json_is_array(array);
}

static bool read_stack(struct profile *profile, json_t *object)
{
	vec_push(&profile->stacks, (struct profile_stack){0});
	struct profile_stack *stack = vec_last(&profile->stacks);
	struct strings names = {0};
	struct bytes packed = {0};
	json_t *programs, *frames;
	json_int_t samples;
	const char *comm;

	if (json_unpack(object, "{s:i, s:s, s:I, s:o, s:o}", "pid", &stack->pid, "comm", &comm,
			"samples", &samples, "programs", &programs, "kernel", &frames) != 0)
		return false;
	bool is_valid = read_strings(frames, &names) && names.count <= MAX_DEPTH &&
			read_ids(programs, &stack->programs) && is_count(samples);

	vec_for_each(name, &names)
		stack_pack_frame(&packed, &(struct frame){.function = **name ? *name : "[unknown]",
							  .object = "",
							  .file = ""});
	stack->kernel = stack_pool_unpack(&profile->stack_pool, packed.items, packed.count);
	stack->comm = dict_intern(&profile->strings, comm);
	stack->samples = samples;
	strings_free(&names);
	vec_free(&packed);
	return is_valid;
}

static bool read_instruction(struct program_code *code, json_t *object,
			     struct listed_instruction *item)
{
	const char **texts[] = {&item->bytes, &item->text, &item->label, &item->target};
	json_int_t helper_samples;
	json_t *samples, *count;
	int is_prologue;
	size_t i;

	if (json_unpack(object, "{s:i, s:i, s:i, s:s, s:s, s:s, s:s, s:b, s:o, s:I}", "offset",
			&item->offset, "function", &item->function, "line", &item->line, "bytes",
			texts[0], "text", texts[1], "label", texts[2], "target", texts[3],
			"prologue", &is_prologue, "samples", &samples, "helper_samples",
			&helper_samples) != 0)
		return false;
	for (i = 0; i < ARRAY_COUNT(texts); i++)
		*texts[i] = dict_intern(&code->strings, *texts[i]);
	json_array_foreach(samples, i, count) {
		if (i >= MAX_COUNTERS || !is_count(json_integer_value(count)))
			return false;
		item->hits.samples[i] = json_integer_value(count);
	}
	item->is_prologue = is_prologue;
	item->hits.helper_samples = helper_samples;
	return is_count(helper_samples) && item->function < code->functions.count &&
	       item->line >= -1 && item->line < (int64_t)code->lines.count;
}

static bool read_listing(struct program_code *code, json_t *array, struct listing *listing)
{
	json_t *object;
	size_t i;

	json_array_foreach(array, i, object)
		if (!read_instruction(code, object, vec_slot(listing, i)))
			return false;
	return json_is_array(array);
}

static bool read_tables(struct program_code *code, json_t *functions, json_t *lines)
{
	json_t *item;
	size_t i;

	json_array_foreach(functions, i, item) {
		if (!json_is_string(item))
			return false;
		vec_slot(&code->functions, i)->name =
			dict_intern(&code->strings, json_string_value(item));
	}
	json_array_foreach(lines, i, item) {
		struct program_code_line *line = vec_slot(&code->lines, i);

		if (json_unpack(item, "{s:s, s:i, s:s}", "file", &line->file, "line", &line->number,
				"text", &line->text) != 0)
			return false;
		line->file = dict_intern(&code->strings, line->file);
		line->text = dict_intern(&code->strings, line->text);
	}
	return true;
}

static bool read_code(struct profile *profile, json_t *object)
{
	json_t *tail_calls, *functions, *lines, *machine, *bytecode;
	const char *name, *tag, *type;
	int id;

	if (json_unpack(object, "{s:i, s:s, s:s, s:s, s:o, s:o, s:o, s:o, s:o}", "id", &id, "name",
			&name, "tag", &tag, "type", &type, "tail_calls", &tail_calls, "functions",
			&functions, "lines", &lines, "machine", &machine, "bytecode",
			&bytecode) != 0)
		return false;
	struct program_code *code = code_create(id, name, tag, type);

	vec_push(&profile->codes, code);
	return read_ids(tail_calls, &code->tail_calls) && read_tables(code, functions, lines) &&
	       read_listing(code, machine, &code->machine) &&
	       read_listing(code, bytecode, &code->bytecode);
}

/* A profile may lack them. */
static bool read_unsampled(struct profile *profile, json_t *object)
{
	json_int_t window_ns = 0, runs, run_ns;
	json_t *programs = NULL, *item;
	size_t i;

	if (object &&
	    json_unpack(object, "{s:I, s:o}", "window_ns", &window_ns, "programs", &programs) != 0)
		return false;
	json_array_foreach(programs, i, item) {
		struct unsampled_program *program = vec_slot(&profile->unsampled, i);

		if (json_unpack(item, "{s:i, s:s, s:I, s:I}", "id", &program->id, "name",
				&program->name, "runs", &runs, "run_ns", &run_ns) != 0 ||
		    runs < 0 || run_ns < 0)
			return false;
		program->name = dict_intern(&profile->strings, program->name);
		program->runs = runs;
		program->run_ns = run_ns;
	}
	profile->unsampled_window_ns = window_ns;
	return window_ns >= 0;
}

/* Event names become keys of the result, so they must be ones that hookline could have written. */
static bool has_valid_events(const struct profile *profile)
{
	struct counters counters = {0};

	vec_for_each(name, &profile->events)
		if (counters_parse(&counters, *name, &(struct error){0}) < 0)
			return false;
	return counters.count && counters.count == profile->events.count;
}

static bool read_profile(struct profile *profile, json_t *root)
{
	json_t *events, *warnings, *chosen, *stacks, *codes, *item;
	json_int_t window_ns, frequency_hz, lost_samples, operations;
	int is_clock, is_precise;
	size_t i;

	if (json_unpack(root, "{s:I, s:I, s:I, s:I, s:b, s:b, s:o, s:o, s:o, s:o, s:o}",
			"window_ns", &window_ns, "frequency_hz", &frequency_hz, "lost_samples",
			&lost_samples, "operations", &operations, "clock", &is_clock, "precise",
			&is_precise, "events", &events, "warnings", &warnings, "chosen", &chosen,
			"stacks", &stacks, "programs", &codes) != 0)
		return false;
	*profile = (struct profile){.window_ns = window_ns,
				    .frequency_hz = frequency_hz,
				    .lost_samples = lost_samples,
				    .operations = operations,
				    .is_clock = is_clock,
				    .is_precise = is_precise};
	json_array_foreach(stacks, i, item)
		if (!read_stack(profile, item))
			return false;
	json_array_foreach(codes, i, item)
		if (!read_code(profile, item))
			return false;
	return window_ns >= 0 && frequency_hz > 0 && is_count(lost_samples) &&
	       is_count(operations) && read_strings(events, &profile->events) &&
	       has_valid_events(profile) && read_strings(warnings, &profile->warnings) &&
	       read_ids(chosen, &profile->chosen) &&
	       read_unsampled(profile, json_object_get(root, "unsampled"));
}

int profile_load(struct profile *profile, const char *path, struct error *err)
{
	json_t *root = saved_read(path, SAVED_PROFILE, err);

	*profile = (struct profile){0};
	if (!root)
		return -1;
	bool is_read = read_profile(profile, root);

	json_decref(root);
	return is_read ? 0 : error_set(err, "%s is damaged", path);
}

bool profile_is_saved(const char *path)
{
	return saved_is_kind(path, SAVED_PROFILE);
}
