/*
 * Operators follow C, as it would be if int had 64 bits. As in bpftrace, a subtraction always has
 * a sign, and a condition is a bool.
 */
#include "script/check/check.h"

/* The type of ~7. Beside a signed value it leaves the operation signed. */
static const struct type type_mask = {.kind = TYPE_INTEGER,
				      .size_bytes = 8,
				      .align_bytes = 8,
				      .literal_bytes = 8,
				      .is_literal = true};

static bool is_arithmetic(const struct operator_spec *operation, uint8_t code)
{
	return operation && operation->class == OPERATION_ARITHMETIC && operation->code == code;
}

static bool divides(const struct operator_spec *operation)
{
	return is_arithmetic(operation, BPF_DIV) || is_arithmetic(operation, BPF_MOD);
}

static bool shifts(const struct operator_spec *operation)
{
	return is_arithmetic(operation, BPF_LSH) || is_arithmetic(operation, BPF_RSH);
}

static bool promotes_to_signed(const struct operator_spec *operation, const struct type *type)
{
	if (type->is_difference)
		return !divides(operation) && !shifts(operation);
	return type->is_signed || type->size_bytes < 8;
}

bool operation_is_signed(const struct operator_spec *operation, const struct type *left,
			 const struct type *right)
{
	bool clears_bits = is_arithmetic(operation, BPF_AND);

	if (shifts(operation) || (right == &type_mask && (clears_bits || !left->is_literal)))
		return promotes_to_signed(operation, left);
	if (left == &type_mask && (clears_bits || !right->is_literal))
		return promotes_to_signed(operation, right);
	return promotes_to_signed(operation, left) && promotes_to_signed(operation, right);
}

static uint64_t fold_division(uint8_t code, bool is_signed, uint64_t left, uint64_t right)
{
	if (is_signed && (int64_t)right == -1)
		return code == BPF_DIV ? -left : 0;
	if (is_signed)
		return code == BPF_DIV ? (int64_t)left / (int64_t)right
				       : (int64_t)left % (int64_t)right;
	return code == BPF_DIV ? left / right : left % right;
}

static uint64_t fold_arithmetic(uint8_t code, bool is_signed, uint64_t left, uint64_t right)
{
	switch (code) {
	case BPF_ADD:
		return left + right;
	case BPF_SUB:
		return left - right;
	case BPF_MUL:
		return left * right;
	case BPF_AND:
		return left & right;
	case BPF_OR:
		return left | right;
	case BPF_XOR:
		return left ^ right;
	case BPF_LSH:
		return left << right % 64;
	case BPF_RSH:
		return is_signed ? (uint64_t)((int64_t)left >> right % 64) : left >> right % 64;
	default:
		return fold_division(code, is_signed, left, right);
	}
}

static bool fold_comparison(const struct operator_spec *operation, int order)
{
	if (operation->code == BPF_JNE)
		return order != 0;
	return strchr(operation->text, order < 0 ? '<' : order ? '>' : '=');
}

static bool is_negative_literal(const struct type *type)
{
	return type->literal_bytes && !type->is_literal;
}

static const struct type *integer_result(const struct operator_spec *operation,
					 const struct type *left, const struct type *right)
{
	if (left->is_difference || (right->is_difference && !shifts(operation)))
		return &type_difference;
	if (operation_is_signed(operation, left, right))
		return TYPE_INT64;
	bool adds_negative = operation->code == BPF_ADD &&
			     (is_negative_literal(left) || is_negative_literal(right));

	return operation->code == BPF_SUB || adds_negative ? &type_difference : TYPE_UINT64;
}

static bool divides_by_zero(const struct node *node)
{
	return divides(node->operation) && is_known_to_be(node->right, false);
}

const struct type *check_arithmetic(struct checker *checker, const struct node *node,
				    const struct type *left)
{
	const struct type *right = check_scalar(checker, node->right);
	uint8_t code = node->operation->code;
	bool is_left_pointer = left->kind == TYPE_POINTER;

	if (divides_by_zero(node) && !checker->is_dead)
		fail(checker->script, node->right->at, "division by zero");
	if (is_left_pointer != (right->kind == TYPE_POINTER) &&
	    (code == BPF_ADD || (code == BPF_SUB && is_left_pointer))) {
		const struct type *pointer = is_left_pointer ? left : right;

		type_complete(checker->script, pointer->target, node->at);
		return pointer;
	}
	return integer_result(node->operation, left, right);
}

/* A string that is compared with a constant need only be read far enough to tell. */
static void shorten(struct script *script, struct node *node, const struct node *other)
{
	if (node->kind == NODE_CALL && is_same(node->name, "str") && !node->is.text &&
	    other->is.text && other->is.type->size_bytes < node->is.type->size_bytes)
		node->is.type = type_string(script, other->is.type->size_bytes + 1);
}

/* For two values that the checker knows. Only numbers have an order. */
static int compare_known(const struct node *left, const struct node *right)
{
	const struct node *first = left->is.tuple;
	const struct node *second = right->is.tuple;

	if (left->is.text)
		return left->is.text != right->is.text;
	if (!first)
		return operation_is_signed(NULL, left->is.type, right->is.type)
			       ? ORDER((int64_t)left->is.value, (int64_t)right->is.value)
			       : ORDER(left->is.value, right->is.value);
	for (size_t i = 0; i < first->items.count; i++) {
		const struct type *other = second->is.type;
		const struct type_field *field = type_counterpart(other, first->is.type, i);

		if (!field || compare_known(first->items.items[i],
					    second->items.items[field - other->fields.items]))
			return 1;
	}
	return 0;
}

