/* prog list and prog top: the loaded programs, once or live. */
#include <poll.h>
#include <stdio.h>

#include "base/units.h"
#include "cli/command.h"
#include "cli/destination.h"
#include "output/screen.h"
#include "prog/inventory/screen_top.h"
#include "prog/profile/annotate.h"
#include "prog/profile/profiler.h"
#include "target/stop.h"

#define PROFILE_NS (3 * NS_PER_S)

struct settings {
	struct output_settings output;
	uint64_t duration_ns, interval_ns;
	const char *order;
};

#define FIELD(name) offsetof(struct settings, name)
#define SORT_OPTION                                                                                \
	{                                                                                          \
		.name = "sort", .value = "KEY", .type = OPTION_TEXT, .offset = FIELD(order),       \
		.initial = "cpu", .help = "cpu, runs, average, id or name",                        \
		.choices = "cpu runs average id name"                                              \
	}

static const struct option_spec list_options[] = {
	{.name = "duration",
	 .letter = 'd',
	 .value = "DURATION",
	 .type = OPTION_DURATION,
	 .offset = FIELD(duration_ns),
	 .initial = "1s",
	 .help = "count runs for this long; 0 only lists"},
	SORT_OPTION,
	{0},
};

static const struct option_spec top_options[] = {
	{.name = "duration",
	 .letter = 'd',
	 .value = "DURATION",
	 .type = OPTION_DURATION,
	 .offset = FIELD(duration_ns),
	 .is_positive = true,
	 .help = "stop after this long"},
	{.name = "interval",
	 .value = "DURATION",
	 .type = OPTION_DURATION,
	 .offset = FIELD(interval_ns),
	 .initial = "1s",
	 .is_positive = true,
	 .help = "update this often"},
	SORT_OPTION,
	{0},
};

static void sleep_until(uint64_t end_ns)
{
	for (uint64_t now_ns; !stop_time_ns() && (now_ns = clock_now_ns()) < end_ns;)
		poll(&(struct pollfd){.fd = stop_fd(), .events = POLLIN}, 1,
		     (int)min_u64((end_ns - now_ns) / NS_PER_MS + 1, INT32_MAX));
}

static int print_reading(const struct activity *activity, const char *tool,
			 struct destination *destination, struct error *err)
{
	struct result *result = activity_result(activity, tool);
	int status = destination_write(destination, result, err);

	result_destroy(result);
	return status;
}

/* Prints a reading per interval. JSON is one object, so it has one interval for the whole time. */
static int print_readings(struct activity *activity, const struct settings *settings,
			  const char *tool, struct destination *destination, struct error *err)
{
	uint64_t duration_ns = settings->duration_ns, interval_ns = settings->interval_ns;

	if (!interval_ns || destination->renderer.format == FORMAT_JSON)
		interval_ns = duration_ns = duration_ns ?: interval_ns;
	if (!interval_ns)
		return print_reading(activity, tool, destination, err);
	uint64_t end_ns = duration_ns ? activity->opened_ns + duration_ns : UINT64_MAX;

	destination->renderer.is_interval = interval_ns != duration_ns;
	for (uint64_t next_ns = activity->opened_ns; next_ns < end_ns;) {
		next_ns = min_u64(max_u64(next_ns + interval_ns, clock_now_ns()), end_ns);
		sleep_until(next_ns);
		/* The output held it up past the end, so this interval was counted only in part. */
		if (activity->statistics_fd < 0 && destination->renderer.is_interval)
			break;
		if (activity_update(activity, err) < 0 ||
		    print_reading(activity, tool, destination, err) < 0)
			return -1;
		if (stop_time_ns())
			break;
	}
	return 0;
}

static void stop_counting(void *activity)
{
	activity_stop_counting(activity);
}

