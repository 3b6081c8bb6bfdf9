/* A statement is prepared twice: once to learn what it needs, and again when that is there. */
#include <string.h>

#include "base/affix.h"
#include "export/sql/answer.h"
#include "export/sql/database.h"
#include "export/sql/percentile.h"
#include "export/sql/sql.h"

/* How much of a long line an error shows on each side of its position. */
enum { CONTEXT_BYTES = 60 };

struct sql_query {
	struct trace_database database;
	char *text;
};

static int count_characters(const char *from, const char *to)
{
	int count = 0;

	for (; from < to; from++)
		count += (*from & 0xc0) != 0x80;
	return count;
}

static int fail_at(const char *text, const char *at, const char *message, struct error *err)
{
	const char *line = text;
	int number = 1;

	for (const char *end; (end = memchr(line, '\n', (size_t)(at - line))); line = end + 1)
		number++;
	const char *from = at - line > CONTEXT_BYTES ? at - CONTEXT_BYTES : line;
	char *shown =
		mem_copy(from, (size_t)(at - from) + min_u64(strcspn(at, "\r\n"), CONTEXT_BYTES));

	for (char *tab = shown; (tab = strchr(tab, '\t'));)
		*tab = ' ';
	error_usage(err, "%s, at line %d, column %d", message, number,
		    count_characters(line, at) + 1);
	error_hint(err, "%s\n%*s^\nhookline query --schema lists the tables and their columns",
		   shown, count_characters(from, at), "");
	free(shown);
	return -1;
}

static const char *end_of_words(const char *text)
{
	const char *end = text + strlen(text);

	while (end > text && strchr(" \t\r\n", end[-1]))
		end--;
	return end;
}

/* SQLite gives no position for an unknown table, or for a statement that ends too soon. */
static int fail_to_prepare(const struct sql_query *query, struct error *err)
{
	static const char no_table[] = "no such table: ";
	const char *message = sqlite.errmsg(query->database.handle);
	int offset = sqlite.error_offset(query->database.handle);
	const char *at = offset >= 0 ? query->text + offset : NULL;

	if (offset < 0 && starts_with(message, no_table))
		at = strstr(query->text, message + strlen(no_table));
	else if (offset < 0 && strcmp(message, "incomplete input") == 0)
		at = end_of_words(query->text);
	if (at)
		return fail_at(query->text, at, message, err);
	error_usage(err, "%s", message);
	return error_hint(err, "hookline query --schema lists the tables and their columns");
}

static bool holds_statement(sqlite3 *database, const char *text)
{
	sqlite3_stmt *statement = NULL;
	bool holds =
		sqlite.prepare_v2(database, text, -1, &statement, NULL) != SQLITE_OK || statement;

	sqlite.finalize(statement);
	return holds;
}

/* The caller finalizes the statement, even if this fails. */
static int prepare(const struct sql_query *query, sqlite3_stmt **statement, struct error *err)
{
	sqlite3 *database = query->database.handle;
	const char *rest;

	if (sqlite.prepare_v2(database, query->text, -1, statement, &rest) != SQLITE_OK)
		return fail_to_prepare(query, err);
	if (!*statement)
		return error_usage(err, "the query is empty");
	if (!sqlite.stmt_readonly(*statement) || !sqlite.column_count(*statement))
		return error_usage(err, "a query must be a SELECT");
	if (holds_statement(database, rest))
		return fail_at(
			query->text, rest + strspn(rest, " \t\r\n"),
			"a query is one statement (WITH names its parts), and another begins", err);
	return 0;
}

struct sql_query *sql_query_create(const char *text, struct error *err)
{
	struct sql_query *query = mem_alloc(sizeof(*query));
	sqlite3_stmt *statement = NULL;
	bool is_valid = false;

	query->text = mem_string(text);
	if (trace_database_open(&query->database, "", err) == 0 &&
	    percentile_add_to(query->database.handle, err) == 0) {
		is_valid = prepare(query, &statement, err) == 0;
		sqlite.finalize(statement);
	}
	if (is_valid)
		return query;
	sql_query_destroy(query);
	return NULL;
}

void sql_query_destroy(struct sql_query *query)
{
	trace_database_close(&query->database);
	free(query->text);
	free(query);
}

uint32_t sql_query_needs(const struct sql_query *query)
{
	uint32_t groups = 0;

	for (size_t i = 0; i < query->database.table_count; i++)
		if (query->database.tables[i].is_used)
			groups |= query->database.tables[i].table->needs;
	return groups;
}

struct result *sql_query_load(struct sql_query *query, struct source *source,
			      const struct scope *scope, struct error *err)
{
	return trace_database_load(&query->database, source, scope, false, err);
}

/* A virtual table can only be scanned, which for each row of a join would take quadratic time. */
static int index_tables(struct trace_database *database, struct error *err)
{
	for (size_t i = 0; i < database->table_count; i++)
		if (database->tables[i].lookups.count &&
		    virtual_table_replace(&database->tables[i], database->handle, err) < 0)
			return -1;
	return 0;
}

int sql_query_answer(struct sql_query *query, const struct result *result,
		     struct renderer *renderer, struct error *err)
{
	sqlite3_stmt *statement = NULL;
	int status = index_tables(&query->database, err);

	if (status == 0)
		status = prepare(query, &statement, err);
	if (status == 0)
		status = answer_render(query->database.handle, statement, result, renderer, err);
	sqlite.finalize(statement);
	return status;
}
