/* The table of trackers. */
#include "model/tracker.h"

extern const struct tracker mappings_tracker;
extern const struct tracker marks_tracker;
extern const struct tracker sockets_tracker;
extern const struct tracker block_tracker;
extern const struct tracker uring_tracker;

const struct tracker *const model_trackers[] = {
	&mappings_tracker, &marks_tracker, &sockets_tracker, &block_tracker, &uring_tracker, NULL,
};

_Static_assert(ARRAY_COUNT(model_trackers) - 1 <= MAX_TRACKERS, "model->watchers has no bit left");
