/* Fills a summary from a trace. */
#include <stdio.h>
#include <string.h>

#include "analysis/compare/run_summary.h"
#include "analysis/rows.h"
#include "model/request.h"
#include "trace/syscalls.h"

/* Shorter waits have a stack only by chance. */
#define STACK_MIN_NS NS_PER_MS

struct named_thread {
	char comm[COMM_BYTES];
	struct metric *cpu;
};

struct syscall_metrics {
	struct metric *calls;
	struct metric *cpu;
	bool counts_messages; /* its result is not bytes */
};

struct summariser {
	const struct query *query;
	struct run_summary *summary;
	uint64_t start_ns;
	uint64_t command_end_ns;
	uint64_t command_unknown_ns; /* the end of its last stretch in no known state */
	bool has_command_exited;     /* or begun to: a recording can end before its last switch */
	struct metric *cpu;
	struct metric *calls;
	struct metric *switches;
	struct metric *bytes;
	struct metric *states[THREAD_STATES];
	struct metric *reasons[REASONS];
	struct metric *moved[FD_UNIX + 1][2];
	struct syscall_metrics syscalls[SYSCALL_IDS];
	VEC(struct named_thread) threads; /* by index */
	struct map peer_bytes;		  /* by the socket's serial */
	/* By the address of the model's stack. */
	struct map cpu_stacks;
	struct map wait_stacks[REASONS];
	struct map endpoints; /* struct endpoint_metrics, by the endpoint's index */
};

static uint32_t sections_of(uint32_t groups)
{
	static const uint32_t needs[SECTION_FINDING] = {
		[SECTION_STATE] = EVENTS_SCHED,
		[SECTION_REASON] = EVENTS_REASONS,
		[SECTION_CALLS] = EVENTS_SYSCALLS,
		[SECTION_CALL_CPU] = EVENTS_SYSCALLS,
		[SECTION_BYTES] = EVENTS_SYSCALLS,
		[SECTION_CONNECTIONS] = EVENTS_TCP,
		[SECTION_PEER_BYTES] = EVENTS_SOCKETS | EVENTS_SYSCALLS,
		[SECTION_FUNCTION] = EVENTS_SAMPLES,
		[SECTION_CPU_STACK] = EVENTS_SAMPLES,
		[SECTION_WAIT_STACK] = EVENTS_STACKS,
	};
	uint32_t sections = 0;

	for (size_t i = 0; i < ARRAY_COUNT(needs); i++)
		sections |= needs[i] & ~groups ? 0 : 1U << i;
	return sections;
}

static int start(void *state, struct error *err)
{
	struct summariser *self = state;
	struct run_summary *summary = self->summary =
		*(struct run_summary *const *)self->query->settings;

	self->start_ns = model_start_ns(self->query->model);
	summary->groups = model_info(self->query->model)->groups;
	summary->sections = sections_of(summary->groups);
	self->cpu = run_summary_metric(summary, SECTION_TOTAL, "cpu_ns", VARIABILITY_LOW);
	self->calls = run_summary_metric(summary, SECTION_TOTAL, "syscalls", VARIABILITY_LOW);
	self->switches = run_summary_metric(summary, SECTION_TOTAL, "switches", VARIABILITY_HIGH);
	self->bytes = run_summary_metric(summary, SECTION_TOTAL, "bytes", VARIABILITY_LOW);
	for (int i = 0; i < STATE_UNKNOWN; i++)
		self->states[i] = run_summary_metric(summary, SECTION_STATE, state_names[i],
						     i == STATE_USER ? VARIABILITY_LOW
						     : i == STATE_SYSCALL || i == STATE_BLOCKED
							     ? VARIABILITY_PART
							     : VARIABILITY_HIGH);
	for (int i = 0; i < REASONS; i++)
		self->reasons[i] =
			run_summary_metric(summary, SECTION_REASON, reason_names[i],
					   i == REASON_SLEEP ? VARIABILITY_LOW : VARIABILITY_PART);
	return 0;
}

