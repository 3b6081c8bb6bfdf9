#include "trace/writer.h"

#include <string.h>

#include "trace/encoder.h"

struct writer {
	struct chunk_sink *sink;
	struct encoder *encoder;
	struct bytes body;
	enum chunk_type type; /* of the open chunk */
	uint64_t start_ns;
	uint64_t events_before;
	bool has_begun;
};

struct writer *writer_create(struct chunk_sink *sink)
{
	struct writer *writer = mem_alloc(sizeof(*writer));

	writer->sink = sink;
	writer->encoder = encoder_create();
	return writer;
}

void writer_destroy(struct writer *writer)
{
	encoder_destroy(writer->encoder);
	vec_free(&writer->body);
	free(writer);
}

void chunk_seal(struct chunk_header *header, const void *body)
{
	memcpy(header->magic, CHUNK_MAGIC, sizeof(header->magic));
	header->body_checksum = checksum(body, header->body_bytes);
	header->checksum = chunk_header_checksum(header);
}

static void begin_chunk(struct writer *writer, enum chunk_type type, uint64_t start_ns)
{
	writer->type = type;
	writer->start_ns = start_ns;
	encoder_begin(writer->encoder, start_ns);
}

/* Ends the open chunk, and begins one that carries it on. */
static int end_chunk(struct writer *writer, uint64_t end_ns, struct error *err)
{
	writer->body.count = 0;
	encoder_finish(writer->encoder, &writer->body);
	struct chunk_header header = {
		.type = writer->type,
		.body_bytes = writer->body.count,
		.event_count = encoder_event_count(writer->encoder),
		.events_before = writer->events_before,
		.start_ns = writer->start_ns,
		.end_ns = end_ns,
	};

	chunk_seal(&header, writer->body.items);
	if (writer->type == CHUNK_EVENTS)
		writer->events_before += header.event_count;
	begin_chunk(writer, writer->type == CHUNK_EVENTS ? CHUNK_EVENTS : CHUNK_KEYFRAME_MORE,
		    end_ns);
	return writer->sink->put(writer->sink, &header, writer->body.items, err);
}

int writer_add(struct writer *writer, const struct event *events, size_t count, struct error *err)
{
	size_t done = 0;

	while ((done += encoder_add(writer->encoder, events + done, count - done)) < count)
		if (end_chunk(writer, encoder_time_ns(writer->encoder), err) < 0)
			return -1;
	return 0;
}

int writer_flush(struct writer *writer, uint64_t time_ns, struct error *err)
{
	if (!encoder_event_count(writer->encoder) && time_ns == writer->start_ns)
		return 0;
	return end_chunk(writer, time_ns, err);
}

int writer_keyframe(struct writer *writer, uint64_t time_ns, const struct batch *keyframe,
		    struct error *err)
{
	if (writer->has_begun && writer_flush(writer, time_ns, err) < 0)
		return -1;
	writer->has_begun = true;
	begin_chunk(writer, CHUNK_KEYFRAME, time_ns);
	if (writer_add(writer, keyframe->events.items, keyframe->events.count, err) < 0 ||
	    end_chunk(writer, time_ns, err) < 0)
		return -1;
	begin_chunk(writer, CHUNK_EVENTS, time_ns);
	return 0;
}
