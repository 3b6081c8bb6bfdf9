/* Parses a script's declarations and blocks. */
#include "script/check/maps.h"
#include "script/parse/parser.h"

bool parser_accept(struct script_parser *parser, const char *text)
{
	bool is_next = token_is(parser->next, text);

	parser->next += is_next;
	return is_next;
}

void parser_fail(struct script_parser *parser, const char *expected)
{
	const struct token *token = parser->next;

	if (token->kind == TOKEN_END)
		fail(parser->script, token->at, "expected %s, but the script ends here", expected);
	if (token->kind == TOKEN_STRING)
		fail(parser->script, token->at, "expected %s, not a string", expected);
	fail(parser->script, token->at, "expected %s, not '%s'", expected, token->text);
}

void parser_expect(struct script_parser *parser, const char *text)
{
	if (!parser_accept(parser, text))
		parser_fail(parser, script_printf(parser->script, "'%s'", text));
}

const struct token *parser_take(struct script_parser *parser, enum token_kind kind,
				const char *what)
{
	if (parser->next->kind != kind)
		parser_fail(parser, what);
	return parser->next++;
}

void parser_descend(struct script_parser *parser)
{
	if (++parser->nesting > MAX_NESTING)
		fail(parser->script, parser->next->at, "this nests more than %d deep", MAX_NESTING);
}

static void count_depth(struct node *node, const struct node *child)
{
	if (child && child->depth >= node->depth)
		node->depth = child->depth + 1;
}

struct node *parser_node(struct script_parser *parser, struct node node)
{
	count_depth(&node, node.left);
	count_depth(&node, node.right);
	count_depth(&node, node.third);
	vec_for_each(item, &node.items)
		count_depth(&node, *item);
	if (node.depth > MAX_NESTING)
		fail(parser->script, node.at, "this nests more than %d deep", MAX_NESTING);
	return script_keep(parser->script, mem_copy(&node, sizeof(node)));
}

static void parse_block(struct script_parser *parser)
{
	struct probe_block *block = script_alloc(parser->script, sizeof(*block));

	do {
		const struct token *probe = parser_take(parser, TOKEN_PROBE, "a probe");

		list_push(parser->script, &block->probes,
			  (struct probe){.at = probe->at, .text = probe->text});
	} while (parser_accept(parser, ",") && !token_is(parser->next, "{"));
	if (parser_accept(parser, "/")) {
		parser->is_in_predicate = true;
		block->predicate = parse_expression(parser);
		parser->is_in_predicate = false;
		parser_expect(parser, "/");
	}
	block->body = parse_sequence(parser);
	list_push(parser->script, &parser->script->blocks, block);
}

static void parse_config(struct script_parser *parser)
{
	parser_expect(parser, "=");
	parser_expect(parser, "{");
	while (!parser_accept(parser, "}")) {
		const struct token *name = parser_take(parser, TOKEN_WORD, "a setting");

		parser_expect(parser, "=");
		const struct token *value = parser->next;

		if (value->kind == TOKEN_END || value->kind == TOKEN_SYMBOL)
			parser_fail(parser, "a value");
		parser->next++;
		config_set(parser->script, name->at, name->text,
			   value->kind == TOKEN_NUMBER
				   ? script_printf(parser->script, "%lu", value->number)
				   : value->text);
		parser_accept(parser, ";");
	}
}

static void parse_map_declaration(struct script_parser *parser)
{
	const struct token *name = parser_take(parser, TOKEN_MAP, "a map");
	struct script_map *map = script_map_named(parser->script, name->text, name->at);

	parser_expect(parser, "=");
	const struct token *kind = parser_take(parser, TOKEN_WORD, "a kind of map such as hash");

	if (word_index("hash percpuhash lruhash percpulruhash", kind->text) < 0)
		fail(parser->script, kind->at, "maps of kind '%s' are not supported", kind->text);
	parser_expect(parser, "(");
	const struct token *keys = parser_take(parser, TOKEN_NUMBER, "the number of keys");

	if (keys->number > MAX_MAP_KEYS)
		fail(parser->script, keys->at, "a map may have at most %d keys", MAX_MAP_KEYS);
	map->max_keys = (uint32_t)keys->number;
	map->evicts = strstr(kind->text, "lru");
	parser_expect(parser, ")");
}

void parse_script(struct script *script, const char *name, const struct bytes *text)
{
	struct tokens tokens = preprocess(script, name, text);
	struct script_parser parser = {.script = script, .next = tokens.items};

	macros_announce(script, tokens);
	while (parser.next->kind != TOKEN_END) {
		const struct token *token = parser.next;

		if (parser_accept(&parser, "config"))
			parse_config(&parser);
		else if (parser_accept(&parser, "typedef"))
			parse_typedef(&parser);
		else if (parser_accept(&parser, "let"))
			parse_map_declaration(&parser);
		else if (parser_accept(&parser, "macro"))
			parse_macro(&parser);
		else if (token_is(token, "fn"))
			fail(script, token->at, "'fn' is not supported: write a macro");
		else if (token->kind == TOKEN_WORD)
			parse_type(&parser);
		else if (!parser_accept(&parser, ";"))
			parse_block(&parser);
	}
	if (!script->blocks.count)
		fail(script, parser.next->at, "the script has no probes");
	vec_for_each(block, &script->blocks)
		macros_expand(script, *block);
}
