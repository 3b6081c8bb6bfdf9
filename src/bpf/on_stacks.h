/*
 * When stacks are taken.
 *
 * Only when a thread gets a CPU back is its wait known to be long. Its kernel stack can be read
 * then, but its memory is not mapped yet. So the stack stays pending on that CPU until the thread
 * ends its syscall or fault or leaves the CPU again, whichever is first.
 */
#pragma once

#include "bpf/calls.h"
#include "bpf/kernel_stack.h"
#include "bpf/python_walk.h"
#include "bpf/stack_match.h"

/* Stacks that are only sampled give way to the rest, and are not missed. */
enum { SAMPLED_CREDIT_NS = STACK_CREDIT_NS / 2 };
/* Each CPU samples about 200 short waits and wakes a second for each futex. */
enum { FUTEX_PRICE_NS = 5000000, FUTEX_CREDIT_NS = 100000000 };

/* Returns the CPU's pending stack, begun. */
static __always_inline struct raw_stack *open_stack(struct cpu_page *page, struct task_struct *task,
						    enum stack_cause cause, __u64 now_ns,
						    __u64 credit_ns)
{
	struct stack_scratch *scratch = this_scratch();

	if (!scratch)
		return NULL;
	scratch->pending_credit_ns = credit_ns;
	/* Just before the event that it explains, so that the model has it by then. */
	scratch->pending_ns = now_ns - 1;
	page->has_pending_stack = true;
	begin_stack(&scratch->pending.stack, task, page->tid, cause, now_ns - 1);
	return &scratch->pending.stack;
}

/* It takes nothing from the budget for copies. User space has one for the names. */
static __always_inline bool send_recognised(struct raw_stack *stack)
{
	__u64 depth = capped(stack->kernel_depth, STACK_KERNEL_FRAMES);

	return !bpf_ringbuf_output(&stack_ring, stack,
				   __builtin_offsetof(struct raw_stack, kernel) + depth * 8,
				   BPF_RB_NO_WAKEUP);
}

static __always_inline bool send_with_copy(struct stack_scratch *scratch, struct user_memory memory)
{
	struct raw_stack *stack = &scratch->pending.stack;

	if (scratch->spent_until_ns > stack->time_ns + scratch->pending_credit_ns)
		return false;
	if (!stack->pattern_id || stack_config.audits)
		copy_found_stacks(stack, memory);
	add_python_frames(false);
	charge(&scratch->spent_until_ns, stack->time_ns,
	       STACK_PRICE_NS + stack->copy_bytes * STACK_BYTE_PRICE_NS +
		       stack->python_bytes * PYTHON_BYTE_PRICE_NS);
	return send_stack(stack);
}

/* Runs in the context of the thread that the pending stack is of. */
static __noinline void close_stack(struct cpu_page *page)
{
	struct task_struct *task = current_task();
	const struct pt_regs *regs = user_regs(task);
	struct stack_scratch *scratch = this_scratch();

	if (!scratch)
		return;
	struct raw_stack *stack = &scratch->pending.stack;
	struct user_memory memory = {.task = task, .is_current = true};

	/* After an exec, or a return to user code that no hook saw, the stack is another. */
	if (!READ(task, mm) || READ(regs, sp) != stack->user_sp)
		stack->user_sp = 0;
	find_user_stacks(stack, memory);
	stack->pattern_id = match_pending_stack(scratch);
	bool is_sent = stack->pattern_id && !stack_config.audits && !runs_python(task)
			       ? send_recognised(stack)
			       : send_with_copy(scratch, memory);

	if (!is_sent && scratch->pending_credit_ns > SAMPLED_CREDIT_NS)
		scratch->skipped_waits++;
	scratch->pending_ns = 0;
	page->has_pending_stack = false;
}

static __always_inline void finish_stack(struct cpu_page *page)
{
	if (records(EVENTS_STACKS) && __builtin_expect(page->has_pending_stack, 0))
		close_stack(page);
}

/* For a hook that may be preempted, where the switch would complete the same stack. */
static __always_inline void finish_stack_pinned(struct cpu_page *page)
{
	if (!records(EVENTS_STACKS) || !*(volatile __u8 *)&page->has_pending_stack)
		return;
	pin();
	finish_stack(page);
	unpin();
}

