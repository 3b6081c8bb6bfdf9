#include "symbols/symbolizer.h"

#include <inttypes.h>
#include <string.h>

#include "base/address_space.h"
#include "base/demangle.h"
#include "base/units.h"
#include "symbols/moved_text.h"
#include "symbols/object_cache.h"
#include "symbols/perf_map.h"

#define REREAD_NS (250 * NS_PER_MS)

/* A process with many mappings is read more rarely, to spend at most 1/50 of the time on it. */
enum { REREAD_PAUSE_FACTOR = 50 };

struct region {
	struct mapped_range range;
	struct shared_object *shared; /* NULL for code without a file, as a JIT makes */
	struct object_cache *cache;
};

struct process {
	pid_t pid;
	pid_t parent; /* or 0 */
	struct address_space regions;
	struct perf_map *jit;
	struct unnamed_code unnamed;
	uint64_t tried_jit_version;
	uint64_t next_read_ns;	 /* when /proc may be asked about a gap again */
	uint64_t next_search_ns; /* the same for moved text */
	bool knows_moved_text;
};

struct symbolizer {
	struct object_cache objects;
	struct map processes;
	struct dict missing;
	char *stripped_file;
	uint32_t last_pending_id;
	void (*pack)(void *context, pid_t pid, uint64_t address, struct bytes *packed);
	void *pack_context;
};

struct symbolizer *symbolizer_create(bool downloads)
{
	struct symbolizer *symbolizer = mem_alloc(sizeof(*symbolizer));

	symbolizer->objects.fetcher = downloads ? fetcher_create() : NULL;
	/* The ids of different hosts must not meet in a merged trace. */
	symbolizer->last_pending_id = hash_bytes(&(uint64_t){clock_now_ns()}, sizeof(uint64_t));
	return symbolizer;
}

static void *copy_region(const void *item)
{
	const struct region *region = item;

	if (region->shared)
		region->shared->users++;
	return mem_copy(region, sizeof(*region));
}

static void release_region(void *item)
{
	struct region *region = item;

	if (region->shared)
		object_cache_release(region->cache, region->shared);
	free(region);
}

static const struct range_type region_type = {.copy = copy_region, .release = release_region};

static void destroy_process(void *value)
{
	struct process *process = value;

	address_space_free(&process->regions, &region_type);
	perf_map_destroy(process->jit);
	unnamed_code_free(&process->unnamed);
	free(process);
}

void symbolizer_destroy(struct symbolizer *symbolizer)
{
	if (!symbolizer)
		return;
	map_free(&symbolizer->processes, destroy_process);
	object_cache_free(&symbolizer->objects);
	fetcher_destroy(symbolizer->objects.fetcher);
	dict_free(&symbolizer->missing, NULL);
	free(symbolizer->stripped_file);
	free(symbolizer);
}

static struct process *ensure_process(struct symbolizer *symbolizer, pid_t pid)
{
	struct process *process = map_ensure(&symbolizer->processes, pid, sizeof(*process));

	process->pid = pid;
	return process;
}

static struct object *object_of(const struct region *region)
{
	return region && region->shared ? region->shared->object : NULL;
}

/*
 * A library can be unloaded and its addresses reused, but not the program itself. Other memory in
 * place of its code is a copy, and that is known even if the process is gone before /proc is read.
 */
static bool is_copy_of_program(const struct process *process, const struct mapping *mapping)
{
	const struct region *old = address_space_find(&process->regions, mapping->start);
	GElf_Shdr header;

	if (!object_of(old) || mapping->end > old->range.end)
		return false;
	const struct elf_file *file = object_binary(object_of(old))->file;

	return file->header.e_type == ET_EXEC || elf_file_section(file, ".interp", &header);
}

