#include "base/spill.h"

#include <string.h>
#include <unistd.h>

#include "base/file.h"

enum { PAGE_ITEMS = 128, TAIL_ITEMS = 256 * PAGE_ITEMS };

struct spill_page {
	uint64_t first; /* the number of its first item, or 0 */
	uint8_t items[];
};

static void store_tail(struct spill *spill)
{
	struct error err;

	if (!spill->stored_count)
		spill->fd = file_open_temporary(&err);
	spill->has_failed = spill->fd < 0 ||
			    file_write_all(spill->fd, spill->tail.items, spill->tail.count) < 0;
	if (!spill->has_failed) {
		spill->stored_count = spill->count;
		spill->tail.count = 0;
	} else if (!spill->stored_count && spill->fd >= 0) {
		close(spill->fd);
	}
}

uint64_t spill_add(struct spill *spill, const void *item)
{
	if (spill->count - spill->stored_count == TAIL_ITEMS && !spill->has_failed)
		store_tail(spill);
	bytes_add(&spill->tail, item, spill->item_bytes);
	return ++spill->count;
}

static const uint8_t *find_stored(struct spill *spill, uint64_t index)
{
	size_t page_bytes = PAGE_ITEMS * spill->item_bytes;
	uint64_t first = index - index % PAGE_ITEMS;
	struct spill_page **slot = &spill->pages[index / PAGE_ITEMS % SPILL_CACHED_PAGES];

	if (!*slot)
		*slot = mem_alloc(sizeof(**slot) + page_bytes);
	struct spill_page *page = *slot;

	if (page->first != first + 1) {
		page->first = 0;
		if (pread(spill->fd, page->items, page_bytes, (off_t)(first * spill->item_bytes)) !=
		    (ssize_t)page_bytes)
			return NULL;
		page->first = first + 1;
	}
	return page->items + (index - first) * spill->item_bytes;
}

bool spill_get(struct spill *spill, uint64_t number, void *item)
{
	const uint8_t *found = NULL;

	if (number > spill->stored_count)
		found = spill->tail.items + (number - 1 - spill->stored_count) * spill->item_bytes;
	else if (number)
		found = find_stored(spill, number - 1);
	if (found)
		memcpy(item, found, spill->item_bytes);
	else
		memset(item, 0, spill->item_bytes);
	return found;
}

void spill_free(struct spill *spill)
{
	if (spill->stored_count)
		close(spill->fd);
	for (size_t i = 0; i < SPILL_CACHED_PAGES; i++)
		free(spill->pages[i]);
	vec_free(&spill->tail);
	*spill = (struct spill){.item_bytes = spill->item_bytes};
}
