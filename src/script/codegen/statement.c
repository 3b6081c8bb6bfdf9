#include "script/codegen/generate.h"

struct place variable_place(const struct emitter *emitter, const struct variable *variable)
{
	if (variable->place.base == R_SCRATCH)
		return variable->place;
	return place_at(emitter->scope.stack_base, variable->place.offset);
}

void generate_variable_store(struct emitter *emitter, const struct variable *variable)
{
	if (variable->is_fixed && variable->type->is_bool)
		emit_clamp(emitter, R0, 1);
	else if (variable->is_fixed)
		emit_wrap(emitter, variable->type);
	emit_store(emitter, variable_place(emitter, variable), R0);
}

void generate_warning(struct emitter *emitter, struct position at, const char *text)
{
	struct script *script = emitter->script;
	const char *message = text_at(script, at, text);
	size_t *offset =
		dict_ensure(&script->hazards, message, strlen(message), sizeof(*offset))->value;

	if (!*offset)
		*offset = state_reserve(script, sizeof(uint64_t));
	emit_count(emitter, *offset);
}

static bool mentions(const struct node *node, const struct variable *variable)
{
	if (!node)
		return false;
	vec_for_each(item, &node->items)
		if (mentions(*item, variable))
			return true;
	return node->is.variable == variable || mentions(node->left, variable) ||
	       mentions(node->right, variable) || mentions(node->third, variable);
}

static void warn_if_cut(struct script *script, const struct node *value,
			const struct variable *variable)
{
	uint64_t number = value->is.value;

	if (variable->is_fixed && value->is.is_constant && value->is.type->literal_bytes &&
	    type_wrap(variable->type, number) != number)
		script_warn_at(script, value->at, "%ld does not fit in %s, which is %s", number,
			       variable->name, type_name(script, variable->type));
}

static void generate_assignment(struct emitter *emitter, const struct node *node)
{
	const struct variable *variable = node->left->is.variable;
	const struct type *type = variable->type;
	struct place place = variable_place(emitter, variable);

	if (!type)
		return;
	if (!node->right) {
		emit_zero(emitter, place, type_slot_bytes(type));
	} else if (type_is_scalar(type)) {
		warn_if_cut(emitter->script, node->right, variable);
		generate_scalar(emitter, node->right);
		generate_variable_store(emitter, variable);
	} else if (mentions(node->right, variable)) {
		struct place fresh = frame_take(emitter, type_slot_bytes(type));

		generate_into(emitter, node->right, fresh, type);
		emit_copy(emitter, place, fresh, type_slot_bytes(type));
	} else {
		generate_into(emitter, node->right, place, type);
	}
}

static void generate_outcome(struct emitter *emitter, const struct node *node, struct place to,
			     const struct type *type)
{
	/* A branch of a value has none itself only if it jumps away. */
	if (!type || !node || node->is.type == &type_void)
		generate_statement(emitter, node);
	else if (type_is_scalar(type))
		generate_scalar(emitter, node);
	else
		generate_into(emitter, node, to, type);
}

void generate_flow(struct emitter *emitter, const struct node *node, struct place to,
		   const struct type *type)
{
	if (node->kind == NODE_SEQUENCE) {
		vec_for_each(item, &node->items)
			generate_statement(emitter, *item);
		generate_outcome(emitter, node->right, to, type);
		return;
	}
	if (is_known(node->left)) {
		generate_outcome(emitter,
				 is_known_to_be(node->left, true) ? node->right : node->third, to,
				 type);
		return;
	}
	int otherwise = label_new(emitter);
	int done = label_new(emitter);

	generate_branch(emitter, node->left, false, otherwise);
	generate_outcome(emitter, node->right, to, type);
	emit_goto(emitter, done);
	label_here(emitter, otherwise);
	generate_outcome(emitter, node->third, to, type);
	label_here(emitter, done);
}

