#include "base/table.h"

#include <assert.h>
#include <string.h>

/* A cell's text. A column's neighbouring cells share one if they are equal, as they often are. */
struct shared_text {
	uint32_t cells;
	char text[];
};

static struct shared_text *shared_text_of(char *text)
{
	return (struct shared_text *)(text - offsetof(struct shared_text, text));
}

static char *copy_text(const char *text)
{
	size_t size_bytes = strlen(text) + 1;
	struct shared_text *shared = mem_resize(NULL, 1, sizeof(*shared) + size_bytes);

	shared->cells = 1;
	return memcpy(shared->text, text, size_bytes);
}

static void release_text(char *text)
{
	if (!--shared_text_of(text)->cells)
		free(shared_text_of(text));
}

void cell_replace_text(struct cell *cell, const char *text)
{
	if (strcmp(cell->text, text) == 0)
		return;
	release_text(cell->text);
	cell->text = copy_text(text);
}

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
		release_text(cell->text);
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
	if (table->stacks)
		stack_pool_free(table->stacks);
	free(table->stacks);
	table->stacks = NULL;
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
	struct cell *cell = next_cell(table, CELL_TEXT, CELL_TEXT);
	size_t width = table->shape->column_count;
	const struct cell *above = table->cells.count > width ? cell - width : NULL;

	if (above && !above->is_null && strcmp(above->text, text) == 0) {
		cell->text = above->text;
		shared_text_of(cell->text)->cells++;
	} else {
		cell->text = copy_text(text);
	}
}

void table_put_format(struct table *table, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	char *text = mem_vprintf(format, args);
	va_end(args);
	table_put_text(table, text);
	free(text);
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

	if (!table->stacks)
		table->stacks = mem_alloc(sizeof(*table->stacks));
	next_cell(table, CELL_STACK, CELL_STACK)->stack =
		stack ? stack_pool_copy(table->stacks, stack) : &empty;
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

/* Row i becomes the one that ranks[i] names, cycle by cycle, so that no second table is needed. */
static void reorder(struct table *table, struct rank *ranks)
{
	size_t width = table->shape->column_count;
	size_t row_bytes = width * sizeof(struct cell);
	struct cell *cells = table->cells.items;
	struct cell *held = mem_alloc(row_bytes);

	for (size_t first = 0; first < table_rows(table); first++) {
		size_t to = first;

		memcpy(held, &cells[first * width], row_bytes);
		for (size_t from; (from = ranks[to].row) != first; to = from) {
			memcpy(&cells[to * width], &cells[from * width], row_bytes);
			ranks[to].row = to;
		}
		memcpy(&cells[to * width], held, row_bytes);
		ranks[to].row = to;
	}
	free(held);
}

void table_sort(struct table *table, const char *key)
{
	int column = table_column(table, key);
	size_t rows = table_rows(table);
	size_t width = table->shape->column_count;
	struct rank *ranks = mem_array(rows, sizeof(*ranks));

	assert(column >= 0 && rows * width == table->cells.count);
	for (size_t row = 0; row < rows; row++)
		ranks[row] =
			(struct rank){.magnitude = cell_magnitude(&table_row(table, row)[column],
								  type_at(table, (size_t)column)),
				      .row = row};
	qsort(ranks, rows, sizeof(*ranks), by_magnitude);
	reorder(table, ranks);
	free(ranks);
}
