#include "base/result.h"

#include <string.h>

struct result *result_create(const char *tool)
{
	struct result *result = mem_alloc(sizeof(*result));

	result->tool = tool;
	return result;
}

struct table *result_add_table(struct result *result, const struct table_shape *shape)
{
	struct table *table = table_create(shape);

	vec_push(&result->tables, table);
	return table;
}

struct table *result_table(const struct result *result, const char *key)
{
	vec_for_each(table, &result->tables)
		if ((*table)->shape->key && strcmp((*table)->shape->key, key) == 0)
			return *table;
	return NULL;
}

void result_destroy(struct result *result)
{
	if (!result)
		return;
	vec_for_each(table, &result->tables)
		table_destroy(*table);
	vec_for_each(interval, &result->intervals)
		result_destroy(*interval);
	vec_free(&result->tables);
	vec_free(&result->intervals);
	strings_free(&result->warnings);
	free(result);
}
