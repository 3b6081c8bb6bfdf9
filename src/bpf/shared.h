/*
 * What the kernel side and user space agree on. The events' numbers and fields are also the file
 * format (docs/development/format.md): never change one, only add. A payload may grow at its end.
 */
#pragma once

#include <linux/types.h>

#include "bpf/shared_hash.h"

/* The groups of events. An analysis names those it needs, and only their hooks are attached. */
enum event_group {
	EVENTS_THREADS = 1 << 0, /* births, deaths, names and switches; always on */
	EVENTS_SCHED = 1 << 1,	 /* wakeups and migrations */
	EVENTS_REASONS = 1 << 2, /* what a thread waits in, and the context of its waker */
	EVENTS_SYSCALLS = 1 << 3,
	EVENTS_IRQS = 1 << 4,
	EVENTS_FAULTS = 1 << 5,
	EVENTS_IDLE = 1 << 6, /* when CPUs go idle, whoever ran before */
	EVENTS_MAPPINGS = 1 << 7,
	EVENTS_STACKS = 1 << 8,
	EVENTS_SAMPLES = 1 << 9,
	EVENTS_SOCKETS = 1 << 10,
	EVENTS_TCP = 1 << 11,
	EVENTS_BLOCK = 1 << 12,
	EVENTS_URING = 1 << 13,
	EVENTS_EXECS = 1 << 14,
	EVENTS_ARGS = 1 << 15,
	EVENTS_FUNCTIONS = 1 << 16,
	EVENTS_MARKS = 1 << 17,
	EVENTS_COUNTERS = 1 << 18,
	EVENTS_MEMORY = 1 << 19,
	EVENTS_MESSAGES = 1 << 20, /* the names and bounds of requests and replies */
	EVENTS_TLS = 1 << 21,	   /* the same inside TLS */
	EVENTS_LIGHT = 1 << 22,	   /* calls only where a thread is found in one: see light.h */
	/* Reads and writes of sockets. EVENTS_SYSCALLS has them too: see groups_with_implied(). */
	EVENTS_TRANSFERS = 1 << 23,
	EVENTS_SOME_DETAIL = 1 << 24, /* a light trace that may have stretches: see EVENT_DETAIL */
};

/* Either tells which call a thread waits in, and what that acts on. */
#define CALL_GROUPS (EVENTS_SYSCALLS | EVENTS_LIGHT)

/*
 * An event has a time, a CPU and three fields: aux, a and b. From EVENT_FIRST_PAYLOAD on, it has a
 * and a payload instead. One that names no thread is about the thread on its CPU.
 */
