/* Context switches, wakeups and migrations. */
#pragma once

#include "bpf/calls.h"
#include "bpf/light.h"
#include "bpf/on_stacks.h"
#include "bpf/runqueue.h"
#include "bpf/tasks.h"

enum { WATCHED_SWITCHES = 256 };

/* A traced thread now waits for this CPU, so for a while name whoever runs there instead. */
static __always_inline void watch_cpu(struct cpu_page *page)
{
	if (page && page->watched_switches < WATCHED_SWITCHES / 2)
		page->watched_switches = WATCHED_SWITCHES;
}

static __always_inline struct task_state *arriving_state(struct cpu_page *page,
							 struct task_struct *next)
{
	struct task_state *state = READ(next, pid) ? traced(page, next) : NULL;

	/* A dead leader whose id has gone to the thread that called exec. */
	if (state && READ(next, exit_state) && state->kernel_tid != (__u32)READ(next, pid))
		return NULL;
	return state;
}

static __always_inline void switch_from_traced(struct cpu_page *page, struct task_struct *prev,
					       bool preempt, __u64 tids, __u64 now_ns)
{
	__u32 flags = preempt ? throttle_flag(prev) : sleep_flags(prev);
	__u64 wait = 0;
	struct call call;

	if (!(flags & SCHED_SLEEPS))
		watch_cpu(page);
	if (is_light() && flags & SCHED_SLEEPS)
		wait = light_on_sleep(page, prev, now_ns);
	else if (is_light())
		light_on_preemption(page, prev, now_ns);
	else if (records(EVENTS_REASONS) && flags & SCHED_SLEEPS)
		wait = wait_of(prev, &call);
	else if (records(EVENTS_SYSCALLS))
		wait = wait_of(prev, NULL);
	emit_at(page, now_ns, EVENT_SWITCH, flags, 2, tids, wait);
}

static __always_inline void switch_from_untraced(struct cpu_page *page, struct task_struct *prev,
						 __u64 tids, __u64 now_ns)
{
	bool involves_idle = !READ(prev, pid) || tids >> 32 == TID_IDLE;
	bool is_named = READ(prev, pid) && records(EVENTS_SCHED) &&
			(page->is_traced || page->watched_switches);

	if (is_named) {
		if (!page->is_traced)
			page->watched_switches--;
		announce_stranger(page, prev);
	}
	if (is_named || page->is_traced ||
	    (involves_idle && (records(EVENTS_IDLE) || page->watched_switches)))
		emit_at(page, now_ns ?: bpf_ktime_get_ns(), EVENT_SWITCH,
			is_named ? SCHED_STRANGER : 0, 1, tids, 0);
}

TYPED_HOOK("sched_switch")
int BPF_PROG(on_switch, bool preempt, struct task_struct *prev, struct task_struct *next)
{
	struct cpu_page *page = this_page();

	if (!page)
		return 0;
	/* The page already knows a traced thread, which saves a look-up where no more is needed. */
	bool is_known = !records(EVENTS_STACKS) && config.mode != TARGET_CGROUP &&
			page->is_traced && page->task == (__u64)prev && !READ(prev, exit_state);
	struct task_state *leaving = !is_known && READ(prev, pid) ? traced(page, prev) : NULL;
	struct task_state *arriving = arriving_state(page, next);
	__u32 next_tid = event_tid(next, arriving);

	__u64 tids = (is_known ? page->tid : event_tid(prev, leaving)) | (__u64)next_tid << 32;

	if (page->is_traced || arriving)
		note_steal(page);
	set_current(page, next, next_tid);
	__u64 now_ns = is_known || leaving || page->is_traced ? bpf_ktime_get_ns() : 0;

	notice_preemption(page);
	page->hard_context = page->soft_context = 0;
	if (is_known || leaving)
		switch_from_traced(page, prev, preempt, tids, now_ns);
	else
		switch_from_untraced(page, prev, tids, now_ns);
	if (records(EVENTS_TRANSFERS) && arriving)
		page->following = arriving->following;
	finish_stack(page);
	if (records(EVENTS_STACKS) && leaving)
		stacks_on_departure(leaving, !preempt && run_state(prev), now_ns);
	if (records(EVENTS_STACKS) && arriving)
		stacks_on_arrival(page, next, arriving, now_ns);
	return 0;
}

static __always_inline enum waker_context waker_context(struct cpu_page *page,
							struct task_struct *woken)
{
	enum waker_context context = page->hard_context ? page->hard_context : page->soft_context;

	if (!records(EVENTS_REASONS))
		return WAKER_UNKNOWN;
	if (is_light())
		context = light_context(page);
	else if (!context || context == WAKER_THREAD)
		context = page->tid == TID_IDLE || is_in_hard_irq(page) ? WAKER_INTERRUPT
									: WAKER_THREAD;
	/* Many disk drivers complete a request in their own interrupt or an inter-processor one. */
	if (context == WAKER_INTERRUPT && READ_BITS(woken, in_iowait))
		return WAKER_DISK;
	return context;
}

static __always_inline void emit_wake(struct cpu_page *page, struct task_struct *woken, __u32 tid)
{
	__u32 flags = waker_context(page, woken);
	__u32 cpu = cpu_of(woken);

	if (flags == WAKER_THREAD && !page->is_traced) {
		announce_stranger(page, current_task());
		flags |= SCHED_STRANGER;
	}
	/* Newer kernels throttle a thread only on its way back to user code. */
	if (!bpf_core_field_exists(woken->throttled))
		flags |= throttle_flag(woken);
	watch_cpu(page_of(cpu));
	__u64 now_ns = bpf_ktime_get_ns();

	if (is_light() && page->is_traced && (flags & WAKER_CONTEXT_MASK) == WAKER_THREAD)
		light_on_wake(page, now_ns);
	emit_at(page, now_ns, EVENT_WAKE, flags, 2, tid | (__u64)page->tid << 32, cpu);
}

/* sched_waking, unlike sched_wakeup, always runs in the waker's context. */
TYPED_HOOK("sched_waking")
int BPF_PROG(on_waking, struct task_struct *woken)
{
	struct cpu_page *page = this_page();
	struct task_state *state = page ? traced(page, woken) : NULL;

	if (state) {
		if (!is_light() || !is_in_hard_irq(page))
			stacks_on_wake(page, state);
		/* No hook will see the end of the waker's call. */
		if (is_light() && !is_in_hard_irq(page))
			finish_stack(page);
		emit_wake(page, woken, state->tid);
	} else if (page && is_storage_busy(page)) {
		/* It may be traced. The reader ignores the wakeup of a thread that is not. */
		emit_wake(page, woken, visible_tid(woken));
	}
	return 0;
}

TYPED_HOOK("sched_migrate_task")
int BPF_PROG(on_migrate, struct task_struct *task, int cpu)
{
	struct task_state *state = state_of(task);
	struct cpu_page *page = this_page();

	if (!page || !state || !state->is_traced || cpu_of(task) == (__u32)cpu)
		return 0;
	watch_cpu(page_of(cpu));
	emit(page, EVENT_MIGRATE, 0, 2, state->tid, cpu);
	return 0;
}

/* For a light recording on a kernel without sched_exit_tp. It runs in the thread that arrives. */
SEC("kprobe")
int on_switch_done(void *regs)
{
	return resume();
}
