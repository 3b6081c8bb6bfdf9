/* Keeps the ids of different hosts apart. Those of sockets and locks are keyed already. */
#include <stdio.h>
#include <string.h>

#include "bpf/args.h"
#include "hosts/hosts.h"

enum { CGROUP_HOST_SHIFT = 48, IRQ_HOST_SHIFT = 16, REQUEST_HOST_SHIFT = 24 };

#define IN_THREAD(field) offsetof(struct thread_record, field)
#define IN_SOCKET(field) offsetof(struct socket_record, field)
#define END UINT16_MAX

enum { A_LOW = 1, A_HIGH = 2, B_LOW = 4 };

/* Which halves of its fields are the ids of threads or processes. */
static const uint8_t ids_in_fields[EVENT_KINDS] = {
	[EVENT_SWITCH] = A_LOW | A_HIGH, [EVENT_WAKE] = A_LOW | A_HIGH,
	[EVENT_MIGRATE] = A_LOW,	 [EVENT_EXEC] = A_LOW | B_LOW,
	[EVENT_LEAVE] = A_LOW,		 [EVENT_CPU] = A_LOW,
	[EVENT_URING_SUBMIT] = A_HIGH,	 [EVENT_THREAD_STATE] = A_LOW,
	[EVENT_MAPPING] = A_LOW,	 [EVENT_UNMAPPED] = A_LOW,
	[EVENT_STACK] = A_LOW,		 [EVENT_COUNTS] = A_LOW,
	[EVENT_PARKED] = A_LOW,		 [EVENT_RESIDENT] = A_LOW,
	[EVENT_WORLD_STOPPED] = A_LOW,
};

static const uint16_t thread_ids[] = {IN_THREAD(tid), IN_THREAD(pid), IN_THREAD(parent_pid), END};
static const uint16_t holder_ids[] = {offsetof(struct holder, pid), offsetof(struct holder, tid),
				      END};

/* Where its payload has such ids. Every payload that changes is listed. */
static const uint16_t *const ids_in_payload[EVENT_KINDS] = {
	[EVENT_THREAD] = thread_ids,
	[EVENT_STRANGER] = thread_ids,
	[EVENT_THREAD_STATE] = (const uint16_t[]){END},
	[EVENT_EXEC_ARGS] = (const uint16_t[]){offsetof(struct exec_record, parent_pid), END},
	[EVENT_SOCKET] = (const uint16_t[]){IN_SOCKET(owner.pid), IN_SOCKET(owner.tid),
					    IN_SOCKET(peer.pid), IN_SOCKET(peer.tid), END},
	[EVENT_ACCEPT] = holder_ids,
	[EVENT_SOCKET_PEER] = holder_ids,
	[EVENT_SOCKET_USER] = holder_ids,
	[EVENT_RETRANSMIT] = (const uint16_t[]){END},
	[EVENT_BLOCK_ISSUE] = (const uint16_t[]){offsetof(struct block_record, tid), END},
	[EVENT_MARK] = (const uint16_t[]){offsetof(struct mark_record, tid), END},
};

static uint64_t new_id(const struct host *host, uint32_t id)
{
	return id == TID_IDLE || id == TID_OTHER ? id : id + host->number * IDS_PER_HOST;
}

static uint32_t new_irq(const struct host *host, uint32_t irq)
{
	return (irq & ~IRQ_NUMBER_MASK) == IRQ_DEVICE ? irq ^ host->number << IRQ_HOST_SHIFT : irq;
}

static uint64_t new_cgroup(const struct host *host, uint64_t id)
{
	return id ^ (uint64_t)host->number << CGROUP_HOST_SHIFT;
}

/* 0 is no name. */
static uint64_t new_request_name(const struct host *host, uint32_t id)
{
	return id ? id ^ host->number << REQUEST_HOST_SHIFT : 0;
}

static uint64_t new_name_key(const struct host *host, uint64_t key)
{
	if (key >> 56 == NAME_REQUEST)
		return NAME_KEY(NAME_REQUEST, new_request_name(host, key));
	if (key >> 56 == NAME_IRQ)
		return NAME_KEY(NAME_IRQ, new_irq(host, key));
	return key >> 56 == NAME_CGROUP || key >> 56 == NAME_CPU_QUOTA ? new_cgroup(host, key)
								       : key;
}

static void renumber_fields(const struct host *host, struct event *event)
{
	uint8_t ids = ids_in_fields[event->kind];

	if (ids & A_LOW)
		event->a = event->a >> 32 << 32 | new_id(host, event->a);
	if (ids & A_HIGH)
		event->a = (uint32_t)event->a | new_id(host, event->a >> 32) << 32;
	if (ids & B_LOW)
		event->b = new_id(host, event->b);
	if (event->kind == EVENT_WAKE || event->kind == EVENT_MIGRATE)
		event->b += host->first_cpu;
	else if (event->kind == EVENT_IRQ_ENTER)
		event->a = new_irq(host, event->a);
	else if (event->kind == EVENT_MESSAGE)
		event->b = (uint32_t)event->b | new_request_name(host, event->b >> 32) << 32;
	else if (event->kind == EVENT_ROLL_CALL)
		*event = (struct event){.time_ns = event->time_ns,
					.a = host_common_ns(host, event->a),
					.b = host->number + 1,
					.cpu = event->cpu,
					.kind = event->kind};
	else if (event->kind == EVENT_NAME)
		event->a = new_name_key(host, event->a);
}

static void renumber_state(const struct host *host, struct state_record *state)
{
	state->cpu += host->first_cpu;
	for (size_t i = 0; i < ARRAY_COUNT(state->irqs); i++)
		state->irqs[i] = new_irq(host, state->irqs[i]);
}

static void rename_disk(const struct host *host, char *disk)
{
	size_t length = strnlen(disk, DISK_NAME_BYTES - sizeof("@99"));

	if (host->number)
		snprintf(disk + length, DISK_NAME_BYTES - length, "@%u", host->number);
}

static void renumber_payload(const struct host *host, const struct event *event, void *copy)
{
	for (const uint16_t *at = ids_in_payload[event->kind]; *at != END; at++)
		if (*at + sizeof(uint32_t) <= event->payload_bytes)
			*(uint32_t *)((char *)copy + *at) =
				new_id(host, *(uint32_t *)((char *)copy + *at));
	if (event->kind == EVENT_THREAD && event_payload(event, struct thread_record)) {
		struct thread_record *thread = copy;

		thread->cgroup_id = new_cgroup(host, thread->cgroup_id);
	} else if (event->kind == EVENT_THREAD_STATE && event_payload(event, struct state_record)) {
		renumber_state(host, copy);
	} else if (event->kind == EVENT_BLOCK_ISSUE && event_payload(event, struct block_record)) {
		rename_disk(host, ((struct block_record *)copy)->disk);
	} else if ((event->kind == EVENT_SOCKET || event->kind == EVENT_RETRANSMIT) &&
		   event_payload(event, struct socket_ends)) {
		((struct socket_ends *)copy)->network ^= host->number << 20;
	}
}

void host_renumber(const struct host *host, struct event *event, struct bytes *room)
{
	event->cpu += host->first_cpu;
	if (event->kind >= EVENT_KINDS)
		return;
	renumber_fields(host, event);
	if (!ids_in_payload[event->kind])
		return;
	room->count = 0;
	bytes_add(room, event->payload, event->payload_bytes + 1);
	event->payload = room->items;
	renumber_payload(host, event, room->items);
}
