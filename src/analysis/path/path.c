/* `path`: chooses the thread and the requests to explain, and runs the two passes. */
#include "analysis/path/path.h"

enum { MAX_SLOWEST = 1000 };

struct path_settings {
	uint64_t slowest;
};

struct pathfinder {
	const struct query *query;
	struct paths paths;
	uint64_t slowest;
	bool is_second_pass;
};

static const struct option_spec options[] = {
	{.name = "slowest",
	 .value = "N",
	 .type = OPTION_COUNT,
	 .offset = offsetof(struct path_settings, slowest),
	 .help = "explain the N slowest requests, against the median one",
	 .is_positive = true},
	{0},
};

static int check_settings(const struct query *query, struct error *err)
{
	const struct path_settings *settings = query->settings;

	if (settings && settings->slowest > MAX_SLOWEST)
		return error_usage(err, "--slowest must be at most %d", MAX_SLOWEST);
	return 0;
}

static int prepare(const struct query *query, struct record_detail *detail, struct error *err)
{
	return check_settings(query, err);
}

static int start(void *state, struct error *err)
{
	struct pathfinder *self = state;
	const struct path_settings *settings = self->query->settings;

	self->slowest = settings ? settings->slowest : 0;
	history_init(&self->paths.history, self->query);
	self->paths.legs.item_bytes = sizeof(struct leg);
	return check_settings(self->query, err);
}

static void on_span(void *state, const struct span *span)
{
	struct pathfinder *self = state;

	if (self->is_second_pass)
		paths_add_span(&self->paths, span);
	else
		history_add_span(&self->paths.history, span);
}

static void on_wait(void *state, const struct wait *wait)
{
	struct pathfinder *self = state;

	if (!self->is_second_pass)
		history_add_wait(&self->paths.history, wait);
}

static void on_stint(void *state, const struct stint *stint)
{
	struct pathfinder *self = state;

	if (!self->is_second_pass && self->slowest)
		history_add_stint(&self->paths.history, stint);
}

static void on_request(void *state, const struct request *request)
{
	struct pathfinder *self = state;

	if (!self->is_second_pass && self->slowest)
		history_add_request(&self->paths.history, request);
}

static void on_exec(void *state, const struct event *event, const struct thread *thread)
{
	struct pathfinder *self = state;

	if (self->is_second_pass)
		command_lines_add(&self->paths.command_lines, event, thread);
}

static void on_thread_end(void *state, const struct thread *thread)
{
	struct pathfinder *self = state;

	if (self->is_second_pass)
		paths_end_thread(&self->paths, thread);
	else
		history_end_thread(&self->paths.history, thread);
}

/* Of two threads with the command's id, the later has replaced the other by an exec. */
static bool outranks(const struct thread_history *owner, const struct thread_history *other,
		     uint32_t command_pid)
{
	if (owner->tid == command_pid && other->tid == command_pid)
		return owner->first_tid != command_pid ||
		       (other->first_tid == command_pid && owner->start_ns < other->start_ns);
	if (owner->tid == command_pid || other->tid == command_pid)
		return owner->tid == command_pid;
	return owner->cpu_ns != other->cpu_ns ? owner->cpu_ns > other->cpu_ns
					      : owner->tid < other->tid;
}

/* A command whose main thread leaves early lasts until its last thread ends. */
static const struct thread_history *last_to_end(const struct history *history,
						const struct thread_history *leader)
{
	const struct thread_history *last = leader;

	map_for_each(entry, &history->threads) {
		const struct thread_history *other = entry->value;

		if (other->pid == leader->pid && other->was_selected && other->first_tid &&
		    other->start_ns < history->query->end_ns && other->end_ns > last->end_ns)
			last = other;
	}
	return last;
}

static void choose_thread(struct pathfinder *self)
{
	const struct query *query = self->query;
	uint32_t command_pid = model_info(query->model)->command_pid;
	struct path *path = &self->paths.thread;
	uint64_t candidates = 0;

	map_for_each(entry, &self->paths.history.threads) {
		const struct thread_history *owner = entry->value;

		if (!owner->was_selected || !owner->first_tid || owner->start_ns >= query->end_ns)
			continue;
		candidates++;
		if (!path->owner || outranks(owner, path->owner, command_pid))
			path->owner = owner;
	}
	if (!path->owner)
		return;
	path->start_ns = path->owner->start_ns;
	bool is_command = path->owner->tid == command_pid;

	if (is_command && path->owner->has_exited_alone)
		path->owner = last_to_end(&self->paths.history, path->owner);
	path->end_ns = min_u64(path->owner->end_ns, query->end_ns);
	if (candidates > 1 && !is_command && !self->slowest)
		strings_add(&self->paths.warnings,
			    "this is the path of the busiest of %s threads; --tid chooses another",
			    format_count(candidates).text);
}

