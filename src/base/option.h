/* Command-line options as data, so that parsing and help come from one description. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/vec.h"

/* Each names the type of the field that it fills. */
enum option_type {
	OPTION_FLAG,	 /* bool */
	OPTION_TEXT,	 /* const char *, pointing into argv */
	OPTION_TEXTS,	 /* struct strings; the option repeats */
	OPTION_WORDS,	 /* the same, and it takes every word up to the next option */
	OPTION_COUNT,	 /* uint64_t */
	OPTION_DURATION, /* uint64_t nanoseconds */
	OPTION_SIZE,	 /* uint64_t bytes */
	OPTION_IDS,	 /* struct ids; comma-separated, and the option repeats */
	OPTION_PIDS,	 /* the same, where a process may be given by its name */
	OPTION_PID,	 /* uint64_t: one process, by id or name */
};

/* A list of these ends with a zeroed one. */
struct option_spec {
	const char *name;
	char letter;	   /* or 0 */
	const char *value; /* its placeholder in help, such as "FILE"; NULL for a flag */
	enum option_type type;
	size_t offset; /* of the field in its struct */
	const char *help;
	const char *initial; /* the default, as the user would type it, or NULL */
	bool is_positive;    /* refuses zero */
	const char *choices; /* the values that a shell offers, with spaces between, or NULL */
};

struct ids {
	uint32_t *items;
	size_t count;
	size_t capacity;
};
