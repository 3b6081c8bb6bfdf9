/* The part of C's preprocessor that scripts use, and the rule for where a probe may begin. */
#include <sys/utsname.h>

#include "script/check/check.h"
#include "script/parse/parser.h"
#include "script/parse/preprocessor.h"

static struct token truth_token(struct position at, bool truth)
{
	return (struct token){
		.kind = TOKEN_NUMBER, .at = at, .text = truth ? "1" : "0", .number = truth};
}

static struct tokens resolve_defined(struct preprocessor *pre, struct tokens line)
{
	struct tokens resolved = {0};

	for (size_t i = 0; i < line.count; i++) {
		struct token token = line.items[i];

		if (token_is(&token, "defined") && i + 1 < line.count) {
			size_t brackets = i + 2 < line.count && token_is(&line.items[i + 1], "(");

			token = truth_token(token.at,
					    define_find(pre, line.items[i + 1 + brackets].text));
			i += 1 + 2 * brackets;
		}
		preprocessor_put(pre, &resolved, token);
	}
	return resolved;
}

static bool test_condition(struct preprocessor *pre, struct lexer *lexer, struct token directive)
{
	struct tokens line = lexer_rest_of_line(lexer);
	struct tokens value = {0};

	if (strstr(directive.text, "def") && line.count)
		return is_same(directive.text, "ifndef") == !define_find(pre, line.items->text);
	defines_expand(pre, resolve_defined(pre, line), &value);
	vec_for_each(token, &value)
		if (token->kind == TOKEN_WORD)
			*token = truth_token(token->at, false);
	preprocessor_put(pre, &value,
			 (struct token){.kind = TOKEN_END, .at = directive.at, .text = ""});
	struct script_parser parser = {.script = pre->script, .next = value.items};
	struct node *condition = parse_expression(&parser);

	parser_take(&parser, TOKEN_END, "the end of the line");
	return check_alone(pre->script, condition);
}

static bool is_skipping(const struct preprocessor *pre)
{
	return pre->conditions.count && !vec_last(&pre->conditions)->is_true;
}

static void branch(struct preprocessor *pre, struct lexer *lexer, struct token directive)
{
	if (starts_with(directive.text, "if")) {
		struct condition opened = {.at = directive.at, .was_true = is_skipping(pre)};

		list_push(pre->script, &pre->conditions, opened);
	}
	if (!pre->conditions.count)
		fail(pre->script, directive.at, "#%s has no #if", directive.text);
	struct condition *condition = vec_last(&pre->conditions);

	if (token_is(&directive, "endif")) {
		pre->conditions.count--;
		return;
	}
	condition->is_true = !condition->was_true && (token_is(&directive, "else") ||
						      test_condition(pre, lexer, directive));
	condition->was_true |= condition->is_true;
}

static void flush(struct preprocessor *pre)
{
	defines_expand(pre, pre->pending, &pre->output);
	pre->pending.count = 0;
}

static void obey_directive(struct preprocessor *pre, struct lexer *lexer)
{
	lexer->is_in_directive = true;
	struct token directive = lexer_next(lexer, false);
	bool is_obeyed = !is_skipping(pre) && !token_is(&directive, "pragma");

	flush(pre);
	if (word_index("if ifdef ifndef elif else endif", directive.text) >= 0)
		branch(pre, lexer, directive);
	else if (is_obeyed && token_is(&directive, "define"))
		define_read(pre, lexer);
	else if (is_obeyed && token_is(&directive, "undef"))
		define_set(pre, lexer_next(lexer, false).text, NULL);
	else if (is_obeyed && token_is(&directive, "include"))
		include_read(pre, lexer);
	else if (is_obeyed)
		fail(pre->script, directive.at, "#%s is not supported", directive.text);
	lexer_skip_line(lexer);
	lexer->is_in_directive = false;
}

