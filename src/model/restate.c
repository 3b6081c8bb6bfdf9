/* Keyframes: the model's state as events. loss_recovery.c reads them back. */
#include <string.h>

#include "model/machine.h"

#define WITH_PAYLOAD(record) .payload = &(record), .payload_bytes = sizeof(record)

static void restate_cpu(const struct cpu *cpu, struct batch *keyframe)
{
	struct thread_record stranger = {.tid = cpu->stranger.tid, .pid = cpu->stranger.pid};
	uint16_t number = cpu->span.cpu;

	memcpy(stranger.comm, cpu->stranger.comm, COMM_BYTES);
	if (*stranger.comm)
		batch_add(keyframe, &(struct event){.kind = EVENT_STRANGER,
						    .cpu = number,
						    WITH_PAYLOAD(stranger)});
	if (cpu->is_losing)
		batch_add(keyframe, &(struct event){.kind = EVENT_LOSS_BEGIN, .cpu = number});
	if (cpu->task || cpu->occupant == STATE_UNKNOWN)
		return;
	batch_add(keyframe,
		  &(struct event){.kind = EVENT_CPU,
				  .cpu = number,
				  .a = cpu->occupant == STATE_IDLE ? TID_IDLE : TID_OTHER});
	for (size_t depth = 0; depth < min_u64(cpu->irq_depth, MAX_NESTED_IRQS); depth++)
		batch_add(keyframe, &(struct event){.kind = EVENT_IRQ_ENTER,
						    .cpu = number,
						    .a = cpu->irqs[depth]});
}

static struct state_record state_of(const struct task *task)
{
	const struct span *span = &task->span;
	struct state_record state = {
		.cpu = span->cpu,
		.lock_id = task->locks[0].lock_id,
		.lock_flags = task->locks[0].lock_id ? task->locks[0].flags : 0,
		.fault_address = task->is_in_fault ? task->fault.address : 0,
		.fault_flags = task->is_in_fault ? task->fault.flags : 0,
		.is_in_fault = task->is_in_fault,
		.is_newborn = task->is_newborn,
		.is_mode_unknown = !task->is_mode_known,
	};

	if (span->syscall != NO_SYSCALL) {
		state.wait = WAIT_MAKE(span->syscall, task->call.fd_kind);
		state.syscall_a = task->call.fd | (uint64_t)task->call.fd_kind << 32;
		state.syscall_b = task->call.object;
	}
	if (task->cpu) {
		state.flags = SCHED_RUNNING;
		memcpy(state.irqs, task->cpu->irqs,
		       min_u64(task->cpu->irq_depth, MAX_NESTED_IRQS) * sizeof(*state.irqs));
	} else if (span->state == STATE_BLOCKED) {
		state.flags = SCHED_SLEEPS | task->wait.stopped_by;
		/* Where syscalls are not recorded, only the wait knows which it is in. */
		state.wait = state.wait ?: WAIT_MAKE(task->wait.syscall, FD_NONE);
		state.reason_plus_one = span->reason + 1;
	} else {
		state.flags = (span->is_throttled ? SCHED_THROTTLED : 0) |
			      (task->wait.is_preempted ? SCHED_PREEMPTED : 0);
	}
	state.flags |= task->is_reclaiming ? SCHED_RECLAIMING : 0;
	return state;
}

static void restate_task(const struct task *task, struct batch *keyframe)
{
	const struct thread *thread = &task->thread;
	struct nested_thread_record record = {
		.thread = {.tid = thread->tid,
			   .pid = thread->process->pid,
			   .parent_pid = thread->process->parent_pid,
			   .is_kernel = thread->is_kernel,
			   .cgroup_id = thread->cgroup_id},
		.inner_tid = thread->inner_tid,
		.inner_pid = thread->process->inner_pid,
	};
	struct state_record state = state_of(task);

	memcpy(record.thread.comm, thread->comm, COMM_BYTES);
	batch_add(keyframe,
		  &(struct event){.kind = EVENT_THREAD, .a = THREAD_SEEN, WITH_PAYLOAD(record)});
	if (task->cpu || task->span.state != STATE_UNKNOWN)
		batch_add(keyframe, &(struct event){.kind = EVENT_THREAD_STATE,
						    .a = thread->tid,
						    WITH_PAYLOAD(state)});
	task_restate_stacks(task, keyframe);
}

void model_restate(struct model *model, uint64_t time_ns, struct batch *keyframe)
{
	batch_add(keyframe, &(struct event){.kind = EVENT_INFO, WITH_PAYLOAD(model->info)});
	if (model->detail.groups)
		batch_add(keyframe,
			  &(struct event){.kind = EVENT_DETAIL, .a = model->detail.groups});
	map_for_each(name, &model->names)
		batch_add_name(keyframe, time_ns, name->key, name->value);
	for (size_t cpu = 0; cpu < model->info.cpu_count; cpu++)
		restate_cpu(&model->cpus[cpu], keyframe);
	vec_for_each(slot, &model->slots)
		if (*slot)
			restate_task(*slot, keyframe);
	batch_add(keyframe, &(struct event){.kind = EVENT_ROLL_CALL, .a = time_ns});
	for (size_t i = 0; model_trackers[i]; i++)
		if (model_trackers[i]->restate)
			model_trackers[i]->restate(model, model->tracker_states.items[i], keyframe);
	vec_for_each(event, &keyframe->events)
		event->time_ns = time_ns;
}
