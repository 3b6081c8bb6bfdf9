/* What a thread's wait was to the request that it held, and to those that queued for the thread. */
#include <string.h>

#include "model/requests/state.h"

#define SAME_JOB_NS (200 * NS_PER_US)

static struct worker *waker_of(const struct requests *requests, const struct wait *wait)
{
	const struct thread *thread =
		wait->waker.who.serial ? model_thread(requests->model, wait->waker.who.tid) : NULL;

	return thread ? requests_find_worker(requests, thread->index, wait->waker.who.serial)
		      : NULL;
}

/* Whether the waker was at work on a request of its own, and so was doing no job for this one. */
static bool is_rival(const struct worker *waker, const struct worker *waiter, uint64_t time_ns)
{
	if (!waker || !waker->served || waker->request == waiter->request ||
	    strcmp(waker->thread->process->comm, waiter->thread->process->comm) != 0)
		return false;
	/* A session also gives up its locks when it ends. */
	return endpoint_is_database(waiter->request->request.endpoint) ||
	       (waker->server == waiter->server && (waker->request || waker->served_ns >= time_ns));
}

/* Java's locks let a newcomer in first, so the holder may have been idle for most of the wait. */
static uint64_t held_since_ns(const struct worker *holder, const struct wait *wait)
{
	const struct stretch *idle =
		lock_is_java(wait->lock_type) && holder->served
			? past_last_idle(holder, wait->start_ns, wait->ready_ns)
			: NULL;

	return idle ? idle->end_ns : wait->start_ns;
}

/* PostgreSQL waits for rows in epoll, and for its own locks on a futex. */
static bool is_latch_wait(const struct endpoint *endpoint, const struct wait *wait)
{
	return endpoint && endpoint->protocol == MESSAGE_POSTGRES && wait->reason == REASON_FUTEX;
}

/* The holder may itself have queued for the lock for most of the wait, which tells nothing. */
static struct holder_activity describe_holder(const struct requests *requests,
					      const struct worker *holder, const struct wait *wait)
{
	struct holder_activity activity =
		past_activity(holder, held_since_ns(holder, wait), wait->ready_ns, CAUSE_LOCK);
	const struct connection *session = map_get(&requests->connections, holder->session);
	const struct socket *socket = model_socket(requests->model, holder->session);

	activity.is_latch = is_latch_wait(holder->served, wait);
	if (session && socket && endpoint_is_database(holder->served)) {
		struct who client = socket_peer_owner(requests->model, socket);

		activity.client_pid = client.pid;
		memcpy(activity.client_comm, client.comm, COMM_BYTES);
		activity.is_in_transaction = session->transaction_end_ns >= wait->start_ns;
		if (activity.is_in_transaction && session->statement && !activity.is_latch &&
		    activity.cause != CAUSE_DISK)
			activity.endpoint = session->statement;
	}
	activity.endpoint = activity.endpoint ? activity.endpoint : holder->served;
	activity.stack = activity.stack ? activity.stack : wait->waker.stack;
	return activity;
}

/* Who kept a thread from a lock while another waited behind that thread. */
static const struct holder_activity *earlier_holder(const struct worker *holder,
						    const struct wait *wait)
{
	return holder->main_wait_end_ns > wait->start_ns ? &holder->main_holder
							 : &holder->lock_holder;
}

/* One that itself waited nearly all that time only passed the lock on from whoever had kept it. */
static bool was_next_in_line(const struct worker *holder, const struct wait *wait)
{
	const struct stretch *stretch;
	const struct holder_activity *earlier = earlier_holder(holder, wait);
	uint64_t waited_ns = 0;

	/* It may have waited for another lock, such as Python's interpreter lock. */
	if (earlier->lock_type != wait->lock_type)
		return false;
	for (size_t age = 0; (stretch = past_at(holder, age)) && stretch->end_ns > wait->start_ns;
	     age++)
		if (stretch->cause == CAUSE_LOCK)
			waited_ns += stretch_overlap_ns(stretch, wait->start_ns, wait->ready_ns);
	return earlier->pid && waited_ns > (wait->ready_ns - wait->start_ns) / 4 * 3;
}

