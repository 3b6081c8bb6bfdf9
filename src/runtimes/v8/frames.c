/*
 * Node's stacks. V8's code keeps frame pointers, and each frame of JavaScript holds its closure.
 * But closures are often young, and by the time that a stack is named another can be in their
 * place. So a frame is known by its machine code or its bytecode, which seldom move.
 */
#include <string.h>

#include "base/units.h"
#include "runtimes/v8/code.h"
#include "runtimes/v8/positions.h"

#define MAX_KEPT_BYTES (64 * MIB)

/* The words below a frame pointer. Only frames of bytecode have the last three. */
enum slot {
	SLOT_CONTEXT = 1, /* or a number, in a frame that is not JavaScript's */
	SLOT_CLOSURE = 2,
	SLOT_BYTECODE = 4,
	SLOT_OFFSET = 5, /* baseline code keeps its feedback here */
	SLOT_FEEDBACK = 6,
};

enum { MAX_PUSHED_WORDS = 4, MAX_EPILOGUE_BYTES = 6 };

enum place { PLACE_NATIVE, PLACE_BUILTIN, PLACE_COMPILED };

/* One frame, and the stack that it is in. */
struct visit {
	struct v8_heap *heap;
	const struct user_context *context;
	struct unwind_frame frame;
};

static uint64_t word_at(const struct visit *visit, uint64_t address)
{
	uint64_t word;

	return user_context_load(visit->context, address, &word) ? word : 0;
}

static uint64_t fp_of(const struct visit *visit)
{
	return user_context_follow(visit->context, visit->frame.fp);
}

static uint64_t slot(const struct visit *visit, enum slot index)
{
	return word_at(visit, fp_of(visit) - (uint64_t)index * V8_WORD);
}

static uint64_t address_of(const struct visit *visit)
{
	return visit->frame.pc - !visit->frame.is_interrupted;
}

/* V8's builtins are the part of its binary that has no call frame information. */
static enum place place_of(const struct visit *visit)
{
	const struct runtime_process *process = visit->heap->process;
	uint64_t address = address_of(visit), bias;
	const struct cfi_rule *rule = symbolizer_rule(process->symbolizer, process->pid, address,
						      !visit->frame.is_interrupted);

	if (!rule || (rule->kind != CFI_UNKNOWN && rule->kind != CFI_INFERRED))
		return PLACE_NATIVE;
	const struct binary *binary =
		symbolizer_binary(process->symbolizer, process->pid, address, &bias);

	if (!binary)
		return PLACE_COMPILED;
	return binary == process->binary ? PLACE_BUILTIN : PLACE_NATIVE;
}

/* Every bytecode returns to one instruction, which loads the bytecode from the frame again. */
static bool returns_to_interpreter(const struct visit *visit)
{
	static const uint8_t call_and_reload[] = {0xff, 0xd1, 0x4c, 0x8b, 0x65, 0xe0};
	struct v8_heap *heap = visit->heap;
	uint8_t bytes[sizeof(call_and_reload)];

	if (visit->frame.is_interrupted)
		return false;
	bool *known = map_get(&heap->returns, visit->frame.pc);

	if (!known && runtime_read(heap->process, visit->frame.pc - 2, bytes, sizeof(bytes))) {
		known = map_ensure(&heap->returns, visit->frame.pc, sizeof(*known));
		*known = memcmp(bytes, call_and_reload, sizeof(bytes)) == 0;
		heap->kept_bytes += 2 * sizeof(struct map_entry);
	}
	return known && *known;
}

static const struct v8_bytecode *bytecode_in(const struct visit *visit, uint64_t address)
{
	uint64_t guesses[] = {slot(visit, SLOT_CLOSURE), slot(visit, SLOT_OFFSET),
			      slot(visit, SLOT_FEEDBACK)};

	return v8_bytecode_at(visit->heap, address, guesses, ARRAY_COUNT(guesses));
}