static const struct type *check_comparison(struct checker *checker, struct node *node)
{
	struct script *script = checker->script;
	const struct type *left = check_value(checker, node->left);
	const struct type *right = check_value(checker, node->right);
	bool is_equality = node->operation->code == BPF_JEQ || node->operation->code == BPF_JNE;

	if (!type_join(script, left, right) || (!is_equality && !type_is_scalar(left)))
		fail(script, node->at, "%s cannot be compared with %s by %s",
		     type_name(script, left), type_name(script, right), node->operation->text);
	script->inspects_user_stacks |= type_has_user_stack(left);
	shorten(script, node->left, node->right);
	shorten(script, node->right, node->left);
	if (!is_known(node->left) || !is_known(node->right))
		return &type_bool;
	return annotate_number(
		node, &type_bool,
		fold_comparison(node->operation, compare_known(node->left, node->right)));
}

static const struct type *check_logic(struct checker *checker, struct node *node)
{
	bool deciding = node->operation->code == BPF_OR;
	bool was_dead = checker->is_dead;

	check_value(checker, node->left);
	checker->is_dead |= is_known_to_be(node->left, deciding);
	check_value(checker, node->right);
	checker->is_dead = was_dead;
	if (is_known_to_be(node->left, deciding))
		return annotate_number(node, &type_bool, deciding);
	if (is_known(node->left) && is_known(node->right))
		return annotate_number(node, &type_bool, is_known_to_be(node->right, true));
	return &type_bool;
}

/* Arithmetic on literals gives a literal. */
static const struct type *fold(struct node *node, const struct type *type)
{
	const struct annotation *left = &node->left->is;
	const struct annotation *right = &node->right->is;
	uint8_t code = node->operation->code;
	uint64_t value =
		fold_arithmetic(code, operation_is_signed(node->operation, left->type, right->type),
				left->value, right->value);

	if (!left->type->literal_bytes || !right->type->literal_bytes)
		return annotate_number(node, type, value);
	bool is_large = left->type->is_literal && right->type->is_literal && code != BPF_SUB &&
			(int64_t)value < 0;

	return annotate_number(node, is_large ? &type_mask : &type_literal, value);
}

const struct type *check_binary(struct checker *checker, struct node *node)
{
	const struct operator_spec *operation = node->operation;
	const struct annotation *left = &node->left->is;

	if (operation->class == OPERATION_COMPARISON)
		return check_comparison(checker, node);
	if (operation->class == OPERATION_LOGIC)
		return check_logic(checker, node);
	check_address(checker, node->left);
	if (left->array && left->array->kind == TYPE_STRING && !left->array->is_in_array &&
	    node->left->kind != NODE_PARAMETER)
		fail(checker->script, node->at, "%s does not work on strings", operation->text);
	const struct type *type = check_arithmetic(checker, node, left->type);

	if (!left->is_constant || !node->right->is.is_constant || type->kind == TYPE_POINTER ||
	    divides_by_zero(node))
		return type;
	return fold(node, type);
}

static const struct type *check_address_of(struct checker *checker, const struct node *node)
{
	struct node *operand = node->left;
	const struct type *type = check_any(checker, operand);
	bool is_part = operand->kind == NODE_FIELD || operand->kind == NODE_INDEX;

	if ((!is_part && operand->kind != NODE_VARIABLE) || operand->is.is_argument ||
	    operand->is.field.bit_count || operand->is.array)
		fail(checker->script, node->at,
		     "& works only on a variable, a field or an item of an array");
	/* C allows the address just past an array. */
	operand->is.bound = 0;
	struct type *pointer = type_new(checker->script, *type_pointer(checker->script, type));

	pointer->is_to_variable = !is_part;
	return pointer;
}

static const struct type *check_not(struct checker *checker, struct node *node)
{
	check_value(checker, node->left);
	if (!is_known(node->left))
		return &type_bool;
	return annotate_number(node, &type_bool, !is_known_to_be(node->left, true));
}

const struct type *check_unary(struct checker *checker, struct node *node)
{
	const struct annotation *operand = &node->left->is;
	char sign = *node->name;

	if (sign == '&')
		return check_address_of(checker, node);
	if (sign == '!')
		return check_not(checker, node);
	if (sign == '*') {
		const struct type *type = check_address(checker, node->left);

		return type->kind == TYPE_POINTER && type->target->kind != TYPE_VOID ? type->target
										     : TYPE_INT64;
	}
	const struct type *own = check_scalar(checker, node->left);
	const struct type *type = type_integer(8, promotes_to_signed(NULL, own));
	uint64_t value = operand->value;

	if (own->is_difference || (sign == '-' && !type->is_signed))
		type = &type_difference;
	if (!operand->is_constant)
		return type;
	if (own->literal_bytes)
		type = sign == '~' && own->is_literal && own != &type_mask ? &type_mask
									   : &type_literal;
	return annotate_number(node, type, sign == '~' ? ~value : sign == '-' ? -value : value);
}
