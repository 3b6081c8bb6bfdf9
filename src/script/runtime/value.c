/* Values as text and as JSON. */
#include <arpa/inet.h>
#include <float.h>
#include <fnmatch.h>
#include <pwd.h>
#include <time.h>

#include "base/text.h"
#include "base/units.h"
#include "output/formats.h"
#include "script/runtime/runtime.h"
#include "target/cgroup.h"

static void append_json_string(struct bytes *out, const char *text)
{
	char *json = NULL;
	size_t size_bytes = 0;
	FILE *memory = open_memstream(&json, &size_bytes);

	if (!memory)
		return;
	json_write_string(memory, text);
	fclose(memory);
	bytes_add(out, json, size_bytes);
	free(json);
}

static void append_escaped(struct bytes *out, char *text, bool keeps_lines)
{
	while (*text) {
		size_t length = strcspn(text, keeps_lines ? "\n\t" : "");
		char ending = text[length];
		bool has_return = ending == '\n' && length && text[length - 1] == '\r';

		text[length - has_return] = '\0';
		char *escaped = text_escape(text);

		bytes_printf(out, "%s%s%.1s", escaped, has_return ? "\r" : "", &ending);
		free(escaped);
		text += length + !!ending;
	}
}

void string_append(const struct script *script, struct bytes *out, const char *text, size_t length,
		   enum style style)
{
	size_t plain = 0;

	while (plain < length && text[plain] >= ' ' && text[plain] <= '~')
		plain++;
	/* The script's author may well want colours. */
	if (style == STYLE_RAW ||
	    (style != STYLE_JSON &&
	     (plain == length || dict_find(&script->literals, text, length)))) {
		bytes_add(out, text, length);
		return;
	}
	char *copy = mem_copy(text, length);

	if (style == STYLE_JSON)
		append_json_string(out, copy);
	else
		append_escaped(out, copy, style == STYLE_TEXT);
	free(copy);
}

static size_t buffer_length(const struct type *type, const uint8_t *data)
{
	return min_u64(word_at(data) & ~BUFFER_IS_CUT, type->size_bytes - 8);
}

void buffer_append(const struct script *script, struct bytes *out, const struct type *type,
		   const uint8_t *data, char variant)
{
	for (size_t i = 0; i < buffer_length(type, data); i++) {
		uint8_t byte = data[8 + i];

		if (variant == 'h')
			bytes_printf(out, "%s%02x", i ? " " : "", byte);
		else if (variant || byte < ' ' || byte > '~')
			bytes_printf(out, "\\x%02x", byte);
		else
			bytes_add(out, &byte, 1);
	}
	if (word_at(data) & BUFFER_IS_CUT)
		bytes_printf(out, "%s", script->config.cut_mark);
}

/* A reader that keeps numbers as doubles would change those that a double cannot hold. */
void integer_append(struct bytes *out, uint64_t value, bool is_signed, enum style style)
{
	uint64_t size = is_signed && (int64_t)value < 0 ? -value : value;
	bool is_quoted =
		style == STYLE_JSON && size && size >> __builtin_ctzll(size) >> DBL_MANT_DIG;
	const char *quote = is_quoted ? "\"" : "";

	bytes_printf(out, is_signed ? "%s%ld%s" : "%s%lu%s", quote, value, quote);
}

static void append_json_buffer(struct bytes *out, const struct type *type, const uint8_t *data)
{
	bytes_printf(out, "[");
	for (size_t i = 0; i < buffer_length(type, data); i++)
		bytes_printf(out, "%s%d", i ? "," : "", (int8_t)data[8 + i]);
	bytes_printf(out, "]");
}

void time_append(struct bytes *out, const char *format, uint64_t wall_ns)
{
	time_t seconds = (time_t)(wall_ns / NS_PER_S);
	struct bytes plain = {0};
	struct tm parts;

	bytes_printf(&plain, "%s", "");
	while (*format) {
		int length = *format == '%' && format[1] ? 2 : 1;

		if (starts_with(format, "%f"))
			bytes_printf(&plain, "%06lu", wall_ns % NS_PER_S / NS_PER_US);
		else
			bytes_printf(&plain, "%.*s", length, format);
		format += length;
	}
	size_t room = 256 + 16 * plain.count;

	vec_reserve(out, out->count + room);
	out->count += strftime((char *)out->items + out->count, room, (const char *)plain.items,
			       localtime_r(&seconds, &parts));
	vec_free(&plain);
}

