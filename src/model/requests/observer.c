/* Watches the threads' calls and waits for the moments at which they turn between requests. */
#include "model/requests/state.h"

enum { NET_RX_SOFTIRQ = 3 };

static bool is_on_stream(const struct call *call)
{
	return call->fd_kind == FD_TCP || call->fd_kind == FD_UNIX;
}

/*
 * A thread goes back to its event loop to look for other work. But a database session waits there
 * for its locks, and a thread that has one request at a time polls for that request's own sake.
 */
static bool puts_down_to_poll(const struct worker *worker, bool is_event_loop)
{
	const struct open_request *request = worker->request;

	if (request->request.endpoint->is_marked || endpoint_is_database(request->request.endpoint))
		return false;
	return is_event_loop || worker->server->interleaves || !request->is_unanswered;
}

static void enter_poll(struct requests *requests, struct worker *worker, const struct call *call)
{
	bool is_event_loop = call->traits & (SYSCALL_IS_EPOLL | SYSCALL_IS_URING);

	worker->uses_epoll |= is_event_loop;
	/* A select inside another event loop holds that up. */
	if (!worker->request || !puts_down_to_poll(worker, is_event_loop) ||
	    (worker->uses_epoll && call->traits & SYSCALL_IS_SELECT))
		return;
	worker->last_request = worker->request;
	worker->last_request_serial = worker->request->serial;
	worker_turn(requests, worker, NULL);
}

/* A loop that finds nothing new goes on with the tasks that its last input has made ready. */
static void leave_poll(struct requests *requests, struct worker *worker, const struct call *call)
{
	struct open_request *last = worker->last_request;
	bool goes_on = last && last->serial == worker->last_request_serial && !call->result &&
		       worker->blocked_ns < call->start_ns && last->is_unanswered &&
		       !last->holders && last->cursor_ns >= call->start_ns;

	worker->pauses++;
	worker->polled_ns = call->end_ns;
	if (!worker->request && !worker->server->marks_service)
		worker_turn(requests, worker, goes_on ? last : NULL);
}

static void enter_write(struct requests *requests, struct worker *worker, const struct call *call)
{
	const struct socket *socket = model_socket(requests->model, call->object);
	struct connection *connection =
		connection_use(requests, worker, call->object, socket, true);

	worker_stop_writing(worker);
	if (connection->writer)
		worker_stop_writing(connection->writer);
	connection->writer = worker;
	worker->writing = connection;
	requests->has_callers |= connection->is_client && worker->server->serves;
	/* On a connection that carries several requests at once, only the message tells whose it
	 * is. */
	if (!worker->request || !connection->requests.count ||
	    (connection->is_parsed && connection->requests.count > 1))
		return;
	if (*vec_last(&connection->requests) != worker->request)
		worker_turn(requests, worker, *vec_last(&connection->requests));
}

void requests_see_entry(struct requests *requests, const struct thread *thread)
{
	struct worker *worker = requests_worker(requests, thread);
	const struct call *call = &worker_task(worker)->call;

	/* Its time until now was for requests that are not followed. */
	if (worker_task(worker)->is_on_unfollowed && is_on_stream(call)) {
		worker_task(worker)->is_on_unfollowed = false;
		worker_turn(requests, worker, NULL);
	}
	if (call->role == ROLE_POLL)
		enter_poll(requests, worker, call);
	else if (call->role == ROLE_WRITE && is_on_stream(call) && call->object)
		enter_write(requests, worker, call);
}

static void on_span(void *state, const struct span *span)
{
	struct requests *requests = state;
	struct worker *worker = requests_worker(requests, span->thread);

	if (span->state == STATE_SYSCALL && span->is_entry) {
		requests_see_entry(requests, span->thread);
	} else if (span->state == STATE_FAULT) {
		worker->faulting_ns += span->end_ns - span->start_ns;
	} else if (span->state == STATE_IRQ &&
		   (!worker->writing || span->irq != (IRQ_SOFT | NET_RX_SOFTIRQ))) {
		worker->interrupted_ns += span->end_ns - span->start_ns;
	}
}

static void on_transfer(void *state, const struct socket_transfer *transfer)
{
	struct requests *requests = state;
	const struct call *call = transfer->call;

	if (!transfer->size_bytes || !is_on_stream(call))
		return;
	struct worker *worker = requests_worker(requests, call->thread);
	struct connection *connection = connection_use(requests, worker, call->object,
						       transfer->socket, transfer->is_write);

	if (!transfer->is_write)
		connection->readable_ns = transfer->readable_ns;
	if (!connection->is_parsed)
		inferred_on_transfer(requests, worker, connection, transfer);
	if (transfer->is_write)
		connection->written_ns = call->end_ns;
}

