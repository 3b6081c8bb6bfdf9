/* Go's collector: it stops the world, and makes the goroutines that allocate help it to mark. */
#include <string.h>

#include "model/machine.h"

static bool is_assisting(const struct stack *stack)
{
	static const char assist[] = "runtime.gcAssistAlloc";

	for (size_t i = 0; i < stack->depth; i++)
		if (strncmp(stack->frames[i].function, assist, strlen(assist)) == 0)
			return true;
	return false;
}

void go_see_sample(struct model *model, struct task *task, const struct sample *sample)
{
	if (is_assisting(sample->stacks.user))
		model_add_pause(model,
				(struct pause){.thread = &task->thread,
					       .start_ns = sample->time_ns - sample->period_ns,
					       .end_ns = sample->time_ns,
					       .name = "Go's mark assist",
					       .stack = sample->stacks.user,
					       .is_collection = true,
					       .is_stall = true,
					       .is_assist = true});
}

void apply_world_stopped(struct model *model, const struct event *event)
{
	struct task *main_thread = map_get(&model->tasks, (uint32_t)event->a);

	if (main_thread && model->is_open)
		model_add_pause(model, (struct pause){.thread = &main_thread->thread,
						      .start_ns = model->now_ns -
								  min_u64(event->b, model->now_ns),
						      .end_ns = model->now_ns,
						      .name = "Go's stop-the-world",
						      .is_collection = true});
}
