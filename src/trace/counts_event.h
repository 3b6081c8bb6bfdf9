/* Reading an EVENT_COUNTS, whose payload ends after its last counter. */
#pragma once

#include <math.h>
#include <string.h>

#include "base/units.h"
#include "trace/event.h"

static inline struct counts_record counts_of_event(const struct event *event)
{
	struct counts_record record = {0};

	memcpy(&record, event->payload, min_u64(event->payload_bytes, sizeof(record)));
	return record;
}

/* For a reading that crosses a window's edge: keeps the part that this much of its time has. */
static inline void counts_cut(struct counts_record *record, uint64_t duration_ns)
{
	if (duration_ns >= record->duration_ns)
		return;
	double part = ratio(duration_ns, record->duration_ns);

	record->duration_ns = duration_ns;
	for (size_t i = 0; i < MAX_COUNTERS; i++) {
		struct count *count = &record->counts[i];

		count->count = (uint64_t)round((double)count->count * part);
		count->running_ns = (uint64_t)round((double)count->running_ns * part);
	}
}
