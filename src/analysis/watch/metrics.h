/*
 * Running totals for serve. Its memory is bounded however long it runs: threads are counted in
 * groups, of which there are only so many, and a group that has died out is forgotten.
 */
#pragma once

#include "analysis/analysis.h"

enum grouping { GROUP_BY_PROCESS, GROUP_BY_THREAD, GROUP_BY_CGROUP, GROUP_BY_CONTAINER };

struct metrics_settings {
	enum grouping grouping;
	uint64_t max_groups; /* the rest share one more */
	uint64_t max_endpoints;
	uint64_t forget_ns; /* after its last thread has gone */
	/* For GROUP_BY_CONTAINER: as container_name_of() does it. */
	char *(*name_container)(const char *cgroup, bool *may_follow);
};

/*
 * Its query's settings are a struct metrics_settings. It reports a table for each metric, as
 * prometheus_write_result() takes them, and may be asked again and again.
 */
extern const struct analysis metrics_analysis;

/* A table's shape for a metric: its name, its help, then columns of labels and the value. */
#define METRIC(name, help, ...)                                                                    \
	{                                                                                          \
		.key = (name), .title = help, .layout = LAYOUT_GRID,                               \
		COLUMNS(((const struct column[]){__VA_ARGS__}))                                    \
	}
#define LABEL(name)                                                                                \
	{                                                                                          \
		.key = (name), .type = CELL_TEXT                                                   \
	}
#define VALUE(type)                                                                                \
	{                                                                                          \
		"value", NULL, type                                                                \
	}
