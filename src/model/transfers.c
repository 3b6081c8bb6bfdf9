/* Data that moves through sockets: when it arrives, and the calls that read and write it. */
#include <errno.h>

#include "model/socket_table.h"

void apply_arrival(struct model *model, struct live_socket *live, const struct event *event)
{
	struct socket *socket = &live->socket;
	struct arrival arrival = {
		.socket = socket, .time_ns = model->now_ns, .size_bytes = (uint32_t)event->b};
	struct live_socket *first = first_subflow(model->sockets, live);

	if (event->aux & ARRIVAL_LATE && socket->established_ns && !socket->rx_bytes)
		arrival.time_ns = socket->established_ns;
	unread_add(first ? &first->unread : &live->unread,
		   (struct parcel){.time_ns = arrival.time_ns,
				   .amount = max_u64(arrival.size_bytes, 1),
				   .is_first = event->aux & ARRIVAL_FIRST});
	if (socket->ends.flags & SOCKET_FOLLOWED)
		socket->rx_bytes += arrival.size_bytes;
	TELL_OWNED(model, on_arrival, &socket->user, &arrival)
}

/* The call that is about to return moved something other than what its entry and result say. */
void apply_transfer(struct model *model, const struct event *event)
{
	struct task *task = model->cpus[event->cpu].task;

	if (!task || task->span.syscall == NO_SYSCALL)
		return;
	task->call.object = event->a;
	task->call.fd_kind = event->aux >> TRANSFER_KIND_SHIFT;
	task->call.role = event->aux & TRANSFER_WRITE ? ROLE_WRITE : ROLE_READ;
	task->amendment = (struct amendment){.call_ns = task->call.start_ns,
					     .size_bytes = (uint32_t)event->b,
					     .messages = event->b >> 32,
					     .is_peek = event->aux & TRANSFER_PEEK};
}

static void note_read(struct model *model, struct live_socket *live,
		      struct socket_transfer *transfer, uint64_t messages)
{
	const struct call *call = transfer->call;
	uint64_t amount = live->socket.ends.flags & SOCKET_STREAM ? transfer->size_bytes : messages;
	bool has_bytes_left = live->has_bytes_left;

	live->has_bytes_left = false;
	if (call->result == -EAGAIN && !transfer->is_peek)
		unread_drop_before(&live->unread, call->start_ns);
	if (!amount)
		return;
	uint64_t time_ns = has_bytes_left ? unread_leave(&live->unread, live->bytes_left)
					  : unread_take(&live->unread, call->start_ns, amount);

	if (time_ns > model->sockets->doubted_ns && !model->losing_cpus)
		transfer->readable_ns = max_u64(time_ns, model->start_ns);
	if (!(live->socket.ends.flags & SOCKET_FOLLOWED))
		live->socket.rx_bytes += transfer->size_bytes;
}

static void note_user(struct socket *socket, const struct task *task)
{
	uint32_t pid = task->thread.process->pid;

	if (pid != socket->user.pid)
		socket->user = pid == socket->owner.pid ? socket->owner : task_who(task);
}

void task_end_socket_call(struct model *model, struct task *task)
{
	const struct call *call = &task->call;
	struct amendment moved = task->amendment;

	if (call->role != ROLE_READ && call->role != ROLE_WRITE)
		return;
	struct live_socket *live = map_get(&model->sockets->by_id, call->object);
	bool has_worked = call->has_result && call->result >= 0;

	task->amendment.call_ns = 0;
	/* In a light trace the result comes by itself, after any sleep. */
	if (!live || (model->is_light && !call->has_result))
		return;
	if (moved.call_ns != call->start_ns)
		moved = (struct amendment){.size_bytes = has_worked ? call->result : 0,
					   .messages = has_worked};
	struct socket_transfer transfer = {.call = call,
					   .socket = &live->socket,
					   .size_bytes = moved.size_bytes,
					   .is_write = call->role == ROLE_WRITE,
					   .is_peek = moved.is_peek};

	note_user(&live->socket, task);
	if (!transfer.is_write) {
		note_read(model, live, &transfer, moved.messages);
	} else if (transfer.size_bytes) {
		live->socket.tx_bytes += transfer.size_bytes;
		live->socket.written_ns = call->start_ns;
	}
	TELL(model, on_transfer, &task->thread, &transfer)
}

uint64_t socket_readable_ns(const struct socket *socket)
{
	return unread_oldest_ns(&((const struct live_socket *)socket)->unread);
}
