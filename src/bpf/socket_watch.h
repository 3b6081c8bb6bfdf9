/*
 * Which sockets are traced. Most of what happens to one happens in an interrupt or in another
 * process, so the filter is a map of those that a traced thread has made, accepted or used.
 */
#pragma once

#include "bpf/socket_facts.h"

struct watch {
	const struct sock *sock;
	__u64 listener_key; /* if it counts among the listeners */
	__u32 inode;	    /* tells it from a later socket at the same address */
	__u32 tag;	    /* what it was described with: see socket_tag() */
	__u32 tgid;	    /* of its owner */
	__u32 received;	    /* TCP's sequence number at the last arrival, or unix_fingerprint() */
	__u32 listed;	    /* the number of its record from list_sockets, or 0 */
	__u8 kind;
	__u8 flags;	  /* enum socket_flag */
	__u8 period;	  /* of its last EVENT_SOCKET_RTT */
	__u8 sent_period; /* of its last EVENT_SOCKET_SENT */
	/* For on_messages.h. */
	struct {
		__u16 reads;
		__u16 writes;
		__u16 writes_begun;
		__u16 extent; /* enum copy_extent */
	} copying;
	/* For on_transfers.h. */
	struct {
		struct following turn; /* a neutral one is followed, but for no request's sake */
		struct following next; /* once its first bytes have arrived */
		__u16 calls;
		__u8 service; /* 0 until it is known, with is_client */
		bool is_client;
		bool is_unanswered;
		bool is_stream;	     /* see MAX_TURN_CALLS */
		bool is_multiplexed; /* its turns are no requests, so it is followed whole */
		__u8 unused;
	} sampling;
};

/*
 * The sockets that a light recording is leaving out, so that most of their hooks end without a
 * look at the watch. An entry has part of the id, then SKIPPED_IS_TCP and the service if it serves.
 */
enum { SKIPPED_ENTRIES = 1 << 14, SKIPPED_IS_TCP = 1 << 7 };

__u32 skipped_sockets[SKIPPED_ENTRIES];

static __always_inline __u32 *skipped_entry(__u64 id)
{
	return &skipped_sockets[id >> 1 & (SKIPPED_ENTRIES - 1)];
}

static __always_inline __u32 skipped_tag(__u64 id)
{
	return (id >> 16 | 1) << 8;
}

static __always_inline bool is_skipped(__u64 id)
{
	return (*skipped_entry(id) & ~0xffU) == skipped_tag(id);
}

static __always_inline void forget_skipped(__u64 id)
{
	if (records(EVENTS_TRANSFERS) && is_skipped(id))
		*skipped_entry(id) = 0;
}

struct listener {
	__u64 count; /* SO_REUSEPORT allows several */
	struct holder owner;
};

GROWING_HASH(__u64, struct watch) watches SEC(".maps"); /* by id */
/* A new connection does not say which listener made it, so these go by their address. */
GROWING_HASH(__u64, struct listener) listeners SEC(".maps");
GROWING_HASH(__u32, __u8) networks SEC(".maps"); /* those that are taken whole */

static __always_inline struct watch *watch_of(const void *sock)
{
	__u64 id = id_of(sock);

	return bpf_map_lookup_elem(&watches, &id);
}

/* Whether the watch was made for this Unix connection while it waited to be accepted. */
static __always_inline bool was_queued(const struct watch *watch)
{
	return watch->kind == FD_UNIX && !watch->inode &&
	       watch->received == unix_fingerprint(watch->sock);
}

static __always_inline void take_network(__u32 network)
{
	if (!bpf_map_lookup_elem(&networks, &network))
		bpf_map_update_elem(&networks, &network, &(__u8){1}, BPF_NOEXIST);
}

static __always_inline bool is_in_whole_network(const struct sock *sock)
{
	if (!io_config.takes_whole_network)
		return false;
	__u32 network = network_of(sock);

	return bpf_map_lookup_elem(&networks, &network);
}

static __always_inline __u64 listener_key(const struct sock *sock, __u32 address)
{
	__u64 place = (__u64)network_of(sock) << 16 | BPF_CORE_READ(sock, __sk_common.skc_num);

	return place * GOLDEN_RATIO + address;
}

