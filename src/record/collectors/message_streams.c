#include "record/collectors/message_streams.h"

#include <string.h>

#include "base/recent.h"
#include "base/units.h"
#include "base/vec.h"
#include "bpf/shared_io.h"
#include "trace/message.h"

/* Not every socket's end is told, so those unused for this many newer ones are forgotten. */
enum { RECENT_STREAMS = 1 << 16 };
/* With --tls, a socket whose plain text has not turned up after this many calls is unparsed. */
enum { MAX_CALLS_UNDECRYPTED = 16 };

#define MAX_HELD_BYTES (16 * MIB)
#define MAX_HELD_NS (100 * NS_PER_MS)

_Static_assert((int)PROTOCOL_TLS == MESSAGE_TLS &&
		       (int)EXCHANGE_IN_TRANSACTION == MESSAGE_IN_TRANSACTION,
	       "steps are stored as they are");

/*
 * A writer can be off its CPU for so long that another thread reads the reply before the write has
 * returned. Such a read waits for that write, and its messages follow the write's.
 */
struct held_read {
	uint64_t time_ns;
	uint16_t awaited_write;
	struct payload payload; /* the head and the tail are one allocation */
};

struct stream {
	uint64_t socket_id;
	struct conversation *conversation; /* NULL once it is hopeless */
	VEC(struct held_read) held;
	uint64_t limited_ns; /* when the kernel side was last told the extent */
	uint64_t tls_connection;
	uint32_t inode;
	uint16_t numbers[2];   /* of its last read and write */
	uint16_t parsed_write; /* the number of the last that the conversation took */
	uint8_t role;	       /* enum conversation_role */
	uint8_t protocol;      /* of its last step */
	uint8_t extent;	       /* enum copy_extent */
	uint8_t calls_undecrypted;
	bool is_server; /* by its role, or else by its last request */
	bool is_tls;
	bool is_reported_undecrypted;
	bool is_decrypted;
	bool is_followed_whole;
};

struct message_streams {
	struct stream_outlet outlet;
	struct exchange_sink sink;
	struct recent streams;
	uint32_t stored_names;
	size_t held_bytes;
	bool reads_tls;
	/* What the steps that come now belong to. */
	const struct event *cause;
	struct stream *stream;
	size_t step_count;
};

static void emit(struct message_streams *self, struct event event)
{
	event.time_ns = self->cause->time_ns;
	event.cpu = self->cause->cpu;
	self->outlet.emit(self->outlet.context, &event);
}

static void store_names(struct message_streams *self, uint32_t until_id)
{
	while (self->stored_names < until_id) {
		const char *text = request_names_text(self->sink.names, ++self->stored_names);

		emit(self, (struct event){.kind = EVENT_NAME,
					  .a = NAME_KEY(NAME_REQUEST, self->stored_names),
					  .payload = text,
					  .payload_bytes = strlen(text)});
	}
}

static void emit_step(struct message_streams *self, const struct exchange_step *step)
{
	const struct stream *stream = self->stream;
	struct message message = {
		.socket_id = stream->socket_id,
		.exchange = step->exchange,
		.name = step->name,
		.flags = step->flags | (stream->is_decrypted ? MESSAGE_IS_DECRYPTED : 0),
		.status = step->status,
		.protocol = step->protocol,
	};

	store_names(self, step->name);
	emit(self, message_to_event(&message));
}

static void on_step(void *context, const struct exchange_step *step)
{
	struct message_streams *self = context;
	struct stream *stream = self->stream;

	self->step_count++;
	stream->protocol = step->protocol;
	if (step->flags & EXCHANGE_REQUEST_BEGIN)
		stream->is_server = !(step->flags & EXCHANGE_IS_CLIENT);
	if (step->protocol == PROTOCOL_TLS && self->reads_tls && !stream->is_tls)
		stream->is_tls = true;
	else
		emit_step(self, step);
}

static void parse(struct stream *stream, const struct payload *payload)
{
	if (!stream->conversation || conversation_feed(stream->conversation, payload))
		return;
	conversation_destroy(stream->conversation);
	stream->conversation = NULL;
	stream->extent = stream->is_tls ? EXTENT_LENGTH : EXTENT_NOTHING;
}

static size_t held_size_bytes(const struct payload *payload)
{
	return sizeof(struct held_read) + payload->head_bytes + payload->tail_bytes;
}

