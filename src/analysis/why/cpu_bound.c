/* cpu_bound: a thread never runs out of work, and no other finding explains its CPU time. */
#include <stdio.h>
#include <string.h>

#include "analysis/why/detector.h"
#include "runtimes/stack_rules.h"

/* A stretch lasts from one blocking wait to the next. */
struct record {
	uint64_t stretch_start_ns; /* 0 until its first wait */
	uint64_t cpu_before_ns;
	uint64_t long_stretches_ns;
	struct charge stretches;
	struct map samples; /* CPU time by stack */
};

static void end_stretch(struct record *record, const struct thread_totals *totals)
{
	uint64_t cpu_ns = account_cpu_ns(&totals->account) - record->cpu_before_ns;

	charge_add(&record->stretches,
		   charge_of(record->stretch_start_ns ? record->stretch_start_ns : totals->start_ns,
			     cpu_ns, 0));
	record->long_stretches_ns += cpu_ns >= SATURATED_STRETCH_NS ? cpu_ns : 0;
	record->cpu_before_ns += cpu_ns;
}

static void on_wait(void *state, struct thread_totals *totals, const struct wait *wait)
{
	struct record *record = record_of(state, totals);

	if (!wait->was_blocked)
		return;
	end_stretch(record, totals);
	record->stretch_start_ns = wait->end_ns;
}

static void on_sample(void *state, struct thread_totals *totals, const struct sample *sample)
{
	stacks_add(&((struct record *)record_of(state, totals))->samples, sample->stacks.user,
		   sample->period_ns);
}

static uint64_t saturated_ns(const struct record *record, const struct thread_totals *totals)
{
	const struct account *account = &totals->account;
	uint64_t cpu_ns = account_cpu_ns(account);
	double share = ratio(cpu_ns, cpu_ns + account->state_ns[STATE_BLOCKED]);

	if (ratio(totals->explained_ns, cpu_ns) > 1 - SATURATED_UNEXPLAINED_SHARE)
		return 0;
	cpu_ns = share >= SATURATED_SHARE ? cpu_ns : record->long_stretches_ns;
	return cpu_ns - min_u64(totals->explained_ns, cpu_ns);
}

/* The share of the samples that have the same caller as the heaviest stack. */
static double heat_of(const struct cost *cost, const char *caller)
{
	uint64_t all_ns = 0;
	uint64_t own_ns = 0;

	map_for_each(entry, &cost->by_stack) {
		const char *name = stack_caller(key_pointer(entry));

		all_ns += *(const uint64_t *)entry->value;
		own_ns += name && caller && !strcmp(name, caller) ? *(const uint64_t *)entry->value
								  : 0;
	}
	return ratio(own_ns, all_ns);
}

static double share_of(const struct cost *cost, const struct dict *totals)
{
	uint64_t all_ns = 0;

	map_for_each(entry, &cost->by_stack)
		all_ns += *(const uint64_t *)entry->value;
	return ratio(totals_sum(totals), all_ns);
}

/* A module's total includes all that it imports in its turn. */
static void add_imports(struct dict *by_module, const struct map *by_stack)
{
	map_for_each(entry, by_stack) {
		char *module = python_imported_module(key_pointer(entry));

		if (module)
			totals_add(by_module, module, *(const uint64_t *)entry->value);
		free(module);
	}
}

static bool mostly_imports(const struct cost *cost, const struct dict *imports)
{
	return share_of(cost, imports) >= IMPORTING_SHARE;
}

static char *summary_of(const struct cost *cost, const struct dict *imports, bool is_brief,
			double kernel_share)
{
	const struct stack *stack = stacks_heaviest(&cost->by_stack);
	double heat = heat_of(cost, stack_caller(stack));
	struct phrase hottest = {""};

	if (mostly_imports(cost, imports))
		snprintf(hottest.text, sizeof(hottest.text),
			 " %.0f%% of the samples were importing modules, above all %s.",
			 100 * share_of(cost, imports), totals_largest(imports));
	else if (heat >= HOT_SHARE && *stack_where(stack).text)
		snprintf(hottest.text, sizeof(hottest.text), " %.0f%% of the samples were in %s.",
			 100 * heat, stack_caller(stack));
	return mem_printf("%s %s for %s, %.0f%% of it in the kernel.%s", cost_who(cost).text,
			  is_brief ? "each lived only briefly, but together ran" : "ran flat out",
			  format_duration(cost->all.total_ns).text, 100 * kernel_share,
			  hottest.text);
}

