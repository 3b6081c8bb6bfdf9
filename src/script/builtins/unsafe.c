/* The functions that change the traced program. */
#include <signal.h>

#include "script/codegen/generate.h"

void check_unsafe(struct script *script, const struct node *call)
{
	if (!script->options.is_unsafe)
		fail(script, call->at, "%s() can change the system, so it needs --unsafe",
		     call->name);
}

static const struct type *check_signal(struct checker *checker, struct node *call)
{
	struct script *script = checker->script;
	struct node *signal = call->items.items[0];
	struct named_constant number;

	check_unsafe(script, call);
	if (checker->point->provider->trigger != TRIGGER_KERNEL)
		fail(script, call->at, "in %s, %s() would hit hookline itself",
		     checker->point->name, call->name);
	if (type_is_scalar(check_value(checker, signal))) {
		if (signal->is.is_constant && signal->is.value - 1 >= NSIG - 1)
			fail(script, signal->at, "signals go from 1 to %d", NSIG - 1);
		return &type_void;
	}
	const char *name = check_text(checker, signal);
	struct near_miss miss = {
		.wanted =
			script_printf(script, "%s%s", starts_with(name, "SIG") ? "" : "SIG", name)};

	if (!constant_find(script, &miss, &number))
		fail(script, signal->at, "unknown signal '%s'", name);
	signal->is.type = annotate_number(signal, TYPE_INT64, number.value);
	return &type_void;
}

static void emit_signal(struct emitter *emitter, const struct node *call, struct place result)
{
	generate_scalar(emitter, call->items.items[0]);
	emit_op(emitter, BPF_MOV, R1, R0);
	emit_helper(emitter, call->is.builtin->detail);
}

static const struct type *check_write(struct checker *checker, struct node *call)
{
	struct node **items = call->items.items;

	check_unsafe(checker->script, call);
	if (!kernel_has_helper(BPF_FUNC_probe_write_user))
		fail(checker->script, call->at, "this kernel does not allow write_user()");
	check_scalar(checker, items[0]);
	check_address(checker, items[1]);
	uint64_t size_bytes = check_constant(checker, items[2]);
	uint64_t most = items[1]->is.array ? items[1]->is.array->size_bytes
					   : checker->script->config.printed_string_length;

	if (size_bytes - 1 >= most)
		fail(checker->script, items[2]->at, "this can write 1 to %lu bytes", most);
	return &type_bool;
}

/* A source that cannot be read writes nothing. */
static void emit_write(struct emitter *emitter, const struct node *call, struct place result)
{
	struct node *const *items = call->items.items;
	size_t size_bytes = items[2]->is.value;
	struct place copy = frame_take(emitter, size_bytes);
	struct place target = frame_take(emitter, 8);
	int done = label_new(emitter);

	generate_into(emitter, items[0], target, TYPE_UINT64);
	generate_scalar(emitter, items[1]);
	emit_read(emitter, copy, size_bytes, false);
	emit_jump_number(emitter, BPF_JNE, R0, 0, done);
	emit_load(emitter, 8, R1, target);
	emit_pointer(emitter, R2, copy);
	emit_op_number(emitter, BPF_MOV, R3, size_bytes);
	emit_helper(emitter, BPF_FUNC_probe_write_user);
	label_here(emitter, done);
	emit_clamp(emitter, R0, 1);
	emit_op_number(emitter, BPF_XOR, R0, 1);
}

const struct builtin unsafe_builtins[] = {
	{.name = "signal",
	 .least_arguments = 1,
	 .most_arguments = 1,
	 .check = check_signal,
	 .emit = emit_signal,
	 .detail = BPF_FUNC_send_signal},
	{.name = "signal_thread",
	 .least_arguments = 1,
	 .most_arguments = 1,
	 .check = check_signal,
	 .emit = emit_signal,
	 .detail = BPF_FUNC_send_signal_thread},
	{.name = "write_user",
	 .least_arguments = 3,
	 .most_arguments = 3,
	 .check = check_write,
	 .emit = emit_write},
	{0},
};