static const char *user_name(struct runtime *runtime, uid_t uid)
{
	char *name = map_get(&runtime->user_names, uid);

	if (!name) {
		const struct passwd *user = getpwuid(uid);

		name = user ? mem_string(user->pw_name) : mem_printf("%u", uid);
		map_put(&runtime->user_names, uid, name);
	}
	return name;
}

/* An id is never used again, so its path is sought once. */
static void append_cgroup(struct runtime *runtime, struct bytes *out, uint64_t id,
			  const char *hierarchies, enum style style)
{
	char *path = map_get(&runtime->cgroup_paths, id);

	if (!path) {
		path = cgroup_path_of(id) ?: mem_string("");
		map_put(&runtime->cgroup_paths, id, path);
	}
	if (!*path || fnmatch(hierarchies, "unified", 0) != 0)
		return;
	bytes_printf(out, "unified:");
	string_append(runtime->script, out, path, strlen(path), style);
}

/* The script's own string that a value names in its second word. */
static const char *literal_of(const struct script *script, const uint8_t *data)
{
	uint64_t index = word_at(data + 8);

	return index < script->literals.entries.count ? script->literals.entries.items[index]->key
						      : "";
}

/* A value that is kept as numbers and shown as a name. */
static void append_name(struct runtime *runtime, struct bytes *out, const struct type *type,
			const uint8_t *data, enum style style)
{
	uint64_t word = word_at(data);
	char address[INET6_ADDRSTRLEN] = "";

	switch (type->kind) {
	case TYPE_BUFFER:
		buffer_append(runtime->script, out, type, data, 0);
		break;
	case TYPE_INET:
		inet_ntop((int)word, data + 8, address, sizeof(address));
		bytes_printf(out, "%s", address);
		break;
	case TYPE_MAC:
		for (int i = 0; i < 6; i++)
			bytes_printf(out, "%s%02X", i ? ":" : "", data[i]);
		break;
	case TYPE_KSYM:
		kernel_name_append(runtime->script, out, word);
		break;
	case TYPE_TIME:
		/* A time of decades is from nsecs(tai), which counts from 1970 and not from boot.
		 */
		time_append(out, literal_of(runtime->script, data),
			    word >> 60 ? word : runtime->boot_ns + word);
		break;
	case TYPE_USER:
		bytes_printf(out, "%s", user_name(runtime, word));
		break;
	case TYPE_CGROUP:
		append_cgroup(runtime, out, word, literal_of(runtime->script, data), style);
		break;
	default:
		stack_book_append(runtime, out, type, word);
	}
}

/* Inside an array or a struct, a scalar takes only its own size. */
static uint64_t scalar_at(const struct type_field *field, const uint8_t *record)
{
	unsigned bits = field->bit_count ? field->bit_count : 8 * field->type->size_bytes;
	uint64_t word = 0;

	memcpy(&word, record + field->offset, min_u64(round_up(field->bit_shift + bits, 8) / 8, 8));
	word = word >> field->bit_shift << (64 - bits);
	return field->type->is_signed ? (uint64_t)((int64_t)word >> (64 - bits))
				      : word >> (64 - bits);
}

static void append_member(struct runtime *runtime, struct bytes *out,
			  const struct type_field *field, const uint8_t *record, enum style style)
{
	bool is_scalar = type_is_scalar(field->type);
	uint64_t word = is_scalar ? scalar_at(field, record) : 0;

	value_append(runtime, out, field->type,
		     is_scalar ? (const uint8_t *)&word : record + field->offset, style);
}

static void append_fields(struct runtime *runtime, struct bytes *out, const struct type *type,
			  const uint8_t *data, enum style style, size_t start)
{
	vec_for_each(field, &type->fields) {
		if (!*field->name && field->type->kind == TYPE_RECORD) {
			append_fields(runtime, out, field->type, data + field->offset, style,
				      start);
		} else if (*field->name) {
			bytes_printf(out, style == STYLE_JSON ? "%s\"%s\": " : "%s.%s = ",
				     out->count > start ? ", " : "", field->name);
			append_member(runtime, out, field, data, style);
		}
	}
}

