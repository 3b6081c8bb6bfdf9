/*
 * Reads the resident memory of the processes that have lately had page faults sampled, or
 * with --light anything.
 */
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/units.h"
#include "record/collectors/collector.h"
#include "trace/stack_event.h"

#define READ_EVERY_NS (100 * NS_PER_MS)
#define READ_FOR_NS (10 * NS_PER_S)

struct residents {
	struct lane *lane;
	struct map faulted_ns; /* by pid */
	uint64_t read_ns;
};

static int configure(struct live *live, void *state, struct error *err)
{
	((struct residents *)state)->lane = merge_add_lane(live->merge, UINT64_MAX);
	return 0;
}

/* Files and shared memory are left out: they are caches, or were sized on purpose. 0 if it has
 * gone. */
static uint64_t anonymous_bytes(pid_t pid)
{
	char path[32], line[128], *rest;

	snprintf(path, sizeof(path), "/proc/%d/statm", pid);
	if (!file_read_line(path, line, sizeof(line)))
		return 0;
	(void)!strtoull(line, &rest, 10);
	uint64_t resident = strtoull(rest, &rest, 10);

	return (resident - min_u64(resident, strtoull(rest, NULL, 10))) * (uint64_t)getpagesize();
}

static void read_all(struct residents *residents, uint64_t time_ns)
{
	struct batch batch = {0};

	residents->read_ns = time_ns;
	map_for_each(entry, &residents->faulted_ns)
		batch_add(&batch, &(struct event){.time_ns = time_ns,
						  .kind = EVENT_RESIDENT,
						  .a = entry->key,
						  .b = anonymous_bytes((pid_t)entry->key)});
	vec_for_each(event, &batch.events)
		if (!event->b ||
		    *(const uint64_t *)map_get(&residents->faulted_ns, event->a) + READ_FOR_NS <
			    time_ns)
			free(map_remove(&residents->faulted_ns, event->a));
	lane_push(residents->lane, &batch);
}

static void poll(struct live *live, void *state)
{
	struct residents *residents = state;
	uint64_t now_ns = residents->faulted_ns.count ? clock_now_ns() : 0;

	if (now_ns >= residents->read_ns + READ_EVERY_NS && now_ns < live->session.end_ns)
		read_all(residents, now_ns);
}

static void end(struct live *live, void *state)
{
	read_all(state, live->end_ns);
}

static void on_raw_stack(struct live *live, void *state, const struct event *event)
{
	const struct raw_stack *stack = event->payload;

	if (stack->pid && (stack->cause == STACK_FAULT ||
			   (stack->cause == STACK_SAMPLE && live->settings->is_light)))
		*(uint64_t *)map_ensure(&((struct residents *)state)->faulted_ns, stack->pid,
					sizeof(uint64_t)) = event->time_ns;
	live_pass(live, event);
}

static void release(void *state)
{
	map_free(&((struct residents *)state)->faulted_ns, free);
}

const struct collector residents_collector = {
	.groups = EVENTS_MEMORY,
	.state_bytes = sizeof(struct residents),
	.configure = configure,
	.poll = poll,
	.end = end,
	.kinds = {EVENT_RAW_STACK},
	.on_event = on_raw_stack,
	.release = release,
};