/* Notes who held the lock. The wait's cause is the lock, unless the holder stood for a disk. */
static enum cause cause_of_lock(const struct requests *requests, struct worker *worker,
				const struct worker *holder, const struct wait *wait)
{
	if (!holder)
		worker->lock_holder = (struct holder_activity){0};
	else if (was_next_in_line(holder, wait))
		worker->lock_holder = *earlier_holder(holder, wait);
	else
		worker->lock_holder = describe_holder(requests, holder, wait);
	worker->lock_holder.lock_type = wait->lock_type;
	if (wait->ready_ns >= worker->main_wait_end_ns + worker->main_wait_ns / 3) {
		worker->main_holder = worker->lock_holder;
		worker->main_wait_ns = wait->ready_ns - wait->start_ns;
		worker->main_wait_end_ns = wait->ready_ns;
	}
	/* It waits for the session that writes the log. */
	if (worker->request && is_latch_wait(worker->request->request.endpoint, wait) &&
	    worker->lock_holder.cause == CAUSE_DISK)
		return CAUSE_DISK;
	return CAUSE_LOCK;
}

static enum cause cause_without_request(const struct requests *requests, const struct wait *wait)
{
	const struct connection *connection =
		wait->reason == REASON_NET ? map_get(&requests->connections, wait->object) : NULL;

	return (connection && connection->calls.count) || wait->reason == REASON_CHILD ? CAUSE_PEER
										       : CAUSE_IDLE;
}

/* For a wait that is idle or for a peer, going by the thread alone. */
static enum cause cause_with_request(const struct worker *worker, const struct worker *waker,
				     const struct wait *wait)
{
	const struct open_request *request = worker->request;
	bool is_parked = wait->reason == REASON_FUTEX || wait->reason == REASON_POLL;

	/* An asynchronous runtime's thread that parks has put its task down. */
	if (wait->reason == REASON_FUTEX && worker_runs_tasks(worker) &&
	    !request->request.endpoint->is_marked &&
	    !endpoint_is_database(request->request.endpoint))
		return CAUSE_IDLE;
	if (wait->reason == REASON_NET && request->connection &&
	    wait->object == request->connection->id)
		return CAUSE_CLIENT;
	if (request->open_calls &&
	    (wait->reason != REASON_FUTEX || !is_rival(waker, worker, wait->ready_ns)))
		return CAUSE_CALL;
	if (is_parked && wait->waker.context == WAKER_TIMER)
		return CAUSE_SLEEP;
	if (wait->reason != REASON_NET && is_rival(waker, worker, wait->ready_ns))
		return CAUSE_LOCK;
	return CAUSE_PEER;
}

static enum cause cause_of(const struct requests *requests, const struct worker *worker,
			   const struct worker *waker, const struct wait *wait)
{
	if (wait->cause != CAUSE_IDLE && wait->cause != CAUSE_PEER)
		return wait->cause;
	return worker->request ? cause_with_request(worker, waker, wait)
			       : cause_without_request(requests, wait);
}

/* The end of the last thing that it did for another job than the one that it did last. */
static uint64_t other_job_end_ns(const struct worker *helper, const struct wait *wait)
{
	const struct stretch *stretch;
	const char *job = NULL;

	for (size_t age = 0; (stretch = past_at(helper, age)) && stretch->end_ns > wait->start_ns;
	     age++) {
		const char *entry =
			stretch->end_ns <= wait->ready_ns ? stack_entry(stretch->stack) : NULL;

		if (job && entry && strcmp(job, entry) != 0)
			return stretch->end_ns;
		job = job ?: entry;
	}
	return 0;
}

/*
 * A request waits for a job that it gave to a pool. If the thread that did the job has not been
 * idle since the request came, the job was queued until that thread had finished its last other
 * one.
 */
static uint64_t job_start_ns(const struct worker *waiter, struct worker *helper,
			     const struct wait *wait)
{
	uint64_t *finished_ns = helper->finished_ns;

	/* One job may serve several waiters. */
	if (wait->ready_ns > finished_ns[0] + SAME_JOB_NS)
		finished_ns[1] = finished_ns[0];
	finished_ns[0] = max_u64(finished_ns[0], wait->ready_ns);
	if (helper->idle_ns >= waiter->request->input_ns)
		return 0;
	return max_u64(other_job_end_ns(helper, wait),
		       finished_ns[1] < wait->ready_ns ? finished_ns[1] : 0);
}