static const struct syscall_metrics *metrics_of_syscall(struct summariser *self, int id)
{
	struct syscall_metrics *metrics = &self->syscalls[id];

	if (metrics->calls)
		return metrics;
	struct label name = syscall_label(model_info(self->query->model)->architecture, id);
	unsigned traits = model_syscall(self->query->model, id).traits;

	*metrics = (struct syscall_metrics){
		.calls = run_summary_metric(self->summary, SECTION_CALLS, name.text,
					    VARIABILITY_PART),
		.cpu = run_summary_metric(self->summary, SECTION_CALL_CPU, name.text,
					  VARIABILITY_PART),
		.counts_messages = traits & SYSCALL_COUNTS_MESSAGES,
	};
	return metrics;
}

static struct metric *cpu_of_thread(struct summariser *self, const struct thread *thread)
{
	struct named_thread *named = vec_slot(&self->threads, thread->index);

	if (!named->cpu || memcmp(named->comm, thread->comm, COMM_BYTES) != 0) {
		memcpy(named->comm, thread->comm, COMM_BYTES);
		named->cpu =
			run_summary_metric(self->summary, SECTION_THREAD,
					   thread_pool_name(thread->comm).text, VARIABILITY_PART);
	}
	return named->cpu;
}

static void add_span(struct summariser *self, struct metric *metric, const struct span *span)
{
	run_summary_add_time(self->summary, metric, span->start_ns - self->start_ns,
			     span->end_ns - self->start_ns);
}

static void add_at(struct summariser *self, struct metric *metric, uint64_t time_ns,
		   uint64_t amount)
{
	run_summary_add(self->summary, metric, time_ns - self->start_ns, amount);
}

static void on_syscall_span(struct summariser *self, const struct span *span)
{
	const struct syscall_metrics *metrics = metrics_of_syscall(self, span->syscall);

	add_span(self, metrics->cpu, span);
	if (!span->is_entry)
		return;
	add_at(self, metrics->calls, span->start_ns, 1);
	add_at(self, self->calls, span->start_ns, 1);
}

static bool is_command(const struct summariser *self, const struct thread *thread)
{
	return thread->process->pid == model_info(self->query->model)->command_pid;
}

static void on_span(void *state, const struct span *span)
{
	struct summariser *self = state;

	if (span->state == STATE_UNKNOWN) {
		self->summary->unknown_ns += span->end_ns - span->start_ns;
		if (is_command(self, span->thread))
			self->command_unknown_ns = span->end_ns;
		return;
	}
	add_span(self, self->states[span->state], span);
	if (span->state == STATE_BLOCKED)
		add_span(self, self->reasons[span->reason], span);
	if (span->state > STATE_IRQ)
		return;
	add_span(self, self->cpu, span);
	add_span(self, cpu_of_thread(self, span->thread), span);
	if (span->state != STATE_SYSCALL || span->syscall == NO_SYSCALL)
		return;
	on_syscall_span(self, span);
	if (span->is_entry && is_command(self, span->thread) &&
	    model_syscall(self->query->model, span->syscall).traits & SYSCALL_ENDS_PROCESS)
		self->has_command_exited = true;
}

static void on_call(void *state, const struct call *call)
{
	static const char *const kinds[FD_UNIX + 1] = {
		[FD_NONE] = "other",	[FD_FILE] = "file",	[FD_BLOCK] = "block",
		[FD_PIPE] = "pipe",	[FD_DEVICE] = "device", [FD_OTHER] = "other",
		[FD_SOCKET] = "socket", [FD_TCP] = "tcp",	[FD_UDP] = "udp",
		[FD_UNIX] = "unix",
	};
	struct summariser *self = state;
	bool is_write = call->role == ROLE_WRITE;

	if ((!is_write && call->role != ROLE_READ) || !call->has_result || call->result <= 0 ||
	    call->fd_kind > FD_UNIX || metrics_of_syscall(self, call->syscall)->counts_messages)
		return;
	struct metric **moved = &self->moved[call->fd_kind][is_write];

	if (!*moved) {
		struct label name;

		snprintf(name.text, sizeof(name.text), "%s_%s", kinds[call->fd_kind],
			 is_write ? "written" : "read");
		*moved = run_summary_metric(self->summary, SECTION_BYTES, name.text,
					    VARIABILITY_PART);
	}
	add_at(self, *moved, call->end_ns, call->result);
	add_at(self, self->bytes, call->end_ns, call->result);
}

