/* iter: runs once for each task, open file or other object of the kernel's. */
#include <bpf/btf.h>

#include "script/probes/probe.h"

#define CONTEXT_PREFIX "bpf_iter__"

/* These walk one map or cgroup, which a probe has no way to name. */
static const char with_subject[] = "bpf_map_elem bpf_sk_storage_map sockmap cgroup";

static void find_iterators(struct script *script, struct probe_search *search)
{
	const struct module_btf *kernel = module_btf(script, 0, search->at);
	const struct btf *btf = kernel->btf;

	if (search->part_count > 1 && !search->is_listing)
		fail(script, search->at,
		     "an iterator cannot be pinned, since hookline itself prints what it finds");
	for (uint32_t id = 1; id < btf__type_cnt(btf); id++) {
		const struct btf_type *type = btf__type_by_id(btf, id);
		const char *name = btf__name_by_offset(btf, type->name_off);

		if (!btf_is_struct(type) || !starts_with(name, CONTEXT_PREFIX))
			continue;
		name += strlen(CONTEXT_PREFIX);
		if (!wildcard_matches(search->parts[0], name) ||
		    word_index(with_subject, name) >= 0)
			continue;
		int function = btf__find_by_name_kind(
			btf, script_printf(script, "bpf_iter_%s", name), BTF_KIND_FUNC);

		if (function < 0)
			continue;
		struct point *point = search_add(script, search, "%s", name);

		point->event = name;
		point->module = script_keep(script, mem_copy(kernel, sizeof(*kernel)));
		point->id = function;
	}
}

const struct type *iterator_context(struct script *script, const struct point *point)
{
	return type_record(script,
			   script_printf(script, "struct " CONTEXT_PREFIX "%s", point->event));
}

/* The first is the iterator's own state. */
static void list_fields(struct script *script, struct point *point, struct probe_arguments *out)
{
	arguments_from_btf(script, point->module->btf, point->id, 1, out);
	vec_for_each(argument, out)
		argument->offset += 8;
}

const struct provider iterator_provider = {
	.names = "iter it",
	.form = "iter:task",
	.least_parts = 1,
	.most_parts = 2,
	.program_type = BPF_PROG_TYPE_TRACING,
	.attach_type = BPF_TRACE_ITER,
	.trigger = TRIGGER_ITERATOR,
	.find = find_iterators,
	.list_fields = list_fields,
};