enum event_kind {
	EVENT_SYSCALL_ENTER = 1, /* aux syscall id; a, b by its role: see enum syscall_role */
	EVENT_SYSCALL_EXIT = 2,	 /* a result */
	EVENT_SWITCH = 3,    /* aux enum sched_flag; a previous tid | next << 32; b its WAIT_* */
	EVENT_WAKE = 4,	     /* aux enum waker_context | flags; a tid | waker << 32; b its CPU */
	EVENT_MIGRATE = 5,   /* a tid; b the new CPU */
	EVENT_IRQ_ENTER = 6, /* a interrupt id */
	EVENT_IRQ_EXIT = 7,
	EVENT_FAULT_ENTER = 8, /* aux enum fault_flag; a the page's address */
	EVENT_FAULT_EXIT = 9,  /* aux FAULT_MAJOR or 0 */
	EVENT_LOCK_BEGIN = 10, /* aux enum lock_flag; a lock id */
	EVENT_LOCK_END = 11,   /* a lock id */
	EVENT_SIGNAL = 12,     /* a the signal being delivered */
	EVENT_EXEC = 13,       /* a the tid before; b the tid after */
	EVENT_LEAVE = 14,      /* a tid, alive but no longer in the target */
	EVENT_CPU = 15,	       /* aux enum cpu_news; a the tid on the CPU; b its WAIT_* */
	EVENT_LOSS_BEGIN = 16, /* the CPU's ring is full */
	EVENT_LOSS_END = 17,   /* a events dropped */
	EVENT_MISSED = 18,     /* aux enum miss_cause; a count */
	/* Every thread alive has had an EVENT_THREAD since the time a; b 0, or its host + 1. */
	EVENT_ROLL_CALL = 19,
	/* Only a light recording has the next four. */
	EVENT_IN_CALL = 20, /* as EVENT_SYSCALL_ENTER; above the id, log2 of its sampling weight */
	EVENT_CALL_RESULT = 21, /* a what that read or write of a socket gave */
	EVENT_UNFOLLOWED = 22,	/* a a socket now left out, or 0; aux 1 if the thread's work is */
	EVENT_MODE = 23,	/* aux 1 if a tick found the thread in the kernel, else 0 */
	EVENT_FUNCTION = 24,	/* aux enum function_flag; a the frame; b the function's id */
	EVENT_DETAIL = 25,	/* a the groups that a light trace adds from here on, or 0 */
	EVENT_STACKS_SKIPPED = 30, /* aux STACK_WAIT or STACK_SAMPLE; a count */
	/* shared_io.h has the flags and payloads of sockets, disks and io_uring. */
	EVENT_READABLE = 32, /* aux enum arrival_flag; a socket id; b bytes, or 0 for a datagram */
	EVENT_TRANSFER = 33, /* aux enum transfer_flag; a socket id; b bytes | messages << 32 */
	EVENT_SOCKET_RTT = 34,	   /* a socket id; b microseconds */
	EVENT_SOCKET_GONE = 35,	   /* a socket id */
	EVENT_BLOCK_DONE = 36,	   /* aux 1 if it failed; a request id */
	EVENT_URING_SUBMIT = 37,   /* aux opcode; a request id | tid << 32; b ring + user data */
	EVENT_URING_COMPLETE = 38, /* aux enum uring_flag; a request id, or 0 and b as above */
	EVENT_SOCKET_SENT =
		39, /* a socket id; b the bytes written to it so far, before this call */
	EVENT_DELIVERY =
		40, /* a the tid just woken | another host's sender << 32; b ns since it sent */
	EVENT_SOCKET_UNREAD = 41, /* a socket id; b the bytes of TLS records that this read left */
	EVENT_MESSAGE = 44,	  /* see trace/message.h */
	EVENT_TLS_ENTER = 45,	  /* these two never leave the live source: see shared_tls.h */
	EVENT_TLS_SOCKET = 46,
	EVENT_STALL_BEGIN = 50, /* aux enum stall_cause: the thread must free memory to get some */
	EVENT_STALL_END = 51,
	EVENT_STEAL =
		52, /* a ns that the hypervisor has taken since the last, or since the switch */
	EVENT_RESIDENT = 60, /* a pid; b its bytes of anonymous memory, or 0 if it has exited */
	EVENT_WORLD_STOPPED = 61, /* a pid; b the ns for which Go has stopped it in a collection */
	/* Made by sources and never stored. */
	EVENT_TICK = 62, /* only says that time has come this far */
	EVENT_GAP = 63,	 /* a events, of any CPU, are missing until the keyframe that follows */

	EVENT_FIRST_PAYLOAD = 64,
	EVENT_INFO = 64,	 /* struct trace_info */
	EVENT_NAME = 65,	 /* a enum name_space << 56 | id; the text */
	EVENT_THREAD = 66,	 /* a enum thread_news; struct thread_record, perhaps nested */
	EVENT_THREAD_STATE = 67, /* a tid; struct state_record */
	EVENT_STRANGER = 68,	 /* struct thread_record of the untraced thread on the CPU */
	EVENT_MAPPING = 69,	 /* a pid; struct mapping_record, then the path */
	EVENT_UNMAPPED = 70,	 /* a pid; an array of struct unmapped_range */
	EVENT_ARGS_ENTER = 76,	 /* a syscall id; struct entry_record, then pieces */
	EVENT_ARGS_EXIT = 77,	 /* a result; struct exit_record, then pieces */
	EVENT_EXEC_ARGS = 78,	 /* a result; struct exec_record, then strings */
	EVENT_STACK = 80,	 /* a tid; struct stack_record */
	EVENT_LATE_NAME = 81,	 /* a the pending_id of frames in earlier stacks; their name */
	EVENT_COUNTS = 84,	 /* a tid; struct counts_record */
	EVENT_SOCKET = 86,	 /* a socket id; struct socket_record */
	EVENT_ACCEPT = 87,	 /* a socket id; struct holder */
	EVENT_SOCKET_PEER = 88,	 /* a socket id; struct holder */
	EVENT_RETRANSMIT = 89,	 /* a socket id; struct retransmit_record */
	EVENT_BLOCK_ISSUE = 90,	 /* a request id; struct block_record */
	EVENT_SOCKET_USER = 91,	 /* a socket id; struct holder; only in keyframes */
	EVENT_MARK = 96,	 /* a a request's id; struct mark_record, then the name */
	EVENT_PARKED = 111,	 /* see trace/parked_event.h */
	/* These never leave the live source. shared_messages.h has the first three. */
	EVENT_RAW_VOID = 124, /* a copy that failed */
	EVENT_RAW_BYTES = 125,
	EVENT_RAW_CALL = 126,
	EVENT_RAW_STACK = 127, /* struct raw_stack */
	EVENT_KINDS = 128,
};

