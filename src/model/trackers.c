/* The table of trackers. */
#include "model/tracker.h"

extern const struct tracker mappings_tracker;

const struct tracker *const model_trackers[] = {
	&mappings_tracker,
	NULL,
};