/* False if the frame is certainly not that function's. A young closure proves nothing. */
static bool may_run(const struct visit *visit, uint64_t shared)
{
	struct v8_heap *heap = visit->heap;
	uint64_t closure = slot(visit, SLOT_CLOSURE);

	if (!v8_is_object(slot(visit, SLOT_CONTEXT)) || !v8_is_object(closure))
		return false;
	uint64_t found = v8_field(heap, closure, heap->layout->function_shared);

	return found == shared || v8_type(heap, found) != heap->layout->types.shared ||
	       v8_is_young(heap, closure);
}

/* Code can be freed, and its place taken, so the frame must agree with what is there now. */
static bool has_frame_of(const struct visit *visit, const struct v8_code *code)
{
	if (code->tier == V8_TIER_BASELINE)
		return slot(visit, SLOT_BYTECODE) == code->bytecode;
	return code->tier == V8_TIER_OPTIMISED && may_run(visit, code->shared);
}

static bool is_in_epilogue(const struct visit *visit)
{
	static const uint8_t restore_and_pop_fp[] = {0x48, 0x8b, 0xe5, 0x5d};
	uint8_t bytes[sizeof(restore_and_pop_fp) + MAX_EPILOGUE_BYTES];

	return runtime_read(visit->heap->process, visit->frame.pc - sizeof(bytes), bytes,
			    sizeof(bytes)) &&
	       memmem(bytes, sizeof(bytes), restore_and_pop_fp, sizeof(restore_and_pop_fp));
}

static bool is_frameless(const struct visit *visit, const struct v8_code *code)
{
	return visit->frame.is_interrupted &&
	       (visit->frame.pc - code->header.start < code->prologue_bytes ||
		is_in_epilogue(visit));
}

static bool is_javascript(const struct visit *visit)
{
	enum place place = place_of(visit);
	const struct v8_code *code =
		place == PLACE_COMPILED ? v8_code_at(visit->heap, address_of(visit)) : NULL;

	if (code && code->tier != V8_TIER_OTHER)
		return has_frame_of(visit, code);
	if (place == PLACE_NATIVE || !returns_to_interpreter(visit) ||
	    !v8_is_object(slot(visit, SLOT_CONTEXT)) || !v8_is_integer(slot(visit, SLOT_OFFSET)))
		return false;
	const struct v8_bytecode *bytecode = bytecode_in(visit, slot(visit, SLOT_BYTECODE));

	return bytecode && may_run(visit, bytecode->shared);
}

/* The caller, if its return address is that many words up the stack and fp is still its own. */
static struct visit frameless_caller(const struct visit *visit, uint64_t words)
{
	struct visit caller = *visit;
	uint64_t address = visit->frame.sp + words * V8_WORD;

	caller.frame = (struct unwind_frame){
		.pc = word_at(visit, address), .sp = address + V8_WORD, .fp = visit->frame.fp};
	return caller;
}

/*
 * Most builtins have no frame, even while they call the write barrier. What looks like a return
 * address must fit the frame that there is.
 */
static bool step_from_builtin(const struct visit *visit, struct unwind_frame *found)
{
	if (!v8_is_object(slot(visit, SLOT_CONTEXT)) || returns_to_interpreter(visit))
		return false;
	for (uint64_t words = 0; words < MAX_PUSHED_WORDS; words++) {
		struct visit caller = frameless_caller(visit, words);

		if (caller.frame.sp < fp_of(&caller) && is_javascript(&caller)) {
			*found = caller.frame;
			return true;
		}
	}
	return false;
}

static bool step_from_compiled(const struct visit *visit, struct unwind_frame *found)
{
	const struct v8_code *code = v8_code_at(visit->heap, visit->frame.pc);

	if (!code || !is_frameless(visit, code))
		return false;
	struct visit caller =
		frameless_caller(visit, word_at(visit, visit->frame.sp) == fp_of(visit));

	*found = caller.frame;
	return place_of(&caller) != PLACE_NATIVE;
}

