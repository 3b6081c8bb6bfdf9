/* Runs analyses over a source: the window, intervals and further passes. */
#pragma once

#include "analysis/analysis.h"
#include "trace/source.h"

/* Which part of a trace to look at. Times count from its start. */
struct scope {
	struct thread_filter filter;
	uint64_t from_ns;
	uint64_t to_ns;	      /* 0: the end */
	uint64_t interval_ns; /* 0: none */
};

struct job {
	const struct analysis *analysis;
	struct query query;
	struct result *result; /* for the whole window; the caller destroys it */
};

/* What happens along the way. Any function may be NULL; one that fails ends the run. */
struct progress_sink {
	void *context;
	/* It takes the result. Without it, intervals go into the job's result. */
	int (*on_interval)(void *context, struct result *interval, struct error *err);
	int (*on_rows)(void *context, struct table *rows, struct error *err);
	/* The source has caught up with the present, or has ended. */
	int (*on_tick)(void *context, const struct model *model, struct error *err);
	/* Asked between batches. If true, on_snapshot takes each job's result for the window so
	 * far. */
	bool (*wants_snapshot)(void *context);
	int (*on_snapshot)(void *context, const struct model *model, struct result *result,
			   struct error *err);
	/* The jobs' own results then count nothing, and so do not grow however long it runs. */
	bool takes_only_intervals;
};

/* One pass serves all the jobs. sink may be NULL. */
int analyses_run(struct source *source, struct job *jobs, size_t job_count,
		 const struct scope *scope, const struct progress_sink *sink, struct error *err);
