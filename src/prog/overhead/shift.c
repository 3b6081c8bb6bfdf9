#include "prog/overhead/shift.h"

#include <math.h>

#include "base/units.h"

#define TAIL ((100 - CONFIDENCE_PERCENT) / 200.0)
#define TAIL_DEVIATIONS 2.576 /* of a normal distribution */

struct differences {
	int64_t *items;
	size_t count;
	size_t capacity;
};

static int compare_signed(const void *left, const void *right)
{
	return ORDER(*(const int64_t *)left, *(const int64_t *)right);
}

/* Hoare's selection, since sorting millions of times would take as long as measuring them. */
uint64_t times_percentile(uint64_t *values, size_t count, double percent)
{
	ptrdiff_t rank = (ptrdiff_t)max_u64((uint64_t)ceil((double)count * percent / 100), 1) - 1;

	for (ptrdiff_t first = 0, last = (ptrdiff_t)count - 1; first < last;) {
		uint64_t pivot = values[rank];
		ptrdiff_t up = first, down = last;

		while (up <= down) {
			while (values[up] < pivot)
				up++;
			while (values[down] > pivot)
				down--;
			if (up > down)
				break;
			uint64_t swapped = values[up];

			values[up++] = values[down];
			values[down--] = swapped;
		}
		first = down < rank ? up : first;
		last = up > rank ? down : last;
	}
	return values[rank];
}

/* The interval runs from the rank-th smallest to the rank-th largest. Rank 0: there is none. */
static struct shift summarize(struct differences *differences, size_t rank)
{
	struct shift shift = {0};
	size_t count = differences->count;

	vec_sort(differences, compare_signed);
	if (count)
		shift.value =
			(differences->items[(count - 1) / 2] + differences->items[count / 2]) / 2;
	if (count && rank)
		shift = (struct shift){.value = shift.value,
				       .low = differences->items[rank - 1],
				       .high = differences->items[count - rank],
				       .has_interval = true};
	vec_free(differences);
	return shift;
}

struct shift shift_paired(const struct times *before, const struct times *after)
{
	struct differences differences = {0};
	size_t count = min_u64(before->count, after->count), rank = 0;
	/* The chance that exactly, and at most, rank differences are below the median. */
	double exactly = pow(0.5, (double)count), at_most = exactly;

	for (size_t i = 0; i < count; i++)
		vec_push(&differences, (int64_t)(after->items[i] - before->items[i]));
	while (at_most <= TAIL && rank < count / 2) {
		exactly *= ratio(count - rank, rank + 1);
		at_most += exactly;
		rank++;
	}
	return summarize(&differences, rank);
}

struct shift shift_unpaired(const struct times *before, const struct times *after)
{
	struct differences differences = {0};

	vec_for_each(old, before)
		vec_for_each(new, after)
			vec_push(&differences, (int64_t)(*new - *old));
	double pairs = (double)differences.count;
	double deviation = sqrt(pairs * (double)(before->count + after->count + 1) / 12);

	return summarize(&differences, (size_t)fmax(0, pairs / 2 - TAIL_DEVIATIONS * deviation));
}

bool shift_is_significant(struct shift shift, double least_size)
{
	return shift.has_interval && (shift.low > 0 || shift.high < 0) &&
	       fabs((double)shift.value) >= least_size;
}
