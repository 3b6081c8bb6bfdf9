/* SQL's values each have a type, and a result's columns have one, so rows are typed in batches. */
#include "export/sql/answer.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "analysis/tables/tables.h"
#include "base/affix.h"
#include "base/secrets.h"
#include "base/text.h"
#include "output/formats.h"

enum { BATCH_ROWS = 10000 };

/* Text shows two decimals, which would say too little of a smaller number. */
#define LEAST_ROUNDED 0.1

struct answer_value {
	int type; /* SQLITE_NULL, _INTEGER, _FLOAT or _TEXT */
	int64_t integer;
	double real;
	char *text;
};

struct answer {
	sqlite3 *database;
	sqlite3_stmt *statement;
	enum format format;
	struct strings keys;
	struct strings headings;
	struct column *columns;
	struct table_shape shape;
	struct table *table;
	VEC(struct answer_value) values;
	bool has_ended;
	int status;
	struct error *err;
};

static bool is_folded(enum format format)
{
	return format == FORMAT_FOLDED || format == FORMAT_SVG || format == FORMAT_PPROF;
}

/* A join can give two columns one name, of which a JSON reader would keep only one. */
static void add_name(struct answer *answer, const char *name)
{
	char *key = mem_string(name);

	for (int number = 1; strings_contain(&answer->keys, key); number++) {
		free(key);
		key = mem_printf("%s:%d", name, number);
	}
	vec_push(&answer->keys, key);
	vec_push(&answer->headings, text_escape(key));
}

static void describe_columns(struct answer *answer)
{
	size_t count = (size_t)sqlite.column_count(answer->statement);

	answer->columns = mem_array(count, sizeof(*answer->columns));
	for (size_t i = 0; i < count; i++) {
		add_name(answer, sqlite.column_name(answer->statement, (int)i));
		answer->columns[i] =
			(struct column){.key = answer->keys.items[i],
					.heading = answer->headings.items[i],
					.fold = i + 1 < count ? FOLD_FRAMES : FOLD_WEIGHT};
	}
	answer->shape = (struct table_shape){.key = "rows",
					     .title = "",
					     .columns = answer->columns,
					     .column_count = count,
					     .empty = "No rows."};
	answer->table = table_create(&answer->shape);
}

/* That of the declared column of this name, or else the one that the user's own name gives. */
static enum cell_type unit_of(const char *name)
{
	for (const struct trace_table *const *table = trace_tables; *table; table++)
		for (size_t i = 0; i < (*table)->column_count; i++)
			if ((*table)->columns[i].type < CELL_BOOL &&
			    strcmp((*table)->columns[i].name, name) == 0)
				return (*table)->columns[i].type;
	if (ends_with(name, "_ns"))
		return CELL_NS;
	return ends_with(name, "_bytes") ? CELL_BYTES : CELL_ID;
}

static struct answer_value read_value(sqlite3_stmt *statement, int column)
{
	int type = sqlite.column_type(statement, column);

	if (type == SQLITE_TEXT || type == SQLITE_BLOB) {
		const char *text = (const char *)sqlite.column_text(statement, column);

		return (struct answer_value){.type = SQLITE_TEXT,
					     .text = mem_string(text ? text : "")};
	}
	struct answer_value value = {.type = type,
				     .integer = sqlite.column_int64(statement, column),
				     .real = sqlite.column_double(statement, column)};

	/* A whole number keeps all its digits in every format. */
	if (type == SQLITE_FLOAT && value.real == (double)value.integer)
		value.type = SQLITE_INTEGER;
	return value;
}

static void read_values(struct answer *answer, size_t most_rows)
{
	for (size_t row = 0; row < most_rows && !answer->has_ended; row++) {
		int code = sqlite.step(answer->statement);

		answer->has_ended = code != SQLITE_ROW;
		if (code != SQLITE_ROW && code != SQLITE_DONE)
			answer->status = sqlite_fail(answer->database, answer->err);
		for (size_t i = 0; code == SQLITE_ROW && i < answer->shape.column_count; i++)
			vec_push(&answer->values, read_value(answer->statement, (int)i));
	}
}

static enum cell_type choose_type(const struct answer *answer, size_t column)
{
	enum cell_type unit = unit_of(answer->columns[column].key);
	bool is_drawn = answer->format == FORMAT_TEXT || is_folded(answer->format);
	bool rounds = is_drawn && (unit == CELL_NS || unit == CELL_TIME || unit == CELL_BYTES);
	enum cell_type type = unit;

	if (is_folded(answer->format) && answer->columns[column].fold == FOLD_FRAMES)
		return CELL_STACK;
	for (size_t i = column; i < answer->values.count; i += answer->shape.column_count) {
		const struct answer_value *value = &answer->values.items[i];

		if (value->type == SQLITE_TEXT)
			return CELL_TEXT;
		if (value->type != SQLITE_FLOAT || rounds)
			continue;
		if (answer->format == FORMAT_TEXT && fabs(value->real) < LEAST_ROUNDED)
			return CELL_TEXT;
		type = CELL_REAL;
	}
	return type;
}

