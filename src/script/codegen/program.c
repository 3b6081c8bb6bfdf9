/* The outline of a program: its blocks in order, each a predicate and then a body. */
#include "script/codegen/generate.h"

/* A part of a block. What it turns out not to need of its opening is taken back at its end. */
struct section {
	size_t ids_start;
	size_t claim_start;
	size_t claim_end;
};

/*
 * Whoever raises a buffer's count of users to exactly one owns it. That needs no fetching atomics,
 * and holds when a probe is interrupted or preempted by another.
 */
static void claim_scratch(struct emitter *emitter, int busy_label)
{
	struct place index = place_at(R_STACK, STACK_SCRATCH);
	int again = label_new(emitter);
	int claimed = label_new(emitter);

	emit_op_number(emitter, BPF_MOV, R_HELD, 0);
	label_here(emitter, again);
	emit_store(emitter, index, R_HELD);
	emit_map(emitter, R1, MAP_SCRATCH);
	emit_pointer(emitter, R2, index);
	emit_helper(emitter, BPF_FUNC_map_lookup_elem);
	emit_jump_number(emitter, BPF_JEQ, R0, 0, busy_label);
	emit_op(emitter, BPF_MOV, R_SCRATCH, R0);
	emit_op_number(emitter, BPF_MOV, R1, 1);
	emit_atomic(emitter, BPF_ADD, place_at(R_SCRATCH, SCRATCH_USERS), R1);
	emit_load(emitter, 8, R1, place_at(R_SCRATCH, SCRATCH_USERS));
	emit_jump_number(emitter, BPF_JEQ, R1, 1, claimed);
	emit_op_number(emitter, BPF_MOV, R1, -1);
	emit_atomic(emitter, BPF_ADD, place_at(R_SCRATCH, SCRATCH_USERS), R1);
	emit_op_number(emitter, BPF_ADD, R_HELD, 1);
	emit_jump_number(emitter, BPF_JLT, R_HELD, SCRATCH_BUFFERS, again);
	emit_count(emitter, STATE(skipped_runs));
	emit_goto(emitter, busy_label);
	label_here(emitter, claimed);
	emit_zero(emitter, place_at(R_SCRATCH, SCRATCH_PASSES),
		  SCRATCH_FIXED_BYTES - SCRATCH_PASSES);
}

static void release_scratch(struct emitter *emitter)
{
	if (!emitter->needs_scratch)
		return;
	emit_op_number(emitter, BPF_MOV, R1, -1);
	emit_atomic(emitter, BPF_ADD, place_at(R_SCRATCH, SCRATCH_USERS), R1);
}

static struct section section_open(struct emitter *emitter, int next_block)
{
	struct section section = {.ids_start = emitter->code.count};

	emitter->usage =
		(struct usage){.stack_bytes = -STACK_SCRATCH, .scratch_bytes = SCRATCH_FIXED_BYTES};
	generate_reading_of_ids(emitter);
	section.claim_start = emitter->code.count;
	claim_scratch(emitter, next_block);
	section.claim_end = emitter->code.count;
	emitter->needs_ids = emitter->needs_scratch = false;
	return section;
}

static void section_close(struct emitter *emitter, struct section section, bool has_ids)
{
	if (!emitter->needs_ids || has_ids)
		code_drop(emitter, section.ids_start, section.claim_start);
	if (!emitter->needs_scratch)
		code_drop(emitter, section.claim_start, section.claim_end);
	release_scratch(emitter);
}

static void place_variable(struct emitter *emitter, struct variable *variable)
{
	size_t size_bytes = type_slot_bytes(variable->type);
	bool is_hidden = variable->is_set_in_callback || emitter->program->loops_by_callback;

	variable->place = (is_hidden ? frame_take_scratch : frame_take)(emitter, size_bytes);
	emit_zero(emitter, variable->place, size_bytes);
}

/* The scalars come first, so that they get the stack. */
static void place_variables(struct emitter *emitter, bool is_predicate)
{
	for (int are_large = 0; are_large < 2; are_large++)
		vec_for_each(variable, &emitter->block->variables)
			if ((*variable)->type && (*variable)->is_in_predicate == is_predicate &&
			    type_is_scalar((*variable)->type) != are_large)
				place_variable(emitter, *variable);
}

