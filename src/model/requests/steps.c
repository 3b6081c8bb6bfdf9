/* Divides each request's time into steps, from its arrival on. Its cursor says how far they reach.
 */
#include "model/requests/state.h"

/* Of one request. Further ones are added to the first of their cause. */
enum { MAX_STEPS = 96 };

/* A shorter queue is not worth finding out what it was behind. */
#define TELLING_QUEUE_NS NS_PER_MS

void steps_add(struct steps *steps, const struct step *step)
{
	vec_for_each(known, steps) {
		if (step_is_like(known, step) ||
		    (known->cause == step->cause && steps->count >= MAX_STEPS)) {
			step_merge(known, step);
			return;
		}
	}
	vec_push(steps, *step);
}

/* Returns where the next part of its time ends. A part is all inside a pause, or all outside. */
static uint64_t begin_part(struct open_request *request, const struct worker *worker,
			   uint64_t to_ns)
{
	const struct pause_history *pauses = worker->thread->process->pauses;

	return pauses ? pauses_next_edge(pauses, request->cursor_ns, to_ns, &request->is_paused)
		      : to_ns;
}

/* What goes on outside the process takes no longer for a pause. */
static bool is_outside(enum cause cause)
{
	return cause == CAUSE_SLEEP || cause == CAUSE_TIMER || cause == CAUSE_DISK ||
	       cause == CAUSE_CLIENT || cause == CAUSE_STOPPED;
}

/* A stream's producer sets its pace, so only being kept from running counts against it. */
static enum cause cause_for(const struct open_request *request, enum cause cause)
{
	if (request->is_paused && !is_outside(cause))
		return CAUSE_PAUSE;
	bool is_gap = cause == CAUSE_SLEEP || cause == CAUSE_PEER || cause == CAUSE_TIMER ||
		      cause == CAUSE_SUSPENDED;

	return is_gap && request->request.first_chunk_ns ? CAUSE_STREAMING : cause;
}

/* Returns the step if this is its longest piece, for the caller to say more about it. */
static inline struct step *add_piece(struct open_request *request, const struct worker *worker,
				     enum cause cause, uint64_t duration_ns,
				     const struct stack *stack)
{
	struct steps *steps = &request->request.steps;
	struct step *step = NULL;

	if (!duration_ns)
		return NULL;
	cause = cause_for(request, cause);
	vec_for_each(known, steps)
		step = known->cause == cause && !known->caller ? known : step;
	if (!step) {
		vec_reserve(steps, steps->count + 1);
		step = &steps->items[steps->count++];
		step->endpoint = request->request.endpoint;
		step->caller = NULL;
		step->stack = NULL;
		step->site = NULL;
		step->count = step->total_ns = step->longest_ns = 0;
		step->cause = cause;
	}
	step->count++;
	step->total_ns += duration_ns;
	if (stack && (!step->stack || duration_ns > step->longest_ns))
		step->stack = stack;
	if (duration_ns <= step->longest_ns)
		return NULL;
	step->longest_start_ns = request->cursor_ns;
	step->longest_ns = duration_ns;
	step->tid = worker ? worker->thread->tid : 0;
	step->holder = (struct holder_activity){0};
	step->is_unaccepted = false;
	return step;
}

/* Returns as much of this time as the request had been charged for sleeping. */
static uint64_t take_back_sleep(struct steps *steps, uint64_t time_ns)
{
	vec_for_each(step, steps) {
		if (step->cause != CAUSE_SLEEP || step->caller)
			continue;
		time_ns = min_u64(time_ns, step->total_ns);
		step->total_ns -= time_ns;
		step->longest_ns = min_u64(step->longest_ns, step->total_ns);
		if (!step->total_ns)
			*step = steps->items[--steps->count];
		return time_ns;
	}
	return 0;
}

