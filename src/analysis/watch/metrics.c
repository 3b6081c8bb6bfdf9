#include <string.h>

#include "analysis/watch/metrics_state.h"
#include "base/text.h"
#include "model/request.h"
#include "trace/syscalls.h"

enum { MAX_DISKS = 64 };

static void on_span(void *state, const struct span *span)
{
	uint64_t *counts = group_of(state, span->thread)->counts;
	uint64_t duration_ns = span->end_ns - span->start_ns;

	counts[COUNT_STATE_NS + span->state] += duration_ns;
	if (span->state == STATE_BLOCKED)
		counts[COUNT_BLOCKED_NS + span->reason] += duration_ns;
	else if (span->state == STATE_RUNQUEUE && span->is_throttled)
		counts[COUNT_THROTTLED_NS] += duration_ns;
	else if (span->state == STATE_SYSCALL)
		counts[COUNT_SYSCALLS] += span->is_entry;
}

static void on_any_slice(void *state, const struct slice *slice)
{
	if (slice->is_idle)
		*vec_slot(&((struct metrics *)state)->last_idle, slice->cpu) =
			(struct idle_time){.start_ns = slice->start_ns, .end_ns = slice->end_ns};
}

/* Waiting for an idle CPU to wake up is no contention. A wait's throttled part is its last. */
static void on_wait_end(void *state, const struct wait *wait)
{
	if (!wait->was_queued)
		return;
	struct metrics *self = state;
	const struct idle_time *idle = vec_slot(&self->last_idle, wait->cpu);
	uint64_t from_ns = max_u64(idle->start_ns, wait->ready_ns);
	uint64_t to_ns = min_u64(idle->end_ns, wait->end_ns - wait->throttled_ns);

	group_of(self, wait->thread)->counts[COUNT_CONTENDED_NS] +=
		wait_queued_ns(wait) - (max_u64(from_ns, to_ns) - from_ns);
}

static void on_wait(void *state, const struct wait *wait)
{
	struct metrics *self = state;

	if (wait->was_blocked && wait->ready_ns > wait->start_ns)
		hist_add(&self->waits[wait->reason], wait->ready_ns - wait->start_ns);
	if (wait->was_queued)
		hist_add(&group_of(self, wait->thread)->timings[TIMING_RUNQUEUE],
			 wait->end_ns - wait->ready_ns);
}

static void on_slice(void *state, const struct slice *slice)
{
	struct group *group = group_of(state, slice->thread);

	hist_add(&group->timings[TIMING_SLICE], slice->end_ns - slice->start_ns);
	if (slice->has_switched)
		group->counts[slice->is_voluntary ? COUNT_VOLUNTARY : COUNT_INVOLUNTARY]++;
}

static void on_steal(void *state, const struct steal *steal)
{
	group_of(state, steal->thread)->counts[COUNT_STOLEN_NS] += steal->stolen_ns;
}

static void on_call(void *state, const struct call *call)
{
	struct metrics *self = state;
	struct call_timing **timing = &self->calls_by_id[call->syscall];

	if (!*timing) {
		const char *name =
			syscall_name(model_info(self->model)->architecture, call->syscall);

		name = name ? name : REST_NAME;
		*timing = dict_ensure(&self->calls, name, strlen(name), sizeof(**timing))->value;
	}
	hist_add(&(*timing)->latency, call->end_ns - call->start_ns);
	(*timing)->errors += call->is_error;
}

static void on_fault(void *state, const struct fault *fault)
{
	group_of(state, fault->thread)
		->counts[fault->flags & FAULT_MAJOR ? COUNT_MAJOR_FAULTS : COUNT_MINOR_FAULTS]++;
}

static void on_exec(void *state, const struct event *event, const struct thread *thread)
{
	if (thread)
		group_of(state, thread)->counts[COUNT_EXECS]++;
}

/* An endpoint's labels leave the pod out, so that its series go on through a rollout. */
static struct call_timing *timing_of(struct metrics *self, struct group *group,
				     const struct endpoint *endpoint)
{
	static const char rest_key[] = "\0\0" REST_NAME "\0" REST_NAME;
	struct call_timing *timing = map_get(&group->endpoints, endpoint->index);

	if (timing)
		return timing;
	char *service = text_escape(endpoint->service->name);
	char *name = text_escape(endpoint->name);
	const char *labels[] = {group->labels.pod_namespace ?: "", group->labels.container ?: "",
				service, name};
	struct bytes key = {0};

	for (size_t i = 0; i < ARRAY_COUNT(labels); i++)
		bytes_add(&key, labels[i], strlen(labels[i]) + 1);
	if (self->endpoints.entries.count >= self->settings.max_endpoints &&
	    !dict_find(&self->endpoints, key.items, key.count)) {
		key.count = 0;
		bytes_add(&key, rest_key, sizeof(rest_key));
	}
	timing = dict_ensure(&self->endpoints, key.items, key.count, sizeof(*timing))->value;
	map_put(&group->endpoints, endpoint->index, timing);
	vec_free(&key);
	free(service);
	free(name);
	return timing;
}

