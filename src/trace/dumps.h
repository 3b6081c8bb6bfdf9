/*
 * The files that one flight recorder has written, kept within caps. The newest has the path, and
 * earlier ones a number after it. No other file is ever removed.
 */
#pragma once

#include <sys/types.h>

#include "trace/flight.h"

struct dump {
	char *path;
	uint64_t size_bytes;
	ino_t inode;
	void *note; /* the owner's; it is freed with the dump */
};

struct dumps {
	const char *path;
	uint64_t max_files; /* 0: no cap */
	uint64_t max_bytes;
	VEC(struct dump) kept; /* oldest first; the newest is last */
	unsigned written;
	uint64_t removed;
};

/* What a dump takes beyond the memory that the flight holds. */
enum { DUMP_FRAME_BYTES = 1024 };

/* The file takes its name only when it is whole, so whoever waits for it can read it. */
int dumps_write(struct dumps *dumps, const struct flight *flight, struct error *err);
void dumps_free(struct dumps *dumps);
