#include "probe/kernel_support.h"

#include <bpf/btf.h>
#include <string.h>

#include "base/affix.h"
#include "probe/loader.h"

/* Its type is a pointer to a function, whose first parameter is not one of the arguments. */
static void add_tracepoint(struct kernel_support *support, const char *name,
			   const struct btf_type *type)
{
	const struct btf_type *pointer = btf__type_by_id(support->btf, type->type);
	unsigned *arguments =
		dict_ensure(&support->tracepoints, name, strlen(name), sizeof(*arguments))->value;

	*arguments = btf_vlen(btf__type_by_id(support->btf, pointer->type)) - 1;
}

int kernel_support_load(struct kernel_support *support, struct error *err)
{
	static const char prefix[] = "btf_trace_";

	*support = (struct kernel_support){.btf = loader_read_btf(err)};
	if (!support->btf)
		return -1;
	for (uint32_t id = 1; id < btf__type_cnt(support->btf); id++) {
		const struct btf_type *type = btf__type_by_id(support->btf, id);

		if (!btf_is_typedef(type))
			continue;
		const char *name = btf__name_by_offset(support->btf, type->name_off);

		if (starts_with(name, prefix))
			add_tracepoint(support, name + strlen(prefix), type);
	}
	return 0;
}

void kernel_support_free(struct kernel_support *support)
{
	btf__free(support->btf);
	support->btf = NULL;
	dict_free(&support->tracepoints, NULL);
}

bool kernel_has_tracepoint(const struct kernel_support *support, const char *name)
{
	return dict_find(&support->tracepoints, name, strlen(name));
}

unsigned kernel_tracepoint_arguments(const struct kernel_support *support, const char *name)
{
	const struct dict_entry *entry = dict_find(&support->tracepoints, name, strlen(name));

	return entry ? *(const unsigned *)entry->value : 0;
}

bool kernel_has_function(const struct kernel_support *support, const char *name)
{
	return btf__find_by_name_kind(support->btf, name, BTF_KIND_FUNC) > 0;
}