static void append_array(struct runtime *runtime, struct bytes *out, const struct type *type,
			 const uint8_t *data, enum style style)
{
	bytes_printf(out, "[");
	for (size_t offset = 0; offset < type->size_bytes; offset += type->target->size_bytes) {
		bytes_printf(out, "%s", offset ? "," : "");
		append_member(
			runtime, out,
			&(struct type_field){.name = "", .type = type->target, .offset = offset},
			data, style);
	}
	bytes_printf(out, "]");
}

static void append_tuple(struct runtime *runtime, struct bytes *out, const struct type *type,
			 const uint8_t *data, enum style style)
{
	bytes_printf(out, style == STYLE_JSON ? "[" : "(");
	vec_for_each(field, &type->fields) {
		bytes_printf(out, "%s", !field->offset ? "" : style == STYLE_JSON ? "," : ", ");
		value_append(runtime, out, field->type, data + field->offset, style);
	}
	bytes_printf(out, style == STYLE_JSON ? "]" : ")");
}

static void append_scalar(struct bytes *out, const struct type *type, uint64_t value,
			  enum style style)
{
	const char *name =
		type_is_enum(type) && style != STYLE_JSON ? type_enumerator(type, value) : NULL;

	if (type->is_float)
		bytes_printf(out, "null");
	else if (type->is_bool)
		bytes_printf(out, value ? "true" : "false");
	else if (name)
		bytes_printf(out, "%s", name);
	else if (type->kind == TYPE_POINTER && style != STYLE_JSON)
		bytes_printf(out, "0x%lx", value);
	else
		integer_append(out, value, type->is_signed, style);
}

static void append_record(struct runtime *runtime, struct bytes *out, const struct type *type,
			  const uint8_t *data, enum style style)
{
	bool is_spaced = style != STYLE_JSON && type->fields.count;

	bytes_printf(out, is_spaced ? "{ " : "{");
	append_fields(runtime, out, type, data, style, out->count);
	bytes_printf(out, is_spaced ? " }" : "}");
}

void value_append(struct runtime *runtime, struct bytes *out, const struct type *type,
		  const uint8_t *data, enum style style)
{
	struct bytes name = {0};

	if (type_is_scalar(type)) {
		append_scalar(out, type, word_at(data), style);
	} else if (type->kind == TYPE_STRING) {
		string_append(runtime->script, out, (const char *)data,
			      strnlen((const char *)data, type->size_bytes), style);
	} else if (type->kind == TYPE_ARRAY) {
		append_array(runtime, out, type, data, style);
	} else if (type->kind == TYPE_TUPLE && !type_has_names(type)) {
		append_tuple(runtime, out, type, data, style);
	} else if (type->kind == TYPE_RECORD || type->kind == TYPE_TUPLE) {
		append_record(runtime, out, type, data, style);
	} else if (type->kind == TYPE_BUFFER && style == STYLE_JSON) {
		append_json_buffer(out, type, data);
	} else if (style == STYLE_JSON) {
		append_name(runtime, &name, type, data, STYLE_RAW);
		bytes_add(&name, "", 1);
		append_json_string(out, (const char *)name.items);
		vec_free(&name);
	} else {
		append_name(runtime, out, type, data, style);
	}
}

int value_compare(const struct type *type, const uint8_t *left, const uint8_t *right)
{
	if (type_is_scalar(type))
		return type->is_signed ? ORDER((int64_t)word_at(left), (int64_t)word_at(right))
				       : ORDER(word_at(left), word_at(right));
	if (type->kind == TYPE_TIME)
		return ORDER(word_at(left), word_at(right));
	if (type->kind != TYPE_TUPLE)
		return memcmp(left, right, type->size_bytes);
	vec_for_each(field, &type->fields) {
		int order = value_compare(field->type, left + field->offset, right + field->offset);

		if (order)
			return order;
	}
	return 0;
}
