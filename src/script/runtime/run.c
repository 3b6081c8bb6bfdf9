/* The life of a script: attach, BEGIN, events until something stops it, END, and the maps. */
#include <bpf/libbpf.h>
#include <errno.h>
#include <linux/membarrier.h>
#include <poll.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "base/units.h"
#include "probe/loader.h"
#include "script/runtime/runtime.h"
#include "target/privilege.h"

/* Most events do not wake the reader. */
enum { POLL_MS = 20 };

struct run {
	struct runtime runtime;
	struct ring_buffer *ring;
	struct bytes batch; /* each event after its size, in whole words */
	bool batch_needs_settling;
	uint64_t told_lost;
	uint64_t told_ns;
	size_t probe_count;
	int write_code; /* the errno of the first write that failed */
};

static void flush(struct run *run)
{
	FILE *out = run->runtime.options.out;

	if ((fflush(out) != 0 || ferror(out)) && !run->write_code)
		run->write_code = errno ? errno : EIO;
}

static int take_event(void *context, void *event, size_t size_bytes)
{
	struct run *run = context;
	const struct script *script = run->runtime.script;
	const struct action *action = script->actions.items[word_at(event)];
	uint64_t size = size_bytes;

	run->batch_needs_settling |= action->kind == ACTION_PRINT_MAP && action->map->has_epoch;
	bytes_add(&run->batch, &size, sizeof(size));
	bytes_add(&run->batch, event, round_up(size_bytes, 8));
	return run->batch.count > ring_bytes(script) ? -EAGAIN : 0;
}

/* Returns when every run of a program that had begun has ended: they are RCU readers. */
static void wait_for_programs(void)
{
	if (syscall(SYS_membarrier, MEMBARRIER_CMD_GLOBAL, 0, 0) != 0)
		usleep(POLL_MS * 1000);
}

static uint64_t sum_epochs(const struct runtime *runtime)
{
	uint64_t sum = 0;

	vec_for_each(map, &runtime->script->maps)
		sum += state_of(runtime, *map)->epoch;
	return sum;
}

/*
 * The clear() after a print() may not have run yet, and once it has, an update to the old epoch may
 * still be on its way.
 */
static void settle_epochs(const struct runtime *runtime)
{
	uint64_t before = sum_epochs(runtime);

	wait_for_programs();
	if (sum_epochs(runtime) != before)
		wait_for_programs();
}

/* One walk through a map serves all the clear() calls of a batch. */
static void retire_cleared(struct runtime *runtime)
{
	vec_for_each(map, &runtime->script->maps) {
		if ((*map)->retired_epochs < (*map)->cleared_epochs)
			map_retire(runtime, *map, (*map)->cleared_epochs - 1, false);
		(*map)->retired_epochs = (*map)->cleared_epochs;
	}
}

/* Returns whether the ring may hold more. */
static bool perform_batch(struct run *run)
{
	struct runtime *runtime = &run->runtime;
	uint64_t taken_ns = clock_now_ns();

	run->batch.count = 0;
	run->batch_needs_settling = false;
	bool has_more = ring_buffer__consume(run->ring) == -EAGAIN;

	stack_book_catch_up(runtime);
	if (run->batch_needs_settling && runtime->is_live)
		settle_epochs(runtime);
	for (size_t used = 0; used < run->batch.count;) {
		size_t size_bytes = word_at(run->batch.items + used);

		action_perform(runtime, run->batch.items + used + 8, size_bytes);
		used += 8 + round_up(size_bytes, 8);
	}
	retire_cleared(runtime);
	if (!has_more)
		stack_book_settle(runtime, taken_ns);
	return has_more;
}

static void perform_all(struct run *run)
{
	while (perform_batch(run))
		continue;
}

