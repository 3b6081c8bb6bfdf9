/* Where threads were blocked: their waits by stack, with who ended them. */
#include <string.h>

#include "analysis/rows.h"
#include "analysis/tools/parked_stacks.h"
#include "analysis/tools/stack_columns.h"

struct site_key {
	struct stacks stacks;
	char comm[COMM_BYTES];
	uint64_t reason;
};

struct waker_key {
	char comm[COMM_BYTES];
	uint32_t context; /* enum waker_context, or WAKER_CONTEXTS if the wait had not ended */
};

struct amount {
	uint64_t count;
	uint64_t total_ns;
};

struct site {
	struct hist blocked;
	uint64_t cut;
	uint64_t cause_ns[CAUSE_RUN_QUEUE];
	struct dict wakers; /* struct amount, by struct waker_key */
};

struct offcputime {
	const struct query *query;
	struct dict sites; /* by struct site_key */
	struct hist reasons[REASONS];
	struct amount stackless;
	struct amount unknown;
	struct hidden hidden;
	struct parked_stacks parked;
	uint64_t skipped_before;
};

static int prepare(const struct query *query, struct record_detail *detail, struct error *err)
{
	detail->stack_min_ns = max_u64(query->min_ns, 1);
	return 0;
}

static void add_amount(struct amount *amount, uint64_t duration_ns)
{
	amount->count++;
	amount->total_ns += duration_ns;
}

static void on_wait(void *state, const struct wait *wait)
{
	struct offcputime *self = state;
	uint64_t blocked_ns = wait->ready_ns - wait->start_ns;

	if (!wait->was_blocked || !blocked_ns ||
	    hide_if_short(&self->hidden, self->query, blocked_ns))
		return;
	struct site_key key = {.stacks = wait->stacks, .reason = wait->reason};
	struct waker_key waker = {.context =
					  wait->was_queued ? wait->waker.context : WAKER_CONTEXTS};

	memcpy(key.comm, wait->thread->comm, COMM_BYTES);
	memcpy(waker.comm, wait->waker.who.comm, COMM_BYTES);
	struct site *site = dict_ensure(&self->sites, &key, sizeof(key), sizeof(*site))->value;

	hist_add(&site->blocked, blocked_ns);
	hist_add(&self->reasons[wait->reason], blocked_ns);
	site->cause_ns[wait->cause] += wait_blocked_ns(wait);
	site->cause_ns[CAUSE_IDLE] += blocked_ns - wait_blocked_ns(wait);
	site->cut += wait->is_start_cut || !wait->was_queued;
	add_amount(dict_ensure(&site->wakers, &waker, sizeof(waker), sizeof(struct amount))->value,
		   blocked_ns);
	if (!wait->stacks.kernel)
		add_amount(&self->stackless, blocked_ns);
}

static void on_span(void *state, const struct span *span)
{
	if (span->state == STATE_UNKNOWN)
		add_amount(&((struct offcputime *)state)->unknown, span->end_ns - span->start_ns);
}

static void on_parked(void *state, const struct parked *parked)
{
	parked_stacks_add(&((struct offcputime *)state)->parked, parked);
}

static void put_wakers(struct table *parent, const struct dict *wakers)
{
	static const struct column columns[] = {
		{.key = "context", .heading = "ENDED BY", .type = CELL_TEXT},
		{.key = "comm", .heading = "COMM", .type = CELL_TEXT},
		{.key = "count", .heading = "COUNT", .type = CELL_COUNT},
		{.key = "total_ns", .heading = "TOTAL", .type = CELL_NS},
	};
	static const struct table_shape shape = {.key = "wakers",
						 .title = "",
						 .layout = LAYOUT_GRID,
						 COLUMNS(columns),
						 .text_rows = 4};
	struct table *table = table_put_table(parent, &shape);

	vec_for_each(entry, &wakers->entries) {
		const struct waker_key *waker = (const void *)(*entry)->key;
		const struct amount *amount = (*entry)->value;

		table_put_text(table, waker->context < WAKER_CONTEXTS ? waker_names[waker->context]
								      : "not_yet");
		if (waker->comm[0])
			table_put_text(table, waker->comm);
		else
			table_put_null(table);
		table_put_int(table, amount->count);
		table_put_int(table, amount->total_ns);
	}
	table_sort(table, "total_ns");
}

