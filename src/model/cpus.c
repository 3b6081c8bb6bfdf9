/* Who is on each CPU: switches and slices. */
#include "model/machine.h"

/* Also works out what the next span is. */
void cpu_close_span(struct model *model, struct cpu *cpu)
{
	struct span *span = &cpu->span;

	span->end_ns = model->now_ns;
	if (!cpu->task && span->end_ns > span->start_ns)
		vec_for_each(listener, &model->audience.on_cpu_span)
			listener->observer->on_cpu_span(listener->state, span);
	span->start_ns = model->now_ns;
	span->state = cpu->irq_depth ? STATE_IRQ : cpu->occupant;
	span->irq = cpu->irq_depth ? cpu->irqs[min_u64(cpu->irq_depth, MAX_NESTED_IRQS) - 1] : 0;
}

void cpu_count_waiters(struct model *model, struct cpu *cpu)
{
	if (model->now_ns <= cpu->waiters_since_ns)
		return;
	cpu->slice.delayed_ns += cpu->waiters * (model->now_ns - cpu->waiters_since_ns);
	cpu->waiters_since_ns = model->now_ns;
}

static void end_slice(struct model *model, struct cpu *cpu)
{
	struct slice *slice = &cpu->slice;

	if (!model->audience.on_slice.count || (!cpu->task && cpu->occupant == STATE_UNKNOWN))
		return;
	cpu_count_waiters(model, cpu);
	slice->end_ns = model->now_ns;
	slice->is_cut |= !slice->has_switched;
	if (cpu->task)
		slice->who = task_who(cpu->task);
	TELL(model, on_slice, slice->thread, slice)
}

void cpu_vacate(struct model *model, struct cpu *cpu)
{
	struct task *task = cpu->task;

	if (task)
		task_close_span(model, task);
	end_slice(model, cpu);
	cpu->occupant = STATE_UNKNOWN;
	cpu->irq_depth = 0;
	cpu_close_span(model, cpu);
	cpu->task = NULL;
	if (task) {
		task->cpu = NULL;
		task->span.state = STATE_UNKNOWN;
	}
}

/* The slice counts as cut unless the caller says otherwise. */
void cpu_occupy(struct model *model, struct cpu *cpu, uint32_t tid)
{
	uint16_t number = cpu->span.cpu;

	cpu->waiters_since_ns = model->now_ns;
	cpu->slice = (struct slice){.start_ns = model->now_ns,
				    .cpu = number,
				    .is_idle = tid == TID_IDLE,
				    .is_cut = true};
	if (tid == TID_IDLE || tid == TID_OTHER) {
		cpu->occupant = tid == TID_IDLE ? STATE_IDLE : STATE_OTHER;
		cpu_close_span(model, cpu);
		return;
	}
	struct task *task = task_ensure(model, tid);

	if (task->cpu) {
		/* It cannot be on two: its leaving the other was missed. */
		model->counts.unpaired++;
		task->span.state = STATE_UNKNOWN;
		cpu_vacate(model, task->cpu);
	}
	task->wait.cpu = number;
	task_end_wait(model, task, true);
	cpu_close_span(model, cpu);
	cpu->task = task;
	cpu->slice.thread = &task->thread;
	cpu->slice.has_migrated = task->has_run && task->last_cpu != number;
	task->cpu = cpu;
	task->has_run = true;
	task->last_cpu = task->span.cpu = number;
	if (model->is_light)
		light_see_arrival(model, task);
	else
		task_settle(task);
}

/* The thread that a switch takes off the CPU, if it is traced. */
static struct task *find_leaving(struct model *model, struct cpu *cpu, const struct event *event)
{
	uint32_t tid = (uint32_t)event->a;

	if (tid == TID_IDLE || tid == TID_OTHER)
		return NULL;
	if (cpu->task && cpu->task->thread.tid == tid)
		return cpu->task;
	struct task *task = map_get(&model->tasks, tid);

	/* If that thread is known to be elsewhere, this is a dead leader whose id an exec took. */
	if (!task || task->cpu || (event->aux & SCHED_DEAD && task->span.state != STATE_UNKNOWN))
		return NULL;
	/* It joined the target while it ran, or its arrival was missed. */
	task_lose_arrival(model, task, cpu);
	return task;
}

void apply_switch(struct model *model, struct cpu *cpu, const struct event *event)
{
	uint32_t prev_tid = (uint32_t)event->a;
	struct task *prev = find_leaving(model, cpu, event);

	if (!cpu->task && prev_tid != TID_IDLE)
		cpu->slice.is_idle = false;
	if (event->aux & SCHED_STRANGER)
		cpu->slice.who = cpu->stranger;
	cpu->slice.has_switched = cpu->task == prev;
	cpu->slice.is_voluntary = event->aux & SCHED_SLEEPS;
	cpu_vacate(model, cpu);
	if (prev && event->aux & SCHED_DEAD) {
		task_abandon_call(model, prev, false);
		task_end(model, prev);
	} else if (prev) {
		prev->span.cpu = event->cpu;
		task_begin_wait(model, prev, event->aux, event->b);
		if (prev->span.is_throttled)
			task_throttle_peers(model, prev);
	}
	cpu_occupy(model, cpu, (uint32_t)(event->a >> 32));
	cpu->slice.is_cut = false;
}