#define TID_IDLE 0U
#define TID_OTHER 0xffffffffU /* an untraced thread */

/* A syscall id is its number, plus SYSCALL_COMPAT if it is from the 32-bit table. */
enum { SYSCALL_INVALID = 1023, SYSCALL_COMPAT = 1024, SYSCALL_IDS = 2048 };

enum { MAX_SAMPLING_SHIFT = 15 };

enum syscall_role {
	ROLE_NONE,
	ROLE_POLL,
	ROLE_SLEEP,
	ROLE_CHILD,
	ROLE_DISK,
	ROLE_SIGRETURN,
	ROLE_FUTEX_OTHER,
	ROLE_FUTEX,	/* a the operation; b the address */
	ROLE_FLOCK,	/* a the descriptor; b its inode */
	ROLE_FCNTL,	/* the same if it waits for a lock, else zeros */
	ROLE_SEMAPHORE, /* a and b: see SEMAPHORE_MAKE */
	/* From here on, a is the descriptor | enum fd_kind << 32, and b its socket id or inode. */
	ROLE_FIRST_FD,
	ROLE_FD = ROLE_FIRST_FD,
	ROLE_READ,
	ROLE_WRITE,
	ROLE_SYNC,
};

enum fd_kind {
	FD_NONE,
	FD_FILE,
	FD_BLOCK,
	FD_PIPE,
	FD_DEVICE,
	FD_OTHER, /* eventfd, timerfd and the like */
	FD_FIRST_SOCKET,
	FD_SOCKET = FD_FIRST_SOCKET, /* none of the next three */
	FD_TCP,
	FD_UDP,
	FD_UNIX,
};

/* Where a thread is, in one word: its syscall id + 1 (or 0), and that call's enum fd_kind. */
#define WAIT_MAKE(syscall, fd_kind) ((__u64)((syscall) + 1) | (__u64)(fd_kind) << 16)
#define WAIT_SYSCALL(word) ((int)((word)&0xffff) - 1)
#define WAIT_FD_KIND(word) ((word) >> 16 & 0xff)
/* In a call that polls: its first argument is 0. A select of no descriptors is a sleep. */
#define WAIT_FIRST_IS_ZERO (1ULL << 24)

/* The first five describe the thread that leaves the CPU. */
enum sched_flag {
	SCHED_SLEEPS = 1 << 0,
	SCHED_UNINTERRUPTIBLE = 1 << 1,
	SCHED_IO_WAIT = 1 << 2,
	SCHED_DEAD = 1 << 3,
	SCHED_THROTTLED = 1 << 4, /* by its cgroup's quota; in EVENT_WAKE, the one woken is */
	SCHED_STRANGER = 1 << 5,  /* it, or the waker, is the CPU's last EVENT_STRANGER */
	SCHED_RUNNING = 1 << 6,	  /* in a state_record: it is on its CPU */
	SCHED_STOPPED = 1 << 7,	  /* with SCHED_SLEEPS: by a signal */
	SCHED_PTRACED = 1 << 8,	  /* by a debugger */
	SCHED_FROZEN = 1 << 9,	  /* by a freezer */
	SCHED_ANY_STOP = SCHED_STOPPED | SCHED_PTRACED | SCHED_FROZEN,
	SCHED_PREEMPTED = 1 << 10,  /* in a keyframe: it is in the run queue without having slept */
	SCHED_RECLAIMING = 1 << 11, /* in a keyframe: it is between EVENT_STALL_BEGIN and its end */
};

enum waker_context {
	WAKER_UNKNOWN,
	WAKER_THREAD, /* also a softirq that delivers what the thread itself just sent */
	WAKER_TIMER,
	WAKER_DISK,
	WAKER_NETWORK,
	WAKER_INTERRUPT,
	WAKER_CONTEXTS,
	WAKER_CONTEXT_MASK = 0xf,
};

/* An interrupt id is one of these classes plus a number within it. */
enum irq_id {
	IRQ_DEVICE = 1 << 24,
	IRQ_SOFT = 2 << 24,
	IRQ_CPU = 3 << 24,
	IRQ_TIMER = IRQ_CPU,
	IRQ_RESCHEDULE,
	IRQ_CALL,
	IRQ_WORK,
	IRQ_NMI,
	IRQ_OTHER,
	IRQ_NUMBER_MASK = IRQ_DEVICE - 1,
};

