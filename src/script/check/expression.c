#include <errno.h>

#include "base/units.h"
#include "script/check/check.h"

enum { MAX_VALUE_PARTS = 8000 };

const struct type *annotate_number(struct node *node, const struct type *type, uint64_t value)
{
	node->is.is_constant = true;
	node->is.value = type_wrap(type, value);
	return type == &type_literal ? type_of_literal(value, (int64_t)value < 0) : type;
}

const struct type *annotate_same(struct node *node, const struct node *other)
{
	node->is.is_constant = other->is.is_constant;
	node->is.value = other->is.value;
	node->is.text = other->is.text;
	node->is.tuple = other->is.tuple;
	return other->is.type;
}

const struct type *annotate_text(struct script *script, struct node *node, const char *text)
{
	node->is.text = dict_intern(&script->literals, text);
	return type_string(script, strlen(text) + 1);
}

void fail_type(struct checker *checker, const struct node *node, const char *wanted)
{
	fail(checker->script, node->at, "expected %s here, not %s", wanted,
	     node->is.type != &type_void ? type_name(checker->script, node->is.type)
	     : node->kind == NODE_CALL	 ? "a call that gives no value"
					 : "a block that gives no value");
}

static const struct type *check_readable(struct checker *checker, struct node *node)
{
	if (check_any(checker, node)->is_float)
		fail(checker->script, node->at,
		     "BPF has no floating point: read the bits, as in *(uint%zu *)&p.field",
		     8 * node->is.type->size_bytes);
	return node->is.type;
}

const struct type *check_value(struct checker *checker, struct node *node)
{
	const struct type *type =
		type_complete(checker->script, check_readable(checker, node), node->at);

	if (!type->size_bytes)
		fail_type(checker, node, "a value");
	if (type->parts > MAX_VALUE_PARTS)
		fail(checker->script, node->at, "this value's type has over %d parts",
		     MAX_VALUE_PARTS);
	if (type->size_bytes > MAX_VALUE_BYTES)
		fail(checker->script, node->at, "a value may take at most %d bytes",
		     MAX_VALUE_BYTES);
	return type;
}

const struct type *check_decay(struct script *script, struct node *node)
{
	node->is.array = node->is.type;
	return node->is.type = type_pointer(script, node->is.type->target);
}

const struct type *check_scalar(struct checker *checker, struct node *node)
{
	if (!type_is_scalar(check_readable(checker, node)))
		fail_type(checker, node, "an integer");
	return node->is.type;
}

const struct type *check_address(struct checker *checker, struct node *node)
{
	const struct type *type = check_readable(checker, node);

	if (type->kind == TYPE_ARRAY || type->kind == TYPE_STRING)
		return check_decay(checker->script, node);
	if (!type_is_scalar(type))
		fail_type(checker, node, "a pointer or an array");
	return type;
}

const struct type *check_string(struct checker *checker, struct node *node)
{
	if (check_value(checker, node)->kind != TYPE_STRING)
		fail_type(checker, node,
			  type_is_scalar(node->is.type)
				  ? "a string, which str() reads from a pointer,"
				  : "a string");
	return node->is.type;
}

uint64_t check_constant(struct checker *checker, struct node *node)
{
	check_scalar(checker, node);
	if (!node->is.is_constant)
		fail(checker->script, node->at, "this must be a constant");
	return node->is.value;
}

const char *check_text(struct checker *checker, struct node *node)
{
	check_string(checker, node);
	if (!node->is.text)
		fail(checker->script, node->at, "this must be a constant string");
	return node->is.text;
}

static const struct type *annotate_literal(struct node *node, uint64_t value, bool is_negative)
{
	return annotate_number(node, type_of_literal(value, is_negative && (int64_t)value < 0),
			       value);
}

/* An enumerator is as wide as any literal, and %s can name it. */
static const struct type *annotate_constant(struct script *script, struct node *node,
					    const struct named_constant *constant)
{
	const struct type *plain = annotate_literal(node, constant->value, constant->value < 0);

	if (!constant->type)
		return plain;
	struct type *type = type_new(script, *plain);

	type->literal_bytes = plain->literal_bytes ? 8 : 0;
	type->btf = constant->type->btf;
	type->btf_id = constant->type->btf_id;
	type->enumerators = constant->type->enumerators;
	return type;
}

const struct type *annotate_parameter(struct script *script, struct node *node, const char *text)
{
	char *end;

	errno = 0;
	uint64_t value = strtoull(text, &end, 0);

	if (end == text || *end || errno)
		return annotate_text(script, node, text);
	return annotate_literal(node, value, *text == '-');
}

static const struct type *check_parameter(struct script *script, struct node *node)
{
	const struct script_options *options = &script->options;

	if (!node->number)
		fail(script, node->at, "parameters begin at $1");
	if (node->number > options->parameter_count)
		return annotate_literal(node, 0, false);
	return annotate_parameter(script, node, options->parameters[node->number - 1]);
}

const struct builtin *builtin_find(const char *name, bool is_call, struct near_miss *miss)
{
	static const struct builtin *const tables[] = {
		task_builtins,	 probe_builtins,  string_builtins, address_builtins,
		stack_builtins,	 map_builtins,	  output_builtins, path_builtins,
		meta_builtins,	 lookup_builtins, name_builtins,   parameter_builtins,
		unsafe_builtins, kernel_builtins, packet_builtins};

	for (size_t i = 0; i < ARRAY_COUNT(tables); i++) {
		for (const struct builtin *builtin = tables[i]; builtin->name; builtin++) {
			if (!is_call && builtin->least_arguments != IS_VALUE)
				continue;
			if (is_same(builtin->name, name))
				return builtin;
			if (miss)
				near_miss_offer(miss, builtin->name);
		}
	}
	return NULL;
}

