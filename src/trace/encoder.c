#include "trace/encoder.h"

#include <string.h>
#include <zstd.h>

#include "base/varint.h"
#include "bpf/shared_hash.h"
#include "trace/format.h"

enum { CACHE_BITS = 13, PAYLOADS_ENOUGH_BYTES = 4 << 20, COMPRESSION_LEVEL = 1 };

struct shape {
	uint64_t a;
	uint64_t b;   /* for a payload, its offset in the column */
	uint64_t tag; /* aux, CPU and kind */
};

struct encoder {
	struct bytes columns[CHUNK_COLUMNS];
	size_t count;
	uint64_t time_ns;
	size_t shape_count;
	/* The latest shape with each hash. One that is pushed out is just spelled again. */
	uint16_t cache[1 << CACHE_BITS];
	struct shape shapes[CHUNK_MAX_EVENTS + 1];
	uint64_t last_a[EVENT_KINDS];
	uint64_t last_b[EVENT_KINDS];
	uint32_t exchanges[EXCHANGE_SLOTS];
	ZSTD_CCtx *zstd;
};

struct encoder *encoder_create(void)
{
	struct encoder *encoder = mem_alloc(sizeof(*encoder));

	for (int column = COLUMN_SHAPE_LOW; column <= COLUMN_TIME_HIGH; column++)
		vec_reserve(&encoder->columns[column], (size_t)CHUNK_MAX_EVENTS);
	encoder->zstd = ZSTD_createCCtx();
	return encoder;
}

void encoder_destroy(struct encoder *encoder)
{
	for (int column = 0; column < CHUNK_COLUMNS; column++)
		vec_free(&encoder->columns[column]);
	ZSTD_freeCCtx(encoder->zstd);
	free(encoder);
}

void encoder_begin(struct encoder *encoder, uint64_t start_ns)
{
	for (int column = 0; column < CHUNK_COLUMNS; column++)
		encoder->columns[column].count = 0;
	encoder->count = encoder->shape_count = 0;
	encoder->time_ns = start_ns;
	memset(encoder->cache, 0, sizeof(encoder->cache));
	memset(encoder->last_a, 0, sizeof(encoder->last_a));
	memset(encoder->last_b, 0, sizeof(encoder->last_b));
	memset(encoder->exchanges, 0, sizeof(encoder->exchanges));
}

static void put_change(struct bytes *column, uint64_t *last, uint64_t value)
{
	put_varint(column, zigzag(value - *last));
	*last = value;
}

static uint64_t tag_of(const struct event *event)
{
	return event->aux | (uint64_t)event->cpu << 32 | (uint64_t)event->kind << 48;
}

static uint16_t *cache_slot(struct encoder *encoder, const struct event *event, uint64_t b)
{
	uint64_t hash = event->a * GOLDEN_RATIO + b * 0xc2b2ae3d27d4eb4f +
			tag_of(event) * 0xd6e8feb86659fd93;

	return &encoder->cache[hash >> (64 - CACHE_BITS)];
}

__attribute__((noinline)) static uint16_t spell(struct encoder *encoder, const struct event *event,
						uint16_t *slot)
{
	struct bytes *column = &encoder->columns[COLUMN_NEW_SHAPES];
	struct shape shape = {.a = event->a, .b = event->b, .tag = tag_of(event)};

	put_varint(column, event->kind);
	put_varint(column, event->cpu);
	put_varint(column, event->aux);
	put_change(column, &encoder->last_a[event->kind], event->a);
	if (event_has_payload(event)) {
		struct bytes *payloads = &encoder->columns[COLUMN_PAYLOADS];

		shape.b = payloads->count;
		bytes_add(payloads, event->payload, event->payload_bytes);
		bytes_add(payloads, &(uint64_t){0},
			  payload_room(event->payload_bytes) - event->payload_bytes);
	} else {
		put_change(column, &encoder->last_b[event->kind], event->b);
	}
	*slot = (uint16_t)++encoder->shape_count;
	encoder->shapes[*slot] = shape;
	return SHAPE_NEW;
}

