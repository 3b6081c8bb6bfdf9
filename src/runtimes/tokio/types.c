#include "runtimes/tokio/types.h"

#include <dwarf.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "base/affix.h"
#include "symbols/search.h"
#include "symbols/source.h"

enum { MAX_NESTING = 32, MAX_MEMBERS = 1024, MAX_NAME_BYTES = 512 };

/* From this offset on, the entries of a unit are in this namespace. */
struct scope {
	uint64_t die_offset;
	const char *path; /* empty, or ending in "::" */
};

struct unit_index {
	VEC(struct scope) scopes;
	VEC(Dwarf_Die) variables;
};

struct rust_debug {
	struct elf_file *file;
	struct source_index *source;
	struct dict *names;
	struct map types; /* struct known_type, by the address of its entry */
	struct map units; /* struct unit_index, likewise */
};

struct known_type {
	struct rust_type type;
	Dwarf_Die die;
};

#define for_each_child(child, parent)                                                              \
	for (Dwarf_Die child, *more_ = dwarf_child(parent, &(child)) ? NULL : &(child); more_;     \
	     more_ = dwarf_siblingof(&(child), &(child)) ? NULL : &(child))

bool rust_types_open(struct rust_types *types, const struct elf_file *file, const char *path)
{
	struct rust_debug *debug = types->debug = mem_alloc(sizeof(*debug));

	debug->names = &types->names;
	debug->file = elf_file_adopt(fcntl(file->fd, F_DUPFD_CLOEXEC, 0));
	if (!debug->file)
		return false;
	debug->file->root_pid = file->root_pid;
	debug->file->binary_path = dict_intern(&types->names, path);
	debug->source = source_index_create(debug->file);
	return debug->source;
}

static void release_type(void *known)
{
	vec_free(&((struct known_type *)known)->type.members);
	free(known);
}

static void release_unit(void *value)
{
	struct unit_index *index = value;

	vec_free(&index->scopes);
	vec_free(&index->variables);
	free(index);
}

void rust_types_close(struct rust_types *types)
{
	if (types->debug) {
		map_free(&types->debug->types, release_type);
		map_free(&types->debug->units, release_unit);
		source_index_destroy(types->debug->source);
		elf_file_close(types->debug->file);
		free(types->debug);
	}
	map_free(&types->cells, NULL);
	map_free(&types->polled, NULL);
	dict_free(&types->names, NULL);
}

static const char *name_of(Dwarf_Die *die)
{
	return dwarf_diename(die) ?: "";
}

static bool has_number(Dwarf_Die *die, unsigned name, uint64_t *number)
{
	Dwarf_Attribute attribute;

	return dwarf_formudata(dwarf_attr(die, name, &attribute), number) == 0;
}

static uint64_t number_of(Dwarf_Die *die, unsigned name)
{
	uint64_t number;

	return has_number(die, name, &number) ? number : 0;
}

static bool refers_to(Dwarf_Die *die, unsigned name, Dwarf_Die *other)
{
	Dwarf_Attribute attribute;

	return dwarf_formref_die(dwarf_attr_integrate(die, name, &attribute), other);
}

/* Leaves out the name's generic arguments. */
static const char *join(struct rust_debug *debug, const char *path, const char *name,
			const char *ending)
{
	char text[MAX_NAME_BYTES];

	snprintf(text, sizeof(text), "%s%.*s%s", path, (int)strcspn(name, "<"), name, ending);
	return dict_intern(debug->names, text);
}

static void index_scope(struct rust_debug *debug, struct unit_index *index, Dwarf_Die *parent,
			const char *path, int nesting)
{
	for_each_child(die, parent)
	{
		if (!index->scopes.count || vec_last(&index->scopes)->path != path)
			vec_push(&index->scopes,
				 (struct scope){.die_offset = dwarf_dieoffset(&die), .path = path});
		if (dwarf_tag(&die) == DW_TAG_variable && nesting)
			vec_push(&index->variables, die);
		else if (dwarf_tag(&die) == DW_TAG_namespace && nesting < MAX_NESTING)
			index_scope(debug, index, &die, join(debug, path, name_of(&die), "::"),
				    nesting + 1);
	}
}

