/* hookline query */
#include "base/file.h"
#include "cli/destination.h"
#include "cli/input.h"
#include "cli/message.h"
#include "export/sql/sql.h"

enum { MAX_FILE_BYTES = 1 << 20 };

struct query_settings {
	struct input_settings input;
	struct output_settings output;
	const char *sql_path;
	uint64_t sample_hz;
	bool shows_schema;
};

#define FIELD(member) offsetof(struct query_settings, member)

static const struct option_spec options[] = {
	{.name = "file",
	 .letter = 'f',
	 .value = "FILE",
	 .type = OPTION_TEXT,
	 .offset = FIELD(sql_path),
	 .help = "read the SQL from FILE"},
	{.name = "schema",
	 .type = OPTION_FLAG,
	 .offset = FIELD(shows_schema),
	 .help = "list the tables and their columns"},
	{.name = "sample",
	 .value = "HZ",
	 .type = OPTION_COUNT,
	 .offset = FIELD(sample_hz),
	 .help = "the rate for a live target, if the query reads samples",
	 .initial = "99",
	 .is_positive = true},
	{0},
};

static int show_schema(const struct output_settings *output, struct error *err)
{
	struct result *schema = sql_schema();
	int status = destination_deliver(output, schema, err);

	result_destroy(schema);
	return status;
}

static struct sql_query *create_query(const struct query_settings *settings,
				      const struct arguments *arguments, struct error *err)
{
	struct sql_query *query = NULL;
	struct bytes text = {0};

	if (!settings->sql_path)
		return sql_query_create(*vec_last(&arguments->words), err);
	if (destination_spare(settings->output.path, settings->sql_path, err) == 0 &&
	    file_read(settings->sql_path, MAX_FILE_BYTES, &text, err) == 0)
		query = sql_query_create((const char *)text.items, err);
	vec_free(&text);
	return query;
}

static int answer(struct sql_query *query, struct query_settings *settings,
		  struct destination *destination, struct error *err)
{
	struct input_settings *source = &settings->input;
	struct input input;

	if (!source->path && source->live.is_light && sql_query_needs(query) & EVENTS_HEAVY)
		return error_usage(err, "the query needs every syscall: drop --light");
	source->live.groups = EVENTS_DEFAULT | sql_query_needs(query);
	if (source->live.groups & EVENTS_SAMPLES)
		source->live.detail.sample_hz = settings->sample_hz;
	/* Storing every row can be slower than a busy target, so that is recorded first. */
	if (input_open(&input, source, destination, !source->path, err) < 0)
		return -1;
	struct result *result = sql_query_load(query, input.source, &source->scope, err);
	int exit_status = input_close(&input);
	int status = result ? sql_query_answer(query, result, &destination->renderer, err) : -1;

	if (status == 0)
		status = destination_commit(destination, err);
	if (status == 0)
		message_warnings(&result->warnings);
	result_destroy(result);
	return status < 0 ? -1 : exit_status;
}

static int settle(struct query_settings *settings, const struct arguments *arguments,
		  struct error *err)
{
	struct input_settings *input = &settings->input;
	size_t sql_words = !settings->sql_path;
	size_t count = arguments->words.count;

	if (count > sql_words + 1)
		return error_usage(err, "give the SQL as a word or with --file, not both");
	if (input_settle(input, arguments, count > sql_words ? arguments_first(arguments) : NULL,
			 settings->output.path, err) < 0)
		return -1;
	if (count < sql_words || input_require(input, err) < 0) {
		error_usage(err, "query needs a trace file or a target, and SQL");
		return error_hint(err, "hookline query trace.hlt 'SELECT count(*) FROM syscalls'");
	}
	return 0;
}

static int run(const struct command *command, void *data, const struct arguments *arguments,
	       struct error *err)
{
	struct query_settings *settings = data;
	struct destination destination;

	if (settings->shows_schema)
		return show_schema(&settings->output, err);
	if (settle(settings, arguments, err) < 0)
		return -1;
	struct sql_query *query = create_query(settings, arguments, err);

	if (!query)
		return -1;
	int status = destination_open(&destination, &settings->output, err);

	if (status == 0)
		status = destination_close(&destination, answer(query, settings, &destination, err),
					   err);
	sql_query_destroy(query);
	return status;
}

const struct command query_command = {
	.name = "query",
	.summary = "answer any other question with SQL",
	.usage = "[OPTIONS] (FILE | " INPUT_USAGE ") 'SQL'",
	.description =
		"The SQL is SQLite's, with percentile(VALUE, PERCENT) added. The tables are\n"
		"threads, spans, syscalls, waits, wakeups, requests, samples, frames and\n"
		"connections. Times are in nanoseconds from the trace's start. In a flame graph\n"
		"the last column is the weight, and the others are frames.",
	.example = "hookline query trace.hlt 'SELECT name, count(*) FROM syscalls GROUP BY name'\n"
		   "sudo hookline query -p 812 -d 10 -f question.sql --json\n"
		   "hookline query --schema",
	.groups = {{.title = "Options", .specs = options},
		   INPUT_GROUPS(FIELD(input)),
		   {.title = "Output", .specs = flame_output_options, .offset = FIELD(output)}},
	.settings_bytes = sizeof(struct query_settings),
	.max_words = 2,
	.takes_command = true,
	.run = run,
};
