#include "view/timeline.h"

#include "base/varint.h"
#include "model/marks.h"

struct timeline_state {
	const struct query *query;
	struct timeline *timeline;
};

static struct timeline *timeline_of(void *state)
{
	return ((struct timeline_state *)state)->timeline;
}

struct timeline *timeline_create(struct segments *segments)
{
	struct timeline *timeline = mem_alloc(sizeof(*timeline));

	timeline->set.segments = segments;
	/* These are small, and a flame graph of a range is wrong without them. */
	records_start(&timeline->waits, segments, 2);
	records_start(&timeline->samples, segments, 2);
	records_start(&timeline->requests.all, segments, 1);
	records_start(&timeline->requests.slowest, segments, 1);
	timeline->requests.slowest.segment.is_essential = true;
	return timeline;
}

static void finish_thread(void *row)
{
	struct timeline_thread *thread = row;

	track_finish(thread->spans);
	thread->spans = NULL;
	for (size_t i = 0; thread->marks && i <= MARK_DEPTHS; i++) {
		track_finish(thread->marks->tracks[i]);
		thread->marks->tracks[i] = NULL;
	}
}

static void release_thread(void *row)
{
	finish_thread(row);
	free(((struct timeline_thread *)row)->marks);
}

void timeline_destroy(struct timeline *timeline)
{
	if (!timeline)
		return;
	thread_rows_free(&timeline->threads, release_thread);
	vec_for_each(cpu, &timeline->cpus) {
		track_finish(cpu->slices);
		track_finish(cpu->irqs);
	}
	vec_free(&timeline->cpus);
	timeline_requests_free(&timeline->requests);
	vec_free(&timeline->waits.bytes);
	vec_free(&timeline->samples.bytes);
	for (size_t i = 0; i < HEATS; i++)
		heatmap_free(&timeline->heatmaps[i]);
	vec_free(&timeline->path);
	free(timeline->path_comm);
	command_lines_free(&timeline->commands);
	map_free(&timeline->by_serial, NULL);
	legend_free(&timeline->legend);
	vec_free(&timeline->set.totals);
	vec_free(&timeline->set.place_of_kind);
	free(timeline);
}

static int start(void *state, struct error *err)
{
	struct timeline_state *self = state;

	self->timeline = *(struct timeline *const *)self->query->settings;
	self->timeline->model = self->query->model;
	self->timeline->origin_ns = model_info(self->query->model)->start_ns;
	self->timeline->window_start_ns = model_start_ns(self->query->model);
	return 0;
}

struct timeline_thread *timeline_add_thread(struct timeline *timeline, const struct thread *thread,
					    uint64_t time_ns)
{
	struct timeline_thread *row = thread_rows_add(&timeline->threads, thread, sizeof(*row));
	const char *mark = model_span_name(timeline->model, thread);

	row->number = timeline->threads.all.count - 1;
	row->kind = legend_kind(
		&timeline->legend,
		(union kind){.state = STATE_THREAD, .syscall = NO_SYSCALL, .subject = row->number});
	row->start_ns = row->end_ns = time_ns - timeline->origin_ns;
	row->syscall = NO_SYSCALL;
	row->spans = track_create(&timeline->set);
	row->spans_id = track_id(row->spans);
	map_put(&timeline->by_serial, thread->serial, row);
	if (mark)
		timeline_open_mark(timeline, row, mark, row->start_ns);
	return row;
}

static uint32_t kind_of(struct timeline *timeline, const struct span *span)
{
	uint8_t reason = span->state == STATE_BLOCKED
				 ? span->reason
				 : span->state == STATE_RUNQUEUE && span->is_throttled;

	return legend_kind(&timeline->legend,
			   (union kind){.state = span->state,
					.reason = reason,
					.syscall = span->syscall,
					.subject = span->state == STATE_IRQ ? span->irq : 0});
}

static void on_span(void *state, const struct span *span)
{
	struct timeline *timeline = timeline_of(state);

	if (!span->thread->is_selected)
		return;
	struct timeline_thread *thread = timeline_thread(timeline, span->thread, span->start_ns);
	bool is_wait = span->state == STATE_BLOCKED || span->state == STATE_RUNQUEUE;

	if (is_wait)
		thread->entered_ns = span->end_ns;
	else if (span->is_entry && span->state == STATE_SYSCALL)
		thread->entered_ns = span->start_ns;
	thread->syscall = span->syscall;
	thread->end_ns = span->end_ns - timeline->origin_ns;
	track_add(thread->spans, kind_of(timeline, span), span->start_ns - timeline->origin_ns,
		  thread->end_ns, span->is_entry || is_wait);
}

static void add_to_cpu(struct timeline *timeline, struct span_track **track, uint32_t kind,
		       uint64_t start_ns, uint64_t end_ns)
{
	if (!*track)
		*track = track_create(&timeline->set);
	track_add(*track, kind, start_ns - timeline->origin_ns, end_ns - timeline->origin_ns,
		  false);
}

static void on_cpu_span(void *state, const struct span *span)
{
	struct timeline *timeline = timeline_of(state);

	if (span->state == STATE_IRQ)
		add_to_cpu(timeline, &vec_slot(&timeline->cpus, span->cpu)->irqs,
			   legend_kind(&timeline->legend, (union kind){.state = STATE_IRQ,
								       .syscall = NO_SYSCALL,
								       .subject = span->irq}),
			   span->start_ns, span->end_ns);
}