/* Counting slows every BPF program, so it must end on time even if nobody reads the output. */
static int print_in_time(struct activity *activity, const struct settings *settings,
			 const char *tool, struct destination *destination, struct error *err)
{
	const struct target_settings all = {.is_all = true, .duration_ns = settings->duration_ns};
	struct session session;
	int status = session_open(&session, &all, err);

	session.callbacks =
		(struct session_callbacks){.context = activity, .on_overdue = stop_counting};
	if (status == 0)
		status = session_start(&session, err);
	if (status == 0) {
		/* Starting a session opens files, which runs the hooks on them. */
		activity_count_from_now(activity);
		status = print_readings(activity, settings, tool, destination, err);
	}
	session_close(&session);
	return status;
}

static void describe_profile(const struct profile *profile, struct document *page)
{
	struct result *result = profile_result(profile);
	struct annotation annotation = {.profile = profile};

	document_add_warnings(page, &result->warnings);
	document_add_result(page, result);
	if (annotation_open(&annotation, &(struct error){0}) == 0)
		annotation_write_page(&annotation, page);
	annotation_close(&annotation);
	result_destroy(result);
}

static int profile_program(uint32_t id, struct document *page, struct error *err)
{
	char *choice = mem_printf("%u", id);
	struct profiler profiler = {
		.target = {.is_all = true, .duration_ns = PROFILE_NS},
		.choice = choice,
		.frequency_hz = DEFAULT_FREQUENCY_HZ,
		.makes_listings = true,
	};
	struct profile profile;
	int status = profiler_run(&profiler, &profile, err);

	if (status == 0)
		describe_profile(&profile, page);
	profile_free(&profile);
	free(choice);
	return status;
}

static int show_screen(struct activity *activity, const struct settings *settings,
		       struct error *err)
{
	struct top_screen top = {.activity = activity,
				 .interval_ns = settings->interval_ns,
				 .duration_ns = settings->duration_ns,
				 .profile = profile_program};

	if (screen_open(stop_fd(), err) < 0)
		return -1;
	int status = screen_top(&top, err);

	screen_close();
	return status;
}

static int run(const struct command *command, void *raw_settings, const struct arguments *arguments,
	       struct error *err)
{
	const struct settings *settings = raw_settings;
	const struct output_settings *output = &settings->output;
	struct activity activity = {.choice = arguments->words.count ? arguments->words.items[0]
								     : NULL};
	bool is_live = settings->interval_ns;
	struct destination destination;

	if (activity_order_parse(settings->order, &activity.order, err) < 0 ||
	    stop_install(err) < 0 || destination_open(&destination, output, err) < 0)
		return -1;
	int status = activity_open(&activity, is_live || settings->duration_ns, err);

	if (status == 0 && is_live && !output->path && !output->format && !output->is_json &&
	    screen_is_possible())
		status = show_screen(&activity, settings, err);
	else if (status == 0)
		status = print_in_time(&activity, settings, command->name, &destination, err);
	activity_close(&activity);
	return destination_close(&destination, status, err);
}

const struct command prog_list_command = {
	.name = "prog list",
	.summary = "the loaded BPF programs: where, whose, and how busy",
	.usage = "[PROGRAM] [OPTIONS]",
	.description =
		"PROGRAM is an id, a name or glob, a tag or a pinned path. CPU is the share of one\n"
		"CPU. The kernel's run-time statistics are on only while hookline counts.",
	.example = "sudo hookline prog list",
	.groups = {{"Options", list_options}, {"Output", output_options, FIELD(output)}},
	.settings_bytes = sizeof(struct settings),
	.max_words = 1,
	.run = run,
};

const struct command prog_top_command = {
	.name = "prog top",
	.summary = "the loaded BPF programs, live",
	.usage = "[PROGRAM] [OPTIONS]",
	.description =
		"On a terminal it is a screen, where Enter profiles the selected program.\n"
		"Elsewhere it prints a table per interval; --json prints one for the whole time.",
	.example = "sudo hookline prog top\nsudo hookline prog top --format jsonl -d 1m",
	.groups = {{"Options", top_options}, {"Output", output_options, FIELD(output)}},
	.settings_bytes = sizeof(struct settings),
	.max_words = 1,
	.run = run,
};
