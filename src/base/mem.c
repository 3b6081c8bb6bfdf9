#include "base/mem.h"

#include <stdio.h>
#include <string.h>

static void (*exhausted)(void) = abort;

void mem_on_exhaustion(void (*handler)(void))
{
	exhausted = handler;
}

static void *checked(void *memory)
{
	if (!memory) {
		exhausted();
		abort();
	}
	return memory;
}

void *mem_alloc(size_t size_bytes)
{
	return mem_array(1, size_bytes);
}

void *mem_array(size_t count, size_t item_bytes)
{
	return checked(calloc(count ? count : 1, item_bytes ? item_bytes : 1));
}

void *mem_resize(void *items, size_t count, size_t item_bytes)
{
	return checked(reallocarray(items, count ? count : 1, item_bytes ? item_bytes : 1));
}

void *mem_copy(const void *data, size_t size_bytes)
{
	char *copy = checked(malloc(size_bytes + 1));

	if (size_bytes)
		memcpy(copy, data, size_bytes);
	copy[size_bytes] = '\0';
	return copy;
}

char *mem_string(const char *text)
{
	return mem_copy(text, strlen(text));
}

char *mem_vprintf(const char *format, va_list args)
{
	char *text;

	return checked(vasprintf(&text, format, args) < 0 ? NULL : text);
}

char *mem_printf(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	char *text = mem_vprintf(format, args);
	va_end(args);
	return text;
}