static void split_off_queue(struct worker *worker, struct worker *helper, const struct wait *wait,
			    struct stretch *rest)
{
	struct stretch queue = *rest;

	queue.cause = CAUSE_QUEUED;
	queue.end_ns = job_start_ns(worker, helper, wait);
	if (queue.end_ns <= queue.start_ns)
		return;
	worker->lock_holder = past_activity(helper, queue.start_ns, queue.end_ns, CAUSES);
	past_add(worker, queue);
	rest->start_ns = queue.end_ns;
}

/* A database's timers wake a session that waits for a lock, which then goes on waiting. */
static void see_lock_wait(const struct requests *requests, struct worker *worker,
			  const struct worker *holder, struct wait whole, struct stretch *last)
{
	const struct open_request *request = worker->request;

	if (request && endpoint_is_database(request->request.endpoint))
		whole.start_ns = past_join_timeouts(worker, request->request.read_ns, last);
	last->cause = cause_of_lock(requests, worker, holder, &whole);
}

static void add_blocking(struct requests *requests, struct worker *worker, const struct wait *wait)
{
	struct worker *waker = waker_of(requests, wait);
	enum cause cause = cause_of(requests, worker, waker, wait);
	struct stretch stretch = {.start_ns = wait->start_ns,
				  .end_ns = wait->ready_ns,
				  .stack = wait->stacks.user,
				  .callee = cause == CAUSE_CALL ? worker->request->callee : NULL,
				  .cause = cause,
				  .reason = wait->reason,
				  .is_timed_out = wait->waker.context == WAKER_TIMER};

	if (cause == CAUSE_LOCK)
		see_lock_wait(requests, worker, waker, *wait, &stretch);
	if (cause == CAUSE_IDLE && waker && waker->server == worker->server) {
		stretch.waker = waker->thread->index;
		stretch.waker_serial = waker->thread->serial;
		waker->handed_ns[1] = waker->handed_ns[0];
		waker->handed_ns[0] = wait->ready_ns;
	}
	if (cause == CAUSE_PEER && worker->request && wait->reason == REASON_FUTEX && waker &&
	    waker->server == worker->server && !waker->served && !worker_runs_tasks(waker))
		split_off_queue(worker, waker, wait, &stretch);
	/* Idle workers queue for a lock whose holder waits for a job. */
	if (!worker->request && wait->cause_start_ns > wait->start_ns) {
		past_add(worker, (struct stretch){.start_ns = wait->start_ns,
						  .end_ns = wait->cause_start_ns,
						  .cause = CAUSE_IDLE});
		worker->idle_ns = stretch.start_ns = wait->cause_start_ns;
	}
	past_add(worker, stretch);
	worker->pauses++;
	worker->blocked_ns = wait->end_ns;
	if (cause != CAUSE_IDLE)
		return;
	worker->idle_ns = wait->ready_ns;
	if (worker->request && worker->request->payer == worker) {
		steps_add_work(worker->request, worker, wait->start_ns);
		worker->request->payer = NULL;
	}
	if (wait->reason != REASON_POLL)
		worker_turn(requests, worker, NULL);
}

void worker_see_wait(struct requests *requests, struct worker *worker, const struct wait *wait)
{
	uint64_t throttled_ns = wait->end_ns - wait->throttled_ns;

	if (!worker->server->serves && !wait->was_blocked)
		return;
	past_add_run(worker, wait->start_ns);
	worker->running_ns = wait->end_ns;
	if (wait->was_blocked)
		add_blocking(requests, worker, wait);
	past_add(worker, (struct stretch){.start_ns = wait->ready_ns,
					  .end_ns = throttled_ns,
					  .cause = CAUSE_RUN_QUEUE});
	past_add(worker, (struct stretch){.start_ns = throttled_ns,
					  .end_ns = wait->end_ns,
					  .cause = CAUSE_THROTTLED});
	/* If this write ends the reply, the wait came after it. */
	if (worker->writing && !wait->was_blocked) {
		if (worker->preempted_ns < worker_task(worker)->call.start_ns)
			worker->preempted_ns = wait->start_ns;
		return;
	}
	worker->preempted_ns = 0;
	if (worker->request && worker->request->payer == worker)
		steps_add_work(worker->request, worker, wait->end_ns);
}
