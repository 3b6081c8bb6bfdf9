/* The inside of the request tracker, shared by the files of this folder and the model's loop. */
#pragma once

#include "model/machine.h"

struct connection;
struct open_call;
struct worker;

struct open_request {
	struct request request;
	struct server *server;
	struct open_request *older, *newer; /* among its server's */
	uint64_t serial;		    /* 0 while it is free */
	uint32_t holders;		    /* threads that work on it now */
	struct worker *payer;		    /* the one of them whose time is the request's */
	uint64_t cursor_ns;		    /* its steps reach this far */
	uint64_t awaiting_ns;		    /* before that, for the reply that comes next */
	const struct stack *awaiting_stack;
	uint64_t input_ns; /* when it, or a reply for it, was last read */
	uint64_t sent_ns;  /* of the latest part of its reply */
	uint64_t chunk_ns;
	uint32_t open_calls;
	uint32_t ended_calls;
	const struct endpoint *callee; /* of its latest call */
	struct open_call *call;	       /* whose far end it is, until that has its steps */
	struct connection *connection;
	uint64_t read_bytes; /* of an inferred one */
	uint32_t exchange;
	bool is_selected; /* a thread that has worked on it is */
	bool is_unanswered;
	bool is_streamed;
	bool is_paused; /* its process is, in the time that is being added to its steps */
};

/* A request that a traced process has sent. */
struct open_call {
	struct connection *connection;
	struct open_request *parent; /* while its serial is parent_serial */
	uint64_t parent_serial;
	struct open_request *child;
	const struct endpoint *callee;
	uint64_t start_ns;
	uint64_t end_ns;
	struct steps steps; /* the child's, once it has ended */
	uint64_t steps_ns;
	uint64_t child_start_ns;
	uint64_t child_serial;
	uint32_t number; /* among its parent's outgoing calls, from 1; or 0 */
	uint32_t exchange;
	uint32_t maker;		    /* the index of the thread that made it */
	uint64_t forerunner_serial; /* of the request that had the connection before */
	uint64_t maker_serial;	    /* of that thread */
	bool has_child;
	bool is_pipelined;
	bool has_taken_turn; /* it began as soon as another call had freed the connection
			      */
	bool is_foreseen;    /* the callee read it before the write returned */
};

/* A process. */
struct server {
	uint64_t serial; /* of its process */
	uint32_t workers;
	struct map marked; /* struct open_request by id */
	struct open_request *newest;
	uint32_t unanswered; /* requests */
	uint32_t connections;
	VEC(struct open_call *) unclaimed;   /* ended calls whose request is yet to show itself */
	const struct service *marks_service; /* NULL unless it has marked a request */
	struct task_sample *task_sample;     /* NULL unless it has tasks */
	bool serves;
	bool interleaves; /* its threads put requests down to work on others */
};

/* What tells inferred requests apart. */
struct turn_taking {
	uint64_t thread_serial;
	uint64_t pauses; /* the thread's, until then */
	uint64_t request_count;
	uint64_t repeats[2]; /* of reads, and of writes */
	bool was_write;
	bool was_small;
};

/* One end of a stream socket. */
struct connection {
	uint64_t id;
	uint64_t serial;       /* of the socket, or 0 if the trace does not describe it */
	struct server *server; /* that last used it */
	const struct service *service;
	VEC(struct open_request *) requests; /* oldest first */
	VEC(struct open_call *) calls;
	struct worker *writer; /* that is inside a write to it */
	uint64_t opened_ns;    /* until its first request has begun; or 0 */
	uint64_t accepted_ns;
	uint64_t readable_ns; /* of what was last read */
	uint64_t written_ns;
	/* Of a database session: the last that left a transaction open, and when that ended. */
	const struct endpoint *statement;
	uint64_t transaction_end_ns;
	uint64_t call_end_ns; /* of its last call, and the serial of that call's request */
	uint64_t call_parent_serial;
	const struct endpoint *caller;
	uint8_t naming_tries;
	struct turn_taking turns;
	bool is_client;
	bool is_new; /* it was opened inside the window */
	bool is_parsed;
	bool is_unparsed; /* the parsers have said so */
	bool is_tls;
};

