/* The tables of what threads did: threads, spans and syscalls. */
#include "analysis/account.h"
#include "analysis/tables/row_maker.h"
#include "model/marks.h"

static const struct trace_column thread_columns[] = {
	TIME_COLUMNS("its birth, or the window's start", "its lifetime in the window"),
	IDENTITY_COLUMNS,
	CATEGORY("ppid", CELL_ID, "the process's parent"),
	CATEGORY("process", CELL_TEXT, "the process's name"),
	CATEGORY("command", CELL_TEXT, "its command line, if it began in the window"),
	CATEGORY("cgroup", CELL_TEXT, "its cgroup"),
	MEASURE("cpu_ns", CELL_NS, "on a CPU: the sum of the next four"),
	MEASURE("user_ns", CELL_NS, "in user code; with --light an estimate"),
	MEASURE("syscall_ns", CELL_NS,
		"running in syscalls; with --light an estimate of all kernel time"),
	MEASURE("fault_ns", CELL_NS, "running in page faults"),
	MEASURE("irq_ns", CELL_NS, "interrupted"),
	MEASURE("runqueue_ns", CELL_NS, "waiting for a CPU"),
	MEASURE("blocked_ns", CELL_NS, "blocked"),
	MEASURE("unknown_ns", CELL_NS, "hidden by lost events"),
	MEASURE("syscalls", CELL_COUNT, "how many it began"),
	MEASURE("faults", CELL_COUNT, "how many page faults it took"),
};

struct thread_life {
	struct thread_row thread;
	uint64_t start_ns;
	struct account account;
};

static void count_span(void *state, const struct span *span)
{
	struct row_maker *maker = state;
	struct thread_life *life = thread_rows_get(&maker->threads, span->thread, sizeof(*life));

	life->start_ns = life->start_ns ? life->start_ns : span->start_ns;
	account_add_span(&life->account, span);
}

static void add_thread(struct row_maker *maker, const struct thread *thread,
		       const struct thread_life *life)
{
	const struct account *account = &life->account;
	const uint64_t *ns = account->state_ns;
	bool is_full = !model_is_light(maker->query->model);

	ADD_ROW(maker, thread_columns,
		TIME_VALUES(maker, life->start_ns, life->start_ns + account_lifetime_ns(account)),
		IDENTITY_VALUES(thread),
		row_integer_if(thread->process->parent_pid, thread->process->parent_pid),
		row_text(thread->process->comm),
		row_text(command_lines_of(&maker->commands, maker->query->model, thread->process)),
		row_text(model_name(maker->query->model, NAME_CGROUP, thread->cgroup_id)),
		row_integer(account_cpu_ns(account)), row_integer(ns[STATE_USER]),
		row_integer(account_shown_ns(maker->query->model, ns, STATE_SYSCALL)),
		row_integer_if(is_full, ns[STATE_FAULT]), row_integer_if(is_full, ns[STATE_IRQ]),
		row_integer(ns[STATE_RUNQUEUE]), row_integer(ns[STATE_BLOCKED]),
		row_integer(ns[STATE_UNKNOWN]), row_integer_if(is_full, account->syscalls),
		row_integer_if(is_full, account->faults));
}

static void note_exec(void *state, const struct event *event, const struct thread *thread)
{
	command_lines_add(&((struct row_maker *)state)->commands, event, thread);
}

static void end_thread(void *state, const struct thread *thread)
{
	struct row_maker *maker = state;
	const struct thread_row *row = *vec_slot(&maker->threads.live, thread->index);

	if (row && thread->was_selected)
		add_thread(maker, thread, (const struct thread_life *)row);
	thread_rows_end(&maker->threads, thread);
}

const struct trace_table threads_table = {
	.name = "threads",
	.holds = "each thread, and where its time went",
	TABLE_COLUMNS(thread_columns),
	/* As in report, a thread that is selected at any time counts with its whole life. */
	.observer = {.sees_all_threads = true,
		     .on_span = count_span,
		     .on_thread_end = end_thread,
		     .kinds = {EVENT_EXEC_ARGS},
		     .on_event = note_exec},
};