static void on_slice(void *state, const struct slice *slice)
{
	struct summariser *self = state;

	if (slice->has_switched)
		add_at(self, self->switches, slice->end_ns, 1);
}

static struct metric *metric_of_stack(struct summariser *self, struct map *known,
				      enum section section, const char *prefix,
				      const struct stack *stack)
{
	struct metric *metric = map_get(known, (uintptr_t)stack);

	if (!metric) {
		metric = run_summary_stack(self->summary, section, prefix, stack);
		map_put(known, (uintptr_t)stack, metric);
	}
	return metric;
}

/* Kernel time is charged to the user code that asked for it, where there is any. */
static const struct stack *telling_stack(const struct stacks *stacks)
{
	if (!stacks->user)
		return NULL;
	return stacks->user->depth ? stacks->user : stacks->kernel->depth ? stacks->kernel : NULL;
}

static void on_wait(void *state, const struct wait *wait)
{
	struct summariser *self = state;
	const struct stack *stack = telling_stack(&wait->stacks);

	if (!stack || !wait->was_blocked || wait->ready_ns - wait->start_ns < STACK_MIN_NS)
		return;
	run_summary_add_time(self->summary,
			     metric_of_stack(self, &self->wait_stacks[wait->reason],
					     SECTION_WAIT_STACK, reason_names[wait->reason], stack),
			     wait->start_ns - self->start_ns, wait->ready_ns - self->start_ns);
}

static void on_sample(void *state, const struct sample *sample)
{
	struct summariser *self = state;
	const struct stack *stack = telling_stack(&sample->stacks);

	if (!stack)
		return;
	add_at(self, metric_of_stack(self, &self->cpu_stacks, SECTION_CPU_STACK, "", stack),
	       sample->time_ns, sample->period_ns);
	add_at(self,
	       run_summary_metric(self->summary, SECTION_FUNCTION, stack->frames[0].function,
				  VARIABILITY_PART),
	       sample->time_ns, sample->period_ns);
}

/* A client's port is another in each connection, so it is left out. */
static struct metric *metric_of_peer(struct summariser *self, enum section section,
				     const struct socket *socket)
{
	const struct socket_ends *ends = &socket->ends;
	const char *protocol = socket_protocol(socket);
	char *name;

	if (!ends->ip_version)
		name = mem_printf("%s %s", protocol, socket->path ? socket->path : "unnamed");
	else if (!ends->remote_port)
		name = mem_printf("%s unconnected", protocol);
	else if (ends->flags & SOCKET_PASSIVE)
		name = mem_printf("%s from %s to :%u", protocol,
				  address_text(ends, ends->remote).text, ends->local_port);
	else
		name = mem_printf("%s to %s", protocol,
				  endpoint_text(ends, ends->remote, ends->remote_port).text);
	struct metric *metric = run_summary_metric(self->summary, section, name, VARIABILITY_PART);

	free(name);
	return metric;
}

static void on_transfer(void *state, const struct socket_transfer *transfer)
{
	struct summariser *self = state;
	struct metric *metric = map_get(&self->peer_bytes, transfer->socket->serial);

	if (!transfer->size_bytes)
		return;
	if (!metric) {
		metric = metric_of_peer(self, SECTION_PEER_BYTES, transfer->socket);
		map_put(&self->peer_bytes, transfer->socket->serial, metric);
	}
	add_at(self, metric, transfer->call->end_ns, transfer->size_bytes);
}

static void on_socket_end(void *state, const struct socket *socket)
{
	map_remove(&((struct summariser *)state)->peer_bytes, socket->serial);
}

/* A capture also holds the neighbours' connections, which are not the target's doing. */
static void on_connection(void *state, const struct socket *socket)
{
	struct summariser *self = state;

	if (!socket->is_start_cut && socket->owner.serial)
		add_at(self, metric_of_peer(self, SECTION_CONNECTIONS, socket), socket->opened_ns,
		       1);
}

