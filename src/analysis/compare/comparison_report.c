/* A comparison as tables: "changes" for programs, and one table a section for people. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "analysis/compare/comparison.h"
#include "base/units.h"

enum { SHOWN_FRAMES = 4, SHOWN_DOUBTFUL = 4 };

/* Figures of mixed units are text, so they are aligned here. */
#define FIGURE "%10s"

static const struct column text_columns[] = {
	{.heading = "    BEFORE", .type = CELL_TEXT}, {.heading = "     AFTER", .type = CELL_TEXT},
	{.heading = "    CHANGE", .type = CELL_TEXT}, {.heading = "     NOISE", .type = CELL_TEXT},
	{.heading = "", .type = CELL_TEXT},	      {.heading = "", .type = CELL_TEXT},
};

#define TEXT_SHAPE(text)                                                                           \
	{                                                                                          \
		.title = (text), .layout = LAYOUT_GRID, COLUMNS(text_columns), .text_rows = 8      \
	}
#define SECTION(name, text)                                                                        \
	{                                                                                          \
		.prefix = (name), .shapes = {                                                      \
			[PER_SECOND] = TEXT_SHAPE(text " per second"),                             \
			[PER_RUN] = TEXT_SHAPE(text " per run"),                                   \
			[PER_REQUEST] = TEXT_SHAPE(text " per request")                            \
		}                                                                                  \
	}

static const struct {
	const char *prefix;
	struct table_shape shapes[BASES];
} sections[SECTIONS] = {
	[SECTION_TOTAL] = SECTION("", "Totals"),
	[SECTION_ENDPOINT] = SECTION("endpoint_ns.", "Latency by endpoint,"),
	[SECTION_ENDPOINT_COUNT] = SECTION("endpoint_requests.", "Calls to each endpoint,"),
	[SECTION_STATE] = SECTION("time_ns.", "Time by state,"),
	[SECTION_REASON] = SECTION("blocked_ns.", "Blocked time by reason,"),
	[SECTION_CALLS] = SECTION("calls.", "Syscalls"),
	[SECTION_CALL_CPU] = SECTION("syscall_cpu_ns.", "CPU time in syscalls,"),
	[SECTION_BYTES] = SECTION("bytes.", "Bytes by kind of descriptor,"),
	[SECTION_CONNECTIONS] = SECTION("connections.", "New connections by peer,"),
	[SECTION_PEER_BYTES] = SECTION("peer_bytes.", "Bytes by peer,"),
	[SECTION_THREAD] = SECTION("thread_cpu_ns.", "CPU time by thread,"),
	[SECTION_FUNCTION] = SECTION("function_ns.", "Sampled CPU time by function,"),
	[SECTION_CPU_STACK] = SECTION("cpu_stack_ns.", "Sampled CPU time by stack,"),
	[SECTION_WAIT_STACK] = SECTION("wait_stack_ns.", "Waits of 1 ms or more by stack,"),
	[SECTION_FINDING] = SECTION("finding_ns.", "Findings of why, with their cost"),
};

char *change_metric(const struct metric_change *change)
{
	return mem_printf("%s%s", sections[change->section].prefix, change->name);
}

static struct label format_value(double value, enum cell_type unit)
{
	struct label label;

	if (unit == CELL_NS)
		return format_duration((uint64_t)llround(fmin(value, 1e18)));
	if (value >= 100 || !(value > 0) || (unit == CELL_BYTES && value >= 10))
		return (unit == CELL_BYTES ? format_size
					   : format_count)((uint64_t)llround(fmin(value, 1e18)));
	snprintf(label.text, sizeof(label.text), value < 0.1 ? "%.2g%s" : "%.2f%s", value,
		 unit == CELL_BYTES ? " B" : "");
	return label;
}

static struct label format_change(const struct metric_change *change)
{
	double share = change_ratio(change);
	struct label label;

