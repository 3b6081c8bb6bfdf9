#include "analysis/why/tail.h"

#include "analysis/step_text.h"
#include "analysis/why/phrases.h"
#include "analysis/why/request_findings.h"
#include "analysis/why/thresholds.h"

void tail_add(struct tail *tail, const struct request *request)
{
	if (request->is_cut || request->is_nested)
		return;
	latency_bands_add(&tail->bands, request);
	hist_add_many(&tail->latency, request_latency_ns(request), request->weight);
	hist_add_many(&tail->unread, request->read_ns - request->start_ns, request->weight);
}

static const struct thread_totals *thread_of(const struct why_context *context, uint32_t tid)
{
	const struct thread_totals *found = NULL;

	for_each_thread(totals, context) found = totals->row.tid == tid ? totals : found;
	return found;
}

static bool waits_for_thread(const struct step *step)
{
	return step->cause == CAUSE_QUEUED && !step->site;
}

static bool blocks_loop(const struct thread_totals *thread, const struct step *step)
{
	enum cause cause = waits_for_thread(step) ? step->holder.cause : step->cause;

	return thread && thread->runs_event_loop &&
	       (cause == CAUSE_SLEEP || cause == CAUSE_PEER ||
		(cause == CAUSE_COMPUTING && step->longest_ns >= LOOP_COMPUTE_NS &&
		 (step->cause != CAUSE_QUEUED || step->holder.endpoint)));
}

/* What the slow requests spent in one way, and the median one. */
struct excess {
	struct step slow;
	uint64_t median_ns;
	struct dict endpoints;
};

static uint64_t excess_ns(const struct excess *excess)
{
	return excess->slow.total_ns - min_u64(excess->median_ns, excess->slow.total_ns);
}

static char *summary_of(const struct excess *excess, const struct cost *cost, uint64_t count,
			bool is_loop_blocked)
{
	const struct step *slow = &excess->slow;
	bool is_named = slow->caller && !endpoint_is_inferred(slow->endpoint);
	char *holder = holder_sentence(slow, &slow->holder);
	char *summary = mem_printf(
		"the slowest %s spent %s%s %s%s%s%s%s, against %s for the median one.%s%s",
		count > 1 ? count_of(count, "request").text : "request",
		count > 1 ? "on average " : "", format_duration(slow->total_ns).text,
		step_text(slow).text, is_named ? " (" : "",
		is_named ? name_text(slow->endpoint->name).text : "", is_named ? ")" : "",
		waits_for_thread(slow) ? "" : cost_where(cost).text,
		excess->median_ns ? format_duration(excess->median_ns).text : "none", holder,
		is_loop_blocked ? " The thread's event loop stood still meanwhile." : "");

	free(holder);
	return summary;
}

static void add_finding(struct why_context *context, const struct excess *excess, uint64_t count)
{
	static const struct column columns[] = {
		EVIDENCE_COLUMNS("Stack"),
		{.key = "slow_ns", .type = CELL_NS},
		{.key = "median_ns", .type = CELL_NS},
	};
	static const struct table_shape shape = EVIDENCE_SHAPE(columns);
	const struct step *slow = &excess->slow;
	const struct thread_totals *thread = thread_of(context, slow->tid);
	bool is_loop_blocked = blocks_loop(thread, slow);
	bool is_statement = slow->caller && endpoint_is_database(slow->endpoint) &&
			    slow->cause == CAUSE_COMPUTING;
	enum cause cause = is_statement ? CAUSE_CALL : slow->cause;
	struct request_impact impact = {.latency_ns = excess_ns(excess) * count,
					.endpoints = excess->endpoints};
	struct cost cost = {0};

	cost_add(&cost, thread,
		 (struct charge){.count = count,
				 .total_ns = impact.latency_ns,
				 .worst_start_ns = slow->longest_start_ns,
				 .worst_ns = slow->longest_ns},
		 waits_for_thread(slow) ? slow->holder.stack : slow->stack);
	struct table *evidence = finding_add(
		context,
		&(struct finding){
			.kind = is_loop_blocked ? "blocked_event_loop" : cause_finding_kind(cause),
			.cost = &cost,
			.summary = summary_of(excess, &cost, count, is_loop_blocked),
			.advice = slow->site ? task_wait_advice(slow->site->wait)
					     : cause_advice(is_loop_blocked && cause == CAUSE_QUEUED
								    ? slow->holder.cause
								    : cause),
			.tool = "path --slowest 5",
			.evidence = &shape,
			.impact = &impact,
		});

	table_put_int(evidence, slow->total_ns);
	table_put_int(evidence, excess->median_ns);
	cost_free(&cost);
}

