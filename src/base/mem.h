/* Allocation that never returns NULL. Everything returned here is released with free(). */
#pragma once

#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>

#include "base/error.h"

#define ARRAY_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define NEVER_NULL __attribute__((returns_nonnull, warn_unused_result))

/* The handler runs when memory is exhausted and must not return. The default aborts. */
void mem_on_exhaustion(void (*handler)(void));

/* Zeroed. */
void *mem_alloc(size_t size_bytes) NEVER_NULL;
void *mem_array(size_t count, size_t item_bytes) NEVER_NULL;
/* What is added is not zeroed. */
void *mem_resize(void *items, size_t count, size_t item_bytes) NEVER_NULL;
/* The copy is followed by a NUL. */
void *mem_copy(const void *data, size_t size_bytes) NEVER_NULL;
char *mem_string(const char *text) NEVER_NULL;
char *mem_printf(const char *format, ...) PRINTF_LIKE(1) NEVER_NULL;
char *mem_vprintf(const char *format, va_list args) __attribute__((format(printf, 1, 0)))
NEVER_NULL;
