/* The books of requests and stints: which thread works on what. */
#include "model/requests/state.h"

struct requests *requests_create(struct model *model)
{
	struct requests *requests = mem_alloc(sizeof(*requests));

	requests->model = model;
	return requests;
}

struct worker *requests_add_worker(struct requests *requests, const struct thread *thread)
{
	struct worker *worker = mem_alloc(sizeof(*worker));

	worker->thread = thread;
	worker->server =
		map_ensure(&requests->servers, thread->process->serial, sizeof(struct server));
	worker->server->serial = thread->process->serial;
	worker->server->workers++;
	worker->since_ns = worker->running_ns = worker_task(worker)->span.start_ns;
	return *vec_slot(&requests->workers, thread->index) = worker;
}

struct worker *requests_find_worker(const struct requests *requests, uint32_t index,
				    uint64_t serial)
{
	struct worker *worker =
		index < requests->workers.count ? requests->workers.items[index] : NULL;

	return worker && worker->thread->serial == serial ? worker : NULL;
}

/* Observers know of a thread's time up to its open span. */
static uint64_t known_ns(const struct worker *worker)
{
	return worker_task(worker)->span.start_ns;
}

/* A wait that is under way is left to whoever has the request next. */
static void stop_paying(struct open_request *request)
{
	struct worker *payer = request->payer;

	if (!payer)
		return;
	const struct task *task = worker_task(payer);

	steps_add_work(request, payer, task->cpu ? known_ns(payer) : task->wait.start_ns);
	request->payer = NULL;
}

static void start_paying(struct requests *requests, struct worker *worker,
			 struct open_request *request, uint64_t since_ns)
{
	if (request->payer == worker)
		return;
	stop_paying(request);
	calls_claim_for(requests, worker, request);
	steps_add_gap(requests, request, worker, since_ns);
	request->payer = worker;
}

static void note_holding(struct requests *requests, struct worker *worker)
{
	struct task *task = worker_task(worker);
	struct open_request *request = worker->request;
	bool serves_selected = request && request->request.endpoint->is_selected;

	if (model_filters_requests(requests->model) && serves_selected != task->serves_selected) {
		task->serves_selected = serves_selected;
		task_select(requests->model, task);
	}
	if (!request)
		return;
	request->is_selected |= worker->thread->is_selected;
	worker->served = request->request.endpoint;
}

void worker_turn(struct requests *requests, struct worker *worker, struct open_request *request)
{
	struct open_request *left = worker->request;
	struct stint stint = {.thread = worker->thread,
			      .request = left ? &left->request : NULL,
			      .start_ns = worker->since_ns,
			      .end_ns = known_ns(worker)};

	if (left != request)
		past_add_run(worker, stint.end_ns);
	if (left) {
		if (left != request && left->payer == worker)
			stop_paying(left);
		left->holders--;
		left->is_selected |= worker->thread->is_selected;
		worker->served_ns = stint.end_ns;
	}
	if (request) {
		request->holders++;
		start_paying(requests, worker, request, stint.end_ns);
	}
	if (left != request)
		worker->faulting_ns = worker->interrupted_ns = 0;
	worker->request = request;
	worker->since_ns = stint.end_ns;
	if (left || stint.end_ns > stint.start_ns)
		TELL(requests->model, on_stint, worker->thread, &stint)
	note_holding(requests, worker);
}

void worker_claim(struct requests *requests, struct worker *worker, struct open_request *request)
{
	if (worker->request == request) {
		start_paying(requests, worker, request, known_ns(worker));
	} else if (worker->request || worker->since_ns < request->request.read_ns) {
		worker_turn(requests, worker, request);
	} else {
		request->holders++;
		start_paying(requests, worker, request, worker->since_ns);
		worker->request = request;
		note_holding(requests, worker);
	}
}

static struct open_request *allocate(struct requests *requests)
{
	if (requests->free_requests.count)
		return requests->free_requests.items[--requests->free_requests.count];
	struct open_request *open = mem_alloc(sizeof(*open));

	open->request.index = requests->all.count;
	vec_push(&requests->all, open);
	return open;
}

struct open_request *request_begin(struct requests *requests, struct worker *worker, uint64_t id,
				   const struct endpoint *endpoint)
{
	struct open_request *open = allocate(requests);
	struct server *server = worker->server;
	struct request *request = &open->request;
	uint64_t now_ns = requests->model->now_ns;

	request->pid = worker->thread->process->pid;
	request->id = id;
	request->weight = 1;
	request->endpoint = endpoint;
	request->ahead = (*endpoint_unanswered(endpoint))++;
	request->start_ns = request->read_ns = open->cursor_ns = open->input_ns = now_ns;
	open->is_unanswered = true;
	request->serial = open->serial = ++requests->serial;
	open->server = server;
	open->older = server->newest;
	if (open->older)
		open->older->newer = open;
	server->newest = open;
	server->unanswered++;
	server->serves = true;
	return open;
}

void request_answer(struct open_request *request)
{
	*endpoint_unanswered(request->request.endpoint) -= request->is_unanswered;
	request->server->unanswered -= request->is_unanswered;
	request->is_unanswered = false;
}

