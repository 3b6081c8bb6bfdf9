/* Ranks the causes of slowness: tells each detector what it asks for, and gathers the findings. */
#include "analysis/why/detector.h"
#include "analysis/why/request_causes.h"
#include "analysis/why/tail.h"

/* In the order of reporting: cpu_bound takes the CPU time that the others leave unexplained. */
static const struct detector *const detectors[] = {
	&locks_detector,	  &kernel_locks_detector, &cpu_contention_detector,
	&cpu_throttling_detector, &cpu_steal_detector,	  &stopped_detector,
	&gc_pause_detector,	  &churn_detector,	  &retransmits_detector,
	&small_io_detector,	  &disk_detector,	  &memory_growth_detector,
	&memory_detector,	  &event_loop_detector,	  &interrupts_detector,
	&switches_detector,	  &cpu_bound_detector,
};

enum { DETECTORS = ARRAY_COUNT(detectors), NET_RX_SOFTIRQ = 3 };

struct why_settings {
	bool is_tail;
};

static const struct option_spec options[] = {
	{.name = "tail",
	 .type = OPTION_FLAG,
	 .offset = offsetof(struct why_settings, is_tail),
	 .help = "rank what the slowest 1% of requests spent beyond the median one"},
	{0},
};

struct why {
	const struct query *query;
	struct why_context context;
	void *states[DETECTORS];
	struct tail tail;
	/* Sets of detectors, as bits. */
	uint32_t running;
	uint32_t callees[SYSCALL_IDS];
};

#define for_each_detector(i, set)                                                                  \
	for (uint32_t rest_ = (set), i; rest_ && ((i) = __builtin_ctz(rest_), true);               \
	     rest_ &= rest_ - 1)

/* Unrolled, so that a function which few detectors have costs little. */
#define TELL_DETECTORS(self, function, ...)                                                        \
	_Pragma("GCC unroll 32") for (size_t i_ = 0; i_ < DETECTORS; i_++)                         \
	{                                                                                          \
		if (detectors[i_]->function && (self)->states[i_])                                 \
			detectors[i_]->function((self)->states[i_], __VA_ARGS__);                  \
	}

static bool is_tail(const struct query *query)
{
	return query->settings && ((const struct why_settings *)query->settings)->is_tail;
}

static void start_detector(struct why *self, size_t index)
{
	const struct detector *detector = detectors[index];
	struct why_context *context = &self->context;
	struct detection *detection = mem_alloc(detector->state_bytes);

	*detection = (struct detection){.context = context, .record_offset = context->record_words};
	context->record_words += (detector->record_bytes + sizeof(uint64_t) - 1) / sizeof(uint64_t);
	self->states[index] = detection;
	self->running |= BIT(index);
	for (int id = 0; id < SYSCALL_IDS; id++) {
		struct syscall_class class = model_syscall(self->query->model, id);

		if (detector->roles & BIT(class.role) || detector->traits & class.traits)
			self->callees[id] |= BIT(index);
	}
}

static int start(void *state, struct error *err)
{
	struct why *self = state;

	context_start(&self->context, self->query);
	self->context.request_causes = request_causes_create(&self->context);
	for (size_t index = 0; index < DETECTORS; index++)
		start_detector(self, index);
	return 0;
}

/* On loopback, a send delivers in a softirq before it returns. That is the call's own work. */
static bool is_own_work(const struct why_context *context, const struct span *span)
{
	return span->irq == (IRQ_SOFT | NET_RX_SOFTIRQ) &&
	       model_syscall(context->query->model, span->syscall).role >= ROLE_FIRST_FD;
}

__attribute__((noinline)) static void on_rare_span(struct why *self, struct thread_totals *totals,
						   const struct span *span)
{
	if (!totals->start_ns)
		totals->start_ns = span->start_ns;
	if (span->state != STATE_IRQ || is_own_work(&self->context, span))
		return;
	totals->interrupted_ns += span->end_ns - span->start_ns;
	TELL_DETECTORS(self, on_interrupt, totals, span)
}

static void on_span(void *state, const struct span *span)
{
	struct why *self = state;
	struct thread_totals *totals = context_thread(&self->context, span->thread);

	account_add_span(&totals->account, span);
	if (span->state >= STATE_IRQ || !totals->start_ns)
		on_rare_span(self, totals, span);
}

static void on_wait(void *state, const struct wait *wait)
{
	struct why *self = state;
	struct thread_totals *totals = context_thread(&self->context, wait->thread);

	totals->is_housekeeping = wait->thread->is_housekeeping;
	totals->blocked_ns[wait->cause] += wait_blocked_ns(wait);
	totals->process->is_go = wait->thread->process->is_go;
	if (wait->is_for_input)
		totals->process->input_wait_end_ns = wait->end_ns;
	TELL_DETECTORS(self, on_wait, totals, wait)
}

