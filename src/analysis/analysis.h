/* An analysis answers one question: spans in, a result out. Each has a row in analyses.c. */
#pragma once

#include "base/result.h"
#include "model/model.h"
#include "trace/detail.h"

struct scope;
struct seam;

/* What was asked. It outlives the analysis's state. */
struct query {
	uint64_t min_ns;
	const char *operand;
	const void *settings;	   /* filled by the analysis's own options */
	const struct model *model; /* of the present pass */
	uint64_t end_ns;	   /* of the window, or UINT64_MAX for that of the trace */
	const char *path;	   /* of the trace, or NULL for a live source */
	const struct scope *scope; /* see run.h */
	bool has_next_piece;	   /* another state goes on from end_ns: see merge() */
};

struct analysis {
	const char *name;
	const char *summary;
	const char *description; /* lines of at most 80 characters */
	const char *example;
	const char *operand;	 /* the placeholder of a word that it needs, such as "FUNCTION" */
	bool takes_file;	 /* as a plain argument */
	bool lacks_flame_graph;	 /* none of its tables has a FOLD_WEIGHT column */
	uint32_t needs;		 /* enum event_group */
	uint32_t uses;		 /* also recorded live, but a file may lack them */
	const char *default_min; /* NULL: 0 */
	const struct option_spec *options;
	size_t settings_bytes;
	/* For a live source: asks for more than the groups. */
	int (*prepare)(const struct query *query, struct record_detail *detail, struct error *err);

	/* The state is zeroed, and must begin with a const struct query *, which is filled in. */
	size_t state_bytes;
	int (*start)(void *state, struct error *err);
	struct observer observer;
	/* Another, with the same state: for what depends on the query, or on other threads. */
	const struct observer *(*second_observer)(const struct query *query);
	bool looks_ahead; /* its first pass goes on past the window, to the end of the trace */
	/* A reading of counters that was taken after a file's window, and may have begun inside it.
	 */
	void (*on_late_counts)(void *state, const struct event *event);
	/* At the window's end. True reads it again with a new model; a live source is spooled. */
	bool (*wants_another_pass)(void *state);
	/*
	 * Takes in the state of the piece of a file that ended where this one's began, so that the
	 * result is what reading both as one gives. Such an analysis is not told of sockets.
	 */
	void (*merge)(void *state, void *earlier, const struct seam *seam);
	/* Rows that can be shown as they come. The caller may clear the table. */
	struct table *(*rows)(void *state);
	/* Once, at the end of the window or of an interval; for serve, also at each snapshot. */
	void (*report)(void *state, struct result *result);
	/* After an interval: forgets the totals and keeps live state. NULL starts afresh. */
	void (*reset)(void *state);
	void (*release)(void *state);
};

/* For merge(): the later piece's serial for a thread or process of the earlier one. */
uint64_t seam_serial(const struct seam *seam, uint64_t earlier_serial);

void analysis_observe(const struct analysis *analysis, const struct query *query,
		      struct model *model, void *state);

/* In the order to try them. NULL follows the last. */
extern const struct analysis *const analyses[];

/* Returns NULL if there is none of that name. */
const struct analysis *analysis_find(const char *name);
