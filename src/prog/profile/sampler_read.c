/* Reads the rings, in time order, into the aggregator. */
#include <poll.h>
#include <stdio.h>
#include <string.h>

#include "base/file.h"
#include "prog/profile/sampler_state.h"

enum { DRAIN_MS = 20, MAX_ADDRESSES = 128 };

/* The records, as perf_event_open(2) lays them out for the events of sampler_open.c. */
union record {
	struct perf_event_header header;
	struct {
		struct perf_event_header header;
		uint64_t id, address;
		uint32_t pid, tid;
		uint64_t time_ns, depth, chain[];
	} sample;
	struct {
		struct perf_event_header header;
		uint32_t pid, tid;
		char name[];
	} comm;
	struct {
		struct perf_event_header header;
		uint32_t pid, parent_pid;
	} fork;
	struct {
		struct perf_event_header header;
		uint64_t id, count;
	} lost;
	struct {
		struct perf_event_header header;
		uint64_t address;
		uint32_t size_bytes;
		uint16_t type, flags;
		char name[];
	} symbol;
	struct {
		struct perf_event_header header;
		uint16_t type, flags;
		uint32_t id;
	} program;
};

struct timed_record {
	uint64_t time_ns;
	size_t order;
	union record *record;
};

struct reading {
	struct sampler *sampler;
	const struct session *session;
	struct aggregator *aggregator;
	VEC(struct timed_record) records;
	size_t time_from_end; /* where a record that is not a sample has its time, in words */
};

static void keep(void *context, const struct perf_event_header *header)
{
	struct reading *reading = context;
	const uint64_t *end = (const uint64_t *)header + header->size / sizeof(uint64_t);
	union record *record = mem_copy(header, header->size);
	uint64_t time_ns = header->type == PERF_RECORD_SAMPLE ? record->sample.time_ns
							      : *(end - reading->time_from_end);
	size_t order = reading->records.count;

	vec_push(&reading->records,
		 (struct timed_record){.time_ns = time_ns, .order = order, .record = record});
}

static char *comm_of(struct sampler *sampler, uint32_t pid)
{
	char *comm = map_ensure(&sampler->comms, pid, COMM_BYTES);
	char path[32];

	if (*comm)
		return comm;
	snprintf(path, sizeof(path), "/proc/%u/comm", pid);
	if (!file_read_line(path, comm, COMM_BYTES))
		snprintf(comm, COMM_BYTES, "%s", pid ? "[exited]" : "[idle]");
	return comm;
}

static void take_sample(struct reading *reading, const union record *record)
{
	uintptr_t event = (uintptr_t)map_get(&reading->sampler->events, record->sample.id);
	uint64_t addresses[MAX_ADDRESSES];
	struct kernel_sample sample = {.time_ns = record->sample.time_ns,
				       .event = event - 1,
				       .pid = record->sample.pid,
				       .comm = comm_of(reading->sampler, record->sample.pid),
				       .addresses = addresses};

	if (!event || sample.time_ns < reading->session->start_ns ||
	    sample.time_ns > reading->session->end_ns)
		return;
	if ((record->header.misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL) {
		/* A precise event's address is exact, while its chain begins after the skid. */
		addresses[sample.depth++] = record->sample.address;
		for (size_t i = 0, seen = 0;
		     i < record->sample.depth && sample.depth < MAX_ADDRESSES; i++)
			if (record->sample.chain[i] < (uint64_t)PERF_CONTEXT_MAX && seen++)
				addresses[sample.depth++] = record->sample.chain[i];
	}
	aggregator_add_sample(reading->aggregator, &sample);
}

static void set_comm(struct sampler *sampler, uint32_t pid, const char *name)
{
	snprintf(map_ensure(&sampler->comms, pid, COMM_BYTES), COMM_BYTES, "%s", name);
}

static void take(struct reading *reading, const union record *record, uint64_t time_ns)
{
	struct sampler *sampler = reading->sampler;
	uint32_t type = record->header.type;

	if (type == PERF_RECORD_SAMPLE)
		take_sample(reading, record);
	else if (type == PERF_RECORD_COMM && record->comm.pid == record->comm.tid)
		set_comm(sampler, record->comm.pid, record->comm.name);
	else if (type == PERF_RECORD_FORK && record->fork.pid != record->fork.parent_pid)
		set_comm(sampler, record->fork.pid, comm_of(sampler, record->fork.parent_pid));
	else if (type == PERF_RECORD_LOST)
		sampler->lost += record->lost.count;
	else if (type == PERF_RECORD_THROTTLE)
		sampler->was_throttled = true;
	else if (type == PERF_RECORD_KSYMBOL &&
		 !(record->symbol.flags & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER))
		code_map_add_symbol(aggregator_map(reading->aggregator), time_ns,
				    record->symbol.address, record->symbol.size_bytes,
				    record->symbol.name);
	else if (type == PERF_RECORD_BPF_EVENT && record->program.type == PERF_BPF_EVENT_PROG_LOAD)
		code_map_add_program(aggregator_map(reading->aggregator), time_ns,
				     record->program.id);
}

static int compare_times(const void *left_record, const void *right_record)
{
	const struct timed_record *left = left_record, *right = right_record;

	return ORDER(left->time_ns, right->time_ns) ?: ORDER(left->order, right->order);
}

/* Notices are read last, so that none is missing for a sample that has been read. */
static void drain(struct reading *reading)
{
	reading->time_from_end = 2;
	vec_for_each(cpu, &reading->sampler->cpus)
		if (cpu->has_samples)
			perf_ring_read(&cpu->samples, keep, reading);
	reading->time_from_end = 1;
	vec_for_each(cpu, &reading->sampler->cpus)
		perf_ring_read(&cpu->notices, keep, reading);
	vec_sort(&reading->records, compare_times);
	vec_for_each(timed, &reading->records) {
		take(reading, timed->record, timed->time_ns);
		free(timed->record);
	}
	reading->records.count = 0;
}

uint64_t sampler_run(struct sampler *sampler, const struct session *session,
		     struct aggregator *aggregator)
{
	struct reading reading = {.sampler = sampler, .session = session, .aggregator = aggregator};
	VEC(struct pollfd) fds = {0};

	vec_push(&fds, (struct pollfd){.fd = session->end_fd, .events = POLLIN});
	vec_for_each(cpu, &sampler->cpus)
		vec_push(&fds, (struct pollfd){.fd = cpu->notices.fd, .events = POLLIN});
	vec_for_each(pid, &session->pids)
		comm_of(sampler, *pid);
	while (!fds.items[0].revents) {
		poll(fds.items, fds.count, DRAIN_MS);
		drain(&reading);
	}
	vec_free(&fds);
	vec_free(&reading.records);
	return sampler->lost;
}

void sampler_add_warnings(const struct sampler *sampler, struct strings *warnings)
{
	if (sampler->was_throttled)
		strings_add(warnings, "the kernel throttled the sampling: lower -F");
	if (sampler->lacks_controller)
		strings_add(
			warnings,
			"the cgroup lacks the perf_event controller, so the samples are of the processes that it had at the start, and of their children");
}
