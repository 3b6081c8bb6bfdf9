/* Go's collector: it stops the world, and makes the goroutines that allocate help it to mark. */
#include "model/machine.h"

void go_see_sample(struct model *model, struct task *task, const struct sample *sample)
{
	if (go_is_assisting(sample->stacks.user))
		model_add_pause(model,
				(struct pause){.thread = &task->thread,
					       .start_ns = sample->time_ns - sample->period_ns,
					       .end_ns = sample->time_ns,
					       .kind = &go_mark_assist,
					       .stack = sample->stacks.user});
}

void apply_world_stopped(struct model *model, const struct event *event)
{
	struct task *main_thread = map_get(&model->tasks, (uint32_t)event->a);

	if (main_thread && model->is_open)
		model_add_pause(model, (struct pause){.thread = &main_thread->thread,
						      .start_ns = model->now_ns -
								  min_u64(event->b, model->now_ns),
						      .end_ns = model->now_ns,
						      .kind = &go_stop_the_world});
}
