#include "base/hist.h"

#include <math.h>

#include "base/mem.h"
#include "base/units.h"

static uint64_t step_width(unsigned row)
{
	return row ? 1ULL << (row - 1) : 1;
}

static uint64_t step_low(unsigned row, unsigned step)
{
	return row ? (HIST_STEPS + step) * step_width(row) : step;
}

__attribute__((noinline)) static uint64_t *add_row(struct hist *hist, unsigned row)
{
	if (row >= hist->row_count) {
		hist->rows = mem_resize(hist->rows, row + 1, sizeof(*hist->rows));
		while (hist->row_count <= row)
			hist->rows[hist->row_count++] = NULL;
	}
	hist->rows[row] = mem_array(HIST_STEPS, sizeof(uint64_t));
	return hist->rows[row];
}

static uint64_t *row_of(struct hist *hist, unsigned row)
{
	return row < hist->row_count && hist->rows[row] ? hist->rows[row] : add_row(hist, row);
}

static void widen(struct hist *hist, uint64_t min, uint64_t max)
{
	if (!hist->count || min < hist->min)
		hist->min = min;
	if (max > hist->max)
		hist->max = max;
}

void hist_add_many(struct hist *hist, uint64_t value, uint64_t count)
{
	if (!count)
		return;
	unsigned row = bit_length(value >> HIST_STEP_BITS);

	row_of(hist, row)[(row ? value >> (row - 1) : value) % HIST_STEPS] += count;
	widen(hist, value, value);
	hist->count += count;
	hist->total += value * count;
}

void hist_add(struct hist *hist, uint64_t value)
{
	hist_add_many(hist, value, 1);
}

void hist_merge_many(struct hist *hist, const struct hist *more, uint64_t times)
{
	if (!more->count)
		return;
	for (unsigned row = 0; row < more->row_count; row++)
		for (unsigned step = 0; more->rows[row] && step < HIST_STEPS; step++)
			row_of(hist, row)[step] += times * more->rows[row][step];
	widen(hist, more->min, more->max);
	hist->count += times * more->count;
	hist->total += times * more->total;
}

void hist_merge(struct hist *hist, const struct hist *more)
{
	hist_merge_many(hist, more, 1);
}

/* The value that stands for all those counted in a step. */
static uint64_t step_middle(const struct hist *hist, unsigned row, unsigned step)
{
	uint64_t value = step_low(row, step) + step_width(row) / 2;

	if (value < hist->min)
		return hist->min;
	return value > hist->max ? hist->max : value;
}

uint64_t hist_percentile(const struct hist *hist, double percent)
{
	uint64_t rank = (uint64_t)ceil(percent * (double)hist->count / 100);
	uint64_t seen = 0;

	if (rank >= hist->count)
		return hist->max;
	if (rank <= 1)
		return hist->min;
	for (unsigned row = 0; row < hist->row_count; row++) {
		for (unsigned step = 0; hist->rows[row] && step < HIST_STEPS; step++) {
			seen += hist->rows[row][step];
			if (seen >= rank)
				return step_middle(hist, row, step);
		}
	}
	return hist->max;
}

uint64_t hist_count_up_to(const struct hist *hist, uint64_t most)
{
	uint64_t count = 0;

	for (unsigned row = 0; row < hist->row_count; row++)
		for (unsigned step = 0; hist->rows[row] && step < HIST_STEPS; step++)
			if (step_low(row, step) + step_width(row) / 2 <= most)
				count += hist->rows[row][step];
	return count;
}

uint64_t hist_mean(const struct hist *hist)
{
	return hist->count ? hist->total / hist->count : 0;
}

unsigned hist_buckets(const struct hist *hist, uint64_t unit,
		      struct hist_bucket buckets[HIST_MAX_BUCKETS])
{
	if (!hist->count)
		return 0;
	unsigned first = bit_length(hist->min / unit);
	unsigned last = bit_length(hist->max / unit);

	for (unsigned bits = first; bits <= last; bits++)
		buckets[bits - first] = (struct hist_bucket){
			.low = bits < 64 ? (1ULL << bits) / 2 : 1ULL << 63,
			.high = bits < 64 ? 1ULL << bits : UINT64_MAX,
		};
	for (unsigned row = 0; row < hist->row_count; row++)
		for (unsigned step = 0; hist->rows[row] && step < HIST_STEPS; step++)
			buckets[bit_length(step_middle(hist, row, step) / unit) - first].count +=
				hist->rows[row][step];
	return last - first + 1;
}

void hist_free(struct hist *hist)
{
	for (unsigned row = 0; row < hist->row_count; row++)
		free(hist->rows[row]);
	free(hist->rows);
	*hist = (struct hist){0};
}
