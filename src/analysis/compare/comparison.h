/* What differs between two sets of runs, and which of that is more than noise. See compare.md. */
#pragma once

#include "analysis/compare/run_summary.h"

enum { BEFORE, AFTER, SIDES };

struct comparison_side {
	char *label;
	VEC(struct run_summary *) runs;
	uint64_t requests; /* of each run, where the user knows; else 0 */
};

enum request_source { REQUESTS_NONE, REQUESTS_GIVEN, REQUESTS_MARKED, REQUESTS_INFERRED };

enum polarity { NEITHER_IS_WORSE, MORE_IS_WORSE, LESS_IS_WORSE };

/* What amounts are divided by: requests if they are known, else runs of a whole command, else time.
 */
enum basis { PER_SECOND, PER_RUN, PER_REQUEST, BASES };

struct metric_change {
	enum section section;
	const char *name;
	const struct stack *stack; /* in the sections of stacks */
	enum cell_type unit;	   /* CELL_NS, CELL_COUNT or CELL_BYTES */
	enum polarity direction;
	double values[SIDES];
	double margin; /* a smaller difference may be noise */
	double least;  /* a smaller one does not matter */
	bool is_significant;
};

/* It points into the sides' summaries. */
struct comparison {
	const struct comparison_side *sides;
	enum basis basis;
	enum request_source requests;
	enum request_source latencies; /* where p50 and p99 come from */
	/* Every metric of either side: by section, the totals in a fixed order, others largest
	 * first. */
	VEC(struct metric_change) changes;
	struct strings warnings;
};

/* Each side has a run at least. */
void comparison_make(struct comparison *comparison, const struct comparison_side sides[SIDES]);
void comparison_free(struct comparison *comparison);

/* The difference, without its sign. */
double change_size(const struct metric_change *change);
/* The size that it must exceed to be significant. */
double change_noise(const struct metric_change *change);
/* Whether either side is large enough for that. */
bool change_can_matter(const struct metric_change *change);
/* after / before - 1, which is infinite for something new. */
double change_ratio(const struct metric_change *change);
/* The totals that are significantly worse, by over this share. Returns the worst, or NULL. */
const struct metric_change *comparison_regression(const struct comparison *comparison,
						  double share);

struct metric_changes {
	const struct metric_change **items;
	size_t count;
	size_t capacity;
};

/* The largest few differences that are not significant, largest first. The caller frees the list.
 */
struct metric_changes comparison_doubtful(const struct comparison *comparison);

/* Text shows only the significant details, unless shows_all. */
struct result *comparison_report(const struct comparison *comparison, bool shows_all) NEVER_NULL;
/* As in JSON: "cpu_ns", "calls.read". The caller frees it. */
char *change_metric(const struct metric_change *change) NEVER_NULL;
