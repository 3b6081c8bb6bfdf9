/*
 * Divides the time that a request spent on no thread between the sites at which its task was seen.
 * Most requests are shorter than the time between samples, so earlier ones of the same endpoint and
 * about the same length count as one more sample.
 */
#include "model/requests/tasks.h"

/* From this share on, the rest is taken to be the moments that the samples miss. */
#define EXPLAINED_SHARE 0.50
/* Past this many, older samples count for half. */
#define REMEMBERED_SAMPLES 512.0

/* One phase of the request that is ending. */
struct division {
	struct request_tasks *tasks;
	struct open_request *open;
	struct request_phase *phase;
	uint64_t length_ns;
	struct step off_thread; /* what has yet to be explained */
};

/* Each class is four times as long as the one before. */
static size_t class_of(uint64_t length_ns)
{
	return min_u64(bit_length(length_ns / NS_PER_MS) / 2, LENGTH_CLASSES - 1);
}

static void merge(struct sightings *sum, const struct sightings *more, double weight)
{
	vec_for_each(at, &more->at)
		sightings_add(sum, at->site, at->samples * weight);
	sum->samples += more->samples * weight;
}

static void remember(struct sightings *past, const struct sightings *own)
{
	if (past->samples > REMEMBERED_SAMPLES)
		merge(past, past, -0.5);
	merge(past, own, 1);
}

static const struct sightings *blend(const struct division *division, const struct sightings *own)
{
	struct sightings *all = &division->tasks->blend;
	size_t class = class_of(division->length_ns);
	const struct sightings *past = &division->phase->by_length[class];

	if (!past->samples && class + 1 < LENGTH_CLASSES && past[1].samples)
		past++;
	else if (!past->samples && class)
		past--;
	all->at.count = 0;
	all->samples = 0;
	merge(all, own, 1);
	if (past->samples)
		merge(all, past, 1 / past->samples);
	return all;
}

static bool is_off_thread(const struct step *step, bool is_streaming)
{
	if (step->caller || step->site)
		return false;
	return is_streaming ? step->cause == CAUSE_STREAMING
			    : step->cause == CAUSE_TIMER || step->cause == CAUSE_SUSPENDED;
}

/* A timer also brings back a task that waited for one which slept, so it is not named by itself. */
static struct step take_off_thread(struct steps *steps, bool is_streaming)
{
	struct step sum = {0};
	size_t kept = 0;

	vec_for_each(step, steps) {
		if (is_off_thread(step, is_streaming))
			step_merge(&sum, step);
		else
			steps->items[kept++] = *step;
	}
	steps->count = kept;
	sum.cause = is_streaming ? CAUSE_STREAMING : CAUSE_SUSPENDED;
	return sum;
}

static enum cause cause_of(enum task_wait wait)
{
	if (wait == TASK_WAITS_MUTEX)
		return CAUSE_LOCK;
	if (wait == TASK_WAITS_TIMER)
		return CAUSE_TIMER;
	if (wait == TASK_WAITS_COLLECTOR)
		return CAUSE_PAUSE;
	return task_wait_is_hold_up(wait) ? CAUSE_QUEUED : CAUSE_SUSPENDED;
}

/* The wait for a connection that the request's calls have shown, or NULL. */
static struct step *own_pool_step(const struct request *request)
{
	vec_for_each(step, &request->steps)
		if (step->cause == CAUSE_POOL && step->caller == request->endpoint)
			return step;
	return NULL;
}

/*
 * Calls that follow one another closely suggest a pool, but a mutex around them has the same
 * effect. If the samples show a mutex for most of that time, the wait is left for them to divide.
 */
static void check_pool_guess(struct request_phase *phase, const struct request *request)
{
	struct step *pool = own_pool_step(request);

	if (!pool)
		return;
	phase->guessed_pool_ns += pool->total_ns;
	if (ratio(phase->at_mutex_ns, phase->guessed_pool_ns) < EXPLAINED_SHARE)
		return;
	pool->cause = CAUSE_SUSPENDED;
	pool->endpoint = pool->caller;
	pool->caller = NULL;
}

static double wanted_ns(const struct division *division, const struct sightings *all,
			const struct sighting *at)
{
	double part_ns = at->samples / all->samples * (double)division->length_ns;
	struct step *pool =
		at->site->wait == TASK_WAITS_POOL ? own_pool_step(&division->open->request) : NULL;

	if (!pool)
		return part_ns;
	pool->stack = at->site->stack;
	return part_ns > (double)pool->total_ns ? part_ns - (double)pool->total_ns : 0;
}