/* Decides whether a probe may begin after this token. */
static void follow_outline(struct preprocessor *pre, const struct token *token)
{
	bool follows_probe = pre->previous.kind == TOKEN_PROBE;

	if (!pre->brace_depth && pre->predicate_tokens > 1 && token_is(token, "{") &&
	    token_is(&pre->previous, "/"))
		pre->predicate_tokens = 0;
	pre->predicate_tokens += pre->predicate_tokens || (follows_probe && token_is(token, "/"));
	pre->brace_depth += token_is(token, "{") - token_is(token, "}");
	pre->bracket_depth += token_is(token, "(") - token_is(token, ")");
	if (!pre->brace_depth && (token_is(token, "typedef") || token_is(token, ";")))
		pre->is_in_typedef = token->kind == TOKEN_WORD;
	bool ends_attribute = pre->is_in_attribute && !pre->bracket_depth;

	pre->is_in_attribute = pre->is_in_attribute
				       ? !ends_attribute
				       : pre->wants_probe && token_is(token, "__attribute__");
	pre->wants_probe = !pre->brace_depth && !pre->is_in_typedef && !pre->predicate_tokens &&
			   (token_is(token, "}") || token_is(token, ";") || ends_attribute ||
			    (follows_probe && token_is(token, ",")));
	pre->previous = *token;
}

static void add_token(struct preprocessor *pre, struct token token)
{
	const char *colon = token.kind == TOKEN_PROBE ? strrchr(token.text, ':') : NULL;
	const struct define *macro = colon && colon[1] ? define_find(pre, colon + 1) : NULL;

	if (macro && macro->body.count == 1)
		token.text = script_printf(pre->script, "%.*s:%s", (int)(colon - token.text),
					   token.text, macro->body.items->text);
	if (pre->imports_under_way && pre->wants_probe && token_is(&token, "config"))
		fail(pre->script, token.at, "only the main script may have a config block");
	follow_outline(pre, &token);
	list_push(pre->script, &pre->pending, token);
}

struct token preprocessor_read(struct preprocessor *pre, const char *name, const struct bytes *text)
{
	struct lexer lexer = lexer_start(pre->script, name, text);
	struct token token = {.kind = TOKEN_SYMBOL};

	while (token.kind != TOKEN_END) {
		while (is_skipping(pre) && *lexer.next && *lexer.next != '#') {
			lexer.next += strcspn(lexer.next, "\n");
			lexer.next += strspn(lexer.next, "\n \t");
		}
		token = lexer_next(&lexer, pre->wants_probe);
		if (token_is(&token, "#"))
			obey_directive(pre, &lexer);
		else if (pre->wants_probe && token_is(&token, "import"))
			import_read(pre, &lexer);
		else if (token.kind != TOKEN_END)
			add_token(pre, token);
	}
	return token;
}

/* What a compiler and the kernel's headers would have defined. */
static void predefine(struct preprocessor *pre)
{
	static const char macros[] =
		"#define BPFTRACE_HAVE_BTF 1\n"
		"#define KERNEL_VERSION(a, b, c) (((a) << 16) + ((b) << 8) + ((c) > 255 ? 255 : (c)))\n"
		"#define MAJOR(dev) ((uint32)(dev) >> 20)\n"
		"#define MINOR(dev) ((dev) & 0xfffff)\n"
		"#define MKDEV(major, minor) ((major) << 20 | (minor))\n"
		"#define S_ISREG(mode) (((mode) & S_IFMT) == S_IFREG)\n"
		"#define S_ISDIR(mode) (((mode) & S_IFMT) == S_IFDIR)\n"
		"#define S_ISSOCK(mode) (((mode) & S_IFMT) == S_IFSOCK)\n"
		"#define S_ISFIFO(mode) (((mode) & S_IFMT) == S_IFIFO)\n";
	struct utsname system = {0};
	unsigned long version[3];
	char *next = system.release;

	uname(&system);
	for (size_t i = 0; i < ARRAY_COUNT(version); i++)
		version[i] = strtoul(next + (*next == '.'), &next, 10);
	char *text = script_printf(
		pre->script,
		"%s#define __%s__ 1\n#define LINUX_VERSION_CODE KERNEL_VERSION(%lu, %lu, %lu)\n",
		macros, system.machine, version[0], version[1], version[2]);

	preprocessor_read(pre, "the built-in macros",
			  &(struct bytes){.items = (uint8_t *)text, .count = strlen(text)});
}

struct tokens preprocess(struct script *script, const char *name, const struct bytes *text)
{
	struct preprocessor pre = {.script = script, .wants_probe = true};

	predefine(&pre);
	char *own_path = realpath(name, NULL);

	if (own_path) {
		script_keep(script, own_path);
		list_push(script, &pre.imported, own_path);
	}
	add_token(&pre, preprocessor_read(&pre, name, text));
	if (pre.conditions.count)
		fail(script, vec_last(&pre.conditions)->at, "this #if has no #endif");
	flush(&pre);
	return pre.output;
}