static struct path path_of(const struct past_request *past)
{
	return (struct path){.start_ns = past->start_ns, .end_ns = past->end_ns, .past = *past};
}

static void rank(struct pathfinder *self, const struct past_request *past)
{
	__typeof__(self->paths.slowest) *slowest = &self->paths.slowest;
	uint64_t duration_ns = request_duration_ns(past);

	if (slowest->count < self->slowest)
		vec_push(slowest, (struct path){0});
	else if (duration_ns <= request_duration_ns(&vec_last(slowest)->past))
		return;
	struct path *at = vec_last(slowest);

	for (; at > slowest->items && request_duration_ns(&at[-1].past) < duration_ns; at--)
		*at = at[-1];
	*at = path_of(past);
}

static void choose_requests(struct pathfinder *self)
{
	struct history *history = &self->paths.history;
	int64_t median_ns = (int64_t)hist_percentile(&history->latency, 50);
	int64_t nearest_ns = INT64_MAX;
	struct past_request past;

	for (uint64_t number = 1; number <= history->requests.count; number++) {
		spill_get(&history->requests, number, &past);
		int64_t distance_ns = llabs((int64_t)request_duration_ns(&past) - median_ns);

		rank(self, &past);
		if (distance_ns < nearest_ns) {
			nearest_ns = distance_ns;
			self->paths.median = path_of(&past);
		}
	}
	if (history->overlapped_requests)
		strings_add(
			&self->paths.warnings,
			"%s of %s requests are on sockets that seem to be multiplexed, so their times are not to be trusted; mark them with hookline/mark.h",
			format_count(history->overlapped_requests).text,
			format_count(history->latency.count).text);
}

static void trace_request(struct paths *paths, struct path *path)
{
	path_walk_request(paths, path);
	path_prepare_steps(paths, path);
}

static bool wants_another_pass(void *state)
{
	struct pathfinder *self = state;
	struct paths *paths = &self->paths;

	if (self->is_second_pass)
		return false;
	self->is_second_pass = true;
	choose_thread(self);
	choose_requests(self);
	if (paths->thread.owner)
		path_walk_thread(paths, &paths->thread);
	path_prepare_steps(paths, &paths->thread);
	vec_for_each(path, &paths->slowest)
		trace_request(paths, path);
	trace_request(paths, &paths->median);
	return true;
}

static void report(void *state, struct result *result)
{
	struct pathfinder *self = state;
	struct paths *paths = &self->paths;

	path_finish_steps(&paths->thread);
	vec_for_each(path, &paths->slowest)
		path_finish_steps(path);
	path_finish_steps(&paths->median);
	if (paths->thread.owner) {
		result->start_ns =
			paths->thread.start_ns - model_info(self->query->model)->start_ns;
		result->window_ns = paths->thread.end_ns - paths->thread.start_ns;
	}
	if (self->slowest)
		paths_report_requests(paths, result);
	paths_report_thread(paths, !self->slowest, result);
	strings_add_all(&result->warnings, &paths->warnings);
	if (paths->has_other_marks)
		strings_add(&result->warnings,
			    "the spans have thousands of names, so short ones are summed as "
			    "\"(other)\"; leave ids out of the names of spans");
}

static void release(void *state)
{
	struct paths *paths = &((struct pathfinder *)state)->paths;

	path_free(&paths->thread);
	vec_for_each(path, &paths->slowest)
		path_free(path);
	vec_free(&paths->slowest);
	path_free(&paths->median);
	paths_free_lanes(paths);
	spill_free(&paths->legs);
	dict_free(&paths->chains, NULL);
	strings_free(&paths->warnings);
	command_lines_free(&paths->command_lines);
	history_free(&paths->history);
}

const struct analysis path_analysis = {
	.name = "path",
	.summary = "the critical path: what a command, thread or request really waited for",
	.description =
		"Follows each wait back through the thread that ended it. It explains the traced\n"
		"command, or else the busiest thread of those that --tid and --comm select.\n"
		"Steps shorter than --min are merged; the summary is exact.",
	.example = "sudo hookline path -- make\n"
		   "hookline path trace.hlt --tid 4312 --from 2.5s --to 2.6s\n"
		   "sudo hookline path -p 812 -d 10 --slowest 5",
	.takes_file = true,
	.needs = EVENTS_SCHED,
	.uses = EVENTS_DEFAULT,
	.options = options,
	.settings_bytes = sizeof(struct path_settings),
	.prepare = prepare,
	.state_bytes = sizeof(struct pathfinder),
	.start = start,
	.observer = {.sees_all_threads = true,
		     .on_span = on_span,
		     .on_wait = on_wait,
		     .on_stint = on_stint,
		     .on_request = on_request,
		     .on_thread_end = on_thread_end,
		     .kinds = {EVENT_EXEC_ARGS},
		     .on_event = on_exec},
	.looks_ahead = true,
	.wants_another_pass = wants_another_pass,
	.report = report,
	.release = release,
};
