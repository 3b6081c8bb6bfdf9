/* Who is who: the births, names and ends of threads and processes. */
#include <string.h>

#include "model/machine.h"

static void copy_comm(char *to, const char *from)
{
	size_t length = strnlen(from, COMM_BYTES - 1);

	memcpy(to, from, length);
	memset(to + length, 0, COMM_BYTES - length);
}

static void leave_process(struct model *model, struct task *task)
{
	struct process *process = task->thread.process;

	if (!process || --process->thread_count)
		return;
	if (map_get(&model->processes, process->pid) == process)
		map_remove(&model->processes, process->pid);
	map_free(&((struct live_process *)process)->futexes, free);
	free(process->pauses);
	free(process);
}

static void join_process(struct model *model, struct task *task, uint32_t pid)
{
	if (task->thread.process && task->thread.process->pid == pid)
		return;
	leave_process(model, task);
	struct process *process = map_ensure(&model->processes, pid, sizeof(struct live_process));

	if (!process->thread_count++) {
		process->pid = pid;
		process->serial = ++model->serial;
	}
	task->thread.process = process;
}

static struct task *task_create(struct model *model, uint32_t tid, uint32_t pid)
{
	struct task *task = mem_alloc(sizeof(*task));
	uint32_t index = model->free_slots.count
				 ? model->free_slots.items[--model->free_slots.count]
				 : model->slots.count;

	*vec_slot(&model->slots, index) = task;
	map_put(&model->tasks, tid, task);
	task->thread = (struct thread){.tid = tid, .index = index, .serial = ++model->serial};
	task->span = (struct span){.thread = &task->thread,
				   .start_ns = model->now_ns,
				   .state = STATE_UNKNOWN,
				   .syscall = NO_SYSCALL};
	task->seen_ns = model->now_ns;
	task_forget_mode(model, task);
	join_process(model, task, pid);
	return task;
}

/* A thread whose birth was lost is its own process, without a name, until the next roll call. */
struct task *task_ensure(struct model *model, uint32_t tid)
{
	struct task *task = map_get(&model->tasks, tid);

	if (!task) {
		task = task_create(model, tid, tid);
		task_select(model, task);
	}
	return task;
}

struct task *task_find(const struct model *model, const struct who *who)
{
	struct task *task = map_get(&model->tasks, who->tid);

	return task && task->thread.serial == who->serial ? task : NULL;
}

struct who task_who(const struct task *task)
{
	struct who who = {.serial = task->thread.serial,
			  .tid = task->thread.tid,
			  .pid = task->thread.process->pid};

	memcpy(who.comm, task->thread.comm, COMM_BYTES);
	return who;
}

struct who who_of_record(const struct thread_record *record)
{
	struct who who = {.tid = record->tid, .pid = record->pid};

	copy_comm(who.comm, record->comm);
	return who;
}

void task_end(struct model *model, struct task *task)
{
	struct cpu *cpu = task->cpu;

	if (cpu) {
		cpu_vacate(model, cpu);
		cpu_occupy(model, cpu, TID_OTHER);
	}
	task_end_wait(model, task, false);
	task_forget_mode(model, task);
	for (size_t i = 0; model_trackers[i]; i++)
		if (model_trackers[i]->on_thread_end)
			model_trackers[i]->on_thread_end(model, model->tracker_states.items[i],
							 &task->thread);
	vec_for_each(listener, &model->audience.on_thread_end)
		listener->observer->on_thread_end(listener->state, &task->thread);
	map_remove(&model->tasks, task->thread.tid);
	model->slots.items[task->thread.index] = NULL;
	vec_push(&model->free_slots, task->thread.index);
	leave_process(model, task);
	free(task);
}

static void describe(struct model *model, struct task *task, const struct thread_record *record)
{
	struct thread *thread = &task->thread;

	task_close_span(model, task);
	join_process(model, task, record->pid);
	copy_comm(thread->comm, record->comm);
	hotspot_see_name(task);
	thread->cgroup_id = record->cgroup_id;
	thread->is_kernel = record->is_kernel;
	thread->process->parent_pid = record->parent_pid;
	if (record->tid == record->pid || !*thread->process->comm)
		copy_comm(thread->process->comm, record->comm);
	task->seen_ns = model->now_ns;
	task_select(model, task);
	if (task->cpu)
		task_settle(task);
}

void apply_thread(struct model *model, const struct event *event)
{
	const struct thread_record *record = event_payload(event, struct thread_record);

	if (!record || record->tid == TID_IDLE || record->tid == TID_OTHER)
		return;
	struct task *task = map_get(&model->tasks, record->tid);

	/* A roll call can see a thread before it first runs; else the id is being used again. */
	if (task && event->a == THREAD_BORN &&
	    (task->has_run || task->span.state != STATE_UNKNOWN)) {
		task_end(model, task);
		task = NULL;
	}
	/* The kernel names some of its threads before their birth, which tells the name again. */
	if (!task && event->a == THREAD_CHANGED)
		return;
	if (!task)
		task = task_create(model, record->tid, record->pid);
	describe(model, task, record);
	const struct nested_thread_record *nested =
		event_payload(event, struct nested_thread_record);

	if (nested) {
		task->thread.inner_tid = nested->inner_tid;
		task->thread.process->inner_pid = nested->inner_pid;
	}
	if (event->a == THREAD_BORN && !model->losing_cpus) {
		task->born_ns = model->now_ns;
		task->is_unborn = task->is_mode_known = true;
		task->is_newborn = sees_syscalls(model);
	}
}

/* An exec from a second thread ends the leader, and the caller goes on under the leader's id. */
void apply_exec(struct model *model, const struct event *event)
{
	struct task *task = map_get(&model->tasks, (uint32_t)event->a);
	uint32_t tid = (uint32_t)event->b;
	struct task *leader = map_get(&model->tasks, tid);

	if (!task || leader == task || tid == TID_IDLE || tid == TID_OTHER)
		return;
	if (leader)
		task_end(model, leader);
	task_close_span(model, task);
	map_remove(&model->tasks, task->thread.tid);
	task->thread.tid = tid;
	map_put(&model->tasks, tid, task);
	copy_comm(task->thread.process->comm, task->thread.comm);
	task_select(model, task);
}

const struct thread *model_thread(const struct model *model, uint32_t tid)
{
	return map_get(&model->tasks, tid);
}

const struct thread *model_thread_at(const struct model *model, size_t index)
{
	return index < model->slots.count ? (const struct thread *)model->slots.items[index] : NULL;
}

size_t model_thread_slots(const struct model *model)
{
	return model->slots.count;
}

const struct process *model_process(const struct model *model, uint32_t pid)
{
	return map_get(&model->processes, pid);
}
