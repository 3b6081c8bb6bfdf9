/*
 * A dictionary keyed by any bytes. It owns a copy of each key and a zeroed value beside it, and
 * neither ever moves, so it also interns strings and stacks. A zeroed one is empty.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/map.h"
#include "base/vec.h"

struct dict_entry {
	const char *key; /* followed by a NUL, and aligned for any type */
	size_t key_bytes;
	void *value;
	uint32_t index; /* in the order of adding */
	struct dict_entry *same_hash;
};

struct dict {
	struct map by_hash;
	VEC(struct dict_entry *) entries; /* in the order of adding */
};

uint64_t hash_bytes(const void *data, size_t size_bytes);

/* Returns NULL if the key is absent. */
struct dict_entry *dict_find(const struct dict *dict, const void *key, size_t key_bytes);
/* Returns the key's entry, after adding one with a value of value_bytes if it had none. */
struct dict_entry *dict_ensure(struct dict *dict, const void *key, size_t key_bytes,
			       size_t value_bytes) __attribute__((returns_nonnull));
/* Returns the dictionary's one copy of the text. */
const char *dict_intern(struct dict *dict, const char *text) __attribute__((returns_nonnull));
/* Empties it. release, unless NULL, frees what each value points to, not the value. */
void dict_free(struct dict *dict, void (*release)(void *));
