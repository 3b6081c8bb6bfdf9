/* Threads that are off their CPUs: why they are blocked, who wakes them, and the run queue. */
#include "model/machine.h"

/*
 * A wakeup longer than this before the switch was one that found the thread still running. A
 * hypervisor can pause either CPU between the two, so it is longer where both are known to be in
 * the same syscall.
 */
static uint64_t early_wake_limit_ns(const struct model *model)
{
	return (sees_syscalls(model) ? 200 : 10) * NS_PER_MS;
}

static enum block_reason reason_of_fd(enum fd_kind kind, uint32_t flags)
{
	if (kind >= FD_FIRST_SOCKET)
		return REASON_NET;
	if (kind == FD_PIPE)
		return REASON_PIPE;
	return (kind == FD_FILE || kind == FD_BLOCK) && flags & SCHED_UNINTERRUPTIBLE
		       ? REASON_DISK
		       : REASON_OTHER;
}

static enum block_reason reason_of(const struct task *task, enum syscall_role role,
				   enum fd_kind kind, uint32_t flags)
{
	if (flags & SCHED_ANY_STOP)
		return REASON_OTHER;
	if (task->locks[0].lock_id)
		return REASON_KERNEL_LOCK;
	/* io_uring marks its waits as I/O whatever they are for, but a disk wait is never
	 * interruptible. */
	if (flags & SCHED_IO_WAIT && (role != ROLE_POLL || flags & SCHED_UNINTERRUPTIBLE))
		return REASON_DISK;
	switch (role) {
	case ROLE_POLL:
		return REASON_POLL;
	case ROLE_SLEEP:
		return REASON_SLEEP;
	case ROLE_CHILD:
		return REASON_CHILD;
	case ROLE_DISK:
	case ROLE_SYNC:
		return REASON_DISK;
	case ROLE_FUTEX:
	case ROLE_FUTEX_OTHER:
		return REASON_FUTEX;
	default:
		return role >= ROLE_FIRST_FD ? reason_of_fd(kind, flags) : REASON_OTHER;
	}
}

void task_recount(struct model *model, struct task *task)
{
	bool is_in_queue = task->span.state == STATE_RUNQUEUE && !task->span.is_throttled;
	struct cpu *cpu = &model->cpus[task->span.cpu];
	struct cpu *awaited = is_in_queue && task->thread.is_selected ? cpu : NULL;

	if (task->is_in_queue)
		LIST_REMOVE(task, in_queue);
	task->is_in_queue = is_in_queue;
	if (is_in_queue)
		LIST_INSERT_HEAD(&cpu->queue, task, in_queue);
	if (task->awaited) {
		cpu_count_waiters(model, task->awaited);
		task->awaited->waiters--;
	}
	task->awaited = awaited;
	if (awaited) {
		cpu_count_waiters(model, awaited);
		awaited->waiters++;
	}
}

static void enqueue(struct model *model, struct task *task, uint32_t flags)
{
	task->span.state = STATE_RUNQUEUE;
	task->wait.is_throttled = task->span.is_throttled = flags & SCHED_THROTTLED;
	task->wait.was_queued = true;
	task->wait.ready_ns = task->throttled_since_ns = model->now_ns;
	task_recount(model, task);
}

/* Under cgroup v1 every thread seems to be in the root, so only its process is known to share. */
static uint64_t group_of(const struct thread *thread)
{
	return thread->cgroup_id > 1 ? thread->cgroup_id : ~thread->process->serial;
}

/* A thread that is already queued when its cgroup is throttled has no event to say so. */
void task_throttle_peers(struct model *model, const struct task *task)
{
	struct task *next = LIST_FIRST(&model->cpus[task->span.cpu].queue);

	while (next) {
		struct task *peer = next;

		next = LIST_NEXT(peer, in_queue);
		if (group_of(&peer->thread) != group_of(&task->thread))
			continue;
		task_close_span(model, peer);
		peer->wait.is_throttled = peer->span.is_throttled = true;
		peer->throttled_since_ns = model->now_ns;
		task_recount(model, peer);
	}
}

static void open_wait(struct model *model, struct task *task)
{
	bool is_in_call = task->span.syscall != NO_SYSCALL;

	task_close_span(model, task);
	task->wait = (struct wait){
		.thread = &task->thread,
		.start_ns = model->now_ns,
		.object = is_in_call ? task->call.object : 0,
		.fd = is_in_call ? task->call.fd : 0,
		.syscall = task->span.syscall,
		.cpu = task->span.cpu,
		.reason = REASON_OTHER,
		.is_in_fault = task->is_in_fault,
	};
}

