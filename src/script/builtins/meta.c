/* The functions that the compiler works out: those about types, and the assertions. */
#include "base/units.h"
#include "script/codegen/generate.h"

static const struct type *measured_type(struct checker *checker, struct node *node)
{
	return type_complete(checker->script, check_type_of(checker, node), node->at);
}

static const struct type *check_sizeof(struct checker *checker, struct node *call)
{
	return annotate_number(call, &type_literal,
			       type_sizeof(measured_type(checker, call->items.items[0])));
}

/* The field that a path such as a.b leads to, with its offset from the record's start. */
static struct type_field locate(struct checker *checker, const struct type *record,
				const struct node *path)
{
	struct type_field outer = {.type = record};

	if (path->kind == NODE_FIELD && path->name)
		outer = locate(checker, record, path->left);
	else if (path->kind != NODE_WORD)
		fail(checker->script, path->at, "expected the name of a field");
	if (outer.type->kind != TYPE_RECORD)
		fail(checker->script, path->at, "%s has no fields",
		     type_name(checker->script, outer.type));
	struct type_field field = type_field(checker->script, outer.type, path->name, path->at);

	field.offset += outer.offset;
	return field;
}

static const struct type *check_offsetof(struct checker *checker, struct node *call)
{
	const struct type *record = measured_type(checker, call->items.items[0]);

	return annotate_number(call, &type_literal,
			       locate(checker, record, call->items.items[1]).offset);
}

static const struct type *check_container_of(struct checker *checker, struct node *call)
{
	const struct type *record = measured_type(checker, call->items.items[1]);

	check_address(checker, call->items.items[0]);
	call->is.value = locate(checker, record, call->items.items[2]).offset;
	return type_pointer(checker->script, record);
}

static void emit_container_of(struct emitter *emitter, const struct node *call, struct place result)
{
	generate_scalar(emitter, call->items.items[0]);
	emit_op_number(emitter, BPF_SUB, R0, call->is.value);
}

static const char *base_name(const struct type *type)
{
	static const char *const names[] = {
		[TYPE_VOID] = "void",		[TYPE_INTEGER] = "int",
		[TYPE_POINTER] = "pointer",	[TYPE_STRING] = "string",
		[TYPE_ARRAY] = "array",		[TYPE_RECORD] = "c_type",
		[TYPE_TUPLE] = "tuple",		[TYPE_BUFFER] = "buffer",
		[TYPE_INET] = "inet",		[TYPE_MAC] = "mac_address",
		[TYPE_KSYM] = "ksym_t",		[TYPE_USYM] = "usym_t",
		[TYPE_KSTACK] = "kstack",	[TYPE_USTACK] = "ustack",
		[TYPE_TIME] = "timestamp",	[TYPE_USER] = "username",
		[TYPE_CGROUP] = "cgroup_path_t"};

	if (type->is_bool || type->is_float)
		return type->is_bool ? "bool" : "none";
	return type_has_names(type) ? "record" : names[type->kind];
}

static const char *full_name(struct script *script, const struct type *type);

static const char *tuple_name(struct script *script, const struct type *type)
{
	bool is_record = type_has_names(type);
	const char *items = "";

	vec_for_each(field, &type->fields)
		items = is_record ? script_printf(script, "%s%s.%s = %s", items, *items ? ", " : "",
						  field->name, full_name(script, field->type))
				  : script_printf(script, "%s%s%s", items, *items ? "," : "",
						  full_name(script, field->type));
	return script_printf(script, is_record ? "record { %s }" : "(%s)", items);
}

/* As bpftrace spells it, since scripts compare it with a string. */
static const char *full_name(struct script *script, const struct type *type)
{
	switch (type->kind) {
	case TYPE_INTEGER:
		return type_name(script,
				 type->is_char ? type_integer(1, true) : type_narrowest(type));
	case TYPE_RECORD:
		return type->name;
	case TYPE_POINTER:
		return script_printf(script, "%s *", full_name(script, type->target));
	case TYPE_STRING:
		return script_printf(script, "string[%zu]", type->size_bytes);
	case TYPE_BUFFER:
		return script_printf(script, "buffer[%zu]", type->size_bytes - 8);
	case TYPE_ARRAY:
		return script_printf(script, "%s[%zu]", full_name(script, type->target),
				     type->size_bytes / max_u64(type->target->size_bytes, 1));
	case TYPE_TUPLE:
		return tuple_name(script, type);
	default:
		return base_name(type);
	}
}

