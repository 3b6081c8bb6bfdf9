/*
 * A collector is the user-space side of a group of events: whatever they need beyond a row in
 * hooks.c. Each is one file and a row in collectors.c. Its functions run one at a time, except
 * before_detach. From poll to end they may be on another thread than the main one.
 */
#pragma once

#include "record/drain.h"
#include "record/live.h"

struct collector {
	uint32_t groups;    /* it takes part if any of these is recorded */
	size_t state_bytes; /* given to each function, zeroed at first */
	/* Before loading: set read-only data and map sizes, choose programs, add lanes. */
	int (*configure)(struct live *live, void *state, struct error *err);
	/* After the hooks of hooks.c are attached, and before any thread is traced. */
	int (*attach)(struct live *live, void *state, struct error *err);
	/* Once the target's threads are traced, just before the measurement starts. */
	int (*begin)(struct live *live, void *state, struct error *err);
	/* Pushes to its lanes. It runs before the merge moves on, at least 10 times a second. */
	void (*poll)(struct live *live, void *state);
	/* The end has come, and the hooks are about to go. Events after live->end_ns are dropped.
	 */
	void (*end)(struct live *live, void *state);
	/* The last thing that needs the hooks. It runs on the watcher if the reader is stuck. */
	void (*before_detach)(struct live *live);
	/* Gets each event of these kinds in time order, and must live_pass() what is to go on. */
	uint8_t kinds[12];
	void (*on_event)(struct live *live, void *state, const struct event *event);
	/* Called even if nothing else was. */
	void (*release)(void *state);
};

/* Events pass through them in this order. NULL follows the last. */
extern const struct collector *const collectors[];

struct running_collector {
	const struct collector *collector;
	void *state;
	bool is_retired;
};

enum { LIVE_BATCH_EVENTS = 1024 };

struct live {
	struct source source;
	const struct live_settings *settings;
	struct session session;
	struct programs programs; /* add to its attachments to have them removed at the end */
	struct merge *merge;
	struct drain *drain;
	struct strings warnings; /* those added until the start are stored in the trace */
	uint64_t end_ns;	 /* UINT64_MAX until the end has come */
	unsigned privilege_uses; /* what the collectors go on doing after the start */
	uint64_t poll_by_ns;	 /* a collector may set this, to be polled no later */
	/* Perf events die with their CPU, and cannot be opened on one that is offline. */
	bool has_been_offline[MAX_CPUS];

	/* live.c's own. */
	struct source *ahead; /* what its user reads, or NULL for source itself */
	VEC(struct running_collector) collectors;
	size_t stage; /* the first collector that live_pass() still goes through */
	bool is_claimed[EVENT_KINDS];
	struct batch passed;
	struct event merged[LIVE_BATCH_EVENTS];
	size_t merged_count;
	size_t merged_used;
	uint64_t until_ns;
	bool needs_tick;
	bool is_done;
	pthread_mutex_t detach_lock;
	bool is_detached;
};

/* Within on_event: sends a copy of an event on, through the later collectors. Keep the time. */
void live_pass(struct live *live, const struct event *event);
void live_pass_batch(struct live *live, const struct batch *batch);
/* Removes the hooks, once. Any thread may call it. */
void live_detach(struct live *live);
/* Works out is_claimed from the collectors. */
void live_update_claims(struct live *live);
/* The collector that has this state gets no more events. */
void live_retire(struct live *live, const void *state);

/* faults.c: attaches the perf events that tell of page faults. */
int faults_attach_ends(struct programs *programs, struct attachments *attachments,
		       struct error *err);
