#include "prog/profile/code_map.h"

#include <string.h>

#include "base/affix.h"
#include "prog/profile/profile.h"

enum { PAGE_BITS = 12 };

static void add_region(struct program_code_map *map, struct region region)
{
	char *frame_name = mem_printf("%s%s", region.name, region.code ? BPF_FRAME_SUFFIX : "");

	region.frame_name = dict_intern(&map->names, frame_name);
	free(frame_name);
	for (uint64_t page = region.address >> PAGE_BITS;
	     page <= (region.address + region.size_bytes) >> PAGE_BITS; page++) {
		struct regions *regions = map_ensure(&map->pages, page, sizeof(*regions));

		vec_push(regions, region);
	}
}

const struct region *code_map_find(const struct program_code_map *map, uint64_t address,
				   uint64_t time_ns)
{
	const struct regions *regions = map_get(&map->pages, address >> PAGE_BITS);
	const struct region *found = NULL;

	for (size_t i = 0; regions && i < regions->count; i++) {
		const struct region *region = &regions->items[i];

		if (address - region->address < region->size_bytes && region->since_ns <= time_ns &&
		    (!found || region->since_ns >= found->since_ns))
			found = region;
	}
	return found;
}

static void add_code(struct program_code_map *map, struct program_code *code, uint64_t since_ns)
{
	vec_push(&map->codes, code);
	vec_for_each(function, &code->functions)
		add_region(map, (struct region){.address = function->address,
						.since_ns = since_ns,
						.size_bytes = function->size_bytes,
						.name = function->name,
						.code = code,
						.offset = function->offset});
}

/* The kernel calls a function bpf_prog_TAG_NAME. Returns the TAG, or NULL for another symbol. */
static const char *tag_in(const char *name)
{
	static const char prefix[] = "bpf_prog_";

	return starts_with(name, prefix) && strlen(name) >= strlen(prefix) + 2 * BPF_TAG_SIZE
		       ? name + strlen(prefix)
		       : NULL;
}

void code_map_add_symbol(struct program_code_map *map, uint64_t time_ns, uint64_t address,
			 uint32_t size_bytes, const char *name)
{
	struct region region = {.address = address,
				.since_ns = time_ns,
				.size_bytes = size_bytes,
				.name = dict_intern(&map->names, name)};

	add_region(map, region);
	if (tag_in(region.name))
		vec_push(&map->unclaimed, region);
}

/* A program that was gone before it could be copied is known by its symbols alone. */
static struct program_code *code_of_symbols(const struct regions *symbols, uint32_t id)
{
	struct program_code *code = NULL;

	vec_for_each(symbol, symbols) {
		const char *tag = tag_in(symbol->name) ?: "";
		const char *name = strchr(tag, '_') ? strchr(tag, '_') + 1 : "(unnamed)";
		char *own_tag = mem_printf("%.*s", 2 * BPF_TAG_SIZE, tag);

		code = code ?: code_create(id, name, own_tag, "unknown");
		vec_push(&code->functions,
			 (struct program_code_function){.name = dict_intern(&code->strings, name),
							.address = symbol->address,
							.size_bytes = symbol->size_bytes});
		free(own_tag);
	}
	return code;
}

void code_map_add_program(struct program_code_map *map, uint64_t time_ns, uint32_t id)
{
	bool is_known = false;

	vec_for_each(code, &map->codes)
		is_known |= (*code)->id == id;
	struct program_code *code =
		is_known ? NULL : code_fetch(id) ?: code_of_symbols(&map->unclaimed, id);

	if (code)
		add_code(map, code, time_ns);
	map->unclaimed.count = 0;
}

static void release_regions(void *value)
{
	struct regions *regions = value;

	vec_free(regions);
	free(regions);
}

void code_map_free(struct program_code_map *map)
{
	vec_for_each(code, &map->codes)
		code_destroy(*code);
	vec_free(&map->codes);
	vec_free(&map->unclaimed);
	map_free(&map->pages, release_regions);
	dict_free(&map->names, NULL);
}
