#include "output/prometheus.h"

#include <inttypes.h>
#include <string.h>

#include "base/units.h"

/* None is a whole number, which Prometheus 2 and 3 spell differently in a query. */
static const struct {
	uint64_t most_ns;
	const char *label;
} edges[] = {
	{2500, "2.5e-06"},	   {10000, "1e-05"},
	{25000, "2.5e-05"},	   {100000, "0.0001"},
	{250000, "0.00025"},	   {NS_PER_MS, "0.001"},
	{2500000, "0.0025"},	   {10 * NS_PER_MS, "0.01"},
	{25 * NS_PER_MS, "0.025"}, {100 * NS_PER_MS, "0.1"},
	{250 * NS_PER_MS, "0.25"}, {500 * NS_PER_MS, "0.5"},
	{2500 * NS_PER_MS, "2.5"}, {12500 * NS_PER_MS, "12.5"},
	{UINT64_MAX, "+Inf"},
};

static void add_label(struct bytes *labels, const char *name, const char *value)
{
	bytes_printf(labels, "%s%s=\"", labels->count ? "," : "", name);
	for (; *value; value++) {
		if (*value == '\n')
			bytes_printf(labels, "\\n");
		else
			bytes_printf(labels, "%s%c", strchr("\\\"", *value) ? "\\" : "", *value);
	}
	bytes_printf(labels, "\"");
}

static void write_sample(FILE *out, const char *name, const char *suffix,
			 const struct bytes *labels, uint64_t value, enum cell_type type)
{
	fprintf(out, "%s%s", name, suffix);
	if (labels->count)
		fprintf(out, "{%.*s}", (int)labels->count, labels->items);
	if (type == CELL_NS)
		fprintf(out, " %" PRIu64 ".%09" PRIu64 "\n", value / NS_PER_S, value % NS_PER_S);
	else
		fprintf(out, " %" PRIu64 "\n", value);
}

static void write_hist(FILE *out, const char *name, struct bytes *labels, const struct hist *hist)
{
	size_t own_bytes = labels->count;

	for (size_t i = 0; i < ARRAY_COUNT(edges); i++) {
		bytes_printf(labels, "%sle=\"%s\"", own_bytes ? "," : "", edges[i].label);
		write_sample(out, name, "_bucket", labels, hist_count_up_to(hist, edges[i].most_ns),
			     CELL_COUNT);
		labels->count = own_bytes;
	}
	write_sample(out, name, "_sum", labels, hist->total, CELL_NS);
	write_sample(out, name, "_count", labels, hist->count, CELL_COUNT);
}

static void write_metric(FILE *out, const struct table *table)
{
	const struct table_shape *shape = table->shape;
	size_t last = shape->column_count - 1;
	enum cell_type type = shape->columns[last].type;
	const char *ending = strrchr(shape->key, '_');
	struct bytes labels = {0};

	fprintf(out, "# HELP %s %s\n# TYPE %s %s\n", shape->key, shape->title, shape->key,
		type == CELL_HIST			  ? "histogram"
		: ending && strcmp(ending, "_total") == 0 ? "counter"
							  : "gauge");
	for (size_t row = 0; row < table_rows(table); row++) {
		const struct cell *cells = table_row(table, row);

		labels.count = 0;
		for (size_t i = 0; i < last; i++)
			if (!cells[i].is_null)
				add_label(&labels, shape->columns[i].key, cells[i].text);
		if (type == CELL_HIST)
			write_hist(out, shape->key, &labels, cells[last].hist);
		else
			write_sample(out, shape->key, "", &labels, cells[last].integer, type);
	}
	vec_free(&labels);
}

void prometheus_write_result(FILE *out, const struct result *result)
{
	vec_for_each(table, &result->tables)
		write_metric(out, *table);
}
