/* uprobe and uretprobe. */
#include <ctype.h>
#include <unistd.h>

#include "script/probes/probe.h"

static int find_returns(struct script *script, struct uprobe_file *file,
			const struct function *function, struct point *point, struct error *err)
{
	struct exits exits = {0};

	if (uprobe_find_exits(file, function, &exits, err) < 0)
		return -1;
	if (exits.sites.items)
		script_keep(script, exits.sites.items);
	vec_for_each(site, &exits.sites)
		if (!site->restarts)
			list_push(script, &point->returns, *site);
	point->is_paired = true;
	/* Go's computed jumps are switches. */
	point->may_miss_returns = exits.may_miss && !binary_is_go(file->binary);
	return 0;
}

/* With --unsafe, the script's author vouches that it begins an instruction. */
static int check_address_given(const struct script *script, struct uprobe_file *file,
			       uint64_t address, struct error *err)
{
	return script->options.is_unsafe ? uprobe_check_instruction(file, address, err)
					 : uprobe_check_address(file, address, err);
}

/* Decides which instructions the point is on. */
static int place(struct script *script, struct uprobe_file *file, const struct function *function,
		 struct point *point, struct error *err)
{
	if (point->address != function->address)
		return check_address_given(script, file, point->address, err);
	if (uprobe_find_single_entry(file, function, &point->entry, err) < 0)
		return -1;
	point->site.offset += point->entry.skipped_bytes;
	if (!point->provider->is_return || script->config.uses_kernel_uretprobes)
		return 0;
	return find_returns(script, file, function, point, err);
}

bool search_add_user_function(struct script *script, struct probe_search *search,
			      struct uprobe_file *file, const char *path,
			      const struct function *function, uint64_t offset)
{
	const char *quote = strchr(function->name, ':') ? "\"" : "";
	struct point *point =
		search_add(script, search, "%s:%s%s%s%s", path, quote, function->name, quote,
			   offset ? script_printf(script, "+%lu", offset) : "");

	point->function = function->name;
	point->binary = file->binary;
	point->address = function->address + offset;
	point->site.offset = function->file_offset + offset;
	if (search->is_listing || place(script, file, function, point, &search->why_none) == 0)
		return true;
	search->found.count--;
	return false;
}

static void find_address(struct script *script, struct probe_search *search,
			 struct uprobe_file *file, const char *path, const char *text)
{
	const struct elf_file *elf = file->binary->file;
	char *end;
	struct function function = {.address = strtoull(text, &end, 0), .name = (char *)text};

	if (*end || !elf_file_offset_of(elf, function.address, &function.file_offset))
		fail(script, search->at, "%s has no address %s", path, text);
	const struct symbol *symbol = symtab_at(binary_symtab(file->binary), function.address);
	bool is_start = (symbol && symbol->address == function.address) ||
			elf_file_function_size(elf, function.address);

	if (!is_start && check_address_given(script, file, function.address, &search->why_none) < 0)
		return;
	search_add_user_function(script, search, file, path, &function, 0);
}

static void add_functions(struct script *script, struct probe_search *search,
			  struct uprobe_file *file, const char *path,
			  const struct functions *functions, uint64_t offset)
{
	size_t refused = 0;

	vec_for_each(function, functions) {
		if (offset && function->size_bytes && offset >= function->size_bytes)
			fail(script, search->at, "%s is only %lu bytes long", function->name,
			     function->size_bytes);
		refused += !search_add_user_function(script, search, file, path, function, offset);
	}
	if (refused && search->found.count)
		script_warn(script, "%zu of the functions in %s are left out, as with this: %s",
			    refused, path, search->why_none.message);
}

static void find_in_binary(struct script *script, struct probe_search *search,
			   struct uprobe_file *file, const char *path)
{
	uint64_t offset = 0;
	const char *pattern = split_offset(script, search, &offset);
	struct functions functions = {0};

	if (search->provider->is_return && script->config.uses_kernel_uretprobes &&
	    !script->options.is_unsafe)
		fail(script, search->at,
		     "kernel_uretprobes can crash a program, so it needs --unsafe");
	if (isdigit((unsigned char)*pattern)) {
		find_address(script, search, file, path, pattern);
		return;
	}
	int status = binary_find_functions(file->binary, pattern, &functions, &search->why_none);

	/* Since glibc 2.34 these are empty, and their functions are in libc. */
	if (status < 0 && word_index("libpthread libdl librt", path) >= 0 &&
	    (file = script_open_file(script, "libc", &script->error)))
		binary_find_functions(file->binary, pattern, &functions, &script->error);
	vec_for_each(function, &functions) {
		script_keep(script, function->name);
		free(function->symbol);
	}
	if (functions.items)
		script_keep(script, functions.items);
	add_functions(script, search, file, path, &functions, offset);
}

static void find_functions(struct script *script, struct probe_search *search)
{
	if (search->part_count > 1 && strchr(search->parts[0], '@') &&
	    isdigit((unsigned char)*search->parts[1]) && access(search->parts[0], F_OK) != 0) {
		search_source_line(script, search);
		return;
	}
	if (search->part_count == 3 && !is_same(search->parts[1], "cpp"))
		fail(script, search->at,
		     "a name with colons needs quotes, as in uprobe:./app:\"Queue::pop\"");
	search_binaries(script, search, search->part_count > 1 ? search->parts[0] : "*",
			find_in_binary);
}

const struct provider uprobe_provider = {
	.names = "uprobe u",
	.form = "uprobe:/bin/bash:readline",
	.least_parts = 1,
	.most_parts = 3,
	.program_type = BPF_PROG_TYPE_KPROBE,
	.has_cookies = true,
	.find = find_functions,
	.list_values = registers_list_values,
	.list_fields = dwarf_list_parameters,
	.attach = attach_site,
};

const struct provider uretprobe_provider = {
	.names = "uretprobe ur",
	.form = "uretprobe:/bin/bash:readline",
	.least_parts = 1,
	.most_parts = 3,
	.program_type = BPF_PROG_TYPE_KPROBE,
	.is_return = true,
	.has_cookies = true,
	.find = find_functions,
	.list_values = registers_list_values,
	.attach = attach_site,
};
