/* hookline export */
#include "export/export.h"

#include <string.h>

#include "cli/destination.h"
#include "cli/input.h"
#include "cli/message.h"

#define FORMAT_NAMES "perfetto, chrome, otlp, pprof, folded, svg, csv or sqlite"

struct export_settings {
	struct input_settings input;
	const char *path;
	const char *format;
};

struct export_format {
	const char *name;
	const char *endings[3];
	const struct analysis *analysis;
	bool is_binary;
	enum format rendering; /* for wall_time_analysis */
	/* Instead of an analysis. */
	int (*write_tables)(struct source *source, const struct scope *scope, FILE *out,
			    struct strings *warnings, struct error *err);
};

static const struct export_format formats[] = {
	{"perfetto", {".pftrace", ".perfetto-trace", ".perfetto"}, &perfetto_export, true},
	{"chrome", {".json"}, &chrome_export},
	{"otlp", {".otlp"}, &otlp_export, true},
	{"pprof", {".pb.gz", ".pprof"}, &wall_time_analysis, true, FORMAT_PPROF},
	{"folded", {".folded"}, &wall_time_analysis, false, FORMAT_FOLDED},
	{"svg", {".svg"}, &wall_time_analysis, false, FORMAT_SVG},
	{"csv", {".csv"}, .write_tables = csv_export},
	{"sqlite",
	 {".sqlite", ".sqlite3", ".db"},
	 .is_binary = true,
	 .write_tables = sqlite_export},
};

#define FIELD(name) offsetof(struct export_settings, name)

static const struct option_spec options[] = {
	{.name = "format",
	 .value = "FORMAT",
	 .type = OPTION_TEXT,
	 .offset = FIELD(format),
	 .help = FORMAT_NAMES,
	 .choices = "perfetto chrome otlp pprof folded svg csv sqlite"},
	{.name = "output",
	 .letter = 'o',
	 .value = "FILE",
	 .type = OPTION_TEXT,
	 .offset = FIELD(path),
	 .help = "where to write; its ending can stand in for --format"},
	{.name = "sample",
	 .value = "HZ",
	 .type = OPTION_COUNT,
	 .offset = FIELD(input.live.detail.sample_hz),
	 .is_positive = true,
	 .help = "for a live target, sample stacks to divide the time in user code"},
	{0},
};

static bool has_ending(const char *path, const struct export_format *format)
{
	for (size_t i = 0; i < ARRAY_COUNT(format->endings) && format->endings[i]; i++) {
		size_t length = strlen(format->endings[i]);

		if (strlen(path) >= length &&
		    strcmp(path + strlen(path) - length, format->endings[i]) == 0)
			return true;
	}
	return false;
}

static const struct export_format *choose_format(const struct export_settings *settings,
						 struct error *err)
{
	for (size_t i = 0; i < ARRAY_COUNT(formats); i++)
		if (settings->format ? strcmp(settings->format, formats[i].name) == 0
				     : settings->path && has_ending(settings->path, &formats[i]))
			return &formats[i];
	if (settings->format)
		error_usage(err, "no format '%s': choose " FORMAT_NAMES, settings->format);
	else
		error_usage(err, "give a --format: " FORMAT_NAMES);
	return NULL;
}

static int write_tables(const struct export_format *format, struct source *source,
			const struct scope *scope, struct destination *destination,
			struct result **result, struct error *err)
{
	*result = result_create("export");
	return format->write_tables(source, scope, destination->renderer.out, &(*result)->warnings,
				    err);
}

static int convert(const struct export_format *format, struct input_settings *settings,
		   struct destination *destination, struct error *err)
{
	struct export_target target = {destination->renderer.out};
	struct job job = {.analysis = format->analysis, .query = {.settings = &target}};
	bool reads_twice = format->analysis && format->analysis->wants_another_pass;
	struct input input;

	if (format->is_binary && destination_refuse_terminal(destination, err) < 0)
		return -1;
	/* Writing every span is slower than a busy target, so that is recorded first. */
	if (input_open(&input, settings, destination, !settings->path || reads_twice, err) < 0)
		return -1;
	int status = format->analysis
			     ? analyses_run(input.source, &job, 1, &settings->scope, NULL, err)
			     : write_tables(format, input.source, &settings->scope, destination,
					    &job.result, err);
	int exit_status = input_close(&input);

	destination->renderer.format = format->rendering;
	if (status == 0 && job.result->tables.count)
		status = destination_write(destination, job.result, err);
	else if (status == 0)
		message_warnings(&job.result->warnings);
	result_destroy(job.result);
	return status < 0 ? -1 : exit_status;
}

static int run(const struct command *command, void *data, const struct arguments *arguments,
	       struct error *err)
{
	struct export_settings *settings = data;
	struct input_settings *input = &settings->input;
	const struct export_format *format = choose_format(settings, err);
	struct destination destination;

	input->live.groups = EVENTS_DEFAULT | (input->live.detail.sample_hz ? EVENTS_SAMPLES : 0);
	if (!format ||
	    input_settle(input, arguments, arguments_first(arguments), settings->path, err) < 0 ||
	    input_require(input, err) < 0 ||
	    destination_open_path(&destination, settings->path, err) < 0)
		return -1;
	return destination_close(&destination, convert(format, input, &destination, err), err);
}

const struct command export_command = {
	.name = "export",
	.summary = "write a trace for Perfetto, OpenTelemetry, pprof or a database",
	.usage = "[OPTIONS] (FILE | " INPUT_USAGE ")",
	.description =
		"perfetto and chrome are timelines. otlp holds the requests as OpenTelemetry\n"
		"spans. pprof, folded and svg hold all of the threads' time by stack, in\n"
		"nanoseconds. csv has a line for each span, and sqlite the tables of query.",
	.example = "hookline export trace.hlt --format perfetto -o trace.pftrace\n"
		   "hookline export trace.hlt -o requests.otlp\n"
		   "hookline export trace.hlt --from 2s --to 3s -o spans.csv\n"
		   "sudo hookline export --sample 99 -o flame.svg -- ./batch-job",
	.groups = {{"Options", options, 0}, INPUT_GROUPS(FIELD(input))},
	.settings_bytes = sizeof(struct export_settings),
	.max_words = 1,
	.takes_command = true,
	.run = run,
};
