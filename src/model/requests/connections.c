/* The stream sockets that requests and calls travel on, and what parsed and inferred ones share. */
#include <string.h>

#include "model/requests/state.h"

/* A client that leaves a new connection unused for longer than this opened it ahead of need. */
#define PROMPT_CLIENT_NS (10 * NS_PER_MS)

enum { NAMING_TRIES = 4 };

/* The kernel knows which end of a TCP connection was accepted. Elsewhere a server reads first. */
static bool is_served(const struct socket *socket, bool is_write)
{
	if (socket && socket->ends.flags & (SOCKET_FOLLOWED | SOCKET_PASSIVE))
		return socket->ends.flags & SOCKET_PASSIVE;
	return !is_write && (!socket || socket->ends.flags & SOCKET_STREAM);
}

/* Both ends of a connection give the server's address, so that they name one service. */
static const struct service *service_of(struct requests *requests,
					const struct connection *connection, const char *own_name)
{
	const struct socket *socket = model_socket(requests->model, connection->id);

	if (!socket)
		return requests_service(requests, connection->is_client ? "" : own_name, "");
	const struct socket_ends *ends = &socket->ends;
	struct socket_text address = !ends->ip_version ? socket_text(socket)
				     : connection->is_client
					     ? endpoint_text(ends, ends->remote, ends->remote_port)
					     : endpoint_text(ends, ends->local, ends->local_port);
	struct who peer = connection->is_client ? socket_peer_owner(requests->model, socket)
						: (struct who){0};

	return requests_service(requests, connection->is_client ? peer.comm : own_name,
				address.text);
}

void connection_set_role(struct requests *requests, struct connection *connection, bool is_client)
{
	if (connection->is_client == is_client)
		return;
	connection_clear(requests, connection, true);
	connection->is_client = is_client;
	connection->service = NULL;
}

const struct service *connection_service(struct requests *requests, struct connection *connection,
					 const struct worker *worker)
{
	/* A server on this machine may not have accepted it yet when it is first written. */
	if (!connection->service || (connection->is_client && !*connection->service->name &&
				     ++connection->naming_tries < NAMING_TRIES))
		connection->service =
			service_of(requests, connection, worker->thread->process->comm);
	return connection->service;
}

struct connection *connection_use(struct requests *requests, struct worker *worker, uint64_t id,
				  const struct socket *socket, bool is_write)
{
	struct connection *connection = map_get(&requests->connections, id);

	if (connection && socket && connection->serial != socket->serial) {
		connection_end(requests, connection);
		connection = NULL;
	}
	if (!connection) {
		connection = map_ensure(&requests->connections, id, sizeof(*connection));
		*connection =
			(struct connection){.id = id, .is_client = !is_served(socket, is_write)};
		if (socket) {
			connection->serial = socket->serial;
			connection->opened_ns = socket->established_ns;
			connection->is_new = socket->accepted_ns;
			connection->accepted_ns = socket->accepted_ns;
		}
	}
	if (connection->server != worker->server) {
		if (connection->server)
			connection->server->connections--;
		connection->server = worker->server;
		connection->server->connections++;
		connection->service = NULL;
	}
	return connection;
}

struct connection *connection_peer(struct requests *requests, const struct connection *connection)
{
	const struct socket *socket = model_socket(requests->model, connection->id);
	const struct socket *peer = socket ? socket_peer(requests->model, socket) : NULL;
	struct connection *other = peer ? map_get(&requests->connections, peer->id) : NULL;

	return other && other->serial == peer->serial ? other : NULL;
}

/* Whether the client was waiting for the server all the time since it connected. */
static bool begins_with_connection(const struct connection *connection, uint64_t readable_ns)
{
	if (!connection->opened_ns || (connection->written_ns && !connection->is_tls))
		return false;
	return readable_ns <=
	       max_u64(connection->opened_ns, connection->written_ns) + PROMPT_CLIENT_NS;
}

struct open_request *connection_begin_request(struct requests *requests, struct worker *worker,
					      struct connection *connection,
					      const struct endpoint *endpoint, uint32_t exchange)
{
	struct open_request *held = worker->request;
	struct open_request *open = request_begin(requests, worker, connection->id, endpoint);
	struct request *request = &open->request;
	uint64_t readable_ns = connection->readable_ns ? connection->readable_ns : request->read_ns;

	request->weight = max_u64(worker_task(worker)->call.weight, 1);
	request->ahead *= request->weight;
	requests->model->sampled_requests.followed++;
	requests->model->sampled_requests.estimated += request->weight;
	if (!held && worker->last_request &&
	    worker->last_request->serial == worker->last_request_serial)
		held = worker->last_request;
	worker->server->interleaves |=
		held && held->is_unanswered && held->connection != connection;
	request->start_ns = begins_with_connection(connection, readable_ns)
				    ? min_u64(connection->opened_ns, readable_ns)
				    : readable_ns;
	open->cursor_ns = request->start_ns;
	open->connection = connection;
	open->exchange = exchange;
	vec_push(&connection->requests, open);
	if (request->start_ns < readable_ns && connection->accepted_ns < readable_ns) {
		steps_add_queue(open, worker, connection->accepted_ns);
		steps_add_input_wait(open, CAUSE_CLIENT, readable_ns);
	}
	steps_add_queue(open, worker, request->read_ns);
	worker->session = connection->id;
	call_find_for(requests, open);
	worker_turn(requests, worker, open);
	return open;
}

uint64_t connection_reply(struct requests *requests, struct worker *worker,
			  struct open_request *open)
{
	const struct call *call = &worker_task(worker)->call;
	bool is_in_write = call->role == ROLE_WRITE && call->object == open->connection->id &&
			   (!call->end_ns || call->end_ns == requests->model->now_ns);
	uint64_t start_ns = is_in_write ? call->start_ns : requests->model->now_ns;
	/* On loopback the reply is delivered, and its reader often run, before the call returns. */
	uint64_t sent_ns =
		worker->preempted_ns >= start_ns ? worker->preempted_ns : requests->model->now_ns;

	worker_claim(requests, worker, open);
	if (!open->request.first_byte_ns)
		open->request.first_byte_ns = max_u64(start_ns, open->request.read_ns);
	steps_add_work(open, worker, sent_ns);
	return open->cursor_ns;
}

void connection_forget_request(struct open_request *request)
{
	struct connection *connection = request->connection;
	size_t at = 0;

	if (!connection)
		return;
	while (connection->requests.items[at] != request)
		at++;
	memmove(connection->requests.items + at, connection->requests.items + at + 1,
		(--connection->requests.count - at) * sizeof(struct open_request *));
}

void connection_clear(struct requests *requests, struct connection *connection, bool is_lost)
{
	while (connection->requests.count) {
		struct open_request *open = *vec_last(&connection->requests);

		if (connection->is_parsed)
			request_end(requests, open, true);
		else
			inferred_end(requests, open, is_lost);
	}
	while (connection->calls.count)
		call_drop(requests, *vec_last(&connection->calls));
}

void connection_end(struct requests *requests, struct connection *connection)
{
	connection_clear(requests, connection, false);
	if (connection->writer)
		worker_stop_writing(connection->writer);
	connection->server->connections--;
	vec_free(&connection->requests);
	vec_free(&connection->calls);
	free(map_remove(&requests->connections, connection->id));
}
