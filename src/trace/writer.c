#include "trace/writer.h"

#include <string.h>

#include "base/thread.h"
#include "base/units.h"
#include "trace/chunker.h"
#include "trace/chunker_pool.h"

/* A full chunk in this time is 4 million events a second. Below that, threads only add cost. */
#define FAST_CHUNK_NS (16 * NS_PER_MS)

enum { CPUS_PER_THREAD = 16, MAX_THREADS = 16 };

struct writer {
	struct chunk_sink *sink;
	struct chunker *chunker;
	struct chunker_pool *pool; /* once events have come fast, it has the chunker's job */
	struct bytes chunks;
	uint64_t events_before;
	bool has_begun;
	bool is_fast;
};

struct writer *writer_create(struct chunk_sink *sink)
{
	struct writer *writer = mem_alloc(sizeof(*writer));

	writer->sink = sink;
	writer->chunker = chunker_create();
	return writer;
}

void writer_destroy(struct writer *writer)
{
	chunker_pool_destroy(writer->pool);
	chunker_destroy(writer->chunker);
	vec_free(&writer->chunks);
	free(writer);
}

void chunk_seal(struct chunk_header *header, const void *body)
{
	memcpy(header->magic, CHUNK_MAGIC, sizeof(header->magic));
	header->body_checksum = checksum(body, header->body_bytes);
	header->checksum = chunk_header_checksum(header);
}

/* Hands the sink the chunks that are complete. */
static int deliver(struct writer *writer, struct error *err)
{
	struct chunk_header header;
	int status = 0;

	for (size_t at = 0; at < writer->chunks.count && status == 0; at += header.body_bytes) {
		memcpy(&header, writer->chunks.items + at, sizeof(header));
		at += sizeof(header);
		header.events_before = writer->events_before;
		chunk_seal(&header, writer->chunks.items + at);
		status = writer->sink->put(writer->sink, &header, writer->chunks.items + at, err);
		if (header.type != CHUNK_EVENTS)
			continue;
		writer->events_before += header.event_count;
		writer->is_fast = header.event_count == CHUNK_MAX_EVENTS &&
				  header.end_ns - header.start_ns <= FAST_CHUNK_NS;
	}
	writer->chunks.count = 0;
	return status;
}

static void start_pool(struct writer *writer, uint64_t time_ns)
{
	unsigned cpus = thread_cpu_count();

	writer->is_fast = false;
	if (cpus > 1)
		writer->pool = chunker_pool_create(min_u64(1 + cpus / CPUS_PER_THREAD, MAX_THREADS),
						   time_ns);
	if (writer->pool)
		chunker_flush(writer->chunker, time_ns, &writer->chunks);
}

int writer_add(struct writer *writer, const struct event *events, size_t count, struct error *err)
{
	if (writer->is_fast && !writer->pool && count)
		start_pool(writer, events->time_ns);
	if (writer->pool)
		chunker_pool_add(writer->pool, events, count, &writer->chunks);
	else
		chunker_add(writer->chunker, events, count, &writer->chunks);
	return deliver(writer, err);
}

int writer_flush(struct writer *writer, uint64_t time_ns, struct error *err)
{
	if (writer->pool)
		chunker_pool_flush(writer->pool, time_ns, &writer->chunks);
	else
		chunker_flush(writer->chunker, time_ns, &writer->chunks);
	return deliver(writer, err);
}

int writer_keyframe(struct writer *writer, uint64_t time_ns, const struct batch *keyframe,
		    struct error *err)
{
	if (!writer->has_begun)
		chunker_begin(writer->chunker, time_ns);
	writer->has_begun = true;
	if (writer->pool) {
		chunker_pool_keyframe(writer->pool, time_ns, keyframe, &writer->chunks);
	} else {
		chunker_flush(writer->chunker, time_ns, &writer->chunks);
		chunker_keyframe(writer->chunker, keyframe, &writer->chunks);
	}
	return deliver(writer, err);
}
