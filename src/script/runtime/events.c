/* Takes events from the ring in batches, and performs them in order. */
#include <bpf/libbpf.h>
#include <errno.h>
#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/units.h"
#include "script/runtime/runtime.h"

static int take_event(void *context, void *event, size_t size_bytes)
{
	struct runtime *runtime = context;
	struct event_queue *queue = &runtime->events;
	const struct script *script = runtime->script;
	const struct action *action = script->actions.items[word_at(event)];
	uint64_t size = size_bytes;

	queue->needs_settling |= action->kind == ACTION_PRINT_MAP && action->map->has_epoch;
	bytes_add(&queue->batch, &size, sizeof(size));
	bytes_add(&queue->batch, event, round_up(size_bytes, 8));
	return queue->batch.count > ring_bytes(script) ? -EAGAIN : 0;
}

/* They are RCU readers. */
void wait_for_programs(void)
{
	if (syscall(SYS_membarrier, MEMBARRIER_CMD_GLOBAL, 0, 0) != 0)
		usleep(POLL_MS * 1000);
}

static uint64_t sum_epochs(const struct runtime *runtime)
{
	uint64_t sum = 0;

	vec_for_each(map, &runtime->script->maps)
		sum += state_of(runtime, *map)->epoch;
	return sum;
}

/*
 * The clear() after a print() may not have run yet, and once it has, an update to the old epoch may
 * still be on its way.
 */
static void settle_epochs(const struct runtime *runtime)
{
	uint64_t before = sum_epochs(runtime);

	wait_for_programs();
	if (sum_epochs(runtime) != before)
		wait_for_programs();
}

/* One walk through a map serves all the clear() calls of a batch. */
static void retire_cleared(struct runtime *runtime)
{
	vec_for_each(map, &runtime->script->maps) {
		if ((*map)->retired_epochs < (*map)->cleared_epochs)
			map_retire(runtime, *map, (*map)->cleared_epochs - 1, false);
		(*map)->retired_epochs = (*map)->cleared_epochs;
	}
}

bool events_perform_batch(struct runtime *runtime)
{
	struct event_queue *queue = &runtime->events;
	uint64_t taken_ns = clock_now_ns();

	queue->batch.count = 0;
	queue->needs_settling = false;
	bool has_more = ring_buffer__consume(queue->ring) == -EAGAIN;

	stack_book_catch_up(runtime);
	if (queue->needs_settling && runtime->is_live)
		settle_epochs(runtime);
	for (size_t used = 0; used < queue->batch.count;) {
		size_t size_bytes = word_at(queue->batch.items + used);

		action_perform(runtime, queue->batch.items + used + 8, size_bytes);
		used += 8 + round_up(size_bytes, 8);
	}
	retire_cleared(runtime);
	if (!has_more)
		stack_book_settle(runtime, taken_ns);
	return has_more;
}

void events_perform_all(struct runtime *runtime)
{
	while (events_perform_batch(runtime))
		continue;
}

void events_open(struct runtime *runtime)
{
	runtime->events.ring =
		ring_buffer__new(runtime->map_fds.items[MAP_RING], take_event, runtime, NULL);
	if (!runtime->events.ring)
		fail(runtime->script, (struct position){0}, "cannot map the ring of events: %s",
		     strerror(errno));
}

void events_close(struct runtime *runtime)
{
	ring_buffer__free(runtime->events.ring);
	vec_free(&runtime->events.batch);
}

void runtime_flush(struct runtime *runtime)
{
	FILE *out = runtime->options.out;
	size_t probes = runtime->unannounced_probes;

	if (probes)
		fprintf(runtime->options.messages, "Attached %zu probe%s\n", probes,
			probes == 1 ? "" : "s");
	runtime->unannounced_probes = 0;
	if ((fflush(out) != 0 || ferror(out)) && !runtime->write_code)
		runtime->write_code = errno ? errno : EIO;
}
