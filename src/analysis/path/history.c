#include "analysis/path/history.h"

#include <string.h>

#include "model/task_sites.h"
#include "trace/syscalls.h"

void history_init(struct history *history, const struct query *query)
{
	*history = (struct history){
		.query = query,
		.waits.item_bytes = sizeof(struct past_wait),
		.stints.item_bytes = sizeof(struct past_stint),
		.requests.item_bytes = sizeof(struct past_request),
	};
}

void history_free(struct history *history)
{
	map_free(&history->threads, free);
	vec_free(&history->living);
	spill_free(&history->waits);
	spill_free(&history->stints);
	spill_free(&history->requests);
	vec_free(&history->unended);
	hist_free(&history->latency);
	hist_free(&history->first_byte);
	hist_free(&history->unread);
	dict_free(&history->endings, NULL);
	dict_free(&history->names, NULL);
}

static struct thread_history *thread_history_of(struct history *history,
						const struct thread *thread)
{
	struct thread_history **slot = vec_slot(&history->living, thread->index);

	if (!*slot)
		*slot = map_ensure(&history->threads, thread->serial, sizeof(**slot));
	return *slot;
}

void history_add_span(struct history *history, const struct span *span)
{
	struct thread_history *owner = thread_history_of(history, span->thread);

	if (!owner->first_tid) {
		owner->first_tid = span->thread->tid;
		owner->start_ns = span->start_ns;
	}
	owner->end_ns = span->end_ns;
	if (span->state < STATE_RUNQUEUE && span->start_ns < history->query->end_ns)
		owner->cpu_ns += span->end_ns - span->start_ns;
	if (!span->is_entry || span->state != STATE_SYSCALL)
		return;
	uint32_t traits = model_syscall(history->query->model, span->syscall).traits;

	if (traits & SYSCALL_ENDS_THREAD) {
		owner->exit_ns = span->start_ns;
		owner->has_exited_alone = !(traits & SYSCALL_ENDS_PROCESS);
	}
}

void history_end_thread(struct history *history, const struct thread *thread)
{
	struct thread_history *owner = thread_history_of(history, thread);

	owner->tid = thread->tid;
	owner->pid = thread->process->pid;
	owner->was_selected = thread->was_selected;
	memcpy(owner->comm, thread->comm, COMM_BYTES);
	history->living.items[thread->index] = NULL;
}

static const struct ending *ending_of(struct history *history, const struct wait *wait)
{
	const char *caller = stack_caller(wait->stacks.user);
	struct ending ending = {
		.caller = caller ? dict_intern(&history->names, caller) : NULL,
		.context = wait->waker.context,
		.is_cut = wait->is_end_cut && !wait->was_queued,
	};

	if (!wait->waker.sent_ns)
		memcpy(ending.waker_comm, wait->waker.who.comm, COMM_BYTES);
	return (const struct ending *)dict_ensure(&history->endings, &ending, sizeof(ending), 0)
		->key;
}

void history_add_wait(struct history *history, const struct wait *wait)
{
	struct thread_history *owner = thread_history_of(history, wait->thread);
	struct past_wait past = {.start_ns = wait->start_ns,
				 .ready_ns = wait->ready_ns,
				 .sent_ns = wait->waker.sent_ns,
				 .previous = owner->last_wait,
				 .reason = wait->reason,
				 .is_idle = wait->is_event_loop,
				 .is_parked = wait->cause == CAUSE_IDLE};

	if (wait->waker.who.serial) {
		past.waker = map_ensure(&history->threads, wait->waker.who.serial, sizeof(*owner));
		past.waker_wait = past.waker->last_wait;
	}
	if (past.waker && !wait->was_blocked &&
	    (!owner->first_tid || wait->start_ns <= owner->start_ns))
		past.start_ns = 0;
	else if (wait->ready_ns == wait->start_ns)
		return;
	else if (!past.waker || past.sent_ns)
		past.ending = ending_of(history, wait);
	owner->last_wait = spill_add(&history->waits, &past);
}

void history_add_stint(struct history *history, const struct stint *stint)
{
	if (!stint->request)
		return;
	struct thread_history *owner = thread_history_of(history, stint->thread);
	struct unended_request *unended = vec_slot(&history->unended, stint->request->index);
	struct past_stint past = {.owner = owner,
				  .start_ns = stint->start_ns,
				  .end_ns = stint->end_ns,
				  .last_wait = owner->last_wait,
				  .previous = unended->last_stint,
				  .served_ns = owner->served_ns};

	unended->last_stint = spill_add(&history->stints, &past);
	unended->is_selected |= stint->thread->is_selected;
	owner->served_ns = stint->end_ns;
}

static const char *parked_text(struct history *history, const struct step *step)
{
	if (!step->site && step->cause != CAUSE_POOL)
		return step->cause == CAUSE_STREAMING ? "between chunks"
						      : "for something that cannot be seen";
	const char *caller = stack_caller(step->stack);
	char *text = mem_printf("for %s%s%s",
				task_wait_texts[step->site ? step->site->wait : TASK_WAITS_POOL],
				caller ? " in " : "", caller ?: "");
	const char *kept = dict_intern(&history->names, text);

	free(text);
	return kept;
}

static bool is_parked(const struct step *step, const struct request *request)
{
	if (step->caller)
		return step->cause == CAUSE_POOL && step->caller == request->endpoint;
	return step->site || step->cause == CAUSE_SUSPENDED || step->cause == CAUSE_STREAMING;
}

static void keep_parked_times(struct history *history, const struct request *request,
			      struct parked_time *times)
{
	vec_for_each(step, &request->steps) {
		struct parked_time *at = &times[KEPT_PARKED_TIMES - 1];

		if (!is_parked(step, request) || step->total_ns <= at->total_ns)
			continue;
		for (; at > times && at[-1].total_ns < step->total_ns; at--)
			*at = at[-1];
		*at = (struct parked_time){.text = parked_text(history, step),
					   .total_ns = step->total_ns};
	}
}

void history_add_request(struct history *history, const struct request *request)
{
	struct unended_request *unended = vec_slot(&history->unended, request->index);
	uint64_t last_stint = unended->last_stint;
	bool is_selected = unended->is_selected && request->endpoint->is_selected;

	*unended = (struct unended_request){0};
	if (!is_selected || request->is_nested || request->is_void ||
	    request->read_ns > history->query->end_ns)
		return;
	if (request->is_cut || request->end_ns > history->query->end_ns) {
		history->cut_requests++;
		return;
	}
	struct past_request past = {
		.id = request->id,
		.start_ns = request->start_ns,
		.read_ns = request->read_ns,
		.first_byte_ns = request->first_byte_ns,
		.end_ns = request->end_ns,
		.name = dict_intern(&history->names, request->endpoint->name),
		.service = dict_intern(&history->names, request->endpoint->service->name),
		.pid = request->pid,
		.is_marked = request->endpoint->is_marked,
		.is_overlapped = request->is_overlapped,
		.last_stint = last_stint,
	};

	if (request->has_tasks)
		keep_parked_times(history, request, past.parked);
	history->marked_requests += past.is_marked;
	history->overlapped_requests += request->is_overlapped;
	hist_add(&history->latency, request_latency_ns(request));
	if (!past.is_marked) {
		hist_add(&history->first_byte, request->first_byte_ns - request->start_ns);
		hist_add(&history->unread, request->read_ns - request->start_ns);
	}
	spill_add(&history->requests, &past);
}