/* A stretch of a thread's recent past: a wait, or a long run. */
struct stretch {
	uint64_t start_ns;
	uint64_t end_ns;
	uint64_t earlier_queued_ns; /* the thread's time in the run queue before it */
	uint64_t timed_out_ns;	    /* in a wait for a lock: what passed for sleep before it */
	const struct stack *stack;
	const struct endpoint *endpoint; /* of the request that it held, or NULL */
	const struct endpoint *served;	 /* of the last that it had taken up, or NULL */
	const struct endpoint *callee;
	uint64_t waker_serial; /* of a thread of the same process, or 0 */
	uint32_t waker;	       /* its index */
	uint8_t cause;	       /* enum cause */
	uint8_t reason;	       /* of a blocked wait */
	bool is_timed_out;
};

enum { KEPT_STRETCHES = 128 };

/* A thread. */
struct worker {
	const struct thread *thread;
	struct server *server;
	struct open_request *request;
	uint64_t since_ns;
	uint64_t pauses; /* how often it has polled or slept */
	/* What it put down to poll, while that has this serial. */
	struct open_request *last_request;
	uint64_t last_request_serial;
	struct connection *writing;
	uint64_t session;	       /* the id of the socket that it last served */
	const struct endpoint *served; /* of the last request that it took up, or NULL */
	uint64_t served_ns;	       /* when it last put a request down */
	uint64_t polled_ns;	       /* when it last left a poll */
	uint64_t idle_ns;	       /* when it last woke from waiting for work */
	uint64_t blocked_ns;	       /* when it last woke from anything */
	uint64_t handed_ns[2];	 /* the last two times that it woke an idle thread of its process */
	uint64_t finished_ns[2]; /* the last two jobs that requests of other threads waited for */
	uint64_t running_ns;	 /* since then nothing has gone into its past */
	uint64_t preempted_ns;
	uint64_t faulting_ns; /* since it last paid for a request */
	uint64_t interrupted_ns;
	uint64_t collecting_ns; /* that samples have shown, and no request has paid for */
	const struct stack *sampled_stack;
	uint64_t sampled_ns;
	struct holder_activity
		lock_holder; /* in its last wait for a lock, or for a pool's thread */
	/* The same for its last wait, leaving aside brief ones on the way out of a long one. */
	struct holder_activity main_holder;
	uint64_t main_wait_ns;
	uint64_t main_wait_end_ns;
	struct stretch *past; /* a ring of KEPT_STRETCHES, once its process serves */
	uint64_t stretch_count;
	uint64_t queued_ns;    /* in the run queue, in all its stretches */
	uint64_t held_back_ns; /* the end of the last in which it was throttled or stopped */
	uint64_t notable_ns;   /* the end of the last stretch of any other cause */
	bool uses_epoll;
};

struct requests {
	struct model *model;
	VEC(struct worker *) workers; /* by the thread's index */
	struct map servers;	      /* by the process's serial */
	struct map connections;	      /* by the socket's id */
	struct dict services;
	VEC(struct counted_endpoint *) endpoints;
	VEC(struct open_request *) all; /* by index */
	VEC(struct open_request *) free_requests;
	VEC(struct open_call *) free_calls;
	struct request_tasks *tasks; /* NULL until a process has some */
	uint64_t serial;
	bool has_callers; /* a process that serves has also written to a socket as a client */
};

static inline struct task *worker_task(const struct worker *worker)
{
	return (struct task *)worker->thread;
}

static inline void worker_stop_writing(struct worker *worker)
{
	if (worker->writing)
		worker->writing->writer = NULL;
	worker->writing = NULL;
}

/* It runs whichever task is ready, so what it does is not all for one request. */
static inline bool worker_runs_tasks(const struct worker *worker)
{
	return worker->uses_epoll || worker->thread->process->is_go;
}

static inline bool worker_runs_event_loop(const struct worker *worker)
{
	return worker_runs_tasks(worker) && worker->server->interleaves;
}

/* The stack that it was last sampled in, if that was since then; else NULL. */
static inline const struct stack *worker_stack_since(const struct worker *worker, uint64_t since_ns)
{
	return worker->sampled_ns >= since_ns ? worker->sampled_stack : NULL;
}

