/* The inside of the model, shared by the files of this folder alone. */
#pragma once

#include <sys/queue.h>

#include "base/dict.h"
#include "model/tracker.h"

enum { MAX_NESTED_IRQS = 3 };

#define NEXT_CALL UINT64_MAX

/* What a call on a socket moved, where its result does not say. */
struct amendment {
	uint64_t call_ns; /* the start of the call that it is for */
	uint64_t size_bytes;
	uint32_t messages;
	bool is_peek;
};

/* What HotSpot's VM thread is doing, or did last. */
struct vm_operation {
	uint64_t start_ns;  /* or 0 */
	uint64_t queued_ns; /* the part for which the thread had no CPU */
	/* The end of the one before, as long as it is only presumed that another follows; or 0. */
	uint64_t presumed_since_ns;
	const struct stack *trigger;
	uint64_t dropped_events; /* by the time that it began */
	bool has_used_workers;
	bool is_handshake; /* which stops one thread at a time */
};

/* A process with what only the model needs of it. */
struct live_process {
	struct process process;
	struct map futexes; /* struct user_lock, by address */
	struct vm_operation vm_operation;
};

/* A thread with all that the state machine knows of it. */
struct task {
	struct thread thread;
	struct span span; /* the open one */
	struct cpu *cpu;  /* NULL unless it is known to be on one */
	/* Whether it is known if it is in user code, a syscall or a fault. */
	bool is_mode_known;
	bool is_newborn; /* it has yet to return from the call that made it */
	bool is_unborn;	 /* its life begins with the wakeup that follows */
	bool is_in_fault;
	bool has_run;
	bool is_in_kernel; /* in a light trace, by its last sample */
	bool is_sampled;
	bool is_on_unfollowed; /* it works on a request that was left out of the sample */
	bool serves_selected;  /* it works on a request that --service and --endpoint select */
	uint8_t hotspot_role;
	uint16_t last_cpu;
	uint64_t collecting_ns; /* for how long a runtime has been collecting garbage in it, or 0 */
	uint64_t collecting_until_ns;
	struct call call; /* open while span.syscall names it */
	struct wait wait; /* open in STATE_BLOCKED and STATE_RUNQUEUE */
	struct fault fault;
	struct lock_wait
		locks[2]; /* a sleeping lock and a spinning one; open unless lock_id is 0 */
	/* A wakeup can arrive before the sleeper has left its CPU, so keep it until the switch. */
	struct waker early_waker;
	uint64_t early_wake_ns;		  /* or 0 */
	struct cpu *awaited;		  /* the CPU whose count of waiters includes it */
	uint64_t seen_ns;		  /* its last EVENT_THREAD */
	uint64_t born_ns;		  /* or 0 if that was not seen */
	const struct stack *waking_stack; /* of the call that began at waking_call_ns */
	uint64_t waking_call_ns;	  /* or NEXT_CALL */
	struct amendment amendment;
	LIST_ENTRY(task) in_queue;
	bool is_in_queue; /* of its CPU */
	bool is_reclaiming;
	bool lacks_stack; /* of the wait that it was in at the end of the window */
	bool is_in_doubt; /* it may have been awake at the end of the window */
	bool has_submitted_aio;
	uint64_t throttled_since_ns; /* while its span is throttled */
	uint64_t idle_end_ns;	     /* of its last blocking wait if that was for work, else 0 */
	uint64_t taken_lock;	     /* the futex that it last waited on as on a mutex */
	uint64_t taken_semaphore;    /* that it has taken and not given back */
	bool takes_by_zero;	     /* it did so by waiting for 0, not by subtracting */
	struct wait lock_wait;	     /* if it has a thread, it has ended and its call has not */
};

struct cpu {
	struct task *task;
	uint32_t irqs[MAX_NESTED_IRQS];
	uint32_t irq_depth;
	enum state occupant; /* without a task: STATE_IDLE, STATE_OTHER or STATE_UNKNOWN */
	struct span span;    /* the open one, without a task */
	struct slice slice;  /* open unless the occupant is unknown */
	struct who stranger;
	LIST_HEAD(, task) queue; /* the threads that wait for it and are not throttled */
	uint32_t waiters;	 /* those of them that are selected */
	uint64_t waiters_since_ns;
	bool is_losing;
	bool was_in_kernel; /* at its last sample, which stands in for threads that have had none */
};

struct listener {
	const struct observer *observer;
	void *state;
};

struct listeners {
	struct listener *items;
	size_t count;
	size_t capacity;
};

/* Those who have each function of struct observer. */
struct audience {
	struct listeners on_span, on_cpu_span, on_call, on_wait, on_slice, on_fault, on_lock,
		on_sample, on_stint, on_request, on_thread_end, on_event;
	struct listeners on_wait_end, on_steal;
	struct listeners on_fault_sample, on_pause, on_parked;
	struct listeners on_transfer, on_connection, on_arrival, on_retransmit, on_block_request,
		on_uring_request, on_socket_end;
};

