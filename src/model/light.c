/*
 * A light trace tells of a call only where a hook found the thread in it: asleep, waking another or
 * at a socket. Such a call is cut, since it began earlier. Running time is the user's or the
 * kernel's by the last sample.
 */
#include "model/running.h"

static void end_call(struct model *model, struct task *task)
{
	task_abandon_call(model, task, true);
	if (task->cpu)
		task_settle(task);
}

void light_see_call(struct model *model, struct task *task, unsigned id, uint64_t a, uint64_t b)
{
	if (task->span.syscall == (int)(id % SYSCALL_IDS) && task->call.object == b)
		return;
	task_abandon_call(model, task, true);
	task_close_span(model, task);
	task_open_call(model, task, id, a, b);
	task->call.is_cut = true;
	if (task->waking_call_ns == NEXT_CALL)
		task->waking_call_ns = model->now_ns;
	if (task->cpu)
		task_settle(task);
	if (model->requests && model->is_open)
		requests_see_entry(model->requests, &task->thread);
}

static void return_from_call(struct model *model, struct task *task, int64_t result)
{
	if (task->span.syscall == NO_SYSCALL)
		return;
	task->call.has_result = true;
	task->call.result = result;
	task->call.is_error = result < 0 && !syscall_is_restart(result);
	end_call(model, task);
}

void apply_light(struct model *model, struct task *task, const struct event *event)
{
	if (!model->is_light)
		return;
	if (event->kind == EVENT_IN_CALL) {
		light_see_call(model, task, event->aux, event->a, event->b);
		task->call.weight = 1U << (event->aux / SYSCALL_IDS & MAX_SAMPLING_SHIFT);
	} else if (event->kind == EVENT_CALL_RESULT) {
		return_from_call(model, task, (int64_t)event->a);
	} else {
		task_close_span(model, task);
		task->is_sampled = true;
		task->is_in_kernel = task->cpu->was_in_kernel = event->aux;
		/* A write whose end went unseen. */
		if (!task->is_in_kernel)
			task_abandon_call(model, task, true);
		task_settle(task);
	}
}

void light_see_sleep(struct model *model, struct task *task, uint64_t wait_word)
{
	int id = WAIT_SYSCALL(wait_word);

	if (id == NO_SYSCALL)
		task_abandon_call(model, task, true);
	else if (task->span.syscall != id % SYSCALL_IDS)
		light_see_call(model, task, id, (uint64_t)WAIT_FD_KIND(wait_word) << 32, 0);
}

void light_see_arrival(struct model *model, struct task *task)
{
	if (!task->is_sampled)
		task->is_in_kernel = task->cpu->was_in_kernel;
	if (task->wait.was_blocked)
		end_call(model, task);
	task_settle(task);
}

void light_see_wake(struct model *model, struct task *waker)
{
	if (role_may_lock(waker->call.role))
		return_from_call(model, waker, waker->call.role == ROLE_FUTEX);
}
