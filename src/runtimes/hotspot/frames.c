/* Walks and names HotSpot's frames on x86-64: interpreted, compiled, and those of its stubs. */
#include <stdio.h>
#include <string.h>

#include "runtimes/hotspot/jvm.h"

/* Where the interpreter keeps things, in bytes below a frame's pointer. */
enum { SENDER_SP = 8, METHOD = 24, BYTECODE_POINTER = 64, FIXED_FRAME_BYTES = 72 };
enum { WORD = 8, R13 = 13, PUSH_RBP = 0x55, POP_RBP = 0x5d, RET = 0xc3 };
enum { PROLOGUE_BYTES = 96, MAX_STUB_FRAME_BYTES = 4096, CALLEE_BYTES = 96 };

#define BEGINS(code, text) (!memcmp(code, text, sizeof(text) - 1))

/* A method takes its frame down, polls for a safepoint, and returns. */
static enum frame_shape shape_in_epilogue(const uint8_t *code)
{
	bool compares_sp = BEGINS(code, "\x49\x3b\x67") || BEGINS(code, "\x49\x3b\xa7");
	bool jumps_to_poll = BEGINS(code, "\x0f\x87") && code[6] == RET;
	bool polls_page = BEGINS(code, "\x41\x85\x02\xc3") ||
			  (BEGINS(code, "\x4d\x8b\x97") && BEGINS(code + 7, "\x41\x85\x02\xc3"));

	if (*code == RET || compares_sp || jumps_to_poll || polls_page)
		return SHAPE_NONE;
	return *code == POP_RBP ? SHAPE_PUSHED : SHAPE_WHOLE;
}

static bool has_just_pushed(const uint8_t *start, const uint8_t *end)
{
	return (end - start >= 1 && end[-1] == PUSH_RBP) ||
	       (end - start >= 4 &&
		(BEGINS(end - 4, "\x55\x48\x8b\xec") || BEGINS(end - 4, "\x55\x48\x89\xe5")));
}

/* It either pushes rbp and then makes room, or makes room and then stores rbp. */
static enum frame_shape shape_in_prologue(const uint8_t *code, size_t done_bytes)
{
	const uint8_t *room = memmem(code, done_bytes, "\x48\x83\xec", 3)
				      ?: memmem(code, done_bytes, "\x48\x81\xec", 3);

	if (room)
		return has_just_pushed(code, room) ? SHAPE_WHOLE : SHAPE_UNSAVED;
	return has_just_pushed(code, code + done_bytes) ? SHAPE_PUSHED : SHAPE_NONE;
}

static enum frame_shape read_shape(struct jvm *jvm, const struct code_blob *blob, uint64_t pc)
{
	uint8_t code[PROLOGUE_BYTES];
	size_t done_bytes = min_u64(pc - blob->code, sizeof(code));

	if (pc < blob->frame_complete)
		return jvm_read(jvm, pc - done_bytes, code, done_bytes)
			       ? shape_in_prologue(code, done_bytes)
			       : SHAPE_UNKNOWN;
	if (!jvm_read(jvm, pc, code, 16))
		return SHAPE_UNKNOWN;
	return blob->kind == BLOB_STUB && *code == PUSH_RBP ? SHAPE_NONE : shape_in_epilogue(code);
}

/* sp is the caller's, just above the return address. */
static bool return_to(const struct user_context *context, uint64_t sp, bool has_saved_fp,
		      struct unwind_frame *caller)
{
	caller->sp = sp;
	return user_context_load(context, sp - WORD, &caller->pc) &&
	       (!has_saved_fp || user_context_restore(context, sp - 2ULL * WORD, &caller->fp));
}

/* Only the code cache calls Java code. */
static bool returns_to_java(const struct jvm *jvm, const struct user_context *context, uint64_t sp,
			    bool has_saved_fp, struct unwind_frame *caller)
{
	struct unwind_frame found = *caller;

	if (!return_to(context, sp, has_saved_fp, &found) || !jvm_heap_at(jvm, found.pc))
		return false;
	*caller = found;
	return true;
}

