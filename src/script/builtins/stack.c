/*
 * Stacks and user symbols. The value is a 57-bit hash of the frames above their count. The frames
 * go to user space the first time that they are seen, where they are named while the process's
 * mappings are still known. The kernel's own stack maps would confuse two stacks that share a
 * 32-bit hash. A user stack that is unwound gets its id from bpf/script_stacks.bpf.c instead.
 */
#include "bpf/shared_hash.h"
#include "bpf/shared_script_stacks.h"
#include "script/codegen/generate.h"

#define EVENT(place, field) place_plus(place, offsetof(struct stack_event, field))

static const struct type *check_stack(struct checker *checker, struct node *call)
{
	struct script *script = checker->script;
	enum type_kind kind = call->is.builtin->detail;
	struct type type = {.kind = kind,
			    .name = call->is.builtin->name,
			    .size_bytes = 8,
			    .stack_mode = script->config.stack_mode};

	script->uses_stacks = true;
	script->uses_user_stacks |= kind == TYPE_USTACK;
	script->uses_user_symbols |= kind != TYPE_KSTACK;
	call->is.value = kind == TYPE_USYM ? 1 : MAX_STACK_FRAMES;
	vec_for_each(item, &call->items) {
		int mode = (*item)->kind == NODE_WORD ? word_index(STACK_MODES, (*item)->name) : -1;

		if (kind == TYPE_USYM)
			check_address(checker, *item);
		else if (mode == STACK_BUILD_ID && kind == TYPE_KSTACK)
			fail(script, (*item)->at, "only a user stack can be shown by build_id");
		else if (mode >= 0)
			type.stack_mode = mode;
		else if ((call->is.value = check_constant(checker, *item)) - 1 >= MAX_STACK_FRAMES)
			fail(script, (*item)->at, "a stack has 1 to %d frames", MAX_STACK_FRAMES);
	}
	if (kind == TYPE_KSTACK && type.stack_mode == STACK_BUILD_ID)
		type.stack_mode = STACK_RAW;
	return type_new(script, type);
}

/* Leaves the frames' size in R0. */
static void take_frames(struct emitter *emitter, const struct node *call, struct place event)
{
	if (call->is.type->kind == TYPE_USYM) {
		generate_into(emitter, call->items.items[0], EVENT(event, frames), TYPE_UINT64);
		emit_op_number(emitter, BPF_MOV, R0, 8);
		return;
	}
	int taken = label_new(emitter);

	emit_op(emitter, BPF_MOV, R1, R_CONTEXT);
	emit_pointer(emitter, R2, EVENT(event, frames));
	emit_op_number(emitter, BPF_MOV, R3, 8 * call->is.value);
	emit_op_number(emitter, BPF_MOV, R4,
		       call->is.type->kind == TYPE_USTACK ? BPF_F_USER_STACK : 0);
	emit_helper(emitter, BPF_FUNC_get_stack);
	emit_jump_number(emitter, BPF_JSGT, R0, 0, taken);
	emit_op_number(emitter, BPF_MOV, R0, 0);
	emit_store(emitter, EVENT(event, frames), R0);
	label_here(emitter, taken);
	if (call->is.type->kind != TYPE_USTACK || !emitter->point->is_paired)
		return;
	/* At a return instruction the frame pointer is already the caller's, so the stack is too.
	 */
	emit_op(emitter, BPF_MOV, R_HELD, R0);
	generate_return_address(emitter);
	emit_store(emitter, EVENT(event, frames), R0);
	emit_op(emitter, BPF_MOV, R0, R_HELD);
}

/* R0 becomes the hash of the pid and of the frames. Zeros follow the last of those. */
static void hash_frames(struct emitter *emitter, struct place event, size_t most_frames)
{
	int again = label_new(emitter);
	int done = label_new(emitter);

	emit_load(emitter, 8, R0, EVENT(event, pid));
	emit_op_number(emitter, BPF_MOV, R5, GOLDEN_RATIO);
	emit_op(emitter, BPF_MUL, R0, R5);
	emit_op_number(emitter, BPF_MOV, R4, 0);
	label_here(emitter, again);
	emit_op(emitter, BPF_MOV, R3, R_SCRATCH);
	emit_op(emitter, BPF_ADD, R3, R4);
	emit_load(emitter, 8, R1, place_at(R3, EVENT(event, frames).offset));
	emit_jump_number(emitter, BPF_JEQ, R1, 0, done);
	emit_op(emitter, BPF_XOR, R0, R1);
	emit_op(emitter, BPF_MUL, R0, R5);
	emit_op(emitter, BPF_MOV, R1, R0);
	emit_op_number(emitter, BPF_RSH, R1, 29);
	emit_op(emitter, BPF_XOR, R0, R1);
	emit_op_number(emitter, BPF_ADD, R4, 8);
	emit_jump_number(emitter, BPF_JLT, R4, (int32_t)(8 * most_frames), again);
	label_here(emitter, done);
}

