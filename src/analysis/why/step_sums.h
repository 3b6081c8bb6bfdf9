/* The steps of clients' requests, summed with the detail that findings need. */
#pragma once

#include "analysis/analysis.h"

enum { STEP_SIZES = 16 }; /* powers of two, from half a millisecond */

/* All the steps that are like one another, in the requests to one endpoint. */
struct step_sum {
	struct step step;
	uint64_t requests;
	uint64_t by_size_ns[STEP_SIZES]; /* by how much of it one request had */
	struct map by_stack;		 /* weights, as in struct cost */
	struct map by_tid; /* the same, by the thread of each request's longest piece */
	uint32_t last_tid;
	uint64_t *last_tid_ns; /* its entry there */
	/* By what the holder was doing. NULL unless there was one. */
	struct holder_sum *holders;
};

struct holder_sum {
	uint64_t total_ns;
	uint64_t longest_ns;
	struct holder_activity activity; /* during the longest */
};

/* The sums of least squares for y against x. */
struct regression {
	double count, x, y, xx, xy, yy;
};

struct endpoint_sums {
	const struct endpoint *endpoint;
	uint64_t total_ns; /* of the requests that no traced service made */
	VEC(struct step_sum) steps;
	struct steps nested_steps; /* of the others */
	/* For all its requests: the time that no thread was on one, against how many were ahead. */
	struct regression suspension;
	struct map samples; /* the stacks that its threads computed in */
};

struct step_sums {
	VEC(struct endpoint_sums *) by_index;
};

void step_sums_add(struct step_sums *sums, const struct request *request);
/* Of all the endpoint's requests, nested or not. The caller frees them. */
struct steps step_sums_steps(const struct step_sums *sums, const struct endpoint *endpoint);
/* Its time in those requests that had least_ns of it or more, rounded down to a power of two. */
uint64_t step_sum_long_ns(const struct step_sum *sum, uint64_t least_ns);
void step_sums_free(struct step_sums *sums);

enum turn_taking_verdict { TURNS_UNKNOWN, TURNS_TAKEN, TURNS_NOT_TAKEN };

/* Whether the endpoint's requests stay suspended for longer when more are ahead of them. */
enum turn_taking_verdict step_sums_turn_taking(const struct step_sums *sums,
					       const struct endpoint *endpoint);
