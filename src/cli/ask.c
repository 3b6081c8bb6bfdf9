#include "cli/ask.h"

#include <unistd.h>

#include "base/file.h"
#include "cli/destination.h"
#include "cli/input.h"
#include "cli/message.h"
#include "cli/reading_progress.h"
#include "cli/recording.h"

#define SHORTEST_INTERVAL_NS NS_PER_MS

struct ask_settings {
	struct input_settings input;
	struct output_settings output;
	uint64_t min_ns;
	max_align_t own[]; /* the analysis's */
};

struct ask_command {
	struct command command;
	struct option_spec options[3];
	char usage[192];
};

/* What the run's callbacks need. */
struct asking {
	struct destination destination;
	bool is_live;
	bool is_streaming;
};

static int on_interval(void *context, struct result *interval, struct error *err)
{
	struct destination *destination = &((struct asking *)context)->destination;
	int status = destination->renderer.held_intervals
			     ? render_hold_interval(&destination->renderer, interval, err)
			     : destination_write(destination, interval, err);

	result_destroy(interval);
	return status;
}

static int on_rows(void *context, struct table *rows, struct error *err)
{
	struct asking *asking = context;
	struct renderer *renderer = &asking->destination.renderer;

	if (render_can_stream(renderer, rows)) {
		reading_progress_stop();
		render_stream(renderer, rows);
		asking->is_streaming = true;
	} else if (renderer->is_interval) {
		/* The intervals have shown them. */
		table_clear(rows);
	}
	return ferror(renderer->out) ? destination_commit(&asking->destination, err) : 0;
}

static int on_tick(void *context, const struct model *model, struct error *err)
{
	struct asking *asking = context;

	if (asking->is_streaming)
		return destination_commit(&asking->destination, err);
	if (asking->is_live)
		show_progress(model, 0);
	return 0;
}

/* After intervals, text adds the whole; a format for programs must not count everything twice. */
static int deliver(struct destination *destination, const struct result *result, struct error *err)
{
	struct renderer *renderer = &destination->renderer;

	if (renderer->is_interval && renderer->format != FORMAT_TEXT) {
		message_warnings(&result->warnings);
		return 0;
	}
	renderer->is_interval = false;
	return destination_write(destination, result, err);
}

static int answer(struct job *job, struct input_settings *settings, struct asking *asking,
		  struct error *err)
{
	struct renderer *renderer = &asking->destination.renderer;
	struct input input;

	if (settings->scope.interval_ns &&
	    (renderer->format == FORMAT_SVG || renderer->format == FORMAT_PPROF))
		return error_usage(err,
				   "svg and pprof hold one result, so they take no --interval");
	if (input_open(&input, settings, &asking->destination, job->analysis->wants_another_pass,
		       err) < 0)
		return -1;
	asking->is_live = input.live;
	renderer->is_interval = settings->scope.interval_ns && renderer->format != FORMAT_JSON;
	bool takes_intervals = renderer->is_interval || renderer->held_intervals;
	struct progress_sink sink = {.context = asking,
				     .on_interval = takes_intervals ? on_interval : NULL,
				     .on_rows = on_rows,
				     .on_tick = on_tick};
	int status = analyses_run(input.source, job, 1, &settings->scope, &sink, err);
	int exit_status = input_close(&input);

	if (status == 0)
		status = deliver(&asking->destination, job->result, err);
	result_destroy(job->result);
	return status < 0 ? -1 : exit_status;
}

static int prepare_live(const struct job *job, struct live_settings *live, struct error *err)
{
	const struct analysis *analysis = job->analysis;

	if (live->is_light && analysis->needs & EVENTS_HEAVY)
		return error_usage(err, "%s needs every syscall: drop --light", analysis->name);
	target_default_to_all(&live->target);
	live->groups = analysis->needs | analysis->uses;
	return analysis->prepare ? analysis->prepare(&job->query, &live->detail, err) : 0;
}

/* JSON's intervals come after the whole. Where no file can be had for them, they stay in memory. */
static FILE *open_held_intervals(void)
{
	int fd = file_open_temporary(&(struct error){0});
	FILE *file = fd < 0 ? NULL : fdopen(fd, "w+");

	if (fd >= 0 && !file)
		close(fd);
	return file;
}

int ask_job(struct job *job, struct input_settings *input, const struct output_settings *output,
	    struct error *err)
{
	struct asking asking = {0};

	if ((!input->path && prepare_live(job, &input->live, err) < 0) ||
	    destination_open(&asking.destination, output, err) < 0)
		return -1;
	job->query.path = input->path;
	struct renderer *renderer = &asking.destination.renderer;

	if (input->scope.interval_ns && renderer->format == FORMAT_JSON)
		renderer->held_intervals = open_held_intervals();
	int status = answer(job, input, &asking, err);

	if (renderer->held_intervals)
		fclose(renderer->held_intervals);
	return destination_close(&asking.destination, status, err);
}

static int run(const struct command *command, void *data, const struct arguments *arguments,
	       struct error *err)
{
	const struct analysis *analysis = command->analysis;
	struct ask_settings *settings = data;
	struct input_settings *input = &settings->input;
	const char *word = arguments_first(arguments);
	struct job job = {.analysis = analysis,
			  .query = {.min_ns = settings->min_ns,
				    .operand = analysis->operand ? word : NULL,
				    .settings = settings->own}};

	if (analysis->operand && !word)
		return error_usage(err, "%s needs a %s", analysis->name, analysis->operand);
	if (input->scope.interval_ns && input->scope.interval_ns < SHORTEST_INTERVAL_NS)
		return error_usage(err, "--interval must be at least %s",
				   format_duration(SHORTEST_INTERVAL_NS).text);
	if (input_settle(input, arguments, analysis->operand ? NULL : word, settings->output.path,
			 err) < 0 ||
	    (analysis->takes_file && input_require(input, err) < 0))
		return -1;
	return ask_job(&job, input, &settings->output, err);
}

const struct command *ask_command(const struct analysis *analysis)
{
	struct ask_command *ask = mem_alloc(sizeof(*ask));

	snprintf(ask->usage, sizeof(ask->usage), "%s%s[OPTIONS] [%s" INPUT_USAGE "]",
		 analysis->operand ? analysis->operand : "", analysis->operand ? " " : "",
		 analysis->takes_file ? "FILE | " : "");
	ask->options[0] = (struct option_spec){.name = "min",
					       .value = "TIME",
					       .type = OPTION_DURATION,
					       .offset = offsetof(struct ask_settings, min_ns),
					       .help = "only count and total what is shorter",
					       .initial = analysis->default_min};
	ask->options[1] = (struct option_spec){
		.name = "interval",
		.value = "TIME",
		.type = OPTION_DURATION,
		.offset = offsetof(struct ask_settings, input.scope.interval_ns),
		.help = "give a result for each such stretch",
		.is_positive = true};
	ask->command = (struct command){
		.name = analysis->name,
		.summary = analysis->summary,
		.usage = ask->usage,
		.description = analysis->description,
		.example = analysis->example,
		.groups =
			{
				{"Options", analysis->options, offsetof(struct ask_settings, own)},
				INPUT_GROUPS(offsetof(struct ask_settings, input)),
				{"Filters", ask->options, 0},
				{"Output",
				 analysis->lacks_flame_graph ? output_options
							     : flame_output_options,
				 offsetof(struct ask_settings, output)},
			},
		.settings_bytes = sizeof(struct ask_settings) + analysis->settings_bytes,
		.max_words = 1,
		.takes_command = true,
		.analysis = analysis,
		.run = run,
	};
	return &ask->command;
}
