/* Infers requests from the reads and writes on the sockets that a process serves. */
#include <stdio.h>
#include <string.h>

#include "model/requests.h"

/*
 * A transfer under SMALL_BYTES is taken for a whole message. If after a pause another follows in
 * the same direction, the two sides are not taking turns. A socket is multiplexed once that has
 * happened MIN_REPEATS times in each direction, and in one of REPEAT_RARITY requests.
 */
enum { SMALL_BYTES = 1024, MIN_REPEATS = 2, REPEAT_RARITY = 100 };

struct turn {
	uint64_t thread_serial;
	uint64_t pauses; /* the thread's, until then */
	bool is_write;
	bool is_small;
};

/* A socket. */
struct exchange {
	struct open_request *request; /* the latest */
	uint64_t serial;	      /* of the socket, or 0 if the trace does not describe it */
	char name[MARK_NAME_BYTES + 1];
	struct turn last;
	uint64_t request_count;
	uint64_t repeats[2]; /* of reads, and of writes */
	bool is_client;
};

static bool is_on_stream(const struct call *call)
{
	return call->fd_kind == FD_TCP || call->fd_kind == FD_UNIX;
}

static bool is_multiplexed(const struct exchange *exchange)
{
	return min_u64(exchange->repeats[0], exchange->repeats[1]) >=
	       max_u64(MIN_REPEATS, exchange->request_count / REPEAT_RARITY);
}

static void end_exchange(struct requests *requests, struct exchange *exchange, bool is_cut)
{
	struct open_request *open = exchange->request;

	if (!open)
		return;
	exchange->request = NULL;
	open->request.is_overlapped = is_multiplexed(exchange);
	request_end(requests, open, is_cut || !open->request.first_byte_ns);
}

void exchanges_end(struct requests *requests, struct server *server, bool is_cut)
{
	map_for_each(entry, &server->sockets)
		end_exchange(requests, entry->value, is_cut);
	map_free(&server->sockets, free);
}

static void on_read(struct requests *requests, struct worker *worker, struct exchange *exchange,
		    const struct socket_transfer *transfer)
{
	if (exchange->request && exchange->request->request.first_byte_ns)
		end_exchange(requests, exchange, false);
	if (!exchange->request) {
		struct open_request *open = request_begin(requests, worker, transfer->call->object);

		memcpy(open->request.name, exchange->name, sizeof(exchange->name));
		if (transfer->readable_ns)
			open->request.arrived_ns = transfer->readable_ns;
		exchange->request = open;
		exchange->request_count++;
	}
	worker_turn(requests, worker, exchange->request);
}

static void on_write(struct requests *requests, struct worker *worker, struct open_request *open,
		     const struct call *call)
{
	/* Only the reply shows what a thread that did not read the request has been working on. */
	if (!worker->request && worker->since_ns >= open->request.start_ns) {
		worker->request = open;
		open->holders++;
	}
	request_put_down(requests, open, worker);
	/* On loopback the reply is delivered, and its reader often run, before the call returns. */
	if (!open->request.first_byte_ns)
		open->request.first_byte_ns = call->start_ns;
	open->request.end_ns = call->end_ns;
}

static void note_turn(struct exchange *exchange, const struct worker *worker,
		      const struct socket_transfer *transfer)
{
	struct turn last = exchange->last;
	struct turn next = {worker->thread->serial, worker->pauses, transfer->is_write,
			    transfer->size_bytes < SMALL_BYTES};

	if (last.is_small && last.is_write == next.is_write &&
	    (last.thread_serial != next.thread_serial || last.pauses != next.pauses))
		exchange->repeats[next.is_write]++;
	exchange->last = next;
}

/* The kernel knows which end of a TCP connection was accepted. Elsewhere a server reads first. */
static bool is_served(const struct socket_transfer *first)
{
	const struct socket *socket = first->socket;

	if (socket && socket->ends.flags & SOCKET_FOLLOWED)
		return socket->ends.flags & SOCKET_PASSIVE;
	return !first->is_write && (!socket || socket->ends.flags & SOCKET_STREAM);
}

