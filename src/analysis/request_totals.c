#include "analysis/request_totals.h"

#include <math.h>

#include "analysis/step_text.h"

enum { BAND_BITS = 4, SMALLEST_POWER = 10, MAX_CALLEES = 64 };

#define SLOWEST_SHARE 0.01

static size_t band_of(uint64_t latency_ns)
{
	unsigned power = bit_length(latency_ns | 1U << SMALLEST_POWER) - 1;

	return (power - SMALLEST_POWER) << BAND_BITS |
	       (latency_ns >> (power - BAND_BITS) & ((1U << BAND_BITS) - 1));
}

void latency_bands_add(struct latency_bands *bands, const struct request *request)
{
	size_t index = band_of(request_latency_ns(request));
	struct latency_band *band = vec_slot(&bands->bands, index);

	bands->count += request->weight;
	band->count += request->weight;
	vec_for_each(step, &request->steps) {
		struct step all = step_weighted(step, request->weight);

		steps_add(&band->steps, &all);
	}
}

/* Of the requests from rank first up to rank end. A band at an edge counts in part. */
static struct steps mean_of_ranks(const struct latency_bands *bands, uint64_t first, uint64_t end)
{
	struct steps mean = {0};
	uint64_t rank = 0;

	vec_for_each(band, &bands->bands) {
		uint64_t from = max_u64(rank, first);

		rank += band->count;
		if (min_u64(rank, end) <= from)
			continue;
		double weight = ratio(min_u64(rank, end) - from, end - first) / (double)band->count;

		vec_for_each(step, &band->steps) {
			struct step part = *step;

			part.total_ns = (uint64_t)llround((double)part.total_ns * weight);
			steps_add(&mean, &part);
		}
	}
	steps_sort(&mean);
	return mean;
}

struct steps latency_bands_sum(const struct latency_bands *bands)
{
	struct steps sum = {0};

	vec_for_each(band, &bands->bands)
		vec_for_each(step, &band->steps)
			steps_add(&sum, step);
	steps_sort(&sum);
	return sum;
}

struct steps latency_bands_median(const struct latency_bands *bands)
{
	return mean_of_ranks(bands, bands->count * 2 / 5,
			     min_u64(bands->count * 3 / 5 + 1, bands->count));
}

uint64_t latency_bands_slowest_count(const struct latency_bands *bands)
{
	return (uint64_t)ceil((double)bands->count * SLOWEST_SHARE);
}

struct steps latency_bands_slowest(const struct latency_bands *bands)
{
	return mean_of_ranks(bands, bands->count - latency_bands_slowest_count(bands),
			     bands->count);
}

void latency_bands_free(struct latency_bands *bands)
{
	vec_for_each(band, &bands->bands)
		vec_free(&band->steps);
	vec_free(&bands->bands);
}

static void add_calls(struct endpoint_totals *totals, const struct request_calls *calls,
		      uint64_t weight)
{
	struct call_totals *sum = NULL;

	vec_for_each(known, &totals->calls)
		sum = known->callee == calls->callee ? known : sum;
	if (!sum && totals->calls.count == MAX_CALLEES)
		return;
	if (!sum) {
		vec_push(&totals->calls, (struct call_totals){.callee = calls->callee});
		sum = vec_last(&totals->calls);
	}
	sum->requests += weight;
	sum->count += weight * calls->count;
	sum->total_ns += weight * calls->total_ns;
	sum->pipelined += weight * calls->pipelined;
	sum->serial_ns += weight * calls->serial_ns;
	sum->stack = calls->stack ? calls->stack : sum->stack;
}

