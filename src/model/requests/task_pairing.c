/*
 * A sample does not say whose a task is. So each site's tasks go to the endpoint whose open
 * requests have risen and fallen most like them, and there to the requests of the age that the site
 * is seen with.
 */
#include "model/requests/tasks.h"

/* How alike a site and an endpoint must be, outside a known handler. */
#define LEAST_LIKENESS 0.30
#define LEAST_TIMER_LIKENESS 0.70

enum { LEAST_TIMER_SAMPLES = 5, MAX_PHASES_PER_SAMPLE = 64, MAX_SIGHTINGS = 32 };

/* A site and a phase, in the samples that had both. */
struct task_share {
	uint64_t overlap_ns; /* the time of its tasks that could have been these requests' */
	uint64_t samples;
	uint64_t oldest_ns; /* the sum of the ages of the oldest request in each */
};

struct pairing {
	struct request_phase *phase;
	struct site_count *at;
	double likeness; /* 1 if there were as many tasks as requests in every sample */
	uint64_t age_ns;
	size_t tasks; /* that it is given */
};

struct phases {
	struct request_phase **items;
	size_t count;
	size_t capacity;
};

struct pairings {
	struct pairing *items;
	size_t count;
	size_t capacity;
};

void sightings_add(struct sightings *sightings, struct task_site *site, double samples)
{
	vec_for_each(known, &sightings->at) {
		if (known->site == site) {
			known->samples += samples;
			return;
		}
	}
	if (sightings->at.count < MAX_SIGHTINGS)
		vec_push(&sightings->at, (struct sighting){.site = site, .samples = samples});
}

struct request_phase *tasks_phase(struct request_tasks *tasks, const struct endpoint *endpoint,
				  bool is_streaming)
{
	uint32_t index = 2 * endpoint->index + is_streaming;
	struct request_phase *phase = map_ensure(&tasks->phases, index, sizeof(*phase));

	phase->index = index;
	return phase;
}

struct sighted_request *tasks_request(struct request_tasks *tasks,
				      const struct open_request *request)
{
	struct sighted_request *sighted = vec_slot(&tasks->requests, request->request.index);

	for (size_t i = 0; i < 2 && sighted->serial != request->serial; i++) {
		sighted->phases[i].at.count = 0;
		sighted->phases[i].samples = 0;
	}
	sighted->serial = request->serial;
	return sighted;
}

/* An inferred request is told only at the next read, long after its reply. */
static bool was_open(const struct open_request *open, uint64_t time_ns)
{
	const struct request *request = &open->request;

	if (request->read_ns > time_ns || request->is_void)
		return false;
	return !endpoint_is_inferred(request->endpoint) || open->is_unanswered ||
	       open->sent_ns > time_ns;
}

static void find_open(struct request_tasks *tasks, const struct server *server,
		      struct phases *phases)
{
	uint64_t time_ns = server->task_sample->time_ns;

	for (struct open_request *open = server->newest; open; open = open->older) {
		if (!was_open(open, time_ns))
			continue;
		uint64_t chunk_ns = open->request.first_chunk_ns;
		bool is_streaming = chunk_ns && chunk_ns <= time_ns;
		struct request_phase *phase =
			tasks_phase(tasks, open->request.endpoint, is_streaming);

		if (!phase->open.count && phases->count == MAX_PHASES_PER_SAMPLE)
			continue;
		if (!phase->open.count)
			vec_push(phases, phase);
		vec_push(&phase->open, open);
		phase->unpaired = phase->open.count;
		phase->sampled_ns += server->task_sample->period_ns;
		tasks_request(tasks, open)->phases[is_streaming].samples++;
	}
}

/* Outside a handler, a task that waits for anything else may be a worker that waits for a job. */
static bool may_be_request(const struct task_site *site)
{
	return site->is_serving || task_wait_is_hold_up(site->wait) ||
	       site->wait == TASK_WAITS_TIMER;
}

static bool is_credible(const struct pairing *pairing, const struct task_sample *sample)
{
	const struct task_site *site = pairing->at->site;

	if (site->is_serving)
		return true;
	if (site->wait == TASK_WAITS_TIMER)
		return !pairing->phase->has_handlers && sample->count >= LEAST_TIMER_SAMPLES &&
		       pairing->likeness >= LEAST_TIMER_LIKENESS;
	return pairing->likeness >= LEAST_LIKENESS;
}