/* The stretch that is this many before the latest, or NULL. */
static inline const struct stretch *past_at(const struct worker *worker, size_t age)
{
	if (age >= min_u64(worker->stretch_count, KEPT_STRETCHES))
		return NULL;
	return &worker->past[(worker->stretch_count - 1 - age) % KEPT_STRETCHES];
}

static inline uint64_t stretch_overlap_ns(const struct stretch *stretch, uint64_t from_ns,
					  uint64_t to_ns)
{
	uint64_t start_ns = max_u64(stretch->start_ns, from_ns);

	return max_u64(min_u64(stretch->end_ns, to_ns), start_ns) - start_ns;
}

/* observer.c. It must come before every other observer, to end a stint ahead of the next span. */
extern const struct observer requests_observer;

/* requests.c: who works on what. */
struct requests *requests_create(struct model *model) NEVER_NULL;
void requests_destroy(struct requests *requests);
struct worker *requests_add_worker(struct requests *requests, const struct thread *thread);

static inline struct worker *requests_worker(struct requests *requests, const struct thread *thread)
{
	if (thread->index < requests->workers.count && requests->workers.items[thread->index])
		return requests->workers.items[thread->index];
	return requests_add_worker(requests, thread);
}

/* Returns NULL if that thread has ended. */
struct worker *requests_find_worker(const struct requests *requests, uint32_t index,
				    uint64_t serial);
void requests_end_worker(struct requests *requests, struct worker *worker);
/* Ends the thread's stint. The next is on this request, which may be NULL. */
void worker_turn(struct requests *requests, struct worker *worker, struct open_request *request);
/* The thread turns out to work on it: since it last waited for work, if it had no other. */
void worker_claim(struct requests *requests, struct worker *worker, struct open_request *request);
struct open_request *request_begin(struct requests *requests, struct worker *worker, uint64_t id,
				   const struct endpoint *endpoint) NEVER_NULL;
void request_rename(struct open_request *request, const struct endpoint *endpoint);
void request_answer(struct open_request *request);
/* The thread has read more of it. */
void request_read_more(struct requests *requests, struct worker *worker,
		       struct open_request *request);
/* Ends the stints on it, that of last, unless NULL, last. */
void request_put_down(struct requests *requests, struct open_request *request, struct worker *last);
/* Tells the observers, and frees it. */
void request_end(struct requests *requests, struct open_request *request, bool is_cut);
/* The same for what has turned out to be no request. */
void request_discard(struct requests *requests, struct open_request *request);

/* marked.c */
void marked_apply(struct requests *requests, struct worker *worker, const struct event *event);
void marked_end_all(struct requests *requests, struct server *server);

/* endpoints.c. Past a limit, new services and names share one each. */
const struct service *requests_service(struct requests *requests, const char *name,
				       const char *address) NEVER_NULL;
/* name is an id in NAME_REQUEST, or 0. */
const struct endpoint *service_endpoint(struct requests *requests, const struct service *service,
					enum message_protocol protocol, uint32_t name) NEVER_NULL;
const struct endpoint *service_marked_endpoint(struct requests *requests,
					       const struct service *service, const char *name)
	NEVER_NULL;
/* The endpoint that is like this one, but of another service. */
const struct endpoint *endpoint_at(struct requests *requests, const struct service *service,
				   const struct endpoint *like) NEVER_NULL;
/* The count of its requests that have no answer yet. */
uint32_t *endpoint_unanswered(const struct endpoint *endpoint);
void endpoints_free(struct requests *requests);

/* connections.c */
struct connection *connection_use(struct requests *requests, struct worker *worker, uint64_t id,
				  const struct socket *socket, bool is_write) NEVER_NULL;
void connection_set_role(struct requests *requests, struct connection *connection, bool is_client);
const struct service *connection_service(struct requests *requests, struct connection *connection,
					 const struct worker *worker) NEVER_NULL;
/* The other end, if a traced process has used it or is writing to it. */
struct connection *connection_peer(struct requests *requests, const struct connection *connection);
struct open_request *connection_begin_request(struct requests *requests, struct worker *worker,
					      struct connection *connection,
					      const struct endpoint *endpoint, uint32_t exchange);
/* The thread's present or last call wrote some of the reply. Returns when that was sent. */
uint64_t connection_reply(struct requests *requests, struct worker *worker,
			  struct open_request *request);
