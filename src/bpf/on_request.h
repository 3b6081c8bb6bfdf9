/* The programs that user space runs itself, to learn the state that no event has told it. */
#pragma once

#include "bpf/calls.h"
#include "bpf/listing.h"
#include "bpf/runqueue.h"
#include "bpf/tasks.h"

/* The processes to trace, by visible pid. It is emptied after the first roll call. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u8);
} target_pids SEC(".maps");

/* They lie at the end of the kernel stack, whose size and padding depend on the kernel's build. */
static __always_inline bool find_user_regs(struct task_struct *task)
{
	enum { LEAST_STACK_BYTES = 16 << 10, PADDING_BYTES = 16, PLACES = 6 };

	for (int place = 0; place < PLACES; place++) {
		self.regs_offset = (LEAST_STACK_BYTES << place / 2) - place % 2 * PADDING_BYTES -
				   bpf_core_type_size(struct pt_regs);
		const struct pt_regs *regs = user_regs(task);

		if (syscall_number(regs) == SYSCALL_BPF &&
		    wide_argument(regs, 0) == BPF_PROG_TEST_RUN)
			return true;
	}
	return false;
}

/* Returns whether what it read is right, which it is not with the types of another kernel. */
SEC("raw_tp")
int identify_self(void *arguments)
{
	struct task_struct *task = current_task();
	const struct pid *pid = BPF_CORE_READ(task, thread_pid);

	self.level = BPF_CORE_READ(pid, level);
	const struct upid *upid = upid_at(pid, self.level);

	self.pid_namespace = BPF_CORE_READ(upid, ns);
	self.tgid = READ(task, tgid);
	return self.tgid == (int)(bpf_get_current_pid_tgid() >> 32) &&
	       BPF_CORE_READ(pid, numbers[0].nr) == (int)bpf_get_current_pid_tgid() &&
	       cgroup_of(task) == bpf_get_current_cgroup_id() && find_user_regs(task);
}

/* Run on each CPU in turn: reopens its ring, and says who is there. */
SEC("raw_tp")
int sync_cpu(void *arguments)
{
	struct task_struct *task = current_task();
	struct cpu_page *page = this_page();

	if (!page)
		return 0;
	if (page->is_dropping || page->dropped) {
		/* This fits in the margin, as the record that began the loss did. */
		__u64 *record = ring_take(page, 16);
		__u64 dropped = *(volatile __u64 *)&page->dropped;

		count_up(&page->dropped, -dropped);
		record[1] = dropped;
		ring_commit(record, RECORD_HEAD(bpf_ktime_get_ns(), EVENT_LOSS_END, 1, 0));
		page->is_dropping = false;
	}
	page->seen_steal_ns = total_steal_ns(page);
	set_current(page, task, event_tid(task, traced(page, task)));
	emit(page, EVENT_CPU, 0, 2, page->tid, page->is_traced ? wait_of(task, NULL) : 0);
	return 0;
}

SEC("raw_tp")
int BPF_PROG(set_detail, __u32 groups)
{
	struct cpu_page *page = this_page();

	if (!page)
		return 0;
	pin();
	emit(page, EVENT_DETAIL, 0, 1, groups, 0);
	detail_groups = groups;
	unpin();
	return 0;
}

/* hookline and what it starts are left out, except for a command that is the target. */
static __always_inline bool is_candidate(const struct task_struct *typed)
{
	const struct task_struct *task;

	/* Without its type, so that the verifier sees each round of the loop as the same. */
	bpf_probe_read_kernel(&task, sizeof(void *), &typed);
	for (int depth = 0; depth < MAX_DEPTH; depth++) {
		int tgid = BPF_CORE_READ(task, tgid);

		if (tgid == self.tgid)
			return false;
		if (!tgid)
			break;
		if (config.mode == TARGET_PROCESSES) {
			__u32 pid = visible_pid(task);

			if (bpf_map_lookup_elem(&target_pids, &pid))
				return true;
		}
		task = BPF_CORE_READ(task, real_parent);
	}
	return config.mode != TARGET_PROCESSES;
}

/* Two records as a ring would hold them. */
struct roll_entry {
	__u64 thread_head;
	__u64 news;
	struct nested_thread_record thread;
	__u64 state_head;
	__u64 tid;
	struct state_record state;
};

/* Adopts the target's threads and lists them. It bypasses the rings, so it cannot overflow one. */
TASK_LISTER(roll_call)(listing_t *listing, struct task_struct *task)
{
	struct cpu_page *page = this_page();

	if (!page || READ(task, exit_state))
		return;
	struct task_state *state = state_of(task);

	if (!state && is_candidate(task))
		state = adopt(page, task);
	if (!state || !state->is_traced)
		return;
	/* The time comes first, so that an event that overtakes this look is also later than it. */
	__u64 time_ns = bpf_ktime_get_ns();
	struct call call = {0};
	struct roll_entry entry = {
		.thread_head = RECORD_HEAD(time_ns, EVENT_THREAD, 1, sizeof(entry.thread)),
		.news = THREAD_SEEN,
		.state_head = RECORD_HEAD(time_ns, EVENT_THREAD_STATE, 1, sizeof(entry.state)),
		.tid = state->tid,
		.state.cpu = cpu_of(task),
	};

	describe_traced(task, state->tid, &entry.thread);
	entry.state.flags = sleep_flags(task);
	entry.state.wait = wait_of(task, &call);
	entry.state.syscall_a = call.a;
	entry.state.syscall_b = call.b;
	/* The state of a thread on a CPU changes as it is read: sync_cpu gives that one. */
	if (READ_BITS(task, on_cpu))
		listing_write(listing, &entry, offsetof(struct roll_entry, state_head));
	else
		listing_write(listing, &entry, sizeof(entry));
}
