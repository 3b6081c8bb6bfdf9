/* The metrics' names and help. A test holds docs/serve.md to this list. */
#include <string.h>

#include "analysis/watch/metrics_state.h"

/* A metric of every group. With labels, it takes that many counts from the first. */
struct metric_family {
	struct table_shape shape;
	uint32_t needs;
	enum group_count first;
	const char *const *labels;
	size_t label_count;
};

static const char *const switch_kinds[] = {"voluntary", "involuntary"};
static const char *const fault_kinds[] = {"minor", "major"};
static const char *const directions[] = {"sent", "received"};
static const char *const operations[] = {"read", "write", "other"};

#define GROUP LABEL("group"), LABEL("namespace"), LABEL("pod"), LABEL("container")
#define ENDPOINT LABEL("namespace"), LABEL("container"), LABEL("service"), LABEL("endpoint")

static const struct table_shape time_shape =
	METRIC("hookline_thread_seconds_total", "Time that threads spent in each state.", GROUP,
	       LABEL("state"), VALUE(CELL_NS));

static const struct metric_family counters[] = {
	{METRIC("hookline_blocked_seconds_total", "Time that threads were blocked, by reason.",
		GROUP, LABEL("reason"), VALUE(CELL_NS)),
	 EVENTS_REASONS, COUNT_BLOCKED_NS, reason_names, REASONS},
	{METRIC("hookline_throttled_seconds_total",
		"Run-queue time that a cgroup's CPU quota caused.", GROUP, VALUE(CELL_NS)),
	 EVENTS_SCHED, COUNT_THROTTLED_NS},
	{METRIC("hookline_contended_seconds_total",
		"Run-queue time during which another thread had the CPU.", GROUP, VALUE(CELL_NS)),
	 EVENTS_SCHED, COUNT_CONTENDED_NS},
	{METRIC("hookline_stolen_seconds_total",
		"Time on a CPU for which the hypervisor ran something else.", GROUP,
		VALUE(CELL_NS)),
	 EVENTS_SCHED, COUNT_STOLEN_NS},
	{METRIC("hookline_estimated_kernel_seconds_total",
		"The part of the running time that was in the kernel, by --light's samples.", GROUP,
		VALUE(CELL_NS)),
	 EVENTS_LIGHT, COUNT_STATE_NS + STATE_SYSCALL},
	{METRIC("hookline_context_switches_total", "Times that a thread left its CPU.", GROUP,
		LABEL("kind"), VALUE(CELL_COUNT)),
	 EVENTS_THREADS, COUNT_VOLUNTARY, switch_kinds, 2},
	{METRIC("hookline_threads", "Threads that live now.", GROUP, VALUE(CELL_COUNT)),
	 EVENTS_THREADS, COUNT_THREADS},
	{METRIC("hookline_execs_total", "Programs started.", GROUP, VALUE(CELL_COUNT)),
	 EVENTS_THREADS, COUNT_EXECS},
	{METRIC("hookline_syscalls_total", "Syscalls entered.", GROUP, VALUE(CELL_COUNT)),
	 EVENTS_SYSCALLS, COUNT_SYSCALLS},
	{METRIC("hookline_page_faults_total", "Page faults.", GROUP, LABEL("kind"),
		VALUE(CELL_COUNT)),
	 EVENTS_FAULTS, COUNT_MINOR_FAULTS, fault_kinds, 2},
	{METRIC("hookline_socket_bytes_total", "Bytes that syscalls moved through sockets.", GROUP,
		LABEL("direction"), VALUE(CELL_BYTES)),
	 EVENTS_SOCKETS | EVENTS_SYSCALLS, COUNT_SENT_BYTES, directions, 2},
	{METRIC("hookline_tcp_retransmitted_segments_total", "TCP segments sent again.", GROUP,
		VALUE(CELL_COUNT)),
	 EVENTS_TCP, COUNT_RETRANSMITS},
};

static const struct {
	struct table_shape shape;
	uint32_t needs;
} timings[TIMINGS] = {
	[TIMING_RUNQUEUE] = {METRIC("hookline_runqueue_wait_seconds",
				    "How long runnable threads waited for a CPU.", GROUP,
				    VALUE(CELL_HIST)),
			     EVENTS_SCHED},
	[TIMING_SLICE] = {METRIC("hookline_cpu_slice_seconds", "How long threads stayed on a CPU.",
				 GROUP, VALUE(CELL_HIST)),
			  EVENTS_THREADS},
	[TIMING_REQUEST] = {METRIC("hookline_request_seconds",
				   "How long requests took, from their arrival.", GROUP,
				   VALUE(CELL_HIST)),
			    EVENTS_SOCKETS},
	[TIMING_CONNECTION] = {METRIC("hookline_tcp_connection_seconds",
				      "How long the TCP connections that closed had lasted.", GROUP,
				      VALUE(CELL_HIST)),
			       EVENTS_TCP},
};