enum fault_flag { FAULT_WRITE = 1, FAULT_IN_KERNEL = 2, FAULT_MAJOR = 4 };

/* The kernel's own LCB_F_ values. */
enum lock_flag { LOCK_SPIN = 1, LOCK_READER = 2, LOCK_WRITER = 4, LOCK_MUTEX = 32 };

/* Added to a futex operation that expects the value 2, which marks a mutex as contended. */
enum { FUTEX_EXPECTS_TWO = 1 << 16 };

/* Of a semop's first operation, a has the change and SEMAPHORE_UNDOES, and b is made by this. */
#define SEMAPHORE_MAKE(set, number) (((__u64)(__u32)(set) + 1) << 16 | (number))
#define SEMAPHORE_SET(b) ((__u32)((b) >> 16) - 1)
#define SEMAPHORE_NUMBER(b) ((__u32)(b)&0xffff)
#define SEMAPHORE_CHANGE(a) ((__s16)(a))
enum { SEMAPHORE_UNDOES = 1 << 16 };

enum stall_cause { STALL_RECLAIM, STALL_CGROUP_RECLAIM, STALL_COMPACTION, STALL_CAUSES };

enum miss_cause {
	MISS_NESTED,	/* the kernel skipped a hook that fired inside itself */
	MISS_NO_MEMORY, /* a map was full or an allocation failed */
	MISS_MAPPINGS,	/* the ring of mappings was full */
	MISS_CAUSES,
};

enum cpu_news {
	CPU_FOUND,
	CPU_MISSED,  /* the thread's arrival was missed, and there is no b */
	CPU_UNKNOWN, /* an imported file does not say who is on it; there is no a either */
};

enum thread_news { THREAD_SEEN, THREAD_BORN, THREAD_CHANGED };

enum { COMM_BYTES = 16 };

/* Ids are those of hookline's PID namespace; a thread outside it has zeros. */
struct thread_record {
	__u32 tid;
	__u32 pid;
	__u32 parent_pid;
	__u32 is_kernel; /* it never runs user code */
	__u64 cgroup_id;
	char comm[COMM_BYTES];
};

/* A traced thread's ids in its own PID namespace, if that lies within hookline's. Else zeros. */
struct nested_thread_record {
	struct thread_record thread;
	__u32 inner_tid;
	__u32 inner_pid;
};

struct state_record {
	__u32 flags; /* enum sched_flag */
	__u32 cpu;
	__u64 wait;	 /* WAIT_* */
	__u64 syscall_a; /* as in EVENT_SYSCALL_ENTER */
	__u64 syscall_b;
	/* Only keyframes know the rest. */
	__u64 lock_id;
	__u64 fault_address;
	__u32 lock_flags;
	__u32 fault_flags;
	__u32 irqs[3]; /* the interrupts that it is inside, outermost first */
	__u8 is_in_fault;
	__u8 is_newborn;
	__u8 reason_plus_one; /* enum block_reason + 1, or 0 to work it out */
	__u8 is_mode_unknown;
};

enum { MAX_COUNTERS = 8 };

struct count {
	__u64 count;
	__u64 running_ns; /* less than the duration if counters took turns */
};

/* What was counted while a thread ran, up to the event. NAME_COUNTER says which is which. */
struct counts_record {
	__u64 duration_ns;
	struct count counts[MAX_COUNTERS]; /* the payload ends after the last in use */
};

#define COUNTS_RECORD_BYTES(counters) (sizeof(__u64) + (counters) * sizeof(struct count))

/* These and the three numbers after them are those of include/hookline/mark.h. */
enum mark_type {
	MARK_PROBE, /* never recorded */
	MARK_INSTANT,
	MARK_SPAN_BEGIN,
	MARK_SPAN_END,
	MARK_REQUEST_BEGIN,
	MARK_REQUEST_END,
	MARK_REQUEST_PAUSE,
	MARK_REQUEST_RESUME,
};

enum { MARK_FD = -0x484c4d, MARK_NAME_BYTES = 63, MARK_ANSWER_NS = 10000 };

struct mark_record {
	__u32 type; /* enum mark_type */
	__u32 tid;  /* in a keyframe; otherwise 0, for the thread on the CPU */
};

/*
 * The rest is between this binary's two sides, and free to change.
 *
 * A ring holds records of 64-bit words. The first, stored last, is never zero. Then come a and b
 * as far as "words" says, or for a payload kind a and then aux bytes, padded to a word.
 */
