/* Merges lanes of events, each in time order, into one. Any thread may push; one reads. */
#pragma once

#include "trace/batch.h"

struct merge;
struct lane;

struct merge *merge_create(void) NEVER_NULL;
void merge_destroy(struct merge *merge);

/*
 * Nothing later than complete_ns is read until the lane promises more. A lane that the reading
 * thread fills just before it reads can promise UINT64_MAX. Add lanes before any thread pushes.
 */
struct lane *merge_add_lane(struct merge *merge, uint64_t complete_ns) NEVER_NULL;
/* Takes the batch's content, leaving it empty. */
void lane_push(struct lane *lane, struct batch *batch);
/* Says that every event up to complete_ns has been pushed. */
void lane_promise(struct lane *lane, uint64_t complete_ns);
size_t lane_backlog_bytes(struct lane *lane);

/* The earliest promise. */
uint64_t merge_complete_ns(struct merge *merge);

/*
 * Fills events with those up to until_ns, and returns how many. Their payloads last until the next
 * call. An event that came too late for its place gets the time of the one before it.
 */
size_t merge_read(struct merge *merge, uint64_t until_ns, struct event *events, size_t capacity);
