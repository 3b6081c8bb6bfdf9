/* What needs the verifier to know a kernel type: per-CPU variables, kfuncs and socket cookies. */
#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <unistd.h>

#include "script/codegen/generate.h"

enum { LOG_BYTES = 4096 };

/* Returns 0 if the kernel has none. */
static int find_in_btf(struct script *script, const char *name, int kind, struct position at)
{
	int id = btf__find_by_name_kind(kernel_btf(script, at), name, kind);

	return id < 0 ? 0 : id;
}

static const struct type *check_per_cpu(struct checker *checker, struct node *call)
{
	struct script *script = checker->script;
	const char *name = check_text(checker, call->items.items[0]);

	if (call->items.count > 1)
		check_scalar(checker, call->items.items[1]);
	call->is.value = find_in_btf(script, name, BTF_KIND_VAR, call->at);
	if (!call->is.value)
		fail(script, call->items.items[0]->at, "the kernel has no per-CPU variable '%s'",
		     name);
	return type_pointer(script, TYPE_UINT64);
}

/* It is 0 for a CPU that there is not. */
static void emit_per_cpu(struct emitter *emitter, const struct node *call, struct place result)
{
	int done = label_new(emitter);

	if (call->items.count > 1)
		generate_scalar(emitter, call->items.items[1]);
	else
		emit_helper(emitter, BPF_FUNC_get_smp_processor_id);
	emit_op(emitter, BPF_MOV, R2, R0);
	emit_raw(emitter, BPF_LD | BPF_DW, R1, BPF_PSEUDO_BTF_ID, 0, (int32_t)call->is.value);
	emit_raw(emitter, 0, 0, 0, 0, 0);
	emit_helper(emitter, BPF_FUNC_per_cpu_ptr);
	emit_jump_number(emitter, BPF_JEQ, R0, 0, done);
	emit_untype(emitter, R0);
	label_here(emitter, done);
}

/* The verifier objects to the function before it objects to the missing arguments. */
static bool may_call(const struct point *point, int kfunc_id)
{
	const struct bpf_insn code[] = {
		{.code = BPF_JMP | BPF_CALL, .src_reg = BPF_PSEUDO_KFUNC_CALL, .imm = kfunc_id},
		{.code = BPF_ALU64 | BPF_MOV},
		{.code = BPF_JMP | BPF_EXIT},
	};
	char log[LOG_BYTES] = "";
	LIBBPF_OPTS(bpf_prog_load_opts, options,
		    .expected_attach_type = point->provider->attach_type,
		    .attach_btf_id = point->module ? point->id : 0,
		    .attach_btf_obj_fd = module_open_btf(point->module), .log_buf = log,
		    .log_size = sizeof(log), .log_level = 1);
	int fd = bpf_prog_load(point->provider->program_type, NULL, "GPL", code, ARRAY_COUNT(code),
			       &options);

	if (options.attach_btf_obj_fd)
		close((int)options.attach_btf_obj_fd);
	if (fd >= 0)
		close(fd);
	return fd >= 0 || (strstr(log, "(85) call") && !strstr(log, "not allowed") &&
			   !strstr(log, "reserved fields"));
}

static const struct type *check_kfunc(struct checker *checker, struct node *call)
{
	bool must_be_allowed = call->is.builtin->detail;
	int id = find_in_btf(checker->script, check_text(checker, call->items.items[0]),
			     BTF_KIND_FUNC, call->at);

	return annotate_number(call, &type_bool,
			       id && (!must_be_allowed || may_call(checker->point, id)));
}

void check_comm_of(struct checker *checker, struct node *call)
{
	int id = find_in_btf(checker->script, "bpf_task_from_pid", BTF_KIND_FUNC, call->at);

	if (!id)
		fail(checker->script, call->at, "comm(PID) is not supported before Linux 6.2");
	rawtracepoint_take_types(checker->script, checker->point);
	if (!may_call(checker->point, id))
		fail(checker->script, call->at, "this kernel does not let %s look for a task",
		     checker->point->name);
}

static void emit_kfunc(struct emitter *emitter, const char *name)
{
	emit_raw(emitter, BPF_JMP | BPF_CALL, 0, BPF_PSEUDO_KFUNC_CALL, 0,
		 find_in_btf(emitter->script, name, BTF_KIND_FUNC, emitter->at));
}

void generate_comm_of(struct emitter *emitter, const struct node *id, struct place result)
{
	struct script *script = emitter->script;
	struct type_field comm =
		type_field(script, type_record(script, "struct task_struct"), "comm", id->at);
	int missing = label_new(emitter);

	generate_scalar(emitter, id);
	emit_op(emitter, BPF_MOV, R1, R0);
	emit_kfunc(emitter, "bpf_task_from_pid");
	emit_bytes(emitter, result, "N/A", strlen("N/A"), comm.type->size_bytes);
	emit_jump_number(emitter, BPF_JEQ, R0, 0, missing);
	emit_op(emitter, BPF_MOV, R_HELD, R0);
	emit_zero(emitter, result, comm.type->size_bytes);
	emit_pointer(emitter, R1, result);
	emit_op_number(emitter, BPF_MOV, R2, comm.type->size_bytes);
	emit_pointer(emitter, R3, place_at(R_HELD, comm.offset));
	emit_helper(emitter, BPF_FUNC_probe_read_kernel_str);
	emit_op(emitter, BPF_MOV, R1, R_HELD);
	emit_kfunc(emitter, "bpf_task_release");
	label_here(emitter, missing);
}

void check_pointer_to(struct checker *checker, struct node *node, const char *record)
{
	const struct type *type = check_scalar(checker, node);

	if (type->kind != TYPE_POINTER || !type->target->name ||
	    !is_same(type->target->name, record))
		fail_type(checker, node, script_printf(checker->script, "a %s *", record));
}

static const struct type *check_cookie(struct checker *checker, struct node *call)
{
	struct node *socket = call->items.items[0];

	check_pointer_to(checker, socket, "struct sock");
	rawtracepoint_take_types(checker->script, checker->point);
	if (!socket->is.is_argument ||
	    checker->point->provider->program_type != BPF_PROG_TYPE_TRACING)
		fail(checker->script, socket->at,
		     "socket_cookie() takes an argument of an fentry, fexit or rawtracepoint probe, "
		     "as in socket_cookie(args.sk)");
	return TYPE_UINT64;
}

static void emit_cookie(struct emitter *emitter, const struct node *call, struct place result)
{
	emit_load(emitter, 8, R1, place_at(R_CONTEXT, call->items.items[0]->is.argument.offset));
	emit_helper(emitter, BPF_FUNC_get_socket_cookie);
}

const struct builtin kernel_builtins[] = {
	{.name = "percpu_kaddr",
	 .least_arguments = 1,
	 .most_arguments = 2,
	 .check = check_per_cpu,
	 .emit = emit_per_cpu},
	{.name = "kfunc_exist", .least_arguments = 1, .most_arguments = 1, .check = check_kfunc},
	{.name = "kfunc_allowed",
	 .least_arguments = 1,
	 .most_arguments = 1,
	 .check = check_kfunc,
	 .detail = true},
	{.name = "socket_cookie",
	 .least_arguments = 1,
	 .most_arguments = 1,
	 .check = check_cookie,
	 .emit = emit_cookie},
	{0},
};
