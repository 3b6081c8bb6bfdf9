/* find() and memcmp(), which work on a value where it is kept. */
#include "base/units.h"
#include "script/codegen/generate.h"

static const struct type *check_find(struct checker *checker, struct node *call)
{
	struct node **items = call->items.items;

	check_whole_map(checker, items[0]);
	check_element(checker, items[0], items[1]);
	if (items[2]->kind != NODE_VARIABLE)
		fail(checker->script, items[2]->at, "expected a variable here, for the value");
	variable_assign(checker, items[2], check_map_read(checker, items[0]));
	return &type_bool;
}

static void emit_find(struct emitter *emitter, const struct node *call, struct place result)
{
	struct node *const *items = call->items.items;
	const struct script_map *map = items[0]->is.map;
	const struct variable *variable = items[2]->is.variable;
	int missing = label_new(emitter);

	generate_find(emitter, map, generate_key(emitter, map, items[1]), missing);
	if (type_is_scalar(variable->type)) {
		generate_map_scalar(emitter, map);
		generate_variable_store(emitter, variable);
	} else {
		generate_conversion(emitter, variable_place(emitter, variable), variable->type,
				    place_at(R0, 0), map->value);
	}
	emit_truth(emitter, missing);
}

static const struct type *check_memcmp(struct checker *checker, struct node *call)
{
	for (int i = 0; i < 2; i++)
		if (check_value(checker, call->items.items[i])->kind == TYPE_TUPLE)
			fail(checker->script, call->items.items[i]->at,
			     "a tuple's bytes have no fixed layout: compare it with ==");
	check_scalar(checker, call->items.items[2]);
	return TYPE_INT64;
}

static void load_big_endian(struct emitter *emitter, int to, struct place value,
			    const struct type *type, size_t offset)
{
	if (offset < type_slot_bytes(type))
		emit_load(emitter, 8, to, place_plus(value, offset));
	else
		emit_op_number(emitter, BPF_MOV, to, 0);
	emit_raw(emitter, BPF_ALU | BPF_END | BPF_TO_BE, to, 0, 0, 64);
}

/* Compares a word at a time, with R4 bytes to go. The shorter value goes on with zeros. */
static void emit_memcmp(struct emitter *emitter, const struct node *call, struct place result)
{
	struct node *const *items = call->items.items;
	struct place left = generate_place(emitter, items[0]);
	struct place right = generate_place(emitter, items[1]);
	size_t size_bytes = max_u64(items[0]->is.type->size_bytes, items[1]->is.type->size_bytes);
	int differs = label_new(emitter);
	int done = label_new(emitter);

	generate_scalar(emitter, items[2]);
	emit_op(emitter, BPF_MOV, R4, R0);
	emit_op_number(emitter, BPF_MOV, R0, 0);
	for (size_t offset = 0; offset < size_bytes; offset += 8) {
		emit_jump_number(emitter, BPF_JEQ, R4, 0, done);
		load_big_endian(emitter, R1, left, items[0]->is.type, offset);
		load_big_endian(emitter, R2, right, items[1]->is.type, offset);
		emit_op(emitter, BPF_MOV, R3, R4);
		emit_clamp(emitter, R3, 8);
		emit_op(emitter, BPF_SUB, R4, R3);
		emit_op_number(emitter, BPF_MUL, R3, -8);
		emit_op_number(emitter, BPF_AND, R3, 63);
		emit_op(emitter, BPF_RSH, R1, R3);
		emit_op(emitter, BPF_RSH, R2, R3);
		emit_jump(emitter, BPF_JNE, R1, R2, differs);
	}
	emit_goto(emitter, done);
	label_here(emitter, differs);
	emit_op_number(emitter, BPF_MOV, R0, 1);
	emit_jump(emitter, BPF_JGT, R1, R2, done);
	emit_op_number(emitter, BPF_MOV, R0, -1);
	label_here(emitter, done);
}

const struct builtin lookup_builtins[] = {
	{.name = "find",
	 .least_arguments = 3,
	 .most_arguments = 3,
	 .check = check_find,
	 .emit = emit_find},
	{.name = "memcmp",
	 .least_arguments = 3,
	 .most_arguments = 3,
	 .check = check_memcmp,
	 .emit = emit_memcmp},
	{0},
};
