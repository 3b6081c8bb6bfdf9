/* The model's loop: each event to the file that applies it, then to trackers and observers. */
#include <string.h>

#include "model/requests/state.h"
#include "model/running.h"
#include "model/socket_table.h"
#include "trace/source.h"

enum { WATCHED_BY_OBSERVER = 1 << MAX_TRACKERS };

static void watch(struct model *model, const uint8_t *kinds, uint16_t watcher)
{
	for (; *kinds; kinds++)
		model->watchers[*kinds] |= watcher;
}

static void follow_requests(struct model *model)
{
	struct listeners *all = &model->observers;

	model->requests = requests_create(model);
	vec_push(all, (struct listener){0});
	memmove(all->items + 1, all->items, (all->count - 1) * sizeof(*all->items));
	all->items[0] = (struct listener){.observer = &requests_observer, .state = model->requests};
	watch(model, requests_observer.kinds, WATCHED_BY_OBSERVER);
}

struct model *model_create(const struct trace_info *info, uint64_t start_ns,
			   const struct thread_filter *filter)
{
	struct model *model = mem_alloc(sizeof(*model));

	model->info = *info;
	model->is_light = info->groups & EVENTS_LIGHT;
	model->start_ns = start_ns;
	model->filter = filter;
	model->cpus = mem_array(info->cpu_count, sizeof(*model->cpus));
	for (size_t cpu = 0; cpu < info->cpu_count; cpu++) {
		model->cpus[cpu].occupant = STATE_UNKNOWN;
		model->cpus[cpu].span =
			(struct span){.cpu = cpu, .state = STATE_UNKNOWN, .syscall = NO_SYSCALL};
	}
	for (unsigned id = 0; id < SYSCALL_IDS; id++)
		model->syscalls[id] = syscall_class_of(info->architecture, id);
	for (const struct tracker *const *tracker = model_trackers; *tracker; tracker++) {
		watch(model, (*tracker)->kinds, 1 << model->tracker_states.count);
		vec_push(&model->tracker_states, mem_alloc((*tracker)->state_bytes));
	}
	model->sockets = model_tracker_state(model, &sockets_tracker);
	if (model_filters_requests(model))
		follow_requests(model);
	return model;
}

void model_destroy(struct model *model)
{
	if (!model)
		return;
	model_dismiss_audience(model);
	requests_destroy(model->requests);
	vec_for_each(slot, &model->slots)
		if (*slot)
			task_end(model, *slot);
	for (size_t i = 0; model_trackers[i]; i++) {
		if (model_trackers[i]->release)
			model_trackers[i]->release(model->tracker_states.items[i]);
		free(model->tracker_states.items[i]);
	}
	vec_free(&model->tracker_states);
	vec_free(&model->observers);
	vec_free(&model->slots);
	vec_free(&model->free_slots);
	map_free(&model->tasks, NULL);
	map_free(&model->processes, NULL);
	map_free(&model->shared_locks, free);
	map_free(&model->names, free);
	map_free(&model->past_names, free);
	stack_pool_free(&model->stacks);
	dict_free(&model->comms_seen, NULL);
	strings_free(&model->endpoints_seen);
	free(model->cpus);
	free(model);
}

void model_observe(struct model *model, const struct observer *observer, void *state)
{
	if ((observer->on_stint || observer->on_request) && !model->requests)
		follow_requests(model);
	vec_push(&model->observers, (struct listener){.observer = observer, .state = state});
	watch(model, observer->kinds, WATCHED_BY_OBSERVER);
}

static bool observes_sockets(const struct observer *observer)
{
	return observer->on_transfer || observer->on_connection || observer->on_arrival ||
	       observer->on_retransmit || observer->on_socket_end;
}

void model_skip_sockets(struct model *model)
{
	size_t index = 0;

	vec_for_each(listener, &model->observers)
		if (observes_sockets(listener->observer))
			return;
	while (model_trackers[index] != &sockets_tracker)
		index++;
	/* A transfer says what its call was. */
	for (const uint8_t *kind = sockets_tracker.kinds; *kind; kind++)
		if (*kind != EVENT_TRANSFER)
			model->watchers[*kind] &= ~(1 << index);
}

static void apply_to_task(struct model *model, struct task *task, const struct event *event)
{
	if (!task)
		return;
	if (event->kind == EVENT_LOCK_BEGIN || event->kind == EVENT_LOCK_END)
		apply_lock(model, task, event);
	else if (event->kind == EVENT_STALL_BEGIN || event->kind == EVENT_STALL_END)
		task->is_reclaiming = event->kind == EVENT_STALL_BEGIN;
	else if (event->kind == EVENT_STEAL)
		apply_steal(model, task, event);
	else if (event->kind == EVENT_SIGNAL)
		apply_signal(model, task, event);
	else
		apply_fault(model, task, event);
}

