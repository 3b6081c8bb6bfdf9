/* Integers, pointers and conditions. */
#include "base/units.h"
#include "script/codegen/generate.h"

/* Negates the register if the mask is all ones. */
static void negate_if(struct emitter *emitter, int reg, int mask)
{
	emit_op(emitter, BPF_XOR, reg, mask);
	emit_op(emitter, BPF_SUB, reg, mask);
}

static void take_sign(struct emitter *emitter, int mask, int reg)
{
	emit_op(emitter, BPF_MOV, mask, reg);
	emit_op_number(emitter, BPF_ARSH, mask, 63);
	negate_if(emitter, reg, mask);
}

/* BPF had only unsigned division before Linux 6.6. */
void generate_division(struct emitter *emitter, uint8_t code, bool is_signed)
{
	if (is_signed) {
		take_sign(emitter, R2, R0);
		take_sign(emitter, R3, R1);
	}
	emit_op(emitter, code, R0, R1);
	if (is_signed && code == BPF_DIV)
		emit_op(emitter, BPF_XOR, R2, R3);
	if (is_signed)
		negate_if(emitter, R0, R2);
}

static void scale_for_pointer(struct emitter *emitter, const struct node *node)
{
	const struct type *pointer = node->is.type;
	bool is_left = node->left->is.type->kind == TYPE_POINTER;
	uint8_t code = node->operation->code;

	if (pointer->kind == TYPE_POINTER && pointer->target->size_bytes > 1 &&
	    (code == BPF_ADD || code == BPF_SUB) &&
	    is_left != (node->right->is.type->kind == TYPE_POINTER))
		emit_op_number(emitter, BPF_MUL, is_left ? R1 : R0, pointer->target->size_bytes);
}

/* As in bpftrace, dividing by zero gives 1. */
static void divide_checked(struct emitter *emitter, const struct node *node, bool is_signed)
{
	int by_zero = label_new(emitter);
	int done = label_new(emitter);

	if (!is_known_to_be(node->right, true))
		emit_jump_number(emitter, BPF_JEQ, R1, 0, by_zero);
	generate_division(emitter, node->operation->code, is_signed);
	if (is_known_to_be(node->right, true))
		return;
	emit_goto(emitter, done);
	label_here(emitter, by_zero);
	generate_warning(emitter, node->at, "division by zero, whose result is taken to be 1");
	emit_op_number(emitter, BPF_MOV, R0, 1);
	label_here(emitter, done);
}

/* R0 becomes R0 OPERATION R1, for a binary or an update node. It spares R4. */
static void generate_operation(struct emitter *emitter, const struct node *node)
{
	const struct operator_spec *operation = node->operation;
	bool is_signed = operation_is_signed(operation, node->left->is.type, node->right->is.type);

	scale_for_pointer(emitter, node);
	if (operation->code == BPF_LSH || operation->code == BPF_RSH)
		emit_op_number(emitter, BPF_AND, R1, 63);
	if (operation->code == BPF_DIV || operation->code == BPF_MOD)
		divide_checked(emitter, node, is_signed);
	else
		emit_op(emitter, is_signed ? operation->signed_code : operation->code, R0, R1);
}

/* Leaves the left operand in R0 and the right one in R1. */
static void generate_operands(struct emitter *emitter, const struct node *node)
{
	const struct node *right = node->right;

	generate_scalar(emitter, node->left);
	if (right->is.is_constant) {
		emit_op_number(emitter, BPF_MOV, R1, right->is.value);
	} else if (right->kind == NODE_VARIABLE && !right->is.array) {
		emit_load(emitter, 8, R1, variable_place(emitter, right->is.variable));
	} else {
		struct place left = frame_save(emitter);

		generate_scalar(emitter, right);
		emit_op(emitter, BPF_MOV, R1, R0);
		emit_load(emitter, 8, R0, left);
	}
}

void generate_difference(struct emitter *emitter, struct place left, struct place right,
			 size_t size_bytes)
{
	emit_op_number(emitter, BPF_MOV, R0, 0);
	for (size_t offset = 0; offset < size_bytes; offset += 8) {
		emit_load(emitter, 8, R1, place_plus(left, offset));
		emit_load(emitter, 8, R2, place_plus(right, offset));
		emit_op(emitter, BPF_XOR, R1, R2);
		if (size_bytes - offset < 8)
			emit_op_number(emitter, BPF_LSH, R1, 64 - 8 * (size_bytes - offset));
		emit_op(emitter, BPF_OR, R0, R1);
	}
}

