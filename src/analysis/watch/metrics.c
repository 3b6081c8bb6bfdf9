#include <string.h>

#include "analysis/rows.h"
#include "analysis/watch/metrics_state.h"
#include "base/text.h"
#include "model/request.h"
#include "trace/syscalls.h"

#define REST_NAME "[other]"

enum { MAX_NAME_BYTES = 256, MAX_DISKS = 64 };

/* Names are escaped first, so that two groups can never be shown as one label. */
static struct group *group_named(struct metrics *self, const char *raw_name)
{
	size_t length = strlen(raw_name);
	/* A cgroup's path tells most at its end. */
	char *name = text_escape(raw_name + length - min_u64(length, MAX_NAME_BYTES));
	uint64_t key = hash_bytes(name, strlen(name));
	struct group *group = map_get(&self->groups, key);

	if (!group && self->groups.count <= self->settings.max_groups) {
		group = map_ensure(&self->groups, key, sizeof(*group));
		group->name = mem_string(name);
	}
	if (!group || strcmp(group->name, name) != 0)
		group = self->rest;
	group->used_ns = model_now_ns(self->model);
	free(name);
	return group;
}

static struct group *choose_group(struct metrics *self, const struct thread *thread)
{
	if (thread->is_kernel)
		return group_named(self, "[kernel]");
	if (self->settings.grouping == GROUP_BY_PROCESS)
		return group_named(self, thread->process->comm);
	if (self->settings.grouping == GROUP_BY_THREAD)
		return group_named(self, thread_pool_name(thread->comm).text);
	const char *path = model_name(self->model, NAME_CGROUP, thread->cgroup_id);

	return path ? group_named(self, path) : self->rest;
}

static void leave_group(struct metrics *self, struct membership *member)
{
	if (!member->group)
		return;
	member->group->counts[COUNT_THREADS]--;
	member->group->used_ns = model_now_ns(self->model);
	member->group = NULL;
}

static struct group *group_of(struct metrics *self, const struct thread *thread)
{
	struct membership *member = vec_slot(&self->members, thread->index);
	uint64_t key[2] = {thread->cgroup_id};

	if (self->settings.grouping != GROUP_BY_CGROUP)
		memcpy(key,
		       self->settings.grouping == GROUP_BY_THREAD ? thread->comm
								  : thread->process->comm,
		       sizeof(key));
	if (member->group && memcmp(key, member->key, sizeof(key)) == 0)
		return member->group;
	leave_group(self, member);
	*member = (struct membership){choose_group(self, thread), {key[0], key[1]}};
	member->group->counts[COUNT_THREADS]++;
	return member->group;
}

/* A connection can outlive the thread that made it, and its process too. */
static struct group *group_of_owner(struct metrics *self, const struct who *who)
{
	const struct thread *thread = model_thread(self->model, who->tid);

	if (!thread || thread->process->pid != who->pid)
		thread = self->settings.grouping == GROUP_BY_THREAD && *who->comm
				 ? NULL
				 : model_thread(self->model, who->pid);
	if (thread)
		return group_of(self, thread);
	if (self->settings.grouping == GROUP_BY_CGROUP || !*who->comm)
		return self->rest;
	return group_named(self, self->settings.grouping == GROUP_BY_THREAD
					 ? thread_pool_name(who->comm).text
					 : who->comm);
}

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

static struct call_timing *timing_of(struct metrics *self, const struct endpoint *endpoint)
{
	struct call_timing **slot = vec_slot(&self->endpoints_by_index, endpoint->index);

	if (*slot)
		return *slot;
	char *service = text_escape(endpoint->service->name);
	char *name = text_escape(endpoint->name);
	struct bytes key = {0};

	bytes_add(&key, service, strlen(service) + 1);
	bytes_add(&key, name, strlen(name));
	if (self->endpoints.entries.count >= self->settings.max_endpoints &&
	    !dict_find(&self->endpoints, key.items, key.count)) {
		key.count = 0;
		bytes_add(&key, REST_NAME "\0" REST_NAME, 2 * strlen(REST_NAME) + 1);
	}
	*slot = dict_ensure(&self->endpoints, key.items, key.count, sizeof(**slot))->value;
	vec_free(&key);
	free(service);
	free(name);
	return *slot;
}

/* Its group is that of the main thread of its process. */
static void on_request(void *state, const struct request *request)
{
	if (request->is_cut || request->is_overlapped)
		return;
	struct call_timing *timing = timing_of(state, request->endpoint);

	hist_add_many(
		&group_of_owner(state, &(struct who){.pid = request->pid})->timings[TIMING_REQUEST],
		request_latency_ns(request), request->weight);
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

	leave_group(self, vec_slot(&self->members, thread->index));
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
static const struct observer *request_observer(const struct query *query)
{
	static const struct observer with = {.on_request = on_request};
	static const struct observer without;

	return model_info(query->model)->groups & EVENTS_SOCKETS ? &with : &without;
}

static void free_group(void *value)
{
	struct group *group = value;

	for (int timing = 0; timing < TIMINGS; timing++)
		hist_free(&group->timings[timing]);
	free(group->name);
	free(group);
}

/* Forgets the groups that have died out. */
static void expire_groups(struct metrics *metrics)
{
	VEC(uint64_t) keys = {0};

	map_for_each(entry, &metrics->groups) {
		const struct group *group = entry->value;

		if (group != metrics->rest && !group->counts[COUNT_THREADS] &&
		    model_now_ns(metrics->model) >= group->used_ns + metrics->settings.forget_ns)
			vec_push(&keys, entry->key);
	}
	vec_for_each(key, &keys)
		free_group(map_remove(&metrics->groups, *key));
	/* Those that found no room choose again. */
	vec_for_each(member, &metrics->members)
		if (keys.count && member->group == metrics->rest)
			leave_group(metrics, member);
	vec_free(&keys);
}

static void on_event(void *state, const struct event *event, const struct thread *thread)
{
	struct metrics *self = state;

	if (event->kind == EVENT_EXEC) {
		on_exec(self, event, thread);
	} else if (event->time_ns >= self->expired_ns + NS_PER_S) {
		self->expired_ns = event->time_ns;
		expire_groups(self);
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

	map_free(&metrics->groups, free_group);
	vec_free(&metrics->members);
	for (int reason = 0; reason < REASONS; reason++)
		hist_free(&metrics->waits[reason]);
	hist_free(&metrics->uring);
	dict_free(&metrics->calls, release_call);
	dict_free(&metrics->endpoints, release_call);
	vec_free(&metrics->endpoints_by_index);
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
	.second_observer = request_observer,
	.report = metrics_report,
	.release = release,
};
