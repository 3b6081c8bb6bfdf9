#include "base/dict.h"

#include <stdalign.h>
#include <string.h>
#include <xxhash.h>

uint64_t hash_bytes(const void *data, size_t size_bytes)
{
	return XXH3_64bits(data, size_bytes);
}

static struct dict_entry *search(struct dict_entry *entry, const void *key, size_t key_bytes)
{
	while (entry && (entry->key_bytes != key_bytes ||
			 (key_bytes && memcmp(entry->key, key, key_bytes) != 0)))
		entry = entry->same_hash;
	return entry;
}

struct dict_entry *dict_find(const struct dict *dict, const void *key, size_t key_bytes)
{
	return search(map_get(&dict->by_hash, hash_bytes(key, key_bytes)), key, key_bytes);
}

static size_t aligned(size_t size_bytes)
{
	return (size_bytes + alignof(max_align_t) - 1) & ~(alignof(max_align_t) - 1);
}

struct dict_entry *dict_ensure(struct dict *dict, const void *key, size_t key_bytes,
			       size_t value_bytes)
{
	uint64_t hash = hash_bytes(key, key_bytes);
	struct dict_entry *first = map_get(&dict->by_hash, hash);
	struct dict_entry *entry = search(first, key, key_bytes);

	if (entry)
		return entry;
	size_t value_offset = aligned(sizeof(*entry));
	size_t key_offset = value_offset + aligned(value_bytes);

	entry = mem_alloc(key_offset + key_bytes + 1);
	if (key_bytes)
		memcpy((char *)entry + key_offset, key, key_bytes);
	entry->key = (char *)entry + key_offset;
	entry->key_bytes = key_bytes;
	entry->value = (char *)entry + value_offset;
	entry->index = (uint32_t)dict->entries.count;
	entry->same_hash = first;
	map_put(&dict->by_hash, hash, entry);
	vec_push(&dict->entries, entry);
	return entry;
}

const char *dict_intern(struct dict *dict, const char *text)
{
	return dict_ensure(dict, text, strlen(text), 0)->key;
}

void dict_free(struct dict *dict, void (*release)(void *))
{
	vec_for_each(entry, &dict->entries) {
		if (release)
			release((*entry)->value);
		free(*entry);
	}
	vec_free(&dict->entries);
	map_free(&dict->by_hash, NULL);
}