/* An entry does not refer to its parent, and libdw would walk the unit anew to find each one. */
static const struct unit_index *index_of(struct rust_debug *debug, Dwarf_Die *unit)
{
	struct unit_index *index = map_get(&debug->units, (uintptr_t)unit->addr);

	if (!index) {
		index = map_ensure(&debug->units, (uintptr_t)unit->addr, sizeof(*index));
		index_scope(debug, index, unit, "", 0);
	}
	return index;
}

static const char *path_of(struct rust_debug *debug, Dwarf_Die *die)
{
	Dwarf_Die unit;

	if (!dwarf_diecu(die, &unit, NULL, NULL))
		return "";
	const struct unit_index *index = index_of(debug, &unit);
	size_t after = count_up_to(index->scopes.items, index->scopes.count, sizeof(struct scope),
				   dwarf_dieoffset(die));

	return after ? index->scopes.items[after - 1].path : "";
}

/* The type that an entry has, or NULL. */
static struct rust_type *type_of(struct rust_debug *debug, Dwarf_Die *owner)
{
	Dwarf_Die die;

	if (!refers_to(owner, DW_AT_type, &die))
		return NULL;
	struct known_type *known = map_ensure(&debug->types, (uintptr_t)die.addr, sizeof(*known));

	if (!known->type.name)
		*known = (struct known_type){.type = {.name = "", .unread = debug}, .die = die};
	return &known->type;
}

static struct rust_member *add_member(struct rust_debug *debug, struct rust_type *type,
				      Dwarf_Die *die)
{
	struct rust_type *member_type =
		dwarf_tag(die) == DW_TAG_member ? type_of(debug, die) : NULL;

	if (!member_type || type->members.count == MAX_MEMBERS)
		return NULL;
	vec_push(&type->members,
		 (struct rust_member){.name = join(debug, "", name_of(die), ""),
				      .type = member_type,
				      .offset = number_of(die, DW_AT_data_member_location),
				      .file = ""});
	return vec_last(&type->members);
}

/* Each state of an async function has the place of its await. */
static void add_variant(struct rust_debug *debug, struct rust_type *type, Dwarf_Die *variant)
{
	Dwarf_Die die;
	struct rust_member *member =
		dwarf_child(variant, &die) ? NULL : add_member(debug, type, &die);

	if (!member)
		return;
	has_number(variant, DW_AT_discr_value, &member->tag);
	member->has_tag = dwarf_hasattr(variant, DW_AT_discr_value);
	member->line = (uint32_t)number_of(&die, DW_AT_decl_line);
	member->file = dict_intern(debug->names, dwarf_decl_file(&die) ?: "");
}

static void add_variants(struct rust_debug *debug, struct rust_type *type, Dwarf_Die *part)
{
	Dwarf_Die tag;
	Dwarf_Die tag_type;

	type->kind = RUST_ENUM;
	if (refers_to(part, DW_AT_discr, &tag) && refers_to(&tag, DW_AT_type, &tag_type)) {
		type->tag_offset = number_of(&tag, DW_AT_data_member_location);
		type->tag_bytes = number_of(&tag_type, DW_AT_byte_size);
	}
	for_each_child(variant, part) if (dwarf_tag(&variant) == DW_TAG_variant)
		add_variant(debug, type, &variant);
}

static bool is_owner(const char *name)
{
	return starts_with(name, "&mut ") || starts_with(name, "alloc::boxed::Box<");
}

/* The first method of each of these traits is the one that polls. */
static bool is_polled(const struct rust_type *type, const char *name)
{
	const char *trait = strstr(name, "dyn ");

	return trait && is_owner(name) && type->members.count == 2 &&
	       strcmp(type->members.items[1].name, "vtable") == 0 &&
	       (starts_with(trait, "dyn core::future::future::Future<") ||
		starts_with(trait, "dyn futures_core::stream::Stream<") ||
		starts_with(trait, "dyn http_body::Body<"));
}

struct rust_type *rust_type_load(struct rust_type *type)
{
	struct rust_debug *debug = type->unread;

	type->unread = NULL;
	if (!debug || !elf_file_is_intact(debug->file))
		return type;
	Dwarf_Die *die = &((struct known_type *)type)->die;
	int tag = dwarf_tag(die);

