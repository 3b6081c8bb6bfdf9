/* The second pass of `path`: fills each leg with its thread's spans, and sums them up. */
#include <string.h>

#include "analysis/path/path.h"
#include "model/marks.h"

/* Shorter steps than this share of a path are merged, which bounds their number. */
enum { THREAD_GRAINS = 10000, REQUEST_GRAINS = 1000 };

/* A program can put an id in each span's name. Past this many, only long pieces keep theirs. */
enum { MAX_PATH_MARKS = 4096 };

struct cursor {
	struct path *path;
	struct leg leg; /* zeroed after the last */
};

/* A thread's next leg in each path. */
struct lane {
	VEC(struct cursor) cursors;
	uint64_t quiet_until_ns;
};

void path_prepare_steps(struct paths *paths, struct path *path)
{
	uint64_t min_ns = paths->history.query->min_ns;

	path->grain_ns = min_ns ? min_ns
				: (path->end_ns - path->start_ns) /
					  (path->owner ? THREAD_GRAINS : REQUEST_GRAINS);
	path->run.start_ns = path->run.end_ns = path->start_ns;
	map_for_each(entry, &path->first_legs) {
		struct lane *lane = map_ensure(&paths->lanes, entry->key, sizeof(*lane));
		struct cursor cursor = {.path = path};

		spill_get(&paths->legs, *(const uint64_t *)entry->value, &cursor.leg);
		vec_push(&lane->cursors, cursor);
	}
}

static uint64_t length_ns(const struct path_step *step)
{
	return step->end_ns - step->start_ns;
}

static bool continues(const struct path_step *step, const struct path_step *next)
{
	return step->cause == next->cause && step->who.tid == next->who.tid;
}

static void show(struct path *path, struct path_step *step)
{
	if (!step->cause)
		return;
	step->cause->unshown_ns -= (int64_t)length_ns(step);
	if (path->steps.count && continues(vec_last(&path->steps), step)) {
		vec_last(&path->steps)->end_ns = step->end_ns;
		vec_last(&path->steps)->is_merged |= step->is_merged;
	} else {
		vec_push(&path->steps, *step);
	}
	step->cause = NULL;
}

/*
 * A merged step bears the name of its cause that is owed the most time. Naming it after its largest
 * part would let a cause of 51% take every step.
 */
static void add_crumb(struct path *path, const struct path_step *step)
{
	struct path_step *crumbs = &path->crumbs;

	if (!crumbs->cause) {
		*crumbs = *step;
	} else {
		crumbs->end_ns = step->end_ns;
		crumbs->is_merged = true;
	}
	if (step->cause->unshown_ns > crumbs->cause->unshown_ns) {
		crumbs->cause = step->cause;
		crumbs->who = step->who;
	}
	if (length_ns(crumbs) >= path->grain_ns)
		show(path, crumbs);
}

static void end_run(struct path *path)
{
	struct path_step *run = &path->run;

	if (!run->cause)
		return;
	run->cause->unshown_ns += (int64_t)length_ns(run);
	if (length_ns(run) < path->grain_ns) {
		add_crumb(path, run);
		return;
	}
	show(path, &path->crumbs);
	show(path, run);
}

static void append(struct path *path, const struct path_step *step)
{
	if (continues(&path->run, step)) {
		path->run.end_ns = step->end_ns;
		return;
	}
	end_run(path);
	path->run = *step;
}

/* A span is told when it ends, which can be after spans of other threads that are later on. */
static void place(struct path *path, const struct path_step *step)
{
	if (step->start_ns != path->run.end_ns) {
		*(struct path_step *)map_ensure(&path->early, step->start_ns, sizeof(*step)) =
			*step;
		return;
	}
	append(path, step);
	for (struct path_step *next; (next = map_remove(&path->early, path->run.end_ns));
	     free(next))
		append(path, next);
}

static struct path_cause *cause_of(struct path *path, const struct path_activity *activity)
{
	struct path_cause **recent = &path->recent[((size_t)activity->syscall + activity->state) %
						   ARRAY_COUNT(path->recent)];

	if (*recent && memcmp((*recent)->activity, activity, sizeof(*activity)) == 0)
		return *recent;
	struct dict_entry *entry =
		dict_ensure(&path->causes, activity, sizeof(*activity), sizeof(struct path_cause));

	*recent = entry->value;
	(*recent)->activity = (const struct path_activity *)entry->key;
	return *recent;
}

static void charge(struct path *path, const struct path_activity *activity,
		   const struct chain *waiters, struct path_step *step)
{
	struct path_cause *cause = cause_of(path, activity);

	cause->has_several_threads |= cause->total_ns && cause->who.tid != step->who.tid;
	cause->total_ns += length_ns(step);
	if (length_ns(step) > cause->longest_ns) {
		cause->longest_ns = length_ns(step);
		cause->longest_start_ns = step->start_ns;
		cause->waiters = waiters;
		cause->who = step->who;
	}
	step->cause = cause;
	place(path, step);
}