static void compare_values(struct emitter *emitter, const struct node *node)
{
	const struct type *first = node->left->is.type;
	const struct type *second = node->right->is.type;
	struct place places[2];

	if (first->kind == TYPE_TUPLE) {
		first = second = type_join(emitter->script, first, second);
		for (int i = 0; i < 2; i++) {
			places[i] = frame_take(emitter, first->size_bytes);
			generate_into(emitter, i ? node->right : node->left, places[i], first);
		}
	} else {
		places[0] = generate_place(emitter, node->left);
		places[1] = generate_place(emitter, node->right);
	}
	/* The shorter string ends within its own slot. */
	generate_difference(emitter, places[0], places[1],
			    min_u64(type_slot_bytes(first), type_slot_bytes(second)));
	emit_op_number(emitter, BPF_MOV, R1, 0);
}

static uint8_t opposite(uint8_t jump)
{
	static const uint8_t pairs[] = {BPF_JEQ, BPF_JNE,  BPF_JLT,  BPF_JGE,  BPF_JGT,
					BPF_JLE, BPF_JSLT, BPF_JSGE, BPF_JSGT, BPF_JSLE};
	size_t index = 0;

	while (index + 1 < ARRAY_COUNT(pairs) && pairs[index] != jump)
		index++;
	return pairs[index ^ 1];
}

static void branch_on_comparison(struct emitter *emitter, const struct node *node, bool truth,
				 int label)
{
	const struct operator_spec *operation = node->operation;
	uint8_t jump = operation_is_signed(operation, node->left->is.type, node->right->is.type)
			       ? operation->signed_code
			       : operation->code;

	(type_is_scalar(node->left->is.type) ? generate_operands : compare_values)(emitter, node);
	emit_jump(emitter, truth ? jump : opposite(jump), R0, R1, label);
}

static bool is_condition(const struct node *node)
{
	return (node->kind == NODE_UNARY && *node->name == '!') ||
	       (node->kind == NODE_CAST && node->is.type->is_bool) ||
	       (node->kind == NODE_BINARY && node->operation->class != OPERATION_ARITHMETIC);
}

void generate_branch(struct emitter *emitter, const struct node *node, bool truth, int label)
{
	struct usage usage = emitter->usage;

	if (is_known(node)) {
		if (is_known_to_be(node, true) == truth)
			emit_goto(emitter, label);
	} else if (!is_condition(node)) {
		if (type_is_scalar(node->is.type))
			generate_scalar(emitter, node);
		else
			emit_load(emitter, 8, R0, generate_place(emitter, node));
		emit_jump_number(emitter, truth ? BPF_JNE : BPF_JEQ, R0, 0, label);
	} else if (node->kind != NODE_BINARY) {
		generate_branch(emitter, node->left, truth == (node->kind == NODE_CAST), label);
	} else if (node->operation->class == OPERATION_COMPARISON) {
		branch_on_comparison(emitter, node, truth, label);
	} else {
		bool deciding = node->operation->code == BPF_OR;
		int done = label_new(emitter);

		generate_branch(emitter, node->left, deciding, truth == deciding ? label : done);
		generate_branch(emitter, node->right, truth, label);
		label_here(emitter, done);
	}
	emitter->usage = usage;
}

static void generate_truth(struct emitter *emitter, const struct node *condition)
{
	int otherwise = label_new(emitter);

	generate_branch(emitter, condition, false, otherwise);
	emit_truth(emitter, otherwise);
}

static void update_variable(struct emitter *emitter, const struct node *node)
{
	struct place place = variable_place(emitter, node->left->is.variable);

	generate_scalar(emitter, node->right);
	emit_op(emitter, BPF_MOV, R1, R0);
	emit_load(emitter, 8, R0, place);
	emit_op(emitter, BPF_MOV, R4, R0);
	generate_operation(emitter, node);
	generate_variable_store(emitter, node->left->is.variable);
	if (node->is_postfix)
		emit_op(emitter, BPF_MOV, R0, R4);
}

/* Adding is atomic, so that @n++ counts exactly on any number of CPUs. */
static void add_to_element(struct emitter *emitter, const struct node *node, bool needs_result)
{
	bool fetches = needs_result && emitter->script->has_atomics;

	emit_op_number(emitter, BPF_MOV, R0, 0);
	generate_operation(emitter, node);
	emit_op(emitter, BPF_MOV, R1, R0);
	if (needs_result && !fetches)
		emit_load(emitter, 8, R2, place_at(R4, 0));
	emit_atomic(emitter, fetches ? BPF_ADD | BPF_FETCH : BPF_ADD, place_at(R4, 0), R0);
	if (needs_result && !fetches)
		emit_op(emitter, BPF_MOV, R0, R2);
	if (needs_result && !node->is_postfix)
		emit_op(emitter, BPF_ADD, R0, R1);
}