/* The address that a thread's futex call acts on, or 0 if it is in none. */
static __always_inline __u64 futex_of(struct task_struct *task)
{
	const struct pt_regs *regs = user_regs(task);
	int id = WAIT_SYSCALL(wait_of(task, NULL));

	return id >= 0 && role_of(id) == ROLE_FUTEX ? argument(regs, id, 0) : 0;
}

/* Futexes have separate allowances, so that a busy one does not hide the others. */
static __always_inline bool samples_futex(__u64 address, enum stack_cause cause, __u64 now_ns)
{
	struct stack_scratch *scratch = address ? this_scratch() : NULL;
	__u64 slot = (address + cause) * GOLDEN_RATIO >> 32;

	asm volatile("" : "+r"(slot));
	slot &= FUTEX_SLOTS - 1;
	if (!scratch || scratch->futex_spent_until_ns[slot] > now_ns + FUTEX_CREDIT_NS)
		return false;
	charge(&scratch->futex_spent_until_ns[slot], now_ns, FUTEX_PRICE_NS);
	return true;
}

/*
 * One other short wait in 64 gets a stack too, within one more futex's allowance. That finds the
 * code behind many quick calls to a server, which computes too little for a sample.
 */
static __always_inline bool samples_short_wait(struct task_struct *task, __u64 now_ns)
{
	bool is_drawn = records(EVENTS_MESSAGES) && !(now_ns * GOLDEN_RATIO >> 58);

	return samples_futex(futex_of(task) ?: is_drawn, STACK_WAIT, now_ns);
}

/* For a thread that is off its CPU. A new one has never slept, and is_awake does not know it. */
static __always_inline bool has_slept(struct task_struct *task, const struct task_state *state)
{
	return !state->is_awake && READ(task, nvcsw);
}

static __always_inline void stacks_on_departure(struct task_state *state, bool sleeps, __u64 now_ns)
{
	state->is_awake = !sleeps;
	state->slept_at_ns = now_ns;
}

static __always_inline void stacks_on_arrival(struct cpu_page *page, struct task_struct *next,
					      struct task_state *state, __u64 now_ns)
{
	__u64 slept_ns = now_ns - state->slept_at_ns;

	if (!has_slept(next, state))
		return;
	bool is_long = slept_ns >= config.stack_min_ns;
	__u64 credit_ns = slept_ns >= RARE_WAIT_NS ? 2 * STACK_CREDIT_NS : STACK_CREDIT_NS;

	if (!is_long && !(records(CALL_GROUPS) && samples_short_wait(next, now_ns)))
		return;
	struct raw_stack *stack =
		open_stack(page, next, STACK_WAIT, now_ns, is_long ? credit_ns : SAMPLED_CREDIT_NS);

	if (!stack)
		return;
	stack->slept_at_ns = state->slept_at_ns;
	if (records(CALL_GROUPS))
		stack->futex = futex_of(next);
#ifndef LEGACY
	take_kernel_stack(next);
#endif
}

#ifdef LEGACY
/* Another thread's kernel stack takes a typed pointer. Where there are any, this follows on_switch.
 */
SEC("tp_btf/sched_switch")
int BPF_PROG(add_kernel_stack, bool preempt, struct task_struct *prev, struct task_struct *next)
{
	struct stack_scratch *scratch = this_scratch();

	if (!scratch || !scratch->pending_ns)
		return 0;
	unwind_kernel_stack(&scratch->pending.stack, next);
	return 0;
}
#endif

/* The traced thread on this CPU wakes another, perhaps by releasing a lock. */
static __always_inline void stacks_on_wake(struct cpu_page *page, const struct task_state *woken)
{
	if (!records(EVENTS_STACKS) || !records(CALL_GROUPS) || !page->is_traced ||
	    page->hard_context || page->soft_context || page->has_pending_stack)
		return;
	struct task_struct *task = current_task();
	__u64 address = futex_of(task);

	if (!address)
		return;
	__u64 now_ns = bpf_ktime_get_ns();

	if (now_ns - woken->slept_at_ns >= config.stack_min_ns ||
	    samples_futex(address, STACK_WAKE, now_ns))
		open_stack(page, task, STACK_WAKE, now_ns, SAMPLED_CREDIT_NS);
}

/* Each CPU samples about 20 faults a second. A process that is starting has none sampled. */
enum { FAULT_SAMPLE_NS = 50000000, FAULT_LEAST_AGE_NS = 500000000, FAULTS_PER_CHECK = 4 };

