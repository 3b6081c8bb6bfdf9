/* The type that holds the values of two others. Variables and maps grow to it. */
#include "base/units.h"
#include "script/check/type.h"

static const struct type *join_pointers(struct script *script, const struct type *first,
					const struct type *second)
{
	if (first->kind != TYPE_POINTER)
		return first->is_literal ? second : first->size_bytes == 8 ? first : TYPE_UINT64;
	const struct type *target = first->is_to_variable && second->is_to_variable
					    ? type_join(script, first->target, second->target)
					    : NULL;

	if (!target || target == first->target)
		return first;
	struct type *pointer = type_new(script, *first);

	pointer->target = target;
	return pointer;
}

static bool is_same_enum(const struct type *first, const struct type *second)
{
	return type_is_enum(first) && first->btf == second->btf &&
	       first->btf_id == second->btf_id && first->enumerators == second->enumerators;
}

/* A literal is unsigned beside an unsigned integer that is as wide. */
static bool keeps_sign(const struct type *type, const struct type *other)
{
	return type->is_signed && !(type->is_literal && type->literal_bytes <= other->size_bytes);
}

static const struct type *join_integers(const struct type *first, const struct type *second)
{
	if (is_same_enum(first, second))
		return first->size_bytes >= second->size_bytes ? first : second;
	if (first->is_literal && second->is_literal) {
		const struct type *wider =
			first->literal_bytes >= second->literal_bytes ? first : second;

		return type_is_enum(wider) ? &type_literal : wider;
	}
	size_t first_bytes = type_narrowest(first)->size_bytes;
	size_t second_bytes = type_narrowest(second)->size_bytes;
	bool is_first_signed =
		keeps_sign(first, second) || (first->is_literal && second->is_signed);
	bool is_second_signed =
		keeps_sign(second, first) || (second->is_literal && first->is_signed);

	if (first_bytes == 8 && !first->literal_bytes && first->is_signed)
		return first->is_difference ? first : TYPE_INT64;
	if (second->is_difference)
		return second;
	if (is_first_signed == is_second_signed)
		return type_integer(max_u64(first_bytes, second_bytes), is_first_signed);
	/* Nothing holds both a uint64 and a negative number, so the first decides the arithmetic.
	 */
	if (first_bytes == 8 && !is_first_signed)
		return second_bytes == 8 && !second->literal_bytes ? TYPE_UINT64 : &type_difference;
	return type_integer(
		max_u64(first_bytes << !is_first_signed, second_bytes << !is_second_signed), true);
}

const struct type_field *type_counterpart(const struct type *tuple, const struct type *other,
					  size_t index)
{
	if (!type_has_names(tuple) || !type_has_names(other))
		return &tuple->fields.items[index];
	vec_for_each(field, &tuple->fields)
		if (is_same(field->name, other->fields.items[index].name))
			return field;
	return NULL;
}

static const struct type *join_tuples(struct script *script, const struct type *first,
				      const struct type *second)
{
	struct type joined = {.kind = TYPE_TUPLE};
	bool is_wider = false;

	if (first->fields.count != second->fields.count)
		return NULL;
	for (size_t i = 0; i < first->fields.count; i++) {
		const struct type *old = first->fields.items[i].type;
		const struct type_field *other = type_counterpart(second, first, i);
		const struct type *item = other ? type_join(script, old, other->type) : NULL;

		if (!item)
			return NULL;
		is_wider |= item != old;
		type_add_to_tuple(script, &joined, item);
		vec_last(&joined.fields)->name = first->fields.items[i].name;
	}
	return is_wider ? type_new(script, joined) : first;
}

static bool is_no_symbol(const struct type *type)
{
	return type->kind == TYPE_KSYM && type->is_literal;
}

const struct type *type_join(struct script *script, const struct type *first,
			     const struct type *second)
{
	if (first == second)
		return first;
	if (first->kind == TYPE_INTEGER && second->kind == TYPE_INTEGER)
		return join_integers(first, second);
	if (type_is_scalar(first) && type_is_scalar(second))
		return join_pointers(script, first, second);
	/* ksym(0) gives a map the type of func, which is a string here. Both are empty as zeros. */
	if (is_no_symbol(first) && (second->kind == TYPE_STRING || second->kind == TYPE_KSYM))
		return is_no_symbol(second) ? first : second;
	if (is_no_symbol(second) && first->kind == TYPE_STRING)
		return first;
	if (first->kind != second->kind)
		return NULL;
	switch (first->kind) {
	case TYPE_STRING:
	case TYPE_BUFFER:
		if (first->size_bytes + first->is_in_array >=
			    second->size_bytes + second->is_in_array &&
		    first->size_bytes >= second->size_bytes)
			return first;
		return second;
	case TYPE_TUPLE:
		return join_tuples(script, first, second);
	case TYPE_ARRAY:
		return first->size_bytes == second->size_bytes &&
				       first->target->size_bytes == second->target->size_bytes
			       ? first
			       : NULL;
	case TYPE_RECORD:
		return (first->btf_id || first->die) && first->btf_id == second->btf_id &&
				       first->die == second->die
			       ? first
			       : NULL;
	default:
		return first;
	}
}
