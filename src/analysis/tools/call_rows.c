#include "analysis/tools/call_rows.h"

#include <string.h>

#include "analysis/tools/decode/printer.h"
#include "trace/calls/choice.h"
#include "trace/exec.h"
#include "trace/syscalls.h"

enum { MAX_ERRNO = 4095 };

static const struct column columns[] = {
	{.key = "time_ns", .heading = "TIME", .type = CELL_TIME, .width = 10},
	{.key = "pid", .type = CELL_ID},
	{.key = "tid", .heading = "TID", .type = CELL_ID, .width = 7},
	{.key = "comm", .heading = "COMM", .type = CELL_TEXT, .width = 15},
	{.key = "duration_ns", .heading = "DURATION", .type = CELL_NS, .width = 8},
	{.key = "name", .type = CELL_TEXT},
	{.key = "args", .type = CELL_LIST},
	{.key = "result", .type = CELL_ID},
	{.key = "error", .type = CELL_TEXT},
	{.key = "state", .type = CELL_TEXT},
	{.key = "text", .heading = "CALL", .type = CELL_TEXT},
};

static const struct table_shape shape = {
	.key = "calls", .title = "", .layout = LAYOUT_GRID, COLUMNS(columns)};

void call_rows_init(struct call_rows *rows, const struct trace_info *info, size_t string_limit)
{
	rows->table = table_create(&shape);
	rows->info = info;
	rows->string_limit = string_limit ? string_limit : USUAL_STRING_BYTES;
}

void call_rows_free(struct call_rows *rows)
{
	if (rows->table)
		table_destroy(rows->table);
	vec_free(&rows->text);
}

const struct call_kind *call_rows_kind(struct call_rows *rows, unsigned id)
{
	struct call_kind *kind = &rows->kinds[id];

	if (kind->forms)
		return kind;
	unsigned traits = syscall_class_of(rows->info->architecture, id).traits;

	kind->forms = call_forms_of(rows->info->architecture, id);
	kind->name = syscall_label(rows->info->architecture, id);
	kind->never_returns = traits & SYSCALL_ENDS_THREAD;
	kind->forks = traits & SYSCALL_FORKS;
	return kind;
}

bool call_has_failed(int64_t result)
{
	return result < 0 && result >= -MAX_ERRNO && !syscall_is_restart(result);
}

static struct recorded_call recall(struct call_rows *rows, const struct open_syscall *call)
{
	struct recorded_call recorded = {
		.form = call_form_select(call_rows_kind(rows, call->id)->forms, call->args),
		.abi = call_abi_of(rows->info->architecture, call->id),
		.at_entry = {.data = call->pieces.items, .size_bytes = call->pieces.count},
		.string_limit = rows->string_limit,
	};

	memcpy(recorded.args, call->args, sizeof(recorded.args));
	return recorded;
}

/* Adds them to the text and to the list. Returns false if it had to stop short. */
static bool put_arguments(struct printer *printer, const struct open_syscall *call,
			  struct strings *list)
{
	const struct arg_type *const *types = printer->call->form->args;
	struct bytes *text = printer->text;

	for (size_t i = 0; i < CALL_ARGS && types[i]; i++) {
		if (types[i]->kind == ARG_UNUSED)
			continue;
		put_text(printer, i ? ", " : "");
		size_t start = text->count;

		if (!call->has_entry && (i || !call->has_fd || types[0]->kind != ARG_FD)) {
			put_text(printer, "...");
			break;
		}
		if (!decode_argument(text, printer->call, i))
			return false;
		vec_push(list, mem_copy(text->items + start, text->count - start));
	}
	return true;
}

/* Puts the cells up to the arguments, and begins the text. */
static bool begin_row(struct call_rows *rows, const struct open_syscall *call,
		      struct printer *printer, const struct event *exit)
{
	struct table *table = rows->table;
	const char *name = call_rows_kind(rows, call->id)->name.text;
	struct strings list = {0};

