/* Which threads are traced, and the ids and names that they go by. */
#pragma once

#include "bpf/ring.h"

enum { MAX_DEPTH = 32 };

/*
 * Kept for each thread that is traced or, with a cgroup as the target, could come to be. It is
 * never created under the scheduler's locks, where an allocation could deadlock.
 */
struct task_state {
	__u32 tid;	  /* as events give it; it changes only with an EVENT_EXEC */
	__u32 kernel_tid; /* READ(task, pid) when tid was set */
	__u64 cgroup;	  /* the one that is_traced was decided for */
	bool is_traced;
	struct following following;
	/* For stacks. */
	bool is_awake; /* it last left its CPU without going to sleep */
	__u64 slept_at_ns;
	__u64 listed_switches; /* its count of switches when list_sleepers last gave its stack */
	bool has_missed_args;  /* some argument of its syscall was not resident */
};

#ifdef LEGACY
/* By the thread's address, until on_task_freed. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1 << 16);
	__type(key, __u64);
	__type(value, struct task_state);
} task_states SEC(".maps");

static __always_inline struct task_state *state_of(struct task_struct *task)
{
	return bpf_map_lookup_elem(&task_states, &task);
}

static __always_inline struct task_state *ensure_state(struct task_struct *task,
						       struct task_state *fresh)
{
	bpf_map_update_elem(&task_states, &task, fresh, BPF_NOEXIST);
	return bpf_map_lookup_elem(&task_states, &task);
}

SEC("raw_tp")
int BPF_PROG(on_task_freed, struct task_struct *task)
{
	bpf_map_delete_elem(&task_states, &task);
	return 0;
}
#else
struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct task_state);
} task_states SEC(".maps");

static __always_inline struct task_state *state_of(struct task_struct *task)
{
	return bpf_task_storage_get(&task_states, task, NULL, 0);
}

static __always_inline struct task_state *ensure_state(struct task_struct *task,
						       struct task_state *fresh)
{
	return bpf_task_storage_get(&task_states, task, fresh, BPF_LOCAL_STORAGE_GET_F_CREATE);
}
#endif

static __always_inline const struct upid *upid_at(const struct pid *pid, __u64 level)
{
	return (const void *)pid + bpf_core_field_offset(pid->numbers) +
	       level * bpf_core_type_size(struct upid);
}

/* The id in hookline's PID namespace, or 0 if it has none. */
static __always_inline __u32 visible_tid(const struct task_struct *task)
{
	if (!self.level)
		return BPF_CORE_READ(task, pid);
	const struct pid *pid = BPF_CORE_READ(task, thread_pid);

	if (BPF_CORE_READ(pid, level) < self.level)
		return 0;
	const struct upid *upid = upid_at(pid, self.level);

	return BPF_CORE_READ(upid, ns) == self.pid_namespace ? BPF_CORE_READ(upid, nr) : 0;
}

static __always_inline __u32 visible_pid(const struct task_struct *task)
{
	return visible_tid(BPF_CORE_READ(task, group_leader));
}

static __always_inline void describe_task(struct task_struct *task, __u32 tid,
					  struct thread_record *record)
{
	record->tid = tid;
	record->pid = visible_pid(task);
	record->parent_pid = visible_pid(READ(task, real_parent));
	record->is_kernel = !!(READ(task, flags) & (PF_KTHREAD | PF_IO_WORKER));
	record->cgroup_id = READ(task, cgroups, dfl_cgrp, kn, id);
	__builtin_memset(record->comm, 0, sizeof(record->comm));
	bpf_probe_read_kernel_str(record->comm, sizeof(record->comm), task->comm);
}

static __always_inline __u32 inner_tid(const struct task_struct *task)
{
	const struct pid *pid = BPF_CORE_READ(task, thread_pid);
	__u32 level = BPF_CORE_READ(pid, level);
	const struct upid *upid = upid_at(pid, level);

	return level > self.level ? BPF_CORE_READ(upid, nr) : 0;
}

