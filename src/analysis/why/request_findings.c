#include "analysis/why/request_findings.h"

#include <string.h>

#include "analysis/step_text.h"
#include "analysis/why/phrases.h"

static const struct {
	const char *kind;
	const char *advice;
} by_cause[CAUSES] = {
	[CAUSE_IDLE] = {"suspended", ""},
	[CAUSE_COMPUTING] = {"cpu_bound",
			     "Make this code do less for each request, or keep its results."},
	[CAUSE_RUN_QUEUE] =
		{"cpu_contention",
		 "Run fewer threads on these CPUs, or give the target CPUs of its own."},
	[CAUSE_THROTTLED] = {"cpu_throttling",
			     "Raise the quota (cpu.max, or the container's CPU limit)."},
	[CAUSE_INTERRUPTS] = {"interrupt_load",
			      "Steer the interrupts to other CPUs, or coalesce them."},
	[CAUSE_MEMORY] = {"memory_pressure",
			  "Reuse memory, touch it before it is needed, or raise its limit."},
	[CAUSE_STOPPED] = {"stopped",
			   "Find what stops the process: a signal, a debugger or a frozen cgroup."},
	[CAUSE_PAUSE] = {"gc_pause",
			 "Allocate less and keep less alive, or give the collector a larger heap."},
	[CAUSE_LOCK] =
		{"lock_contention",
		 "Hold the lock for less time: move slow work out from under it, or split what it guards between several locks."},
	[CAUSE_DISK] = {"disk_wait",
			"Take the disk off the request's path: cache reads, and sync elsewhere."},
	[CAUSE_SLEEP] = {"sleep", "Remove the sleep, or shorten it if it is a retry's back-off."},
	[CAUSE_TIMER] = {"sleep", "Remove the sleep, or shorten it if it is a retry's back-off."},
	[CAUSE_PEER] = {"downstream_wait",
			"The time went elsewhere: follow the wait to what it depended on."},
	[CAUSE_CALL] =
		{"downstream_wait",
		 "Make that call faster, keep its answers, or take it off the request's path. Trace its server too, to see why it is slow."},
	[CAUSE_CLIENT] =
		{"downstream_wait",
		 "The client was slow to send or to read. Let a proxy in front buffer its data."},
	[CAUSE_QUEUED] =
		{"queueing",
		 "Add workers, or make the work that occupies them shorter or asynchronous."},
	[CAUSE_POOL] = {"queueing",
			"Let the pool open more connections, or keep each one for less time."},
	[CAUSE_SUSPENDED] =
		{"suspended",
		 "They awaited a timer, a reply, a lock or a free worker inside their runtime: follow one to see which."},
	[CAUSE_STREAMING] = {"suspended", "Their streams were longer or slower than the others."},
};

const char *cause_finding_kind(enum cause cause)
{
	return by_cause[cause].kind;
}

const char *cause_advice(enum cause cause)
{
	return by_cause[cause].advice;
}

static void add_doing(struct bytes *text, const struct holder_activity *holder)
{
	if (holder->callee)
		bytes_printf(text, "waiting for %s from %s", name_text(holder->callee->name).text,
			     service_text(holder->callee->service).text);
	else
		bytes_printf(text, "%s", cause_text(holder->cause));
	bytes_printf(text, "%s", stack_where(holder->stack).text);
}

static void add_session(struct bytes *text, const struct holder_activity *holder)
{
	bytes_printf(text, " The lock was held by the session of process %u", holder->pid);
	if (holder->client_pid)
		bytes_printf(text, ", whose client is %s (%u)", holder->client_comm,
			     holder->client_pid);
	if (holder->cause == CAUSE_IDLE)
		bytes_printf(text, ". It was %s",
			     holder->is_in_transaction ? "idle in a transaction"
						       : "waiting for its client");
	else
		bytes_printf(text, ". It was %s", cause_text(holder->cause));
	if (holder->endpoint)
		bytes_printf(text, holder->cause == CAUSE_IDLE ? ", after %s" : ", for %s",
			     name_text(holder->endpoint->name).text);
}

