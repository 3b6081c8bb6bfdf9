/* The table of trackers. */
#include "model/tracker.h"

extern const struct tracker mappings_tracker;
extern const struct tracker marks_tracker;

const struct tracker *const model_trackers[] = {
	&mappings_tracker,
	&marks_tracker,
	NULL,
};
