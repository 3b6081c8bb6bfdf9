/* What the parser's files share: parse.c, statement.c, expression.c, declaration.c and macro.c. */
#pragma once

#include "script/parse/ast.h"
#include "script/parse/token.h"

struct script_parser {
	struct script *script;
	const struct token *next;
	struct tokens parameters; /* of the macro being read */
	bool is_in_predicate;
	int nesting;
};

bool parser_accept(struct script_parser *parser, const char *text);
void parser_expect(struct script_parser *parser, const char *text);
const struct token *parser_take(struct script_parser *parser, enum token_kind kind,
				const char *what);
_Noreturn void parser_fail(struct script_parser *parser, const char *expected);
/* Goes one level deeper, within the limit. The caller comes back with nesting--. */
void parser_descend(struct script_parser *parser);

/* A copy of the node that belongs to the script. */
struct node *parser_node(struct script_parser *parser, struct node node);
const struct operator_spec *operation_find(const char *text);

struct node *parse_expression(struct script_parser *parser);
/* A type, or typeof(...). */
struct node *parse_type_node(struct script_parser *parser);

struct node *parse_sequence(struct script_parser *parser);
/* What follows the word "if". */
struct node *parse_if(struct script_parser *parser);
/* Adds "let variable: type = value;". type may be NULL. */
void sequence_declare(struct script_parser *parser, struct node *sequence, struct node *variable,
		      const struct type *type, struct node *value);

/* Whether the tokens begin a type that is known without asking the kernel. */
bool begins_type(struct script_parser *parser, const struct token *token);
/* A type as in a cast. It may define a struct, union or enum on the way. */
const struct type *parse_type(struct script_parser *parser);
void parse_typedef(struct script_parser *parser);

/* A macro may be used before its definition, so the parser first learns all their names. */
void macros_announce(struct script *script, struct tokens tokens);
/* Whether the token is a parameter of the macro being read, and neither a variable nor a map. */
bool is_macro_parameter(const struct script_parser *parser, const struct token *token);
bool is_macro_name(const struct script *script, const char *word);
/* What follows the word "macro". */
void parse_macro(struct script_parser *parser);
/* Replaces each use of a macro in a block with its body, and notes what the block then uses. */
void macros_expand(struct script *script, struct probe_block *block);
