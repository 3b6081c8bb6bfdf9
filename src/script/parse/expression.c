#include <linux/bpf.h>

#include "script/check/check.h"
#include "script/parse/parser.h"

static const struct operator_spec operations[] = {
	{.text = "||",
	 .precedence = 1,
	 .class = OPERATION_LOGIC,
	 .code = BPF_OR,
	 .signed_code = BPF_OR},
	{.text = "&&",
	 .precedence = 2,
	 .class = OPERATION_LOGIC,
	 .code = BPF_AND,
	 .signed_code = BPF_AND},
	{.text = "|",
	 .precedence = 3,
	 .class = OPERATION_ARITHMETIC,
	 .code = BPF_OR,
	 .signed_code = BPF_OR},
	{.text = "^",
	 .precedence = 4,
	 .class = OPERATION_ARITHMETIC,
	 .code = BPF_XOR,
	 .signed_code = BPF_XOR},
	{.text = "&",
	 .precedence = 5,
	 .class = OPERATION_ARITHMETIC,
	 .code = BPF_AND,
	 .signed_code = BPF_AND},
	{.text = "==",
	 .precedence = 6,
	 .class = OPERATION_COMPARISON,
	 .code = BPF_JEQ,
	 .signed_code = BPF_JEQ},
	{.text = "!=",
	 .precedence = 6,
	 .class = OPERATION_COMPARISON,
	 .code = BPF_JNE,
	 .signed_code = BPF_JNE},
	{.text = "<",
	 .precedence = 7,
	 .class = OPERATION_COMPARISON,
	 .code = BPF_JLT,
	 .signed_code = BPF_JSLT},
	{.text = "<=",
	 .precedence = 7,
	 .class = OPERATION_COMPARISON,
	 .code = BPF_JLE,
	 .signed_code = BPF_JSLE},
	{.text = ">",
	 .precedence = 7,
	 .class = OPERATION_COMPARISON,
	 .code = BPF_JGT,
	 .signed_code = BPF_JSGT},
	{.text = ">=",
	 .precedence = 7,
	 .class = OPERATION_COMPARISON,
	 .code = BPF_JGE,
	 .signed_code = BPF_JSGE},
	{.text = "<<",
	 .precedence = 8,
	 .class = OPERATION_ARITHMETIC,
	 .code = BPF_LSH,
	 .signed_code = BPF_LSH},
	{.text = ">>",
	 .precedence = 8,
	 .class = OPERATION_ARITHMETIC,
	 .code = BPF_RSH,
	 .signed_code = BPF_ARSH},
	{.text = "+",
	 .precedence = 9,
	 .class = OPERATION_ARITHMETIC,
	 .code = BPF_ADD,
	 .signed_code = BPF_ADD},
	{.text = "-",
	 .precedence = 9,
	 .class = OPERATION_ARITHMETIC,
	 .code = BPF_SUB,
	 .signed_code = BPF_SUB},
	{.text = "*",
	 .precedence = 10,
	 .class = OPERATION_ARITHMETIC,
	 .code = BPF_MUL,
	 .signed_code = BPF_MUL},
	{.text = "/",
	 .precedence = 10,
	 .class = OPERATION_ARITHMETIC,
	 .code = BPF_DIV,
	 .signed_code = BPF_DIV},
	{.text = "%",
	 .precedence = 10,
	 .class = OPERATION_ARITHMETIC,
	 .code = BPF_MOD,
	 .signed_code = BPF_MOD},
};

const struct operator_spec *operation_find(const char *text)
{
	for (size_t i = 0; i < ARRAY_COUNT(operations); i++)
		if (is_same(operations[i].text, text))
			return &operations[i];
	return NULL;
}

static struct node *parse_subject(struct script_parser *parser);

static bool takes_type_next(const struct node *call)
{
	if (call->items.count)
		return call->items.count == 1 && is_call_of(call, "container_of");
	return call->kind == NODE_CALL && word_index("sizeof offsetof typeinfo", call->name) >= 0;
}

