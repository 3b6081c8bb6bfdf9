/* Syscall entry and exit: the hottest hooks. */
#pragma once

#include "bpf/calls.h"
#include "bpf/marks.h"
#include "bpf/on_execs.h"
#include "bpf/on_stacks.h"
#include "bpf/socket_calls.h"
#include "bpf/tasks.h"

TYPED_HOOK("sys_enter")
int BPF_PROG(on_sys_enter, struct pt_regs *regs, long number)
{
	struct cpu_page *page = checked_page();

	if (!page || !page->is_traced)
		return 0;
	__u32 id = entering_syscall_id(regs, number);

	pin();
	if (role_of(id) < ROLE_FUTEX) {
		emit(page, EVENT_SYSCALL_ENTER, id, 0, 0, 0);
	} else if (is_mark(regs)) {
		record_mark(page, regs);
	} else {
		struct call call = describe_call(current_task(), regs, id);

		emit(page, EVENT_SYSCALL_ENTER, id, 2, call.a, call.b);
		unpin();
		enter_socket_call(&call, id);
		return 0;
	}
	unpin();
	return 0;
}

TYPED_HOOK("sys_exit")
int BPF_PROG(on_sys_exit, struct pt_regs *regs, long result)
{
	struct cpu_page *page = checked_page();

	if (!page || !page->is_traced)
		return 0;
	if (records(EVENTS_EXECS) && result < 0)
		note_failed_exec(regs, result);
	exit_socket_call(regs, result);
	pin();
	finish_stack(page);
	if (!is_mark(regs))
		emit(page, EVENT_SYSCALL_EXIT, 0, 1, result, 0);
	unpin();
	return 0;
}