static const char *advice_for(bool is_brief, const char *hottest)
{
	if (is_brief)
		return "Start fewer processes or threads: give each more to do, or keep them in a pool.";
	if (!*hottest)
		return "Make the hot code do less, or spread the work over more CPUs. To see which code "
		       "it is, record with --sample 99.";
	if (*hottest == '[')
		return "Make the hot code do less, or spread the work over more CPUs. To see its "
		       "functions' names, install its debug symbols.";
	return "Make the hot code do less, or spread the work over more CPUs.";
}

static void add_finding(struct why_context *context, const struct cost *cost, bool is_brief)
{
	static const struct column columns[] = {
		EVIDENCE_COLUMNS("Hottest stack"),
		{.key = "kernel_share", .type = CELL_SHARE},
		TOTALS_EVIDENCE("functions", "Hot functions"),
		TOTALS_EVIDENCE("imports", "Imports"),
	};
	static const struct table_shape shape = EVIDENCE_SHAPE(columns);
	struct account sum = {0};
	struct dict functions = {0};
	struct dict imports = {0};

	add_imports(&imports, &cost->by_stack);
	map_for_each(entry, &cost->by_thread)
		account_add(&sum, &((const struct thread_totals *)key_pointer(entry))->account);
	map_for_each(entry, &cost->by_stack)
		totals_add(&functions, ((const struct stack *)key_pointer(entry))->frames->function,
			   *(const uint64_t *)entry->value);
	double kernel_share = 1 - ratio(sum.state_ns[STATE_USER], account_cpu_ns(&sum));
	struct finding finding = {
		.kind = "cpu_bound",
		.cost = cost,
		.summary = summary_of(cost, &imports, is_brief, kernel_share),
		.advice = mostly_imports(cost, &imports)
				  ? "Import the slow modules only in the functions that need them."
				  : advice_for(is_brief, totals_largest(&functions)),
		.tool = is_brief || !cost->by_stack.count ? "report" : "profile",
		.evidence = &shape,
	};
	struct table *evidence = finding_add(context, &finding);

	table_put_real(evidence, kernel_share);
	evidence_put_totals(evidence, &functions);
	evidence_put_totals(evidence, &imports);
	dict_free(&functions, NULL);
	dict_free(&imports, NULL);
}

static void release_cost(void *cost)
{
	cost_free(cost);
}

/* A build's thousand compilers are one finding. */
static void report(void *state)
{
	struct why_context *context = ((struct detection *)state)->context;
	struct dict by_name = {0};

	for_each_thread(totals, context)
	{
		struct record *record = record_of(state, totals);
		const char *name = totals->row.process_comm;

		end_stretch(record, totals);
		struct charge charge = record->stretches;

		charge.total_ns = saturated_ns(record, totals);
		if (!charge.total_ns || totals->is_housekeeping)
			continue;
		struct cost *cost = dict_ensure(&by_name, name, strlen(name), sizeof(*cost))->value;

		cost_add(cost, totals, charge, NULL);
		stacks_merge(&cost->by_stack, &record->samples);
	}
	vec_for_each(entry, &by_name.entries) {
		const struct cost *cost = (*entry)->value;
		/* A thread that does one small job and ends never blocks either. */
		bool is_brief = cost->all.total_ns / cost->by_thread.count < BRIEF_LIFE_NS;
		double share = ratio(cost->all.total_ns, context->result->window_ns);

		if (cost->all.total_ns >= SATURATED_COST_NS &&
		    share >= (is_brief ? BRIEF_LIVES_SHARE_OF_WINDOW : SATURATED_SHARE_OF_WINDOW))
			add_finding(context, cost, is_brief);
	}
	dict_free(&by_name, release_cost);
}

static void release_record(void *record)
{
	map_free(&((struct record *)record)->samples, free);
}

const struct detector cpu_bound_detector = {
	.state_bytes = sizeof(struct detection),
	.record_bytes = sizeof(struct record),
	.on_wait = on_wait,
	.on_sample = on_sample,
	.report = report,
	.release_record = release_record,
};
