/* Names requests from the bytes that cross sockets, and lets none of those bytes go any further. */
#include "bpf/shared_io.h"
#include "probe/loader.h"
#include "record/collectors/collector.h"
#include "record/collectors/message_copies.h"
#include "record/collectors/tls_sockets.h"
#include "trace/syscalls.h"

struct messages {
	struct message_copies copies;
	struct message_streams *streams;
	struct tls_sockets *tls; /* NULL without --tls */
};

static void list_forms(struct message_config *config)
{
	static const struct {
		const char *name;
		enum transfer_form form;
	} calls[] = {
		{"read", FORM_BUFFER},
		{"write", FORM_BUFFER},
		{"recvfrom", FORM_FLAGGED_BUFFER},
		{"sendto", FORM_FLAGGED_BUFFER},
		{"readv", FORM_VECTOR},
		{"writev", FORM_VECTOR},
		{"preadv2", FORM_VECTOR},
		{"pwritev2", FORM_VECTOR},
		{"recvmsg", FORM_MESSAGE},
		{"sendmsg", FORM_MESSAGE},
		{"recvmmsg", FORM_MESSAGES},
		{"recvmmsg_time64", FORM_MESSAGES},
		{"sendmmsg", FORM_MESSAGES},
		{"sendfile", FORM_HIDDEN},
		{"sendfile64", FORM_HIDDEN},
		{"splice", FORM_SPLICE},
		{"socketcall", FORM_SOCKETCALL},
	};

	for (size_t i = 0; i < 2 * ARRAY_COUNT(calls); i++) {
		int id = syscall_find(ARCH_NATIVE, calls[i / 2].name, i % 2);

		if (id < 0)
			continue;
		config->forms[id] = calls[i / 2].form;
		if (config->looks_at_exit[id % SYSCALL_COMPAT] < config->forms[id])
			config->looks_at_exit[id % SYSCALL_COMPAT] = config->forms[id];
	}
}

static void emit(void *live, const struct event *event)
{
	live_pass(live, event);
}

/* Should it fail, the copying only goes on. */
static void limit(void *live, uint64_t socket_id, uint32_t inode, enum copy_extent extent)
{
	programs_call(&((struct live *)live)->programs, "limit_copying",
		      (const uint64_t[PROGRAM_ARGUMENTS]){socket_id, inode, extent});
}

static void follow_whole(void *live, uint64_t socket_id, uint32_t inode)
{
	programs_call(&((struct live *)live)->programs, "follow_whole",
		      (const uint64_t[PROGRAM_ARGUMENTS]){socket_id, inode});
}

static int configure(struct live *live, void *state, struct error *err)
{
	struct messages *messages = state;
	struct message_config config = {0};
	bool reads_tls = live->programs.config.groups & EVENTS_TLS;

	messages->streams =
		message_streams_create(&(struct stream_outlet){.emit = emit,
							       .limit = limit,
							       .follow_whole = follow_whole,
							       .context = live},
				       reads_tls);
	messages->tls = reads_tls ? tls_sockets_create(messages->streams) : NULL;
	list_forms(&config);
	int code = bpf_map__set_initial_value(programs_map(&live->programs, ".rodata.messages"),
					      &config, sizeof(config));

	return code ? loader_explain(err, code, "configure the copying of messages") : 0;
}

static void on_call(struct live *live, struct messages *messages, const struct event *event)
{
	struct copied_call call = message_copies_finish(&messages->copies, event);

	if (event->a & RAW_IS_DECRYPTED)
		return tls_sockets_return(messages->tls, &call);
	live_pass(live, &(struct event){.time_ns = event->time_ns,
					.kind = call.raw.is_light ? EVENT_CALL_RESULT
								  : EVENT_SYSCALL_EXIT,
					.cpu = event->cpu,
					.a = (int64_t)call.raw.result});
	message_streams_feed(messages->streams, RAW_ID(event->a), &call);
}

/* The update that the end of the recording brings says nothing about the connection. */
static bool is_shutdown(const struct live *live, const struct event *event)
{
	return ((const struct socket_record *)event->payload)->news == SOCKET_UPDATED &&
	       event->time_ns < live->end_ns;
}

static void on_event(struct live *live, void *state, const struct event *event)
{
	struct messages *messages = state;

	switch (event->kind) {
	case EVENT_RAW_CALL:
		return on_call(live, messages, event);
	case EVENT_RAW_BYTES:
		return message_copies_add(&messages->copies, event);
	case EVENT_TLS_ENTER:
		return tls_sockets_enter(messages->tls, event);
	case EVENT_TLS_SOCKET:
		return tls_sockets_use(messages->tls, event);
	case EVENT_SOCKET:
		if (is_shutdown(live, event))
			message_streams_shut_down(messages->streams, event);
		return live_pass(live, event);
	case EVENT_SOCKET_GONE:
		message_streams_remove(messages->streams, event);
		return live_pass(live, event);
	case EVENT_LOSS_BEGIN:
		message_copies_abandon(&messages->copies, event->cpu);
		return live_pass(live, event);
	default:
		return;
	}
}

static void release(void *state)
{
	struct messages *messages = state;

	message_copies_free(&messages->copies);
	tls_sockets_destroy(messages->tls);
	message_streams_destroy(messages->streams);
}

const struct collector messages_collector = {
	.groups = EVENTS_MESSAGES,
	.state_bytes = sizeof(struct messages),
	.configure = configure,
	.kinds = {EVENT_RAW_CALL, EVENT_RAW_BYTES, EVENT_RAW_VOID, EVENT_SOCKET, EVENT_SOCKET_GONE,
		  EVENT_LOSS_BEGIN, EVENT_TLS_ENTER, EVENT_TLS_SOCKET},
	.on_event = on_event,
	.release = release,
};
