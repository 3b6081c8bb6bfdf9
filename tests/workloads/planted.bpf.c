/*
 * A hook with a known hot line, behind a tail call and a bpf_loop callback. It acts only for the
 * harness of "prog" and for the workload "getppid_loop". The build makes several variants:
 * ROUNDS is the loop's length, HOOK the section, and EMPTY_TABLE leaves the tail call unfilled.
 */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

#ifndef ROUNDS
#define ROUNDS 100
#endif
#ifndef HOOK
#define HOOK "raw_tp/sys_enter"
#endif

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 8);
	__type(key, __u32);
	__type(value, __u64);
} seeds SEC(".maps");

__u64 sink;

static __noinline __u64 scramble(__u64 value)
{
#pragma clang loop unroll(disable)
	for (int round = 0; round < ROUNDS; round++)
		value = (value ^ value >> 29) * 0x9e3779b1 % 0x7fffffff; /* the hot line */
	return value;
}

__attribute__((unused)) static long each_step(__u32 step, __u64 *value)
{
	__u64 *seed = bpf_map_lookup_elem(&seeds, &step);

	*value = scramble(*value + (seed ? *seed : 1));
	return 0;
}

#ifdef EMPTY_TABLE
/* It names no tracepoint, so it cannot be attached. */
SEC("raw_tp")
int spare(void *context)
{
	return 0;
}
#else
SEC(HOOK)
int planted_second_stage(void *context)
{
	__u64 value = sink;

	bpf_loop(4, each_step, &value, 0);
	sink = value;
	return 0;
}
#endif

struct {
	__uint(type, BPF_MAP_TYPE_PROG_ARRAY);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u32));
	__array(values, int(void *));
} stages SEC(".maps")
#ifndef EMPTY_TABLE
	= {.values = {(void *)planted_second_stage}}
#endif
;

static __always_inline int is_named(const char *comm, const char *name)
{
	return *(const __u64 *)comm == *(const __u64 *)name &&
	       *(const __u32 *)(comm + 8) == *(const __u32 *)(name + 8);
}

SEC(HOOK)
int planted_entry(void *context)
{
	char comm[16] __attribute__((aligned(8)));

	bpf_get_current_comm(comm, sizeof(comm));
	if (is_named(comm, "hookline-op") || is_named(comm, "getppid_loop"))
		bpf_tail_call(context, &stages, 0);
	return 0;
}

char LICENSE[] SEC("license") = "GPL";