/* The sections of the text. */
enum urgency { HELD_UP, FOR_TIMER_OR_PEER, IDLE, ANY_URGENCY };

static enum cause main_cause(const struct site *site)
{
	enum cause longest = CAUSE_IDLE;

	for (enum cause cause = CAUSE_SLEEP; cause < CAUSE_RUN_QUEUE; cause++)
		if (site->cause_ns[cause] > site->cause_ns[longest])
			longest = cause;
	return longest;
}

static enum urgency urgency_of(enum cause cause)
{
	return cause >= CAUSE_FIRST_HOLD_UP ? HELD_UP
	       : cause == CAUSE_IDLE	    ? IDLE
					    : FOR_TIMER_OR_PEER;
}

static void put_site(struct table *table, const struct site_key *key, const struct site *site)
{
	static const struct frame placeholder = {
		.function = "[no stack]", .object = "", .file = ""};
	static const struct stack no_stack = {.frames = &placeholder, .depth = 1};
	const struct stack *user = key->stacks.user ? key->stacks.user : &no_stack;

	table_put_format(table, "%s: %s in %s %s (%s)", key->comm,
			 format_duration(site->blocked.total).text,
			 format_count(site->blocked.count).text,
			 site->blocked.count == 1 ? "wait" : "waits", reason_names[key->reason]);
	table_put_text(table, key->comm);
	table_put_text(table, reason_names[key->reason]);
	table_put_int(table, site->blocked.count);
	table_put_int(table, site->blocked.total);
	table_put_int(table, site->cut);
	table_put_stacks(table, key->stacks.kernel, user);
	put_wakers(table, &site->wakers);
	table_put_hist(table, &site->blocked);
	table_put_text(table, cause_names[main_cause(site)]);
}

static void report_sites(const struct offcputime *self, enum urgency urgency, struct result *result)
{
	static const struct column columns[] = {
		{.heading = "", .type = CELL_TEXT},
		{.key = "comm", .type = CELL_TEXT, .fold = FOLD_FRAMES},
		{.key = "reason", .type = CELL_TEXT},
		{.key = "count", .type = CELL_COUNT},
		{.key = "total_ns", .type = CELL_NS, .fold = FOLD_WEIGHT},
		{.key = "cut", .type = CELL_COUNT},
		STACK_COLUMNS,
		{.key = "wakers", .heading = "", .type = CELL_TABLE},
		{.key = "latency", .heading = "", .type = CELL_HIST},
		{.key = "cause", .type = CELL_TEXT},
	};
	static const struct table_shape shapes[] = {
		[HELD_UP] = {.title = "Waits that held up work: locks, disks, memory and pauses",
			     .layout = LAYOUT_BLOCKS,
			     COLUMNS(columns),
			     .text_rows = 8,
			     .empty = "None."},
		[FOR_TIMER_OR_PEER] = {.title = "Waits for a timer, a socket, a pipe or a child",
				       .layout = LAYOUT_BLOCKS,
				       COLUMNS(columns),
				       .text_rows = 5},
		[IDLE] = {.title = "Waits for work: polls, accepts, condition variables and joins",
			  .layout = LAYOUT_BLOCKS,
			  COLUMNS(columns),
			  .text_rows = 3},
		[ANY_URGENCY] = {.key = "stacks", .layout = LAYOUT_BLOCKS, COLUMNS(columns)},
	};
	struct table *table = result_add_table(result, &shapes[urgency]);

	vec_for_each(entry, &self->sites.entries)
		if (urgency == ANY_URGENCY || urgency == urgency_of(main_cause((*entry)->value)))
			put_site(table, (const void *)(*entry)->key, (*entry)->value);
	table_sort(table, "total_ns");
}