static void parse_items(struct script_parser *parser, struct node *node, const char *closing)
{
	do {
		struct node *item =
			(takes_type_next(node) ? parse_subject : parse_expression)(parser);

		list_push(parser->script, &node->items, item);
	} while (parser_accept(parser, ",") && !token_is(parser->next, closing));
	parser_expect(parser, closing);
}

static bool begins_label(const struct token *token)
{
	return token->kind == TOKEN_WORD && token_is(token + 1, "=");
}

static struct node *parse_record(struct script_parser *parser)
{
	struct node record = {.kind = NODE_TUPLE, .at = parser->next[-1].at};
	VEC(const char *) labels = {0};

	do {
		const struct token *label = parser_take(parser, TOKEN_WORD, "the name of a field");

		if (labels.count == MAX_VALUE_BYTES / 8)
			fail(parser->script, record.at, "this record has too many fields");
		vec_for_each(earlier, &labels)
			if (is_same(*earlier, label->text))
				fail(parser->script, label->at, "this record has two fields '%s'",
				     label->text);
		parser_expect(parser, "=");
		struct node *item = parse_expression(parser);

		list_push(parser->script, &labels, label->text);
		list_push(parser->script, &record.items, item);
	} while (parser_accept(parser, ",") && !token_is(parser->next, ")"));
	parser_expect(parser, ")");
	record.labels = labels.items;
	return parser_node(parser, record);
}

/* One expression is itself, unless a comma follows it. Any other number are a tuple. */
static struct node *parse_group(struct script_parser *parser, const char *closing)
{
	struct node tuple = {.kind = NODE_TUPLE, .at = parser->next[-1].at};
	bool is_key = *closing == ']';

	if (is_key || !parser_accept(parser, closing))
		parse_items(parser, &tuple, closing);
	if (tuple.items.count == 1 && (is_key || !token_is(parser->next - 2, ",")))
		return tuple.items.items[0];
	return parser_node(parser, tuple);
}

static bool begins_operand(const struct token *token)
{
	return token->kind == TOKEN_SYMBOL ? word_index("( - + ! ~ * & ++ --", token->text) >= 0
					   : token->kind != TOKEN_END;
}

/* A macro's parameter may stand for a type. It does where it could not be a value. */
static bool is_type_parameter(const struct token *name, bool is_cast)
{
	const struct token *after = name + 1;

	while (token_is(after, "*"))
		after++;
	if (after > name + 1)
		return token_is(after, ")") || token_is(after, ",");
	return is_cast && token_is(after, ")") && begins_operand(after + 1) &&
	       !(after[1].kind == TOKEN_SYMBOL && strchr("-+*&", *after[1].text));
}

/* Whether a type follows a "(". The kernel is asked only about what could be nothing else. */
static bool is_bracketed_type(struct script_parser *parser, const struct token *token, bool is_cast)
{
	const struct token *after = token + 1;

	if (token->kind != TOKEN_WORD || begins_label(token))
		return false;
	if (token_is(after, "("))
		return token_is(token, "typeof");
	if (is_macro_parameter(parser, token))
		return is_type_parameter(token, is_cast);
	if (begins_type(parser, token))
		return true;
	if (is_macro_name(parser->script, token->text) || builtin_find(token->text, false, NULL) ||
	    starts_with(token->text, "arg") || word_index("true false retval", token->text) >= 0)
		return false;
	while (token_is(after, "*") || token_is(after, "[") || token_is(after, "]") ||
	       (after->kind == TOKEN_NUMBER && token_is(after - 1, "[")))
		after++;
	if (is_cast ? !token_is(after, ")") || !begins_operand(after + 1)
		    : !token_is(after, ")") && !token_is(after, ","))
		return false;
	return type_named(parser->script, token->text);
}

