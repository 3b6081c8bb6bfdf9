/*
 * Reads and writes of stream sockets in a light recording, seen as the socket layer ends them.
 *
 * Past its budget, a service has only some turns followed. A turn is drawn when its first bytes
 * arrive, before anything is known of it, and is then followed to its end however long that takes.
 * The calls that its thread makes for it are followed too, and so is the traced service that they
 * reach.
 */
#pragma once

#include "bpf/light.h"
#include "bpf/on_messages.h"
#include "bpf/shared_sampling.h"
#include "bpf/socket_calls.h"

/* A longer turn is a stream that is not taking turns, and a service past its budget drops it. */
enum { MAX_TURN_CALLS = 1024 };
enum { NOT_DRAWN = -1 };

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__type(key, __u32);
	__type(value, struct service_sampling);
	__uint(max_entries, SAMPLED_SERVICES);
} samplings SEC(".maps");

static __always_inline struct service_sampling *sampling_of(__u32 service)
{
	return bpf_map_lookup_elem(&samplings, &service);
}

static __always_inline __u32 shift_of(__u32 service)
{
	const struct service_sampling *sampling = sampling_of(service);

	return sampling ? sampling->shift & MAX_SAMPLING_SHIFT : 0;
}

static __always_inline bool is_drawn(__u32 lot, __u32 shift)
{
	return !(lot & ((1U << shift) - 1));
}

/* The same for every segment that comes before the next read, so that a turn has one chance. */
static __always_inline __u32 tcp_lot(const void *sock)
{
	__u64 position = FIELD(TYPED(struct tcp_sock, sock), copied_seq);

	return id_of((const void *)(id_of(sock) + position * 0xd6e8feb86659fd93)) >> 24;
}

/* An accepted Unix socket has its listener's name. Of a nameless pair, the server reads first. */
static __always_inline void find_service(struct watch *watch, bool is_write)
{
	const struct unix_sock *own = (const struct unix_sock *)watch->sock;
	__u64 address;

	if (watch->kind == FD_UNIX) {
		const struct unix_sock *peer = (const struct unix_sock *)PROBE(own, peer);
		__u64 name = (__u64)PROBE(own, addr);

		address = name ?: (__u64)PROBE(peer, addr);
		watch->sampling.is_client = address ? !name : is_write;
	} else {
		watch->sampling.is_client = !(watch->flags & SOCKET_PASSIVE);
		address = watch->sampling.is_client ? PROBE(watch->sock, __sk_common.skc_dport)
						    : PROBE(watch->sock, __sk_common.skc_num);
	}
	address = address * 2 + watch->sampling.is_client;
	watch->sampling.service =
		(__u32)(id_of((const void *)address) >> 16) % (SAMPLED_SERVICES - 1) + 1;
	watch->sampling.turn.service = watch->sampling.service;
}

static __always_inline bool has_arrivals(const struct watch *watch)
{
	return io_config.has_data_ready || watch->flags & SOCKET_FOLLOWED;
}

static __always_inline void remember_skipped(const struct watch *watch, __u64 id)
{
	if (!watch->sampling.is_stream && has_arrivals(watch))
		*skipped_entry(id) = skipped_tag(id) |
				     (watch->flags & SOCKET_FOLLOWED ? SKIPPED_IS_TCP : 0) |
				     (watch->sampling.is_client ? 0 : watch->sampling.service);
}

static __always_inline __u32 own_shift(const struct watch *watch)
{
	return watch->sampling.is_multiplexed ? 0 : shift_of(watch->sampling.service);
}

static __always_inline struct following draw(const struct watch *watch, __u32 lot, __u32 shift)
{
	return (struct following){.stance = is_drawn(lot, shift) ? STANCE_FOLLOWED : STANCE_SKIPPED,
				  .shift = shift,
				  .service = watch->sampling.service};
}

/* A call goes the way of the request that it is made for, if its thread is on one. */
static __always_inline struct following draw_call(const struct cpu_page *page,
						  const struct watch *watch)
{
	if (page->following.stance != STANCE_NEUTRAL && !watch->sampling.is_multiplexed)
		return page->following;
	struct following turn = draw(watch, bpf_get_prandom_u32(), own_shift(watch));

	turn.stance = turn.stance == STANCE_FOLLOWED ? STANCE_NEUTRAL : STANCE_SKIPPED;
	return turn;
}

