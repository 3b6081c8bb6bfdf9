/*
 * Execs with their arguments. Nothing is read on the way in, where strings may not be resident:
 * a success is read from the new program's stack, and a failure from the caller's memory.
 */
#pragma once

#include "bpf/calls.h"
#include "bpf/draft.h"
#include "bpf/tasks.h"

enum { MAX_FAILED_EXEC_ARGS = 128 };

static __always_inline struct exec_record *begin_exec(struct draft *draft, int folder_fd)
{
	struct exec_record *record = (void *)draft->bytes;

	record->parent_pid = visible_pid(READ(current_task(), real_parent));
	record->flags = 0;
	record->folder_fd = folder_fd;
	draft->used_bytes = sizeof(*record);
	draft->has_missed = false;
	return record;
}

static __always_inline __u8 *draft_end(struct draft *draft)
{
	return draft->bytes + bounded(draft->used_bytes);
}

/* Takes in what a helper has just read. A path that could not be read is left empty. */
static __always_inline void close_path(struct draft *draft, long length)
{
	if (length <= 0)
		*draft_end(draft) = '\0';
	draft->used_bytes += length > 0 ? length : 1;
}

TYPED_HOOK("sched_process_exec")
int BPF_PROG(on_exec_args, struct task_struct *task, int old_pid, struct linux_binprm *program)
{
	struct cpu_page *page = checked_traced_page();
	struct draft *draft = this_draft();

	if (!page || !draft)
		return 0;
	pin();
	struct exec_record *record = begin_exec(draft, -1);
	__u64 start = READ(task, mm, arg_start);
	__u64 size_bytes = READ(task, mm, arg_end) - start;

	close_path(draft, bpf_probe_read_kernel_str(draft_end(draft), MAX_PATH_BYTES,
						    BPF_CORE_READ(program, filename)));
	__u64 copied_bytes = bounded(least(size_bytes, DRAFT_BYTES - draft->used_bytes));

	if (bpf_probe_read_user(draft_end(draft), copied_bytes, (void *)start))
		copied_bytes = 0;
	draft->used_bytes += copied_bytes;
	if (copied_bytes < size_bytes)
		record->flags |= EXEC_IS_CUT;
	if (BPF_CORE_READ(program, interp) != BPF_CORE_READ(program, filename))
		record->flags |= EXEC_IS_SCRIPT;
	emit_payload(page, EVENT_EXEC_ARGS, 0, draft->bytes, bounded(draft->used_bytes));
	unpin();
	return 0;
}

enum { ARGS_GO_ON, ARGS_ENDED, ARGS_CUT };

GLOBAL_FUNCTION copy_exec_argument(__u64 pointer)
{
	struct draft *draft = this_draft();

	if (!draft)
		return ARGS_CUT;
	__u64 string = user_word(draft, pointer);
	__u64 room = bounded(DRAFT_BYTES - draft->used_bytes);

	if (!string)
		return draft->has_missed ? ARGS_CUT : ARGS_ENDED;
	long length = user_string(draft_end(draft), room, string);

	draft->used_bytes += length > 0 ? length : 0;
	return length > 0 && (__u64)length < room ? ARGS_GO_ON : ARGS_CUT;
}

GLOBAL_FUNCTION record_failed_exec(bool takes_folder, long result)
{
	struct cpu_page *page = this_page();
	struct draft *draft = this_draft();

	if (!page || !draft)
		return 0;
	struct exec_record *record = begin_exec(draft, takes_folder ? draft->values[0] : -1);
	__u64 path = takes_folder ? draft->values[1] : draft->values[0];
	__u64 list = takes_folder ? draft->values[2] : draft->values[1];
	int progress = list ? ARGS_GO_ON : ARGS_ENDED;

	close_path(draft, user_string(draft_end(draft), MAX_PATH_BYTES, path));
	for (__u64 i = 0; i < MAX_FAILED_EXEC_ARGS && progress == ARGS_GO_ON; i++)
		progress = copy_exec_argument(list + i * draft->word_bytes);
	record->flags = progress == ARGS_ENDED ? 0 : EXEC_IS_CUT;
	emit_draft(page, draft, EVENT_EXEC_ARGS, result);
	return 0;
}

/* For the syscall exit hook, since a failed exec passes no tracepoint of its own. */
static __always_inline void note_failed_exec(const struct pt_regs *regs, long result)
{
	__u64 number = syscall_number(regs);
	bool is_native = number == SYSCALL_EXECVE || number == SYSCALL_EXECVEAT;

	if (!is_native && number != COMPAT_EXECVE && number != COMPAT_EXECVEAT)
		return;
	struct draft *draft = this_draft();

	if (!draft || is_native == is_compat(current_task()))
		return;
	hold_draft();
	read_arguments(draft, regs, is_native ? 0 : SYSCALL_COMPAT);
	record_failed_exec(number == SYSCALL_EXECVEAT || number == COMPAT_EXECVEAT, result);
	release_draft();
}

/* Takes the place of the syscall exit hook when only execs are wanted. */
TYPED_HOOK("sys_exit")
int BPF_PROG(on_failed_exec, struct pt_regs *regs, long result)
{
	if (result < 0 && checked_traced_page())
		note_failed_exec(regs, result);
	return 0;
}