struct endpoint_totals *request_totals_add(struct request_totals *all,
					   const struct request *request)
{
	if (request->is_cut) {
		all->cut += request->is_void ? 0 : request->weight;
		return NULL;
	}
	struct endpoint_totals **slot = vec_slot(&all->by_index, request->endpoint->index);

	if (!*slot) {
		*slot = mem_alloc(sizeof(**slot));
		(*slot)->endpoint = request->endpoint;
	}
	struct endpoint_totals *totals = *slot;
	uint64_t weight = request->weight;

	all->overlapped += weight * request->is_overlapped;
	totals->followed++;
	hist_add_many(&totals->latency, request_latency_ns(request), weight);
	if (request->first_chunk_ns) {
		hist_add_many(&totals->first_chunk, request->first_chunk_ns - request->start_ns,
			      weight);
		hist_merge_many(&totals->chunk_gaps, &request->chunk_gaps, weight);
	}
	totals->errors += weight * request->is_error;
	totals->nested += weight * request->is_nested;
	vec_for_each(calls, &request->calls)
		add_calls(totals, calls, weight);
	if (all->omits_steps)
		return totals;
	hist_add_many(&totals->queued, request->read_ns - request->start_ns, weight);
	latency_bands_add(&totals->bands, request);
	return totals;
}

const struct endpoint_totals *request_totals_find(const struct request_totals *totals,
						  const struct endpoint *endpoint)
{
	return endpoint->index < totals->by_index.count ? totals->by_index.items[endpoint->index]
							: NULL;
}

static bool is_inner(const struct endpoint_totals *totals)
{
	return 2 * totals->nested > totals->latency.count;
}

static int by_rank(const void *left, const void *right)
{
	const struct endpoint_totals *one = *(const struct endpoint_totals *const *)left;
	const struct endpoint_totals *other = *(const struct endpoint_totals *const *)right;

	if (is_inner(one) != is_inner(other))
		return ORDER(is_inner(one), is_inner(other));
	return one->latency.total != other->latency.total
		       ? ORDER(other->latency.total, one->latency.total)
		       : ORDER(one->endpoint->index, other->endpoint->index);
}

struct endpoint_list request_totals_rank(const struct request_totals *totals)
{
	struct endpoint_list list = {0};

	vec_for_each(endpoint, &totals->by_index)
		if (*endpoint)
			vec_push(&list, *endpoint);
	vec_sort(&list, by_rank);
	return list;
}

void request_totals_warn(const struct request_totals *totals, const struct model *model,
			 struct strings *warnings)
{
	uint64_t counts[MESSAGE_PROTOCOLS] = {0};
	uint32_t groups = model_info(model)->groups;

	vec_for_each(endpoint, &totals->by_index)
		if (*endpoint && endpoint_is_inferred((*endpoint)->endpoint))
			counts[(*endpoint)->endpoint->protocol] += (*endpoint)->latency.count;
	if (counts[MESSAGE_TLS])
		strings_add(
			warnings,
			"%s requests are inside TLS, so they are inferred from reads and writes and have no names: %s",
			format_count(counts[MESSAGE_TLS]).text,
			groups & EVENTS_TLS ? "their TLS library is not one that --tls can read"
					    : "record with --tls");
	if (counts[MESSAGE_UNKNOWN])
		strings_add(warnings,
			    "%s requests are inferred from reads and writes and have no names: %s",
			    format_count(counts[MESSAGE_UNKNOWN]).text,
			    groups & EVENTS_MESSAGES ? "their protocol was not recognised"
						     : "this trace was recorded without them");
	if (totals->overlapped)
		strings_add(
			warnings,
			"%s requests shared a socket with others in flight, so their replies may be mismatched: mark requests with hookline/mark.h",
			format_count(totals->overlapped).text);
}

void request_totals_free(struct request_totals *all)
{
	vec_for_each(slot, &all->by_index) {
		struct endpoint_totals *totals = *slot;

		if (!totals)
			continue;
		hist_free(&totals->latency);
		hist_free(&totals->queued);
		hist_free(&totals->first_chunk);
		hist_free(&totals->chunk_gaps);
		vec_free(&totals->calls);
		latency_bands_free(&totals->bands);
		free(totals);
	}
	vec_free(&all->by_index);
}
