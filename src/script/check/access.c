/* Casts, fields and items. */
#include "script/check/check.h"

static bool is_array_like(const struct type *type)
{
	return type->kind == TYPE_ARRAY || type->kind == TYPE_STRING;
}

/* What int8[] and string leave open comes from the value. */
static const struct type *fill_in_size(struct script *script, const struct type *to,
				       const struct type *from)
{
	size_t size_bytes = type_narrowest(from)->size_bytes;

	if (to->size_bytes || !is_array_like(to) || !to->target->size_bytes)
		return to;
	if (to->kind == TYPE_STRING)
		return is_array_like(from)
			       ? type_string(script, size_bytes + (from->kind == TYPE_ARRAY ||
								   from->is_in_array))
			       : to;
	return type_array(script, to->target->is_char ? type_integer(1, true) : to->target,
			  size_bytes / to->target->size_bytes);
}

static bool can_cast_bytes(const struct type *to, const struct type *from)
{
	if (to->kind == TYPE_STRING && !to->is_in_array)
		return to->size_bytes && (type_is_scalar(from) ||
					  (is_array_like(from) && from->target->size_bytes == 1));
	if (is_array_like(to) && from->literal_bytes)
		return to->size_bytes >= from->literal_bytes && to->size_bytes <= 8;
	return to->size_bytes == from->size_bytes &&
	       (is_array_like(to) || to->kind == TYPE_INTEGER) &&
	       (is_array_like(from) || from->kind == TYPE_INTEGER);
}

const struct type *check_cast(struct checker *checker, struct node *node)
{
	struct script *script = checker->script;
	const struct type *to = type_narrowest(check_type_of(checker, node->third));
	const struct type *from = to->kind == TYPE_POINTER ? check_address(checker, node->left)
							   : check_value(checker, node->left);

	if (to->is_float)
		fail(script, node->at, "BPF has no floating point");
	if (to->is_bool && (type_is_scalar(from) || from->kind == TYPE_STRING))
		return is_known(node->left)
			       ? annotate_number(node, to, is_known_to_be(node->left, true))
			       : to;
	if (type_is_scalar(to) && type_is_scalar(from))
		return node->left->is.is_constant ? annotate_number(node, to, node->left->is.value)
						  : to;
	to = fill_in_size(script, to, from);
	if (is_array_like(to) || type_is_scalar(to) ? can_cast_bytes(to, from)
						    : type_join(script, to, from) == to)
		return to;
	fail(script, node->at, "%s cannot be cast to %s", type_name(script, from),
	     type_name(script, to));
}

static const struct type *take_item(struct checker *checker, struct node *node,
				    const struct type *tuple, uint64_t index)
{
	const struct node *constants = node->left->is.tuple;

	if (!tuple->fields.count)
		fail(checker->script, node->at, "this tuple is empty");
	if (index >= tuple->fields.count)
		fail(checker->script, node->at, "this tuple's items are 0 to %zu",
		     tuple->fields.count - 1);
	node->is.field = tuple->fields.items[index];
	if (constants)
		annotate_same(
			node,
			constants->items.items[type_counterpart(constants->is.type, tuple, index) -
					       constants->is.type->fields.items]);
	return node->is.field.type;
}

/* Before C had "items[]", structs ended in "items[1]", as the kernel's struct pid did. */
static bool is_flexible(const struct type *record, const struct type_field *field)
{
	const struct type *type = field->type;

	return is_array_like(type) && type->size_bytes == type->target->size_bytes &&
	       record->kind == TYPE_RECORD && field->offset >= vec_last(&record->fields)->offset;
}

const struct type *check_field(struct checker *checker, struct node *node)
{
	const struct type *type = check_any(checker, node->left);

	for (; type->kind == TYPE_POINTER; type = type->target)
		node->is.hops += type->target->kind == TYPE_POINTER;
	if (!node->name && type->kind != TYPE_TUPLE)
		fail_type(checker, node->left, "a tuple");
	if (!node->name)
		return take_item(checker, node, type, node->number);
	if (type->kind != TYPE_RECORD && !type_has_names(type))
		fail_type(checker, node->left, "a struct, or a cast such as (struct file *),");
	for (size_t i = 0; type->kind == TYPE_TUPLE && i < type->fields.count; i++)
		if (is_same(type->fields.items[i].name, node->name))
			return take_item(checker, node, type, i);
	node->is.field = type_field(checker->script, type, node->name, node->at);
	node->is.is_flexible = is_flexible(type, &node->is.field);
	if (node->is.field.bit_shift + node->is.field.bit_count > 64)
		fail(checker->script, node->at, "a bit field that spans 9 bytes is not supported");
	return node->is.field.type;
}

const struct type *check_index(struct checker *checker, struct node *node)
{
	const struct type *type = check_any(checker, node->left);
	const struct annotation *index = &node->right->is;

	if (type->kind == TYPE_TUPLE)
		return take_item(checker, node, type, check_constant(checker, node->right));
	if (is_array_like(type))
		type = check_decay(checker->script, node->left);
	if (type->kind != TYPE_POINTER || type->target->kind == TYPE_VOID)
		fail_type(checker, node->left, "an array or a pointer with a type");
	type = type_complete(checker->script, type->target, node->at);
	check_scalar(checker, node->right);
	const struct annotation *whole = &node->left->is;

	if (whole->array && whole->array->size_bytes && !whole->is_flexible)
		node->is.bound = whole->array->size_bytes / type->size_bytes;
	if (!node->is.bound || !index->is_constant || checker->is_dead)
		return type;
	if (index->value >= node->is.bound)
		fail(checker->script, node->right->at, "this array's items are 0 to %zu",
		     node->is.bound - 1);
	if (whole->text && index->value <= strlen(whole->text))
		return annotate_number(node, type, whole->text[index->value]);
	return type;
}
