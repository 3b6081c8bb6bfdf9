#include "analysis/pieces.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/thread.h"
#include "trace/infile.h"
#include "trace/reader.h"

enum { MAX_PIECES = 16, LEAST_PIECE_BYTES = 512 << 10 };

/* A thread that lives where two pieces meet, as one of their models numbers it. */
struct serials {
	uint64_t thread;
	uint64_t process;
};

struct piece {
	const struct pieces *all;
	struct query query;
	uint64_t start_ns;
	struct model *model;
	void *state;
	struct map at_start; /* serials by tid */
	struct map at_end;
	pthread_t thread;
	bool has_thread;
	bool is_whole;
};

struct pieces {
	const struct analysis *analysis;
	struct trace_info info;
	size_t count;
	struct piece items[MAX_PIECES];
};

struct seam {
	struct map later_serials; /* pointers into the later piece's at_start */
};

uint64_t seam_serial(const struct seam *seam, uint64_t earlier_serial)
{
	const uint64_t *later = map_get(&seam->later_serials, earlier_serial);

	/* One that has ended moves out of the way at each seam. */
	return later ? *later : earlier_serial + (UINT64_MAX / MAX_PIECES >> 1);
}

static void list_threads(const struct model *model, struct map *by_tid)
{
	for (size_t index = 0; index < model_thread_slots(model); index++) {
		const struct thread *thread = model_thread_at(model, index);

		if (thread)
			*(struct serials *)map_ensure(by_tid, thread->tid, sizeof(struct serials)) =
				(struct serials){.thread = thread->serial,
						 .process = thread->process->serial};
	}
}

static void on_open(void *state)
{
	struct piece *piece = state;

	list_threads(piece->model, &piece->at_start);
}

static void create_model(struct piece *piece)
{
	static const struct observer observer = {.on_open = on_open};

	piece->query.model = piece->model =
		model_create(&piece->all->info, piece->start_ns, &piece->query.scope->filter);
	model_observe(piece->model, &observer, piece);
}

static bool feed(struct piece *piece, struct source *source, struct error *err)
{
	uint64_t lead_ns = piece == piece->all->items ? 0 : PIECE_LEAD_NS - 1;
	const struct event *events;
	ssize_t count;

	if (piece->start_ns > source->info.start_ns &&
	    source->seek(source, piece->start_ns - lead_ns, err) < 0)
		return false;
	while ((count = source->read(source, &events, err)) > 0) {
		size_t inside = events_until(events, count, piece->query.end_ns);

		model_feed(piece->model, events, inside);
		if (inside < (size_t)count)
			break;
	}
	if (count <= 0 || source->warnings.count)
		return false;
	model_cut(piece->model, piece->query.end_ns);
	list_threads(piece->model, &piece->at_end);
	model_finish(piece->model, piece->query.end_ns);
	return true;
}

static void *read_piece(void *argument)
{
	struct piece *piece = argument;
	const struct analysis *analysis = piece->all->analysis;
	struct error err;

	struct source *source = reader_open(piece->query.path, &err);

	create_model(piece);
	piece->state = mem_alloc(analysis->state_bytes);
	*(const struct query **)piece->state = &piece->query;
	analysis_observe(analysis, &piece->query, piece->model, piece->state);
	model_skip_sockets(piece->model);
	/* A flight recorder can have put another file under the name. */
	piece->is_whole = (!analysis->start || analysis->start(piece->state, &err) == 0) &&
			  source && source->seek &&
			  source->info.start_ns == piece->all->info.start_ns &&
			  feed(piece, source, &err);
	if (source)
		source->close(source);
	thread_leave_pipeline();
	return NULL;
}