static void skip_other_epochs(struct emitter *emitter, const struct script_map *map)
{
	generate_epoch(emitter, map);
	emit_load(emitter, 8, R1, place_at(R2, map->epoch_offset));
	emit_jump(emitter, BPF_JNE, R0, R1, emitter->scope.continue_label);
}

/* All of a block's loops share one allowance, so nesting them cannot stall the CPU. */
static void count_pass(struct emitter *emitter)
{
	struct place passes = place_at(R_SCRATCH, SCRATCH_PASSES);
	int allowed = label_new(emitter);

	emit_load(emitter, 8, R0, passes);
	emit_op_number(emitter, BPF_ADD, R0, 1);
	emit_store(emitter, passes, R0);
	emit_jump_number(emitter, BPF_JLE, R0, MAX_LOOP_PASSES, allowed);
	emit_count(emitter, STATE(cut_loops));
	emit_goto(emitter, emitter->scope.leave_label);
	label_here(emitter, allowed);
}

/* The callback works in its caller's stack and scratch buffer. */
struct code_scope callback_begin(struct emitter *emitter, const struct script_map *map)
{
	struct code_scope outer = emitter->scope;
	int entry = label_new(emitter);

	if (map && !kernel_has_helper(BPF_FUNC_for_each_map_elem))
		fail(emitter->script, emitter->at,
		     "len() and for over a map are not supported before Linux 5.13");
	frame_take_scratch(emitter, 0);
	emit_store(emitter, place_at(outer.stack_base, STACK_CONTEXT), R_CONTEXT);
	emit_store(emitter, place_at(outer.stack_base, STACK_SCRATCH), R_SCRATCH);
	if (map)
		emit_map(emitter, R1, map->index);
	else
		emit_op_number(emitter, BPF_MOV, R1, MAX_LOOP_PASSES + 1);
	emit_function_pointer(emitter, R2, entry);
	emit_op(emitter, BPF_MOV, R3, outer.stack_base);
	emit_op_number(emitter, BPF_MOV, R4, 0);
	emit_helper(emitter, map ? BPF_FUNC_for_each_map_elem : BPF_FUNC_loop);

	emitter->scope =
		(struct code_scope){.function = ++emitter->functions, .stack_base = R_OUTER_STACK};
	emitter->scope.leave_label = label_new(emitter);
	emitter->scope.break_label = label_new(emitter);
	emitter->scope.continue_label = label_new(emitter);
	label_here(emitter, entry);
	emit_op(emitter, BPF_MOV, R_OUTER_STACK, map ? R4 : R2);
	emit_load(emitter, 8, R_CONTEXT, place_at(R_OUTER_STACK, STACK_CONTEXT));
	emit_load(emitter, 8, R_SCRATCH, place_at(R_OUTER_STACK, STACK_SCRATCH));
	if (!map)
		count_pass(emitter);
	else if (map->has_epoch)
		skip_other_epochs(emitter, map);
	return outer;
}

void callback_end(struct emitter *emitter, struct code_scope outer)
{
	label_here(emitter, emitter->scope.continue_label);
	emit_exit(emitter, 0);
	label_here(emitter, emitter->scope.leave_label);
	emit_store_number(emitter, place_at(R_SCRATCH, SCRATCH_IS_LEAVING), true);
	label_here(emitter, emitter->scope.break_label);
	emit_exit(emitter, 1);
	emitter->scope = outer;
}

static void leave_if_callback_did(struct emitter *emitter)
{
	emit_load(emitter, 8, R0, place_at(R_SCRATCH, SCRATCH_IS_LEAVING));
	emit_jump_number(emitter, BPF_JNE, R0, 0, emitter->scope.leave_label);
}

static void generate_pass(struct emitter *emitter, const struct node *loop)
{
	int next_pass = emitter->scope.continue_label;

	emitter->scope.continue_label = label_new(emitter);
	generate_branch(emitter, loop->left, false, emitter->scope.break_label);
	generate_statement(emitter, loop->right);
	label_here(emitter, emitter->scope.continue_label);
	generate_statement(emitter, loop->third);
	emit_goto(emitter, next_pass);
	emitter->scope.continue_label = next_pass;
}

