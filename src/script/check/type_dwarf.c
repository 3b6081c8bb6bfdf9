/* A program's own types and the parameters of its functions, from its DWARF. */
#include <dwarf.h>

#include "base/text.h"
#include "base/units.h"
#include "probe/target_binaries.h"
#include "script/probes/probe.h"
#include "symbols/binary.h"
#include "symbols/source.h"

static const struct type *type_of(struct script *script, Dwarf_Die *die, int depth);

static uint64_t number_of(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word value = 0;

	return dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &value) ? 0 : value;
}

/* Finds the type that an entry refers to, without typedefs and qualifiers. */
static bool peel(Dwarf_Die *die, Dwarf_Die *type)
{
	Dwarf_Attribute attribute;

	return dwarf_formref_die(dwarf_attr_integrate(die, DW_AT_type, &attribute), type) &&
	       dwarf_peel_type(type, type) == 0;
}

static bool is_record(Dwarf_Die *die)
{
	int tag = dwarf_tag(die);

	return tag == DW_TAG_structure_type || tag == DW_TAG_union_type || tag == DW_TAG_class_type;
}

static const struct type *record_of(struct script *script, Dwarf_Die *die)
{
	const char *tag = dwarf_diename(die);
	const char *name = script_printf(script, "%s %s",
					 dwarf_tag(die) == DW_TAG_union_type ? "union" : "struct",
					 tag ? tag : "(anonymous)");

	if (dwarf_hasattr(die, DW_AT_declaration))
		return type_record(script, name);
	struct type *record = map_get(&script->foreign_types, (uintptr_t)die->addr);

	if (!record) {
		record = type_new(
			script,
			(struct type){.kind = TYPE_RECORD,
				      .name = name,
				      .size_bytes =
					      min_u64(number_of(die, DW_AT_byte_size), INT32_MAX),
				      .align_bytes = 8,
				      .die = script_keep(script, mem_copy(die, sizeof(*die)))});
		map_put(&script->foreign_types, (uintptr_t)die->addr, record);
	}
	return record;
}

/* range is one dimension, and its siblings are the further ones. */
static const struct type *array_of(struct script *script, const struct type *item, Dwarf_Die range,
				   int depth)
{
	uint64_t count = dwarf_hasattr(&range, DW_AT_upper_bound)
				 ? number_of(&range, DW_AT_upper_bound) + 1
				 : number_of(&range, DW_AT_count);

	if (depth < MAX_NESTING && dwarf_siblingof(&range, &range) == 0)
		item = array_of(script, item, range, depth + 1);
	return type_array(script, item,
			  count <= INT32_MAX / max_u64(item->size_bytes, 1) ? count : 0);
}

static const struct type *scalar_of(struct script *script, Dwarf_Die *type)
{
	uint64_t encoding = number_of(type, DW_AT_encoding);
	uint64_t size_bytes = number_of(type, DW_AT_byte_size);
	const char *name = dwarf_diename(type);

	if (name && is_same(name, "char"))
		return &type_char;
	if (encoding == DW_ATE_float)
		return type_float(script, size_bytes);
	if (encoding == DW_ATE_boolean && size_bytes == 1)
		return &type_bool;
	if (size_bytes > 8)
		return type_array(script, TYPE_UINT64, 2);
	return type_integer(size_bytes,
			    encoding == DW_ATE_signed || encoding == DW_ATE_signed_char);
}

static const struct type *type_of(struct script *script, Dwarf_Die *die, int depth)
{
	Dwarf_Die type;
	Dwarf_Die range;

	if (depth > MAX_NESTING || !peel(die, &type))
		return &type_void;
	switch (dwarf_tag(&type)) {
	case DW_TAG_base_type:
	case DW_TAG_enumeration_type:
		return scalar_of(script, &type);
	case DW_TAG_pointer_type:
	case DW_TAG_reference_type:
	case DW_TAG_rvalue_reference_type:
		return type_pointer(script, type_of(script, &type, depth + 1));
	case DW_TAG_array_type:
		return dwarf_child(&type, &range)
			       ? &type_void
			       : array_of(script, type_of(script, &type, depth + 1), range, depth);
	default:
		return is_record(&type) ? record_of(script, &type) : &type_void;
	}
}