static void report_reasons(const struct offcputime *self, struct result *result)
{
	static const struct column columns[] = {
		{.key = "reason", .heading = "REASON", .type = CELL_TEXT},
		{.key = "latency", .heading = "", .type = CELL_HIST}};
	static const struct table_shape shape = {.key = "reasons",
						 .title = "Blocked time by reason",
						 .layout = LAYOUT_GRID,
						 COLUMNS(columns)};
	struct table *table = result_add_table(result, &shape);

	for (int reason = 0; reason < REASONS; reason++) {
		if (!self->reasons[reason].count)
			continue;
		table_put_text(table, reason_names[reason]);
		table_put_hist(table, &self->reasons[reason]);
	}
	table_sort(table, "latency");
}

static void report_unknown(const struct amount *unknown, struct result *result)
{
	static const struct column columns[] = {
		{.key = "count", .type = CELL_COUNT},
		{.key = "total_ns", .type = CELL_NS},
		{.heading = "", .type = CELL_TEXT},
	};
	static const struct table_shape shown = {
		.key = "unknown", .title = "", .layout = LAYOUT_FIELDS, COLUMNS(columns)};
	static const struct table_shape silent = {
		.key = "unknown", .layout = LAYOUT_FIELDS, COLUMNS(columns)};
	struct table *table = result_add_table(result, unknown->count ? &shown : &silent);

	table_put_int(table, unknown->count);
	table_put_int(table, unknown->total_ns);
	table_put_format(table,
			 "Not shown: %s of unknown time, for which events were lost or the kernel "
			 "reported none.",
			 format_duration(unknown->total_ns).text);
}

static void report(void *state, struct result *result)
{
	struct offcputime *self = state;
	uint64_t skipped = model_counts(self->query->model)->skipped_stacks - self->skipped_before;

	report_sites(self, ANY_URGENCY, result);
	report_sites(self, HELD_UP, result);
	parked_stacks_report(&self->parked, result);
	report_sites(self, FOR_TIMER_OR_PEER, result);
	report_sites(self, IDLE, result);
	report_reasons(self, result);
	hidden_report(&self->hidden, self->query, "waits", result);
	report_unknown(&self->unknown, result);
	skipped_stacks_report(skipped, result);
	if (self->stackless.count)
		strings_add(&result->warnings, "%s in %s %s is under [no stack]: %s",
			    format_duration(self->stackless.total_ns).text,
			    format_count(self->stackless.count).text,
			    self->stackless.count == 1 ? "wait" : "waits",
			    skipped ? "waits came faster than the budget for stacks allows"
				    : "shorter than --stack-min, or cut off by an edge or a loss");
}

static void release_site(void *value)
{
	struct site *site = value;

	hist_free(&site->blocked);
	dict_free(&site->wakers, NULL);
}

static void release(void *state)
{
	struct offcputime *self = state;

	dict_free(&self->sites, release_site);
	parked_stacks_free(&self->parked);
	for (int reason = 0; reason < REASONS; reason++)
		hist_free(&self->reasons[reason]);
}

static void reset(void *state)
{
	struct offcputime *self = state;

	release(self);
	*self = (struct offcputime){.query = self->query,
				    .skipped_before =
					    model_counts(self->query->model)->skipped_stacks};
}

const struct analysis offcputime_analysis = {
	.name = "offcputime",
	.summary = "where threads are blocked, by stack, and who ends their waits",
	.description =
		"A wait lasts from leaving the CPU until the wakeup; runqlat has the time after that.\n"
		"Parked goroutines and asyncio tasks block no thread, and are sampled instead.\n"
		"Folded stacks are weighted in nanoseconds.",
	.example = "sudo hookline offcputime -p 812 -d 10 --comm 'worker*'\n"
		   "hookline offcputime -i trace.hlt --format folded",
	.needs = EVENTS_SCHED | EVENTS_STACKS,
	.uses = EVENTS_REASONS | EVENTS_MAPPINGS,
	.default_min = "1ms",
	.prepare = prepare,
	.state_bytes = sizeof(struct offcputime),
	.observer = {.on_span = on_span, .on_wait = on_wait, .on_parked = on_parked},
	.report = report,
	.reset = reset,
	.release = release,
};