static __always_inline const struct listener *listener_of(const struct sock *child)
{
	__u64 any = listener_key(child, 0);
	__u64 exact = any + BPF_CORE_READ(child, __sk_common.skc_rcv_saddr);
	const struct listener *listener = bpf_map_lookup_elem(&listeners, &exact);

	return listener ? listener : bpf_map_lookup_elem(&listeners, &any);
}

/* Returns its key, or 0. */
static __noinline __u64 add_listener(const struct sock *sock, const struct holder *owner)
{
	__u64 key = listener_key(sock, BPF_CORE_READ(sock, __sk_common.skc_rcv_saddr));
	struct listener fresh = {.owner = *owner};

	bpf_map_update_elem(&listeners, &key, &fresh, BPF_NOEXIST);
	struct listener *listener = bpf_map_lookup_elem(&listeners, &key);

	if (!listener) {
		count_failure();
		return 0;
	}
	count_up(&listener->count, 1);
	return key;
}

static __always_inline void remove_listener(struct watch *watch)
{
	__u64 key = watch->listener_key;
	struct listener *listener = bpf_map_lookup_elem(&listeners, &key);

	watch->listener_key = 0;
	if (!listener)
		return;
	count_up(&listener->count, -1);
	if (!*(volatile __u64 *)&listener->count)
		bpf_map_delete_elem(&listeners, &key);
}

/* No hook tells when other sockets bind, connect or change hands, so each use compares this. */
static __always_inline __u32 socket_tag(const void *address, __u32 tgid)
{
	const struct sock *sock = TYPED(struct sock, address);

	return (FIELD(sock, __sk_common.skc_portpair) * 31 + FIELD(sock, __sk_common.skc_state)) *
		       0x9e3779b1 +
	       tgid;
}

static __noinline bool store_watch(const struct sock *sock, const struct socket_record *record,
				   __u32 tgid, __u32 listed, __u64 key)
{
	__u64 id = id_of(sock);
	struct watch fresh = {.sock = sock,
			      .listener_key = key,
			      .inode = record->inode,
			      .tgid = tgid,
			      .listed = listed,
			      .kind = record->ends.kind,
			      .flags = record->ends.flags};

	forget_skipped(id);
	fresh.tag = socket_tag(sock, tgid);
	fresh.received = fresh.kind == FD_UNIX
				 ? unix_fingerprint(sock)
				 : BPF_CORE_READ((const struct tcp_sock *)sock, rcv_nxt);
	fresh.period = bpf_jiffies64() >> 8;
	/* A write that is under way may or may not be in the record's bytes. */
	fresh.sent_period = fresh.period - (record->news == SOCKET_SEEN);
	if (bpf_map_update_elem(&watches, &id, &fresh, BPF_ANY) == 0)
		return true;
	count_failure();
	return false;
}

/* Makes or replaces the socket's watch, and describes it. The record must have its owner. */
static __always_inline __u64 start_watching(const struct sock *sock, __u32 tgid, __u32 listed,
					    struct described_socket *out)
{
	struct socket_record *record = &out->record;
	__u8 flags = record->ends.flags;

	flags |= BPF_CORE_READ(sock, sk_type) == SOCK_STREAM ? SOCKET_STREAM : 0;
	flags |= is_plain_tcp(sock) ? SOCKET_FOLLOWED : 0;
	flags |= flags & SOCKET_FOLLOWED && mptcp_parent(sock) ? SOCKET_SUBFLOW : 0;
	/* An accepted connection keeps its listener's backlog, and no other has one. */
	if (flags & SOCKET_FOLLOWED && record->news != SOCKET_CONNECTING &&
	    BPF_CORE_READ(sock, sk_max_ack_backlog))
		flags |= SOCKET_PASSIVE;
	record->ends.flags = flags;
	__u64 size_bytes = describe_socket(sock, out);
	bool is_listener = flags & SOCKET_FOLLOWED && record->ends.phase == PHASE_LISTEN;

	if (!store_watch(sock, record, tgid, listed,
			 is_listener ? add_listener(sock, &record->owner) : 0))
		return 0;
	if (io_config.takes_whole_network)
		take_network(record->ends.network);
	return size_bytes;
}

