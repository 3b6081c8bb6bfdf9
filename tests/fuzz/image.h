/*
 * The input of the targets that read a process: the parts of its memory that hookline has read, and
 * what it set out from. capture_image.c writes one from a real process, so every pointer in it
 * leads somewhere.
 */
#pragma once

#include "runtimes/go/layout.h"
#include "runtimes/python/asyncio.h"
#include "runtimes/python/layout.h"
#include "runtimes/runtimes.h"

enum image_kind {
	IMAGE_MEMORY,	   /* the bytes at the address */
	IMAGE_V8,	   /* struct v8_layout */
	IMAGE_V8_CODE,	   /* an address in a stack */
	IMAGE_V8_BYTECODE, /* another, and the guesses at its function */
	IMAGE_GO,	   /* the bias; struct go_layout */
	IMAGE_GO_PAUSES,   /* the address of the statistics */
	IMAGE_ASYNCIO,	   /* the bias; struct image_asyncio */
	IMAGE_RUST_TYPE,   /* its id; struct image_type, its members, then the names of all */
	IMAGE_RUST_CELL,   /* a poll function; the id of its type */
	IMAGE_RUST_POLLED, /* likewise */
	IMAGE_TOKIO,	   /* the address of a CONTEXT; struct image_tokio */
	IMAGE_STACK_COUNT, /* how many stacks its tasks had; the hash of all that comes before */
};

/* Its bytes follow, padded to a multiple of 8. */
struct image_record {
	uint64_t address;
	uint32_t size_bytes;
	uint16_t kind;
	uint16_t hash; /* of those bytes */
};

struct image_asyncio {
	struct python_binary python;
	uint64_t weak_references, thread_tasks, task_node, task_coroutine;
};

/* A type's id is its index among the records of types. */
struct image_type {
	uint32_t size_bytes, tag_offset;
	uint16_t target, member_count;
	uint8_t kind, tag_bytes;
};

struct image_member {
	uint64_t tag;
	uint32_t offset;
	uint16_t type, has_tag;
};

struct image_tokio {
	uint64_t bias;
	uint64_t context_type;
};

/* Until image_close(), the process's memory is the image's. */
struct image {
	VEC(const struct image_record *) records;
	void *copy;
	struct runtime_process process;
	struct binary binary;
	struct strings warnings;
};

void image_open(struct image *image, const uint8_t *data, size_t size_bytes);
void image_close(struct image *image);

static inline uint16_t image_hash(const void *data, size_t size_bytes)
{
	return (uint16_t)hash_bytes(data, size_bytes);
}

/* NULL unless it has that size and is unchanged: the readers rely on the checks that made a layout.
 */
const void *image_layout(const struct image_record *record, size_t size_bytes);
