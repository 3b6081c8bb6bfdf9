#include "trace/decoder.h"

#include <string.h>
#include <zstd.h>

#include "base/units.h"

enum { MAX_READ_EVENTS = 1024 };

struct decoder {
	struct bytes columns[CHUNK_COLUMNS];
	VEC(struct event) shapes; /* from 1 */
	VEC(uint64_t) long_times;
	size_t count;
	/* How far reading has come. */
	size_t at;
	size_t shapes_used;
	size_t long_times_used;
	uint64_t time_ns;
	uint64_t end_ns;
	bool has_messages;
	uint32_t exchanges[EXCHANGE_SLOTS];
	ZSTD_DCtx *zstd;
};

struct cursor {
	const uint8_t *at;
	size_t left;
	bool has_failed;
};

struct decoder *decoder_create(void)
{
	struct decoder *decoder = mem_alloc(sizeof(*decoder));

	decoder->zstd = ZSTD_createDCtx();
	return decoder;
}

void decoder_destroy(struct decoder *decoder)
{
	for (int column = 0; column < CHUNK_COLUMNS; column++)
		vec_free(&decoder->columns[column]);
	vec_free(&decoder->shapes);
	vec_free(&decoder->long_times);
	ZSTD_freeDCtx(decoder->zstd);
	free(decoder);
}

static const uint8_t *take(struct cursor *cursor, size_t size_bytes)
{
	const uint8_t *start = cursor->at;

	if (size_bytes > cursor->left) {
		cursor->has_failed = true;
		return NULL;
	}
	cursor->at += size_bytes;
	cursor->left -= size_bytes;
	return start;
}

static uint64_t take_varint(struct cursor *cursor)
{
	uint64_t value = 0;

	for (unsigned shift = 0; shift < 64 && cursor->left; shift += 7) {
		uint8_t byte = *take(cursor, 1);

		value |= (uint64_t)(byte & 0x7f) << shift;
		if (byte < 0x80)
			return value;
	}
	cursor->has_failed = true;
	return 0;
}

static uint64_t take_change(struct cursor *cursor, uint64_t *last)
{
	uint64_t folded = take_varint(cursor);

	return *last += folded >> 1 ^ -(folded & 1);
}

static struct cursor cursor_over(const struct bytes *column)
{
	return (struct cursor){.at = column->items, .left = column->count};
}

static bool load_column(struct decoder *decoder, struct cursor *body, struct bytes *column)
{
	struct column_header header;
	const uint8_t *data = take(body, sizeof(header));

	if (!data)
		return false;
	memcpy(&header, data, sizeof(header));
	data = take(body, header.stored_bytes);
	if (!data || header.size_bytes > CHUNK_MAX_BYTES)
		return false;
	vec_reserve(column, header.size_bytes + (size_t)1);
	column->count = header.size_bytes;
	if (header.stored_bytes == header.size_bytes) {
		memcpy(column->items, data, header.size_bytes);
		return true;
	}
	return decoder->zstd && ZSTD_decompressDCtx(decoder->zstd, column->items, column->count,
						    data, header.stored_bytes) == header.size_bytes;
}

static bool load_shapes(struct decoder *decoder)
{
	struct cursor spelled = cursor_over(&decoder->columns[COLUMN_NEW_SHAPES]);
	struct cursor payloads = cursor_over(&decoder->columns[COLUMN_PAYLOADS]);
	uint64_t last_a[EVENT_KINDS] = {0};
	uint64_t last_b[EVENT_KINDS] = {0};

	decoder->shapes.count = 0;
	decoder->has_messages = false;
	vec_push(&decoder->shapes, (struct event){0});
	while (spelled.left && decoder->shapes.count <= decoder->count) {
		uint64_t kind = take_varint(&spelled);
		uint64_t cpu = take_varint(&spelled);
		struct event shape = {.kind = kind, .cpu = cpu, .aux = take_varint(&spelled)};

		if (kind >= EVENT_KINDS || kind == EVENT_GAP || cpu >= MAX_CPUS)
			return false;
		shape.a = take_change(&spelled, &last_a[kind]);
		if (event_has_payload(&shape)) {
			const uint8_t *payload = take(&payloads, payload_room(shape.payload_bytes));

			if (!payload || payload[shape.payload_bytes] ||
			    shape.payload_bytes > MAX_PAYLOAD_BYTES)
				return false;
			shape.payload = payload;
		} else {
			shape.b = take_change(&spelled, &last_b[kind]);
		}
		if (spelled.has_failed)
			return false;
		decoder->has_messages |= kind == EVENT_MESSAGE;
		vec_push(&decoder->shapes, shape);
	}
	return !spelled.left;
}

