/* The names of errors, signals and syscalls. Each kind is a table in the state, indexed by number.
 */
#include <signal.h>

#include "base/units.h"
#include "script/codegen/generate.h"
#include "trace/syscalls.h"

enum { ERRORS, SIGNALS, SYSCALLS, ERROR_COUNT = 134 };

static const char *name_error(unsigned number)
{
	return strerrordesc_np((int)number);
}

static const char *name_signal(unsigned number)
{
	return strsignal((int)number);
}

static const char *name_syscall(unsigned number)
{
	return syscall_name(ARCH_NATIVE, number);
}

static const struct names {
	const char *(*name)(unsigned number); /* NULL for an unknown one */
	unsigned count;
	const char *unknown;
} tables[] = {
	[ERRORS] = {.name = name_error, .count = ERROR_COUNT, .unknown = "Unknown error"},
	[SIGNALS] = {.name = name_signal, .count = NSIG, .unknown = "N/A"},
	[SYSCALLS] = {.name = name_syscall, .count = SYSCALL_COMPAT, .unknown = "Unknown syscall"},
};

static const char *name_in(const struct names *names, uint64_t number)
{
	return (number < names->count ? names->name(number) : NULL) ?: names->unknown;
}

static const struct type *check_name_of(struct checker *checker, struct node *call)
{
	const struct names *names = &tables[call->is.builtin->detail];
	size_t longest = 0;

	check_scalar(checker, call->items.items[0]);
	for (unsigned i = 0; i <= names->count; i++)
		longest = max_u64(longest, strlen(name_in(names, i)));
	return type_string(checker->script, longest + 1);
}

static size_t place_table(struct script *script, const struct names *names, size_t row_bytes)
{
	char *rows = mem_array(names->count + 1, row_bytes);

	for (unsigned i = 0; i <= names->count; i++)
		snprintf(rows + i * row_bytes, row_bytes, "%s", name_in(names, i));
	size_t offset = state_constant(script, rows, (names->count + 1) * row_bytes);

	free(rows);
	return offset;
}

static void emit_name_of(struct emitter *emitter, const struct node *call, struct place result)
{
	const struct names *names = &tables[call->is.builtin->detail];
	size_t row_bytes = type_slot_bytes(call->is.type);
	int positive = label_new(emitter);

	generate_scalar(emitter, call->items.items[0]);
	emit_wrap(emitter, type_integer(4, true));
	/* The kernel returns an error as a negative number. */
	if (call->is.builtin->detail == ERRORS) {
		emit_jump_number(emitter, BPF_JSGE, R0, 0, positive);
		emit_op_number(emitter, BPF_NEG, R0, 0);
		label_here(emitter, positive);
	}
	emit_clamp(emitter, R0, (int32_t)names->count);
	emit_op_number(emitter, BPF_MUL, R0, row_bytes);
	emit_state_pointer(emitter, R2, place_table(emitter->script, names, row_bytes));
	emit_op(emitter, BPF_ADD, R2, R0);
	emit_copy(emitter, result, place_at(R2, 0), row_bytes);
}

#define NAME_OF(function, table)                                                                   \
	{                                                                                          \
		.name = (function), .least_arguments = 1, .most_arguments = 1,                     \
		.check = check_name_of, .emit = emit_name_of, .detail = (table)                    \
	}

const struct builtin name_builtins[] = {
	NAME_OF("strerror", ERRORS),
	NAME_OF("signal_name", SIGNALS),
	NAME_OF("syscall_name", SYSCALLS),
	{0},
};
