/* tseries() in bpftrace's layout: a row for each interval, with its value marked on a scale. */
#include <time.h>

#include "base/units.h"
#include "script/runtime/runtime.h"

enum { GRAPH_WIDTH = 53, LOW_LABEL_WIDTH = 21 };

/* Wide enough for values of either sign. */
typedef __int128 level;

struct chart {
	const struct script_map *map;
	const struct element *element;
	uint64_t first, last; /* intervals, counted from 1970 */
	level low, high;
	int decimals; /* of the seconds */
};

/* Returns false if the interval has none. */
static bool value_in(const struct chart *chart, uint64_t interval, level *value)
{
	const struct script_map *map = chart->map;
	size_t index = interval % map->buckets;

	if (index >= chart->element->series.count)
		return false;
	const struct series_bucket *bucket = &chart->element->series.items[index];

	if (!bucket->tally.count || bucket->time_ns / map->scale.step != interval)
		return false;
	*value = map->value->is_signed ? (level)(int64_t)bucket->tally.total : bucket->tally.total;
	if (map_operation(map) == AGGREGATE_AVG)
		*value /= bucket->tally.count;
	return true;
}

static struct label label_of(level value)
{
	struct label label;

	snprintf(label.text, sizeof(label.text), value < 0 ? "%ld" : "%lu", (uint64_t)value);
	return label;
}

static void append_json(struct bytes *out, const struct chart *chart)
{
	const char *between = "";
	level value;

	bytes_printf(out, "[");
	for (uint64_t interval = chart->first; interval <= chart->last; interval++) {
		uint64_t start_ns = interval * chart->map->scale.step;
		time_t seconds = (time_t)(start_ns / NS_PER_S);
		struct tm parts;
		char date[32];

		if (!value_in(chart, interval, &value))
			continue;
		strftime(date, sizeof(date), "%F %T", gmtime_r(&seconds, &parts));
		bytes_printf(out, "%s{\"interval_start\":\"%s.%09lu\",\"value\":%s}", between, date,
			     start_ns % NS_PER_S, label_of(value).text);
		between = ",";
	}
	bytes_printf(out, "]");
}

/* A series that never changes is drawn in the middle. */
static void find_range(struct chart *chart)
{
	level value;

	value_in(chart, chart->first, &chart->low);
	chart->high = chart->low;
	for (uint64_t interval = chart->first; interval <= chart->last; interval++) {
		if (value_in(chart, interval, &value)) {
			chart->low = value < chart->low ? value : chart->low;
			chart->high = value > chart->high ? value : chart->high;
		}
	}
	if (chart->low != chart->high)
		return;
	bool is_signed = chart->map->value->is_signed;

	chart->low -= chart->low > (is_signed ? INT64_MIN : 0);
	chart->high += chart->high < (is_signed ? (level)INT64_MAX : UINT64_MAX);
}

static int column_of(const struct chart *chart, level value, int width)
{
	return (int)((value - chart->low) * width / (chart->high - chart->low));
}

static int time_width(const struct chart *chart)
{
	return (int)strlen("hh:mm:ss") + (chart->decimals ? 1 + chart->decimals : 0);
}

static void append_labels(struct bytes *out, const struct chart *chart)
{
	bytes_printf(out, "%*s %-*s%*s\n", time_width(chart), "", LOW_LABEL_WIDTH,
		     label_of(chart->low).text, GRAPH_WIDTH - LOW_LABEL_WIDTH,
		     label_of(chart->high).text);
}

static void draw_line(char line[GRAPH_WIDTH + 1], char end, char filling)
{
	memset(line, filling, GRAPH_WIDTH);
	line[0] = line[GRAPH_WIDTH - 1] = end;
	line[GRAPH_WIDTH] = '\0';
}

static void append_rule(struct bytes *out, const struct chart *chart, const char *title, char end)
{
	char line[GRAPH_WIDTH + 1];

	draw_line(line, end, '_');
	bytes_printf(out, "%-*s %s\n", time_width(chart), title, line);
}

static void append_row(struct bytes *out, const struct chart *chart, uint64_t interval)
{
	uint64_t start_ns = interval * chart->map->scale.step;
	char line[GRAPH_WIDTH + 1];
	char fraction[16];
	level value = 0;
	bool has_value = value_in(chart, interval, &value);

	draw_line(line, '|', ' ');
	if (chart->low < 0 && chart->high > 0 && column_of(chart, 0, GRAPH_WIDTH))
		line[column_of(chart, 0, GRAPH_WIDTH)] = '.';
	if (has_value)
		line[column_of(chart, value, GRAPH_WIDTH - 1)] = '*';
	snprintf(fraction, sizeof(fraction), ".%09lu", start_ns % NS_PER_S);
	time_append(out, "%T", start_ns);
	bytes_printf(out, "%.*s %s %s\n", chart->decimals ? 1 + chart->decimals : 0, fraction, line,
		     has_value ? label_of(value).text : "-");
}

static void append_text(struct bytes *out, struct chart *chart)
{
	static const char *const titles[] = {"hh:mm:ss", "hh:mm:ss.ms", "hh:mm:ss.us",
					     "hh:mm:ss.ns"};

	for (int64_t unit_ns = NS_PER_S; chart->map->scale.step < unit_ns; unit_ns /= 1000)
		chart->decimals += 3;
	find_range(chart);
	append_labels(out, chart);
	append_rule(out, chart, titles[chart->decimals / 3], '|');
	for (uint64_t interval = chart->first; interval <= chart->last; interval++)
		append_row(out, chart, interval);
	append_rule(out, chart, "", 'v');
	append_labels(out, chart);
}

void series_append(struct runtime *runtime, const struct script_map *map,
		   const struct element *element, uint64_t latest_ns)
{
	struct chart chart = {.map = map, .element = element, .last = latest_ns / map->scale.step};
	level value;

	chart.first = chart.last - min_u64(map->buckets - 1, chart.last);
	while (chart.first <= chart.last && !value_in(&chart, chart.first, &value))
		chart.first++;
	if (runtime->options.is_json)
		append_json(&runtime->text, &chart);
	else if (chart.first <= chart.last)
		append_text(&runtime->text, &chart);
	else
		bytes_printf(&runtime->text, "<no data>");
}
