#include "script/check/type.h"

#include "base/units.h"

#define INTEGER(size, sign, ...)                                                                   \
	{                                                                                          \
		.kind = TYPE_INTEGER, .size_bytes = (size), .align_bytes = (size),                 \
		.is_signed = (sign), __VA_ARGS__                                                   \
	}

const struct type type_void = {.kind = TYPE_VOID, .name = "void"};
const struct type type_literal = INTEGER(8, true, .is_literal = true, .literal_bytes = 8);
const struct type type_bool = INTEGER(1, false, .is_bool = true, .name = "bool");
const struct type type_difference = INTEGER(8, true, .is_difference = true);
const struct type type_char = INTEGER(1, true, .is_char = true);
const struct type type_inet = {.kind = TYPE_INET, .name = "ntop()", .size_bytes = 8 + 16};

const struct type *type_integer(size_t size_bytes, bool is_signed)
{
	static const struct type integers[][2] = {
		{INTEGER(1, false), INTEGER(1, true)},
		{INTEGER(2, false), INTEGER(2, true)},
		{INTEGER(4, false), INTEGER(4, true)},
		{INTEGER(8, false), INTEGER(8, true)},
	};

	return &integers[(size_bytes > 1) + (size_bytes > 2) + (size_bytes > 4)][is_signed];
}

const struct type *type_float(struct script *script, size_t size_bytes)
{
	static const struct type floats[] = {INTEGER(4, false, .is_float = true, .name = "float"),
					     INTEGER(8, false, .is_float = true, .name = "double")};

	if (size_bytes == 4 || size_bytes == 8)
		return &floats[size_bytes / 8];
	return type_array(script, &floats[1], min_u64(size_bytes / 8, 4));
}

#define LITERALS(size)                                                                             \
	{                                                                                          \
		INTEGER(8, true, .literal_bytes = (size), .is_literal = true),                     \
			INTEGER(8, true, .literal_bytes = (size))                                  \
	}

const struct type *type_of_literal(uint64_t value, bool is_negative)
{
	static const struct type literals[][2] = {LITERALS(1), LITERALS(2), LITERALS(4),
						  LITERALS(8)};
	uint64_t bits = is_negative ? ~value : value;

	if (bits > INT64_MAX)
		return TYPE_UINT64;
	return &literals[(bits > INT8_MAX) + (bits > INT16_MAX) + (bits > INT32_MAX)][is_negative];
}

const struct type *type_narrowest(const struct type *type)
{
	return type->literal_bytes ? type_integer(type->literal_bytes, type->is_signed) : type;
}

struct type *type_new(struct script *script, struct type type)
{
	return script_keep(script, mem_copy(&type, sizeof(type)));
}

const struct type *type_pointer(struct script *script, const struct type *target)
{
	return type_new(
		script,
		(struct type){.kind = TYPE_POINTER,
			      .size_bytes = 8,
			      .align_bytes = 8,
			      .parts = 1 + (target->kind == TYPE_RECORD ? 0 : target->parts),
			      .target = target});
}

const struct type *type_array(struct script *script, const struct type *item, size_t count)
{
	bool is_string = item->is_char && count;

	return type_new(script, (struct type){.kind = is_string ? TYPE_STRING : TYPE_ARRAY,
					      .size_bytes = count * item->size_bytes,
					      .align_bytes = item->align_bytes,
					      .parts = 1 + item->parts,
					      .is_in_array = is_string,
					      .target = item});
}

const struct type *type_checked_array(struct script *script, const struct type *item,
				      uint64_t count, struct position at)
{
	if (count > INT32_MAX || count * type_complete(script, item, at)->size_bytes > INT32_MAX)
		fail(script, at, "this array is over 2 GiB");
	return type_array(script, item, count);
}

const struct type *type_string(struct script *script, size_t size_bytes)
{
	return type_new(
		script,
		(struct type){.kind = TYPE_STRING, .size_bytes = size_bytes, .target = &type_char});
}

const struct type *type_buffer(struct script *script, size_t content_bytes)
{
	return type_new(script, (struct type){.kind = TYPE_BUFFER,
					      .name = "a buffer",
					      .size_bytes = 8 + content_bytes});
}

void type_add_to_tuple(struct script *script, struct type *tuple, const struct type *item)
{
	list_push(script, &tuple->fields,
		  (struct type_field){.name = "", .type = item, .offset = tuple->size_bytes});
	tuple->size_bytes += type_slot_bytes(item);
	tuple->parts += 1 + (item->kind == TYPE_RECORD ? 0 : item->parts);
}

