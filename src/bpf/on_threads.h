/* The lives of threads: birth, exec, renaming, signals and moves between cgroups. */
#pragma once

#include "bpf/on_sched.h"

/* Unlike sched_process_fork, this also sees io_uring's workers. */
TYPED_HOOK("task_newtask")
int BPF_PROG(on_new_task, struct task_struct *child)
{
	struct cpu_page *page = this_page();

	if (page && state_of(current_task()))
		adopt(page, child);
	return 0;
}

/* A thread's life begins when it can first run. */
TYPED_HOOK("sched_wakeup_new")
int BPF_PROG(on_first_wake, struct task_struct *child)
{
	struct cpu_page *page = this_page();
	struct task_state *state = state_of(child);

	if (!page || !state || !state->is_traced)
		return 0;
	announce(page, child, state->tid, THREAD_BORN);
	emit_wake(page, child, state->tid);
	return 0;
}

TYPED_HOOK("sched_process_exec")
int BPF_PROG(on_exec, struct task_struct *task)
{
	struct cpu_page *page = this_page();
	struct task_state *state = state_of(task);

	if (!page || !state)
		return 0;
	__u32 old_tid = state->tid;

	pin();
	state->tid = visible_tid(task);
	state->kernel_tid = READ(task, pid);
	if (state->is_traced) {
		page->tid = state->tid;
		emit(page, EVENT_EXEC, 0, 2, old_tid, state->tid);
	}
	unpin();
	return 0;
}

TYPED_HOOK("task_rename")
int BPF_PROG(on_rename, struct task_struct *task, const char *name)
{
	struct cpu_page *page = this_page();
	struct task_state *state = state_of(task);
	struct thread_record record;

	if (!page || !state || !state->is_traced)
		return 0;
	describe_task(task, state->tid, &record);
	__builtin_memset(record.comm, 0, sizeof(record.comm));
	bpf_probe_read_kernel_str(record.comm, sizeof(record.comm), name);
	pin();
	emit_payload(page, EVENT_THREAD, THREAD_CHANGED, &record, sizeof(record));
	unpin();
	return 0;
}

/* A thread that moves itself is followed at once; any other, at its next wakeup or switch. */
TYPED_HOOK("cgroup_attach_task")
int BPF_PROG(on_cgroup_move, void *cgroup, const char *path, struct task_struct *task)
{
	struct cpu_page *page = this_page();

	if (!page)
		return 0;
	struct task_state *state = traced(page, task);

	if (state && config.mode != TARGET_CGROUP)
		announce(page, task, state->tid, THREAD_CHANGED);
	if (config.mode == TARGET_CGROUP && READ(task, pid) == (int)bpf_get_current_pid_tgid()) {
		set_current(page, task, event_tid(task, state));
		emit(page, EVENT_CPU, 0, 2, page->tid, wait_of(task, NULL));
	}
	return 0;
}

TYPED_HOOK("signal_deliver")
int BPF_PROG(on_signal, int number)
{
	struct cpu_page *page = traced_page();

	if (page)
		emit(page, EVENT_SIGNAL, 0, 1, number, 0);
	return 0;
}
