/* prog profile and prog annotate: two views of one kind of measurement. */
#include <string.h>
#include <unistd.h>

#include "base/units.h"
#include "cli/command.h"
#include "cli/message.h"
#include "cli/options.h"
#include "cli/prog_work.h"
#include "output/browser.h"
#include "output/flame.h"
#include "output/screen.h"
#include "prog/profile/annotate.h"
#include "prog/profile/profiler.h"
#include "target/stop.h"

#define HARNESS_NS (3 * NS_PER_S)

struct settings {
	struct target_settings target;
	struct work_settings work;
	struct output_settings output;
	struct strings events;
	uint64_t frequency_hz;
	const char *input, *save, *flame;
	bool shows_bytecode, hides_source;
	bool is_html;
};

#define FIELD(name) offsetof(struct settings, name)

static const struct option_spec sampling_options[] = {
	{.name = "frequency",
	 .letter = 'F',
	 .value = "HZ",
	 .type = OPTION_COUNT,
	 .offset = FIELD(frequency_hz),
	 .initial = "997",
	 .is_positive = true,
	 .help = "samples a second"},
	{.name = "event",
	 .letter = 'e',
	 .value = "EVENTS",
	 .type = OPTION_TEXTS,
	 .offset = FIELD(events),
	 .help = "as perf spells them (default cycles, or else cpu-clock)"},
	{.name = "save",
	 .value = "FILE",
	 .type = OPTION_TEXT,
	 .offset = FIELD(save),
	 .help = "keep the profile, with its code"},
	{.name = "input",
	 .letter = 'i',
	 .value = "FILE",
	 .type = OPTION_TEXT,
	 .offset = FIELD(input),
	 .help = "show a saved profile instead"},
	{0},
};

static const struct option_spec profile_options[] = {
	{.name = "flame",
	 .value = "FILE.svg",
	 .type = OPTION_TEXT,
	 .offset = FIELD(flame),
	 .help = "also write a flame graph"},
	{0},
};

static const struct option_spec annotate_options[] = {
	{.name = "bytecode",
	 .type = OPTION_FLAG,
	 .offset = FIELD(shows_bytecode),
	 .help = "show BPF instructions instead of machine code"},
	{.name = "no-source",
	 .type = OPTION_FLAG,
	 .offset = FIELD(hides_source),
	 .help = "hide the C"},
	{0},
};

static void announce(const struct profiler *profiler)
{
	char *target = target_describe(&profiler->target);
	bool is_endless = !profiler->target.duration_ns && !profiler->target.command &&
			  !profiler->target.during && !profiler->operation_count;

	message_note("sampling %s on %s%s",
		     profiler->operation ? profiler->operation->label : target,
		     profiler->counters.items[0].name, is_endless ? "; Ctrl-C ends it" : "");
	free(target);
}

/* Decides between the harness and a TARGET. With neither, and no hook to exercise, it is -a. */
static int choose_work(struct profiler *profiler, const struct settings *settings,
		       struct work *work, struct error *err)
{
	const struct work_settings *given = &settings->work;
	struct target_settings *target = &profiler->target;
	bool has_target = target_count(target) || target->during;

	if (!given->operation && !given->path && !given->cpu && !given->count &&
	    (has_target || !work->hook_count)) {
		target->is_all |= !target_count(target);
		return 0;
	}
	if (target_count(target) > (target->command != NULL))
		return error_usage(err,
				   "--op, --path, -n and --cpu go without -p, --cgroup and -a");
	profiler->operation = &work->operation;
	profiler->operation_count = given->count ?: target->command && !target->duration_ns;
	if (!profiler->operation_count && !target->duration_ns)
		target->duration_ns = HARNESS_NS;
	return work_open_operation(work, given, target->command, err);
}

static int measure(const struct settings *settings, struct profiler *profiler,
		   struct profile *profile, struct error *err)
{
	struct work work = {0};
	int status = -1;

	vec_for_each(events, &settings->events)
		if (counters_parse(&profiler->counters, *events, err) < 0)
			return -1;
	if (work_open_hooks(&work, &settings->work, 1, err) == 0 &&
	    choose_work(profiler, settings, &work, err) == 0) {
		profiler->hook = work.hook_count ? work.hooks : NULL;
		status = profiler_run(profiler, profile, err);
	}
	profiler->hook = NULL;
	profiler->operation = NULL;
	return work_close(&work, status, err);
}

static int load(const struct settings *settings, const char *choice, struct profile *profile,
		struct error *err)
{
	const struct work_settings *work = &settings->work;

	if (target_count(&settings->target) || settings->target.duration_ns ||
	    settings->events.count || work->objects.count || work->loader || work->operation ||
	    work->count)
		return error_usage(
			err, "-i shows a saved profile, and so takes no target, work or event");
	if (profile_load(profile, settings->input, err) < 0)
		return -1;
	return choice ? profile_choose(profile, choice, err) : 0;
}

static int show_profile(const struct profile *profile, FILE *flame, struct destination *destination,
			struct error *err)
{
	struct result *result = profile_result(profile);
	int status = flame ? flame_write_result(flame, result, err) : 0;

	status = status ?: destination_write(destination, result, err);
	result_destroy(result);
	return status;
}