static enum unwind_verdict step(struct runtime_process *process, const struct user_context *context,
				const struct unwind_frame *frame, struct unwind_frame *caller)
{
	struct visit visit = {.heap = process->state, .context = context, .frame = *frame};
	enum place place = place_of(&visit);

	if (place == PLACE_NATIVE)
		return UNWIND_NOT_MINE;
	if (place == PLACE_BUILTIN ? step_from_builtin(&visit, caller)
				   : frame->is_interrupted && step_from_compiled(&visit, caller))
		return UNWIND_HAS_CALLER;
	/* An outer frame can lead to the script in which an inner one's function is then sought. */
	if (returns_to_interpreter(&visit))
		bytecode_in(&visit, slot(&visit, SLOT_BYTECODE));
	uint64_t fp = fp_of(&visit);

	*caller = (struct unwind_frame){.sp = fp + 2 * (uint64_t)V8_WORD};
	return user_context_restore(context, fp, &caller->fp) &&
			       user_context_load(context, fp + V8_WORD, &caller->pc)
		       ? UNWIND_HAS_CALLER
		       : UNWIND_NOT_MINE;
}

/* offset is negative if it is not known. */
static void pack_bytecode(const struct v8_heap *heap, const struct v8_bytecode *bytecode,
			  int64_t offset, struct bytes *packed)
{
	bool is_inside = (uint64_t)offset < bytecode->code.count;

	v8_function_pack(bytecode->function,
			 is_inside ? v8_position_at(heap->layout, &bytecode->positions, offset) : 0,
			 false, packed);
}

static bool pack_interpreted(const struct visit *visit, struct bytes *packed)
{
	const struct v8_bytecode *bytecode = bytecode_in(visit, slot(visit, SLOT_BYTECODE));
	/* The frame counts from the tagged pointer to the object. */
	int64_t offset = (int64_t)v8_integer(slot(visit, SLOT_OFFSET)) + 1 -
			 visit->heap->layout->bytecode_data;

	if (bytecode)
		pack_bytecode(visit->heap, bytecode, offset, packed);
	return bytecode;
}

static bool pack_compiled(const struct visit *visit, const struct v8_code *code,
			  struct bytes *packed)
{
	struct v8_heap *heap = visit->heap;

	if (!has_frame_of(visit, code) && !is_frameless(visit, code))
		return false;
	if (code->tier == V8_TIER_OPTIMISED) {
		v8_code_pack(heap, code, address_of(visit), packed);
		return true;
	}
	const struct v8_bytecode *bytecode = bytecode_in(visit, code->bytecode);

	if (bytecode)
		pack_bytecode(heap, bytecode,
			      v8_baseline_offset(heap->layout, &code->positions, &bytecode->code,
						 address_of(visit) - code->header.start),
			      packed);
	return bytecode;
}

static bool pack_frame(struct runtime_process *process, const struct runtime_stack *stack,
		       size_t index, struct bytes *packed)
{
	struct v8_heap *heap = process->state;
	struct visit visit = {
		.heap = heap, .context = stack->context, .frame = stack->chain->frames[index]};
	enum place place = place_of(&visit);

	heap->stack_ns = stack->raw->time_ns;
	if (heap->kept_bytes > MAX_KEPT_BYTES)
		v8_heap_forget(heap);
	const struct v8_code *code =
		place == PLACE_COMPILED ? v8_code_at(heap, address_of(&visit)) : NULL;

	if (code && code->tier != V8_TIER_OTHER)
		return pack_compiled(&visit, code, packed);
	return place != PLACE_NATIVE && returns_to_interpreter(&visit) &&
	       pack_interpreted(&visit, packed);
}

static bool recognises(struct binary *binary)
{
	return binary_export(binary, "v8dbg_SmiTag", NULL);
}

static int describe(struct binary *binary, void *description, struct error *err)
{
	return v8_layout_read(binary, description, err);
}

static void attach(struct runtime_process *process)
{
	*(struct v8_heap *)process->state =
		(struct v8_heap){.process = process, .layout = process->description};
}

static void detach(struct runtime_process *process)
{
	v8_heap_forget(process->state);
}

const struct language v8_language = {
	.name = "JavaScript",
	.description_bytes = sizeof(struct v8_layout),
	.state_bytes = sizeof(struct v8_heap),
	.recognises = recognises,
	.describe = describe,
	.attach = attach,
	.detach = detach,
	.step = step,
	.pack_frame = pack_frame,
};
