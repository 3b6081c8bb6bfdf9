/* Tracks the lives of sockets: their addresses, owners and peers, and how they end. */
#include <string.h>

#include "model/socket_table.h"

struct described {
	struct socket_record record;
	char path[SOCKET_PATH_BYTES];
};

uint64_t ends_key(const struct socket_ends *ends, bool is_reversed)
{
	struct socket_ends key = {.kind = ends->kind};
	const struct in6_addr *local = (const void *)ends->local;

	memcpy(is_reversed ? key.remote : key.local, ends->local, sizeof(key.local));
	memcpy(is_reversed ? key.local : key.remote, ends->remote, sizeof(key.local));
	key.local_port = is_reversed ? ends->remote_port : ends->local_port;
	key.remote_port = is_reversed ? ends->local_port : ends->remote_port;
	if (IN6_IS_ADDR_LOOPBACK(local) || (IN6_IS_ADDR_V4MAPPED(local) && ends->local[12] == 127))
		key.network = ends->network;
	return hash_bytes(&key, sizeof(key));
}

static bool ends_with_owner(const struct live_socket *live)
{
	return live->socket.ends.kind && !(live->socket.ends.flags & SOCKET_FOLLOWED);
}

static void enlist(struct sockets *sockets, struct live_socket *live)
{
	if (live->socket.ends.remote_port)
		map_put(&sockets->by_ends, ends_key(&live->socket.ends, false), live);
	if (!ends_with_owner(live))
		return;
	live->previous_owned = NULL;
	live->next_owned = map_get(&sockets->by_owner, live->socket.owner.pid);
	if (live->next_owned)
		live->next_owned->previous_owned = live;
	map_put(&sockets->by_owner, live->socket.owner.pid, live);
}

static void delist(struct sockets *sockets, struct live_socket *live)
{
	uint64_t key = ends_key(&live->socket.ends, false);

	if (map_get(&sockets->by_ends, key) == live)
		map_remove(&sockets->by_ends, key);
	if (!ends_with_owner(live))
		return;
	if (live->next_owned)
		live->next_owned->previous_owned = live->previous_owned;
	if (live->previous_owned)
		live->previous_owned->next_owned = live->next_owned;
	else if (live->next_owned)
		map_put(&sockets->by_owner, live->socket.owner.pid, live->next_owned);
	else
		map_remove(&sockets->by_owner, live->socket.owner.pid);
}

const struct socket *model_socket(const struct model *model, uint64_t id)
{
	return map_get(&model->sockets->by_id, id);
}

const struct socket *socket_peer(const struct model *model, const struct socket *socket)
{
	const struct live_socket *live = (const struct live_socket *)socket;
	const struct sockets *sockets = model->sockets;

	if (socket->ends.remote_port)
		return map_get(&sockets->by_ends, ends_key(&socket->ends, true));
	const struct live_socket *peer = map_get(&sockets->by_id, live->peer_id);

	/* The id may have gone to a later socket. */
	if (!peer || (peer->peer_id != socket->id && socket->ends.flags & SOCKET_STREAM))
		return NULL;
	return &peer->socket;
}

struct who socket_peer_owner(const struct model *model, const struct socket *socket)
{
	const struct socket *peer = socket_peer(model, socket);

	return peer && peer->user.pid ? peer->user : ((const struct live_socket *)socket)->peer;
}

static void end_connection(struct model *model, struct live_socket *live, bool is_cut)
{
	if (!live->is_connection)
		return;
	live->is_connection = false;
	live->socket.closed_ns = model->now_ns;
	live->socket.is_end_cut = is_cut;
	TELL_OWNED(model, on_connection, &live->socket.owner, &live->socket)
}

static void free_socket(void *item)
{
	struct live_socket *live = item;

	unread_free(&live->unread);
	free(live->socket.path);
	free(live);
}

static void end_socket(struct model *model, struct sockets *sockets, struct live_socket *live,
		       bool is_cut)
{
	struct live_socket *peer = (struct live_socket *)socket_peer(model, &live->socket);

	end_connection(model, live, true);
	if (!live->socket.closed_ns) {
		live->socket.closed_ns = model->now_ns;
		live->socket.is_end_cut = is_cut;
	}
	vec_for_each(listener, &model->audience.on_socket_end)
		listener->observer->on_socket_end(listener->state, &live->socket);
	if (peer && live->socket.user.pid && socket_peer(model, &peer->socket) == &live->socket) {
		peer->peer = live->socket.user;
		peer->socket.ends.flags |= SOCKET_PEER_SEEN;
	}
	delist(sockets, live);
	map_remove(&sockets->by_id, live->socket.id);
	free_socket(live);
}