static const struct trace_column span_columns[] = {
	TIME_COLUMNS("a thread's spans tile its life", "0 only where is_entry is 1"),
	IDENTITY_COLUMNS,
	CATEGORY("cpu", CELL_ID, "that it runs on, waits for, or last ran on"),
	CATEGORY("state", CELL_TEXT,
		 "user, syscall, fault, irq (with --light, running), runqueue, blocked or unknown"),
	CATEGORY("reason", CELL_TEXT, "what it is blocked on; in the run queue, throttled or null"),
	CATEGORY("syscall", CELL_TEXT, "the call that it is inside, whatever its state"),
	CATEGORY("is_entry", CELL_BOOL, "a syscall or a fault begins here"),
	CATEGORY("irq", CELL_TEXT, "the interrupt's name"),
	CATEGORY("mark", CELL_TEXT, "the innermost marked span"),
};

static const char *span_reason(const struct span *span)
{
	if (span->state == STATE_BLOCKED)
		return reason_names[span->reason];
	return span->is_throttled ? "throttled" : NULL;
}

static void add_span(void *state, const struct span *span)
{
	struct row_maker *maker = state;
	const struct model *model = maker->query->model;
	bool is_irq = span->state == STATE_IRQ;
	struct label irq = is_irq ? model_irq_name(model, span->irq) : (struct label){0};

	ADD_ROW(maker, span_columns, TIME_VALUES(maker, span->start_ns, span->end_ns),
		IDENTITY_VALUES(span->thread), row_integer(span->cpu),
		row_text(model_state_name(model, span->state)), row_text(span_reason(span)),
		row_syscall(maker, span->syscall),
		row_integer_if(!model_is_light(model), span->is_entry),
		row_text(is_irq ? irq.text : NULL), row_text(model_span_name(model, span->thread)));
}

const struct trace_table spans_table = {
	.name = "spans",
	.holds = "each stretch of a thread's life in one state",
	TABLE_COLUMNS(span_columns),
	.observer = {.on_span = add_span},
};

static const struct trace_column syscall_columns[] = {
	TIME_COLUMNS("its entry", "to its exit, waiting included"),
	IDENTITY_COLUMNS,
	CATEGORY("name", CELL_TEXT, "the syscall"),
	MEASURE("result", CELL_ID, "a negative errno if it failed; null if it did not return"),
	CATEGORY("is_error", CELL_BOOL, "it failed"),
	CATEGORY("fd", CELL_ID, "the descriptor that it acts on"),
	CATEGORY("fd_kind", CELL_TEXT,
		 "file, block, pipe, device, tcp, udp, unix, socket or other"),
	MEASURE("object", CELL_ID, "a file's inode, a socket's id or a futex's address"),
	CATEGORY("is_cut", CELL_BOOL, "the window's edge or a loss hides a part of it"),
};

static const char *fd_kind_name(const struct call *call)
{
	static const char *const names[] = {
		[FD_FILE] = "file",	[FD_BLOCK] = "block", [FD_PIPE] = "pipe",
		[FD_DEVICE] = "device", [FD_OTHER] = "other", [FD_SOCKET] = "socket",
		[FD_TCP] = "tcp",	[FD_UDP] = "udp",     [FD_UNIX] = "unix",
	};

	if (call->role < ROLE_FIRST_FD || call->fd_kind >= ARRAY_COUNT(names))
		return NULL;
	return names[call->fd_kind];
}

static void add_call(void *state, const struct call *call)
{
	struct row_maker *maker = state;
	const char *fd_kind = fd_kind_name(call);

	ADD_ROW(maker, syscall_columns, TIME_VALUES(maker, call->start_ns, call->end_ns),
		IDENTITY_VALUES(call->thread), row_syscall(maker, call->syscall),
		row_integer_if(call->has_result, call->result), row_integer(call->is_error),
		row_integer_if(fd_kind, call->fd), row_text(fd_kind),
		row_integer_if(call->object, call->object), row_integer(call->is_cut));
}

const struct trace_table syscalls_table = {
	.name = "syscalls",
	.holds = "each syscall",
	TABLE_COLUMNS(syscall_columns),
	.needs = EVENTS_SYSCALLS,
	.observer = {.on_call = add_call},
};
