/* Attaches each program to its points, and decides which failures a script can do without. */
#include <bpf/bpf.h>
#include <errno.h>

#include "probe/loader.h"
#include "script/runtime/runtime.h"

/* Single probes are slow to remove, so more than this many go in one link where the kernel can. */
enum { MOST_ATTACHED_SINGLY = 4 };

static int multi_attach_type(const struct program *program)
{
	const struct point *first = program->points.items[0];

	/* Single uprobes for one process would also end with its main thread. */
	if (first->binary)
		return attach_has_multi_uprobe() ? ATTACH_MULTI_UPROBE : 0;
	if (first->provider->attach != attach_site || program->points.count <= MOST_ATTACHED_SINGLY)
		return 0;
	vec_for_each(point, &program->points)
		if ((*point)->site.offset)
			return 0;
	return attach_has_multi_kprobe() ? ATTACH_MULTI_KPROBE : 0;
}

/* One bad site fails the whole link, and then only attaching singly can tell which. */
static bool attach_together(struct runtime *runtime, struct program *program)
{
	struct script *script = runtime->script;
	int attach_type = multi_attach_type(program);

	if (!attach_type || !runtime_load(runtime, program, attach_type))
		return false;
	const struct point *first = program->points.items[0];

	program->is_multi = true;
	if (!first->is_deferred && attach_program_to(program, point_process(script, first),
						     &runtime->attachments, &script->error) < 0)
		return false;
	vec_for_each(point, &program->points)
		(*point)->is_attached = true;
	return true;
}

static void note_failure(struct script *script, struct point *point)
{
	struct error *err = script_keep(script, mem_copy(&script->error, sizeof(*err)));

	if ((err->code == EACCES || err->code == EPERM) && loader_check_lockdown(err) == 0)
		error_hint(err, "this kind of probe needs root here: run it with sudo");
	if (err->code == EILSEQ && point->site.offset) {
		error_set(err, "no instruction begins there");
		error_hint(err, "objdump -d shows the offset of each");
	}
	point->failure = err;
}

static void connect_program(struct runtime *runtime, struct program *program)
{
	struct script *script = runtime->script;
	struct point *first = program->points.items[0];
	const struct provider *provider = first->provider;
	bool needs_cookies = program->names_offsets[0] || program->names_offsets[1] ||
			     first->is_paired || program->notes_calls_for;

	for (size_t i = 0; needs_cookies && i < program->points.count; i++)
		program->points.items[i]->site.cookie = i;
	if (attach_together(runtime, program))
		return;
	pid_t pid = first->binary ? point_process(script, first) : 0;

	if (pid && !main_thread_has_exited(pid))
		runtime->main_thread.pid = pid;
	if (!runtime_load(runtime, program, provider->attach_type)) {
		/* An fentry program is refused for its function's sake as often as for its own. */
		if (!first->module || !has_wildcard(first->probe.text))
			fail_with(script, first->probe.at, &script->error);
		note_failure(script, first);
		return;
	}
	vec_for_each(point, &program->points) {
		(*point)->is_attached =
			!provider->attach || first->is_deferred ||
			provider->attach(script, *point, program->fd, &runtime->attachments,
					 &script->error) == 0;
		if (!(*point)->is_attached)
			note_failure(script, *point);
	}
}

static bool is_missing(const struct point *point)
{
	return point->failure->code == ENOENT && !point->binary;
}

static _Noreturn void fail_point(struct script *script, const struct point *point)
{
	struct error err = *point->failure;

	if (is_missing(point)) {
		explain_missing(script, point->probe, &err);
	} else {
		error_set(&err, "cannot attach %s: %s", point->name, point->failure->message);
		error_hint(&err, "%s", point->failure->hint);
	}
	fail_with(script, point->probe.at, &err);
}

