/* Hard and soft interrupts. Their context is followed even when they are not recorded. */
#pragma once

#include "bpf/light.h"
#include "bpf/tasks.h"

static __always_inline int enter_hard(enum waker_context context, __u32 id)
{
	struct cpu_page *page = checked_page();

	if (!page)
		return 0;
	page->hard_context = context;
	if (page->records_irqs)
		emit(page, EVENT_IRQ_ENTER, 0, 1, id, 0);
	return 0;
}

#ifdef __TARGET_ARCH_arm64
/* A CPU's own interrupts pass as those of devices, and only their handlers' names tell them apart.
 */
SEC("raw_tp")
int BPF_PROG(on_device_irq, int number, const struct irqaction *action)
{
	const __u64 timer = 0x6d69745f68637261; /* "arch_tim" */
	const __u32 between_cpus = 0x495049;	/* "IPI", which on_ipi reports */
	__u64 name = 0;

	bpf_probe_read_kernel(&name, sizeof(name), PROBE(action, name));
	if (name == timer)
		return enter_hard(WAKER_TIMER, IRQ_TIMER);
	if ((__u32)name == between_cpus)
		return 0;
	return enter_hard(WAKER_INTERRUPT, IRQ_DEVICE | (number & IRQ_NUMBER_MASK));
}

/* The reasons begin with Rescheduling, Function call, IRQ work, Timer broadcast and CPU. */
SEC("raw_tp")
int BPF_PROG(on_ipi, const char *reason)
{
	char initial = 0;

	bpf_probe_read_kernel(&initial, sizeof(initial), reason);
	if (initial == 'T')
		return enter_hard(WAKER_TIMER, IRQ_TIMER);
	return enter_hard(WAKER_INTERRUPT, initial == 'R'   ? IRQ_RESCHEDULE
					   : initial == 'F' ? IRQ_CALL
					   : initial == 'I' ? IRQ_WORK
							    : IRQ_OTHER);
}
#else
SEC("raw_tp")
int BPF_PROG(on_device_irq, int number)
{
	return enter_hard(WAKER_INTERRUPT, IRQ_DEVICE | (number & IRQ_NUMBER_MASK));
}

#define CPU_INTERRUPT(program, context, id)                                                        \
	SEC("raw_tp")                                                                              \
	int program(void *arguments)                                                               \
	{                                                                                          \
		return enter_hard(context, id);                                                    \
	}

CPU_INTERRUPT(on_timer_irq, WAKER_TIMER, IRQ_TIMER)
CPU_INTERRUPT(on_resched_irq, WAKER_INTERRUPT, IRQ_RESCHEDULE)
CPU_INTERRUPT(on_call_irq, WAKER_INTERRUPT, IRQ_CALL)
CPU_INTERRUPT(on_work_irq, WAKER_INTERRUPT, IRQ_WORK)
CPU_INTERRUPT(on_other_irq, WAKER_INTERRUPT, IRQ_OTHER)
#endif

static __always_inline void exit_hard(struct cpu_page *page)
{
	/* Also for untraced threads, so that the total is fresh should one come to be traced. */
	if (page->hard_context == WAKER_TIMER)
		note_steal(page);
	page->hard_context = page->is_in_bare_timer = 0;
	if (page->records_irqs)
		emit(page, EVENT_IRQ_EXIT, 0, 0, 0, 0);
}

SEC("raw_tp")
int on_irq_exit(void *arguments)
{
	struct cpu_page *page = this_page();

	if (page)
		exit_hard(page);
	return 0;
}

/* Where the timer's interrupt has no hook, on Hyper-V or with --light, each timer stands in. */
SEC("raw_tp")
int on_hrtimer(void *arguments)
{
	struct cpu_page *page = this_page();

	if (!page || page->hard_context || page->soft_context == WAKER_TIMER)
		return 0;
	page->is_in_bare_timer = true;
	enter_hard(WAKER_TIMER, IRQ_TIMER);
	light_before_timer(page);
	return 0;
}

SEC("raw_tp")
int on_hrtimer_exit(void *arguments)
{
	struct cpu_page *page = this_page();

	if (!page || !page->is_in_bare_timer)
		return 0;
	light_after_timer(page);
	exit_hard(page);
	return 0;
}

/* The kernel reports an NMI only afterwards, with the time that its handler took. */
SEC("raw_tp")
int BPF_PROG(on_nmi, void *handler, __s64 took_ns)
{
	struct cpu_page *page = this_page();

	if (!page || !page->records_irqs)
		return 0;
	__u64 now_ns = bpf_ktime_get_ns();

	emit_at(page, now_ns - took_ns, EVENT_IRQ_ENTER, 0, 1, IRQ_NMI, 0);
	emit_at(page, now_ns, EVENT_IRQ_EXIT, 0, 0, 0, 0);
	return 0;
}

/* Loopback delivers in a softirq that the sender raised; a network card raises it in its own. */
SEC("raw_tp")
int BPF_PROG(on_softirq_raise, __u32 number)
{
	struct cpu_page *page = number == NET_RX_SOFTIRQ ? this_page() : NULL;

	if (!page)
		return 0;
	bool is_own = !is_in_hard_irq(page) &&
		      (!page->soft_context || page->soft_context == WAKER_THREAD);

	page->receive_origin = is_own ? WAKER_THREAD : WAKER_NETWORK;
	page->receive_raiser = bpf_get_current_task();
	return 0;
}

static __always_inline enum waker_context soft_context(const struct cpu_page *page, __u32 number)
{
	if (number == NET_RX_SOFTIRQ && page->receive_origin == WAKER_THREAD &&
	    page->tid != TID_IDLE && page->receive_raiser == bpf_get_current_task())
		return WAKER_THREAD;
	if (number == NET_RX_SOFTIRQ || number == NET_TX_SOFTIRQ)
		return WAKER_NETWORK;
	if (number == TIMER_SOFTIRQ || number == HRTIMER_SOFTIRQ)
		return WAKER_TIMER;
	return number == BLOCK_SOFTIRQ ? WAKER_DISK : WAKER_INTERRUPT;
}

SEC("raw_tp")
int BPF_PROG(on_softirq, __u32 number)
{
	struct cpu_page *page = this_page();

	if (!page)
		return 0;
	page->soft_context = soft_context(page, number);
	if (page->records_irqs)
		emit(page, EVENT_IRQ_ENTER, 0, 1, IRQ_SOFT | number, 0);
	return 0;
}

SEC("raw_tp")
int on_softirq_exit(void *arguments)
{
	struct cpu_page *page = this_page();

	if (!page)
		return 0;
	page->soft_context = 0;
	if (page->records_irqs)
		emit(page, EVENT_IRQ_EXIT, 0, 0, 0, 0);
	return 0;
}