static void add_wait(struct open_request *request, const struct worker *worker,
		     const struct stretch *wait, uint64_t duration_ns)
{
	if (wait->cause == CAUSE_CALL) {
		request->awaiting_ns += duration_ns;
		request->awaiting_stack = wait->stack ? wait->stack : request->awaiting_stack;
		return;
	}
	uint64_t earlier_ns = wait->timed_out_ns && wait->start_ns >= request->cursor_ns
				      ? take_back_sleep(&request->request.steps, wait->timed_out_ns)
				      : 0;
	struct step *step =
		add_piece(request, worker, wait->cause == CAUSE_IDLE ? CAUSE_PEER : wait->cause,
			  earlier_ns + duration_ns, wait->stack);

	if (!step)
		return;
	step->longest_start_ns = max_u64(wait->start_ns, request->cursor_ns) - earlier_ns;
	if (wait->cause == CAUSE_LOCK || wait->cause == CAUSE_QUEUED)
		step->holder = worker->lock_holder;
}

static uint64_t take_part(uint64_t *whole_ns, uint64_t *part_ns)
{
	uint64_t taken_ns = min_u64(*whole_ns, *part_ns);

	*whole_ns -= taken_ns;
	*part_ns = 0;
	return taken_ns;
}

static void add_work(struct open_request *request, struct worker *worker, uint64_t to_ns)
{
	uint64_t from_ns = request->cursor_ns;
	const struct stack *sample = worker_stack_since(worker, from_ns);
	const struct stretch *stretch;
	uint64_t running_ns = to_ns - from_ns;

	for (size_t age = 0; (stretch = past_at(worker, age)) && stretch->end_ns > from_ns; age++) {
		uint64_t part_ns = stretch_overlap_ns(stretch, from_ns, to_ns);

		if (!part_ns || stretch->cause == CAUSE_COMPUTING)
			continue;
		add_wait(request, worker, stretch, part_ns);
		running_ns -= min_u64(part_ns, running_ns);
	}
	add_piece(request, worker, CAUSE_MEMORY, take_part(&running_ns, &worker->faulting_ns),
		  NULL);
	add_piece(request, worker, CAUSE_INTERRUPTS,
		  take_part(&running_ns, &worker->interrupted_ns), NULL);
	/* A sample stands for longer than most requests run, so the next ones bear the rest. */
	uint64_t collecting_ns = min_u64(running_ns, worker->collecting_ns);

	worker->collecting_ns -= collecting_ns;
	add_piece(request, worker, CAUSE_PAUSE, collecting_ns, sample);
	add_piece(request, worker, CAUSE_COMPUTING, running_ns - collecting_ns, sample);
	request->cursor_ns = to_ns;
}

void steps_add_work(struct open_request *request, struct worker *worker, uint64_t to_ns)
{
	while (request->cursor_ns < to_ns)
		add_work(request, worker, begin_part(request, worker, to_ns));
	request->is_paused = false;
}

/* A thread that has no CPU keeps requests waiting for that reason, and not because it is busy. */
static uint64_t add_cpu_waits(struct open_request *request, const struct worker *worker,
			      uint64_t to_ns)
{
	uint64_t from_ns = request->cursor_ns;
	uint64_t queued_ns = past_queued_since(worker, from_ns);
	uint64_t throttled_ns = 0;
	uint64_t stopped_ns = 0;
	const struct stretch *stretch = past_at(worker, 0);

	if (stretch->end_ns > to_ns)
		queued_ns -= min_u64(past_queued_since(worker, to_ns), queued_ns);
	for (size_t age = 0; worker->held_back_ns > from_ns && (stretch = past_at(worker, age)) &&
			     stretch->end_ns > from_ns;
	     age++) {
		uint64_t part_ns = stretch_overlap_ns(stretch, from_ns, to_ns);

		throttled_ns += stretch->cause == CAUSE_THROTTLED ? part_ns : 0;
		stopped_ns += stretch->cause == CAUSE_STOPPED ? part_ns : 0;
	}
	add_piece(request, worker, CAUSE_RUN_QUEUE, queued_ns, NULL);
	add_piece(request, worker, CAUSE_THROTTLED, throttled_ns, NULL);
	add_piece(request, worker, CAUSE_STOPPED, stopped_ns, NULL);
	return queued_ns + throttled_ns + stopped_ns;
}

