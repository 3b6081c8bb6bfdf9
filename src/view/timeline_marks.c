/* The timeline's named spans and instants. */
#include "model/marks.h"
#include "view/timeline.h"

static uint32_t kind_of_mark(struct timeline *timeline, const char *name)
{
	return legend_kind(&timeline->legend, (union kind){{STATE_MARK, 0, NO_SYSCALL,
							    legend_name(&timeline->legend, name)}});
}

static void add_mark(struct timeline *timeline, struct timeline_thread *thread, size_t depth,
		     struct open_mark mark, uint64_t end_ns)
{
	if (!thread->marks[depth]) {
		thread->marks[depth] = track_create(&timeline->set);
		thread->mark_ids[depth] = track_id(thread->marks[depth]);
	}
	track_add(thread->marks[depth], mark.kind, mark.start_ns, end_ns, true);
}

void timeline_open_mark(struct timeline *timeline, struct timeline_thread *thread, const char *name,
			uint64_t time_ns)
{
	if (thread->mark_depth < MARK_DEPTHS)
		thread->open_marks[thread->mark_depth] =
			(struct open_mark){time_ns, kind_of_mark(timeline, name)};
	thread->mark_depth++;
}

void timeline_close_marks(struct timeline *timeline, struct timeline_thread *thread, uint64_t depth,
			  uint64_t time_ns)
{
	while (thread->mark_depth > depth)
		if (--thread->mark_depth < MARK_DEPTHS)
			add_mark(timeline, thread, thread->mark_depth,
				 thread->open_marks[thread->mark_depth], time_ns);
}

void timeline_on_mark(struct timeline *timeline, const struct event *event,
		      const struct thread *thread)
{
	const struct mark_record *mark = event_payload(event, struct mark_record);
	uint64_t time_ns = model_now_ns(timeline->model) - timeline->origin_ns;
	struct timeline_thread *row = map_get(&timeline->by_serial, thread->serial);

	if (!mark || mark->tid || !row)
		return;
	/* An instant lasts a nanosecond, so that it lies inside one cell of each level. */
	if (mark->type == MARK_INSTANT)
		add_mark(timeline, row, MARK_DEPTHS,
			 (struct open_mark){time_ns, kind_of_mark(timeline, mark_name(event))},
			 time_ns + 1);
	else if (mark->type == MARK_SPAN_BEGIN)
		timeline_open_mark(timeline, row, mark_name(event), time_ns);
	else if (mark->type == MARK_SPAN_END && row->mark_depth)
		timeline_close_marks(timeline, row, row->mark_depth - 1, time_ns);
	/* The model knows of spans from before the window, and forgets all at a loss or an exec. */
	const char *innermost = model_span_name(timeline->model, thread);

	if (!innermost)
		timeline_close_marks(timeline, row, 0, time_ns);
	else if (!row->mark_depth)
		timeline_open_mark(timeline, row, innermost, time_ns);
}
