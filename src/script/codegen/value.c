/* Values that need more than a register, and the addresses of values. */
#include "base/units.h"
#include "script/codegen/generate.h"

static bool is_part(const struct node *node)
{
	return node->kind == NODE_FIELD || node->kind == NODE_INDEX;
}

static bool is_in_tuple(const struct node *node)
{
	return is_part(node) && !node->is.is_argument && node->left->is.type->kind == TYPE_TUPLE;
}

bool is_in_memory(const struct node *node)
{
	return (is_part(node) && !is_in_tuple(node)) ||
	       (node->kind == NODE_UNARY && *node->name == '*');
}

/* An index out of range gives a null address, where a read gives zeros. */
static void add_index(struct emitter *emitter, const struct node *node)
{
	const struct node *index = node->right;
	size_t item_bytes = node->left->is.type->target->size_bytes;

	if (index->is.is_constant) {
		emit_op_number(emitter, BPF_ADD, R0, index->is.value * item_bytes);
		return;
	}
	struct place base = frame_save(emitter);
	int outside = label_new(emitter);
	int done = label_new(emitter);

	generate_scalar(emitter, index);
	if (node->is.bound)
		emit_jump_number(emitter, BPF_JGE, R0, (int32_t)node->is.bound, outside);
	emit_op_number(emitter, BPF_MUL, R0, item_bytes);
	emit_load(emitter, 8, R1, base);
	emit_op(emitter, BPF_ADD, R0, R1);
	if (!node->is.bound)
		return;
	emit_goto(emitter, done);
	label_here(emitter, outside);
	generate_warning(
		emitter, index->at,
		script_printf(emitter->script,
			      "this index was outside 0 to %zu, so the item was taken to be 0",
			      node->is.bound - 1));
	emit_op_number(emitter, BPF_MOV, R0, 0);
	label_here(emitter, done);
}

static void point_at(struct emitter *emitter, struct place place)
{
	emit_pointer(emitter, R0, place);
	emit_untype(emitter, R0);
}

void generate_address(struct emitter *emitter, const struct node *node)
{
	if (node->is.is_argument) {
		point_at(emitter, place_at(R_CONTEXT, node->is.argument.offset));
	} else if (!is_in_memory(node)) {
		point_at(emitter, generate_place(emitter, node));
	} else {
		(type_is_scalar(node->left->is.type) ? generate_scalar
						     : generate_address)(emitter, node->left);
		for (unsigned i = 0; i < node->is.hops; i++)
			emit_read_scalar(emitter, 8);
		if (node->kind == NODE_INDEX)
			add_index(emitter, node);
		emit_op_number(emitter, BPF_ADD, R0, node->is.field.offset);
	}
}

static void load_from_context(struct emitter *emitter, const struct argument *argument)
{
	struct place place = place_at(R_CONTEXT, argument->offset);
	enum bpf_prog_type kind = emitter->point->provider->program_type;
	size_t size_bytes = kind == BPF_PROG_TYPE_TRACEPOINT ? argument->type->size_bytes : 8;

	if (argument->offset % size_bytes) {
		point_at(emitter, place);
		emit_read_scalar(emitter, size_bytes);
	} else {
		emit_load(emitter, size_bytes, R0, place);
	}
	if (kind == BPF_PROG_TYPE_TRACING)
		emit_untype(emitter, R0);
}

void generate_argument(struct emitter *emitter, const struct argument *argument)
{
	struct place place = place_at(R_CONTEXT, argument->offset);

	switch (argument->kind) {
	case ARGUMENT_IN_CONTEXT:
		load_from_context(emitter, argument);
		break;
	case ARGUMENT_DATA_LOC:
	case ARGUMENT_REL_LOC:
		point_at(emitter,
			 place_at(R_CONTEXT,
				  argument->kind == ARGUMENT_REL_LOC ? argument->offset + 4 : 0));
		emit_load(emitter, 2, R1, place);
		emit_op(emitter, BPF_ADD, R0, R1);
		break;
	case ARGUMENT_CONSTANT:
		emit_op_number(emitter, BPF_MOV, R0, argument->displacement);
		break;
	case ARGUMENT_IN_MEMORY:
		emit_load(emitter, 8, R0, place);
		emit_op_number(emitter, BPF_ADD, R0, argument->displacement);
		if (argument->scale) {
			emit_load(emitter, 8, R1, place_at(R_CONTEXT, argument->index_offset));
			emit_op_number(emitter, BPF_MUL, R1, argument->scale);
			emit_op(emitter, BPF_ADD, R0, R1);
		}
		emit_read_scalar(emitter, argument->type->size_bytes);
	}
	emit_wrap(emitter, argument->type);
}

static bool has_own_place(const struct node *node)
{
	return !node->is.array && (node->kind == NODE_VARIABLE || is_in_tuple(node));
}

struct place generate_place(struct emitter *emitter, const struct node *node)
{
	if (has_own_place(node))
		return node->kind == NODE_VARIABLE ? variable_place(emitter, node->is.variable)
						   : place_plus(generate_place(emitter, node->left),
								node->is.field.offset);
	struct place place = frame_take(emitter, type_slot_bytes(node->is.type));

