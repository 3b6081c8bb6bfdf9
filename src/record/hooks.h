/* The recorder's BPF programs: where each attaches, and which events need it. */
#pragma once

#include "probe/kernel_support.h"

enum hook_weight {
	HOOK_ESSENTIAL, /* without it, its groups cannot be recorded */
	HOOK_USEFUL,	/* without it, a warning */
	HOOK_OPTIONAL,	/* it depends on the machine, and nothing is missed where it is absent */
};

struct hook {
	const char *program;
	/* NULL if the program is only loaded, for a collector to attach or run. */
	const char *tracepoint;
	uint32_t groups; /* enum event_group: any of these needs it */
	enum hook_weight weight;
	const char *gives;	       /* what is missed without it */
	const char *unless_tracepoint; /* a better one, where the kernel has it */
	uint32_t unless_groups;	       /* whose own hooks do its work too */
	bool is_legacy;		       /* only the LEGACY build has it */
	const char *function; /* of the kernel, whose return it hooks in place of a tracepoint */
	bool is_detail;	      /* a light recording goes without it */
};

/* In the order of attaching, and followed by a zeroed one. */
extern const struct hook recorder_hooks[];

/* False for one that only stands in for a tracepoint that this kernel has. */
bool hook_applies(const struct hook *hook, const struct kernel_support *support);
