/* Reading from a live source: merging, passing events through the collectors, and ending. */
#include <poll.h>
#include <string.h>
#include <sys/eventfd.h>

#include "base/thread.h"
#include "base/units.h"
#include "record/collectors/collector.h"
#include "trace/read_ahead.h"

/* A reader that is busy for half of this time leaves merging and the collectors to a thread. */
#define PATIENCE_NS (2 * NS_PER_S)
#define LEAST_PATIENCE_NS (50 * NS_PER_MS)

enum { TICK_MS = 100 };
/* A shorter one costs the reader more than a copy of it does. */
enum { LEAST_STRETCH_EVENTS = 32 };

void live_pass(struct live *live, const struct event *event)
{
	size_t stage = live->stage;

	for (size_t i = stage; live->is_claimed[event->kind] && i < live->collectors.count; i++) {
		const struct running_collector *running = &live->collectors.items[i];

		if (running->is_retired || !memchr(running->collector->kinds, event->kind,
						   sizeof(running->collector->kinds)))
			continue;
		live->stage = i + 1;
		running->collector->on_event(live, running->state, event);
		live->stage = stage;
		return;
	}
	if (event->time_ns <= live->end_ns)
		batch_add(&live->passed, event);
}

void live_pass_batch(struct live *live, const struct batch *batch)
{
	vec_for_each(event, &batch->events)
		live_pass(live, event);
}

void live_update_claims(struct live *live)
{
	memset(live->is_claimed, false, sizeof(live->is_claimed));
	vec_for_each(running, &live->collectors)
		for (const uint8_t *kind = running->collector->kinds; *kind; kind++)
			live->is_claimed[*kind] |= !running->is_retired;
}

void live_retire(struct live *live, const void *state)
{
	vec_for_each(running, &live->collectors)
		running->is_retired |= running->state == state;
	live_update_claims(live);
}

void live_detach(struct live *live)
{
	pthread_mutex_lock(&live->detach_lock);
	vec_for_each(running, &live->collectors)
		if (!live->is_detached && running->collector->before_detach)
			running->collector->before_detach(live);
	live->is_detached = true;
	attachments_close(&live->programs.attachments);
	attachments_close(&live->programs.detail_attachments);
	pthread_mutex_unlock(&live->detach_lock);
}

static void end_measurement(struct live *live)
{
	live->end_ns = live->session.end_ns;
	vec_for_each(running, &live->collectors)
		if (running->collector->end)
			running->collector->end(live, running->state);
	live_detach(live);
	drain_finish(live->drain);
}

static int pause_ms(struct live *live)
{
	uint64_t now_ns = clock_now_ns();
	uint64_t due_ns = live->poll_by_ns;

	live->poll_by_ns = 0;
	return due_ns ? (int)min_u64((max_u64(due_ns, now_ns) - now_ns) / NS_PER_MS + 1, TICK_MS)
		      : TICK_MS;
}

/* Waits until there is reason to look again, then moves the point that the merge may reach. */
static void advance(struct live *live)
{
	bool has_ended = live->end_ns != UINT64_MAX;
	struct pollfd fds[] = {{.fd = drain_ready_fd(live->drain), .events = POLLIN},
			       {.fd = has_ended ? -1 : live->session.end_fd, .events = POLLIN}};
	eventfd_t signals;

	if (poll(fds, ARRAY_COUNT(fds), pause_ms(live)) > 0 && fds[0].revents)
		eventfd_read(fds[0].fd, &signals);
	/* In this order, the merge never passes an end that has not been noticed. */
	live->until_ns = merge_complete_ns(live->merge);
	if (!has_ended && clock_now_ns() >= live->session.end_ns)
		end_measurement(live);
	vec_for_each(running, &live->collectors)
		if (running->collector->poll)
			running->collector->poll(live, running->state);
	live->needs_tick = true;
}

/* Returns the next merged events: a stretch that no collector claims, or what they make of all. */
static size_t take_merged(struct live *live, const struct event **events)
{
	const struct event *first = live->merged + live->merged_used;
	const struct event *end = live->merged + live->merged_count;
	const struct event *event = first;

	while (event < end && !live->is_claimed[event->kind] && event->time_ns <= live->end_ns)
		event++;
	if (event == end || event - first >= LEAST_STRETCH_EVENTS) {
		live->merged_used += event - first;
		*events = first;
		return event - first;
	}
	batch_clear(&live->passed);
	for (event = first; event < end; event++) {
		if (live->is_claimed[event->kind])
			live_pass(live, event);
		else if (event->time_ns <= live->end_ns)
			vec_push(&live->passed.events, *event);
	}
	live->merged_used = live->merged_count;
	*events = live->passed.events.items;
	return live->passed.events.count;
}

static void conclude(struct live *live)
{
	live->is_done = true;
	session_check_during(&live->session, &live->warnings);
	if (live->end_ns < live->session.start_ns)
		strings_add(&live->warnings, "the measurement ended before --delay was over");
	strings_add_all(&live->source.warnings, &live->warnings);
}

static size_t tick(struct live *live, const struct event **events)
{
	live->needs_tick = false;
	live->merged[0] = (struct event){.kind = EVENT_TICK,
					 .time_ns = min_u64(live->until_ns, live->end_ns)};
	*events = live->merged;
	if (live->until_ns == UINT64_MAX)
		conclude(live);
	return 1;
}

static ssize_t read_events(struct source *source, const struct event **events, struct error *err)
{
	struct live *live = (struct live *)source;
	size_t count = 0;

	while (!count && !live->is_done) {
		if (live->merged_used < live->merged_count) {
			count = take_merged(live, events);
			continue;
		}
		live->merged_used = 0;
		live->merged_count =
			merge_read(live->merge, live->until_ns, live->merged, LIVE_BATCH_EVENTS);
		if (!live->merged_count && live->needs_tick)
			count = tick(live, events);
		else if (!live->merged_count)
			advance(live);
	}
	return (ssize_t)count;
}

struct source *live_source(struct live *live)
{
	/* The more CPUs, the sooner they fill the rings. */
	uint64_t patience_ns =
		max_u64(PATIENCE_NS / live->source.info.cpu_count, LEAST_PATIENCE_NS);

	live->source.read = read_events;
	if (!live->ahead)
		live->ahead = read_ahead(&live->source, patience_ns);
	return live->ahead;
}
