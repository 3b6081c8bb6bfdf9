#include "analysis/why/finding.h"

#include <ctype.h>
#include <string.h>

#include "analysis/step_text.h"
#include "analysis/why/next_command.h"
#include "analysis/why/phrases.h"
#include "analysis/why/request_claims.h"
#include "analysis/why/thresholds.h"

enum {
	LINE_COLUMNS = 88,
	TEXT_FRAMES = 6,
	NAMED_THREADS = 3,
	NAMED_TOTALS = 3,
	NAMED_ENDPOINTS = 3,
	LISTED_THREADS = 32
};

void findings_begin(struct why_context *context, struct result *result, bool is_explained)
{
	static const struct column columns[] = {
		{.heading = "", .type = CELL_TEXT},
		{.key = "kind", .type = CELL_TEXT},
		{.key = "cost_ns", .type = CELL_NS},
		{.key = "summary", .type = CELL_TEXT},
		{.heading = "", .type = CELL_LIST},
		{.key = "latency_ns", .type = CELL_NS},
		{.key = "endpoints", .type = CELL_LIST},
		{.heading = "Endpoints", .type = CELL_TEXT},
		{.key = "code", .type = CELL_TABLE},
		{.heading = "Code", .type = CELL_TEXT},
		{.key = "evidence", .heading = "", .type = CELL_TABLE},
		{.key = "advice", .type = CELL_TEXT},
		{.heading = "", .type = CELL_LIST},
		{.key = "command", .type = CELL_TEXT},
		{.heading = "More", .type = CELL_TEXT},
	};
	static const struct table_shape shapes[] = {
		{.key = "findings",
		 .title = "",
		 .layout = LAYOUT_BLOCKS,
		 COLUMNS(columns),
		 .empty = "No cause was found."},
		{.key = "findings",
		 .title = "",
		 .layout = LAYOUT_BLOCKS,
		 COLUMNS(columns),
		 .empty = "Nothing found."},
	};

	context->result = result;
	context->findings = result_add_table(result, &shapes[is_explained]);
	context->withheld = table_create(&shapes[is_explained]);
}

void findings_end(struct why_context *context)
{
	table_sort(context->findings, "cost_ns");
	table_sort(context->findings, "latency_ns");
	table_destroy(context->withheld);
}

static void put_wrapped(struct table *table, const char *label, const char *text)
{
	struct strings lines = {0};

	for (; *text; label = "  ") {
		size_t length = strlen(text);
		size_t room = LINE_COLUMNS - strlen(label);
		const char *space = length > room ? memrchr(text, ' ', room) : NULL;

		length = space ? (size_t)(space - text) : length;
		strings_add(&lines, "%s%.*s", label, (int)length, text);
		text += length + (space != NULL);
	}
	table_put_list(table, &lines);
	strings_free(&lines);
}

void evidence_put_stack(struct table *evidence, const struct stack *stack)
{
	table_put_stack(evidence, stack);
	if (!stack_caller(stack)) {
		table_put_null(evidence);
		return;
	}
	size_t first = max_u64(stack_own_depth(stack), 1) - 1;
	struct stack part = {.frames = stack->frames + first,
			     .depth = min_u64(stack->depth - first, TEXT_FRAMES)};

	/* How a thread was started tells nothing. */
	while (part.depth > 2 &&
	       !stack_caller(&(struct stack){.frames = part.frames + part.depth - 1, .depth = 1}))
		part.depth--;
	table_put_stack(evidence, &part);
}

static int by_cost(const void *left, const void *right)
{
	const struct map_entry *one = left;
	const struct map_entry *other = right;
	int order = ORDER(((const struct charge *)other->value)->total_ns,
			  ((const struct charge *)one->value)->total_ns);

	return order ? order
		     : ORDER(((const struct thread_totals *)key_pointer(one))->row.tid,
			     ((const struct thread_totals *)key_pointer(other))->row.tid);
}

