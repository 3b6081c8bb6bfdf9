/*
 * An array that only grows, and keeps all but its newest items in a temporary file. If no such
 * file can be written, it keeps them in memory. Set item_bytes in a zeroed one to begin.
 */
#pragma once

#include "base/vec.h"

enum { SPILL_CACHED_PAGES = 256 };

struct spill {
	size_t item_bytes;
	uint64_t count;
	/* Its own. */
	uint64_t stored_count;
	struct bytes tail;
	int fd; /* open once something is stored */
	bool has_failed;
	struct spill_page *pages[SPILL_CACHED_PAGES];
};

/* Returns the item's number. They begin at 1, so that 0 can mean none. */
uint64_t spill_add(struct spill *spill, const void *item);
/* Copies an item. For number 0, or if the file cannot be read, zeroes it and returns false. */
bool spill_get(struct spill *spill, uint64_t number, void *item);
void spill_free(struct spill *spill);
