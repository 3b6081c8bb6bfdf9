/* Gives each stack to the wait, the waker or the sample that it belongs to. */
#include "model/machine.h"
#include "trace/stack_event.h"

static struct stacks unpack(struct model *model, const struct stack_record *record,
			    size_t frame_bytes)
{
	size_t kernel_bytes = min_u64(record->kernel_bytes, frame_bytes);

	return (struct stacks){
		.kernel = stack_pool_unpack(&model->stacks, record->frames, kernel_bytes),
		.user = stack_pool_unpack(&model->stacks, record->frames + kernel_bytes,
					  frame_bytes - kernel_bytes),
	};
}

void apply_stack(struct model *model, const struct event *event)
{
	const struct stack_record *record = event_payload(event, struct stack_record);
	struct task *task = map_get(&model->tasks, (uint32_t)event->a);

	if (!record || !task ||
	    (model->keeps_only_sleepers_stacks && record->cause != STACK_ASLEEP))
		return;
	struct stacks stacks = unpack(model, record, event->payload_bytes - sizeof(*record));

	task->thread.process->is_go |= go_is_in_runtime(stacks.user);
	task->thread.is_housekeeping |= v8_is_housekeeping(stacks.user);
	if (record->cause == STACK_SAMPLE) {
		struct sample sample = {.thread = &task->thread,
					.time_ns = model->now_ns,
					.period_ns = record->period_ns,
					.stacks = stacks,
					.cpu = event->cpu,
					.holds_gil = record->python_flags & PYTHON_HOLDS_GIL};

		pauses_see_sample(
			model, task, &sample,
			record->python_flags & PYTHON_COLLECTS_GARBAGE
				? &python_collection
				: v8_collection_in(stacks.user,
						   task->thread.tid != task->thread.process->pid));
		if (task->thread.process->is_go)
			go_see_sample(model, task, &sample);
		TELL(model, on_sample, &task->thread, &sample)
	} else if (record->cause == STACK_FAULT) {
		struct sample sample = {.thread = &task->thread,
					.time_ns = model->now_ns,
					.faults = record->period_ns,
					.stacks = stacks,
					.cpu = event->cpu};

		TELL(model, on_fault_sample, &task->thread, &sample)
	} else if (record->cause == STACK_WAKE) {
		task->waking_stack = stacks.user;
		task->waking_call_ns = model->is_light ? NEXT_CALL : task->call.start_ns;
	} else if (!task->cpu && (record->cause == STACK_WAIT || record->cause == STACK_ASLEEP)) {
		task->wait.stacks = stacks;
	}
}

void apply_skipped_stacks(struct model *model, const struct event *event)
{
	*(event->aux == STACK_SAMPLE ? &model->counts.skipped_samples
				     : &model->counts.skipped_stacks) += event->a;
}

void task_restate_stacks(const struct task *task, struct batch *keyframe)
{
	const struct stacks *stacks = &task->wait.stacks;
	struct bytes payload = {0};

	if (task->span.state != STATE_BLOCKED || !stacks->kernel)
		return;
	bytes_add(&payload, &(struct stack_record){.cause = STACK_ASLEEP},
		  sizeof(struct stack_record));
	for (size_t i = 0; i < stacks->kernel->depth; i++)
		stack_pack_frame(&payload, &stacks->kernel->frames[i]);
	((struct stack_record *)payload.items)->kernel_bytes =
		payload.count - sizeof(struct stack_record);
	for (size_t i = 0; i < stacks->user->depth; i++)
		stack_pack_frame(&payload, &stacks->user->frames[i]);
	batch_add(keyframe, &(struct event){.kind = EVENT_STACK,
					    .a = task->thread.tid,
					    .payload = payload.items,
					    .payload_bytes = payload.count});
	vec_free(&payload);
}