	generate_into(emitter, node, place, node->is.type);
	return place;
}

static void pad(struct emitter *emitter, struct place to, const struct type *type,
		const struct type *own)
{
	emit_zero(emitter, place_plus(to, type_slot_bytes(own)),
		  type_slot_bytes(type) - type_slot_bytes(own));
}

void generate_conversion(struct emitter *emitter, struct place to, const struct type *type,
			 struct place from, const struct type *own)
{
	if (type->kind != TYPE_TUPLE || !type->fields.count) {
		emit_copy(emitter, to, from, type_slot_bytes(own));
		pad(emitter, to, type, own);
		return;
	}
	for (size_t i = 0; i < type->fields.count; i++) {
		const struct type_field *wide = &type->fields.items[i];
		const struct type_field *narrow = type_counterpart(own, type, i);

		generate_conversion(emitter, place_plus(to, wide->offset), wide->type,
				    place_plus(from, narrow->offset), narrow->type);
	}
}

static void copy_element(struct emitter *emitter, const struct node *node, struct place to,
			 const struct type *type)
{
	const struct script_map *map = node->is.map;
	int missing = label_new(emitter);
	int done = label_new(emitter);

	generate_find(emitter, map, generate_key(emitter, map, node->left), missing);
	generate_conversion(emitter, to, type, place_at(R0, 0), map->value);
	emit_goto(emitter, done);
	label_here(emitter, missing);
	generate_miss(emitter, node);
	emit_zero(emitter, to, type_slot_bytes(type));
	label_here(emitter, done);
}

/* The items are worked out in the order written, wherever each belongs. */
static void fill_tuple(struct emitter *emitter, const struct node *node, struct place to,
		       const struct type *type)
{
	if (!node->items.count)
		emit_zero(emitter, to, type_slot_bytes(type));
	for (size_t i = 0; i < node->items.count; i++) {
		const struct type_field *field = type_counterpart(type, node->is.type, i);

		generate_into(emitter, node->items.items[i], place_plus(to, field->offset),
			      field->type);
	}
}

/* Fills a slot with at most size_bytes from the address in R0. */
static void read_into(struct emitter *emitter, struct place to, const struct type *type,
		      size_t size_bytes)
{
	size_t slot_bytes = type_slot_bytes(type);
	size_t start = type->kind == TYPE_STRING ? 0 : slot_bytes - 8;

	emit_zero(emitter, place_plus(to, start), slot_bytes - start);
	emit_read(emitter, to, size_bytes + type->is_in_array, type->kind == TYPE_STRING);
}

static void cast_into(struct emitter *emitter, const struct node *node, struct place to)
{
	const struct type *type = node->is.type;
	const struct type *from = node->left->is.type;

	if (type->kind != TYPE_STRING && type->kind != TYPE_ARRAY) {
		generate_into(emitter, node->left, to, type);
	} else if (!type_is_scalar(from)) {
		point_at(emitter, generate_place(emitter, node->left));
		read_into(emitter, to, type, min_u64(type->size_bytes, from->size_bytes + 1));
	} else if (type->kind == TYPE_STRING && !type->is_in_array) {
		generate_scalar(emitter, node->left);
		read_into(emitter, to, type, type->size_bytes);
	} else {
		generate_scalar(emitter, node->left);
		emit_op_number(emitter, BPF_AND, R0, UINT64_MAX >> (64 - 8 * type->size_bytes));
		emit_zero(emitter, to, type_slot_bytes(type));
		emit_store(emitter, to, R0);
	}
}

/* For a value that fills a slot of its own type. */
static void generate_own(struct emitter *emitter, const struct node *node, struct place to)
{
	const struct type *type = node->is.type;

	if (is_in_memory(node)) {
		generate_address(emitter, node);
		read_into(emitter, to, type, type->size_bytes);
	} else if (node->kind == NODE_CAST) {
		cast_into(emitter, node, to);
	} else {
		node->is.builtin->emit(emitter, node, to);
	}
}

void generate_into(struct emitter *emitter, const struct node *node, struct place to,
		   const struct type *type)
{
	struct usage usage = emitter->usage;

	if (type_is_scalar(type)) {
		generate_scalar(emitter, node);
		emit_store(emitter, to, R0);
	} else if (node->is.text) {
		emit_bytes(emitter, to, node->is.text, strlen(node->is.text),
			   type_slot_bytes(type));
	} else if (node->is.tuple) {
		fill_tuple(emitter, node->is.tuple, to, type);
	} else if (node->kind == NODE_TUPLE ||
		   (node->kind == NODE_WORD && type->kind == TYPE_TUPLE)) {
		fill_tuple(emitter, node, to, type);
	} else if (node->kind == NODE_MAP) {
		copy_element(emitter, node, to, type);
	} else if (node->kind == NODE_IF || node->kind == NODE_SEQUENCE) {
		generate_flow(emitter, node, to, type);
	} else if (has_own_place(node) || (type->kind == TYPE_TUPLE && type != node->is.type)) {
		generate_conversion(emitter, to, type, generate_place(emitter, node),
				    node->is.type);
	} else {
		generate_own(emitter, node, to);
		pad(emitter, to, type, node->is.type);
	}
	emitter->usage = usage;
}