static bool step_interpreted(const struct jvm *jvm, const struct user_context *context,
			     const struct unwind_frame *frame, struct unwind_frame *caller)
{
	uint64_t fp = user_context_follow(context, frame->fp);
	/* While a method is entered, the sender's sp is in r13, and the return address may be in
	 * rax. */
	struct saved_word sender_sp = user_context_register(context, R13);

	if (fp < frame->sp || !returns_to_java(jvm, context, fp + 2ULL * WORD, true, caller) ||
	    (fp != frame->sp && !user_context_restore(context, fp - SENDER_SP, &sender_sp)))
		return false;
	caller->sp = user_context_follow(context, sender_sp);
	return true;
}

/* Stubs without a fixed frame keep a frame pointer, unless they only jump on to a method. */
static bool step_stub(const struct jvm *jvm, const struct user_context *context,
		      const struct unwind_frame *frame, bool is_dispatch,
		      struct unwind_frame *caller)
{
	uint64_t fp = user_context_follow(context, frame->fp);

	if (!frame->is_interrupted)
		return fp >= frame->sp && return_to(context, fp + 2ULL * WORD, true, caller);
	if (!is_dispatch && fp - frame->sp < MAX_STUB_FRAME_BYTES &&
	    returns_to_java(jvm, context, fp + 2ULL * WORD, true, caller))
		return true;
	return returns_to_java(jvm, context, frame->sp + WORD, false, caller) ||
	       returns_to_java(jvm, context, frame->sp + 2ULL * WORD, !is_dispatch, caller);
}

static bool step_in_blob(struct jvm *jvm, const struct user_context *context,
			 const struct unwind_frame *frame, struct unwind_frame *caller)
{
	struct code_site *site;
	const struct code_blob *blob = jvm_code_at(jvm, frame->pc, &site);

	if (!blob)
		return false;
	if (blob->kind == BLOB_INTERPRETER)
		return step_interpreted(jvm, context, frame, caller);
	if (frame->is_interrupted && site->shape == SHAPE_UNKNOWN)
		site->shape = read_shape(jvm, blob, frame->pc);
	enum frame_shape shape = frame->is_interrupted ? site->shape : SHAPE_WHOLE;

	if (shape == SHAPE_NONE)
		return returns_to_java(jvm, context, frame->sp + WORD, false, caller);
	if (!blob->frame_bytes)
		return step_stub(jvm, context, frame, blob->kind != BLOB_STUB, caller);
	if (shape == SHAPE_PUSHED)
		return returns_to_java(jvm, context, frame->sp + 2ULL * WORD, true, caller);
	return returns_to_java(jvm, context, frame->sp + blob->frame_bytes, shape != SHAPE_UNSAVED,
			       caller);
}

enum unwind_verdict jvm_step(struct jvm *jvm, const struct user_context *context,
			     const struct unwind_frame *frame, struct unwind_frame *caller)
{
	if (!jvm_heap_at(jvm, frame->pc))
		return UNWIND_NOT_MINE;
	caller->fp = frame->fp;
	return step_in_blob(jvm, context, frame, caller) ? UNWIND_HAS_CALLER : UNWIND_LOST;
}

static void pack_stub(const char *name, struct bytes *packed)
{
	char function[JVM_TEXT_BYTES];

	snprintf(function, sizeof(function), "[%s]", name);
	stack_pack_frame(packed,
			 &(struct frame){.function = function, .object = "libjvm.so", .file = ""});
}

static bool pack_interpreted(struct jvm *jvm, const struct runtime_stack *stack,
			     const struct unwind_frame *frame, struct bytes *packed)
{
	uint64_t fp = user_context_follow(stack->context, frame->fp);
	uint64_t address;
	uint64_t pointer;

	if (fp < frame->sp + FIXED_FRAME_BYTES ||
	    !user_context_load(stack->context, fp - METHOD, &address) ||
	    !user_context_load(stack->context, fp - BYTECODE_POINTER, &pointer))
		return false;
	const struct java_method *method = jvm_method(jvm, address);

	if (!method || stack->raw->time_ns < method->since_ns)
		return false;
	/* The pointer is only stored for a call. A native method has no bytecode. */
	if (frame == stack->chain->frames &&
	    stack->context->registers[R13] - method->bytecode < method->bytecode_bytes)
		pointer = stack->context->registers[R13];
	if (method->bytecode_bytes && pointer - method->bytecode >= method->bytecode_bytes)
		return false;
	java_method_pack(jvm, method, (int64_t)(pointer - method->bytecode), false, packed);
	return true;
}