char *holder_sentence(const struct step *step, const struct holder_activity *holder)
{
	struct bytes text = {0};

	if (step->site)
		return task_holder_sentence(holder);
	if (!holder->pid || (step->cause == CAUSE_QUEUED && holder->cause == CAUSE_IDLE))
		return mem_string("");
	if (step->cause == CAUSE_LOCK && endpoint_is_database(step->endpoint)) {
		add_session(&text, holder);
	} else {
		bytes_printf(&text, step->cause == CAUSE_LOCK
					    ? " Its holder was "
					    : " The thread that they waited for was ");
		add_doing(&text, holder);
		if (holder->endpoint && !endpoint_is_inferred(holder->endpoint))
			bytes_printf(&text, ", for %s", name_text(holder->endpoint->name).text);
	}
	bytes_printf(&text, ".");
	return (char *)text.items;
}

char *task_holder_sentence(const struct holder_activity *holder)
{
	struct bytes text = {0};

	if (!holder->pid)
		return mem_string("");
	bytes_printf(&text, " The task that seems to have held it was ");
	add_doing(&text, holder);
	bytes_printf(&text, ".");
	return (char *)text.items;
}

const char *task_wait_advice(enum task_wait wait)
{
	switch (wait) {
	case TASK_WAITS_MUTEX:
		return cause_advice(CAUSE_LOCK);
	case TASK_WAITS_POOL:
		return cause_advice(CAUSE_POOL);
	case TASK_WAITS_TIMER:
		return cause_advice(CAUSE_SLEEP);
	case TASK_WAITS_SEMAPHORE:
	case TASK_WAITS_SEND:
		return "Let more of them through at once, or make each one's turn shorter.";
	default:
		return "The samples do not show what ends that wait: look at what this code waits for.";
	}
}

struct wording {
	const char *kind;
	char *summary;
	const char *advice;
	const char *tool;
};

static struct label mean_of(const struct request_cause *cause)
{
	return format_duration(cause->step.total_ns / cause->requests);
}

static struct wording word_queueing(const struct request_cause *cause)
{
	char *holder = holder_sentence(&cause->step, &cause->holder);
	char *summary = mem_printf(
		"%s to %s waited on average %s%s for a free worker%s, %.0f%% of their time.%s",
		count_of(cause->requests, "request").text,
		service_text(cause->step.endpoint->service).text, mean_of(cause).text,
		stack_where(cause->step.stack).text,
		cause->step.is_unaccepted ? " to accept them" : "", 100 * cause->share, holder);

	free(holder);
	return (struct wording){
		.kind = "queueing", .summary = summary, .advice = cause_advice(CAUSE_QUEUED)};
}

static struct wording word_task_queue(const struct request_cause *cause)
{
	return (struct wording){
		.kind = "queueing",
		.summary = mem_printf(
			"%s waited on average %s inside %s%s, %.0f%% of its time, and the longer the more requests were ahead of it. They take turns for something there: a pool, a semaphore or a lock.",
			name_text(cause->step.endpoint->name).text, mean_of(cause).text,
			service_text(cause->step.endpoint->service).text,
			cost_where(&cause->cost).text, 100 * cause->share),
		.advice = task_wait_advice(TASK_WAITS_SEMAPHORE),
	};
}

static struct wording word_pool(const struct request_cause *cause)
{
	const struct holder_activity *holder = &cause->holder;
	struct bytes text = {0};

	bytes_printf(
		&text,
		"%s waited on average %s%s for a free connection to %s, %.0f%% of its time. Each call began just as another request's had ended.",
		name_text(cause->caller->name).text, mean_of(cause).text,
		cost_where(&cause->cost).text, service_text(cause->step.endpoint->service).text,
		100 * cause->share);
	if (holder->callee && !endpoint_is_inferred(holder->callee))
		bytes_printf(&text, " The connections were busiest with %s, for %s.",
			     name_text(holder->callee->name).text,
			     name_text(holder->endpoint->name).text);
	return (struct wording){
		.kind = "queueing",
		.summary = (char *)text.items,
		.advice = cause_advice(CAUSE_POOL),
	};
}

static struct wording word_round_trips(const struct request_cause *cause)
{
	const struct endpoint *callee = cause->step.endpoint;
	bool is_named = !endpoint_is_inferred(callee);

