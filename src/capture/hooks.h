/* The recorder's BPF programs: where each attaches, and which events need it. */
#pragma once

#include "base/dict.h"

enum hook_weight {
	HOOK_ESSENTIAL, /* without it, its groups cannot be recorded */
	HOOK_USEFUL,	/* without it, a warning */
	HOOK_OPTIONAL,	/* it depends on the machine, and nothing is missed where it is absent */
};

struct hook {
	const char *program;
	/* NULL if the program is only loaded, for a feature to attach or run. */
	const char *tracepoint;
	uint32_t groups; /* enum event_group: any of these needs it */
	enum hook_weight weight;
	const char *gives; /* what is missed without it */
};

/* In the order of attaching, and followed by a zeroed one. */
extern const struct hook recorder_hooks[];

/* What the running kernel offers, by its BTF. */
struct kernel_offer {
	struct btf *btf;
	struct dict tracepoints;
};

int kernel_offer_load(struct kernel_offer *offer, struct error *err);
void kernel_offer_free(struct kernel_offer *offer);
bool kernel_has_tracepoint(const struct kernel_offer *offer, const char *name);
bool kernel_has_function(const struct kernel_offer *offer, const char *name);
