/* hookline top */
#include "view/top.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/units.h"
#include "cli/ask.h"
#include "cli/input.h"
#include "cli/jobs.h"
#include "cli/message.h"
#include "output/screen.h"
#include "target/stop.h"

#define FIELD(name) offsetof(struct top_options, name)
#define SHORTEST_INTERVAL_NS (100 * NS_PER_MS)

struct top_options {
	struct input_settings input;
	struct output_settings output;
	const char *trace_path;
};

static const struct option_spec options[] = {
	{.name = "interval",
	 .value = "TIME",
	 .type = OPTION_DURATION,
	 .offset = FIELD(input.scope.interval_ns),
	 .help = "update this often",
	 .initial = "1s",
	 .is_positive = true},
	{.name = "save-as",
	 .value = "FILE",
	 .type = OPTION_TEXT,
	 .offset = FIELD(trace_path),
	 .help = "the trace that the key s writes",
	 .initial = "top.hlt"},
	{.name = "sample",
	 .value = "HZ",
	 .type = OPTION_COUNT,
	 .offset = FIELD(input.live.detail.sample_hz),
	 .help = "samples a second on each CPU, for the screen",
	 .initial = "49",
	 .is_positive = true},
	{0},
};

/* The commands that it starts must neither take the screen's keys nor write on it. */
static struct live *start_off_terminal(const struct live_settings *settings, int output_fd,
				       struct error *err)
{
	int null_fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
	int terminal_fds[STDERR_FILENO + 1];

	for (int fd = 0; fd <= STDERR_FILENO; fd++) {
		terminal_fds[fd] = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
		dup2(fd == STDIN_FILENO ? null_fd : output_fd, fd);
	}
	struct live *live = live_start(settings, err);

	for (int fd = 0; fd <= STDERR_FILENO; fd++) {
		dup2(terminal_fds[fd], fd);
		close(terminal_fds[fd]);
	}
	close(null_fd);
	return live;
}

static void print_held_output(int fd)
{
	char buffer[BUFSIZ];
	ssize_t count;

	for (off_t at = 0; (count = pread(fd, buffer, sizeof(buffer), at)) > 0; at += count)
		if (file_write_all(STDOUT_FILENO, buffer, count) < 0)
			break;
}

static void stop(void)
{
	kill(getpid(), SIGINT);
}

static void add_jobs(struct jobs *jobs, const char *const *names, uint32_t groups)
{
	for (; *names; names++)
		if (analysis_is_answerable(analysis_find(*names), groups))
			jobs_add(jobs, analysis_find(*names));
}

static int watch(const struct top_options *settings, struct source *source, struct strings *notes,
		 struct error *err)
{
	struct jobs jobs = {0}, stack_jobs = {0};
	char *target = target_describe(&settings->input.live.target);

	jobs_add(&jobs, analysis_find("report"));
	add_jobs(&jobs, (const char *[]){"requests", "why", NULL}, source->info.groups);
	add_jobs(&stack_jobs, (const char *[]){"requests", "profile", "offcputime", NULL},
		 source->info.groups);
	struct top_settings top = {.scope = settings->input.scope,
				   .target = target,
				   .trace_path = settings->trace_path,
				   .jobs = jobs.items,
				   .job_count = jobs.count,
				   .stack_jobs = stack_jobs.items,
				   .stack_job_count = stack_jobs.count,
				   .stop = stop};
	int status = screen_open(stop_fd(), err);

	if (status == 0) {
		status = top_run(&top, source, notes, err);
		screen_close();
	}
	message_warnings(&source->warnings);
	if (status == 0)
		message_warnings(&jobs.items->result->warnings);
	jobs_free(&jobs);
	jobs_free(&stack_jobs);
	free(target);
	return status;
}

static int show_screen(struct top_options *settings, struct error *err)
{
	struct live_settings *live_settings = &settings->input.live;
	struct strings notes = {0};
	int output_fd = file_open_temporary(err);

	if (output_fd < 0)
		return -1;
	live_settings->groups = EVENTS_DEFAULT | EVENTS_SAMPLES;
	struct live *live = start_off_terminal(live_settings, output_fd, err);
	int status = live ? watch(settings, live_source(live), &notes, err) : -1;
	int exit_status = live ? live_close(live) : 0;

	print_held_output(output_fd);
	close(output_fd);
	vec_for_each(note, &notes)
		message_note("%s", *note);
	strings_free(&notes);
	return status < 0 ? -1 : exit_status;
}

static int print_reports(struct top_options *settings, struct error *err)
{
	struct job job = {.analysis = analysis_find("report")};

	settings->input.live.detail.sample_hz = 0;
	return ask_job(&job, &settings->input, &settings->output, err);
}

static int run(const struct command *command, void *data, const struct arguments *arguments,
	       struct error *err)
{
	struct top_options *settings = data;
	const struct output_settings *output = &settings->output;

	if (settings->input.scope.interval_ns < SHORTEST_INTERVAL_NS)
		return error_usage(err, "--interval must be at least %s",
				   format_duration(SHORTEST_INTERVAL_NS).text);
	if (strcmp(settings->trace_path, "-") == 0)
		return error_usage(err,
				   "--save-as needs a file, since the screen has standard output");
	if (input_settle(&settings->input, arguments, NULL, output->path, err) < 0)
		return -1;
	target_default_to_all(&settings->input.live.target);
	settings->input.live.is_light = true;
	if (output->path || output->format || output->is_json || !screen_is_possible())
		return print_reports(settings, err);
	return show_screen(settings, err);
}

const struct command top_command = {
	.name = "top",
	.summary = "findings, endpoints and threads on a live screen",
	.usage = "[OPTIONS] [" TARGET_USAGE "]",
	.description =
		"It records as --light does. Enter shows a row's stacks, and s saves the last 30\n"
		"seconds as a trace. Off a terminal it prints what report --interval does.",
	.example =
		"sudo hookline top\nsudo hookline top -p 812,830\nsudo hookline top --format jsonl -d 1m",
	.groups = {{"Options", options, 0},
		   LIVE_GROUPS(FIELD(input.live)),
		   {"Output", output_options, FIELD(output)}},
	.settings_bytes = sizeof(struct top_options),
	.takes_command = true,
	.run = run,
};
