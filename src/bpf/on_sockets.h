/* What happens to sockets outside their owners' syscalls, and the lists of those that exist. */
#pragma once

#include "bpf/listing.h"
#include "bpf/on_transfers.h"

/*
 * On loopback a send delivers in its own softirq, which shows who has the other end. That softirq
 * also runs whatever the delivery sets off, so the thread must be sending, and not be the owner.
 */
static __always_inline void note_sender(struct cpu_page *page, struct watch *watch, __u64 id,
					__u8 role)
{
	if (watch->flags & SOCKET_PEER_SEEN ||
	    (watch->kind != FD_UNIX && !delivers_own_send(page)) ||
	    bpf_get_current_pid_tgid() >> 32 == watch->tgid)
		return;
	if (role_of(WAIT_SYSCALL(wait_of(current_task(), NULL))) != role)
		return;
	watch->flags |= SOCKET_PEER_SEEN;
	emit_holder(id, EVENT_SOCKET_PEER);
}

/* The kernel makes later subflows by itself, so no traced thread and perhaps no listener has. */
static __always_inline bool joins_watched(const struct sock *sock)
{
	const struct sock *first = joined_subflow(sock);

	return first && watch_of(first);
}

static __always_inline void on_established(struct cpu_page *page, const struct sock *sock)
{
	struct watch *watch = watch_of(sock);
	bool is_active = BPF_CORE_READ(sock, __sk_common.skc_state) != PHASE_SYN_RECV;

	/* With Fast Open, one can be accepted before this. */
	if (watch && (is_active || (watch->inode && watch->inode == inode_of(sock)))) {
		watch->received = BPF_CORE_READ((const struct tcp_sock *)sock, rcv_nxt);
		update_socket((__u64)sock, SOCKET_OPENED, PHASE_ESTABLISHED, watch->flags);
		return;
	}
	if (is_active || !(listener_of(sock) || is_in_whole_network(sock) || joins_watched(sock)))
		return;
	introduce_socket((__u64)sock, SOCKET_OPENED, PHASE_ESTABLISHED,
			 SOCKET_PASSIVE | SOCKET_UNACCEPTED);
	if ((watch = watch_of(sock)))
		note_sender(page, watch, id_of(sock), ROLE_FD);
}

/* Its owner may exit, and the recording end, before the peer has answered. */
static __always_inline void on_finishing(const struct sock *sock, __u32 before)
{
	const struct watch *watch = watch_of(sock);

	if (watch && watch->flags & SOCKET_FOLLOWED)
		update_socket((__u64)sock, SOCKET_UPDATED, before, watch->flags);
}

static __always_inline void on_closed(const struct sock *sock, __u32 before)
{
	struct watch *watch = watch_of(sock);

	if (watch && watch->flags & SOCKET_FOLLOWED) {
		remove_listener(watch);
		update_socket((__u64)sock, SOCKET_CLOSED, before, watch->flags);
	} else if (before != PHASE_LISTEN && is_in_whole_network(sock)) {
		introduce_socket((__u64)sock, SOCKET_CLOSED, before, 0);
	}
}

/* It fires before the socket has the new state. */
SEC("raw_tp")
int BPF_PROG(on_tcp_state, const struct sock *sock, __u32 before, __u32 after)
{
	const __u32 wanted = 1 << PHASE_SYN_SENT | 1 << PHASE_LISTEN | 1 << PHASE_ESTABLISHED |
			     1 << PHASE_FIN_WAIT1 | 1 << PHASE_LAST_ACK | 1 << PHASE_CLOSE;
	struct cpu_page *page = this_page();

	if (!page || !(wanted >> (after & 31) & 1) || before == after || !is_plain_tcp(sock))
		return 0;
	if (after == PHASE_ESTABLISHED)
		on_established(page, sock);
	else if (after == PHASE_CLOSE)
		on_closed(sock, before);
	else if (after == PHASE_FIN_WAIT1 || after == PHASE_LAST_ACK)
		on_finishing(sock, before);
	else if (page->is_traced || is_in_whole_network(sock) || joins_watched(sock))
		introduce_socket((__u64)sock,
				 after == PHASE_LISTEN ? SOCKET_SEEN : SOCKET_CONNECTING, after, 0);
	return 0;
}

SEC("raw_tp")
int BPF_PROG(on_tcp_destroy, const struct sock *sock)
{
	struct cpu_page *page = this_page();

	if (page)
		stop_watching(page, id_of(sock));
	return 0;
}

static __always_inline void emit_retransmit(const void *sock, struct retransmit_record *record)
{
	struct cpu_page *page = this_page();

	if (!page)
		return;
	pin();
	emit_payload(page, EVENT_RETRANSMIT, id_of(sock), record, sizeof(*record));
	unpin();
}

