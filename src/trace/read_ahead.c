#include "trace/read_ahead.h"

#include "base/queue.h"
#include "base/thread.h"
#include "base/units.h"
#include "trace/batch.h"

enum { SLOTS = 16, SLOT_BYTES = 128 << 10 };

/* What one read of the inner source gave. */
struct reading {
	ssize_t count;
	struct strings warnings;
};

struct slot {
	struct batch batch;
	VEC(struct reading) readings;
};

struct read_ahead {
	struct source source;
	struct source *inner;
	uint64_t patience_ns;
	uint64_t period_start_ns; /* or 0 */
	uint64_t earlier_cpu_ns;
	bool has_thread;
	pthread_t thread;
	struct queue queue;
	struct slot slots[SLOTS];
	struct error err;
	/* The reader's place. */
	const struct slot *slot;
	size_t readings_used;
	size_t events_used;
};

static void clear_slot(struct slot *slot)
{
	vec_for_each(reading, &slot->readings)
		strings_free(&reading->warnings);
	slot->readings.count = 0;
	batch_clear(&slot->batch);
}

/* Returns whether the source has more. A tick is not kept waiting. */
static bool fill_slot(struct read_ahead *self, struct slot *slot)
{
	clear_slot(slot);
	for (;;) {
		const struct event *events;
		struct reading reading = {
			.count = self->inner->read(self->inner, &events, &self->err)};

		strings_add_all(&reading.warnings, &self->inner->warnings);
		vec_push(&slot->readings, reading);
		if (reading.count <= 0)
			return false;
		batch_add_all(&slot->batch, events, reading.count);
		if (events[reading.count - 1].kind == EVENT_TICK ||
		    batch_used_bytes(&slot->batch) >= SLOT_BYTES)
			return true;
	}
}

static void *fill_slots(void *argument)
{
	struct read_ahead *self = argument;
	bool has_more = true;

	for (int index; has_more && (index = queue_wait_for_room(&self->queue)) >= 0;) {
		has_more = fill_slot(self, &self->slots[index]);
		queue_push(&self->queue);
	}
	thread_leave_pipeline();
	return NULL;
}

static void set_warnings(struct read_ahead *self, const struct strings *warnings)
{
	if (!warnings->count && !self->source.warnings.count)
		return;
	strings_free(&self->source.warnings);
	strings_add_all(&self->source.warnings, warnings);
}

static ssize_t read_from_slots(struct read_ahead *self, const struct event **events,
			       struct error *err)
{
	if (!self->slot || self->readings_used == self->slot->readings.count) {
		if (self->slot)
			queue_pop(&self->queue);
		self->slot = &self->slots[queue_wait_for_item(&self->queue)];
		self->readings_used = self->events_used = 0;
	}
	const struct reading *reading = &self->slot->readings.items[self->readings_used];

	set_warnings(self, &reading->warnings);
	if (reading->count < 0)
		*err = self->err;
	if (reading->count <= 0)
		return reading->count;
	*events = self->slot->batch.events.items + self->events_used;
	self->events_used += reading->count;
	self->readings_used++;
	return reading->count;
}

static bool has_been_busy(struct read_ahead *self)
{
	uint64_t now_ns = clock_now_ns();

	if (!self->patience_ns)
		return true;
	if (self->period_start_ns && now_ns - self->period_start_ns < self->patience_ns)
		return false;
	uint64_t cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
	bool is_busy =
		self->period_start_ns && cpu_ns - self->earlier_cpu_ns >= self->patience_ns / 2;

	self->period_start_ns = now_ns;
	self->earlier_cpu_ns = cpu_ns;
	return is_busy && thread_has_spare_cpu();
}

static void start(struct read_ahead *self)
{
	struct error ignored;

	queue_init(&self->queue, SLOTS);
	self->has_thread = start_pipeline_thread(&self->thread, "hookline-read", fill_slots, self,
						 &ignored) == 0;
	if (self->has_thread)
		return;
	queue_free(&self->queue);
	self->patience_ns = UINT64_MAX;
}

static ssize_t read_events(struct source *source, const struct event **events, struct error *err)
{
	struct read_ahead *self = (struct read_ahead *)source;

	if (!self->has_thread && has_been_busy(self))
		start(self);
	if (self->has_thread)
		return read_from_slots(self, events, err);
	ssize_t count = self->inner->read(self->inner, events, err);

	set_warnings(self, &self->inner->warnings);
	return count;
}

/* Drops what the thread has read. */
static void stop(struct read_ahead *self)
{
	if (self->has_thread) {
		queue_close(&self->queue);
		pthread_join(self->thread, NULL);
		queue_free(&self->queue);
	}
	self->has_thread = false;
	self->period_start_ns = 0;
	self->slot = NULL;
}

static int seek(struct source *source, uint64_t time_ns, struct error *err)
{
	struct read_ahead *self = (struct read_ahead *)source;

	stop(self);
	return self->inner->seek(self->inner, time_ns, err);
}

static void close_source(struct source *source)
{
	struct read_ahead *self = (struct read_ahead *)source;

	stop(self);
	for (struct slot *slot = self->slots; slot < self->slots + SLOTS; slot++) {
		clear_slot(slot);
		batch_free(&slot->batch);
		vec_free(&slot->readings);
	}
	if (self->inner->close)
		self->inner->close(self->inner);
	strings_free(&source->warnings);
	free(self);
}

struct source *read_ahead(struct source *inner, uint64_t patience_ns)
{
	struct read_ahead *self = mem_alloc(sizeof(*self));

	self->source = (struct source){.info = inner->info,
				       .read = read_events,
				       .seek = inner->seek ? seek : NULL,
				       .close = close_source};
	self->inner = inner;
	self->patience_ns = patience_ns;
	set_warnings(self, &inner->warnings);
	return &self->source;
}
