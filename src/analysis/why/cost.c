#include "analysis/why/cost.h"

#include <string.h>

#include "analysis/why/thresholds.h"

static void add_to_thread(struct cost *cost, const struct thread_totals *totals,
			  struct charge charge)
{
	charge_add(map_ensure(&cost->by_thread, (uintptr_t)totals, sizeof(charge)), charge);
}

void cost_add(struct cost *cost, const struct thread_totals *totals, struct charge charge,
	      const struct stack *stack)
{
	if (totals && totals->is_housekeeping)
		return;
	if (charge.worst_ns > cost->all.worst_ns)
		cost->worst_thread = totals;
	charge_add(&cost->all, charge);
	if (totals)
		add_to_thread(cost, totals, charge);
	stacks_add(&cost->by_stack, stack, charge.total_ns);
}

void cost_merge(struct cost *cost, const struct cost *more)
{
	if (more->all.worst_ns > cost->all.worst_ns)
		cost->worst_thread = more->worst_thread;
	charge_add(&cost->all, more->all);
	map_for_each(entry, &more->by_thread)
		add_to_thread(cost, key_pointer(entry), *(const struct charge *)entry->value);
	stacks_merge(&cost->by_stack, &more->by_stack);
}

void cost_free(struct cost *cost)
{
	map_free(&cost->by_thread, free);
	map_free(&cost->by_stack, free);
	*cost = (struct cost){0};
}

/* A thread that a cost barely touched would only water its share down. */
static uint64_t least_cost_ns(const struct cost *cost)
{
	return cost->by_thread.count ? cost->all.total_ns / cost->by_thread.count / BEARER_RARITY
				     : 0;
}

bool cost_is_borne_by(const struct cost *cost, const struct map_entry *entry)
{
	return ((const struct charge *)entry->value)->total_ns >= least_cost_ns(cost);
}

uint64_t cost_active_ns(const struct cost *cost)
{
	uint64_t active_ns = 0;

	map_for_each(entry, &cost->by_thread)
		if (cost_is_borne_by(cost, entry))
			active_ns += thread_active_ns(key_pointer(entry));
	return active_ns;
}

bool cost_is_real(const struct cost *cost, const struct why_context *context)
{
	uint64_t cost_ns = cost->all.total_ns;
	uint64_t active_ns = cost_active_ns(cost);

	/* A crowded CPU must not hide the other causes. */
	map_for_each(entry, &cost->by_thread) {
		const struct thread_totals *totals = key_pointer(entry);

		if (!cost->is_queueing && cost_is_borne_by(cost, entry))
			active_ns -= totals->account.state_ns[STATE_RUNQUEUE];
	}
	return cost_ns >= REAL_COST_NS &&
	       ratio(cost_ns, context->result->window_ns) >= REAL_SHARE_OF_WINDOW &&
	       ratio(cost_ns, max_u64(active_ns, 1)) >= REAL_SHARE_OF_ACTIVE;
}

const struct thread_totals *cost_main_thread(const struct cost *cost)
{
	const struct thread_totals *heaviest = NULL;
	uint64_t most_ns = 0;

	map_for_each(entry, &cost->by_thread) {
		const struct charge *charge = entry->value;

		if (charge->total_ns >= most_ns) {
			most_ns = charge->total_ns;
			heaviest = key_pointer(entry);
		}
	}
	return heaviest;
}

void totals_add(struct dict *totals, const char *name, uint64_t duration_ns)
{
	*(uint64_t *)dict_ensure(totals, name, strlen(name), sizeof(uint64_t))->value +=
		duration_ns;
}

const char *totals_largest(const struct dict *totals)
{
	const struct dict_entry *largest = NULL;

	vec_for_each(entry, &totals->entries)
		if (!largest ||
		    *(const uint64_t *)(*entry)->value > *(const uint64_t *)largest->value)
			largest = *entry;
	return largest ? largest->key : "";
}

void totals_merge(struct dict *totals, const struct dict *more)
{
	vec_for_each(entry, &more->entries)
		totals_add(totals, (*entry)->key, *(const uint64_t *)(*entry)->value);
}

uint64_t totals_sum(const struct dict *totals)
{
	uint64_t sum_ns = 0;

	vec_for_each(entry, &totals->entries)
		sum_ns += *(const uint64_t *)(*entry)->value;
	return sum_ns;
}
