/* Parses C's types and declarations, and lays out structs as a C compiler would. */
#include "base/units.h"
#include "script/check/check.h"
#include "script/parse/parser.h"

#define QUALIFIERS "const volatile restrict __user __rcu"
#define SIZED_TYPES "string buffer inet"
#define INTEGER_WORDS "char short int long signed unsigned"

enum { MAX_TYPE_PARTS = 4000 };

struct member {
	const char *name;
	const struct type *type;
	int64_t bit_count; /* -1 unless it is a bit field */
	size_t align_bytes;
};

struct members {
	struct member *items;
	size_t count;
	size_t capacity;
};

struct attributes {
	bool is_packed;
	size_t align_bytes;
};

static const struct type *parse_specifier(struct script_parser *parser);

static bool is_among(const struct token *token, const char *words)
{
	return token->kind == TOKEN_WORD && word_index(words, token->text) >= 0;
}

bool begins_type(struct script_parser *parser, const struct token *token)
{
	return is_among(token, "struct union enum " SIZED_TYPES " " QUALIFIERS) ||
	       (token->kind == TOKEN_WORD && type_known(parser->script, token->text));
}

static uint64_t parse_extent(struct script_parser *parser, uint64_t most)
{
	struct node *node = parse_expression(parser);
	uint64_t size = check_alone(parser->script, node);

	if (size > most)
		fail(parser->script, node->at, "this must be from 0 to %lu", most);
	return size;
}

static void parse_attributes(struct script_parser *parser, struct attributes *attributes)
{
	while (parser_accept(parser, "__attribute__")) {
		parser_expect(parser, "(");
		parser_expect(parser, "(");
		do {
			const struct token *name = parser_take(parser, TOKEN_WORD, "an attribute");

			if (is_among(name, "packed __packed__"))
				attributes->is_packed = true;
			else if (is_among(name, "aligned __aligned__"))
				attributes->align_bytes = parse_extent(parser, 4096);
			else
				fail(parser->script, name->at, "this attribute is not supported");
		} while (parser_accept(parser, ","));
		parser_expect(parser, ")");
		parser_expect(parser, ")");
	}
}

static const struct type *parse_pointers(struct script_parser *parser, const struct type *type)
{
	for (int depth = 0; is_among(parser->next, QUALIFIERS) || token_is(parser->next, "*");) {
		if (++depth > MAX_NESTING)
			parser_fail(parser, "fewer pointers");
		if (token_is(parser->next++, "*"))
			type = type_pointer(parser->script, type);
	}
	return type;
}

/* What follows a "[". */
static uint64_t parse_dimension(struct script_parser *parser)
{
	uint64_t count = token_is(parser->next, "]") ? 0 : parse_extent(parser, INT32_MAX);

	parser_expect(parser, "]");
	return count;
}

static const struct type *parse_dimensions(struct script_parser *parser, const struct type *type)
{
	struct position at = parser->next->at;

	if (!parser_accept(parser, "["))
		return type;
	uint64_t count = parse_dimension(parser);

	parser_descend(parser);
	type = parse_dimensions(parser, type);
	parser->nesting--;
	return type_checked_array(parser->script, type, count, at);
}

static void limit_parts(struct script_parser *parser, const struct type *type)
{
	if (type->parts > MAX_TYPE_PARTS)
		fail(parser->script, parser->next->at, "this type has over %d parts",
		     MAX_TYPE_PARTS);
}

static struct member parse_declarator(struct script_parser *parser, const struct type *base)
{
	struct member member = {.name = "", .type = parse_pointers(parser, base), .bit_count = -1};
	struct attributes attributes = {0};
	bool is_function = parser_accept(parser, "(");

	if (is_function)
		member.type = parse_pointers(parser, &type_void);
	if (parser->next->kind == TOKEN_WORD && !token_is(parser->next, "__attribute__"))
		member.name = parser->next++->text;
	member.type = parse_dimensions(parser, member.type);
	/* What a pointer to a function takes does not matter. */
	while (is_function && parser->next->kind != TOKEN_END && !token_is(parser->next, ";"))
		parser->next++;
	if (parser_accept(parser, ":")) {
		if (member.type->kind != TYPE_INTEGER || member.type->is_float)
			fail(parser->script, parser->next->at, "a bit field must be an integer");
		member.bit_count = (int64_t)parse_extent(parser, 8 * member.type->size_bytes);
	}
	limit_parts(parser, member.type);
	parse_attributes(parser, &attributes);
	member.align_bytes = attributes.align_bytes;
	return member;
}

static void lay_out(struct script *script, struct type *record, const struct members *members,
		    struct attributes attributes)
{
	bool is_union = starts_with(record->name, "union");
	size_t end_bits = 0;

	record->align_bytes = max_u64(attributes.align_bytes, 1);
	vec_for_each(member, members) {
		size_t type_bits = 8 * member->type->size_bytes;
		size_t natural = attributes.is_packed ? 1 : max_u64(member->type->align_bytes, 1);
		size_t align = max_u64(natural, member->align_bytes);
		size_t start = is_union ? 0 : end_bits;
		bool is_bits = member->bit_count > 0;
		size_t width = member->bit_count < 0 ? type_bits : (size_t)member->bit_count;

		if (!is_bits || (!attributes.is_packed && start % type_bits + width > type_bits))
			start = round_up(start, 8 * align);
		end_bits = max_u64(end_bits, start + width);
		if (member->bit_count >= 0 && !*member->name)
			continue;
		record->align_bytes = max_u64(record->align_bytes, align);
		list_push(script, &record->fields,
			  (struct type_field){.name = member->name,
					      .type = member->type,
					      .offset = start / 8,
					      .bit_shift = start % 8,
					      .bit_count = is_bits ? width : 0});
	}
	record->size_bytes = round_up(round_up(end_bits, 8) / 8, record->align_bytes);
}

