/* Binary search in arrays that are sorted by address. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* How many of the items, each of which begins with a uint64_t address, are at or below address. */
static inline size_t count_up_to(const void *items, size_t count, size_t item_bytes,
				 uint64_t address)
{
	size_t low = 0;

	while (low < count) {
		size_t middle = low + (count - low) / 2;

		if (*(const uint64_t *)((const char *)items + middle * item_bytes) <= address)
			low = middle + 1;
		else
			count = middle;
	}
	return low;
}

/* Orders such items, for qsort(). */
static inline int compare_addresses(const void *left, const void *right)
{
	uint64_t a = *(const uint64_t *)left;
	uint64_t b = *(const uint64_t *)right;

	return (a > b) - (a < b);
}
