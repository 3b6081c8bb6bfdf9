#include "analysis/compare/run_summary.h"

#include <string.h>

#include "base/units.h"

enum { FIRST_SLICE_BITS = 16 };

static unsigned slice_bits(const struct run_summary *summary)
{
	return FIRST_SLICE_BITS + summary->doublings;
}

static void halve_metric(struct metric *metric)
{
	uint64_t *slices = metric->slices;

	for (size_t i = 0; i < SLICES; i++)
		slices[i] = i < SLICES / 2 ? slices[2 * i] + slices[2 * i + 1] : 0;
}

static void halve_latencies(struct latencies *latencies)
{
	for (size_t i = 1; i < SLICES; i++) {
		hist_merge(&latencies->slices[i / 2], &latencies->slices[i]);
		hist_free(&latencies->slices[i]);
	}
}

static size_t reach_slice(struct run_summary *summary, uint64_t time_ns)
{
	for (; time_ns >> slice_bits(summary) >= SLICES; summary->doublings++) {
		for (int section = 0; section < SECTIONS; section++)
			vec_for_each(entry, &summary->metrics[section].entries)
				halve_metric((*entry)->value);
		halve_latencies(&summary->marked);
		halve_latencies(&summary->inferred);
	}
	return time_ns >> slice_bits(summary);
}

struct metric *run_summary_metric(struct run_summary *summary, enum section section,
				  const char *name, enum variability variability)
{
	struct metric *metric =
		dict_ensure(&summary->metrics[section], name, strlen(name), sizeof(*metric))->value;

	metric->variability = variability;
	return metric;
}

struct metric *run_summary_stack(struct run_summary *summary, enum section section,
				 const char *prefix, const struct stack *stack)
{
	struct bytes name = {0};

	bytes_printf(&name, "%s", prefix);
	for (size_t i = stack->depth; i--;)
		bytes_printf(&name, "%s%s", name.count ? ";" : "", stack->frames[i].function);
	struct metric *metric = run_summary_metric(
		summary, section, (const char *)name.items,
		section == SECTION_WAIT_STACK ? VARIABILITY_HIGH : VARIABILITY_PART);

	if (!metric->stack)
		metric->stack = stack_pool_copy(&summary->stacks, stack);
	vec_free(&name);
	return metric;
}

const struct metric *run_summary_find(const struct run_summary *summary, enum section section,
				      const char *name)
{
	const struct dict_entry *entry = dict_find(&summary->metrics[section], name, strlen(name));

	return entry ? entry->value : NULL;
}

void run_summary_add(struct run_summary *summary, struct metric *metric, uint64_t time_ns,
		     uint64_t amount)
{
	size_t slice = reach_slice(summary, time_ns);

	metric->slices[slice] += amount;
}

void run_summary_add_time(struct run_summary *summary, struct metric *metric, uint64_t start_ns,
			  uint64_t end_ns)
{
	for (size_t slice = reach_slice(summary, end_ns); end_ns > start_ns; slice--) {
		uint64_t edge_ns = max_u64(start_ns, (uint64_t)slice << slice_bits(summary));

		metric->slices[slice] += end_ns - edge_ns;
		end_ns = edge_ns;
	}
}

void run_summary_add_request(struct run_summary *summary, struct latencies *latencies,
			     uint64_t end_ns, uint64_t latency_ns, uint64_t weight)
{
	hist_add_many(&latencies->slices[reach_slice(summary, end_ns)], latency_ns, weight);
	latencies->count += weight;
}

void run_summary_close(struct run_summary *summary, const struct result *result)
{
	summary->window_ns = result->window_ns;
	summary->events = result->events;
	summary->lost_events = result->lost_events;
	strings_add_all(&summary->warnings, &result->warnings);
	reach_slice(summary, summary->window_ns);
}

void run_summary_add_findings(struct run_summary *summary, const struct result *why)
{
	const struct table *findings = result_table(why, "findings");
	int kind = table_column(findings, "kind");
	int cost = table_column(findings, "cost_ns");

	summary->sections |= 1U << SECTION_FINDING;
	for (size_t row = 0; row < table_rows(findings); row++) {
		const struct cell *cells = table_row(findings, row);

		run_summary_add(summary,
				run_summary_metric(summary, SECTION_FINDING, cells[kind].text,
						   VARIABILITY_HIGH),
				0, cells[cost].integer);
	}
}

uint64_t run_summary_slice_ns(const struct run_summary *summary, size_t slice)
{
	uint64_t start_ns = min_u64((uint64_t)slice << slice_bits(summary), summary->window_ns);

	return min_u64(summary->window_ns - start_ns, UINT64_C(1) << slice_bits(summary));
}

double run_summary_lost_share(const struct run_summary *summary)
{
	return ratio(summary->lost_events, max_u64(summary->events, 1) + summary->lost_events);
}

uint64_t metric_total(const struct metric *metric)
{
	uint64_t total = 0;

	for (size_t i = 0; metric && i < SLICES; i++)
		total += metric->slices[i];
	return total;
}

void run_summary_free(struct run_summary *summary)
{
	for (int section = 0; section < SECTIONS; section++)
		dict_free(&summary->metrics[section], NULL);
	for (size_t i = 0; i < SLICES; i++) {
		hist_free(&summary->marked.slices[i]);
		hist_free(&summary->inferred.slices[i]);
	}
	dict_free(&summary->threads, NULL);
	stack_pool_free(&summary->stacks);
	strings_free(&summary->warnings);
	free(summary->machine);
}