static uint64_t bit_offset_of(Dwarf_Die *member)
{
	uint64_t bits = 8 * number_of(member, DW_AT_data_member_location) +
			number_of(member, DW_AT_data_bit_offset);

	/* Before DWARF 5 a bit field was placed from the top of its word. */
	if (dwarf_hasattr(member, DW_AT_bit_offset))
		bits += 8 * number_of(member, DW_AT_byte_size) -
			number_of(member, DW_AT_bit_offset) - number_of(member, DW_AT_bit_size);
	return bits;
}

/* A base class is often only declared, and may be defined in no file at hand: then it is void. */
static const struct type *define_base(struct script *script, const struct type *type)
{
	if (type->kind != TYPE_RECORD || type->die || type->is_complete)
		return type;
	const struct type *own = dwarf_find_record(script, type->name, false);

	own = own ? own : dwarf_find_record(script, type->name, true);
	return own ? own : &type_void;
}

/* The file is not to be trusted: a member must lie within what holds it, and not hold that. */
static bool fits(const struct type_field *field, uint64_t offset, const struct type *record)
{
	const struct type *item = field->type;
	size_t size_bytes = field->bit_count ? round_up(field->bit_shift + field->bit_count, 8) / 8
					     : item->size_bytes;

	while (item->kind == TYPE_ARRAY)
		item = item->target;
	return item->kind != TYPE_VOID && !item->is_being_read &&
	       (!field->bit_count || field->type->kind == TYPE_INTEGER) &&
	       offset + size_bytes <= record->size_bytes;
}

void dwarf_complete(struct script *script, struct type *record, struct position at)
{
	Dwarf_Die member;

	record->is_complete = record->is_being_read = true;
	for (int end = dwarf_child(record->die, &member); !end;
	     end = dwarf_siblingof(&member, &member)) {
		if ((dwarf_tag(&member) != DW_TAG_member &&
		     dwarf_tag(&member) != DW_TAG_inheritance) ||
		    dwarf_hasattr(&member, DW_AT_declaration))
			continue;
		const char *name = dwarf_diename(&member);
		uint64_t bits = bit_offset_of(&member);
		struct type_field field = {
			.name = name ? script_keep(script, text_escape(name)) : "",
			.type = type_of(script, &member, 0),
			.offset = bits / 8,
			.bit_shift = bits % 8,
			.bit_count = min_u64(number_of(&member, DW_AT_bit_size), 64)};

		if (!*field.name)
			field.type = define_base(script, field.type);
		if (!fits(&field, bits / 8, record))
			continue;
		if (field.type->die || field.type->kind == TYPE_ARRAY)
			type_complete(script, field.type, at);
		list_push(script, &record->fields, field);
	}
	record->is_being_read = false;
}

struct source_index *script_source_index(struct script *script, const struct elf_file *file)
{
	struct source_index *index = map_get(&script->source_indexes, (uintptr_t)file);

	if (!index && (index = source_index_create(file)))
		map_put(&script->source_indexes, (uintptr_t)file, index);
	return index;
}

static const struct type *find_in_file(struct script *script, const struct elf_file *file,
				       const char *name)
{
	struct source_index *index = script_source_index(script, file);
	Dwarf_Die die;

	for (Dwarf_CU *unit = NULL; index && dwarf_get_units(source_index_dwarf(index), unit, &unit,
							     NULL, NULL, &die, NULL) == 0;)
		for (int end = dwarf_child(&die, &die); !end; end = dwarf_siblingof(&die, &die))
			if (is_record(&die) && !dwarf_hasattr(&die, DW_AT_declaration) &&
			    dwarf_diename(&die) &&
			    is_same(dwarf_diename(&die), strchr(name, ' ') + 1))
				return record_of(script, &die);
	return NULL;
}

const struct type *dwarf_find_record(struct script *script, const char *name, bool is_in_debug_file)
{
	const struct type *record = NULL;

	vec_for_each(entry, &script->binaries.entries) {
		const struct target_binaries *copies = (*entry)->value;
		const struct binary *binary = copies->count ? copies->items[0]->binary : NULL;
		const struct elf_file *file = !binary		 ? NULL
					      : is_in_debug_file ? binary->debug
								 : binary->file;

		if (file && !record)
			record = find_in_file(script, file, name);
	}
	return record;
}

