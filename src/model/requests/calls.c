/* The calls that requests make, and the requests that those calls cause in traced services. */
#include <string.h>

#include "model/requests/state.h"

enum { MAX_UNCLAIMED = 32, MAX_CANDIDATES = 128, MAX_CALLEES = 64 };

/* A request goes on this soon after the reply that it was waiting for. */
#define CLAIM_NS (5 * NS_PER_MS)
/* And one that waits for a connection takes it this soon after it is given back. */
#define TURN_NS (5 * NS_PER_MS)

struct open_request *call_parent(const struct open_call *call)
{
	return call->parent && call->parent->serial == call->parent_serial ? call->parent : NULL;
}

/* A reply can be passed on before its call is seen to end, so the parent learns each step. */
static void list_call(struct open_request *parent, struct open_call *call)
{
	if (!parent || (!call->number && parent->request.outgoing.count == MAX_OUTGOING_CALLS))
		return;
	if (!call->number)
		call->number = parent->request.outgoing.count + 1;
	*vec_slot(&parent->request.outgoing, call->number - 1) =
		(struct outgoing_call){.callee = call->callee,
				       .start_ns = call->start_ns,
				       .end_ns = call->end_ns,
				       .child_start_ns = call->has_child ? call->child_start_ns : 0,
				       .child_serial = call->has_child ? call->child_serial : 0};
}

/* An event loop runs its tasks in the order in which their input came. */
static struct open_request *first_runnable(const struct worker *worker)
{
	struct open_request *first = NULL;
	struct open_request *open = worker->server->newest;

	for (int count = 0; open && count < MAX_CANDIDATES; count++, open = open->older)
		if (open->is_unanswered && !open->open_calls && open->input_ns >= worker->idle_ns &&
		    (!first || open->input_ns < first->input_ns))
			first = open;
	return first;
}

static struct open_request *choose_parent(const struct worker *worker, bool is_to_itself)
{
	const struct server *server = worker->server;
	struct open_request *held = worker->request;

	/* A program that is its own client has threads that are no part of any request. */
	if (server->marks_service || (is_to_itself && !worker->served) ||
	    (held && !worker_runs_event_loop(worker)) ||
	    (held && held->input_ns > worker->polled_ns && !held->open_calls))
		return held;
	struct open_request *runnable = worker_runs_tasks(worker) ? first_runnable(worker) : NULL;

	if (runnable || held)
		return runnable ? runnable : held;
	return server->unanswered == 1 && server->newest->is_unanswered ? server->newest : NULL;
}

/* A pool gives a connection that comes free to the request that has waited longest for one. */
static struct open_request *first_in_line(const struct server *server,
					  const struct endpoint *endpoint,
					  struct open_request *guess)
{
	struct open_request *first = guess;
	struct open_request *open = server->newest;
	uint32_t most_calls = guess ? guess->ended_calls : 0;

	for (int count = 0; open && count < MAX_CANDIDATES; count++, open = open->older)
		if (open->request.endpoint == (guess ? guess->request.endpoint : endpoint) &&
		    open->is_unanswered && !open->open_calls && open->ended_calls <= most_calls &&
		    (!first || open->input_ns < first->input_ns))
			first = open;
	return first;
}

static struct open_call *create(struct requests *requests, struct worker *worker,
				struct connection *connection)
{
	struct open_call *call = requests->free_calls.count
					 ? requests->free_calls.items[--requests->free_calls.count]
					 : mem_alloc(sizeof(*call));
	const struct call *write = &worker_task(worker)->call;
	const struct connection *peer = connection_peer(requests, connection);
	bool is_to_itself = peer && peer->server == worker->server;
	uint64_t start_ns =
		write->object == connection->id ? write->start_ns : requests->model->now_ns;
	bool has_taken_turn =
		start_ns < connection->call_end_ns + TURN_NS && !connection->calls.count;
	struct open_request *parent = choose_parent(worker, is_to_itself);

	if (has_taken_turn && worker_runs_event_loop(worker) && !worker->server->marks_service)
		parent = first_in_line(worker->server, connection->caller, parent);
	call->steps.count = 0;
	*call = (struct open_call){
		.connection = connection,
		.parent = parent,
		.parent_serial = parent ? parent->serial : 0,
		.start_ns = start_ns,
		.steps = call->steps,
		.maker = worker->thread->index,
		.maker_serial = worker->thread->serial,
		.forerunner_serial = connection->call_parent_serial,
		.has_taken_turn = has_taken_turn,
		.is_pipelined = connection->calls.count &&
				call_parent(*vec_last(&connection->calls)) == parent,
	};
	if (parent) {
		if (!worker->server->marks_service)
			worker_claim(requests, worker, parent);
		parent->open_calls++;
		parent->callee = NULL;
	}
	vec_push(&connection->calls, call);
	return call;
}

static bool is_stream(const struct endpoint *endpoint)
{
	return endpoint->protocol == MESSAGE_HTTP2 || endpoint->protocol == MESSAGE_GRPC;
}

struct open_call *call_begin(struct requests *requests, struct worker *worker,
			     struct connection *connection, const struct endpoint *callee,
			     uint32_t exchange)
{
	struct open_call *call = NULL;

	vec_for_each(known, &connection->calls)
		if (!call && (*known)->is_foreseen &&
		    (!is_stream(callee) || !(*known)->has_child || (*known)->exchange == exchange))
			call = *known;
	call = call ? call : create(requests, worker, connection);
	call->is_foreseen = false;
	call->exchange = exchange;
	if (!call->has_child)
		call->callee = callee;
	if (call_parent(call))
		call->parent->callee = call->callee;
	list_call(call_parent(call), call);
	return call;
}