void generate_update(struct emitter *emitter, const struct node *node, bool needs_result)
{
	const struct script_map *map = node->left->is.map;

	if (!map) {
		update_variable(emitter, node);
		return;
	}
	int full = label_new(emitter);
	int done = label_new(emitter);

	generate_scalar(emitter, node->right);
	struct place operand = frame_save(emitter);

	generate_ensure(emitter, map, generate_key(emitter, map, node->left->left), full);
	emit_op(emitter, BPF_MOV, R4, R0);
	emit_load(emitter, 8, R1, operand);
	if (node->operation->code == BPF_ADD || node->operation->code == BPF_SUB) {
		add_to_element(emitter, node, needs_result);
	} else {
		emit_load(emitter, 8, R0, place_at(R4, 0));
		generate_operation(emitter, node);
		emit_store(emitter, place_at(R4, 0), R0);
	}
	emit_goto(emitter, done);
	label_here(emitter, full);
	emit_op_number(emitter, BPF_MOV, R0, 0);
	label_here(emitter, done);
}

static void read_element(struct emitter *emitter, const struct node *node)
{
	const struct script_map *map = node->is.map;
	int missing = label_new(emitter);
	int done = label_new(emitter);

	generate_find(emitter, map, generate_key(emitter, map, node->left), missing);
	generate_map_scalar(emitter, map);
	emit_goto(emitter, done);
	label_here(emitter, missing);
	generate_miss(emitter, node);
	emit_op_number(emitter, BPF_MOV, R0, 0);
	label_here(emitter, done);
}

static void read_memory(struct emitter *emitter, const struct node *node)
{
	const struct type_field *field = &node->is.field;
	const struct type *type = node->is.type;

	generate_address(emitter, node);
	if (!field->bit_count) {
		emit_read_scalar(emitter, type->size_bytes);
		emit_wrap(emitter, type);
		return;
	}
	emit_read_scalar(emitter, round_up(field->bit_shift + field->bit_count, 8) / 8);
	emit_op_number(emitter, BPF_LSH, R0, 64 - field->bit_shift - field->bit_count);
	emit_op_number(emitter, type->is_signed ? BPF_ARSH : BPF_RSH, R0, 64 - field->bit_count);
}

static void generate_unary(struct emitter *emitter, const struct node *node)
{
	(*node->name == '&' ? generate_address : generate_scalar)(emitter, node->left);
	if (*node->name == '-')
		emit_op_number(emitter, BPF_NEG, R0, 0);
	if (*node->name == '~')
		emit_op_number(emitter, BPF_XOR, R0, -1);
}

static void generate_by_kind(struct emitter *emitter, const struct node *node)
{
	switch (node->kind) {
	case NODE_VARIABLE:
	case NODE_FIELD:
	case NODE_INDEX:
		emit_load(emitter, 8, R0, generate_place(emitter, node));
		break;
	case NODE_MAP:
		read_element(emitter, node);
		break;
	case NODE_UNARY:
		generate_unary(emitter, node);
		break;
	case NODE_BINARY:
		generate_operands(emitter, node);
		generate_operation(emitter, node);
		break;
	case NODE_SEQUENCE:
	case NODE_IF:
		generate_flow(emitter, node, (struct place){0}, node->is.type);
		break;
	case NODE_CAST:
		if (type_is_scalar(node->left->is.type))
			generate_scalar(emitter, node->left);
		else
			emit_load(emitter, 8, R0, generate_place(emitter, node->left));
		emit_wrap(emitter, node->is.type);
		break;
	case NODE_UPDATE:
		generate_update(emitter, node, true);
		break;
	default:
		node->is.builtin->emit(emitter, node, (struct place){0});
	}
}

void generate_scalar(struct emitter *emitter, const struct node *node)
{
	struct usage usage = emitter->usage;

	if (node->is.is_constant) {
		emit_op_number(emitter, BPF_MOV, R0, node->is.value);
	} else if (node->is.array) {
		struct node array = *node;

		array.is.type = node->is.array;
		array.is.array = NULL;
		generate_address(emitter, &array);
	} else if (node->is.is_argument) {
		generate_argument(emitter, &node->is.argument);
	} else if (is_in_memory(node)) {
		read_memory(emitter, node);
	} else if (is_condition(node)) {
		generate_truth(emitter, node);
	} else {
		generate_by_kind(emitter, node);
	}
	/* An address may be that of a value which was only just made. */
	if (node->is.type->kind == TYPE_INTEGER)
		emitter->usage = usage;
}
