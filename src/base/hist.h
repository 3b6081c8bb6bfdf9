/*
 * A histogram with an exact count, total, minimum and maximum, and percentiles within 1%.
 * A zeroed one is empty. It takes 512 bytes for each power of two that holds a value.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { HIST_STEP_BITS = 6, HIST_STEPS = 1 << HIST_STEP_BITS };

struct hist {
	uint64_t count;
	uint64_t total;
	uint64_t min;
	uint64_t max;
	/* Row 0 counts the values below HIST_STEPS; each later row, one power of two. */
	uint64_t **rows;
	unsigned row_count;
};

/* The values from low up to, but not including, high. */
struct hist_bucket {
	uint64_t low;
	uint64_t high;
	uint64_t count;
};

enum { HIST_MAX_BUCKETS = 65 };

void hist_add(struct hist *hist, uint64_t value);
void hist_add_many(struct hist *hist, uint64_t value, uint64_t count);
void hist_merge(struct hist *hist, const struct hist *more);
void hist_merge_many(struct hist *hist, const struct hist *more, uint64_t times);
/* The nearest-rank percentile, from 0 to 100. 0 for an empty histogram. */
uint64_t hist_percentile(const struct hist *hist, double percent);
/* How many values are no more than this, where the edge is within 1%. It never falls as more are
 * added. */
uint64_t hist_count_up_to(const struct hist *hist, uint64_t most);
uint64_t hist_mean(const struct hist *hist);
/*
 * Fills one bucket per power of two of the unit, from the minimum to the maximum, and returns how
 * many. The counts are exact where the unit is a power of two; otherwise the edges are within 1%.
 */
unsigned hist_buckets(const struct hist *hist, uint64_t unit,
		      struct hist_bucket buckets[HIST_MAX_BUCKETS]);
/* Leaves it empty. */
void hist_free(struct hist *hist);