__attribute__((noinline)) static uint16_t number_with_payload(struct encoder *encoder,
							      const struct event *event)
{
	uint16_t *slot =
		cache_slot(encoder, event, hash_bytes(event->payload, event->payload_bytes));
	const struct shape *shape = &encoder->shapes[*slot];

	if (shape->tag == tag_of(event) && shape->a == event->a &&
	    memcmp(encoder->columns[COLUMN_PAYLOADS].items + shape->b, event->payload,
		   event->payload_bytes) == 0)
		return *slot;
	return spell(encoder, event, slot);
}

static inline uint16_t number_plain(struct encoder *encoder, const struct event *event)
{
	uint16_t *slot = cache_slot(encoder, event, event->b);
	const struct shape *shape = &encoder->shapes[*slot];

	if (!((shape->tag ^ tag_of(event)) | (shape->a ^ event->a) | (shape->b ^ event->b)))
		return *slot;
	return spell(encoder, event, slot);
}

__attribute__((noinline)) static uint16_t number_message(struct encoder *encoder,
							 const struct event *event)
{
	uint32_t *last = &encoder->exchanges[exchange_slot(event->a)];
	struct event stored = *event;

	stored.b = event->b >> 32 << 32 | (uint32_t)(event->b - *last);
	*last = (uint32_t)event->b;
	return number_plain(encoder, &stored);
}

size_t encoder_add(struct encoder *encoder, const struct event *events, size_t count)
{
	uint8_t *restrict shape_low = encoder->columns[COLUMN_SHAPE_LOW].items;
	uint8_t *restrict shape_high = encoder->columns[COLUMN_SHAPE_HIGH].items;
	uint8_t *restrict time_low = encoder->columns[COLUMN_TIME_LOW].items;
	uint8_t *restrict time_high = encoder->columns[COLUMN_TIME_HIGH].items;
	uint64_t time_ns = encoder->time_ns;
	size_t at = encoder->count;
	const struct event *event = events;

	for (; event < events + count && at < CHUNK_MAX_EVENTS; event++) {
		uint16_t shape;

		if (event->kind == EVENT_MESSAGE)
			shape = number_message(encoder, event);
		else if (event->kind < EVENT_TICK)
			shape = number_plain(encoder, event);
		else if (!event_has_payload(event))
			continue;
		else if (encoder->columns[COLUMN_PAYLOADS].count < PAYLOADS_ENOUGH_BYTES)
			shape = number_with_payload(encoder, event);
		else
			break;
		uint64_t step_ns = event->time_ns - time_ns;

		if (step_ns >= TIME_LONG) {
			put_varint(&encoder->columns[COLUMN_LONG_TIMES], step_ns);
			step_ns = TIME_LONG;
		}
		time_ns = event->time_ns;
		shape_low[at] = (uint8_t)shape;
		shape_high[at] = (uint8_t)(shape >> 8);
		time_low[at] = (uint8_t)step_ns;
		time_high[at++] = (uint8_t)(step_ns >> 8);
	}
	encoder->time_ns = time_ns;
	encoder->count = at;
	return (size_t)(event - events);
}

size_t encoder_event_count(const struct encoder *encoder)
{
	return encoder->count;
}

uint64_t encoder_time_ns(const struct encoder *encoder)
{
	return encoder->time_ns;
}

static void store_column(struct encoder *encoder, const struct bytes *column, struct bytes *body)
{
	struct column_header header = {.size_bytes = column->count, .stored_bytes = column->count};
	size_t room = ZSTD_compressBound(column->count);

	vec_reserve(body, body->count + sizeof(header) + room);
	uint8_t *data = body->items + body->count + sizeof(header);
	size_t stored = encoder->zstd ? ZSTD_compressCCtx(encoder->zstd, data, room, column->items,
							  column->count, COMPRESSION_LEVEL)
				      : column->count;

	/* The low bytes of times are nearly random, and not worth a reader's decompressing. */
	if (!ZSTD_isError(stored) && stored < column->count - column->count / 16)
		header.stored_bytes = stored;
	else if (column->count)
		memcpy(data, column->items, column->count);
	memcpy(data - sizeof(header), &header, sizeof(header));
	body->count += sizeof(header) + header.stored_bytes;
}

void encoder_finish(struct encoder *encoder, struct bytes *body)
{
	for (int column = 0; column < CHUNK_COLUMNS; column++) {
		if (column <= COLUMN_TIME_HIGH)
			encoder->columns[column].count = encoder->count;
		store_column(encoder, &encoder->columns[column], body);
	}
}
