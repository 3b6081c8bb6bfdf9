/* Statements, and the two that can also be values: a block and an if. */
#include "script/check/check.h"

enum { MAX_UNROLL = 100, MAX_MISTAKES = 100 };

static void check_loop_body(struct checker *checker, struct node *body)
{
	checker->loop_depth++;
	check_statement(checker, body);
	checker->loop_depth--;
}

static void check_for(struct checker *checker, struct node *node)
{
	struct script *script = checker->script;
	struct script_map *map = check_whole_map(checker, node->third);
	const struct type *value = check_map_read(checker, node->third);
	struct type *pair = type_new(script, (struct type){.kind = TYPE_TUPLE});
	const struct node *outer = checker->map_loop;
	size_t visible = checker->visible.count;

	if (check_map_key(checker, node->third)->kind == TYPE_VOID)
		fail(script, node->third->at, "%s has no keys to loop over", map->name);
	map->is_walked = true;
	type_add_to_tuple(script, pair, map->key);
	type_add_to_tuple(script, pair, value);
	checker->map_loop = node;
	variable_declare(checker, node->left, pair);
	check_loop_body(checker, node->right);
	checker->map_loop = outer;
	checker->visible.count = visible;
}

/* Whether the statement after this one can never run. */
static bool leaves(const struct node *node)
{
	if (node->kind != NODE_SEQUENCE)
		return node->kind == NODE_JUMP || is_call_of(node, "exit");
	return node->right ? leaves(node->right)
			   : node->items.count && leaves(*vec_last(&node->items));
}

/* Warns of the statement if the one before it always leaves. */
static void warn_if_unreached(struct script *script, const struct node *before,
			      const struct node *node)
{
	if (before && node && before->kind != NODE_SEQUENCE && leaves(before))
		script_warn_at(script, node->at, "this statement never runs");
}

static void check_items(struct checker *checker, const struct node *sequence)
{
	const struct node *before = NULL;

	vec_for_each(item, &sequence->items) {
		warn_if_unreached(checker->script, before, *item);
		check_statement(checker, *item);
		before = *item;
	}
	warn_if_unreached(checker->script, before, sequence->right);
}

/* What let declared is gone. The other variables stay, for older scripts. */
static void close_scope(struct checker *checker, const struct node *sequence, size_t visible)
{
	size_t kept = visible;

	for (size_t i = visible; i < checker->visible.count; i++) {
		struct variable *variable = checker->visible.items[i];
		bool is_local = false;

		vec_for_each(item, &sequence->items)
			is_local |=
				(*item)->kind == NODE_LET && (*item)->left->declared == variable;
		variable->is_out_of_scope = true;
		if (!is_local)
			checker->visible.items[kept++] = variable;
	}
	checker->visible.count = kept;
}

static void check_sequence(struct checker *checker, struct node *node)
{
	size_t visible = checker->visible.count;

	check_items(checker, node);
	check_statement(checker, node->right);
	close_scope(checker, node, visible);
}

/* A statement such as static_assert(), or an if that chooses only such ones. */
static bool does_nothing(const struct node *node)
{
	if (!node)
		return true;
	if (node->kind == NODE_IF && is_known(node->left))
		return does_nothing(is_known_to_be(node->left, true) ? node->right : node->third);
	if (node->kind != NODE_SEQUENCE)
		return node->kind == NODE_CALL && is_known(node);
	vec_for_each(item, &node->items)
		if (!does_nothing(*item))
			return false;
	return does_nothing(node->right);
}

const struct type *check_sequence_value(struct checker *checker, struct node *node)
{
	size_t visible = checker->visible.count;
	bool has_effects = false;

	if (!checker->block)
		fail(checker->script, node->at, "this must be a constant");
	check_items(checker, node);
	const struct type *type = node->right ? check_any(checker, node->right) : &type_void;

	close_scope(checker, node, visible);
	vec_for_each(item, &node->items)
		has_effects |= !does_nothing(*item);
	return node->right && !has_effects ? annotate_same(node, node->right) : type;
}

static bool is_comptime(const struct node *choice)
{
	return is_call_of(choice->left, "comptime");
}

/* Returns NULL for the branch that comptime rules out, which need not make sense. */
static const struct type *check_branch(struct checker *checker, struct node *choice, bool truth,
				       bool needs_value)
{
	struct node *branch = truth ? choice->right : choice->third;
	bool is_ruled_out = is_known_to_be(choice->left, !truth);
	bool was_dead = checker->is_dead;
	const struct type *type = &type_void;

	if (is_ruled_out && is_comptime(choice))
		return NULL;
	checker->is_dead |= is_ruled_out;
	if (branch && needs_value)
		type = type_complete(checker->script, check_any(checker, branch), choice->at);
	else
		check_statement(checker, branch);
	checker->is_dead = was_dead;
	return type == &type_void && branch && leaves(branch) ? NULL : type;
}

