/* Collects instructions, and assembles them into a program. */
#include "script/codegen/code.h"

#include <assert.h>

enum { MAX_INSTRUCTIONS = 1 << 18, WIDE_LOAD = BPF_LD | BPF_DW };

static _Noreturn void fail_size(struct emitter *emitter)
{
	fail(emitter->script, emitter->at, "this probe's code is too large for BPF");
}

void emit_raw(struct emitter *emitter, uint8_t code, int to, int from, int offset, int32_t number)
{
	struct instruction instruction = {.insn = {.code = code,
						   .dst_reg = to,
						   .src_reg = from,
						   .off = (int16_t)offset,
						   .imm = number},
					  .function = emitter->scope.function};

	if (emitter->code.count == MAX_INSTRUCTIONS)
		fail_size(emitter);
	list_push(emitter->script, &emitter->code, instruction);
}

int label_new(struct emitter *emitter)
{
	return ++emitter->labels;
}

void label_here(struct emitter *emitter, int label)
{
	emit_raw(emitter, 0, 0, 0, 0, 0);
	vec_last(&emitter->code)->label = label;
	vec_last(&emitter->code)->is_label = true;
}

static void emit_wide(struct emitter *emitter, int to, int kind, uint64_t number, int label)
{
	emit_raw(emitter, WIDE_LOAD, to, kind, 0, (int32_t)number);
	vec_last(&emitter->code)->label = label;
	emit_raw(emitter, 0, 0, 0, 0, (int32_t)(number >> 32));
}

static bool is_narrow(uint64_t number)
{
	return (int64_t)number == (int32_t)number;
}

void emit_op(struct emitter *emitter, uint8_t op, int to, int from)
{
	emit_raw(emitter, BPF_ALU64 | BPF_X | op, to, from, 0, 0);
}

void emit_op_number(struct emitter *emitter, uint8_t op, int to, uint64_t number)
{
	if (!number && (op == BPF_ADD || op == BPF_SUB || op == BPF_LSH || op == BPF_RSH))
		return;
	if (is_narrow(number)) {
		emit_raw(emitter, BPF_ALU64 | BPF_K | op, to, 0, 0, (int32_t)number);
		return;
	}
	emit_wide(emitter, op == BPF_MOV ? to : R5, 0, number, 0);
	if (op != BPF_MOV)
		emit_op(emitter, op, to, R5);
}

void emit_load(struct emitter *emitter, size_t size_bytes, int to, struct place from)
{
	static const uint8_t sizes[] = {[1] = BPF_B, [2] = BPF_H, [4] = BPF_W, [8] = BPF_DW};

	emit_raw(emitter, BPF_LDX | BPF_MEM | sizes[size_bytes], to, from.base, from.offset, 0);
}

void emit_store(struct emitter *emitter, struct place to, int from)
{
	emit_raw(emitter, BPF_STX | BPF_MEM | BPF_DW, to.base, from, to.offset, 0);
}

void emit_store_number(struct emitter *emitter, struct place to, uint64_t number)
{
	if (is_narrow(number)) {
		emit_raw(emitter, BPF_ST | BPF_MEM | BPF_DW, to.base, 0, to.offset,
			 (int32_t)number);
	} else {
		emit_op_number(emitter, BPF_MOV, R5, number);
		emit_store(emitter, to, R5);
	}
}

void emit_atomic(struct emitter *emitter, int op, struct place to, int from)
{
	emit_raw(emitter, BPF_STX | BPF_ATOMIC | BPF_DW, to.base, from, to.offset, op);
}

void emit_jump(struct emitter *emitter, uint8_t op, int left, int right, int label)
{
	emit_raw(emitter, BPF_JMP | BPF_X | op, left, right, 0, 0);
	vec_last(&emitter->code)->label = label;
}

void emit_jump_number(struct emitter *emitter, uint8_t op, int left, int32_t number, int label)
{
	emit_raw(emitter, BPF_JMP | BPF_K | op, left, 0, 0, number);
	vec_last(&emitter->code)->label = label;
}

void emit_goto(struct emitter *emitter, int label)
{
	emit_jump_number(emitter, BPF_JA, 0, 0, label);
}

void emit_helper(struct emitter *emitter, enum bpf_func_id helper)
{
	emit_raw(emitter, BPF_JMP | BPF_CALL, 0, 0, 0, (int32_t)helper);
}

void emit_exit(struct emitter *emitter, int result)
{
	emit_op_number(emitter, BPF_MOV, R0, result);
	emit_raw(emitter, BPF_JMP | BPF_EXIT, 0, 0, 0, 0);
}

void emit_pointer(struct emitter *emitter, int to, struct place place)
{
	emit_op(emitter, BPF_MOV, to, place.base);
	emit_op_number(emitter, BPF_ADD, to, (int64_t)place.offset);
}