/* The sample is chosen by count, so that each fault is as likely. The count follows their rate. */
static __always_inline void stacks_on_fault(struct cpu_page *page)
{
	if (!records(EVENTS_STACKS) || !records(EVENTS_MEMORY) || ++page->faults % FAULTS_PER_CHECK)
		return;
	__u64 now_ns = bpf_ktime_get_ns();
	__u64 elapsed_ns = now_ns - page->fault_sampled_ns;
	__u64 faults = page->faults;

	if (faults < page->fault_period && elapsed_ns < 4ULL * FAULT_SAMPLE_NS)
		return;
	struct task_struct *task = current_task();

	page->fault_period = at_most(faults * FAULT_SAMPLE_NS / (elapsed_ns | 1), 4 * faults);
	page->fault_sampled_ns = now_ns;
	page->faults = 0;
	if (now_ns - READ(task, group_leader, start_time) < FAULT_LEAST_AGE_NS)
		return;
	struct raw_stack *stack = open_stack(page, task, STACK_FAULT, now_ns, SAMPLED_CREDIT_NS);

	if (stack)
		stack->faults = faults;
}

static __always_inline int resume(void)
{
	struct cpu_page *page = this_page();

	if (page)
		finish_stack_pinned(page);
	return 0;
}

/* Where syscalls or faults are not recorded, these stand in for the hooks at their ends. */
SEC("raw_tp")
int on_resumed(void *arguments)
{
	return resume();
}

SEC("perf_event")
int on_fault_resumed(void *sample)
{
	return resume();
}

SEC("perf_event")
int on_sample(void *sample)
{
	struct task_struct *task = current_task();
	struct cpu_page *page = checked_traced_page();
	struct stack_scratch *scratch = this_scratch();

	if (!page || !scratch)
		return 0;
	struct raw_stack *stack = &scratch->sample.stack;

	begin_stack(stack, task, page->tid, STACK_SAMPLE, bpf_ktime_get_ns());
	set_kernel_depth(stack, bpf_get_stack(sample, stack->kernel, sizeof(stack->kernel), 0));
	copy_user_stack(stack, task, true);
	add_python_frames(true);
	if (!send_stack(stack))
		scratch->skipped_samples++;
	return 0;
}

#ifndef LEGACY
static __always_inline __u64 count_switches(struct task_struct *task)
{
	return READ(task, nvcsw) + READ(task, nivcsw);
}

/* Gives the stacks of the threads that are asleep now, once for each wait. */
SEC("iter.s/task")
int list_sleepers(struct bpf_iter__task *iterator)
{
	struct task_struct *task = iterator->task;
	struct task_state *state = task ? state_of(task) : NULL;
	struct stack_scratch *scratch = scratch_at(0);

	if (!state || !scratch || !state->is_traced || READ(task, exit_state))
		return 0;
	struct raw_stack *stack = &scratch->pending.stack;
	__u64 switches = count_switches(task);

	if (state->listed_switches == switches || READ_BITS(task, on_cpu) ||
	    !has_slept(task, state))
		return 0;
	begin_stack(stack, task, state->tid, STACK_ASLEEP, bpf_ktime_get_ns());
	stack->slept_at_ns = state->slept_at_ns;
	if (stack->time_ns - stack->slept_at_ns < scratch->listing_min_ns)
		return 0;
	if (records(CALL_GROUPS))
		stack->futex = futex_of(task);
	unwind_kernel_stack(stack, task);
	copy_user_stack(stack, task, false);
	add_sleepers_python_frames(&scratch->pending, task);
	/* A thread that has run meanwhile has changed its stack. */
	if (count_switches(task) != switches || READ_BITS(task, on_cpu))
		return 0;
	if (!bpf_seq_write(iterator->meta->seq, stack, stack_bytes(stack)))
		state->listed_switches = switches;
	return 0;
}

/* The kernel names one address in microseconds, where reading all of kallsyms takes 0.1 s. */
SEC("raw_tp")
int name_address(__u64 *arguments)
{
	static const char format[] = "%pS";
	struct stack_scratch *scratch = scratch_at(0);
	__u64 address = arguments[0];

	if (scratch)
		bpf_snprintf(scratch->kernel_name, KERNEL_NAME_BYTES, format, &address,
			     sizeof(address));
	return 0;
}
#endif
