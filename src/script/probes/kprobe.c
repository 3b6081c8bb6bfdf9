/* kprobe and kretprobe. */
#include <ctype.h>
#include <unistd.h>

#include "script/probes/probe.h"
#include "symbols/kernel.h"

struct kernel_symbols *script_kernel_symbols(struct script *script)
{
	if (!script->kernel_symbols)
		script->kernel_symbols = kernel_symbols_create(NULL);
	return script->kernel_symbols;
}

static struct point *add_function(struct script *script, struct probe_search *search,
				  const char *module, const char *name, uint64_t offset)
{
	struct point *point =
		search_add(script, search, "%s%s%s%s", module ? module : "", module ? ":" : "",
			   name, offset ? script_printf(script, "+%lu", offset) : "");

	point->function = point->site.function = script_printf(script, "%s", name);
	point->site.offset = offset;
	return point;
}

/* The list takes long to read, and attaching tells whether one function exists. */
static void add_unlisted(struct script *script, struct probe_search *search, const char *module,
			 const char *name, uint64_t offset)
{
	bool is_own = !module || is_same(module, "vmlinux");

	if (!is_own && access(script_printf(script, "/sys/module/%s", module), F_OK) != 0) {
		error_set(&search->why_none, "the module %s is not loaded", module);
		return;
	}
	struct point *point = add_function(script, search, module, name, offset);

	/* One that is built into the kernel has no such file, and its functions are the kernel's.
	 */
	if (!is_own && access(script_printf(script, "/sys/module/%s/initstate", module), F_OK) == 0)
		point->site.function = script_printf(script, "%s:%s", module, name);
}

static void add_address(struct script *script, struct probe_search *search, const char *text)
{
	char *end;
	uint64_t address = strtoull(text, &end, 0);

	if (*end || search->part_count > 1)
		fail(script, search->at, "an address is written like kprobe:0xffffffff81000000");
	if (!script->options.is_unsafe)
		fail(script, search->at, "a kprobe at an address needs --unsafe");
	struct point *point = search_add(script, search, "%#lx", address);
	const struct kernel_symbol *symbol =
		kernel_symbols_at(script_kernel_symbols(script), address);

	point->function = symbol ? symbol->name : text;
	point->site.offset = address;
}

static void find_functions(struct script *script, struct probe_search *search)
{
	const char *module = search->part_count > 1 ? search->parts[0] : NULL;
	uint64_t offset = 0;
	const char *pattern = split_offset(script, search, &offset);

	if (!attach_has_kprobe()) {
		error_set(&script->error, "this kernel was built without kprobes");
		error_hint(&script->error,
			   "a tracepoint may do instead: 'hookline list' shows them");
		fail_with(script, search->at, &script->error);
	}
	if (!search->is_listing && isdigit((unsigned char)*pattern)) {
		add_address(script, search, search->parts[search->part_count - 1]);
		return;
	}
	if (!search->is_listing && !has_wildcard(pattern) && !(module && has_wildcard(module))) {
		add_unlisted(script, search, module, pattern, offset);
		return;
	}
	kernel_functions_read(&script->kernel_functions);
	vec_for_each(function, &script->kernel_functions.list)
		if (wildcard_matches(pattern, function->name) &&
		    (!module || wildcard_matches(module, function->module)))
			add_function(script, search, module ? function->module : NULL,
				     function->name, offset);
}

const struct provider kprobe_provider = {
	.names = "kprobe k",
	.form = "kprobe:vfs_read",
	.least_parts = 1,
	.most_parts = 2,
	.program_type = BPF_PROG_TYPE_KPROBE,
	.has_cookies = true,
	.find = find_functions,
	.list_values = registers_list_values,
	.attach = attach_site,
};

const struct provider kretprobe_provider = {
	.names = "kretprobe kr",
	.form = "kretprobe:vfs_read",
	.least_parts = 1,
	.most_parts = 2,
	.program_type = BPF_PROG_TYPE_KPROBE,
	.is_return = true,
	.has_cookies = true,
	.find = find_functions,
	.list_values = registers_list_values,
	.attach = attach_site,
};
