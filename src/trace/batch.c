#include "trace/batch.h"

#include <string.h>

/* Payloads share blocks, each as large as all before it, so that few allocations are made. */
static void *copy_payload(struct batch *batch, const struct event *event)
{
	size_t size_bytes = payload_room(event->payload_bytes);

	if (size_bytes > batch->room_bytes) {
		batch->room_bytes = size_bytes + batch->payload_bytes;
		batch->room = mem_resize(NULL, batch->room_bytes, 1);
		vec_push(&batch->payloads, batch->room);
		batch->payload_bytes += batch->room_bytes;
	}
	char *payload = batch->room;

	memcpy(payload, event->payload, event->payload_bytes);
	payload[event->payload_bytes] = '\0';
	batch->room += size_bytes;
	batch->room_bytes -= size_bytes;
	return payload;
}

void batch_add(struct batch *batch, const struct event *event)
{
	struct event copy = *event;

	if (event_has_payload(event))
		copy.payload = copy_payload(batch, event);
	vec_push(&batch->events, copy);
}

void batch_add_all(struct batch *batch, const struct event *events, size_t count)
{
	if (!count)
		return;
	vec_reserve(&batch->events, batch->events.count + count);
	struct event *copies =
		memcpy(batch->events.items + batch->events.count, events, count * sizeof(*events));

	batch->events.count += count;
	for (size_t i = 0; i < count; i++)
		if (event_has_payload(&events[i]))
			copies[i].payload = copy_payload(batch, &events[i]);
}

void batch_add_name(struct batch *batch, uint64_t time_ns, uint64_t key, const char *text)
{
	batch_add(batch, &(struct event){.time_ns = time_ns,
					 .kind = EVENT_NAME,
					 .a = key,
					 .payload = text,
					 .payload_bytes = strnlen(text, MAX_PAYLOAD_BYTES)});
}

int events_by_time(const void *left, const void *right)
{
	return ORDER(((const struct event *)left)->time_ns, ((const struct event *)right)->time_ns);
}

void batch_clear(struct batch *batch)
{
	vec_for_each(payload, &batch->payloads)
		free(*payload);
	batch->payloads.count = batch->events.count = batch->payload_bytes = batch->room_bytes = 0;
}

void batch_free(struct batch *batch)
{
	batch_clear(batch);
	vec_free(&batch->payloads);
	vec_free(&batch->events);
}
