/* hookline compare */
#include <math.h>
#include <string.h>
#include <unistd.h>

#include "analysis/compare/comparison.h"
#include "cli/destination.h"
#include "cli/folder.h"
#include "cli/input.h"
#include "cli/jobs.h"
#include "cli/message.h"
#include "prog/profile/profile.h"
#include "view/comparison_page.h"

struct compare_settings {
	struct strings paths[SIDES];
	const char *requests;
	const char *fail_over;
	struct scope scope;
	struct output_settings output;
};

#define FIELD(name) offsetof(struct compare_settings, name)

static const struct option_spec options[] = {
	{.name = "before",
	 .value = "PATH...",
	 .type = OPTION_WORDS,
	 .offset = FIELD(paths[BEFORE]),
	 .help = "the runs of the old configuration"},
	{.name = "after",
	 .value = "PATH...",
	 .type = OPTION_WORDS,
	 .offset = FIELD(paths[AFTER]),
	 .help = "the runs of the new one"},
	{.name = "requests",
	 .value = "N[,M]",
	 .type = OPTION_TEXT,
	 .offset = FIELD(requests),
	 .help = "each run served N requests; M if those after differ"},
	{.name = "fail-over",
	 .value = "PERCENT",
	 .type = OPTION_TEXT,
	 .offset = FIELD(fail_over),
	 .help = "exit 3 if a total is significantly worse, by more than this"},
	{0},
};

static int parse_requests(const char *text, struct comparison_side sides[SIDES], struct error *err)
{
	size_t length = strcspn(text, ",");
	char *first = mem_copy(text, length);
	const char *second = text[length] ? text + length + 1 : first;
	/* In "20,000" the comma was meant otherwise. */
	bool is_valid = parse_count(first, &sides[BEFORE].requests) && sides[BEFORE].requests &&
			parse_count(second, &sides[AFTER].requests) && *second != '0';

	free(first);
	return is_valid ? 0
			: error_usage(err,
				      "--requests needs a count such as 20000, or one a side such "
				      "as 20000,18500, not '%s'",
				      text);
}

static int summarise_trace(const char *path, const struct scope *scope, struct run_summary *summary,
			   struct error *err)
{
	const struct analysis *why = analysis_find("why");
	struct jobs jobs = {0};
	struct input input;

	if (input_open_file(&input, path, err) < 0)
		return -1;
	*(struct run_summary **)jobs_add(&jobs, &run_summary_analysis)->query.settings = summary;
	if (analysis_is_answerable(why, input.source->info.groups))
		jobs_add(&jobs, why);
	int status = analyses_run(input.source, jobs.items, jobs.count, scope, NULL, err);

	if (status == 0 && jobs.count > 1)
		run_summary_add_findings(summary, jobs.items[1].result);
	if (status == 0 && !summary->window_ns)
		status = error_set(err, "%s covers no time", path);
	jobs_free(&jobs);
	input_close(&input);
	return status;
}

/* Adds its label, if it has one that is new, to labels. */
static int add_run(struct comparison_side *side, const char *path, const struct scope *scope,
		   struct strings *labels, struct error *err)
{
	char trace[PATH_MAX];

	vec_push(&side->runs, mem_alloc(sizeof(struct run_summary)));
	if (folder_find_trace(path, trace, err) < 0)
		return -1;
	char *label = folder_read_label(path);

	if (label && !strings_contain(labels, label))
		strings_add(labels, "%s", label);
	free(label);
	return summarise_trace(trace, scope, *vec_last(&side->runs), err);
}

static int load_side(struct comparison_side *side, const struct strings *paths,
		     const struct scope *scope, struct error *err)
{
	struct strings labels = {0};
	int status = 0;

	for (size_t i = 0; i < paths->count && status == 0; i++)
		status = add_run(side, paths->items[i], scope, &labels, err);
	side->label =
		labels.count ? strings_join(&labels, ", ")
			     : mem_printf("%s%s", paths->items[0], paths->count > 1 ? ", ..." : "");
	if (labels.count > 1)
		message_note("one side mixes runs with different labels: %s", side->label);
	strings_free(&labels);
	return status;
}

static void free_side(struct comparison_side *side)
{
	vec_for_each(run, &side->runs) {
		run_summary_free(*run);
		free(*run);
	}
	vec_free(&side->runs);
	free(side->label);
}

static int check_limit(const struct comparison *comparison, double percent)
{
	const struct metric_change *worst = comparison_regression(comparison, percent / 100);

	if (!worst)
		return STATUS_OK;
	message_note("%s changed by %+.1f%%, which is over --fail-over %g", worst->name,
		     100 * change_ratio(worst), percent);
	return STATUS_OVER_LIMIT;
}

static bool wants_page(const struct output_settings *output)
{
	return output->format && strcmp(output->format, "html") == 0;
}

static int open_destination(const struct compare_settings *settings,
			    struct destination *destination, struct error *err)
{
	const struct output_settings *output = &settings->output;

	if (!wants_page(output))
		return destination_open(destination, output, err);
	if (output->is_json || output->table)
		return error_usage(err, "--format html goes with neither --json nor --table");
	if (!output->path && isatty(STDOUT_FILENO))
		return error_usage(err, "--format html needs a file: add -o changes.html");
	return destination_open_path(destination, output->path, err);
}