static int compare_ages(const void *left, const void *right)
{
	const struct socket *one = *(const struct socket *const *)left;
	const struct socket *other = *(const struct socket *const *)right;

	return one->opened_ns != other->opened_ns ? ORDER(one->opened_ns, other->opened_ns)
						  : ORDER(one->id, other->id);
}

static void end_all(struct model *model, void *state)
{
	struct sockets *sockets = state;
	VEC(struct live_socket *) all = {0};

	map_for_each(entry, &sockets->by_id)
		vec_push(&all, entry->value);
	vec_sort(&all, compare_ages);
	vec_for_each(live, &all)
		end_socket(model, sockets, *live, true);
	vec_free(&all);
}

static struct who who_of_holder(const struct model *model, const struct holder *holder)
{
	const struct thread *thread = model_thread(model, holder->tid);
	struct who who = {
		.serial = thread ? thread->serial : 0, .tid = holder->tid, .pid = holder->pid};

	memcpy(who.comm, holder->comm, strnlen(holder->comm, COMM_BYTES - 1));
	return who;
}

static struct holder holder_of(const struct who *who)
{
	struct holder holder = {.pid = who->pid, .tid = who->tid};

	memcpy(holder.comm, who->comm, COMM_BYTES);
	return holder;
}

static bool is_another(const struct live_socket *live, const struct socket_record *record)
{
	if (record->news == SOCKET_CONNECTING ||
	    (record->news == SOCKET_OPENED && live->socket.ends.phase != PHASE_SYN_SENT &&
	     live->socket.ends.phase != PHASE_SYN_RECV))
		return true;
	/* No hook tells of the end of a Unix connection that is never accepted. */
	if (live->socket.ends.kind == FD_UNIX && live->socket.ends.flags & SOCKET_UNACCEPTED &&
	    !(record->ends.flags & SOCKET_PASSIVE))
		return true;
	return record->ends.kind != live->socket.ends.kind ||
	       (record->inode && live->inode && record->inode != live->inode);
}

/* The kernel queues a Unix connection before it says so, and another CPU can accept it between. */
static bool is_overtaken_by_accept(const struct live_socket *live,
				   const struct socket_record *record)
{
	return record->news == SOCKET_OPENED && record->ends.kind == FD_UNIX &&
	       live->socket.ends.kind == FD_UNIX && live->socket.accepted_ns &&
	       record->peer_id == live->peer_id && (!record->inode || record->inode == live->inode);
}

static struct live_socket *begin_socket(struct model *model, struct sockets *sockets, uint64_t id,
					const struct socket_record *record)
{
	struct live_socket *live = map_ensure(&sockets->by_id, id, sizeof(*live));
	bool is_new = record->news == SOCKET_CONNECTING ||
		      (record->news == SOCKET_OPENED && record->ends.flags & SOCKET_PASSIVE);

	live->socket = (struct socket){
		.id = id,
		.serial = ++sockets->serial,
		.opened_ns = model->now_ns,
		.established_ns = is_new && record->ends.flags & SOCKET_PASSIVE ? model->now_ns : 0,
		.earlier_tx_bytes = is_new ? 0 : record->tx_bytes,
		.earlier_rx_bytes = is_new ? 0 : record->rx_bytes,
		.is_start_cut = !is_new,
	};
	live->is_connection = record->ends.flags & SOCKET_FOLLOWED &&
			      record->ends.phase != PHASE_CLOSE &&
			      record->ends.phase != PHASE_LISTEN;
	/* Of an older socket it is known only if that came before a window that has yet to open. */
	if (record->unread)
		unread_add(&live->unread,
			   (struct parcel){.time_ns = model->is_open && !is_new ? 0 : model->now_ns,
					   .amount = record->unread,
					   .is_first = true});
	return live;
}

static void set_path(struct socket *socket, const struct event *event)
{
	size_t length =
		min_u64(event->payload_bytes - sizeof(struct socket_record), SOCKET_PATH_BYTES);

	if (!length)
		return;
	free(socket->path);
	socket->path = mem_copy((const struct socket_record *)event->payload + 1, length);
	if (!*socket->path)
		*socket->path = '@';
}

