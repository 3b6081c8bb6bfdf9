/* What ran while selected threads waited for a CPU. rows.h declares it. */
#include <string.h>

#include "analysis/rows.h"

struct rival {
	uint32_t pid;
	char comm[COMM_BYTES];
};

void rivals_add(struct rivals *rivals, const struct slice *slice)
{
	struct rival rival = {.pid = slice->who.pid};

	if (slice->is_idle) {
		rivals->idle_ns += slice->delayed_ns;
	} else if (slice->delayed_ns) {
		memcpy(rival.comm, slice->who.comm, COMM_BYTES);
		*(uint64_t *)dict_ensure(&rivals->by_name, &rival, sizeof(rival), sizeof(uint64_t))
			 ->value += slice->delayed_ns;
	}
}

void rivals_report(const struct rivals *rivals, struct result *result)
{
	static const struct column columns[] = {
		{.key = "pid", .heading = "PID", .type = CELL_ID},
		{.key = "comm", .heading = "COMM", .type = CELL_TEXT},
		{.key = "delayed_ns", .heading = "WAITING CAUSED", .type = CELL_NS},
	};
	static const struct table_shape shape = {.key = "ran_instead",
						 .title = "What ran instead",
						 .layout = LAYOUT_GRID,
						 COLUMNS(columns),
						 .text_rows = 8};
	static const struct column idle_columns[] = {
		{.key = "idle_wait_ns",
		 .heading = "Waiting for an idle CPU to wake up",
		 .type = CELL_NS}};
	static const struct table_shape idle_shape = {
		.key = "", .title = "", .layout = LAYOUT_FIELDS, COLUMNS(idle_columns)};
	struct table *table = result_add_table(result, &shape);

	vec_for_each(entry, &rivals->by_name.entries) {
		const struct rival *rival = (const struct rival *)(*entry)->key;

		table_put_int(table, rival->pid);
		table_put_text(table, *rival->comm ? rival->comm : "(untraced)");
		table_put_int(table, *(const uint64_t *)(*entry)->value);
	}
	table_sort(table, "delayed_ns");
	table_put_int(result_add_table(result, &idle_shape), rivals->idle_ns);
}

void rivals_free(struct rivals *rivals)
{
	dict_free(&rivals->by_name, NULL);
}