/* Also describes the first few in names. */
static void put_threads(struct table *evidence, const struct cost *cost, struct bytes *names)
{
	static const struct column columns[] = {
		THREAD_COLUMNS, {.key = "cost_ns", .heading = "COST", .type = CELL_NS}};
	static const struct table_shape shape = {
		.key = "threads", .title = "", .layout = LAYOUT_GRID, COLUMNS(columns)};
	struct table *table = table_put_table(evidence, &shape);
	VEC(struct map_entry) entries = {0};

	map_for_each(entry, &cost->by_thread)
		vec_push(&entries, *entry);
	vec_sort(&entries, by_cost);
	for (size_t i = 0; i < min_u64(entries.count, LISTED_THREADS); i++) {
		const struct thread_totals *totals = key_pointer(&entries.items[i]);
		const struct charge *charge = entries.items[i].value;

		table_put_thread(table, &totals->row);
		table_put_int(table, charge->total_ns);
		if (i < NAMED_THREADS)
			bytes_printf(names, "%s%s %u (%s)", i ? ", " : "", totals->row.comm,
				     totals->row.tid, format_duration(charge->total_ns).text);
	}
	if (entries.count > NAMED_THREADS)
		bytes_printf(names, " and %zu more", entries.count - NAMED_THREADS);
	vec_free(&entries);
}

static void put_evidence(const struct why_context *context, struct table *evidence,
			 const struct cost *cost)
{
	uint64_t origin_ns = model_info(context->query->model)->start_ns;
	uint64_t start_ns = max_u64(cost->all.worst_start_ns, origin_ns) - origin_ns;
	uint32_t tid = cost->worst_thread ? cost->worst_thread->row.tid : 0;
	struct bytes names = {0};

	table_put_int(evidence, cost->all.count);
	table_put_int(evidence, start_ns);
	table_put_int(evidence, cost->all.worst_ns);
	table_put_int(evidence, tid);
	put_threads(evidence, cost, &names);
	if (cost->all.worst_ns >= NS_PER_MS)
		table_put_format(evidence, tid ? "%s at %.6f s, in thread %u" : "%s at %.6f s",
				 format_duration(cost->all.worst_ns).text,
				 ratio(start_ns, NS_PER_S), tid);
	else
		table_put_null(evidence);
	if (cost->by_thread.count > 1)
		table_put_text(evidence, (const char *)names.items);
	else
		table_put_null(evidence);
	evidence_put_stack(evidence, stacks_heaviest(&cost->by_stack));
	vec_free(&names);
}

static int by_total(const void *left, const void *right)
{
	return ORDER(*(const uint64_t *)(*(const struct dict_entry *const *)right)->value,
		     *(const uint64_t *)(*(const struct dict_entry *const *)left)->value);
}

static void put_endpoints(struct table *table, const struct request_impact *impact)
{
	VEC(const struct dict_entry *) entries = {0};
	struct strings names = {0};
	struct bytes line = {0};

	vec_for_each(entry, &impact->endpoints.entries)
		if (*(const uint64_t *)(*entry)->value >= impact->latency_ns / BEARER_RARITY &&
		    *(*entry)->key)
			vec_push(&entries, *entry);
	vec_sort(&entries, by_total);
	vec_for_each(entry, &entries) {
		if (names.count < NAMED_ENDPOINTS)
			bytes_printf(&line, "%s%s", names.count ? ", " : "",
				     name_text((*entry)->key).text);
		strings_add(&names, "%s", (*entry)->key);
	}
	if (names.count > NAMED_ENDPOINTS)
		bytes_printf(&line, " and %zu more", names.count - NAMED_ENDPOINTS);
	table_put_int(table, impact->latency_ns);
	table_take_list(table, &names);
	if (line.count)
		table_put_text(table, (const char *)line.items);
	else
		table_put_null(table);
	vec_free(&line);
	vec_free(&entries);
}

