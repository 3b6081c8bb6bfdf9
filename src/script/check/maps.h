/* A script's maps: what the checker learns about each, and how it is therefore stored. */
#pragma once

#include "script/runtime/state.h"

enum aggregation {
	AGGREGATE_NONE,
	AGGREGATE_COUNT,
	AGGREGATE_SUM,
	AGGREGATE_MIN,
	AGGREGATE_MAX,
	AGGREGATE_AVG,
	AGGREGATE_STATS,
	AGGREGATE_HIST,
	AGGREGATE_LHIST,
	AGGREGATE_TSERIES,
};

enum storage {
	STORAGE_SLOT,	 /* no key: one slot in the state */
	STORAGE_ARRAY,	 /* an aggregation with no key: a per-CPU element for each bucket */
	STORAGE_THREADS, /* slots in the state chosen by tid, and a hash for those that clash */
	STORAGE_HASH,	 /* its key is the script's key, then the epoch, then the bucket */
};

enum { THREAD_SLOTS = 2048 };

/* An aggregation's value. A minimum or maximum is kept as total ^ map_extreme_mask(). */
struct aggregate {
	uint64_t count;
	uint64_t total;
};

/* A bucket of tseries(). It serves every so many intervals, and starts anew for each. */
struct series_bucket {
	struct aggregate tally;
	uint64_t time_ns; /* of the latest value, since 1970 */
};

struct slot {
	uint64_t owner; /* the tid plus one, or 0 if the slot is free and its value zero */
	uint64_t has_overflowed;
	uint64_t value[];
};

struct map_state {
	uint64_t epoch;
	uint64_t failed_updates;
};

/*
 * hist() has 2^bits buckets for each power of two, and lhist() has the next three. tseries() has
 * high intervals of step nanoseconds.
 */
struct scale {
	int64_t bits;
	int64_t low;
	int64_t high;
	int64_t step;
	int64_t within; /* the enum aggregation in an interval; with none, the last value stays */
};

struct script_map {
	const char *name;
	struct position at;
	int index; /* among the kernel maps */
	uint32_t max_keys;
	bool evicts;

	/* Learnt by the checker. */
	const struct type *key;	  /* void if it has none, NULL until known */
	const struct type *value; /* for an aggregation, of what it takes in */
	enum aggregation aggregation;
	struct scale scale;
	bool is_assigned;
	bool is_read;
	bool is_deleted;
	bool is_walked;
	bool is_searched;    /* by has_key() */
	bool is_overwritten; /* by other than an aggregation or an addition */
	bool has_other_keys; /* than tid */
	bool is_cleared_at_end;
	bool is_used_at_end;
	/*
	 * Clearing starts a new epoch in the kernel. User space prints and removes the old one at
	 * its leisure, so no update falls between the two.
	 */
	bool has_epoch;

	/* Decided by map_plan(). */
	enum storage storage;
	bool is_per_cpu;
	bool merges_stacks; /* its key has an unwound stack, which can have several ids */
	size_t buckets;	    /* 1 unless it is a histogram */
	size_t epoch_offset;
	size_t bucket_offset;
	size_t key_bytes;
	size_t value_bytes;
	size_t state_offset;
	size_t slots_offset;

	uint64_t cleared_epochs; /* how many clear() has ended */
	uint64_t retired_epochs; /* how many of those have been removed */
	bool is_gone;		 /* END has cleared it */
};

/* Adds the map if it is new. */
struct script_map *script_map_named(struct script *script, const char *name, struct position at);
/* stacks.c. The second decides how ustack is taken, once every block is checked. */
bool type_has_user_stack(const struct type *type);
void stacks_plan(struct script *script);
void map_plan(struct script *script, struct script_map *map);
const char *aggregation_name(enum aggregation aggregation);

/* Whether each of its keys has an element for each bucket, as tseries() has too. */
static inline bool map_is_histogram(const struct script_map *map)
{
	return map->aggregation >= AGGREGATE_HIST;
}

/* How the values in one element or bucket are combined. */
static inline enum aggregation map_operation(const struct script_map *map)
{
	return map->aggregation == AGGREGATE_TSERIES ? map->scale.within : map->aggregation;
}

/* Turns the extreme that is sought into an unsigned maximum, so that zero stands for no value. */
static inline uint64_t map_extreme_mask(const struct script_map *map)
{
	uint64_t sign = (uint64_t)map->value->is_signed << 63;

	return map_operation(map) == AGGREGATE_MIN ? ~sign : sign;
}
