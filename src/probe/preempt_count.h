/* Where the kernel keeps each CPU's preempt count, and which of its bits mean an interrupt. */
#pragma once

#include "probe/kernel_support.h"

struct preempt_count {
	int64_t offset;		/* from the CPU's run queue */
	int64_t softnet_offset; /* of the network's softirq state, likewise; or 0 */
	uint32_t hard_irq_mask; /* 0 if the count is not found */
};

struct preempt_count preempt_count_find(const struct kernel_support *support);