void check_count(struct script *script, const struct node *call)
{
	int least = call->is.builtin->least_arguments;
	int most = call->is.builtin->most_arguments;
	int count = (int)call->items.count;
	int limit = count < least ? least : most;

	if (count < least || count > most)
		fail(script, call->at, "%s() takes %s%d argument%s, not %d", call->name,
		     least == most || !most ? "" : (count < least ? "at least " : "at most "),
		     limit, limit == 1 ? "" : "s", count);
}

static const struct type *check_name(struct checker *checker, struct node *node)
{
	static const char unsupported[] = "override unwatch";
	struct script *script = checker->script;
	bool is_call = node->kind == NODE_CALL;
	struct near_miss miss = {.wanted = node->name};
	struct named_constant constant;

	if (!is_call && word_index("false true", node->name) >= 0)
		return annotate_number(node, &type_bool, *node->name == 't');
	node->is.builtin = builtin_find(node->name, is_call, &miss);
	if (node->is.builtin && (checker->program || is_same(node->name, "sizeof"))) {
		if (!node->is.builtin->check)
			fail(script, node->at,
			     "%s() must be assigned to a map, as in @name = %s(...)", node->name,
			     node->name);
		check_count(script, node);
		return node->is.builtin->check(checker, node);
	}
	if (word_index(unsupported, node->name) >= 0)
		fail(script, node->at, "%s%s is not supported", node->name, is_call ? "()" : "");
	if (is_call)
		fail_near(script, node->at, "unknown function", &miss);
	if (builtin_find(node->name, true, NULL))
		fail(script, node->at, "%s is a function: write %s()", node->name, node->name);
	if (!constant_find(script, &miss, &constant))
		fail_near(script, node->at, "unknown name", &miss);
	return annotate_constant(script, node, &constant);
}

static const struct type *check_tuple(struct checker *checker, struct node *node)
{
	struct type *tuple = type_new(checker->script, (struct type){.kind = TYPE_TUPLE});
	bool is_constant = true;

	for (size_t i = 0; i < node->items.count; i++) {
		struct node *item = node->items.items[i];

		type_add_to_tuple(checker->script, tuple, check_value(checker, item));
		vec_last(&tuple->fields)->name = node->labels ? node->labels[i] : "";
		is_constant &= is_known(item);
	}
	/* An empty one is a word of zeros, so that it can be stored and compared. */
	tuple->size_bytes = max_u64(tuple->size_bytes, 8);
	node->is.tuple = is_constant ? node : NULL;
	return tuple;
}

static bool is_type(const struct node *node)
{
	return node->kind == NODE_TYPE || (node->kind == NODE_INDEX && is_type(node->left));
}

/* A macro that is given a type for t can build on it, as in t* and t[2]. */
static const struct type *check_built_type(struct checker *checker, struct node *node)
{
	struct script *script = checker->script;
	const struct type *type = check_type_of(checker, node->left);

	if (node->kind == NODE_INDEX)
		return type_checked_array(script, type_narrowest(type),
					  check_constant(checker, node->right), node->at);
	for (uint64_t i = 0; i < node->number; i++)
		type = type_pointer(script, type_narrowest(type));
	return type;
}

const struct type *check_type_of(struct checker *checker, struct node *node)
{
	if (is_type(node))
		return node->left ? check_built_type(checker, node) : node->written;
	if (node->kind == NODE_WORD && type_known(checker->script, node->name))
		return type_known(checker->script, node->name);
	if (is_whole_map(node)) {
		check_whole_map(checker, node);
		const struct type *key = check_map_key(checker, node);

		return key == &type_void ? check_map_read(checker, node) : key;
	}
	check_any(checker, node);
	return node->is.array ? node->is.array : node->is.type;
}

static const struct type *check_kind(struct checker *checker, struct node *node)
{
	switch (node->kind) {
	case NODE_NUMBER:
		return annotate_literal(node, node->number, false);
	case NODE_STRING:
		return annotate_text(checker->script, node, node->name);
	case NODE_PARAMETER:
		return check_parameter(checker->script, node);
	case NODE_WORD:
	case NODE_CALL:
		return check_name(checker, node);
	case NODE_VARIABLE:
		return check_variable(checker, node);
	case NODE_MAP:
		check_element(checker, node, node->left);
		return check_map_read(checker, node);
	case NODE_TUPLE:
		return check_tuple(checker, node);
	case NODE_UNARY:
		return check_unary(checker, node);
	case NODE_BINARY:
		return check_binary(checker, node);
	case NODE_IF:
		return check_if_value(checker, node);
	case NODE_SEQUENCE:
		return check_sequence_value(checker, node);
	case NODE_CAST:
		return check_cast(checker, node);
	case NODE_FIELD:
		return check_field(checker, node);
	case NODE_INDEX:
		return check_index(checker, node);
	case NODE_UPDATE:
		return check_update(checker, node);
	default:
		fail(checker->script, node->at, "expected a value here, not a type");
	}
}

const struct type *check_any(struct checker *checker, struct node *node)
{
	node->is = (struct annotation){0};
	const struct type *type = check_argument(checker, node);

	node->is.type = type = type ? type : check_kind(checker, node);
	if (type->kind == TYPE_ARRAY && !type->size_bytes)
		return check_decay(checker->script, node);
	return type;
}
