/*
 * Runs a source on a thread of its own, ahead of whoever reads it. The reader gets the very
 * batches, warnings and errors that the source would have given it.
 */
#pragma once

#include "trace/source.h"

/*
 * Takes the source over. Its reads must not block for long. The thread starts once reading has gone
 * on for patience_ns without coming to a tick, so a short file or a calm recording needs none.
 */
struct source *read_ahead(struct source *inner, uint64_t patience_ns) NEVER_NULL;
