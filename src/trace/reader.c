#include "trace/reader.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/units.h"
#include "trace/decoder.h"
#include "trace/infile.h"
#include "trace/read_ahead.h"

#define READ_AHEAD_AFTER_NS NS_PER_MS

/* Few enough to stay in the first-level cache on their way through the model. */
enum { BATCH_EVENTS = 512 };

/* How far reading has come. Zeroed, it is at the beginning. */
struct progress {
	bool is_in_step;     /* a keyframe and everything since have been read */
	bool is_in_keyframe; /* one that is needed, since the reader was not in step */
	bool has_begun;
	bool has_ended;
	bool is_whole;
	uint64_t time_ns; /* the trace is known up to here */
	uint64_t events_before;
	uint64_t missing_ns;
	size_t pending; /* events in the batch that have not been handed out */
};

struct reader {
	struct source source;
	struct infile file;
	struct decoder *decoder;
	struct progress at;
	struct event batch[BATCH_EVENTS];
};

static void queue(struct reader *reader, enum event_kind kind, uint64_t time_ns, uint64_t a)
{
	reader->batch[reader->at.pending++] =
		(struct event){.time_ns = time_ns, .kind = kind, .a = a};
}

/* Accounts for whatever lies between the last good chunk and this one. */
static void bridge_gap(struct reader *reader, const struct chunk_header *header)
{
	struct progress *at = &reader->at;

	if (!at->has_begun)
		return;
	queue(reader, EVENT_GAP, at->time_ns,
	      header->events_before - min_u64(at->events_before, header->events_before));
	at->missing_ns += header->start_ns - at->time_ns;
}

static void take_chunk(struct reader *reader, const struct chunk_header *header,
		       const uint8_t *body)
{
	struct progress *at = &reader->at;
	bool is_keyframe = header->type == CHUNK_KEYFRAME;

	if (header->type < CHUNK_EVENTS || header->type > CHUNK_INDEX ||
	    header->start_ns < at->time_ns)
		return;
	if (header->start_ns != at->time_ns || header->events_before != at->events_before)
		at->is_in_step = false;
	if (header->type == CHUNK_INDEX) {
		if (!at->is_in_step)
			bridge_gap(reader, header);
		at->time_ns = header->end_ns;
		at->is_whole = at->has_ended = true;
		return;
	}
	if (header->type != CHUNK_KEYFRAME_MORE)
		at->is_in_keyframe = is_keyframe && !at->is_in_step;
	if (header->type == CHUNK_EVENTS ? !at->is_in_step : !at->is_in_keyframe)
		return;
	if (!decoder_begin(reader->decoder, header, body)) {
		reader->file.skipped_bytes += header->body_bytes;
		at->is_in_step = at->is_in_keyframe = false;
		return;
	}
	if (is_keyframe)
		bridge_gap(reader, header);
	at->is_in_step = at->has_begun = true;
	at->time_ns = header->end_ns;
	at->events_before =
		header->events_before + (header->type == CHUNK_EVENTS ? header->event_count : 0);
}

static int next_chunk(struct reader *reader, struct error *err)
{
	struct chunk_header header;
	const uint8_t *body;
	int status = infile_next(&reader->file, &header, &body, err);

	if (status > 0)
		take_chunk(reader, &header, body);
	else
		reader->at.has_ended = true;
	return status;
}

static void add_warnings(struct reader *reader)
{
	const struct progress *at = &reader->at;
	const char *name = reader->file.name;
	uint64_t start_ns = reader->source.info.start_ns;

	strings_free(&reader->source.warnings);
	if (at->missing_ns || (reader->file.skipped_bytes && (at->is_whole || !at->has_ended)))
		strings_add(&reader->source.warnings,
			    "%s is damaged: %s could not be read, and %s of the trace is missing",
			    name, format_size(reader->file.skipped_bytes).text,
			    format_duration(at->missing_ns).text);
	if (at->has_ended && !at->is_whole)
		strings_add(
			&reader->source.warnings,
			"%s is truncated after %s: the recorder was killed, ran out of space or is still running",
			name, format_duration(at->time_ns - min_u64(at->time_ns, start_ns)).text);
}

static ssize_t read_events(struct source *source, const struct event **events, struct error *err)
{
	struct reader *reader = (struct reader *)source;
	struct progress *at = &reader->at;

	while (!at->pending && !at->has_ended) {
		at->pending = decoder_read(reader->decoder, reader->batch, BATCH_EVENTS);
		if (at->pending)
			break;
		if (next_chunk(reader, err) < 0)
			return -1;
		if (at->has_ended)
			queue(reader, EVENT_TICK, at->time_ns, 0);
		add_warnings(reader);
	}
	size_t count = at->pending;

	at->pending = 0;
	*events = reader->batch;
	return (ssize_t)count;
}

static int seek(struct source *source, uint64_t time_ns, struct error *err)
{
	struct reader *reader = (struct reader *)source;

	while (decoder_read(reader->decoder, reader->batch, BATCH_EVENTS)) {
	}
	reader->at = (struct progress){0};
	return infile_seek(&reader->file, time_ns, err);
}

static void close_reader(struct source *source)
{
	struct reader *reader = (struct reader *)source;

	infile_close(&reader->file);
	decoder_destroy(reader->decoder);
	strings_free(&source->warnings);
	free(reader);
}

/* Takes the facts from the first keyframe, whose events stay pending. */
static int read_info(struct reader *reader, struct error *err)
{
	const struct event *first;
	ssize_t count = read_events(&reader->source, &first, err);
	struct trace_info *info = &reader->source.info;

	if (count < 0)
		return -1;
	if (!count || first->kind != EVENT_INFO || !event_payload(first, struct trace_info))
		return error_set(
			err, "%s holds no readable events: it is damaged, or was cut short at once",
			reader->file.name);
	*info = *event_payload(first, struct trace_info);
	if (!info->cpu_count || info->cpu_count > MAX_CPUS || info->start_ns > INT64_MAX)
		return error_set(err, "%s is damaged, or has more than %d CPUs", reader->file.name,
				 MAX_CPUS);
	uint64_t start_ns = max_u64(info->start_ns, min_u64(reader->file.start_ns, INT64_MAX));

	info->wall_start_ns += start_ns - info->start_ns;
	info->start_ns = start_ns;
	reader->at.missing_ns = first->time_ns - min_u64(first->time_ns, start_ns);
	reader->at.pending = (size_t)count;
	return 0;
}

struct source *reader_adopt(int fd, const char *name, struct error *err)
{
	struct reader *reader = mem_alloc(sizeof(*reader));

	if (infile_open(&reader->file, fd, name, err) < 0) {
		free(reader);
		return NULL;
	}
	reader->source.read = read_events;
	reader->source.seek = reader->file.can_seek ? seek : NULL;
	reader->source.close = close_reader;
	reader->decoder = decoder_create();
	if (read_info(reader, err) < 0) {
		close_reader(&reader->source);
		return NULL;
	}
	/* A pipe could keep the thread waiting when it is time to close. */
	if (!reader->file.can_seek)
		return &reader->source;
	return read_ahead(&reader->source, READ_AHEAD_AFTER_NS);
}

struct source *reader_open(const char *path, struct error *err)
{
	bool is_standard = strcmp(path, "-") == 0;
	int fd = is_standard ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3)
			     : open(path, O_RDONLY | O_CLOEXEC);

	if (fd >= 0)
		return reader_adopt(fd, is_standard ? "standard input" : path, err);
	error_system(err, errno, "cannot open %s", path);
	return NULL;
}