static void describe(struct model *model, struct live_socket *live,
		     const struct socket_record *record)
{
	struct socket *socket = &live->socket;
	uint8_t kept = socket->ends.flags & (SOCKET_PASSIVE | SOCKET_UNACCEPTED | SOCKET_PEER_SEEN);

	socket->ends = record->ends;
	socket->ends.flags |= kept;
	live->inode = record->inode ? record->inode : live->inode;
	live->peer_id = record->peer_id;
	if (record->owner.pid && (!socket->owner.pid || !(socket->ends.flags & SOCKET_FOLLOWED)))
		socket->user = socket->owner = who_of_holder(model, &record->owner);
	if (record->peer.pid && !(kept & SOCKET_PEER_SEEN))
		live->peer = who_of_holder(model, &record->peer);
	if (!(socket->ends.flags & SOCKET_FOLLOWED))
		return;
	socket->rtt_ns = record->rtt_us * NS_PER_US;
	socket->tx_bytes = record->tx_bytes - min_u64(record->tx_bytes, socket->earlier_tx_bytes);
	socket->rx_bytes = record->rx_bytes - min_u64(record->rx_bytes, socket->earlier_rx_bytes);
}

/* The kernel makes later subflows, on behalf of whoever has the MPTCP socket. */
static void join_subflow(struct sockets *sockets, struct live_socket *live)
{
	const struct live_socket *first = first_subflow(sockets, live);

	if (!first)
		return;
	live->socket.owner = first->socket.owner;
	live->socket.user = first->socket.user;
}

static void apply_socket(struct model *model, struct sockets *sockets, struct live_socket *live,
			 const struct event *event)
{
	const struct socket_record *record = event_payload(event, struct socket_record);

	if (!record || !record->ends.kind || (record->news == SOCKET_UPDATED && !live))
		return;
	if (live && is_overtaken_by_accept(live, record))
		return;
	if (live && is_another(live, record)) {
		end_socket(model, sockets, live, true);
		live = NULL;
	}
	/* A look at the socket can be overtaken by its end. */
	if (live && live->socket.closed_ns)
		return;
	if (live)
		delist(sockets, live);
	else
		live = begin_socket(model, sockets, event->a, record);
	describe(model, live, record);
	join_subflow(sockets, live);
	set_path(&live->socket, event);
	enlist(sockets, live);
	if (record->news == SOCKET_CLOSED) {
		end_connection(model, live, false);
		live->socket.ends.phase = PHASE_CLOSE;
	}
}

static void apply_retransmit(struct model *model, const struct live_socket *live,
			     const struct event *event)
{
	const struct retransmit_record *record = event_payload(event, struct retransmit_record);

	if (!record)
		return;
	struct retransmit retransmit = {
		.socket = live ? &live->socket : NULL,
		.owner = live ? live->socket.user : (struct who){0},
		.ends = record->ends,
		.time_ns = model->now_ns,
		.segments = record->segments,
		.is_timeout = record->cause == RETRANSMIT_TIMEOUT,
		.is_probe =
			record->cause == RETRANSMIT_PROBE || record->cause == RETRANSMIT_LONE_PROBE,
		.is_lone = record->cause == RETRANSMIT_LONE_PROBE,
	};

	TELL_OWNED(model, on_retransmit, &retransmit.owner, &retransmit)
}

static void apply_to_socket(struct model *model, struct sockets *sockets, struct live_socket *live,
			    const struct event *event)
{
	struct socket *socket = &live->socket;

	if (event->kind == EVENT_READABLE) {
		apply_arrival(model, live, event);
	} else if (event->kind == EVENT_SOCKET_RTT) {
		socket->rtt_ns = (uint32_t)event->b * NS_PER_US;
	} else if (event->kind == EVENT_SOCKET_SENT) {
		socket->earlier_tx_bytes = min_u64(socket->earlier_tx_bytes, event->b);
		socket->tx_bytes = event->b - socket->earlier_tx_bytes;
	} else if (event->kind == EVENT_SOCKET_UNREAD) {
		live->has_bytes_left = true;
		live->bytes_left = (uint32_t)event->b;
	} else if (event->kind == EVENT_SOCKET_GONE) {
		end_socket(model, sockets, live, false);
	} else if (!event_payload(event, struct holder)) {
		return;
	} else if (event->kind == EVENT_SOCKET_PEER) {
		live->peer = who_of_holder(model, event->payload);
		socket->ends.flags |= SOCKET_PEER_SEEN;
	} else if (event->kind == EVENT_SOCKET_USER) {
		socket->user = who_of_holder(model, event->payload);
	} else {
		/* Any other socket has just been described, with its owner. */
		if (socket->ends.flags & SOCKET_FOLLOWED)
			socket->user = socket->owner = who_of_holder(model, event->payload);
		socket->accepted_ns = model->now_ns;
		socket->ends.flags &= ~SOCKET_UNACCEPTED;
	}
}