static __always_inline void resume_socket(struct watch *watch, __u64 id)
{
	forget_skipped(id);
	if (watch->flags & SOCKET_FOLLOWED)
		watch->received = FIELD(TYPED(struct tcp_sock, watch->sock), copied_seq);
}

/* Returns id if the socket is left out from now on, else 0. */
static __always_inline __u64 set_turn(struct watch *watch, __u64 id, struct following turn)
{
	bool was_skipped = watch->sampling.turn.stance == STANCE_SKIPPED;

	if (was_skipped && turn.stance != STANCE_SKIPPED && !watch->sampling.next.stance)
		resume_socket(watch, id);
	watch->sampling.turn = turn;
	watch->sampling.next.stance = STANCE_NEUTRAL;
	watch->sampling.calls = 0;
	if (was_skipped || turn.stance != STANCE_SKIPPED)
		return 0;
	/* A gap in the numbers has the parsers look for the start of a request. */
	watch->copying.writes += watch->sampling.is_client;
	watch->copying.reads += !watch->sampling.is_client;
	return id;
}

static __always_inline bool begins_turn(const struct watch *watch)
{
	if (watch->sampling.next.stance)
		return true;
	if (watch->sampling.turn.stance != STANCE_SKIPPED || watch->sampling.is_stream ||
	    !has_arrivals(watch))
		return !watch->sampling.is_unanswered;
	return watch->sampling.is_client;
}

static __always_inline void count_demand(const struct watch *watch, bool is_turn)
{
	struct service_sampling *sampling = sampling_of(watch->sampling.turn.service);
	__u64 weight = 1ULL << (watch->sampling.turn.shift & MAX_SAMPLING_SHIFT);

	if (sampling && !watch->sampling.is_multiplexed)
		count_up(is_turn ? &sampling->turns : &sampling->calls, weight);
}

/* Moves the socket on by a call that moves bytes. Returns what set_turn() does. */
static __always_inline __u64 take_turns(const struct cpu_page *page, struct watch *watch, __u64 id,
					bool is_write)
{
	bool is_request = is_write == watch->sampling.is_client;
	__u64 left_id = 0;

	if (is_request && begins_turn(watch)) {
		struct following turn = watch->sampling.next;

		if (watch->sampling.is_client)
			turn = draw_call(page, watch);
		else if (!turn.stance)
			turn = draw(watch, bpf_get_prandom_u32(), own_shift(watch));
		watch->sampling.is_stream = false;
		left_id = set_turn(watch, id, turn);
		if (turn.stance != STANCE_SKIPPED && turn.service == watch->sampling.service)
			count_demand(watch, true);
	} else if (watch->sampling.turn.stance != STANCE_SKIPPED &&
		   ++watch->sampling.calls >= MAX_TURN_CALLS && own_shift(watch)) {
		watch->sampling.is_stream = true;
		left_id = set_turn(watch, id, (struct following){.stance = STANCE_SKIPPED});
	}
	watch->sampling.is_unanswered = is_request;
	return left_id;
}

static __always_inline void set_thread_following(struct cpu_page *page, struct following following)
{
	struct task_state *state = state_of(current_task());

	page->following = following;
	if (state)
		state->following = following;
}

static __always_inline void pass_over(struct cpu_page *page, const struct watch *watch, __u64 id,
				      __u64 left_id)
{
	bool turns_away = watch->sampling.is_client ? page->following.stance == STANCE_FOLLOWED
						    : page->following.stance != STANCE_SKIPPED;

	if (!watch->sampling.next.stance)
		remember_skipped(watch, id);
	if (turns_away)
		set_thread_following(page, (struct following){.stance = STANCE_SKIPPED});
	if (turns_away || left_id)
		emit_pinned(page, EVENT_UNFOLLOWED, turns_away, left_id, 0);
}

static __always_inline bool is_peek(const struct pt_regs *regs, __u32 syscall)
{
	__u8 kind = socket_call_of(syscall);
	__u32 flags =
		kind == CALL_RECVMSG ? argument(regs, syscall, 2) : argument(regs, syscall, 3);

	return (kind == CALL_RECVFROM || kind == CALL_RECVMSG || kind == CALL_RECVMMSG) &&
	       flags & (MSG_PEEK | MSG_ERRQUEUE | MSG_OOB);
}

