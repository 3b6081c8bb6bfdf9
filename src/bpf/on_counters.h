/* Performance counters, which count for a whole CPU and are shared out among its threads here. */
#pragma once

#include "bpf/tasks.h"

/* At cpu * MAX_COUNTERS + the counter's index. The loader sets the size. */
struct {
	__uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u32);
} counter_events SEC(".maps");

struct last_reading {
	/* The thread that has run since. If a switch goes unseen, its counts are nobody's. */
	__u64 owner;
	struct bpf_perf_event_value values[MAX_COUNTERS];
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct last_reading);
} last_readings SEC(".maps");

static __always_inline bool read_counters(struct last_reading *last, struct counts_record *record)
{
	__u64 first = (__u64)bpf_get_smp_processor_id() * MAX_COUNTERS;

	for (__u32 i = 0; i < MAX_COUNTERS && i < config.counter_count; i++) {
		struct bpf_perf_event_value now;

		if (bpf_perf_event_read_value(&counter_events, first + i, &now, sizeof(now)))
			return false;
		if (!i)
			record->duration_ns = now.enabled - last->values[0].enabled;
		record->counts[i].count = now.counter - last->values[i].counter;
		record->counts[i].running_ns = now.running - last->values[i].running;
		last->values[i] = now;
	}
	return true;
}

/* Gives prev what was counted since the last reading, and begins to count for next. */
static __always_inline void hand_over(struct task_struct *prev, struct task_struct *next)
{
	struct last_reading *last = bpf_map_lookup_elem(&last_readings, &(__u32){0});
	struct cpu_page *page = this_page();
	struct counts_record record = {0};

	if (!page || !last)
		return;
	const struct task_state *leaving = READ(prev, pid) ? traced(page, prev) : NULL;
	bool is_owner = last->owner == (__u64)prev;

	last->owner = 0;
	if ((!leaving && !(READ(next, pid) && traced(page, next))) || !read_counters(last, &record))
		return;
	last->owner = (__u64)next;
	if (leaving && is_owner)
		emit_payload(page, EVENT_COUNTS, leaving->tid, &record,
			     COUNTS_RECORD_BYTES(config.counter_count));
}

TYPED_HOOK("sched_switch")
int BPF_PROG(count_at_switch, bool preempt, struct task_struct *prev, struct task_struct *next)
{
	hand_over(prev, next);
	return 0;
}

/* Run on each CPU now and then, for a thread that never leaves it. */
SEC("raw_tp")
int count_now(void *arguments)
{
	struct task_struct *task = current_task();

	hand_over(task, task);
	return 0;
}
