#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

__attribute__((format(printf, 3, 0))) static void fill(struct error *err, int code,
						       const char *format, va_list args)
{
	struct error fresh = {.code = abs(code)};

	vsnprintf(fresh.message, sizeof(fresh.message), format, args);
	if (code) {
		size_t used = strlen(fresh.message);

		snprintf(fresh.message + used, sizeof(fresh.message) - used, ": %s",
			 strerror(fresh.code == KERNEL_ENOTSUPP ? EOPNOTSUPP : fresh.code));
	}
	*err = fresh;
}

int error_set(struct error *err, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	fill(err, 0, format, args);
	va_end(args);
	return -1;
}

int error_usage(struct error *err, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	fill(err, 0, format, args);
	va_end(args);
	err->is_usage = true;
	return -1;
}

int error_system(struct error *err, int code, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	fill(err, code, format, args);
	va_end(args);
	return -1;
}

int error_hint(struct error *err, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(err->hint, sizeof(err->hint), format, args);
	va_end(args);
	return -1;
}