static struct open_call *find_sender(const struct connection *peer,
				     const struct open_request *request)
{
	const struct endpoint *endpoint = request->request.endpoint;

	vec_for_each(call, &peer->calls)
		if (!(*call)->has_child && (!is_stream(endpoint) || !peer->is_parsed ||
					    (*call)->exchange == request->exchange))
			return *call;
	return NULL;
}

void call_find_for(struct requests *requests, struct open_request *request)
{
	struct connection *peer =
		requests->has_callers ? connection_peer(requests, request->connection) : NULL;

	if (!peer || !peer->is_client || !peer->server->serves)
		return;
	struct open_call *call = find_sender(peer, request);

	if (!call && peer->writer) {
		call = create(requests, peer->writer, peer);
		call->is_foreseen = true;
		call->exchange = request->exchange;
	}
	if (!call)
		return;
	struct open_request *parent = call_parent(call);

	call->child = request;
	call->child_start_ns = request->request.start_ns;
	call->child_serial = request->serial;
	call->has_child = true;
	call->callee = request->request.endpoint;
	list_call(parent, call);
	request->call = call;
	request->request.is_nested = parent ? parent->is_selected
					    : peer->server->unanswered &&
						      peer->server != request->server &&
						      !model_is_filtered(requests->model);
}

void call_take_steps(struct open_call *call, const struct open_request *child)
{
	vec_for_each(step, &child->request.steps) {
		vec_push(&call->steps, *step);
		call->steps_ns += step->total_ns;
	}
	call->callee = child->request.endpoint;
	call->child->call = NULL;
	call->child = NULL;
}

static void count_call(struct open_request *parent, const struct open_call *call)
{
	struct request_calls *calls = NULL;

	vec_for_each(known, &parent->request.calls)
		calls = known->callee == call->callee ? known : calls;
	if (!calls && parent->request.calls.count >= MAX_CALLEES)
		return;
	if (!calls) {
		vec_push(&parent->request.calls, (struct request_calls){.callee = call->callee});
		calls = vec_last(&parent->request.calls);
	}
	calls->count++;
	calls->pipelined += call->is_pipelined && !is_stream(call->callee);
	calls->total_ns += call->end_ns - call->start_ns;
	calls->serial_ns += call->start_ns >= parent->input_ns ? call->end_ns - call->start_ns : 0;
	calls->stack = parent->awaiting_stack ? parent->awaiting_stack : calls->stack;
}

static void settle(struct open_request *parent, struct open_call *call)
{
	list_call(parent, call);
	count_call(parent, call);
	steps_add_call(parent, call);
	parent->input_ns = call->end_ns;
	parent->ended_calls++;
}

static void detach(struct open_call *call)
{
	struct connection *connection = call->connection;
	size_t at = 0;

	if (call_parent(call))
		call->parent->open_calls--;
	if (call->child)
		call->child->call = NULL;
	while (connection->calls.items[at] != call)
		at++;
	memmove(connection->calls.items + at, connection->calls.items + at + 1,
		(--connection->calls.count - at) * sizeof(struct open_call *));
}

void call_drop(struct requests *requests, struct open_call *call)
{
	detach(call);
	vec_push(&requests->free_calls, call);
}

static struct open_call *take_unclaimed(struct server *server, size_t at)
{
	struct open_call *call = server->unclaimed.items[at];

	memmove(server->unclaimed.items + at, server->unclaimed.items + at + 1,
		(--server->unclaimed.count - at) * sizeof(struct open_call *));
	return call;
}

void call_end(struct requests *requests, struct worker *worker, struct open_call *call)
{
	struct open_request *parent = call_parent(call);
	struct server *server = worker->server;
	uint64_t readable_ns = call->connection->readable_ns;

	call->end_ns = call->connection->call_end_ns = requests->model->now_ns;
	call->connection->call_parent_serial = call->parent_serial;
	if (parent)
		call->connection->caller = parent->request.endpoint;
	if (call->child)
		call_take_steps(call, call->child);
	else if (!*call->callee->service->name)
		call->callee = endpoint_at(requests,
					   connection_service(requests, call->connection, worker),
					   call->callee);
	if (parent && !parent->payer) {
		steps_add_input_wait(parent, CAUSE_CALL,
				     readable_ns ? readable_ns : worker->idle_ns);
		steps_add_queue(parent, worker, call->end_ns);
	}
	if (parent && !server->marks_service)
		worker_turn(requests, worker, parent);
	if (parent && parent->payer == worker)
		steps_add_work(parent, worker, call->end_ns);
	if (parent || !server->unanswered) {
		if (parent)
			settle(parent, call);
		call_drop(requests, call);
		return;
	}
	detach(call);
	call->number = 0;
	if (server->unclaimed.count == MAX_UNCLAIMED)
		vec_push(&requests->free_calls, take_unclaimed(server, 0));
	vec_push(&server->unclaimed, call);
}

void calls_claim_for(struct requests *requests, const struct worker *worker,
		     struct open_request *request)
{
	struct server *server = request->server;

	for (size_t at = 0; at < server->unclaimed.count && !request->open_calls; at++) {
		struct open_call *call = server->unclaimed.items[at];

		if (call->start_ns < request->cursor_ns ||
		    call->end_ns + CLAIM_NS < requests->model->now_ns)
			continue;
		struct worker *maker =
			requests_find_worker(requests, call->maker, call->maker_serial);

		steps_add_job(requests, request, maker, call->start_ns);
		steps_add_input_wait(request, CAUSE_CALL, call->end_ns);
		settle(request, call);
		vec_push(&requests->free_calls, take_unclaimed(server, at));
		return;
	}
}
