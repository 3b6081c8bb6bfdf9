#include <ctype.h>
#include <errno.h>

#include "base/text.h"
#include "base/units.h"
#include "script/parse/token.h"

#define WORD_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"
#define NO_BREAK_SPACE "\xc2\xa0"

/* By hand, since iconv would load a module, which a static build cannot. */
static struct bytes from_utf16(struct script *script, const struct bytes *text)
{
	struct bytes out = {.items = script_alloc(script, 2 * text->count)};
	size_t high = text->items[0] == 0xff;
	uint32_t lead = 0;

	if (text->count % 2)
		return *text;
	for (size_t i = 2; i < text->count; i += 2) {
		uint32_t unit = text->items[i + high] << 8 | text->items[i + !high];

		if ((unit >> 10 == 0x37) != (lead != 0))
			return *text;
		if (unit >> 10 != 0x36)
			out.count += utf8_put(
				lead ? 0x10000 + ((lead & 0x3ff) << 10 | (unit & 0x3ff)) : unit,
				out.items + out.count);
		lead = unit >> 10 == 0x36 ? unit : 0;
	}
	return lead ? *text : out;
}

struct lexer lexer_start(struct script *script, const char *name, const struct bytes *text)
{
	struct script_file *file = script_alloc(script, sizeof(*file));
	bool is_utf16 = text->count >= 2 && text->items[0] + text->items[1] == 0xfe + 0xff;
	struct bytes in = is_utf16 ? from_utf16(script, text) : *text;
	char *clean = script_alloc(script, in.count + 1);
	size_t length = 0;

	if (text->count > SCRIPT_MAX_BYTES)
		fail(script, (struct position){0}, "%s is over the limit of 1 MiB", name);
	for (size_t i = 0; i < in.count; i++) {
		if (!in.items[i])
			fail(script, (struct position){0},
			     "%s is not a script: it holds a NUL byte", name);
		if (in.items[i] != '\n' || !i || in.items[i - 1] != '\r')
			clean[length++] = (char)(in.items[i] == '\r' ? '\n' : in.items[i]);
	}
	*file = (struct script_file){.name = name, .text = clean + byte_order_mark_bytes(clean)};
	return (struct lexer){.script = script, .file = file, .next = file->text};
}

static struct position since(const struct lexer *lexer, const char *start)
{
	return (struct position){.file = lexer->file,
				 .offset = start - lexer->file->text,
				 .length = lexer->next - start};
}

static void skip_blanks(struct lexer *lexer)
{
	for (;;) {
		const char *next = lexer->next;

		if (isspace((unsigned char)*next) && (*next != '\n' || !lexer->is_in_directive)) {
			lexer->next++;
		} else if (starts_with(next, "\\\n") || starts_with(next, NO_BREAK_SPACE)) {
			lexer->next += 2;
		} else if (starts_with(next, "//") || starts_with(next, "#!")) {
			lexer->next += strcspn(next, "\n");
		} else if (starts_with(next, "/*")) {
			const char *end = strstr(next + 2, "*/");

			if (!end)
				fail(lexer->script, since(lexer, next), "this comment has no end");
			lexer->next = end + 2;
		} else {
			return;
		}
	}
}

void lexer_skip_line(struct lexer *lexer)
{
	for (bool is_quoted = false;; lexer->next++) {
		if (!is_quoted)
			skip_blanks(lexer);
		if (!*lexer->next || *lexer->next == '\n')
			return;
		is_quoted ^= *lexer->next == '"';
	}
}

static char read_escape(struct lexer *lexer)
{
	static const char letters[] = "ntr\\\"'abfve?";
	static const char meanings[] = "\n\t\r\\\"'\a\b\f\v\033?";
	const char *start = lexer->next++;
	const char *known = *lexer->next ? strchr(letters, *lexer->next) : NULL;
	bool is_hex = *lexer->next == 'x';
	char digits[4] = "";

	if (known) {
		lexer->next++;
		return meanings[known - letters];
	}
	lexer->next += is_hex;
	size_t count = strspn(lexer->next, is_hex ? "0123456789abcdefABCDEF" : "01234567");

	if (!count)
		fail(lexer->script, since(lexer, start), "unknown escape sequence");
	count = min_u64(count, is_hex ? 2 : 3);
	memcpy(digits, lexer->next, count);
	lexer->next += count;
	return (char)strtoul(digits, NULL, is_hex ? 16 : 8);
}

static void read_quoted(struct lexer *lexer, struct token *token)
{
	const char *start = lexer->next++;
	const char *end = lexer->next;
	size_t length = 0;

	while (*end && *end != *start && *end != '\n')
		end += end[0] == '\\' && end[1] ? 2 : 1;
	if (*end != *start)
		fail(lexer->script, since(lexer, start), "this quote is not closed on its line");
	char *content = script_alloc(lexer->script, end - start);

	while (lexer->next < end) {
		if (*lexer->next == '\\')
			content[length++] = read_escape(lexer);
		else
			content[length++] = *lexer->next++;
	}
	lexer->next++;
	if (*start == '\'' && length != 1)
		fail(lexer->script, since(lexer, start),
		     "single quotes hold one character; a string needs double quotes");
	token->kind = *start == '"' ? TOKEN_STRING : TOKEN_NUMBER;
	token->text = content;
	token->number = (unsigned char)*content;
}

