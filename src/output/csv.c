/* One table of a result as CSV. */
#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "output/formats.h"

char *csv_quote(const char *text)
{
	char *escaped = text_escape(text);
	bool is_formula = *escaped && strchr("=+-@", *escaped);

	if (!is_formula && !strpbrk(escaped, "\",;"))
		return escaped;
	char *quoted = mem_array(strlen(escaped) + 2, 2);
	char *end = stpcpy(quoted, is_formula ? "\"'" : "\"");

	for (const char *at = escaped; *at; at++) {
		if (*at == '"')
			*end++ = '"';
		*end++ = *at;
	}
	*end = '"';
	free(escaped);
	return quoted;
}

void csv_write_text(FILE *out, const char *text)
{
	char *cell = csv_quote(text);

	fputs(cell, out);
	free(cell);
}

/* fprintf() would take a third of an export's time. */
void csv_write_integer(FILE *out, int64_t value)
{
	char digits[sizeof("-9223372036854775808")];
	char *end = digits + sizeof(digits);
	char *start = end;
	uint64_t rest = value < 0 ? -(uint64_t)value : (uint64_t)value;

	do {
		*--start = (char)('0' + rest % 10);
		rest /= 10;
	} while (rest);
	if (value < 0)
		*--start = '-';
	fwrite_unlocked(start, 1, (size_t)(end - start), out);
}

static bool is_shown(const struct column *column)
{
	return column->key && column->type != CELL_TABLE;
}

static bool is_hist(enum cell_type type)
{
	return type == CELL_HIST || type == CELL_BYTES_HIST;
}

static void write_name(FILE *out, const struct column *column)
{
	static const char *const figures[] = {"total", "min", "p50", "p90", "p99", "max"};

	csv_write_text(out, column->key);
	if (!is_hist(column->type))
		return;
	fputs(".count", out);
	for (size_t i = 0; i < ARRAY_COUNT(figures); i++)
		fprintf(out, ",%s.%s_%s", column->key, figures[i],
			column->type == CELL_HIST ? "ns" : "bytes");
}

static void write_hist(FILE *out, const struct hist *hist)
{
	fprintf(out,
		"%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%" PRIu64,
		hist->count, hist->total, hist->min, hist_percentile(hist, 50),
		hist_percentile(hist, 90), hist_percentile(hist, 99), hist->max);
}

static void write_joined(FILE *out, const struct strings *list, const char *separator)
{
	char *joined = strings_join(list, separator);

	csv_write_text(out, joined);
	free(joined);
}

static void write_stack(FILE *out, const struct stack *stack)
{
	struct strings names = {0};

	for (size_t i = 0; i < stack->depth; i++)
		strings_add(&names, "%s", stack->frames[i].function);
	write_joined(out, &names, ";");
	strings_free(&names);
}

static void write_cell(FILE *out, const struct cell *cell, enum cell_type type)
{
	if (cell->is_null)
		fputs(is_hist(type) ? ",,,,,," : "", out);
	else if (is_hist(type))
		write_hist(out, cell->hist);
	else if (type == CELL_REAL || type == CELL_SHARE)
		fprintf(out, "%.12g", cell->real);
	else if (type == CELL_BOOL)
		fputs(cell->integer ? "true" : "false", out);
	else if (type == CELL_TEXT)
		csv_write_text(out, cell->text);
	else if (type == CELL_LIST)
		write_joined(out, cell->list, " ");
	else if (type == CELL_STACK)
		write_stack(out, cell->stack);
	else
		csv_write_integer(out, cell->integer);
}

/* Writes the names where cells is NULL. */
static void write_line(FILE *out, const struct table_shape *shape, const struct cell *cells)
{
	const char *separator = "";

	for (size_t i = 0; i < shape->column_count; i++) {
		if (!is_shown(&shape->columns[i]))
			continue;
		fputs(separator, out);
		separator = ",";
		if (cells)
			write_cell(out, &cells[i], shape->columns[i].type);
		else
			write_name(out, &shape->columns[i]);
	}
	putc('\n', out);
}

void csv_write_rows(struct renderer *renderer, const struct table *table, uint64_t start_ns)
{
	if (!renderer->has_header) {
		fputs(renderer->is_interval ? "interval_start_ns," : "", renderer->out);
		write_line(renderer->out, table->shape, NULL);
		renderer->has_header = true;
	}
	for (size_t row = 0; row < table_rows(table); row++) {
		if (renderer->is_interval)
			fprintf(renderer->out, "%" PRIu64 ",", start_ns);
		write_line(renderer->out, table->shape, table_row(table, row));
	}
}

int csv_write_result(struct renderer *renderer, const struct result *result, struct error *err)
{
	struct strings keys = {0};

	vec_for_each(table, &result->tables) {
		const char *key = (*table)->shape->key;

		if (key && (!renderer->table_key || strcmp(key, renderer->table_key) == 0)) {
			csv_write_rows(renderer, *table, result->start_ns);
			strings_free(&keys);
			return 0;
		}
		if (key && *key)
			strings_add(&keys, "%s", key);
	}
	char *known = strings_join(&keys, ", ");

	error_usage(err, "%s has no table '%s'", result->tool,
		    renderer->table_key ? renderer->table_key : "");
	error_hint(err, "its tables: %s", known);
	free(known);
	strings_free(&keys);
	return -1;
}
