#include "base/vec.h"

#include <string.h>

void *vec_grow(void *items, size_t *capacity, size_t wanted, size_t item_bytes)
{
	size_t doubled = *capacity ? *capacity * 2 : 4;

	*capacity = wanted > doubled ? wanted : doubled;
	return mem_resize(items, *capacity, item_bytes);
}

void *vec_extend(void *items, size_t *count, size_t *capacity, size_t wanted, size_t item_bytes)
{
	if (wanted > *capacity)
		items = vec_grow(items, capacity, wanted, item_bytes);
	memset((char *)items + *count * item_bytes, 0, (wanted - *count) * item_bytes);
	*count = wanted;
	return items;
}

void strings_add(struct strings *strings, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	char *text = mem_vprintf(format, args);
	va_end(args);
	vec_push(strings, text);
}

void strings_add_all(struct strings *strings, const struct strings *more)
{
	vec_for_each(text, more)
		strings_add(strings, "%s", *text);
}

bool strings_contain(const struct strings *strings, const char *text)
{
	vec_for_each(item, strings)
		if (strcmp(*item, text) == 0)
			return true;
	return false;
}

char *strings_join(const struct strings *strings, const char *separator)
{
	struct bytes joined = {0};

	for (size_t i = 0; i < strings->count; i++)
		bytes_printf(&joined, "%s%s", i ? separator : "", strings->items[i]);
	return joined.items ? (char *)joined.items : mem_string("");
}

void strings_free(struct strings *strings)
{
	vec_for_each(text, strings)
		free(*text);
	vec_free(strings);
}

void bytes_add(struct bytes *bytes, const void *data, size_t size_bytes)
{
	if (!size_bytes)
		return;
	vec_reserve(bytes, bytes->count + size_bytes);
	memcpy(bytes->items + bytes->count, data, size_bytes);
	bytes->count += size_bytes;
}

void bytes_printf(struct bytes *bytes, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	char *text = mem_vprintf(format, args);
	va_end(args);
	bytes_add(bytes, text, strlen(text) + 1);
	bytes->count--;
	free(text);
}
