#include "view/top_rows.h"

#include <string.h>

#include "analysis/step_text.h"
#include "base/units.h"

/* Long enough to read one that lasted for a single interval. */
#define FINDING_SHOWN_NS (10 * NS_PER_S)

#define ROW_FORMAT "%7s %7s %8s %8s %8s  %-18s %s"

const char *const top_headings[TOP_SECTIONS] = {
	[TOP_FINDINGS] = "    AGO  FINDING",
	[TOP_ENDPOINTS] = "  REQ/S   ERR/S      P50      P99      MAX  SERVICE            ENDPOINT",
	[TOP_THREADS] = "PID/TID     CPU   KERNEL     RUNQ     DISK  NAME               BLOCKED IN",
};

static const struct cell *cell_at(const struct table *table, size_t row, const char *key)
{
	return &table_row(table, row)[table_column(table, key)];
}

static uint64_t number_at(const struct table *table, size_t row, const char *key)
{
	const struct cell *cell = cell_at(table, row, key);

	return cell->is_null ? 0 : cell->integer;
}

static void free_row(struct top_row *row)
{
	free(row->key);
	free(row->text);
	free(row->title);
	vec_free(&row->filter.tids);
	strings_free(&row->filter.services);
	strings_free(&row->filter.endpoints);
	document_free(&row->finding);
}

static void clear(struct top_row_list *list)
{
	vec_for_each(row, list)
		free_row(row);
	list->count = 0;
}

/* A process or a thread in one of report's tables. */
struct account_place {
	const struct table *table;
	size_t row;
	uint64_t busy_ns; /* on a CPU, or held up by the machine */
};

struct account_places {
	struct account_place *items;
	size_t count;
	size_t capacity;
};

static int by_busy_time(const void *left, const void *right)
{
	const struct account_place *one = left, *other = right;

	return ORDER(other->busy_ns, one->busy_ns) ?: ORDER(one->row, other->row);
}

static struct account_places rank_accounts(const struct table *table)
{
	static const char *const parts[] = {"cpu_ns", "time_ns.runqueue", "blocked_ns.disk",
					    "blocked_ns.kernel_lock"};
	struct account_places places = {0};

	for (size_t row = 0; row < table_rows(table); row++) {
		vec_push(&places, (struct account_place){.table = table, .row = row});
		for (size_t i = 0; i < ARRAY_COUNT(parts); i++)
			vec_last(&places)->busy_ns += number_at(table, row, parts[i]);
	}
	vec_sort(&places, by_busy_time);
	return places;
}

static struct label percent_at(const struct account_place *place, const char *key,
			       uint64_t window_ns)
{
	struct label label;

	snprintf(label.text, sizeof(label.text), "%.1f%%",
		 100 * ratio(number_at(place->table, place->row, key), window_ns));
	return label;
}

/* Only text has this column, so it has no key. */
static const char *reasons_at(const struct account_place *place)
{
	const struct table_shape *shape = place->table->shape;

	for (size_t i = 0; i < shape->column_count; i++)
		if (shape->columns[i].heading && !strcmp(shape->columns[i].heading, "BLOCKED IN"))
			return table_row(place->table, place->row)[i].text;
	return "";
}

static void add_account(struct top_row_list *list, const struct account_place *place,
			uint32_t thread_rank, uint64_t window_ns)
{
	const char *id_key = thread_rank ? "tid" : "pid";
	char *id = mem_printf("%u", (unsigned)number_at(place->table, place->row, id_key));
	const char *comm = cell_at(place->table, place->row, "comm")->text;
	char *name = mem_printf("%s%s", thread_rank ? "  " : "", comm);

	vec_push(list, (struct top_row){
			       .key = mem_printf("%s %s", id_key, id),
			       .title = mem_printf("%s (%s %s)", comm, id_key, id),
			       .text = mem_printf(
				       ROW_FORMAT, id, percent_at(place, "cpu_ns", window_ns).text,
				       percent_at(place, "time_ns.syscall", window_ns).text,
				       percent_at(place, "time_ns.runqueue", window_ns).text,
				       percent_at(place, "blocked_ns.disk", window_ns).text, name,
				       reasons_at(place)),
			       .thread_rank = thread_rank});
	free(id);
	free(name);
}

static void add_process(struct top_row_list *list, const struct account_place *process,
			const struct account_places *threads, uint64_t window_ns)
{
	size_t own = list->count;

	add_account(list, process, 0, window_ns);
	list->items[own].filter.pid = number_at(process->table, process->row, "pid");
	if (threads->count == 1)
		return;
	vec_for_each(thread, threads) {
		add_account(list, thread, list->count - own, window_ns);
		vec_push(&vec_last(list)->filter.tids,
			 number_at(thread->table, thread->row, "tid"));
	}
}

static void free_places(void *places)
{
	vec_free((struct account_places *)places);
	free(places);
}

static void update_threads(struct top_row_list *list, const struct result *report)
{
	struct account_places processes = rank_accounts(result_table(report, "processes"));
	struct account_places threads = rank_accounts(result_table(report, "threads"));
	struct map by_pid = {0};

	clear(list);
	vec_for_each(thread, &threads) {
		struct account_places *own = map_ensure(
			&by_pid, number_at(thread->table, thread->row, "pid"), sizeof(*own));

		vec_push(own, *thread);
	}
	vec_for_each(process, &processes)
		add_process(list, process,
			    map_ensure(&by_pid, number_at(process->table, process->row, "pid"),
				       sizeof(threads)),
			    report->window_ns);
	map_free(&by_pid, free_places);
	vec_free(&processes);
	vec_free(&threads);
}

