/* The tables of "prog profile". Every share is of all the target's samples. */
#include <string.h>

#include "base/units.h"
#include "output/calltree.h"
#include "prog/profile/totals.h"

/* The call tree leaves out what has less than this part of the samples that it shows. */
#define TREE_LEAST_PART 0.01
enum { FEW_SAMPLES = 100, TEXT_ROWS = 12, INNER_TEXT_ROWS = 3 };

static const struct column summary_columns[] = {
	{.key = "event", .heading = "Event", .type = CELL_TEXT},
	{.key = "frequency_hz", .type = CELL_COUNT},
	{.key = "samples", .heading = "Samples", .type = CELL_COUNT},
	{.key = "program_share",
	 .heading = "In BPF programs and their helpers",
	 .type = CELL_SHARE},
	{.key = "operations", .heading = "Operations", .type = CELL_COUNT},
};
static const struct table_shape summary_shape = {
	.key = "", .title = "", .layout = LAYOUT_FIELDS, COLUMNS(summary_columns)};

/* The columns that put_tally() fills. */
#define TALLY_COLUMNS                                                                              \
	{.key = "share", .heading = "TOTAL", .type = CELL_SHARE},                                  \
		{.key = "self_share", .heading = "SELF", .type = CELL_SHARE},                      \
		{.key = "samples", .heading = "SAMPLES", .type = CELL_COUNT},                      \
	{                                                                                          \
		.key = "self_samples", .type = CELL_COUNT                                          \
	}

static const struct column program_columns[] = {
	TALLY_COLUMNS,
	{.key = "id", .heading = "ID", .type = CELL_ID},
	{.key = "name", .heading = "NAME", .type = CELL_TEXT},
	{.key = "type", .heading = "TYPE", .type = CELL_TEXT},
	{.key = "tag", .type = CELL_TEXT},
};
static const struct table_shape program_shape = {.key = "programs",
						 .title = "Programs",
						 .layout = LAYOUT_GRID,
						 COLUMNS(program_columns),
						 .text_rows = TEXT_ROWS,
						 .empty = "No sample fell in a BPF program."};

static const struct column name_columns[] = {TALLY_COLUMNS,
					     {.key = "name", .heading = "NAME", .type = CELL_TEXT}};
static const struct table_shape function_shape = {.key = "functions",
						  .title = "BPF functions and trampolines",
						  .layout = LAYOUT_GRID,
						  COLUMNS(name_columns),
						  .text_rows = TEXT_ROWS};
static const struct table_shape helper_shape = {
	.key = "helpers", .layout = LAYOUT_GRID, COLUMNS(name_columns)};
static const struct column inner_columns[] = {
	TALLY_COLUMNS, {.key = "helper", .type = CELL_TEXT}, {.key = "name", .type = CELL_TEXT}};
static const struct table_shape inner_shape = {
	.key = "helper_functions", .layout = LAYOUT_GRID, COLUMNS(inner_columns)};
/* Text shows those two as one. */
static const struct table_shape helper_text_shape = {
	.title = "Helpers, with the functions in which they spent the time",
	.layout = LAYOUT_GRID,
	COLUMNS(name_columns),
	.text_rows = 2 * (size_t)TEXT_ROWS};

static const struct column unsampled_columns[] = {
	{.key = "cpu_share", .heading = "OF A CPU", .type = CELL_SHARE},
	{.key = "runs", .heading = "RUNS", .type = CELL_COUNT},
	{.key = "average_ns", .heading = "AVERAGE", .type = CELL_NS},
	{.key = "total_ns", .heading = "TOTAL", .type = CELL_NS},
	{.key = "id", .heading = "ID", .type = CELL_ID},
	{.key = "name", .heading = "NAME", .type = CELL_TEXT},
};
static const struct table_shape unsampled_shape = {
	.key = "unsampled",
	.title =
		"Programs that run with interrupts off, as the kernel timed them on the whole machine",
	.layout = LAYOUT_GRID,
	COLUMNS(unsampled_columns)};

static const struct column process_columns[] = {
	{.key = "share", .heading = "TOTAL", .type = CELL_SHARE},
	{.key = "program_share", .heading = "IN BPF", .type = CELL_SHARE},
	{.key = "samples", .heading = "SAMPLES", .type = CELL_COUNT},
	{.key = "program_samples", .type = CELL_COUNT},
	{.key = "pid", .heading = "PID", .type = CELL_ID},
	{.key = "comm", .heading = "NAME", .type = CELL_TEXT},
};
static const struct table_shape process_shape = {.key = "processes",
						 .title = "Calling processes",
						 .layout = LAYOUT_GRID,
						 COLUMNS(process_columns),
						 .text_rows = TEXT_ROWS};

