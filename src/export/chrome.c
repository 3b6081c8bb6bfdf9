/* Chrome's Trace Event Format: JSON, with times in microseconds. */
#include <inttypes.h>

#include "export/tracks.h"
#include "output/formats.h"

/* The CPUs are the threads of a made-up process, above every real id. */
enum { CPUS_PID = 1 << 30 };

struct chrome {
	struct tracks tracks;
	bool has_events;
	uint64_t requests;
	VEC(bool) has_cpu;
};

static void put_time(FILE *out, const char *key, uint64_t time_ns)
{
	fprintf(out, ",\"%s\":%" PRIu64 ".%03u", key, time_ns / NS_PER_US,
		(unsigned)(time_ns % NS_PER_US));
}

/* The caller adds its own fields and the closing brace. */
static FILE *begin_event(struct tracks *tracks, char phase, struct track track, const char *name)
{
	struct chrome *self = (struct chrome *)tracks;

	fprintf(tracks->out,
		"%s\n{\"ph\":\"%c\",\"pid\":%u,\"tid\":%u,\"name\":", self->has_events ? "," : "",
		phase, track.pid, track.tid);
	json_write_string(tracks->out, name);
	self->has_events = true;
	return tracks->out;
}

static FILE *begin_block(struct tracks *tracks, char phase, struct track track,
			 const struct track_block *block)
{
	FILE *out = begin_event(tracks, phase, track, block->name);

	fprintf(out, ",\"cat\":\"%s\"", block->category);
	put_time(out, "ts", phase == 'e' ? block->end_ns : block->start_ns);
	return out;
}

static void put_argument(FILE *out, const char *key, const char *text)
{
	fprintf(out, ",\"args\":{\"%s\":", key);
	json_write_string(out, text);
	putc('}', out);
}

static void name_process(struct tracks *tracks, uint32_t pid, const char *name)
{
	put_argument(
		begin_event(tracks, 'M', (struct track){.pid = pid, .tid = pid}, "process_name"),
		"name", name);
	putc('}', tracks->out);
}

static void name_track(struct tracks *tracks, struct track track, const char *name)
{
	put_argument(begin_event(tracks, 'M', track, "thread_name"), "name", name);
	putc('}', tracks->out);
}

static void add_block(struct tracks *tracks, struct track track, const struct track_block *block)
{
	FILE *out = begin_block(tracks, 'X', track, block);

	put_time(out, "dur", block->end_ns - block->start_ns);
	if (block->has_result)
		fprintf(out, ",\"args\":{\"result\":%" PRId64 "}", block->result);
	putc('}', out);
}

static void add_instant(struct tracks *tracks, struct track track, const struct track_block *block,
			uint64_t flow, bool ends_flow, const char *stack)
{
	FILE *out = begin_block(tracks, 'i', track, block);

	if (stack)
		put_argument(out, "stack", stack);
	fputs(",\"s\":\"t\"}", out);
	if (!flow)
		return;
	begin_block(tracks, ends_flow ? 'f' : 's', track,
		    &(struct track_block){
			    .name = "wakeup", .category = "wakeup", .start_ns = block->start_ns});
	fprintf(out, ",\"id\":%" PRIu64 "%s}", flow, ends_flow ? ",\"bp\":\"e\"" : "");
}

static void add_request(struct tracks *tracks, const struct request *request,
			const struct track_block *block)
{
	uint64_t number = ++((struct chrome *)tracks)->requests;

	for (const char *phase = "be"; *phase; phase++)
		fprintf(begin_block(tracks, *phase,
				    (struct track){.pid = request->pid, .tid = request->pid},
				    block),
			",\"id2\":{\"local\":\"%" PRIu64 "\"},\"args\":{\"id\":\"%" PRIu64 "\"}}",
			number, request->id);
}

static void add_slice(struct tracks *tracks, const struct slice *slice)
{
	struct chrome *self = (struct chrome *)tracks;
	struct track track = {.pid = CPUS_PID, .tid = CPUS_PID + 1 + slice->cpu};
	char name[16];

	if (slice->is_idle || slice->end_ns == slice->start_ns)
		return;
	if (!self->has_cpu.count)
		name_process(tracks, CPUS_PID, "CPUs");
	if (!*vec_slot(&self->has_cpu, slice->cpu)) {
		self->has_cpu.items[slice->cpu] = true;
		snprintf(name, sizeof(name), "CPU %u", slice->cpu);
		name_track(tracks, track, name);
	}
	add_block(tracks, track,
		  &(struct track_block){.name = *slice->who.comm
							? tracks_name(tracks, slice->who.comm)
							: "[untraced]",
					.category = "cpu",
					.start_ns = slice->start_ns - tracks->origin_ns,
					.end_ns = slice->end_ns - tracks->origin_ns});
}

static int start(void *state, struct error *err)
{
	static const struct track_format format = {
		.shows_user_code = true,
		.name_process = name_process,
		.name_track = name_track,
		.close = add_block,
		.instant = add_instant,
		.request = add_request,
		.slice = add_slice,
	};
	struct tracks *tracks = state;

	tracks_start(tracks, &format);
	fputs("{\"displayTimeUnit\":\"ns\",\"traceEvents\":[", tracks->out);
	return 0;
}

static void finish(void *state, struct result *result)
{
	fputs("\n]}\n", ((struct tracks *)state)->out);
}

static void release(void *state)
{
	vec_free(&((struct chrome *)state)->has_cpu);
	tracks_release(state);
}

const struct analysis chrome_export = {
	.name = "export",
	.state_bytes = sizeof(struct chrome),
	.start = start,
	.observer = TRACKS_OBSERVER,
	.second_observer = tracks_request_observer,
	.report = finish,
	.release = release,
};
