#include "prog/profile/annotate.h"

#include <string.h>

#include "base/units.h"

struct line_key {
	const struct program_code *code;
	const char *file; /* interned, so equal names are equal pointers */
	uint64_t number;
};

const struct listing *annotation_listing(const struct annotation *annotation,
					 const struct program_code *code)
{
	return annotation->shows_bytecode ? &code->bytecode : &code->machine;
}

static struct line_key key_of(const struct program_code *code,
			      const struct listed_instruction *instruction)
{
	const struct program_code_line *line = &code->lines.items[instruction->line];

	return (struct line_key){.code = code, .file = line->file, .number = line->number};
}

const struct source_line *annotation_line(const struct annotation *annotation,
					  const struct program_code *code,
					  const struct listed_instruction *instruction)
{
	if (instruction->line < 0 || instruction->is_prologue)
		return NULL;
	struct line_key key = key_of(code, instruction);
	const struct dict_entry *entry = dict_find(&annotation->lines, &key, sizeof(key));

	return entry ? entry->value : NULL;
}

static void add_code(struct annotation *annotation, const struct program_code *code)
{
	vec_push(&annotation->codes, code);
	vec_for_each(instruction, annotation_listing(annotation, code)) {
		hits_add(&annotation->total, &instruction->hits);
		if (instruction->line < 0 || instruction->is_prologue)
			continue;
		struct line_key key = key_of(code, instruction);
		struct source_line *line =
			dict_ensure(&annotation->lines, &key, sizeof(key), sizeof(*line))->value;

		if (!line->code) {
			*line = (struct source_line){.code = code,
						     .line = &code->lines.items[instruction->line]};
			vec_push(&annotation->hot_lines, line);
		}
		hits_add(&line->hits, &instruction->hits);
	}
}

static uint64_t code_samples(const struct program_code *code)
{
	uint64_t samples = 0;

	vec_for_each(instruction, &code->machine)
		samples += instruction->hits.samples[0];
	return samples;
}

static int compare_codes(const void *left_code, const void *right_code)
{
	const struct program_code *left = *(struct program_code *const *)left_code;
	const struct program_code *right = *(struct program_code *const *)right_code;

	return ORDER(code_samples(right), code_samples(left)) ?: ORDER(left->id, right->id);
}

static int compare_lines(const void *left_line, const void *right_line)
{
	const struct source_line *left = *(struct source_line *const *)left_line;
	const struct source_line *right = *(struct source_line *const *)right_line;

	return ORDER(right->hits.samples[0], left->hits.samples[0])
		       ?: ORDER(left->line->number, right->line->number);
}

static const struct column instruction_columns[] = {
	{.key = "program", .type = CELL_TEXT},	{.key = "id", .type = CELL_ID},
	{.key = "function", .type = CELL_TEXT}, {.key = "offset", .type = CELL_ID},
	{.key = "bytes", .type = CELL_TEXT},	{.key = "label", .type = CELL_TEXT},
	{.key = "text", .type = CELL_TEXT},	{.key = "prologue", .type = CELL_BOOL},
};
static const struct column line_columns[] = {{.key = "program", .type = CELL_TEXT},
					     {.key = "id", .type = CELL_ID}};
/* These follow in both tables, and then a column for each event. */
static const struct column shared_columns[] = {
	{.key = "file", .type = CELL_TEXT},   {.key = "line", .type = CELL_ID},
	{.key = "source", .type = CELL_TEXT}, {.key = "samples", .type = CELL_COUNT},
	{.key = "share", .type = CELL_SHARE}, {.key = "helper_samples", .type = CELL_COUNT},
};

static struct table_shape make_shape(const struct annotation *annotation, const char *key,
				     const struct column *first, size_t first_count)
{
	size_t fixed = first_count + ARRAY_COUNT(shared_columns);
	struct column *columns = mem_array(fixed + annotation->keys.count, sizeof(*columns));

	memcpy(columns, first, first_count * sizeof(*columns));
	memcpy(columns + first_count, shared_columns, sizeof(shared_columns));
	for (size_t i = 0; i < annotation->keys.count; i++)
		columns[fixed + i] =
			(struct column){.key = annotation->keys.items[i], .type = CELL_COUNT};
	return (struct table_shape){.key = key,
				    .title = NULL,
				    .layout = LAYOUT_GRID,
				    .columns = columns,
				    .column_count = fixed + annotation->keys.count};
}

