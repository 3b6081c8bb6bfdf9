/* Tracks the named spans that each thread is inside. */
#include "model/marks.h"

#include <string.h>

#include "model/machine.h"

/* Deeper spans go by the name of this one. */
enum { MAX_NAMED_DEPTH = 32 };

struct name {
	char text[MARK_NAME_BYTES + 1];
};

struct nest {
	VEC(struct name) names;
	uint64_t unnamed_depth;
};

struct marks {
	VEC(struct nest) nests; /* by the thread's index */
};

extern const struct tracker marks_tracker;

static void empty_nest(struct nest *nest)
{
	vec_free(&nest->names);
	nest->unnamed_depth = 0;
}

static void release(void *state)
{
	struct marks *marks = state;

	vec_for_each(nest, &marks->nests)
		empty_nest(nest);
	vec_free(&marks->nests);
}

static void enter(struct nest *nest, const char *text)
{
	struct name name = {0};

	memcpy(name.text, text, strnlen(text, MARK_NAME_BYTES));
	if (nest->names.count < MAX_NAMED_DEPTH)
		vec_push(&nest->names, name);
	else
		nest->unnamed_depth++;
}

/* An end without a beginning is of a span that began before the recording. */
static void leave(struct nest *nest)
{
	if (nest->unnamed_depth)
		nest->unnamed_depth--;
	else if (nest->names.count)
		nest->names.count--;
}

static void apply_mark(struct model *model, struct marks *marks, const struct event *event,
		       const struct thread *thread)
{
	const struct mark_record *mark = event_payload(event, struct mark_record);

	if (mark && mark->tid)
		thread = model_thread(model, mark->tid);
	if (!mark || !thread)
		return;
	task_close_span(model, model->slots.items[thread->index]);
	if (mark->type == MARK_SPAN_BEGIN && !model->losing_cpus)
		enter(vec_slot(&marks->nests, thread->index), mark_name(event));
	else if (mark->type == MARK_SPAN_END)
		leave(vec_slot(&marks->nests, thread->index));
}

static void on_thread_end(struct model *model, void *state, const struct thread *thread)
{
	struct marks *marks = state;

	if (thread->index < marks->nests.count)
		empty_nest(&marks->nests.items[thread->index]);
}

static void on_event(struct model *model, void *state, const struct event *event,
		     const struct thread *thread)
{
	if (event->kind == EVENT_MARK)
		apply_mark(model, state, event, thread);
	else if (event->kind != EVENT_EXEC)
		release(state); /* any span's end may be among what is lost */
	else if (thread)
		on_thread_end(model, state, thread);
}

static void restate_span(uint32_t tid, const struct name *name, struct batch *keyframe)
{
	struct {
		struct mark_record record;
		struct name name;
	} mark = {.record = {.type = MARK_SPAN_BEGIN, .tid = tid}, .name = *name};

	batch_add(keyframe,
		  &(struct event){.kind = EVENT_MARK,
				  .payload = &mark,
				  .payload_bytes = sizeof(mark.record) + strlen(name->text)});
}

static void restate(struct model *model, void *state, struct batch *keyframe)
{
	const struct marks *marks = state;

	for (size_t index = 0; index < marks->nests.count; index++)
		vec_for_each(name, &marks->nests.items[index].names)
			restate_span(model_thread_at(model, index)->tid, name, keyframe);
}

const struct tracker marks_tracker = {
	.state_bytes = sizeof(struct marks),
	.kinds = {EVENT_MARK, EVENT_EXEC, EVENT_LOSS_BEGIN, EVENT_GAP},
	.on_event = on_event,
	.on_thread_end = on_thread_end,
	.restate = restate,
	.release = release,
};

const char *model_span_name(const struct model *model, const struct thread *thread)
{
	const struct marks *marks = model_tracker_state(model, &marks_tracker);

	if (thread->index >= marks->nests.count || !marks->nests.items[thread->index].names.count)
		return NULL;
	return vec_last(&marks->nests.items[thread->index].names)->text;
}