static void tell_losses(struct run *run)
{
	const struct runtime *runtime = &run->runtime;
	struct script *script = runtime->script;
	uint64_t lost = runtime->state->lost_events - run->told_lost;

	run->told_lost += lost;
	run->told_ns = clock_now_ns();
	if (lost && runtime->options.is_json)
		fprintf(runtime->options.out,
			"{\"type\": \"lost_events\", \"data\": {\"events\": %lu}}\n", lost);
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
			script_warn(script, "%s lost %lu updates in all", (*map)->name,
				    state_of(runtime, *map)->failed_updates);
	vec_for_each(program, &script->programs) {
		skipped += loader_missed_runs((*program)->fd);
		runtime_tell_missed_returns(runtime, *program);
		deferred_tell_unset(runtime, *program);
	}
	runtime_tell_forgotten_calls(runtime);
	stack_book_hint_at_downloads(runtime);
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
	perform_all(run);
	return 0;
}

static void follow(struct run *run)
{
	const struct runtime *runtime = &run->runtime;
	const struct run_options *options = &runtime->options;
	struct pollfd fds[] = {{.fd = ring_buffer__epoll_fd(run->ring), .events = POLLIN},
			       {.fd = options->session->end_fd, .events = POLLIN}};
	bool has_more = false;

	while (!runtime->state->has_exited && !run->write_code) {
		poll(fds, ARRAY_COUNT(fds), has_more ? 0 : POLL_MS);
		if (fds[1].revents)
			return;
		has_more = perform_batch(run);
		if (!options->holds_output || ferror(options->out))
			flush(run);
		if (clock_now_ns() - run->told_ns > NS_PER_S)
			tell_losses(run);
		deferred_poll(&run->runtime);
		runtime_check_main_thread(&run->runtime);
	}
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
	follow(run);
	ticker_stop(ticker);
	return 0;
}

static int measure(struct run *run, struct error *err)
{
	struct runtime *runtime = &run->runtime;
	struct session *session = runtime->options.session;

	runtime->state->is_running = !session->settings->delay_ns;
	/* Only now, so that whoever waits for the first line misses no event after it. */
	flush(run);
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
	return follow_with_intervals(run, err);
}

static int trace(struct run *run, struct error *err)
{
	struct runtime *runtime = &run->runtime;
	bool has_probes = runtime->attachments.fds.count || deferred_exist(runtime->script);

	runtime->is_live = true;
	int status = measure(run, err);

	silence_probes(runtime);
	if (runtime->state->has_exited)
		session_end(runtime->options.session);
	if (has_probes)
		wait_for_programs();
	runtime->is_live = false;
	perform_all(run);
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
		if (script->config.prints_maps_on_exit)
			map_print(runtime, *map,
				  &(struct map_event){.epoch = state_of(runtime, *map)->epoch},
				  NULL);
}

static void prepare(struct script *script, void *argument)
{
	struct run *run = argument;
	struct runtime *runtime = &run->runtime;

	runtime->boot_ns = clock_read_ns(CLOCK_REALTIME) - clock_read_ns(CLOCK_BOOTTIME);
	runtime_create_maps(runtime);
	run->ring = ring_buffer__new(runtime->map_fds.items[MAP_RING], take_event, run, NULL);
	if (!run->ring)
		fail(script, (struct position){0}, "cannot map the ring of events: %s",
		     strerror(errno));
	run->probe_count = runtime_connect(runtime);
	stack_book_open(runtime);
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
	if (!options->is_quiet && options->is_json)
		fprintf(options->out,
			"{\"type\": \"attached_probes\", \"data\": {\"probes\": %zu}}\n",
			run->probe_count);
	else if (!options->is_quiet)
		fprintf(options->out, "Attaching %zu probe%s...\n", run->probe_count,
			run->probe_count == 1 ? "" : "s");
	if (options->is_dry_run)
		return 0;
	runtime->state->start_ns = clock_now_ns();
	if (trigger(run, TRIGGER_BEGIN, err) < 0 ||
	    (!runtime->state->has_exited && trace(run, err) < 0))
		return -1;
	runtime->has_traced = true;
	if (trigger(run, TRIGGER_END, err) < 0)
		return -1;
	print_maps(runtime);
	flush(run);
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
	flush(&run);
	if (status >= 0 && run.write_code)
		status = error_system(err, run.write_code, "cannot write the output");
	session_stop_watching(options->session);
	ring_buffer__free(run.ring);
	stack_book_close(&run.runtime);
	runtime_unload(&run.runtime);
	map_free(&run.runtime.user_names, free);
	vec_free(&run.runtime.text);
	vec_free(&run.batch);
	return status;
}
