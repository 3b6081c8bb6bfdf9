/* Addresses of all kinds, and numbers that are turned into names when they are printed. */
#include <arpa/inet.h>

#include "script/codegen/generate.h"
#include "symbols/kernel.h"
#include "target/cgroup.h"
#include "target/process.h"

enum { IPV4_BYTES = 4, IPV6_BYTES = 16, MAC_BYTES = 6, MAX_ERRNO = 4095 };

static const struct type *check_named_number(struct checker *checker, struct node *call)
{
	struct node *number = call->items.items[0];

	check_address(checker, number);
	return type_new(checker->script,
			(struct type){.kind = call->is.builtin->detail,
				      .name = script_printf(checker->script, "%s()", call->name),
				      .size_bytes = 8,
				      .is_literal = number->is.is_constant && !number->is.value});
}

static void emit_named_number(struct emitter *emitter, const struct node *call, struct place result)
{
	generate_into(emitter, call->items.items[0], result, TYPE_UINT64);
}

static void emit_mac(struct emitter *emitter, const struct node *call, struct place result)
{
	generate_scalar(emitter, call->items.items[0]);
	emit_zero(emitter, result, 8);
	emit_read(emitter, result, MAC_BYTES, false);
}

static const struct type *check_strftime(struct checker *checker, struct node *call)
{
	static const struct type time = {.kind = TYPE_TIME, .name = "strftime()", .size_bytes = 16};

	check_text(checker, call->items.items[0]);
	check_scalar(checker, call->items.items[1]);
	return &time;
}

/* A number, and then which of the script's strings says how to show it. */
static void generate_with_literal(struct emitter *emitter, const struct node *number,
				  const char *text, struct place result)
{
	generate_into(emitter, number, result, TYPE_UINT64);
	emit_store_number(emitter, place_plus(result, 8),
			  dict_ensure(&emitter->script->literals, text, strlen(text), 0)->index);
}

static void emit_strftime(struct emitter *emitter, const struct node *call, struct place result)
{
	generate_with_literal(emitter, call->items.items[1], call->items.items[0]->is.text, result);
}

static const struct type *check_cgroup_path(struct checker *checker, struct node *call)
{
	static const struct type path = {
		.kind = TYPE_CGROUP, .name = "cgroup_path()", .size_bytes = 16};

	check_scalar(checker, call->items.items[0]);
	if (call->items.count > 1)
		check_text(checker, call->items.items[1]);
	return &path;
}

static void emit_cgroup_path(struct emitter *emitter, const struct node *call, struct place result)
{
	generate_with_literal(emitter, call->items.items[0],
			      call->items.count > 1 ? call->items.items[1]->is.text : "*", result);
}

static const struct type *check_is_err(struct checker *checker, struct node *call)
{
	check_scalar(checker, call->items.items[0]);
	return &type_bool;
}

/* The last addresses stand for errors. */
static void emit_is_err(struct emitter *emitter, const struct node *call, struct place result)
{
	int done = label_new(emitter);

	generate_scalar(emitter, call->items.items[0]);
	emit_op(emitter, BPF_MOV, R1, R0);
	emit_op_number(emitter, BPF_MOV, R0, true);
	emit_jump_number(emitter, BPF_JGE, R1, -MAX_ERRNO, done);
	emit_op_number(emitter, BPF_MOV, R0, false);
	label_here(emitter, done);
}

static const struct type *check_kernel_address(struct checker *checker, struct node *call)
{
	struct script *script = checker->script;
	struct kernel_symbols *symbols = script_kernel_symbols(script);
	struct near_miss miss = {.wanted = check_text(checker, call->items.items[0])};
	size_t count;

	if (kernel_symbols_load(symbols, &script->error) < 0)
		fail_with(script, call->at, &script->error);
	const struct kernel_symbol *symbol = kernel_symbols_named(symbols, miss.wanted);

	if (symbol)
		return annotate_number(call, TYPE_UINT64, symbol->address);
	for (symbol = kernel_symbols_all(symbols, &count); count--; symbol++)
		near_miss_offer(&miss, symbol->name);
	fail_near(script, call->items.items[0]->at, "the kernel has no symbol", &miss);
}

static const struct type *check_cgroup_id(struct checker *checker, struct node *call)
{
	uint64_t id;

	if (cgroup_find(check_text(checker, call->items.items[0]), &id, &checker->script->error) <
	    0)
		fail_with(checker->script, call->at, &checker->script->error);
	return annotate_number(call, TYPE_UINT64, id);
}

static const struct type *check_same(struct checker *checker, struct node *call)
{
	return check_address(checker, call->items.items[0]);
}

static void emit_same(struct emitter *emitter, const struct node *call, struct place result)
{
	generate_scalar(emitter, call->items.items[0]);
}

