/* hookline view */
#include "cli/view.h"

#include <string.h>
#include <sys/stat.h>

#include "cli/destination.h"
#include "cli/input.h"
#include "cli/jobs.h"
#include "cli/message.h"
#include "view/view.h"

#define FIELD(name) offsetof(struct view_options, name)
#define DEFAULT_LIMIT "47M" /* under 50 MB */
#define SMALLEST_LIMIT_BYTES MIB

struct view_options {
	struct input_settings input;
	const char *path;
	struct strings moments;
	uint64_t limit_bytes;
	VEC(uint64_t) moments_ns;
};

static const struct option_spec options[] = {
	{.name = "output",
	 .letter = 'o',
	 .value = "FILE",
	 .type = OPTION_TEXT,
	 .offset = FIELD(path),
	 .help = "the page; - is standard output",
	 .initial = "trace.html"},
	{.name = "max-size",
	 .value = "SIZE",
	 .type = OPTION_SIZE,
	 .offset = FIELD(limit_bytes),
	 .help = "summarise the timeline where more would not fit",
	 .initial = DEFAULT_LIMIT},
	{.name = "around",
	 .value = "TIME",
	 .type = OPTION_TEXTS,
	 .offset = FIELD(moments),
	 .help = "keep full detail around this moment too; it repeats"},
	{.name = "sample",
	 .value = "HZ",
	 .type = OPTION_COUNT,
	 .offset = FIELD(input.live.detail.sample_hz),
	 .help = "samples a second on each CPU, for a live target",
	 .initial = "99",
	 .is_positive = true},
	{0},
};

/* The page holds the results of those that the trace can answer. path takes the longest. */
static const char *const tools[] = {
	"report",	   "why",     "why --tail", "requests", "offcputime",	     "profile",
	"syscall-latency", "runqlat", "cpudist",    "tcplife",	"transport-latency", "biolatency",
	"uring-latency",   "path",
};

static int parse_moments(struct view_options *settings, struct error *err)
{
	vec_for_each(text, &settings->moments) {
		vec_push(&settings->moments_ns, 0);
		if (!parse_duration(*text, vec_last(&settings->moments_ns)))
			return error_usage(err,
					   "--around takes a time such as 2.5s or 800ms, not '%s'",
					   *text);
	}
	return 0;
}

static bool is_regular_file(const char *path)
{
	struct stat status;

	return path && strcmp(path, "-") != 0 && stat(path, &status) == 0 &&
	       S_ISREG(status.st_mode);
}

static int settle(struct view_options *settings, const struct arguments *arguments,
		  struct error *err)
{
	struct input_settings *input = &settings->input;

	if (settings->limit_bytes < SMALLEST_LIMIT_BYTES)
		return error_usage(err, "--max-size must be at least %s",
				   format_size(SMALLEST_LIMIT_BYTES).text);
	input->live.groups = EVENTS_DEFAULT | EVENTS_SAMPLES;
	if (input_settle(input, arguments, arguments_first(arguments), settings->path, err) < 0)
		return -1;
	return input_require(input, err);
}

/* With nothing hidden by a minimum, so that the page's parts add up. */
static void add_tools(struct jobs *jobs, const char **names, uint32_t groups,
		      const char *trace_path)
{
	for (size_t i = 0; i < ARRAY_COUNT(tools); i++) {
		char words[32];
		char *option = words;

		snprintf(words, sizeof(words), "%s", tools[i]);
		const struct analysis *analysis = analysis_find(strsep(&option, " "));

		if (!analysis_is_answerable(analysis, groups))
			continue;
		names[jobs->count] = tools[i];
		struct query *query = &jobs_add_with(jobs, analysis, option)->query;

		query->min_ns = 0;
		query->path = trace_path;
	}
}

static int write_page(struct view_options *settings, const struct destination *destination,
		      struct strings *warnings, struct error *err)
{
	struct jobs jobs = {0};
	const char *names[ARRAY_COUNT(tools)];
	struct input input;

	if (input_open(&input, &settings->input, destination, true, err) < 0)
		return -1;
	message_status("writing the page");
	add_tools(&jobs, names, input.source->info.groups, settings->input.path);
	struct view view = {
		.scope = settings->input.scope,
		.limit_bytes = settings->limit_bytes,
		.moments_ns = settings->moments_ns.items,
		.moment_count = settings->moments_ns.count,
		.jobs = jobs.items,
		.names = names,
		.job_count = jobs.count,
		.trace_path = is_regular_file(settings->input.path) ? settings->input.path : NULL,
	};
	int status = view_write(&view, input.source, destination->renderer.out, warnings, err);
	int exit_status = input_close(&input);

	jobs_free(&jobs);
	return status < 0 ? -1 : exit_status;
}

static int save(struct view_options *settings, struct strings *warnings, struct error *err)
{
	struct destination destination;

	if (destination_open_path(&destination, settings->path, err) < 0)
		return -1;
	return destination_close(&destination, write_page(settings, &destination, warnings, err),
				 err);
}

int view_save(const char *trace_path, const char *page_path, struct strings *warnings,
	      struct error *err)
{
	struct view_options settings = {.input = {.path = trace_path}, .path = page_path};

	parse_size(DEFAULT_LIMIT, &settings.limit_bytes);
	return save(&settings, warnings, err);
}

static void announce(const char *path)
{
	struct stat status;

	if (is_regular_file(path) && stat(path, &status) == 0)
		message_note("wrote %s (%s): open it in a browser", path,
			     format_size(status.st_size).text);
}

static int run(const struct command *command, void *data, const struct arguments *arguments,
	       struct error *err)
{
	struct view_options *settings = data;
	struct strings warnings = {0};

	if (output_check_ending(command, settings->path, "html", err) < 0)
		return -1;
	int status = parse_moments(settings, err) < 0 || settle(settings, arguments, err) < 0
			     ? -1
			     : save(settings, &warnings, err);

	message_warnings(&warnings);
	if (status >= 0)
		announce(settings->path);
	strings_free(&warnings);
	vec_free(&settings->moments_ns);
	return status;
}

const struct command view_command = {
	.name = "view",
	.summary = "a timeline, findings and flame graphs in one HTML file",
	.usage = "[OPTIONS] [FILE | " INPUT_USAGE "]",
	.description =
		"The page works offline and needs no server. Its figures are those of report, why and\n"
		"the other tools. A trace too large for it keeps full detail around the findings.",
	.example = "hookline view trace.hlt -o trace.html\n"
		   "hookline view trace.hlt --from 41s --to 43s -o stall.html\n"
		   "sudo hookline view -p 812 -d 5",
	.groups = {{"Options", options, 0}, INPUT_GROUPS(FIELD(input))},
	.settings_bytes = sizeof(struct view_options),
	.max_words = 1,
	.takes_command = true,
	.run = run,
};
