/* Chooses how many of a service's requests a light recording follows. */
#pragma once

#include <stdint.h>

/* A zeroed one follows every request. */
struct request_budget {
	double spent_calls; /* beyond the steady rate */
	uint32_t shift;	    /* one turn in 2 to the power of this is followed */
};

/* What the service did since the last update, followed or not. See bpf/shared_sampling.h. */
struct demand {
	uint64_t calls;
	uint64_t turns;
	uint64_t elapsed_ns;
};

void request_budget_update(struct request_budget *budget, struct demand demand);