	if (isinf(share))
		return (struct label){"new"};
	if (share <= -1)
		return (struct label){"gone"};
	if (share >= 998)
		return (struct label){">999x"};
	if (share >= 2)
		snprintf(label.text, sizeof(label.text), share < 99 ? "%.1fx" : "%.0fx", share + 1);
	else
		snprintf(label.text, sizeof(label.text), "%+.1f%%", 100 * share);
	return label;
}

static const char *total_title(const char *name)
{
	static const char *const titles[][2] = {
		{"cpu_ns", "CPU time"},
		{"switches", "context switches"},
		{"bytes", "bytes read and written"},
		{"p50_ns", "latency p50"},
		{"p99_ns", "latency p99"},
		{"requests_per_second", "requests a second"},
		{"duration_ns", "time from start to exit"},
	};

	for (size_t i = 0; i < ARRAY_COUNT(titles); i++)
		if (strcmp(name, titles[i][0]) == 0)
			return titles[i][1];
	return name;
}

static char *change_title(const struct metric_change *change)
{
	const struct stack *stack = change->stack;
	struct bytes text = {0};

	if (!stack)
		return mem_string(change->section == SECTION_TOTAL ? total_title(change->name)
								   : change->name);
	bytes_printf(&text, "%s", "");
	for (size_t i = 0; i < stack->depth && i <= SHOWN_FRAMES; i++)
		bytes_printf(&text, "%s%s", i ? " < " : "",
			     i < SHOWN_FRAMES ? stack->frames[i].function : "...");
	return (char *)text.items;
}

static void put_line(struct table *table, const struct metric_change *change, char *title)
{
	char *margin = mem_printf("+-%s", format_value(change_noise(change), change->unit).text);

	table_put_format(table, FIGURE, format_value(change->values[BEFORE], change->unit).text);
	table_put_format(table, FIGURE, format_value(change->values[AFTER], change->unit).text);
	table_put_format(table, FIGURE, format_change(change).text);
	table_put_format(table, FIGURE, margin);
	table_put_text(table, change->is_significant ? "*" : " ");
	table_put_text(table, title);
	free(margin);
	free(title);
}

static void report_section(const struct comparison *comparison, enum section section,
			   bool shows_all, struct result *result)
{
	struct table *table = result_add_table(
		result, &sections[section].shapes[section == SECTION_ENDPOINT ? PER_REQUEST
									      : comparison->basis]);

	vec_for_each(change, &comparison->changes) {
		/* A finding that one side lacks is news, however sure its cost is. */
		bool is_news = section == SECTION_FINDING &&
			       !(fmin(change->values[BEFORE], change->values[AFTER]) > 0);

		if (change->section == section &&
		    (section == SECTION_TOTAL || is_news || change->is_significant ||
		     (shows_all && change_can_matter(change))))
			put_line(table, change, change_title(change));
	}
}

static int compare_doubtful(const void *left, const void *right)
{
	return ORDER(change_size(*(const struct metric_change *const *)right),
		     change_size(*(const struct metric_change *const *)left));
}

/* What happened once, such as a long stall, can never be significant, and must not be hidden. */
struct metric_changes comparison_doubtful(const struct comparison *comparison)
{
	struct metric_changes doubtful = {0};

	vec_for_each(change, &comparison->changes)
		if (!change->is_significant && change->unit == CELL_NS && !change->stack &&
		    change->section != SECTION_TOTAL && change->section != SECTION_FINDING &&
		    change_size(change) > 3 * change->least && fabs(change_ratio(change)) > 0.25)
			vec_push(&doubtful, change);
	vec_sort(&doubtful, compare_doubtful);
	doubtful.count = min_u64(doubtful.count, SHOWN_DOUBTFUL);
	return doubtful;
}