/* The caller frees it. */
static char *text_of(const struct answer_value *value)
{
	if (value->type == SQLITE_TEXT)
		return mem_string(value->text);
	return value->type == SQLITE_FLOAT ? mem_printf("%.6g", value->real)
					   : mem_printf("%" PRId64, value->integer);
}

/* As in a folded stack, semicolons divide the text into frames, outermost first. */
static void put_frames(struct table *table, const char *text)
{
	char *masked = secrets_mask(text);
	VEC(struct frame) frames = {0};

	for (char *last = NULL; last != masked;) {
		char *divider = strrchr(masked, ';');

		last = divider ? divider + 1 : masked;
		if (divider)
			*divider = '\0';
		if (*last)
			vec_push(&frames,
				 (struct frame){.function = last, .object = "", .file = ""});
	}
	table_put_stack(table, &(struct stack){.frames = frames.items, .depth = frames.count});
	vec_free(&frames);
	free(masked);
}

static void put_value(struct table *table, enum cell_type type, const struct answer_value *value)
{
	char *text = type >= CELL_TEXT ? text_of(value) : NULL;

	if (value->type == SQLITE_NULL)
		table_put_null(table);
	else if (type == CELL_STACK)
		put_frames(table, text);
	else if (type == CELL_TEXT)
		table_put_text(table, text);
	else if (type == CELL_REAL)
		table_put_real(table, value->real);
	else
		table_put_int(table, value->integer);
	free(text);
}

/* Replaces the table's rows with the next ones. */
static void read_rows(struct answer *answer, size_t most_rows)
{
	size_t width = answer->shape.column_count;

	table_clear(answer->table);
	read_values(answer, most_rows);
	for (size_t i = 0; i < width; i++)
		answer->columns[i].type = choose_type(answer, i);
	for (size_t i = 0; i < answer->values.count; i++) {
		put_value(answer->table, answer->columns[i % width].type, &answer->values.items[i]);
		free(answer->values.items[i].text);
	}
	answer->values.count = 0;
}

static bool has_weights(const struct table *table)
{
	size_t last = table->shape->column_count - 1;
	enum cell_type type = table->shape->columns[last].type;

	for (size_t row = 0; row < table_rows(table); row++)
		if (type == CELL_TEXT || type == CELL_REAL ||
		    cell_magnitude(&table_row(table, row)[last], type) < 0)
			return false;
	return true;
}

static int render_whole(struct answer *answer, const struct result *common,
			struct renderer *renderer)
{
	struct result result = *common;

	if (is_folded(answer->format) && !has_weights(answer->table))
		return error_usage(answer->err,
				   "in this format the last column is the weight, so it "
				   "must hold whole numbers that are not negative");
	result.tables.items = &answer->table;
	result.tables.count = 1;
	return render_result(renderer, &result, answer->err);
}

static int render_batches(struct answer *answer, const struct result *common,
			  struct renderer *renderer)
{
	bool is_json = answer->format == FORMAT_JSON;

	if (is_json)
		json_begin_rows(renderer->out, common, answer->shape.key);
	for (bool is_first = true; table_rows(answer->table) && !ferror(renderer->out);
	     is_first = false) {
		if (is_json)
			json_add_rows(renderer->out, answer->table, is_first);
		else
			render_stream(renderer, answer->table);
		read_rows(answer, BATCH_ROWS);
	}
	if (is_json && answer->status == 0)
		json_end_rows(renderer->out);
	return answer->status;
}

static int render(struct answer *answer, const struct result *common, struct renderer *renderer)
{
	read_rows(answer, is_folded(answer->format) ? SIZE_MAX : BATCH_ROWS);
	if (answer->status < 0)
		return -1;
	bool can_stream =
		answer->format == FORMAT_JSON || render_can_stream(renderer, answer->table);

	/* JSON Lines has a line for each row, however few. */
	if (answer->format == FORMAT_JSONL || (can_stream && !answer->has_ended))
		return render_batches(answer, common, renderer);
	return render_whole(answer, common, renderer);
}

int answer_render(sqlite3 *database, sqlite3_stmt *statement, const struct result *common,
		  struct renderer *renderer, struct error *err)
{
	struct answer answer = {.database = database,
				.statement = statement,
				.format = renderer->format,
				.err = err};

	describe_columns(&answer);
	int status = render(&answer, common, renderer);

	table_destroy(answer.table);
	vec_free(&answer.values);
	free(answer.columns);
	strings_free(&answer.keys);
	strings_free(&answer.headings);
	return status;
}
