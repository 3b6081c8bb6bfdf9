/* Losing track of threads when events are lost, and finding it again. */
#include "model/machine.h"

/* A thread that is not seen on a sound CPU could be doing anything on the other. */
static void forget_absent_threads(struct model *model)
{
	vec_for_each(slot, &model->slots) {
		if (*slot && !(*slot)->cpu) {
			task_end_wait(model, *slot, false);
			task_forget_mode(model, *slot);
		}
	}
}

static void set_losing(struct model *model, struct cpu *cpu, bool is_losing)
{
	model->losing_cpus += is_losing - cpu->is_losing;
	cpu->is_losing = is_losing;
}

void apply_loss(struct model *model, struct cpu *cpu, const struct event *event)
{
	set_losing(model, cpu, event->kind == EVENT_LOSS_BEGIN);
	if (!cpu->is_losing) {
		model->counts.dropped += event->a;
		return;
	}
	cpu_vacate(model, cpu);
	forget_absent_threads(model);
}

void apply_gap(struct model *model, const struct event *event)
{
	model->counts.damaged += event->a;
	for (struct cpu *cpu = model->cpus; cpu < model->cpus + model->info.cpu_count; cpu++) {
		cpu_vacate(model, cpu);
		set_losing(model, cpu, false);
	}
	forget_absent_threads(model);
}

static bool is_on(const struct cpu *cpu, uint32_t tid)
{
	if (tid == TID_IDLE || tid == TID_OTHER)
		return !cpu->task && cpu->occupant == (tid == TID_IDLE ? STATE_IDLE : STATE_OTHER);
	return cpu->task && cpu->task->thread.tid == tid;
}

static void place(struct model *model, struct cpu *cpu, uint32_t tid)
{
	if (is_on(cpu, tid))
		return;
	cpu_vacate(model, cpu);
	cpu_occupy(model, cpu, tid);
}

void task_lose_arrival(struct model *model, struct task *task, const struct cpu *cpu)
{
	uint64_t now_ns = model->now_ns;

	if (task->span.state == STATE_UNKNOWN)
		return;
	model->counts.unpaired++;
	/* It was still waiting at the last switch that was seen on the CPU. */
	model->now_ns = max_u64(task->span.start_ns,
				task->span.state == STATE_RUNQUEUE ? cpu->slice.start_ns : 0);
	task_end_wait(model, task, false);
	model->now_ns = now_ns;
}

void apply_cpu(struct model *model, struct cpu *cpu, const struct event *event)
{
	struct task *task = map_get(&model->tasks, (uint32_t)event->a);
	bool was_missed = event->aux == CPU_MISSED;

	if (event->aux == CPU_UNKNOWN) {
		cpu_vacate(model, cpu);
		return;
	}
	if (was_missed && task && !task->cpu)
		task_lose_arrival(model, task, cpu);
	place(model, cpu, (uint32_t)event->a);
	if (cpu->task && !was_missed)
		task_set_mode(model, cpu->task, event->b, 0, 0);
}

static void restore_mode(struct model *model, struct task *task, const struct state_record *record)
{
	if (task->is_mode_known && sees_syscalls(model))
		return;
	if (!record->is_mode_unknown)
		task_set_mode(model, task, record->wait, record->syscall_a, record->syscall_b);
	if (model->is_light && record->wait && task->span.state == STATE_UNKNOWN &&
	    record->flags & SCHED_SLEEPS)
		light_see_call(model, task, WAIT_SYSCALL(record->wait), record->syscall_a,
			       record->syscall_b);
	task->is_newborn = record->is_newborn;
	task->is_reclaiming = record->flags & SCHED_RECLAIMING;
	task->is_in_fault = record->is_in_fault;
	task->fault = (struct fault){.thread = &task->thread,
				     .start_ns = model->now_ns,
				     .address = record->fault_address,
				     .flags = record->fault_flags};
	task->locks[0] = (struct lock_wait){.thread = &task->thread,
					    .start_ns = model->now_ns,
					    .lock_id = record->lock_id,
					    .flags = record->lock_flags,
					    .syscall = task->span.syscall};
}

static void restore_running(struct model *model, struct task *task,
			    const struct state_record *record)
{
	struct cpu *cpu = &model->cpus[record->cpu];

	place(model, cpu, task->thread.tid);
	task_close_span(model, task);
	for (cpu->irq_depth = 0; cpu->irq_depth < MAX_NESTED_IRQS && record->irqs[cpu->irq_depth];
	     cpu->irq_depth++)
		cpu->irqs[cpu->irq_depth] = record->irqs[cpu->irq_depth];
	if (task->cpu)
		task_settle(task);
}

/* Fills in only what is not known: an event that has overtaken the record is the better witness. */
void apply_thread_state(struct model *model, const struct event *event)
{
	const struct state_record *record = event_payload(event, struct state_record);
	struct task *task = map_get(&model->tasks, (uint32_t)event->a);

	if (!record || !task || task->cpu || record->cpu >= model->info.cpu_count ||
	    (model->losing_cpus && !(record->flags & SCHED_RUNNING)))
		return;
	restore_mode(model, task, record);
	if (record->flags & SCHED_RUNNING) {
		restore_running(model, task, record);
	} else if (task->span.state == STATE_UNKNOWN) {
		bool is_mode_known = task->is_mode_known;

		task->span.cpu = record->cpu;
		task->is_mode_known = true; /* or the wait would take the record's word for it */
		task_begin_wait(model, task, record->flags, record->wait);
		task->is_mode_known = is_mode_known;
		task->wait.is_start_cut = true;
		task->wait.is_preempted = record->flags & SCHED_PREEMPTED;
		if (!task->wait.object) {
			task->wait.fd = (uint32_t)record->syscall_a;
			task->wait.object = record->syscall_b;
		}
		if (record->reason_plus_one && record->reason_plus_one <= REASONS)
			task->wait.reason = task->span.reason = record->reason_plus_one - 1;
	}
}

void apply_roll_call(struct model *model, const struct event *event)
{
	vec_for_each(slot, &model->slots)
		if (*slot && !(*slot)->cpu && (*slot)->span.state == STATE_UNKNOWN &&
		    (*slot)->seen_ns < event->a &&
		    (!event->b || (*slot)->thread.tid / IDS_PER_HOST == event->b - 1))
			task_end(model, *slot);
}