static const struct type *check_ntop(struct checker *checker, struct node *call)
{
	struct node *address = *vec_last(&call->items);

	if (call->items.count > 1)
		check_scalar(checker, call->items.items[0]);
	const struct type *type = check_value(checker, address);

	if (type->kind != TYPE_INTEGER &&
	    (type_is_scalar(type) ||
	     (type->size_bytes != IPV4_BYTES && type->size_bytes != IPV6_BYTES)))
		fail_type(checker, address, "an integer, or an array of 4 or 16 bytes");
	return &type_inet;
}

static void emit_ntop(struct emitter *emitter, const struct node *call, struct place result)
{
	const struct node *address = *vec_last(&call->items);
	const struct type *type = address->is.type;

	emit_zero(emitter, place_plus(result, 8), IPV6_BYTES);
	if (call->items.count > 1)
		generate_into(emitter, call->items.items[0], result, TYPE_UINT64);
	else
		emit_store_number(emitter, result,
				  type->size_bytes == IPV6_BYTES ? AF_INET6 : AF_INET);
	if (type->kind == TYPE_INTEGER) {
		generate_scalar(emitter, address);
		emit_wrap(emitter, type_integer(IPV4_BYTES, false));
		emit_store(emitter, place_plus(result, 8), R0);
	} else {
		generate_address(emitter, address);
		emit_read(emitter, place_plus(result, 8), type->size_bytes, false);
	}
}

/* Returns how many bytes the address has, or 0 if it is none. */
static size_t parse_address(const struct node *call, uint8_t bytes[IPV6_BYTES])
{
	const char *text = call->items.items[0]->is.text;

	if (inet_pton(AF_INET, text, bytes) == 1)
		return IPV4_BYTES;
	return inet_pton(AF_INET6, text, bytes) == 1 ? IPV6_BYTES : 0;
}

static const struct type *check_pton(struct checker *checker, struct node *call)
{
	const char *text = check_text(checker, call->items.items[0]);
	uint8_t bytes[IPV6_BYTES];
	size_t size_bytes = parse_address(call, bytes);

	if (!size_bytes)
		fail(checker->script, call->at, "'%s' is not an IPv4 or IPv6 address", text);
	return type_array(checker->script, type_integer(1, false), size_bytes);
}

static void emit_pton(struct emitter *emitter, const struct node *call, struct place result)
{
	uint8_t bytes[IPV6_BYTES];

	emit_bytes(emitter, result, bytes, parse_address(call, bytes),
		   type_slot_bytes(call->is.type));
}

static const struct type *check_bswap(struct checker *checker, struct node *call)
{
	return type_integer(type_sizeof(check_scalar(checker, call->items.items[0])), false);
}

static void emit_bswap(struct emitter *emitter, const struct node *call, struct place result)
{
	generate_scalar(emitter, call->items.items[0]);
	if (call->is.type->size_bytes > 1)
		emit_raw(emitter, BPF_ALU | BPF_END | BPF_TO_BE, R0, 0, 0,
			 (int32_t)(8 * call->is.type->size_bytes));
	emit_wrap(emitter, call->is.type);
}

const struct builtin address_builtins[] = {
	{.name = "ksym",
	 .least_arguments = 1,
	 .most_arguments = 1,
	 .check = check_named_number,
	 .emit = emit_named_number,
	 .detail = TYPE_KSYM},
	{.name = "cgroup_path",
	 .least_arguments = 1,
	 .most_arguments = 2,
	 .check = check_cgroup_path,
	 .emit = emit_cgroup_path},
	{.name = "is_err",
	 .least_arguments = 1,
	 .most_arguments = 1,
	 .check = check_is_err,
	 .emit = emit_is_err},
	{.name = "macaddr",
	 .least_arguments = 1,
	 .most_arguments = 1,
	 .check = check_named_number,
	 .emit = emit_mac,
	 .detail = TYPE_MAC},
	{.name = "strftime",
	 .least_arguments = 2,
	 .most_arguments = 2,
	 .check = check_strftime,
	 .emit = emit_strftime},
	{.name = "kaddr", .least_arguments = 1, .most_arguments = 1, .check = check_kernel_address},
	{.name = "cgroupid", .least_arguments = 1, .most_arguments = 1, .check = check_cgroup_id},
	{.name = "kptr",
	 .least_arguments = 1,
	 .most_arguments = 1,
	 .check = check_same,
	 .emit = emit_same},
	{.name = "uptr",
	 .least_arguments = 1,
	 .most_arguments = 1,
	 .check = check_same,
	 .emit = emit_same},
	{.name = "ntop",
	 .least_arguments = 1,
	 .most_arguments = 2,
	 .check = check_ntop,
	 .emit = emit_ntop},
	{.name = "pton",
	 .least_arguments = 1,
	 .most_arguments = 1,
	 .check = check_pton,
	 .emit = emit_pton},
	{.name = "bswap",
	 .least_arguments = 1,
	 .most_arguments = 1,
	 .check = check_bswap,
	 .emit = emit_bswap},
	{0},
};
