/* Reads from a Go process's own statistics for how long each collection stopped the world. */
#pragma once

#include "runtimes/runtime.h"

/* Set the first; the rest starts as zeros. */
struct go_collections {
	uint32_t gap_bytes;  /* statistics_gap_bytes of the program's layout */
	uint64_t statistics; /* the address of memstats.last_gc_unix, or 0 */
	uint32_t count;	     /* that have been told */
	uint64_t searched_ns;
};

/* Adds the collections that have ended since the last call, and not before since_ns. */
void go_read_pauses(struct runtime_process *process, struct go_collections *collections,
		    uint64_t since_ns, struct runtime_pauses *pauses);
/* The offset of the statistics in a copy of the runtime's variables, or SIZE_MAX. */
size_t go_find_statistics(const uint8_t *copy, size_t size_bytes, size_t gap_bytes);
