/* Analyses that another command runs on the user's behalf, each with its own defaults. */
#pragma once

#include "analysis/run.h"

struct jobs {
	struct job *items;
	size_t count;
	size_t capacity;
};

/* Whether it needs nothing but a trace with these groups of events. */
bool analysis_is_answerable(const struct analysis *analysis, uint32_t groups);

/* Adds the analysis as its command runs it without options. The pointer lasts until the next. */
struct job *jobs_add(struct jobs *jobs, const struct analysis *analysis);
/* The same with one option, such as "--tail", unless that is NULL. */
struct job *jobs_add_with(struct jobs *jobs, const struct analysis *analysis, char *option);
/* Adds and runs each that the trace file can answer. One that refuses it has no result. */
int jobs_ask_all(struct jobs *jobs, const char *path, struct strings *warnings, struct error *err);
/* With their results. */
void jobs_free(struct jobs *jobs);