static void on_call(void *state, const struct call *call)
{
	struct why *self = state;
	uint32_t callees = self->callees[call->syscall];

	if (!callees)
		return;
	struct thread_totals *totals = context_thread(&self->context, call->thread);

	for_each_detector(i, callees)
		detectors[i]->on_call(self->states[i], totals, call);
}

static void on_fault(void *state, const struct fault *fault)
{
	struct why *self = state;
	struct thread_totals *totals = context_thread(&self->context, fault->thread);

	TELL_DETECTORS(self, on_fault, totals, fault)
}

static void on_lock(void *state, const struct lock_wait *lock)
{
	struct why *self = state;
	struct thread_totals *totals = context_thread(&self->context, lock->thread);

	TELL_DETECTORS(self, on_lock, totals, lock)
}

static void on_steal(void *state, const struct steal *steal)
{
	struct why *self = state;
	struct thread_totals *totals = context_thread(&self->context, steal->thread);

	TELL_DETECTORS(self, on_steal, totals, steal)
}

static void on_sample(void *state, const struct sample *sample)
{
	struct why *self = state;
	struct thread_totals *totals = context_thread(&self->context, sample->thread);

	totals->sampled_stack = sample->stacks.user;
	totals->sampled_ns = sample->time_ns;
	totals->process->is_go = sample->thread->process->is_go;
	TELL_DETECTORS(self, on_sample, totals, sample)
}

static void on_fault_sample(void *state, const struct sample *sample)
{
	struct why *self = state;
	struct thread_totals *totals = context_thread(&self->context, sample->thread);

	totals->is_housekeeping = sample->thread->is_housekeeping;
	TELL_DETECTORS(self, on_fault_sample, totals, sample)
}

static void on_event(void *state, const struct event *event, const struct thread *thread)
{
	struct why *self = state;

	if (event->kind == EVENT_RESIDENT) {
		TELL_DETECTORS(self, on_resident, event)
		return;
	}
	if (!thread || !thread->is_selected || thread->is_kernel)
		return;
	struct thread_totals *totals = context_thread(&self->context, thread);

	TELL_DETECTORS(self, on_stall, totals, event)
}

static void on_thread_end(void *state, const struct thread *thread)
{
	struct why *self = state;

	if (thread->was_selected)
		context_thread(&self->context, thread);
	context_end_thread(&self->context, thread);
}

static void on_connection(void *state, const struct socket *socket)
{
	struct why *self = state;
	struct thread_totals *totals = context_find_thread(&self->context, &socket->owner);

	TELL_DETECTORS(self, on_connection, totals, socket)
}

static void on_retransmit(void *state, const struct retransmit *retransmit)
{
	struct why *self = state;
	struct thread_totals *totals = context_find_thread(&self->context, &retransmit->owner);

	TELL_DETECTORS(self, on_retransmit, totals, retransmit)
}

static void on_block_request(void *state, const struct block_request *request)
{
	TELL_DETECTORS((struct why *)state, on_block_request, request)
}

static void on_pause(void *state, const struct pause *pause)
{
	struct why *self = state;

	/* The thread that carries it out is seldom one that a filter names. */
	if (pause->thread->is_selected ||
	    map_get(&self->context.processes, pause->thread->process->serial)) {
		TELL_DETECTORS(self, on_pause, pause)
	}
}

static void on_slice(void *state, const struct slice *slice)
{
	struct why *self = state;

	if (slice->delayed_ns) {
		TELL_DETECTORS(self, on_slice, slice)
	}
}

static void on_transfer(void *state, const struct socket_transfer *transfer)
{
	struct why *self = state;

	if (transfer->readable_ns) {
		TELL_DETECTORS(self, on_transfer,
			       context_thread(&self->context, transfer->call->thread), transfer)
	}
}

static void on_stint(void *state, const struct stint *stint)
{
	struct why *self = state;
	struct thread_totals *totals = context_thread(&self->context, stint->thread);

	TELL_DETECTORS(self, on_stint, totals, stint)
	if (!stint->request)
		return;
	totals->serves = true;
	totals->is_session = endpoint_is_database(stint->request->endpoint);
	totals->runs_event_loop &= !totals->is_session;
}

static void on_request(void *state, const struct request *request)
{
	struct why *self = state;

	request_causes_add(self->context.request_causes, request);
	if (is_tail(self->query))
		tail_add(&self->tail, request);
}

static const struct observer *second_observer(const struct query *query)
{
	static const struct observer of_slices = {.sees_all_threads = true, .on_slice = on_slice};

	return &of_slices;
}