static uint32_t kind_of_slice(struct timeline *timeline, const struct slice *slice)
{
	if (slice->thread && slice->thread->is_selected)
		return timeline_thread(timeline, slice->thread, slice->start_ns)->kind;
	if (slice->is_idle)
		return legend_kind(&timeline->legend,
				   (union kind){.state = STATE_IDLE, .syscall = NO_SYSCALL});
	uint32_t party = legend_party(&timeline->legend,
				      &(struct waker){.context = WAKER_THREAD, .who = slice->who},
				      NO_THREAD);

	return legend_kind(
		&timeline->legend,
		(union kind){.state = STATE_OTHER, .syscall = NO_SYSCALL, .subject = party});
}

static void on_slice(void *state, const struct slice *slice)
{
	struct timeline *timeline = timeline_of(state);

	add_to_cpu(timeline, &vec_slot(&timeline->cpus, slice->cpu)->slices,
		   kind_of_slice(timeline, slice), slice->start_ns, slice->end_ns);
}

void timeline_add_heat(struct timeline *timeline, enum heat heat, uint64_t start_ns,
		       uint64_t end_ns, uint32_t thread)
{
	heatmap_add(&timeline->heatmaps[heat], start_ns - timeline->window_start_ns,
		    end_ns - timeline->window_start_ns, thread);
}

static void on_call(void *state, const struct call *call)
{
	struct timeline *timeline = timeline_of(state);

	if (!call->thread->is_selected)
		return;
	struct timeline_thread *thread = timeline_thread(timeline, call->thread, call->start_ns);

	timeline_add_heat(timeline, HEAT_SYSCALLS, call->start_ns, call->end_ns, thread->number);
	if (call->has_result)
		track_note(thread->spans, NOTE_CALL, zigzag(call->result),
			   call->role >= ROLE_FIRST_FD && call->fd_kind ? call->fd + UINT64_C(1)
									: 0);
}

static void add_blocked(struct timeline *timeline, const struct timeline_thread *thread,
			const struct wait *wait)
{
	timeline_add_heat(timeline, HEAT_BLOCKED, wait->start_ns, wait->ready_ns, thread->number);
	if (!wait->stacks.kernel)
		return;
	uint64_t values[] = {thread->number, legend_stacks(&timeline->legend, wait->stacks)};

	records_add(&timeline->waits, wait->start_ns - timeline->origin_ns,
		    wait->ready_ns - timeline->origin_ns, values, ARRAY_COUNT(values));
}

static void add_queued(struct timeline *timeline, const struct timeline_thread *thread,
		       const struct wait *wait)
{
	const struct timeline_thread *waker = map_get(&timeline->by_serial, wait->waker.who.serial);

	timeline_add_heat(timeline, HEAT_RUNQUEUE, wait->ready_ns, wait->end_ns, thread->number);
	if (wait->waker.context != WAKER_UNKNOWN)
		track_note(thread->spans, NOTE_WAIT,
			   legend_party(&timeline->legend, &wait->waker,
					waker ? (int32_t)waker->number : NO_THREAD),
			   wait->end_ns - wait->ready_ns);
}

static void on_wait(void *state, const struct wait *wait)
{
	struct timeline *timeline = timeline_of(state);

	if (!wait->thread->is_selected)
		return;
	struct timeline_thread *thread = timeline_thread(timeline, wait->thread, wait->start_ns);

	if (wait->was_blocked && wait->ready_ns > wait->start_ns)
		add_blocked(timeline, thread, wait);
	if (wait->was_queued)
		add_queued(timeline, thread, wait);
}

static void on_sample(void *state, const struct sample *sample)
{
	struct timeline *timeline = timeline_of(state);
	uint64_t time_ns = sample->time_ns - timeline->origin_ns;

	if (!sample->thread->is_selected)
		return;
	uint64_t values[] = {timeline_thread(timeline, sample->thread, sample->time_ns)->number,
			     legend_stacks(&timeline->legend, sample->stacks), sample->period_ns};

	records_add(&timeline->samples, time_ns, time_ns, values, ARRAY_COUNT(values));
}

static void on_thread_end(void *state, const struct thread *thread)
{
	struct timeline *timeline = timeline_of(state);
	struct timeline_thread *row = map_get(&timeline->by_serial, thread->serial);

	if (!row)
		return;
	row->command = command_lines_of(&timeline->commands, timeline->model, thread->process);
	timeline_close_marks(timeline, row, 0, row->end_ns);
	finish_thread(row);
	thread_rows_end(&timeline->threads, thread);
}

static void on_event(void *state, const struct event *event, const struct thread *thread)
{
	if (event->kind == EVENT_EXEC_ARGS)
		command_lines_add(&timeline_of(state)->commands, event, thread);
	else if (thread && thread->is_selected)
		timeline_on_mark(timeline_of(state), event, thread);
}

static void on_stint(void *state, const struct stint *stint)
{
	if (stint->thread->is_selected)
		timeline_on_stint(timeline_of(state), stint);
}

static void on_request(void *state, const struct request *request)
{
	timeline_on_request(timeline_of(state), request);
}

static void report(void *state, struct result *result)
{
	timeline_report(timeline_of(state), result);
}

const struct analysis timeline_analysis = {
	.name = "view",
	.state_bytes = sizeof(struct timeline_state),
	.start = start,
	.observer = {.sees_all_threads = true,
		     .on_span = on_span,
		     .on_cpu_span = on_cpu_span,
		     .on_call = on_call,
		     .on_wait_end = on_wait,
		     .on_slice = on_slice,
		     .on_sample = on_sample,
		     .on_stint = on_stint,
		     .on_request = on_request,
		     .on_thread_end = on_thread_end,
		     .kinds = {EVENT_MARK, EVENT_EXEC_ARGS},
		     .on_event = on_event},
	.report = report,
};
