/*
 * The window's edges. Nobody is told anything until it opens; then all that is under way is made
 * to begin there, so that nothing has to be clipped later.
 */
#include "model/machine.h"

#define EACH_FUNCTION(apply)                                                                       \
	apply(on_span) apply(on_cpu_span) apply(on_call) apply(on_wait) apply(on_wait_end)         \
		apply(on_steal) apply(on_slice) apply(on_fault) apply(on_lock) apply(on_sample)    \
			apply(on_thread_end) apply(on_stint) apply(on_request) apply(on_event)     \
				apply(on_transfer) apply(on_connection) apply(on_arrival)          \
					apply(on_retransmit) apply(on_block_request)               \
						apply(on_uring_request) apply(on_socket_end)       \
							apply(on_pause) apply(on_fault_sample)     \
								apply(on_parked)

static void seat(struct audience *audience, const struct listener *listener)
{
#define SEAT(function)                                                                             \
	if (listener->observer->function)                                                          \
		vec_push(&audience->function, *listener);
	EACH_FUNCTION(SEAT)
}

void model_seat_call_listeners(struct model *model)
{
	model->audience.on_call.count = 0;
	vec_for_each(listener, &model->observers)
		if (model->is_open && listener->observer->on_call &&
		    (!model->is_light || listener->observer->takes_light_calls))
			vec_push(&model->audience.on_call, *listener);
}

void model_dismiss_audience(struct model *model)
{
#define DISMISS(function) vec_free(&model->audience.function);
	EACH_FUNCTION(DISMISS)
}

static void restart_task(struct model *model, struct task *task)
{
	uint64_t now_ns = model->now_ns;
	struct wait *wait = &task->wait;

	task_close_span(model, task);
	task->call.start_ns = task->fault.start_ns = now_ns;
	task->locks[0].start_ns = now_ns;
	task->locks[1].lock_id = 0;
	task->call.is_cut = wait->is_start_cut = true;
	task->has_run = task->cpu;
	wait->start_ns = wait->ready_ns = task->throttled_since_ns = now_ns;
	wait->was_blocked = task->span.state == STATE_BLOCKED;
	wait->waker = (struct waker){0};
	task_select(model, task);
}

static void restart_cpu(struct model *model, struct cpu *cpu)
{
	cpu_close_span(model, cpu);
	cpu->slice.start_ns = cpu->waiters_since_ns = model->now_ns;
	cpu->slice.delayed_ns = 0;
	cpu->slice.has_migrated = false;
	cpu->slice.is_cut = true;
}

void model_open_window(struct model *model)
{
	if (model->is_open)
		return;
	model->is_open = true;
	model->now_ns = model->start_ns;
	vec_for_each(slot, &model->slots)
		if (*slot)
			restart_task(model, *slot);
	for (size_t cpu = 0; cpu < model->info.cpu_count; cpu++)
		restart_cpu(model, &model->cpus[cpu]);
	for (size_t i = 0; model_trackers[i]; i++)
		if (model_trackers[i]->restart)
			model_trackers[i]->restart(model, model->tracker_states.items[i]);
	model->counts = (struct event_counts){0};
	vec_for_each(listener, &model->observers)
		seat(&model->audience, listener);
	model_seat_call_listeners(model);
	vec_for_each(listener, &model->observers)
		if (listener->observer->on_open)
			listener->observer->on_open(listener->state);
}

void model_cut(struct model *model, uint64_t time_ns)
{
	model_open_window(model);
	model->now_ns = max_u64(model->now_ns, time_ns);
	vec_for_each(slot, &model->slots)
		if (*slot && !(*slot)->is_in_doubt)
			task_close_span(model, *slot);
	for (size_t cpu = 0; cpu < model->info.cpu_count; cpu++)
		cpu_close_span(model, &model->cpus[cpu]);
}

void model_close_window(struct model *model, uint64_t time_ns)
{
	model_open_window(model);
	vec_for_each(slot, &model->slots) {
		if (*slot && task_may_be_awake(model, *slot)) {
			(*slot)->is_in_doubt = true;
			model->tasks_in_doubt++;
		}
	}
	model_cut(model, time_ns);
}

/*
 * Looks past the window for each thread's next event of this kind, or the switch that gives it a
 * CPU. `answer` returns whether the thread was one of those that `wanted` counts. Returns whether
 * any are left.
 */
static bool look_ahead(struct model *model, const struct event *events, size_t count, int kind,
		       bool (*answer)(struct model *, struct task *, const struct event *),
		       size_t *wanted)
{
	for (const struct event *event = events; event < events + count && *wanted; event++) {
		/* After a loss, an event could be that of a later wait. */
		if (event->kind == EVENT_LOSS_BEGIN || event->kind == EVENT_GAP) {
			*wanted = 0;
		} else if (event->kind == kind || event->kind == EVENT_SWITCH) {
			uint32_t tid = (uint32_t)(event->kind == kind ? event->a : event->a >> 32);
			struct task *task = map_get(&model->tasks, tid);

			if (task && answer(model, task, event))
				(*wanted)--;
		}
	}
	return *wanted;
}

static bool settle_doubt(struct model *model, struct task *task, const struct event *event)
{
	if (!task->is_in_doubt)
		return false;
	if (event->kind == EVENT_SWITCH)
		task_explain_arrival(model, task);
	task->is_in_doubt = false;
	return true;
}

bool model_find_wakeups(struct model *model, const struct event *events, size_t count)
{
	return look_ahead(model, events, count, EVENT_WAKE, settle_doubt, &model->tasks_in_doubt);
}

static void list_lacking_stacks(struct model *model)
{
	model->is_finding_stacks = true;
	vec_for_each(slot, &model->slots) {
		struct task *task = *slot;

		if (!task || task->cpu || task->span.state == STATE_UNKNOWN)
			continue;
		task->lacks_stack = task->wait.was_blocked && !task->wait.stacks.kernel;
		model->lacking_stacks += task->lacks_stack;
	}
}

static bool find_stack(struct model *model, struct task *task, const struct event *event)
{
	if (!task->lacks_stack)
		return false;
	if (event->kind == EVENT_STACK)
		apply_stack(model, event);
	task->lacks_stack = false;
	return true;
}

bool model_find_stacks(struct model *model, const struct event *events, size_t count)
{
	if (!model->is_finding_stacks && model->info.groups & EVENTS_STACKS)
		list_lacking_stacks(model);
	return look_ahead(model, events, count, EVENT_STACK, find_stack, &model->lacking_stacks);
}

void model_finish(struct model *model, uint64_t time_ns)
{
	model_cut(model, time_ns);
	for (size_t cpu = 0; cpu < model->info.cpu_count; cpu++)
		cpu_vacate(model, &model->cpus[cpu]);
	/* Calls that are under way end first, while their sockets are still there. */
	vec_for_each(slot, &model->slots) {
		if (*slot) {
			task_end_wait(model, *slot, false);
			task_forget_mode(model, *slot);
		}
	}
	for (size_t i = 0; model_trackers[i]; i++)
		if (model_trackers[i]->finish)
			model_trackers[i]->finish(model, model->tracker_states.items[i]);
	vec_for_each(slot, &model->slots)
		if (*slot)
			task_end(model, *slot);
}