static void warn_of_blind_spots(const struct why *self, struct result *result)
{
	uint32_t groups = model_info(self->query->model)->groups;

	if (groups & EVENTS_LIGHT)
		strings_add(
			&result->warnings,
			"with --light, small I/O, minor page faults and interrupts were not looked into");
	else if (!(groups & EVENTS_SYSCALLS))
		strings_add(&result->warnings, "this trace has no syscalls, so user locks, event "
					       "loops and small I/O were not looked into");
}

/* A slow program with no finding is waiting for something, and this says for what. */
static void add_overview(const struct why_context *context, struct result *result)
{
	static const struct column columns[] = {{.heading = "Threads' time", .type = CELL_TEXT}};
	static const struct table_shape shape = {
		.title = "", .layout = LAYOUT_FIELDS, COLUMNS(columns)};
	static const char *const uses[] = {"running", "held up", "asleep", "waiting for others",
					   "idle"};
	uint64_t totals_ns[ARRAY_COUNT(uses)] = {0};
	struct bytes line = {0};

	for_each_thread(totals, context)
	{
		uint64_t cpu_ns = account_cpu_ns(&totals->account);

		totals_ns[0] += cpu_ns;
		totals_ns[1] += thread_active_ns(totals) - cpu_ns;
		totals_ns[2] += totals->blocked_ns[CAUSE_SLEEP];
		totals_ns[3] += totals->blocked_ns[CAUSE_PEER];
		totals_ns[4] += totals->blocked_ns[CAUSE_IDLE];
	}
	for (size_t i = 0; i < ARRAY_COUNT(uses); i++)
		if (totals_ns[i])
			bytes_printf(&line, "%s%s %s", line.count ? ", " : "",
				     format_duration(totals_ns[i]).text, uses[i]);
	if (line.count)
		table_put_text(result_add_table(result, &shape), (const char *)line.items);
	vec_free(&line);
}

static void report(void *state, struct result *result)
{
	struct why *self = state;
	struct why_context *context = &self->context;

	thread_rows_refresh(&self->context.threads, self->query->model);
	if (is_tail(self->query)) {
		findings_begin(context, result, true);
		tail_report(&self->tail, context);
		findings_end(context);
	} else {
		request_causes_judge(context->request_causes, result);
		findings_begin(context, result,
			       request_causes_are_explained(context->request_causes));
		for_each_detector(i, self->running)
			detectors[i]->report(self->states[i]);
		request_causes_report(context->request_causes);
		findings_end(context);
		add_overview(context, result);
	}
	request_totals_warn(request_causes_totals(context->request_causes), self->query->model,
			    &result->warnings);
	warn_of_blind_spots(self, result);
}

static void release(void *state)
{
	struct why *self = state;

	for_each_thread(totals, &self->context)
	{
		for_each_detector(i, self->running)
			if (detectors[i]->release_record)
				detectors[i]->release_record(record_of(self->states[i], totals));
	}
	for_each_detector(i, self->running) {
		if (detectors[i]->release)
			detectors[i]->release(self->states[i]);
		free(self->states[i]);
	}
	tail_free(&self->tail);
	request_causes_destroy(self->context.request_causes);
	context_free(&self->context);
}

const struct analysis why_analysis = {
	.name = "why",
	.summary = "the causes of slowness, costliest first",
	.description =
		"Starts from the requests, if there are any, and ranks causes by the latency that\n"
		"they add. It looks at queues, calls, CPUs, memory, disks, the network and locks.",
	.example = "sudo hookline why -p 812 -d 10\nhookline why trace.hlt --tail",
	.takes_file = true,
	.lacks_flame_graph = true,
	.needs = EVENTS_SCHED,
	.uses = EVENTS_DEFAULT | EVENTS_SAMPLES,
	.options = options,
	.settings_bytes = sizeof(struct why_settings),
	.state_bytes = sizeof(struct why),
	.start = start,
	.observer = {.takes_light_calls = true,
		     .on_span = on_span,
		     .on_call = on_call,
		     .on_wait = on_wait,
		     .on_fault = on_fault,
		     .on_lock = on_lock,
		     .on_steal = on_steal,
		     .on_sample = on_sample,
		     .on_fault_sample = on_fault_sample,
		     .on_pause = on_pause,
		     .on_stint = on_stint,
		     .on_request = on_request,
		     .on_transfer = on_transfer,
		     .on_connection = on_connection,
		     .on_retransmit = on_retransmit,
		     .on_block_request = on_block_request,
		     .on_thread_end = on_thread_end,
		     .kinds = {EVENT_STALL_BEGIN, EVENT_STALL_END, EVENT_RESIDENT},
		     .on_event = on_event},
	.second_observer = second_observer,
	.report = report,
	.release = release,
};
