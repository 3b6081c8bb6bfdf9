/* The timeline's named spans and instants. */
#include "model/marks.h"
#include "view/timeline.h"

static uint32_t kind_of_mark(struct timeline *timeline, const char *name)
{
	return legend_kind(&timeline->legend,
			   (union kind){.state = STATE_MARK,
					.syscall = NO_SYSCALL,
					.subject = legend_name(&timeline->legend, name)});
}

static struct thread_marks *marks_of(struct timeline_thread *thread)
{
	if (thread->marks)
		return thread->marks;
	thread->marks = mem_alloc(sizeof(*thread->marks));
	for (size_t i = 0; i <= MARK_DEPTHS; i++)
		thread->marks->track_ids[i] = NO_TRACK;
	return thread->marks;
}

static void add_mark(struct timeline *timeline, struct thread_marks *marks, size_t depth,
		     struct open_mark mark, uint64_t end_ns)
{
	if (!marks->tracks[depth]) {
		marks->tracks[depth] = track_create(&timeline->set);
		marks->track_ids[depth] = track_id(marks->tracks[depth]);
	}
	track_add(marks->tracks[depth], mark.kind, mark.start_ns, end_ns, true);
}

void timeline_open_mark(struct timeline *timeline, struct timeline_thread *thread, const char *name,
			uint64_t time_ns)
{
	struct thread_marks *marks = marks_of(thread);

	if (marks->depth < MARK_DEPTHS)
		marks->open[marks->depth] = (struct open_mark){
			.start_ns = time_ns, .kind = kind_of_mark(timeline, name)};
	marks->depth++;
}

void timeline_close_marks(struct timeline *timeline, struct timeline_thread *thread, uint64_t depth,
			  uint64_t time_ns)
{
	struct thread_marks *marks = thread->marks;

	while (marks && marks->depth > depth)
		if (--marks->depth < MARK_DEPTHS)
			add_mark(timeline, marks, marks->depth, marks->open[marks->depth], time_ns);
}

void timeline_on_mark(struct timeline *timeline, const struct event *event,
		      const struct thread *thread)
{
	const struct mark_record *mark = event_payload(event, struct mark_record);
	uint64_t time_ns = model_now_ns(timeline->model) - timeline->origin_ns;
	struct timeline_thread *row = map_get(&timeline->by_serial, thread->serial);

	if (!mark || mark->tid || !row)
		return;
	struct thread_marks *marks = marks_of(row);

	/* An instant lasts a nanosecond, so that it lies inside one cell of each level. */
	if (mark->type == MARK_INSTANT)
		add_mark(timeline, marks, MARK_DEPTHS,
			 (struct open_mark){.start_ns = time_ns,
					    .kind = kind_of_mark(timeline, mark_name(event))},
			 time_ns + 1);
	else if (mark->type == MARK_SPAN_BEGIN)
		timeline_open_mark(timeline, row, mark_name(event), time_ns);
	else if (mark->type == MARK_SPAN_END && marks->depth)
		timeline_close_marks(timeline, row, marks->depth - 1, time_ns);
	/* The model knows of spans from before the window, and forgets all at a loss or an exec. */
	const char *innermost = model_span_name(timeline->model, thread);

	if (!innermost)
		timeline_close_marks(timeline, row, 0, time_ns);
	else if (!marks->depth)
		timeline_open_mark(timeline, row, innermost, time_ns);
}
