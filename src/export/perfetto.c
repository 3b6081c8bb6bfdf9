/* Perfetto's protobuf: scheduling as ftrace events, and the rest as track events. */
#include "export/perfetto.pb-c.h"
#include "export/tracks.h"

#define SET(message, field, value) ((message).has_##field = true, (message).field = (value))

enum { SEQUENCE_ID = 1, SEQUENCE_IS_CLEARED = 1, SEQUENCE_NEEDS_STATE = 2 };
enum { TASK_RUNNABLE = 0, TASK_SLEEPING = 1, TASK_DEAD = 16 };
/* Id 0 would be idle, so each CPU has made-up threads for the time that has no known one. */
enum { UNTRACED_TIDS = 1 << 30, UNKNOWN_TIDS = UNTRACED_TIDS + MAX_CPUS };

#define REQUEST_TRACKS (UINT64_C(1) << 63)

struct occupant {
	const char *comm; /* NULL before a CPU's first slice */
	uint32_t tid;
	int state; /* in which it left */
	uint64_t end_ns;
};

struct perfetto {
	struct tracks tracks;
	struct bytes packed;
	struct map name_ids; /* by the name's address */
	struct map category_ids;
	struct map request_tracks;
	VEC(struct occupant) cpus;
	bool has_packets;
};

/* Traces of one packet each add up to a trace of them all. */
static void write_packet(struct perfetto *self, Perfetto__TracePacket *packet)
{
	Perfetto__Trace trace = PERFETTO__TRACE__INIT;

	SET(*packet, trusted_packet_sequence_id, SEQUENCE_ID);
	if (!self->has_packets || packet->track_event)
		SET(*packet, sequence_flags,
		    self->has_packets ? SEQUENCE_NEEDS_STATE : SEQUENCE_IS_CLEARED);
	self->has_packets = true;
	trace.n_packet = 1;
	trace.packet = &packet;
	size_t size_bytes = perfetto__trace__get_packed_size(&trace);

	vec_reserve(&self->packed, size_bytes);
	perfetto__trace__pack(&trace, self->packed.items);
	fwrite_unlocked(self->packed.items, 1, size_bytes, self->tracks.out);
}

/* A process's track is that of its thread 0. */
static uint64_t uuid_of(struct track track)
{
	return (uint64_t)track.pid << 32 | track.tid;
}

static void describe(struct tracks *tracks, Perfetto__TrackDescriptor *track, uint64_t uuid)
{
	Perfetto__TracePacket packet = PERFETTO__TRACE_PACKET__INIT;

	SET(*track, uuid, uuid);
	packet.track_descriptor = track;
	write_packet((struct perfetto *)tracks, &packet);
}

static void name_process(struct tracks *tracks, uint32_t pid, const char *name)
{
	Perfetto__TrackDescriptor track = PERFETTO__TRACK_DESCRIPTOR__INIT;
	Perfetto__ProcessDescriptor process = PERFETTO__PROCESS_DESCRIPTOR__INIT;

	SET(process, pid, pid);
	process.process_name = (char *)name;
	track.process = &process;
	describe(tracks, &track, uuid_of((struct track){.pid = pid}));
}

static void name_track(struct tracks *tracks, struct track ids, const char *name)
{
	Perfetto__TrackDescriptor track = PERFETTO__TRACK_DESCRIPTOR__INIT;
	Perfetto__ThreadDescriptor thread = PERFETTO__THREAD_DESCRIPTOR__INIT;

	SET(thread, pid, ids.pid);
	SET(thread, tid, ids.tid);
	thread.thread_name = (char *)name;
	track.thread = &thread;
	describe(tracks, &track, uuid_of(ids));
}

/* Returns whether the id is new. */
static bool intern(struct map *ids, const char *name, uint64_t *id)
{
	*id = (uintptr_t)map_get(ids, (uintptr_t)name);
	if (*id)
		return false;
	*id = ids->count + 1;
	map_put(ids, (uintptr_t)name, (void *)(uintptr_t)*id);
	return true;
}

