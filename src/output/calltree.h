/* Weighted paths merged into a tree: what flame graphs and call trees are drawn from. */
#pragma once

#include "base/dict.h"
#include "base/table.h"

struct call_node {
	const char *name;
	uint64_t total; /* its own weight and that of everything under it */
	uint64_t self;
	VEC(struct call_node *) children;
};

/* A zeroed one is empty. It must not move once it has a path. */
struct call_tree {
	struct call_node root;
	struct dict nodes;
};

/* The path is outermost first. */
void call_tree_add(struct call_tree *tree, const struct strings *path, uint64_t weight);
/* Adds every path of a table that has a FOLD_WEIGHT column. */
void call_tree_add_table(struct call_tree *tree, const struct table *table);
void call_tree_free(struct call_tree *tree);
