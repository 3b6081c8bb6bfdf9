#include "model/store.h"

#include "model/machine.h"

/* With the time that events take to arrive, this keeps a killed recorder's loss under a second. */
#define FLUSH_EVERY_NS (400 * NS_PER_MS)
#define KEYFRAME_EVERY_NS NS_PER_S
/* When so little happens that keyframes would be most of the file. */
#define QUIET_KEYFRAME_EVERY_NS (10 * NS_PER_S)

enum { KEYFRAME_EVERY_EVENTS = 1 << 18 };

void store_init(struct store *store, const struct trace_info *info, struct chunk_sink *sink)
{
	*store = (struct store){.model = model_create(info, info->start_ns, NULL),
				.writer = writer_create(sink),
				.now_ns = info->start_ns};
	/* Triggers watch it too, and it would gather every stack of a long recording in vain. */
	store->model->keeps_only_sleepers_stacks = true;
}

void store_free(struct store *store)
{
	model_destroy(store->model);
	writer_destroy(store->writer);
}

static int write_keyframe(struct store *store, struct error *err)
{
	struct batch keyframe = {0};

	model_restate(store->model, store->now_ns, &keyframe);
	int status = writer_keyframe(store->writer, store->now_ns, &keyframe, err);

	store->has_begun = true;
	store->keyframe_ns = store->flushed_ns = store->now_ns;
	store->keyframe_events = keyframe.events.count;
	store->events_since_keyframe = 0;
	batch_free(&keyframe);
	return status;
}

static bool is_keyframe_due(const struct store *store)
{
	uint64_t elapsed_ns = store->now_ns - store->keyframe_ns;
	uint64_t events = store->events_since_keyframe;

	if (events >= max_u64(KEYFRAME_EVERY_EVENTS, 100 * store->keyframe_events))
		return true;
	return elapsed_ns >=
	       (events >= store->keyframe_events ? KEYFRAME_EVERY_NS : QUIET_KEYFRAME_EVERY_NS);
}

int store_flush(struct store *store, struct error *err)
{
	if (!store->has_begun)
		return write_keyframe(store, err);
	store->flushed_ns = store->now_ns;
	return writer_flush(store->writer, store->now_ns, err);
}

int store_add(struct store *store, const struct event *events, size_t count, struct error *err)
{
	/* What comes before the start is stored only as the first keyframe. */
	size_t early = store->has_begun ? 0 : events_until(events, count, store->now_ns);

	model_feed(store->model, events, early);
	if (early == count)
		return 0;
	if (!store->has_begun && write_keyframe(store, err) < 0)
		return -1;
	model_feed(store->model, events + early, count - early);
	if (writer_add(store->writer, events + early, count - early, err) < 0)
		return -1;
	store->now_ns = events[count - 1].time_ns;
	store->events_since_keyframe += count - early;
	if (is_keyframe_due(store))
		return write_keyframe(store, err);
	return store->now_ns - store->flushed_ns >= FLUSH_EVERY_NS ? store_flush(store, err) : 0;
}

int store_finish(struct store *store, const struct strings *warnings, struct error *err)
{
	struct batch names = {0};
	uint64_t number = 0;

	while (model_name(store->model, NAME_WARNING, number))
		number++;
	vec_for_each(warning, warnings)
		batch_add_name(&names, store->now_ns, NAME_KEY(NAME_WARNING, number++), *warning);
	int status = names.events.count
			     ? store_add(store, names.events.items, names.events.count, err)
			     : 0;

	batch_free(&names);
	return status < 0 ? -1 : store_flush(store, err);
}
