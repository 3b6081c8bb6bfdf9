/* Where threads spend their CPU time: samples by stack, and by function. */
#include <string.h>

#include "analysis/rows.h"
#include "analysis/tools/stack_columns.h"

struct profile_settings {
	uint64_t sample_hz;
	bool keeps_lines;
};

static const struct option_spec options[] = {
	{.name = "sample",
	 .value = "HZ",
	 .type = OPTION_COUNT,
	 .offset = offsetof(struct profile_settings, sample_hz),
	 .help = "samples a second on each CPU, for a live target",
	 .initial = "99",
	 .is_positive = true},
	{.name = "lines",
	 .type = OPTION_FLAG,
	 .offset = offsetof(struct profile_settings, keeps_lines),
	 .help = "keep apart the stacks that differ only in source lines"},
	{0},
};

struct site_key {
	struct stacks stacks;
	char comm[COMM_BYTES];
};

struct site {
	uint64_t count;
	uint64_t total_ns;
};

struct profile {
	const struct query *query;
	struct dict sites;		/* by struct site_key */
	struct stack_pool plain_stacks; /* those of the merged sites */
	uint64_t skipped_before;
};

static int prepare(const struct query *query, struct record_detail *detail, struct error *err)
{
	detail->sample_hz = ((const struct profile_settings *)query->settings)->sample_hz;
	return 0;
}

static const struct stack *without_lines(struct profile *self, const struct stack *stack)
{
	struct bytes packed = {0};

	for (const struct frame *frame = stack->frames;
	     frame && frame < stack->frames + stack->depth; frame++)
		stack_pack_frame(&packed, &(struct frame){.function = frame->function,
							  .object = frame->object,
							  .file = "",
							  .is_inlined = frame->is_inlined});
	const struct stack *plain =
		stack_pool_unpack(&self->plain_stacks, packed.items, packed.count);

	vec_free(&packed);
	return plain;
}

static void add_to_site(struct dict *sites, const struct site_key *key, const struct site *more)
{
	struct site *site = dict_ensure(sites, key, sizeof(*key), sizeof(*site))->value;

	site->count += more->count;
	site->total_ns += more->total_ns;
}

static void on_sample(void *state, const struct sample *sample)
{
	struct profile *self = state;
	struct site_key key = {.stacks = sample->stacks};

	memcpy(key.comm, sample->thread->comm, COMM_BYTES);
	add_to_site(&self->sites, &key, &(struct site){.count = 1, .total_ns = sample->period_ns});
}

/* Sites are merged only for the report, because a frame may get its name after its samples. */
static void merge_sites(struct profile *self)
{
	bool keeps_lines = ((const struct profile_settings *)self->query->settings)->keeps_lines;
	struct dict merged = {0};

	vec_for_each(entry, &self->sites.entries) {
		struct site_key key = *(const struct site_key *)(*entry)->key;

		key.stacks.user = keeps_lines
					  ? stack_pool_copy(&self->plain_stacks, key.stacks.user)
					  : without_lines(self, key.stacks.user);
		add_to_site(&merged, &key, (*entry)->value);
	}
	dict_free(&self->sites, NULL);
	self->sites = merged;
}

static void report_sites(const struct profile *self, uint64_t samples, struct result *result)
{
	static const struct column columns[] = {
		{.heading = "", .type = CELL_TEXT},
		{.key = "comm", .type = CELL_TEXT, .fold = FOLD_FRAMES},
		{.key = "reason", .type = CELL_TEXT},
		{.key = "count", .type = CELL_COUNT, .fold = FOLD_WEIGHT},
		{.key = "total_ns", .type = CELL_NS},
		STACK_COLUMNS,
	};
	static const struct table_shape shape = {.key = "stacks",
						 .title = "The most frequent stacks",
						 .layout = LAYOUT_BLOCKS,
						 COLUMNS(columns),
						 .text_rows = 5};
	struct table *table = result_add_table(result, &shape);
	struct hidden hidden = {0};

	vec_for_each(entry, &self->sites.entries) {
		const struct site_key *key = (const void *)(*entry)->key;
		const struct site *site = (*entry)->value;

		if (hide_if_short(&hidden, self->query, site->total_ns))
			continue;
		table_put_format(table, "%s: %.1f%%, %s %s, about %s", key->comm,
				 100 * ratio(site->count, samples), format_count(site->count).text,
				 site->count == 1 ? "sample" : "samples",
				 format_duration(site->total_ns).text);
		table_put_text(table, key->comm);
		table_put_text(table, "cpu");
		table_put_int(table, site->count);
		table_put_int(table, site->total_ns);
		table_put_stacks(table, key->stacks.kernel, key->stacks.user);
	}
	table_sort(table, "count");
	hidden_report(&hidden, self->query, "stacks", result);
}