static const struct table_shape wait_shape =
	METRIC("hookline_blocked_wait_seconds", "How long each wait of a blocked thread lasted.",
	       LABEL("reason"), VALUE(CELL_HIST));
static const struct table_shape call_shape =
	METRIC("hookline_syscall_seconds", "How long syscalls took, waiting included.",
	       LABEL("syscall"), VALUE(CELL_HIST));
static const struct table_shape error_shape =
	METRIC("hookline_syscall_errors_total", "Syscalls that failed.", LABEL("syscall"),
	       VALUE(CELL_COUNT));
static const struct table_shape endpoint_shape = METRIC(
	"hookline_endpoint_seconds", "How long each endpoint's requests took, from their arrival.",
	ENDPOINT, VALUE(CELL_HIST));
static const struct table_shape endpoint_error_shape =
	METRIC("hookline_endpoint_errors_total", "Requests whose reply said that they failed.",
	       ENDPOINT, VALUE(CELL_COUNT));
static const struct table_shape followed_shape = METRIC(
	"hookline_endpoint_followed_total",
	"Requests that were followed. If --light took a sample, the other figures are estimates.",
	ENDPOINT, VALUE(CELL_COUNT));
static const struct table_shape disk_shape =
	METRIC("hookline_disk_request_seconds", "How long a disk took over each request.",
	       LABEL("disk"), LABEL("operation"), VALUE(CELL_HIST));
static const struct table_shape uring_shape = METRIC(
	"hookline_uring_request_seconds", "How long io_uring requests took.", VALUE(CELL_HIST));
static const struct table_shape event_shape =
	METRIC("hookline_events_total", "Events that hookline has read.", VALUE(CELL_COUNT));
static const struct table_shape loss_shape =
	METRIC("hookline_lost_events_total", "Events that never reached hookline.", LABEL("cause"),
	       VALUE(CELL_COUNT));
static const struct table_shape unpaired_shape =
	METRIC("hookline_unpaired_events_total",
	       "Entries, exits and wakeups without their partner.", VALUE(CELL_COUNT));
static const struct table_shape room_shape =
	METRIC("hookline_free_groups", "How many more groups can have a label of their own.",
	       VALUE(CELL_COUNT));
static const struct table_shape endpoint_room_shape =
	METRIC("hookline_free_endpoints", "How many more endpoints can have labels of their own.",
	       VALUE(CELL_COUNT));

static void put_optional(struct table *table, const char *label)
{
	if (label && *label)
		table_put_text(table, label);
	else
		table_put_null(table);
}

static void put_group(struct table *table, const struct group *group)
{
	table_put_text(table, group->name);
	put_optional(table, group->labels.pod_namespace);
	put_optional(table, group->labels.pod);
	put_optional(table, group->labels.container);
}

static void put_endpoint(struct table *table, const char *key)
{
	const char *container = strchr(key, '\0') + 1;
	const char *service = strchr(container, '\0') + 1;

	put_optional(table, key);
	put_optional(table, container);
	table_put_text(table, service);
	table_put_text(table, strchr(service, '\0') + 1);
}

static bool has(const struct metrics *metrics, uint32_t groups)
{
	return !(groups & ~model_info(metrics->model)->groups);
}

/* Returns NULL for a state that these events cannot show. */
static const char *state_label(const struct metrics *metrics, enum state state)
{
	if (state == STATE_SYSCALL && has(metrics, EVENTS_LIGHT))
		return NULL;
	if (state == STATE_USER && !has(metrics, EVENTS_SYSCALLS))
		return "running";
	if ((state == STATE_FAULT && !has(metrics, EVENTS_FAULTS)) ||
	    (state == STATE_IRQ && !has(metrics, EVENTS_IRQS)))
		return NULL;
	return state_names[state];
}

/* A light recording's running time is exact, and only its parts are estimates. */
static uint64_t state_ns(const struct metrics *metrics, const struct group *group, enum state state)
{
	const uint64_t *ns = &group->counts[COUNT_STATE_NS];

	return ns[state] +
	       (state == STATE_USER && has(metrics, EVENTS_LIGHT) ? ns[STATE_SYSCALL] : 0);
}

static void report_time(const struct metrics *metrics, struct result *result)
{
	struct table *table = result_add_table(result, &time_shape);

	map_for_each(entry, &metrics->groups) {
		const struct group *group = entry->value;

		for (int state = 0; state < THREAD_STATES; state++) {
			if (!state_label(metrics, state))
				continue;
			put_group(table, group);
			table_put_text(table, state_label(metrics, state));
			table_put_int(table, state_ns(metrics, group, state));
		}
	}
}

