#include "prog/profile/unsampled.h"

#include <fnmatch.h>
#include <unistd.h>

#include "base/clock.h"
#include "prog/inventory/origin.h"

static bool runs_with_interrupts_off(const struct loaded_program *program)
{
	static const char *const hooks[] = {
		"*:sched_switch",	 "*:sched_wak*",    "*:sched_stat_*",
		"*:sched_migrate_task",	 "*:irq_handler_*", "*:hrtimer_*",
		"*:local_timer_*",	 "*:cpu_idle",	    "*:try_to_wake_up",
		"*:finish_task_switch*",
	};

	vec_for_each(point, &program->attach_points)
		for (size_t i = 0; i < ARRAY_COUNT(hooks); i++)
			if (fnmatch(hooks[i], *point, 0) == 0)
				return true;
	return program->type == BPF_PROG_TYPE_PERF_EVENT;
}

static void find_unsampled(struct inventory *found, const struct profile *profile)
{
	struct inventory programs = {0};

	inventory_read(&programs, 0, &(struct error){0});
	origin_find_owners(&programs, getpgrp());
	origin_find_attachments(&programs);
	vec_for_each(program, &programs) {
		if (!profile_shows(profile, program->id) || !runs_with_interrupts_off(program))
			continue;
		vec_push(found, *program);
		*program = (struct loaded_program){0};
	}
	inventory_free(&programs);
}

void unsampled_open(struct unsampled_watch *watch, struct profile *profile, bool takes_all)
{
	struct error refusal;

	if (profile->chosen.count || takes_all)
		find_unsampled(&watch->programs, profile);
	if (!watch->programs.count)
		return;
	watch->statistics_fd = program_statistics_open(&refusal);
	watch->start_ns = clock_now_ns();
	if (watch->statistics_fd >= 0)
		return;
	strings_add(
		&profile->warnings,
		"%s runs with interrupts off, where the clock takes no samples, and cannot be timed: %s",
		watch->programs.items[0].name, refusal.message);
	inventory_free(&watch->programs);
	*watch = (struct unsampled_watch){0};
}

void unsampled_finish(struct unsampled_watch *watch, struct profile *profile)
{
	struct strings names = {0};

	if (!watch->programs.count)
		return;
	profile->unsampled_window_ns = clock_now_ns() - watch->start_ns;
	vec_for_each(before, &watch->programs) {
		struct loaded_program after;

		if (!program_read(before->id, &after))
			continue;
		vec_push(&profile->unsampled,
			 (struct unsampled_program){
				 .id = after.id,
				 .name = dict_intern(&profile->strings, after.name),
				 .runs = after.runs - before->runs,
				 .run_ns = after.run_ns - before->run_ns});
		strings_add(&names, "%s", after.name);
		vec_free(&after.maps);
	}
	char *list = strings_join(&names, ", ");

	if (names.count)
		strings_add(
			&profile->warnings,
			"%s %s with interrupts off, where the clock takes no samples: prog profile "
			"has the kernel's run-time statistics instead, and prog overhead --op switch "
			"measures what a scheduler's hook adds",
			list, names.count > 1 ? "run" : "runs");
	free(list);
	strings_free(&names);
}

void unsampled_close(struct unsampled_watch *watch)
{
	if (watch->programs.count)
		close(watch->statistics_fd);
	inventory_free(&watch->programs);
}
