/*
 * The language's own macros. A use becomes a copy of the body, in which each parameter stands for
 * its argument. The body sees no other variable or map of its caller's.
 */
#include "script/check/check.h"
#include "script/parse/parser.h"

#define BUILTIN_PREFIX "__builtin_"

enum { MAX_OVERLOADS = 64 };

struct macro {
	const char *name;
	struct tokens parameters; /* each a $variable, a @map or a word */
	struct node *body;
};

/* The macros of one name. The first that fits is used. */
struct overloads {
	struct macro *items;
	size_t count;
	size_t capacity;
};

/* One use of a macro. Its arguments are expanded where the body uses them, as the caller's. */
struct expansion {
	const struct macro *macro;
	struct node *const *arguments;
	const struct expansion *caller;
	unsigned id;
};

struct expander {
	struct script *script;
	struct probe_block *block;
	unsigned expansions;
	int under_way; /* inside a macro the nodes are shared, so they are copied */
	int depth;
};

static struct overloads *find_overloads(const struct script *script, const char *name)
{
	const struct dict_entry *entry = dict_find(&script->macros, name, strlen(name));

	return entry ? entry->value : NULL;
}

void macros_announce(struct script *script, struct tokens tokens)
{
	vec_for_each(token, &tokens)
		if (token_is(token, "macro") && token[1].kind == TOKEN_WORD)
			dict_ensure(&script->macros, token[1].text, strlen(token[1].text),
				    sizeof(struct overloads));
}

static int find_parameter(const struct tokens *parameters, const char *name)
{
	for (size_t i = 0; i < parameters->count; i++)
		if (is_same(parameters->items[i].text, name))
			return (int)i;
	return -1;
}

bool is_macro_name(const struct script *script, const char *word)
{
	return find_overloads(script, word);
}

bool is_macro_parameter(const struct script_parser *parser, const struct token *token)
{
	return token->kind == TOKEN_WORD && find_parameter(&parser->parameters, token->text) >= 0;
}

static void parse_parameters(struct script_parser *parser)
{
	while (!parser_accept(parser, ")")) {
		const struct token *name = parser->next;

		if (name->kind != TOKEN_WORD && name->kind != TOKEN_VARIABLE &&
		    name->kind != TOKEN_MAP)
			parser_fail(parser, "a parameter such as x, $x or @x");
		if (find_parameter(&parser->parameters, name->text) >= 0)
			fail(parser->script, name->at, "this macro has two parameters %s",
			     name->text);
		if (parser->parameters.count == MAX_PARAMETERS)
			fail(parser->script, name->at, "a macro may have at most %d parameters",
			     MAX_PARAMETERS);
		list_push(parser->script, &parser->parameters, *parser->next++);
		if (!token_is(parser->next, ")"))
			parser_expect(parser, ",");
	}
}

/* Whether the earlier macro fits every use that the later one does. */
static bool hides(const struct macro *earlier, const struct macro *later)
{
	if (earlier->parameters.count != later->parameters.count)
		return false;
	for (size_t i = 0; i < earlier->parameters.count; i++) {
		enum token_kind kind = earlier->parameters.items[i].kind;

		if (kind != TOKEN_WORD && kind != later->parameters.items[i].kind)
			return false;
	}
	return true;
}

void parse_macro(struct script_parser *parser)
{
	const struct token *name = parser_take(parser, TOKEN_WORD, "the macro's name");
	struct overloads *overloads = find_overloads(parser->script, name->text);

	if (parser_accept(parser, "("))
		parse_parameters(parser);
	struct macro macro = {.name = name->text, .parameters = parser->parameters};

	macro.body = parse_sequence(parser);
	parser->parameters = (struct tokens){0};
	vec_for_each(earlier, overloads)
		if (hides(earlier, &macro))
			fail(parser->script, name->at,
			     "an earlier macro %s already takes these arguments", name->text);
	if (overloads->count == MAX_OVERLOADS)
		fail(parser->script, name->at, "at most %d macros may share a name", MAX_OVERLOADS);
	list_push(parser->script, overloads, macro);
}

static bool can_be_parameter(const struct node *node)
{
	return node->kind == NODE_WORD || node->kind == NODE_VARIABLE || node->kind == NODE_MAP;
}

/* The argument that a name stands for, or NULL. */
static struct node *argument_for(const struct node *node, const struct expansion *expansion)
{
	int index = expansion && can_be_parameter(node)
			    ? find_parameter(&expansion->macro->parameters, node->name)
			    : -1;

	return index < 0 ? NULL : expansion->arguments[index];
}

/* Follows a word back through the macros that have passed it on. */
static const struct node *origin_of(const struct node *node, const struct expansion *expansion)
{
	for (; expansion && node->kind == NODE_WORD && argument_for(node, expansion);
	     expansion = expansion->caller)
		node = argument_for(node, expansion);
	return node;
}

/* The first parameter that cannot take its argument, or NULL. */
static const struct token *find_misfit(const struct macro *macro, const struct node *use,
				       const struct expansion *expansion)
{
	for (size_t i = 0; i < use->items.count; i++) {
		const struct token *parameter = &macro->parameters.items[i];
		const struct node *argument = origin_of(use->items.items[i], expansion);

		if ((parameter->kind == TOKEN_VARIABLE && argument->kind != NODE_VARIABLE) ||
		    (parameter->kind == TOKEN_MAP && !is_whole_map(argument)))
			return parameter;
	}
	return NULL;
}

