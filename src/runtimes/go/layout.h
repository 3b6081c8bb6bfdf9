/* Tells from its binary where a Go program keeps its goroutines. */
#pragma once

#include "symbols/binary.h"

/* Offsets in runtime.g. Those that are the same in every version are constants. */
enum { G_STACK_LOW = 0, G_STACK_HIGH = 8, G_PC = 64, G_SELF = 72, G_BYTES = 160 };

struct go_layout {
	uint32_t g_frame_pointer;
	uint16_t g_status;
	uint16_t statistics_gap_bytes; /* in runtime.mstats, before last_gc_nanotime */
	/* As linked. */
	uint64_t allgs;
	uint64_t gopark;
	uint64_t gopark_bytes;
};

/* Reading the symbols can take a while. */
int go_find_layout(struct binary *binary, struct go_layout *layout, struct error *err);
/* Fills the offsets from the content of .go.buildinfo. */
int go_read_version(struct section_bytes build_info, struct go_layout *layout, struct error *err);
/* The variable that x86-64 code at that address loads as a slice, or 0. */
uint64_t go_find_slice(const uint8_t *code, size_t size_bytes, uint64_t address);
