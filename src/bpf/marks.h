/* Marks reach the kernel as writes to an impossible descriptor: see include/hookline/mark.h. */
#pragma once

#include "bpf/ring.h"

/* Enough reads of the clock to pass MARK_ANSWER_NS on any machine, in few rounds to verify. */
enum { ANSWER_ROUNDS = 256, CLOCK_READS_PER_ROUND = 8 };

/* A mark is no syscall of the program's, so neither its entry nor its exit is recorded as one. */
static __always_inline bool is_mark(const struct pt_regs *regs)
{
	return (long)wide_argument(regs, 0) == MARK_FD && syscall_number(regs) == SYSCALL_WRITE;
}

static __always_inline void answer_probe(void)
{
	__u64 until_ns = bpf_ktime_get_ns() + MARK_ANSWER_NS;

	for (int round = 0; round < ANSWER_ROUNDS && bpf_ktime_get_ns() < until_ns; round++) {
#pragma unroll
		for (int read = 1; read < CLOCK_READS_PER_ROUND; read++)
			bpf_ktime_get_ns();
	}
}

static __always_inline void record_mark(struct cpu_page *page, const struct pt_regs *regs)
{
	struct {
		struct mark_record record;
		char name[MARK_NAME_BYTES];
	} mark = {.record.type = wide_argument(regs, 3)};
	__u64 name_bytes = wide_argument(regs, 2);

	if (!records(EVENTS_MARKS))
		return;
	if (mark.record.type == MARK_PROBE) {
		answer_probe();
		return;
	}
	if (name_bytes > MARK_NAME_BYTES)
		name_bytes = MARK_NAME_BYTES;
	if (name_bytes)
		bpf_probe_read_user(mark.name, name_bytes, (const void *)wide_argument(regs, 1));
	emit_payload(page, EVENT_MARK, wide_argument(regs, 4), &mark,
		     sizeof(mark.record) + name_bytes);
}
