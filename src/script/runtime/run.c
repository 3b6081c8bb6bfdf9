/* The life of a script: attach, BEGIN, events until something stops it, END, and the maps. */
#include <bpf/libbpf.h>
#include <errno.h>
#include <poll.h>
#include <string.h>
#include <time.h>

#include "base/units.h"
#include "probe/loader.h"
#include "script/runtime/runtime.h"
#include "target/privilege.h"
#include "target/stop.h"

struct run {
	struct runtime runtime;
	uint64_t told_lost;
	uint64_t told_ns;
	size_t probe_count;
};

static void tell_losses(struct run *run)
{
	const struct runtime *runtime = &run->runtime;
	struct script *script = runtime->script;
	uint64_t lost = runtime->state->lost_events - run->told_lost;

	run->told_lost += lost;
	run->told_ns = clock_now_ns();
	if (lost && runtime->options.is_json)
		fprintf(runtime->options.out,
			"{\"type\": \"lost_events\", \"count\": %lu, \"data\": {\"events\": %lu}}\n",
			lost, lost);
	if (lost)
		script_warn(
			script,
			"lost %lu events so far: print less, or raise the setting perf_rb_pages",
			run->told_lost);
	vec_for_each(hazard, &script->hazards.entries)
		if (word_at(state_at(runtime, *(size_t *)(*hazard)->value)))
			script_warn(script, "%s", (*hazard)->key);
	if (runtime->state->cut_loops)
		script_warn(script, "a block was cut short after %d passes of its loops",
			    MAX_LOOP_PASSES);
	vec_for_each(map, &script->maps)
		if (state_of(runtime, *map)->failed_updates)
			script_warn(
				script,
				"%s is full, so updates are lost: delete what is done with, or raise "
				"the setting max_map_keys from %u",
				(*map)->name, (*map)->max_keys);
}

static void tell_totals(struct run *run)
{
	const struct runtime *runtime = &run->runtime;
	struct script *script = runtime->script;
	uint64_t skipped = runtime->state->skipped_runs;

	tell_losses(run);
	vec_for_each(map, &script->maps)
		if (state_of(runtime, *map)->failed_updates)
			script_warn(script, "%s lost %lu update%s in all", (*map)->name,
				    state_of(runtime, *map)->failed_updates,
				    state_of(runtime, *map)->failed_updates == 1 ? "" : "s");
	vec_for_each(program, &script->programs) {
		skipped += loader_missed_runs((*program)->fd);
		runtime_tell_missed_returns(runtime, *program);
		deferred_tell_unset(runtime, *program);
	}
	runtime_tell_forgotten_calls(runtime);
	stack_book_tell_totals(runtime);
	if (skipped)
		script_warn(script, "%lu events were skipped, as they fired inside another probe",
			    skipped);
}

static int trigger(struct run *run, enum trigger wanted, struct error *err)
{
	vec_for_each(program, &run->runtime.script->programs) {
		const struct point *point = (*program)->points.items[0];
		int code = point->provider->trigger == wanted ? program_trigger(*program) : 0;

		if (code < 0)
			return error_system(err, code, "cannot run %s", point->name);
	}
	events_perform_all(&run->runtime);
	return 0;
}

static int follow(struct run *run, struct error *err)
{
	struct runtime *runtime = &run->runtime;
	const struct run_options *options = &runtime->options;
	const struct ring_buffer *stacks = runtime->stacks.unwinder.ring;
	struct pollfd fds[] = {
		{.fd = ring_buffer__epoll_fd(runtime->events.ring), .events = POLLIN},
		{.fd = options->session->end_fd, .events = POLLIN},
		{.fd = stacks ? ring_buffer__epoll_fd(stacks) : -1, .events = POLLIN}};
	uint64_t signal_ns = 0;
	bool has_more = false;

	while (!runtime->state->has_exited && !runtime->write_code) {
		poll(fds, ARRAY_COUNT(fds), has_more ? 0 : POLL_MS);
		if (fds[1].revents)
			break;
		if (stop_dump_time_ns() != signal_ns) {
			signal_ns = stop_dump_time_ns();
			if (trigger(run, TRIGGER_SIGNAL, err) < 0)
				return -1;
		}
		has_more = events_perform_batch(runtime);
		if (!options->holds_output || ferror(options->out))
			runtime_flush(runtime);
		if (clock_now_ns() - run->told_ns > NS_PER_S)
			tell_losses(run);
		deferred_poll(runtime);
		runtime_check_main_thread(runtime);
	}
	return 0;
}