static void on_stream_call(struct requests *requests, struct worker *worker,
			   const struct call *call)
{
	if (call->traits & SYSCALL_CLOSES) {
		struct connection *connection = map_get(&requests->connections, call->object);

		/* The last message of a reply that the close ends is yet to come. */
		if (connection && connection->server == worker->server && !connection->is_parsed)
			connection_end(requests, connection);
	} else if ((call->role == ROLE_READ || call->role == ROLE_WRITE) && call->result > 0 &&
		   call->object && !model_socket(requests->model, call->object)) {
		/* The socket tracker tells only of the sockets that the trace describes. */
		on_transfer(requests,
			    &(struct socket_transfer){.call = call,
						      .size_bytes = call->result,
						      .is_write = call->role == ROLE_WRITE});
	}
}

static void on_call(void *state, const struct call *call)
{
	if (call->role == ROLE_POLL)
		leave_poll(state, requests_worker(state, call->thread), call);
	else if (is_on_stream(call))
		on_stream_call(state, requests_worker(state, call->thread), call);
	if (call->fd_kind >= FD_FIRST_SOCKET)
		worker_stop_writing(requests_worker(state, call->thread));
}

static void on_wait(void *state, const struct wait *wait)
{
	worker_see_wait(state, requests_worker(state, wait->thread), wait);
}

static void on_sample(void *state, const struct sample *sample)
{
	struct worker *worker = requests_worker(state, sample->thread);

	worker->sampled_stack = sample->stacks.user;
	worker->sampled_ns = sample->time_ns;
	tasks_add_sample(state, worker->server, sample);
}

static void on_pause(void *state, const struct pause *pause)
{
	struct worker *worker =
		pause->kind->is_assist ? requests_worker(state, pause->thread) : NULL;

	if (worker && worker->request)
		worker->collecting_ns += pause->end_ns - pause->start_ns;
}

static void on_socket_end(void *state, const struct socket *socket)
{
	struct requests *requests = state;
	struct connection *connection = map_get(&requests->connections, socket->id);

	if (connection)
		connection_end(requests, connection);
}

static void on_unfollowed(struct requests *requests, const struct event *event,
			  const struct thread *thread)
{
	struct worker *worker = requests_worker(requests, thread);
	const struct socket *socket = model_socket(requests->model, event->a);

	if (event->aux) {
		task_close_span(requests->model, worker_task(worker));
		worker_turn(requests, worker, NULL);
		worker_task(worker)->is_on_unfollowed = true;
		worker->last_request = NULL;
	}
	if (!socket)
		return;
	struct connection *connection = connection_use(requests, worker, event->a, socket, false);

	connection_clear(requests, connection, false);
	connection->opened_ns = 0;
	connection->is_new = false;
}

static void on_event(void *state, const struct event *event, const struct thread *thread)
{
	struct requests *requests = state;

	if (event->kind == EVENT_MESSAGE) {
		struct message message = message_from_event(event);

		parsed_on_message(requests, thread ? requests_worker(requests, thread) : NULL,
				  &message);
	} else if (event->kind == EVENT_UNFOLLOWED) {
		if (thread)
			on_unfollowed(requests, event, thread);
	} else if (event->kind != EVENT_MARK) {
		map_for_each(entry, &requests->servers)
			marked_end_all(requests, entry->value);
		map_for_each(entry, &requests->connections)
			connection_clear(requests, entry->value, true);
	} else if (thread && event_payload(event, struct mark_record)) {
		marked_apply(requests, requests_worker(requests, thread), event);
	}
}

static void on_thread_end(void *state, const struct thread *thread)
{
	requests_end_worker(state, requests_worker(state, thread));
}

const struct observer requests_observer = {
	.sees_all_threads = true,
	.takes_light_calls = true,
	.on_span = on_span,
	.on_call = on_call,
	.on_transfer = on_transfer,
	.on_wait = on_wait,
	.on_sample = on_sample,
	.on_pause = on_pause,
	.on_socket_end = on_socket_end,
	.on_thread_end = on_thread_end,
	.kinds = {EVENT_MESSAGE, EVENT_MARK, EVENT_LOSS_BEGIN, EVENT_LOSS_END, EVENT_GAP,
		  EVENT_UNFOLLOWED},
	.on_event = on_event,
};
