/* Decides which programs a script needs: one for each set of points that can share their code. */
#include <regex.h>

#include "script/probes/probe.h"

struct planner {
	struct dict by_name;  /* struct point * */
	struct dict by_shape; /* struct program * */
	VEC(struct point *) points;
	bool has_kernel_point;
	VEC(struct probe) missing;
	struct error why_first;
	regex_t filter;
	bool has_filter;
	bool has_trial; /* a test or bench probe */
};

static void *ensure(struct dict *dict, const char *key)
{
	return dict_ensure(dict, key, strlen(key), sizeof(void *))->value;
}

static void add_point(struct script *script, struct planner *planner, struct point *point,
		      struct probe_block *block)
{
	struct point **known =
		ensure(&planner->by_name, script_printf(script, "%s %p %lx", point->name,
							(void *)point->binary, point->address));

	if (!*known) {
		*known = point;
		list_push(script, &planner->points, point);
	}
	if (planner->points.count > script->config.max_probes)
		fail(script, point->probe.at,
		     "this makes over %lu probes: narrow it, or raise the setting max_probes",
		     script->config.max_probes);
	if (!(*known)->blocks.count || *vec_last(&(*known)->blocks) != block)
		list_push(script, &(*known)->blocks, block);
}

static _Noreturn void fail_missing(struct script *script, struct probe probe, struct error *why)
{
	if (!*why->message)
		explain_missing(script, probe, why);
	fail_with(script, probe.at, why);
}

/* BEGIN and END always run, and test and bench probes run in place of all others. */
static bool is_in_mode(const struct script *script, const struct provider *provider)
{
	enum script_mode mode = provider == &test_provider    ? SCRIPT_TEST
				: provider == &bench_provider ? SCRIPT_BENCH
							      : SCRIPT_TRACE;

	return !provider->least_parts || mode == script->options.mode;
}

static bool passes_filter(const struct planner *planner, const struct point *point)
{
	return !planner->has_filter || !point->provider->least_parts ||
	       regexec(&planner->filter, point->name, 0, NULL, 0) == 0;
}

static void compile_filter(struct script *script, struct planner *planner)
{
	const char *pattern = script->options.probe_filter;
	int code = pattern ? regcomp(&planner->filter, pattern, REG_EXTENDED | REG_NOSUB) : 0;
	char reason[100];

	planner->has_filter = pattern && !code;
	if (!code)
		return;
	regerror(code, &planner->filter, reason, sizeof(reason));
	fail(script, (struct position){0}, "--probe-filter needs a regular expression: %s", reason);
}

static void check_any_left(struct script *script, const struct planner *planner)
{
	enum script_mode mode = script->options.mode;
	bool has_more = false;

	vec_for_each(point, &planner->points)
		has_more |= (*point)->provider->least_parts;
	if (mode != SCRIPT_TRACE && !has_more)
		fail(script, (struct position){0}, "the script has no %s probe to run",
		     mode == SCRIPT_TEST ? "test" : "bench");
	if (!planner->points.count && !script->options.only_finds_probes)
		fail(script, (struct position){0}, "no probe is left to attach%s",
		     planner->has_trial ? ": --test and --bench run those probes" : "");
}

/* Scripts list a function under the names that it has had, so a list or a wildcard may miss. */
static void add_block(struct script *script, struct planner *planner, struct probe_block *block)
{
	enum missing_probes policy = script->config.missing_probes;

	vec_for_each(probe, &block->probes) {
		struct probe_search search = search_parse(script, *probe);

		planner->has_trial |=
			search.provider == &test_provider || search.provider == &bench_provider;
		if (!is_in_mode(script, search.provider))
			continue;
		search.provider->find(script, &search);
		vec_for_each(point, &search.found) {
			(*point)->probe = *probe;
			if (passes_filter(planner, *point))
				add_point(script, planner, *point, block);
		}
		planner->has_kernel_point |=
			search.found.count && search.provider->trigger == TRIGGER_KERNEL;
		if (search.found.count || policy == MISSING_IGNORE)
			continue;
		if (policy == MISSING_ERROR
			    ? block->probes.count == 1 || !has_wildcard(probe->text)
			    : policy == MISSING_ERROR_IF_ALONE && block->probes.count == 1 &&
				      !has_wildcard(probe->text))
			fail_missing(script, *probe, &search.why_none);
		if (!planner->missing.count)
			planner->why_first = search.why_none;
		list_push(script, &planner->missing, *probe);
	}
}

