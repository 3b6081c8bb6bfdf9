/* Parses statements. */
#include "script/parse/parser.h"

struct node *parse_if(struct script_parser *parser)
{
	struct node node = {.kind = NODE_IF, .at = parser->next[-1].at};

	parser_descend(parser);
	node.left = parse_expression(parser);
	node.right = parse_sequence(parser);
	if (parser_accept(parser, "else"))
		node.third =
			parser_accept(parser, "if") ? parse_if(parser) : parse_sequence(parser);
	parser->nesting--;
	return parser_node(parser, node);
}

static struct node *parse_variable(struct script_parser *parser)
{
	const struct token *token = parser_take(parser, TOKEN_VARIABLE, "a variable such as $i");

	return parser_node(
		parser, (struct node){.kind = NODE_VARIABLE, .at = token->at, .name = token->text});
}

void sequence_declare(struct script_parser *parser, struct node *sequence, struct node *variable,
		      const struct type *type, struct node *value)
{
	struct node let = {.kind = NODE_LET, .at = variable->at, .left = variable, .right = value};

	if (type)
		let.third = parser_node(
			parser, (struct node){.kind = NODE_TYPE, .at = let.at, .written = type});
	list_push(parser->script, &sequence->items, parser_node(parser, let));
}

/* A loop over a range is a while loop with a counter that the body cannot change. */
static struct node *range_loop(struct script_parser *parser, struct node loop, struct node *end)
{
	struct position at = loop.at;
	const char *name = script_printf(parser->script, "the count of %s", loop.left->name);
	struct node *next =
		parser_node(parser, (struct node){.kind = NODE_VARIABLE, .at = at, .name = name});
	struct node *limit = parser_node(
		parser, (struct node){.kind = NODE_VARIABLE, .at = at, .name = "limit"});
	struct node *one =
		parser_node(parser, (struct node){.kind = NODE_NUMBER, .at = at, .number = 1});
	struct node test = {.kind = NODE_BINARY,
			    .at = at,
			    .operation = operation_find("<"),
			    .left = next,
			    .right = limit};
	struct node step = {.kind = NODE_UPDATE,
			    .at = at,
			    .operation = operation_find("+"),
			    .left = next,
			    .right = one};
	struct node outer = {.kind = NODE_SEQUENCE, .at = at};
	struct node body = {.kind = NODE_SEQUENCE, .at = at};

	sequence_declare(parser, &outer, next, TYPE_INT64, loop.third);
	sequence_declare(parser, &outer, limit, TYPE_INT64, end);
	sequence_declare(parser, &body, loop.left, NULL, next);
	list_push(parser->script, &body.items, loop.right);
	loop = (struct node){.kind = NODE_WHILE,
			     .at = at,
			     .left = parser_node(parser, test),
			     .right = parser_node(parser, body),
			     .third = parser_node(parser, step)};
	list_push(parser->script, &outer.items, parser_node(parser, loop));
	return parser_node(parser, outer);
}

static struct node *parse_for(struct script_parser *parser)
{
	struct node node = {.kind = NODE_FOR, .at = parser->next[-1].at};
	bool has_brackets = parser_accept(parser, "(");

	node.left = parse_variable(parser);
	if (token_is(parser->next, "="))
		fail(parser->script, node.at,
		     "C's for loop is not part of the language: use while");
	parser_expect(parser, ":");
	node.third = parse_expression(parser);
	struct node *end = parser_accept(parser, "..") ? parse_expression(parser) : NULL;

	if (has_brackets)
		parser_expect(parser, ")");
	node.right = parse_sequence(parser);
	return end ? range_loop(parser, node, end) : parser_node(parser, node);
}

/* Returns NULL if the next statement is not one that ends in a brace. */
static struct node *parse_compound(struct script_parser *parser)
{
	const struct token *first = parser->next;

	if (token_is(first, "{"))
		return parse_sequence(parser);
	if (parser_accept(parser, "if"))
		return parse_if(parser);
	if (parser_accept(parser, "for"))
		return parse_for(parser);
	if (!parser_accept(parser, "while") && !parser_accept(parser, "unroll"))
		return NULL;
	struct node node = {.kind = token_is(first, "while") ? NODE_WHILE : NODE_UNROLL,
			    .at = first->at};

	node.left = parse_expression(parser);
	node.right = parse_sequence(parser);
	return parser_node(parser, node);
}

static bool ends_statement(const struct token *token)
{
	return token_is(token, "}") || token_is(token, ";");
}

static struct node *parse_simple(struct script_parser *parser)
{
	const struct token *first = parser->next;
	struct node node = {.kind = NODE_LET, .at = first->at, .name = first->text};

	if (first->kind == TOKEN_WORD && word_index("break continue return", first->text) >= 0) {
		parser->next++;
		node.kind = NODE_JUMP;
		if (token_is(first, "return") && !ends_statement(parser->next))
			node.left = parse_expression(parser);
		return parser_node(parser, node);
	}
	if (parser_accept(parser, "let")) {
		node.left = parse_variable(parser);
		node.third = parser_accept(parser, ":") ? parse_type_node(parser) : NULL;
		node.right = parser_accept(parser, "=") ? parse_expression(parser) : NULL;
		return parser_node(parser, node);
	}
	if (token_is(first, "import"))
		fail(parser->script, first->at, "an import must stand outside any block");
	if (token_is(first, "_") && token_is(first + 1, "=")) {
		struct node discard = {.kind = NODE_SEQUENCE, .at = first->at};

		parser->next += 2;
		node.left = parse_expression(parser);
		list_push(parser->script, &discard.items, node.left);
		return parser_node(parser, discard);
	}
	node.left = parse_expression(parser);
	const struct token *sign = parser->next;

	if (sign->kind != TOKEN_SYMBOL || !strchr(sign->text, '='))
		return node.left;
	parser->next++;
	node.operation = operation_find(
		script_printf(parser->script, "%.*s", (int)strlen(sign->text) - 1, sign->text));
	node.kind = node.operation ? NODE_UPDATE : NODE_ASSIGN;
	node.at = sign->at;
	node.name = sign->text;
	node.right = parse_expression(parser);
	return parser_node(parser, node);
}

static bool is_expression(const struct node *node)
{
	switch (node->kind) {
	case NODE_ASSIGN:
	case NODE_LET:
	case NODE_WHILE:
	case NODE_UNROLL:
	case NODE_FOR:
	case NODE_JUMP:
		return false;
	case NODE_UPDATE:
		return word_index("++ --", node->name) >= 0;
	default:
		return true;
	}
}

struct node *parse_sequence(struct script_parser *parser)
{
	struct node sequence = {.kind = NODE_SEQUENCE, .at = parser->next->at};
	bool is_in_predicate = parser->is_in_predicate;

	parser_descend(parser);
	parser_expect(parser, "{");
	parser->is_in_predicate = false;
	while (!parser_accept(parser, "}")) {
		if (parser_accept(parser, ";"))
			continue;
		if (parser->next->kind == TOKEN_END)
			parser_fail(parser, "'}'");
		struct node *statement = parse_compound(parser);

		if (!statement) {
			statement = parse_simple(parser);
			if (!ends_statement(parser->next))
				parser_fail(parser, "';' or '}'");
		}
		if (token_is(parser->next, "}") && is_expression(statement))
			sequence.right = statement;
		else
			list_push(parser->script, &sequence.items, statement);
	}
	parser->is_in_predicate = is_in_predicate;
	parser->nesting--;
	return parser_node(parser, sequence);
}