/* Finding a holder looks at every site, so it is done anew only once a quarter more is known. */
static struct holder_activity holder_at(const struct task_sites *sites, struct task_site *mutex)
{
	if (mutex->present_ns > mutex->holder_found_ns + mutex->holder_found_ns / 4) {
		mutex->holder = task_holder_find(sites, mutex);
		mutex->holder_found_ns = mutex->present_ns;
	}
	return mutex->holder;
}

static void add_part(struct division *division, struct task_site *site, uint64_t part_ns)
{
	struct step step = division->off_thread;

	step.total_ns = min_u64(part_ns, step.total_ns);
	step.longest_ns = min_u64(step.longest_ns, step.total_ns);
	step.stack = site->stack;
	step.cause = cause_of(site->wait);
	step.site = step.cause == CAUSE_PAUSE ? NULL : site;
	if (site->wait == TASK_WAITS_MUTEX)
		step.holder = holder_at(&division->tasks->sites, site);
	if (site->wait == TASK_WAITS_POOL && division->phase->pool_callee) {
		step.caller = step.endpoint;
		step.endpoint = division->phase->pool_callee;
		step.cause = CAUSE_POOL;
		step.site = NULL;
	}
	division->off_thread.total_ns -= step.total_ns;
	if (step.total_ns)
		steps_add(&division->open->request.steps, &step);
}

/* A stream is meant to wait between its chunks, so only being held back counts there. */
static void divide(struct division *division, const struct sightings *all, bool is_streaming)
{
	static const enum cause causes[] = {CAUSE_LOCK, CAUSE_PAUSE, CAUSE_QUEUED, CAUSE_TIMER,
					    CAUSE_SUSPENDED};
	double left_ns = (double)division->off_thread.total_ns;
	double all_ns = 0;

	vec_for_each(at, &all->at)
		all_ns += wanted_ns(division, all, at);
	bool is_whole = !is_streaming && all_ns < left_ns && all_ns >= EXPLAINED_SHARE * left_ns;
	double factor = is_whole ? left_ns / all_ns : 1;

	for (size_t i = 0; i < (is_streaming ? 2 : ARRAY_COUNT(causes)); i++) {
		double cause_ns = 0;

		vec_for_each(at, &all->at)
			cause_ns += cause_of(at->site->wait) == causes[i]
					    ? wanted_ns(division, all, at)
					    : 0;
		double scale = cause_ns * factor > left_ns ? left_ns / cause_ns : factor;

		vec_for_each(at, &all->at)
			if (cause_of(at->site->wait) == causes[i])
				add_part(division, at->site,
					 (uint64_t)(scale * wanted_ns(division, all, at)) +
						 is_whole);
		left_ns = (double)division->off_thread.total_ns;
	}
}

static void explain_phase(struct request_tasks *tasks, struct open_request *open, bool is_streaming)
{
	struct request *request = &open->request;
	uint64_t middle_ns = request->first_chunk_ns ?: request->end_ns;
	uint64_t start_ns = is_streaming ? middle_ns : request->read_ns;
	const struct sightings *own = &tasks_request(tasks, open)->phases[is_streaming];
	struct division division = {
		.tasks = tasks,
		.open = open,
		.phase = tasks_phase(tasks, request->endpoint, is_streaming),
		.length_ns =
			max_u64(start_ns, is_streaming ? request->end_ns : middle_ns) - start_ns,
		.off_thread = take_off_thread(&request->steps, is_streaming)};
	struct step *rest = &division.off_thread;

	division.phase->pool_callee = open->callee ?: division.phase->pool_callee;
	if (rest->total_ns || own_pool_step(request))
		divide(&division, blend(&division, own), is_streaming);
	if (own->samples)
		remember(&division.phase->by_length[class_of(division.length_ns)], own);
	rest->longest_ns = min_u64(rest->longest_ns, rest->total_ns);
	if (rest->total_ns)
		steps_add(&request->steps, rest);
}

void tasks_explain(struct requests *requests, struct open_request *open)
{
	if (!open->server->task_sample || open->request.is_void)
		return;
	open->request.has_tasks = true;
	tasks_pair(requests->tasks, open->server);
	check_pool_guess(tasks_phase(requests->tasks, open->request.endpoint, false),
			 &open->request);
	explain_phase(requests->tasks, open, false);
	if (open->request.first_chunk_ns)
		explain_phase(requests->tasks, open, true);
}
