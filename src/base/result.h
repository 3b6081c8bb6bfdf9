/* A tool's answer: the facts that every answer has, then tables. src/output renders it. */
#pragma once

#include "base/table.h"

struct result {
	const char *tool;
	uint64_t start_ns; /* of the window, since the trace's start */
	uint64_t window_ns;
	uint64_t events;
	uint64_t lost_events;
	struct strings warnings;
	/* CSV shows the first that has a key, unless the user picks another. */
	VEC(struct table *) tables;
	/* With --interval, the parts that this whole is made of. */
	VEC(struct result *) intervals;
};

struct result *result_create(const char *tool) NEVER_NULL;
/* The result owns the table; the caller fills it. */
struct table *result_add_table(struct result *result, const struct table_shape *shape);
/* Returns NULL if no table has this key. */
struct table *result_table(const struct result *result, const char *key);
void result_destroy(struct result *result);
