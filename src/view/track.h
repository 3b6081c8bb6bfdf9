/*
 * A track is one row of the timeline: spans end to end, each of a numbered kind. It is stored in
 * full, and as levels of cells that give the exact time and count of each kind within them.
 * viewer/decode.js reads what this writes.
 */
#pragma once

#include "view/segments.h"

enum { KIND_NOTHING = 0 };

/* What ends with a span. Each has two values. */
enum note_type {
	NOTE_CALL, /* its result, zigzag; its descriptor + 1, or 0 */
	NOTE_WAIT, /* the party that woke the thread; the time since then */
};

struct kind_share {
	uint32_t kind;
	uint64_t count;
	uint64_t total_ns;
};

/* What the tracks of a page share. */
struct span_track_set {
	struct segments *segments;
	VEC(struct kind_share) totals; /* by kind */
	VEC(uint32_t) place_of_kind;   /* all zero between uses */
};

struct span_track;

struct span_track *track_create(struct span_track_set *set) NEVER_NULL;
int32_t track_id(const struct span_track *track);
/* Spans come in order. is_entry counts one call, fault, wait or mark. */
void track_add(struct span_track *track, uint32_t kind, uint64_t start_ns, uint64_t end_ns,
	       bool is_entry);
/* About the last span. */
void track_note(struct span_track *track, enum note_type type, uint64_t first, uint64_t second);
/* Stores what is pending, and frees the track, which may be NULL. */
void track_finish(struct span_track *track);