/* The slowest and the median may be of different endpoints, so only the cause and the tier count.
 */
static struct excess *excess_for(struct dict *excesses, const struct step *step)
{
	const uintptr_t key[] = {step->cause, step->site ? step->site->wait : 0,
				 step->caller ? (uintptr_t)step->endpoint->service : 0};

	return dict_ensure(excesses, key, sizeof(key), sizeof(struct excess))->value;
}

static void release_excess(void *excess)
{
	dict_free(&((struct excess *)excess)->endpoints, NULL);
}

static void find_causes(const struct tail *tail, struct why_context *context)
{
	struct steps slow = latency_bands_slowest(&tail->bands);
	struct steps median = latency_bands_median(&tail->bands);
	uint64_t count = latency_bands_slowest_count(&tail->bands);
	struct dict excesses = {0};
	uint64_t all_excess_ns = 0;

	vec_for_each(step, &slow) {
		struct excess *excess = excess_for(&excesses, step);

		step_merge(&excess->slow, step);
		totals_add(&excess->endpoints, (step->caller ? step->caller : step->endpoint)->name,
			   step->total_ns * count);
	}
	vec_for_each(step, &median)
		excess_for(&excesses, step)->median_ns += step->total_ns;
	vec_for_each(entry, &excesses.entries)
		all_excess_ns += excess_ns((*entry)->value);
	vec_for_each(entry, &excesses.entries) {
		uint64_t own_ns = excess_ns((*entry)->value);

		if (own_ns >= TAIL_EXCESS_NS &&
		    ratio(own_ns, all_excess_ns) >= TAIL_SHARE_OF_EXCESS &&
		    ratio(own_ns, hist_percentile(&tail->latency, 50)) >= TAIL_SHARE_OF_MEDIAN)
			add_finding(context, (*entry)->value, count);
	}
	dict_free(&excesses, release_excess);
	vec_free(&slow);
	vec_free(&median);
}

static void put_spread(struct table *table, const struct hist *hist)
{
	table_put_hist(table, hist);
	if (!hist->max) {
		table_put_null(table);
		return;
	}
	table_put_format(table, "%s, p50 %s, p99 %s, longest %s", format_count(hist->count).text,
			 format_duration(hist_percentile(hist, 50)).text,
			 format_duration(hist_percentile(hist, 99)).text,
			 format_duration(hist->max).text);
}

void tail_report(const struct tail *tail, struct why_context *context)
{
	static const struct column columns[] = {
		{.key = "requests", .type = CELL_HIST},
		{.heading = "Requests", .type = CELL_TEXT},
		{.key = "unread", .type = CELL_HIST},
		{.heading = "Of that, before a thread read them", .type = CELL_TEXT},
	};
	static const struct table_shape shape = {
		.key = "", .title = "", .layout = LAYOUT_FIELDS, COLUMNS(columns)};
	struct table *table = result_add_table(context->result, &shape);

	put_spread(table, &tail->latency);
	put_spread(table, &tail->unread);
	if (tail->latency.count)
		find_causes(tail, context);
	else
		strings_add(
			&context->result->warnings,
			"no request was seen: --tail needs a server of TCP or Unix sockets, or marks from hookline/mark.h");
}

void tail_free(struct tail *tail)
{
	latency_bands_free(&tail->bands);
	hist_free(&tail->latency);
	hist_free(&tail->unread);
}
