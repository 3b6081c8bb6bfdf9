/* What script_stacks.bpf.c shares with user space, besides the recorder's stacks. */
#pragma once

#include "bpf/shared_stacks.h"

#define SCRIPT_STACKS_SECTION "hookline_library"

/* The low bits of an id are the script's: how many frames to show, and whether to skip the first.
 */
#define SCRIPT_ID_OPTIONS 0xffULL
enum { SCRIPT_ID_FRAMES = 0x7f, SCRIPT_ID_SKIPS_FIRST = 0x80 };

enum { SCRATCHES_PER_CPU = 3, SENT_STACK_SLOTS = 1 << 16 };

/* Who uses each of a CPU's elements of stack_scratch. */
struct scratch_claims {
	__u64 users[SCRATCHES_PER_CPU];
	__u64 owners[SCRATCHES_PER_CPU]; /* the address of the thread, or 0 */
	__u64 refusals;
};