const struct type *check_if_value(struct checker *checker, struct node *node)
{
	struct script *script = checker->script;

	check_value(checker, node->left);
	const struct type *first = check_branch(checker, node, true, true);
	const struct type *second = check_branch(checker, node, false, true);
	const struct type *type = first && second ? type_join(script, first, second)
				  : first	  ? first
				  : second	  ? second
						  : &type_void;
	const struct node *chosen = is_known_to_be(node->left, true) ? node->right : node->third;

	if (!type && !node->third)
		fail(script, node->at, "an if that gives a value needs an else");
	if (!type)
		fail(script, node->at, "one side of this choice is %s and the other is %s",
		     type_name(script, first), type_name(script, second));
	if (first && second && type->kind == TYPE_INTEGER && !first->literal_bytes &&
	    !second->literal_bytes && !first->is_difference && !second->is_difference &&
	    !operation_is_signed(NULL, first, second) && first != second)
		type = TYPE_UINT64;
	if (is_known(node->left) && chosen)
		annotate_same(node, chosen);
	return type;
}

static bool ends_in_aggregation(const struct node *node)
{
	if (node->kind == NODE_SEQUENCE)
		return node->right && ends_in_aggregation(node->right);
	return aggregation_called(node);
}

/* An aggregation is no value, so "@m = { a; sum(b) }" becomes "{ a; @m = sum(b) }". */
static void move_assignment_into_block(struct script *script, struct node *node)
{
	struct node *assignment = script_alloc(script, sizeof(*assignment));

	*assignment = *node;
	*node = *assignment->right;
	assignment->right = node->right;
	node->right = assignment;
}

static void check_strictly(struct checker *checker, struct node *node)
{
	if (node->kind == NODE_ASSIGN && node->left->kind == NODE_MAP &&
	    node->right->kind == NODE_SEQUENCE && ends_in_aggregation(node->right))
		move_assignment_into_block(checker->script, node);
	switch (node->kind) {
	case NODE_SEQUENCE:
		check_sequence(checker, node);
		break;
	case NODE_ASSIGN:
		if (node->left->kind == NODE_MAP)
			check_map_assignment(checker, node);
		else
			variable_assign(checker, node->left, check_value(checker, node->right));
		break;
	case NODE_LET:
		check_let(checker, node);
		break;
	case NODE_IF:
		check_value(checker, node->left);
		check_branch(checker, node, true, false);
		check_branch(checker, node, false, false);
		break;
	case NODE_WHILE:
		checker->program->has_while = true;
		check_value(checker, node->left);
		check_loop_body(checker, node->right);
		check_statement(checker, node->third);
		break;
	case NODE_UNROLL:
		if (check_constant(checker, node->left) - 1 >= MAX_UNROLL)
			fail(checker->script, node->left->at, "unroll takes 1 to %d", MAX_UNROLL);
		check_statement(checker, node->right);
		break;
	case NODE_FOR:
		check_for(checker, node);
		break;
	case NODE_JUMP:
		if (!checker->loop_depth && !is_same(node->name, "return"))
			fail(checker->script, node->at, "%s must be inside a loop", node->name);
		if (node->left)
			check_scalar(checker, node->left);
		break;
	default:
		check_any(checker, node);
	}
}

struct attempt {
	struct checker *checker;
	struct node *node;
};

static void attempt_statement(struct script *script, void *argument)
{
	struct attempt *attempt = argument;

	check_strictly(attempt->checker, attempt->node);
}

void check_statement(struct checker *checker, struct node *node)
{
	const struct node *map_loop = checker->map_loop;
	int loop_depth = checker->loop_depth;
	bool is_dead = checker->is_dead;

	if (!node || script_try(checker->script, attempt_statement,
				&(struct attempt){.checker = checker, .node = node}))
		return;
	checker->map_loop = map_loop;
	checker->loop_depth = loop_depth;
	checker->is_dead = is_dead;
	if (script_is_too_large(checker->script))
		fail_with(checker->script, (struct position){0}, &checker->script->error);
	if (!checker->has_waited && !checker->awaited && !checker->mistakes++)
		checker->mistake = checker->script->error;
	if (checker->mistakes > MAX_MISTAKES)
		fail_with(checker->script, (struct position){0}, &checker->mistake);
	/* The branches may hold the assignment that the condition waits for. */
	if ((node->kind == NODE_IF && !is_comptime(node)) || node->kind == NODE_WHILE) {
		check_loop_body(checker, node->right);
		check_statement(checker, node->third);
	}
}
