#include "base/map.h"

#include "base/mem.h"

static struct map_entry *find_slot(const struct map *map, uint64_t key)
{
	size_t slot = map_home(map, key);

	while (map->entries[slot].value && map->entries[slot].key != key)
		slot = (slot + 1) & (map->capacity - 1);
	return &map->entries[slot];
}

static void grow(struct map *map)
{
	struct map old = *map;

	map->capacity = old.capacity ? old.capacity * 2 : 8;
	map->entries = mem_array(map->capacity, sizeof(*map->entries));
	map_for_each(entry, &old)
		*find_slot(map, entry->key) = *entry;
	free(old.entries);
}

void map_put(struct map *map, uint64_t key, void *value)
{
	if (map->count * 2 >= map->capacity)
		grow(map);
	struct map_entry *entry = find_slot(map, key);

	map->count += !entry->value;
	*entry = (struct map_entry){.key = key, .value = value};
}

void *map_ensure(struct map *map, uint64_t key, size_t value_bytes)
{
	void *value = map_get(map, key);

	if (!value) {
		value = mem_alloc(value_bytes);
		map_put(map, key, value);
	}
	return value;
}

void *map_remove(struct map *map, uint64_t key)
{
	if (!map->count)
		return NULL;
	size_t mask = map->capacity - 1;
	size_t hole = (size_t)(find_slot(map, key) - map->entries);
	void *value = map->entries[hole].value;

	if (!value)
		return NULL;
	/* Pull later entries back over the hole, so that no search stops short of them. */
	for (size_t slot = (hole + 1) & mask; map->entries[slot].value; slot = (slot + 1) & mask) {
		size_t home = map_home(map, map->entries[slot].key);

		if (((slot - home) & mask) >= ((slot - hole) & mask)) {
			map->entries[hole] = map->entries[slot];
			hole = slot;
		}
	}
	map->entries[hole].value = NULL;
	map->count--;
	return value;
}

void map_free(struct map *map, void (*release)(void *))
{
	if (release)
		map_for_each(entry, map)
			release(entry->value);
	free(map->entries);
	*map = (struct map){0};
}

struct map_entry *map_next(const struct map *map, struct map_entry *entry)
{
	for (size_t slot = entry ? (size_t)(entry - map->entries) + 1 : 0; slot < map->capacity;
	     slot++)
		if (map->entries[slot].value)
			return &map->entries[slot];
	return NULL;
}
