#include "analysis/why/step_sums.h"

#include "analysis/why/cost.h"

enum { MAX_STEP_SUMS = 256, MAX_NAMED_THREADS = 1024 };

static struct step_sum *sum_for(struct endpoint_sums *sums, const struct step *step)
{
	vec_for_each(sum, &sums->steps)
		if (step_is_like(&sum->step, step) ||
		    (sum->step.cause == step->cause && sums->steps.count >= MAX_STEP_SUMS))
			return sum;
	vec_push(&sums->steps, (struct step_sum){.step = {.endpoint = step->endpoint,
							  .caller = step->caller,
							  .site = step->site,
							  .cause = step->cause}});
	return vec_last(&sums->steps);
}

static void add_holder(struct step_sum *sum, const struct step *step)
{
	if (!sum->holders)
		sum->holders = mem_array(CAUSES, sizeof(*sum->holders));
	struct holder_sum *holder = &sum->holders[step->holder.cause];

	holder->total_ns += step->total_ns;
	/* One that has a stack tells more than a longer one. */
	if (step->holder.stack ? step->longest_ns > holder->longest_ns || !holder->activity.stack
			       : step->longest_ns > holder->longest_ns && !holder->activity.stack) {
		holder->longest_ns = step->longest_ns;
		holder->activity = step->holder;
	}
}

static size_t size_class(uint64_t time_ns)
{
	enum { LEAST_BITS = 19 };

	return min_u64(bit_length(time_ns >> LEAST_BITS), STEP_SIZES - 1);
}

uint64_t step_sum_long_ns(const struct step_sum *sum, uint64_t least_ns)
{
	uint64_t total_ns = 0;

	for (size_t size = size_class(least_ns); size < STEP_SIZES; size++)
		total_ns += sum->by_size_ns[size];
	return total_ns;
}

static void add_step(struct endpoint_sums *sums, const struct step *step, uint64_t requests)
{
	struct step_sum *sum = sum_for(sums, step);

	step_merge(&sum->step, step);
	sum->requests += requests;
	sum->by_size_ns[size_class(step->total_ns / requests)] += step->total_ns;
	if (step->stack)
		stacks_add(&sum->by_stack, step->stack, step->total_ns);
	if (step->holder.pid)
		add_holder(sum, step);
	if (step->tid != sum->last_tid || !sum->last_tid_ns) {
		bool has_room =
			sum->by_tid.count < MAX_NAMED_THREADS || map_get(&sum->by_tid, step->tid);

		sum->last_tid = step->tid;
		sum->last_tid_ns =
			map_ensure(&sum->by_tid, has_room ? step->tid : 0, sizeof(uint64_t));
	}
	*sum->last_tid_ns += step->total_ns;
}

static void regression_add(struct regression *sums, double x, double y)
{
	sums->count++;
	sums->x += x;
	sums->y += y;
	sums->xx += x * x;
	sums->xy += x * y;
	sums->yy += y * y;
}

void step_sums_add(struct step_sums *all, const struct request *request)
{
	struct endpoint_sums **slot = vec_slot(&all->by_index, request->endpoint->index);
	uint64_t suspended_ns = 0;

	if (!*slot) {
		*slot = mem_alloc(sizeof(**slot));
		(*slot)->endpoint = request->endpoint;
	}
	vec_for_each(step, &request->steps) {
		struct step weighted = step_weighted(step, request->weight);

		if (request->is_nested)
			steps_add(&(*slot)->nested_steps, &weighted);
		else
			add_step(*slot, &weighted, request->weight);
		if (!step->caller && (step->cause == CAUSE_TIMER || step->cause == CAUSE_SUSPENDED))
			suspended_ns += step->total_ns;
		else if (!step->caller && step->cause == CAUSE_COMPUTING && step->stack)
			stacks_add(&(*slot)->samples, step->stack, weighted.total_ns);
	}
	(*slot)->total_ns += request->is_nested ? 0 : request->weight * request_latency_ns(request);
	regression_add(&(*slot)->suspension, request->ahead, (double)suspended_ns);
}

enum turn_taking_verdict step_sums_turn_taking(const struct step_sums *sums,
					       const struct endpoint *endpoint)
{
	const struct endpoint_sums *own = endpoint->index < sums->by_index.count
						  ? sums->by_index.items[endpoint->index]
						  : NULL;

	if (!own)
		return TURNS_UNKNOWN;
	const struct regression *sum = &own->suspension;
	double xx = sum->xx - sum->x * sum->x / sum->count;
	double xy = sum->xy - sum->x * sum->y / sum->count;
	double yy = sum->yy - sum->y * sum->y / sum->count;

	/* With hardly any company there is nobody to wait for. */
	if (sum->x < sum->count / 2)
		return TURNS_NOT_TAKEN;
	/* The same number always ahead, as under a closed loop of clients, tells nothing. */
	if (xx < 4)
		return sum->x < 2 * sum->count ? TURNS_NOT_TAKEN : TURNS_UNKNOWN;
	double explained_share = xy / xx * sum->x / sum->y;

	if (explained_share >= 0.5 && xy * xy >= 0.25 * xx * yy)
		return TURNS_TAKEN;
	return explained_share < 0.25 ? TURNS_NOT_TAKEN : TURNS_UNKNOWN;
}

struct steps step_sums_steps(const struct step_sums *sums, const struct endpoint *endpoint)
{
	const struct endpoint_sums *own = sums->by_index.items[endpoint->index];
	struct steps steps = {0};

	vec_for_each(sum, &own->steps)
		steps_add(&steps, &sum->step);
	vec_for_each(step, &own->nested_steps)
		steps_add(&steps, step);
	return steps;
}

void step_sums_free(struct step_sums *all)
{
	vec_for_each(slot, &all->by_index) {
		if (!*slot)
			continue;
		vec_for_each(sum, &(*slot)->steps) {
			map_free(&sum->by_stack, free);
			map_free(&sum->by_tid, free);
			free(sum->holders);
		}
		vec_free(&(*slot)->steps);
		vec_free(&(*slot)->nested_steps);
		map_free(&(*slot)->samples, free);
		free(*slot);
	}
	vec_free(&all->by_index);
}
