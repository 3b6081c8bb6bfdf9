/* What the name of a future's type says: what it waits for, and what to call its frame. */
#pragma once

#include "runtimes/tokio/types.h"

/* Makes the type's notes on first use. */
const struct future_notes *future_notes(struct rust_types *types, struct rust_type *type);