static void add_queue(struct open_request *request, const struct worker *worker, uint64_t to_ns)
{
	uint64_t from_ns = request->cursor_ns;
	const struct stretch *latest = past_at(worker, 0);
	uint64_t queued_ns = to_ns - from_ns;

	if (latest && latest->end_ns > from_ns)
		queued_ns -= min_u64(add_cpu_waits(request, worker, to_ns), queued_ns);
	struct step *step = add_piece(request, worker, CAUSE_QUEUED, queued_ns, NULL);

	if (step && queued_ns >= TELLING_QUEUE_NS) {
		step->holder = past_activity(worker, from_ns, to_ns, CAUSES);
		step->is_unaccepted = request->connection &&
				      request->connection->accepted_ns > from_ns + queued_ns / 2;
	}
	request->cursor_ns = to_ns;
}

void steps_add_queue(struct open_request *request, const struct worker *worker, uint64_t to_ns)
{
	while (request->cursor_ns < to_ns)
		add_queue(request, worker, begin_part(request, worker, to_ns));
	request->is_paused = false;
}

void steps_add_input_wait(struct open_request *request, enum cause cause, uint64_t to_ns)
{
	if (to_ns <= request->cursor_ns)
		return;
	if (cause == CAUSE_CALL)
		request->awaiting_ns += to_ns - request->cursor_ns;
	else
		add_piece(request, NULL, cause, to_ns - request->cursor_ns, NULL);
	request->cursor_ns = to_ns;
}

static void add_pending(struct open_request *request, const struct worker *worker,
			const struct stretch *idle)
{
	if (request->open_calls) {
		steps_add_input_wait(request, CAUSE_CALL, idle->end_ns);
		return;
	}
	while (request->cursor_ns < idle->end_ns) {
		uint64_t end_ns = begin_part(request, worker, idle->end_ns);

		add_piece(request, worker, idle->is_timed_out ? CAUSE_TIMER : CAUSE_SUSPENDED,
			  end_ns - request->cursor_ns, idle->endpoint ? idle->stack : NULL);
		request->cursor_ns = end_ns;
	}
	request->is_paused = false;
}

void steps_add_job(struct requests *requests, struct open_request *request, struct worker *worker,
		   uint64_t to_ns)
{
	if (!worker) {
		steps_add_input_wait(request, CAUSE_SUSPENDED, to_ns);
		return;
	}
	if (worker_runs_tasks(worker)) {
		steps_add_gap(requests, request, worker, to_ns);
		return;
	}
	const struct stretch *idle = past_last_idle(worker, request->cursor_ns, to_ns);
	/* A busy pool's thread goes from one job to the next by handing the first one back. */
	uint64_t handed_ns = worker->handed_ns[worker->handed_ns[0] >= to_ns];

	if (idle && idle->end_ns >= handed_ns)
		add_pending(request, worker, idle);
	else if (handed_ns < to_ns)
		steps_add_queue(request, worker, handed_ns);
	steps_add_work(request, worker, to_ns);
}

/*
 * A thread that went idle was not keeping the request: until then it awaited whatever ended that
 * wait. If that was a thread which serves none itself, it was doing a job for this one.
 */