static void apply_rare(struct model *model, struct cpu *cpu, const struct event *event)
{
	switch (event->kind) {
	case EVENT_THREAD:
		apply_thread(model, event);
		break;
	case EVENT_EXEC:
		apply_exec(model, event);
		break;
	case EVENT_LEAVE:
		if (model_thread(model, event->a))
			task_end(model, map_get(&model->tasks, (uint32_t)event->a));
		break;
	case EVENT_STRANGER:
		if (event_payload(event, struct thread_record))
			cpu->stranger = who_of_record(event->payload);
		break;
	case EVENT_CPU:
		apply_cpu(model, cpu, event);
		break;
	case EVENT_THREAD_STATE:
		apply_thread_state(model, event);
		break;
	case EVENT_ROLL_CALL:
		apply_roll_call(model, event);
		break;
	case EVENT_LOSS_BEGIN:
	case EVENT_LOSS_END:
		apply_loss(model, cpu, event);
		break;
	case EVENT_MISSED:
		model->counts.missed[event->aux < MISS_CAUSES ? event->aux : MISS_NO_MEMORY] +=
			event->a;
		break;
	case EVENT_STACK:
		apply_stack(model, event);
		break;
	case EVENT_PARKED:
		apply_parked(model, event);
		break;
	case EVENT_WORLD_STOPPED:
		apply_world_stopped(model, event);
		break;
	case EVENT_STACKS_SKIPPED:
		apply_skipped_stacks(model, event);
		break;
	case EVENT_DELIVERY:
		apply_delivery(model, event);
		break;
	case EVENT_DETAIL:
		apply_detail(model, event);
		break;
	case EVENT_NAME:
		apply_name(model, event);
		break;
	case EVENT_GAP:
		apply_gap(model, event);
		model->counts.events--;
		break;
	case EVENT_TICK:
		model->counts.events--;
		break;
	}
}

__attribute__((noinline)) static void apply_other(struct model *model, struct cpu *cpu,
						  const struct event *event)
{
	switch (event->kind) {
	case EVENT_SWITCH:
		apply_switch(model, cpu, event);
		break;
	case EVENT_WAKE:
		apply_wake(model, cpu, event);
		if (model->is_light && cpu->task)
			light_see_wake(model, cpu->task);
		break;
	case EVENT_IN_CALL:
	case EVENT_CALL_RESULT:
	case EVENT_MODE:
		if (cpu->task)
			apply_light(model, cpu->task, event);
		break;
	case EVENT_MIGRATE:
		apply_migrate(model, event);
		break;
	case EVENT_FAULT_ENTER:
	case EVENT_FAULT_EXIT:
	case EVENT_SIGNAL:
	case EVENT_LOCK_BEGIN:
	case EVENT_LOCK_END:
	case EVENT_STALL_BEGIN:
	case EVENT_STALL_END:
	case EVENT_STEAL:
		apply_to_task(model, cpu->task, event);
		break;
	default:
		apply_rare(model, cpu, event);
	}
}

static bool lists(const uint8_t *kinds, uint16_t kind)
{
	while (*kinds && *kinds != kind)
		kinds++;
	return *kinds;
}

__attribute__((noinline)) static void show(struct model *model, const struct cpu *cpu,
					   const struct event *event)
{
	const struct thread *thread = cpu->task ? &cpu->task->thread : NULL;
	unsigned watchers = model->watchers[event->kind];

	for (unsigned left = watchers & ~WATCHED_BY_OBSERVER; left; left &= left - 1) {
		int i = __builtin_ctz(left);

		model_trackers[i]->on_event(model, model->tracker_states.items[i], event, thread);
	}
	if (!(watchers & WATCHED_BY_OBSERVER))
		return;
	vec_for_each(listener, &model->audience.on_event)
		if (lists(listener->observer->kinds, event->kind))
			listener->observer->on_event(listener->state, event, thread);
}

/* These are frequent, and only for trackers and observers. */
static bool is_only_watched(const struct event *event)
{
	return event->kind == EVENT_READABLE || event->kind == EVENT_MESSAGE;
}

static void apply_all(struct model *model, const struct event *events, size_t count)
{
	struct cpu *cpus = model->cpus;
	uint32_t cpu_count = model->info.cpu_count;

	model->counts.events += count;
	for (const struct event *event = events; event < events + count; event++) {
		if (event->cpu >= cpu_count)
			continue;
		struct cpu *cpu = &cpus[event->cpu];

		model->now_ns = event->time_ns;
		if (event->kind == EVENT_SYSCALL_ENTER && cpu->task)
			apply_syscall_enter(model, cpu->task, event);
		else if (event->kind == EVENT_SYSCALL_EXIT && cpu->task)
			apply_syscall_exit(model, cpu->task, event);
		else if (event->kind == EVENT_IRQ_ENTER || event->kind == EVENT_IRQ_EXIT)
			apply_irq(model, cpu, event);
		else if (!is_only_watched(event))
			apply_other(model, cpu, event);
		if (model->watchers[event->kind])
			show(model, cpu, event);
	}
}

void model_feed(struct model *model, const struct event *events, size_t count)
{
	size_t early = model->is_open ? 0 : events_until(events, count, model->start_ns);

	apply_all(model, events, early);
	if (early == count)
		return;
	model_open_window(model);
	apply_all(model, events + early, count - early);
}

const struct trace_info *model_info(const struct model *model)
{
	return &model->info;
}

struct syscall_class model_syscall(const struct model *model, int syscall)
{
	return syscall == NO_SYSCALL ? (struct syscall_class){0} : model->syscalls[syscall];
}

uint64_t model_start_ns(const struct model *model)
{
	return model->start_ns;
}

uint64_t model_now_ns(const struct model *model)
{
	return model->now_ns;
}

const struct event_counts *model_counts(const struct model *model)
{
	static const struct event_counts nothing;

	return model->is_open ? &model->counts : &nothing;
}

void *model_tracker_state(const struct model *model, const struct tracker *tracker)
{
	for (size_t i = 0; model_trackers[i]; i++)
		if (model_trackers[i] == tracker)
			return model->tracker_states.items[i];
	return NULL;
}