static bool has_exited(void *runtime)
{
	return ((struct runtime *)runtime)->state->has_exited;
}

static void silence_probes(void *runtime)
{
	((struct runtime *)runtime)->state->is_running = false;
}

static void detach_probes(void *runtime)
{
	attachments_close(&((struct runtime *)runtime)->attachments);
}

/* Returns false if the end comes first. */
static bool await_delay(const struct session *session)
{
	struct pollfd end = {.fd = session->end_fd, .events = POLLIN};

	for (uint64_t now_ns; (now_ns = clock_now_ns()) < session->start_ns;)
		if (poll(&end, 1,
			 (int)min_u64((session->start_ns - now_ns) / NS_PER_MS + 1, INT32_MAX)) > 0)
			return false;
	return true;
}

static int follow_with_intervals(struct run *run, struct error *err)
{
	struct ticker *ticker = ticker_start(&run->runtime, err);

	if (!ticker)
		return -1;
	int status = follow(run, err);

	ticker_stop(ticker);
	return status;
}

static int iterate(struct runtime *runtime, struct error *err)
{
	vec_for_each(program, &runtime->script->programs)
		if ((*program)->points.items[0]->provider->trigger == TRIGGER_ITERATOR &&
		    iterator_run(runtime, *program, err) < 0)
			return -1;
	return 0;
}

/* Whether a probe can still fire, or the user has said when to end. */
static bool has_more_to_await(const struct runtime *runtime)
{
	const struct target_settings *target = runtime->options.session->settings;

	vec_for_each(program, &runtime->script->programs) {
		vec_for_each(point, &(*program)->points) {
			enum trigger trigger = (*point)->provider->trigger;

			if ((*point)->is_attached &&
			    (trigger == TRIGGER_KERNEL || trigger == TRIGGER_INTERVAL ||
			     trigger == TRIGGER_SIGNAL))
				return true;
		}
	}
	return target->command || target->pids.count || target->during || target->duration_ns;
}

static int measure(struct run *run, struct error *err)
{
	struct runtime *runtime = &run->runtime;
	struct session *session = runtime->options.session;

	runtime->state->is_running = !session->settings->delay_ns;
	/* Only now, so that whoever waits for the first line misses no event after it. */
	runtime_flush(runtime);
	if (runtime->options.on_running)
		runtime->options.on_running(runtime->options.context);
	if (!session_finish_setup(session)) {
		if (clock_now_ns() >= session->due_ns)
			script_warn(
				runtime->script,
				"-d ran out during BEGIN or the first write, so nothing was traced");
		return 0;
	}
	deferred_prepare(runtime);
	if (session_start(session, err) < 0)
		return -1;
	deferred_start_command(runtime);
	if (!await_delay(session)) {
		script_warn(runtime->script, "the script ended before --delay was over");
		return 0;
	}
	if (session->settings->delay_ns)
		runtime->state->is_running = true;
	if (iterate(runtime, err) < 0)
		return -1;
	return has_more_to_await(runtime) ? follow_with_intervals(run, err) : 0;
}

static int trace(struct run *run, struct error *err)
{
	struct runtime *runtime = &run->runtime;
	bool has_probes = runtime->attachments.fds.count || deferred_exist(runtime->script);

	runtime->is_live = true;
	int status = measure(run, err);

	silence_probes(runtime);
	if (runtime->state->has_exited || !has_more_to_await(runtime))
		session_end(runtime->options.session);
	if (has_probes)
		wait_for_programs();
	runtime->is_live = false;
	events_perform_all(runtime);
	return status;
}

/* A probe may be what broke the command, so its death must not pass for a normal end. */
static void tell_of_commands(const struct runtime *runtime)
{
	const struct session *session = runtime->options.session;
	int number = session_command_signal(session);
	struct strings warnings = {0};

	if (number)
		strings_add(&warnings, "%s was killed by signal %d (%s)", session->command.path,
			    number, strsignal(number));
	if (runtime->skipped_commands)
		strings_add(&warnings,
			    "%lu calls of system() were still waiting at the end, and were not run",
			    runtime->skipped_commands);
	session_check_during(session, &warnings);
	vec_for_each(warning, &warnings)
		script_warn(runtime->script, "%s", *warning);
	strings_free(&warnings);
}

