#include "analysis/account.h"

/* JSON has the nanoseconds and text the shares. */
#define ACCOUNT_COLUMNS(lifetime)                                                                  \
	{.key = "lifetime_ns", .heading = (lifetime), .type = CELL_NS},                            \
		{.key = "cpu_ns", .heading = "ON CPU", .type = CELL_NS},                           \
		{.heading = "USER", .type = CELL_SHARE},                                           \
		{.heading = "SYSCALL", .type = CELL_SHARE},                                        \
		{.heading = "FAULT", .type = CELL_SHARE}, {.heading = "IRQ", .type = CELL_SHARE},  \
		{.heading = "RUNQ", .type = CELL_SHARE},                                           \
		{.heading = "BLOCKED", .type = CELL_SHARE},                                        \
		{.heading = "UNKNOWN", .type = CELL_SHARE},                                        \
		{.heading = "BLOCKED IN", .type = CELL_TEXT},                                      \
		{.key = "syscalls", .type = CELL_COUNT}, {.key = "faults", .type = CELL_COUNT},    \
		PART("time_ns.user"), PART("time_ns.syscall"), PART("time_ns.fault"),              \
		PART("time_ns.irq"), PART("time_ns.runqueue"),                                     \
		{.key = "time_ns.blocked", .type = CELL_NS}, PART("time_ns.unknown"),              \
		PART("blocked_ns.futex"), PART("blocked_ns.poll"), PART("blocked_ns.sleep"),       \
		PART("blocked_ns.net"), PART("blocked_ns.pipe"), PART("blocked_ns.disk"),          \
		PART("blocked_ns.child"), PART("blocked_ns.kernel_lock"),                          \
		PART("blocked_ns.other"),                                                          \
	{                                                                                          \
		.key = "steal_ns", .type = CELL_NS                                                 \
	}
#define PART(name)                                                                                 \
	{                                                                                          \
		.key = (name), .type = CELL_NS, .fold = FOLD_WEIGHT                                \
	}

static const struct column thread_columns[] = {
	THREAD_COLUMNS, ACCOUNT_COLUMNS("LIFETIME"), {.key = "inner_tid", .type = CELL_ID}};
static const struct column process_columns[] = {
	{.key = "pid", .heading = "PID", .type = CELL_ID},
	{.key = "threads", .heading = "THREADS", .type = CELL_COUNT},
	{.key = "comm", .heading = "COMM", .type = CELL_TEXT},
	ACCOUNT_COLUMNS("LIFETIMES"),
};
static const struct column total_columns[] = {{.key = "threads", .type = CELL_COUNT},
					      ACCOUNT_COLUMNS(NULL)};

static const struct table_shape thread_shape = {
	.key = "threads",
	.title = "Threads, busiest first (shares of each one's lifetime)",
	.layout = LAYOUT_GRID,
	COLUMNS(thread_columns),
	.text_rows = 12,
	.empty = "none"};
static const struct table_shape process_shape = {.key = "processes",
						 .title = "Processes",
						 .layout = LAYOUT_GRID,
						 COLUMNS(process_columns),
						 .text_rows = 8};
/* Text would only repeat the threads. */
static const struct table_shape lone_process_shape = {
	.key = "processes", .layout = LAYOUT_GRID, COLUMNS(process_columns)};
static const struct table_shape total_shape = {
	.key = "total", .layout = LAYOUT_FIELDS, COLUMNS(total_columns)};

struct process_row {
	const struct thread_row *named_by;
	uint64_t threads;
	struct account account;
};

void account_add(struct account *account, const struct account *more)
{
	for (int state = 0; state < THREAD_STATES; state++)
		account->state_ns[state] += more->state_ns[state];
	for (int reason = 0; reason < REASONS; reason++)
		account->blocked_ns[reason] += more->blocked_ns[reason];
	account->steal_ns += more->steal_ns;
	account->syscalls += more->syscalls;
	account->faults += more->faults;
}

uint64_t account_cpu_ns(const struct account *account)
{
	const uint64_t *ns = account->state_ns;

	return ns[STATE_USER] + ns[STATE_SYSCALL] + ns[STATE_FAULT] + ns[STATE_IRQ];
}

