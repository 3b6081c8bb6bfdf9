/* The observer that turns a window into a page's tracks, lists and heat maps. */
#pragma once

#include "analysis/command_lines.h"
#include "analysis/rows.h"
#include "base/hist.h"
#include "view/heatmap.h"
#include "view/legend.h"
#include "view/records.h"
#include "view/track.h"

/* Named spans nested deeper are not drawn. */
enum { MARK_DEPTHS = 4, NO_TRACK = -1 };

enum heat { HEAT_REQUESTS, HEAT_SYSCALLS, HEAT_RUNQUEUE, HEAT_BLOCKED, HEATS };

struct open_mark {
	uint64_t start_ns;
	uint32_t kind;
};

/* Tracks are NULL until needed, and again once the thread has ended. */
struct thread_marks {
	struct span_track *tracks[MARK_DEPTHS + 1]; /* the last holds instants */
	int32_t track_ids[MARK_DEPTHS + 1];
	struct open_mark open[MARK_DEPTHS];
	uint64_t depth;
};

struct timeline_thread {
	struct thread_row row;
	const char *command; /* of its process, or NULL */
	uint32_t number;
	uint32_t kind; /* of its slices */
	uint64_t start_ns;
	uint64_t end_ns;
	/* Its latest span's call, and since when it has run in that. */
	int16_t syscall;
	uint64_t entered_ns;
	uint64_t stint_end_ns;	  /* where the last was cut short, or 0 */
	struct span_track *spans; /* NULL once the thread has ended */
	int32_t spans_id;
	struct thread_marks *marks; /* NULL until it makes one */
};

/* A stretch of the critical path within one thread. */
struct path_stretch {
	uint64_t start_ns;
	uint64_t end_ns;
	uint32_t tid;
	bool is_merged; /* it stands for several short steps */
};

struct timeline_cpu {
	struct span_track *slices;
	struct span_track *irqs; /* while no traced thread runs */
};

struct numbers {
	uint64_t *items;
	size_t count;
	size_t capacity;
};

struct timeline_requests {
	struct records all;
	struct records slowest;	    /* a few of each endpoint, which no page is too small for */
	VEC(struct numbers) stints; /* by an open request's index: thread, start and end of each */
	struct numbers values;	    /* of the record that is being made */
	struct dict endpoints;
	VEC(struct dict_entry *) by_index; /* of those endpoints */
	struct dict steps;
	struct hist latency; /* of the outermost */
	uint64_t slowest_start_ns;
};

/* It outlives the run, so that other analyses' results can still be added. */
struct timeline {
	const struct model *model; /* during the run */
	struct span_track_set set;
	struct legend legend;
	uint64_t origin_ns; /* the trace's start */
	uint64_t window_start_ns;
	struct thread_rows threads;
	struct map by_serial;
	struct command_lines commands;
	VEC(struct timeline_cpu) cpus;
	struct records waits;	/* those with stacks: thread, stacks */
	struct records samples; /* thread, stacks, period */
	struct timeline_requests requests;
	struct heatmap heatmaps[HEATS];
	VEC(struct path_stretch) path;
	char *path_comm; /* of the thread whose path it is, or NULL */
};

/* The query's settings point to a pointer to the timeline. The result is the page's index. */
extern const struct analysis timeline_analysis;

struct timeline *timeline_create(struct segments *segments) NEVER_NULL;
void timeline_destroy(struct timeline *timeline);

/* Before or after the run: copies what is drawn of the result of `path`. */
void timeline_keep_path(struct timeline *timeline, const struct result *path);
/* After the run: adds that as a track, and "path" to the index. */
void timeline_add_path(struct timeline *timeline, struct result *index);

/* The rest is for the files of the timeline itself. */

struct timeline_thread *timeline_add_thread(struct timeline *timeline, const struct thread *thread,
					    uint64_t time_ns) NEVER_NULL;

/* The thread's record. If it has none yet, it begins at time_ns. */
static inline struct timeline_thread *timeline_thread(struct timeline *timeline,
						      const struct thread *thread, uint64_t time_ns)
{
	if (thread->index < timeline->threads.live.count &&
	    timeline->threads.live.items[thread->index])
		return (struct timeline_thread *)timeline->threads.live.items[thread->index];
	return timeline_add_thread(timeline, thread, time_ns);
}

/* Times are on the events' clock. */
void timeline_add_heat(struct timeline *timeline, enum heat heat, uint64_t start_ns,
		       uint64_t end_ns, uint32_t thread);

/* timeline_marks.c: named spans and instants. time_ns counts from the trace's start. */
void timeline_open_mark(struct timeline *timeline, struct timeline_thread *thread, const char *name,
			uint64_t time_ns);
/* Ends the thread's named spans until depth of them are left. */
void timeline_close_marks(struct timeline *timeline, struct timeline_thread *thread, uint64_t depth,
			  uint64_t time_ns);
void timeline_on_mark(struct timeline *timeline, const struct event *event,
		      const struct thread *thread);

/* timeline_requests.c */
void timeline_on_stint(struct timeline *timeline, const struct stint *stint);
void timeline_on_request(struct timeline *timeline, const struct request *request);
/* Stores what is pending, and adds "endpoints" and "steps". */
void timeline_report_requests(struct timeline *timeline, struct result *index);
void timeline_requests_free(struct timeline_requests *requests);

/* timeline_index.c: stores what is pending, and says where everything is. */
void timeline_report(struct timeline *timeline, struct result *index);