static bool is_floating(Dwarf_Die *parameter)
{
	Dwarf_Die type;

	return peel(parameter, &type) && number_of(&type, DW_AT_encoding) == DW_ATE_float;
}

/* Other languages, and the copies of a function that GCC specialises, pass things their own way. */
static bool follows_abi(Dwarf_Die *function, const struct symbol *symbol)
{
	Dwarf_Die unit;
	int language = dwarf_diecu(function, &unit, NULL, NULL) ? dwarf_srclang(&unit) : -1;

	return language != DW_LANG_Go && language != DW_LANG_Rust && symbol &&
	       !strchr(symbol->name, '.');
}

/* The type that an entry refers to, as C writes it. NULL for one such as an array or a function. */
static const char *spell_type(struct script *script, Dwarf_Die *die, int depth)
{
	static const struct {
		int tag;
		const char *before;
		const char *after;
		bool is_named;
	} forms[] = {
		{.tag = DW_TAG_base_type, .is_named = true},
		{.tag = DW_TAG_typedef, .is_named = true},
		{.tag = DW_TAG_class_type, .is_named = true},
		{.tag = DW_TAG_structure_type, .before = "struct ", .is_named = true},
		{.tag = DW_TAG_union_type, .before = "union ", .is_named = true},
		{.tag = DW_TAG_enumeration_type, .before = "enum ", .is_named = true},
		{.tag = DW_TAG_const_type, .before = "const "},
		{.tag = DW_TAG_volatile_type, .before = "volatile "},
		{.tag = DW_TAG_restrict_type},
		{.tag = DW_TAG_pointer_type, .after = "*"},
		{.tag = DW_TAG_reference_type, .after = "&"},
	};
	Dwarf_Attribute attribute;
	Dwarf_Die type;

	if (!dwarf_formref_die(dwarf_attr_integrate(die, DW_AT_type, &attribute), &type))
		return "void";
	for (size_t i = 0; depth < MAX_NESTING && i < ARRAY_COUNT(forms); i++) {
		if (forms[i].tag != dwarf_tag(&type))
			continue;
		const char *inner = forms[i].is_named ? dwarf_diename(&type)
						      : spell_type(script, &type, depth + 1);

		if (!inner || !*inner)
			return NULL;
		/* A pointer's own qualifier follows its star. */
		if (forms[i].before && inner[strlen(inner) - 1] == '*')
			return script_printf(script, "%s %.*s", inner,
					     (int)strlen(forms[i].before) - 1, forms[i].before);
		return script_printf(script, "%s%s%s", forms[i].before ?: "", inner,
				     forms[i].after ?: "");
	}
	return NULL;
}

void dwarf_list_parameters(struct script *script, struct point *point, struct probe_arguments *out)
{
	struct binary *binary = point->binary;
	struct source_index *index =
		script_source_index(script, binary->debug ? binary->debug : binary->file);
	const struct symbol *symbol = symtab_at(binary_symtab(binary), point->address);
	Dwarf_Die *function = index ? source_index_function(index, point->address) : NULL;
	struct probe_arguments words = {0};
	Dwarf_Die die;

	if (!function)
		return;
	const struct type *result = type_of(script, function, 0);
	/* A struct passed or returned by value takes registers by rules not followed here. */
	bool is_known = follows_abi(function, symbol) && symbol->address == point->address &&
			result->kind != TYPE_RECORD;
	size_t used = 0;

	registers_list_values(script, point, &words);
	for (int end = dwarf_child(function, &die); !end; end = dwarf_siblingof(&die, &die)) {
		if (dwarf_tag(&die) != DW_TAG_formal_parameter)
			continue;
		const struct type *type = type_of(script, &die, 0);
		const char *name = dwarf_diename(&die);
		struct argument argument = {0};

		is_known = is_known && type_is_scalar(type) &&
			   starts_with(words.items[used].name, "arg") && words.items[used].type;
		if (is_known && !is_floating(&die)) {
			argument = words.items[used++];
			argument.type = type;
		}
		argument.name = script_keep(script, text_escape(name ? name : ""));
		argument.source_type = spell_type(script, &die, 0);
		if (name)
			list_push(script, out, argument);
	}
}
