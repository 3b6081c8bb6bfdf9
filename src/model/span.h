/* What the model tells analyses. Times are on the events' clock, and always inside the window. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/lock_type.h"
#include "base/stack.h"
#include "bpf/shared.h"

enum state {
	STATE_USER,
	STATE_SYSCALL, /* all of a kernel thread's running time too */
	STATE_FAULT,
	STATE_IRQ,
	STATE_RUNQUEUE,
	STATE_BLOCKED,
	STATE_UNKNOWN,
	THREAD_STATES,
	/* Only CPUs are in these. */
	STATE_IDLE = THREAD_STATES,
	STATE_OTHER, /* running an untraced thread */
	STATES,
};

/* The kind of thing that a thread is blocked on. Keyframes store these numbers. */
enum block_reason {
	REASON_FUTEX,
	REASON_POLL,
	REASON_SLEEP,
	REASON_NET,
	REASON_PIPE,
	REASON_DISK,
	REASON_CHILD,
	REASON_KERNEL_LOCK,
	REASON_OTHER,
	REASONS,
};

/* What time is spent on. A wait has one of those up to CAUSE_RUN_QUEUE. */
enum cause {
	CAUSE_IDLE,	     /* for lack of work: a poll, an accept, a condition variable, a join */
	CAUSE_SLEEP,	     /* for a timer */
	CAUSE_PEER,	     /* for a socket, a pipe, a child or a device */
	CAUSE_FIRST_HOLD_UP, /* from here on, the thread has work to do */
	CAUSE_LOCK = CAUSE_FIRST_HOLD_UP,
	CAUSE_DISK,
	CAUSE_MEMORY,
	CAUSE_STOPPED, /* by a signal, a debugger or a frozen cgroup */
	CAUSE_PAUSE,   /* by its runtime, as to collect garbage: see model/pauses.h */
	CAUSE_RUN_QUEUE,
	CAUSE_THROTTLED,
	CAUSE_INTERRUPTS,
	CAUSE_COMPUTING,
	/* Only requests have the rest. */
	CAUSE_CLIENT,	 /* it waits for its own client to send or to read */
	CAUSE_QUEUED,	 /* it is ready, and no thread is free for it */
	CAUSE_POOL,	 /* it waits for a connection to make a call on */
	CAUSE_CALL,	 /* it waits for a reply, and the callee's own steps do not tell why */
	CAUSE_TIMER,	 /* no thread is on it, until a timer brings one back */
	CAUSE_SUSPENDED, /* the same, but it is not known what it waits for */
	CAUSE_STREAMING, /* between the chunks of its reply */
	CAUSES,
};

extern const char *const cause_names[CAUSES];

extern const char *const lock_type_names[LOCK_TYPES];

/* As JSON spells them. */
extern const char *const state_names[STATES];
extern const char *const reason_names[REASONS];
extern const char *const waker_names[WAKER_CONTEXTS];

enum { NO_SYSCALL = -1 };

struct process {
	uint32_t pid;
	uint32_t parent_pid;
	uint32_t inner_pid; /* in a PID namespace of its own, or 0 */
	uint64_t serial;    /* unlike a pid, never used again */
	uint32_t thread_count;
	char comm[COMM_BYTES]; /* of its main thread */
	bool is_go;	       /* its runtime parks, preempts and replaces threads by itself */
	bool is_hotspot;
	struct pause_history *pauses; /* NULL until it has had one */
};

/* A traced thread. It lives until on_thread_end has been called for it. */
struct thread {
	uint32_t tid;
	uint32_t inner_tid;
	uint32_t index;	 /* small, for arrays; another thread gets it after this one's end */
	uint64_t serial; /* from 1, and never used again */
	struct process *process;
	uint64_t cgroup_id;
	char comm[COMM_BYTES];
	bool is_kernel;
	bool is_housekeeping; /* a runtime's own: its collector's or its compiler's */
	bool is_selected;     /* by --comm and --tid, under its present name */
	bool was_selected;    /* at any time in the window */
};

/* A thread's spans tile its life. An interval's edge or a change of name also ends one. */
struct span {
	const struct thread *thread; /* NULL in a CPU's span */
	uint64_t start_ns;
	uint64_t end_ns;
	uint32_t irq;	 /* the interrupt id, in STATE_IRQ */
	int16_t syscall; /* the id of the call that the thread is inside, or NO_SYSCALL */
	uint16_t cpu;	 /* that it runs on, waits for, or last ran on */
	uint8_t state;
	uint8_t reason;	   /* in STATE_BLOCKED */
	bool is_entry;	   /* a syscall or fault begins here; only such a span can be empty */
	bool is_throttled; /* in STATE_RUNQUEUE: by its cgroup's quota */
};

/* The rest are episodes, told once when they end. One is cut if an edge or a loss hides a part. */

