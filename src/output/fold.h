/* A table's rows as weighted paths from a root: what folded stacks and flame graphs show. */
#pragma once

#include "base/result.h"

/* Returns the first table with a FOLD_WEIGHT column, or NULL. */
const struct table *fold_find_table(const struct result *result);
/* CELL_NS, CELL_BYTES or CELL_COUNT, for such a table. */
enum cell_type fold_weight_type(const struct table *table);

/*
 * Appends the row's frame names to path, outermost first, and returns its weight. A table with
 * several FOLD_WEIGHT columns has a path for each, which ends in that column's name: part picks
 * one, from 0 to fold_parts() - 1.
 */
uint64_t fold_row(const struct table *table, size_t row, size_t part, struct strings *path);
/* The same, giving each frame to visit. A cell that is no stack is a frame with only a name. */
uint64_t fold_visit(const struct table *table, size_t row, size_t part,
		    void (*visit)(void *context, const struct frame *frame), void *context);
size_t fold_parts(const struct table *table);