	table_put_int(table, call->start_ns - rows->info->start_ns);
	table_put_int(table, call->thread->process->pid);
	table_put_int(table, call->thread->tid);
	table_put_text(table, call->thread->comm);
	if (exit && call->has_entry)
		table_put_int(table, exit->time_ns - call->start_ns);
	else
		table_put_null(table);
	table_put_text(table, name);
	rows->text.count = 0;
	put_text(printer, exit && call->is_split ? "<... resumed> " : "");
	put_text(printer, name);
	put_text(printer, "(");
	bool is_whole = put_arguments(printer, call, &list);

	table_take_list(table, &list);
	return is_whole;
}

static void end_row(struct call_rows *rows, const int64_t *result, const char *error,
		    const char *state)
{
	if (result)
		table_put_int(rows->table, *result);
	else
		table_put_null(rows->table);
	if (error)
		table_put_text(rows->table, error);
	else
		table_put_null(rows->table);
	table_put_text(rows->table, state);
	table_put_text(rows->table, (const char *)rows->text.items);
}

void call_rows_add_unfinished(struct call_rows *rows, const struct open_syscall *call)
{
	struct recorded_call recorded = recall(rows, call);
	struct printer printer = {.text = &rows->text, .call = &recorded};
	bool is_whole = begin_row(rows, call, &printer, NULL);

	put_text(&printer,
		 is_whole && recorded.form->args[0] ? " <unfinished ...>" : "<unfinished ...>");
	end_row(rows, NULL, NULL, "unfinished");
}

void call_rows_add_finished(struct call_rows *rows, const struct open_syscall *call,
			    const struct event *exit)
{
	struct recorded_call recorded = recall(rows, call);
	struct printer printer = {.text = &rows->text, .call = &recorded};
	const char *error = NULL;

	if (exit) {
		recorded.has_returned = true;
		recorded.result = (int64_t)exit->a;
		recorded.at_exit = (struct pieces){
			.data = (const uint8_t *)exit->payload + sizeof(struct exit_record),
			.size_bytes = exit->payload_bytes - sizeof(struct exit_record)};
	}
	bool has_result = exit && !syscall_is_restart(recorded.result);

	begin_row(rows, call, &printer, exit);
	put_text(&printer, ") = ");
	if (!has_result) {
		put_text(&printer, exit ? "? (interrupted)" : "?");
	} else if (call_has_failed(recorded.result)) {
		int code = (int)-recorded.result;

		error = strerrorname_np(code) ? strerrorname_np(code) : "EUNKNOWN";
		put_text(&printer, "-1 ");
		put_text(&printer, error);
		put_text(&printer, " (");
		put_text(&printer, strerror(code));
		put_text(&printer, ")");
	} else if (call->has_entry) {
		decode_result(&rows->text, &recorded);
	} else {
		put_signed(&printer, recorded.result);
	}
	end_row(rows, has_result ? &recorded.result : NULL, error,
		call->is_split ? "resumed" : "done");
}

static void add_string_if_missing(struct call_rows *rows, struct open_syscall *call,
				  uint64_t address, const char *text)
{
	struct recorded_call recorded = recall(rows, call);
	size_t size_bytes = strlen(text) + 1;
	uint64_t header = PIECE_HEADER(PIECE_STRING, size_bytes, address);

	if (find_piece(&(struct printer){.call = &recorded}, PIECE_STRING, address).data)
		return;
	bytes_add(&call->pieces, &header, sizeof(header));
	bytes_add(&call->pieces, text, size_bytes);
	bytes_add(&call->pieces, &(uint64_t){0}, PIECE_PADDED(size_bytes) - size_bytes);
}

void call_rows_complete_exec(struct call_rows *rows, struct open_syscall *call,
			     const struct event *event)
{
	struct exec exec;

	if (!call->has_entry || !exec_parse(&exec, event))
		return;
	size_t path_index = strcmp(call_rows_kind(rows, call->id)->name.text, "execveat") == 0;

	add_string_if_missing(rows, call, call->args[path_index], exec.path);
	for (size_t i = 0; i < exec.argv.count; i++) {
		struct recorded_call recorded = recall(rows, call);
		size_t word = recorded.abi.word_bytes;
		const uint8_t *list = find_memory(&(struct printer){.call = &recorded},
						  call->args[path_index + 1], (i + 1) * word);

		if (list)
			add_string_if_missing(rows, call, load_number(list + i * word, word),
					      exec.argv.items[i]);
	}
	exec_free(&exec);
}