	type->size_bytes = number_of(die, DW_AT_byte_size);
	if (tag == DW_TAG_pointer_type) {
		type->kind = is_owner(name_of(die)) ? RUST_OWNER : RUST_POINTER;
		type->size_bytes = sizeof(uint64_t);
		type->target = type_of(debug, die);
	} else if (tag == DW_TAG_structure_type || tag == DW_TAG_union_type) {
		type->kind = tag == DW_TAG_union_type ? RUST_UNION : RUST_STRUCT;
		type->name = join(debug, path_of(debug, die), name_of(die), "");
		for_each_child(child, die)
		{
			if (dwarf_tag(&child) == DW_TAG_variant_part)
				add_variants(debug, type, &child);
			else
				add_member(debug, type, &child);
		}
		type->kind = is_polled(type, name_of(die)) ? RUST_POLLED : type->kind;
	}
	return type;
}

static bool is_thread_local(Dwarf_Die *variable, uint64_t *offset)
{
	Dwarf_Attribute attribute;
	Dwarf_Op *code;
	size_t count;

	if (dwarf_getlocation(dwarf_attr(variable, DW_AT_location, &attribute), &code, &count) ||
	    count != 2)
		return false;
	*offset = code[0].number;
	return code[1].atom == DW_OP_GNU_push_tls_address || code[1].atom == DW_OP_form_tls_address;
}

struct rust_thread_local rust_find_thread_local(struct rust_types *types, const char *crate,
						const char *path,
						bool (*accept)(struct rust_type *type))
{
	struct rust_debug *debug = types->debug;
	struct rust_thread_local found;
	Dwarf_Die die;

	for (Dwarf_CU *unit = NULL; dwarf_get_units(source_index_dwarf(debug->source), unit, &unit,
						    NULL, NULL, &die, NULL) == 0;) {
		/* A unit is named like "src/lib.rs/@/tokio.5f3a-cgu.0". */
		const char *own = strrchr(name_of(&die), '/');

		if (!own || !starts_with(own + 1, crate) || own[1 + strlen(crate)] != '.')
			continue;
		const struct unit_index *index = index_of(debug, &die);

		vec_for_each(variable, &index->variables)
			if (starts_with(path_of(debug, variable), path) &&
			    is_thread_local(variable, &found.offset) &&
			    (found.type = type_of(debug, variable)) && accept(found.type))
				return found;
	}
	return (struct rust_thread_local){0};
}

/* What the pointer in a wrapper such as Pin or NonNull points to. */
static struct rust_type *unwrap(struct rust_type *type)
{
	for (int nesting = 0; type && nesting < MAX_NESTING; nesting++) {
		if (rust_type_load(type)->target)
			return rust_type_load(type->target);
		type = type->members.count ? type->members.items[0].type : NULL;
	}
	return NULL;
}

/* The target of the first parameter or variable, in any scope, that is a wrapper of that name. */
static struct rust_type *find_wrapped(struct rust_debug *debug, Dwarf_Die *scope,
				      const char *wrapper, int nesting)
{
	for_each_child(die, scope)
	{
		int tag = dwarf_tag(&die);
		struct rust_type *type = tag == DW_TAG_formal_parameter || tag == DW_TAG_variable
						 ? type_of(debug, &die)
						 : NULL;

		if (type && strcmp(rust_type_load(type)->name, wrapper) == 0)
			return unwrap(type);
		if (nesting && (type = find_wrapped(debug, &die, wrapper, nesting - 1)))
			return type;
	}
	return NULL;
}

static struct rust_type *type_in_function(struct rust_debug *debug, struct map *known,
					  uint64_t address, const char *wrapper, int nesting)
{
	static struct rust_type none;
	struct rust_type *type = map_get(known, address);
	Dwarf_Die *function = !type && debug && elf_file_is_intact(debug->file)
				      ? source_index_function(debug->source, address)
				      : NULL;
	Dwarf_Die origin;

	if (function) {
		type = find_wrapped(debug, function, wrapper, nesting);
		if (!type && refers_to(function, DW_AT_abstract_origin, &origin))
			type = find_wrapped(debug, &origin, wrapper, nesting);
		map_put(known, address, type ?: &none);
	}
	return type == &none ? NULL : type;
}

struct rust_type *rust_cell_of(struct rust_types *types, uint64_t poll)
{
	return type_in_function(types->debug, &types->cells, poll,
				"tokio::runtime::task::harness::Harness", 2);
}

struct rust_type *rust_polled_by(struct rust_types *types, uint64_t poll)
{
	return type_in_function(types->debug, &types->polled, poll, "core::pin::Pin", 0);
}