	return (struct wording){
		.kind = "round_trips",
		.summary = mem_printf(
			"%s calls %s %s for each request%s, which takes %s, %.0f%% of its time.%s%s",
			name_text(cause->caller->name).text, service_text(callee->service).text,
			times_of((cause->calls + cause->requests / 2) / cause->requests).text,
			cost_where(&cause->cost).text, mean_of(cause).text, 100 * cause->share,
			is_named ? " The repeated call is: " : "",
			is_named ? name_text(callee->name).text : ""),
		.advice =
			"Ask for all of it at once: a join or an IN list, a batch call, or a pipeline.",
		.tool = "requests",
	};
}

static struct wording word_downstream(const struct request_cause *cause)
{
	const struct endpoint *callee = cause->step.endpoint;
	bool is_computing = 2 * cause->cause_ns[CAUSE_COMPUTING] > cause->step.total_ns;

	if (!cause->caller)
		return (struct wording){
			.kind = "downstream_wait",
			.summary = mem_printf(
				"%s waited on average %s for another thread or process%s, %.0f%% of its time.",
				name_text(callee->name).text, mean_of(cause).text,
				cost_where(&cause->cost).text, 100 * cause->share),
			.advice = cause_advice(CAUSE_PEER),
		};
	return (struct wording){
		.kind = "downstream_wait",
		.summary = mem_printf(
			"%s waited on average %s%s for %s%s%s, %.0f%% of its time.%s",
			name_text(cause->caller->name).text, mean_of(cause).text,
			cost_where(&cause->cost).text, service_text(callee->service).text,
			endpoint_is_inferred(callee) ? "" : " to answer ",
			endpoint_is_inferred(callee) ? "" : name_text(callee->name).text,
			100 * cause->share, is_computing ? " The server was computing." : ""),
		.advice =
			endpoint_is_database(callee)
				? "Look at the statement's plan with EXPLAIN: one that reads a whole table may lack an index."
				: cause_advice(CAUSE_CALL),
		.tool = "requests",
	};
}

struct lock_wording {
	const char *name;
	const char *advice;
};

static struct lock_wording word_database_lock(const struct holder_activity *holder)
{
	if (holder->is_latch)
		return (struct lock_wording){
			.name = "an internal lock",
			.advice =
				"No row is locked: the sessions share a part of the database, such as its log or a buffer. wait_event in pg_stat_activity names it.",
		};
	return (struct lock_wording){
		.name = holder->is_in_transaction ? "a row lock or table lock"
						  : "another session's lock",
		.advice =
			"Keep transactions short: do slow work before the first write or after the commit, and spread updates over more rows.",
	};
}

static struct wording word_lock(const struct request_cause *cause)
{
	const struct endpoint *endpoint = cause->step.endpoint;
	bool is_database = endpoint_is_database(endpoint);
	struct lock_wording lock =
		is_database ? word_database_lock(&cause->holder)
			    : (struct lock_wording){.name = "a lock",
						    .advice = cause_advice(CAUSE_LOCK)};
	char *holder = holder_sentence(&cause->step, &cause->holder);
	char *summary = mem_printf(
		"%s waited on average %s%s for %s in %s, %.0f%% of their time%s%s.%s",
		count_of(cause->requests, "request").text, mean_of(cause).text,
		cost_where(&cause->cost).text, lock.name, service_text(endpoint->service).text,
		100 * cause->share, is_database ? ": " : "",
		is_database ? name_text(endpoint->name).text : "", holder);

	free(holder);
	return (struct wording){
		.kind = "lock_contention", .summary = summary, .advice = lock.advice};
}

static struct wording word_plain(const struct request_cause *cause, enum cause as)
{
	return (struct wording){
		.kind = cause_finding_kind(as),
		.summary = mem_printf(
			"%s spent on average %s %s%s in %s, %.0f%% of its time.%s",
			name_text(cause->step.endpoint->name).text, mean_of(cause).text,
			cause_text(as), cost_where(&cause->cost).text,
			service_text(cause->step.endpoint->service).text, 100 * cause->share,
			as == CAUSE_SUSPENDED
				? " No thread waited, so the kernel could not see what for."
				: ""),
		.advice = cause_advice(as),
		.tool = as == CAUSE_COMPUTING && cause->cost.by_stack.count ? "profile" : NULL,
	};
}