void symbolizer_map(struct symbolizer *symbolizer, pid_t pid, const struct mapping *mapping)
{
	struct process *process = ensure_process(symbolizer, pid);
	struct region region = {.range = {.start = mapping->start,
					  .end = mapping->end,
					  .file_offset = mapping->file_offset},
				.cache = &symbolizer->objects};
	bool is_vdso = strcmp(mapping->path, "[vdso]") == 0;

	if (mapping->start >= mapping->end ||
	    (!mapping_has_file(mapping) && is_copy_of_program(process, mapping)))
		return;
	if (is_vdso)
		region.range.file_offset = 0;
	if (is_vdso || mapping_has_file(mapping))
		region.shared = object_cache_acquire(&symbolizer->objects, pid, mapping);
	/* A short-lived process in a container is gone by now, but its parent has the same root. */
	if (region.shared && !region.shared->object && process->parent) {
		object_cache_release(&symbolizer->objects, region.shared);
		region.shared =
			object_cache_acquire(&symbolizer->objects, process->parent, mapping);
	}
	if (!region.shared && !process->jit && mapping->path[0] != '[')
		process->jit = perf_map_create(pid);
	if (!object_of(&region) && object_of(address_space_find(&process->regions, mapping->start)))
		process->knows_moved_text = false;
	address_space_map(&process->regions, &region_type, mem_copy(&region, sizeof(region)));
}

void symbolizer_unmap(struct symbolizer *symbolizer, pid_t pid, uint64_t start, uint64_t end)
{
	struct process *process = map_get(&symbolizer->processes, pid);

	if (process)
		address_space_unmap(&process->regions, &region_type, start, end);
}

struct reading {
	struct symbolizer *symbolizer;
	const struct process *process;
};

static void replace_mapping(void *context, const struct mapping *mapping)
{
	const struct reading *reading = context;

	symbolizer_map(reading->symbolizer, reading->process->pid, mapping);
}

static void fill_gap(void *context, const struct mapping *mapping)
{
	const struct reading *reading = context;

	if (!address_space_find(&reading->process->regions, mapping->end - 1))
		replace_mapping(context, mapping);
}

/* When a reading of /proc that began at start_ns, and has just ended, may be repeated. */
static uint64_t next_reading_ns(uint64_t start_ns)
{
	return start_ns + max_u64(REREAD_NS, (clock_now_ns() - start_ns) * REREAD_PAUSE_FACTOR);
}

void symbolizer_read_process(struct symbolizer *symbolizer, pid_t pid)
{
	struct process *process = ensure_process(symbolizer, pid);
	uint64_t start_ns = clock_now_ns();
	struct error err;

	mappings_read(pid, fill_gap,
		      &(struct reading){.symbolizer = symbolizer, .process = process}, &err);
	process->next_read_ns = next_reading_ns(start_ns);
}

static void restore_moved_text(struct symbolizer *symbolizer, struct process *process)
{
	uint64_t start_ns = clock_now_ns();

	if (start_ns < process->next_search_ns)
		return;
	moved_text_find(process->pid, replace_mapping,
			&(struct reading){.symbolizer = symbolizer, .process = process});
	process->knows_moved_text = true;
	process->next_search_ns = next_reading_ns(start_ns);
}

void symbolizer_fork(struct symbolizer *symbolizer, pid_t parent, pid_t child)
{
	if (parent == child)
		return;
	symbolizer_forget(symbolizer, child);
	const struct process *original = map_get(&symbolizer->processes, parent);

	if (!original)
		return;
	struct process *copy = ensure_process(symbolizer, child);

	copy->parent = parent;
	copy->regions = address_space_copy(&original->regions, &region_type);
}

void symbolizer_exec(struct symbolizer *symbolizer, pid_t pid)
{
	pid_t parent = ensure_process(symbolizer, pid)->parent;

	symbolizer_forget(symbolizer, pid);
	ensure_process(symbolizer, pid)->parent = parent;
}

void symbolizer_forget(struct symbolizer *symbolizer, pid_t pid)
{
	struct process *process = map_remove(&symbolizer->processes, pid);

	if (process)
		destroy_process(process);
}

/* Where an address leads. */
struct place {
	struct process *process;
	const struct region *region; /* NULL if nothing is mapped there */
	struct object *object;	     /* NULL unless an ELF file is */
	uint64_t linked_address;
};

static const struct region *find_region(struct symbolizer *symbolizer, struct process *process,
					uint64_t address)
{
	const struct region *region = address_space_find(&process->regions, address);

	if (!region && clock_now_ns() >= process->next_read_ns) {
		symbolizer_read_process(symbolizer, process->pid);
		region = address_space_find(&process->regions, address);
	}
	if (!region || object_of(region) || process->knows_moved_text)
		return region;
	restore_moved_text(symbolizer, process);
	return address_space_find(&process->regions, address);
}

