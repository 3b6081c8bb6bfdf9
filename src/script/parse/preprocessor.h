/* What the preprocessor's files share: preprocess.c, define.c and include.c. */
#pragma once

#include "script/parse/token.h"

/* A macro of #define. */
struct define {
	const char *name;
	bool has_parameters;
	bool is_expanding;
	struct tokens parameters;
	struct tokens body;
};

struct condition {
	struct position at;
	bool is_true;
	bool was_true; /* an earlier branch was taken, or the whole lies in skipped text */
};

struct preprocessor {
	struct script *script;
	VEC(struct condition) conditions;
	struct tokens pending; /* not yet expanded */
	struct tokens output;
	size_t expanded_tokens;
	int includes;
	VEC(const char *) imported; /* real paths */
	int imports_under_way;
	int nesting;

	/* Where the next token stands. */
	struct token previous;
	int brace_depth;
	int bracket_depth;
	bool wants_probe;
	bool is_in_typedef;
	bool is_in_attribute; /* that ends a declaration */
	size_t predicate_tokens;
};

/* Adds a file's tokens to those that are pending. Returns its TOKEN_END. */
struct token preprocessor_read(struct preprocessor *pre, const char *name,
			       const struct bytes *text);
/* Adds a token, within the limit on their number. */
void preprocessor_put(struct preprocessor *pre, struct tokens *out, struct token token);

/* These read what follows #define, #include and import. */
void define_read(struct preprocessor *pre, struct lexer *lexer);
void include_read(struct preprocessor *pre, struct lexer *lexer);
void import_read(struct preprocessor *pre, struct lexer *lexer);

/* Returns NULL if there is none. */
struct define *define_find(const struct preprocessor *pre, const char *name);
/* NULL undefines it. */
void define_set(struct preprocessor *pre, const char *name, struct define *macro);
void defines_expand(struct preprocessor *pre, struct tokens in, struct tokens *out);
