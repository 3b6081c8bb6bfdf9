/* Results as JSON. */
#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/text.h"
#include "output/formats.h"

struct json {
	FILE *out;
	bool is_one_line;
	bool has_units;
	bool is_first; /* nothing is in the open object or array yet */
	int depth;
};

/* The members of the result and the rows of its tables get a line each; what is deeper does not. */
enum { ROW_DEPTH = 2 };

void json_write_string(FILE *out, const char *text)
{
	putc_unlocked('"', out);
	while (*text) {
		uint32_t code;
		size_t length = utf8_decode(text, &code);

		if (!length)
			fputs("\\ufffd", out);
		else if (code == '"' || code == '\\')
			fprintf(out, "\\%c", *text);
		else if (code == '\n' || code == '\t' || code == '\r')
			fputs(code == '\n' ? "\\n" : code == '\t' ? "\\t" : "\\r", out);
		else if (code < 0x20 || code == '<' || (code >= 0x7f && code < 0xa0) ||
			 (code >= 0x2028 && code <= 0x202e))
			fprintf(out, "\\u%04x", code);
		else
			fwrite_unlocked(text, 1, length, out);
		text += length ? length : 1;
	}
	putc_unlocked('"', out);
}

static bool breaks_lines(const struct json *json)
{
	return !json->is_one_line && json->depth <= ROW_DEPTH;
}

static void begin_item(struct json *json)
{
	if (!json->is_first)
		fputs(breaks_lines(json) ? "," : ", ", json->out);
	if (breaks_lines(json))
		fprintf(json->out, "\n%*s", 2 * json->depth, "");
	json->is_first = false;
}

static void begin_member(struct json *json, const char *key, size_t key_length)
{
	begin_item(json);
	fprintf(json->out, "\"%.*s\": ", (int)key_length, key);
}

static void begin_named(struct json *json, const char *key)
{
	begin_item(json);
	json_write_string(json->out, key);
	fputs(": ", json->out);
}

static void open_with(struct json *json, char bracket)
{
	putc(bracket, json->out);
	json->depth++;
	json->is_first = true;
}

static void close_with(struct json *json, char bracket)
{
	if (!json->is_first && breaks_lines(json))
		fprintf(json->out, "\n%*s", 2 * (json->depth - 1), "");
	putc(bracket, json->out);
	json->depth--;
	json->is_first = false;
}

static void write_figure(struct json *json, const char *name, const char *unit, uint64_t value)
{
	begin_item(json);
	fprintf(json->out, "\"%s%s\": %" PRIu64, name, unit, value);
}

static void write_hist(struct json *json, const struct hist *hist, const char *unit)
{
	struct hist_bucket buckets[HIST_MAX_BUCKETS];
	unsigned count = hist_buckets(hist, 1, buckets);

	open_with(json, '{');
	write_figure(json, "count", "", hist->count);
	write_figure(json, "total", unit, hist->total);
	write_figure(json, "min", unit, hist->min);
	write_figure(json, "p50", unit, hist_percentile(hist, 50));
	write_figure(json, "p90", unit, hist_percentile(hist, 90));
	write_figure(json, "p99", unit, hist_percentile(hist, 99));
	write_figure(json, "max", unit, hist->max);
	begin_named(json, "buckets");
	open_with(json, '[');
	for (unsigned i = 0; i < count; i++) {
		begin_item(json);
		open_with(json, '{');
		write_figure(json, "low", unit, buckets[i].low);
		write_figure(json, "high", unit, buckets[i].high);
		write_figure(json, "count", "", buckets[i].count);
		close_with(json, '}');
	}
	close_with(json, ']');
	close_with(json, '}');
}

static void write_list(struct json *json, const struct strings *list)
{
	open_with(json, '[');
	vec_for_each(text, list) {
		begin_item(json);
		json_write_string(json->out, *text);
	}
	close_with(json, ']');
}

static void write_stack(struct json *json, const struct stack *stack)
{
	open_with(json, '[');
	for (size_t i = 0; i < stack->depth; i++) {
		begin_item(json);
		json_write_string(json->out, stack->frames[i].function);
	}
	close_with(json, ']');
}

static void write_table(struct json *json, const struct table *table);

static void write_cell(struct json *json, const struct cell *cell, enum cell_type type)
{
	bool is_real = type == CELL_REAL || type == CELL_SHARE;

	if (cell->is_null || (is_real && !isfinite(cell->real)))
		fputs("null", json->out);
	else if (is_real)
		fprintf(json->out, "%.12g", cell->real);
	else if (type == CELL_BOOL)
		fputs(cell->integer ? "true" : "false", json->out);
	else if (type == CELL_TEXT)
		json_write_string(json->out, cell->text);
	else if (type == CELL_LIST)
		write_list(json, cell->list);
	else if (type == CELL_STACK)
		write_stack(json, cell->stack);
	else if (type == CELL_HIST || type == CELL_BYTES_HIST)
		write_hist(json, cell->hist, type == CELL_HIST ? "_ns" : "_bytes");
	else if (type == CELL_TABLE)
		write_table(json, cell->table);
	else
		fprintf(json->out, "%" PRId64, cell->integer);
}

/* Only what follows a plain name nests. SQL can call a column anything, such as "sum(a.x)". */
static const char *nesting_dot(const char *key)
{
	const char *dot = strchr(key, '.');

	if (!dot || !islower((unsigned char)*key))
		return NULL;
	return key + strspn(key, "abcdefghijklmnopqrstuvwxyz0123456789_") == dot ? dot : NULL;
}

