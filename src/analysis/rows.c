#include "analysis/rows.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

void hidden_report(const struct hidden *hidden, const struct query *query, const char *what,
		   struct result *result)
{
	static const struct column columns[] = {
		{.key = "min_ns", .type = CELL_NS},
		{.key = "count", .type = CELL_COUNT},
		{.key = "total_ns", .type = CELL_NS},
		{.heading = "", .type = CELL_TEXT},
	};
	static const struct table_shape shown = {
		.key = "hidden", .title = "", .layout = LAYOUT_FIELDS, COLUMNS(columns)};
	static const struct table_shape silent = {
		.key = "hidden", .layout = LAYOUT_FIELDS, COLUMNS(columns)};
	struct table *table = result_add_table(result, hidden->count ? &shown : &silent);

	table_put_int(table, query->min_ns);
	table_put_int(table, hidden->count);
	table_put_int(table, hidden->total_ns);
	table_put_format(table, "Not shown: %s %s under %s, %s in all (--min 0 shows them).",
			 format_count(hidden->count).text, what,
			 format_duration(query->min_ns).text,
			 format_duration(hidden->total_ns).text);
}

void latency_report(const struct hist *latency, uint64_t cut, struct result *result)
{
	static const struct column columns[] = {
		{.key = "latency", .heading = "", .type = CELL_HIST, .fold = FOLD_WEIGHT},
		{.key = "cut", .type = CELL_COUNT},
		{.heading = "", .type = CELL_TEXT},
	};
	static const struct table_shape shape = {
		.key = "", .title = "", .layout = LAYOUT_FIELDS, COLUMNS(columns)};
	struct table *table = result_add_table(result, &shape);

	table_put_hist(table, latency);
	table_put_int(table, cut);
	if (cut)
		table_put_format(table,
				 "%s cut by the window's edge or a loss: the part inside counts",
				 format_count(cut).text);
	else
		table_put_null(table);
}

static void identify(struct thread_row *row, const struct thread *thread)
{
	row->pid = thread->process->pid;
	row->tid = thread->tid;
	row->inner_pid = thread->process->inner_pid;
	row->inner_tid = thread->inner_tid;
	row->cgroup_id = thread->cgroup_id;
	row->serial = thread->serial;
	row->process_serial = thread->process->serial;
	row->was_selected = thread->was_selected;
	memcpy(row->comm, thread->comm, COMM_BYTES);
	memcpy(row->process_comm, thread->process->comm, COMM_BYTES);
}

void *thread_rows_add(struct thread_rows *rows, const struct thread *thread, size_t row_bytes)
{
	struct thread_row *row = mem_alloc(row_bytes);

	*vec_slot(&rows->live, thread->index) = row;
	vec_push(&rows->all, row);
	return row;
}

void thread_rows_end(struct thread_rows *rows, const struct thread *thread)
{
	struct thread_row **slot = vec_slot(&rows->live, thread->index);

	if (*slot)
		identify(*slot, thread);
	*slot = NULL;
}

void thread_rows_refresh(struct thread_rows *rows, const struct model *model)
{
	for (size_t index = 0; index < rows->live.count; index++)
		if (rows->live.items[index])
			identify(rows->live.items[index], model_thread_at(model, index));
}

void thread_rows_merge(struct thread_rows *rows, struct thread_rows *earlier,
		       const struct seam *seam, void (*add)(void *state, void *row, void *earlier),
		       void *state)
{
	struct map unmerged = {0};

	vec_for_each(row, &rows->all)
		map_put(&unmerged, (*row)->serial, *row);
	vec_for_each(slot, &earlier->all) {
		struct thread_row *row = *slot;

		row->serial = seam_serial(seam, row->serial);
		row->process_serial = seam_serial(seam, row->process_serial);
		struct thread_row *later = map_remove(&unmerged, row->serial);

		if (!later)
			continue;
		add(state, later, row);
		free(row);
		*slot = later;
	}
	vec_for_each(row, &rows->all)
		if (map_get(&unmerged, (*row)->serial))
			vec_push(&earlier->all, *row);
	vec_free(&rows->all);
	vec_free(&rows->live);
	*rows = *earlier;
	*earlier = (struct thread_rows){0};
	map_free(&unmerged, NULL);
}

void thread_rows_free(struct thread_rows *rows, void (*release)(void *))
{
	vec_for_each(row, &rows->all) {
		if (release)
			release(*row);
		free(*row);
	}
	vec_free(&rows->all);
	vec_free(&rows->live);
}

void table_put_thread(struct table *table, const struct thread_row *row)
{
	table_put_int(table, row->pid);
	table_put_int(table, row->tid);
	table_put_text(table, row->comm);
}

struct label thread_pool_name(const char *comm)
{
	struct label name = {0};
	size_t length = strnlen(comm, COMM_BYTES);
	size_t stem = length;

	while (stem && isdigit((unsigned char)comm[stem - 1]))
		stem--;
	/* "python3" is no pool. */
	if (!stem || stem == length || !strchr("-_/#: ", comm[stem - 1]))
		stem = length;
	snprintf(name.text, sizeof(name.text), "%.*s%s", (int)stem, comm, stem < length ? "*" : "");
	return name;
}
