/*
 * blocked_event_loop: a thread that serves many sockets sleeps, blocks or computes for long.
 *
 * A turn lasts from one poll or park to the next. A gap is the part of a turn between two socket
 * calls, so a loop that is merely busy with many sockets has only short ones. A turn's long gaps
 * count once it is clear that work was waiting.
 */
#include <string.h>

#include "analysis/step_text.h"
#include "analysis/why/detector.h"
#include "analysis/why/request_claims.h"
#include "base/affix.h"
#include "model/streams.h"

enum manner { MANNER_SLEEP, MANNER_CALL, MANNER_PARK, MANNER_COMPUTE, MANNERS };

/* A process. */
struct loop {
	const struct model *model;
	uint64_t sockets[2]; /* the last two that it took input from */
	bool has_many_sockets;
	bool is_interleaving;	/* it has come back to a socket after reading another */
	uint64_t late_input_ns; /* when a thread last read input that had been left waiting */
	uint32_t pollers;
	bool is_tokio;
	struct cost stalls[MANNERS];
};

struct event_loops {
	struct detection detection;
	struct map by_process;
};

struct stall {
	struct charge charge;
	const struct stack *stack;
};

struct record {
	struct loop *loop; /* NULL until it has polled */
	const struct thread *thread;
	bool uses_epoll;
	bool has_served;  /* it has taken input from a socket */
	bool owes_reply;  /* its last socket call took input */
	bool has_blocked; /* in its present call */
	bool has_timed_out;
	uint64_t gap_start_ns;
	uint64_t cpu_before_ns;
	struct stall gap[MANNERS];
	struct stall turn[MANNERS]; /* the long gaps that are yet to be judged */
	bool is_gap_blocked;
	bool is_turn_stalled;
	uint64_t stalled_socket;
	uint64_t last_socket;
	uint32_t timer_ticks;  /* polls that a timer ended, since its last stall */
	uint64_t tick_ns;      /* the end of the last one */
	uint64_t tick_wait_ns; /* the longest that it lately waited for one */
};

static uint64_t computed_ns(const struct loop *loop, const struct thread_totals *totals)
{
	const uint64_t *state_ns = totals->account.state_ns;

	/* Its samples are too coarse to split one gap. */
	if (model_is_light(loop->model))
		return account_cpu_ns(&totals->account);
	return state_ns[STATE_USER] + state_ns[STATE_FAULT];
}

static void stall_add(struct stall *stall, const struct stall *more)
{
	if (more->stack && (!stall->stack || more->charge.worst_ns > stall->charge.worst_ns))
		stall->stack = more->stack;
	charge_add(&stall->charge, more->charge);
}

static void judge_turn(struct record *record, const struct thread_totals *totals,
		       bool has_work_waited)
{
	for (int manner = 0; manner < MANNERS; manner++) {
		const struct stall *stall = &record->turn[manner];

		if (has_work_waited && stall->charge.count)
			cost_add(&record->loop->stalls[manner], totals, stall->charge,
				 stall->stack);
		record->turn[manner] = (struct stall){0};
	}
	record->is_turn_stalled = false;
}

static uint64_t stall_ns_of(const struct record *record)
{
	uint64_t stall_ns = 0;

	for (int manner = 0; manner < MANNERS; manner++)
		stall_ns += record->gap[manner].charge.total_ns;
	return stall_ns;
}

/* A loop that timers have been waking had one due meanwhile, if the gap outlasted their period. */
static bool has_missed_timer(const struct record *record)
{
	return record->timer_ticks >= LOOP_TIMER_TICKS &&
	       record->gap_start_ns <= record->tick_ns + 2 * record->tick_wait_ns &&
	       stall_ns_of(record) > 2 * record->tick_wait_ns;
}

/* A stream that had just sent a chunk would have sent the next. */
static bool has_held_up_stream(const struct record *record)
{
	return model_was_streaming(record->loop->model, record->thread, record->gap_start_ns,
				   stall_ns_of(record));
}

/* A timer has ended the poll. */
static void see_tick(struct record *record, const struct call *call)
{
	record->tick_wait_ns = max_u64(call->end_ns - call->start_ns, record->tick_wait_ns / 2);
	record->tick_ns = call->end_ns;
	record->timer_ticks++;
	record->has_served |= record->timer_ticks >= LOOP_TIMER_TICKS;
}

