/* Anything that gives events in time order: the kernel, a file or an importer. */
#pragma once

#include <sys/types.h>

#include "base/vec.h"
#include "trace/event.h"

struct source {
	struct trace_info info;
	struct strings warnings; /* about the source itself; complete once it has ended */
	/*
	 * Points events at the next ones, which stay valid until the next call, and returns how
	 * many: 0 at the end, -1 on error. The time of the last event is the end of the trace.
	 */
	ssize_t (*read)(struct source *source, const struct event **events, struct error *err);
	/* Starts again from a point no later than time_ns. NULL if the source cannot. */
	int (*seek)(struct source *source, uint64_t time_ns, struct error *err);
	void (*close)(struct source *source);
};

/* How many of the events are no later than time_ns. */
static inline size_t events_until(const struct event *events, size_t count, uint64_t time_ns)
{
	size_t low = 0;

	if (!count || events[count - 1].time_ns <= time_ns)
		return count;
	while (low < count) {
		size_t middle = low + (count - low) / 2;

		if (events[middle].time_ns <= time_ns)
			low = middle + 1;
		else
			count = middle;
	}
	return low;
}