static void write_members(struct json *json, const struct table *table, size_t row)
{
	const char *group = NULL; /* a key of the nested object that is open */

	for (size_t i = 0; i < table->shape->column_count; i++) {
		const struct column *column = &table->shape->columns[i];

		if (!column->key)
			continue;
		const char *dot = nesting_dot(column->key);

		if (group && (!dot || strncmp(group, column->key, strcspn(group, ".") + 1) != 0)) {
			close_with(json, '}');
			group = NULL;
		}
		if (dot && !group) {
			group = column->key;
			begin_member(json, group, (size_t)(dot - group));
			open_with(json, '{');
		}
		begin_named(json, dot ? dot + 1 : column->key);
		write_cell(json, &table_row(table, row)[i], column->type);
	}
	if (group)
		close_with(json, '}');
}

const char *cell_type_name(enum cell_type type)
{
	static const char *const names[] = {
		[CELL_ID] = "id",
		[CELL_COUNT] = "count",
		[CELL_NS] = "ns",
		[CELL_TIME] = "time",
		[CELL_BYTES] = "bytes",
		[CELL_BOOL] = "bool",
		[CELL_REAL] = "real",
		[CELL_SHARE] = "share",
		[CELL_TEXT] = "text",
		[CELL_LIST] = "list",
		[CELL_STACK] = "stack",
		[CELL_HIST] = "ns",
		[CELL_BYTES_HIST] = "bytes",
		[CELL_TABLE] = "table",
	};

	return names[type];
}

static void write_units(struct json *json, const struct table_shape *shape)
{
	begin_named(json, "$units");
	open_with(json, '{');
	for (size_t i = 0; i < shape->column_count; i++) {
		if (!shape->columns[i].key)
			continue;
		begin_named(json, shape->columns[i].key);
		json_write_string(json->out, cell_type_name(shape->columns[i].type));
	}
	close_with(json, '}');
}

static void write_row(struct json *json, const struct table *table, size_t row)
{
	open_with(json, '{');
	if (row < table_rows(table))
		write_members(json, table, row);
	if (json->has_units && !row)
		write_units(json, table->shape);
	close_with(json, '}');
}

static void write_table(struct json *json, const struct table *table)
{
	if (table->shape->layout == LAYOUT_FIELDS) {
		write_row(json, table, 0);
		return;
	}
	open_with(json, '[');
	for (size_t row = 0; row < table_rows(table); row++) {
		begin_item(json);
		write_row(json, table, row);
	}
	close_with(json, ']');
}

static void begin_result(struct json *json, const struct result *result)
{
	open_with(json, '{');
	begin_named(json, "tool");
	json_write_string(json->out, result->tool);
	write_figure(json, "start", "_ns", result->start_ns);
	write_figure(json, "window", "_ns", result->window_ns);
	write_figure(json, "events", "", result->events);
	write_figure(json, "lost_events", "", result->lost_events);
	begin_named(json, "warnings");
	write_list(json, &result->warnings);
	vec_for_each(table, &result->tables) {
		const char *key = (*table)->shape->key;

		if (key && *key) {
			begin_named(json, key);
			write_table(json, *table);
		} else if (key && table_rows(*table)) {
			write_members(json, *table, 0);
		}
	}
}

static void write_result(struct json *json, const struct result *result)
{
	begin_result(json, result);
	if (result->intervals.count) {
		begin_named(json, "intervals");
		open_with(json, '[');
		vec_for_each(interval, &result->intervals) {
			begin_item(json);
			write_result(json, *interval);
		}
		close_with(json, ']');
	}
	close_with(json, '}');
}

void json_write_result(FILE *out, const struct result *result, bool is_one_line)
{
	write_result(&(struct json){.out = out, .is_one_line = is_one_line}, result);
	putc('\n', out);
}

void json_hold_interval(FILE *held, const struct result *interval)
{
	struct json json = {.out = held, .is_first = ftello(held) == 0, .depth = ROW_DEPTH};

	begin_item(&json);
	write_result(&json, interval);
}

bool json_write_with_held(FILE *out, const struct result *result, FILE *held)
{
	char buffer[BUFSIZ];

	if (fflush(held) != 0 || ferror(held))
		return false;
	rewind(held);
	json_begin_rows(out, result, "intervals");
	for (size_t count; (count = fread(buffer, 1, sizeof(buffer), held));)
		fwrite(buffer, 1, count, out);
	json_end_rows(out);
	return !ferror(held);
}

void json_write_with_units(FILE *out, const struct result *result)
{
	write_result(&(struct json){.out = out, .is_one_line = true, .has_units = true}, result);
}

void json_begin_rows(FILE *out, const struct result *result, const char *key)
{
	struct json json = {.out = out};

	begin_result(&json, result);
	begin_named(&json, key);
	open_with(&json, '[');
}

void json_add_rows(FILE *out, const struct table *table, bool is_first)
{
	struct json json = {.out = out, .is_first = is_first, .depth = ROW_DEPTH};

	for (size_t row = 0; row < table_rows(table); row++) {
		begin_item(&json);
		write_row(&json, table, row);
	}
}

void json_end_rows(FILE *out)
{
	struct json json = {.out = out, .depth = ROW_DEPTH};

	close_with(&json, ']');
	close_with(&json, '}');
	putc('\n', out);
}

void json_write_rows(FILE *out, const struct table *table)
{
	for (size_t row = 0; row < table_rows(table); row++) {
		write_row(&(struct json){.out = out, .is_one_line = true}, table, row);
		putc('\n', out);
	}
}