struct call {
	const struct thread *thread;
	uint64_t start_ns;
	uint64_t end_ns;
	int64_t result;
	uint64_t object; /* a socket's id, a file's inode, or a futex's address */
	uint32_t fd;	 /* or the futex operation */
	int16_t syscall;
	uint16_t weight; /* of a light trace's read or write: how many it stands for. Else 0 or 1 */
	uint16_t traits; /* enum syscall_trait */
	uint8_t role;	 /* enum syscall_role */
	uint8_t fd_kind; /* enum fd_kind */
	uint8_t lock_type; /* if its object is known to be a lock */
	bool has_result;
	bool is_error;
	bool is_cut;
};

/* Any thread, traced or not. One that is not known has an empty name. */
struct who {
	uint64_t serial; /* 0 unless it is traced */
	uint32_t tid;
	uint32_t pid;
	char comm[COMM_BYTES];
};

/*
 * Both are NULL if none was taken; otherwise either may be empty. They last as long as the model,
 * and equal stacks are equal pointers.
 */
struct stacks {
	const struct stack *kernel;
	const struct stack *user;
};

struct waker {
	uint8_t context;      /* enum waker_context */
	struct who who;	      /* in WAKER_THREAD, or if it has sent_ns */
	uint64_t sent_ns;     /* when a thread of another host sent what ended the wait, or 0 */
	uint64_t idle_end_ns; /* when its last blocking wait ended, if that was for work; else 0 */
	/* Its user stack in a futex call: for a long wait, and a sample of short ones. Or NULL. */
	const struct stack *stack;
};

/*
 * One absence from the CPU. Its parts follow each other, and any may be empty:
 *
 *   start_ns  idle  cause_start_ns  blocked  ready_ns  in the run queue  throttled  end_ns
 *
 * Only a wait for a lock has the first: the time for which the lock's holder was waiting for work.
 */
struct wait {
	const struct thread *thread;
	uint64_t start_ns;
	uint64_t cause_start_ns;
	uint64_t ready_ns;
	uint64_t end_ns;
	uint64_t throttled_ns;
	struct waker waker;   /* or the parent, for a new thread */
	struct stacks stacks; /* for a wait over --stack-min, and a sample of the shorter ones */
	uint64_t object;      /* as in a call, or the id of a kernel lock */
	uint32_t fd;
	int16_t syscall;
	uint16_t cpu;
	uint8_t reason;
	uint8_t cause;	     /* of the blocked part, or CAUSE_RUN_QUEUE if it was not blocked */
	uint8_t lock_type;   /* with CAUSE_LOCK */
	uint16_t stopped_by; /* with CAUSE_STOPPED: one of SCHED_ANY_STOP */
	bool was_blocked;
	bool was_queued;
	bool is_preempted; /* it left its CPU with more to do */
	bool is_in_fault;
	bool is_throttled;  /* for some or all of its time in the run queue */
	bool is_event_loop; /* in epoll or io_uring, which hardly ever wait for just one answer */
	bool is_for_input;  /* for something outside the process to give it work or an answer */
	bool is_unreleased; /* with CAUSE_LOCK: the window or a signal ended it, not the holder */
	bool is_start_cut;
	bool is_end_cut;
};

/* The time that it was blocked for its cause. */
static inline uint64_t wait_blocked_ns(const struct wait *wait)
{
	return wait->ready_ns - wait->cause_start_ns;
}

/* The time that it was in the run queue and not throttled. */
static inline uint64_t wait_queued_ns(const struct wait *wait)
{
	return wait->end_ns - wait->ready_ns - wait->throttled_ns;
}

/* One stay on a CPU, by anyone. */
struct slice {
	const struct thread *thread; /* NULL if it is idle or untraced */
	struct who who;
	uint64_t start_ns;
	uint64_t end_ns;
	uint64_t delayed_ns; /* how long selected threads waited for this CPU meanwhile, summed */
	uint16_t cpu;
	bool is_idle;
	bool has_switched; /* it ended with a switch that is in the trace */
	bool is_voluntary;
	bool has_migrated; /* the thread's last slice was on another CPU */
	bool is_cut;
};

/* A timer found the thread on a CPU. */
struct sample {
	const struct thread *thread;
	uint64_t time_ns;
	uint64_t period_ns; /* the CPU time that it stands for */
	uint64_t faults;    /* that a sample of page faults stands for instead */
	struct stacks stacks;
	uint16_t cpu;
	bool holds_gil; /* Python's interpreter lock */
};

struct fault {
	const struct thread *thread;
	uint64_t start_ns;
	uint64_t end_ns;
	uint64_t address;
	uint32_t flags; /* enum fault_flag */
};

/* Part of a thread's time on a CPU, before end_ns, for which the hypervisor ran something else. */
struct steal {
	const struct thread *thread;
	uint64_t end_ns;
	uint64_t stolen_ns;
};

/* Contention for a kernel lock, spinning or asleep. */
struct lock_wait {
	const struct thread *thread;
	uint64_t start_ns;
	uint64_t end_ns;
	uint64_t lock_id;
	uint32_t flags;	 /* enum lock_flag */
	int16_t syscall; /* that it was taken in, or NO_SYSCALL */
	bool is_in_fault;
};
