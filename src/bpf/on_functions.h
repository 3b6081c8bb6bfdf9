/* The calls of chosen functions. record/collectors/functions.c attaches these. */
#pragma once

#include "bpf/functions.h"
#include "bpf/tasks.h"

static __always_inline void emit_function(struct cpu_page *page, __u64 cookie, __u64 frame)
{
	pin();
	emit(page, EVENT_FUNCTION, cookie & ((1 << FUNCTION_FLAG_BITS) - 1), 2, frame,
	     cookie >> FUNCTION_FLAG_BITS);
	unpin();
}

/* Go moves a goroutine's stack, and the goroutine between threads, but never the depth. */
static __always_inline __u64 go_frame(__u64 goroutine, __u64 stack_pointer)
{
	enum { STACK_TOP_OFFSET = 8 };
	__u64 top = 0;

	bpf_probe_read_user(&top, sizeof(top), (void *)goroutine + STACK_TOP_OFFSET);
	return goroutine * GOLDEN_RATIO + (top - stack_pointer);
}

/* Another tracer's return probe replaces the address, and the kernel then has the real one. */
static __always_inline __u32 real_return_address(const struct pt_regs *regs, __u64 stack_pointer)
{
	const struct return_instance *replaced = READ(current_task(), utask, return_instances);

	if (replaced && READ(replaced, stack) == stack_pointer)
		return READ(replaced, orig_ret_vaddr);
	return return_address(regs, stack_pointer);
}

static __always_inline __u64 cookie_of(struct pt_regs *regs)
{
#ifdef LEGACY
	__u64 cookie;

	asm volatile("%0 = %1" : "=r"(cookie) : "i"(COOKIE_PLACEHOLDER));
	return cookie;
#else
	return bpf_get_attach_cookie(regs);
#endif
}

/* At its first instruction and at its return, a call has the same stack and return address. */
SEC("uprobe")
int on_user_function(struct pt_regs *regs)
{
	struct cpu_page *page = checked_traced_page();
	__u64 cookie = cookie_of(regs);
	__u64 stack_pointer = READ(regs, sp);

	if (!page)
		return 0;
	__u64 frame = cookie & FUNCTION_IS_GO ? go_frame(goroutine_of(regs), stack_pointer)
					      : stack_pointer;

	emit_function(page, cookie, frame ^ (__u64)real_return_address(regs, stack_pointer) << 32);
	return 0;
}

/* With the whole machine as the target, this includes what interrupts call on an idle CPU. */
static __always_inline void emit_kernel_function(__u64 cookie)
{
	struct cpu_page *page = this_page();

	if (page && (page->is_traced || (config.mode == TARGET_ALL && page->tid == TID_IDLE)))
		emit_function(page, cookie, 0);
}

SEC("kprobe")
int on_kernel_function(struct pt_regs *regs)
{
	emit_kernel_function(cookie_of(regs));
	return 0;
}

/* A trampoline is loaded for one function, which has the id 0. */
SEC("fentry")
int on_function_entry(void *arguments)
{
	emit_kernel_function(FUNCTION_IS_KERNEL | FUNCTION_ENTERS);
	return 0;
}

SEC("fexit")
int on_function_exit(void *arguments)
{
	emit_kernel_function(FUNCTION_IS_KERNEL | FUNCTION_RETURNS);
	return 0;
}