uint64_t account_lifetime_ns(const struct account *account)
{
	const uint64_t *ns = account->state_ns;

	return account_cpu_ns(account) + ns[STATE_RUNQUEUE] + ns[STATE_BLOCKED] + ns[STATE_UNKNOWN];
}

/* The main reason, and the next if it is worth a mention. */
static void put_reasons(struct table *table, const struct account *account)
{
	const uint64_t *ns = account->blocked_ns;
	uint64_t lifetime_ns = account_lifetime_ns(account);
	int first = 0;

	for (int reason = 0; reason < REASONS; reason++)
		first = ns[reason] > ns[first] ? reason : first;
	int second = !first;

	for (int reason = 0; reason < REASONS; reason++)
		second = reason != first && ns[reason] > ns[second] ? reason : second;
	if (ratio(ns[second], lifetime_ns) >= 0.01)
		table_put_format(table, "%s %.0f%%, %s %.0f%%", reason_names[first],
				 100 * ratio(ns[first], lifetime_ns), reason_names[second],
				 100 * ratio(ns[second], lifetime_ns));
	else
		table_put_text(table, ns[first] ? reason_names[first] : "");
}

static bool account_knows(const struct model *model, enum state state)
{
	return !model_is_light(model) || (state != STATE_FAULT && state != STATE_IRQ);
}

uint64_t account_shown_ns(const struct model *model, const uint64_t *state_ns, enum state state)
{
	return state == STATE_SYSCALL && model_is_light(model)
		       ? state_ns[STATE_SYSCALL] + state_ns[STATE_FAULT] + state_ns[STATE_IRQ]
		       : state_ns[state];
}

void account_put_ns(struct table *table, const struct model *model, const uint64_t *state_ns,
		    enum state state)
{
	if (account_knows(model, state))
		table_put_int(table, account_shown_ns(model, state_ns, state));
	else
		table_put_null(table);
}

void account_put_share(struct table *table, const struct model *model, const uint64_t *state_ns,
		       enum state state, uint64_t whole_ns)
{
	if (account_knows(model, state))
		table_put_real(table, ratio(account_shown_ns(model, state_ns, state), whole_ns));
	else
		table_put_null(table);
}

static void put_account(struct table *table, const struct model *model,
			const struct account *account)
{
	table_put_int(table, account_lifetime_ns(account));
	table_put_int(table, account_cpu_ns(account));
	for (int state = 0; state < THREAD_STATES; state++)
		account_put_share(table, model, account->state_ns, state,
				  account_lifetime_ns(account));
	put_reasons(table, account);
	if (model_is_light(model)) {
		table_put_null(table);
		table_put_null(table);
	} else {
		table_put_int(table, account->syscalls);
		table_put_int(table, account->faults);
	}
	for (int state = 0; state < THREAD_STATES; state++)
		account_put_ns(table, model, account->state_ns, state);
	for (int reason = 0; reason < REASONS; reason++)
		table_put_int(table, account->blocked_ns[reason]);
	table_put_int(table, account->steal_ns);
}

static void report_steal(const struct account *total, struct result *result)
{
	static const struct column columns[] = {
		{.heading = "Stolen by the hypervisor", .type = CELL_TEXT}};
	static const struct table_shape shape = {
		.title = "", .layout = LAYOUT_FIELDS, COLUMNS(columns)};
	double share = ratio(total->steal_ns, account_cpu_ns(total));

	if (share >= 0.001)
		table_put_format(result_add_table(result, &shape),
				 "%s, %.1f%% of the time on a CPU",
				 format_duration(total->steal_ns).text, 100 * share);
}

static void report_estimates(struct result *result)
{
	static const struct column columns[] = {{.key = "estimates", .type = CELL_LIST}};
	static const struct table_shape shape = {
		.key = "", .layout = LAYOUT_FIELDS, COLUMNS(columns)};
	struct table *table = result_add_table(result, &shape);
	struct strings fields = {0};

	strings_add(&fields, "time_ns.user");
	strings_add(&fields, "time_ns.syscall");
	table_take_list(table, &fields);
}

