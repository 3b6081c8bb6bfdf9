/* What interrupts a running thread: faults, kernel locks and interrupts. */
#include "model/running.h"

#include <signal.h>

void task_abandon_call(struct model *model, struct task *task, bool is_cut)
{
	if (task->span.syscall == NO_SYSCALL)
		return;
	task_close_span(model, task);
	task->call.is_cut |= is_cut;
	task_close_call(model, task);
}

void task_set_mode(struct model *model, struct task *task, uint64_t wait_word, uint64_t a,
		   uint64_t b)
{
	if (task->is_mode_known)
		return;
	task_close_span(model, task);
	task->is_mode_known = true;
	if (WAIT_SYSCALL(wait_word) != NO_SYSCALL) {
		task_open_call(model, task, WAIT_SYSCALL(wait_word), a, b);
		task->call.is_cut = true;
	}
	if (task->cpu)
		task_settle(task);
}

void task_forget_mode(struct model *model, struct task *task)
{
	task_abandon_call(model, task, true);
	if (task->is_in_fault)
		task_end_fault(model, task, 0);
	task_end_lock(model, &task->locks[0]);
	task_end_lock(model, &task->locks[1]);
	task->is_newborn = task->is_unborn = task->is_reclaiming = false;
	task->early_wake_ns = 0;
	/* Where syscalls are not recorded, all running time counts as user code. */
	task->is_mode_known = !sees_syscalls(model);
}

void task_end_fault(struct model *model, struct task *task, uint32_t flags)
{
	task->is_in_fault = false;
	task->fault.end_ns = model->now_ns;
	task->fault.flags |= flags;
	TELL(model, on_fault, &task->thread, &task->fault)
}

/* A fault that fails has no exit: the signal that it raises ends it. */
void apply_fault(struct model *model, struct task *task, const struct event *event)
{
	if (!task->is_in_fault && event->kind != EVENT_FAULT_ENTER)
		return;
	task_close_span(model, task);
	if (task->is_in_fault)
		task_end_fault(model, task, event->kind == EVENT_FAULT_EXIT ? event->aux : 0);
	if (event->kind == EVENT_FAULT_ENTER) {
		task->fault = (struct fault){.thread = &task->thread,
					     .start_ns = model->now_ns,
					     .address = event->a,
					     .flags = event->aux};
		task->is_in_fault = true;
		task->is_mode_known |= !(event->aux & FAULT_IN_KERNEL);
		task->span.is_entry = !task->cpu->irq_depth;
	}
	task_settle(task);
}

void apply_steal(struct model *model, struct task *task, const struct event *event)
{
	struct steal steal = {
		.thread = &task->thread,
		.end_ns = model->now_ns,
		.stolen_ns = min_u64(event->a, model->now_ns - task->cpu->slice.start_ns),
	};

	TELL(model, on_steal, &task->thread, &steal)
}

void apply_signal(struct model *model, struct task *task, const struct event *event)
{
	/* Go preempts with this signal, which gives even a stripped program away. */
	task->thread.process->is_go |= event->a == SIGURG;
	apply_fault(model, task, event);
}

void task_end_lock(struct model *model, struct lock_wait *lock)
{
	if (!lock->lock_id)
		return;
	lock->end_ns = model->now_ns;
	TELL(model, on_lock, lock->thread, lock)
	lock->lock_id = 0;
}

void apply_lock(struct model *model, struct task *task, const struct event *event)
{
	if (event->kind == EVENT_LOCK_END) {
		for (size_t i = 0; i < ARRAY_COUNT(task->locks); i++)
			if (task->locks[i].lock_id == event->a)
				task_end_lock(model, &task->locks[i]);
		return;
	}
	struct lock_wait *lock = &task->locks[(event->aux & (LOCK_SPIN | LOCK_MUTEX)) == LOCK_SPIN];

	/* A mutex begins twice: when it spins, and when it goes to sleep. */
	if (lock->lock_id != event->a)
		*lock = (struct lock_wait){
			.thread = &task->thread, .start_ns = model->now_ns, .lock_id = event->a};
	lock->flags = event->aux;
	lock->syscall = task->span.syscall;
	lock->is_in_fault = task->is_in_fault;
}

void apply_irq(struct model *model, struct cpu *cpu, const struct event *event)
{
	bool is_entry = event->kind == EVENT_IRQ_ENTER;

	/* The exit of an interrupt that was under way when recording began or resumed. */
	if (!is_entry && !cpu->irq_depth)
		return;
	if (is_entry && cpu->irq_depth < MAX_NESTED_IRQS)
		cpu->irqs[cpu->irq_depth] = (uint32_t)event->a;
	cpu->irq_depth += is_entry ? 1 : -1;
	if (cpu->task) {
		task_close_span(model, cpu->task);
		task_settle(cpu->task);
	} else {
		cpu_close_span(model, cpu);
	}
}
