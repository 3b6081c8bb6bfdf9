/* Requests summed by endpoint: their latencies, their calls, and where their time went. */
#pragma once

#include "analysis/analysis.h"

/*
 * Requests summed in narrow bands of latency, so that one pass and a fixed amount of memory do:
 * only at the end is it known which bands hold the median and the slowest. A zeroed one is empty.
 */
struct latency_bands {
	VEC(struct latency_band) bands;
	uint64_t count;
};

struct latency_band {
	uint64_t count;
	struct steps steps;
};

void latency_bands_add(struct latency_bands *bands, const struct request *request);
/* Each of these gives steps, largest first, which the caller frees. */
struct steps latency_bands_sum(const struct latency_bands *bands);
/* The mean of the middle fifth. */
struct steps latency_bands_median(const struct latency_bands *bands);
/* The mean of the slowest 1%, and how many those are. */
struct steps latency_bands_slowest(const struct latency_bands *bands);
uint64_t latency_bands_slowest_count(const struct latency_bands *bands);
void latency_bands_free(struct latency_bands *bands);

/* What one endpoint's requests asked of another. */
struct call_totals {
	const struct endpoint *callee;
	uint64_t requests; /* that made such a call */
	uint64_t count;
	uint64_t total_ns;
	uint64_t serial_ns;
	uint64_t pipelined;
	const struct stack *stack;
};

struct endpoint_totals {
	const struct endpoint *endpoint;
	struct hist latency;
	struct hist queued;
	struct hist first_chunk;
	struct hist chunk_gaps;
	uint64_t followed; /* the rest counts each of these by its weight */
	uint64_t errors;
	uint64_t nested;
	VEC(struct call_totals) calls;
	struct latency_bands bands;
};

struct request_totals {
	VEC(struct endpoint_totals *) by_index; /* NULL for an endpoint that has no request */
	uint64_t cut;
	uint64_t overlapped;
	bool omits_steps; /* its user sums them itself, so bands and "queued" stay empty */
};

/* Returns NULL if the request is left out. */
struct endpoint_totals *request_totals_add(struct request_totals *totals,
					   const struct request *request);
/* Returns NULL if the endpoint has had no request. */
const struct endpoint_totals *request_totals_find(const struct request_totals *totals,
						  const struct endpoint *endpoint);

struct endpoint_list {
	const struct endpoint_totals **items;
	size_t count;
	size_t capacity;
};

/* Those that clients call come first, and each group by its time. The caller frees the list. */
struct endpoint_list request_totals_rank(const struct request_totals *totals);
/* Says which requests have no names, and why. */
void request_totals_warn(const struct request_totals *totals, const struct model *model,
			 struct strings *warnings);
void request_totals_free(struct request_totals *totals);