void task_begin_wait(struct model *model, struct task *task, uint32_t flags, uint64_t wait_word)
{
	struct wait *wait = &task->wait;

	/* From here on it could run, unseen, on the CPU that is losing events. */
	if (model->losing_cpus) {
		task_forget_mode(model, task);
		return;
	}
	task_set_mode(model, task, wait_word, (uint64_t)WAIT_FD_KIND(wait_word) << 32, 0);
	if (model->is_light && flags & SCHED_SLEEPS)
		light_see_sleep(model, task, wait_word);
	open_wait(model, task);
	if (!(flags & SCHED_SLEEPS)) {
		wait->is_preempted = true;
		enqueue(model, task, flags);
		return;
	}
	task_tell_lock_wait(model, task);
	enum fd_kind kind = wait->syscall == NO_SYSCALL ? FD_NONE : task->call.fd_kind;

	if (WAIT_SYSCALL(wait_word) != NO_SYSCALL) {
		wait->syscall = (int16_t)(WAIT_SYSCALL(wait_word) % SYSCALL_IDS);
		kind = WAIT_FD_KIND(wait_word) ? WAIT_FD_KIND(wait_word) : kind;
	}
	struct syscall_class class = model_syscall(model, wait->syscall);

	if (class.traits & SYSCALL_IS_SELECT && wait_word & WAIT_FIRST_IS_ZERO)
		task->call.role = class.role = ROLE_SLEEP;
	wait->was_blocked = true;
	wait->stopped_by = flags & SCHED_ANY_STOP;
	wait->reason = reason_of(task, class.role, kind, flags);
	if (wait->reason == REASON_KERNEL_LOCK)
		wait->object = task->locks[0].lock_id;
	/* Outside a syscall, only a fault makes a program wait for these. */
	if (model->is_light && wait->syscall == NO_SYSCALL && !task->thread.is_kernel)
		wait->is_in_fault =
			wait->reason == REASON_DISK || wait->reason == REASON_KERNEL_LOCK;
	task->span.state = STATE_BLOCKED;
	task->span.reason = wait->reason;
}

bool task_may_be_awake(const struct model *model, const struct task *task)
{
	return task->span.state == STATE_BLOCKED && task->early_wake_ns &&
	       task->early_wake_ns + early_wake_limit_ns(model) >= task->wait.start_ns;
}

void task_explain_arrival(struct model *model, struct task *task)
{
	struct wait *wait = &task->wait;

	if (task_may_be_awake(model, task)) {
		task->span.state = STATE_RUNQUEUE;
		wait->waker = task->early_waker;
		wait->was_queued = true;
		wait->ready_ns = task->span.start_ns;
	} else if (model->info.groups & EVENTS_SCHED) {
		model->counts.unpaired++;
		task->span.state = STATE_UNKNOWN;
	}
}

void task_end_wait(struct model *model, struct task *task, bool has_arrived)
{
	struct wait *wait = &task->wait;

	if (has_arrived && task->span.state == STATE_BLOCKED)
		task_explain_arrival(model, task);
	task_close_span(model, task);
	if (task->span.state != STATE_UNKNOWN) {
		wait->end_ns = model->now_ns;
		wait->ready_ns = wait->was_queued ? wait->ready_ns : model->now_ns;
		wait->is_end_cut = !has_arrived;
		wait->throttled_ns =
			wait->is_throttled ? model->now_ns - task->throttled_since_ns : 0;
		TELL(model, on_wait_end, &task->thread, wait)
		if (model->audience.on_wait.count)
			task_tell_wait(model, task);
	}
	task->early_wake_ns = 0;
	task->span.state = STATE_UNKNOWN;
	task->span.is_throttled = false;
	if (task->is_in_queue)
		task_recount(model, task);
}

static struct waker waker_of(const struct cpu *cpu, const struct event *event)
{
	uint8_t context = event->aux & WAKER_CONTEXT_MASK;
	struct waker waker = {.context = context < WAKER_CONTEXTS ? context : WAKER_UNKNOWN};

	if (context != WAKER_THREAD)
		return waker;
	if (event->aux & SCHED_STRANGER) {
		waker.who = cpu->stranger;
	} else if (cpu->task) {
		waker.who = task_who(cpu->task);
		waker.idle_end_ns = cpu->task->idle_end_ns;
	}
	if (cpu->task && cpu->task->span.syscall != NO_SYSCALL &&
	    cpu->task->waking_call_ns == cpu->task->call.start_ns)
		waker.stack = cpu->task->waking_stack;
	return waker;
}

void apply_wake(struct model *model, struct cpu *cpu, const struct event *event)
{
	struct task *task = map_get(&model->tasks, (uint32_t)event->a);

	if (!task || task->span.state == STATE_RUNQUEUE)
		return;
	if (task->cpu) {
		task->early_waker = waker_of(cpu, event);
		task->early_wake_ns = model->now_ns;
		return;
	}
	if (task->span.state == STATE_UNKNOWN) {
		if (model->losing_cpus)
			return;
		if (task->is_unborn)
			task->span.start_ns = model->now_ns;
		open_wait(model, task);
	}
	task->is_unborn = false;
	task_close_span(model, task);
	task->wait.waker = waker_of(cpu, event);
	task->wait.cpu = task->span.cpu = event->b < model->info.cpu_count ? event->b : event->cpu;
	enqueue(model, task, event->aux);
	if (task->span.is_throttled)
		task_throttle_peers(model, task);
}

void apply_delivery(struct model *model, const struct event *event)
{
	struct task *task = map_get(&model->tasks, (uint32_t)event->a);
	const struct task *sender = map_get(&model->tasks, event->a >> 32);

	if (task && sender && task->span.state == STATE_RUNQUEUE && event->b < model->now_ns)
		task->wait.waker = (struct waker){.context = WAKER_NETWORK,
						  .who = task_who(sender),
						  .sent_ns = model->now_ns - event->b};
}

void apply_migrate(struct model *model, const struct event *event)
{
	struct task *task = map_get(&model->tasks, (uint32_t)event->a);

	if (!task || task->span.state != STATE_RUNQUEUE || event->b >= model->info.cpu_count)
		return;
	task_close_span(model, task);
	task->wait.cpu = task->span.cpu = event->b;
	task_recount(model, task);
}

const struct wait *model_present_wait(const struct thread *thread)
{
	const struct task *task = (const struct task *)thread;

	return task->span.state == STATE_BLOCKED ? &task->wait : NULL;
}