/*
 * The thread reads or writes this socket, or with address 0 is writing to one. Returns whether
 * that is followed, and if so has told of the call.
 */
GLOBAL_FUNCTION follow_call(__u64 address, __u32 is_write, __u32 moves_bytes)
{
	struct task_struct *task = current_task();
	struct cpu_page *page = this_page();
	__u64 wait = wait_of(task, NULL);
	__u32 syscall = WAIT_SYSCALL(wait);

	if (!page || !wait || role_of(syscall) != (is_write ? ROLE_WRITE : ROLE_READ) ||
	    is_peek(user_regs(task), syscall))
		return false;
	struct call call = describe_fd(task, argument(user_regs(task), syscall, 0));

	/* The kernel also uses sockets inside a thread's calls: for io_uring, or for a file. */
	if (!call.sock || (address && call.sock != carrier_of((const struct sock *)address)) ||
	    FIELD(TYPED(struct sock, call.sock), sk_type) != SOCK_STREAM)
		return false;
	use_socket((__u64)call.sock, (__u64)call.file, USE_OTHER);
	struct watch *watch = watch_of(call.sock);

	if (!watch)
		return false;
	if (!watch->sampling.service)
		find_service(watch, is_write);
	__u64 left_id = moves_bytes ? take_turns(page, watch, call.b, is_write) : 0;
	struct following turn = watch->sampling.turn;

	if (turn.stance == STANCE_SKIPPED) {
		pass_over(page, watch, call.b, left_id);
		return false;
	}
	if (turn.stance == STANCE_FOLLOWED &&
	    (page->following.stance != turn.stance || page->following.shift != turn.shift ||
	     page->following.service != turn.service))
		set_thread_following(page, turn);
	if (address)
		count_demand(watch, false);
	if (is_write)
		watch->copying.writes_begun = watch->copying.writes + 1;
	page->call_socket = call.b;
	emit_pinned(page, EVENT_IN_CALL, (syscall & (SYSCALL_IDS - 1)) + turn.shift * SYSCALL_IDS,
		    call.a, call.b);
	return true;
}

/* A reply that went unseen would pair every later one with the request before it. */
static __always_inline int end_transfer(__u64 address, bool is_write, int result)
{
	struct cpu_page *page = checked_traced_page();
	__u64 id = id_of((const void *)address);

	if (!page || (!is_write && result < 0) ||
	    (page->following.stance == STANCE_SKIPPED && is_skipped(id)) || !is_light() ||
	    !follow_call(address, is_write, result > 0))
		return 0;
	if (!records(EVENTS_MESSAGES) || !copy_transfer(result, true))
		emit_pinned(page, EVENT_CALL_RESULT, 0, result, 0);
	return 0;
}

SEC("raw_tp")
int BPF_PROG(on_socket_read, __u64 address, int result)
{
	return end_transfer(address, false, result);
}

SEC("raw_tp")
int BPF_PROG(on_socket_write, __u64 address, int result)
{
	return end_transfer(address, true, result);
}

