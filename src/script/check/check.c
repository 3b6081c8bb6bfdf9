/* Goes over the blocks until the types of their variables and of the maps have settled. */
#include "script/check/check.h"

enum { MAX_PASSES = 64 };

/* What a statement that was passed over assigns to is still assigned to. */
static void note_targets(struct script *script, const struct node *node)
{
	if (!node)
		return;
	if ((node->kind == NODE_ASSIGN || node->kind == NODE_UPDATE) &&
	    node->left->kind == NODE_MAP)
		script_map_named(script, node->left->name, node->left->at)->is_assigned = true;
	note_targets(script, node->left);
	note_targets(script, node->right);
	note_targets(script, node->third);
	vec_for_each(item, &node->items)
		note_targets(script, *item);
}

static void check_once(struct checker *checker, struct probe_block *block)
{
	struct node predicate = {.kind = NODE_IF, .left = block->predicate};

	checker->has_changed_variable = checker->has_waited = false;
	checker->awaited = NULL;
	checker->is_in_predicate = true;
	checker->visible.count = 0;
	check_statement(checker, block->predicate ? &predicate : NULL);
	checker->is_in_predicate = false;
	checker->visible.count = 0;
	check_statement(checker, block->body);
	/* A variable that only ever depends on itself holds integers. */
	if (checker->awaited && !checker->has_changed_variable && !checker->has_waited) {
		checker->awaited->type = type_of_literal(0, false);
		checker->has_changed_variable = true;
	}
}

static void check_in(struct checker *checker, struct program *program, struct probe_block *block)
{
	int earlier_mistakes = checker->mistakes;

	checker->program = program;
	checker->point = program->points.items[0];
	checker->block = block;
	checker->script->checks++;
	block->variables.count = 0;
	checker->has_changed_variable = true;
	for (int pass = 0; checker->has_changed_variable; pass++) {
		if (pass == MAX_PASSES)
			fail(checker->script, block->body->at, "the variables' types never settle");
		checker->mistakes = earlier_mistakes;
		check_once(checker, block);
	}
}

static _Noreturn void fail_unsettled(struct script *script)
{
	fail(script, (struct position){0}, "the maps' types never settle");
}

void check_block(struct script *script, struct program *program, struct probe_block *block)
{
	struct checker checker = {.script = script};

	check_in(&checker, program, block);
	if (checker.mistakes)
		fail_with(script, (struct position){0}, &checker.mistake);
	if (checker.has_changed_map)
		fail_unsettled(script);
}

/* A map that only ever depends on itself, as in "@n = @n + 1", holds integers. */
static bool guess_map_type(struct script *script)
{
	vec_for_each(map, &script->maps) {
		if ((*map)->is_assigned && !(*map)->value) {
			(*map)->value = &type_literal;
			return true;
		}
	}
	vec_for_each(map, &script->maps) {
		if ((*map)->is_assigned && !(*map)->key) {
			(*map)->key = &type_void;
			return true;
		}
	}
	return false;
}

void check_script(struct script *script)
{
	vec_for_each(block, &script->blocks) {
		note_targets(script, (*block)->predicate);
		note_targets(script, (*block)->body);
	}
	vec_for_each(map, &script->maps)
		if (!(*map)->is_assigned)
			script_warn_at(script, (*map)->at, "%s is declared but never assigned to",
				       (*map)->name);
	for (size_t pass = 0; pass < MAX_PASSES + 2 * script->maps.count; pass++) {
		struct checker checker = {.script = script};

		vec_for_each(program, &script->programs)
			vec_for_each(block, &(*program)->points.items[0]->blocks)
				check_in(&checker, *program, *block);
		if (checker.has_changed_map)
			continue;
		if (checker.mistakes)
			fail_with(script, (struct position){0}, &checker.mistake);
		if (guess_map_type(script))
			continue;
		stacks_plan(script);
		vec_for_each(map, &script->maps)
			map_plan(script, *map);
		return;
	}
	fail_unsettled(script);
}

uint64_t check_alone(struct script *script, struct node *node)
{
	return check_constant(&(struct checker){.script = script}, node);
}
