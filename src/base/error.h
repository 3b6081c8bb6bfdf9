/* What failed, why, and what to do about it. The caller owns the struct; only src/cli prints it. */
#pragma once

#include <stdbool.h>

#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

/* The kernel lets this one out, though the C library has no name for it. */
enum { KERNEL_ENOTSUPP = 524 };

struct error {
	char message[1024];
	char hint[1024]; /* the fix, or empty */
	int code;	 /* the errno behind it, or 0 */
	bool is_usage;	 /* the command line was wrong */
};

/* Each of these replaces the whole error and returns -1. The arguments may point into err. */
int error_set(struct error *err, const char *format, ...) PRINTF_LIKE(2);
int error_usage(struct error *err, const char *format, ...) PRINTF_LIKE(2);
/* Appends ": " and the text of code, an errno of either sign. */
int error_system(struct error *err, int code, const char *format, ...) PRINTF_LIKE(3);

/* Adds the fix to an error that is already set. Returns -1. */
int error_hint(struct error *err, const char *format, ...) PRINTF_LIKE(2);
