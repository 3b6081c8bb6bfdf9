/*
 * A thread's registers and a copy of its stack. Reading them can be logged, which tells the few
 * words that decide the thread's call stack from the many that make no difference.
 */
#pragma once

#include "bpf/shared_stacks.h"
#include "symbols/cfi.h"

enum unwind_abi { UNWIND_X86_64, UNWIND_I386, UNWIND_ARM64 };

/* The memory from address upwards. */
struct stack_copy {
	const uint8_t *bytes;
	uint64_t address;
	size_t size_bytes;
};

/* Where a goroutine stopped when its thread moved to the system stack. sp is 0 if there is none. */
struct stopped_goroutine {
	uint64_t sp;
	uint64_t pc;
	uint64_t lr;
	uint64_t fp;
};

/* The words that have been used, in order, each with the value that it had. Begin with zeros. */
struct stack_reads {
	size_t count;
	bool is_partial;   /* the result also depends on something that is not listed */
	bool is_truncated; /* as the call chain is */
	/* Unless NULL, it is called if the log is complete before the frames are named. */
	void (*on_complete)(struct stack_reads *reads);
	bool has_source[2][STACK_SOURCES]; /* by is_relative */
	struct stack_check checks[PATTERN_MAX_CHECKS];
};

/* A thread at one moment. */
struct user_context {
	enum unwind_abi abi;
	uint64_t pc;
	uint64_t registers[UNWIND_REGISTERS]; /* by DWARF number */
	struct stack_copy stack;
	struct stack_copy second_stack; /* the one that the thread has left for that, if any */
	struct stopped_goroutine goroutine;
	struct stack_reads *reads; /* or NULL; set it before the registers */
};

/*
 * A register's value, which counts as read only once it is used: most that a frame saves never
 * are. Take it out with user_context_use() or user_context_follow().
 */
struct saved_word {
	uint64_t unread;
	uint16_t source_plus_one; /* 0 if it follows from words that have been read */
};

bool stack_copy_holds(const struct stack_copy *copy, uint64_t address, size_t size_bytes);

/* Fills in all but reads. The context then points into the stack. */
void user_context_of_copy(struct user_context *context, const struct raw_stack *stack);
/* Fills the registers from the kernel's struct pt_regs, as it is on this machine. */
void user_context_set_registers(struct user_context *context, const uint64_t *pt_regs);
struct saved_word user_context_register(const struct user_context *context, size_t number);
/* Takes a word from the copy of the stack. False if it is not in there. */
bool user_context_restore(const struct user_context *context, uint64_t address,
			  struct saved_word *word);

/* The word, for its value's sake. */
uint64_t user_context_use(const struct user_context *context, struct saved_word word);
/* The word, as an address in the stack: only its distance from the stack pointer may matter. */
uint64_t user_context_follow(const struct user_context *context, struct saved_word word);
/* user_context_restore() and user_context_use() in one. */
bool user_context_load(const struct user_context *context, uint64_t address, uint64_t *word);
/* Says that the result depends on more than the words that are read. */
void user_context_read_more(const struct user_context *context);
