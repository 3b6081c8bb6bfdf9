/* The spans table as CSV. */
#include <string.h>

#include "analysis/tables/tables.h"
#include "base/secrets.h"
#include "export/export.h"
#include "output/formats.h"

struct csv_rows {
	FILE *out;
	struct dict cells; /* each text's, masked and quoted, as a char * */
};

static char *make_cell(const char *text)
{
	char *masked = secrets_mask(text);
	char *cell = csv_quote(masked);

	free(masked);
	return cell;
}

static void write_text(struct csv_rows *rows, const char *text)
{
	char **cell = dict_ensure(&rows->cells, text, strlen(text), sizeof(char *))->value;

	if (!*cell)
		*cell = make_cell(text);
	fputs_unlocked(*cell, rows->out);
}

static void end_cell(FILE *out, size_t column)
{
	putc_unlocked(column + 1 < spans_table.column_count ? ',' : '\n', out);
}

static void write_row(void *context, const struct row_value *row)
{
	struct csv_rows *rows = context;

	for (size_t i = 0; i < spans_table.column_count; i++) {
		if (!row[i].is_null && spans_table.columns[i].type == CELL_TEXT)
			write_text(rows, row[i].text);
		else if (!row[i].is_null)
			csv_write_integer(rows->out, row[i].integer);
		end_cell(rows->out, i);
	}
}

static void release_text(void *value)
{
	free(*(char **)value);
}

int csv_export(struct source *source, const struct scope *scope, FILE *out,
	       struct strings *warnings, struct error *err)
{
	struct csv_rows rows = {.out = out};
	struct row_sink sink = {.context = &rows, .on_row = write_row};
	struct analysis analysis = trace_table_analysis(&spans_table);
	struct job job = {.analysis = &analysis, .query.settings = &sink};

	for (size_t i = 0; i < spans_table.column_count; i++) {
		fputs(spans_table.columns[i].name, out);
		end_cell(out, i);
	}
	int status = analyses_run(source, &job, 1, scope, NULL, err);

	if (status == 0)
		strings_add_all(warnings, &job.result->warnings);
	result_destroy(job.result);
	dict_free(&rows.cells, release_text);
	return status;
}
