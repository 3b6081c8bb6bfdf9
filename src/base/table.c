#include "base/table.h"

#include <assert.h>
#include <string.h>

struct table *table_create(const struct table_shape *shape)
{
	struct table *table = mem_alloc(sizeof(*table));

	table->shape = shape;
	return table;
}

static enum cell_type type_at(const struct table *table, size_t index)
{
	return table->shape->columns[index % table->shape->column_count].type;
}

static void release_cell(struct cell *cell, enum cell_type type)
{
	if (cell->is_null)
		return;
	if (type == CELL_TEXT) {
		free(cell->text);
	} else if (type == CELL_LIST) {
		strings_free(cell->list);
		free(cell->list);
	} else if (type == CELL_HIST || type == CELL_BYTES_HIST) {
		hist_free(cell->hist);
		free(cell->hist);
	} else if (type == CELL_TABLE) {
		table_destroy(cell->table);
	}
}

void table_clear(struct table *table)
{
	for (size_t i = 0; i < table->cells.count; i++)
		release_cell(&table->cells.items[i], type_at(table, i));
	vec_free(&table->cells);
	stack_pool_free(&table->stacks);
}

void table_destroy(struct table *table)
{
	if (table)
		table_clear(table);
	free(table);
}

/* Adds a cell to a column whose type must lie between first and last. */
static struct cell *next_cell(struct table *table, enum cell_type first, enum cell_type last)
{
	enum cell_type type = type_at(table, table->cells.count);

	assert(type >= first && type <= last);
	vec_push(&table->cells, (struct cell){0});
	return vec_last(&table->cells);
}

void table_put_int(struct table *table, int64_t value)
{
	next_cell(table, CELL_ID, CELL_BOOL)->integer = value;
}

void table_put_real(struct table *table, double value)
{
	next_cell(table, CELL_REAL, CELL_SHARE)->real = value;
}

void table_put_text(struct table *table, const char *text)
{
	next_cell(table, CELL_TEXT, CELL_TEXT)->text = mem_string(text);
}

void table_put_format(struct table *table, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	next_cell(table, CELL_TEXT, CELL_TEXT)->text = mem_vprintf(format, args);
	va_end(args);
}

void table_put_list(struct table *table, const struct strings *list)
{
	struct cell *cell = next_cell(table, CELL_LIST, CELL_LIST);

	cell->list = mem_alloc(sizeof(*cell->list));
	strings_add_all(cell->list, list);
}

void table_take_list(struct table *table, struct strings *list)
{
	next_cell(table, CELL_LIST, CELL_LIST)->list = mem_copy(list, sizeof(*list));
	*list = (struct strings){0};
}

void table_put_stack(struct table *table, const struct stack *stack)
{
	static const struct stack empty;

	next_cell(table, CELL_STACK, CELL_STACK)->stack =
		stack ? stack_pool_copy(&table->stacks, stack) : &empty;
}

void table_put_hist(struct table *table, const struct hist *hist)
{
	struct cell *cell = next_cell(table, CELL_HIST, CELL_BYTES_HIST);

	cell->hist = mem_alloc(sizeof(*cell->hist));
	hist_merge(cell->hist, hist);
}

struct table *table_put_table(struct table *table, const struct table_shape *shape)
{
	struct cell *cell = next_cell(table, CELL_TABLE, CELL_TABLE);

	cell->table = table_create(shape);
	return cell->table;
}

void table_put_null(struct table *table)
{
	next_cell(table, CELL_ID, CELL_TABLE)->is_null = true;
}

int table_column(const struct table *table, const char *key)
{
	for (size_t i = 0; i < table->shape->column_count; i++)
		if (table->shape->columns[i].key && strcmp(table->shape->columns[i].key, key) == 0)
			return (int)i;
	return -1;
}

double cell_magnitude(const struct cell *cell, enum cell_type type)
{
	if (cell->is_null)
		return 0;
	if (type <= CELL_BOOL)
		return (double)cell->integer;
	if (type <= CELL_SHARE)
		return cell->real;
	return type == CELL_HIST || type == CELL_BYTES_HIST ? (double)cell->hist->total : 0;
}

struct rank {
	double magnitude;
	size_t row;
};

static int by_magnitude(const void *left, const void *right)
{
	const struct rank *first = left;
	const struct rank *second = right;
	int order = ORDER(second->magnitude, first->magnitude);

	return order ? order : ORDER(first->row, second->row);
}

void table_sort(struct table *table, const char *key)
{
	int column = table_column(table, key);
	size_t rows = table_rows(table);
	size_t width = table->shape->column_count;
	struct rank *ranks = mem_array(rows, sizeof(*ranks));
	struct cell *sorted = mem_array(table->cells.count, sizeof(*sorted));

	assert(column >= 0 && rows * width == table->cells.count);
	for (size_t row = 0; row < rows; row++)
		ranks[row] = (struct rank){cell_magnitude(&table_row(table, row)[column],
							  type_at(table, (size_t)column)),
					   row};
	qsort(ranks, rows, sizeof(*ranks), by_magnitude);
	for (size_t row = 0; row < rows; row++)
		memcpy(&sorted[row * width], table_row(table, ranks[row].row),
		       width * sizeof(*sorted));
	free(ranks);
	free(table->cells.items);
	table->cells.items = sorted;
	table->cells.capacity = table->cells.count;
}