static __always_inline bool wants_retransmits(const struct sock *sock)
{
	const struct watch *watch = watch_of(sock);

	return config.mode == TARGET_ALL || (watch && watch->flags & SOCKET_FOLLOWED) ||
	       is_in_whole_network(sock);
}

static __always_inline enum retransmit_cause retransmit_cause(const struct tcp_sock *tcp)
{
	__u32 state = BPF_CORE_READ_BITFIELD_PROBED(tcp, inet_conn.icsk_ca_state);

	/* After a timeout, acknowledgements set off the rest, and for those the timer runs again.
	 */
	if (state == TCP_CA_LOSS && !BPF_CORE_READ(tcp, inet_conn.icsk_pending))
		return RETRANSMIT_TIMEOUT;
	if (state == TCP_CA_LOSS || state == TCP_CA_RECOVERY)
		return RETRANSMIT_FAST;
	/* Only a tail loss probe is sent again before recovery has begun. */
	return BPF_CORE_READ(tcp, packets_out) == 1 ? RETRANSMIT_LONE_PROBE : RETRANSMIT_PROBE;
}

SEC("raw_tp")
int on_retransmit(volatile __u64 *arguments)
{
	const struct sock *sock = (const struct sock *)arguments[0];
	const struct sk_buff *buffer = (const struct sk_buff *)arguments[1];
	const struct tcp_skb_cb *control = (const void *)buffer + bpf_core_field_offset(buffer->cb);
	struct retransmit_record record = {0};

	if ((io_config.retransmit_passes_error && (int)arguments[2]) || !wants_retransmits(sock))
		return 0;
	describe_ends(sock, &record.ends);
	record.segments = BPF_CORE_READ(control, tcp_gso_segs);
	record.cause = retransmit_cause((const struct tcp_sock *)sock);
	emit_retransmit(sock, &record);
	return 0;
}

SEC("raw_tp")
int BPF_PROG(on_synack_again, const struct sock *listener, const struct sock_common *request)
{
	struct retransmit_record record = {
		.ends.kind = FD_TCP, .segments = 1, .cause = RETRANSMIT_TIMEOUT};

	if (!wants_retransmits(listener))
		return 0;
	describe_common(request, &record.ends);
	emit_retransmit(listener, &record);
	return 0;
}

/* A Unix listener's queue has a buffer for each connection, whose new end owns it. */
static __always_inline void on_unix_connection(const struct sk_buff *buffer)
{
	const struct sock *sock = BPF_CORE_READ(buffer, sk);

	if (BPF_CORE_READ(sock, __sk_common.skc_family) == AF_UNIX &&
	    !BPF_CORE_READ(sock, sk_socket))
		introduce_socket((__u64)sock, SOCKET_OPENED, 0, SOCKET_PASSIVE | SOCKET_UNACCEPTED);
}

static __always_inline void queue_arrive(struct cpu_page *page, struct watch *watch, __u64 id)
{
	const struct sock *sock = TYPED(struct sock, watch->sock);
	__u8 phase = FIELD(sock, __sk_common.skc_state);

	/* Its process exited, and the address has gone to another socket. */
	if (watch->inode != inode_of(watch->sock) && watch->inode != ~0U && !was_queued(watch))
		return stop_watching(page, id);
	__u32 count = queued_messages(watch->sock, watch->kind);
	const struct sk_buff *last = FIELD(sock, sk_receive_queue.prev);

	if (!count)
		return;
	if (phase == PHASE_LISTEN)
		return on_unix_connection(last);
	emit_pinned(page, EVENT_READABLE, count == 1 ? ARRIVAL_FIRST : 0, id,
		    watch->flags & SOCKET_STREAM ? FIELD(last, len) : 0);
	if (phase == PHASE_ESTABLISHED)
		note_sender(page, watch, id, ROLE_WRITE);
}

SEC("raw_tp")
int BPF_PROG(on_readable, const void *address)
{
	__u64 id = id_of(address);

	if (!tells_of_arrival(address, id))
		return 0;
	struct watch *watch = bpf_map_lookup_elem(&watches, &id);
	struct cpu_page *page = watch ? this_page() : NULL;

	if (!page || !watch)
		return 0;
	tell_of_sender(page, watch);
	if (!(watch->flags & SOCKET_FOLLOWED))
		queue_arrive(page, watch, id);
	else if (tcp_arrive(page, watch, id, received_until(address), 0))
		note_sender(page, watch, id, ROLE_WRITE);
	return 0;
}