static struct place locate(struct symbolizer *symbolizer, pid_t pid, uint64_t address)
{
	struct place place = {.process = ensure_process(symbolizer, pid)};

	place.region = find_region(symbolizer, place.process, address);
	if (!place.region)
		return place;
	struct object *object = object_of(place.region);
	uint64_t offset = address - place.region->range.start + place.region->range.file_offset;

	if (object &&
	    elf_file_address_of(object_binary(object)->file, offset, &place.linked_address))
		place.object = object;
	return place;
}

/* Some JITs run their code from a file in memory, so any region that is not ELF may be theirs. */
static const struct symbol *find_jitted(const struct place *place, uint64_t address)
{
	if (!place->region)
		return NULL;
	if (!place->process->jit)
		place->process->jit = perf_map_create(place->process->pid);
	return perf_map_at(place->process->jit, address);
}

static void note_nameless_code(struct symbolizer *symbolizer, struct object *object)
{
	if (!symbolizer->stripped_file && object_lacks_debug_file(object))
		symbolizer->stripped_file = mem_string(basename(object_binary(object)->path));
}

static void pack_from_file(struct symbolizer *symbolizer, const struct place *place,
			   struct bytes *packed)
{
	bool is_downloading = object_is_downloading(place->object);
	uint32_t pending_id = 0;

	if (object_pack(place->object, place->linked_address, packed))
		return;
	const char *name = basename(object_binary(place->object)->path);

	if (is_downloading)
		pending_id = unnamed_code_add(&place->region->shared->unnamed,
					      place->linked_address, &symbolizer->last_pending_id);
	note_nameless_code(symbolizer, place->object);
	pack_nameless_frame(name, pending_id, packed);
}

static void pack_jitted(struct symbolizer *symbolizer, const struct place *place, uint64_t address,
			struct bytes *packed)
{
	const struct symbol *symbol = find_jitted(place, address);
	const struct shared_object *shared = place->region->shared;

	if (symbol) {
		stack_pack_frame(
			packed,
			&(struct frame){.function = symbol->name, .object = "jit", .file = ""});
		return;
	}
	if (shared)
		dict_intern(&symbolizer->missing, shared->name);
	pack_nameless_frame(
		shared ? shared->name : "jit",
		unnamed_code_add(&place->process->unnamed, address, &symbolizer->last_pending_id),
		packed);
}

void symbolizer_pack_by(struct symbolizer *symbolizer,
			void (*pack)(void *context, pid_t pid, uint64_t address,
				     struct bytes *packed),
			void *context)
{
	symbolizer->pack = pack;
	symbolizer->pack_context = context;
}

void symbolizer_pack(struct symbolizer *symbolizer, pid_t pid, uint64_t address,
		     struct bytes *packed)
{
	if (symbolizer->pack)
		symbolizer->pack(symbolizer->pack_context, pid, address, packed);
	else
		symbolizer_pack_named(symbolizer, pid, address, packed);
}

void symbolizer_pack_named(struct symbolizer *symbolizer, pid_t pid, uint64_t address,
			   struct bytes *packed)
{
	struct place place = locate(symbolizer, pid, address);

	if (!place.region)
		pack_nameless_frame("", 0, packed);
	else if (!place.object)
		pack_jitted(symbolizer, &place, address, packed);
	else
		pack_from_file(symbolizer, &place, packed);
}

static const struct symbol *find_in_perf_map(void *map, uint64_t address)
{
	return perf_map_at(map, address);
}

static const struct symbol *find_in_object(void *object, uint64_t address)
{
	return object_symbol(object, address);
}

static void name_pending_jitted(struct process *process, const struct late_name_sink *sink)
{
	uint64_t version = perf_map_refresh(process->jit);

	if (version != process->tried_jit_version)
		unnamed_code_resolve(&process->unnamed, find_in_perf_map, process->jit, sink);
	process->tried_jit_version = version;
}

void symbolizer_name_pending(struct symbolizer *symbolizer, const struct late_name_sink *sink)
{
	map_for_each(entry, &symbolizer->processes)
		if (((struct process *)entry->value)->jit)
			name_pending_jitted(entry->value, sink);
	vec_for_each(each, &symbolizer->objects.all) {
		struct shared_object *shared = *each;

		if (!shared->unnamed.ids.count || object_is_downloading(shared->object))
			continue;
		unnamed_code_resolve(&shared->unnamed, find_in_object, shared->object, sink);
		unnamed_code_free(&shared->unnamed);
	}
}

