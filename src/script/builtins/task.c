/* What the current task, CPU and clock are. */
#include <bpf/libbpf.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/clock.h"
#include "script/codegen/generate.h"

#define FIRST_PID_NAMESPACE 0xeffffffc

enum { COMM_BYTES = 16, MAX_NAMESPACE_DEPTH = 8 };
enum { PARENT, LEADER };
enum { BOOT, MONOTONIC, TAI };

static const struct type *kernel_struct(struct script *script, const char *name, struct position at)
{
	return type_complete(script, type_record(script, name), at);
}

void generate_kernel_field(struct emitter *emitter, const char *record, const char *name)
{
	struct script *script = emitter->script;
	struct type_field field =
		type_field(script, type_record(script, record), name, emitter->at);

	emit_op_number(emitter, BPF_ADD, R0, field.offset);
	if (field.type->kind != TYPE_RECORD && field.type->kind != TYPE_ARRAY)
		emit_read_scalar(emitter, field.type->size_bytes);
}

/* R0 becomes the id that the task in R0 has in a namespace, or 0 if it is outside. */
static void find_id(struct emitter *emitter, uint32_t namespace)
{
	size_t step = kernel_struct(emitter->script, "struct upid", emitter->at)->size_bytes;
	struct usage usage = emitter->usage;
	int outside = label_new(emitter);
	int found = label_new(emitter);
	int done = label_new(emitter);

	generate_kernel_field(emitter, "struct task_struct", "thread_pid");
	struct place entry = frame_save(emitter);

	generate_kernel_field(emitter, "struct pid", "level");
	struct place depth = frame_save(emitter);

	emit_load(emitter, 8, R0, entry);
	generate_kernel_field(emitter, "struct pid", "numbers");
	for (int level = 1; level <= MAX_NAMESPACE_DEPTH; level++) {
		emit_op_number(emitter, BPF_ADD, R0, step);
		emit_store(emitter, entry, R0);
		emit_load(emitter, 8, R1, depth);
		emit_jump_number(emitter, BPF_JLT, R1, level, outside);
		generate_kernel_field(emitter, "struct upid", "ns");
		generate_kernel_field(emitter, "struct pid_namespace", "ns");
		generate_kernel_field(emitter, "struct ns_common", "inum");
		emit_op_number(emitter, BPF_MOV, R1, namespace);
		emit_jump(emitter, BPF_JEQ, R0, R1, found);
		emit_load(emitter, 8, R0, entry);
	}
	label_here(emitter, outside);
	emit_op_number(emitter, BPF_MOV, R0, 0);
	emit_goto(emitter, done);
	label_here(emitter, found);
	emit_load(emitter, 8, R0, entry);
	generate_kernel_field(emitter, "struct upid", "nr");
	label_here(emitter, done);
	emitter->usage = usage;
}

/* Ids are as the person who runs hookline sees them. */
static bool find_own_namespace(struct stat *status)
{
	return stat("/proc/self/ns/pid", status) == 0 && status->st_ino != FIRST_PID_NAMESPACE;
}

void generate_reading_of_ids(struct emitter *emitter)
{
	struct place ids = place_at(R_STACK, STACK_IDS);
	struct stat namespace;
	int done = label_new(emitter);

	if (!find_own_namespace(&namespace)) {
		emit_helper(emitter, BPF_FUNC_get_current_pid_tgid);
		emit_store(emitter, ids, R0);
		return;
	}
	emit_op_number(emitter, BPF_MOV, R1,
		       major(namespace.st_dev) << 20 | minor(namespace.st_dev));
	emit_op_number(emitter, BPF_MOV, R2, namespace.st_ino);
	emit_pointer(emitter, R3, ids);
	emit_op_number(emitter, BPF_MOV, R4, 8);
	emit_helper(emitter, BPF_FUNC_get_ns_current_pid_tgid);
	emit_op(emitter, BPF_MOV, R1, R0);
	emit_load(emitter, 8, R0, ids);
	emit_jump_number(emitter, BPF_JEQ, R1, 0, done);
	/* That helper gives up on a task in a namespace below ours. */
	emit_helper(emitter, BPF_FUNC_get_current_task);
	find_id(emitter, namespace.st_ino);
	emit_store(emitter, ids, R0);
	emit_jump_number(emitter, BPF_JEQ, R0, 0, done);
	emit_helper(emitter, BPF_FUNC_get_current_task);
	generate_kernel_field(emitter, "struct task_struct", "group_leader");
	find_id(emitter, namespace.st_ino);
	emit_op_number(emitter, BPF_LSH, R0, 32);
	emit_load(emitter, 8, R1, ids);
	emit_op(emitter, BPF_OR, R0, R1);
	emit_store(emitter, ids, R0);
	label_here(emitter, done);
}

