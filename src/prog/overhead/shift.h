/* Differences between noisy measurements, with intervals that assume no distribution. */
#pragma once

#include "prog/overhead/operation.h"

enum { CONFIDENCE_PERCENT = 99, MIN_ROUNDS = 8 /* fewer cannot reach that confidence */ };

struct shift {
	int64_t value, low, high;
	bool has_interval;
};

/* The nearest-rank percentile. It reorders the values, of which there must be one at least. */
uint64_t times_percentile(uint64_t *values, size_t count, double percent);

/* The median of after[i] - before[i], with the sign test's interval. */
struct shift shift_paired(const struct times *before, const struct times *after);
/* For sides that were measured apart: the Hodges-Lehmann shift, with Mann-Whitney's interval. */
struct shift shift_unpaired(const struct times *before, const struct times *after);

/* Whether the interval excludes zero, and the difference is at least least_size. */
bool shift_is_significant(struct shift shift, double least_size);
