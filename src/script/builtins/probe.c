/* What the probe that fired knows: its name, its arguments and the registers. */
#include <ctype.h>

#include "base/units.h"
#include "script/codegen/generate.h"
#include "symbols/loaded.h"
#include "symbols/lookup.h"

enum { MAX_NAME_BYTES = 256 };

static bool is_numbered(const char *name, const char *prefix)
{
	return starts_with(name, prefix) && isdigit((unsigned char)name[strlen(prefix)]);
}

static bool is_args(const struct node *node)
{
	return node->kind == NODE_WORD && is_same(node->name, "args");
}

static const struct type *take_argument(struct checker *checker, struct node *node,
					const struct probe_arguments *arguments,
					const char *problem)
{
	struct script *script = checker->script;
	struct near_miss miss = {.wanted = node->name};

	vec_for_each(argument, arguments) {
		if (is_same(argument->name, node->name)) {
			node->is.is_argument = true;
			node->is.argument = *argument;
			if (argument->declaration && !argument->type)
				node->is.argument.type = tracepoint_field_type(script, argument);
			if (!node->is.argument.type)
				fail(script, node->at, "the way that %s passes %s is not supported",
				     checker->point->name, node->name);
			return node->is.argument.type;
		}
		if (node->kind == NODE_FIELD)
			near_miss_offer(&miss, argument->name);
	}
	fail_near(script, node->at, script_printf(script, "%s %s", checker->point->name, problem),
		  &miss);
}

static struct probe_arguments list_fields(struct checker *checker, const struct node *args)
{
	struct point *point = checker->point;
	const struct provider *provider = point->provider;
	struct probe_arguments arguments = {0};

	if (!provider->list_fields)
		fail(checker->script, args->at, "args is not supported in %s%s", point->name,
		     !provider->list_values ? ""
		     : provider->is_return  ? ": use retval"
					    : ": use arg0, arg1 and so on");
	provider->list_fields(checker->script, point, &arguments);
	if (!arguments.count)
		fail(checker->script, args->at, "%s has no args%s", point->name,
		     point->binary
			     ? " that its debug information tells of: use arg0, arg1 and so on"
			     : "");
	return arguments;
}

/* args as a whole is a tuple whose items have names. */
static const struct type *check_all_fields(struct checker *checker, struct node *node)
{
	struct script *script = checker->script;
	struct probe_arguments arguments = list_fields(checker, node);
	struct type *tuple = type_new(script, (struct type){.kind = TYPE_TUPLE});

	node->items.count = 0;
	vec_for_each(argument, &arguments) {
		struct node *item = script_alloc(script, sizeof(*item));

		*item = (struct node){.kind = NODE_FIELD, .at = node->at, .name = argument->name};
		if (!argument->type && !argument->declaration)
			continue;
		item->is.type = type_complete(script, take_argument(checker, item, &arguments, ""),
					      node->at);
		list_push(script, &node->items, item);
		type_add_to_tuple(script, tuple, item->is.type);
		vec_last(&tuple->fields)->name = argument->name;
	}
	return tuple;
}

const struct type *check_argument(struct checker *checker, struct node *node)
{
	struct script *script = checker->script;
	struct point *point = checker->point;
	struct probe_arguments arguments = {0};

	if (!point)
		return NULL;
	const struct provider *provider = point->provider;

	if (is_args(node))
		return check_all_fields(checker, node);
	if (node->kind == NODE_FIELD && node->name && is_args(node->left)) {
		arguments = list_fields(checker, node->left);
		return take_argument(checker, node, &arguments, "has no field");
	}
	if ((node->kind != NODE_WORD && (node->kind != NODE_CALL || node->items.count)) ||
	    !(is_numbered(node->name, "arg") || is_numbered(node->name, "sarg") ||
	      is_same(node->name, "retval")))
		return NULL;
	if (provider->list_values)
		provider->list_values(script, point, &arguments);
	return take_argument(checker, node, &arguments,
			     provider->list_values || !provider->list_fields
				     ? "has no"
				     : "has fields, as in args.NAME, but no");
}

static const struct type *check_probe_name(struct checker *checker, struct node *call)
{
	struct program *program = checker->program;
	int is_function = call->is.builtin->detail;
	size_t size_bytes = 0;

	if (is_function && !checker->point->function)
		fail(checker->script, call->at, "%s is not on a function, so it has no func",
		     checker->point->name);
	if (program->points.count == 1)
		return annotate_text(checker->script, call,
				     is_function ? checker->point->function : checker->point->name);
	vec_for_each(point, &program->points)
		size_bytes = max_u64(size_bytes,
				     strlen(is_function ? (*point)->function : (*point)->name) + 1);
	program->name_bytes[is_function] = round_up(min_u64(size_bytes, MAX_NAME_BYTES), 8);
	return type_string(checker->script, program->name_bytes[is_function]);
}

static void emit_probe_name(struct emitter *emitter, const struct node *call, struct place result)
{
	struct program *program = emitter->program;
	size_t *table = &program->names_offsets[call->is.builtin->detail];
	size_t size_bytes = call->is.type->size_bytes;

	if (!*table)
		*table = state_reserve(emitter->script, size_bytes * program->points.count);
	emit_op(emitter, BPF_MOV, R1, R_CONTEXT);
	emit_helper(emitter, BPF_FUNC_get_attach_cookie);
	emit_clamp(emitter, R0, (int32_t)program->points.count - 1);
	emit_op_number(emitter, BPF_MUL, R0, size_bytes);
	emit_state_pointer(emitter, R2, *table);
	emit_op(emitter, BPF_ADD, R2, R0);
	emit_copy(emitter, result, place_at(R2, 0), size_bytes);
}