struct place generate_ids(struct emitter *emitter)
{
	emitter->needs_ids = true;
	return place_at(emitter->scope.stack_base, STACK_IDS);
}

static const struct type *gives_uint32(struct checker *checker, struct node *call)
{
	return type_integer(4, false);
}

static const struct type *gives_uint64(struct checker *checker, struct node *call)
{
	return TYPE_UINT64;
}

static void take_half(struct emitter *emitter, const struct node *call)
{
	if (call->is.builtin->detail)
		emit_op_number(emitter, BPF_RSH, R0, 32);
	else
		emit_wrap(emitter, type_integer(4, false));
}

static const struct type *check_id(struct checker *checker, struct node *call)
{
	const struct node *namespace = call->items.count ? call->items.items[0] : NULL;

	if (namespace &&
	    (namespace->kind != NODE_WORD || word_index("curr_ns init", namespace->name) < 0))
		fail(checker->script, namespace->at, "the namespace is curr_ns or init");
	return type_integer(4, false);
}

static void emit_id(struct emitter *emitter, const struct node *call, struct place result)
{
	if (call->items.count && is_same(call->items.items[0]->name, "init"))
		emit_helper(emitter, BPF_FUNC_get_current_pid_tgid);
	else
		emit_load(emitter, 8, R0, generate_ids(emitter));
	take_half(emitter, call);
}

static void check_task(struct checker *checker, struct node *call)
{
	if (call->items.count)
		check_pointer_to(checker, call->items.items[0], "struct task_struct");
}

static const struct type *check_relative_id(struct checker *checker, struct node *call)
{
	check_task(checker, call);
	return type_integer(4, false);
}

static const struct type *check_relative_comm(struct checker *checker, struct node *call)
{
	check_task(checker, call);
	return type_string(checker->script, COMM_BYTES);
}

/* R0 becomes the parent or the leader of the given task, or else of the current one. */
static void generate_relative(struct emitter *emitter, const struct node *call)
{
	if (call->items.count)
		generate_scalar(emitter, call->items.items[0]);
	else
		emit_helper(emitter, BPF_FUNC_get_current_task);
	generate_kernel_field(emitter, "struct task_struct",
			      call->is.builtin->detail == PARENT ? "real_parent" : "group_leader");
}

static void emit_relative_id(struct emitter *emitter, const struct node *call, struct place result)
{
	struct stat namespace;

	generate_relative(emitter, call);
	if (find_own_namespace(&namespace)) {
		generate_kernel_field(emitter, "struct task_struct", "group_leader");
		find_id(emitter, namespace.st_ino);
	} else {
		generate_kernel_field(emitter, "struct task_struct", "tgid");
	}
}

static void emit_relative_comm(struct emitter *emitter, const struct node *call,
			       struct place result)
{
	generate_relative(emitter, call);
	emit_op_number(emitter, BPF_ADD, R0,
		       type_field(emitter->script,
				  type_record(emitter->script, "struct task_struct"), "comm",
				  call->at)
			       .offset);
	emit_zero(emitter, result, COMM_BYTES);
	emit_read(emitter, result, COMM_BYTES, true);
}

static const struct type *check_username(struct checker *checker, struct node *call)
{
	static const struct type user = {.kind = TYPE_USER, .name = "a user name", .size_bytes = 8};

	return &user;
}

static void emit_owner(struct emitter *emitter, const struct node *call, struct place result)
{
	emit_helper(emitter, BPF_FUNC_get_current_uid_gid);
	take_half(emitter, call);
	if (call->is.type->kind == TYPE_USER)
		emit_store(emitter, result, R0);
}