/* What sizeof() and its kin take: a type or an expression. */
static struct node *parse_subject(struct script_parser *parser)
{
	return is_bracketed_type(parser, parser->next, false) ? parse_type_node(parser)
							      : parse_expression(parser);
}

struct node *parse_type_node(struct script_parser *parser)
{
	struct node node = {.kind = NODE_TYPE, .at = parser->next->at};

	if (parser_accept(parser, "typeof")) {
		parser_descend(parser);
		parser_expect(parser, "(");
		node.left = parse_subject(parser);
		parser_expect(parser, ")");
		parser->nesting--;
	} else if (is_macro_parameter(parser, parser->next)) {
		node.left = parser_node(parser, (struct node){.kind = NODE_WORD,
							      .at = node.at,
							      .name = parser->next++->text});
	} else {
		node.written = parse_type(parser);
	}
	while (node.left && node.number < MAX_NESTING && parser_accept(parser, "*"))
		node.number++;
	return parser_node(parser, node);
}

static struct node *parse_word(struct script_parser *parser, const struct token *word)
{
	struct node node = {.kind = NODE_WORD, .at = word->at, .name = word->text};

	if (is_macro_name(parser->script, word->text) && token_is(parser->next, "!"))
		parser->next++;
	if (!parser_accept(parser, "("))
		return parser_node(parser, node);
	node.kind = NODE_CALL;
	if (!parser_accept(parser, ")"))
		parse_items(parser, &node, ")");
	return parser_node(parser, node);
}

static struct node *parse_primary(struct script_parser *parser)
{
	if (token_is(parser->next, "typeof"))
		return parse_type_node(parser);
	const struct token *token = parser->next++;
	struct node node = {.at = token->at, .name = token->text, .number = token->number};

	switch (token->kind) {
	case TOKEN_NUMBER:
		node.kind = NODE_NUMBER;
		break;
	case TOKEN_STRING:
		node.kind = NODE_STRING;
		while (parser->next->kind == TOKEN_STRING && strlen(node.name) < MAX_VALUE_BYTES)
			node.name = script_printf(parser->script, "%s%s", node.name,
						  parser->next++->text);
		break;
	case TOKEN_PARAMETER:
		node.kind = NODE_PARAMETER;
		break;
	case TOKEN_VARIABLE:
		node.kind = NODE_VARIABLE;
		break;
	case TOKEN_MAP:
		node.kind = NODE_MAP;
		node.left = parser_accept(parser, "[") ? parse_group(parser, "]") : NULL;
		break;
	case TOKEN_WORD:
		return token_is(token, "if") ? parse_if(parser) : parse_word(parser, token);
	default:
		if (token_is(token, "("))
			return begins_label(parser->next) ? parse_record(parser)
							  : parse_group(parser, ")");
		parser->next--;
		if (token_is(token, "{"))
			return parse_sequence(parser);
		parser_fail(parser, "a value");
	}
	return parser_node(parser, node);
}

static struct node *increment(struct script_parser *parser, const struct token *sign,
			      struct node *target, bool is_postfix)
{
	struct node *one = parser_node(
		parser, (struct node){.kind = NODE_NUMBER, .at = sign->at, .number = 1});

	return parser_node(parser, (struct node){.kind = NODE_UPDATE,
						 .at = sign->at,
						 .name = sign->text,
						 .operation = operation_find(sign->text + 1),
						 .left = target,
						 .right = one,
						 .is_postfix = is_postfix});
}

static struct node *parse_postfix(struct script_parser *parser)
{
	struct node *value = parse_primary(parser);

