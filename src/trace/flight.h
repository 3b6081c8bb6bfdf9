/* A flight recorder: keeps the chunks of the recent past in memory. */
#pragma once

#include "trace/writer.h"

struct held_chunk;

struct flight {
	struct chunk_sink sink;
	uint64_t keep_ns;
	uint64_t limit_bytes; /* the past is cut shorter to stay under it */
	uint64_t size_bytes;
	struct held_chunk *oldest; /* always a keyframe */
	struct held_chunk *newest;
	bool is_cut_short;
};

void flight_init(struct flight *flight, uint64_t keep_ns, uint64_t limit_bytes);
void flight_free(struct flight *flight);

/* When what it holds begins. */
uint64_t flight_start_ns(const struct flight *flight);
/* Hands a copy of every chunk to the sink. */
int flight_replay(const struct flight *flight, struct chunk_sink *sink, struct error *err);
