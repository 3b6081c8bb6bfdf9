/* A block's variables. Each one's type grows to hold all that is assigned to it. */
#include "script/check/check.h"

enum { MAX_VARIABLES = 4000 };

static struct variable *find_variable(struct checker *checker, const struct node *node)
{
	for (size_t i = checker->visible.count; i--;) {
		struct variable *variable = checker->visible.items[i];

		if (variable->expansion == node->expansion && is_same(variable->name, node->name))
			return variable;
	}
	return NULL;
}

const struct type *check_variable(struct checker *checker, struct node *node)
{
	struct near_miss miss = {.wanted = node->name};
	struct variable *found = node->is.variable = find_variable(checker, node);

	if (found && found->type)
		return found->type;
	if (found) {
		found->is_awaited = true;
		checker->awaited = checker->awaited ? checker->awaited : found;
	}
	vec_for_each(variable, &checker->visible)
		if ((*variable)->expansion == node->expansion)
			near_miss_offer(&miss, (*variable)->name);
	fail_near(checker->script, node->at, "nothing has been assigned to", &miss);
}

static void widen(struct checker *checker, struct node *target, const struct type *type)
{
	struct script *script = checker->script;
	struct variable *variable = target->is.variable;
	const struct type *joined = variable->type ? type_join(script, variable->type, type) : type;

	if (!joined)
		fail(script, target->at, "%s holds %s, so it cannot be given %s", target->name,
		     type_name(script, variable->type), type_name(script, type));
	if (variable->is_fixed && type_is_scalar(joined))
		joined = variable->type;
	checker->has_changed_variable |=
		(variable->type || variable->is_awaited) && joined != variable->type;
	variable->is_set_in_callback |= variable->loop != checker->map_loop;
	target->is.type = variable->type = joined;
}

void variable_declare(struct checker *checker, struct node *node, const struct type *type)
{
	struct script *script = checker->script;

	if (node->declared_for != script->checks) {
		node->declared_for = script->checks;
		node->declared = script_alloc(script, sizeof(*node->declared));
		*node->declared = (struct variable){.name = node->name,
						    .expansion = node->expansion,
						    .loop = checker->map_loop,
						    .is_in_predicate = checker->is_in_predicate};
		list_push(script, &checker->block->variables, node->declared);
	}
	if (checker->block->variables.count > MAX_VARIABLES)
		fail(script, node->at, "a block may have at most %d variables", MAX_VARIABLES);
	node->is.variable = node->declared;
	node->declared->is_out_of_scope = node->declared->is_fixed = false;
	list_push(script, &checker->visible, node->declared);
	if (type)
		widen(checker, node, type);
}

static _Noreturn void fail_target(struct checker *checker, const struct node *node)
{
	fail(checker->script, node->at, "only a $variable or a @map can be assigned to");
}

void variable_assign(struct checker *checker, struct node *target, const struct type *type)
{
	if (target->kind != NODE_VARIABLE)
		fail_target(checker, target);
	struct variable *variable = target->is.variable = find_variable(checker, target);

	/* Older scripts use a variable after its braces, and newer ones reuse its name there. */
	if (!variable || (variable->is_out_of_scope && variable->type &&
			  !type_join(checker->script, variable->type, type)))
		variable_declare(checker, target, type);
	else
		widen(checker, target, type);
}

const struct type *check_update(struct checker *checker, struct node *node)
{
	if (node->left->kind == NODE_MAP)
		return check_map_update(checker, node);
	if (node->left->kind != NODE_VARIABLE)
		fail_target(checker, node->left);
	const struct type *old = check_scalar(checker, node->left);

	widen(checker, node->left, check_arithmetic(checker, node, old));
	return node->left->is.type;
}

void check_let(struct checker *checker, struct node *node)
{
	struct script *script = checker->script;
	const struct type *type = node->right ? check_value(checker, node->right) : NULL;
	const struct type *written = node->third ? check_type_of(checker, node->third) : NULL;

	if (written == &type_void || (written && written->is_float))
		fail(script, node->left->at, "a variable cannot be %s", written->name);
	if (written && written->kind == TYPE_STRING && !written->size_bytes)
		written = type_string(script, 1);
	variable_declare(checker, node->left,
			 written ? type_complete(script, written, node->at) : NULL);
	node->left->is.variable->is_fixed = written && !written->literal_bytes;
	if (type)
		widen(checker, node->left, type);
}