static const struct column tree_columns[] = {
	TALLY_COLUMNS,
	{.key = "depth", .type = CELL_ID},
	{.key = "name", .type = CELL_TEXT},
	{.heading = "FUNCTION", .type = CELL_TEXT},
};
static const struct table_shape tree_shape = {
	.key = "tree", .title = "Call tree", .layout = LAYOUT_GRID, COLUMNS(tree_columns)};

static const struct column stack_columns[] = {
	{.key = "pid", .type = CELL_ID},
	{.key = "comm", .type = CELL_TEXT, .fold = FOLD_FRAMES},
	{.key = "reason", .type = CELL_TEXT},
	{.key = "count", .type = CELL_COUNT, .fold = FOLD_WEIGHT},
	{.key = "total_ns", .type = CELL_NS},
	{.key = "user", .type = CELL_STACK},
	{.key = "kernel", .type = CELL_STACK, .fold = FOLD_FRAMES},
};
static const struct table_shape stack_shape = {
	.key = "stacks", .title = NULL, .layout = LAYOUT_GRID, COLUMNS(stack_columns)};

static void put_tally(struct table *table, const struct profile_totals *tally, uint64_t all)
{
	table_put_real(table, ratio(tally->samples, all));
	table_put_real(table, ratio(tally->self_samples, all));
	table_put_int(table, (int64_t)tally->samples);
	table_put_int(table, (int64_t)tally->self_samples);
}

static void put_summary(struct table *table, const struct profile *profile,
			const struct tallies *tallies)
{
	table_put_text(table, profile->events.items[0]);
	table_put_int(table, (int64_t)profile->frequency_hz);
	table_put_int(table, (int64_t)tallies->samples);
	table_put_real(table, ratio(tallies->program_samples, tallies->samples));
	if (profile->operations)
		table_put_int(table, (int64_t)profile->operations);
	else
		table_put_null(table);
}

static void put_programs(struct table *table, const struct profile *profile,
			 const struct tallies *tallies)
{
	vec_for_each(entry, &tallies->programs.entries) {
		const struct program_code *code =
			profile_code(profile, *(const uint32_t *)(*entry)->key);

		if (!code)
			continue;
		put_tally(table, (*entry)->value, tallies->samples);
		table_put_int(table, code->id);
		table_put_text(table, code->name);
		table_put_text(table, code->type);
		table_put_text(table, code->tag);
	}
	table_sort(table, "samples");
}

static void put_names(struct table *table, const struct dict *names, uint64_t all,
		      const char *order)
{
	vec_for_each(entry, &names->entries) {
		const char *name = (*entry)->key, *suffix = strstr(name, BPF_FRAME_SUFFIX);

		put_tally(table, (*entry)->value, all);
		table_put_format(table, "%.*s",
				 (int)(suffix ? (size_t)(suffix - name) : strlen(name)), name);
	}
	table_sort(table, order);
}

static void put_inner_functions(struct table *table, const struct tallies *tallies)
{
	vec_for_each(entry, &tallies->inner_functions.entries) {
		const char *helper = (*entry)->key;

		put_tally(table, (*entry)->value, tallies->samples);
		table_put_text(table, helper);
		table_put_text(table, helper + strlen(helper) + 1);
	}
	table_sort(table, "samples");
}

static void copy_row(struct table *table, const struct cell *tally, int indent, const char *name)
{
	table_put_real(table, tally[0].real);
	table_put_real(table, tally[1].real);
	table_put_int(table, tally[2].integer);
	table_put_int(table, tally[3].integer);
	table_put_format(table, "%*s%s", indent, "", name);
}

static void add_helpers(struct result *result, const struct tallies *tallies)
{
	struct table *helpers = result_add_table(result, &helper_shape);
	struct table *inner = result_add_table(result, &inner_shape);
	struct table *text = result_add_table(result, &helper_text_shape);

	put_names(helpers, &tallies->helpers, tallies->samples, "samples");
	put_inner_functions(inner, tallies);
	for (size_t row = 0; row < table_rows(helpers); row++) {
		const char *helper = table_row(helpers, row)[table_column(helpers, "name")].text;

		copy_row(text, table_row(helpers, row), 0, helper);
		for (size_t i = 0, shown = 0; i < table_rows(inner) && shown < INNER_TEXT_ROWS;
		     i++) {
			const struct cell *cells = table_row(inner, i);

			if (strcmp(cells[table_column(inner, "helper")].text, helper) != 0)
				continue;
			copy_row(text, cells, 2, cells[table_column(inner, "name")].text);
			shown++;
		}
	}
}

