/* BPF instructions with labels, and the memory that a program keeps its values in. */
#pragma once

#include "script/check/check.h"

/* R0 to R5 are for working, and any helper call destroys them. */
enum {
	R0,
	R1,
	R2,
	R3,
	R4,
	R5,
	R_CONTEXT,
	R_OUTER_STACK, /* in a callback, the main function's */
	R_SCRATCH,
	R_HELD, /* over a helper call, but never while a node is generated */
	R_STACK,
};

/* The fixed places on the stack and in the scratch buffer. */
enum { STACK_IDS = -8, STACK_CONTEXT = -16, STACK_SCRATCH = -24 };
enum { SCRATCH_USERS = 0, SCRATCH_PASSES = 8, SCRATCH_IS_LEAVING = 16, SCRATCH_FIXED_BYTES = 24 };

struct instruction {
	struct bpf_insn insn;
	int label;     /* where it jumps to or the function it refers to, or 0 */
	bool is_label; /* it only marks the label's place */
	bool is_dropped;
	int function;
};

/* How much of the stack and of the scratch buffer is taken. Restoring it frees what came after. */
struct usage {
	size_t stack_bytes;
	size_t scratch_bytes;
};

/* What differs between the main function, a loop and a callback. */
struct code_scope {
	int function;
	uint8_t stack_base;
	int leave_label;
	int break_label;
	int continue_label;
};

struct emitter {
	struct script *script;
	struct program *program;
	const struct point *point; /* any of the program's */
	const struct probe_block *block;
	struct position at; /* of the statement at hand */
	VEC(struct instruction) code;
	int labels;
	int functions;
	struct code_scope scope;
	struct usage usage;
	bool needs_scratch;
	bool needs_ids;
};

static inline struct place place_at(uint8_t base, size_t offset)
{
	return (struct place){.base = base, .offset = (int32_t)offset};
}

static inline struct place place_plus(struct place place, size_t offset)
{
	return place_at(place.base, place.offset + offset);
}

int label_new(struct emitter *emitter);
void label_here(struct emitter *emitter, int label);
/* Takes back the instructions from start up to end. */
void code_drop(struct emitter *emitter, size_t start, size_t end);
/* Resolves labels, leaves out what cannot be reached, and fills in the program. */
void code_finish(struct emitter *emitter);

void emit_raw(struct emitter *emitter, uint8_t code, int to, int from, int offset, int32_t number);
/* An operation such as BPF_MOV or BPF_ADD. */
void emit_op(struct emitter *emitter, uint8_t op, int to, int from);
/* A number that needs 64 bits goes through R5, unless the operation is BPF_MOV. */
void emit_op_number(struct emitter *emitter, uint8_t op, int to, uint64_t number);
void emit_load(struct emitter *emitter, size_t size_bytes, int to, struct place from);
void emit_store(struct emitter *emitter, struct place to, int from);
/* May use R5. */
void emit_store_number(struct emitter *emitter, struct place to, uint64_t number);
void emit_atomic(struct emitter *emitter, int op, struct place to, int from);
void emit_jump(struct emitter *emitter, uint8_t op, int left, int right, int label);
void emit_jump_number(struct emitter *emitter, uint8_t op, int left, int32_t number, int label);
void emit_goto(struct emitter *emitter, int label);
/* R0 becomes 1 for the code that falls through to here, and 0 for a jump to the label. */
void emit_truth(struct emitter *emitter, int if_false);
void emit_helper(struct emitter *emitter, enum bpf_func_id helper);
void emit_exit(struct emitter *emitter, int result);
void emit_pointer(struct emitter *emitter, int to, struct place place);
/* By its index, which the loader replaces. */
void emit_map(struct emitter *emitter, int to, int map_index);
void emit_state_pointer(struct emitter *emitter, int to, size_t offset);
void emit_function_pointer(struct emitter *emitter, int to, int label);

/* Room that is not initialised: on the stack while that lasts, then in the scratch buffer. */
struct place frame_take(struct emitter *emitter, size_t size_bytes);
/* For what is indexed by a variable, or must be hidden from the verifier. */
struct place frame_take_scratch(struct emitter *emitter, size_t size_bytes);
/* Stores R0 in new room. */
struct place frame_save(struct emitter *emitter);

/* Sizes are multiples of 8. Copying uses R1. */
void emit_zero(struct emitter *emitter, struct place to, size_t size_bytes);
void emit_copy(struct emitter *emitter, struct place to, struct place from, size_t size_bytes);
/* Fills slot_bytes with the bytes and then zeros. */
void emit_bytes(struct emitter *emitter, struct place to, const void *bytes, size_t size_bytes,
		size_t slot_bytes);
/* Adds one to a counter in the state, using R1 and R2. */
void emit_count(struct emitter *emitter, size_t state_offset);
/* Makes the verifier see a plain number in a register that may hold a pointer. */
void emit_untype(struct emitter *emitter, int reg);
/* Extends the low bits of R0 as the type says. */
void emit_wrap(struct emitter *emitter, const struct type *type);
/* Limits an unsigned register. */
void emit_clamp(struct emitter *emitter, int reg, int32_t most);
/* Reads R2 bytes from address R3 to R1, from whichever of kernel and user memory that is. */
void emit_read_registers(struct emitter *emitter, bool is_string);
/* Reads from the address in R0. A read that fails gives zeros. */
void emit_read(struct emitter *emitter, struct place to, size_t size_bytes, bool is_string);
/* R0 becomes the unsigned value that it points to. */
void emit_read_scalar(struct emitter *emitter, size_t size_bytes);