static void put_shared(struct table *table, const struct annotation *annotation,
		       const struct source_line *source, const struct hits *hits)
{
	table_put_text(table, source ? source->line->file : "");
	table_put_int(table, source ? source->line->number : 0);
	table_put_text(table, source && !annotation->hides_source ? source->line->text : "");
	table_put_int(table, (int64_t)hits->samples[0]);
	table_put_real(table, ratio(hits->samples[0], annotation->total.samples[0]));
	table_put_int(table, (int64_t)hits->helper_samples);
	for (size_t i = 0; i < annotation->keys.count; i++)
		table_put_int(table, (int64_t)hits->samples[i]);
}

static void put_instructions(struct table *table, const struct annotation *annotation,
			     const struct program_code *code)
{
	vec_for_each(instruction, annotation_listing(annotation, code)) {
		table_put_text(table, code->name);
		table_put_int(table, code->id);
		table_put_text(table, code->functions.items[instruction->function].name);
		table_put_int(table, instruction->offset);
		table_put_text(table, instruction->bytes);
		table_put_text(table, instruction->label);
		table_put_text(table, instruction->text);
		table_put_int(table, instruction->is_prologue);
		put_shared(table, annotation, annotation_line(annotation, code, instruction),
			   &instruction->hits);
	}
}

static void add_tables(struct annotation *annotation)
{
	vec_for_each(event, &annotation->profile->events)
		strings_add(&annotation->keys, "by_event.%s", *event);
	annotation->instruction_shape = make_shape(annotation, "instructions", instruction_columns,
						   ARRAY_COUNT(instruction_columns));
	annotation->line_shape =
		make_shape(annotation, "lines", line_columns, ARRAY_COUNT(line_columns));
	struct table *table = result_add_table(annotation->result, &annotation->instruction_shape);

	vec_for_each(code, &annotation->codes)
		put_instructions(table, annotation, *code);
	table = result_add_table(annotation->result, &annotation->line_shape);
	vec_for_each(line, &annotation->hot_lines) {
		table_put_text(table, (*line)->code->name);
		table_put_int(table, (*line)->code->id);
		put_shared(table, annotation, *line, &(*line)->hits);
	}
}

static bool has_source(const struct program_code *code)
{
	vec_for_each(line, &code->lines)
		if (*line->text)
			return true;
	return false;
}

static void add_warnings(const struct annotation *annotation, struct strings *warnings)
{
	if (!annotation->profile->is_precise && annotation->total.samples[0])
		strings_add(
			warnings,
			"%s is not precise: skid can put a sample on an instruction after the one "
			"that took the time",
			annotation->profile->events.items[0]);
	if (annotation->shows_bytecode && annotation->total.samples[0])
		strings_add(
			warnings,
			"the kernel maps machine code to bytecode by source line, so a "
			"line's samples are on its first instruction, except those in its calls");
	vec_for_each(code, &annotation->codes)
		if (!has_source(*code))
			strings_add(
				warnings,
				"%s has no source text: compile it with -g, under a path that clang can read",
				(*code)->name);
}

int annotation_open(struct annotation *annotation, struct error *err)
{
	const struct profile *profile = annotation->profile;
	const char *gone = NULL;

	vec_for_each(code, &profile->codes) {
		if (profile_shows(profile, (*code)->id) &&
		    annotation_listing(annotation, *code)->count)
			add_code(annotation, *code);
		else if (profile_shows(profile, (*code)->id))
			gone = (*code)->name;
	}
	if (!annotation->codes.count && gone)
		return error_set(err,
				 "%s has no code to show: it was unloaded at once, or is not "
				 "compiled because net.core.bpf_jit_enable is 0",
				 gone);
	if (!annotation->codes.count)
		return error_set(err, "no sample fell in a BPF program");
	vec_sort(&annotation->codes, compare_codes);
	vec_sort(&annotation->hot_lines, compare_lines);
	annotation->result =
		profile_begin_result(profile, "prog annotate", annotation->total.samples[0]);
	add_warnings(annotation, &annotation->result->warnings);
	add_tables(annotation);
	return 0;
}

void annotation_close(struct annotation *annotation)
{
	if (annotation->result)
		result_destroy(annotation->result);
	free((void *)annotation->instruction_shape.columns);
	free((void *)annotation->line_shape.columns);
	strings_free(&annotation->keys);
	vec_free(&annotation->codes);
	vec_free(&annotation->hot_lines);
	dict_free(&annotation->lines, NULL);
}
