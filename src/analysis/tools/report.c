/* Where the time went: per thread, process and CPU, then by syscall, waker and interrupt. */
#include <string.h>

#include "analysis/account.h"
#include "analysis/tools/counts.h"
#include "trace/syscalls.h"

struct syscall_time {
	uint64_t count;
	uint64_t state_ns[THREAD_STATES];
};

struct cpu_time {
	uint64_t state_ns[STATES];
};

struct wake_key {
	uint32_t context;
	uint32_t waker_pid;
	char waker_comm[COMM_BYTES];
	char comm[COMM_BYTES];
};

struct wakes {
	uint64_t count;
	uint64_t blocked_ns;
};

/* A sleep that goes on from one piece of a file into the next. Only its end says what it was. */
struct split_sleep {
	/* In the earlier piece. */
	struct span span; /* not yet counted; or zeros */
	uint64_t wait_start_ns;
	/* In the later. */
	uint8_t first_state;
	struct wakes *first_wakes;
};

struct row {
	struct account_row totals;
	struct split_sleep *split; /* or NULL */
};

struct report {
	const struct query *query;
	struct thread_rows threads;
	struct thread_rows counts;
	uint64_t start_ns;
	struct cpu_time *cpus;
	struct dict wakes;
	struct map irq_ns;
	struct syscall_time syscalls[SYSCALL_IDS];
};

static int start(void *state, struct error *err)
{
	struct report *self = state;

	self->cpus = mem_array(model_info(self->query->model)->cpu_count, sizeof(*self->cpus));
	return 0;
}

static void on_open(void *state)
{
	struct report *self = state;

	self->start_ns = model_start_ns(self->query->model);
}

static inline void on_cpu_span(void *state, const struct span *span)
{
	struct report *self = state;

	self->cpus[span->cpu].state_ns[span->state] += span->end_ns - span->start_ns;
	if (span->state == STATE_IRQ)
		*(uint64_t *)map_ensure(&self->irq_ns, span->irq, sizeof(uint64_t)) +=
			span->end_ns - span->start_ns;
}

static struct row *row_of(struct report *self, const struct thread *thread)
{
	return thread_rows_get(&self->threads, thread, sizeof(struct row));
}

static struct split_sleep *split_of(struct row *row)
{
	return row->split ?: (row->split = mem_alloc(sizeof(*row->split)));
}

static bool goes_on(const struct report *self, uint64_t end_ns)
{
	return self->query->has_next_piece && end_ns == self->query->end_ns;
}

static inline void add_to_totals(struct report *self, const struct span *span)
{
	if (span->state <= STATE_RUNQUEUE)
		on_cpu_span(self, span);
	if (span->syscall != NO_SYSCALL) {
		self->syscalls[span->syscall].state_ns[span->state] +=
			span->end_ns - span->start_ns;
		self->syscalls[span->syscall].count +=
			span->is_entry && span->state == STATE_SYSCALL;
	}
}

static void on_span(void *state, const struct span *span)
{
	struct report *self = state;
	struct row *row = row_of(self, span->thread);

	if (span->state >= STATE_RUNQUEUE) {
		if (span->start_ns == self->start_ns)
			split_of(row)->first_state = span->state;
		if (span->state == STATE_BLOCKED && goes_on(self, span->end_ns)) {
			split_of(row)->span = *span;
			return;
		}
	}
	account_add_span(&row->totals.account, span);
	if (span->thread->is_selected)
		add_to_totals(self, span);
	else if (span->state <= STATE_IRQ)
		self->cpus[span->cpu].state_ns[STATE_OTHER] += span->end_ns - span->start_ns;
}

static void on_wait(void *state, const struct wait *wait)
{
	struct report *self = state;
	struct wake_key key = {.context = wait->waker.context, .waker_pid = wait->waker.who.pid};

	if (!wait->was_blocked || !wait->thread->is_selected)
		return;
	if (!wait->was_queued) {
		if (goes_on(self, wait->end_ns))
			split_of(row_of(self, wait->thread))->wait_start_ns = wait->start_ns;
		return;
	}
	memcpy(key.waker_comm, wait->waker.who.comm, COMM_BYTES);
	memcpy(key.comm, wait->thread->comm, COMM_BYTES);
	struct wakes *wakes = dict_ensure(&self->wakes, &key, sizeof(key), sizeof(*wakes))->value;

	wakes->count++;
	wakes->blocked_ns += wait->ready_ns - wait->start_ns;
	if (wait->start_ns == self->start_ns)
		split_of(row_of(self, wait->thread))->first_wakes = wakes;
}