/* A light trace's latest stretch of full detail. */
struct detail {
	uint32_t groups; /* that it adds, or 0 once it is over */
	uint64_t start_ns;
	uint64_t end_ns;
};

/* The requests that were read in the window, and how many they stand for. */
struct sampled_requests {
	uint64_t followed;
	uint64_t estimated;
};

struct model {
	struct cpu *cpus;
	struct audience audience; /* empty until the window opens */
	uint64_t now_ns;
	uint16_t watchers[EVENT_KINDS]; /* a bit for each tracker, and one for observers */
	struct syscall_class syscalls[SYSCALL_IDS];
	struct trace_info info;
	uint64_t start_ns;
	bool is_open;
	bool is_light; /* at present */
	struct detail detail;
	struct sampled_requests sampled_requests;
	uint32_t losing_cpus;
	struct event_counts counts;
	struct listeners observers;
	VEC(void *) tracker_states;
	struct sockets *sockets;   /* among them, and needed at the end of each call on one */
	struct requests *requests; /* NULL unless an observer wants them */
	struct map tasks;	   /* by tid */
	struct map processes;	   /* by pid */
	VEC(struct task *) slots;
	VEC(uint32_t) free_slots;
	uint64_t serial;
	struct map shared_locks; /* struct user_lock of files and semaphores */
	bool is_finding_stacks;
	size_t lacking_stacks;
	size_t tasks_in_doubt;
	struct map names;
	struct map past_names; /* of cgroups that are gone, which keyframes leave out */
	struct stack_pool stacks;
	bool keeps_only_sleepers_stacks; /* which keyframes restate */
	const struct thread_filter *filter;
	bool has_matched;
	struct dict comms_seen;
	struct strings endpoints_seen;
};

/* Tells each listener that cares about the thread, which may be NULL. */
#define TELL(model, function, thread, item)                                                        \
	for (size_t listener_ = 0; listener_ < (model)->audience.function.count; listener_++) {    \
		const struct listener *to_ = &(model)->audience.function.items[listener_];         \
		if (is_selected(thread) || to_->observer->sees_all_threads)                        \
			to_->observer->function(to_->state, item);                                 \
	}

/* The same for something that belongs to a struct who, whose thread may be gone. */
#define TELL_OWNED(model, function, owner, item)                                                   \
	vec_for_each(to_, &(model)->audience.function)                                             \
		if (to_->observer->sees_all_threads || model_selects(model, owner))                \
			to_->observer->function(to_->state, item);

static inline bool sees_syscalls(const struct model *model)
{
	return (model->info.groups | model->detail.groups) & EVENTS_SYSCALLS;
}

static inline bool is_selected(const struct thread *thread)
{
	return thread && thread->is_selected;
}

/* Ends the open span now. The next one is the same until it is changed. */
static inline void task_close_span(struct model *model, struct task *task)
{
	struct span *span = &task->span;

	span->end_ns = model->now_ns;
	if (span->end_ns > span->start_ns || span->is_entry)
		TELL(model, on_span, &task->thread, span)
	span->start_ns = model->now_ns;
	span->is_entry = false;
}

/* Works out the state of a thread that is on a CPU. */
static inline void task_settle(struct task *task)
{
	const struct cpu *cpu = task->cpu;
	struct span *span = &task->span;

	if (cpu->irq_depth) {
		span->state = STATE_IRQ;
		span->irq = cpu->irqs[min_u64(cpu->irq_depth, MAX_NESTED_IRQS) - 1];
	} else if (task->is_in_fault) {
		span->state = STATE_FAULT;
	} else if (span->syscall != NO_SYSCALL || task->is_newborn || task->thread.is_kernel ||
		   task->is_in_kernel) {
		span->state = STATE_SYSCALL;
	} else {
		span->state = task->is_mode_known ? STATE_USER : STATE_UNKNOWN;
	}
}

/* threads.c: who is who. */
struct task *task_ensure(struct model *model, uint32_t tid);
struct who task_who(const struct task *task);
struct who who_of_record(const struct thread_record *record);
/* Returns NULL unless that very thread is traced and alive. */
struct task *task_find(const struct model *model, const struct who *who);
void task_end(struct model *model, struct task *task);
void apply_thread(struct model *model, const struct event *event);
void apply_exec(struct model *model, const struct event *event);

/* filter.c */
void task_select(struct model *model, struct task *task);
bool model_filters_requests(const struct model *model);
bool filter_selects_endpoint(struct model *model, const struct endpoint *endpoint);
void filter_add_warning(const struct model *model, struct strings *warnings);

/* running.h has the hot transitions; running.c the rest of what happens on a CPU. */
void task_set_mode(struct model *model, struct task *task, uint64_t wait_word, uint64_t a,
		   uint64_t b);
void task_forget_mode(struct model *model, struct task *task);
void task_end_fault(struct model *model, struct task *task, uint32_t flags);
void task_end_lock(struct model *model, struct lock_wait *lock);
void task_abandon_call(struct model *model, struct task *task, bool is_cut);
void apply_fault(struct model *model, struct task *task, const struct event *event);
void apply_steal(struct model *model, struct task *task, const struct event *event);
void apply_signal(struct model *model, struct task *task, const struct event *event);
void apply_lock(struct model *model, struct task *task, const struct event *event);
void apply_irq(struct model *model, struct cpu *cpu, const struct event *event);

