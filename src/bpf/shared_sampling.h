/* How a light recording keeps to its budget for requests. It is free to change. */
#pragma once

#include "bpf/shared.h"

/* Sockets share a budget by a hash of the address that they serve or call. 0 is none. */
enum { SAMPLED_SERVICES = 64 };

/*
 * A turn is what a socket carries from a request until the next, so one request unless they are
 * pipelined. The counts are estimates for all turns, followed or not.
 */
struct service_sampling {
	__u64 calls;
	__u64 turns;
	__u32 shift; /* user space sets it: one turn in 2 to the power of this is followed */
} __attribute__((aligned(64)));
