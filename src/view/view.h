/* A trace as a page: its timeline, and the other analyses' own results. */
#pragma once

#include <stdio.h>

#include "analysis/run.h"

struct view {
	struct scope scope;
	uint64_t limit_bytes;
	const uint64_t *moments_ns; /* keep detail around these too; from the trace's start */
	size_t moment_count;
	/* Whose results the page holds. They run beside the timeline, and report is the first. */
	const struct job *jobs;
	const char *const *names; /* by which the viewer asks for each job's result */
	size_t job_count;
	/* If the trace can be opened again, the jobs run on other threads, the last on its own. */
	const char *trace_path;
};

/* The source must be able to seek. What the user should know is added to warnings. */
int view_write(const struct view *view, struct source *source, FILE *out, struct strings *warnings,
	       struct error *err);
