/* The state machine that turns events into spans and episodes, and tells them to its observers. */
#pragma once

#include "base/option.h"
#include "base/units.h"
#include "model/parked.h"
#include "model/pauses.h"
#include "model/request.h"
#include "model/sockets.h"
#include "model/span.h"
#include "trace/batch.h"
#include "trace/syscalls.h"

/* Any function may be NULL. What they are given lasts only for the call. */
struct observer {
	/* Otherwise it is told only of selected threads, and of no slice of an untraced one. */
	bool sees_all_threads;
	/* on_call also gets the few calls, all of them cut, that a light trace tells of. */
	bool takes_light_calls;
	/* The window has opened, and nothing has happened in it yet. */
	void (*on_open)(void *state);
	void (*on_span)(void *state, const struct span *span);
	/* The time of a CPU on which no traced thread runs. With the threads', these tile it. */
	void (*on_cpu_span)(void *state, const struct span *span);
	void (*on_call)(void *state, const struct call *call);
	/* Before the call that it was in. A wait for a user lock is told only when that call ends.
	 */
	void (*on_wait)(void *state, const struct wait *wait);
	/* The same wait straight after its last span, and so without its cause. */
	void (*on_wait_end)(void *state, const struct wait *wait);
	void (*on_slice)(void *state, const struct slice *slice);
	void (*on_fault)(void *state, const struct fault *fault);
	void (*on_lock)(void *state, const struct lock_wait *lock);
	void (*on_steal)(void *state, const struct steal *steal);
	void (*on_sample)(void *state, const struct sample *sample);
	void (*on_fault_sample)(void *state, const struct sample *sample);
	void (*on_parked)(void *state, const struct parked *parked);
	/* Of every process, selected or not. */
	void (*on_pause)(void *state, const struct pause *pause);
	/* See model/request.h. Requests are only followed if an observer has one of these. */
	void (*on_stint)(void *state, const struct stint *stint);
	void (*on_request)(void *state, const struct request *request);
	void (*on_transfer)(void *state, const struct socket_transfer *transfer);
	/* These five are selected by their owner. A TCP connection is told when it ends. */
	void (*on_connection)(void *state, const struct socket *socket);
	void (*on_arrival)(void *state, const struct arrival *arrival);
	void (*on_retransmit)(void *state, const struct retransmit *retransmit);
	void (*on_block_request)(void *state, const struct block_request *request);
	void (*on_uring_request)(void *state, const struct uring_request *request);
	/* For every socket, selected or not, and at the latest when the window ends. */
	void (*on_socket_end)(void *state, const struct socket *socket);
	/* For every thread, selected or not, and at the latest when the window ends. */
	void (*on_thread_end)(void *state, const struct thread *thread);
	/* Each event of these kinds, once it has been applied. thread is on its CPU, or NULL. */
	uint8_t kinds[12];
	void (*on_event)(void *state, const struct event *event, const struct thread *thread);
};

/*
 * Which threads are selected: those that match every list. An empty list matches any. A thread
 * matches an endpoint while it works on one of its requests.
 */
struct thread_filter {
	struct strings comms; /* globs */
	struct ids tids;
	uint32_t pid;		 /* or 0 */
	struct strings services; /* globs */
	struct strings endpoints;
};

/* Whether any of its lists is. */
bool thread_filter_is_given(const struct thread_filter *filter);

/* What has happened within the window so far. */
struct event_counts {
	uint64_t events;
	uint64_t dropped; /* by full rings */
	uint64_t damaged; /* in parts of a file that cannot be read */
	uint64_t missed[MISS_CAUSES];
	uint64_t unpaired; /* entries, exits and wakeups whose partner never came */
	/* No events are lost with these: a wait keeps its time. */
	uint64_t skipped_stacks;
	uint64_t skipped_samples;
};

struct model;

/* The window is the time after start_ns. The filter, which may be NULL, must outlive the model. */
struct model *model_create(const struct trace_info *info, uint64_t start_ns,
			   const struct thread_filter *filter) NEVER_NULL;
void model_destroy(struct model *model);
void model_observe(struct model *model, const struct observer *observer, void *state);
/* After the last model_observe(): spares it the tracking of sockets, if no observer is told of
 * them. */
void model_skip_sockets(struct model *model);

void model_feed(struct model *model, const struct event *events, size_t count);
/* Ends every span at time_ns, which is no earlier than any event so far. Episodes go on. */
void model_cut(struct model *model, uint64_t time_ns);
/* The last cut, if events follow it. What only they can tell is left open until model_finish(). */
void model_close_window(struct model *model, uint64_t time_ns);
/*
 * A thread that was woken on its way to sleep is not blocked, unless another wakeup comes before it
 * runs. Give the events that follow the closed window to this for as long as it returns true.
 */
bool model_find_wakeups(struct model *model, const struct event *events, size_t count);
/*
 * A wait's stack is recorded at its end, which may lie beyond the window. Before model_finish(),
 * give the events that follow the window to this for as long as it returns true.
 */
bool model_find_stacks(struct model *model, const struct event *events, size_t count);
/* Ends the window: every span, episode and thread. */
void model_finish(struct model *model, uint64_t time_ns);

/* Takes in the counts and names of a model whose window ended where this one's began. */
void model_merge(struct model *model, const struct model *earlier);

/* Adds the events from which a new model reaches this one's state: a keyframe. */
void model_restate(struct model *model, uint64_t time_ns, struct batch *keyframe);

const struct trace_info *model_info(const struct model *model);
uint64_t model_start_ns(const struct model *model);
/* The time of the last event or cut. */
uint64_t model_now_ns(const struct model *model);
const struct event_counts *model_counts(const struct model *model);
/* Each of these returns NULL if there is none. */
const struct thread *model_thread(const struct model *model, uint32_t tid);
const struct thread *model_thread_at(const struct model *model, size_t index);
/* The wait that the thread is blocked in. It has no cause until it ends. */
const struct wait *model_present_wait(const struct thread *thread);
const char *model_name(const struct model *model, enum name_space space, uint64_t id);
/* Zeros for NO_SYSCALL. */
struct syscall_class model_syscall(const struct model *model, int syscall);
/* In CPUs, or 0 if the cgroup had none. */
double model_cpu_quota(const struct model *model, uint64_t cgroup_id);
/* Whether any list of the filter is given. */
bool model_is_filtered(const struct model *model);
/* Whether --comm and --tid select it. Without them, even an unknown one is. */
bool model_selects(const struct model *model, const struct who *who);
/* Above every thread's index. */
size_t model_thread_slots(const struct model *model);
/* Whether it is a light trace's: no syscall is counted, and user and kernel time are estimates. */
bool model_is_light(const struct model *model);
/* For one span. A light trace's samples cannot say which of its spans ran in the kernel. */
const char *model_state_name(const struct model *model, enum state state);
struct label model_irq_name(const struct model *model, uint32_t irq);

uint64_t counts_lost(const struct event_counts *counts);
/* Adds what the recorder could not do, what was lost, and a filter that matched nothing. */
void model_add_warnings(const struct model *model, struct strings *warnings);
