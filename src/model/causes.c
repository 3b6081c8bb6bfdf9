/* Works out what each wait was for. */
#include <errno.h>
#include <linux/futex.h>

#include "model/machine.h"

const char *const cause_names[CAUSES] = {
	[CAUSE_IDLE] = "idle",		 [CAUSE_SLEEP] = "sleep",
	[CAUSE_PEER] = "peer",		 [CAUSE_LOCK] = "lock",
	[CAUSE_DISK] = "disk",		 [CAUSE_MEMORY] = "memory",
	[CAUSE_STOPPED] = "stopped",	 [CAUSE_RUN_QUEUE] = "runqueue",
	[CAUSE_THROTTLED] = "throttled", [CAUSE_INTERRUPTS] = "interrupts",
	[CAUSE_COMPUTING] = "computing", [CAUSE_CLIENT] = "client",
	[CAUSE_QUEUED] = "queued",	 [CAUSE_POOL] = "pool",
	[CAUSE_CALL] = "call",		 [CAUSE_TIMER] = "timer",
	[CAUSE_PAUSE] = "gc_pause",	 [CAUSE_SUSPENDED] = "suspended",
	[CAUSE_STREAMING] = "streaming",
};

static enum cause cause_of(const struct task *task, const struct wait *wait, unsigned traits)
{
	if (!wait->was_blocked)
		return CAUSE_RUN_QUEUE;
	if (wait->stopped_by)
		return CAUSE_STOPPED;
	if (task->is_reclaiming || (wait->is_in_fault && wait->reason != REASON_KERNEL_LOCK))
		return CAUSE_MEMORY;
	switch (wait->reason) {
	case REASON_FUTEX:
	case REASON_POLL:
		return CAUSE_IDLE;
	case REASON_SLEEP:
		return CAUSE_SLEEP;
	case REASON_KERNEL_LOCK:
		return CAUSE_LOCK;
	case REASON_DISK:
		/* A thread that only collects others' completions waits there for work. */
		return traits & SYSCALL_REAPS_AIO && !task->has_submitted_aio ? CAUSE_IDLE
									      : CAUSE_DISK;
	default:
		return traits & SYSCALL_ACCEPTS ? CAUSE_IDLE : CAUSE_PEER;
	}
}

static bool is_for_input(const struct wait *wait)
{
	/* The kernel wakes the futex of a thread that exits as a shared one. */
	bool is_join =
		wait->reason == REASON_FUTEX && wait->object && !(wait->fd & FUTEX_PRIVATE_FLAG);

	return (wait->cause == CAUSE_IDLE && !is_join) ||
	       (wait->cause == CAUSE_PEER && wait->reason != REASON_CHILD);
}

static void tell(struct model *model, struct task *task, struct wait *wait)
{
	wait->is_for_input = is_for_input(wait);
	/* A wait on a socket may as well be for an answer as for work. */
	bool is_for_work =
		wait->is_for_input && (wait->cause == CAUSE_IDLE || wait->reason != REASON_NET);

	if (wait->was_blocked)
		task->idle_end_ns = is_for_work ? wait->end_ns : 0;
	TELL(model, on_wait, &task->thread, wait)
}

/* Idle workers often queue for a lock whose holder waits for a job. That is no contention. */
static void leave_out_idle_part(struct wait *wait, uint64_t idle_until_ns)
{
	wait->cause_start_ns = min_u64(max_u64(wait->start_ns, idle_until_ns), wait->ready_ns);
}

void task_tell_lock_wait(struct model *model, struct task *task)
{
	struct wait *wait = &task->lock_wait;

	if (!wait->thread)
		return;
	int64_t result = task->call.result;
	uint64_t idle_until_ns = user_lock_idle_until_ns(model, task);

	wait->is_unreleased = !wait->was_queued || result == -EINTR || syscall_is_restart(result);
	if (wait->is_unreleased && idle_until_ns) {
		wait->cause = CAUSE_IDLE;
		wait->lock_type = LOCK_TYPE_NONE;
	} else {
		wait->cause = CAUSE_LOCK;
		leave_out_idle_part(wait, idle_until_ns);
	}
	tell(model, task, wait);
	wait->thread = NULL;
}

static void explain_kernel_lock(struct wait *wait)
{
	wait->lock_type = LOCK_TYPE_KERNEL;
	wait->is_unreleased = !wait->was_queued;
	leave_out_idle_part(wait, wait->waker.idle_end_ns);
}

void task_tell_wait(struct model *model, struct task *task)
{
	struct wait *wait = &task->wait;
	unsigned traits = model_syscall(model, wait->syscall).traits;

	wait->cause = cause_of(task, wait, traits);
	if (task->thread.process->is_hotspot)
		wait->cause = hotspot_see_wait(model, task);
	wait->cause_start_ns = wait->start_ns;
	wait->is_event_loop =
		wait->reason == REASON_POLL && traits & (SYSCALL_IS_EPOLL | SYSCALL_IS_URING);
	if (wait->cause == CAUSE_LOCK) {
		explain_kernel_lock(wait);
	} else if (wait->cause < CAUSE_FIRST_HOLD_UP) {
		wait->lock_type = user_lock_see_wait(model, task);
		/* Only the call's result says whether the holder or a signal ended it. */
		if (wait->lock_type && model_info(model)->groups & CALL_GROUPS) {
			task->lock_wait = *wait;
			return;
		}
		wait->cause = wait->lock_type ? CAUSE_LOCK : wait->cause;
	}
	tell(model, task, wait);
}
