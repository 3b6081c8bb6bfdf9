#include "capture/hooks.h"

#include <bpf/btf.h>
#include <errno.h>
#include <string.h>

#include "bpf/shared.h"
#include "capture/loader.h"

#define IRQ_GROUPS (EVENTS_IRQS | EVENTS_REASONS)

/* The exit comes first, so that no entry is seen without it. */
#define CPU_INTERRUPT(program, vector, weight, gives)                                              \
	{"on_irq_exit", vector "_exit", IRQ_GROUPS, weight, gives},                                \
	{                                                                                          \
		program, vector "_entry", IRQ_GROUPS, weight, gives                                \
	}

const struct hook recorder_hooks[] = {
	{"identify_self", NULL, EVENTS_THREADS},
	{"sync_cpu", NULL, EVENTS_THREADS},
	{"roll_call", NULL, EVENTS_THREADS},
	{"count_now", NULL, EVENTS_COUNTERS},
	/* Before the switch itself, after which a thread that has exited is unknown. */
	{"count_at_switch", "sched_switch", EVENTS_COUNTERS, HOOK_ESSENTIAL, "context switches"},
	{"on_switch", "sched_switch", EVENTS_THREADS, HOOK_ESSENTIAL, "context switches"},
	{"on_first_wake", "sched_wakeup_new", EVENTS_THREADS, HOOK_ESSENTIAL, "new threads"},
	{"on_new_task", "task_newtask", EVENTS_THREADS, HOOK_ESSENTIAL, "new threads"},
	{"on_exec", "sched_process_exec", EVENTS_THREADS, HOOK_ESSENTIAL, "execs"},
	{"on_rename", "task_rename", EVENTS_THREADS, HOOK_USEFUL, "changes of name"},
	{"on_cgroup_move", "cgroup_attach_task", EVENTS_THREADS, HOOK_OPTIONAL,
	 "changes of cgroup"},
	{"on_waking", "sched_waking", EVENTS_SCHED, HOOK_ESSENTIAL, "wakeups"},
	{"on_migrate", "sched_migrate_task", EVENTS_SCHED, HOOK_USEFUL, "moves between CPUs"},
	{"on_sys_exit", "sys_exit", EVENTS_SYSCALLS, HOOK_ESSENTIAL, "syscalls"},
	{"on_sys_enter", "sys_enter", EVENTS_SYSCALLS, HOOK_ESSENTIAL, "syscalls"},
	{"on_args_exit", "sys_exit", EVENTS_ARGS, HOOK_ESSENTIAL, "syscall arguments"},
	{"on_args_enter", "sys_enter", EVENTS_ARGS, HOOK_ESSENTIAL, "syscall arguments"},
	{"on_exec_args", "sched_process_exec", EVENTS_EXECS, HOOK_ESSENTIAL, "execs"},
	{"on_irq_exit", "irq_handler_exit", IRQ_GROUPS, HOOK_USEFUL, "device interrupts"},
	{"on_device_irq", "irq_handler_entry", IRQ_GROUPS, HOOK_USEFUL, "device interrupts"},
	CPU_INTERRUPT("on_timer_irq", "local_timer", HOOK_USEFUL, "timer interrupts"),
	CPU_INTERRUPT("on_resched_irq", "reschedule", HOOK_OPTIONAL, "inter-processor interrupts"),
	CPU_INTERRUPT("on_call_irq", "call_function", HOOK_OPTIONAL, "inter-processor interrupts"),
	CPU_INTERRUPT("on_call_irq", "call_function_single", HOOK_OPTIONAL,
		      "inter-processor interrupts"),
	CPU_INTERRUPT("on_work_irq", "irq_work", HOOK_OPTIONAL, "deferred interrupt work"),
	CPU_INTERRUPT("on_other_irq", "x86_platform_ipi", HOOK_OPTIONAL, "platform interrupts"),
	CPU_INTERRUPT("on_other_irq", "spurious_apic", HOOK_OPTIONAL, "platform interrupts"),
	CPU_INTERRUPT("on_other_irq", "error_apic", HOOK_OPTIONAL, "platform interrupts"),
	CPU_INTERRUPT("on_other_irq", "thermal_apic", HOOK_OPTIONAL, "platform interrupts"),
	CPU_INTERRUPT("on_other_irq", "threshold_apic", HOOK_OPTIONAL, "platform interrupts"),
	CPU_INTERRUPT("on_other_irq", "deferred_error_apic", HOOK_OPTIONAL, "platform interrupts"),
	{"on_nmi", "nmi_handler", EVENTS_IRQS, HOOK_OPTIONAL, "non-maskable interrupts"},
	{"on_softirq_exit", "softirq_exit", IRQ_GROUPS, HOOK_USEFUL, "soft interrupts"},
	{"on_softirq", "softirq_entry", IRQ_GROUPS, HOOK_USEFUL, "soft interrupts"},
	{"on_softirq_raise", "softirq_raise", EVENTS_REASONS, HOOK_USEFUL, "senders on loopback"},
	{"on_minor_done", NULL, EVENTS_FAULTS},
	{"on_major_done", NULL, EVENTS_FAULTS},
	{"on_signal", "signal_deliver", EVENTS_FAULTS, HOOK_USEFUL, "the ends of failed faults"},
	{"on_user_fault", "page_fault_user", EVENTS_FAULTS, HOOK_ESSENTIAL, "page faults"},
	{"on_kernel_fault", "page_fault_kernel", EVENTS_FAULTS, HOOK_USEFUL,
	 "page faults in syscalls"},
	{"on_lock_end", "contention_end", EVENTS_REASONS, HOOK_USEFUL, "waits for kernel locks"},
	{"on_lock_begin", "contention_begin", EVENTS_REASONS, HOOK_USEFUL,
	 "waits for kernel locks"},
	{"name_address", NULL, EVENTS_STACKS | EVENTS_SAMPLES},
	{"on_sample", NULL, EVENTS_SAMPLES},
	{0},
};

int kernel_offer_load(struct kernel_offer *offer, struct error *err)
{
	static const char prefix[] = "btf_trace_";

	*offer = (struct kernel_offer){.btf = btf__load_vmlinux_btf()};
	if (!offer->btf)
		return loader_explain(err, errno, "read the kernel's types");
	for (uint32_t id = 1; id < btf__type_cnt(offer->btf); id++) {
		const struct btf_type *type = btf__type_by_id(offer->btf, id);

		if (!btf_is_typedef(type))
			continue;
		const char *name = btf__name_by_offset(offer->btf, type->name_off);

		if (strncmp(name, prefix, strlen(prefix)) == 0)
			dict_intern(&offer->tracepoints, name + strlen(prefix));
	}
	return 0;
}

void kernel_offer_free(struct kernel_offer *offer)
{
	btf__free(offer->btf);
	offer->btf = NULL;
	dict_free(&offer->tracepoints, NULL);
}

bool kernel_has_tracepoint(const struct kernel_offer *offer, const char *name)
{
	return dict_find(&offer->tracepoints, name, strlen(name));
}

bool kernel_has_function(const struct kernel_offer *offer, const char *name)
{
	return btf__find_by_name_kind(offer->btf, name, BTF_KIND_FUNC) > 0;
}