static void on_steal(void *state, const struct steal *steal)
{
	row_of(state, steal->thread)->totals.account.steal_ns += steal->stolen_ns;
}

static void on_thread_end(void *state, const struct thread *thread)
{
	struct report *self = state;

	thread_rows_end(&self->threads, thread);
	thread_rows_end(&self->counts, thread);
}

static void on_counts(void *state, const struct event *event, const struct thread *thread)
{
	struct report *self = state;

	counts_add(&self->counts, self->query->model, event);
}

static void on_late_counts(void *state, const struct event *event)
{
	on_counts(state, event, NULL);
}

static void join_sleep(struct report *self, struct row *row, const struct split_sleep *before)
{
	struct split_sleep *after = split_of(row);
	struct span span = before->span;

	if (after->wait_start_ns == self->start_ns)
		after->wait_start_ns = before->wait_start_ns;
	if (after->span.start_ns == self->start_ns) {
		after->span.start_ns = span.start_ns;
		return;
	}
	span.state = after->first_state ?: STATE_BLOCKED;
	account_add_span(&row->totals.account, &span);
	add_to_totals(self, &span);
	if (after->first_wakes)
		after->first_wakes->blocked_ns +=
			(span.state == STATE_BLOCKED ? span.end_ns : span.start_ns) -
			before->wait_start_ns;
}

static void merge_thread(void *state, void *later, void *earlier)
{
	struct row *row = later;
	struct row *before = earlier;

	account_add(&row->totals.account, &before->totals.account);
	if (before->split && before->split->span.end_ns)
		join_sleep(state, row, before->split);
	free(before->split);
}

static void merge(void *state, void *earlier_state, const struct seam *seam)
{
	struct report *self = state;
	struct report *earlier = earlier_state;

	thread_rows_merge(&self->threads, &earlier->threads, seam, merge_thread, self);
	for (size_t cpu = 0; cpu < model_info(self->query->model)->cpu_count; cpu++)
		for (int part = 0; part < STATES; part++)
			self->cpus[cpu].state_ns[part] += earlier->cpus[cpu].state_ns[part];
	for (unsigned id = 0; id < SYSCALL_IDS; id++) {
		self->syscalls[id].count += earlier->syscalls[id].count;
		for (int part = 0; part < THREAD_STATES; part++)
			self->syscalls[id].state_ns[part] += earlier->syscalls[id].state_ns[part];
	}
	vec_for_each(entry, &earlier->wakes.entries) {
		const struct wakes *more = (*entry)->value;
		struct wakes *wakes = dict_ensure(&self->wakes, (*entry)->key, (*entry)->key_bytes,
						  sizeof(*wakes))
					      ->value;

		wakes->count += more->count;
		wakes->blocked_ns += more->blocked_ns;
	}
	map_for_each(entry, &earlier->irq_ns)
		*(uint64_t *)map_ensure(&self->irq_ns, entry->key, sizeof(uint64_t)) +=
			*(const uint64_t *)entry->value;
}

