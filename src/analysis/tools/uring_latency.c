/* How long io_uring requests take, by operation and by process. */
#include <string.h>

#include "analysis/tools/io_columns.h"
#include "base/affix.h"
#include "model/tracker.h"

enum { OPCODES = URING_OPCODE_MASK + 1 };

struct operation {
	struct hist latency;
	uint64_t errors;
};

struct user {
	struct who who;
	struct hist latency;
	uint64_t poller_ns;
	uint64_t workers_ns;
};

struct uring_latency {
	const struct query *query;
	struct hist latency;
	uint64_t cut;
	struct hidden hidden;
	struct unfinished unfinished;
	struct operation operations[OPCODES][2]; /* the second is multishot */
	struct dict users;			 /* by the process's serial */
};

static const char *const opcode_names[] = {
	"nop",
	"readv",
	"writev",
	"fsync",
	"read_fixed",
	"write_fixed",
	"poll_add",
	"poll_remove",
	"sync_file_range",
	"sendmsg",
	"recvmsg",
	"timeout",
	"timeout_remove",
	"accept",
	"async_cancel",
	"link_timeout",
	"connect",
	"fallocate",
	"openat",
	"close",
	"files_update",
	"statx",
	"read",
	"write",
	"fadvise",
	"madvise",
	"send",
	"recv",
	"openat2",
	"epoll_ctl",
	"splice",
	"provide_buffers",
	"remove_buffers",
	"tee",
	"shutdown",
	"renameat",
	"unlinkat",
	"mkdirat",
	"symlinkat",
	"linkat",
	"msg_ring",
	"fsetxattr",
	"setxattr",
	"fgetxattr",
	"getxattr",
	"socket",
	"uring_cmd",
	"send_zc",
	"sendmsg_zc",
	"read_multishot",
	"waitid",
	"futex_wait",
	"futex_wake",
	"futex_waitv",
	"fixed_fd_install",
	"ftruncate",
	"bind",
	"listen",
	"recv_zc",
	"epoll_wait",
	"readv_fixed",
	"writev_fixed",
	"pipe",
	"nop128",
	"uring_cmd128",
};

static struct user *user_of(struct uring_latency *self, const struct who *owner)
{
	const struct process *process = model_process(self->query->model, owner->pid);
	uint64_t serial = process ? process->serial : 0;
	struct user *user =
		dict_ensure(&self->users, &serial, sizeof(serial), sizeof(*user))->value;

	if (process) {
		user->who.pid = process->pid;
		memcpy(user->who.comm, process->comm, COMM_BYTES);
	}
	return user;
}

static void on_request(void *state, const struct uring_request *request)
{
	struct uring_latency *self = state;
	struct operation *operation = &self->operations[request->opcode][request->is_multishot];
	uint64_t duration_ns = request->end_ns - request->start_ns;

	if (!model_selects(self->query->model, &request->owner))
		return;
	if (request->is_end_cut) {
		unfinished_add(&self->unfinished, duration_ns);
		return;
	}
	if (hide_if_short(&self->hidden, self->query, duration_ns))
		return;
	hist_add(&self->latency, duration_ns);
	hist_add(&operation->latency, duration_ns);
	hist_add(&user_of(self, &request->owner)->latency, duration_ns);
	operation->errors += request->is_error;
	self->cut += request->is_start_cut;
}

static void on_span(void *state, const struct span *span)
{
	struct uring_latency *self = state;
	const struct thread *thread = span->thread;

	if (!thread->is_kernel || span->state > STATE_IRQ || !starts_with(thread->comm, "iou-"))
		return;
	struct who owner = model_uring_owner(self->query->model, thread);

	if (!model_selects(self->query->model, &owner))
		return;
	struct user *user = user_of(self, &owner);

	*(thread->comm[4] == 's' ? &user->poller_ns : &user->workers_ns) +=
		span->end_ns - span->start_ns;
}

static void report_operations(const struct uring_latency *self, struct result *result)
{
	static const struct column columns[] = {
		{.key = "name", .heading = "OP", .type = CELL_TEXT, .fold = FOLD_FRAMES},
		{.key = "latency", .heading = "", .type = CELL_HIST, .fold = FOLD_WEIGHT},
		{.key = "errors", .heading = "ERRORS", .type = CELL_COUNT},
		{.key = "is_multishot", .type = CELL_BOOL},
		{.heading = "", .type = CELL_TEXT},
	};
	static const struct table_shape shape = {.key = "operations",
						 .title = "",
						 .layout = LAYOUT_GRID,
						 COLUMNS(columns),
						 .empty = "No io_uring requests to show."};
	struct table *table = result_add_table(result, &shape);

	for (size_t i = 0; i < 2 * (size_t)OPCODES; i++) {
		const struct operation *operation = &self->operations[i / 2][i % 2];

		if (!operation->latency.count)
			continue;
		if (i / 2 < ARRAY_COUNT(opcode_names))
			table_put_text(table, opcode_names[i / 2]);
		else
			table_put_format(table, "op_%zu", i / 2);
		table_put_hist(table, &operation->latency);
		table_put_int(table, operation->errors);
		table_put_int(table, i % 2);
		table_put_text(table, i % 2 ? "multishot" : "");
	}
	table_sort(table, "latency");
}

static void report(void *state, struct result *result)
{
	static const struct column columns[] = {
		{.key = "pid", .heading = "PID", .type = CELL_ID},
		{.key = "comm", .heading = "COMM", .type = CELL_TEXT},
		{.key = "latency", .heading = "", .type = CELL_HIST},
		{.key = "poller_cpu_ns", .heading = "POLLER_CPU", .type = CELL_NS},
		{.key = "workers_cpu_ns", .heading = "WORKERS_CPU", .type = CELL_NS},
	};
	static const struct table_shape shape = {.key = "processes",
						 .title = "",
						 .layout = LAYOUT_GRID,
						 COLUMNS(columns),
						 .text_rows = 20};
	struct uring_latency *self = state;

	report_operations(self, result);
	struct table *table = result_add_table(result, &shape);

	vec_for_each(entry, &self->users.entries) {
		const struct user *user = (*entry)->value;

		table_put_owner(table, &user->who);
		table_put_hist(table, &user->latency);
		table_put_int(table, user->poller_ns);
		table_put_int(table, user->workers_ns);
	}
	table_sort(table, "latency");
	latency_report(&self->latency, self->cut, result);
	unfinished_report(&self->unfinished, result);
	hidden_report(&self->hidden, self->query, "requests", result);
}

static void release_user(void *user)
{
	hist_free(&((struct user *)user)->latency);
}

static void release(void *state)
{
	struct uring_latency *self = state;

	hist_free(&self->latency);
	for (size_t i = 0; i < 2 * (size_t)OPCODES; i++)
		hist_free(&self->operations[i / 2][i % 2].latency);
	dict_free(&self->users, release_user);
}

const struct analysis uring_latency_analysis = {
	.name = "uring-latency",
	.summary = "how long io_uring requests take, by operation",
	.description =
		"A request's latency runs from the kernel's taking it to its completion. Each\n"
		"completion of a multishot request counts, from the one before. A ring's polling\n"
		"and worker threads are charged to the thread that they work for.",
	.example = "sudo hookline uring-latency -p 812 -d 10",
	.needs = EVENTS_URING,
	.state_bytes = sizeof(struct uring_latency),
	.observer = {.sees_all_threads = true, .on_span = on_span, .on_uring_request = on_request},
	.report = report,
	.release = release,
};