void connection_forget_request(struct open_request *request);
/* Ends its requests and calls. An inferred request that has a reply is whole unless is_lost. */
void connection_clear(struct requests *requests, struct connection *connection, bool is_lost);
void connection_end(struct requests *requests, struct connection *connection);

/* inferred.c */
void inferred_on_transfer(struct requests *requests, struct worker *worker,
			  struct connection *connection, const struct socket_transfer *transfer);
void inferred_end(struct requests *requests, struct open_request *request, bool is_lost);

/* parsed.c. The thread is NULL for what a close ends outside any traced thread. */
void parsed_on_message(struct requests *requests, struct worker *worker,
		       const struct message *message);

/* calls.c */
struct open_call *call_begin(struct requests *requests, struct worker *worker,
			     struct connection *connection, const struct endpoint *callee,
			     uint32_t exchange);
/* Ties a request that has just been read to the call that sent it. */
void call_find_for(struct requests *requests, struct open_request *request);
/* Returns NULL if the call has none, or it has ended. */
struct open_request *call_parent(const struct open_call *call);
void call_take_steps(struct open_call *call, const struct open_request *child);
/* The thread has read the reply. */
void call_end(struct requests *requests, struct worker *worker, struct open_call *call);
void call_drop(struct requests *requests, struct open_call *call);
/* Gives a request that is being taken up the call that it has evidently been waiting for. */
void calls_claim_for(struct requests *requests, const struct worker *worker,
		     struct open_request *request);

/* past.c: what each thread has lately done. */
void past_add(struct worker *worker, struct stretch stretch);
/* Closes the run that has lasted until then. */
void past_add_run(struct worker *worker, uint64_t end_ns);
/* Its time in the run queue since then. Beyond the ring's reach it is an estimate. */
uint64_t past_queued_since(const struct worker *worker, uint64_t time_ns);
/* The last wait for work that ended in this time, or NULL. */
const struct stretch *past_last_idle(const struct worker *worker, uint64_t from_ns, uint64_t to_ns);
/*
 * Makes its sleeps since this time, if they were in the same place, earlier parts of this wait for
 * a lock. Returns when the first part began.
 */
uint64_t past_join_timeouts(struct worker *worker, uint64_t from_ns, struct stretch *wait);
/* What it did for most of this time, apart from waiting for a CPU and the kind that is ignored. */
struct holder_activity past_activity(const struct worker *worker, uint64_t from_ns, uint64_t to_ns,
				     enum cause ignored);

/* waiting.c: what a thread's wait was to the request that it held, or to those that queued. */
void worker_see_wait(struct requests *requests, struct worker *worker, const struct wait *wait);

/* steps.c. Each takes the request's steps from its cursor up to to_ns. */
/* The thread was working on it. */
void steps_add_work(struct open_request *request, struct worker *worker, uint64_t to_ns);
/* No thread was, and this one is next. */
void steps_add_gap(struct requests *requests, struct open_request *request, struct worker *worker,
		   uint64_t to_ns);
/* The thread, which may be NULL, took it up when it last woke, and has worked on it since. */
void steps_add_job(struct requests *requests, struct open_request *request, struct worker *worker,
		   uint64_t to_ns);
/* It was ready all along, and this thread is next. */
void steps_add_queue(struct open_request *request, const struct worker *worker, uint64_t to_ns);
/* It waited for its client, or with CAUSE_CALL for the reply that comes next. */
void steps_add_input_wait(struct open_request *request, enum cause cause, uint64_t to_ns);
/* Puts the time that it has been awaiting down to this call. */
void steps_add_call(struct open_request *request, const struct open_call *call);
void steps_finish(struct open_request *request);

/* task_sites.c and task_steps.c: what samples of parked tasks tell. */
void tasks_add_parked(struct requests *requests, const struct parked *parked, bool is_selected);
void tasks_add_sample(struct requests *requests, const struct server *server,
		      const struct sample *sample);
/* After steps_finish(): replaces the steps in which it was on no thread. */
void tasks_explain(struct requests *requests, struct open_request *request);
void tasks_end_server(struct requests *requests, struct server *server);
void tasks_destroy(struct request_tasks *tasks);