static void keep_long_gap(struct record *record, const struct thread_totals *totals,
			  uint64_t cpu_ns)
{
	const struct loop *loop = record->loop;

	if (cpu_ns >= LOOP_COMPUTE_NS)
		record->gap[MANNER_COMPUTE] =
			(struct stall){.charge = charge_of(record->gap_start_ns, cpu_ns, cpu_ns),
				       .stack = thread_stack_since(totals, record->gap_start_ns)};
	bool has_slept_on_request = record->owes_reply && record->gap[MANNER_SLEEP].charge.count;
	bool is_alone = loop->pollers == 1;
	bool is_timer_late = has_missed_timer(record) || has_held_up_stream(record);

	for (int manner = 0; manner < MANNERS; manner++) {
		stall_add(&record->turn[manner], &record->gap[manner]);
		record->gap[manner] = (struct stall){0};
	}
	record->is_gap_blocked = false;
	record->is_turn_stalled = true;
	record->stalled_socket = record->last_socket;
	record->timer_ticks = 0;
	/* Of several workers, one may block as long as the others keep up. */
	if (is_alone ? has_slept_on_request || is_timer_late
		     : loop->late_input_ns > record->gap_start_ns)
		judge_turn(record, totals, true);
}

static void end_gap(struct record *record, const struct thread_totals *totals, uint64_t now_ns)
{
	uint64_t cpu_ns = computed_ns(record->loop, totals) - record->cpu_before_ns;

	if (record->has_served && !totals->is_session &&
	    (cpu_ns >= LOOP_COMPUTE_NS || record->is_gap_blocked))
		keep_long_gap(record, totals, cpu_ns);
	record->cpu_before_ns += cpu_ns;
	record->gap_start_ns = now_ns;
}

static void add_blocking(struct record *record, enum manner manner, const struct wait *wait)
{
	if (!record->has_served || wait_blocked_ns(wait) < LOOP_BLOCK_NS)
		return;
	stall_add(
		&record->gap[manner],
		&(struct stall){.charge = charge_of(wait->cause_start_ns, wait_blocked_ns(wait), 0),
				.stack = wait->stacks.user});
	record->is_gap_blocked = true;
}

/* Locks, disks and memory have findings of their own. */
static void on_wait(void *state, struct thread_totals *totals, const struct wait *wait)
{
	struct record *record = record_of(state, totals);

	if (!wait->was_blocked)
		return;
	if (wait->reason == REASON_POLL || wait->reason == REASON_NET)
		record->has_blocked = true;
	if (!record->loop || !wait->was_queued)
		return;
	if (wait->is_event_loop && wait->waker.context == WAKER_TIMER) {
		record->has_timed_out = true;
	} else if (wait->cause == CAUSE_SLEEP) {
		add_blocking(record, MANNER_SLEEP, wait);
	} else if (wait->cause == CAUSE_PEER && wait->syscall != NO_SYSCALL) {
		add_blocking(record, MANNER_CALL, wait);
	} else if (wait->cause == CAUSE_IDLE && wait->reason == REASON_FUTEX) {
		/* One of several workers parks for lack of work. A lone one would poll. */
		if (record->loop->pollers == 1) {
			add_blocking(record, MANNER_PARK, wait);
			return;
		}
		end_gap(record, totals, wait->end_ns);
		judge_turn(record, totals, false);
		record->owes_reply = false;
	}
}

static void on_poll(struct event_loops *self, struct thread_totals *totals, const struct call *call)
{
	struct record *record = record_of(self, totals);

	if (!record->loop) {
		record->loop = map_ensure(&self->by_process, (uintptr_t)totals->process,
					  sizeof(struct loop));
		record->loop->model = self->detection.context->query->model;
		record->loop->pollers++;
		/* Its workers are tokio-runtime-worker, or tokio-rt-worker in newer versions. */
		record->loop->is_tokio |= starts_with(call->thread->comm, "tokio-r");
		record->thread = call->thread;
	}
	record->uses_epoll |= (call->traits & SYSCALL_IS_EPOLL) != 0;
	end_gap(record, totals, call->end_ns);
	if (record->has_timed_out)
		see_tick(record, call);
	record->has_timed_out = false;
	bool was_ready = call->result > 0 && !record->has_blocked;

	/* With one socket so far, the next read may yet show whose work it was. */
	if (record->is_turn_stalled && (!was_ready || record->loop->has_many_sockets))
		judge_turn(record, totals, was_ready);
	record->owes_reply = false;
}

/* A runtime has a worker for each CPU. An unknown pool with more than that means them to block. */
static bool is_blocking_pool(const struct why_context *context, const struct loop *loop)
{
	return !loop->is_tokio && loop->pollers > model_info(context->query->model)->cpu_count;
}

static void see_input(const struct why_context *context, struct record *record,
		      struct thread_totals *totals, const struct call *call)
{
	struct loop *loop = record->loop;

	if (record->is_turn_stalled && call->object != record->stalled_socket)
		judge_turn(record, totals, true);
	if (call->object != loop->sockets[0]) {
		loop->has_many_sockets |= loop->sockets[0] != 0;
		loop->is_interleaving |= call->object == loop->sockets[1];
		loop->sockets[1] = loop->sockets[0];
		loop->sockets[0] = call->object;
	}
	/* A thread with one connection also calls poll, for the timeout. */
	if (!record->uses_epoll && (!loop->is_interleaving || loop->pollers > 1))
		return;
	record->has_served = true;
	totals->runs_event_loop =
		!totals->process->is_go && !totals->is_session && !is_blocking_pool(context, loop);
}