static void report_cpus(const struct report *self, struct result *result)
{
	static const enum state order[] = {STATE_USER,	STATE_SYSCALL, STATE_FAULT,  STATE_IRQ,
					   STATE_OTHER, STATE_IDLE,    STATE_UNKNOWN};
	static const struct column columns[] = {
		{.key = "cpu", .heading = "CPU", .type = CELL_ID},
		{.key = "cpu_ns", .heading = "TRACED", .type = CELL_NS},
		{.heading = "USER", .type = CELL_SHARE},
		{.heading = "SYSCALL", .type = CELL_SHARE},
		{.heading = "FAULT", .type = CELL_SHARE},
		{.heading = "IRQ", .type = CELL_SHARE},
		{.heading = "OTHERS", .type = CELL_SHARE},
		{.heading = "IDLE", .type = CELL_SHARE},
		{.heading = "UNKNOWN", .type = CELL_SHARE},
		{.key = "time_ns.user", .type = CELL_NS},
		{.key = "time_ns.syscall", .type = CELL_NS},
		{.key = "time_ns.fault", .type = CELL_NS},
		{.key = "time_ns.irq", .type = CELL_NS},
		{.key = "time_ns.other", .type = CELL_NS},
		{.key = "time_ns.idle", .type = CELL_NS},
		{.key = "time_ns.unknown", .type = CELL_NS},
		{.key = "runqueue_ns", .heading = "WAITED FOR", .type = CELL_NS},
	};
	static const struct table_shape shape = {.key = "cpus",
						 .title = "CPUs (shares of the window)",
						 .layout = LAYOUT_GRID,
						 COLUMNS(columns),
						 .text_rows = 8};
	struct table *table = result_add_table(result, &shape);

	for (size_t cpu = 0; cpu < model_info(self->query->model)->cpu_count; cpu++) {
		uint64_t *ns = self->cpus[cpu].state_ns;
		uint64_t known_ns = 0;

		for (size_t i = 0; order[i] != STATE_UNKNOWN; i++)
			known_ns += ns[order[i]];
		if (!known_ns) /* offline */
			continue;
		ns[STATE_UNKNOWN] = result->window_ns - known_ns;
		table_put_int(table, cpu);
		table_put_int(table, known_ns - ns[STATE_OTHER] - ns[STATE_IDLE]);
		for (size_t i = 0; i < ARRAY_COUNT(order); i++)
			account_put_share(table, self->query->model, ns, order[i],
					  result->window_ns);
		for (size_t i = 0; i < ARRAY_COUNT(order); i++)
			account_put_ns(table, self->query->model, ns, order[i]);
		table_put_int(table, ns[STATE_RUNQUEUE]);
	}
	if (table_rows(table) > shape.text_rows)
		table_sort(table, "cpu_ns");
}

static void report_syscalls(const struct report *self, struct result *result)
{
	static const struct column columns[] = {
		{.key = "name", .heading = "SYSCALL", .type = CELL_TEXT},
		{.key = "count", .heading = "CALLS", .type = CELL_COUNT},
		{.key = "total_ns", .heading = "TOTAL", .type = CELL_NS},
		{.key = "running_ns", .heading = "RUNNING", .type = CELL_NS},
		{.key = "runqueue_ns", .heading = "RUNQ", .type = CELL_NS},
		{.key = "blocked_ns", .heading = "BLOCKED", .type = CELL_NS},
	};
	static const struct table_shape shape = {.key = "syscalls",
						 .title = "Top syscalls",
						 .layout = LAYOUT_GRID,
						 COLUMNS(columns),
						 .text_rows = 8};
	struct table *table = result_add_table(result, &shape);
	bool is_light = model_is_light(self->query->model); /* it sees only those that wait */
	struct dict by_name = {0};

	for (unsigned id = 0; id < SYSCALL_IDS; id++) {
		struct account time = {.syscalls = self->syscalls[id].count};

		memcpy(time.state_ns, self->syscalls[id].state_ns, sizeof(time.state_ns));
		if (is_light ? !time.state_ns[STATE_BLOCKED]
			     : !time.syscalls && !account_lifetime_ns(&time))
			continue;
		struct label name = syscall_label(model_info(self->query->model)->architecture, id);

		account_add(
			dict_ensure(&by_name, name.text, strlen(name.text), sizeof(time))->value,
			&time);
	}
	vec_for_each(entry, &by_name.entries) {
		const struct account *time = (*entry)->value;

		table_put_text(table, (*entry)->key);
		if (is_light) {
			for (int cell = 0; cell < 3; cell++)
				table_put_null(table);
		} else {
			table_put_int(table, time->syscalls);
			table_put_int(table,
				      account_lifetime_ns(time) - time->state_ns[STATE_UNKNOWN]);
			table_put_int(table, account_cpu_ns(time));
		}
		table_put_int(table, time->state_ns[STATE_RUNQUEUE]);
		table_put_int(table, time->state_ns[STATE_BLOCKED]);
	}
	table_sort(table, is_light ? "blocked_ns" : "total_ns");
	dict_free(&by_name, NULL);
}