static char *summarise(const struct result *report)
{
	const struct table *total = result_table(report, "total");

	return mem_printf("%s threads: %.2f on a CPU, %.2f waiting for one, %.2f for a disk",
			  format_count(number_at(total, 0, "threads")).text,
			  ratio(number_at(total, 0, "cpu_ns"), report->window_ns),
			  ratio(number_at(total, 0, "time_ns.runqueue"), report->window_ns),
			  ratio(number_at(total, 0, "blocked_ns.disk"), report->window_ns));
}

static struct label format_rate(uint64_t count, uint64_t window_ns)
{
	double rate = ratio(count, window_ns) * NS_PER_S;
	struct label label = format_count((uint64_t)(rate + 0.5));

	if (count && rate < 10)
		snprintf(label.text, sizeof(label.text), "%.1f", rate);
	return label;
}

/* Filters take globs, and a statement's `*` and `?` must match only themselves. */
static void add_literal(struct strings *globs, const char *text)
{
	struct bytes glob = {0};

	bytes_printf(&glob, "%s", "");
	for (; *text; text++)
		bytes_printf(&glob, "%s%c", strchr("*?[\\", *text) ? "\\" : "", *text);
	strings_add(globs, "%s", glob.items);
	vec_free(&glob);
}

static void update_endpoints(struct top_row_list *list, const struct result *requests)
{
	const struct table *table = result_table(requests, "endpoints");

	clear(list);
	for (size_t row = 0; row < table_rows(table); row++) {
		struct service service = {.name = cell_at(table, row, "service")->text,
					  .address = cell_at(table, row, "address")->text};
		const char *name = cell_at(table, row, "name")->text;
		const struct hist *latency = cell_at(table, row, "latency")->hist;
		char rate[sizeof(struct label) + 1];

		snprintf(rate, sizeof(rate), "%s%s",
			 number_at(table, row, "followed") < latency->count ? "~" : "",
			 format_rate(latency->count, requests->window_ns).text);
		vec_push(list,
			 (struct top_row){
				 .key = mem_printf("endpoint %s %s %s", service.name,
						   service.address, name),
				 .title = mem_printf("%s in %s", name, service_text(&service).text),
				 .text = mem_printf(
					 ROW_FORMAT, rate,
					 format_rate(number_at(table, row, "errors"),
						     requests->window_ns)
						 .text,
					 format_duration(hist_percentile(latency, 50)).text,
					 format_duration(hist_percentile(latency, 99)).text,
					 format_duration(latency->max).text,
					 service_text(&service).text, name)});
		add_literal(&vec_last(list)->filter.services,
			    *service.address ? service.address : service.name);
		add_literal(&vec_last(list)->filter.endpoints, name);
	}
}

static struct document describe_finding(const struct result *why, const struct table *findings,
					size_t row)
{
	struct table one = *findings;
	struct table *tables[] = {&one};
	struct result alone = *why;
	struct document document = {0};

	one.cells.count = one.shape->column_count;
	one.cells.items += row * one.cells.count;
	alone.tables.items = tables;
	alone.tables.count = 1;
	document_add_result(&document, &alone);
	return document;
}

static bool has_key(const struct top_row_list *list, const char *key)
{
	vec_for_each(row, list)
		if (strcmp(row->key, key) == 0)
			return true;
	return false;
}

/* A finding takes the place of an earlier one of its kind and rank. */
static void update_findings(struct top_row_list *list, const struct result *why, uint64_t now_ns)
{
	const struct table *table = result_table(why, "findings");
	struct top_row_list fresh = {0};

	for (size_t row = 0; row < table_rows(table); row++) {
		const char *kind = cell_at(table, row, "kind")->text;
		size_t rank = 0;

		for (size_t earlier = 0; earlier < row; earlier++)
			rank += strcmp(cell_at(table, earlier, "kind")->text, kind) == 0;
		vec_push(&fresh,
			 (struct top_row){.key = mem_printf("finding %s %zu", kind, rank),
					  .text = mem_printf("%s: %s", kind,
							     cell_at(table, row, "summary")->text),
					  .finding = describe_finding(why, table, row),
					  .seen_ns = now_ns});
	}
	vec_for_each(row, list) {
		if (now_ns - row->seen_ns < FINDING_SHOWN_NS && !has_key(&fresh, row->key))
			vec_push(&fresh, *row);
		else
			free_row(row);
	}
	vec_free(list);
	*list = fresh;
}

void top_rows_update(struct top_rows *rows, const struct result *result)
{
	rows->now_ns = result->start_ns + result->window_ns;
	if (strcmp(result->tool, "why") == 0) {
		update_findings(&rows->sections[TOP_FINDINGS], result, rows->now_ns);
	} else if (strcmp(result->tool, "requests") == 0) {
		update_endpoints(&rows->sections[TOP_ENDPOINTS], result);
	} else {
		update_threads(&rows->sections[TOP_THREADS], result);
		free(rows->summary);
		rows->summary = summarise(result);
		rows->lost_events += result->lost_events;
	}
}

void top_rows_free(struct top_rows *rows)
{
	for (int section = 0; section < TOP_SECTIONS; section++) {
		clear(&rows->sections[section]);
		vec_free(&rows->sections[section]);
	}
	free(rows->summary);
}
