#include "output/fold.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "output/formats.h"

size_t fold_parts(const struct table *table)
{
	size_t parts = 0;

	for (size_t i = 0; i < table->shape->column_count; i++)
		parts += table->shape->columns[i].fold == FOLD_WEIGHT;
	return parts;
}

const struct table *fold_find_table(const struct result *result)
{
	vec_for_each(table, &result->tables)
		if (fold_parts(*table))
			return *table;
	return NULL;
}

static void add_frames(struct strings *path, const struct cell *cell, enum cell_type type)
{
	if (cell->is_null)
		return;
	if (type == CELL_STACK)
		for (size_t i = cell->stack->depth; i--;)
			strings_add(path, "%s", cell->stack->frames[i].function);
	else if (type == CELL_TEXT)
		strings_add(path, "%s", cell->text);
	else
		strings_add(path, "%" PRId64, cell->integer);
}

uint64_t fold_row(const struct table *table, size_t row, size_t part, struct strings *path)
{
	const struct column *columns = table->shape->columns;
	const struct cell *cells = table_row(table, row);
	size_t weight = 0;
	size_t parts = 0;

	for (size_t i = 0; i < table->shape->column_count; i++) {
		if (columns[i].fold == FOLD_FRAMES)
			add_frames(path, &cells[i], columns[i].type);
		else if (columns[i].fold == FOLD_WEIGHT && parts++ == part)
			weight = i;
	}
	if (parts > 1 || !path->count) {
		const char *dot = strchr(columns[weight].key, '.');

		strings_add(path, "%s", dot ? dot + 1 : columns[weight].key);
	}
	return (uint64_t)cell_magnitude(&cells[weight], columns[weight].type);
}

static void write_path(FILE *out, struct strings *path, uint64_t weight)
{
	for (size_t i = 0; i < path->count; i++) {
		for (char *at = path->items[i]; (at = strchr(at, ';'));)
			*at = ':';
		fputs(i ? ";" : "", out);
		text_print(out, path->items[i]);
	}
	fprintf(out, " %" PRIu64 "\n", weight);
}

int folded_write_result(FILE *out, const struct result *result, struct error *err)
{
	const struct table *table = fold_find_table(result);

	if (!table)
		return error_usage(err, "%s has nothing to fold: choose text, json, jsonl or csv",
				   result->tool);
	for (size_t row = 0; row < table_rows(table); row++) {
		for (size_t part = 0; part < fold_parts(table); part++) {
			struct strings path = {0};
			uint64_t weight = fold_row(table, row, part, &path);

			if (weight)
				write_path(out, &path, weight);
			strings_free(&path);
		}
	}
	return 0;
}
