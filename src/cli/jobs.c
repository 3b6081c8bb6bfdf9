#include "cli/jobs.h"

#include "cli/parse.h"

bool analysis_is_answerable(const struct analysis *analysis, uint32_t groups)
{
	return analysis && !analysis->operand && !(analysis->needs & ~groups);
}

struct job *jobs_add(struct jobs *jobs, const struct analysis *analysis)
{
	struct command command = {.groups = {{.specs = analysis->options}}};
	void *settings = mem_alloc(max_u64(analysis->settings_bytes, 1));
	struct job job = {analysis, {.settings = settings}};
	struct arguments arguments = {0};
	struct error ignored;

	parse_command_line(&command, (char *[]){NULL}, settings, &arguments, &ignored);
	if (analysis->default_min)
		parse_duration(analysis->default_min, &job.query.min_ns);
	vec_push(jobs, job);
	return vec_last(jobs);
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
