#include "probe/preempt_count.h"

#include <bpf/btf.h>
#include <string.h>

enum { HARD_IRQ_MASK = 0xf << 16, MOVED_HARD_IRQ_MASK = 0xf << 24 };

/* Returns the variable's offset in the section, or -1. */
static int64_t offset_of(const struct btf *btf, const struct btf_type *section, const char *name)
{
	for (int i = 0; i < btf_vlen(section); i++) {
		const struct btf_var_secinfo *place = btf_var_secinfos(section) + i;
		const struct btf_type *variable = btf__type_by_id(btf, place->type);

		if (strcmp(btf__name_by_offset(btf, variable->name_off), name) == 0)
			return place->offset;
	}
	return -1;
}

struct preempt_count preempt_count_find(const struct kernel_support *support)
{
	const struct btf *btf = support->btf;
	int id = btf__find_by_name_kind(btf, ".data..percpu", BTF_KIND_DATASEC);

	if (id < 0)
		return (struct preempt_count){0};
	const struct btf_type *section = btf__type_by_id(btf, id);
	int64_t runqueue = offset_of(btf, section, "runqueues");
	/* From Linux 6.2 to 6.14 it follows the pointer to the current thread in a structure. */
	int64_t hot = offset_of(btf, section, "pcpu_hot");
	int64_t count = hot >= 0 ? hot + (int64_t)sizeof(void *)
				 : offset_of(btf, section, "__preempt_count");
	/* A kernel that counts the disabling of interrupts does so in the bits that they had. */
	bool has_moved = offset_of(btf, section, "local_interrupt_disable_state") >= 0;
	int64_t softnet = offset_of(btf, section, "softnet_data");

#ifdef __aarch64__
	count = runqueue; /* it is in the thread */
#endif
	if (runqueue < 0 || count < 0)
		return (struct preempt_count){0};
	return (struct preempt_count){.offset = count - runqueue,
				      .softnet_offset = softnet < 0 ? 0 : softnet - runqueue,
				      .hard_irq_mask =
					      has_moved ? MOVED_HARD_IRQ_MASK : HARD_IRQ_MASK};
}