/* Zeros are there too: Prometheus cannot see the increase with which a series begins. */
static void report_counter(const struct metrics *metrics, const struct metric_family *counter,
			   struct result *result)
{
	struct table *table = result_add_table(result, &counter->shape);

	map_for_each(entry, &metrics->groups) {
		const struct group *group = entry->value;

		for (size_t i = 0; i < max_u64(counter->label_count, 1); i++) {
			put_group(table, group);
			if (counter->labels)
				table_put_text(table, counter->labels[i]);
			table_put_int(table, group->counts[counter->first + i]);
		}
	}
}

static void report_timing(const struct metrics *metrics, enum timing timing, struct result *result)
{
	struct table *table = result_add_table(result, &timings[timing].shape);

	map_for_each(entry, &metrics->groups) {
		const struct group *group = entry->value;

		put_group(table, group);
		table_put_hist(table, &group->timings[timing]);
	}
}

static void report_waits(const struct metrics *metrics, struct result *result)
{
	struct table *table = result_add_table(result, &wait_shape);

	for (int reason = 0; reason < REASONS; reason++) {
		table_put_text(table, reason_names[reason]);
		table_put_hist(table, &metrics->waits[reason]);
	}
}

static void report_calls(const struct metrics *metrics, struct result *result)
{
	struct table *latencies = result_add_table(result, &call_shape);
	struct table *errors = result_add_table(result, &error_shape);

	vec_for_each(entry, &metrics->calls.entries) {
		const struct call_timing *timing = (*entry)->value;

		table_put_text(latencies, (*entry)->key);
		table_put_hist(latencies, &timing->latency);
		table_put_text(errors, (*entry)->key);
		table_put_int(errors, timing->errors);
	}
}

static void report_endpoints(const struct metrics *metrics, struct result *result)
{
	struct table *latencies = result_add_table(result, &endpoint_shape);
	struct table *errors = result_add_table(result, &endpoint_error_shape);
	struct table *followed = result_add_table(result, &followed_shape);

	vec_for_each(entry, &metrics->endpoints.entries) {
		const struct call_timing *timing = (*entry)->value;

		put_endpoint(latencies, (*entry)->key);
		table_put_hist(latencies, &timing->latency);
		put_endpoint(errors, (*entry)->key);
		table_put_int(errors, timing->errors);
		put_endpoint(followed, (*entry)->key);
		table_put_int(followed, timing->followed);
	}
	table_put_int(result_add_table(result, &endpoint_room_shape),
		      metrics->settings.max_endpoints - min_u64(metrics->endpoints.entries.count,
								metrics->settings.max_endpoints));
}

static void report_disks(const struct metrics *metrics, struct result *result)
{
	struct table *table = result_add_table(result, &disk_shape);

	vec_for_each(entry, &metrics->disks.entries) {
		for (size_t i = 0; i < ARRAY_COUNT(operations); i++) {
			table_put_text(table, (*entry)->key);
			table_put_text(table, operations[i]);
			table_put_hist(table,
				       &((struct disk_timing *)(*entry)->value)->latencies[i]);
		}
	}
}

static void report_losses(const struct metrics *metrics, struct result *result)
{
	const struct event_counts *counts = model_counts(metrics->model);
	struct table *table = result_add_table(result, &loss_shape);

	table_put_text(table, "full_ring");
	table_put_int(table, counts->dropped);
	table_put_text(table, "nested_hook");
	table_put_int(table, counts->missed[MISS_NESTED]);
	table_put_text(table, "no_memory");
	table_put_int(table, counts_lost(counts) - counts->dropped - counts->missed[MISS_NESTED]);
	table_put_int(result_add_table(result, &event_shape), counts->events);
	table_put_int(result_add_table(result, &unpaired_shape), counts->unpaired);
	table_put_int(result_add_table(result, &room_shape),
		      metrics->settings.max_groups + 1 - metrics->groups.count);
}

void metrics_report(void *state, struct result *result)
{
	const struct metrics *metrics = state;

	report_time(metrics, result);
	for (size_t i = 0; i < ARRAY_COUNT(counters); i++)
		if (has(metrics, counters[i].needs))
			report_counter(metrics, &counters[i], result);
	for (int timing = 0; timing < TIMINGS; timing++)
		if (has(metrics, timings[timing].needs))
			report_timing(metrics, timing, result);
	if (has(metrics, EVENTS_REASONS))
		report_waits(metrics, result);
	if (has(metrics, EVENTS_SYSCALLS))
		report_calls(metrics, result);
	if (has(metrics, EVENTS_SOCKETS))
		report_endpoints(metrics, result);
	if (has(metrics, EVENTS_BLOCK))
		report_disks(metrics, result);
	if (has(metrics, EVENTS_URING))
		table_put_hist(result_add_table(result, &uring_shape), &metrics->uring);
	report_losses(metrics, result);
}