struct function_samples {
	const struct frame *frame;
	uint64_t self;
	uint64_t total;
	const struct site *counted; /* the last one in total, where recursion counts once */
};

static void count_functions(struct dict *functions, const struct stack *stack,
			    const struct site *site, bool is_innermost)
{
	for (size_t i = 0; i < stack->depth; i++) {
		const struct frame *frame = &stack->frames[i];
		char *key = mem_printf("%s\n%s", frame->function, frame->object);
		struct function_samples *function =
			dict_ensure(functions, key, strlen(key), sizeof(*function))->value;

		function->frame = frame;
		function->self += is_innermost && !i ? site->count : 0;
		function->total += function->counted != site ? site->count : 0;
		function->counted = site;
		free(key);
	}
}

/* Text leads with the functions, and CSV with the stacks. So each has a table of its own. */
static void report_functions(const struct profile *self, uint64_t samples, bool is_for_text,
			     struct result *result)
{
	static const struct column columns[] = {
		{.heading = "SELF", .type = CELL_SHARE},
		{.heading = "TOTAL", .type = CELL_SHARE},
		{.key = "self", .heading = "SAMPLES", .type = CELL_COUNT},
		{.key = "total", .type = CELL_COUNT},
		{.key = "object", .heading = "OBJECT", .type = CELL_TEXT},
		{.key = "function", .heading = "FUNCTION", .type = CELL_TEXT},
	};
	static const struct table_shape text = {
		.title = "",
		.layout = LAYOUT_GRID,
		COLUMNS(columns),
		.text_rows = 20,
		.empty = "No samples: the target was hardly on a CPU."};
	static const struct table_shape data = {
		.key = "functions", .layout = LAYOUT_GRID, COLUMNS(columns)};
	struct table *table = result_add_table(result, is_for_text ? &text : &data);
	struct dict functions = {0};

	vec_for_each(entry, &self->sites.entries) {
		const struct stacks *stacks = &((const struct site_key *)(*entry)->key)->stacks;

		count_functions(&functions, stacks->kernel, (*entry)->value, true);
		count_functions(&functions, stacks->user, (*entry)->value, !stacks->kernel->depth);
	}
	vec_for_each(entry, &functions.entries) {
		const struct function_samples *function = (*entry)->value;

		table_put_real(table, ratio(function->self, samples));
		table_put_real(table, ratio(function->total, samples));
		table_put_int(table, function->self);
		table_put_int(table, function->total);
		table_put_text(table, function->frame->object);
		table_put_text(table, function->frame->function);
	}
	table_sort(table, "total");
	table_sort(table, "self");
	dict_free(&functions, NULL);
}

static void report(void *state, struct result *result)
{
	struct profile *self = state;
	uint64_t skipped = model_counts(self->query->model)->skipped_samples - self->skipped_before;
	uint64_t samples = 0;

	merge_sites(self);
	vec_for_each(entry, &self->sites.entries)
		samples += ((const struct site *)(*entry)->value)->count;
	report_functions(self, samples, true, result);
	report_sites(self, samples, result);
	report_functions(self, samples, false, result);
	skipped_stacks_report(skipped, result);
	if (skipped)
		strings_add(&result->warnings,
			    "%s samples were skipped because they came faster than they "
			    "could be unwound; a lower --sample helps",
			    format_count(skipped).text);
}

static void release(void *state)
{
	struct profile *self = state;

	dict_free(&self->sites, NULL);
	stack_pool_free(&self->plain_stacks);
}

static void reset(void *state)
{
	struct profile *self = state;

	dict_free(&self->sites, NULL);
	self->skipped_before = model_counts(self->query->model)->skipped_samples;
}

const struct analysis profile_analysis = {
	.name = "profile",
	.summary = "where threads spend their CPU time, by sampled stacks",
	.description =
		"SELF is the share of samples in a function itself; TOTAL adds what it calls.\n"
		"Folded stacks are weighted in samples.",
	.example = "sudo hookline profile -p 812 -d 10\n"
		   "sudo hookline profile --sample 999 --format folded -- ./batch-job",
	.needs = EVENTS_SAMPLES,
	.uses = EVENTS_MAPPINGS,
	.options = options,
	.settings_bytes = sizeof(struct profile_settings),
	.prepare = prepare,
	.state_bytes = sizeof(struct profile),
	.observer = {.on_sample = on_sample},
	.report = report,
	.reset = reset,
	.release = release,
};