static void on_transfer(void *state, struct thread_totals *totals,
			const struct socket_transfer *transfer)
{
	struct record *record = record_of(state, totals);

	if (record->loop && transfer->call->start_ns >= transfer->readable_ns + LOOP_BLOCK_NS)
		record->loop->late_input_ns = transfer->call->start_ns;
}

static void on_socket_call(const struct why_context *context, struct record *record,
			   struct thread_totals *totals, const struct call *call)
{
	bool is_input = call->role == ROLE_READ && call->result > 0 && !record->has_blocked;

	end_gap(record, totals, call->end_ns);
	if (is_input)
		see_input(context, record, totals, call);
	if (call->result > 0)
		record->owes_reply = is_input;
	record->last_socket = call->object;
}

static void on_call(void *state, struct thread_totals *totals, const struct call *call)
{
	struct record *record = record_of(state, totals);

	if (call->role == ROLE_POLL) {
		on_poll(state, totals, call);
	} else if (!record->loop || call->fd_kind < FD_FIRST_SOCKET) {
		return;
	} else if (call->role != ROLE_FD) {
		on_socket_call(((struct detection *)state)->context, record, totals, call);
	} else if (call->object == record->loop->sockets[0]) {
		/* Its id will be used again. */
		record->loop->sockets[0] = 1;
	}
	record->has_blocked = false;
}

static void add_finding(struct why_context *context, const struct cost *cost,
			const struct dict *manners)
{
	static const struct column columns[] = {
		EVIDENCE_COLUMNS("Blocking code"),
		TOTALS_EVIDENCE("manners", NULL),
	};
	static const struct table_shape shape = EVIDENCE_SHAPE(columns);
	bool is_computing = 2 * cost->all.cpu_ns > cost->all.total_ns;
	bool is_sampled = model_info(context->query->model)->groups & EVENTS_SAMPLES;
	const struct endpoint *served = request_causes_stalling(context->request_causes, cost);
	struct finding finding = {
		.kind = "blocked_event_loop",
		.cost = cost,
		.summary = mem_printf(
			"%s held up the event loop %s while work waited, %s%s for %s%s%s%s.",
			cost_who(cost).text, times_of(cost->all.count).text,
			totals_largest(manners), cost_where(cost).text,
			format_duration(cost->all.total_ns / cost->all.count).text,
			cost->all.count > 1 ? " on average" : "", served ? ", to serve " : "",
			served ? name_text(served->name).text : ""),
		.advice =
			is_computing
				? "Move the computing to another thread (spawn_blocking in Tokio, a worker "
				  "in Node), or yield to the loop every millisecond or so."
				: "Use the loop's own timers and asynchronous calls, or move the call to "
				  "another thread (spawn_blocking in Tokio, run_in_executor in asyncio).",
		.tool = !is_computing ? "offcputime"
			: is_sampled  ? "profile"
				      : "cpudist",
		.evidence = &shape,
	};

	evidence_put_totals(finding_add(context, &finding), manners);
}

static void report_loop(struct why_context *context, const struct loop *loop)
{
	static const char *const names[MANNERS] = {"sleeping", "blocked in a call",
						   "waiting for another thread", "computing"};
	struct cost cost = {0};
	struct dict manners = {0};

	for (int manner = 0; manner < MANNERS; manner++) {
		if (!loop->stalls[manner].all.count || (manner == MANNER_PARK && loop->pollers > 1))
			continue;
		cost_merge(&cost, &loop->stalls[manner]);
		totals_add(&manners, names[manner], loop->stalls[manner].all.total_ns);
	}
	if (cost_is_real(&cost, context) || cost.all.worst_ns >= LOOP_STALL_NS)
		add_finding(context, &cost, &manners);
	cost_free(&cost);
	dict_free(&manners, NULL);
}

static void report(void *state)
{
	struct event_loops *self = state;

	map_for_each(entry, &self->by_process)
		if (!((const struct process_state *)key_pointer(entry))->is_go &&
		    !is_blocking_pool(self->detection.context, entry->value))
			report_loop(self->detection.context, entry->value);
}

static void free_loop(void *value)
{
	for (int manner = 0; manner < MANNERS; manner++)
		cost_free(&((struct loop *)value)->stalls[manner]);
	free(value);
}

static void release(void *state)
{
	map_free(&((struct event_loops *)state)->by_process, free_loop);
}

const struct detector event_loop_detector = {
	.state_bytes = sizeof(struct event_loops),
	.record_bytes = sizeof(struct record),
	.roles = BIT(ROLE_POLL) | BIT(ROLE_READ) | BIT(ROLE_WRITE),
	.traits = SYSCALL_CLOSES,
	.on_call = on_call,
	.on_wait = on_wait,
	.on_transfer = on_transfer,
	.report = report,
	.release = release,
};