static void on_event(struct model *model, void *state, const struct event *event,
		     const struct thread *thread)
{
	struct sockets *sockets = state;
	struct live_socket *live = map_get(&sockets->by_id, event->a);

	if (event->kind == EVENT_SOCKET)
		apply_socket(model, sockets, live, event);
	else if (event->kind == EVENT_RETRANSMIT)
		apply_retransmit(model, live, event);
	else if (event->kind == EVENT_TRANSFER)
		apply_transfer(model, event);
	else if (event->kind == EVENT_LOSS_END)
		sockets->doubted_ns = model->now_ns;
	else if (event->kind == EVENT_GAP)
		end_all(model, sockets);
	else if (live)
		apply_to_socket(model, sockets, live, event);
}

/* No hook tells that an exit has closed a socket. If another process has it, it is told anew. */
static void on_thread_end(struct model *model, void *state, const struct thread *thread)
{
	struct sockets *sockets = state;
	struct live_socket *live;

	while (thread->process->thread_count == 1 &&
	       (live = map_get(&sockets->by_owner, thread->process->pid)))
		end_socket(model, sockets, live, false);
}

static void restart(struct model *model, void *state)
{
	map_for_each(entry, &((struct sockets *)state)->by_id) {
		struct socket *socket = entry->value;

		socket->opened_ns = model->now_ns;
		socket->established_ns = socket->ends.flags & SOCKET_UNACCEPTED ? model->now_ns : 0;
		socket->accepted_ns = socket->written_ns = 0;
		socket->is_start_cut = true;
		socket->earlier_tx_bytes += socket->tx_bytes;
		socket->earlier_rx_bytes += socket->rx_bytes;
		socket->tx_bytes = socket->rx_bytes = 0;
	}
}

static void restate_socket(const struct live_socket *live, struct batch *keyframe)
{
	const struct socket *socket = &live->socket;
	size_t length = socket->path ? strlen(socket->path) : 0;
	struct described described = {
		.record = {
			.ends = socket->ends,
			.inode = live->inode,
			.rtt_us = socket->rtt_ns / NS_PER_US,
			.tx_bytes = socket->earlier_tx_bytes + socket->tx_bytes,
			.rx_bytes = socket->earlier_rx_bytes + socket->rx_bytes,
			.unread = live->unread.amount,
			.peer_id = live->peer_id,
			.owner = holder_of(&socket->owner),
			.peer = holder_of(&live->peer),
		}};

	if (length)
		memcpy(described.path, socket->path, length);
	batch_add(keyframe, &(struct event){.kind = EVENT_SOCKET,
					    .a = socket->id,
					    .payload = &described,
					    .payload_bytes = sizeof(described.record) + length});
	if (socket->user.pid == socket->owner.pid)
		return;
	struct holder user = holder_of(&socket->user);

	batch_add(keyframe, &(struct event){.kind = EVENT_SOCKET_USER,
					    .a = socket->id,
					    .payload = &user,
					    .payload_bytes = sizeof(user)});
}

static void restate(struct model *model, void *state, struct batch *keyframe)
{
	map_for_each(entry, &((struct sockets *)state)->by_id)
		restate_socket(entry->value, keyframe);
}

static void release(void *state)
{
	struct sockets *sockets = state;

	map_free(&sockets->by_id, free_socket);
	map_free(&sockets->by_ends, NULL);
	map_free(&sockets->by_owner, NULL);
}

const struct tracker sockets_tracker = {
	.state_bytes = sizeof(struct sockets),
	.kinds = {EVENT_READABLE, EVENT_SOCKET, EVENT_SOCKET_RTT, EVENT_SOCKET_SENT,
		  EVENT_SOCKET_GONE, EVENT_SOCKET_PEER, EVENT_ACCEPT, EVENT_TRANSFER,
		  EVENT_SOCKET_UNREAD, EVENT_SOCKET_USER, EVENT_RETRANSMIT, EVENT_LOSS_END,
		  EVENT_GAP},
	.on_event = on_event,
	.on_thread_end = on_thread_end,
	.restart = restart,
	.finish = end_all,
	.restate = restate,
	.release = release,
};