static void generate_while(struct emitter *emitter, const struct node *node)
{
	struct code_scope outer = emitter->scope;

	if (emitter->program->loops_by_callback) {
		callback_begin(emitter, NULL);
		generate_pass(emitter, node);
		callback_end(emitter, outer);
		leave_if_callback_did(emitter);
		return;
	}
	emitter->scope.break_label = label_new(emitter);
	emitter->scope.continue_label = label_new(emitter);
	label_here(emitter, emitter->scope.continue_label);
	generate_pass(emitter, node);
	label_here(emitter, emitter->scope.break_label);
	emitter->scope = outer;
}

static void generate_for(struct emitter *emitter, const struct node *node)
{
	const struct script_map *map = node->third->is.map;
	struct code_scope outer = callback_begin(emitter, map);
	struct place pair = variable_place(emitter, node->left->is.variable);
	struct place value = place_plus(pair, type_slot_bytes(map->key));

	vec_for_each(variable, &emitter->block->variables)
		if ((*variable)->loop == node && (*variable)->type &&
		    *variable != node->left->is.variable)
			emit_zero(emitter, variable_place(emitter, *variable),
				  type_slot_bytes((*variable)->type));
	emit_copy(emitter, pair, place_at(R2, 0), type_slot_bytes(map->key));
	if (map->aggregation) {
		emit_op(emitter, BPF_MOV, R0, R3);
		generate_map_scalar(emitter, map);
		emit_store(emitter, value, R0);
	} else {
		emit_copy(emitter, value, place_at(R3, 0), map->value_bytes);
	}
	generate_statement(emitter, node->right);
	callback_end(emitter, outer);
	leave_if_callback_did(emitter);
}

static void generate_jump(struct emitter *emitter, const struct node *node)
{
	const struct code_scope *scope = &emitter->scope;

	if (node->left)
		generate_scalar(emitter, node->left);
	if (node->left && emitter->point->provider->trigger != TRIGGER_KERNEL) {
		emit_state_pointer(emitter, R1, STATE(returned));
		emit_store(emitter, place_at(R1, 0), R0);
	}
	emit_goto(emitter, is_same(node->name, "break")	   ? scope->break_label
			   : is_same(node->name, "return") ? scope->leave_label
							   : scope->continue_label);
}

static void generate_effect(struct emitter *emitter, const struct node *node)
{
	if (is_known(node))
		return;
	if (node->kind == NODE_UPDATE)
		generate_update(emitter, node, false);
	else if (node->is.type->kind == TYPE_VOID)
		node->is.builtin->emit(emitter, node, (struct place){0});
	else
		generate_place(emitter, node);
}

void generate_statement(struct emitter *emitter, const struct node *node)
{
	struct usage usage = emitter->usage;

	if (!node)
		return;
	emitter->at = node->at;
	switch (node->kind) {
	case NODE_SEQUENCE:
	case NODE_IF:
		generate_flow(emitter, node, (struct place){0}, NULL);
		break;
	case NODE_ASSIGN:
	case NODE_LET:
		(node->left->kind == NODE_MAP ? generate_map_assignment
					      : generate_assignment)(emitter, node);
		break;
	case NODE_WHILE:
		generate_while(emitter, node);
		break;
	case NODE_UNROLL:
		for (uint64_t i = 0; i < node->left->is.value; i++) {
			/* The label makes even an empty body count towards the limit on size. */
			label_here(emitter, label_new(emitter));
			generate_statement(emitter, node->right);
		}
		break;
	case NODE_FOR:
		generate_for(emitter, node);
		break;
	case NODE_JUMP:
		generate_jump(emitter, node);
		break;
	default:
		generate_effect(emitter, node);
	}
	emitter->usage = usage;
}