static void parse_members(struct script_parser *parser, struct type *record,
			  struct attributes attributes)
{
	struct members members = {0};
	struct type defined = {.kind = TYPE_RECORD, .name = record->name, .is_complete = true};

	while (!parser_accept(parser, "}")) {
		struct position at = parser->next->at;
		const struct type *base = parse_specifier(parser);

		do {
			struct member member = parse_declarator(parser, base);

			type_complete(parser->script, member.type, at);
			if (member.type->kind == TYPE_VOID)
				fail(parser->script, at, "a field cannot be void");
			if (*member.name && !member.bit_count)
				fail(parser->script, at, "a bit field with a name needs a width");
			defined.parts += 1 + member.type->parts;
			limit_parts(parser, &defined);
			list_push(parser->script, &members, member);
		} while (parser_accept(parser, ","));
		if (!token_is(parser->next, "}"))
			parser_expect(parser, ";");
	}
	parse_attributes(parser, &attributes);
	lay_out(parser->script, &defined, &members, attributes);
	if (record->is_complete || defined.size_bytes > INT32_MAX)
		fail(parser->script, parser->next[-1].at, "%s %s", record->name,
		     record->is_complete ? "is already defined or in use" : "is over 2 GiB");
	*record = defined;
}

static void declare(struct script *script, const char *name, const struct type *type)
{
	*(const struct type **)dict_ensure(&script->types, name, strlen(name), sizeof(void *))
		 ->value = type;
}

static const struct type *parse_enumerators(struct script_parser *parser, const char *name)
{
	struct script *script = parser->script;
	struct enumerators *all = script_alloc(script, sizeof(*all));
	struct type *type = type_new(script, *type_integer(4, true));

	type->name = name;
	type->enumerators = all;
	for (uint64_t value = 0; !parser_accept(parser, "}"); value++) {
		struct named_constant next = {
			.name = parser_take(parser, TOKEN_WORD, "a name")->text, .type = type};

		if (parser_accept(parser, "="))
			value = check_alone(script, parse_expression(parser));
		next.value = (int64_t)value;
		list_push(script, all, next);
		*(struct named_constant *)dict_ensure(&script->constants, next.name,
						      strlen(next.name), sizeof(next))
			 ->value = next;
		if (!token_is(parser->next, "}"))
			parser_expect(parser, ",");
	}
	return type;
}

static const struct type *parse_tagged(struct script_parser *parser)
{
	const char *keyword = parser->next++->text;
	struct attributes attributes = {0};

	parse_attributes(parser, &attributes);
	bool has_tag = !token_is(parser->next, "{");
	const char *name = script_printf(parser->script, "%s %s", keyword,
					 has_tag ? parser_take(parser, TOKEN_WORD, "a name")->text
						 : "(anonymous)");

	if (is_same(keyword, "enum")) {
		if (parser_accept(parser, "{"))
			declare(parser->script, name, parse_enumerators(parser, name));
		return type_named(parser->script, name);
	}
	struct type *record = has_tag ? type_record(parser->script, name)
				      : type_new(parser->script,
						 (struct type){.kind = TYPE_RECORD, .name = name});

	if (parser_accept(parser, "{")) {
		parser_descend(parser);
		parse_members(parser, record, attributes);
		parser->nesting--;
	}
	return record;
}

static const struct type *parse_specifier(struct script_parser *parser)
{
	while (is_among(parser->next, QUALIFIERS))
		parser->next++;
	if (is_among(parser->next, "struct union enum"))
		return parse_tagged(parser);
	const struct token *first = parser_take(parser, TOKEN_WORD, "a type");
	const char *name = first->text;

	while (is_among(first, INTEGER_WORDS) && is_among(parser->next, INTEGER_WORDS) &&
	       parser->next - first < 4)
		name = script_printf(parser->script, "%s %s", name, parser->next++->text);
	const struct type *type = type_named(parser->script, name);

	if (!type)
		fail(parser->script, first->at, "unknown type '%s'", name);
	return type;
}

/* After string, buffer or inet, brackets give the room for its content. */
static const struct type *parse_sized(struct script_parser *parser)
{
	const struct token *name = parser->next++;
	size_t size_bytes = 0;

	if (parser_accept(parser, "[")) {
		size_bytes = parse_extent(parser, MAX_VALUE_BYTES);
		parser_expect(parser, "]");
	}
	if (token_is(name, "string"))
		return type_string(parser->script, size_bytes);
	return token_is(name, "buffer") ? type_buffer(parser->script, size_bytes) : &type_inet;
}

/* Unlike C's declarators, the suffixes apply from left to right: int32[4]* points to an array. */
const struct type *parse_type(struct script_parser *parser)
{
	bool is_sized = is_among(parser->next, SIZED_TYPES) &&
			!type_known(parser->script, parser->next->text);
	const struct type *type = is_sized ? parse_sized(parser) : parse_specifier(parser);

	for (int depth = 0; type = parse_pointers(parser, type), parser_accept(parser, "[");) {
		struct position at = parser->next[-1].at;

		if (++depth > MAX_NESTING)
			parser_fail(parser, "fewer dimensions");
		type = type_checked_array(parser->script, type, parse_dimension(parser), at);
		limit_parts(parser, type);
	}
	return type;
}

void parse_typedef(struct script_parser *parser)
{
	const struct type *base = parse_specifier(parser);

	do {
		struct member member = parse_declarator(parser, base);

		declare(parser->script, member.name, member.type);
	} while (parser_accept(parser, ","));
	parser_expect(parser, ";");
}