/* Returns NULL if the node is no use of a macro. */
static const struct macro *choose_macro(struct script *script, const struct node *use,
					const struct expansion *expansion)
{
	const struct overloads *overloads = use->kind == NODE_WORD || use->kind == NODE_CALL
						    ? find_overloads(script, use->name)
						    : NULL;
	const struct token *misfit = NULL;

	if (!overloads || !overloads->count)
		return NULL;
	vec_for_each(macro, overloads) {
		if (macro->parameters.count != use->items.count)
			continue;
		misfit = find_misfit(macro, use, expansion);
		if (!misfit)
			return macro;
	}
	if (builtin_find(use->name, true, NULL))
		return NULL;
	if (misfit)
		fail(script, use->at, "%s() needs a %s for %s", use->name,
		     misfit->kind == TOKEN_MAP ? "whole map" : "variable", misfit->text);
	size_t wanted = overloads->items->parameters.count;

	fail(script, use->at, "%s() takes %zu argument%s, not %zu", use->name, wanted,
	     wanted == 1 ? "" : "s", use->items.count);
}

static struct node *expand(struct expander *expander, struct node *node,
			   const struct expansion *expansion);

static struct node *expand_use(struct expander *expander, const struct macro *macro,
			       const struct node *use, const struct expansion *caller)
{
	struct expansion expansion = {.macro = macro,
				      .arguments = use->items.items,
				      .caller = caller,
				      .id = ++expander->expansions};

	for (; caller; caller = caller->caller)
		if (caller->macro == macro)
			fail(expander->script, use->at, "the macro %s uses itself", macro->name);
	expander->under_way++;
	struct node *body = expand(expander, macro->body, &expansion);

	expander->under_way--;
	return body;
}

/* Gives a variable or a map the name that it has outside the macros, or makes it their own. */
static void bind_name(struct script *script, struct node *node, const struct expansion *expansion)
{
	const struct node *named = node;

	for (; expansion && argument_for(named, expansion); expansion = expansion->caller)
		named = argument_for(named, expansion);
	if (expansion && node->kind == NODE_MAP)
		fail(script, named->at, "the macro %s can use %s only as a parameter",
		     expansion->macro->name, named->name);
	node->name = named->name;
	node->expansion = expansion ? expansion->id : 0;
}

static void note_word(struct probe_block *block, struct node *word)
{
	if (starts_with(word->name, BUILTIN_PREFIX))
		word->name += strlen(BUILTIN_PREFIX);
	block->uses_arguments |= starts_with(word->name, "arg");
	block->uses_fields |= is_same(word->name, "args");
	block->uses_probe_name |= word_index("probe func", word->name) >= 0;
	block->uses_own_address |= is_same(word->name, "uaddr");
}

static struct node *copy_node(struct script *script, const struct node *node)
{
	struct node *copy = script_keep(script, mem_copy(node, sizeof(*node)));

	copy->items.capacity = node->items.count;
	if (node->items.count)
		copy->items.items = script_keep(
			script, mem_copy(node->items.items, node->items.count * sizeof(void *)));
	return copy;
}

static struct node *expand_parts(struct expander *expander, struct node *node,
				 const struct expansion *expansion)
{
	if (expander->under_way)
		node = copy_node(expander->script, node);
	if (node->kind == NODE_VARIABLE || node->kind == NODE_MAP)
		bind_name(expander->script, node, expansion);
	if (node->kind == NODE_WORD || node->kind == NODE_CALL)
		note_word(expander->block, node);
	for (size_t i = 0; i < node->items.count; i++) {
		struct node **item = &node->items.items[i];
		bool is_field = (i == 1 && is_call_of(node, "offsetof")) ||
				(i == 2 && is_call_of(node, "container_of"));

		if (!is_field || argument_for(*item, expansion))
			*item = expand(expander, *item, expansion);
	}
	node->left = expand(expander, node->left, expansion);
	node->right = expand(expander, node->right, expansion);
	node->third = expand(expander, node->third, expansion);
	/* Bare, a value can be a constant, an aggregation, or the key tid. A map would be whole. */
	if (node->kind == NODE_SEQUENCE && !node->items.count && node->right &&
	    !is_whole_map(node->right))
		return node->right;
	return node;
}

static struct node *expand(struct expander *expander, struct node *node,
			   const struct expansion *expansion)
{
	if (!node)
		return NULL;
	if (expander->depth++ > MAX_NESTING)
		fail(expander->script, node->at, "with its macros, this nests more than %d deep",
		     MAX_NESTING);
	struct node *argument =
		expansion && node->kind == NODE_WORD ? argument_for(node, expansion) : NULL;
	const struct macro *macro =
		argument ? NULL : choose_macro(expander->script, node, expansion);

	if (argument)
		node = expand(expander, argument, expansion->caller);
	else if (macro)
		node = expand_use(expander, macro, node, expansion);
	else
		node = expand_parts(expander, node, expansion);
	expander->depth--;
	return node;
}

void macros_expand(struct script *script, struct probe_block *block)
{
	struct expander expander = {.script = script, .block = block};

	block->predicate = expand(&expander, block->predicate, NULL);
	block->body = expand(&expander, block->body, NULL);
}
