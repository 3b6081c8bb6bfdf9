#include "trace/chunker.h"

#include <string.h>

#include "trace/encoder.h"

struct chunker {
	struct encoder *encoder;
	enum chunk_type type; /* of the open chunk */
	uint64_t start_ns;
};

struct chunker *chunker_create(void)
{
	struct chunker *chunker = mem_alloc(sizeof(*chunker));

	chunker->encoder = encoder_create();
	return chunker;
}

void chunker_destroy(struct chunker *chunker)
{
	encoder_destroy(chunker->encoder);
	free(chunker);
}

static void begin_chunk(struct chunker *chunker, enum chunk_type type, uint64_t start_ns)
{
	chunker->type = type;
	chunker->start_ns = start_ns;
	encoder_begin(chunker->encoder, start_ns);
}

void chunker_begin(struct chunker *chunker, uint64_t start_ns)
{
	begin_chunk(chunker, CHUNK_EVENTS, start_ns);
}

/* Ends the open chunk, and begins one that carries it on. */
static void end_chunk(struct chunker *chunker, uint64_t end_ns, struct bytes *chunks)
{
	size_t at = chunks->count;
	struct chunk_header header = {
		.type = chunker->type,
		.event_count = encoder_event_count(chunker->encoder),
		.start_ns = chunker->start_ns,
		.end_ns = end_ns,
	};

	bytes_add(chunks, &header, sizeof(header));
	encoder_finish(chunker->encoder, chunks);
	header.body_bytes = chunks->count - at - sizeof(header);
	memcpy(chunks->items + at, &header, sizeof(header));
	begin_chunk(chunker, chunker->type == CHUNK_EVENTS ? CHUNK_EVENTS : CHUNK_KEYFRAME_MORE,
		    end_ns);
}

void chunker_add(struct chunker *chunker, const struct event *events, size_t count,
		 struct bytes *chunks)
{
	size_t done = 0;

	while (count &&
	       (done += encoder_add(chunker->encoder, events + done, count - done)) < count)
		end_chunk(chunker, encoder_time_ns(chunker->encoder), chunks);
}

void chunker_flush(struct chunker *chunker, uint64_t end_ns, struct bytes *chunks)
{
	if (encoder_event_count(chunker->encoder) || end_ns != chunker->start_ns)
		end_chunk(chunker, end_ns, chunks);
}

void chunker_keyframe(struct chunker *chunker, const struct batch *keyframe, struct bytes *chunks)
{
	uint64_t time_ns = chunker->start_ns;

	chunker->type = CHUNK_KEYFRAME;
	chunker_add(chunker, keyframe->events.items, keyframe->events.count, chunks);
	end_chunk(chunker, time_ns, chunks);
	chunker->type = CHUNK_EVENTS;
}