/* Gives each piece about as many bytes, and at least five times its lead. */
static void divide(struct pieces *self, const struct keyframes *keyframes, uint64_t end_ns)
{
	const struct index_entry *first = NULL;
	const struct index_entry *last = NULL;

	vec_for_each(entry, keyframes) {
		first = entry->time_ns <= self->items[0].start_ns ? entry : first;
		last = entry->time_ns < end_ns ? entry : last;
	}
	if (!first || last <= first || last->offset <= first->offset)
		return;
	/* The last keyframe is taken to have the mean number of bytes after it. */
	uint64_t stride_bytes = (last->offset - first->offset) / (uint64_t)(last - first);
	uint64_t size_bytes = last->offset - first->offset + stride_bytes / 2;
	size_t wanted =
		min_u64(min_u64(thread_cpu_count(), MAX_PIECES), size_bytes / LEAST_PIECE_BYTES);

	for (const struct index_entry *entry = first; entry < last && self->count < wanted;
	     entry++) {
		uint64_t start_ns = entry->time_ns + PIECE_LEAD_NS;

		if (entry->offset + stride_bytes / 2 <
			    first->offset + size_bytes / wanted * self->count ||
		    start_ns < self->items[self->count - 1].start_ns + 5 * PIECE_LEAD_NS ||
		    start_ns >= last->time_ns)
			continue;
		self->items[self->count++].start_ns = start_ns;
	}
}

static void list_keyframes(const char *path, struct keyframes *keyframes)
{
	struct infile file;
	struct stat status;
	struct error ignored;

	if (strcmp(path, "-") == 0 || stat(path, &status) != 0 || !S_ISREG(status.st_mode))
		return;
	int fd = open(path, O_RDONLY | O_CLOEXEC);

	if (fd < 0 || infile_open(&file, fd, path, &ignored) < 0)
		return;
	infile_list_keyframes(&file, keyframes);
	infile_close(&file);
}

static bool can_divide(const struct job *job, const struct trace_info *info)
{
	const struct scope *scope = job->query.scope;

	/* Filters, light traces and counters all depend on more of the past than the lead. */
	return job->analysis->merge && job->query.path && !scope->interval_ns &&
	       !thread_filter_is_given(&scope->filter) &&
	       !(info->groups & (EVENTS_LIGHT | EVENTS_COUNTERS));
}

struct pieces *pieces_start(const struct job *job, const struct trace_info *info, uint64_t start_ns,
			    uint64_t end_ns)
{
	struct keyframes keyframes = {0};
	struct error ignored;

	if (!can_divide(job, info))
		return NULL;
	struct pieces *self = mem_alloc(sizeof(*self));

	*self = (struct pieces){.analysis = job->analysis,
				.info = *info,
				.count = 1,
				.items[0].start_ns = start_ns};
	list_keyframes(job->query.path, &keyframes);
	divide(self, &keyframes, end_ns);
	vec_free(&keyframes);
	if (self->count == 1) {
		free(self);
		return NULL;
	}
	for (struct piece *piece = self->items; piece < self->items + self->count; piece++) {
		piece->all = self;
		piece->query = job->query;
		if (piece + 1 == self->items + self->count)
			break;
		piece->query.end_ns = piece[1].start_ns;
		piece->query.has_next_piece = true;
		piece->has_thread = start_pipeline_thread(&piece->thread, "hookline-piece",
							  read_piece, piece, &ignored) == 0;
	}
	return self;
}

struct model *pieces_last_model(struct pieces *self)
{
	create_model(&self->items[self->count - 1]);
	return self->items[self->count - 1].model;
}

static void merge(struct piece *piece, void *state, const struct piece *earlier)
{
	struct seam seam = {0};

	map_for_each(entry, &earlier->at_end) {
		const struct serials *before = entry->value;
		struct serials *after = map_get(&piece->at_start, entry->key);

		if (!after)
			continue;
		map_put(&seam.later_serials, before->thread, &after->thread);
		map_put(&seam.later_serials, before->process, &after->process);
	}
	piece->all->analysis->merge(state, earlier->state, &seam);
	model_merge(piece->model, earlier->model);
	map_free(&seam.later_serials, NULL);
}

bool pieces_finish(struct pieces *self, void *state)
{
	struct piece *last = &self->items[self->count - 1];
	bool is_whole = state;

	for (struct piece *piece = self->items; piece < last; piece++) {
		if (piece->has_thread)
			pthread_join(piece->thread, NULL);
		is_whole &= piece->is_whole;
	}
	for (struct piece *piece = self->items; piece < last; piece++) {
		if (is_whole)
			merge(piece + 1, piece + 1 == last ? state : piece[1].state, piece);
		if (piece->state && self->analysis->release)
			self->analysis->release(piece->state);
		free(piece->state);
		model_destroy(piece->model);
	}
	for (struct piece *piece = self->items; piece <= last; piece++) {
		map_free(&piece->at_start, free);
		map_free(&piece->at_end, free);
	}
	free(self);
	return is_whole;
}
