/* Page faults, reclaim, compaction and contention for kernel locks. */
#pragma once

#include "bpf/light.h"
#include "bpf/on_stacks.h"
#include "bpf/tasks.h"

enum { PAGE_BYTES = 4096 };

static __always_inline int begin_user_fault(__u64 address, __u32 flags)
{
	struct cpu_page *page = checked_page();

	if (page && page->is_traced && records_now(EVENTS_FAULTS))
		emit(page, EVENT_FAULT_ENTER, flags, 1, address & ~(PAGE_BYTES - 1ULL), 0);
	return 0;
}

static __always_inline int begin_kernel_fault(__u64 address, __u32 flags)
{
	struct cpu_page *page = traced_page();

	if (!page || !records_now(EVENTS_FAULTS) || (__s64)address < PAGE_BYTES ||
	    page->hard_context || page->soft_context)
		return 0;
	/* With faults disabled the access just fails: nothing is handled, and no end follows. */
	if (!READ(current_task(), pagefault_disabled))
		emit(page, EVENT_FAULT_ENTER, flags | FAULT_IN_KERNEL, 1,
		     address & ~(PAGE_BYTES - 1ULL), 0);
	return 0;
}

#ifdef __TARGET_ARCH_arm64
/* There is no tracepoint, only the software event that counts faults. It does not tell a write. */
SEC("perf_event")
int on_fault_counted(const struct perf_sample *sample)
{
	__u64 address = sample->address;

	return sample->pstate & PSR_MODE_MASK ? begin_kernel_fault(address, 0)
					      : begin_user_fault(address, 0);
}
#else
enum { X86_FAULT_WRITE = 2 };

SEC("raw_tp")
int BPF_PROG(on_user_fault, __u64 address, void *regs, __u64 code)
{
	return begin_user_fault(address, code & X86_FAULT_WRITE ? FAULT_WRITE : 0);
}

SEC("raw_tp")
int BPF_PROG(on_kernel_fault, __u64 address, void *regs, __u64 code)
{
	return begin_kernel_fault(address, code & X86_FAULT_WRITE ? FAULT_WRITE : 0);
}
#endif

/* No tracepoint marks a fault's end, but the software events that count faults fire there. */
static __always_inline int end_fault(__u32 flags)
{
	struct cpu_page *page = traced_page();

	if (!page)
		return 0;
	if (!(flags & FAULT_MAJOR) && !page->has_pending_stack)
		stacks_on_fault(page);
	finish_stack(page);
	emit(page, EVENT_FAULT_EXIT, flags, 0, 0, 0);
	return 0;
}

SEC("perf_event")
int on_minor_done(void *sample)
{
	return end_fault(0);
}

SEC("perf_event")
int on_major_done(void *sample)
{
	return end_fault(FAULT_MAJOR);
}

/* A lock taken in an interrupt is no wait of the thread that was interrupted. */
static __always_inline int emit_lock(__u64 kind, __u32 flags, const void *lock)
{
	struct cpu_page *page = traced_page();

	if (!page || page->hard_context ||
	    (page->soft_context && page->soft_context != WAKER_THREAD))
		return 0;
	/* A light recording wants only the locks that a thread can sleep on. */
	if (is_light() && kind == EVENT_LOCK_BEGIN)
		page->spun_lock = (flags & (LOCK_SPIN | LOCK_MUTEX)) == LOCK_SPIN ? id_of(lock) : 0;
	if (is_light() && page->spun_lock == id_of(lock))
		return 0;
	pin();
	emit(page, kind, flags & 0xff, 1, id_of(lock), 0);
	unpin();
	return 0;
}

SEC("raw_tp")
int BPF_PROG(on_lock_begin, void *lock, __u32 flags)
{
	return emit_lock(EVENT_LOCK_BEGIN, flags, lock);
}

SEC("raw_tp")
int BPF_PROG(on_lock_end, void *lock)
{
	return emit_lock(EVENT_LOCK_END, 0, lock);
}

static __always_inline int emit_stall(__u64 kind, enum stall_cause cause)
{
	struct cpu_page *page = traced_page();

	if (!page)
		return 0;
	pin();
	emit(page, kind, cause, 0, 0, 0);
	unpin();
	return 0;
}

SEC("raw_tp")
int on_reclaim(void *arguments)
{
	return emit_stall(EVENT_STALL_BEGIN, STALL_RECLAIM);
}

SEC("raw_tp")
int on_cgroup_reclaim(void *arguments)
{
	return emit_stall(EVENT_STALL_BEGIN, STALL_CGROUP_RECLAIM);
}

SEC("raw_tp")
int on_compaction(void *arguments)
{
	return emit_stall(EVENT_STALL_BEGIN, STALL_COMPACTION);
}

SEC("raw_tp")
int on_stall_end(void *arguments)
{
	return emit_stall(EVENT_STALL_END, 0);
}