static void put_code(struct table *table, const struct stack *stack)
{
	static const struct column columns[] = {
		{.key = "function", .type = CELL_TEXT},
		{.key = "file", .type = CELL_TEXT},
		{.key = "line", .type = CELL_ID},
	};
	static const struct table_shape shape = {
		.key = "code", .layout = LAYOUT_FIELDS, COLUMNS(columns)};
	const struct frame *frame =
		stack_caller(stack) ? &stack->frames[stack_own_depth(stack)] : NULL;

	if (!frame || !*stack_where(stack).text) {
		table_put_null(table);
		table_put_null(table);
		return;
	}
	struct table *code = table_put_table(table, &shape);

	table_put_text(code, frame->function);
	table_put_text(code, frame->file);
	table_put_int(code, frame->line);
	if (*frame->file && frame->line)
		table_put_format(table, "%s, at %s:%u", frame->function, frame->file, frame->line);
	else
		table_put_null(table);
}

struct table *finding_add(struct why_context *context, const struct finding *finding)
{
	const struct cost *cost = finding->cost;
	struct request_impact found = {0};
	const struct request_impact *impact = finding->impact ? finding->impact : &found;
	bool is_shown =
		finding->impact || request_causes_claim(context->request_causes, finding, &found);
	struct table *table = is_shown ? context->findings : context->withheld;
	char *command = next_command(context->query, context->result, finding->tool);

	*finding->summary = (char)toupper((unsigned char)*finding->summary);
	if (impact->endpoints.entries.count)
		table_put_format(table, "== %s: %s added to requests ==", finding->kind,
				 format_duration(impact->latency_ns).text);
	else
		table_put_format(table, "== %s: %s ==", finding->kind,
				 format_duration(cost->all.total_ns).text);
	table_put_text(table, finding->kind);
	table_put_int(table, cost->all.total_ns);
	table_put_text(table, finding->summary);
	put_wrapped(table, "", finding->summary);
	put_endpoints(table, impact);
	put_code(table, finding->code ?: stacks_heaviest(&cost->by_stack));
	dict_free(&found.endpoints, NULL);
	struct table *evidence = table_put_table(table, finding->evidence);

	put_evidence(context, evidence, cost);
	table_put_text(table, finding->advice);
	put_wrapped(table, "Advice: ", finding->advice);
	table_put_text(table, command);
	table_put_text(table, command);
	map_for_each(entry, &cost->by_thread)
		((struct thread_totals *)key_pointer(entry))->explained_ns +=
			((const struct charge *)entry->value)->cpu_ns;
	free(command);
	free(finding->summary);
	return evidence;
}

void evidence_put_totals(struct table *evidence, const struct dict *totals)
{
	static const struct column columns[] = {
		{.key = "name", .heading = "NAME", .type = CELL_TEXT},
		{.key = "total_ns", .heading = "TOTAL", .type = CELL_NS}};
	static const struct table_shape shape = {
		.key = "totals", .title = "", .layout = LAYOUT_GRID, COLUMNS(columns)};
	struct bytes line = {0};
	struct table *table = table_put_table(evidence, &shape);

	vec_for_each(entry, &totals->entries) {
		table_put_text(table, (*entry)->key);
		table_put_int(table, *(const uint64_t *)(*entry)->value);
	}
	table_sort(table, "total_ns");
	for (size_t row = 0; row < min_u64(table_rows(table), NAMED_TOTALS); row++)
		bytes_printf(&line, "%s%s (%s)", row ? ", " : "", table_row(table, row)[0].text,
			     format_duration((uint64_t)table_row(table, row)[1].integer).text);
	if (table_rows(table) > NAMED_TOTALS)
		bytes_printf(&line, " and %zu more", table_rows(table) - NAMED_TOTALS);
	if (line.count)
		table_put_text(evidence, (const char *)line.items);
	else
		table_put_null(evidence);
	vec_free(&line);
}