/* Returns whether it read the ids. */
static bool generate_predicate(struct emitter *emitter, const struct node *predicate,
			       int next_block)
{
	struct section section = section_open(emitter, next_block);
	int refused = label_new(emitter);
	int passed = label_new(emitter);

	emitter->at = predicate->at;
	emitter->scope.leave_label = refused;
	place_variables(emitter, true);
	generate_branch(emitter, predicate, false, refused);
	section_close(emitter, section, false);
	emit_goto(emitter, passed);
	label_here(emitter, refused);
	release_scratch(emitter);
	emit_goto(emitter, next_block);
	label_here(emitter, passed);
	return emitter->needs_ids;
}

static void generate_block(struct emitter *emitter, const struct probe_block *block, bool has_ids)
{
	int next_block = label_new(emitter);

	emitter->block = block;
	if (block->predicate)
		has_ids |= generate_predicate(emitter, block->predicate, next_block);
	struct section section = section_open(emitter, next_block);

	emitter->at = block->body->at;
	emitter->scope.leave_label = label_new(emitter);
	place_variables(emitter, false);
	generate_statement(emitter, block->body);
	label_here(emitter, emitter->scope.leave_label);
	section_close(emitter, section, has_ids);
	label_here(emitter, next_block);
}

static void generate_cgroup_check(struct emitter *emitter, int outside)
{
	emit_map(emitter, R1, MAP_CGROUP);
	emit_op_number(emitter, BPF_MOV, R2, 0);
	emit_helper(emitter, BPF_FUNC_current_task_under_cgroup);
	emit_jump_number(emitter, BPF_JNE, R0, 1, outside);
}

/* Jumps on the last call, which has no object. The byte for each lets the reader set the pace. */
static void generate_iteration(struct emitter *emitter, int ended)
{
	emit_load(emitter, 8, R1, place_at(R_CONTEXT, 8));
	emit_jump_number(emitter, BPF_JEQ, R1, 0, ended);
	/* ctx->meta->seq */
	emit_load(emitter, 8, R1, place_at(R_CONTEXT, 0));
	emit_load(emitter, 8, R1, place_at(R1, 0));
	emit_state_pointer(emitter, R2, STATE(zeros));
	emit_op_number(emitter, BPF_MOV, R3, 1);
	emit_helper(emitter, BPF_FUNC_seq_write);
}

void generate_program(struct script *script, struct program *program)
{
	const struct point *point = program->points.items[0];
	struct emitter emitter = {.script = script,
				  .program = program,
				  .point = point,
				  .scope.stack_base = R_STACK,
				  .usage.stack_bytes = -STACK_SCRATCH};
	bool is_live = point->provider->trigger == TRIGGER_KERNEL;
	pid_t pid = point_process(script, point);
	int done = label_new(&emitter);

	emit_op(&emitter, BPF_MOV, R_CONTEXT, R1);
	if (is_live) {
		emit_state_pointer(&emitter, R0, STATE(is_running));
		emit_load(&emitter, 8, R0, place_at(R0, 0));
		emit_jump_number(&emitter, BPF_JEQ, R0, 0, done);
	}
	if (is_live && script->options.cgroup_session && !point->is_foreign)
		generate_cgroup_check(&emitter, done);
	if (pid) {
		generate_reading_of_ids(&emitter);
		emit_op_number(&emitter, BPF_RSH, R0, 32);
		emit_jump_number(&emitter, BPF_JNE, R0, pid, done);
	}
	if (point->provider->trigger == TRIGGER_ITERATOR)
		generate_iteration(&emitter, done);
	if (program->notes_calls_for)
		generate_call_begin(&emitter);
	if (point->is_paired)
		generate_call_end(&emitter, done);
	vec_for_each(block, &point->blocks) {
		check_block(script, program, *block);
		generate_block(&emitter, *block, pid);
	}
	label_here(&emitter, done);
	/* Zero would also hide a tracepoint's event from everyone else who records it with perf. */
	emit_exit(&emitter, point->provider == &tracepoint_provider);
	code_finish(&emitter);
}