void symbolizer_finish_downloads(struct symbolizer *symbolizer)
{
	if (symbolizer->objects.fetcher)
		fetcher_finish(symbolizer->objects.fetcher);
}

char *symbolizer_name(struct symbolizer *symbolizer, pid_t pid, uint64_t address, uint64_t *offset)
{
	struct place place = locate(symbolizer, pid, address);
	const struct symbol *symbol = place.object
					      ? object_symbol(place.object, place.linked_address)
					      : find_jitted(&place, address);

	if (!symbol && place.object)
		note_nameless_code(symbolizer, place.object);
	if (!symbol)
		return NULL;
	*offset = (place.object ? place.linked_address : address) - symbol->address;
	return demangle(symbol->name);
}

struct code_below {
	uint64_t address;
	uint64_t found; /* an address in the last code from a file before it, or 0 */
};

static void find_code_below(void *context, const void *item)
{
	struct code_below *search = context;
	const struct region *region = item;

	if (region->shared && region->range.end <= search->address)
		search->found = region->range.end - 1;
}

/* Where an address is as linked, given a mapping of the file's code. 0 if that is none. */
static uint64_t link_address(const struct elf_file *file, const struct region *region,
			     uint64_t address)
{
	const struct mapped_range *range = &region->range;

	vec_for_each(segment, &file->segments)
		if (segment->p_flags & PF_X &&
		    range->file_offset < segment->p_offset + segment->p_filesz &&
		    segment->p_offset < range->file_offset + range->end - range->start)
			return address - range->start + range->file_offset - segment->p_offset +
			       segment->p_vaddr;
	return 0;
}

static bool has_data_at(const struct elf_file *file, uint64_t address)
{
	vec_for_each(segment, &file->segments)
		if (address - segment->p_vaddr < segment->p_memsz)
			return true;
	return false;
}

/* Only code's mappings are followed, and a binary's variables come after its code. */
char *symbolizer_variable(struct symbolizer *symbolizer, pid_t pid, uint64_t address)
{
	struct code_below search = {.address = address};
	const struct process *process = ensure_process(symbolizer, pid);

	address_space_visit(&process->regions, find_code_below, &search);
	const struct region *region = address_space_find(&process->regions, search.found);
	struct object *object = region ? object_of(region) : NULL;
	struct binary *binary = object ? object_binary(object) : NULL;
	uint64_t linked = binary && binary_is_intact(binary)
				  ? link_address(binary->file, region, address)
				  : 0;
	const struct symbol *symbol = linked && has_data_at(binary->file, linked)
					      ? symtab_at(binary_symtab(binary), linked)
					      : NULL;

	if (!symbol || symbol->kind != SYMBOL_DATA)
		return NULL;
	char *name = demangle(symbol->name);
	char *text = linked == symbol->address
			     ? mem_string(name)
			     : mem_printf("%s+%" PRIu64, name, linked - symbol->address);

	free(name);
	return text;
}

const char *symbolizer_file(struct symbolizer *symbolizer, pid_t pid, uint64_t address)
{
	const struct region *region = locate(symbolizer, pid, address).region;

	return region && region->shared ? region->shared->name : "unknown";
}

struct binary *symbolizer_binary(struct symbolizer *symbolizer, pid_t pid, uint64_t address,
				 uint64_t *bias)
{
	struct place place = locate(symbolizer, pid, address);

	*bias = address - place.linked_address;
	return place.object ? object_binary(place.object) : NULL;
}

const struct cfi_rule *symbolizer_rule(struct symbolizer *symbolizer, pid_t pid, uint64_t address,
				       bool is_in_call)
{
	static const struct cfi_rule unknown = {.kind = CFI_UNKNOWN};
	struct place place = locate(symbolizer, pid, address);

	if (place.object)
		return object_rule(place.object, place.linked_address, is_in_call);
	return place.region ? &unknown : NULL;
}

const char *symbolizer_missing_file(const struct symbolizer *symbolizer, size_t index)
{
	const struct dict *missing = &symbolizer->missing;

	return index < missing->entries.count ? missing->entries.items[index]->key : NULL;
}

const char *symbolizer_stripped_file(const struct symbolizer *symbolizer)
{
	return symbolizer->stripped_file;
}
