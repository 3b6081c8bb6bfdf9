/* The kernel's types and enumerators, converted from its BTF as a script comes to need them. */
#include <bpf/btf.h>
#include <dirent.h>

#include "base/units.h"
#include "probe/loader.h"
#include "script/check/type.h"

#define BTF_FOLDER "/sys/kernel/btf"

struct btf *kernel_btf(struct script *script, struct position at)
{
	if (script->btf)
		return script->btf;
	script->btf = loader_read_btf(&script->error);
	if (!script->btf)
		fail_with(script, at, &script->error);
	list_push(script, &script->btfs,
		  (struct module_btf){.name = "vmlinux", .btf = script->btf});
	return script->btf;
}

static const struct type *record_from_btf(struct script *script, const struct btf *btf, uint32_t id)
{
	const struct btf_type *raw = btf__type_by_id(btf, id);
	const char *tag = btf__name_by_offset(btf, raw->name_off);
	bool is_union = btf_is_union(raw) || (btf_is_fwd(raw) && btf_kflag(raw));
	const char *name = script_printf(script, "%s %s", is_union ? "union" : "struct",
					 *tag ? tag : "(anonymous)");

	if (btf_is_fwd(raw))
		return type_record(script, name);
	return type_new(script, (struct type){.kind = TYPE_RECORD,
					      .name = name,
					      .size_bytes = raw->size,
					      .align_bytes = max_u64(btf__align_of(btf, id), 1),
					      .btf = btf,
					      .btf_id = id});
}

static const struct type *convert(struct script *script, const struct btf *btf, uint32_t id)
{
	const struct btf_type *raw = btf__type_by_id(btf, id);
	const char *name = btf__name_by_offset(btf, raw->name_off);
	struct type *type;

	switch (btf_kind(raw)) {
	case BTF_KIND_FLOAT:
		return type_float(script, raw->size);
	case BTF_KIND_INT:
		if (raw->size > 8)
			return type_array(script, TYPE_UINT64, raw->size / 8);
		if (is_same(name, "char"))
			return &type_char;
		if (btf_int_encoding(raw) & BTF_INT_BOOL && raw->size == 1)
			return &type_bool;
		return type_integer(raw->size, btf_int_encoding(raw) & BTF_INT_SIGNED);
	case BTF_KIND_ENUM:
	case BTF_KIND_ENUM64:
		type = type_new(script, *type_integer(raw->size, btf_kflag(raw)));
		type->name = script_printf(script, "enum %s", name);
		type->btf = btf;
		type->btf_id = id;
		return type;
	case BTF_KIND_PTR:
		return type_pointer(script, type_from_btf(script, btf, raw->type));
	case BTF_KIND_ARRAY:
		return type_array(script, type_from_btf(script, btf, btf_array(raw)->type),
				  btf_array(raw)->nelems);
	case BTF_KIND_STRUCT:
	case BTF_KIND_UNION:
	case BTF_KIND_FWD:
		return record_from_btf(script, btf, id);
	default:
		return btf_is_mod(raw) || btf_is_typedef(raw)
			       ? type_from_btf(script, btf, raw->type)
			       : &type_void;
	}
}

const struct type *type_from_btf(struct script *script, const struct btf *btf, uint32_t id)
{
	if (id < module_first_id(btf))
		btf = script->btf;
	uint64_t key = (uintptr_t)btf__type_by_id(btf, id);
	const struct type *type = map_get(&script->foreign_types, key);

	if (!type) {
		type = convert(script, btf, id);
		map_put(&script->foreign_types, key, (void *)type);
	}
	return type;
}

const struct type *type_named(struct script *script, const char *name)
{
	const struct type *type = type_known(script, name);
	bool is_enum = starts_with(name, "enum ");

	if (type)
		return type;
	int id = btf__find_by_name_kind(kernel_btf(script, (struct position){0}),
					is_enum ? name + strlen("enum ") : name,
					is_enum ? BTF_KIND_ENUM : BTF_KIND_TYPEDEF);

	if (id <= 0)
		id = btf__find_by_name_kind(script->btf, name, BTF_KIND_STRUCT);
	if (id > 0)
		return type_from_btf(script, script->btf, id);
	return is_enum ? type_integer(4, false) : NULL;
}

static void read_modules(struct script *script)
{
	DIR *folder = opendir(BTF_FOLDER);

	for (struct dirent *entry; folder && (entry = readdir(folder));) {
		const char *path = script_printf(script, BTF_FOLDER "/%s", entry->d_name);
		bool is_module = *entry->d_name != '.' && !is_same(entry->d_name, "vmlinux");
		struct module_btf module = {
			.name = strrchr(path, '/') + 1,
			.btf = is_module ? btf__parse_raw_split(path, script->btf) : NULL};

		if (module.btf)
			list_push(script, &script->btfs, module);
	}
	if (folder)
		closedir(folder);
	script->has_module_btfs = true;
}