void steps_add_gap(struct requests *requests, struct open_request *request, struct worker *worker,
		   uint64_t to_ns)
{
	if (to_ns <= request->cursor_ns)
		return;
	const struct stretch *idle = past_last_idle(worker, request->cursor_ns, to_ns);
	struct worker *waker =
		idle ? requests_find_worker(requests, idle->waker, idle->waker_serial) : NULL;

	if (waker && !waker->served && !worker_runs_tasks(waker) && !request->open_calls) {
		steps_add_job(requests, request, waker, idle->end_ns);
	} else if (idle) {
		/* One thread of a runtime watches the timers, and wakes another to run the task. */
		const struct stretch *first =
			waker ? past_last_idle(waker, request->cursor_ns, idle->end_ns) : NULL;

		add_pending(request, worker, first ? first : idle);
	} else if (worker_runs_tasks(worker)) {
		/* A runtime starts a thread when many tasks become ready at once. */
		add_pending(
			request, worker,
			&(struct stretch){.end_ns = min_u64(worker_task(worker)->born_ns, to_ns)});
	}
	steps_add_queue(request, worker, to_ns);
}

static uint64_t scale(uint64_t time_ns, double factor)
{
	return (uint64_t)((double)time_ns * factor);
}

/* The request stood still until just before its call, and that began when a connection came free.
 */
static void count_as_pool(struct open_request *request, const struct open_call *call)
{
	struct steps *steps = &request->request.steps;

	vec_for_each(step, steps) {
		bool is_parked = step->cause == CAUSE_SUSPENDED ||
				 (step->cause == CAUSE_LOCK && !step->holder.lock_type);

		if (!is_parked || step->caller ||
		    step->longest_start_ns + 2 * step->longest_ns < call->start_ns)
			continue;
		struct step pool = *step;

		*step = steps->items[--steps->count];
		pool.cause = CAUSE_POOL;
		pool.caller = pool.endpoint;
		pool.endpoint = call->callee;
		steps_add(steps, &pool);
		return;
	}
}

/* The callee works while the caller is still busy too, so its steps are shrunk to fit the wait. */
void steps_add_call(struct open_request *request, const struct open_call *call)
{
	const struct endpoint *own = request->request.endpoint;
	uint64_t left_ns = request->awaiting_ns;
	double factor = call->steps_ns > left_ns ? ratio(left_ns, call->steps_ns) : 1;

	if (call->has_taken_turn && call->forerunner_serial != request->serial)
		count_as_pool(request, call);
	vec_for_each(known, &call->steps) {
		struct step step = *known;

		step.caller = step.caller ? step.caller : own;
		step.total_ns = min_u64(scale(step.total_ns, factor), left_ns);
		step.longest_ns = scale(step.longest_ns, factor);
		left_ns -= step.total_ns;
		if (step.total_ns)
			steps_add(&request->request.steps, &step);
	}
	struct step rest = {
		.endpoint = call->callee,
		.caller = own,
		.count = 1,
		.total_ns = left_ns,
		.longest_start_ns = call->start_ns,
		.longest_ns = left_ns,
		.stack = request->awaiting_stack,
		.tid = request->payer ? request->payer->thread->tid : 0,
		.cause = CAUSE_CALL,
	};

	if (left_ns)
		steps_add(&request->request.steps, &rest);
	request->awaiting_ns = 0;
	request->awaiting_stack = NULL;
}

void steps_finish(struct open_request *request)
{
	/* A reply that was passed on as it came can end before the call that brought it is seen to.
	 */
	if (request->awaiting_ns && request->callee)
		steps_add_call(request, &(struct open_call){.callee = request->callee,
							    .start_ns = request->request.read_ns});
	add_piece(request, NULL, CAUSE_SUSPENDED, request->awaiting_ns, NULL);
	steps_add_input_wait(request, CAUSE_SUSPENDED, request->request.end_ns);
	/* Its end may have become known only later. */
	uint64_t excess_ns = request->cursor_ns - request->request.end_ns;

	for (struct steps *steps = &request->request.steps; excess_ns && steps->count;) {
		struct step *last = vec_last(steps);
		uint64_t part_ns = min_u64(excess_ns, last->total_ns);

		excess_ns -= part_ns;
		last->total_ns -= part_ns;
		last->longest_ns = min_u64(last->longest_ns, last->total_ns);
		steps->count -= !last->total_ns;
	}
}