/* Makes the call stand for a record of these constants. */
static const struct type *annotate_record(struct checker *checker, struct node *call,
					  const struct named_value *fields, size_t count)
{
	struct script *script = checker->script;
	struct node *record = script_alloc(script, (1 + count) * sizeof(*record));
	const char **labels = script_alloc(script, count * sizeof(*labels));

	*record = (struct node){.kind = NODE_TUPLE, .at = call->at, .labels = labels};
	for (size_t i = 0; i < count; i++) {
		const struct named_value *field = &fields[i];

		labels[i] = field->name;
		record[1 + i] = (struct node){.kind = field->is_bool ? NODE_WORD
						      : field->text  ? NODE_STRING
								     : NODE_NUMBER,
					      .at = call->at,
					      .name = field->text,
					      .number = field->number};
		list_push(script, &record->items, &record[1 + i]);
	}
	check_value(checker, record);
	return annotate_same(call, record);
}

static const struct type *check_typeinfo(struct checker *checker, struct node *call)
{
	const struct type *type = check_type_of(checker, call->items.items[0]);
	struct named_value fields[] = {
		{.name = "btf_id"},
		{.name = "base_type", .text = base_name(type)},
		{.name = "full_type", .text = full_name(checker->script, type)}};

	return annotate_record(checker, call, fields, ARRAY_COUNT(fields));
}

static const struct type *check_config(struct checker *checker, struct node *call)
{
	size_t count;
	const struct named_value *settings = config_list(checker->script, &count);

	return annotate_record(checker, call, settings, count);
}

static const struct type *check_is_kind(struct checker *checker, struct node *call)
{
	const struct type *type = check_type_of(checker, call->items.items[0]);

	return annotate_number(call, &type_bool,
			       (int)type->kind == call->is.builtin->detail && !type->is_bool &&
				       !type->is_float);
}

static const struct type *check_is_unsigned(struct checker *checker, struct node *call)
{
	const struct type *type = check_type_of(checker, call->items.items[0]);

	return annotate_number(call, &type_bool,
			       starts_with(full_name(checker->script, type), "uint") &&
				       type->kind == TYPE_INTEGER);
}

static const struct type *check_is_literal(struct checker *checker, struct node *call)
{
	check_any(checker, call->items.items[0]);
	return annotate_number(call, &type_bool, is_known(call->items.items[0]));
}

static const struct type *check_is_scalar(struct checker *checker, struct node *call)
{
	check_whole_map(checker, call->items.items[0]);
	return annotate_number(call, &type_bool,
			       check_map_key(checker, call->items.items[0]) == &type_void);
}

static const struct node *check_known(struct checker *checker, struct node *node)
{
	check_value(checker, node);
	if (!is_known(node))
		fail(checker->script, node->at, "this must be a constant");
	return node;
}

static const struct type *check_comptime(struct checker *checker, struct node *call)
{
	return annotate_same(call, check_known(checker, call->items.items[0]));
}

static const struct type *leave_no_code(struct node *call)
{
	call->is.is_constant = true;
	return &type_void;
}

static const char *format_constant(struct script *script, char conversion, const struct node *value)
{
	if (value->is.text)
		return value->is.text;
	if (value->is.tuple)
		fail(script, value->at, "fail() prints only numbers and strings");
	if (value->is.type->is_bool && conversion == 's')
		return value->is.value ? "true" : "false";
	return script_printf(script,
			     conversion == 'x'				       ? "%lx"
			     : conversion == 'u' || !value->is.type->is_signed ? "%lu"
									       : "%ld",
			     value->is.value);
}

static const struct type *check_fail(struct checker *checker, struct node *call)
{
	struct script *script = checker->script;
	const char *rest = check_text(checker, call->items.items[0]);
	const char *message = "";
	size_t used = 1;

	if (checker->is_dead)
		return leave_no_code(call);
	for (const char *mark; (mark = strchr(rest, '%'));) {
		const char *conversion = mark + 1 + strspn(mark + 1, "-+ #.0123456789hlzjt");
		bool takes_value = *conversion && *conversion != '%' && used < call->items.count;
		const char *value =
			takes_value
				? format_constant(script, *conversion,
						  check_known(checker, call->items.items[used++]))
				: "%";

		message =
			script_printf(script, "%s%.*s%s", message, (int)(mark - rest), rest, value);
		rest = conversion + !!*conversion;
	}
	fail(script, call->at, "%s%s", message, rest);
}