struct endpoint_metrics {
	struct metric *latency;
	struct metric *count;
};

/* Ports differ between runs, so they are no part of the name. */
static void add_to_endpoint(struct summariser *self, const struct request *request)
{
	const struct endpoint *endpoint = request->endpoint;
	struct endpoint_metrics *metrics =
		map_ensure(&self->endpoints, endpoint->index, sizeof(*metrics));

	if (!metrics->latency) {
		char *name = mem_printf("%s %s", endpoint->service->name, endpoint->name);

		metrics->latency =
			run_summary_metric(self->summary, SECTION_ENDPOINT, name, VARIABILITY_HIGH);
		metrics->count = run_summary_metric(self->summary, SECTION_ENDPOINT_COUNT, name,
						    VARIABILITY_PART);
		free(name);
	}
	add_at(self, metrics->latency, request->end_ns,
	       request->weight * request_latency_ns(request));
	add_at(self, metrics->count, request->end_ns, request->weight);
}

static void on_request(void *state, const struct request *request)
{
	struct summariser *self = state;
	struct latencies *latencies =
		request->endpoint->is_marked ? &self->summary->marked : &self->summary->inferred;

	if (!request->is_cut && !endpoint_is_inferred(request->endpoint))
		add_to_endpoint(self, request);
	if (request->is_cut || request->is_nested)
		return;
	latencies->overlapped += request->is_overlapped;
	run_summary_add_request(self->summary, latencies, request->end_ns - self->start_ns,
				request_latency_ns(request), request->weight);
}

static void on_thread_end(void *state, const struct thread *thread)
{
	struct summariser *self = state;
	struct label name = thread_pool_name(thread->comm);

	if (is_command(self, thread))
		self->command_end_ns = model_now_ns(self->query->model);
	if (thread->was_selected)
		++*(uint64_t *)dict_ensure(&self->summary->threads, name.text, strlen(name.text),
					   sizeof(uint64_t))
			   ->value;
}

/* Threads that are still alive end with the window. So does one whose exit was lost. */
static bool shows_whole_command(const struct summariser *self, const struct result *result)
{
	const struct model *model = self->query->model;

	if (self->start_ns != model_info(model)->start_ns || !self->command_end_ns)
		return false;
	return self->has_command_exited || self->command_end_ns < model_now_ns(model) ||
	       (result->lost_events && self->command_unknown_ns == self->command_end_ns &&
		self->command_end_ns < self->query->end_ns);
}

static void report(void *state, struct result *result)
{
	struct summariser *self = state;
	const struct model *model = self->query->model;
	const char *kernel = model_name(model, NAME_FACT, FACT_KERNEL);
	const char *processor = model_name(model, NAME_FACT, FACT_CPU_MODEL);

	if (kernel)
		self->summary->machine =
			mem_printf("Linux %s on %u CPUs (%s)", kernel, model_info(model)->cpu_count,
				   processor ? processor : "of unknown model");
	self->summary->is_whole_command = shows_whole_command(self, result);
	run_summary_close(self->summary, result);
}

static void release(void *state)
{
	struct summariser *self = state;

	map_free(&self->endpoints, free);
	vec_free(&self->threads);
	map_free(&self->peer_bytes, NULL);
	map_free(&self->cpu_stacks, NULL);
	for (int reason = 0; reason < REASONS; reason++)
		map_free(&self->wait_stacks[reason], NULL);
}

const struct analysis run_summary_analysis = {
	.name = "compare",
	.settings_bytes = sizeof(struct run_summary *),
	.state_bytes = sizeof(struct summariser),
	.start = start,
	.observer = {.on_span = on_span,
		     .on_call = on_call,
		     .on_wait = on_wait,
		     .on_slice = on_slice,
		     .on_sample = on_sample,
		     .on_transfer = on_transfer,
		     .on_connection = on_connection,
		     .on_socket_end = on_socket_end,
		     .on_request = on_request,
		     .on_thread_end = on_thread_end},
	.report = report,
	.release = release,
};