#define RECORD_TIME_BITS 40
#define RECORD_HEAD(time_ns, kind, words, aux)                                                     \
	((__u64)(time_ns) << (64 - RECORD_TIME_BITS) | (__u64)(aux) << 9 | (words) << 7 | (kind))
#define RECORD_KIND(head) ((head)&0x7f)
#define RECORD_WORDS(head) ((head) >> 7 & 3)
#define RECORD_AUX(head) ((head) >> 9 & 0x7fff)
#define RECORD_TIME(head) ((head) >> (64 - RECORD_TIME_BITS))
#define RECORD_PAYLOAD_SIZE(payload_bytes) (16 + (((payload_bytes) + 7) & ~7U))

/* A record never wraps: it runs on into this much room after the ring's end. */
enum { RECORD_MAX_BYTES = 8192 };
/* Kept free for the writers that an interrupt catches between their check and their reservation. */
enum { RING_MARGIN_BYTES = 4 * RECORD_MAX_BYTES };
enum { RING_MAX_BYTES = 1 << 28 };

/* In a light recording, whether a thread or a socket is on a request that is followed. */
enum stance { STANCE_NEUTRAL, STANCE_FOLLOWED, STANCE_SKIPPED };

struct following {
	__u8 stance;
	__u8 shift;   /* the request stands for 2 to the power of this */
	__u8 service; /* see shared_sampling.h */
	__u8 unused;
} __attribute__((aligned(4)));

/* The page before each CPU's ring. Each part has its own writer, and so its own cache lines. */
struct cpu_page {
	/* This CPU. */
	__u64 head;
	__u64 limit; /* how far head may go before tail is read again */
	__u64 task;  /* the address of the thread that runs */
	__u32 tid;
	__u8 is_traced;
	__u8 records_irqs;
	__u8 is_dropping;
	__u8 has_pending_stack;
	__u8 hard_context; /* enum waker_context of the interrupt that runs, or 0 */
	__u8 soft_context;
	__u8 receive_origin; /* enum waker_context of whoever raised the network softirq */
	__u8 is_unpinned;    /* see hot_pin() */
	__u32 staged_records;
	__u64 receive_raiser; /* the address of that thread */
	__u64 call_socket;    /* see enter_transfer() */
	__u64 stranger_key;
	__u64 runqueue; /* its address, once it is needed */
	__u64 seen_steal_ns;
	__u64 is_in_bare_timer; /* see on_hrtimer() */
	__u64 dropped;
	__u64 failed_allocations;
	__u32 faults; /* since the last whose stack was sampled */
	__u32 fault_period;
	__u64 fault_sampled_ns;
	__u64 user_ns; /* see light_before_timer() */
	__u64 system_ns;
	__u64 spun_lock; /* see emit_lock() */
	struct following following;
	/* Any CPU: how many more switches between untraced threads to name. */
	__u32 watched_switches __attribute__((aligned(128)));
	/* The reader. */
	__u64 tail __attribute__((aligned(128)));
} __attribute__((aligned(4096)));

/* In the LEGACY build, these follow the page: for a thread, and each interrupt that can nest. */
enum { MAX_STAGED_RECORDS = 4 };

struct staged_record {
	__u64 size_bytes;
	__u64 words[RECORD_MAX_BYTES / 8];
};

/* Where the LEGACY build stands in going through the threads or their files. It starts zeroed. */
struct listing_state {
	__u64 next_tid;
	__u64 next_fd;
	__u64 fd_tid; /* next_tid when next_fd was set */
	__u64 task;
	__u64 steps;
	__u64 is_done;
	__u64 size_bytes; /* that the last step wrote */
	__u8 bytes[512];
};

/* The LEGACY build has this for a probe's cookie, which each copy of the program replaces. */
enum { COOKIE_PLACEHOLDER = 0x7c00c1e5 };

enum target_mode { TARGET_PROCESSES, TARGET_CGROUP, TARGET_ALL };

/* Read-only to the programs, so the verifier removes the code that is switched off. */
struct recorder_config {
	__u32 groups; /* enum event_group */
	__u32 mode;   /* enum target_mode */
	__u64 cgroup_id;
	__u64 ring_mask;
	__u64 ring_usable_bytes;
	__u64 stack_min_ns;
	__u64 address_key;	    /* hides the kernel addresses that serve as ids */
	__s64 preempt_count_offset; /* as in struct preempt_count */
	__s64 softnet_offset;
	__u32 hard_irq_mask;
	__u8 can_storage_be_busy;
	__u8 can_disable_preemption;
	__u8 can_cast;
	__u8 counter_count;
	__u8 roles[SYSCALL_IDS]; /* enum syscall_role */
};