/* Points share a program if this is the same for them. */
static const char *describe_shape(struct script *script, const struct point *point)
{
	struct bytes shape = {0};
	bool is_alone = !point->provider->has_cookies;
	bool uses_arguments = false;

	bytes_printf(&shape, "%p %p %d %d", (void *)point->provider, (void *)point->binary,
		     point->is_foreign, point->is_deferred);
	vec_for_each(block, &point->blocks) {
		bytes_printf(&shape, " %p", (void *)*block);
		uses_arguments |= (*block)->uses_arguments;
		is_alone |=
			(*block)->uses_own_address || ((*block)->uses_fields && point->binary) ||
			(((*block)->uses_probe_name || point->is_paired) && !script->has_cookies);
	}
	bytes_printf(&shape, " %p %s", is_alone ? (void *)point : NULL,
		     uses_arguments ? point->layout : "");
	return script_keep(script, shape.items);
}

static struct program *add_program(struct script *script)
{
	struct program *program = script_alloc(script, sizeof(*program));

	program->fd = -1;
	list_push(script, &script->programs, program);
	return program;
}

/* Uprobes without blocks, on the same functions in the same order. */
static void add_noting_program(struct script *script, struct program *returns)
{
	struct program *program = add_program(script);

	program->notes_calls_for = returns;
	returns->first_function_id = script->paired_functions;
	script->paired_functions += returns->points.count;
	vec_for_each(point, &returns->points) {
		struct point *entry = script_alloc(script, sizeof(*entry));

		*entry = (struct point){.provider = &uprobe_provider,
					.name = (*point)->name,
					.probe = (*point)->probe,
					.site = (*point)->site,
					.binary = (*point)->binary};
		list_push(script, &program->points, entry);
	}
}

static void plan(struct script *script, void *argument)
{
	struct planner *planner = argument;

	compile_filter(script, planner);
	vec_for_each(block, &script->blocks)
		add_block(script, planner, *block);
	if (planner->missing.count && !planner->has_kernel_point &&
	    script->config.missing_probes != MISSING_WARN)
		fail_missing(script, planner->missing.items[0], &planner->why_first);
	vec_for_each(probe, &planner->missing)
		script_warn(script, "no probe matches %s, so it is left out", probe->text);
	check_any_left(script, planner);
	vec_for_each(point, &planner->points) {
		struct program **program =
			ensure(&planner->by_shape, describe_shape(script, *point));

		if (!*program)
			*program = add_program(script);
		list_push(script, &(*program)->points, *point);
		if ((script->options.pid || script->options.cgroup_session) && (*point)->is_foreign)
			script_warn(script,
				    "%s does not filter %s, which fires in other tasks' context",
				    script->options.pid ? "-p" : "the cgroup",
				    (*point)->probe.text);
	}
	for (size_t i = 0; i < script->programs.count; i++)
		if (script->programs.items[i]->points.items[0]->is_paired)
			add_noting_program(script, script->programs.items[i]);
}

void programs_plan(struct script *script)
{
	struct planner planner = {0};
	bool is_planned = script_try(script, plan, &planner);

	dict_free(&planner.by_name, NULL);
	dict_free(&planner.by_shape, NULL);
	if (planner.has_filter)
		regfree(&planner.filter);
	if (!is_planned)
		fail_with(script, (struct position){0}, &script->error);
}
