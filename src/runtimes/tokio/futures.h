/* Follows a task's future through its awaits and combinators, to what it waits for. */
#pragma once

#include "runtimes/tokio/values.h"

/* Appends the frames, innermost first. */
struct parked_record tokio_follow_future(struct rust_reader *reader, struct rust_value future,
					 struct bytes *packed);