static void emit_from_helper(struct emitter *emitter, const struct node *call, struct place result)
{
	emit_helper(emitter, call->is.builtin->detail);
	emit_wrap(emitter, call->is.type);
}

static const struct type *check_curtask(struct checker *checker, struct node *call)
{
	return type_pointer(checker->script, type_record(checker->script, "struct task_struct"));
}

static const struct type *check_comm(struct checker *checker, struct node *call)
{
	struct stat namespace;

	if (call->items.count && find_own_namespace(&namespace))
		fail(checker->script, call->at, "comm(PID) works only outside PID namespaces");
	if (call->items.count) {
		check_scalar(checker, call->items.items[0]);
		check_comm_of(checker, call);
	}
	return type_string(checker->script, COMM_BYTES);
}

static void emit_comm(struct emitter *emitter, const struct node *call, struct place result)
{
	if (call->items.count) {
		generate_comm_of(emitter, call->items.items[0], result);
		return;
	}
	/* Some kernels leave what follows the NUL as it was. */
	emit_zero(emitter, result, COMM_BYTES);
	emit_pointer(emitter, R1, result);
	emit_op_number(emitter, BPF_MOV, R2, COMM_BYTES);
	emit_helper(emitter, BPF_FUNC_get_current_comm);
}

void generate_time(struct emitter *emitter, clockid_t clock)
{
	uint64_t lead_ns =
		clock == CLOCK_BOOTTIME ? 0 : clock_read_ns(clock) - clock_read_ns(CLOCK_BOOTTIME);

	emit_helper(emitter, BPF_FUNC_ktime_get_boot_ns);
	emit_op_number(emitter, BPF_ADD, R0, clock_offset_ns(CLOCK_BOOTTIME) + lead_ns);
}

static const struct type *check_nsecs(struct checker *checker, struct node *call)
{
	const struct node *clock = call->items.count ? call->items.items[0] : NULL;
	int index = BOOT;

	if (clock)
		index = clock->kind == NODE_WORD
				? word_index("boot monotonic tai sw_tai", clock->name)
				: -1;
	if (index < 0)
		fail(checker->script, clock->at, "the clocks are boot, monotonic, tai and sw_tai");
	call->is.value = index;
	return TYPE_UINT64;
}

/* As with ids, the clocks are those of hookline's namespace. */
static void emit_nsecs(struct emitter *emitter, const struct node *call, struct place result)
{
	if (call->is.value == TAI) {
		emit_helper(emitter, BPF_FUNC_ktime_get_tai_ns);
	} else if (call->is.value == MONOTONIC) {
		emit_helper(emitter, BPF_FUNC_ktime_get_ns);
		emit_op_number(emitter, BPF_ADD, R0, clock_offset_ns(CLOCK_MONOTONIC));
	} else {
		generate_time(emitter, call->is.value == BOOT ? CLOCK_BOOTTIME : CLOCK_TAI);
	}
}

static void emit_elapsed(struct emitter *emitter, const struct node *call, struct place result)
{
	emit_helper(emitter, BPF_FUNC_ktime_get_ns);
	emit_state_pointer(emitter, R1, STATE(start_ns));
	emit_load(emitter, 8, R1, place_at(R1, 0));
	emit_op(emitter, BPF_SUB, R0, R1);
}

static const struct type *check_cpid(struct checker *checker, struct node *call)
{
	if (!checker->script->options.child)
		return type_integer(4, false);
	return annotate_number(call, type_integer(4, false), checker->script->options.child);
}

/* A script may ask has_cpid first, so this is a mistake only if it runs. */
static void emit_no_cpid(struct emitter *emitter, const struct node *call, struct place result)
{
	generate_warning(emitter, call->at, "cpid is 0 without a command: give one with -c");
	emit_op_number(emitter, BPF_MOV, R0, 0);
}

static const struct type *check_has_cpid(struct checker *checker, struct node *call)
{
	return annotate_number(call, &type_bool, checker->script->options.child != 0);
}

static const struct type *check_ncpus(struct checker *checker, struct node *call)
{
	return annotate_number(call, TYPE_UINT64, libbpf_num_possible_cpus());
}

