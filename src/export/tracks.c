#include "export/tracks.h"

#include <string.h>

#include "base/text.h"
#include "export/names.h"
#include "model/marks.h"
#include "trace/syscalls.h"

enum { MAX_MARK_DEPTH = 32 };

/* What is open on a track: marked spans, then a syscall, then a state. */
struct nesting {
	struct track track; /* zeroed before the thread is first seen */
	char comm[COMM_BYTES];
	uint64_t reached_ns;
	VEC(struct track_block) marks;
	uint64_t deeper_marks;
	struct track_block call;
	struct track_block state;
};

const char *tracks_name(struct tracks *tracks, const char *text)
{
	return export_name(&tracks->names, text);
}

void tracks_start(struct tracks *tracks, const struct track_format *format)
{
	tracks->format = format;
	tracks->out = ((const struct export_target *)tracks->query->settings)->out;
	tracks->origin_ns = model_info(tracks->query->model)->start_ns;
	for (int state = 0; state < THREAD_STATES; state++)
		tracks->state_names[state] =
			tracks_name(tracks, model_state_name(tracks->query->model, state));
	for (int reason = 0; reason < REASONS; reason++) {
		char *name = mem_printf("blocked: %s", reason_names[reason]);

		tracks->reason_names[reason] = tracks_name(tracks, name);
		free(name);
	}
}

void tracks_release(void *state)
{
	struct tracks *tracks = state;

	vec_for_each(nesting, &tracks->threads)
		vec_free(&nesting->marks);
	vec_free(&tracks->threads);
	export_names_free(&tracks->names);
	map_free(&tracks->track_names, NULL);
	map_free(&tracks->process_names, NULL);
}

/* process_comm is NULL if it is not known. */
static void name_track(struct tracks *tracks, struct track track, const char *comm,
		       const char *process_comm)
{
	uint64_t key = (uint64_t)track.pid << 32 | track.tid;
	const char *name = tracks_name(tracks, comm);
	const char *known = map_get(&tracks->process_names, track.pid);
	const char *process = process_comm ? tracks_name(tracks, process_comm) : name;

	if (!known || (process_comm && known != process)) {
		map_put(&tracks->process_names, track.pid, (void *)process);
		tracks->format->name_process(tracks, track.pid, process);
	}
	if (map_get(&tracks->track_names, key) != name) {
		map_put(&tracks->track_names, key, (void *)name);
		tracks->format->name_track(tracks, track, name);
	}
}

static void open_block(struct tracks *tracks, const struct nesting *nesting,
		       struct track_block *block, const char *name, const char *category)
{
	*block = (struct track_block){
		.name = name, .category = category, .start_ns = nesting->reached_ns};
	if (tracks->format->open)
		tracks->format->open(tracks, nesting->track, block);
}

static void close_block(struct tracks *tracks, const struct nesting *nesting,
			struct track_block *block)
{
	if (!block->name)
		return;
	block->end_ns = nesting->reached_ns;
	tracks->format->close(tracks, nesting->track, block);
	block->name = NULL;
}

static void close_down_to(struct tracks *tracks, struct nesting *nesting, size_t mark_depth)
{
	close_block(tracks, nesting, &nesting->state);
	close_block(tracks, nesting, &nesting->call);
	while (nesting->marks.count > mark_depth)
		close_block(tracks, nesting, &nesting->marks.items[--nesting->marks.count]);
}

static void open_mark(struct tracks *tracks, struct nesting *nesting, const char *name)
{
	size_t depth = nesting->marks.count;

	close_down_to(tracks, nesting, depth);
	if (depth < MAX_MARK_DEPTH)
		open_block(tracks, nesting, vec_slot(&nesting->marks, depth),
			   tracks_name(tracks, name), tracks_name(tracks, "mark"));
	else
		nesting->deeper_marks++;
}

static struct nesting *nesting_of(struct tracks *tracks, const struct thread *thread)
{
	struct nesting *nesting = vec_slot(&tracks->threads, thread->index);
	struct track track = {.pid = thread->process->pid, .tid = thread->tid};
	bool has_moved = memcmp(&nesting->track, &track, sizeof(track)) != 0;