#ifndef LEGACY
/* Before Linux 6.3 those tracepoints are missing, and the protocols' own functions stand in. */
#define TRANSFER_FUNCTION(function, is_write, takes_socket)                                        \
	SEC("fexit/" #function)                                                                    \
	int on_##function(void *arguments)                                                         \
	{                                                                                          \
		__u64 first = 0;                                                                   \
		__u64 result = 0;                                                                  \
                                                                                                   \
		if (!checked_traced_page())                                                        \
			return 0;                                                                  \
		bpf_get_func_arg(arguments, 0, &first);                                            \
		bpf_get_func_ret(arguments, &result);                                              \
		return end_transfer((takes_socket) ? (__u64)POINTER((struct socket *)first, sk)    \
						   : first,                                        \
				    is_write, result);                                             \
	}

TRANSFER_FUNCTION(tcp_recvmsg, false, false)
TRANSFER_FUNCTION(tcp_sendmsg, true, false)
TRANSFER_FUNCTION(unix_stream_recvmsg, false, true)
TRANSFER_FUNCTION(unix_stream_sendmsg, true, true)
/* And before 6.5, sendfile passes them by. */
TRANSFER_FUNCTION(kernel_sendpage, true, true)
#endif

/*
 * Whether an arrival can be passed over at a glance. Otherwise *shift is the one that it has won
 * a draw at, or NOT_DRAWN.
 */
static __always_inline bool skips_arrival(const void *sock, __u64 id, int *shift)
{
	*shift = NOT_DRAWN;
	if (!is_skipped(id) || !is_light())
		return false;
	__u32 entry = *skipped_entry(id);
	const struct cpu_page *page = traced_page();

	if (!(entry % SAMPLED_SERVICES))
		return true;
	if (page && page->following.stance == STANCE_FOLLOWED)
		return false;
	*shift = shift_of(entry % SAMPLED_SERVICES);
	return !is_drawn(entry & SKIPPED_IS_TCP ? tcp_lot(sock) : bpf_get_prandom_u32(), *shift);
}

static __always_inline struct following draw_arrival(const struct watch *watch,
						     struct following sender, int won_shift)
{
	__u32 shift = won_shift == NOT_DRAWN ? own_shift(watch) : won_shift & MAX_SAMPLING_SHIFT;
	bool is_tcp = watch->flags & SOCKET_FOLLOWED;

	sender.service = watch->sampling.service;
	if (shift && !is_tcp && queued_messages(watch->sock, FD_UNIX) > 1)
		return (struct following){.stance = STANCE_SKIPPED};
	if (shift && sender.stance != STANCE_NEUTRAL)
		return sender;
	if (won_shift != NOT_DRAWN)
		return draw(watch, 0, shift);
	return draw(watch, is_tcp ? tcp_lot(watch->sock) : bpf_get_prandom_u32(), shift);
}

/* Returns whether the arrival is to be told. */
GLOBAL_FUNCTION follow_arrival(__u64 id, int won_shift)
{
	struct watch *watch = bpf_map_lookup_elem(&watches, &id);
	struct cpu_page *page = this_page();

	if (!watch || !page)
		return false;
	bool was_skipped = watch->sampling.turn.stance == STANCE_SKIPPED;

	if (!is_light() && was_skipped)
		set_turn(watch, id, (struct following){.service = watch->sampling.service});
	if (!is_light() ||
	    FIELD(TYPED(struct sock, watch->sock), __sk_common.skc_state) == PHASE_LISTEN)
		return true;
	if (!(watch->flags & SOCKET_STREAM))
		return false;
	if (!watch->sampling.service)
		find_service(watch, false);
	if (watch->sampling.is_client || watch->sampling.is_stream)
		return !was_skipped;
	if (watch->sampling.next.stance)
		return watch->sampling.next.stance != STANCE_SKIPPED;
	if (!was_skipped && watch->sampling.is_unanswered)
		return true;
	bool is_senders = page->is_traced && (watch->kind == FD_UNIX || delivers_own_send(page));
	struct following turn = draw_arrival(
		watch, is_senders ? page->following : (struct following){0}, won_shift);

	if (was_skipped && turn.stance == STANCE_SKIPPED)
		return false;
	if (was_skipped)
		resume_socket(watch, id);
	watch->sampling.next = turn;
	return turn.stance != STANCE_SKIPPED;
}

static __always_inline bool tells_of_arrival(const void *sock, __u64 id)
{
	int won_shift;

	return !records(EVENTS_LIGHT) ||
	       (!skips_arrival(sock, id, &won_shift) && follow_arrival(id, won_shift));
}

/* The reader may run before the write that sent the bytes has ended, so that is told first. */
static __always_inline void tell_of_sender(struct cpu_page *page, const struct watch *watch)
{
	if (is_light() && page->is_traced && (watch->kind == FD_UNIX || delivers_own_send(page)))
		follow_call(0, true, true);
}

/* The collector runs this, with a socket's id and its inode. */
SEC("raw_tp")
int BPF_PROG(follow_whole, __u64 id, __u32 inode)
{
	struct watch *watch = bpf_map_lookup_elem(&watches, &id);

	if (watch && watch->inode == inode) {
		watch->sampling.is_multiplexed = true;
		forget_skipped(id);
	}
	return 0;
}
