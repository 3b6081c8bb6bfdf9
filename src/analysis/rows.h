/* Pieces that many analyses share. */
#pragma once

#include "analysis/analysis.h"

/* What --min hides. */
struct hidden {
	uint64_t count;
	uint64_t total_ns;
};

/* Counts the duration if it is under the minimum, and says whether it was. */
static inline bool hide_if_short(struct hidden *hidden, const struct query *query,
				 uint64_t duration_ns)
{
	if (duration_ns >= query->min_ns)
		return false;
	hidden->count++;
	hidden->total_ns += duration_ns;
	return true;
}

/* Adds "hidden": {min_ns, count, total_ns}. what is a plural, such as "calls". */
void hidden_report(const struct hidden *hidden, const struct query *query, const char *what,
		   struct result *result);

/* Adds "latency", and "cut": how many of its values are only the part inside the window. */
void latency_report(const struct hist *latency, uint64_t cut, struct result *result);

/* A record per thread, which outlives the thread. An analysis's record begins with this. */
struct thread_row {
	uint32_t pid;
	uint32_t tid;
	uint32_t inner_pid;
	uint32_t inner_tid;
	uint64_t cgroup_id;
	uint64_t serial;
	uint64_t process_serial;
	char comm[COMM_BYTES];
	char process_comm[COMM_BYTES];
	bool was_selected;
};

struct thread_rows {
	VEC(struct thread_row *) all;  /* in the order of their first use */
	VEC(struct thread_row *) live; /* by the thread's index */
};

void *thread_rows_add(struct thread_rows *rows, const struct thread *thread, size_t row_bytes)
	NEVER_NULL;

/* The thread's record, zeroed at first. */
static inline void *thread_rows_get(struct thread_rows *rows, const struct thread *thread,
				    size_t row_bytes)
{
	if (thread->index < rows->live.count && rows->live.items[thread->index])
		return rows->live.items[thread->index];
	return thread_rows_add(rows, thread, row_bytes);
}

/* Call it from on_thread_end. */
void thread_rows_end(struct thread_rows *rows, const struct thread *thread);
/* Call it before reporting: it gives the threads that still live their present ids and names. */
void thread_rows_refresh(struct thread_rows *rows, const struct model *model);
/*
 * For merge(), once all threads have ended. Takes the earlier rows, and gives add the two rows of
 * each thread that lived through the seam. Of those, the later one stays.
 */
void thread_rows_merge(struct thread_rows *rows, struct thread_rows *earlier,
		       const struct seam *seam, void (*add)(void *state, void *row, void *earlier),
		       void *state);
/* release, unless NULL, frees what a record points to. */
void thread_rows_free(struct thread_rows *rows, void (*release)(void *));

/* The numbered threads of a pool are one name: "worker-12" is "worker-*". */
struct label thread_pool_name(const char *comm);

#define THREAD_COLUMNS                                                                             \
	{.key = "pid", .heading = "PID", .type = CELL_ID},                                         \
		{.key = "tid", .heading = "TID", .type = CELL_ID},                                 \
	{                                                                                          \
		.key = "comm", .heading = "COMM", .type = CELL_TEXT, .fold = FOLD_FRAMES           \
	}
void table_put_thread(struct table *table, const struct thread_row *row);

/* A histogram of durations, overall and, with --per-thread, for each thread. */
struct spread_settings {
	bool is_per_thread;
};

extern const struct option_spec spread_options[];

struct spread {
	struct hist latency;
	uint64_t cut;
	struct hidden hidden;
	struct thread_rows threads;
};

/* The query's settings must be a struct spread_settings. */
void spread_add(struct spread *spread, const struct query *query, const struct thread *thread,
		uint64_t duration_ns, bool is_cut);
void spread_report(struct spread *spread, const struct query *query, const char *what,
		   struct result *result);
void spread_free(struct spread *spread);

/* Who had the CPUs that selected threads were waiting for. */
struct rivals {
	struct dict by_name;
	uint64_t idle_ns;
};

/* The observer must see all threads. */
void rivals_add(struct rivals *rivals, const struct slice *slice);
/* Adds "ran_instead". */
void rivals_report(const struct rivals *rivals, struct result *result);
void rivals_free(struct rivals *rivals);