static bool load_long_times(struct decoder *decoder)
{
	struct cursor cursor = cursor_over(&decoder->columns[COLUMN_LONG_TIMES]);

	decoder->long_times.count = 0;
	while (cursor.left && !cursor.has_failed && decoder->long_times.count < decoder->count) {
		uint64_t step_ns = take_varint(&cursor);

		vec_push(&decoder->long_times, min_u64(step_ns, INT64_MAX));
	}
	return !cursor.left && !cursor.has_failed;
}

/* Whether every reference has something to refer to. */
static bool references_hold(const struct decoder *decoder)
{
	const uint8_t *shape_low = decoder->columns[COLUMN_SHAPE_LOW].items;
	const uint8_t *shape_high = decoder->columns[COLUMN_SHAPE_HIGH].items;
	const uint8_t *time_low = decoder->columns[COLUMN_TIME_LOW].items;
	const uint8_t *time_high = decoder->columns[COLUMN_TIME_HIGH].items;
	uint16_t highest = 0;
	uint16_t new_shapes = 0;
	uint16_t long_times = 0;

#pragma omp simd reduction(max : highest) reduction(+ : new_shapes, long_times)
	for (size_t i = 0; i < decoder->count; i++) {
		uint16_t shape = shape_low[i] | shape_high[i] << 8;

		highest = shape > highest ? shape : highest;
		new_shapes += shape == SHAPE_NEW;
		long_times += (time_low[i] & time_high[i]) == 0xff;
	}
	return highest < decoder->shapes.count && new_shapes == decoder->shapes.count - 1 &&
	       long_times == decoder->long_times.count;
}

bool decoder_begin(struct decoder *decoder, const struct chunk_header *header, const uint8_t *body)
{
	struct cursor cursor = {.at = body, .left = header->body_bytes};

	decoder->at = decoder->count = header->event_count;
	if (decoder->count > CHUNK_MAX_EVENTS)
		return false;
	for (int column = 0; column < CHUNK_COLUMNS; column++)
		if (!load_column(decoder, &cursor, &decoder->columns[column]) ||
		    (column <= COLUMN_TIME_HIGH &&
		     decoder->columns[column].count != decoder->count))
			return false;
	if (!load_shapes(decoder) || !load_long_times(decoder) || !references_hold(decoder))
		return false;
	decoder->at = decoder->shapes_used = decoder->long_times_used = 0;
	decoder->time_ns = header->start_ns;
	decoder->end_ns = header->end_ns;
	if (decoder->has_messages)
		memset(decoder->exchanges, 0, sizeof(decoder->exchanges));
	return true;
}

static void restore_exchanges(struct decoder *decoder, struct event *events, size_t count)
{
	uint16_t places[MAX_READ_EVENTS];
	size_t messages = 0;

	/* Without a branch, since no processor can foresee which events are messages. */
	for (size_t i = 0; i < count; i++) {
		places[messages] = i;
		messages += events[i].kind == EVENT_MESSAGE;
	}
	for (size_t i = 0; i < messages; i++) {
		struct event *event = &events[places[i]];
		uint32_t *last = &decoder->exchanges[exchange_slot(event->a)];

		*last += (uint32_t)event->b;
		event->b = event->b >> 32 << 32 | *last;
	}
}

size_t decoder_read(struct decoder *decoder, struct event *restrict events, size_t capacity)
{
	size_t count = min_u64(min_u64(capacity, MAX_READ_EVENTS), decoder->count - decoder->at);

	if (!count)
		return 0;
	const uint8_t *shape_low = decoder->columns[COLUMN_SHAPE_LOW].items + decoder->at;
	const uint8_t *shape_high = decoder->columns[COLUMN_SHAPE_HIGH].items + decoder->at;
	const uint8_t *time_low = decoder->columns[COLUMN_TIME_LOW].items + decoder->at;
	const uint8_t *time_high = decoder->columns[COLUMN_TIME_HIGH].items + decoder->at;
	size_t shapes_used = decoder->shapes_used;
	uint64_t time_ns = decoder->time_ns;

	for (size_t i = 0; i < count; i++) {
		size_t shape = shape_low[i] | shape_high[i] << 8;
		uint64_t step_ns = time_low[i] | time_high[i] << 8;

		if (step_ns == TIME_LONG)
			step_ns = decoder->long_times.items[decoder->long_times_used++];
		time_ns = min_u64(time_ns + step_ns, decoder->end_ns);
		shapes_used += shape == SHAPE_NEW;
		events[i] = decoder->shapes.items[shape == SHAPE_NEW ? shapes_used : shape];
		events[i].time_ns = time_ns;
	}
	if (decoder->has_messages)
		restore_exchanges(decoder, events, count);
	decoder->shapes_used = shapes_used;
	decoder->time_ns = time_ns;
	decoder->at += count;
	return count;
}
