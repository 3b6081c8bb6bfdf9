/* Each syscall with its arguments: pairs entries with exits, and decides when a row is due. */
#include <string.h>

#include "analysis/rows.h"
#include "analysis/tools/call_rows.h"
#include "trace/calls/choice.h"
#include "trace/syscalls.h"

/* A call that sleeps this long is shown without waiting for its end. */
#define PATIENCE_NS (100 * NS_PER_MS)

struct strace_settings {
	struct strings calls;
	uint64_t string_limit;
	bool shows_only_failures;
};

#define FIELD(name) offsetof(struct strace_settings, name)

static const struct option_spec options[] = {
	{.name = "trace",
	 .letter = 'e',
	 .value = "CALLS",
	 .type = OPTION_TEXTS,
	 .offset = FIELD(calls),
	 .help = "only these: openat,close or %file or '!futex'"},
	{.name = "string-limit",
	 .letter = 's',
	 .value = "BYTES",
	 .type = OPTION_COUNT,
	 .offset = FIELD(string_limit),
	 .is_positive = true,
	 .help = "how much of a buffer to show (32)"},
	{.name = "failed",
	 .letter = 'Z',
	 .type = OPTION_FLAG,
	 .offset = FIELD(shows_only_failures),
	 .help = "only calls that failed"},
	{0},
};

struct strace {
	const struct query *query;
	const struct strace_settings *settings;
	bool is_chosen[SYSCALL_IDS];
	VEC(struct open_syscall *) calls; /* by the thread's index */
	VEC(struct open_syscall *)
	sleepers; /* open, not yet shown, and in the order of falling asleep */
	struct call_rows rows;
	struct hidden hidden;
};

static int prepare(const struct query *query, struct record_detail *detail, struct error *err)
{
	const struct strace_settings *settings = query->settings;

	detail->calls = settings->calls;
	detail->string_limit = settings->string_limit;
	return 0;
}

static int start(void *state, struct error *err)
{
	struct strace *self = state;
	const struct trace_info *info = model_info(self->query->model);

	self->settings = self->query->settings;
	call_rows_init(&self->rows, info, self->settings->string_limit);
	return calls_choose(&self->settings->calls, info->architecture, self->is_chosen, err);
}

static struct open_syscall *call_of(struct strace *self, const struct thread *thread)
{
	struct open_syscall **slot = vec_slot(&self->calls, thread->index);

	if (!*slot)
		*slot = mem_alloc(sizeof(**slot));
	return *slot;
}

static bool is_wanted(const struct strace *self, const struct open_syscall *call)
{
	return self->is_chosen[call->id] && call->thread->is_selected;
}

static void show_unfinished(struct strace *self, struct open_syscall *call)
{
	if (!call->is_split && !self->settings->shows_only_failures && is_wanted(self, call))
		call_rows_add_unfinished(&self->rows, call);
	call->is_split = true;
}

/* Shows the sleepers whose time is up and, unless --min has a say, any that a row would pass. */
static void show_sleepers(struct strace *self, const struct open_syscall *next_row)
{
	uint64_t now_ns = model_now_ns(self->query->model);
	uint64_t min_ns = self->query->min_ns;
	size_t kept = 0;

	vec_for_each(sleeper, &self->sleepers) {
		struct open_syscall *call = *sleeper;

		if (now_ns - call->asleep_ns >= max_u64(PATIENCE_NS, min_ns) ||
		    (next_row && call != next_row && !min_ns))
			show_unfinished(self, call);
		else
			self->sleepers.items[kept++] = call;
	}
	self->sleepers.count = kept;
}

static void fall_asleep(struct strace *self, struct open_syscall *call)
{
	if (!call->thread || call->asleep_ns || !is_wanted(self, call))
		return;
	call->asleep_ns = model_now_ns(self->query->model);
	vec_push(&self->sleepers, call);
}

static void close_call(struct strace *self, struct open_syscall *call)
{
	size_t kept = 0;

	for (size_t i = 0; call->asleep_ns && i < self->sleepers.count; i++)
		if (self->sleepers.items[i] != call)
			self->sleepers.items[kept++] = self->sleepers.items[i];
	if (call->asleep_ns)
		self->sleepers.count = kept;
	*call = (struct open_syscall){.pieces = {.items = call->pieces.items,
						 .count = 0,
						 .capacity = call->pieces.capacity}};
}

/* Its end will not be seen. */
static void abandon(struct strace *self, struct open_syscall *call)
{
	if (!call || !call->thread)
		return;
	if (is_wanted(self, call) &&
	    model_now_ns(self->query->model) - call->start_ns >= self->query->min_ns) {
		show_sleepers(self, call);
		show_unfinished(self, call);
	}
	close_call(self, call);
}

static void finish(struct strace *self, struct open_syscall *call, const struct event *exit)
{
	int64_t result = exit ? (int64_t)exit->a : 0;

	if (is_wanted(self, call) &&
	    (!self->settings->shows_only_failures || call_has_failed(result)) &&
	    !hide_if_short(&self->hidden, self->query,
			   model_now_ns(self->query->model) - call->start_ns)) {
		show_sleepers(self, call);
		call_rows_add_finished(&self->rows, call, exit);
	}
	close_call(self, call);
}