static int write_page(const struct comparison *comparison, const struct result *result,
		      const struct destination *destination, struct error *err)
{
	message_clear_status();
	message_warnings(&result->warnings);
	return comparison_page_write(comparison, result, destination->renderer.out, err);
}

static int compare(const struct compare_settings *settings, struct comparison_side sides[SIDES],
		   double limit_percent, struct destination *destination, struct error *err)
{
	struct comparison comparison;

	for (int which = 0; which < SIDES; which++)
		if (load_side(&sides[which], &settings->paths[which], &settings->scope, err) < 0)
			return -1;
	comparison_make(&comparison, sides);
	struct result *result = comparison_report(&comparison, settings->output.shows_all_rows);
	int status = wants_page(&settings->output)
			     ? write_page(&comparison, result, destination, err)
			     : destination_write(destination, result, err);

	if (status == 0)
		status = check_limit(&comparison, limit_percent);
	result_destroy(result);
	comparison_free(&comparison);
	return status;
}

static bool has_profile(const struct compare_settings *settings)
{
	for (int which = 0; which < SIDES; which++)
		vec_for_each(path, &settings->paths[which])
			if (profile_is_saved(*path))
				return true;
	return false;
}

static int compare_profiles(const struct compare_settings *settings,
			    const struct comparison_side sides[SIDES], double limit_percent,
			    struct destination *destination, struct error *err)
{
	const struct strings *paths = settings->paths;
	const struct scope *scope = &settings->scope;
	struct profile_pair pair = {.paths = {paths[BEFORE].items[0], paths[AFTER].items[0]},
				    .operations = {sides[BEFORE].requests, sides[AFTER].requests}};

	if (paths[BEFORE].count > 1 || paths[AFTER].count > 1 || scope->from_ns || scope->to_ns ||
	    scope->filter.comms.count || scope->filter.tids.count)
		return error_usage(err,
				   "saved profiles are compared one a side, and without filters");
	if (wants_page(&settings->output))
		return error_usage(err,
				   "--format html is for traces and captures, not saved profiles");
	struct result *result = profile_compare(&pair, err);
	int status = result ? destination_write(destination, result, err) : -1;

	result_destroy(result);
	if (status < 0 || 100 * pair.growth <= limit_percent)
		return status;
	message_note("the programs' cost changed by %+.1f%%, which is over --fail-over %g",
		     100 * pair.growth, limit_percent);
	return STATUS_OVER_LIMIT;
}

static int spare_run(const char *output_path, const char *path, struct error *err)
{
	char *trace = mem_printf("%s/" FOLDER_TRACE, path);
	int status = destination_spare(output_path, trace, err);

	free(trace);
	return status < 0 ? -1 : destination_spare(output_path, path, err);
}

static int settle_paths(struct compare_settings *settings, const struct arguments *arguments,
			struct error *err)
{
	struct strings *paths = settings->paths;
	bool has_lists = paths[BEFORE].count || paths[AFTER].count;

	if (has_lists ? arguments->words.count || !paths[BEFORE].count || !paths[AFTER].count
		      : arguments->words.count != SIDES)
		return error_usage(err, "give two runs, BEFORE and AFTER, or several a side with "
					"--before and --after");
	for (size_t which = 0; which < arguments->words.count; which++)
		strings_add(&paths[which], "%s", arguments->words.items[which]);
	for (int which = 0; which < SIDES; which++)
		vec_for_each(path, &paths[which])
			if (spare_run(settings->output.path, *path, err) < 0)
				return -1;
	return 0;
}

static int run(const struct command *command, void *data, const struct arguments *arguments,
	       struct error *err)
{
	struct compare_settings *settings = data;
	struct comparison_side sides[SIDES] = {0};
	struct destination destination;
	double limit_percent = INFINITY;

	if (settings->fail_over && !parse_real(settings->fail_over, &limit_percent))
		return error_usage(err, "--fail-over needs a percentage such as 10, not '%s'",
				   settings->fail_over);
	if (scope_check(&settings->scope, err) < 0 || settle_paths(settings, arguments, err) < 0 ||
	    (settings->requests && parse_requests(settings->requests, sides, err) < 0) ||
	    open_destination(settings, &destination, err) < 0)
		return -1;
	int status = has_profile(settings)
			     ? compare_profiles(settings, sides, limit_percent, &destination, err)
			     : compare(settings, sides, limit_percent, &destination, err);

	free_side(&sides[BEFORE]);
	free_side(&sides[AFTER]);
	return destination_close(&destination, status, err);
}

const struct command compare_command = {
	.name = "compare",
	.summary = "what changed between two runs, and what is only noise",
	.usage = "[OPTIONS] (BEFORE AFTER | --before PATH... --after PATH...)",
	.description =
		"Each run is a trace or a capture folder. Figures are per request where requests are\n"
		"marked, inferred or given, else per run for whole commands, and else per second.\n"
		"A difference is significant if it is larger than NOISE. --all-rows also shows the\n"
		"details that did not change.\n"
		"-o FILE.html makes a page of both sides, with differential flame graphs.\n"
		"It also takes two profiles that prog profile --save wrote.",
	.example = "hookline compare old.hlt new.hlt\n"
		   "hookline compare --before old-* --after new-* --requests 20000 --fail-over 10",
	.groups = {{"Options", options, 0},
		   {"Filters", scope_options, FIELD(scope)},
		   {"Output", page_output_options, FIELD(output)}},
	.settings_bytes = sizeof(struct compare_settings),
	.max_words = SIDES,
	.run = run,
};
