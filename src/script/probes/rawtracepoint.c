/* Raw tracepoints, which give the arguments of the kernel's own call. */
#include <bpf/btf.h>
#include <errno.h>

#include "script/probes/probe.h"

#define TYPEDEF_PREFIX "btf_trace_"

enum { MOST_ARGUMENTS = 12 };

static void add_raw(struct script *script, struct probe_search *search, const char *name)
{
	struct point *point = search_add(script, search, "%s", name);

	point->event = name;
	point->is_foreign = tracepoint_is_foreign(name);
}

static void find_raw(struct script *script, struct probe_search *search)
{
	const char *pattern = search->parts[search->part_count - 1];
	const struct module_btf *module;

	if (!search->is_listing && !has_wildcard(pattern) &&
	    (search->part_count == 1 || is_same(search->parts[0], "vmlinux"))) {
		add_raw(script, search, pattern);
		return;
	}
	for (size_t i = 0; (module = module_btf(script, i, search->at)); i++) {
		if (search->part_count > 1 && !wildcard_matches(search->parts[0], module->name))
			continue;
		for (uint32_t id = module_first_id(module->btf); id < btf__type_cnt(module->btf);
		     id++) {
			const struct btf_type *type = btf__type_by_id(module->btf, id);
			const char *name = btf__name_by_offset(module->btf, type->name_off);

			if (btf_is_typedef(type) && starts_with(name, TYPEDEF_PREFIX) &&
			    wildcard_matches(pattern, name + strlen(TYPEDEF_PREFIX)))
				add_raw(script, search, name + strlen(TYPEDEF_PREFIX));
		}
	}
}

static void list_values(struct script *script, struct point *point, struct probe_arguments *out)
{
	for (int i = 0; i < MOST_ARGUMENTS; i++)
		arguments_add_word(script, out, script_printf(script, "arg%d", i), 8 * i);
}

/* Each of these functions takes some private data, and then the tracepoint's arguments. */
static void list_fields(struct script *script, struct point *point, struct probe_arguments *out)
{
	static const char *const prefixes[] = {"__probestub_", "__traceiter_", "__bpf_trace_"};
	const struct module_btf *module;

	for (size_t i = 0; (module = module_btf(script, i, point->probe.at)); i++) {
		for (size_t j = 0; j < ARRAY_COUNT(prefixes); j++) {
			int id = btf__find_by_name_kind(
				module->btf,
				script_printf(script, "%s%s", prefixes[j], point->event),
				BTF_KIND_FUNC);

			if (id > 0) {
				arguments_from_btf(script, module->btf, id, 1, out);
				return;
			}
		}
	}
}

static int attach(struct script *script, const struct point *point, int program_fd,
		  struct attachments *attachments, struct error *err)
{
	if (attach_raw(attachments, program_fd, point->module ? NULL : point->event, err) == 0)
		return 0;
	return err->code == EINVAL ? error_set(err, "it has fewer arguments than the script reads")
				   : -1;
}

#define RAW_TRACEPOINT                                                                             \
	.names = "rawtracepoint rt", .form = "rawtracepoint:sched_switch", .least_parts = 1,       \
	.most_parts = 2, .find = find_raw, .list_values = list_values, .list_fields = list_fields, \
	.attach = attach

const struct provider rawtracepoint_provider = {
	RAW_TRACEPOINT,
	.program_type = BPF_PROG_TYPE_RAW_TRACEPOINT,
};

/* It needs BTF to be read, which most scripts are spared. */
static const struct provider typed_provider = {
	RAW_TRACEPOINT,
	.program_type = BPF_PROG_TYPE_TRACING,
	.attach_type = BPF_TRACE_RAW_TP,
};

void rawtracepoint_take_types(struct script *script, struct point *point)
{
	const struct module_btf *module;

	for (size_t i = 0; point->provider == &rawtracepoint_provider &&
			   (module = module_btf(script, i, point->probe.at));
	     i++) {
		int id = btf__find_by_name_kind(
			module->btf, script_printf(script, TYPEDEF_PREFIX "%s", point->event),
			BTF_KIND_TYPEDEF);

		if (id > 0) {
			point->provider = &typed_provider;
			point->module = script_keep(script, mem_copy(module, sizeof(*module)));
			point->id = id;
		}
	}
}