/* Its group is that of the main thread of its process. */
static void on_request(void *state, const struct request *request)
{
	if (request->is_cut || request->is_overlapped)
		return;
	struct group *group = group_of_owner(state, &(struct who){.pid = request->pid});
	struct call_timing *timing = timing_of(state, group, request->endpoint);

	hist_add_many(&group->timings[TIMING_REQUEST], request_latency_ns(request),
		      request->weight);
	hist_add_many(&timing->latency, request_latency_ns(request), request->weight);
	timing->errors += request->is_error ? request->weight : 0;
	timing->followed++;
}

static void on_transfer(void *state, const struct socket_transfer *transfer)
{
	group_of(state, transfer->call->thread)
		->counts[transfer->is_write ? COUNT_SENT_BYTES : COUNT_RECEIVED_BYTES] +=
		transfer->size_bytes;
}

static void on_connection(void *state, const struct socket *socket)
{
	hist_add(&group_of_owner(state, &socket->owner)->timings[TIMING_CONNECTION],
		 socket->closed_ns - socket->opened_ns);
}

static void on_retransmit(void *state, const struct retransmit *retransmit)
{
	group_of_owner(state, &retransmit->owner)->counts[COUNT_RETRANSMITS] +=
		retransmit->segments;
}

static void on_block_request(void *state, const struct block_request *request)
{
	struct metrics *self = state;
	const char *name = request->disk;

	if (self->disks.entries.count >= MAX_DISKS && !dict_find(&self->disks, name, strlen(name)))
		name = REST_NAME;
	struct disk_timing *disk =
		dict_ensure(&self->disks, name, strlen(name), sizeof(*disk))->value;

	hist_add(&disk->latencies[min_u64(request->operation, BLOCK_WRITE + 1)],
		 request->end_ns - request->start_ns);
}

static void on_uring_request(void *state, const struct uring_request *request)
{
	hist_add(&((struct metrics *)state)->uring, request->end_ns - request->start_ns);
}

static void on_thread_end(void *state, const struct thread *thread)
{
	struct metrics *self = state;

	group_leave(self, vec_slot(&self->members, thread->index));
}

static int start(void *state, struct error *err)
{
	struct metrics *self = state;

	self->model = self->query->model;
	self->settings = *(const struct metrics_settings *)self->query->settings;
	self->rest = group_named(self, REST_NAME);
	return 0;
}

/* Following requests costs time, so it is done only if they are collected. */
static const struct observer *machine_observer(const struct query *query)
{
	static const struct observer with = {
		.sees_all_threads = true, .on_slice = on_any_slice, .on_request = on_request};
	static const struct observer without = {.sees_all_threads = true, .on_slice = on_any_slice};

	return model_info(query->model)->groups & EVENTS_SOCKETS ? &with : &without;
}

static void on_event(void *state, const struct event *event, const struct thread *thread)
{
	struct metrics *self = state;

	if (event->kind == EVENT_EXEC) {
		on_exec(self, event, thread);
	} else if (event->time_ns >= self->expired_ns + NS_PER_S) {
		self->expired_ns = event->time_ns;
		groups_update(self);
	}
}

static void release_call(void *value)
{
	hist_free(&((struct call_timing *)value)->latency);
}

static void release_disk(void *value)
{
	struct disk_timing *disk = value;

	for (size_t i = 0; i < ARRAY_COUNT(disk->latencies); i++)
		hist_free(&disk->latencies[i]);
}

static void release(void *state)
{
	struct metrics *metrics = state;

	groups_free(metrics);
	vec_free(&metrics->last_idle);
	for (int reason = 0; reason < REASONS; reason++)
		hist_free(&metrics->waits[reason]);
	hist_free(&metrics->uring);
	dict_free(&metrics->calls, release_call);
	dict_free(&metrics->endpoints, release_call);
	dict_free(&metrics->disks, release_disk);
}

const struct analysis metrics_analysis = {
	.name = "serve",
	.settings_bytes = sizeof(struct metrics_settings),
	.state_bytes = sizeof(struct metrics),
	.start = start,
	.observer = {.on_span = on_span,
		     .on_call = on_call,
		     .on_wait = on_wait,
		     .on_wait_end = on_wait_end,
		     .on_slice = on_slice,
		     .on_steal = on_steal,
		     .on_fault = on_fault,
		     .on_transfer = on_transfer,
		     .on_connection = on_connection,
		     .on_retransmit = on_retransmit,
		     .on_block_request = on_block_request,
		     .on_uring_request = on_uring_request,
		     .on_thread_end = on_thread_end,
		     .kinds = {EVENT_EXEC, EVENT_TICK},
		     .on_event = on_event},
	.second_observer = machine_observer,
	.report = metrics_report,
	.release = release,
};