static __always_inline void describe_traced(struct task_struct *task, __u32 tid,
					    struct nested_thread_record *record)
{
	describe_task(task, tid, &record->thread);
	record->inner_tid = inner_tid(task);
	record->inner_pid = record->inner_tid ? inner_tid(BPF_CORE_READ(task, group_leader)) : 0;
}

static __always_inline void announce(struct cpu_page *page, struct task_struct *task, __u32 tid,
				     enum thread_news news)
{
	struct nested_thread_record record;

	describe_traced(task, tid, &record);
	emit_payload(page, EVENT_THREAD, news, &record, sizeof(record));
}

/* Names the untraced thread on this CPU, unless it was the last one named here. */
static __always_inline void announce_stranger(struct cpu_page *page, struct task_struct *task)
{
	const __u64 *comm = (const __u64 *)task->comm;
	__u64 key = ((__u64)READ(task, pid) * GOLDEN_RATIO ^ read_word(comm)) * 31 +
		    read_word(comm + 1);
	struct thread_record record;

	if (page->stranger_key == key)
		return;
	describe_task(task, visible_tid(task), &record);
	if (emit_payload(page, EVENT_STRANGER, 0, &record, sizeof(record)))
		page->stranger_key = key;
}

static __always_inline bool is_in_target_cgroup(struct task_struct *task)
{
	const struct cgroup *cgroup = BPF_CORE_READ(task, cgroups, dfl_cgrp);

	for (int depth = 0; depth < MAX_DEPTH && cgroup; depth++) {
		if (BPF_CORE_READ(cgroup, kn, id) == config.cgroup_id)
			return true;
		cgroup = (const void *)BPF_CORE_READ(cgroup, self.parent);
	}
	return false;
}

static __always_inline __u64 cgroup_of(struct task_struct *task)
{
	return READ(task, cgroups, dfl_cgrp, kn, id);
}

static __always_inline struct task_state *adopt(struct cpu_page *page, struct task_struct *task)
{
	struct task_state fresh;

	/* With its padding, which old verifiers want written. */
	__builtin_memset(&fresh, 0, sizeof(fresh));
	fresh.tid = visible_tid(task);
	fresh.kernel_tid = READ(task, pid);
	fresh.cgroup = cgroup_of(task);
	fresh.is_traced = config.mode != TARGET_CGROUP || is_in_target_cgroup(task);
	struct task_state *state = ensure_state(task, &fresh);

	if (!state)
		count_up(&page->failed_allocations, 1);
	return state;
}

/* Notices that a thread has moved into or out of the target cgroup. */
static __always_inline void follow_cgroup(struct cpu_page *page, struct task_struct *task,
					  struct task_state *state)
{
	if (config.mode != TARGET_CGROUP || state->cgroup == cgroup_of(task))
		return;
	bool was_traced = state->is_traced;

	state->cgroup = cgroup_of(task);
	state->is_traced = is_in_target_cgroup(task);
	if (state->is_traced)
		announce(page, task, state->tid, THREAD_SEEN);
	else if (was_traced)
		emit(page, EVENT_LEAVE, 0, 1, state->tid, 0);
}

/* Returns NULL unless the thread is traced. */
static __always_inline struct task_state *traced(struct cpu_page *page, struct task_struct *task)
{
	struct task_state *state = state_of(task);

	if (!state)
		return NULL;
	follow_cgroup(page, task, state);
	return state->is_traced ? state : NULL;
}

/*
 * Before Linux 6.2, every look-up fails in an interrupt that has cut into another use of task
 * storage, such as a fork's. That shows where the interrupted thread is known to have some.
 */
static __always_inline bool is_storage_busy(const struct cpu_page *page)
{
	return config.can_storage_be_busy && page->is_traced && !state_of(current_task());
}

/* The tid that events give a thread whose state, if it is traced, is this. */
static __always_inline __u32 event_tid(struct task_struct *task, const struct task_state *state)
{
	if (state)
		return state->tid;
	return READ(task, pid) ? TID_OTHER : TID_IDLE;
}