static void compare(struct request_phase *phase, const struct task_sample *sample,
		    struct pairings *pairings)
{
	vec_for_each(at, &sample->unpaired)
		phase->has_handlers |= at->site->is_serving;
	vec_for_each(at, &sample->unpaired) {
		if (!may_be_request(at->site))
			continue;
		struct task_share *share =
			map_ensure(&phase->shares, (uintptr_t)at->site, sizeof(*share));

		share->overlap_ns += min_u64(at->tasks, phase->open.count) * sample->period_ns;
		share->oldest_ns += sample->time_ns - (*vec_last(&phase->open))->request.read_ns;
		share->samples++;
		struct pairing pairing = {.phase = phase,
					  .at = at,
					  .likeness = ratio(share->overlap_ns,
							    phase->sampled_ns + at->site->total_ns -
								    share->overlap_ns),
					  .age_ns = share->oldest_ns / share->samples};

		if (is_credible(&pairing, sample))
			vec_push(pairings, pairing);
	}
}

/* A handler that waits for other tasks tells less than what those wait for. */
static bool is_vague(const struct pairing *pairing)
{
	enum task_wait wait = pairing->at->site->wait;

	return !task_wait_is_hold_up(wait) && wait != TASK_WAITS_TIMER && wait != TASK_WAITS_IO;
}

static int by_index(const struct pairing *one, const struct pairing *other)
{
	return ORDER(one->phase->index, other->phase->index)
		       ?: ORDER(one->at->site->index, other->at->site->index);
}

static int by_likeness(const void *left, const void *right)
{
	const struct pairing *one = left;
	const struct pairing *other = right;

	return ORDER(is_vague(one), is_vague(other))
		       ?: ORDER(other->likeness, one->likeness) ?: by_index(one, other);
}

static int by_age(const void *left, const void *right)
{
	const struct pairing *one = left;
	const struct pairing *other = right;

	return ORDER(other->age_ns, one->age_ns) ?: by_index(one, other);
}

/* A task is one request's, so the pairs that are most alike take theirs first. */
static void share_out(struct pairings *pairings)
{
	vec_sort(pairings, by_likeness);
	vec_for_each(pairing, pairings) {
		pairing->tasks = min_u64(pairing->at->tasks, pairing->phase->unpaired);
		pairing->at->tasks -= pairing->tasks;
		pairing->phase->unpaired -= pairing->tasks;
	}
}

/* A wait that is only seen when some request is old is the one that makes requests slow. */
static void deal(struct request_tasks *tasks, struct pairings *pairings, uint64_t period_ns)
{
	vec_sort(pairings, by_age);
	vec_for_each(pairing, pairings) {
		struct request_phase *phase = pairing->phase;
		struct task_site *site = pairing->at->site;
		bool is_streaming = phase->index % 2;

		if (!is_streaming || site->wait == TASK_WAITS_MUTEX)
			site->explained_ns += pairing->tasks * period_ns;
		if (site->wait == TASK_WAITS_MUTEX)
			phase->at_mutex_ns += pairing->tasks * period_ns;
		for (size_t i = 0; i < pairing->tasks; i++)
			sightings_add(&tasks_request(tasks, phase->open.items[--phase->open.count])
					       ->phases[is_streaming],
				      site, 1);
	}
}

static void add_neighbours(const struct task_sample *sample, struct task_site *mutex)
{
	vec_for_each(other, &sample->unpaired)
		if (other->tasks == 1 && other->site != mutex)
			*(uint64_t *)map_ensure(&mutex->beside, (uintptr_t)other->site,
						sizeof(uint64_t)) += sample->period_ns;
}

void tasks_pair(struct request_tasks *tasks, const struct server *server)
{
	struct task_sample *sample = server->task_sample;
	struct pairings pairings = {0};
	struct phases phases = {0};

	if (!sample->unpaired.count)
		return;
	vec_for_each(at, &sample->unpaired)
		if (at->site->wait == TASK_WAITS_MUTEX)
			add_neighbours(sample, at->site);
	find_open(tasks, server, &phases);
	vec_for_each(phase, &phases)
		compare(*phase, sample, &pairings);
	share_out(&pairings);
	deal(tasks, &pairings, sample->period_ns);
	vec_for_each(phase, &phases)
		(*phase)->open.count = 0;
	sample->unpaired.count = 0;
	vec_free(&pairings);
	vec_free(&phases);
}

static void release_phase(void *value)
{
	struct request_phase *phase = value;

	for (size_t i = 0; i < LENGTH_CLASSES; i++)
		vec_free(&phase->by_length[i].at);
	map_free(&phase->shares, free);
	vec_free(&phase->open);
	free(phase);
}

void tasks_free_pairings(struct request_tasks *tasks)
{
	vec_for_each(request, &tasks->requests) {
		vec_free(&request->phases[0].at);
		vec_free(&request->phases[1].at);
	}
	vec_free(&tasks->requests);
	vec_free(&tasks->blend.at);
	map_free(&tasks->phases, release_phase);
}
