/* Growable arrays of any type. A zeroed one is empty; growing moves the items. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/mem.h"

#define VEC(type)                                                                                  \
	struct {                                                                                   \
		type *items;                                                                       \
		size_t count;                                                                      \
		size_t capacity;                                                                   \
	}

/* Makes room for at least wanted items in all. */
#define vec_reserve(vec, wanted)                                                                   \
	((wanted) > (vec)->capacity                                                                \
		 ? (void)((vec)->items = vec_grow((vec)->items, &(vec)->capacity, (wanted),        \
						  sizeof(__typeof__(*(vec)->items))))              \
		 : (void)0)

/* Appends a value, which may be a compound literal but must not read the vector. */
#define vec_push(vec, ...)                                                                         \
	(vec_reserve(vec, (vec)->count + 1), (void)((vec)->items[(vec)->count++] = (__VA_ARGS__)))

/* A pointer to the item at index, after extending the vector with zeroed items if it is short. */
#define vec_slot(vec, index)                                                                       \
	((index) >= (vec)->count                                                                   \
		 ? (void)((vec)->items = vec_extend((vec)->items, &(vec)->count, &(vec)->capacity, \
						    (size_t)(index) + 1,                           \
						    sizeof(__typeof__(*(vec)->items))))            \
		 : (void)0,                                                                        \
	 &(vec)->items[index])

#define vec_last(vec) (&(vec)->items[(vec)->count - 1])

/* Declares item as a pointer to each item in turn. */
#define vec_for_each(item, vec)                                                                    \
	for (__typeof__(*(vec)->items) *(item) = (vec)->items;                                     \
	     (item) && (item) < (vec)->items + (vec)->count; (item)++)

#define vec_sort(vec, compare)                                                                     \
	((vec)->count                                                                              \
		 ? qsort((vec)->items, (vec)->count, sizeof(__typeof__(*(vec)->items)), compare)   \
		 : (void)0)

#define vec_free(vec) (free((vec)->items), (vec)->items = NULL, (vec)->count = (vec)->capacity = 0)

/* -1, 0 or 1, for comparison functions. */
#define ORDER(left, right) (((left) > (right)) - ((left) < (right)))

void *vec_grow(void *items, size_t *capacity, size_t wanted, size_t item_bytes) NEVER_NULL;
void *vec_extend(void *items, size_t *count, size_t *capacity, size_t wanted, size_t item_bytes)
	NEVER_NULL;

/* A list of strings that it owns. */
struct strings {
	char **items;
	size_t count;
	size_t capacity;
};

void strings_add(struct strings *strings, const char *format, ...) PRINTF_LIKE(2);
void strings_add_all(struct strings *strings, const struct strings *more);
bool strings_contain(const struct strings *strings, const char *text);
/* The caller frees the result. */
char *strings_join(const struct strings *strings, const char *separator) NEVER_NULL;
void strings_free(struct strings *strings);

/* A run of bytes that it owns. Release it with vec_free(). */
struct bytes {
	uint8_t *items;
	size_t count;
	size_t capacity;
};

void bytes_add(struct bytes *bytes, const void *data, size_t size_bytes);
/* Appends text, and keeps a NUL after it that count does not include. */
void bytes_printf(struct bytes *bytes, const char *format, ...) PRINTF_LIKE(2);