/* Before 6.3: a segment that is about to be taken in. */
SEC("raw_tp")
int BPF_PROG(on_tcp_segment, const struct tcp_sock *tcp, const struct sk_buff *buffer)
{
	const struct tcp_skb_cb *control = (const void *)buffer + bpf_core_field_offset(buffer->cb);
	__u64 id = id_of(tcp);

	if (records(EVENTS_LIGHT) &&
	    (BPF_CORE_READ(control, seq) == BPF_CORE_READ(control, end_seq) ||
	     !tells_of_arrival(tcp, id)))
		return 0;
	struct watch *watch = bpf_map_lookup_elem(&watches, &id);
	struct cpu_page *page = watch ? this_page() : NULL;

	if (!page || !watch || !(watch->flags & SOCKET_FOLLOWED) ||
	    (__s32)(BPF_CORE_READ(control, seq) - BPF_CORE_READ(tcp, rcv_nxt)) > 0)
		return 0;
	__u32 end = BPF_CORE_READ(control, end_seq) - (BPF_CORE_READ(control, tcp_flags) & TCP_FIN);

	tell_of_sender(page, watch);
	if (!watch->inode)
		tcp_arrive(page, watch, id, received_until(tcp), ARRIVAL_LATE);
	if (tcp_arrive(page, watch, id, end, 0))
		note_sender(page, watch, id, ROLE_WRITE);
	return 0;
}

/* Writes a record as a ring would hold it. */
static __noinline void write_socket(listing_t *listing, const struct sock *sock,
				    const struct described_socket *described, __u64 time_ns,
				    __u64 size_bytes)
{
	__u64 words[RECORD_PAYLOAD_SIZE(sizeof(described->record) + SOCKET_PATH_BYTES) / 8] = {
		RECORD_HEAD(time_ns, EVENT_SOCKET, 1, size_bytes), id_of(sock)};
	__u64 record_bytes = RECORD_PAYLOAD_SIZE(size_bytes);

	copy_socket(words + 2, described, size_bytes);
	asm volatile("" : "+r"(record_bytes));
	if (size_bytes && record_bytes <= sizeof(words))
		listing_write(listing, words, record_bytes);
}

/* Returns NULL unless the file is a socket that could be of interest. */
static __always_inline const struct sock *listed_sock(struct task_struct *task, struct file *file,
						      bool *is_traced)
{
	const struct task_state *state = state_of(task);

	*is_traced = state && state->is_traced;
	if (*is_traced && io_config.takes_whole_network)
		take_network(BPF_CORE_READ(task, nsproxy, net_ns, ns.inum));
	if ((!*is_traced && !io_config.takes_whole_network) ||
	    (READ(file, f_inode, i_mode) & S_IFMT) != S_IFSOCK)
		return NULL;
	const struct socket *socket = BPF_CORE_READ(file, private_data);

	return carrier_of(BPF_CORE_READ(socket, sk));
}

/* Watches and lists the sockets that the target has open. */
FILE_LISTER(list_sockets)(listing_t *listing, struct task_struct *task, struct file *file)
{
	bool is_traced = false;
	const struct sock *sock = listed_sock(task, file, &is_traced);

	if (!sock)
		return;
	bool is_wanted = is_plain_tcp(sock)
				 ? BPF_CORE_READ(sock, __sk_common.skc_state) != PHASE_CLOSE &&
					   (is_traced || is_in_whole_network(sock))
				 : is_traced && records(EVENTS_SOCKETS);
	struct watch *watch = watch_of(sock);
	struct described_socket described = {0};
	__u32 number = listing_number(listing) + 1;
	__u64 time_ns = bpf_ktime_get_ns();

	if (!is_wanted || (watch && watch->listed != number))
		return;
	if (watch)
		remove_listener(watch);
	describe_holder(BPF_CORE_READ(task, group_leader), &described.record.owner);
	write_socket(listing, sock, &described, time_ns,
		     start_watching(sock, READ(task, tgid), number, &described));
}

/* Gives the last figures of the connections that are still open. */
FILE_LISTER(list_connections)(listing_t *listing, struct task_struct *task, struct file *file)
{
	bool is_traced;
	const struct sock *sock = listed_sock(task, file, &is_traced);
	const struct watch *watch = sock ? watch_of(sock) : NULL;

	if (!watch || !(watch->flags & SOCKET_FOLLOWED))
		return;
	struct described_socket described = {0};
	struct socket_record *record = &described.record;

	record->news = SOCKET_UPDATED;
	record->ends.flags = watch->flags & ~SOCKET_UNACCEPTED;
	__u64 size_bytes = describe_socket(sock, &described);

	if (record->ends.phase != PHASE_CLOSE && record->ends.phase != PHASE_LISTEN)
		write_socket(listing, sock, &described, bpf_ktime_get_ns(), size_bytes);
}