/* packed has the frames that this one has called. */
static enum site_use use_of(const struct unwind_frame *frame, const struct bytes *packed)
{
	static const char *const unlockers[] = {"monitorexit", "monitor_exit", "monitor_unlocking"};

	if (frame->is_interrupted)
		return SITE_IS_INTERRUPTED;
	size_t size_bytes = min_u64(packed->count, CALLEE_BYTES);

	for (size_t i = 0; size_bytes && i < ARRAY_COUNT(unlockers); i++)
		if (memmem(packed->items + packed->count - size_bytes, size_bytes, unlockers[i],
			   strlen(unlockers[i])))
			return SITE_UNLOCKS;
	return SITE_CALLS;
}

static bool is_java(struct jvm *jvm, uint64_t pc)
{
	struct code_site *site;
	const struct code_blob *blob = jvm_heap_at(jvm, pc) ? jvm_code_at(jvm, pc, &site) : NULL;

	return blob && (blob->kind == BLOB_METHOD || blob->kind == BLOB_INTERPRETER);
}

static bool pack_compiled(struct jvm *jvm, const struct runtime_stack *stack,
			  const struct unwind_frame *frame, struct bytes *packed)
{
	struct code_site *site;
	bool calls_java = frame != stack->chain->frames && is_java(jvm, frame[-1].pc);
	const struct code_blob *blob = jvm_code_at(jvm, frame->pc, &site);
	const struct bytes *frames =
		blob ? jvm_compiled_frames(jvm, blob, site, frame->pc, use_of(frame, packed))
		     : NULL;
	uint64_t pc;

	/* Deoptimization replaces a return address, and keeps the original in the frame. */
	if (blob && !frame->is_interrupted && !site->has_scope &&
	    user_context_load(stack->context, frame->sp + blob->original_pc_offset, &pc) &&
	    pc > blob->code && pc < frame->pc && frame->pc >= blob->stubs) {
		blob = jvm_code_at(jvm, pc, &site);
		frames = blob ? jvm_compiled_frames(jvm, blob, site, pc, SITE_CALLS) : NULL;
	}
	/* Every call of Java code has a scope, so without one this is not the code that made it. */
	if (!frames || !frames->count ||
	    (calls_java && !site->has_scope && !strcmp(blob->name, "nmethod")))
		return false;
	bytes_add(packed, frames->items, frames->count);
	return true;
}

bool jvm_pack_frame(struct jvm *jvm, const struct runtime_stack *stack, size_t index,
		    struct bytes *packed)
{
	const struct unwind_frame *frame = &stack->chain->frames[index];
	struct code_site *site;

	if (!jvm_heap_at(jvm, frame->pc))
		return false;
	if (frame->pc == jvm->call_stub_return)
		return true;
	const struct code_blob *blob = jvm_code_at(jvm, frame->pc, &site);
	/* A frame that does not lead to a caller may be of code that has since been replaced. */
	bool is_sure =
		blob && stack->raw->time_ns >= blob->since_ns && (index || stack->chain->depth > 1);

	if (is_sure && blob->kind == BLOB_INTERPRETER) {
		if (!pack_interpreted(jvm, stack, frame, packed))
			pack_stub("Interpreter", packed);
	} else if (is_sure && blob->kind != BLOB_METHOD) {
		pack_stub(blob->name, packed);
	} else if (!is_sure || !pack_compiled(jvm, stack, frame, packed)) {
		pack_stub("unknown Java code", packed);
	}
	return true;
}
