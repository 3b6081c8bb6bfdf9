#include "prog/profile/profiler.h"

#include <string.h>

#include "prog/profile/sampler.h"
#include "prog/profile/unsampled.h"

/* What one profile holds open. */
struct take {
	struct profiler *profiler;
	struct profile *profile;
	struct sampler *sampler;
	struct aggregator *aggregator;
	struct target_settings target;
	struct session session;
	struct unsampled_watch unsampled;
	struct run run;
	bool is_running;
};

static int choose_programs(struct take *take, struct error *err)
{
	const struct profiler *profiler = take->profiler;
	struct ids *chosen = &take->profile->chosen;
	struct inventory programs = {0};

	if (!profiler->choice) {
		for (size_t i = 0; profiler->hook && i < profiler->hook->programs.count; i++)
			ids_add(chosen, profiler->hook->programs.items[i]);
		return 0;
	}
	int status = inventory_read(&programs, 0, err);
	/* A command may load the program itself. */
	bool may_come =
		(take->target.command || take->target.during) && !strchr(profiler->choice, '/');

	if (status == 0 && inventory_choose(&programs, profiler->choice, chosen, err) < 0 &&
	    !may_come)
		status = -1;
	inventory_free(&programs);
	return status;
}

static int start_harness(struct take *take, struct error *err)
{
	const struct profiler *profiler = take->profiler;
	struct run_limits limits = {.count = profiler->operation_count ?: UINT64_MAX};

	if (operation_start(profiler->operation, limits, &take->run, err) < 0)
		return -1;
	take->is_running = true;
	take->target.command = NULL;
	take->target.starts_other_commands = true;
	vec_push(&take->target.pids, (uint32_t)take->run.pid);
	return 0;
}

static int finish_harness(struct take *take, struct error *err)
{
	struct operation *operation = take->profiler->operation;
	struct profile *profile = take->profile;
	struct outcome outcome = {0};
	int status = operation_finish(operation, &take->run, &outcome, err);

	take->is_running = false;
	vec_free(&take->target.pids);
	/* With --delay, some of them were not sampled. */
	profile->operations = take->target.delay_ns ? 0 : outcome.done;
	strings_add_all(&profile->warnings, &operation->warnings);
	outcome_warn(&outcome, operation->label, &profile->warnings);
	return status < 0 ? -1 : operation->command ? outcome.last_status : 0;
}

/* A machine can count cycles and still be unable to sample them. */
static int watch(struct take *take, struct error *err)
{
	struct profiler *profiler = take->profiler;
	struct counters *counters = &profiler->counters;

	if (!counters->count) {
		counters_parse(counters, "cycles", err);
		if (sampler_watch(take->sampler, &take->session, counters, profiler->frequency_hz,
				  err) == 0)
			return 0;
		counters->count = 0;
		counters_parse(counters, "cpu-clock", err);
	}
	return sampler_watch(take->sampler, &take->session, counters, profiler->frequency_hz, err);
}

static void describe_events(struct profile *profile, const struct profiler *profiler)
{
	const struct counters *counters = &profiler->counters;

	for (size_t i = 0; i < counters->count; i++)
		strings_add(&profile->events, "%s", counters->items[i].name);
	profile->frequency_hz = profiler->frequency_hz;
	profile->is_clock = counter_is_clock(&counters->items[0]);
	/* At precision 1 the skid is constant, but still there. */
	profile->is_precise = counters->items[0].precision > 1;
}

static int prepare(struct take *take, struct error *err)
{
	struct profiler *profiler = take->profiler;
	struct profile *profile = take->profile;

	if (program_check_access(err) < 0 ||
	    (profiler->hook && hook_attach(profiler->hook, err) < 0) ||
	    choose_programs(take, err) < 0 ||
	    (profiler->operation && start_harness(take, err) < 0) ||
	    session_open(&take->session, &take->target, err) < 0)
		return -1;
	take->sampler = sampler_open(err);
	take->aggregator = take->sampler ? aggregator_open(profile, err) : NULL;
	if (!take->aggregator || watch(take, err) < 0)
		return -1;
	describe_events(profile, profiler);
	if (profiler->hook)
		strings_add_all(&profile->warnings, &profiler->hook->warnings);
	else
		hook_check_tail_calls(&profile->chosen, &profile->warnings);
	if (profile->is_clock)
		unsampled_open(&take->unsampled, profile, take->target.is_all);
	return 0;
}

static int measure(struct take *take, struct error *err)
{
	struct profiler *profiler = take->profiler;
	struct profile *profile = take->profile;
	struct session *session = &take->session;

	if (profiler->on_start)
		profiler->on_start(profiler);
	if (session_start(session, err) < 0)
		return -1;
	if (take->is_running)
		operation_release(&take->run);
	profile->lost_samples = sampler_run(take->sampler, session, take->aggregator);
	unsampled_finish(&take->unsampled, profile);
	int status = take->is_running ? finish_harness(take, err) : 0;

	profile->window_ns =
		session->end_ns > session->start_ns ? session->end_ns - session->start_ns : 0;
	session_check_during(session, &profile->warnings);
	sampler_add_warnings(take->sampler, &profile->warnings);
	aggregator_finish(take->aggregator, profiler->choice);
	if (status >= 0 && profiler->choice && !profile->chosen.count)
		return error_set(err, "no BPF program with the id, name or tag '%s' was loaded",
				 profiler->choice);
	if (status >= 0 && profiler->makes_listings && aggregator_list(take->aggregator, err) < 0)
		return -1;
	return status;
}

int profiler_run(struct profiler *profiler, struct profile *profile, struct error *err)
{
	struct take take = {.profiler = profiler, .profile = profile, .target = profiler->target};

	*profile = (struct profile){0};
	int status = prepare(&take, err) < 0 ? -1 : measure(&take, err);

	if (take.is_running)
		finish_harness(&take, &(struct error){0});
	unsampled_close(&take.unsampled);
	if (take.sampler)
		sampler_close(take.sampler);
	if (take.aggregator)
		aggregator_close(take.aggregator);
	int command_status = session_close(&take.session);

	return status ?: command_status;
}
