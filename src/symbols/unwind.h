/*
 * Walks a copy of a user stack. It follows the binaries' call frame information, and frame pointers
 * where there is none, as in code from a JIT.
 */
#pragma once

#include "symbols/symbolizer.h"

enum { UNWIND_MAX_DEPTH = 256 };

enum unwind_abi { UNWIND_X86_64, UNWIND_I386, UNWIND_ARM64 };

/* A thread at one moment. */
struct user_context {
	enum unwind_abi abi;
	uint64_t pc;
	uint64_t registers[UNWIND_REGISTERS]; /* by DWARF number */
	const uint8_t *stack;		      /* the memory from stack_address upwards */
	uint64_t stack_address;
	size_t stack_bytes;
};

struct call_chain {
	/* Innermost first. Return addresses are already less 1, so that each lies in its call. */
	uint64_t addresses[UNWIND_MAX_DEPTH];
	size_t depth;
	bool is_truncated; /* callers remain that the copy, or the array, had no room for */
};

/* Fills the registers from the kernel's struct pt_regs, as it is on this machine. */
void user_context_set_registers(struct user_context *context, const uint64_t *pt_regs);

void unwind(struct symbolizer *symbolizer, pid_t pid, const struct user_context *context,
	    struct call_chain *chain);
/* Unwinds, and appends the named frames to a packed stack, with "[truncated]" last if it is. */
void unwind_and_pack(struct symbolizer *symbolizer, pid_t pid, const struct user_context *context,
		     struct bytes *packed);