static void hold_read(struct message_streams *self, const struct copied_call *call)
{
	struct payload copy = call->payload;
	uint8_t *bytes = mem_resize(NULL, copy.head_bytes + copy.tail_bytes + 1, 1);

	copy.head = memcpy(bytes, copy.head, copy.head_bytes);
	copy.tail = memcpy(bytes + copy.head_bytes, copy.tail, copy.tail_bytes);
	self->held_bytes += held_size_bytes(&copy);
	vec_push(&self->stream->held, (struct held_read){.time_ns = call->event->time_ns,
							 .awaited_write = call->raw.writes_begun,
							 .payload = copy});
}

static bool is_awaited(const struct stream *stream, uint16_t write)
{
	return (int16_t)(write - stream->parsed_write) > 0;
}

/* Parses the held reads whose writes have returned, or else all of them. */
static void release_reads(struct message_streams *self, struct stream *stream, bool takes_all)
{
	struct held_read *first = stream->held.items;
	size_t count = 0;

	for (; count < stream->held.count; count++) {
		if (!takes_all && is_awaited(stream, first[count].awaited_write))
			break;
		parse(stream, &first[count].payload);
		self->held_bytes -= held_size_bytes(&first[count].payload);
		free((void *)first[count].payload.head);
	}
	stream->held.count -= count;
	if (count)
		memmove(first, first + count, stream->held.count * sizeof(*first));
}

static bool must_hold(const struct message_streams *self, const struct copied_call *call)
{
	const struct stream *stream = self->stream;

	return stream->conversation && !stream->is_server &&
	       is_awaited(stream, call->raw.writes_begun) && self->held_bytes < MAX_HELD_BYTES &&
	       (!stream->held.count ||
		call->event->time_ns - stream->held.items->time_ns < MAX_HELD_NS);
}

static void parse_in_order(struct message_streams *self, const struct copied_call *call)
{
	struct stream *stream = self->stream;

	if (call->payload.is_write) {
		stream->parsed_write = call->raw.number;
		parse(stream, &call->payload);
		release_reads(self, stream, false);
	} else if (must_hold(self, call)) {
		hold_read(self, call);
	} else {
		release_reads(self, stream, true);
		parse(stream, &call->payload);
	}
}

static void interrupt(struct message_streams *self, void (*how)(struct conversation *))
{
	release_reads(self, self->stream, true);
	if (self->stream->conversation)
		how(self->stream->conversation);
}

static void report_undecrypted(struct message_streams *self)
{
	struct stream *stream = self->stream;

	if (!stream->is_tls || stream->is_decrypted || stream->is_reported_undecrypted)
		return;
	stream->is_reported_undecrypted = true;
	emit_step(self,
		  &(struct exchange_step){.flags = EXCHANGE_UNPARSED, .protocol = PROTOCOL_TLS});
}

static void free_stream(void *context, void *value)
{
	struct stream *stream = value;

	conversation_destroy(stream->conversation);
	stream->conversation = NULL;
	release_reads(context, stream, true);
	vec_free(&stream->held);
	free(stream);
}

/* Makes it the stream that steps belong to. It may be NULL. */
static struct stream *select_stream(struct message_streams *self, uint64_t socket_id,
				    const struct event *cause)
{
	self->cause = cause;
	self->step_count = 0;
	return self->stream = recent_get(&self->streams, socket_id);
}

/* Says what a connection without exchanges was, so that its login or handshake is no request. */
static void report_unused(struct message_streams *self)
{
	const struct stream *stream = self->stream;
	enum protocol_id protocol = stream->conversation
					    ? conversation_unused_protocol(stream->conversation)
					    : PROTOCOL_UNKNOWN;

	if (!stream->tls_connection)
		report_undecrypted(self);
	else if (stream->protocol == PROTOCOL_TLS && !stream->is_reported_undecrypted)
		protocol = PROTOCOL_TLS;
	if (protocol != PROTOCOL_UNKNOWN)
		emit_step(self, &(struct exchange_step){.protocol = protocol});
}

static void close_stream(struct message_streams *self)
{
	report_unused(self);
	interrupt(self, conversation_close);
}

static void remove_stream(struct message_streams *self)
{
	close_stream(self);
	recent_remove(&self->streams, self->stream->socket_id);
}

static enum conversation_role role_of(uint8_t socket_flags)
{
	if (socket_flags & SOCKET_PASSIVE)
		return CONVERSATION_SERVER;
	return socket_flags & SOCKET_FOLLOWED ? CONVERSATION_CLIENT : CONVERSATION_EITHER;
}