/* An end has no block: it takes its name from its beginning. The note may be NULL too. */
static void write_event(struct tracks *tracks, Perfetto__TrackEvent event, uint64_t time_ns,
			const struct track_block *block, Perfetto__DebugAnnotation *note)
{
	struct perfetto *self = (struct perfetto *)tracks;
	Perfetto__TracePacket packet = PERFETTO__TRACE_PACKET__INIT;
	Perfetto__InternedData interned = PERFETTO__INTERNED_DATA__INIT;
	Perfetto__EventName name = PERFETTO__EVENT_NAME__INIT;
	Perfetto__EventCategory category = PERFETTO__EVENT_CATEGORY__INIT;

	interned.event_names = (Perfetto__EventName *[]){&name};
	interned.event_categories = (Perfetto__EventCategory *[]){&category};
	if (block) {
		name.has_iid = category.has_iid = true;
		name.name = (char *)block->name;
		category.name = (char *)block->category;
		interned.n_event_names = intern(&self->name_ids, block->name, &name.iid);
		interned.n_event_categories =
			intern(&self->category_ids, block->category, &category.iid);
		SET(event, name_iid, name.iid);
		event.n_category_iids = 1;
		event.category_iids = &category.iid;
	}
	event.n_debug_annotations = note != NULL;
	event.debug_annotations = &note;
	SET(packet, timestamp, time_ns);
	packet.track_event = &event;
	if (interned.n_event_names || interned.n_event_categories)
		packet.interned_data = &interned;
	write_packet(self, &packet);
}

static Perfetto__TrackEvent event_of(Perfetto__TrackEvent__Type type, uint64_t track)
{
	Perfetto__TrackEvent event = PERFETTO__TRACK_EVENT__INIT;

	SET(event, type, type);
	SET(event, track_uuid, track);
	return event;
}

#define EVENT_OF(type, track) event_of(PERFETTO__TRACK_EVENT__TYPE__TYPE_##type, track)

static void open_block(struct tracks *tracks, struct track track, const struct track_block *block)
{
	write_event(tracks, EVENT_OF(SLICE_BEGIN, uuid_of(track)), block->start_ns, block, NULL);
}

static void close_block(struct tracks *tracks, struct track track, const struct track_block *block)
{
	Perfetto__DebugAnnotation result = PERFETTO__DEBUG_ANNOTATION__INIT;

	result.name = "result";
	SET(result, int_value, block->result);
	write_event(tracks, EVENT_OF(SLICE_END, uuid_of(track)), block->end_ns, NULL,
		    block->has_result ? &result : NULL);
}

static void add_instant(struct tracks *tracks, struct track track, const struct track_block *block,
			uint64_t flow, bool ends_flow, const char *stack)
{
	Perfetto__TrackEvent event = EVENT_OF(INSTANT, uuid_of(track));
	Perfetto__DebugAnnotation note = PERFETTO__DEBUG_ANNOTATION__INIT;

	note.name = "stack";
	note.string_value = (char *)stack;
	event.flow_ids = event.terminating_flow_ids = &flow;
	event.n_flow_ids = flow && !ends_flow;
	event.n_terminating_flow_ids = flow && ends_flow;
	write_event(tracks, event, block->start_ns, block, stack ? &note : NULL);
}

/* Requests with one index never overlap, and Perfetto draws tracks of one name as one. */
static void add_request(struct tracks *tracks, const struct request *request,
			const struct track_block *block)
{
	struct perfetto *self = (struct perfetto *)tracks;
	uint64_t uuid = REQUEST_TRACKS |
			uuid_of((struct track){.pid = request->pid, .tid = request->index});
	Perfetto__TrackDescriptor track = PERFETTO__TRACK_DESCRIPTOR__INIT;
	Perfetto__DebugAnnotation id = PERFETTO__DEBUG_ANNOTATION__INIT;

	if (!map_get(&self->request_tracks, uuid)) {
		map_put(&self->request_tracks, uuid, self);
		track.name = "requests";
		SET(track, parent_uuid, uuid_of((struct track){request->pid}));
		describe(tracks, &track, uuid);
	}
	id.name = "id";
	SET(id, uint_value, request->id);
	write_event(tracks, EVENT_OF(SLICE_BEGIN, uuid), block->start_ns, block, &id);
	write_event(tracks, EVENT_OF(SLICE_END, uuid), block->end_ns, NULL, NULL);
}

static void write_ftrace(struct perfetto *self, uint16_t cpu, uint64_t time_ns, uint32_t tid,
			 Perfetto__FtraceEvent *event)
{
	Perfetto__TracePacket packet = PERFETTO__TRACE_PACKET__INIT;
	Perfetto__FtraceEventBundle bundle = PERFETTO__FTRACE_EVENT_BUNDLE__INIT;

	SET(*event, timestamp, time_ns - self->tracks.origin_ns);
	SET(*event, pid, tid);
	SET(bundle, cpu, cpu);
	bundle.n_event = 1;
	bundle.event = &event;
	packet.ftrace_events = &bundle;
	write_packet(self, &packet);
}

