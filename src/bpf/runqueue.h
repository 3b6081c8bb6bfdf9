/* What is read through this CPU's run queue: stolen time, and whether an interrupt is running. */
#pragma once

#include "bpf/ring.h"

struct rq {
	__u64 prev_steal_time;
	__u64 prev_steal_time_rq;
} RELOCATED;

struct cfs_rq___with_rq {
	struct rq *rq;
} RELOCATED;

/* NULL in a kernel without group scheduling. The caller cannot be moved to another CPU. */
static __always_inline const struct rq *this_runqueue(struct cpu_page *page)
{
	const struct task_struct *task = (const void *)bpf_get_current_task();

	if (!page->runqueue && bpf_core_field_exists(task->se.cfs_rq))
		page->runqueue =
			(__u64)PROBE((const struct cfs_rq___with_rq *)PROBE(task, se.cfs_rq), rq);
	return (const struct rq *)page->runqueue;
}

/* The first total is brought up to date at each switch and tick, the second only at ticks. */
static __always_inline __u64 total_steal_ns(struct cpu_page *page)
{
	const struct rq *runqueue = this_runqueue(page);

	if (bpf_core_field_exists(runqueue->prev_steal_time_rq))
		return (__u64)POINTER(runqueue, prev_steal_time_rq);
	if (bpf_core_field_exists(runqueue->prev_steal_time))
		return (__u64)POINTER(runqueue, prev_steal_time);
	return 0;
}

/* Reports what the hypervisor has taken since the last call, if a traced thread was running. */
static __always_inline void note_steal(struct cpu_page *page)
{
	if (!records(EVENTS_REASONS))
		return;
	__u64 total_ns = total_steal_ns(page);
	__u64 seen_ns = page->seen_steal_ns;

	if (__builtin_expect(total_ns == seen_ns, 1))
		return;
	page->seen_steal_ns = total_ns;
	if (page->is_traced)
		emit(page, EVENT_STEAL, 0, 1, total_ns - seen_ns, 0);
}

/* On x86 it is a per-CPU variable like the run queue, and so lies at a fixed distance from it. */
static __always_inline __u32 preempt_count(struct cpu_page *page)
{
#ifdef __TARGET_ARCH_arm64
	return READ(current_task(), thread_info.preempt_count);
#else
	return (__u64)pointer_at((const void *)this_runqueue(page) + config.preempt_count_offset);
#endif
}

/* Some interrupts, such as Hyper-V's, pass no tracepoint. The preempt count shows them all. */
static __always_inline bool is_in_hard_irq(struct cpu_page *page)
{
	return page->hard_context ||
	       (config.hard_irq_mask && preempt_count(page) & config.hard_irq_mask);
}
