/* top's screen: the results of each interval, and the recent past to look into or to save. */
#pragma once

#include "analysis/run.h"

struct top_settings {
	struct scope scope; /* with an interval */
	const char *target; /* in words */
	const char *trace_path;
	struct job *jobs; /* report, requests and why; they get results that hold only warnings */
	size_t job_count;
	struct job *stack_jobs; /* whose results Enter shows: requests, profile and offcputime */
	size_t stack_job_count;
	void (*stop)(void); /* makes the source end soon */
};

/* Reads the live source to its end. The screen must be open. notes gets what was saved. */
int top_run(const struct top_settings *settings, struct source *source, struct strings *notes,
	    struct error *err);