void emit_map(struct emitter *emitter, int to, int map_index)
{
	emit_wide(emitter, to, BPF_PSEUDO_MAP_FD, map_index, 0);
}

void emit_state_pointer(struct emitter *emitter, int to, size_t offset)
{
	emit_wide(emitter, to, BPF_PSEUDO_MAP_VALUE, offset << 32 | MAP_STATE, 0);
}

void emit_function_pointer(struct emitter *emitter, int to, int label)
{
	emit_wide(emitter, to, BPF_PSEUDO_FUNC, 0, label);
}

void code_drop(struct emitter *emitter, size_t start, size_t end)
{
	while (start < end)
		emitter->code.items[start++].is_dropped = true;
}

static int compare_functions(const void *left, const void *right)
{
	const struct instruction *first = *(const struct instruction *const *)left;
	const struct instruction *second = *(const struct instruction *const *)right;

	return first->function != second->function ? ORDER(first->function, second->function)
						   : ORDER(first, second);
}

struct assembly {
	VEC(struct instruction *) order; /* each function in one piece */
	size_t *label_indexes;
	bool *is_kept;
};

/* The verifier refuses a program with an instruction that no path leads to. */
static void keep_reachable(struct script *script, struct assembly *assembly)
{
	VEC(size_t) starts = {0};

	list_push(script, &starts, 0);
	while (starts.count) {
		for (size_t i = starts.items[--starts.count]; !assembly->is_kept[i]; i++) {
			const struct instruction *instruction = assembly->order.items[i];
			uint8_t code = instruction->insn.code;

			assembly->is_kept[i] = true;
			if (instruction->label && !instruction->is_label)
				list_push(script, &starts,
					  assembly->label_indexes[instruction->label]);
			if (code == (BPF_JMP | BPF_JA) || code == (BPF_JMP | BPF_EXIT))
				break;
		}
	}
}

static void drop_idle_jumps(struct assembly *assembly)
{
	size_t next_kept = assembly->order.count;

	for (size_t i = assembly->order.count; i--;) {
		const struct instruction *instruction = assembly->order.items[i];
		size_t target = assembly->label_indexes[instruction->label];

		if (instruction->is_label || (instruction->insn.code == (BPF_JMP | BPF_JA) &&
					      target > i && target < next_kept))
			assembly->is_kept[i] = false;
		if (assembly->is_kept[i])
			next_kept = i;
	}
}

void code_finish(struct emitter *emitter)
{
	struct script *script = emitter->script;
	struct program *program = emitter->program;
	struct machine_code *code =
		program->loops_by_callback ? &program->callback_code : &program->code;
	size_t *addresses = script_alloc(script, (emitter->code.count + 1) * sizeof(size_t));
	struct assembly assembly = {
		.label_indexes = script_alloc(script, (emitter->labels + 1) * sizeof(size_t)),
		.is_kept = script_alloc(script, emitter->code.count)};
	int function = -1;

	vec_for_each(instruction, &emitter->code)
		if (!instruction->is_dropped)
			list_push(script, &assembly.order, instruction);
	assert(assembly.order.items); /* every program has an exit */
	qsort(assembly.order.items, assembly.order.count, sizeof(void *), compare_functions);
	for (size_t i = 0; i < assembly.order.count; i++)
		if (assembly.order.items[i]->is_label)
			assembly.label_indexes[assembly.order.items[i]->label] = i;
	keep_reachable(script, &assembly);
	drop_idle_jumps(&assembly);
	for (size_t i = 0; i < assembly.order.count; i++)
		addresses[i + 1] = addresses[i] + assembly.is_kept[i];

	for (size_t i = 0; i < assembly.order.count; i++) {
		struct instruction next = *assembly.order.items[i];
		int64_t distance =
			(int64_t)(addresses[assembly.label_indexes[next.label]] - addresses[i] - 1);

		if (!assembly.is_kept[i])
			continue;
		if (next.label && next.insn.code == WIDE_LOAD)
			next.insn.imm = (int32_t)distance;
		else if (next.label && (next.insn.off = (int16_t)distance) != distance)
			fail_size(emitter);
		if (next.function != function)
			list_push(script, &code->functions, addresses[i]);
		function = next.function;
		list_push(script, &code->insns, next.insn);
	}
}

void emit_truth(struct emitter *emitter, int if_false)
{
	int done = label_new(emitter);

	emit_op_number(emitter, BPF_MOV, R0, 1);
	emit_goto(emitter, done);
	label_here(emitter, if_false);
	emit_op_number(emitter, BPF_MOV, R0, 0);
	label_here(emitter, done);
}