	if (has_moved)
		close_down_to(tracks, nesting, 0);
	if (has_moved || memcmp(nesting->comm, thread->comm, COMM_BYTES) != 0) {
		nesting->track = track;
		memcpy(nesting->comm, thread->comm, COMM_BYTES);
		name_track(tracks, track, thread->comm, thread->process->comm);
	}
	return nesting;
}

static const char *call_name(struct tracks *tracks, int16_t id)
{
	enum architecture architecture = model_info(tracks->query->model)->architecture;

	if (id == NO_SYSCALL)
		return NULL;
	if (!tracks->call_names[id])
		tracks->call_names[id] = tracks_name(tracks, syscall_label(architecture, id).text);
	return tracks->call_names[id];
}

/* NULL where the syscall's block says it all, or no block is wanted. */
static const char *state_name(struct tracks *tracks, const struct span *span)
{
	if (span->state == STATE_BLOCKED)
		return tracks->reason_names[span->reason];
	if (span->state == STATE_IRQ)
		return tracks_name(tracks, model_irq_name(tracks->query->model, span->irq).text);
	if (span->state == STATE_RUNQUEUE && span->is_throttled)
		return tracks_name(tracks, "throttled");
	if (span->state <= STATE_SYSCALL && model_is_light(tracks->query->model))
		return span->syscall == NO_SYSCALL && tracks->format->shows_user_code
			       ? tracks->state_names[STATE_USER]
			       : NULL;
	if (span->state == STATE_SYSCALL)
		return span->syscall == NO_SYSCALL ? tracks_name(tracks, "kernel") : NULL;
	if (span->state == STATE_USER && !tracks->format->shows_user_code)
		return NULL;
	return tracks->state_names[span->state];
}

/* The model knows better after a loss, and of a span that began before the window. */
static void follow_marks(struct tracks *tracks, struct nesting *nesting,
			 const struct thread *thread)
{
	const char *name = model_span_name(tracks->query->model, thread);

	if (name && !nesting->marks.count) {
		open_mark(tracks, nesting, name);
	} else if (!name && nesting->marks.count) {
		close_down_to(tracks, nesting, 0);
		nesting->deeper_marks = 0;
	}
}

void tracks_on_span(void *state, const struct span *span)
{
	struct tracks *tracks = state;

	if (!span->thread->is_selected)
		return;
	struct nesting *nesting = nesting_of(tracks, span->thread);
	const char *call = call_name(tracks, span->syscall);
	const char *name = state_name(tracks, span);
	bool is_new_call =
		call != nesting->call.name || (span->is_entry && span->state == STATE_SYSCALL);

	/* It has been out of the selection, under another name. */
	if (nesting->reached_ns != span->start_ns - tracks->origin_ns)
		close_down_to(tracks, nesting, 0);
	nesting->reached_ns = span->start_ns - tracks->origin_ns;
	follow_marks(tracks, nesting, span->thread);
	if (is_new_call)
		close_down_to(tracks, nesting, nesting->marks.count);
	else if (name != nesting->state.name || span->is_entry)
		close_block(tracks, nesting, &nesting->state);
	if (call && !nesting->call.name)
		open_block(tracks, nesting, &nesting->call, call,
			   tracks->state_names[STATE_SYSCALL]);
	if (name && !nesting->state.name)
		open_block(tracks, nesting, &nesting->state, name,
			   tracks->state_names[span->state]);
	nesting->reached_ns = span->end_ns - tracks->origin_ns;
}

void tracks_on_call(void *state, const struct call *call)
{
	struct tracks *tracks = state;
	struct nesting *nesting = vec_slot(&tracks->threads, call->thread->index);

	nesting->call.result = call->result;
	nesting->call.has_result = call->has_result;
}

static void add_stack(struct strings *names, const struct stack *stack)
{
	for (size_t i = 0; stack && i < stack->depth; i++)
		strings_add(names, "%s", stack->frames[i].function);
}

/* Innermost first, or NULL. The caller frees it. */
static char *stack_text(const struct stacks *stacks)
{
	struct strings names = {0};

	if (!stacks->kernel)
		return NULL;
	add_stack(&names, stacks->kernel);
	add_stack(&names, stacks->user);
	char *joined = strings_join(&names, " < ");
	char *text = text_escape(joined);

	free(joined);
	strings_free(&names);
	return text;
}