static void on_entry(struct strace *self, const struct event *event, const struct thread *thread)
{
	const struct entry_record *record = event_payload(event, struct entry_record);
	struct open_syscall *call = call_of(self, thread);

	if (!record)
		return;
	abandon(self, call);
	call->thread = thread;
	call->id = event->a % SYSCALL_IDS;
	call->start_ns = event->time_ns;
	call->has_entry = true;
	memcpy(call->args, record->args, sizeof(call->args));
	bytes_add(&call->pieces, record + 1, event->payload_bytes - sizeof(*record));
	if (call_rows_kind(&self->rows, call->id)->never_returns)
		finish(self, call, NULL);
}

static void on_exit_event(struct strace *self, const struct event *event,
			  const struct thread *thread)
{
	const struct exit_record *record = event_payload(event, struct exit_record);
	struct open_syscall *call = call_of(self, thread);

	if (!record)
		return;
	if (!call->thread) {
		unsigned id = record->syscall_id % SYSCALL_IDS;

		/* A child's first return is no call of its own, and a wiped number names none. */
		if ((call_rows_kind(&self->rows, id)->forks && !event->a) ||
		    (id & ~SYSCALL_COMPAT) == SYSCALL_INVALID)
			return;
		call->thread = thread;
		call->id = id;
		call->start_ns = event->time_ns;
	}
	finish(self, call, event);
}

static void on_event(void *state, const struct event *event, const struct thread *thread)
{
	struct strace *self = state;

	if (event->kind == EVENT_SWITCH) {
		thread = model_thread(self->query->model, (uint32_t)event->a);
		if (thread && (event->aux & SCHED_SLEEPS))
			fall_asleep(self, call_of(self, thread));
	} else if (!event_has_payload(event)) {
		/* Events are missing, so an exit could be paired with the wrong entry. */
		vec_for_each(call, &self->calls)
			abandon(self, *call);
	} else if (thread && event->kind == EVENT_ARGS_ENTER) {
		on_entry(self, event, thread);
	} else if (thread && event->kind == EVENT_ARGS_EXIT) {
		on_exit_event(self, event, thread);
	} else if (thread && !event->a) {
		call_rows_complete_exec(&self->rows, call_of(self, thread), event);
	}
}

/* A process that hangs makes no more calls, so the one that it is in is the whole answer. */
static void on_open(void *state)
{
	struct strace *self = state;
	const struct model *model = self->query->model;

	for (size_t index = 0; index < model_thread_slots(model); index++) {
		const struct thread *thread = model_thread_at(model, index);
		const struct wait *wait = thread ? model_present_wait(thread) : NULL;

		if (!wait || wait->syscall == NO_SYSCALL)
			continue;
		struct open_syscall *call = call_of(self, thread);

		*call = (struct open_syscall){.thread = thread,
					      .id = wait->syscall,
					      .start_ns = model_start_ns(model),
					      .has_fd = wait->object,
					      .args = {wait->fd}};
		fall_asleep(self, call);
	}
}

static void on_thread_end(void *state, const struct thread *thread)
{
	abandon(state, call_of(state, thread));
}

static struct table *rows(void *state)
{
	struct strace *self = state;

	show_sleepers(self, NULL);
	return self->rows.table;
}

static void report(void *state, struct result *result)
{
	struct strace *self = state;
	struct table *table = rows(self);

	vec_push(&result->tables, table);
	self->rows.table = table_create(table->shape);
	hidden_report(&self->hidden, self->query, "calls", result);
}

static void reset(void *state)
{
	((struct strace *)state)->hidden = (struct hidden){0};
}

static void release(void *state)
{
	struct strace *self = state;

	vec_for_each(call, &self->calls) {
		if (*call)
			vec_free(&(*call)->pieces);
		free(*call);
	}
	vec_free(&self->calls);
	vec_free(&self->sleepers);
	call_rows_free(&self->rows);
}

const struct analysis strace_analysis = {
	.name = "strace",
	.summary = "each syscall, with its arguments decoded",
	.description = "The notation is strace's, but the target is never stopped.",
	.example = "sudo hookline strace -- ls /srv\n"
		   "sudo hookline strace -p 812 -e %network --min 1ms",
	.lacks_flame_graph = true,
	.needs = EVENTS_ARGS,
	.uses = EVENTS_EXECS,
	.options = options,
	.settings_bytes = sizeof(struct strace_settings),
	.prepare = prepare,
	.state_bytes = sizeof(struct strace),
	.start = start,
	.observer = {.on_open = on_open,
		     .on_thread_end = on_thread_end,
		     .kinds = {EVENT_ARGS_ENTER, EVENT_ARGS_EXIT, EVENT_EXEC_ARGS, EVENT_SWITCH,
			       EVENT_LOSS_BEGIN, EVENT_LOSS_END, EVENT_GAP},
		     .on_event = on_event},
	.rows = rows,
	.report = report,
	.reset = reset,
	.release = release,
};
