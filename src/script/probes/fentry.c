/* fentry and fexit: kernel functions through trampolines, with their types from BTF. */
#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <unistd.h>

#include "script/probes/probe.h"

int arguments_from_btf(struct script *script, const struct btf *btf, uint32_t function_id,
		       int first, struct probe_arguments *out)
{
	const struct btf_type *prototype =
		btf__type_by_id(btf, btf__type_by_id(btf, function_id)->type);
	int offset = 0;

	for (int i = first; i < btf_vlen(prototype); i++) {
		const struct btf_param *parameter = &btf_params(prototype)[i];
		struct argument argument = {.name = btf__name_by_offset(btf, parameter->name_off),
					    .type = type_from_btf(script, btf, parameter->type),
					    .offset = offset};

		if (argument.type->size_bytes)
			list_push(script, out, argument);
		offset += (int)round_up(argument.type->size_bytes, 8);
	}
	return offset;
}

int module_open_btf(const struct module_btf *module)
{
	for (uint32_t id = 0;
	     module && btf__base_btf(module->btf) && !bpf_btf_get_next_id(id, &id);) {
		char name[64] = "";
		struct bpf_btf_info info = {.name = (uintptr_t)name, .name_len = sizeof(name)};
		uint32_t size_bytes = sizeof(info);
		int fd = bpf_btf_get_fd_by_id(id);

		if (fd < 0)
			continue;
		if (!bpf_obj_get_info_by_fd(fd, &info, &size_bytes) && info.kernel_btf &&
		    is_same(name, module->name))
			return fd;
		close(fd);
	}
	return 0;
}

static void find_in_module(struct script *script, struct probe_search *search,
			   const struct module_btf *module)
{
	const char *pattern = search->parts[search->part_count - 1];

	for (uint32_t id = module_first_id(module->btf); id < btf__type_cnt(module->btf); id++) {
		const struct btf_type *type = btf__type_by_id(module->btf, id);
		const char *name = btf__name_by_offset(module->btf, type->name_off);

		if (!btf_is_func(type) || !wildcard_matches(pattern, name))
			continue;
		struct point *point = search_add(script, search, "%s:%s", module->name, name);

		point->function = name;
		point->module = script_keep(script, mem_copy(module, sizeof(*module)));
		point->id = id;
	}
}

static void find_functions(struct script *script, struct probe_search *search)
{
	bool is_one = !has_wildcard(search->parts[search->part_count - 1]);
	const struct module_btf *module;

	for (size_t i = 0;
	     !(is_one && search->found.count) && (module = module_btf(script, i, search->at)); i++)
		if (search->part_count == 1 || wildcard_matches(search->parts[0], module->name))
			find_in_module(script, search, module);
}

static void list_fields(struct script *script, struct point *point, struct probe_arguments *out)
{
	const struct btf *btf = point->module->btf;
	struct argument result = {.name = "retval"};
	uint32_t prototype = btf__type_by_id(btf, point->id)->type;

	result.offset = arguments_from_btf(script, btf, point->id, 0, out);
	result.type = type_from_btf(script, btf, btf__type_by_id(btf, prototype)->type);
	if (point->provider->is_return && result.type->size_bytes)
		list_push(script, out, result);
}

static void list_values(struct script *script, struct point *point, struct probe_arguments *out)
{
	list_fields(script, point, out);
	for (size_t i = 0; i < out->count; i++)
		if (!is_same(out->items[i].name, "retval"))
			out->items[i].name = script_printf(script, "arg%zu", i);
}

static int attach(struct script *script, const struct point *point, int program_fd,
		  struct attachments *attachments, struct error *err)
{
	return attach_raw(attachments, program_fd, NULL, err);
}

#define TRAMPOLINE(its_names, its_form, type)                                                      \
	.names = (its_names), .form = (its_form), .least_parts = 1, .most_parts = 2,               \
	.program_type = BPF_PROG_TYPE_TRACING, .attach_type = (type), .find = find_functions,      \
	.list_values = list_values, .list_fields = list_fields, .attach = attach

const struct provider fentry_provider = {
	TRAMPOLINE("fentry kfunc f", "fentry:vfs_read", BPF_TRACE_FENTRY),
};

const struct provider fexit_provider = {
	TRAMPOLINE("fexit kretfunc fr", "fexit:vfs_read", BPF_TRACE_FEXIT),
	.is_return = true,
};
