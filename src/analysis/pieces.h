/*
 * Reads a large file in pieces, a thread for each, for an analysis that can merge its states.
 * The caller reads the last piece itself, and the others' states are then merged into its own.
 */
#pragma once

#include "analysis/run.h"

/* A piece is read from this long before it begins, to learn what no keyframe restates. */
#define PIECE_LEAD_NS (200 * NS_PER_MS)

struct pieces;

/* Starts on all but the last piece of the window. Returns NULL if it is to be read as one. */
struct pieces *pieces_start(const struct job *job, const struct trace_info *info, uint64_t start_ns,
			    uint64_t end_ns);
/* Returns the model for the last piece, which the caller owns. */
struct model *pieces_last_model(struct pieces *pieces) NEVER_NULL;
/*
 * Waits for the threads and frees pieces. Unless state is NULL, merges their work into the last
 * piece's state and model. Returns false, with nothing merged, if a piece had any trouble.
 */
bool pieces_finish(struct pieces *pieces, void *state);