/* After the service and not the connection, so that there are few names. */
static void name_exchange(struct exchange *exchange, const struct socket *socket)
{
	const struct socket_ends *ends = &socket->ends;
	struct socket_text text = ends->ip_version
					  ? endpoint_text(ends, ends->local, ends->local_port)
					  : socket_text(socket);

	snprintf(exchange->name, sizeof(exchange->name), "%.*s", MARK_NAME_BYTES, text.text);
}

static struct exchange *exchange_of(struct requests *requests, struct server *server,
				    const struct socket_transfer *transfer)
{
	const struct socket *socket = transfer->socket;
	struct exchange *exchange = map_get(&server->sockets, transfer->call->object);

	if (exchange && (!socket || exchange->serial == socket->serial))
		return exchange;
	exchange = map_ensure(&server->sockets, transfer->call->object, sizeof(*exchange));
	end_exchange(requests, exchange, false);
	*exchange = (struct exchange){.serial = socket ? socket->serial : 0,
				      .is_client = !is_served(transfer)};
	if (socket && !exchange->is_client)
		name_exchange(exchange, socket);
	return exchange;
}

void exchanges_on_transfer(void *state, const struct socket_transfer *transfer)
{
	struct requests *requests = state;
	const struct call *call = transfer->call;
	struct server *server = requests_server(requests, call->thread);

	if (server->has_marks || !transfer->size_bytes || !is_on_stream(call))
		return;
	struct exchange *exchange = exchange_of(requests, server, transfer);
	struct worker *worker = requests_worker(requests, call->thread);

	if (exchange->is_client)
		return;
	note_turn(exchange, worker, transfer);
	if (!transfer->is_write)
		on_read(requests, worker, exchange, transfer);
	else if (exchange->request)
		on_write(requests, worker, exchange->request, call);
}

static void on_close(struct requests *requests, struct server *server, const struct call *call)
{
	struct exchange *exchange = map_remove(&server->sockets, call->object);

	if (exchange)
		end_exchange(requests, exchange, false);
	free(exchange);
}

void exchanges_on_call(void *state, const struct call *call)
{
	struct requests *requests = state;

	if (call->role != ROLE_POLL && !is_on_stream(call))
		return;
	struct server *server = requests_server(requests, call->thread);

	if (server->has_marks)
		return;
	if (call->role == ROLE_POLL) {
		struct worker *worker = requests_worker(requests, call->thread);

		worker->pauses++;
		worker_turn(requests, worker, NULL);
	} else if (call->syscall == requests->close_syscalls[0] ||
		   call->syscall == requests->close_syscalls[1]) {
		on_close(requests, server, call);
	} else if ((call->role == ROLE_READ || call->role == ROLE_WRITE) && call->result > 0 &&
		   call->object && !model_socket(requests->model, call->object)) {
		/* The socket tracker tells only of the sockets that the trace describes. */
		exchanges_on_transfer(
			state, &(struct socket_transfer){call, .size_bytes = call->result,
							 .is_write = call->role == ROLE_WRITE});
	}
}

/* A thread puts its request down to go back to its event loop, or to reply to another. */
static void on_entry(struct requests *requests, struct worker *worker, const struct call *call)
{
	if (call->role == ROLE_POLL) {
		worker_turn(requests, worker, NULL);
	} else if (call->role == ROLE_WRITE && is_on_stream(call)) {
		const struct exchange *exchange =
			map_get(&requests_server(requests, call->thread)->sockets, call->object);

		if (exchange && exchange->request && exchange->request != worker->request)
			worker_turn(requests, worker, exchange->request);
	}
}

void exchanges_on_span(void *state, const struct span *span)
{
	struct requests *requests = state;
	struct worker *worker = requests_worker(requests, span->thread);

	if (worker->request && span->is_entry && span->state == STATE_SYSCALL &&
	    !worker->request->request.is_marked)
		on_entry(requests, worker,
			 &requests->model->slots.items[span->thread->index]->call);
}

/* A thread with no request that waits for another is waiting for work. */
void exchanges_on_wait(void *state, const struct wait *wait)
{
	struct worker *worker = requests_worker(state, wait->thread);

	worker->pauses += wait->was_blocked;
	if (!worker->request && wait->was_blocked &&
	    (wait->reason == REASON_FUTEX || wait->reason == REASON_PIPE ||
	     wait->reason == REASON_NET))
		worker_turn(state, worker, NULL);
}