static const struct type *check_static_assert(struct checker *checker, struct node *call)
{
	const struct node *condition = check_known(checker, call->items.items[0]);
	const char *message = check_text(checker, call->items.items[1]);

	if (!is_known_to_be(condition, true) && !checker->is_dead)
		fail(checker->script, call->at, "%s", message);
	return leave_no_code(call);
}

static const struct type *check_characters(struct checker *checker, struct node *node)
{
	const struct type *type = check_type_of(checker, node);

	if (!type->target || type->target->kind != TYPE_INTEGER || type->target->size_bytes != 1)
		fail(checker->script, node->at,
		     "expected a string here, or an array of or a pointer to char, not %s",
		     type_name(checker->script, type));
	return type;
}

static const struct type *check_assert_str(struct checker *checker, struct node *call)
{
	check_characters(checker, call->items.items[0]);
	return leave_no_code(call);
}

static const struct type *check_strcap(struct checker *checker, struct node *call)
{
	const struct type *type = check_characters(checker, call->items.items[0]);

	if (type->kind != TYPE_POINTER)
		return annotate_number(call, &type_literal, type->size_bytes);
	call->is.builtin = builtin_find("strlen", true, NULL);
	return call->is.builtin->check(checker, call);
}

static const struct type *check_default_length(struct checker *checker, struct node *call)
{
	const struct config *config = &checker->script->config;

	return annotate_number(call, &type_literal,
			       string_room(config, config->stored_string_length));
}

const struct builtin meta_builtins[] = {
	{.name = "sizeof", .least_arguments = 1, .most_arguments = 1, .check = check_sizeof},
	{.name = "offsetof", .least_arguments = 2, .most_arguments = 2, .check = check_offsetof},
	{.name = "container_of",
	 .least_arguments = 3,
	 .most_arguments = 3,
	 .check = check_container_of,
	 .emit = emit_container_of},
	{.name = "config", .least_arguments = IS_VALUE, .most_arguments = 0, .check = check_config},
	{.name = "typeinfo", .least_arguments = 1, .most_arguments = 1, .check = check_typeinfo},
	{.name = "is_str",
	 .least_arguments = 1,
	 .most_arguments = 1,
	 .check = check_is_kind,
	 .detail = TYPE_STRING},
	{.name = "is_ptr",
	 .least_arguments = 1,
	 .most_arguments = 1,
	 .check = check_is_kind,
	 .detail = TYPE_POINTER},
	{.name = "is_array",
	 .least_arguments = 1,
	 .most_arguments = 1,
	 .check = check_is_kind,
	 .detail = TYPE_ARRAY},
	{.name = "is_integer",
	 .least_arguments = 1,
	 .most_arguments = 1,
	 .check = check_is_kind,
	 .detail = TYPE_INTEGER},
	{.name = "is_unsigned_integer",
	 .least_arguments = 1,
	 .most_arguments = 1,
	 .check = check_is_unsigned},
	{.name = "is_literal",
	 .least_arguments = 1,
	 .most_arguments = 1,
	 .check = check_is_literal},
	{.name = "is_scalar", .least_arguments = 1, .most_arguments = 1, .check = check_is_scalar},
	{.name = "comptime", .least_arguments = 1, .most_arguments = 1, .check = check_comptime},
	{.name = "fail", .least_arguments = 1, .most_arguments = ANY_NUMBER, .check = check_fail},
	{.name = "static_assert",
	 .least_arguments = 2,
	 .most_arguments = 2,
	 .check = check_static_assert},
	{.name = "assert_str",
	 .least_arguments = 1,
	 .most_arguments = 1,
	 .check = check_assert_str},
	{.name = "strcap", .least_arguments = 1, .most_arguments = 1, .check = check_strcap},
	{.name = "default_str_length",
	 .least_arguments = IS_VALUE,
	 .most_arguments = 0,
	 .check = check_default_length},
	{0},
};