static struct stream *add_stream(struct message_streams *self, uint64_t socket_id,
				 const struct raw_call *raw)
{
	struct stream *stream = mem_alloc(sizeof(*stream));

	stream->socket_id = socket_id;
	stream->inode = raw->inode;
	stream->role = role_of(raw->socket_flags);
	stream->is_server = stream->role == CONVERSATION_SERVER;
	stream->conversation = conversation_create(&self->sink, stream->role);
	recent_put(&self->streams, socket_id, stream);
	return self->stream = stream;
}

/* A number that goes back is no loss: the count begins again when a socket changes hands. */
static bool follows_loss(uint16_t *last, uint16_t number)
{
	int16_t step = (int16_t)(number - *last);

	*last = number;
	return step > 1;
}

/* HTTP/1 says at the start of a large message how long it is. Many small ones must all be seen. */
static void limit_copying(struct message_streams *self, const struct copied_call *call)
{
	struct stream *stream = self->stream;

	if (call->payload.head_bytes > COPY_START_BYTES && stream->protocol == PROTOCOL_HTTP1 &&
	    self->step_count <= 1 && stream->extent == EXTENT_WHOLE)
		stream->extent = EXTENT_START;
	/* The calls that were already in the ring do not show the limit. */
	if (call->raw.extent >= stream->extent || call->event->time_ns <= stream->limited_ns)
		return;
	self->outlet.limit(self->outlet.context, stream->socket_id, stream->inode, stream->extent);
	stream->limited_ns = clock_now_ns();
}

/* HTTP/2's requests overlap, and each one's name depends on those before it. */
static void keep_from_sampling(struct message_streams *self)
{
	struct stream *stream = self->stream;

	if (stream->is_followed_whole ||
	    (stream->protocol != PROTOCOL_HTTP2 && stream->protocol != PROTOCOL_GRPC))
		return;
	stream->is_followed_whole = true;
	self->outlet.follow_whole(self->outlet.context, stream->socket_id, stream->inode);
}

void message_streams_feed(struct message_streams *self, uint64_t socket_id,
			  const struct copied_call *call)
{
	struct stream *stream = select_stream(self, socket_id, call->event);
	bool is_write = call->payload.is_write;

	if (stream && stream->inode != call->raw.inode) {
		remove_stream(self);
		stream = NULL;
	}
	stream = stream ?: add_stream(self, socket_id, &call->raw);
	if (follows_loss(&stream->numbers[is_write], call->raw.number) ||
	    call->raw.is_length_unknown)
		interrupt(self, conversation_lose);
	if (!stream->is_tls)
		parse_in_order(self, call);
	else if (!stream->tls_connection && ++stream->calls_undecrypted == MAX_CALLS_UNDECRYPTED)
		report_undecrypted(self);
	/* A server may still reply to a client that has shut down its side. */
	if (!is_write && !call->raw.result && !stream->is_server)
		interrupt(self, conversation_close);
	limit_copying(self, call);
	if (call->raw.is_light)
		keep_from_sampling(self);
}

void message_streams_shut_down(struct message_streams *self, const struct event *event)
{
	if (select_stream(self, event->a, event) && self->stream->is_server)
		close_stream(self);
}

void message_streams_remove(struct message_streams *self, const struct event *event)
{
	if (select_stream(self, event->a, event))
		remove_stream(self);
}

uint64_t *message_streams_tls_connection(struct message_streams *self, uint64_t socket_id)
{
	struct stream *stream = recent_get(&self->streams, socket_id);

	return stream && stream->is_tls ? &stream->tls_connection : NULL;
}

void message_streams_feed_decrypted(struct message_streams *self, uint64_t socket_id,
				    const struct copied_call *call)
{
	struct stream *stream = select_stream(self, socket_id, call->event);

	if (!stream->is_decrypted) {
		stream->conversation = conversation_create(&self->sink, stream->role);
		stream->parsed_write = call->raw.number;
	}
	stream->is_decrypted = true;
	parse_in_order(self, call);
}

struct message_streams *message_streams_create(const struct stream_outlet *outlet, bool reads_tls)
{
	struct message_streams *self = mem_alloc(sizeof(*self));

	self->outlet = *outlet;
	self->reads_tls = reads_tls;
	self->sink = (struct exchange_sink){
		.names = request_names_create(), .on_step = on_step, .context = self};
	self->streams =
		(struct recent){.limit = RECENT_STREAMS, .release = free_stream, .context = self};
	return self;
}

void message_streams_destroy(struct message_streams *self)
{
	if (!self)
		return;
	recent_free(&self->streams);
	request_names_destroy(self->sink.names);
	free(self);
}