static void report_doubtful(const struct comparison *comparison, struct result *result)
{
	static const struct table_shape shape =
		TEXT_SHAPE("Large differences that may be noise: more runs would tell");
	struct table *table = result_add_table(result, &shape);
	struct metric_changes doubtful = comparison_doubtful(comparison);

	vec_for_each(change, &doubtful)
		put_line(table, *change, change_metric(*change));
	vec_free(&doubtful);
}

static void report_changes(const struct comparison *comparison, struct result *result)
{
	static const struct column columns[] = {
		{.key = "metric", .type = CELL_TEXT}, {.key = "before", .type = CELL_REAL},
		{.key = "after", .type = CELL_REAL},  {.key = "significant", .type = CELL_BOOL},
		{.key = "change", .type = CELL_REAL}, {.key = "noise", .type = CELL_REAL},
	};
	static const struct table_shape shape = {
		.key = "changes", .title = NULL, .layout = LAYOUT_GRID, COLUMNS(columns)};
	struct table *table = result_add_table(result, &shape);

	vec_for_each(change, &comparison->changes) {
		if (change->stack && !change_can_matter(change))
			continue;
		table_put_format(table, "%s%s", sections[change->section].prefix, change->name);
		table_put_real(table, change->values[BEFORE]);
		table_put_real(table, change->values[AFTER]);
		table_put_int(table, change->is_significant);
		table_put_real(table, change_ratio(change));
		table_put_real(table, change_noise(change));
	}
}

static uint64_t count_requests(const struct comparison *comparison,
			       const struct comparison_side *side, const struct run_summary *run)
{
	if (comparison->requests == REQUESTS_GIVEN)
		return side->requests;
	return (comparison->requests == REQUESTS_MARKED ? &run->marked : &run->inferred)->count;
}

static void report_sides(const struct comparison *comparison, struct result *result)
{
	static const struct column columns[] = {
		{.key = "side", .heading = "SIDE", .type = CELL_TEXT},
		{.key = "runs", .heading = "RUNS", .type = CELL_COUNT},
		{.key = "window_ns", .heading = "LENGTH", .type = CELL_NS},
		{.key = "requests", .heading = "REQUESTS", .type = CELL_COUNT},
		{.key = "label", .heading = "LABEL", .type = CELL_TEXT},
	};
	static const struct table_shape shape = {
		.key = "sides", .title = "", .layout = LAYOUT_GRID, COLUMNS(columns)};
	struct table *table = result_add_table(result, &shape);

	for (int which = 0; which < SIDES; which++) {
		const struct comparison_side *side = &comparison->sides[which];
		uint64_t window_ns = 0;
		uint64_t requests = 0;

		vec_for_each(run, &side->runs) {
			window_ns += (*run)->window_ns;
			requests += count_requests(comparison, side, *run);
			result->events += (*run)->events;
			result->lost_events += (*run)->lost_events;
		}
		result->window_ns += window_ns;
		table_put_text(table, which == BEFORE ? "before" : "after");
		table_put_int(table, side->runs.count);
		table_put_int(table, window_ns);
		if (comparison->requests)
			table_put_int(table, requests);
		else
			table_put_null(table);
		table_put_text(table, side->label);
	}
}

