/* The macros of #define. */
#include "script/parse/preprocessor.h"

enum { MAX_EXPANDED_TOKENS = 1 << 18 };

struct macro_argument {
	struct tokens written;
	struct tokens expanded;
};

struct define *define_find(const struct preprocessor *pre, const char *name)
{
	const struct dict_entry *entry = dict_find(&pre->script->defines, name, strlen(name));

	return entry ? *(struct define **)entry->value : NULL;
}

void preprocessor_put(struct preprocessor *pre, struct tokens *out, struct token token)
{
	if (++pre->expanded_tokens > MAX_EXPANDED_TOKENS)
		fail(pre->script, token.at, "the script expands to over %d tokens",
		     MAX_EXPANDED_TOKENS);
	list_push(pre->script, out, token);
}

/* Expands each argument of the call whose "(" is at *index, and leaves *index at its ")". */
static struct macro_argument *read_arguments(struct preprocessor *pre, const struct define *macro,
					     struct tokens in, size_t *index)
{
	struct position at = in.items[*index].at;
	size_t wanted = macro->parameters.count;
	struct macro_argument *arguments =
		script_alloc(pre->script, (wanted + 1) * sizeof(*arguments));
	size_t start = *index + 1;
	size_t count = 0;

	for (int depth = 1; depth;) {
		if (++*index == in.count || count > wanted)
			fail(pre->script, at, "%s takes %zu arguments", macro->name, wanted);
		const struct token *token = &in.items[*index];

		depth += token_is(token, "(") - token_is(token, ")");
		if ((depth == 1 && token_is(token, ",")) ||
		    (!depth && (wanted || *index > start))) {
			struct macro_argument *argument = &arguments[count++];

			argument->written =
				(struct tokens){.items = in.items + start, .count = *index - start};
			defines_expand(pre, argument->written, &argument->expanded);
			start = *index + 1;
		}
	}
	if (count != wanted)
		fail(pre->script, at, "%s takes %zu arguments", macro->name, wanted);
	return arguments;
}

/* The argument that a token of the body stands for, or NULL. */
static const struct macro_argument *argument_for(const struct define *macro,
						 const struct macro_argument *arguments,
						 const struct token *token)
{
	for (size_t i = 0; arguments && i < macro->parameters.count; i++)
		if (token_is(token, macro->parameters.items[i].text))
			return &arguments[i];
	return NULL;
}

static struct token stringify(struct script *script, struct tokens tokens, struct position at)
{
	struct bytes text = {0};

	bytes_printf(&text, "%s", "");
	vec_for_each(token, &tokens) {
		bool is_apart = token > tokens.items &&
				token[-1].at.offset + token[-1].at.length != token->at.offset;
		const char *quote = token->kind == TOKEN_STRING ? "\"" : "";

		if (text.count <= MAX_VALUE_BYTES)
			bytes_printf(&text, "%s%s%s%s", is_apart ? " " : "", quote, token->text,
				     quote);
	}
	return (struct token){
		.kind = TOKEN_STRING, .at = at, .text = script_keep(script, text.items)};
}

static struct token paste(struct script *script, struct token left, struct token right,
			  struct position at)
{
	char *text = script_printf(script, "%s%s", left.text, right.text);
	struct lexer lexer =
		lexer_start(script, "a pasted token",
			    &(struct bytes){.items = (uint8_t *)text, .count = strlen(text)});
	struct tokens pasted = lexer_rest_of_line(&lexer);

	if (pasted.count != 1 || left.kind == TOKEN_STRING || right.kind == TOKEN_STRING)
		fail(script, at, "## makes '%s', which is not one token", text);
	pasted.items->at = at;
	return *pasted.items;
}

static struct tokens substitute(struct preprocessor *pre, const struct define *macro,
				const struct macro_argument *arguments, struct position at)
{
	struct tokens body = {0};
	size_t operand_start = 0; /* where the left side of a ## would begin */

	for (size_t i = 0; i < macro->body.count; i++) {
		const struct token *token = &macro->body.items[i];
		const struct token *next = i + 1 < macro->body.count ? token + 1 : NULL;
		const struct macro_argument *argument = argument_for(macro, arguments, token);
		bool follows_paste = i && token_is(token - 1, "##");
		struct token moved = *token;
		struct tokens value = {.items = &moved, .count = 1};

		moved.at = at;
		if (token_is(token, "##") && i && next)
			continue;
		if (token_is(token, "#") && next && argument_for(macro, arguments, next)) {
			moved = stringify(pre->script,
					  argument_for(macro, arguments, next)->written, at);
			i++;
		} else if (argument) {
			value = follows_paste || (next && token_is(next, "##"))
					? argument->written
					: argument->expanded;
		}
		if (!follows_paste)
			operand_start = body.count;
		vec_for_each(part, &value) {
			if (part == value.items && body.count > operand_start)
				*vec_last(&body) = paste(pre->script, *vec_last(&body), *part, at);
			else
				preprocessor_put(pre, &body, *part);
		}
	}
	return body;
}

void defines_expand(struct preprocessor *pre, struct tokens in, struct tokens *out)
{
	if (++pre->nesting > MAX_NESTING && in.count)
		fail(pre->script, in.items->at, "macros nest more than %d deep", MAX_NESTING);
	for (size_t i = 0; i < in.count; i++) {
		struct token token = in.items[i];
		struct define *macro =
			token.kind == TOKEN_WORD ? define_find(pre, token.text) : NULL;
		bool is_call = i + 1 < in.count && token_is(&in.items[i + 1], "(");
		const struct macro_argument *arguments = NULL;

		if (!macro || macro->is_expanding || (macro->has_parameters && !is_call)) {
			preprocessor_put(pre, out, token);
			continue;
		}
		if (macro->has_parameters) {
			i++;
			arguments = read_arguments(pre, macro, in, &i);
		}
		macro->is_expanding = true;
		defines_expand(pre, substitute(pre, macro, arguments, token.at), out);
		macro->is_expanding = false;
	}
	pre->nesting--;
}

void define_set(struct preprocessor *pre, const char *name, struct define *macro)
{
	*(struct define **)dict_ensure(&pre->script->defines, name, strlen(name), sizeof(void *))
		 ->value = macro;
}

void define_read(struct preprocessor *pre, struct lexer *lexer)
{
	struct define *macro = script_alloc(pre->script, sizeof(*macro));
	struct token token = lexer_next(lexer, false);

	if (token.kind != TOKEN_WORD)
		fail(pre->script, token.at, "#define needs a name");
	macro->name = token.text;
	macro->has_parameters = *lexer->next == '(';
	lexer->next += macro->has_parameters;
	while (macro->has_parameters &&
	       (token = lexer_next(lexer, false), !token_is(&token, ")"))) {
		if (token.kind == TOKEN_WORD)
			list_push(pre->script, &macro->parameters, token);
		else if (!token_is(&token, ","))
			fail(pre->script, token.at, "expected the name of a parameter");
	}
	if (macro->parameters.count > MAX_PARAMETERS)
		fail(pre->script, token.at, "a macro may have at most %d parameters",
		     MAX_PARAMETERS);
	macro->body = lexer_rest_of_line(lexer);
	define_set(pre, macro->name, macro);
}
