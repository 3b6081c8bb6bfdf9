#include "output/calltree.h"

#include <string.h>

#include "output/fold.h"

static struct call_node *find_child(struct call_tree *tree, struct call_node *parent,
				    const char *name)
{
	uintptr_t parent_id = (uintptr_t)parent;
	struct bytes key = {0};

	bytes_add(&key, &parent_id, sizeof(parent_id));
	bytes_add(&key, name, strlen(name));
	struct dict_entry *entry =
		dict_ensure(&tree->nodes, key.items, key.count, sizeof(struct call_node));
	struct call_node *node = entry->value;

	if (!node->name) {
		node->name = entry->key + sizeof(parent_id);
		vec_push(&parent->children, node);
	}
	vec_free(&key);
	return node;
}

void call_tree_add(struct call_tree *tree, const struct strings *path, uint64_t weight)
{
	struct call_node *node = &tree->root;

	if (!weight)
		return;
	node->total += weight;
	vec_for_each(name, path) {
		node = find_child(tree, node, *name);
		node->total += weight;
	}
	node->self += weight;
}

void call_tree_add_table(struct call_tree *tree, const struct table *table)
{
	for (size_t row = 0; row < table_rows(table); row++) {
		for (size_t part = 0; part < fold_parts(table); part++) {
			struct strings path = {0};
			uint64_t weight = fold_row(table, row, part, &path);

			call_tree_add(tree, &path, weight);
			strings_free(&path);
		}
	}
}

static void release_node(void *value)
{
	struct call_node *node = value;

	vec_free(&node->children);
}

void call_tree_free(struct call_tree *tree)
{
	dict_free(&tree->nodes, release_node);
	release_node(&tree->root);
}
