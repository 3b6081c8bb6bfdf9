#include "model/parked.h"

#include "model/requests/state.h"
#include "trace/parked_event.h"

const char *const task_wait_names[TASK_WAITS] = {
	[TASK_NOT_PARKED] = "",
	[TASK_WAITS_OTHER] = "other",
	[TASK_WAITS_MUTEX] = "mutex",
	[TASK_WAITS_SEMAPHORE] = "semaphore",
	[TASK_WAITS_POOL] = "pool",
	[TASK_WAITS_SEND] = "send",
	[TASK_WAITS_RECEIVE] = "receive",
	[TASK_WAITS_SELECT] = "select",
	[TASK_WAITS_CONDITION] = "condition",
	[TASK_WAITS_JOIN] = "join",
	[TASK_WAITS_TIMER] = "timer",
	[TASK_WAITS_IO] = "io",
	[TASK_WAITS_UNSEEN] = "",
	[TASK_WAITS_COLLECTOR] = "collector",
};

const char *const task_wait_texts[TASK_WAITS] = {
	[TASK_NOT_PARKED] = "",
	[TASK_WAITS_OTHER] = "something in their runtime",
	[TASK_WAITS_MUTEX] = "a mutex",
	[TASK_WAITS_SEMAPHORE] = "a semaphore",
	[TASK_WAITS_POOL] = "a free connection",
	[TASK_WAITS_SEND] = "room in a channel or queue",
	[TASK_WAITS_RECEIVE] = "an item from a channel or queue",
	[TASK_WAITS_SELECT] = "a case of a select",
	[TASK_WAITS_CONDITION] = "a condition",
	[TASK_WAITS_JOIN] = "other tasks",
	[TASK_WAITS_TIMER] = "a timer",
	[TASK_WAITS_IO] = "I/O",
	[TASK_WAITS_UNSEEN] = "",
	[TASK_WAITS_COLLECTOR] = "the garbage collector",
};

void apply_parked(struct model *model, const struct event *event)
{
	const struct parked_record *record = event_payload(event, struct parked_record);
	struct parked_count count = parked_count_of(event);
	const struct task *main_thread = map_get(&model->tasks, count.pid);
	const struct process *process = model_process(model, count.pid);

	if (!model->is_open || model->keeps_only_sleepers_stacks || !record || !process ||
	    !count.tasks)
		return;
	/* Tasks move between threads, so they are selected with their process's main thread. */
	struct who who = main_thread ? task_who(main_thread) : (struct who){0};
	bool is_known = record->wait != TASK_NOT_PARKED && record->wait < TASK_WAITS;
	struct parked parked = {
		.process = process,
		.stack = stack_pool_unpack(&model->stacks, record + 1,
					   event->payload_bytes - sizeof(*record)),
		.time_ns = model->now_ns,
		.period_ns = min_u64(count.period_ms * NS_PER_MS, model->now_ns - model->start_ns),
		.tasks = count.tasks,
		.wait = is_known ? record->wait : TASK_WAITS_OTHER,
		.is_serving = record->is_serving,
	};

	if (model->requests)
		tasks_add_parked(model->requests, &parked, model_selects(model, &who));
	if (parked.wait == TASK_WAITS_UNSEEN)
		return;
	TELL_OWNED(model, on_parked, &who, &parked)
}