const char *type_name(struct script *script, const struct type *type)
{
	const char *items = "";

	if (type->name)
		return type->name;
	switch (type->kind) {
	case TYPE_INTEGER:
		return type->is_char ? "char"
				     : script_printf(script, "%sint%zu", type->is_signed ? "" : "u",
						     8 * type->size_bytes);
	case TYPE_POINTER:
		return script_printf(script, "%s%s*", type_name(script, type->target),
				     type->target->kind == TYPE_POINTER ? "" : " ");
	case TYPE_STRING:
		return type->is_in_array ? script_printf(script, "char[%zu]", type->size_bytes)
					 : "string";
	case TYPE_ARRAY:
		return script_printf(script, "%s[%zu]", type_name(script, type->target),
				     type->size_bytes / max_u64(type->target->size_bytes, 1));
	default:
		vec_for_each(field, &type->fields)
			items = script_printf(script, "%s%s%s%s%s", items, *items ? ", " : "",
					      field->name, *field->name ? "=" : "",
					      type_name(script, field->type));
		return script_printf(script, "(%s)", items);
	}
}

uint64_t type_wrap(const struct type *type, uint64_t value)
{
	unsigned spare_bits = 64 - 8 * type->size_bytes;

	value <<= spare_bits;
	return type->is_signed ? (uint64_t)((int64_t)value >> spare_bits) : value >> spare_bits;
}

static size_t alignment_of(const struct type *type)
{
	size_t align_bytes = max_u64(type_narrowest(type)->align_bytes, 1);

	if (type->kind != TYPE_TUPLE)
		return type->align_bytes || type->kind == TYPE_STRING ? align_bytes : 8;
	vec_for_each(field, &type->fields)
		align_bytes = max_u64(align_bytes, alignment_of(field->type));
	return align_bytes;
}

size_t type_sizeof(const struct type *type)
{
	size_t size_bytes = 0;

	if (type->kind != TYPE_TUPLE)
		return type_narrowest(type)->size_bytes;
	vec_for_each(field, &type->fields)
		size_bytes =
			round_up(size_bytes, alignment_of(field->type)) + type_sizeof(field->type);
	return round_up(size_bytes, alignment_of(type));
}

/* The words of "unsigned long int" in any order. */
static const struct type *c_integer(const char *words)
{
	size_t size_bytes = 4;

	for (const char *word = words; *word; word += strspn(word, " ")) {
		char name[16];
		size_t length = strcspn(word, " ");

		snprintf(name, sizeof(name), "%.*s", (int)length, word);
		int index = word_index("char short int long signed unsigned", name);

		if (index < 0)
			return NULL;
		if (index < 4 && index != 2)
			size_bytes = 1 << index;
		word += length;
	}
	return is_same(words, "char") ? &type_char
				      : type_integer(size_bytes, !strstr(words, "unsigned"));
}

const struct type *type_known(struct script *script, const char *name)
{
	/* The common typedefs spare most scripts the time and memory of reading BTF. */
	static const char *const integers[] = {
		"uint8 uint8_t u8 __u8",
		"int8 int8_t s8 __s8",
		"uint16 uint16_t u16 __u16 __be16 __le16 umode_t sa_family_t in_port_t",
		"int16 int16_t s16 __s16",
		"uint32 uint32_t u32 __u32 __be32 __le32 uid_t gid_t dev_t mode_t socklen_t",
		"int32 int32_t s32 __s32 pid_t clockid_t",
		"uint64 uint64_t u64 __u64 __be64 __le64 size_t uintptr_t sector_t ino_t",
		"int64 int64_t s64 __s64 ssize_t off_t loff_t intptr_t time_t",
	};
	const struct dict_entry *declared = dict_find(&script->types, name, strlen(name));

	if (declared)
		return *(const struct type **)declared->value;
	for (size_t i = 0; i < ARRAY_COUNT(integers); i++)
		if (word_index(integers[i], name) >= 0)
			return type_integer(1 << i / 2, i % 2);
	if (word_index("bool _Bool", name) >= 0)
		return &type_bool;
	if (word_index("float double", name) >= 0)
		return type_float(script, *name == 'f' ? 4 : 8);
	return is_same(name, "void") ? &type_void : c_integer(name);
}

struct type *type_record(struct script *script, const char *name)
{
	struct type **known =
		dict_ensure(&script->types, name, strlen(name), sizeof(void *))->value;

	if (!*known)
		*known = type_new(script, (struct type){.kind = TYPE_RECORD,
							.name = script_printf(script, "%s", name)});
	return *known;
}

static bool find_field(struct script *script, const struct type *record, struct position at,
		       struct near_miss *name, struct type_field *found)
{
	vec_for_each(field, &type_complete(script, record, at)->fields) {
		if (is_same(field->name, name->wanted)) {
			*found = *field;
			return true;
		}
		if (!*field->name && field->type->kind == TYPE_RECORD &&
		    find_field(script, field->type, at, name, found)) {
			found->offset += field->offset;
			return true;
		}
		if (*field->name)
			near_miss_offer(name, field->name);
	}
	return false;
}

struct type_field type_field(struct script *script, const struct type *record, const char *name,
			     struct position at)
{
	struct near_miss miss = {.wanted = name};
	struct type_field field;

	if (!find_field(script, record, at, &miss, &field))
		fail_near(script, at,
			  script_printf(script, "%s has no field", type_name(script, record)),
			  &miss);
	return field;
}