static void put_unsampled(struct table *table, const struct profile *profile)
{
	vec_for_each(program, &profile->unsampled) {
		if (!profile_shows(profile, program->id))
			continue;
		table_put_real(table, ratio(program->run_ns, profile->unsampled_window_ns));
		table_put_int(table, (int64_t)program->runs);
		table_put_int(table, (int64_t)(program->run_ns / max_u64(program->runs, 1)));
		table_put_int(table, (int64_t)program->run_ns);
		table_put_int(table, program->id);
		table_put_text(table, program->name);
	}
	table_sort(table, "total_ns");
}

static void put_processes(struct table *table, const struct tallies *tallies)
{
	vec_for_each(entry, &tallies->processes.entries) {
		put_tally(table, (*entry)->value, tallies->samples);
		table_put_int(table, *(const uint32_t *)(*entry)->key);
		table_put_text(table, (*entry)->key + sizeof(uint32_t));
	}
	table_sort(table, "samples");
	table_sort(table, "program_samples");
}

static int compare_totals(const void *left_node, const void *right_node)
{
	const struct call_node *left = *(struct call_node *const *)left_node;
	const struct call_node *right = *(struct call_node *const *)right_node;

	return ORDER(right->total, left->total) ?: strcmp(left->name, right->name);
}

static void put_branches(struct table *table, struct call_node *parent, int depth, uint64_t least,
			 uint64_t all)
{
	vec_sort(&parent->children, compare_totals);
	vec_for_each(child, &parent->children) {
		if ((*child)->total < least)
			break;
		put_tally(table,
			  &(struct profile_totals){.samples = (*child)->total,
						   .self_samples = (*child)->self},
			  all);
		table_put_int(table, depth);
		table_put_text(table, (*child)->name);
		table_put_format(table, "%*s%s", depth, "", (*child)->name);
		put_branches(table, *child, depth + 1, least, all);
	}
}

static void put_tree(struct table *table, const struct tallies *tallies)
{
	struct call_tree tree = {0};

	vec_for_each(stack, &tallies->stacks) {
		const struct stack *kernel = (*stack)->kernel;
		struct strings path = {0};

		for (size_t i = kernel->depth; i--;)
			strings_add(&path, "%s", kernel->frames[i].function);
		if (!path.count)
			strings_add(&path, "[user code]");
		call_tree_add(&tree, &path, (*stack)->samples);
		strings_free(&path);
	}
	put_branches(table, &tree.root, 0, (uint64_t)((double)tree.root.total * TREE_LEAST_PART),
		     tallies->samples);
	call_tree_free(&tree);
}

static void put_stacks(struct table *table, const struct profile *profile,
		       const struct tallies *tallies)
{
	vec_for_each(stack, &tallies->stacks) {
		table_put_int(table, (*stack)->pid);
		table_put_text(table, (*stack)->comm);
		table_put_text(table, "cpu");
		table_put_int(table, (int64_t)(*stack)->samples);
		table_put_int(table, (int64_t)profile_time_ns(profile, (*stack)->samples));
		table_put_stack(table, NULL);
		table_put_stack(table, (*stack)->kernel);
	}
	table_sort(table, "count");
}

struct result *profile_begin_result(const struct profile *profile, const char *tool,
				    uint64_t program_samples)
{
	struct result *result = result_create(tool);

	result->window_ns = profile->window_ns;
	result->events = profile_samples(profile);
	result->lost_events = profile->lost_samples;
	strings_add_all(&result->warnings, &profile->warnings);
	if (!program_samples && profile->unsampled.count)
		return result;
	if (!program_samples && profile->is_clock)
		strings_add(
			&result->warnings,
			"no samples fell in BPF programs: the target hardly ran them, or they run "
			"with interrupts off, where the clock cannot see them");
	else if (program_samples < FEW_SAMPLES)
		strings_add(&result->warnings,
			    "only %s samples fell in BPF programs, so their shares are rough: "
			    "measure for longer (-d) or sample faster (-F)",
			    format_count(program_samples).text);
	return result;
}

struct result *profile_result(const struct profile *profile)
{
	struct tallies tallies;

	tallies_make(&tallies, profile);
	struct result *result =
		profile_begin_result(profile, "prog profile", tallies.program_samples);

	put_summary(result_add_table(result, &summary_shape), profile, &tallies);
	put_unsampled(result_add_table(result, &unsampled_shape), profile);
	put_programs(result_add_table(result, &program_shape), profile, &tallies);
	put_names(result_add_table(result, &function_shape), &tallies.functions, tallies.samples,
		  "self_samples");
	add_helpers(result, &tallies);
	put_processes(result_add_table(result, &process_shape), &tallies);
	put_tree(result_add_table(result, &tree_shape), &tallies);
	put_stacks(result_add_table(result, &stack_shape), profile, &tallies);
	tallies_free(&tallies);
	return result;
}
