/* Shared by the files that explain requests' waits from samples of parked tasks. */
#pragma once

#include "model/requests/state.h"
#include "model/task_sites.h"

/* In how many samples a request's task was taken to be at each site. */
struct sightings {
	VEC(struct sighting {
		struct task_site *site;
		double samples;
	}) at;
	double samples; /* also those in which it was at none */
};

/* What has been seen of one open request, before its reply's first chunk and after. */
struct sighted_request {
	uint64_t serial;
	struct sightings phases[2];
};

enum { LENGTH_CLASSES = 8 };

/* An endpoint's requests before their reply's first chunk, or after it. */
struct request_phase {
	uint32_t index; /* twice the endpoint's, plus 1 for the streaming */
	uint64_t sampled_ns;
	uint64_t at_mutex_ns;	  /* of that */
	uint64_t guessed_pool_ns; /* the waits for a connection that its calls have suggested */
	struct map shares;	  /* by the site's address */
	bool has_handlers;	  /* a site inside a server's call of a handler is among them */
	struct sightings by_length[LENGTH_CLASSES]; /* of the requests that have ended */
	const struct endpoint *pool_callee;
	VEC(struct open_request *) open; /* in the sample that is being paired, newest first */
	size_t unpaired;
};

struct request_tasks {
	struct task_sites sites;
	struct dict site_keys;		      /* which holds them */
	struct map phases;		      /* by index */
	VEC(struct sighted_request) requests; /* by index */
	struct sightings blend;
};

/* The latest sample of a process. Its events come one by one, so it is paired only when needed. */
struct task_sample {
	uint64_t time_ns;
	uint64_t period_ns;
	uint64_t sampled_ns; /* by all samples so far */
	uint64_t count;
	VEC(struct site_count {
		struct task_site *site;
		uint32_t tasks;
	}) unpaired;
};

/* task_pairing.c */
void sightings_add(struct sightings *sightings, struct task_site *site, double samples);
struct request_phase *tasks_phase(struct request_tasks *tasks, const struct endpoint *endpoint,
				  bool is_streaming) NEVER_NULL;
struct sighted_request *tasks_request(struct request_tasks *tasks,
				      const struct open_request *request) NEVER_NULL;
/* Shares the sample's tasks out among the requests that were open. */
void tasks_pair(struct request_tasks *tasks, const struct server *server);
void tasks_free_pairings(struct request_tasks *tasks);