static void switch_to(struct perfetto *self, uint16_t cpu, uint64_t time_ns, struct occupant next)
{
	Perfetto__FtraceEvent event = PERFETTO__FTRACE_EVENT__INIT;
	Perfetto__SchedSwitchFtraceEvent change = PERFETTO__SCHED_SWITCH_FTRACE_EVENT__INIT;
	struct occupant *prev = &self->cpus.items[cpu];

	change.prev_comm = prev->comm ? (char *)prev->comm : "swapper";
	SET(change, prev_pid, prev->tid);
	SET(change, prev_state, prev->state);
	change.next_comm = (char *)next.comm;
	SET(change, next_pid, next.tid);
	event.sched_switch = &change;
	write_ftrace(self, cpu, time_ns, prev->tid, &event);
	*prev = next;
}

static void leave_to_unknown(struct perfetto *self, uint16_t cpu)
{
	switch_to(self, cpu, self->cpus.items[cpu].end_ns,
		  (struct occupant){
			  .comm = "[unknown]", .tid = UNKNOWN_TIDS + cpu, .state = TASK_SLEEPING});
}

static void add_slice(struct tracks *tracks, const struct slice *slice)
{
	struct perfetto *self = (struct perfetto *)tracks;
	const struct occupant *prev = vec_slot(&self->cpus, slice->cpu);
	struct occupant next = {.comm = "[untraced]",
				.tid = UNTRACED_TIDS + slice->cpu,
				.state = TASK_SLEEPING,
				.end_ns = slice->end_ns};

	if (slice->is_idle)
		next = (struct occupant){.comm = "swapper",
					 .tid = TID_IDLE,
					 .state = TASK_RUNNABLE,
					 .end_ns = slice->end_ns};
	else if (slice->who.tid)
		next = (struct occupant){.comm = tracks_name(tracks, slice->who.comm),
					 .tid = slice->who.tid,
					 .state = slice->thread && !slice->is_voluntary
							  ? TASK_RUNNABLE
							  : TASK_SLEEPING,
					 .end_ns = slice->end_ns};
	if (prev->comm && prev->end_ns < slice->start_ns)
		leave_to_unknown(self, slice->cpu);
	switch_to(self, slice->cpu, slice->start_ns, next);
}

static void add_wake(struct tracks *tracks, const struct wait *wait)
{
	Perfetto__FtraceEvent event = PERFETTO__FTRACE_EVENT__INIT;
	Perfetto__SchedWakingFtraceEvent waking = PERFETTO__SCHED_WAKING_FTRACE_EVENT__INIT;

	waking.comm = (char *)tracks_name(tracks, wait->thread->comm);
	SET(waking, pid, wait->thread->tid);
	SET(waking, success, 1);
	SET(waking, target_cpu, wait->cpu);
	event.sched_waking = &waking;
	write_ftrace((struct perfetto *)tracks, wait->cpu, wait->ready_ns, wait->waker.who.tid,
		     &event);
}

/* A thread that has just left its CPU for good. */
static void end_thread(struct tracks *tracks, const struct thread *thread)
{
	vec_for_each(cpu, &((struct perfetto *)tracks)->cpus)
		if (cpu->tid == thread->tid && cpu->state == TASK_SLEEPING &&
		    cpu->end_ns == model_now_ns(tracks->query->model))
			cpu->state = TASK_DEAD;
}

static int start(void *state, struct error *err)
{
	static const struct track_format format = {
		.name_process = name_process,
		.name_track = name_track,
		.open = open_block,
		.close = close_block,
		.instant = add_instant,
		.request = add_request,
		.slice = add_slice,
		.wake = add_wake,
		.thread_end = end_thread,
	};

	tracks_start(state, &format);
	return 0;
}

static void finish(void *state, struct result *result)
{
	struct perfetto *self = state;

	for (size_t cpu = 0; cpu < self->cpus.count; cpu++)
		if (self->cpus.items[cpu].comm)
			leave_to_unknown(self, cpu);
}

static void release(void *state)
{
	struct perfetto *self = state;

	vec_free(&self->packed);
	vec_free(&self->cpus);
	map_free(&self->name_ids, NULL);
	map_free(&self->category_ids, NULL);
	map_free(&self->request_tracks, NULL);
	tracks_release(state);
}

const struct analysis perfetto_export = {
	.name = "export",
	.state_bytes = sizeof(struct perfetto),
	.start = start,
	.observer = TRACKS_OBSERVER,
	.second_observer = tracks_request_observer,
	.report = finish,
	.release = release,
};