/* Scripts list a function under the names that it has had, so a block with several is let off. */
static void judge_failure(struct script *script, const struct point *point)
{
	enum missing_probes policy = script->config.missing_probes;
	/* A function may also be there, but be one that the kernel does not let anyone probe. */
	bool is_excusable = is_missing(point) || (point->failure->code == EINVAL && !point->binary);

	if (policy == MISSING_IGNORE)
		return;
	vec_for_each(block, &point->blocks)
		if (policy == MISSING_ERROR ||
		    (policy == MISSING_ERROR_IF_ALONE && !(*block)->is_attached &&
		     ((*block)->probes.count == 1 || !is_excusable)))
			fail_point(script, point);
	if (is_missing(point))
		script_warn(script, "no probe matches %s, so it is left out", point->name);
	else
		script_warn(script, "%s is left out: %s", point->name, point->failure->message);
}

void runtime_check_main_thread(struct runtime *runtime)
{
	struct strings warnings = {0};

	main_thread_check(&runtime->main_thread, &warnings);
	vec_for_each(warning, &warnings)
		script_warn(runtime->script, "%s", *warning);
	strings_free(&warnings);
}

void runtime_tell_missed_returns(const struct runtime *runtime, const struct program *program)
{
	const int64_t *open_calls = state_at(runtime, program->open_calls_offset);

	for (size_t i = 0; program->open_calls_offset && i < program->points.count; i++)
		if (program->points.items[i]->may_miss_returns && open_calls[i] > 0)
			script_warn(runtime->script,
				    "%s saw no return of %ld call%s: unless still running, "
				    "that may be from a jump that cannot be followed",
				    program->points.items[i]->name, open_calls[i],
				    open_calls[i] == 1 ? "" : "s");
}

void runtime_tell_forgotten_calls(const struct runtime *runtime)
{
	int fd = runtime->map_fds.items[MAP_OPEN_CALLS];
	int64_t forgotten = runtime->state->noted_calls;
	struct open_call_key key;

	for (void *last = NULL; forgotten > 0 && bpf_map_get_next_key(fd, last, &key) == 0;
	     last = &key)
		forgotten--;
	if (forgotten > 0)
		script_warn(runtime->script,
			    "too many calls were open at once, so uretprobes missed the return of "
			    "up to %ld: raise the setting max_map_keys above the number open",
			    forgotten);
}

/* A probe counts once for each of its blocks, however many places it is in. */
static size_t count_probes(const struct script *script)
{
	struct dict names = {0};
	size_t count = 0;

	vec_for_each(program, &script->programs) {
		vec_for_each(point, &(*program)->points) {
			const char *name = (*point)->name;

			if (!(*point)->is_attached || !(*point)->blocks.count ||
			    dict_find(&names, name, strlen(name)))
				continue;
			dict_intern(&names, name);
			count += (*point)->blocks.count;
		}
	}
	dict_free(&names, NULL);
	return count;
}

size_t runtime_connect(struct runtime *runtime)
{
	struct script *script = runtime->script;
	bool has_failure = false;

	/* Returns first: of the probes on one instruction, the kernel runs the newest first. */
	vec_for_each(program, &script->programs)
		if ((*program)->points.items[0]->is_paired)
			connect_program(runtime, *program);
	vec_for_each(program, &script->programs) {
		if (!(*program)->points.items[0]->is_paired)
			connect_program(runtime, *program);
		vec_for_each(point, &(*program)->points) {
			has_failure |= !(*point)->is_attached;
			vec_for_each(block, &(*point)->blocks)
				(*block)->is_attached |= (*point)->is_attached;
		}
	}

	vec_for_each(program, &script->programs)
		vec_for_each(point, &(*program)->points)
			if (!(*point)->is_attached)
				judge_failure(script, *point);
	size_t count = count_probes(script);

	if (!count)
		fail(script, (struct position){0}, "no probe is left to attach");
	if (has_failure && !runtime->attachments.fds.count && !deferred_exist(script))
		script_warn(script,
			    "none of the script's probes is attached, so it will see nothing");
	return count;
}