static void report_verdict(const struct comparison *comparison, struct result *result)
{
	static const char *const bases[BASES] = {
		[PER_SECOND] = "second", [PER_RUN] = "run", [PER_REQUEST] = "request"};
	static const char *const sources[] = {"none", "given", "marked", "inferred"};
	static const struct column columns[] = {
		{.heading = "", .type = CELL_LIST},	  {.key = "per", .type = CELL_TEXT},
		{.key = "requests", .type = CELL_TEXT},	  {.key = "latencies", .type = CELL_TEXT},
		{.key = "single_run", .type = CELL_BOOL}, {.key = "significant", .type = CELL_BOOL},
	};
	static const struct table_shape shape = {
		.key = "", .title = "", .layout = LAYOUT_FIELDS, COLUMNS(columns)};
	struct table *table = result_add_table(result, &shape);
	int single_sides = (comparison->sides[BEFORE].runs.count == 1) +
			   (comparison->sides[AFTER].runs.count == 1);
	struct strings lines = {0};
	size_t significant = 0;

	vec_for_each(change, &comparison->changes)
		significant += change->is_significant;
	if (significant)
		strings_add(&lines, "%zu significant %s, marked *.", significant,
			    significant == 1 ? "change" : "changes");
	else
		strings_add(&lines, "No significant change.");
	if (single_sides)
		strings_add(&lines,
			    "One run %s: noise is judged from within it. Three a side are surer.",
			    single_sides == SIDES ? "per side" : "on one side");
	if (comparison->latencies == REQUESTS_INFERRED)
		strings_add(&lines, "%s are taken from the reads and writes of served sockets.",
			    comparison->requests == REQUESTS_GIVEN ? "Latencies" : "Requests");
	table_put_list(table, &lines);
	table_put_text(table, bases[comparison->basis]);
	table_put_text(table, sources[comparison->requests]);
	table_put_text(table, sources[comparison->latencies]);
	table_put_int(table, single_sides > 0);
	table_put_int(table, significant > 0);
	strings_free(&lines);
}

/* The fewest and the most threads of one name in a side's runs. */
struct head_count {
	uint64_t fewest;
	uint64_t most;
};

static struct head_count count_threads(const struct comparison_side *side,
				       const struct dict_entry *name)
{
	struct head_count heads = {.fewest = UINT64_MAX};

	vec_for_each(run, &side->runs) {
		const struct dict_entry *entry =
			dict_find(&(*run)->threads, name->key, name->key_bytes);
		uint64_t count = entry ? *(const uint64_t *)entry->value : 0;

		heads = (struct head_count){.fewest = min_u64(heads.fewest, count),
					    .most = max_u64(heads.most, count)};
	}
	return heads;
}

static void report_threads(const struct comparison *comparison, struct result *result)
{
	static const struct column columns[] = {
		{.key = "before", .heading = "BEFORE", .type = CELL_COUNT},
		{.key = "after", .heading = "AFTER", .type = CELL_COUNT},
		{.key = "change", .heading = "CHANGE", .type = CELL_TEXT},
		{.key = "comm", .heading = "COMM", .type = CELL_TEXT},
	};
	static const struct table_shape shape = {.key = "threads",
						 .title = "Threads added or removed",
						 .layout = LAYOUT_GRID,
						 COLUMNS(columns),
						 .text_rows = 10};
	struct table *table = result_add_table(result, &shape);
	struct dict names = {0};

	for (int which = 0; which < SIDES; which++)
		vec_for_each(run, &comparison->sides[which].runs)
			vec_for_each(entry, &(*run)->threads.entries)
				dict_intern(&names, (*entry)->key);
	vec_for_each(name, &names.entries) {
		struct head_count before = count_threads(&comparison->sides[BEFORE], *name);
		struct head_count after = count_threads(&comparison->sides[AFTER], *name);

		if (before.most >= after.fewest && after.most >= before.fewest)
			continue;
		table_put_int(table, before.most);
		table_put_int(table, after.most);
		table_put_text(table, !before.most		 ? "added"
				      : !after.most		 ? "removed"
				      : after.most > before.most ? "more"
								 : "fewer");
		table_put_text(table, (*name)->key);
	}
	dict_free(&names, NULL);
}

struct result *comparison_report(const struct comparison *comparison, bool shows_all)
{
	struct result *result = result_create("compare");

	report_changes(comparison, result);
	report_sides(comparison, result);
	report_verdict(comparison, result);
	for (int section = 0; section < SECTIONS; section++)
		report_section(comparison, section, shows_all, result);
	report_threads(comparison, result);
	if (!shows_all)
		report_doubtful(comparison, result);
	strings_add_all(&result->warnings, &comparison->warnings);
	return result;
}
