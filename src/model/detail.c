/*
 * Follows a light trace into and out of its stretches of full detail. To analyses a window has
 * those stretches' groups only if it lies within one.
 */
#include "trace/detail.h"
#include "model/machine.h"

/* A thread that sleeps in a call is in it by either account. Of any other, too little is known. */
static void forget_modes(struct model *model)
{
	vec_for_each(slot, &model->slots) {
		struct task *task = *slot;

		if (!task)
			continue;
		task->is_in_kernel = false;
		if (!task->cpu && task->wait.was_blocked && task->span.syscall != NO_SYSCALL)
			continue;
		task_close_span(model, task);
		task_forget_mode(model, task);
		if (task->cpu) {
			task->cpu->irq_depth = 0;
			task_settle(task);
		}
	}
}

void apply_detail(struct model *model, const struct event *event)
{
	uint32_t added = event->a & EVENTS_HEAVY & ~EVENTS_ARGS;
	uint32_t *groups = &model->info.groups;

	if (!(*groups & EVENTS_SOME_DETAIL) || model->is_light == !added)
		return;
	model->is_light = !added;
	model->detail.groups = added;
	if (model->is_light)
		*groups = (*groups & ~EVENTS_HEAVY) | EVENTS_LIGHT;
	else if (!model->is_open)
		*groups = (*groups | added) & ~EVENTS_LIGHT;
	if (added)
		model->detail.start_ns = model->now_ns;
	model->detail.end_ns = added ? UINT64_MAX : model->now_ns;
	forget_modes(model);
	model_seat_call_listeners(model);
}

void detail_add_warning(const struct model *model, struct strings *warnings)
{
	const uint32_t both = EVENTS_LIGHT | EVENTS_SOME_DETAIL;
	uint64_t start_ns = max_u64(model->detail.start_ns, model->start_ns);
	uint64_t end_ns = min_u64(model->detail.end_ns, model->now_ns);

	if ((model->info.groups & both) != both)
		return;
	if (end_ns <= start_ns)
		strings_add(
			warnings,
			"this window is all --light, so it has no syscalls, faults or interrupts");
	else
		strings_add(
			warnings,
			"syscalls, faults and interrupts were recorded only after a trigger, last with --from %.6f --to %.6f",
			ratio(start_ns - model->info.start_ns + NS_PER_US, NS_PER_S),
			ratio(end_ns - model->info.start_ns - NS_PER_US, NS_PER_S));
}
