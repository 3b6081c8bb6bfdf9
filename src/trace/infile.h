/* A .hlt file or pipe being read: checks its header, and finds the chunks that are intact. */
#pragma once

#include "base/vec.h"
#include "trace/format.h"

struct infile {
	int fd;
	char *name;
	bool can_seek;
	uint64_t start_ns;	/* from the header, or 0 */
	uint64_t skipped_bytes; /* in all, between intact chunks */
	struct bytes buffer;
	size_t used;
};

/* Takes the descriptor. Fails, and closes it, if it is empty, foreign or of a newer format. */
int infile_open(struct infile *file, int fd, const char *name, struct error *err);
void infile_close(struct infile *file);

/* Returns 1 with a body that lasts until the next call, 0 at the end, -1 if reading fails. */
int infile_next(struct infile *file, struct chunk_header *header, const uint8_t **body,
		struct error *err);

struct keyframes {
	struct index_entry *items;
	size_t count;
	size_t capacity;
};

/* Adds those in the file's index, if it has one. Reading can then go on only after a seek. */
void infile_list_keyframes(struct infile *file, struct keyframes *keyframes);
/* Goes to the last keyframe before time_ns, or without an index to the beginning. */
int infile_seek(struct infile *file, uint64_t time_ns, struct error *err);