static void add_wake_instant(struct tracks *tracks, struct track track, const char *verb,
			     const char *other, uint64_t time_ns, uint64_t flow,
			     const struct stacks *arrival)
{
	char name[64];
	char *stack = arrival ? stack_text(arrival) : NULL;

	snprintf(name, sizeof(name), "%s %s", verb, other);
	time_ns -= tracks->origin_ns;
	tracks->format->instant(tracks, track,
				&(struct track_block){.name = tracks_name(tracks, name),
						      .category = tracks_name(tracks, "wakeup"),
						      .start_ns = time_ns,
						      .end_ns = time_ns},
				flow, arrival, stack);
	free(stack);
}

void tracks_on_wait(void *state, const struct wait *wait)
{
	struct tracks *tracks = state;
	const struct who *who = &wait->waker.who;
	struct track waker = {.pid = who->pid, .tid = who->tid};
	uint64_t flow = 0;

	if (!wait->thread->is_selected || !wait->was_queued ||
	    (!wait->was_blocked && wait->waker.context == WAKER_UNKNOWN))
		return;
	if (tracks->format->wake)
		tracks->format->wake(tracks, wait);
	if (who->tid) {
		flow = ++tracks->flows;
		if (!map_get(&tracks->track_names, (uint64_t)waker.pid << 32 | waker.tid))
			name_track(tracks, waker, who->comm, NULL);
		add_wake_instant(tracks, waker, "wakes", wait->thread->comm, wait->ready_ns, flow,
				 NULL);
	}
	add_wake_instant(tracks, nesting_of(tracks, wait->thread)->track, "woken by",
			 *who->comm ? who->comm : waker_names[wait->waker.context], wait->end_ns,
			 flow, &wait->stacks);
}

void tracks_on_slice(void *state, const struct slice *slice)
{
	struct tracks *tracks = state;

	tracks->format->slice(tracks, slice);
}

static void on_request(void *state, const struct request *request)
{
	struct tracks *tracks = state;

	if (request->is_cut || !map_get(&tracks->process_names, request->pid))
		return;
	tracks->format->request(
		tracks, request,
		&(struct track_block){.name = tracks_name(tracks, *request->endpoint->name
									  ? request->endpoint->name
									  : "request"),
				      .category = tracks_name(tracks, "request"),
				      .start_ns = request->start_ns - tracks->origin_ns,
				      .end_ns = request->end_ns - tracks->origin_ns});
}

const struct observer *tracks_request_observer(const struct query *query)
{
	static const struct observer observer = {.on_request = on_request};

	return &observer;
}

void tracks_on_thread_end(void *state, const struct thread *thread)
{
	struct tracks *tracks = state;
	struct nesting *nesting = vec_slot(&tracks->threads, thread->index);

	close_down_to(tracks, nesting, 0);
	vec_free(&nesting->marks);
	*nesting = (struct nesting){0};
	if (tracks->format->thread_end)
		tracks->format->thread_end(tracks, thread);
}

void tracks_on_mark(void *state, const struct event *event, const struct thread *thread)
{
	struct tracks *tracks = state;
	const struct mark_record *mark = event_payload(event, struct mark_record);

	if (!mark || mark->tid || !thread || !thread->is_selected)
		return;
	struct nesting *nesting = nesting_of(tracks, thread);
	uint64_t now_ns = event->time_ns - tracks->origin_ns;

	nesting->reached_ns = now_ns;
	if (mark->type == MARK_SPAN_BEGIN)
		open_mark(tracks, nesting, mark_name(event));
	else if (mark->type == MARK_SPAN_END && nesting->deeper_marks)
		nesting->deeper_marks--;
	else if (mark->type == MARK_SPAN_END && nesting->marks.count)
		close_down_to(tracks, nesting, nesting->marks.count - 1);
	else if (mark->type == MARK_INSTANT)
		tracks->format->instant(
			tracks, nesting->track,
			&(struct track_block){.name = tracks_name(tracks, mark_name(event)),
					      .category = tracks_name(tracks, "mark"),
					      .start_ns = now_ns,
					      .end_ns = now_ns},
			0, false, NULL);
}
