/* A hash map from 64-bit keys to pointers. A zeroed one is empty. It does not own the values. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "bpf/shared_hash.h"

struct map_entry {
	uint64_t key;
	void *value; /* NULL in a free slot */
};

struct map {
	struct map_entry *entries;
	size_t capacity; /* zero or a power of two */
	size_t count;
};

static inline size_t map_home(const struct map *map, uint64_t key)
{
	return ((key ^ key >> 32) * GOLDEN_RATIO >> 32) & (map->capacity - 1);
}

/* Returns NULL if the key is absent. */
static inline void *map_get(const struct map *map, uint64_t key)
{
	if (!map->count)
		return NULL;
	size_t slot = map_home(map, key);

	while (map->entries[slot].value && map->entries[slot].key != key)
		slot = (slot + 1) & (map->capacity - 1);
	return map->entries[slot].value;
}

/* Adds or replaces. The value must not be NULL. */
void map_put(struct map *map, uint64_t key, void *value);
/* Returns the key's value, after adding a zeroed allocation of value_bytes if it had none. */
void *map_ensure(struct map *map, uint64_t key, size_t value_bytes)
	__attribute__((returns_nonnull));
/* Returns the value that the key had, or NULL. */
void *map_remove(struct map *map, uint64_t key);
/* Empties the map, passing each value to release unless that is NULL. */
void map_free(struct map *map, void (*release)(void *));

/* The first used entry after the given one (NULL to begin), or NULL at the end. */
struct map_entry *map_next(const struct map *map, struct map_entry *entry);

/* The loop must not add or remove keys. */
#define map_for_each(entry, map)                                                                   \
	for (struct map_entry * (entry) = map_next(map, NULL); (entry);                            \
	     (entry) = map_next(map, entry))