static const struct type *check_probe_type(struct checker *checker, struct node *call)
{
	const struct provider *provider = checker->point->provider;
	const char *name = provider_name(checker->script, provider);

	if (word_index("begin end self", name) >= 0)
		name = "special";
	return annotate_text(checker->script, call,
			     provider == &bench_provider ? "benchmark" : name);
}

static bool has_registers(const struct point *point)
{
	return point->provider->program_type == BPF_PROG_TYPE_KPROBE ||
	       point->provider->program_type == BPF_PROG_TYPE_PERF_EVENT;
}

static const struct type *check_context(struct checker *checker, struct node *call)
{
	struct script *script = checker->script;
	const struct point *point = checker->point;

	if (point->provider == &iterator_provider)
		return type_pointer(script, iterator_context(script, point));
	return type_pointer(script, has_registers(point) ? type_record(script, "struct pt_regs")
							 : &type_void);
}

static void emit_context(struct emitter *emitter, const struct node *call, struct place result)
{
	emit_op(emitter, BPF_MOV, R0, R_CONTEXT);
	emit_untype(emitter, R0);
	/* The kernel's own struct begins with a pointer to the registers. */
	if (emitter->point->provider->program_type == BPF_PROG_TYPE_PERF_EVENT)
		emit_read_scalar(emitter, 8);
}

/* Only a sample can come from either side. */
static const struct type *check_user_mode(struct checker *checker, struct node *call)
{
	const struct point *point = checker->point;
	const struct type *type = type_integer(1, false);

	if (point->provider->program_type == BPF_PROG_TYPE_PERF_EVENT)
		return type;
	return annotate_number(call, type,
			       point->binary || point->provider->trigger != TRIGGER_KERNEL);
}

/* The kernel has the upper half of the addresses. */
static void emit_user_mode(struct emitter *emitter, const struct node *call, struct place result)
{
	emit_load(emitter, 8, R0, place_at(R_CONTEXT, register_offset("pc")));
	emit_op_number(emitter, BPF_RSH, R0, 63);
	emit_op_number(emitter, BPF_XOR, R0, 1);
}

static const struct type *check_register(struct checker *checker, struct node *call)
{
	const char *name = check_text(checker, call->items.items[0]);

	if (!has_registers(checker->point))
		fail(checker->script, call->at, "%s has no registers", checker->point->name);
	if (register_offset(name) < 0)
		fail(checker->script, call->items.items[0]->at, "unknown register '%s'", name);
	call->is.is_argument = true;
	call->is.argument = (struct argument){.type = TYPE_UINT64, .offset = register_offset(name)};
	return TYPE_UINT64;
}

/* At a function's entry, the program counter tells where the binary was loaded. */
static void emit_user_address(struct emitter *emitter, const struct node *call, struct place result)
{
	emit_load(emitter, 8, R0, place_at(R_CONTEXT, register_offset("pc")));
	emit_op_number(emitter, BPF_ADD, R0,
		       call->is.value - emitter->point->address -
			       emitter->point->entry.skipped_bytes);
}

static uint64_t load_bias(struct script *script, const struct binary *binary, struct position at)
{
	struct loaded_file *loaded = loaded_file_read(binary, script->options.pid);
	bool is_loaded = loaded->is_loaded;
	uint64_t bias = loaded->bias;

	loaded_file_free(loaded);
	if (!is_loaded)
		fail(script, at, "process %d has not loaded %s", script->options.pid, binary->path);
	return bias;
}

static const struct type *check_user_address(struct checker *checker, struct node *call)
{
	struct script *script = checker->script;
	const struct point *point = checker->point;
	const char *name = check_text(checker, call->items.items[0]);
	uint64_t bias = 0;

	if (!point->binary)
		fail(script, call->at, "uaddr() works only in uprobe, uretprobe and usdt probes");
	const struct symbol *symbol = binary_find_symbol(point->binary, name);

	if (!symbol)
		fail(script, call->at, "%s has no symbol '%s'", point->binary->path, name);
	const struct type *type = type_pointer(
		script, type_integer(symbol->size_bytes ? symbol->size_bytes : 8, false));

	call->is.value = symbol->address;
	if (!point->provider->is_return)
		return type;
	if (point->binary->file->header.e_type != ET_EXEC) {
		if (!script->options.pid)
			fail(script, call->at,
			     "in a uretprobe on a relocatable file, uaddr() needs -p");
		bias = load_bias(script, point->binary, call->at);
	}
	return annotate_number(call, type, symbol->address + bias);
}

const struct builtin probe_builtins[] = {
	{.name = "probe",
	 .least_arguments = IS_VALUE,
	 .most_arguments = 0,
	 .check = check_probe_name,
	 .emit = emit_probe_name,
	 .detail = false},
	{.name = "func",
	 .least_arguments = IS_VALUE,
	 .most_arguments = 0,
	 .check = check_probe_name,
	 .emit = emit_probe_name,
	 .detail = true},
	{.name = "probetype",
	 .least_arguments = IS_VALUE,
	 .most_arguments = 0,
	 .check = check_probe_type},
	{.name = "ctx",
	 .least_arguments = IS_VALUE,
	 .most_arguments = 0,
	 .check = check_context,
	 .emit = emit_context},
	{.name = "usermode",
	 .least_arguments = IS_VALUE,
	 .most_arguments = 0,
	 .check = check_user_mode,
	 .emit = emit_user_mode},
	{.name = "reg", .least_arguments = 1, .most_arguments = 1, .check = check_register},
	{.name = "uaddr",
	 .least_arguments = 1,
	 .most_arguments = 1,
	 .check = check_user_address,
	 .emit = emit_user_address},
	{0},
};
