/* Changes a trace's events or its bytes, and mends the checksums that would hide the change. */
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/units.h"
#include "fuzz.h"
#include "trace/outfile.h"
#include "trace/reader.h"

enum { MAX_RUN = 24, PAYLOAD_GROWTH = 64 };

static size_t pick(size_t count)
{
	return (size_t)random() % count;
}

static void read_trace(const uint8_t *data, size_t size_bytes, struct batch *trace)
{
	struct error err;
	struct source *source = reader_open(fuzz_file(data, size_bytes), &err);
	const struct event *events;

	if (!source)
		return;
	for (ssize_t count; (count = source->read(source, &events, &err)) > 0;)
		for (ssize_t i = 0; i < count; i++)
			if (events[i].kind != EVENT_GAP && events[i].kind != EVENT_TICK)
				batch_add(trace, &events[i]);
	source->close(source);
}

/* Returns the size, or 0 if it does not fit. */
static size_t write_trace(struct batch *trace, uint8_t *data, size_t room_bytes)
{
	struct error err;
	struct event *events = trace->events.items;
	struct batch keyframe = {.events = {events, 1}};
	int fd = open(fuzz_file("", 0), O_RDWR | O_CLOEXEC);
	struct outfile *file = outfile_adopt(fd, "input", 0, &err);
	struct writer *writer = writer_create(&file->sink);

	for (size_t i = 1; i < trace->events.count; i++)
		events[i].time_ns =
			min_u64(max_u64(events[i].time_ns, events[i - 1].time_ns), INT64_MAX);
	writer_keyframe(writer, events->time_ns, &keyframe, &err);
	writer_add(writer, events + 1, trace->events.count - 1, &err);
	writer_flush(writer, vec_last(&trace->events)->time_ns, &err);
	outfile_finish(file, &err);
	ssize_t size_bytes = file->size_bytes > room_bytes ? 0 : pread(fd, data, room_bytes, 0);

	writer_destroy(writer);
	outfile_close(file);
	return size_bytes;
}

static void change_payload(struct batch *trace, struct event *event)
{
	size_t room_bytes = event->payload_bytes + PAYLOAD_GROWTH;
	uint8_t *payload = mem_alloc(room_bytes + 8);
	size_t size_bytes = event->payload_bytes;

	vec_push(&trace->payloads, payload);
	memcpy(payload, event->payload, size_bytes);
	if (size_bytes && !pick(8))
		size_bytes = pick(size_bytes);
	else
		size_bytes = LLVMFuzzerMutate(payload, size_bytes,
					      size_bytes && pick(4) ? size_bytes : room_bytes);
	memset(payload + size_bytes, 0, 8);
	event->payload = payload;
	event->payload_bytes = size_bytes;
}

static uint64_t changed(uint64_t value, uint64_t other)
{
	switch (pick(6)) {
	case 0:
		return other;
	case 1:
		return value << 32 | value >> 32;
	case 2:
		return (uint64_t[]){0, UINT32_MAX, INT32_MAX, INT64_MAX, UINT64_MAX}[pick(5)] +
		       pick(2);
	default:
		LLVMFuzzerMutate((uint8_t *)&value, sizeof(value), sizeof(value));
		return value;
	}
}

static void change_field(struct batch *trace, struct event *event, const struct event *other)
{
	size_t field = pick(8);

	if (field == 0) {
		event->cpu = pick(16) ? pick(4) : pick(MAX_CPUS);
	} else if (field == 1) {
		event->kind =
			event_has_payload(event)
				? EVENT_FIRST_PAYLOAD + pick(EVENT_KINDS - EVENT_FIRST_PAYLOAD)
				: pick(EVENT_GAP);
	} else if (field < 4) {
		event->a = changed(event->a, other->a);
	} else if (event_has_payload(event)) {
		change_payload(trace, event);
	} else if (field < 6) {
		event->b = changed(event->b, other->a);
	} else {
		event->aux = changed(event->aux, other->aux);
	}
}

static void change_events(struct batch *trace)
{
	size_t count = trace->events.count;
	size_t at = 1 + pick(count - 1);
	size_t from = pick(count);
	size_t run = min_u64(1 + pick(pick(2) ? 1 : MAX_RUN), count - max_u64(at, from));
	uint64_t step_ns = UINT64_C(1) << pick(pick(8) ? 32 : 62);

	vec_reserve(&trace->events, count + MAX_RUN);
	struct event *events = trace->events.items;
	uint64_t time_ns = events[at].time_ns;

	switch (pick(10)) {
	case 0:
	case 1:
		run = pick(4) ? run : 1 + pick(count - at);
		memmove(events + at, events + at + run, (count - at - run) * sizeof(*events));
		trace->events.count -= run;
		break;
	case 2:
		memmove(events + at + run, events + at, (count - at) * sizeof(*events));
		memmove(events + at, events + from, run * sizeof(*events));
		trace->events.count += run;
		while (run--)
			events[at + run].time_ns = time_ns;
		break;
	case 3:
		for (; at < count; at++)
			events[at].time_ns += step_ns;
		break;
	default:
		/* Going for a kind, and not an event, gives the rare kinds their share. */
		for (size_t kind = pick(EVENT_KINDS), i = 0; i < count; i++)
			if (events[(from + i) % count].kind == kind && (from + i) % count)
				at = (from + i) % count;
		change_field(trace, &events[at], &events[from]);
	}
}

static void change_info(struct batch *trace)
{
	struct event *first = trace->events.items;
	struct trace_info *info = (struct trace_info *)first->payload;

	if (pick(8))
		info->wall_start_ns = (uint64_t)random() << 32 | random();
	else
		change_payload(trace, first);
}

static size_t change_bytes(uint8_t *data, size_t size_bytes, size_t room_bytes)
{
	struct chunk_header header;

	size_bytes =
		LLVMFuzzerMutate(data, size_bytes, size_bytes && pick(4) ? size_bytes : room_bytes);
	for (size_t at = 0; at + sizeof(header) <= size_bytes; at++) {
		if (memcmp(data + at, CHUNK_MAGIC, sizeof(header.magic)) != 0)
			continue;
		memcpy(&header, data + at, sizeof(header));
		header.body_bytes = min_u64(header.body_bytes, size_bytes - at - sizeof(header));
		chunk_seal(&header, data + at + sizeof(header));
		memcpy(data + at, &header, sizeof(header));
	}
	return size_bytes;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size_bytes, size_t room_bytes, unsigned seed)
{
	struct batch trace = {0};
	size_t written_bytes = 0;

	srandom(seed);
	if (pick(10))
		read_trace(data, size_bytes, &trace);
	if (trace.events.count) {
		if (!pick(3))
			change_info(&trace);
		for (size_t times = 1 + pick(8); times-- && trace.events.count > 1;)
			change_events(&trace);
		written_bytes = write_trace(&trace, data, room_bytes);
	}
	batch_free(&trace);
	return written_bytes ? written_bytes : change_bytes(data, size_bytes, room_bytes);
}