static int show_page(const struct settings *settings, const struct annotation *annotation,
		     FILE *out, struct error *err)
{
	const struct strings *warnings = &annotation->result->warnings;
	bool is_browsed =
		!settings->output.path && !settings->output.format && screen_is_possible();
	struct document page = {0};
	int status = is_browsed ? screen_open(stop_fd(), err) : 0;

	if (is_browsed || settings->is_html)
		document_add_warnings(&page, warnings);
	annotation_write_page(annotation, &page);
	if (is_browsed && status == 0) {
		screen_browse(&page);
		screen_close();
	} else if (settings->is_html) {
		document_write_html(&page, annotation->codes.items[0]->name, out);
	} else if (!is_browsed) {
		document_write_text(&page, out);
	}
	fflush(out);
	message_warnings(warnings);
	document_free(&page);
	return status;
}

static int show_annotation(const struct settings *settings, const struct profile *profile,
			   struct destination *destination, struct error *err)
{
	struct annotation annotation = {.profile = profile,
					.shows_bytecode = settings->shows_bytecode,
					.hides_source = settings->hides_source};
	int status = annotation_open(&annotation, err);

	if (status == 0 && destination->renderer.format == FORMAT_TEXT)
		status = show_page(settings, &annotation, destination->renderer.out, err);
	else if (status == 0)
		status = destination_write(destination, annotation.result, err);
	annotation_close(&annotation);
	return status;
}

/* HTML is the text form, dressed. */
static void settle_format(struct settings *settings)
{
	struct output_settings *output = &settings->output;

	settings->is_html = output->format && strcmp(output->format, "html") == 0;
	if (settings->is_html)
		output->format = "text";
}

static int run(struct settings *settings, const struct arguments *arguments, bool is_annotate,
	       struct error *err)
{
	const char *choice = arguments->words.count ? arguments->words.items[0] : NULL;
	struct destination destination;
	struct work_files files = {0};
	struct profile profile = {0};
	FILE *save = NULL, *flame = NULL;
	int status = -1;

	settle_format(settings);
	if (destination_spare(settings->output.path, settings->input, err) < 0 ||
	    destination_spare(settings->flame, settings->input, err) < 0 ||
	    destination_open(&destination, &settings->output, err) < 0)
		return -1;
	settings->target.command = arguments->command;
	settings->work.run_as = settings->target.run_as;
	if (destination_needs_stdout(&destination) || (settings->is_html && !destination.path))
		target_spare_stdout(&settings->target);
	struct profiler profiler = {.target = settings->target,
				    .choice = choice,
				    .frequency_hz = settings->frequency_hz,
				    .makes_listings = is_annotate || settings->save,
				    .on_start = announce};

	if (work_files_add(&files, settings->save, &save, err) == 0 &&
	    work_files_add(&files, settings->flame, &flame, err) == 0)
		status = settings->input ? load(settings, choice, &profile, err)
					 : measure(settings, &profiler, &profile, err);
	if (status >= 0 && save)
		profile_save(&profile, save);
	int shown = status < 0	  ? -1
		    : is_annotate ? show_annotation(settings, &profile, &destination, err)
				  : show_profile(&profile, flame, &destination, err);

	/* The profile is kept even if it could not be shown. */
	status = work_files_close(&files, status, err);
	profile_free(&profile);
	return destination_close(&destination, shown < 0 ? -1 : status, err);
}

static int run_profile(const struct command *command, void *settings,
		       const struct arguments *arguments, struct error *err)
{
	return run(settings, arguments, false, err);
}

static int run_annotate(const struct command *command, void *settings,
			const struct arguments *arguments, struct error *err)
{
	return run(settings, arguments, true, err);
}

#define GROUPS(own_options, formats)                                                               \
	{                                                                                          \
		{"Target", target_options, FIELD(target)},                                         \
			{"Target", timing_options, FIELD(target)},                                 \
			{"Hook", hook_options, FIELD(work)},                                       \
			{"Work, instead of a target", operation_options, FIELD(work)},             \
			{"Sampling", sampling_options}, {"Output", own_options},                   \
		{                                                                                  \
			"Output", formats, FIELD(output)                                           \
		}                                                                                  \
	}

const struct command prog_profile_command = {
	.name = "prog profile",
	.summary = "where BPF programs spend their time: call tree, flame graph",
	.usage = "[PROGRAM] [TARGET] [OPTIONS]",
	.description =
		"PROGRAM is an id, a name or glob, a tag or a pinned path; the programs that it\n"
		"tail-calls come with it. Shares are of all the target's samples.",
	.example = "sudo hookline prog profile -a -d 10 --flame bpf.svg\n"
		   "sudo hookline prog profile --load policy.bpf.o --op openat --save before.prof",
	.groups = GROUPS(profile_options, flame_output_options),
	.settings_bytes = sizeof(struct settings),
	.max_words = 1,
	.takes_command = true,
	.run = run_profile,
};

const struct command prog_annotate_command = {
	.name = "prog annotate",
	.summary = "a BPF program's samples by source line and instruction",
	.usage = "[PROGRAM] [TARGET] [OPTIONS]",
	.description =
		"On a terminal it opens a browser; --format text prints instead, and --format html\n"
		"makes a page. A helper's time is on the instruction that calls it.",
	.example = "sudo hookline prog annotate check_open -p 812 -d 10\n"
		   "sudo hookline prog annotate --load policy.bpf.o -e '{cycles,instructions}'\n"
		   "hookline prog annotate -i before.prof -o before.html",
	.groups = GROUPS(annotate_options, page_output_options),
	.settings_bytes = sizeof(struct settings),
	.max_words = 1,
	.takes_command = true,
	.run = run_annotate,
};
