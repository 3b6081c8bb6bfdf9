/* Results as text for a terminal. */
#include <string.h>

#include "base/text.h"
#include "base/units.h"
#include "output/formats.h"
#include "output/text_layout.h"

static void draw_table(const struct renderer *renderer, const struct table *table, int indent);

static void draw_frame(FILE *out, const struct frame *frame, int indent)
{
	fprintf(out, "%*s", indent, "");
	text_print(out, frame->function);
	if (frame->is_inlined)
		fputs(" (inlined)", out);
	if (*frame->file) {
		const char *slash = strrchr(frame->file, '/');

		fputs("  ", out);
		text_print(out, slash ? slash + 1 : frame->file);
		fprintf(out, ":%u", frame->line);
	}
	putc('\n', out);
}

static bool takes_lines(enum cell_type type)
{
	return type >= CELL_LIST;
}

static bool is_blank(const struct cell *cell, enum cell_type type)
{
	return cell->is_null || (type == CELL_STACK && !cell->stack->depth) ||
	       (type == CELL_LIST && !cell->list->count) ||
	       (type == CELL_TABLE && !table_rows(cell->table));
}

static void draw_lines(const struct renderer *renderer, const struct cell *cell,
		       enum cell_type type, int indent)
{
	FILE *out = renderer->out;

	if (type == CELL_STACK) {
		for (size_t i = 0; i < cell->stack->depth; i++)
			draw_frame(out, &cell->stack->frames[i], indent);
	} else if (type == CELL_LIST) {
		vec_for_each(text, cell->list) {
			fprintf(out, "%*s", indent, "");
			text_print(out, *text);
			putc('\n', out);
		}
	} else if (type == CELL_TABLE) {
		draw_table(renderer, cell->table, indent);
	} else {
		text_draw_hist(out, cell->hist, type, indent);
	}
}

static void draw_block(const struct renderer *renderer, const struct table *table, size_t row,
		       int indent)
{
	for (size_t i = 0; i < table->shape->column_count; i++) {
		const struct column *column = &table->shape->columns[i];
		const struct cell *cell = &table_row(table, row)[i];

		if (!column->heading || is_blank(cell, column->type))
			continue;
		bool is_named = *column->heading;

		if (takes_lines(column->type)) {
			if (is_named)
				fprintf(renderer->out, "%*s%s:\n", indent, "", column->heading);
			draw_lines(renderer, cell, column->type, indent + (is_named ? 2 : 0));
			continue;
		}
		char *text = text_of_cell(cell, column->type);

		fprintf(renderer->out, "%*s%s%s%s\n", indent, "", column->heading,
			is_named ? ": " : "", text);
		free(text);
	}
}

static void draw_table(const struct renderer *renderer, const struct table *table, int indent)
{
	const struct table_shape *shape = table->shape;
	size_t rows = table_rows(table);
	size_t shown = shape->text_rows && !renderer->shows_all_rows
			       ? min_u64(rows, shape->text_rows)
			       : rows;

	if (!rows && shape->empty)
		fprintf(renderer->out, "%*s%s\n", indent, "", shape->empty);
	if (rows && shape->layout == LAYOUT_GRID)
		text_draw_grid(renderer->out, table, shown, true, indent);
	for (size_t row = 0; shape->layout != LAYOUT_GRID && row < shown; row++) {
		fputs(row ? "\n" : "", renderer->out);
		draw_block(renderer, table, row, indent);
	}
	if (shown < rows)
		fprintf(renderer->out, "%*s... and %s more (--all-rows shows them)\n", indent, "",
			format_count(rows - shown).text);
}

static void draw_headline(const struct renderer *renderer, const struct result *result)
{
	fprintf(renderer->out, "%s: %s", result->tool, format_duration(result->window_ns).text);
	if (renderer->is_interval || result->start_ns)
		fprintf(renderer->out, " from %.3f s", ratio(result->start_ns, NS_PER_S));
	fprintf(renderer->out, ", %s events, %s lost\n", format_count(result->events).text,
		format_count(result->lost_events).text);
}

/* Parts are set apart by an empty line. */
static void begin_part(struct renderer *renderer)
{
	fputs(renderer->has_header ? "\n" : "", renderer->out);
	renderer->has_header = true;
}

static bool has_text(const struct table *table)
{
	const struct table_shape *shape = table->shape;

	if (!table_rows(table))
		return shape->empty;
	if (shape->layout != LAYOUT_FIELDS || table_rows(table) > 1)
		return true;
	for (size_t i = 0; i < shape->column_count; i++) {
		const struct column *column = &shape->columns[i];

		if (column->heading && !is_blank(&table_row(table, 0)[i], column->type))
			return true;
	}
	return false;
}

void text_write_result(struct renderer *renderer, const struct result *result)
{
	if (result->window_ns) {
		begin_part(renderer);
		draw_headline(renderer, result);
	}
	vec_for_each(table, &result->tables) {
		const struct table_shape *shape = (*table)->shape;

		if (!shape->title || !has_text(*table))
			continue;
		begin_part(renderer);
		if (*shape->title)
			fprintf(renderer->out, "%s\n", shape->title);
		draw_table(renderer, *table, *shape->title ? 2 : 0);
	}
}

void text_write_rows(struct renderer *renderer, const struct table *table)
{
	text_draw_grid(renderer->out, table, table_rows(table), !renderer->has_header, 0);
	renderer->has_header = true;
}
