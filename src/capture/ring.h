/* The reading end of one CPU's ring. bpf/shared.h describes the records. */
#pragma once

#include "trace/batch.h"

struct ring {
	struct cpu_page *page;
	uint64_t mask;
	uint64_t tail;
	uint64_t time_ns; /* no record still to be read is much older than this */
	uint16_t cpu;
};

/* Moves up to limit committed records into the batch. Returns whether the ring is now empty. */
bool ring_read(struct ring *ring, struct batch *batch, size_t limit);

/* Decodes records that did not come through a ring, all of them later than since_ns. */
void ring_decode_all(const struct bytes *records, uint64_t since_ns, struct batch *batch);
