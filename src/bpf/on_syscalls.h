/* Syscall entry and exit: the hottest hooks. */
#pragma once

#include "bpf/calls.h"
#include "bpf/interrupted.h"
#include "bpf/marks.h"
#include "bpf/on_execs.h"
#include "bpf/on_messages.h"
#include "bpf/on_stacks.h"
#include "bpf/semaphores.h"
#include "bpf/socket_calls.h"
#include "bpf/tasks.h"

static __always_inline void emit_hot(struct cpu_page *page, __u64 kind, __u64 aux, __u64 words,
				     __u64 a, __u64 b)
{
	bool is_pinned = hot_pin(page);

	emit(page, kind, aux, words, a, b);
	hot_unpin(page, is_pinned);
}

TYPED_HOOK("sys_enter")
int BPF_PROG(on_sys_enter, struct pt_regs *regs, long number)
{
	struct cpu_page *page = checked_page();

	if (!page || !page->is_traced || is_light())
		return 0;
	__u32 id = entering_syscall_id(regs, number);

	if (role_of(id) < ROLE_FUTEX) {
		emit_hot(page, EVENT_SYSCALL_ENTER, id, 0, 0, 0);
	} else if (is_mark(regs)) {
		pin();
		record_mark(page, regs);
		unpin();
	} else {
		struct call call = role_of(id) == ROLE_SEMAPHORE
					   ? describe_semaphore(regs, id)
					   : describe_call(current_task(), regs, id);

		emit_hot(page, EVENT_SYSCALL_ENTER, id, 2, call.a, call.b);
		enter_transfer(page, &call);
		enter_socket_call(&call, id);
	}
	return 0;
}

TYPED_HOOK("sys_exit")
int BPF_PROG(on_sys_exit, struct pt_regs *regs, long result)
{
	struct cpu_page *page = checked_page();

	if (!page || !page->is_traced || is_light())
		return 0;
	result = visible_result(result);
	if (records(EVENTS_EXECS) && result < 0)
		note_failed_exec(regs, result);
	exit_socket_call(regs, result);
	finish_stack_pinned(page);
	if (!is_mark(regs) && !exit_transfer(page, regs, result))
		emit_hot(page, EVENT_SYSCALL_EXIT, 0, 1, result, 0);
	return 0;
}
