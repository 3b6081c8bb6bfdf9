/* What the rounds add up to, and the verdict. */
#include <string.h>

#include "base/units.h"
#include "prog/overhead/overhead.h"

/* A difference below this part of the operation is within what code placement alone can do. */
#define LEAST_PART 0.02
/* Sides that were measured at different times drift apart by more. */
#define LEAST_BASELINE_PART 0.10
#define LEAST_RUNS 0.01

static struct times round_percentiles(const struct overhead_side *side, double percent)
{
	const struct times *all = &side->outcome.times;
	uint64_t *copy = mem_copy(all->items, all->count * sizeof(*copy));
	struct times percentiles = {0};
	size_t start = 0;

	vec_for_each(end, &side->round_ends) {
		vec_push(&percentiles, times_percentile(copy + start, *end - start, percent));
		start = *end;
	}
	free(copy);
	return percentiles;
}

struct addition overhead_addition(const struct overhead *overhead, size_t base, size_t side)
{
	struct addition addition = {0};

	for (int is_tail = 0; is_tail < 2; is_tail++) {
		struct times before = round_percentiles(&overhead->sides[base], is_tail ? 99 : 50);
		struct times after = round_percentiles(&overhead->sides[side], is_tail ? 99 : 50);

		*(is_tail ? &addition.p99 : &addition.p50) =
			overhead->has_baseline ? shift_unpaired(&before, &after)
					       : shift_paired(&before, &after);
		if (!is_tail)
			addition.base_p50_ns = times_percentile(before.items, before.count, 50);
		vec_free(&before);
		vec_free(&after);
	}
	addition.is_significant = shift_is_significant(
		addition.p50, (double)addition.base_p50_ns *
				      (overhead->has_baseline ? LEAST_BASELINE_PART : LEAST_PART));
	return addition;
}

static const struct column summary_columns[] = {
	{.key = "operation", .heading = "Operation", .type = CELL_TEXT},
	{.key = "rounds", .heading = "Rounds", .type = CELL_COUNT},
	{.key = "cpu", .heading = "Pinned to CPU", .type = CELL_ID},
	{.key = "confidence", .type = CELL_SHARE},
	{.key = "before", .type = CELL_HIST},
	{.key = "after", .type = CELL_HIST},
	{.key = "runs_per_operation", .type = CELL_REAL},
	{.key = "failed_operations", .type = CELL_COUNT},
};
static const struct table_shape summary_shape = {
	.key = "", .title = "", .layout = LAYOUT_FIELDS, COLUMNS(summary_columns)};

static const struct column side_columns[] = {
	{.key = "name", .heading = "SIDE", .type = CELL_TEXT},
	{.key = "latency", .type = CELL_HIST},
	{.heading = "TIMED", .type = CELL_COUNT},
	{.heading = "P50", .type = CELL_NS},
	{.heading = "P99", .type = CELL_NS},
	{.key = "runs_per_operation", .heading = "RUNS/OP", .type = CELL_REAL},
	{.key = "failed_operations", .heading = "FAILED", .type = CELL_COUNT},
};
static const struct table_shape side_shape = {
	.key = "sides", .title = "", .layout = LAYOUT_GRID, COLUMNS(side_columns)};

static const struct column addition_columns[] = {
	{.key = "side", .heading = "SIDE", .type = CELL_TEXT},
	{.key = "against", .heading = "AGAINST", .type = CELL_TEXT},
	{.key = "added_p50_ns", .heading = "ADDED P50", .type = CELL_NS},
	{.key = "added_p50_low_ns", .heading = "99% FROM", .type = CELL_NS},
	{.key = "added_p50_high_ns", .heading = "TO", .type = CELL_NS},
	{.key = "added_p99_ns", .heading = "ADDED P99", .type = CELL_NS},
	{.key = "added_p99_low_ns", .heading = "99% FROM", .type = CELL_NS},
	{.key = "added_p99_high_ns", .heading = "TO", .type = CELL_NS},
	{.key = "significant", .type = CELL_BOOL},
	{.key = "verdict", .type = CELL_TEXT},
};
static const struct table_shape addition_shape = {
	.key = "comparisons", .title = "", .layout = LAYOUT_GRID, COLUMNS(addition_columns)};
/* The last side against the first, again, as fields of the result itself. */
static const struct table_shape headline_shape = {
	.key = "", .title = NULL, .layout = LAYOUT_FIELDS, COLUMNS(addition_columns)};
static const struct column verdict_columns[] = {{.heading = "", .type = CELL_TEXT}};
static const struct table_shape verdict_shape = {
	.key = NULL, .title = "", .layout = LAYOUT_GRID, COLUMNS(verdict_columns)};

static void put_hist(struct table *table, const struct overhead_side *side)
{
	struct hist hist = {0};

	vec_for_each(time_ns, &side->outcome.times)
		hist_add(&hist, *time_ns);
	table_put_hist(table, &hist);
	hist_free(&hist);
}