static void charge_command(struct paths *paths, struct path *path, const struct span *span,
			   const struct path_step *step)
{
	const char *line = command_lines_of(&paths->command_lines, paths->history.query->model,
					    span->thread->process);

	if (!line)
		return;
	struct path_command *command =
		map_ensure(&path->commands, (uintptr_t)line, sizeof(*command));

	command->total_ns += length_ns(step);
	command->cpu_ns += span->state < STATE_RUNQUEUE ? length_ns(step) : 0;
	if (length_ns(step) > command->longest_ns) {
		command->longest_ns = length_ns(step);
		command->longest_start_ns = step->start_ns;
		command->who = step->who;
	}
}

static const char *mark_of(struct paths *paths, struct path *path, const struct thread *thread,
			   const struct path_step *step)
{
	static const char other[] = "(other)";
	const char *name = model_span_name(paths->history.query->model, thread);

	if (!name)
		return NULL;
	const struct dict_entry *known = dict_find(&paths->history.names, name, strlen(name));

	if (known && map_get(&path->marks, (uintptr_t)known->key))
		return known->key;
	if (path->marks.count >= MAX_PATH_MARKS &&
	    length_ns(step) < (path->end_ns - path->start_ns) / THREAD_GRAINS) {
		paths->has_other_marks = true;
		return other;
	}
	name = dict_intern(&paths->history.names, name);
	map_put(&path->marks, (uintptr_t)name, path);
	return name;
}

static void add_piece(struct paths *paths, const struct cursor *cursor, const struct span *span)
{
	const struct leg *leg = &cursor->leg;
	const struct thread *thread = span->thread;
	bool is_blocked = span->state == STATE_BLOCKED;
	struct path_step step = {.start_ns = max_u64(span->start_ns, leg->start_ns),
				 .end_ns = min_u64(span->end_ns, leg->end_ns),
				 .who = {.tid = thread->tid, .pid = thread->process->pid}};

	if (step.start_ns >= step.end_ns)
		return;
	struct path_activity activity = {
		.mark = mark_of(paths, cursor->path, thread, &step),
		.ending = is_blocked ? leg->ending : NULL,
		.syscall = (int16_t)(is_blocked || span->state == STATE_SYSCALL ? span->syscall
										: NO_SYSCALL),
		.state = span->state,
		.reason = is_blocked ? span->reason : 0,
		.is_throttled = span->is_throttled,
		.standing = leg->standing,
	};

	if (leg->standing == STANDING_PENDING)
		activity = (struct path_activity){.ending = leg->ending,
						  .parked = leg->parked,
						  .syscall = NO_SYSCALL,
						  .state = STATE_BLOCKED,
						  .reason = REASON_POLL,
						  .standing = STANDING_PENDING};
	memcpy(step.who.comm, thread->comm, COMM_BYTES);
	if (cursor->path->owner || leg->waiters)
		memcpy(activity.comm, thread->comm, COMM_BYTES);
	charge(cursor->path, &activity, leg->waiters, &step);
	if (cursor->path->owner)
		charge_command(paths, cursor->path, span, &step);
}

static void advance(struct paths *paths, struct cursor *cursor, const struct span *span)
{
	while (cursor->leg.end_ns && cursor->leg.start_ns < span->end_ns) {
		add_piece(paths, cursor, span);
		if (cursor->leg.end_ns > span->end_ns)
			return;
		spill_get(&paths->legs, cursor->leg.next, &cursor->leg);
	}
}

void paths_add_span(struct paths *paths, const struct span *span)
{
	struct lane **slot = vec_slot(&paths->living, span->thread->index);

	if (!*slot)
		*slot = map_ensure(&paths->lanes, span->thread->tid, sizeof(**slot));
	struct lane *lane = *slot;

	if (span->end_ns <= lane->quiet_until_ns)
		return;
	lane->quiet_until_ns = UINT64_MAX;
	vec_for_each(cursor, &lane->cursors) {
		advance(paths, cursor, span);
		if (cursor->leg.end_ns)
			lane->quiet_until_ns = min_u64(lane->quiet_until_ns, cursor->leg.start_ns);
	}
}

void paths_end_thread(struct paths *paths, const struct thread *thread)
{
	*vec_slot(&paths->living, thread->index) = NULL;
}

/* Lost events can leave a part of a path that no thread's spans cover. */
void path_finish_steps(struct path *path)
{
	static const struct path_activity unknown = {.syscall = NO_SYSCALL, .state = STATE_UNKNOWN};

	while (path->run.end_ns < path->end_ns) {
		struct path_step gap = {.start_ns = path->run.end_ns, .end_ns = path->end_ns};

		map_for_each(entry, &path->early)
			if (entry->key > gap.start_ns)
				gap.end_ns = min_u64(gap.end_ns, entry->key);
		charge(path, &unknown, NULL, &gap);
	}
	end_run(path);
	show(path, &path->crumbs);
}

void path_free(struct path *path)
{
	map_free(&path->first_legs, free);
	map_free(&path->early, free);
	map_free(&path->marks, NULL);
	map_free(&path->commands, free);
	dict_free(&path->causes, NULL);
	vec_free(&path->steps);
}

void paths_free_lanes(struct paths *paths)
{
	map_for_each(entry, &paths->lanes)
		vec_free(&((struct lane *)entry->value)->cursors);
	map_free(&paths->lanes, free);
	vec_free(&paths->living);
}
