#include "trace/submerge.h"

enum { BATCH_EVENTS = 4096 };

struct submerge submerge_create(struct merge *into)
{
	return (struct submerge){.merge = merge_create(), .output = merge_add_lane(into, 0)};
}

void submerge_free(struct submerge *submerge)
{
	if (submerge->merge)
		merge_destroy(submerge->merge);
}

static void fill(struct batch *batch, struct merge *merge, uint64_t until_ns)
{
	struct event events[BATCH_EVENTS];

	batch_add_all(batch, events, merge_read(merge, until_ns, events, BATCH_EVENTS));
}

bool submerge_flush(struct submerge *submerge, size_t limit_bytes)
{
	uint64_t complete_ns = merge_complete_ns(submerge->merge);

	while (lane_backlog_bytes(submerge->output) < limit_bytes) {
		struct batch batch = {0};

		fill(&batch, submerge->merge, complete_ns);
		bool is_all = batch.events.count < BATCH_EVENTS;
		uint64_t poured_ns = is_all ? complete_ns : vec_last(&batch.events)->time_ns;

		lane_push(submerge->output, &batch);
		batch_free(&batch);
		lane_promise(submerge->output, poured_ns);
		if (is_all)
			return true;
	}
	return false;
}
