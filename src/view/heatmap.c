#include "view/heatmap.h"

#include "base/units.h"

static void merge_cell(struct heat_cell *cell, const struct heat_cell *more)
{
	uint64_t count = cell->count + more->count;

	if (more->count && more->duration_ns >= cell->duration_ns)
		*cell = *more;
	cell->count = count;
}

static void widen(struct heatmap *heatmap)
{
	for (size_t column = 1; column < HEAT_COLUMNS; column++) {
		for (size_t row = 0; row < HEAT_ROWS; row++) {
			merge_cell(&heatmap->cells[column / 2][row], &heatmap->cells[column][row]);
			heatmap->cells[column][row] = (struct heat_cell){0};
		}
	}
	heatmap->column_bits++;
}

/* Two rows for each power of two: from 2^n, and from 1.5 times that. */
static size_t row_of(uint64_t duration_ns)
{
	duration_ns = max_u64(duration_ns, 2);
	unsigned power = bit_length(duration_ns) - 1;

	return min_u64(power * UINT64_C(2) + (duration_ns >> (power - 1) & 1), HEAT_ROWS - 1);
}

void heatmap_add(struct heatmap *heatmap, uint64_t start_ns, uint64_t end_ns, uint32_t thread)
{
	if (!heatmap->cells)
		heatmap->cells = mem_array(HEAT_COLUMNS, sizeof(*heatmap->cells));
	while (end_ns >> heatmap->column_bits >= HEAT_COLUMNS)
		widen(heatmap);
	merge_cell(&heatmap->cells[end_ns >> heatmap->column_bits][row_of(end_ns - start_ns)],
		   &(struct heat_cell){.count = 1,
				       .start_ns = start_ns,
				       .duration_ns = end_ns - start_ns,
				       .thread = thread});
}

static void put_cells(struct table *parent, const struct heatmap *heatmap)
{
	static const struct column columns[] = {
		{.key = "column", .type = CELL_ID},	 {.key = "row", .type = CELL_ID},
		{.key = "count", .type = CELL_COUNT},	 {.key = "start_ns", .type = CELL_TIME},
		{.key = "duration_ns", .type = CELL_NS}, {.key = "thread", .type = CELL_ID},
	};
	static const struct table_shape shape = {
		.key = "cells", .layout = LAYOUT_GRID, COLUMNS(columns)};
	struct table *table = table_put_table(parent, &shape);

	for (size_t column = 0; column < HEAT_COLUMNS; column++) {
		for (size_t row = 0; row < HEAT_ROWS; row++) {
			const struct heat_cell *cell = &heatmap->cells[column][row];

			if (!cell->count)
				continue;
			table_put_int(table, column);
			table_put_int(table, row);
			table_put_int(table, cell->count);
			table_put_int(table, cell->start_ns);
			table_put_int(table, cell->duration_ns);
			table_put_int(table, cell->thread);
		}
	}
}

void heatmaps_report(const struct heatmap *heatmaps, const char *const *names, size_t count,
		     struct result *result)
{
	static const struct column columns[] = {
		{.key = "name", .type = CELL_TEXT},
		{.key = "column_ns", .type = CELL_NS},
		{.key = "cells", .type = CELL_TABLE},
	};
	static const struct table_shape shape = {
		.key = "heatmaps", .layout = LAYOUT_GRID, COLUMNS(columns)};
	struct table *table = result_add_table(result, &shape);

	for (size_t i = 0; i < count; i++) {
		if (!heatmaps[i].cells)
			continue;
		table_put_text(table, names[i]);
		table_put_int(table, INT64_C(1) << heatmaps[i].column_bits);
		put_cells(table, &heatmaps[i]);
	}
}

void heatmap_free(struct heatmap *heatmap)
{
	free(heatmap->cells);
}
