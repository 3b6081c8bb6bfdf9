#include "view/comparison_page.h"

#include <string.h>

#include "view/page.h"

static const char *unit_name(enum cell_type unit)
{
	if (unit == CELL_NS)
		return "ns";
	return unit == CELL_BYTES ? "bytes" : "count";
}

static const char *verdict_of(const struct metric_change *change)
{
	bool has_risen = change->values[AFTER] > change->values[BEFORE];

	if (change->direction == NEITHER_IS_WORSE)
		return "";
	return has_risen == (change->direction == MORE_IS_WORSE) ? "worse" : "better";
}

static void put_change(struct table *table, const struct metric_change *change,
		       const struct metric_changes *doubtful)
{
	bool is_doubtful = false;
	char *metric = change_metric(change);
	size_t prefix_length = strlen(metric) - strlen(change->name);

	vec_for_each(other, doubtful)
		is_doubtful |= *other == change;
	table_put_format(table, "%.*s", (int)(prefix_length ? prefix_length - 1 : 0), metric);
	table_put_text(table, change->name);
	table_put_text(table, unit_name(change->unit));
	table_put_real(table, change->values[BEFORE]);
	table_put_real(table, change->values[AFTER]);
	table_put_real(table, change_noise(change));
	table_put_int(table, change->is_significant);
	table_put_text(table, verdict_of(change));
	table_put_stack(table, change->stack);
	table_put_int(table, is_doubtful);
	free(metric);
}

/* Unlike the report's "changes", these have units, and every stack however small. */
static void add_details(struct segments *segments, const struct comparison *comparison)
{
	static const struct column columns[] = {
		{.key = "section", .type = CELL_TEXT},	   {.key = "name", .type = CELL_TEXT},
		{.key = "unit", .type = CELL_TEXT},	   {.key = "before", .type = CELL_REAL},
		{.key = "after", .type = CELL_REAL},	   {.key = "noise", .type = CELL_REAL},
		{.key = "significant", .type = CELL_BOOL}, {.key = "verdict", .type = CELL_TEXT},
		{.key = "stack", .type = CELL_STACK},	   {.key = "doubtful", .type = CELL_BOOL},
	};
	static const struct table_shape shape = {
		.key = "details", .layout = LAYOUT_GRID, COLUMNS(columns)};
	struct result *details = result_create("details");
	struct table *table = result_add_table(details, &shape);
	struct metric_changes doubtful = comparison_doubtful(comparison);

	vec_for_each(change, &comparison->changes)
		put_change(table, change, &doubtful);
	vec_free(&doubtful);
	segments_add_document(segments, details->tool, details);
	result_destroy(details);
}

int comparison_page_write(const struct comparison *comparison, const struct result *result,
			  FILE *out, struct error *err)
{
	struct segments *segments = segments_create(err);

	if (!segments)
		return -1;
	struct result *index = result_create("compare");

	segments_add_document(segments, "compare", result);
	add_details(segments, comparison);
	int status = page_write(out, index, segments, err);

	result_destroy(index);
	segments_destroy(segments);
	return status;
}
