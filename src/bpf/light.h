/*
 * A light recording has no hook on syscalls, faults or interrupts. What those would tell is read
 * from a thread's saved registers, the preempt count and the scheduler's tick instead.
 */
#pragma once

#include "bpf/calls.h"
#include "bpf/runqueue.h"
#include "bpf/semaphores.h"

enum { SOFTIRQ_OFFSET = 1 << 8, NAPI_STATE_SCHED = 1 << 0 };

struct softnet_data {
	bool in_net_rx_action;
	struct napi_struct {
		unsigned long state;
	} RELOCATED backlog;
} RELOCATED;

struct task_struct___with_times {
	__u64 utime;
	__u64 stime;
} RELOCATED;

/* NULL if the kernel's types do not say where it is. */
static __always_inline const struct softnet_data *this_softnet(struct cpu_page *page)
{
	const void *runqueue = this_runqueue(page);

	return runqueue && config.softnet_offset ? runqueue + config.softnet_offset : NULL;
}

/* Loopback and veth deliver through the CPU's backlog, in a softirq inside the sender's call. */
static __always_inline enum waker_context light_soft_context(struct cpu_page *page)
{
	const struct softnet_data *softnet = this_softnet(page);

	if (softnet && bpf_core_field_exists(softnet->in_net_rx_action) &&
	    !FIELD(TYPED(struct softnet_data, softnet), in_net_rx_action))
		return WAKER_INTERRUPT;
	if (softnet &&
	    !(FIELD(TYPED(struct softnet_data, softnet), backlog.state) & NAPI_STATE_SCHED))
		return WAKER_NETWORK;
	return wait_of(current_task(), NULL) ? WAKER_THREAD : WAKER_NETWORK;
}

/* On whose behalf this CPU runs. Timers have hooks of their own, which set hard_context. */
static __always_inline enum waker_context light_context(struct cpu_page *page)
{
	if (page->hard_context)
		return page->hard_context;
	if (!config.hard_irq_mask)
		return wait_of(current_task(), NULL) ? WAKER_THREAD : WAKER_UNKNOWN;
	__u32 count = preempt_count(page);

	if (count & config.hard_irq_mask)
		return WAKER_INTERRUPT;
	if (count & SOFTIRQ_OFFSET)
		return light_soft_context(page);
	return page->tid == TID_IDLE ? WAKER_INTERRUPT : WAKER_THREAD;
}

/* Whether the softirq that runs is delivering what the thread on this CPU has just sent. */
static __always_inline bool delivers_own_send(struct cpu_page *page)
{
	return (is_light() ? light_context(page) : page->soft_context) == WAKER_THREAD;
}

/* What the syscall of the thread on this CPU acts on. */
static __always_inline struct call describe_own_call(struct task_struct *task, __u32 id)
{
	const struct pt_regs *regs = user_regs(task);

	return role_of(id) == ROLE_SEMAPHORE ? describe_semaphore(regs, id)
					     : describe_call(task, regs, id);
}

/* Tells what a thread goes to sleep on. Returns its WAIT_* word. */
static __always_inline __u64 light_on_sleep(struct cpu_page *page, struct task_struct *task,
					    __u64 now_ns)
{
	__u64 wait = wait_of(task, NULL);
	__u32 id = WAIT_SYSCALL(wait);

	if (!wait || role_of(id) < ROLE_FUTEX)
		return wait;
	struct call call = describe_own_call(task, id);

	emit_at(page, now_ns, EVENT_IN_CALL, id, 2, call.a, call.b);
	return WAIT_MAKE(id, call.a >> 32);
}

/* The bytes of a write may be with their reader already, so what follows is not a request's. */
static __always_inline void light_on_preemption(struct cpu_page *page, struct task_struct *task,
						__u64 now_ns)
{
	__u64 wait = page->following.stance == STANCE_FOLLOWED ? wait_of(task, NULL) : 0;
	__u32 id = WAIT_SYSCALL(wait);

	if (!wait || role_of(id) != ROLE_WRITE)
		return;
	struct call call = describe_fd(task, argument(user_regs(task), id, 0));

	if (call.sock)
		emit_at(page, now_ns, EVENT_IN_CALL, id, 2, call.a, call.b);
}

/* The traced thread on this CPU wakes another: tells of the lock that it may be releasing. */
static __always_inline void light_on_wake(struct cpu_page *page, __u64 now_ns)
{
	struct task_struct *task = current_task();
	__u64 wait = wait_of(task, NULL);
	__u32 id = WAIT_SYSCALL(wait);

	if (!wait || (role_of(id) != ROLE_FUTEX && role_of(id) != ROLE_SEMAPHORE))
		return;
	struct call call = describe_own_call(task, id);

	emit_at(page, now_ns, EVENT_IN_CALL, id, 2, call.a, call.b);
}

/* The tick is a timer that charges its period to the user or the system time of what it finds. */
static __always_inline void light_before_timer(struct cpu_page *page)
{
	const struct task_struct___with_times *task = (const void *)bpf_get_current_task();

	if (!is_light() || !page->is_traced)
		return;
	page->user_ns = PROBE(task, utime);
	page->system_ns = PROBE(task, stime);
}

static __always_inline void light_after_timer(struct cpu_page *page)
{
	const struct task_struct___with_times *task = (const void *)bpf_get_current_task();

	if (!is_light() || !page->is_traced)
		return;
	__u64 user_ns = PROBE(task, utime) - page->user_ns;
	__u64 system_ns = PROBE(task, stime) - page->system_ns;

	if (user_ns || system_ns)
		emit(page, EVENT_MODE, system_ns > user_ns, 0, 0, 0);
}
