/*
 * The one shape that results have: typed columns and rows of cells. A table copies what is put
 * into it. Cells are put in column order, and a new row begins when the last one is full.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/hist.h"
#include "base/stack.h"
#include "base/vec.h"

enum cell_type {
	CELL_ID,    /* an integer shown as it is: a pid, a port, a result */
	CELL_COUNT, /* an integer shown with separators */
	CELL_NS,    /* a duration */
	CELL_TIME,  /* nanoseconds since the trace's start, shown as seconds */
	CELL_BYTES,
	CELL_BOOL,
	CELL_REAL,
	CELL_SHARE, /* a real number shown as a percentage: 1 is 100% */
	CELL_TEXT,
	CELL_LIST, /* of strings */
	CELL_STACK,
	CELL_HIST,	 /* of durations */
	CELL_BYTES_HIST, /* of sizes */
	CELL_TABLE,
};

/* What a column is in a folded stack or a flame graph. */
enum fold_role {
	FOLD_NONE,
	FOLD_FRAMES, /* text or a stack; these columns are joined from the root in column order */
	FOLD_WEIGHT,
};

struct column {
	/* The JSON and CSV name. Neighbours "a.x" and "a.y" nest under "a". NULL: text only. */
	const char *key;
	/* The name in text. NULL: not in text. "": shown without a name. */
	const char *heading;
	enum cell_type type;
	enum fold_role fold;
	uint8_t width; /* the least in text, which aligns rows that are printed as they come */
};

enum layout {
	LAYOUT_GRID,   /* a line per row; a histogram becomes columns of percentiles */
	LAYOUT_BLOCKS, /* a paragraph per row, with stacks and histograms drawn */
	LAYOUT_FIELDS, /* one row, drawn as a block; in JSON an object instead of an array */
};

/* A table keeps a pointer to its shape, which is usually static. */
struct table_shape {
	/* The JSON name. NULL: text only. With LAYOUT_FIELDS, "" adds the fields to the parent. */
	const char *key;
	const char *title; /* above it in text. NULL: not in text. "": no title. */
	enum layout layout;
	const struct column *columns;
	size_t column_count;
	size_t text_rows;  /* text shows this many and counts the rest. 0: all. */
	const char *empty; /* what text says when there are no rows. NULL: nothing. */
};

#define COLUMNS(array) .columns = (array), .column_count = ARRAY_COUNT(array)

struct cell {
	bool is_null;
	union {
		int64_t integer;
		double real;
		char *text;
		struct strings *list;
		const struct stack *stack;
		struct hist *hist;
		struct table *table;
	};
};

struct table {
	const struct table_shape *shape;
	VEC(struct cell) cells;
	struct stack_pool *stacks; /* NULL until it has one */
};

struct table *table_create(const struct table_shape *shape) NEVER_NULL;
void table_clear(struct table *table);
void table_destroy(struct table *table);

/* For CELL_ID to CELL_BOOL. */
void table_put_int(struct table *table, int64_t value);
void table_put_real(struct table *table, double value);
void table_put_text(struct table *table, const char *text);
void table_put_format(struct table *table, const char *format, ...) PRINTF_LIKE(2);
void table_put_list(struct table *table, const struct strings *list);
/* The same without a copy: it leaves the list empty. */
void table_take_list(struct table *table, struct strings *list);
/* NULL is an empty stack. */
void table_put_stack(struct table *table, const struct stack *stack);
void table_put_hist(struct table *table, const struct hist *hist);
/* Returns the nested table for the caller to fill. */
struct table *table_put_table(struct table *table, const struct table_shape *shape);
/* For any type: null in JSON, and left out or a dash in text. */
void table_put_null(struct table *table);

static inline size_t table_rows(const struct table *table)
{
	return table->cells.count / table->shape->column_count;
}

static inline const struct cell *table_row(const struct table *table, size_t row)
{
	return &table->cells.items[row * table->shape->column_count];
}

/* Returns the index of the column with this key, or -1. */
int table_column(const struct table *table, const char *key);

void cell_replace_text(struct cell *cell, const char *text);

/* A cell as a number; a histogram gives its total. */
double cell_magnitude(const struct cell *cell, enum cell_type type);

/* Puts the rows with the largest value of the column first. Equal rows keep their order. */
void table_sort(struct table *table, const char *key);
