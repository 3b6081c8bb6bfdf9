/* Stacks as the kernel side hands them over: addresses, registers and a copy of the user stack. */
#pragma once

#include "bpf/shared_patterns.h"
#include "bpf/shared_python.h"

/* Why a stack was taken. The numbers are part of the file format. */
enum stack_cause {
	STACK_WAIT = 1,	  /* the thread is about to run again after this wait */
	STACK_ASLEEP = 2, /* the thread is still in this wait */
	STACK_WAKE = 3,	  /* the thread is about to wake others from a futex */
	STACK_SAMPLE = 4, /* a timer found the thread on its CPU */
	STACK_FAULT = 5,  /* the thread has just had a minor page fault */
};

enum {
	STACK_KERNEL_FRAMES = 64,
	STACK_COPY_STEP_BYTES = 4096,
	KERNEL_NAME_BYTES = 256,
	FUTEX_SLOTS = 32,
};

/* How far ahead a budget may be spent. */
enum { STACK_CREDIT_NS = 500000000 };
/* A wait this long has twice the credit, so that a flood of shorter ones cannot crowd it out. */
enum { RARE_WAIT_NS = 50000000 };

/* The stack that a thread has left for a signal handler's, or for Go's system stack. */
struct second_stack {
	__u64 address;	   /* where its copy begins, or 0 if there is none */
	__u64 end;	   /* or 0 if not known */
	__u64 first_end;   /* of the stack that the thread is on */
	__u64 copy_offset; /* its bytes follow those of that stack */
	/* Where the goroutine stopped. sp is 0 if it has not. */
	__u64 goroutine_sp;
	__u64 goroutine_pc;
	__u64 goroutine_lr;
	__u64 goroutine_fp;
};

/*
 * It ends with the word that holds the last of copy_bytes; or if it has a pattern and nothing in
 * its copy, with its last kernel frame. An iterator can hand over at most 32 KiB at a time.
 */
struct raw_stack {
	__u64 time_ns;
	__u64 slept_at_ns; /* when the wait began, or 0 if that was before the recording */
	__u64 user_sp;	   /* 0 if there is no user stack */
	__u64 thread_pointer;
	__u32 tid;
	__u32 pid;
	__u32 cpu;
	__u16 cause; /* enum stack_cause */
	__u16 kernel_depth;
	__u64 copy_bytes;
	__u32 python_bytes; /* the last of copy_bytes, which are a struct python_frames */
	__u32 python_flags;
	union {
		__u64 futex;	 /* of a wait: its address, or 0 */
		__u64 faults;	 /* that a STACK_FAULT stands for */
		__u64 script_id; /* by which a script knows it */
	};
	__u64 pattern_id; /* if not 0, it stands for the registers and the copy of the user stack */
	__u64 kernel[STACK_KERNEL_FRAMES];
	struct second_stack second;
	__u64 registers[STACK_REGISTER_WORDS];
	__u8 copy[STACK_COPY_BYTES];
};

#define RAW_STACK_HEAD_BYTES __builtin_offsetof(struct raw_stack, copy)

/* The verifier wants room for a whole step, or all Python frames, from anywhere in the copy. */
struct stack_buffer {
	struct raw_stack stack;
	__u8 slack[sizeof(struct python_frames)];
	struct python_walk python;
};

struct stack_config {
	__u64 audits; /* a stack that is recognised is also unwound in full, to compare the two */
};

struct stack_audit {
	__u64 compared;
	__u64 differing;
};

/* The part of a user stack that a match has read last. */
struct stack_window {
	__u64 address;
	__u64 size_bytes;
	__u64 words[PATTERN_WINDOW_BYTES / 8];
};

/* The elements of an array that user space maps: first the iterator's, then one for each CPU. */
struct stack_scratch {
	__u64 pending_ns;	 /* the time of the stack that waits for its user half, or 0 */
	__u64 pending_credit_ns; /* how far it may overdraw the budget, if it must be copied */
	__u64 spent_until_ns;
	struct pattern_match match;
	struct stack_window window;
	__u64 listing_min_ns; /* the iterator lists threads that have slept this long */
	__u64 skipped_waits;
	__u64 skipped_samples;
	struct stack_audit kernel_audit;
	__u64 futex_spent_until_ns[FUTEX_SLOTS];
	char kernel_name[KERNEL_NAME_BYTES];
	struct stack_buffer pending;
	struct stack_buffer sample; /* apart, because a sample can interrupt the other */
};