/* Decides once, for every hook that follows on this CPU, whether it has anything to record. */
static __always_inline void set_current(struct cpu_page *page, struct task_struct *task, __u32 tid)
{
	page->task = (__u64)task;
	page->tid = tid;
	page->call_socket = 0;
	page->is_traced = tid != TID_OTHER && tid != TID_IDLE;
	page->records_irqs =
		records_now(EVENTS_IRQS) && (page->is_traced || config.mode == TARGET_ALL);
}

/* This CPU's page if the thread on it is traced, else NULL. */
static __always_inline struct cpu_page *traced_page(void)
{
	struct cpu_page *page = this_page();

	return page && page->is_traced ? page : NULL;
}

static __noinline void catch_up(struct cpu_page *page)
{
	struct task_struct *task = current_task();
	struct task_state *state = state_of(task);

	set_current(page, task, event_tid(task, state && state->is_traced ? state : NULL));
	if (page->is_traced || records(EVENTS_IDLE))
		emit(page, EVENT_CPU, 1, 1, page->tid, 0);
}

/*
 * This CPU's page, after checking that no switch has gone unseen: a kernel may skip a hook, and
 * the flag would then be wrong for a whole slice. Not for hooks that can fire inside a switch.
 */
static __always_inline struct cpu_page *checked_page(void)
{
	struct cpu_page *page = this_page();

	if (page && __builtin_expect(page->task != bpf_get_current_task(), 0))
		catch_up(page);
	return page;
}

/* traced_page() with that check. */
static __always_inline struct cpu_page *checked_traced_page(void)
{
	struct cpu_page *page = checked_page();

	return page && page->is_traced ? page : NULL;
}

static __always_inline __u32 cpu_of(struct task_struct *task)
{
	if (bpf_core_field_exists(task->thread_info.cpu))
		return READ(task, thread_info.cpu);
	return READ((struct task_struct___with_cpu *)task, cpu);
}

static __always_inline __u32 throttle_flag(struct task_struct *task)
{
	if (bpf_core_field_exists(task->throttled))
		return READ(task, throttled) ? SCHED_THROTTLED : 0;
	if (bpf_core_field_exists(task->se.cfs_rq->throttle_count))
		return READ(task, se.cfs_rq, throttle_count) ? SCHED_THROTTLED : 0;
	return 0;
}

/* The kernel's TASK_ flags, which are 0 for a thread that can run. */
static __always_inline __u32 run_state(struct task_struct *task)
{
	if (bpf_core_field_exists(task->__state))
		return READ(task, __state);
	return READ((struct task_struct___with_state *)task, state);
}

static __always_inline __u32 stop_flag(struct task_struct *task, __u32 state)
{
	if (state & (TASK_STOPPED | TASK_TRACED))
		return state & TASK_TRACED ? SCHED_PTRACED : SCHED_STOPPED;
	/* The freezer of cgroup v2, then that of v1 from Linux 6.1, and before it. */
	if ((bpf_core_field_exists(task->frozen) && READ_BITS(task, frozen)) ||
	    state & TASK_FROZEN ||
	    (state == TASK_UNINTERRUPTIBLE &&
	     (READ(task, flags) & (PF_FROZEN | PF_KTHREAD)) == PF_FROZEN))
		return SCHED_FROZEN;
	return 0;
}

/* How a thread that is not being preempted leaves its CPU. */
static __always_inline __u32 sleep_flags(struct task_struct *task)
{
	__u32 state = run_state(task);
	__u32 flags = SCHED_SLEEPS;

	if (!state)
		return throttle_flag(task);
	if (state & TASK_DEAD)
		flags |= SCHED_DEAD;
	if ((state & (TASK_UNINTERRUPTIBLE | TASK_NOLOAD)) == TASK_UNINTERRUPTIBLE)
		flags |= SCHED_UNINTERRUPTIBLE;
	if (READ_BITS(task, in_iowait))
		flags |= SCHED_IO_WAIT;
	return flags | stop_flag(task, state);
}