const struct builtin task_builtins[] = {
	{.name = "pid",
	 .least_arguments = IS_VALUE,
	 .most_arguments = 1,
	 .check = check_id,
	 .emit = emit_id,
	 .detail = true},
	{.name = "tid",
	 .least_arguments = IS_VALUE,
	 .most_arguments = 1,
	 .check = check_id,
	 .emit = emit_id,
	 .detail = false},
	{.name = "ppid",
	 .least_arguments = IS_VALUE,
	 .most_arguments = 1,
	 .check = check_relative_id,
	 .emit = emit_relative_id,
	 .detail = PARENT},
	{.name = "leader_tid",
	 .least_arguments = IS_VALUE,
	 .most_arguments = 1,
	 .check = check_relative_id,
	 .emit = emit_relative_id,
	 .detail = LEADER},
	{.name = "pcomm",
	 .least_arguments = IS_VALUE,
	 .most_arguments = 1,
	 .check = check_relative_comm,
	 .emit = emit_relative_comm,
	 .detail = PARENT},
	{.name = "leader_comm",
	 .least_arguments = IS_VALUE,
	 .most_arguments = 1,
	 .check = check_relative_comm,
	 .emit = emit_relative_comm,
	 .detail = LEADER},
	{.name = "uid",
	 .least_arguments = IS_VALUE,
	 .most_arguments = 0,
	 .check = gives_uint32,
	 .emit = emit_owner,
	 .detail = false},
	{.name = "gid",
	 .least_arguments = IS_VALUE,
	 .most_arguments = 0,
	 .check = gives_uint32,
	 .emit = emit_owner,
	 .detail = true},
	{.name = "username",
	 .least_arguments = IS_VALUE,
	 .most_arguments = 0,
	 .check = check_username,
	 .emit = emit_owner,
	 .detail = false},
	{.name = "comm",
	 .least_arguments = IS_VALUE,
	 .most_arguments = 1,
	 .check = check_comm,
	 .emit = emit_comm},
	{.name = "curtask",
	 .least_arguments = IS_VALUE,
	 .most_arguments = 0,
	 .check = check_curtask,
	 .emit = emit_from_helper,
	 .detail = BPF_FUNC_get_current_task},
	{.name = "cgroup",
	 .least_arguments = IS_VALUE,
	 .most_arguments = 0,
	 .check = gives_uint64,
	 .emit = emit_from_helper,
	 .detail = BPF_FUNC_get_current_cgroup_id},
	{.name = "cpu",
	 .least_arguments = IS_VALUE,
	 .most_arguments = 0,
	 .check = gives_uint32,
	 .emit = emit_from_helper,
	 .detail = BPF_FUNC_get_smp_processor_id},
	{.name = "numaid",
	 .least_arguments = IS_VALUE,
	 .most_arguments = 0,
	 .check = gives_uint32,
	 .emit = emit_from_helper,
	 .detail = BPF_FUNC_get_numa_node_id},
	{.name = "rand",
	 .least_arguments = IS_VALUE,
	 .most_arguments = 0,
	 .check = gives_uint32,
	 .emit = emit_from_helper,
	 .detail = BPF_FUNC_get_prandom_u32},
	{.name = "jiffies",
	 .least_arguments = IS_VALUE,
	 .most_arguments = 0,
	 .check = gives_uint64,
	 .emit = emit_from_helper,
	 .detail = BPF_FUNC_jiffies64},
	{.name = "nsecs",
	 .least_arguments = IS_VALUE,
	 .most_arguments = 1,
	 .check = check_nsecs,
	 .emit = emit_nsecs},
	{.name = "elapsed",
	 .least_arguments = IS_VALUE,
	 .most_arguments = 0,
	 .check = gives_uint64,
	 .emit = emit_elapsed},
	{.name = "cpid",
	 .least_arguments = IS_VALUE,
	 .most_arguments = 0,
	 .check = check_cpid,
	 .emit = emit_no_cpid},
	{.name = "has_cpid",
	 .least_arguments = IS_VALUE,
	 .most_arguments = 0,
	 .check = check_has_cpid},
	{.name = "ncpus", .least_arguments = IS_VALUE, .most_arguments = 0, .check = check_ncpus},
	{0},
};
