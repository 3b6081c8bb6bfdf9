/* Tracks the executable mappings of each process, for keyframes to restate. */
#include "base/map.h"
#include "model/tracker.h"

struct mappings {
	struct map by_pid; /* a batch of EVENT_MAPPING each */
};

static void free_batch(void *batch)
{
	if (batch)
		batch_free(batch);
	free(batch);
}

static bool is_covered(const struct mapping_record *old, const struct mapping_record *fresh)
{
	return !fresh->size_bytes ||
	       (old->start >= fresh->start &&
		old->start + old->size_bytes <= fresh->start + fresh->size_bytes);
}

/* Dropping what is covered keeps a JIT that maps the same pages again and again bounded. */
static void add_mapping(struct batch *list, const struct event *event)
{
	const struct mapping_record *fresh = event->payload;
	size_t kept = 0;

	for (size_t i = 0; i < list->events.count; i++) {
		if (is_covered(list->events.items[i].payload, fresh)) {
			free(list->payloads.items[i]);
			continue;
		}
		list->payloads.items[kept] = list->payloads.items[i];
		list->events.items[kept++] = list->events.items[i];
	}
	list->events.count = list->payloads.count = kept;
	if (fresh->size_bytes)
		batch_add(list, event);
}

static void inherit(struct mappings *mappings, const struct thread_record *child)
{
	const struct batch *parent = map_get(&mappings->by_pid, child->parent_pid);

	if (!parent || map_get(&mappings->by_pid, child->pid))
		return;
	struct batch *list = map_ensure(&mappings->by_pid, child->pid, sizeof(*list));

	vec_for_each(event, &parent->events) {
		batch_add(list, event);
		vec_last(&list->events)->a = child->pid;
	}
}

static void on_event(struct model *model, void *state, const struct event *event,
		     const struct thread *thread)
{
	struct mappings *mappings = state;

	if (event->kind == EVENT_THREAD) {
		if (event->a == THREAD_BORN && event_payload(event, struct thread_record))
			inherit(mappings, event->payload);
	} else if (event_payload(event, struct mapping_record) && model_process(model, event->a)) {
		add_mapping(map_ensure(&mappings->by_pid, (uint32_t)event->a, sizeof(struct batch)),
			    event);
	}
}

static void on_thread_end(struct model *model, void *state, const struct thread *thread)
{
	if (thread->process->thread_count == 1)
		free_batch(map_remove(&((struct mappings *)state)->by_pid, thread->process->pid));
}

static void restate(struct model *model, void *state, struct batch *keyframe)
{
	map_for_each(entry, &((struct mappings *)state)->by_pid)
		vec_for_each(event, &((struct batch *)entry->value)->events)
			batch_add(keyframe, event);
}

static void release(void *state)
{
	map_free(&((struct mappings *)state)->by_pid, free_batch);
}

const struct tracker mappings_tracker = {
	.state_bytes = sizeof(struct mappings),
	.kinds = {EVENT_THREAD, EVENT_MAPPING},
	.on_event = on_event,
	.on_thread_end = on_thread_end,
	.restate = restate,
	.release = release,
};