const struct module_btf *module_btf(struct script *script, size_t index, struct position at)
{
	kernel_btf(script, at);
	if (index && !script->has_module_btfs)
		read_modules(script);
	return index < script->btfs.count ? &script->btfs.items[index] : NULL;
}

uint32_t module_first_id(const struct btf *btf)
{
	return btf__base_btf(btf) ? btf__type_cnt(btf__base_btf(btf)) : 1;
}

static const struct type *find_record(struct script *script, const char *name, struct position at)
{
	struct near_miss miss = {.wanted = strchr(name, ' ') + 1};
	int kind = starts_with(name, "union") ? BTF_KIND_UNION : BTF_KIND_STRUCT;
	const struct type *own = dwarf_find_record(script, name, false);
	const struct module_btf *module;

	/* A library's debug file is slow to read and repeats the kernel's names: it comes last. */
	if (own)
		return own;
	for (size_t i = 0; (module = module_btf(script, i, at)); i++) {
		const struct btf *btf = module->btf;

		for (uint32_t id = module_first_id(btf); id < btf__type_cnt(btf); id++) {
			const struct btf_type *raw = btf__type_by_id(btf, id);

			if (btf_kind(raw) != kind)
				continue;
			if (is_same(btf__name_by_offset(btf, raw->name_off), miss.wanted))
				return record_from_btf(script, btf, id);
			near_miss_offer(&miss, btf__name_by_offset(btf, raw->name_off));
		}
	}
	own = dwarf_find_record(script, name, true);
	if (own)
		return own;
	fail_near(script, at, kind == BTF_KIND_UNION ? "unknown union" : "unknown struct", &miss);
}

const struct type *type_complete(struct script *script, const struct type *type, struct position at)
{
	struct type *record = (struct type *)type;

	if (type->kind == TYPE_ARRAY)
		type_complete(script, type->target, at);
	if (type->kind != TYPE_RECORD || type->is_complete)
		return type;
	if (!record->btf_id && !record->die)
		*record = *find_record(script, record->name, at);
	if (record->die) {
		if (!record->is_complete)
			dwarf_complete(script, record, at);
		return type;
	}
	const struct btf_type *raw = btf__type_by_id(record->btf, record->btf_id);

	record->is_complete = true;
	for (int i = 0; i < btf_vlen(raw); i++) {
		const struct btf_member *member = &btf_members(raw)[i];
		uint32_t bits = btf_member_bit_offset(raw, i);
		struct type_field field = {
			.name = btf__name_by_offset(record->btf, member->name_off),
			.type = type_complete(script,
					      type_from_btf(script, record->btf, member->type), at),
			.offset = bits / 8,
			.bit_shift = bits % 8,
			.bit_count = btf_member_bitfield_size(raw, i)};

		list_push(script, &record->fields, field);
	}
	return type;
}

static const char *enumerator(const struct btf *btf, const struct btf_type *raw, int index,
			      int64_t *value)
{
	if (btf_is_enum64(raw)) {
		*value = (int64_t)btf_enum64_value(&btf_enum64(raw)[index]);
		return btf__name_by_offset(btf, btf_enum64(raw)[index].name_off);
	}
	*value = btf_enum(raw)[index].val;
	if (!btf_kflag(raw))
		*value &= UINT32_MAX;
	return btf__name_by_offset(btf, btf_enum(raw)[index].name_off);
}

bool type_enumerator_at(const struct type *type, size_t index, struct named_constant *constant)
{
	const struct btf_type *raw = type->btf ? btf__type_by_id(type->btf, type->btf_id) : NULL;

	if (index >= (raw ? btf_vlen(raw) : type->enumerators->count))
		return false;
	if (raw)
		constant->name = enumerator(type->btf, raw, (int)index, &constant->value);
	else
		*constant = type->enumerators->items[index];
	return true;
}

const char *type_enumerator(const struct type *type, uint64_t value)
{
	struct named_constant constant;

	for (size_t i = 0; type_enumerator_at(type, i, &constant); i++)
		if ((uint64_t)constant.value == value)
			return constant.name;
	return NULL;
}

bool constant_find_in_kernel(struct script *script, struct near_miss *name,
			     struct named_constant *found)
{
	const struct btf *btf = kernel_btf(script, (struct position){0});

	/* Suggestions are slow to weigh, so they wait for a second look. */
	for (int is_missing = 0; is_missing < 2; is_missing++) {
		for (uint32_t id = 1; id < btf__type_cnt(btf); id++) {
			const struct btf_type *raw = btf__type_by_id(btf, id);

			for (int i = 0; btf_is_any_enum(raw) && i < btf_vlen(raw); i++) {
				const char *known = enumerator(btf, raw, i, &found->value);

				if (is_missing) {
					near_miss_offer(name, known);
				} else if (is_same(known, name->wanted)) {
					found->type = type_from_btf(script, btf, id);
					return true;
				}
			}
		}
	}
	return false;
}
