#include "view/legend.h"

#include <string.h>

#include "trace/syscalls.h"

struct party {
	int32_t context;
	int32_t thread;
	int32_t stacks; /* or -1 */
	uint32_t tid;
	char comm[COMM_BYTES];
};

uint32_t legend_add_kind(struct legend *legend, union kind kind)
{
	vec_push(&legend->kind_list, kind);
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): the map holds the number itself. */
	map_put(&legend->kinds, kind.key, (void *)legend->kind_list.count);
	return legend->kind_list.count;
}

uint32_t legend_stacks(struct legend *legend, struct stacks stacks)
{
	return dict_ensure(&legend->stacks, &stacks, sizeof(stacks), 0)->index;
}

uint32_t legend_party(struct legend *legend, const struct waker *waker, int32_t thread)
{
	struct party party = {
		.context = waker->context, .thread = thread, .stacks = -1, .tid = waker->who.tid};

	if (waker->stack)
		party.stacks =
			(int32_t)legend_stacks(legend, (struct stacks){.user = waker->stack});
	memcpy(party.comm, waker->who.comm, COMM_BYTES);
	return dict_ensure(&legend->parties, &party, sizeof(party), 0)->index;
}

uint32_t legend_name(struct legend *legend, const char *name)
{
	return dict_ensure(&legend->names, name, strlen(name), 0)->index;
}

static void put_kind(struct table *table, union kind kind, const struct model *model)
{
	enum architecture architecture = model_info(model)->architecture;

	if (kind.state < STATES)
		table_put_text(table, state_names[kind.state]);
	else
		table_put_text(table, kind.state == STATE_THREAD ? "thread" : "mark");
	if (kind.state == STATE_BLOCKED)
		table_put_text(table, reason_names[kind.reason]);
	else
		table_put_text(table, kind.reason ? "throttled" : "");
	table_put_text(table, kind.syscall == NO_SYSCALL
				      ? ""
				      : syscall_label(architecture, kind.syscall).text);
	table_put_text(table,
		       kind.state == STATE_IRQ ? model_irq_name(model, kind.subject).text : "");
	table_put_int(table, kind.subject);
}

static void report_kinds(const struct legend *legend, struct span_track_set *tracks,
			 const struct model *model, struct result *result)
{
	static const struct column columns[] = {
		{.key = "state", .type = CELL_TEXT},   {.key = "reason", .type = CELL_TEXT},
		{.key = "syscall", .type = CELL_TEXT}, {.key = "irq", .type = CELL_TEXT},
		{.key = "subject", .type = CELL_ID},   {.key = "total_ns", .type = CELL_NS},
		{.key = "count", .type = CELL_COUNT},
	};
	static const struct table_shape shape = {
		.key = "kinds", .layout = LAYOUT_GRID, COLUMNS(columns)};
	struct table *table = result_add_table(result, &shape);

	for (size_t i = 0; i < legend->kind_list.count; i++) {
		const struct kind_share *total = vec_slot(&tracks->totals, i + 1);

		put_kind(table, legend->kind_list.items[i], model);
		table_put_int(table, total->total_ns);
		table_put_int(table, total->count);
	}
}

static void report_parties(const struct legend *legend, struct result *result)
{
	static const struct column columns[] = {
		{.key = "context", .type = CELL_TEXT}, {.key = "thread", .type = CELL_ID},
		{.key = "stack", .type = CELL_ID},     {.key = "tid", .type = CELL_ID},
		{.key = "comm", .type = CELL_TEXT},
	};
	static const struct table_shape shape = {
		.key = "parties", .layout = LAYOUT_GRID, COLUMNS(columns)};
	struct table *table = result_add_table(result, &shape);

	vec_for_each(entry, &legend->parties.entries) {
		const struct party *party = (const void *)(*entry)->key;

		table_put_text(table, waker_names[party->context]);
		table_put_int(table, party->thread);
		table_put_int(table, party->stacks);
		table_put_int(table, party->tid);
		table_put_text(table, party->comm);
	}
}

void legend_report(const struct legend *legend, struct span_track_set *tracks,
		   const struct model *model, struct result *result)
{
	static const struct column columns[] = {{.key = "names", .type = CELL_LIST}};
	static const struct table_shape shape = {
		.key = "", .layout = LAYOUT_FIELDS, COLUMNS(columns)};
	struct strings names = {0};

	report_kinds(legend, tracks, model, result);
	report_parties(legend, result);
	vec_for_each(entry, &legend->names.entries)
		strings_add(&names, "%s", (*entry)->key);
	table_put_list(result_add_table(result, &shape), &names);
	strings_free(&names);
}

static void put_places(struct table *table, const struct stack *stack)
{
	struct strings places = {0};

	for (size_t i = 0; stack && i < stack->depth; i++) {
		const struct frame *frame = &stack->frames[i];

		if (frame->line)
			strings_add(&places, "%s:%u", frame->file, frame->line);
		else
			strings_add(&places, "%s", frame->object);
	}
	table_put_list(table, &places);
	strings_free(&places);
}

void legend_report_stacks(const struct legend *legend, struct result *result)
{
	static const struct column columns[] = {
		{.key = "kernel", .type = CELL_STACK},
		{.key = "user", .type = CELL_STACK},
		{.key = "places", .type = CELL_LIST},
		{.key = "own", .type = CELL_ID},
	};
	static const struct table_shape shape = {
		.key = "stacks", .layout = LAYOUT_GRID, COLUMNS(columns)};
	struct table *table = result_add_table(result, &shape);

	vec_for_each(entry, &legend->stacks.entries) {
		const struct stacks *stacks = (const void *)(*entry)->key;

		table_put_stack(table, stacks->kernel);
		table_put_stack(table, stacks->user);
		put_places(table, stacks->user);
		table_put_int(table, stack_caller(stacks->user)
					     ? (int64_t)stack_own_depth(stacks->user)
					     : -1);
	}
}

void legend_free(struct legend *legend)
{
	map_free(&legend->kinds, NULL);
	vec_free(&legend->kind_list);
	dict_free(&legend->parties, NULL);
	dict_free(&legend->stacks, NULL);
	dict_free(&legend->names, NULL);
}