static void report_wakers(const struct report *self, struct result *result)
{
	static const struct column columns[] = {
		{.heading = "WAKER", .type = CELL_TEXT},
		{.key = "context", .type = CELL_TEXT},
		{.key = "waker_pid", .type = CELL_ID},
		{.key = "waker_comm", .type = CELL_TEXT},
		{.key = "comm", .heading = "WOKE", .type = CELL_TEXT},
		{.key = "count", .heading = "TIMES", .type = CELL_COUNT},
		{.key = "blocked_ns", .heading = "AFTER WAITING", .type = CELL_NS},
	};
	static const struct table_shape shape = {.key = "wakers",
						 .title = "Top wakers",
						 .layout = LAYOUT_GRID,
						 COLUMNS(columns),
						 .text_rows = 5};
	struct table *table = result_add_table(result, &shape);

	vec_for_each(entry, &self->wakes.entries) {
		const struct wake_key *key = (const struct wake_key *)(*entry)->key;
		const struct wakes *wakes = (*entry)->value;

		if (key->context == WAKER_THREAD)
			table_put_format(table, "%s (%u)", key->waker_comm, key->waker_pid);
		else
			table_put_format(table, "[%s]", waker_names[key->context]);
		table_put_text(table, waker_names[key->context]);
		table_put_int(table, key->waker_pid);
		table_put_text(table, key->waker_comm);
		table_put_text(table, key->comm);
		table_put_int(table, wakes->count);
		table_put_int(table, wakes->blocked_ns);
	}
	table_sort(table, "blocked_ns");
}

static void report_interrupts(const struct report *self, struct result *result)
{
	static const struct column columns[] = {
		{.key = "name", .heading = "INTERRUPT", .type = CELL_TEXT},
		{.key = "total_ns", .heading = "TOTAL", .type = CELL_NS}};
	static const struct table_shape shape = {.key = "interrupts",
						 .title = "Top interrupts",
						 .layout = LAYOUT_GRID,
						 COLUMNS(columns),
						 .text_rows = 3};
	struct table *table = result_add_table(result, &shape);

	map_for_each(entry, &self->irq_ns) {
		table_put_text(table, model_irq_name(self->query->model, entry->key).text);
		table_put_int(table, *(const uint64_t *)entry->value);
	}
	table_sort(table, "total_ns");
}

static void report(void *state, struct result *result)
{
	static const struct column columns[] = {{.key = "unpaired_events", .type = CELL_COUNT}};
	static const struct table_shape shape = {
		.key = "", .layout = LAYOUT_FIELDS, COLUMNS(columns)};
	struct report *self = state;

	accounts_report(&self->threads, self->query, result);
	counts_report(&self->counts, self->query->model, result);
	report_cpus(self, result);
	report_syscalls(self, result);
	report_wakers(self, result);
	if (!model_is_light(self->query->model))
		report_interrupts(self, result);
	table_put_int(result_add_table(result, &shape), model_counts(self->query->model)->unpaired);
}

static void release_row(void *row)
{
	free(((struct row *)row)->split);
}

static void release(void *state)
{
	struct report *self = state;

	thread_rows_free(&self->threads, release_row);
	thread_rows_free(&self->counts, NULL);
	dict_free(&self->wakes, NULL);
	map_free(&self->irq_ns, free);
	free(self->cpus);
}

const struct analysis report_analysis = {
	.name = "report",
	.summary = "where each thread's time went",
	.description =
		"Splits each thread's lifetime into user code, syscalls, page faults, interrupts, the\n"
		"run queue and being blocked, by reason. The parts add up to the lifetime exactly.",
	.example = "sudo hookline report -p 812 -d 10\nhookline report trace.hlt --from 2s --to 3s",
	.takes_file = true,
	.uses = EVENTS_SCHED | EVENTS_REASONS | EVENTS_SYSCALLS | EVENTS_IRQS | EVENTS_FAULTS |
		EVENTS_IDLE,
	.state_bytes = sizeof(struct report),
	.start = start,
	.observer = {.sees_all_threads = true,
		     .on_open = on_open,
		     .on_span = on_span,
		     .on_cpu_span = on_cpu_span,
		     .on_wait = on_wait,
		     .on_steal = on_steal,
		     .on_thread_end = on_thread_end,
		     .kinds = {EVENT_COUNTS},
		     .on_event = on_counts},
	.on_late_counts = on_late_counts,
	.merge = merge,
	.report = report,
	.release = release,
};