/* What a suffix multiplies a number by, or 0 if it is no suffix. */
static uint64_t scale_of(const char *suffix)
{
	static const uint64_t units[] = {1,
					 NS_PER_US,
					 NS_PER_MS,
					 NS_PER_S,
					 60 * NS_PER_S,
					 3600 * NS_PER_S,
					 86400 * NS_PER_S};
	int unit = word_index("ns us ms s m h d", suffix);
	uint64_t exponent;
	uint64_t scale = 1;

	if (unit >= 0)
		return units[unit];
	if (tolower(*suffix) != 'e')
		return strspn(suffix, "uUlL") == strlen(suffix);
	if (!parse_count(suffix + 1, &exponent) || exponent > 19)
		return 0;
	while (exponent--)
		scale *= 10;
	return scale;
}

static uint64_t read_number(struct lexer *lexer)
{
	const char *start = lexer->next;
	size_t length = strspn(start, WORD_LETTERS);
	char *digits = script_alloc(lexer->script, length + 1);
	char *suffix = digits;

	for (; lexer->next < start + length; lexer->next++)
		if (*lexer->next != '_')
			*suffix++ = *lexer->next;
	errno = 0;
	uint64_t value = starts_with(digits, "0b") ? strtoull(digits + 2, &suffix, 2)
						   : strtoull(digits, &suffix, 0);
	bool is_too_big = errno == ERANGE;
	uint64_t scale = scale_of(suffix);

	if (!scale)
		fail(lexer->script, since(lexer, start), "'%s' is not a whole number", digits);
	if (is_too_big || __builtin_mul_overflow(value, scale, &value))
		fail(lexer->script, since(lexer, start), "this number does not fit in 64 bits");
	return value;
}

/* A slash begins the predicate, except in the path of a probe on a program. */
static void skip_probe(struct lexer *lexer)
{
	size_t name_length = strspn(lexer->next, WORD_LETTERS);
	size_t label_length = lexer->next[name_length] == '=' ? name_length + 1 : 0;
	bool has_path = tolower(lexer->next[label_length]) == 'u';
	bool is_quoted = false;
	int colons = 0;

	for (; *lexer->next && *lexer->next != '\n'; lexer->next++) {
		char letter = *lexer->next;

		is_quoted ^= letter == '"';
		colons += letter == ':' && !is_quoted;
		if (!is_quoted &&
		    (strchr(" \t,{};", letter) || starts_with(lexer->next, NO_BREAK_SPACE) ||
		     (letter == '/' && !(has_path && colons == 1))))
			return;
	}
}

static size_t symbol_length(const char *text)
{
	static const char *const long_symbols[] = {
		"<<=", ">>=", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||", "++", "--",
		"->",  "+=",  "-=", "*=", "/=", "%=", "&=", "|=", "^=", "..", "##"};
	uint32_t code_point;

	for (size_t i = 0; i < ARRAY_COUNT(long_symbols); i++)
		if (starts_with(text, long_symbols[i]))
			return strlen(long_symbols[i]);
	return max_u64(utf8_decode(text, &code_point), 1);
}

static bool begins_declaration(struct lexer *lexer, size_t length)
{
	return word_index("struct union enum typedef config let macro fn import __attribute__",
			  script_keep(lexer->script, mem_copy(lexer->next, length))) >= 0;
}

struct token lexer_next(struct lexer *lexer, bool wants_probe)
{
	skip_blanks(lexer);
	const char *start = lexer->next;
	size_t word_length = strspn(start, WORD_LETTERS);
	struct token token = {.kind = TOKEN_SYMBOL};

	if (!*start || *start == '\n') {
		token.kind = TOKEN_END;
	} else if (*start == '"' || *start == '\'') {
		read_quoted(lexer, &token);
	} else if (isdigit((unsigned char)*start)) {
		token = (struct token){.kind = TOKEN_NUMBER, .number = read_number(lexer)};
	} else if (wants_probe &&
		   (word_length ? !begins_declaration(lexer, word_length) : *start == '$')) {
		token.kind = TOKEN_PROBE;
		skip_probe(lexer);
	} else if (word_length || starts_with(start, "$#")) {
		token.kind = TOKEN_WORD;
		lexer->next += word_length ? word_length : 2;
	} else if (*start == '$' && isdigit((unsigned char)start[1])) {
		lexer->next++;
		token = (struct token){.kind = TOKEN_PARAMETER, .number = read_number(lexer)};
	} else if (*start == '@' || (*start == '$' && strspn(start + 1, WORD_LETTERS))) {
		token.kind = *start == '@' ? TOKEN_MAP : TOKEN_VARIABLE;
		lexer->next += 1 + strspn(start + 1, WORD_LETTERS);
	} else {
		lexer->next += symbol_length(start);
	}
	token.at = since(lexer, start);
	if (!token.text)
		token.text = script_keep(lexer->script, mem_copy(start, token.at.length));
	return token;
}

struct tokens lexer_rest_of_line(struct lexer *lexer)
{
	struct tokens tokens = {0};

	for (struct token token; (token = lexer_next(lexer, false)).kind != TOKEN_END;)
		list_push(lexer->script, &tokens, token);
	return tokens;
}