static __noinline void emit_socket(const struct sock *sock, struct described_socket *described,
				   __u64 size_bytes)
{
	struct cpu_page *page = this_page();

	asm volatile("" : "+r"(size_bytes));
	if (!page || !size_bytes || size_bytes > sizeof(described->record) + SOCKET_PATH_BYTES)
		return;
	pin();
	__u64 time_ns = bpf_ktime_get_ns();
	__u64 *slot = ring_reserve(page, time_ns, RECORD_PAYLOAD_SIZE(size_bytes));

	if (slot) {
		slot[1] = id_of(sock);
		copy_socket(slot + 2, described, size_bytes);
		ring_commit(slot, RECORD_HEAD(time_ns, EVENT_SOCKET, 1, size_bytes));
	}
	unpin();
	struct watch *watch = slot ? NULL : watch_of(sock);

	/* So that its next use describes it again. */
	if (watch)
		watch->inode = ~0U;
}

/*
 * The next three are global, so that the verifier checks each once and apart from its callers.
 * They must not be called while pinned.
 */

/* A phase of 0 is the present one. The owner is the listener's if it has one, else this thread. */
__noinline int introduce_socket(__u64 address, __u32 news, __u32 phase, __u32 flags)
{
	const struct sock *sock = (const struct sock *)address;
	struct described_socket described = {
		.record = {.news = news, .ends = {.phase = phase, .flags = flags}}};
	__u32 tgid = 0;

	if (news == SOCKET_OPENED) {
		const struct listener *listener = listener_of(sock);

		if (listener)
			described.record.owner = listener->owner;
	} else if (news != SOCKET_CLOSED) {
		describe_holder((const void *)bpf_get_current_task(), &described.record.owner);
		tgid = bpf_get_current_pid_tgid() >> 32;
	}
	emit_socket(sock, &described, start_watching(sock, tgid, 0, &described));
	return 0;
}

/* For one that is watched already. */
__noinline int update_socket(__u64 address, __u32 news, __u32 phase, __u32 flags)
{
	const struct sock *sock = (const struct sock *)address;
	struct described_socket described = {
		.record = {.news = news,
			   .ends = {.phase = phase, .flags = flags & ~SOCKET_UNACCEPTED}}};

	emit_socket(sock, &described, describe_socket(sock, &described));
	return 0;
}

/* An EVENT_ACCEPT or EVENT_SOCKET_PEER that names this thread. */
__noinline int emit_holder(__u64 id, __u32 kind)
{
	struct cpu_page *page = this_page();
	struct holder holder = {0};

	if (!page)
		return 0;
	describe_holder((const void *)bpf_get_current_task(), &holder);
	pin();
	emit_payload(page, kind, id, &holder, sizeof(holder));
	unpin();
	return 0;
}

/*
 * Bytes of a TCP stream have arrived, up to this sequence number and not counting a FIN. Returns
 * false if they had been told of.
 */
static __always_inline bool tcp_arrive(struct cpu_page *page, struct watch *watch, __u64 id,
				       __u32 received, __u32 flags)
{
	__s32 size_bytes = (__s32)(received - watch->received);

	if (size_bytes <= 0)
		return false;
	if (FIELD(TYPED(struct tcp_sock, watch->sock), copied_seq) == watch->received &&
	    !(watch->flags & SOCKET_SUBFLOW && mptcp_holds_data(watch->sock)))
		flags |= ARRIVAL_FIRST;
	emit_pinned(page, EVENT_READABLE, flags, id, size_bytes);
	watch->received = received;
	return true;
}

static __always_inline __u32 received_until(const void *sock)
{
	bool has_fin = FIELD(TYPED(struct sock, sock), __sk_common.skc_flags) & SOCK_DONE_FLAG;

	return FIELD(TYPED(struct tcp_sock, sock), rcv_nxt) - has_fin;
}

static __always_inline void stop_watching(struct cpu_page *page, __u64 id)
{
	if (bpf_map_delete_elem(&watches, &id) == 0)
		emit_pinned(page, EVENT_SOCKET_GONE, 0, id, 0);
}