static void put_checks(struct table *table, const struct overhead_side *side)
{
	if (side->has_runs)
		table_put_real(table, side->runs_per_operation);
	else
		table_put_null(table);
	table_put_int(table, (int64_t)side->outcome.failed);
}

static void put_summary(struct table *table, const struct overhead *overhead)
{
	const struct overhead_side *last = &overhead->sides[overhead->side_count - 1];

	table_put_text(table, overhead->operation->label);
	table_put_int(table, (int64_t)last->round_ends.count);
	if (overhead->operation->cpu >= 0)
		table_put_int(table, overhead->operation->cpu);
	else
		table_put_null(table);
	table_put_real(table, CONFIDENCE_PERCENT / 100.0);
	put_hist(table, &overhead->sides[0]);
	if (overhead->side_count > 1)
		put_hist(table, last);
	else
		table_put_null(table);
	put_checks(table, last);
}

static void put_side(struct table *table, const struct overhead_side *side)
{
	table_put_text(table, side->name);
	put_hist(table, side);
	const struct hist *hist = vec_last(&table->cells)->hist;

	table_put_int(table, (int64_t)hist->count);
	table_put_int(table, (int64_t)hist_percentile(hist, 50));
	table_put_int(table, (int64_t)hist_percentile(hist, 99));
	put_checks(table, side);
}

static bool never_ran(const struct overhead_side *side)
{
	return side->has_runs && side->runs_per_operation < LEAST_RUNS;
}

static char *judge(const struct overhead_side *base, const struct overhead_side *side,
		   struct addition addition)
{
	uint64_t size_ns = (uint64_t)llabs(addition.p50.value);

	if (side->outcome.failed || base->outcome.failed)
		return mem_printf("No verdict on %s: operations failed, and a failure skips work.",
				  side->name);
	if (never_ran(side) && !addition.is_significant)
		return mem_printf("No verdict on %s: it did not run for this operation.",
				  side->name);
	if (!addition.p50.has_interval)
		return mem_printf("No verdict on %s: that takes %d rounds.", side->name,
				  MIN_ROUNDS);
	if (!addition.is_significant)
		return mem_printf("%s is not significantly different from %s.", side->name,
				  base->name);
	return mem_printf("%s is %s (%.1f%%) %s than %s at the median.", side->name,
			  format_duration(size_ns).text, 100 * ratio(size_ns, addition.base_p50_ns),
			  addition.p50.value > 0 ? "slower" : "faster", base->name);
}

static void put_shift(struct table *table, struct shift shift)
{
	table_put_int(table, shift.value);
	for (int is_high = 0; is_high < 2; is_high++) {
		if (shift.has_interval)
			table_put_int(table, is_high ? shift.high : shift.low);
		else
			table_put_null(table);
	}
}

static void put_addition(struct table *table, const struct overhead *overhead, size_t base,
			 size_t side)
{
	struct addition addition = overhead_addition(overhead, base, side);
	char *verdict = judge(&overhead->sides[base], &overhead->sides[side], addition);

	table_put_text(table, overhead->sides[side].name);
	table_put_text(table, overhead->sides[base].name);
	put_shift(table, addition.p50);
	put_shift(table, addition.p99);
	table_put_int(table, addition.is_significant);
	table_put_text(table, verdict);
	free(verdict);
}

static void add_comparisons(struct result *result, const struct overhead *overhead)
{
	struct table *headline = result_add_table(result, &headline_shape);
	struct table *additions = result_add_table(result, &addition_shape);
	struct table *verdicts = result_add_table(result, &verdict_shape);

	for (size_t base = 0; base < overhead->side_count; base++) {
		for (size_t side = base + 1; side < overhead->side_count; side++) {
			put_addition(additions, overhead, base, side);
			table_put_text(verdicts, vec_last(&additions->cells)->text);
		}
	}
	if (overhead->side_count > 1)
		put_addition(headline, overhead, 0, overhead->side_count - 1);
	while (!table_rows(headline))
		table_put_null(headline);
}

static void warn_of_side(struct strings *warnings, const struct overhead_side *side)
{
	if (side->hook)
		strings_add_all(warnings, &side->hook->warnings);
	if (never_ran(side))
		strings_add(
			warnings,
			"%s did not run for this operation, so its cost is not measured: "
			"choose an --op that reaches its hook, such as switch for the scheduler's",
			side->name);
	outcome_warn(&side->outcome, side->name, warnings);
}

struct result *overhead_result(const struct overhead *overhead)
{
	struct result *result = result_create("prog overhead");
	struct table *summary = result_add_table(result, &summary_shape);
	struct table *sides = result_add_table(result, &side_shape);

	put_summary(summary, overhead);
	result->window_ns = overhead->window_ns;
	strings_add_all(&result->warnings, &overhead->operation->warnings);
	strings_add_all(&result->warnings, &overhead->warnings);
	for (size_t i = 0; i < overhead->side_count; i++) {
		put_side(sides, &overhead->sides[i]);
		warn_of_side(&result->warnings, &overhead->sides[i]);
		result->events += overhead->sides[i].outcome.times.count;
	}
	add_comparisons(result, overhead);
	return result;
}
