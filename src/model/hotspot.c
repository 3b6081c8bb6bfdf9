/*
 * Finds a HotSpot JVM's pauses in the waits of its threads.
 *
 * Every safepoint is carried out by the thread named "VM Thread", which otherwise waits to be asked
 * for one. So a pause lasts from when that thread begins to run until it lets the Java threads go
 * on, and includes its waits for the collector's workers. If the next was asked for meanwhile, it
 * follows with no wait between: that shows when the thread wakes one that has blocked since.
 */
#include "model/machine.h"

/* The VM thread also wakes to find nothing to do, and goes on for a moment after each pause. */
#define LEAST_PAUSE_NS (300 * NS_PER_US)
/* Whoever asked for an operation longer ago than this was not asking for the next. */
#define TRIGGER_LIFE_NS (20 * NS_PER_MS)

void hotspot_see_name(struct task *task)
{
	task->hotspot_role = hotspot_role_of(task->thread.comm);
	task->thread.is_housekeeping = task->hotspot_role != HOTSPOT_APPLICATION;
	task->thread.process->is_hotspot |= task->hotspot_role == HOTSPOT_VM_THREAD;
}

static struct vm_operation *operation_of(const struct task *task)
{
	return &((struct live_process *)task->thread.process)->vm_operation;
}

static void end_operation(struct model *model, const struct task *vm_thread, uint64_t end_ns)
{
	struct vm_operation *operation = operation_of(vm_thread);
	struct pause pause = {.thread = &vm_thread->thread,
			      .start_ns = operation->start_ns,
			      .end_ns = end_ns,
			      .stack = operation->trigger};

	if (!operation->start_ns || operation->is_handshake ||
	    operation->dropped_events != model->counts.dropped ||
	    end_ns < operation->start_ns + operation->queued_ns + LEAST_PAUSE_NS)
		return;
	pause.kind = hotspot_pause_kind(pause.stack, operation->has_used_workers);
	model_add_pause(model, pause);
	*operation = (struct vm_operation){.start_ns = end_ns,
					   .presumed_since_ns = end_ns,
					   .dropped_events = model->counts.dropped};
}

static bool is_within_operation(const struct wait *wait, bool was_for_workers)
{
	const struct stack *stack = wait->stacks.user;

	if (!wait->was_blocked || wait->reason != REASON_FUTEX ||
	    hotspot_shows(stack, HOTSPOT_RUNS_OPERATION))
		return true;
	/* A worker may also be the one that asks for an operation. */
	return was_for_workers && !hotspot_shows(stack, HOTSPOT_RUNS_VM_THREAD);
}

static void see_vm_thread(struct model *model, const struct task *task, const struct task *waker)
{
	struct vm_operation *operation = operation_of(task);
	const struct wait *wait = &task->wait;
	bool was_for_workers = waker && waker->hotspot_role == HOTSPOT_WORKER;
	bool is_within = is_within_operation(wait, was_for_workers);

	/* Only the part that the trace has seen counts. */
	if (wait->is_start_cut || (!operation->start_ns && is_within && was_for_workers))
		*operation = (struct vm_operation){.start_ns = wait->start_ns,
						   .dropped_events = model->counts.dropped};
	if (is_within) {
		if (was_for_workers)
			operation->presumed_since_ns = 0;
		/* The threads that it has just let go on may take its CPU. */
		if (operation->presumed_since_ns &&
		    wait->start_ns < operation->start_ns + LEAST_PAUSE_NS)
			operation->start_ns = wait->end_ns;
		else
			operation->queued_ns += wait->end_ns - wait->ready_ns;
		operation->has_used_workers |= was_for_workers;
		operation->is_handshake |= hotspot_shows(wait->stacks.user, HOTSPOT_RUNS_HANDSHAKE);
		return;
	}
	const struct stack *trigger =
		wait->ready_ns - wait->start_ns < TRIGGER_LIFE_NS ? operation->trigger : NULL;

	if (!operation->presumed_since_ns)
		end_operation(model, task, wait->start_ns);
	if (hotspot_shows(wait->waker.stack, HOTSPOT_ASKS_FOR_OPERATION))
		trigger = wait->waker.stack;
	*operation = (struct vm_operation){
		.start_ns = wait->end_ns,
		.trigger = trigger,
		.dropped_events = model->counts.dropped,
		.is_handshake = hotspot_shows(wait->waker.stack, HOTSPOT_ASKS_FOR_HANDSHAKE)};
}

static void see_release(struct model *model, const struct task *vm_thread, const struct wait *wait)
{
	struct vm_operation *operation = operation_of(vm_thread);

	if (wait->start_ns < operation->presumed_since_ns)
		return;
	if (!operation->trigger && hotspot_shows(wait->stacks.user, HOTSPOT_ASKS_FOR_OPERATION))
		operation->trigger = wait->stacks.user;
	if (operation->presumed_since_ns)
		operation->is_handshake |=
			hotspot_shows(wait->stacks.user, HOTSPOT_ASKS_FOR_HANDSHAKE);
	end_operation(model, vm_thread, wait->ready_ns);
}

enum cause hotspot_see_wait(struct model *model, struct task *task)
{
	const struct wait *wait = &task->wait;
	const struct task *waker = task_find(model, &wait->waker.who);

	if (task->hotspot_role == HOTSPOT_VM_THREAD)
		see_vm_thread(model, task, waker);
	if (task->thread.is_housekeeping || wait->cause != CAUSE_IDLE ||
	    wait->reason != REASON_FUTEX)
		return wait->cause;
	if (waker && waker->hotspot_role == HOTSPOT_VM_THREAD) {
		see_release(model, waker, wait);
		return CAUSE_PAUSE;
	}
	if (pauses_cover(task->thread.process->pauses, wait->start_ns, wait->ready_ns))
		return CAUSE_PAUSE;
	if (!hotspot_shows(wait->stacks.user, HOTSPOT_AWAITS_MEMORY))
		return hotspot_shows(wait->stacks.user, HOTSPOT_SLEEPS) ? CAUSE_SLEEP : CAUSE_IDLE;
	model_add_pause(model, (struct pause){.thread = &task->thread,
					      .start_ns = wait->start_ns,
					      .end_ns = wait->ready_ns,
					      .kind = &hotspot_allocation_stall,
					      .stack = wait->stacks.user});
	return CAUSE_PAUSE;
}
