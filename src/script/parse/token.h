/* Source text to tokens: lexer.c reads them, and preprocess.c obeys the "#" lines among them. */
#pragma once

#include "script/unit.h"

enum token_kind {
	TOKEN_END,
	TOKEN_WORD,
	TOKEN_NUMBER,
	TOKEN_STRING,
	TOKEN_VARIABLE,
	TOKEN_MAP,
	TOKEN_PARAMETER, /* $1; $# is a word */
	TOKEN_PROBE,
	TOKEN_SYMBOL,
};

enum { MAX_PARAMETERS = 127 }; /* of either kind of macro */

struct token {
	enum token_kind kind;
	struct position at;
	const char *text; /* as written, except that a string's is its content */
	uint64_t number;
};

struct tokens {
	struct token *items;
	size_t count;
	size_t capacity;
};

struct lexer {
	struct script *script;
	const struct script_file *file;
	const char *next;
	bool is_in_directive; /* the end of the line is TOKEN_END */
};

/* Starts on a copy of the text in UTF-8, without a byte order mark or carriage returns. */
struct lexer lexer_start(struct script *script, const char *name, const struct bytes *text);
/* With wants_probe, a word that begins no declaration is read as a whole probe. */
struct token lexer_next(struct lexer *lexer, bool wants_probe);
/* The tokens up to TOKEN_END, without it. */
struct tokens lexer_rest_of_line(struct lexer *lexer);
/* Goes to the end of a directive's line, which a comment or a backslash can put off. */
void lexer_skip_line(struct lexer *lexer);

/* All the tokens, with macros expanded. The last is TOKEN_END. */
struct tokens preprocess(struct script *script, const char *name, const struct bytes *text);

static inline bool token_is(const struct token *token, const char *text)
{
	return (token->kind == TOKEN_SYMBOL || token->kind == TOKEN_WORD) &&
	       is_same(token->text, text);
}
