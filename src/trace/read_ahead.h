/*
 * Runs a source on a thread of its own, ahead of whoever reads it. The reader gets the very
 * batches, warnings and errors that the source would have given it.
 */
#pragma once

#include "trace/source.h"

/*
 * Takes the source over, and closes it unless its close is NULL.
 * Its reads must not block for long. The thread starts once the reader has
 * been busy for half of a period of patience_ns, so a short file or a calm recording needs none.
 */
struct source *read_ahead(struct source *inner, uint64_t patience_ns) NEVER_NULL;
