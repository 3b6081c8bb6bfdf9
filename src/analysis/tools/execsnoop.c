/* Each exec, with its arguments and its result. */
#include <string.h>

#include "analysis/analysis.h"
#include "trace/exec.h"

static const struct column columns[] = {
	{.key = "time_ns", .heading = "TIME", .type = CELL_TIME, .width = 10},
	{.key = "comm", .heading = "PCOMM", .type = CELL_TEXT, .width = 15},
	{.key = "pid", .heading = "PID", .type = CELL_ID, .width = 7},
	{.key = "ppid", .heading = "PPID", .type = CELL_ID, .width = 7},
	{.key = "result", .heading = "RET", .type = CELL_ID, .width = 3},
	{.key = "path", .type = CELL_TEXT},
	{.key = "argv", .type = CELL_LIST},
	{.key = "is_cut", .type = CELL_BOOL},
	{.heading = "ARGS", .type = CELL_TEXT},
};

static const struct table_shape shape = {
	.key = "execs", .title = "", .layout = LAYOUT_GRID, COLUMNS(columns)};

struct execsnoop {
	const struct query *query;
	struct table *rows;
};

static int start(void *state, struct error *err)
{
	struct execsnoop *self = state;

	self->rows = table_create(&shape);
	return self->query->min_ns ? error_usage(err, "an exec has no duration for --min") : 0;
}

static void put_command_line(struct table *table, const struct exec *exec)
{
	struct bytes line = {0};

	bytes_printf(&line, "%s", exec->path);
	for (size_t i = 1; i < exec->argv.count; i++) {
		const char *word = exec->argv.items[i];

		bytes_printf(&line, !*word || strchr(word, ' ') ? " '%s'" : " %s", word);
	}
	table_put_format(table, "%s%s", (const char *)line.items, exec->is_cut ? " ..." : "");
	vec_free(&line);
}

static void on_exec(void *state, const struct event *event, const struct thread *thread)
{
	struct execsnoop *self = state;
	struct exec exec;

	if (!thread || !thread->is_selected || !exec_parse(&exec, event))
		return;
	table_put_int(self->rows, event->time_ns - model_info(self->query->model)->start_ns);
	table_put_text(self->rows, thread->comm);
	table_put_int(self->rows, thread->process->pid);
	table_put_int(self->rows, exec.parent_pid);
	table_put_int(self->rows, event->a);
	table_put_text(self->rows, exec.path);
	table_put_list(self->rows, &exec.argv);
	table_put_int(self->rows, exec.is_cut);
	put_command_line(self->rows, &exec);
	exec_free(&exec);
}

static struct table *rows(void *state)
{
	return ((struct execsnoop *)state)->rows;
}

static void report(void *state, struct result *result)
{
	struct execsnoop *self = state;

	vec_push(&result->tables, self->rows);
	self->rows = table_create(&shape);
}

static void release(void *state)
{
	table_destroy(rows(state));
}

const struct analysis execsnoop_analysis = {
	.name = "execsnoop",
	.summary = "each program that is started, or fails to start",
	.description =
		"RET is 0 or a negative errno. An argument list that is cut ends with '...'.",
	.example = "sudo hookline execsnoop\nsudo hookline execsnoop -- make",
	.lacks_flame_graph = true,
	.needs = EVENTS_EXECS,
	.state_bytes = sizeof(struct execsnoop),
	.start = start,
	.observer = {.kinds = {EVENT_EXEC_ARGS}, .on_event = on_exec},
	.rows = rows,
	.report = report,
	.release = release,
};
