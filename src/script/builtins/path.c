/* path(). The kernel's helper works in only a few probes, so this climbs the dentries itself. */
#include <linux/magic.h>

#include "script/codegen/generate.h"

enum { MAX_STEPS = 48, MAX_NAME_BYTES = 255, INODE_DIGITS = 10 };

/* All of it is in the scratch buffer, where the verifier does not tell one step from another. */
struct climb {
	struct place dentry;
	struct place mount;
	struct place start; /* of the path so far, which grows towards the front of the text */
	struct place text;
	int32_t room;
	int done_label;
};

static const struct type *check_path(struct checker *checker, struct node *call)
{
	struct script *script = checker->script;
	struct node *source = call->items.items[0];
	const struct type *type = check_value(checker, source);
	uint64_t size_bytes = string_room(&script->config, script->config.stored_string_length);

	type = type->kind == TYPE_POINTER ? type->target : type;
	if (!type->name || !is_same(type->name, "struct path"))
		fail_type(checker, source, "a struct path, such as a file's f_path,");
	if (call->items.count > 1 &&
	    (size_bytes = check_constant(checker, call->items.items[1])) - 2 > 8190)
		fail(script, call->items.items[1]->at, "a path takes 2 to 8192 bytes");
	return type_string(script, size_bytes);
}

static void load_field(struct emitter *emitter, struct place pointer, const char *record,
		       const char *name)
{
	emit_load(emitter, 8, R0, pointer);
	generate_kernel_field(emitter, record, name);
}

/* Leaves R1 at the path's start, and R_HELD its offset. */
static void point_at_start(struct emitter *emitter, const struct climb *climb)
{
	emit_clamp(emitter, R_HELD, climb->room);
	emit_pointer(emitter, R1, climb->text);
	emit_op(emitter, BPF_ADD, R1, R_HELD);
}

/* A path that is too long loses its front, so it does not begin with a slash as a whole one does.
 */
static void prepend_end_of_name(struct emitter *emitter, const struct climb *climb)
{
	emit_op(emitter, BPF_ADD, R3, R2);
	emit_op(emitter, BPF_SUB, R3, R_HELD);
	emit_op(emitter, BPF_MOV, R2, R_HELD);
	emit_clamp(emitter, R2, MAX_NAME_BYTES);
	emit_store_number(emitter, climb->start, 0);
	emit_pointer(emitter, R1, climb->text);
	emit_helper(emitter, BPF_FUNC_probe_read_kernel);
	emit_goto(emitter, climb->done_label);
}

static void prepend_name(struct emitter *emitter, const struct climb *climb, struct place spare)
{
	int fits = label_new(emitter);

	load_field(emitter, climb->dentry, "struct dentry", "d_name");
	generate_kernel_field(emitter, "struct qstr", "len");
	emit_store(emitter, spare, R0);
	load_field(emitter, climb->dentry, "struct dentry", "d_name");
	generate_kernel_field(emitter, "struct qstr", "name");
	emit_op(emitter, BPF_MOV, R3, R0);
	emit_load(emitter, 8, R2, spare);
	emit_load(emitter, 8, R_HELD, climb->start);
	emit_jump(emitter, BPF_JLT, R2, R_HELD, fits);
	prepend_end_of_name(emitter, climb);
	label_here(emitter, fits);
	emit_jump_number(emitter, BPF_JGT, R2, MAX_NAME_BYTES, climb->done_label);
	emit_op(emitter, BPF_SUB, R_HELD, R2);
	emit_op_number(emitter, BPF_SUB, R_HELD, 1);
	emit_store(emitter, climb->start, R_HELD);
	point_at_start(emitter, climb);
	emit_raw(emitter, BPF_ST | BPF_MEM | BPF_B, R1, 0, 0, '/');
	emit_op_number(emitter, BPF_ADD, R1, 1);
	emit_helper(emitter, BPF_FUNC_probe_read_kernel);
}

static void climb_once(struct emitter *emitter, const struct climb *climb, struct place spare)
{
	int within = label_new(emitter);
	int climbed = label_new(emitter);

	load_field(emitter, climb->mount, "struct mount", "mnt");
	generate_kernel_field(emitter, "struct vfsmount", "mnt_root");
	emit_load(emitter, 8, R1, climb->dentry);
	emit_jump(emitter, BPF_JNE, R0, R1, within);
	load_field(emitter, climb->mount, "struct mount", "mnt_mountpoint");
	emit_store(emitter, climb->dentry, R0);
	load_field(emitter, climb->mount, "struct mount", "mnt_parent");
	emit_load(emitter, 8, R1, climb->mount);
	emit_jump(emitter, BPF_JEQ, R0, R1, climb->done_label);
	emit_store(emitter, climb->mount, R0);
	emit_goto(emitter, climbed);

	label_here(emitter, within);
	prepend_name(emitter, climb, spare);
	load_field(emitter, climb->dentry, "struct dentry", "d_parent");
	emit_load(emitter, 8, R1, climb->dentry);
	emit_jump(emitter, BPF_JEQ, R0, R1, climb->done_label);
	emit_store(emitter, climb->dentry, R0);
	label_here(emitter, climbed);
}

/* Puts the byte in R2 before the path so far, if there is room. */
static void prepend_byte(struct emitter *emitter, const struct climb *climb)
{
	emit_load(emitter, 8, R_HELD, climb->start);
	emit_jump_number(emitter, BPF_JEQ, R_HELD, 0, climb->done_label);
	emit_op_number(emitter, BPF_SUB, R_HELD, 1);
	emit_store(emitter, climb->start, R_HELD);
	point_at_start(emitter, climb);
	emit_raw(emitter, BPF_STX | BPF_MEM | BPF_B, R1, R2, 0, 0);
}