static void report_processes(const struct dict *processes, const struct process_row *total,
			     const struct model *model, struct result *result)
{
	struct table *table = result_add_table(result, total->threads > processes->entries.count
							       ? &process_shape
							       : &lone_process_shape);

	vec_for_each(entry, &processes->entries) {
		const struct process_row *row = (*entry)->value;

		table_put_int(table, row->named_by->pid);
		table_put_int(table, row->threads);
		table_put_text(table, row->named_by->process_comm);
		put_account(table, model, &row->account);
	}
	table_sort(table, "cpu_ns");
	table = result_add_table(result, &total_shape);
	table_put_int(table, total->threads);
	put_account(table, model, &total->account);
}

static void put_inner_id(struct table *table, uint32_t id)
{
	if (id)
		table_put_int(table, id);
	else
		table_put_null(table);
}

static void report_contained(const struct dict *processes, const struct model *model,
			     struct result *result)
{
	static const struct column columns[] = {
		{.key = "pid", .heading = "PID", .type = CELL_ID},
		{.key = "inner_pid", .heading = "INNER PID", .type = CELL_ID},
		{.key = "comm", .heading = "COMM", .type = CELL_TEXT},
		{.key = "cpus_used", .heading = "CPUS USED", .type = CELL_REAL},
		{.key = "cpu_quota", .heading = "CPU QUOTA", .type = CELL_REAL},
		{.key = "cgroup", .heading = "CGROUP", .type = CELL_TEXT},
	};
	static const struct table_shape shape = {
		.key = "contained",
		.title = "Processes in a PID namespace or under a CPU quota",
		.layout = LAYOUT_GRID,
		COLUMNS(columns),
		.text_rows = 8};
	struct table *table = result_add_table(result, &shape);

	vec_for_each(entry, &processes->entries) {
		const struct process_row *row = (*entry)->value;
		const struct thread_row *thread = row->named_by;
		double quota = model_cpu_quota(model, thread->cgroup_id);

		if (!thread->inner_pid && !quota)
			continue;
		table_put_int(table, thread->pid);
		put_inner_id(table, thread->inner_pid);
		table_put_text(table, thread->process_comm);
		table_put_real(table, ratio(account_cpu_ns(&row->account), result->window_ns));
		if (quota)
			table_put_real(table, quota);
		else
			table_put_null(table);
		table_put_text(table, model_name(model, NAME_CGROUP, thread->cgroup_id) ?: "");
	}
	table_sort(table, "cpus_used");
}

static void add_to_process(struct process_row *process, const struct account_row *row)
{
	if (!process->named_by || row->thread.tid == row->thread.pid)
		process->named_by = &row->thread;
	process->threads++;
	account_add(&process->account, &row->account);
}

void accounts_report(struct thread_rows *rows, const struct query *query, struct result *result)
{
	struct table *table = result_add_table(result, &thread_shape);
	struct dict processes = {0};
	struct process_row total = {0};
	struct hidden hidden = {0};

	thread_rows_refresh(rows, query->model);
	vec_for_each(item, &rows->all) {
		const struct account_row *row = (const struct account_row *)*item;

		if (!row->thread.was_selected)
			continue;
		add_to_process(dict_ensure(&processes, &row->thread.process_serial,
					   sizeof(uint64_t), sizeof(total))
				       ->value,
			       row);
		add_to_process(&total, row);
		if (hide_if_short(&hidden, query, account_cpu_ns(&row->account)))
			continue;
		table_put_thread(table, &row->thread);
		put_account(table, query->model, &row->account);
		put_inner_id(table, row->thread.inner_tid);
	}
	table_sort(table, "cpu_ns");
	hidden_report(&hidden, query, "threads with CPU time", result);
	report_processes(&processes, &total, query->model, result);
	if (model_is_light(query->model))
		report_estimates(result);
	report_steal(&total.account, result);
	report_contained(&processes, query->model, result);
	dict_free(&processes, NULL);
}
