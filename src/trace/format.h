/* The framing of a .hlt file (docs/development/format.md). All integers are little-endian. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/dict.h"

#define FILE_MAGIC "\x89HLT\r\n\x1a\n"
#define CHUNK_MAGIC "\xc1HLC"

enum { FORMAT_VERSION = 1 };
enum { CHUNK_MAX_EVENTS = 65535, CHUNK_MAX_BYTES = 16 << 20 };

struct file_header {
	char magic[8];
	uint32_t version;
	uint32_t checksum; /* of start_ns */
	uint64_t start_ns; /* if later than the recording's start, the trace begins here */
};

enum chunk_type {
	CHUNK_EVENTS = 1,
	CHUNK_KEYFRAME = 2,
	CHUNK_KEYFRAME_MORE = 3, /* the rest of a keyframe that is too large for one chunk */
	CHUNK_INDEX = 4,	 /* struct index_entry for each keyframe, then its own offset */
};

struct chunk_header {
	char magic[4];
	uint32_t type;
	uint32_t body_bytes;
	uint32_t event_count;
	uint64_t events_before; /* in the recording, keyframes aside */
	uint64_t start_ns;
	uint64_t end_ns; /* the trace is complete up to here */
	uint32_t body_checksum;
	uint32_t checksum; /* of the fields above */
};

struct index_entry {
	uint64_t time_ns;
	uint64_t offset;
};

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "structs are stored as they are");

static inline uint32_t checksum(const void *data, size_t size_bytes)
{
	return (uint32_t)hash_bytes(data, size_bytes);
}

static inline uint32_t chunk_header_checksum(const struct chunk_header *header)
{
	return checksum(header, offsetof(struct chunk_header, checksum));
}

/*
 * The columns of a chunk's body. An event without its time is a shape; each distinct one is spelled
 * once in a chunk, and is a number from then on.
 */
enum chunk_column {
	COLUMN_SHAPE_LOW,
	COLUMN_SHAPE_HIGH,
	COLUMN_TIME_LOW,
	COLUMN_TIME_HIGH,
	COLUMN_LONG_TIMES,
	COLUMN_NEW_SHAPES,
	COLUMN_PAYLOADS,
	CHUNK_COLUMNS,
};

enum { SHAPE_NEW = 0, TIME_LONG = 0xffff };

/*
 * A socket's exchanges count up, so each message would be a new shape. Its exchange is therefore
 * stored as the change from the chunk's last message whose socket has the same slot.
 */
enum { EXCHANGE_SLOTS = 4096 };

static inline size_t exchange_slot(uint64_t socket_id)
{
	return socket_id >> 1 & (EXCHANGE_SLOTS - 1);
}

struct column_header {
	uint32_t size_bytes;
	uint32_t stored_bytes; /* equal if it is stored as it is; otherwise it is a zstd frame */
};