static struct wording word_parked(const struct request_cause *cause)
{
	const struct endpoint *endpoint = cause->step.endpoint;
	char *holder = task_holder_sentence(&cause->holder);
	char *summary = mem_printf(
		"%s to %s waited on average %s%s for %s, %.0f%% of their time.%s",
		count_of(cause->requests, "request").text, service_text(endpoint->service).text,
		mean_of(cause).text, cost_where(&cause->cost).text,
		task_wait_texts[cause->site->wait], 100 * cause->share, holder);

	free(holder);
	return (struct wording){.kind = cause_finding_kind(cause->step.cause),
				.summary = summary,
				.advice = task_wait_advice(cause->site->wait),
				.tool = "offcputime"};
}

static struct wording word(const struct request_cause *cause)
{
	if (cause->site && cause->kind != FOUND_SLEEP)
		return word_parked(cause);
	switch (cause->kind) {
	case FOUND_QUEUEING:
		return word_queueing(cause);
	case FOUND_TASK_QUEUE:
		return word_task_queue(cause);
	case FOUND_POOL:
		return word_pool(cause);
	case FOUND_ROUND_TRIPS:
		return word_round_trips(cause);
	case FOUND_DOWNSTREAM:
		return word_downstream(cause);
	case FOUND_LOCK:
		return word_lock(cause);
	case FOUND_SLEEP:
		return word_plain(cause, CAUSE_SLEEP);
	case FOUND_COMPUTING:
		return word_plain(cause, CAUSE_COMPUTING);
	default:
		return word_plain(cause, CAUSE_SUSPENDED);
	}
}

void evidence_put_holder(struct table *evidence, const struct holder_activity *holder)
{
	static const struct column columns[] = {
		{.key = "pid", .type = CELL_ID},
		{.key = "doing", .type = CELL_TEXT},
		{.key = "endpoint", .type = CELL_TEXT},
		{.key = "client_pid", .type = CELL_ID},
		{.key = "client_comm", .type = CELL_TEXT},
		{.key = "in_transaction", .type = CELL_BOOL},
		{.key = "stack", .type = CELL_STACK},
	};
	static const struct table_shape shape = {
		.key = "holder", .layout = LAYOUT_FIELDS, COLUMNS(columns)};

	if (!holder->pid) {
		table_put_null(evidence);
		return;
	}
	struct table *table = table_put_table(evidence, &shape);

	table_put_int(table, holder->pid);
	table_put_text(table, cause_names[holder->cause]);
	table_put_text(table, holder->endpoint ? holder->endpoint->name : "");
	table_put_int(table, holder->client_pid);
	table_put_text(table, holder->client_comm);
	table_put_int(table, holder->is_in_transaction);
	table_put_stack(table, holder->stack);
}

void request_finding_add(struct why_context *context, const struct request_cause *cause)
{
	static const struct column columns[] = {
		EVIDENCE_COLUMNS("Stack"),
		{.key = "service", .type = CELL_TEXT},
		{.key = "address", .type = CELL_TEXT},
		{.key = "endpoint", .type = CELL_TEXT},
		{.key = "calls", .type = CELL_COUNT},
		{.key = "holder", .type = CELL_TABLE},
	};
	static const struct table_shape shape = EVIDENCE_SHAPE(columns);
	const struct endpoint *endpoint = cause->step.endpoint;
	struct wording wording = word(cause);
	struct table *evidence = finding_add(
		context, &(struct finding){
				 .kind = wording.kind,
				 .cost = &cause->cost,
				 .summary = wording.summary,
				 .advice = wording.advice,
				 .tool = wording.tool ? wording.tool : "path --slowest 5",
				 .evidence = &shape,
				 .impact = &cause->impact,
			 });

	table_put_text(evidence, endpoint->service->name);
	table_put_text(evidence, endpoint->service->address);
	table_put_text(evidence, endpoint->name);
	table_put_int(evidence, cause->calls);
	evidence_put_holder(evidence, &cause->holder);
}