void request_rename(struct open_request *request, const struct endpoint *endpoint)
{
	const struct endpoint *old = request->request.endpoint;

	*endpoint_unanswered(old) -= request->is_unanswered;
	request->request.ahead = *endpoint_unanswered(endpoint);
	*endpoint_unanswered(endpoint) += request->is_unanswered;
	request->request.endpoint = endpoint;
	request->is_selected &= endpoint->is_selected;
	vec_for_each(step, &request->request.steps) {
		step->endpoint = step->caller ? step->endpoint : endpoint;
		step->caller = step->caller == old ? endpoint : step->caller;
	}
}

void request_read_more(struct requests *requests, struct worker *worker,
		       struct open_request *request)
{
	if (!request->payer && request->connection->readable_ns && !request->open_calls) {
		steps_add_input_wait(request, CAUSE_CLIENT, request->connection->readable_ns);
		steps_add_queue(request, worker, known_ns(worker));
	}
	request->input_ns = requests->model->now_ns;
	worker_turn(requests, worker, request);
}

void request_put_down(struct requests *requests, struct open_request *request, struct worker *last)
{
	struct open_request *other = last && last->request != request ? last->request : NULL;

	if (last && last->request != request)
		worker_turn(requests, last, request);
	if (request->holders == 1 && request->payer && !last)
		worker_turn(requests, request->payer, NULL);
	vec_for_each(worker, &requests->workers) {
		if (request->holders == (last ? 1 : 0))
			break;
		if (*worker && (*worker)->request == request && *worker != last)
			worker_turn(requests, *worker, NULL);
	}
	if (last)
		worker_turn(requests, last, other);
}

static void recycle(struct requests *requests, struct open_request *open)
{
	struct request *request = &open->request;

	if (open->older)
		open->older->newer = open->newer;
	*(open->newer ? &open->newer->older : &open->server->newest) = open->older;
	if (request->chunk_gaps.count)
		hist_free(&request->chunk_gaps);
	request->steps.count = request->calls.count = request->outgoing.count = 0;
	*open = (struct open_request){.request = {.index = request->index,
						  .steps = request->steps,
						  .calls = request->calls,
						  .outgoing = request->outgoing}};
	vec_push(&requests->free_requests, open);
}

void request_end(struct requests *requests, struct open_request *open, bool is_cut)
{
	struct model *model = requests->model;
	struct request *request = &open->request;

	request_put_down(requests, open, NULL);
	request_answer(open);
	request->is_cut = is_cut || model->losing_cpus;
	if (!request->end_ns)
		request->end_ns = model->now_ns;
	steps_finish(open);
	tasks_explain(requests, open);
	if (open->call)
		call_take_steps(open->call, open);
	connection_forget_request(open);
	vec_for_each(listener, &model->audience.on_request)
		if ((open->is_selected && request->endpoint->is_selected) ||
		    listener->observer->sees_all_threads)
			listener->observer->on_request(listener->state, request);
	recycle(requests, open);
}

void request_discard(struct requests *requests, struct open_request *request)
{
	request->request.is_void = true;
	if (request->call) {
		request->call->has_child = false;
		request->call->child = NULL;
		request->call = NULL;
	}
	request_end(requests, request, true);
}

static void end_server(struct requests *requests, struct server *server)
{
	VEC(struct connection *) own = {0};

	marked_end_all(requests, server);
	if (server->connections)
		map_for_each(entry, &requests->connections)
			if (((struct connection *)entry->value)->server == server)
				vec_push(&own, entry->value);
	vec_for_each(connection, &own)
		connection_end(requests, *connection);
	vec_free(&own);
	/* These were read here, on sockets that another process has taken over. */
	while (server->newest)
		request_end(requests, server->newest, true);
	vec_for_each(call, &server->unclaimed)
		vec_push(&requests->free_calls, *call);
	vec_free(&server->unclaimed);
	tasks_end_server(requests, server);
	free(server);
}

void requests_end_worker(struct requests *requests, struct worker *worker)
{
	const struct thread *thread = worker->thread;
	struct server *server = worker->server;
	/* A thread whose birth was lost begins in a process of its own, and later leaves it. */
	bool is_last =
		thread->process->thread_count == 1 || thread->process->serial != server->serial;

	worker_turn(requests, worker, NULL);
	worker_stop_writing(worker);
	requests->workers.items[thread->index] = NULL;
	free(worker->past);
	free(worker);
	if (!--server->workers && is_last)
		end_server(requests, map_remove(&requests->servers, server->serial));
}

/* The model has dismissed its observers by now, so nobody is told. */
void requests_destroy(struct requests *requests)
{
	if (!requests)
		return;
	vec_for_each(worker, &requests->workers)
		if (*worker)
			worker_turn(requests, *worker, NULL);
	map_for_each(entry, &requests->servers)
		end_server(requests, entry->value);
	vec_for_each(worker, &requests->workers) {
		free(*worker ? (*worker)->past : NULL);
		free(*worker);
	}
	vec_for_each(open, &requests->all) {
		vec_free(&(*open)->request.steps);
		vec_free(&(*open)->request.calls);
		vec_free(&(*open)->request.outgoing);
		free(*open);
	}
	vec_for_each(call, &requests->free_calls) {
		vec_free(&(*call)->steps);
		free(*call);
	}
	tasks_destroy(requests->tasks);
	endpoints_free(requests);
	map_free(&requests->servers, NULL);
	map_free(&requests->connections, NULL);
	vec_free(&requests->workers);
	vec_free(&requests->all);
	vec_free(&requests->free_requests);
	vec_free(&requests->free_calls);
	free(requests);
}