static void prepend_text(struct emitter *emitter, const struct climb *climb, const char *text)
{
	for (size_t i = strlen(text); i--;) {
		emit_op_number(emitter, BPF_MOV, R2, text[i]);
		prepend_byte(emitter, climb);
	}
}

static void prepend_inode(struct emitter *emitter, const struct climb *climb)
{
	int written = label_new(emitter);

	prepend_text(emitter, climb, "]");
	load_field(emitter, climb->dentry, "struct dentry", "d_inode");
	generate_kernel_field(emitter, "struct inode", "i_ino");
	for (int i = 0; i < INODE_DIGITS; i++) {
		emit_op(emitter, BPF_MOV, R2, R0);
		emit_op_number(emitter, BPF_MOD, R2, 10);
		emit_op_number(emitter, BPF_ADD, R2, '0');
		prepend_byte(emitter, climb);
		emit_op_number(emitter, BPF_DIV, R0, 10);
		emit_jump_number(emitter, BPF_JEQ, R0, 0, written);
	}
	label_here(emitter, written);
}

/* Pipes, sockets and the like are in no folder. They get the names that /proc/PID/fd shows. */
static void name_if_rootless(struct emitter *emitter, const struct climb *climb, struct place spare)
{
	int numbered = label_new(emitter);
	int socket = label_new(emitter);
	int ordinary = label_new(emitter);

	load_field(emitter, climb->dentry, "struct dentry", "d_sb");
	generate_kernel_field(emitter, "struct super_block", "s_magic");
	emit_store(emitter, spare, R0);
	emit_jump_number(emitter, BPF_JEQ, R0, PIPEFS_MAGIC, numbered);
	emit_jump_number(emitter, BPF_JEQ, R0, SOCKFS_MAGIC, numbered);
	emit_jump_number(emitter, BPF_JNE, R0, ANON_INODE_FS_MAGIC, ordinary);
	prepend_name(emitter, climb, spare);
	/* The colon takes the place of the name's slash. */
	emit_op_number(emitter, BPF_ADD, R_HELD, 1);
	emit_store(emitter, climb->start, R_HELD);
	prepend_text(emitter, climb, "anon_inode:");
	emit_goto(emitter, climb->done_label);

	label_here(emitter, numbered);
	prepend_inode(emitter, climb);
	emit_load(emitter, 8, R0, spare);
	emit_jump_number(emitter, BPF_JEQ, R0, SOCKFS_MAGIC, socket);
	prepend_text(emitter, climb, "pipe:[");
	emit_goto(emitter, climb->done_label);
	label_here(emitter, socket);
	prepend_text(emitter, climb, "socket:[");
	emit_goto(emitter, climb->done_label);
	label_here(emitter, ordinary);
}

static void emit_path(struct emitter *emitter, const struct node *call, struct place result)
{
	struct script *script = emitter->script;
	const struct node *source = call->items.items[0];
	size_t size_bytes = call->is.type->size_bytes;
	struct place words = frame_take_scratch(emitter, 32);
	struct place spare = place_plus(words, 24);
	struct place steps = frame_take(emitter, 8);
	struct climb climb = {.dentry = words,
			      .mount = place_plus(words, 8),
			      .start = place_plus(words, 16),
			      .text = frame_take_scratch(emitter, size_bytes + MAX_NAME_BYTES + 1),
			      .room = (int32_t)size_bytes - 1,
			      .done_label = label_new(emitter)};
	int again = label_new(emitter);

	(type_is_scalar(source->is.type) ? generate_scalar : generate_address)(emitter, source);
	emit_store(emitter, spare, R0);
	generate_kernel_field(emitter, "struct path", "dentry");
	emit_store(emitter, climb.dentry, R0);
	load_field(emitter, spare, "struct path", "mnt");
	emit_op_number(
		emitter, BPF_SUB, R0,
		type_field(script, type_record(script, "struct mount"), "mnt", call->at).offset);
	emit_store(emitter, climb.mount, R0);
	emit_store_number(emitter, climb.start, climb.room);
	emit_store_number(emitter, place_plus(climb.text, climb.room), 0);
	name_if_rootless(emitter, &climb, spare);
	emit_op_number(emitter, BPF_MOV, R0, 0);
	label_here(emitter, again);
	emit_store(emitter, steps, R0);
	climb_once(emitter, &climb, spare);
	emit_load(emitter, 8, R0, steps);
	emit_op_number(emitter, BPF_ADD, R0, 1);
	emit_jump_number(emitter, BPF_JLT, R0, MAX_STEPS, again);

	int named = label_new(emitter);

	label_here(emitter, climb.done_label);
	emit_load(emitter, 8, R_HELD, climb.start);
	emit_jump_number(emitter, BPF_JNE, R_HELD, climb.room, named);
	emit_store_number(emitter, place_plus(climb.text, climb.room), '/');
	label_here(emitter, named);
	point_at_start(emitter, &climb);
	emit_op(emitter, BPF_MOV, R3, R1);
	emit_zero(emitter, result, type_slot_bytes(call->is.type));
	emit_pointer(emitter, R1, result);
	emit_op_number(emitter, BPF_MOV, R2, size_bytes);
	emit_helper(emitter, BPF_FUNC_probe_read_kernel_str);
}

const struct builtin path_builtins[] = {
	{.name = "path",
	 .least_arguments = 1,
	 .most_arguments = 2,
	 .check = check_path,
	 .emit = emit_path},
	{0},
};
