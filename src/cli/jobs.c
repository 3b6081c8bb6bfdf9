#include "cli/jobs.h"

#include "cli/parse.h"
#include "trace/reader.h"

bool analysis_is_answerable(const struct analysis *analysis, uint32_t groups)
{
	return analysis && !analysis->operand && !(analysis->needs & ~groups_with_implied(groups));
}

struct job *jobs_add_with(struct jobs *jobs, const struct analysis *analysis, char *option)
{
	struct command command = {.groups = {{.specs = analysis->options}}};
	void *settings = mem_alloc(max_u64(analysis->settings_bytes, 1));
	struct job job = {.analysis = analysis, .query = {.settings = settings}};
	struct arguments arguments = {0};
	struct error ignored;

	parse_command_line(&command, (char *[]){option, NULL}, settings, &arguments, &ignored);
	if (analysis->default_min)
		parse_duration(analysis->default_min, &job.query.min_ns);
	vec_push(jobs, job);
	return vec_last(jobs);
}

struct job *jobs_add(struct jobs *jobs, const struct analysis *analysis)
{
	return jobs_add_with(jobs, analysis, NULL);
}

static int run_from_start(struct source *source, struct job *jobs, size_t count, struct error *err)
{
	int status = source->seek(source, source->info.start_ns, err);

	if (status == 0)
		status = analyses_run(source, jobs, count, &(struct scope){0}, NULL, err);
	for (size_t i = 0; status < 0 && i < count; i++) {
		result_destroy(jobs[i].result);
		jobs[i].result = NULL;
	}
	return status;
}

/* One pass serves them all. If one of them refuses the trace, the others must not suffer. */
int jobs_ask_all(struct jobs *jobs, const char *path, struct strings *warnings, struct error *err)
{
	struct source *source = reader_open(path, err);
	struct error refusal;

	if (!source)
		return -1;
	for (const struct analysis *const *analysis = analyses; *analysis; analysis++)
		if (analysis_is_answerable(*analysis, source->info.groups))
			jobs_add(jobs, *analysis)->query.path = path;
	if (run_from_start(source, jobs->items, jobs->count, &refusal) < 0)
		vec_for_each(job, jobs)
			if (run_from_start(source, job, 1, &refusal) < 0)
				strings_add(warnings, "%s is left out: %s", job->analysis->name,
					    refusal.message);
	source->close(source);
	return 0;
}

void jobs_free(struct jobs *jobs)
{
	vec_for_each(job, jobs) {
		struct command command = {.groups = {{.specs = job->analysis->options}}};

		parse_release(&command, (void *)job->query.settings, &(struct arguments){0});
		free((void *)job->query.settings);
		result_destroy(job->result);
	}
	vec_free(jobs);
}
