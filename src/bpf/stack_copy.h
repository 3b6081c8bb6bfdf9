/* Copying a user stack, and the ring and budget that the copies have to themselves. */
#pragma once

#include "bpf/second_stack.h"

const volatile struct stack_config stack_config SEC(".rodata.stacks");

/*
 * A CPU earns a nanosecond of budget each nanosecond. At these prices it can take about 8,000 small
 * stacks or 1,300 of the largest a second, and half of that at once.
 */
enum { STACK_PRICE_NS = 100000, STACK_BYTE_PRICE_NS = 20 };

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__type(key, __u32);
	__type(value, struct stack_scratch);
	__uint(max_entries, 1);
} stack_scratch SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 4096);
} stack_ring SEC(".maps");

static __always_inline struct stack_scratch *scratch_at(__u32 index)
{
	return bpf_map_lookup_elem(&stack_scratch, &index);
}

/* Code that can be preempted while it takes a stack defines its own. */
#ifndef scratch_index
#define scratch_index() (bpf_get_smp_processor_id() + 1)
#endif

static __always_inline struct stack_scratch *this_scratch(void)
{
	return scratch_at(scratch_index());
}

static __always_inline void charge(__u64 *spent_until_ns, __u64 now_ns, __u64 price_ns)
{
	*spent_until_ns = (*spent_until_ns > now_ns ? *spent_until_ns : now_ns) + price_ns;
}

static __always_inline void begin_stack(struct raw_stack *stack, struct task_struct *task,
					__u32 tid, enum stack_cause cause, __u64 time_ns)
{
	const struct pt_regs *regs = user_regs(task);
	__u32 regs_bytes = bpf_core_type_size(struct pt_regs);

	stack->time_ns = time_ns;
	stack->thread_pointer = thread_pointer(task);
	stack->tid = tid;
	stack->pid = self.level ? visible_pid(task) : READ(task, tgid);
	stack->cpu = bpf_get_smp_processor_id();
	stack->cause = cause;
	stack->kernel_depth = 0;
	stack->futex = 0;
	stack->pattern_id = 0;
	stack->copy_bytes = 0;
	stack->python_bytes = 0;
	stack->python_flags = 0;
	stack->user_sp = READ(task, flags) & (PF_KTHREAD | PF_IO_WORKER) || !READ(task, mm)
				 ? 0
				 : READ(regs, sp);
	bpf_probe_read_kernel(stack->registers,
			      regs_bytes < sizeof(stack->registers) ? regs_bytes
								    : sizeof(stack->registers),
			      regs);
}

static __always_inline void set_kernel_depth(struct raw_stack *stack, long size_bytes)
{
	stack->kernel_depth = size_bytes > 0 ? size_bytes / sizeof(__u64) : 0;
}

/* The main thread's stack ends at its arguments, and any other's below its thread pointer. */
static __always_inline __u64 wanted_bytes(struct task_struct *task, __u64 sp)
{
	__u64 to_arguments = READ(task, mm, start_stack) + sizeof(__u64) - sp;
	__u64 to_thread_pointer = thread_pointer(task) - sp;

	if (to_arguments < STACK_COPY_BYTES)
		return to_arguments;
	return to_thread_pointer < STACK_COPY_BYTES ? to_thread_pointer : STACK_COPY_BYTES;
}

/* A page at a time, because one that is absent, such as an untouched buffer, fails a whole read. */
static __always_inline void copy_pages(struct raw_stack *stack, struct user_memory memory, __u64 sp,
				       __u64 total, __u64 copy_offset)
{
	for (int step = 0; step <= STACK_COPY_BYTES / STACK_COPY_STEP_BYTES + 1; step++) {
		__u64 done = step ? step * STACK_COPY_STEP_BYTES - sp % STACK_COPY_STEP_BYTES : 0;
		__u64 size = STACK_COPY_STEP_BYTES - (sp + done) % STACK_COPY_STEP_BYTES;
		__u64 at = copy_offset + done;

		if (done >= total)
			break;
		if (size > total - done)
			size = total - done;
		asm volatile("" : "+r"(at), "+r"(size));
		if (at >= STACK_COPY_BYTES || size > STACK_COPY_STEP_BYTES)
			break;
		if (!read_user(memory, stack->copy + at, size, sp + done))
			stack->copy_bytes = at + size;
	}
}

static __always_inline __u64 at_most(__u64 value, __u64 limit)
{
	return value < limit ? value : limit;
}

/* The verifier loses a bound if the compiler checks one copy of a value and uses another. */
static __always_inline __u64 capped(__u64 value, __u64 limit)
{
	asm volatile("" : "+r"(value));
	if (value > limit)
		value = limit;
	asm volatile("" : "+r"(value));
	return value;
}

static __always_inline void find_user_stacks(struct raw_stack *stack, struct user_memory memory)
{
	volatile struct second_stack *second = &stack->second;

	find_second_stack(&stack->second, memory, stack->user_sp);
	if (second->first_end - stack->user_sp >= STACK_COPY_BYTES)
		second->address = 0;
}

static __always_inline void copy_found_stacks(struct raw_stack *stack, struct user_memory memory)
{
	struct task_struct *task = memory.task;
	/* Reading these back keeps the verifier from following every way of finding them. */
	volatile struct second_stack *second = &stack->second;
	__u64 sp = stack->user_sp;

	stack->copy_bytes = 0;
	if (!sp)
		return;
	copy_pages(stack, memory, sp,
		   second->address ? second->first_end - sp : wanted_bytes(task, sp), 0);
	second->copy_offset = stack->copy_bytes;
	if (!second->address)
		return;
	__u64 total =
		second->end ? second->end - second->address : wanted_bytes(task, second->address);

	copy_pages(stack, memory, second->address,
		   at_most(total, STACK_COPY_BYTES - second->copy_offset), second->copy_offset);
}

static __always_inline void copy_user_stack(struct raw_stack *stack, struct task_struct *task,
					    bool is_current)
{
	struct user_memory memory = {.task = task, .is_current = is_current};

	find_user_stacks(stack, memory);
	copy_found_stacks(stack, memory);
}

static __always_inline __u64 stack_bytes(const struct raw_stack *stack)
{
	__u64 copy_bytes = (stack->copy_bytes + 7) & ~7ULL;

	asm volatile("" : "+r"(copy_bytes));
	return RAW_STACK_HEAD_BYTES +
	       (copy_bytes < STACK_COPY_BYTES ? copy_bytes : STACK_COPY_BYTES);
}

static __always_inline bool send_stack(struct raw_stack *stack)
{
	return !bpf_ringbuf_output(&stack_ring, stack, stack_bytes(stack), BPF_RB_NO_WAKEUP);
}
