/*
 * Turns the reads and writes of stream sockets into EVENT_MESSAGE, and the EVENT_NAME of each name
 * before its first use. It gives each socket's calls to a conversation, in their true order.
 */
#pragma once

#include "bpf/shared_messages.h"
#include "protocols/protocol.h"
#include "trace/event.h"

struct stream_outlet {
	void (*emit)(void *context, const struct event *event);
	/* Tells the kernel side to copy less of a socket. */
	void (*limit)(void *context, uint64_t socket_id, uint32_t inode, enum copy_extent extent);
	/* Tells a light recording not to sample the socket's turns. */
	void (*follow_whole)(void *context, uint64_t socket_id, uint32_t inode);
	void *context;
};

/* A read or write as the kernel side told it. What comes of it has its time and CPU. */
struct copied_call {
	const struct event *event;
	struct raw_call raw;
	struct payload payload;
};

struct message_streams;

/* With reads_tls, a TLS socket's plain text may follow. */
struct message_streams *message_streams_create(const struct stream_outlet *outlet, bool reads_tls);
void message_streams_destroy(struct message_streams *streams);

void message_streams_feed(struct message_streams *streams, uint64_t socket_id,
			  const struct copied_call *call);
/* These two take the event that says so. First, this end will send no more. */
void message_streams_shut_down(struct message_streams *streams, const struct event *event);
void message_streams_remove(struct message_streams *streams, const struct event *event);

/* NULL unless the socket carries TLS. Else where to keep its library's connection, 0 at first. */
uint64_t *message_streams_tls_connection(struct message_streams *streams, uint64_t socket_id);
/* The socket must carry TLS. The call's numbers count its library's calls. */
void message_streams_feed_decrypted(struct message_streams *streams, uint64_t socket_id,
				    const struct copied_call *call);