	for (;;) {
		const struct token *sign = parser->next;
		struct node node = {.kind = NODE_FIELD, .at = sign->at, .left = value};

		if (parser_accept(parser, "++") || parser_accept(parser, "--")) {
			value = increment(parser, sign, value, true);
			continue;
		}
		if (parser_accept(parser, "[")) {
			node.kind = NODE_INDEX;
			node.right = parse_expression(parser);
			parser_expect(parser, "]");
		} else if (parser_accept(parser, ".") || parser_accept(parser, "->")) {
			if (value->kind == NODE_NUMBER)
				fail(parser->script, value->at,
				     "the language has only whole numbers");
			node.at = parser->next->at;
			if (parser->next->kind == TOKEN_NUMBER)
				node.number = parser->next++->number;
			else
				node.name = parser_take(parser, TOKEN_WORD, "a field")->text;
		} else {
			return value;
		}
		value = parser_node(parser, node);
	}
}

static struct node *parse_unary(struct script_parser *parser)
{
	const struct token *sign = parser->next;
	struct node node = {.kind = NODE_UNARY, .at = sign->at, .name = sign->text};

	if (token_is(sign, "(") && is_bracketed_type(parser, sign + 1, true)) {
		parser->next++;
		node.kind = NODE_CAST;
		node.third = parse_type_node(parser);
		parser_expect(parser, ")");
	} else if (parser_accept(parser, "comptime")) {
		node.kind = NODE_CALL;
	} else if (sign->kind == TOKEN_SYMBOL && word_index("- + ! ~ * & ++ --", sign->text) >= 0) {
		parser->next++;
	} else {
		return parse_postfix(parser);
	}
	parser_descend(parser);
	struct node *operand = parse_unary(parser);

	parser->nesting--;
	if (node.kind == NODE_UNARY && sign->text[1])
		return increment(parser, sign, operand, false);
	if (node.kind == NODE_CALL)
		list_push(parser->script, &node.items, operand);
	else
		node.left = operand;
	return parser_node(parser, node);
}

static struct node *parse_binary(struct script_parser *parser, int least_precedence)
{
	struct node *value = parse_unary(parser);

	for (;;) {
		const struct token *sign = parser->next;
		struct node node = {.kind = NODE_BINARY, .at = sign->at, .left = value};

		node.operation = sign->kind == TOKEN_SYMBOL ? operation_find(sign->text) : NULL;
		/* A slash before a brace ends a predicate. */
		if (!node.operation || node.operation->precedence < least_precedence ||
		    (parser->is_in_predicate && token_is(sign, "/") && token_is(sign + 1, "{")))
			return value;
		parser->next++;
		node.right = parse_binary(parser, node.operation->precedence + 1);
		value = parser_node(parser, node);
	}
}

/* "a ?: b" is "a ? a : b", with a worked out once. */
static struct node *parse_fallback(struct script_parser *parser, struct node choice)
{
	struct node sequence = {.kind = NODE_SEQUENCE, .at = choice.at};
	enum node_kind kind = choice.left->kind;

	if (kind != NODE_NUMBER && kind != NODE_STRING && kind != NODE_PARAMETER) {
		struct node *value = choice.left;

		choice.left = parser_node(parser, (struct node){.kind = NODE_VARIABLE,
								.at = choice.at,
								.name = "the value before ?:"});
		sequence_declare(parser, &sequence, choice.left, NULL, value);
	}
	choice.right = choice.left;
	choice.third = parse_expression(parser);
	sequence.right = parser_node(parser, choice);
	return parser_node(parser, sequence);
}

struct node *parse_expression(struct script_parser *parser)
{
	parser_descend(parser);
	struct node *value = parse_binary(parser, 0);
	struct node choice = {.kind = NODE_IF, .at = parser->next->at, .left = value};
	bool is_choice = parser_accept(parser, "?");

	if (is_choice && parser_accept(parser, ":")) {
		value = parse_fallback(parser, choice);
	} else if (is_choice) {
		choice.right = parse_expression(parser);
		parser_expect(parser, ":");
		choice.third = parse_expression(parser);
		value = parser_node(parser, choice);
	}
	parser->nesting--;
	return value;
}
