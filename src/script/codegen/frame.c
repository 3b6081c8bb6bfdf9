/* A program's own memory, and the reading of other memory into it. */
#include "base/units.h"
#include "script/codegen/generate.h"

/* Of 512 bytes, callbacks need some, and large values leave the last of the rest to scalars. */
enum { STACK_BYTES = 384, STACK_BYTES_FOR_LARGE = 336 };
/* The unwinder's functions take the rest. */
enum { STACK_BYTES_BESIDE_UNWINDER = 96 };

struct place frame_take_scratch(struct emitter *emitter, size_t size_bytes)
{
	size_t offset = emitter->usage.scratch_bytes;

	emitter->needs_scratch = true;
	emitter->usage.scratch_bytes += round_up(size_bytes, 8);
	if (emitter->usage.scratch_bytes > MAX_VALUE_BYTES)
		fail(emitter->script, emitter->at,
		     "the values that this probe holds at once take over %d bytes",
		     MAX_VALUE_BYTES);
	emitter->script->scratch_bytes =
		max_u64(emitter->script->scratch_bytes, emitter->usage.scratch_bytes);
	return place_at(R_SCRATCH, offset);
}

struct place frame_take(struct emitter *emitter, size_t size_bytes)
{
	size_t end = emitter->usage.stack_bytes + round_up(size_bytes, 8);

	if (end > (size_bytes > 8 ? STACK_BYTES_FOR_LARGE : STACK_BYTES) ||
	    (end > STACK_BYTES_BESIDE_UNWINDER && emitter->script->unwinds_stacks))
		return frame_take_scratch(emitter, size_bytes);
	emitter->usage.stack_bytes = end;
	return place_at(emitter->scope.stack_base, -end);
}

struct place frame_save(struct emitter *emitter)
{
	struct place place = frame_take(emitter, 8);

	emit_store(emitter, place, R0);
	return place;
}

void emit_zero(struct emitter *emitter, struct place to, size_t size_bytes)
{
	emit_bytes(emitter, to, "", 0, size_bytes);
}

void emit_copy(struct emitter *emitter, struct place to, struct place from, size_t size_bytes)
{
	for (size_t offset = 0; offset < size_bytes; offset += 8) {
		emit_load(emitter, 8, R1, place_plus(from, offset));
		emit_store(emitter, place_plus(to, offset), R1);
	}
}

void emit_bytes(struct emitter *emitter, struct place to, const void *bytes, size_t size_bytes,
		size_t slot_bytes)
{
	for (size_t offset = 0; offset < slot_bytes; offset += 8) {
		uint64_t word = 0;

		if (offset < size_bytes)
			memcpy(&word, (const char *)bytes + offset,
			       min_u64(size_bytes - offset, 8));
		emit_store_number(emitter, place_plus(to, offset), word);
	}
}

void emit_count(struct emitter *emitter, size_t state_offset)
{
	emit_state_pointer(emitter, R1, state_offset);
	emit_op_number(emitter, BPF_MOV, R2, 1);
	emit_atomic(emitter, BPF_ADD, place_at(R1, 0), R2);
}

void emit_untype(struct emitter *emitter, int reg)
{
	emit_op_number(emitter, BPF_NEG, reg, 0);
	emit_op_number(emitter, BPF_NEG, reg, 0);
}

void emit_wrap(struct emitter *emitter, const struct type *type)
{
	if (type->size_bytes == 8)
		return;
	if (type->size_bytes == 4 && !type->is_signed) {
		emit_raw(emitter, BPF_ALU | BPF_MOV | BPF_X, R0, R0, 0, 0);
		return;
	}
	emit_op_number(emitter, BPF_LSH, R0, 64 - 8 * type->size_bytes);
	emit_op_number(emitter, type->is_signed ? BPF_ARSH : BPF_RSH, R0,
		       64 - 8 * type->size_bytes);
}

void emit_clamp(struct emitter *emitter, int reg, int32_t most)
{
	int done = label_new(emitter);

	emit_jump_number(emitter, BPF_JLE, reg, most, done);
	emit_op_number(emitter, BPF_MOV, reg, most);
	label_here(emitter, done);
}

/* The kernel has the upper half of the addresses, so a script never needs to say which it means. */
void emit_read_registers(struct emitter *emitter, bool is_string)
{
	int user = label_new(emitter);
	int done = label_new(emitter);

	emit_jump_number(emitter, BPF_JSGE, R3, 0, user);
	emit_helper(emitter,
		    is_string ? BPF_FUNC_probe_read_kernel_str : BPF_FUNC_probe_read_kernel);
	emit_goto(emitter, done);
	label_here(emitter, user);
	emit_helper(emitter, is_string ? BPF_FUNC_probe_read_user_str : BPF_FUNC_probe_read_user);
	label_here(emitter, done);
	if (!emitter->script->options.warns_of_failures)
		return;
	int read = label_new(emitter);

	emit_jump_number(emitter, BPF_JSGE, R0, 0, read);
	generate_warning(emitter, emitter->at, "memory could not be read, so this gave zeros");
	label_here(emitter, read);
}

void emit_read(struct emitter *emitter, struct place to, size_t size_bytes, bool is_string)
{
	emit_op(emitter, BPF_MOV, R3, R0);
	emit_pointer(emitter, R1, to);
	emit_op_number(emitter, BPF_MOV, R2, size_bytes);
	emit_read_registers(emitter, is_string);
}

void emit_read_scalar(struct emitter *emitter, size_t size_bytes)
{
	struct usage usage = emitter->usage;
	struct place word = frame_take(emitter, 8);
	/* A load of just what was written is forwarded at once, where a wider one would stall. */
	bool is_loadable = !(size_bytes & (size_bytes - 1));

	emit_zero(emitter, word, 8);
	emit_read(emitter, word, size_bytes, false);
	emit_load(emitter, is_loadable ? size_bytes : 8, R0, word);
	emitter->usage = usage;
}
