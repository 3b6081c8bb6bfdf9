/* The steps of the critical path as a track. */
#include "view/timeline.h"

static bool lives_at(const struct timeline_thread *thread, uint64_t time_ns)
{
	return thread->start_ns <= time_ns && time_ns < thread->end_ns;
}

/* The threads that have each id, which can be used again, are a list. */
struct namesake {
	const struct timeline_thread *thread;
	const struct namesake *earlier;
};

/* Returns the lists' memory. */
static struct namesake *index_threads(const struct timeline *timeline, struct map *by_tid)
{
	struct namesake *all = mem_array(timeline->threads.all.count, sizeof(*all));

	for (size_t i = 0; i < timeline->threads.all.count; i++) {
		const struct thread_row *row = timeline->threads.all.items[i];

		all[i] = (struct namesake){.thread = (const struct timeline_thread *)row,
					   .earlier = map_get(by_tid, row->tid)};
		map_put(by_tid, row->tid, &all[i]);
	}
	return all;
}

static const struct timeline_thread *find_thread(const struct map *by_tid, uint32_t tid,
						 uint64_t time_ns)
{
	const struct namesake *namesake = map_get(by_tid, tid);

	while (namesake && !lives_at(namesake->thread, time_ns))
		namesake = namesake->earlier;
	return namesake ? namesake->thread : NULL;
}

static int64_t number_in(const struct table *table, size_t row, const char *key)
{
	return table_row(table, row)[table_column(table, key)].integer;
}

/* The track shows only which thread the path is in, so a thread's consecutive steps are one. */
void timeline_keep_path(struct timeline *timeline, const struct result *path)
{
	const struct table *steps = result_table(path, "steps");
	const struct table *subject = result_table(path, "thread");

	if (!subject)
		return;
	timeline->path_comm = mem_string(table_row(subject, 0)[table_column(subject, "comm")].text);
	for (size_t row = 0; row < table_rows(steps); row++) {
		struct path_stretch step = {.start_ns = number_in(steps, row, "start_ns"),
					    .tid = number_in(steps, row, "tid"),
					    .is_merged = number_in(steps, row, "merged")};

		if (!row || vec_last(&timeline->path)->tid != step.tid ||
		    vec_last(&timeline->path)->is_merged != step.is_merged)
			vec_push(&timeline->path, step);
		vec_last(&timeline->path)->end_ns =
			step.start_ns + number_in(steps, row, "duration_ns");
	}
}

void timeline_add_path(struct timeline *timeline, struct result *index)
{
	static const struct column columns[] = {{.key = "track", .type = CELL_ID},
						{.key = "comm", .type = CELL_TEXT}};
	static const struct table_shape shape = {
		.key = "path", .layout = LAYOUT_FIELDS, COLUMNS(columns)};
	struct map by_tid = {0};

	/* A lone thread's path is its own row. */
	if (!timeline->path_comm || timeline->threads.all.count < 2)
		return;
	struct namesake *namesakes = index_threads(timeline, &by_tid);
	struct span_track *track = track_create(&timeline->set);
	struct table *table = result_add_table(index, &shape);

	table_put_int(table, track_id(track));
	table_put_text(table, timeline->path_comm);
	vec_for_each(stretch, &timeline->path) {
		const struct timeline_thread *thread =
			find_thread(&by_tid, stretch->tid, stretch->start_ns);

		/* On this track the entry flag means is_merged. */
		if (thread)
			track_add(track, thread->kind, stretch->start_ns, stretch->end_ns,
				  stretch->is_merged);
	}
	track_finish(track);
	map_free(&by_tid, NULL);
	free(namesakes);
}