/* light.c: calls and running time where syscalls have no events. */
void apply_light(struct model *model, struct task *task, const struct event *event);
/* The thread is found in this call. */
void light_see_call(struct model *model, struct task *task, unsigned id, uint64_t a, uint64_t b);
void light_see_sleep(struct model *model, struct task *task, uint64_t wait_word);
void light_see_arrival(struct model *model, struct task *task);
/* The thread has woken another. */
void light_see_wake(struct model *model, struct task *waker);

/* detail.c */
void apply_detail(struct model *model, const struct event *event);
void detail_add_warning(const struct model *model, struct strings *warnings);

/* requests/observer.c. The thread has begun its call. */
void requests_see_entry(struct requests *requests, const struct thread *thread);

/* cpus.c: who is on each CPU. */
void cpu_close_span(struct model *model, struct cpu *cpu);
void cpu_count_waiters(struct model *model, struct cpu *cpu);
/* Ends the slice, leaving the CPU and its thread unknown. */
void cpu_vacate(struct model *model, struct cpu *cpu);
void cpu_occupy(struct model *model, struct cpu *cpu, uint32_t tid);
void apply_switch(struct model *model, struct cpu *cpu, const struct event *event);

/* waits.c: threads that are off their CPUs. */
void task_begin_wait(struct model *model, struct task *task, uint32_t flags, uint64_t wait_word);
/* Whether it seems blocked, but was woken on its way to sleep. Its next wakeup or switch tells. */
bool task_may_be_awake(const struct model *model, const struct task *task);
/* It seemed blocked, and has got a CPU with no wakeup since it left. */
void task_explain_arrival(struct model *model, struct task *task);
/* Leaves the thread unknown. has_arrived says that it ended by getting a CPU. */
void task_end_wait(struct model *model, struct task *task, bool has_arrived);
/* Moves it to the count of waiters of the CPU that it now waits for, if any. */
void task_recount(struct model *model, struct task *task);
/* The thread has just been found throttled, and so is the rest of its cgroup on that CPU. */
void task_throttle_peers(struct model *model, const struct task *task);
void apply_wake(struct model *model, struct cpu *cpu, const struct event *event);
void apply_delivery(struct model *model, const struct event *event);
void apply_migrate(struct model *model, const struct event *event);

/* causes.c: what each wait was for. */
/* Gives the wait that has just ended its cause, and tells the observers. */
void task_tell_wait(struct model *model, struct task *task);
/* Tells of the lock_wait, if there is one. */
void task_tell_lock_wait(struct model *model, struct task *task);

/* user_locks.c: which futexes, files and semaphores are locks. */
static inline bool role_may_lock(enum syscall_role role)
{
	return role >= ROLE_FUTEX && role < ROLE_FIRST_FD;
}

/* The type of the lock that the ended wait was for, if any. */
enum lock_type user_lock_see_wait(struct model *model, struct task *task);
/* When the holder of the lock in the thread's call was last waiting for work, or 0. */
uint64_t user_lock_idle_until_ns(struct model *model, const struct task *task);
void user_lock_see_call(struct model *model, struct task *task);

/* hotspot.c */
void hotspot_see_name(struct task *task);
/* For each wait in a JVM, as it ends. Returns its cause. */
enum cause hotspot_see_wait(struct model *model, struct task *task);

/* pauses.c. collection is the one that the sample is in, or is NULL. */
void pauses_see_sample(struct model *model, struct task *task, const struct sample *sample,
		       const struct pause_kind *collection);

/* go.c */
void go_see_sample(struct model *model, struct task *task, const struct sample *sample);
void apply_world_stopped(struct model *model, const struct event *event);

/* loss_recovery.c: losing track, and finding it again. */
void apply_loss(struct model *model, struct cpu *cpu, const struct event *event);
void apply_gap(struct model *model, const struct event *event);
/* The thread turns out to be on the CPU, since a moment that is not known. */
void task_lose_arrival(struct model *model, struct task *task, const struct cpu *cpu);
void apply_cpu(struct model *model, struct cpu *cpu, const struct event *event);
void apply_thread_state(struct model *model, const struct event *event);
void apply_roll_call(struct model *model, const struct event *event);

/* stacks.c */
void apply_stack(struct model *model, const struct event *event);
void apply_skipped_stacks(struct model *model, const struct event *event);
void task_restate_stacks(const struct task *task, struct batch *keyframe);

/* transfers.c */
void task_end_socket_call(struct model *model, struct task *task);

/* names.c */
void apply_name(struct model *model, const struct event *event);

/* window.c */
void model_open_window(struct model *model);
/* Again whenever is_light changes. */
void model_seat_call_listeners(struct model *model);
void model_dismiss_audience(struct model *model);