static int compare_names(const void *left, const void *right)
{
	return strcmp((*(struct script_map *const *)left)->name,
		      (*(struct script_map *const *)right)->name);
}

static void print_maps(struct runtime *runtime)
{
	struct script *script = runtime->script;

	if (!runtime->options.is_json)
		fputs("\n\n", runtime->options.out);
	vec_sort(&script->maps, compare_names);
	vec_for_each(map, &script->maps)
		if (script->config.prints_maps_on_exit && script->options.mode == SCRIPT_TRACE)
			map_print_at_exit(runtime, *map);
}

static void prepare(struct script *script, void *argument)
{
	struct run *run = argument;
	struct runtime *runtime = &run->runtime;

	runtime->boot_ns = clock_read_ns(CLOCK_REALTIME) - clock_read_ns(CLOCK_BOOTTIME);
	runtime_create_maps(runtime);
	events_open(runtime);
	stack_book_open(runtime);
	run->probe_count = runtime_connect(runtime);
	packets_open(runtime);
}

static void announce(struct run *run)
{
	const struct run_options *options = &run->runtime.options;

	if (options->is_quiet || run->runtime.script->options.mode != SCRIPT_TRACE)
		return;
	if (options->is_json)
		fprintf(options->out,
			"{\"type\": \"attached_probes\", \"count\": %zu, "
			"\"data\": {\"probes\": %zu}}\n",
			run->probe_count, run->probe_count);
	else
		run->runtime.unannounced_probes = run->probe_count;
}

/* What comes between BEGIN and END. */
static int run_body(struct run *run, struct error *err)
{
	struct runtime *runtime = &run->runtime;

	if (runtime->state->has_exited)
		return 0;
	if (runtime->script->options.mode == SCRIPT_TRACE)
		return trace(run, err);
	int failures = trials_run(runtime, err);

	runtime->state->exit_status = failures > 0;
	return failures < 0 ? -1 : 0;
}

static int run_prepared(struct run *run, struct error *err)
{
	struct runtime *runtime = &run->runtime;
	const struct run_options *options = &runtime->options;

	options->session->callbacks = (struct session_callbacks){.context = runtime,
								 .has_ended = has_exited,
								 .on_end = silence_probes,
								 .on_overdue = detach_probes};
	if (session_begin_setup(options->session, err) < 0 ||
	    options->on_attached(options->context, err) < 0)
		return -1;
	/* system() runs its commands with all that hookline was given. */
	if (!runtime->script->options.is_unsafe)
		privilege_keep_for(USE_FILES | USE_SIGNALS |
				   (deferred_exist(runtime->script) ? USE_UPROBES : 0));
	announce(run);
	if (options->is_dry_run)
		return 0;
	runtime->state->start_ns = clock_now_ns();
	if (trigger(run, TRIGGER_BEGIN, err) < 0 || run_body(run, err) < 0)
		return -1;
	runtime->has_traced = true;
	if (trigger(run, TRIGGER_END, err) < 0)
		return -1;
	print_maps(runtime);
	runtime_flush(runtime);
	tell_totals(run);
	tell_of_commands(runtime);
	return (uint8_t)runtime->state->exit_status;
}

int script_run(struct script *script, const struct run_options *options, struct error *err)
{
	struct run run = {.runtime = {.script = script, .options = *options}};
	int status = -1;

	if (script_try(script, prepare, &run))
		status = run_prepared(&run, err);
	else
		*err = script->error;
	runtime_flush(&run.runtime);
	packets_close(&run.runtime);
	if (status >= 0 && run.runtime.write_code)
		status = error_system(err, run.runtime.write_code, "cannot write the output");
	session_stop_watching(options->session);
	events_close(&run.runtime);
	stack_book_close(&run.runtime);
	runtime_unload(&run.runtime);
	map_free(&run.runtime.user_names, free);
	map_free(&run.runtime.cgroup_paths, free);
	vec_free(&run.runtime.text);
	return status;
}
