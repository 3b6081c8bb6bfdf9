/* Finds the write on another host that a wakeup comes from, by its place in the TCP stream. */
#include <string.h>

#include "hosts/hosts.h"
#include "trace/syscalls.h"

/* An arrival wakes its readers at once, on the same CPU. */
#define MAX_WAKE_DELAY_NS NS_PER_MS

/* Of one socket. The other end may not be traced, or not yet be there. */
enum { MAX_WRITES = 4096, MAX_WRITES_WITHOUT_PEER = 16 };

struct write {
	uint64_t position;
	uint64_t time_ns;
	uint32_t tid;
};

/* Those that may not have arrived, oldest first. */
struct writes {
	VEC(struct write) all;
	size_t arrived;
};

struct delivery {
	struct write write;
	uint64_t time_ns;
	uint64_t socket_id;
	uint32_t owner_pid;
};

struct deliveries {
	struct model *model;
	struct map writes;	 /* by the socket's serial */
	struct delivery *latest; /* by CPU */
	uint8_t roles[SYSCALL_IDS];
	uint64_t loss_ns; /* when a loss last began or ended */
	unsigned losing_cpus;
	uint16_t cpu; /* of the event at hand */
};

static void add_write(struct deliveries *self, const struct socket *socket, struct write write)
{
	struct writes *writes = map_ensure(&self->writes, socket->serial, sizeof(*writes));
	size_t count = writes->all.count;

	if (count >= (socket_peer(self->model, socket) ? MAX_WRITES : MAX_WRITES_WITHOUT_PEER))
		writes->arrived = max_u64(writes->arrived, count / 2);
	if (writes->arrived && writes->arrived >= count / 2) {
		writes->all.count -= writes->arrived;
		memmove(writes->all.items, writes->all.items + writes->arrived,
			writes->all.count * sizeof(write));
		writes->arrived = 0;
	}
	vec_push(&writes->all, write);
}

/* Data can arrive before its write returns, so a write is noted as it begins. */
static void on_entry(void *state, const struct event *event, const struct thread *thread)
{
	struct deliveries *self = state;

	if (!thread || event->a >> 32 != FD_TCP ||
	    self->roles[event->aux % SYSCALL_IDS] != ROLE_WRITE)
		return;
	const struct socket *socket = model_socket(self->model, event->b);

	if (socket)
		add_write(self, socket,
			  (struct write){.position = socket->earlier_tx_bytes + socket->tx_bytes,
					 .time_ns = event->time_ns,
					 .tid = thread->tid});
}

/*
 * After a loss, a connection's count of bytes may lag, and so point to an earlier write than the
 * right one. It is then believed only if it points to the latest, and that came after the loss.
 */
static bool is_certain(const struct deliveries *self, const struct socket *socket,
		       const struct writes *writes, const struct write *write)
{
	if (self->losing_cpus)
		return false;
	return socket->opened_ns >= self->loss_ns ||
	       (write == vec_last(&writes->all) && write->time_ns >= self->loss_ns);
}

static void on_arrival(void *state, const struct arrival *arrival)
{
	struct deliveries *self = state;
	const struct socket *socket = arrival->socket;
	const struct socket *peer = socket_peer(self->model, socket);
	struct writes *writes = peer ? map_get(&self->writes, peer->serial) : NULL;
	uint64_t position = socket->earlier_rx_bytes + socket->rx_bytes - arrival->size_bytes;

	self->latest[self->cpu] = (struct delivery){0};
	if (!writes)
		return;
	const struct write *write = &writes->all.items[writes->arrived];

	for (; write < vec_last(&writes->all) && write[1].position <= position; write++)
		writes->arrived++;
	if (write->position <= position && is_certain(self, socket, writes, write))
		self->latest[self->cpu] = (struct delivery){.write = *write,
							    .time_ns = arrival->time_ns,
							    .socket_id = socket->id,
							    .owner_pid = socket->user.pid};
}

static void free_writes(void *item)
{
	struct writes *writes = item;

	if (writes)
		vec_free(&writes->all);
	free(writes);
}

static void on_socket_end(void *state, const struct socket *socket)
{
	free_writes(map_remove(&((struct deliveries *)state)->writes, socket->serial));
}

struct deliveries *deliveries_create(const struct trace_info *info)
{
	static const struct observer observer = {
		.on_arrival = on_arrival,
		.on_socket_end = on_socket_end,
		.kinds = {EVENT_SYSCALL_ENTER},
		.on_event = on_entry,
	};
	struct deliveries *self = mem_alloc(sizeof(*self));

	self->model = model_create(info, info->start_ns, NULL);
	self->latest = mem_array(info->cpu_count, sizeof(*self->latest));
	syscall_roles(info->architecture, self->roles);
	model_observe(self->model, &observer, self);
	return self;
}

void deliveries_destroy(struct deliveries *self)
{
	model_destroy(self->model);
	map_free(&self->writes, free_writes);
	free(self->latest);
	free(self);
}

static bool is_woken_by(const struct deliveries *self, const struct event *wake,
			const struct delivery *delivery)
{
	const struct thread *thread = model_thread(self->model, (uint32_t)wake->a);
	const struct wait *wait = thread ? model_present_wait(thread) : NULL;

	if (!wait || !delivery->write.tid ||
	    wake->time_ns - delivery->time_ns > MAX_WAKE_DELAY_NS ||
	    thread->tid / IDS_PER_HOST == delivery->write.tid / IDS_PER_HOST)
		return false;
	if (wait->reason != REASON_POLL)
		return wait->object == delivery->socket_id;
	return (wake->aux & WAKER_CONTEXT_MASK) != WAKER_TIMER &&
	       thread->process->pid == delivery->owner_pid;
}

static void follow_losses(struct deliveries *self, const struct event *event)
{
	if (event->kind != EVENT_LOSS_BEGIN && event->kind != EVENT_LOSS_END)
		return;
	self->loss_ns = event->time_ns;
	if (event->kind == EVENT_LOSS_BEGIN)
		self->losing_cpus++;
	else if (self->losing_cpus)
		self->losing_cpus--;
}

void deliveries_follow(struct deliveries *self, const struct event *event, struct batch *out)
{
	struct delivery *delivery = &self->latest[event->cpu];

	if (event->kind == EVENT_WAKE && is_woken_by(self, event, delivery))
		batch_add(out, &(struct event){.time_ns = event->time_ns,
					       .kind = EVENT_DELIVERY,
					       .cpu = event->cpu,
					       .a = (uint32_t)event->a |
						    (uint64_t)delivery->write.tid << 32,
					       .b = event->time_ns - delivery->write.time_ns});
	/* Whatever wakes a thread after these is not the arrival. */
	if (event->kind == EVENT_SWITCH || event->kind == EVENT_SYSCALL_ENTER)
		delivery->write.tid = 0;
	follow_losses(self, event);
	self->cpu = event->cpu;
	model_feed(self->model, event, 1);
}
