/* Writing records to the per-CPU rings. */
#pragma once

#include "bpf/machine.h"

/* One element per CPU: its page, then its ring. The loader sets the sizes. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct cpu_page));
	__uint(max_entries, 1);
} rings SEC(".maps");

static __always_inline struct cpu_page *page_of(__u32 cpu)
{
	return bpf_map_lookup_elem(&rings, &cpu);
}

static __always_inline struct cpu_page *this_page(void)
{
	return page_of(bpf_get_smp_processor_id());
}

static __always_inline bool records(__u32 groups)
{
	return config.groups & groups;
}

/* What a light recording adds for now, if it has the hooks of a full one loaded too. */
__u32 detail_groups;

static __always_inline bool is_light(void)
{
	return records(EVENTS_LIGHT) && !(records(EVENTS_SYSCALLS) && detail_groups);
}

/* For the groups that a light recording has only while it is in full detail. */
static __always_inline bool records_now(__u32 groups)
{
	return records(groups) && (!records(EVENTS_LIGHT) || detail_groups & groups);
}

/* An id for a kernel object that does not give its address away. */
static __always_inline __u64 id_of(const void *address)
{
	__u64 mixed = ((__u64)address ^ config.address_key) * GOLDEN_RATIO;

	return (mixed ^ mixed >> 29) * (config.address_key | 1) >> 16 | 1;
}

/*
 * Hooks that can run with preemption on hold this around a record. A writer that is switched out
 * before its commit would hold up the reader, and make the kernel skip the hook on that CPU.
 */
static __always_inline void pin(void)
{
	if (config.can_disable_preemption)
		bpf_preempt_disable();
}

static __always_inline void unpin(void)
{
	if (config.can_disable_preemption)
		bpf_preempt_enable();
}

/* Whether the kernel has been seen to preempt a syscall's hook. Only some from Linux 7.0 on do. */
bool preempts_syscall_hooks;

/*
 * pin() for the syscall hooks, where its two calls would be two fifths of the recorder's own cost.
 * They go without until on_switch finds one of them preempted. Returns what hot_unpin() takes.
 */
static __always_inline bool hot_pin(struct cpu_page *page)
{
	if (!config.can_disable_preemption)
		return false;
	if (__builtin_expect(preempts_syscall_hooks, 0)) {
		bpf_preempt_disable();
		return true;
	}
	*(volatile __u8 *)&page->is_unpinned = true;
	return false;
}

static __always_inline void hot_unpin(struct cpu_page *page, bool is_pinned)
{
	if (is_pinned)
		bpf_preempt_enable();
	else
		*(volatile __u8 *)&page->is_unpinned = false;
}

static __always_inline void notice_preemption(struct cpu_page *page)
{
	if (page->is_unpinned && !preempts_syscall_hooks)
		preempts_syscall_hooks = true;
}

/* An atomic add that even the oldest kernels have, as it returns nothing. */
static __always_inline void count_up(__u64 *counter, __u64 amount)
{
	__atomic_fetch_add(counter, amount, __ATOMIC_RELAXED);
}

#ifdef LEGACY
#include "bpf/ring_legacy.h"
#else
static __always_inline __u64 *ring_take(struct cpu_page *page, __u64 size_bytes)
{
	__u64 position = __sync_fetch_and_add(&page->head, size_bytes);

	return (__u64 *)((char *)(page + 1) + (position & config.ring_mask & ~7ULL));
}

/* The head commits the record. */
static __always_inline void ring_commit(__u64 *record, __u64 head)
{
	store_last(record, head);
}
#endif

/* Once full, a ring drops everything until the reader reopens it, so that a loss is one stretch. */
static __always_inline bool ring_make_room(struct cpu_page *page, __u64 time_ns, __u64 size_bytes)
{
	if (!page->is_dropping) {
		page->limit = *(volatile __u64 *)&page->tail + config.ring_usable_bytes;
		if (page->head + size_bytes <= page->limit)
			return true;
		page->limit = 0;
		page->is_dropping = true;
		ring_commit(ring_take(page, 8), RECORD_HEAD(time_ns, EVENT_LOSS_BEGIN, 0, 0));
	}
	count_up(&page->dropped, 1);
	return false;
}

/*
 * Read the clock before reserving: an interrupt in between then puts its records first, and the
 * reader moves this one's time up to theirs.
 */
static __always_inline __u64 *ring_reserve(struct cpu_page *page, __u64 time_ns, __u64 size_bytes)
{
	if (__builtin_expect(page->head + size_bytes > page->limit, 0) &&
	    !ring_make_room(page, time_ns, size_bytes))
		return NULL;
	return ring_take(page, size_bytes);
}

/* words, a constant, says how many of a and b to store. aux has 15 bits. */
static __always_inline void emit_at(struct cpu_page *page, __u64 time_ns, __u64 kind, __u64 aux,
				    __u64 words, __u64 a, __u64 b)
{
	__u64 *record = ring_reserve(page, time_ns, 8 + 8 * words);

	if (!record)
		return;
	if (words > 0)
		record[1] = a;
	if (words > 1)
		record[2] = b;
	ring_commit(record, RECORD_HEAD(time_ns, kind, words, aux));
}

static __always_inline void emit(struct cpu_page *page, __u64 kind, __u64 aux, __u64 words, __u64 a,
				 __u64 b)
{
	emit_at(page, bpf_ktime_get_ns(), kind, aux, words, a, b);
}

/* Copies a payload, of at most RECORD_MAX_BYTES - 16, from the stack or a map. */
static __always_inline bool emit_payload(struct cpu_page *page, __u64 kind, __u64 a,
					 const void *payload, __u64 size_bytes)
{
	__u64 time_ns = bpf_ktime_get_ns();

	if (size_bytes > RECORD_MAX_BYTES - 16)
		return false;
	__u64 *record = ring_reserve(page, time_ns, RECORD_PAYLOAD_SIZE(size_bytes));

	if (!record)
		return false;
	record[1] = a;
	bpf_probe_read_kernel(record + 2, size_bytes, payload);
	ring_commit(record, RECORD_HEAD(time_ns, kind, 1, size_bytes));
	return true;
}