static void call_on_seen(struct emitter *emitter, enum bpf_func_id helper, struct place event)
{
	emit_map(emitter, R1, MAP_SEEN_STACKS);
	emit_pointer(emitter, R2, EVENT(event, id));
	emit_helper(emitter, helper);
}

/* Goes on if the stack is left to frame pointers. */
static void ask_unwinder(struct emitter *emitter, const struct node *call, struct place id,
			 int done)
{
	int refused = label_new(emitter);

	emit_raw(emitter, BPF_JMP | BPF_CALL, 0, BPF_PSEUDO_CALL, 0, CALL_OF_UNWINDER);
	emit_jump_number(emitter, BPF_JEQ, R0, 0, refused);
	emit_op_number(emitter, BPF_OR, R0,
		       call->is.value | (emitter->point->is_paired ? SCRIPT_ID_SKIPS_FIRST : 0));
	emit_store(emitter, id, R0);
	emit_goto(emitter, done);
	label_here(emitter, refused);
}

static void emit_stack(struct emitter *emitter, const struct node *call, struct place result)
{
	bool is_user = call->is.type->kind != TYPE_KSTACK;
	size_t most_bytes = sizeof(struct stack_event) + 8 * call->is.value;
	struct place event = frame_take_scratch(emitter, most_bytes);
	struct place size = frame_take_scratch(emitter, 8);
	int done = label_new(emitter);

	if (call->is.type->kind == TYPE_USTACK && emitter->script->unwinds_stacks)
		ask_unwinder(emitter, call, EVENT(event, id), done);
	take_frames(emitter, call, event);
	emit_store(emitter, size, R0);
	emit_op_number(emitter, BPF_MOV, R0, 0);
	if (is_user)
		emit_load(emitter, 8, R0, generate_ids(emitter));
	emit_op_number(emitter, BPF_RSH, R0, 32);
	emit_store(emitter, EVENT(event, pid), R0);
	hash_frames(emitter, event, call->is.value);
	emit_op_number(emitter, BPF_AND, R0, ~(uint64_t)MAX_STACK_FRAMES);
	emit_load(emitter, 8, R1, size);
	emit_op_number(emitter, BPF_RSH, R1, 3);
	emit_op(emitter, BPF_OR, R0, R1);
	emit_store(emitter, EVENT(event, id), R0);
	call_on_seen(emitter, BPF_FUNC_map_lookup_elem, event);
	emit_jump_number(emitter, BPF_JNE, R0, 0, done);

	generate_event_start(
		emitter, event,
		(struct action){.kind = is_user ? ACTION_USER_STACK : ACTION_KERNEL_STACK});
	emit_helper(emitter, BPF_FUNC_ktime_get_ns);
	emit_store(emitter, EVENT(event, time_ns), R0);
	emit_load(emitter, 8, R3, size);
	emit_op_number(emitter, BPF_ADD, R3, sizeof(struct stack_event));
	emit_clamp(emitter, R3, (int32_t)most_bytes);
	/* A process may be about to exit, and take with it what its addresses mean. */
	generate_event_send(emitter, event, is_user ? DELIVERY_URGENT : DELIVERY_PLAIN);
	emit_jump_number(emitter, BPF_JNE, R0, 0, done);
	/* If this set is full, the frames are merely sent again. */
	emit_state_pointer(emitter, R3, STATE(zeros));
	emit_op_number(emitter, BPF_MOV, R4, BPF_NOEXIST);
	call_on_seen(emitter, BPF_FUNC_map_update_elem, event);
	label_here(emitter, done);
	emit_copy(emitter, result, EVENT(event, id), 8);
}

const struct builtin stack_builtins[] = {
	{.name = "kstack",
	 .least_arguments = IS_VALUE,
	 .most_arguments = 2,
	 .check = check_stack,
	 .emit = emit_stack,
	 .detail = TYPE_KSTACK},
	{.name = "ustack",
	 .least_arguments = IS_VALUE,
	 .most_arguments = 2,
	 .check = check_stack,
	 .emit = emit_stack,
	 .detail = TYPE_USTACK},
	{.name = "dw_ustack",
	 .least_arguments = IS_VALUE,
	 .most_arguments = 2,
	 .check = check_stack,
	 .emit = emit_stack,
	 .detail = TYPE_USTACK},
	{.name = "usym",
	 .least_arguments = 1,
	 .most_arguments = 1,
	 .check = check_stack,
	 .emit = emit_stack,
	 .detail = TYPE_USYM},
	{0},
};
