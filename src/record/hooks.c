#include "record/hooks.h"

#include "bpf/shared_io.h"

#define IRQ_GROUPS (EVENTS_IRQS | EVENTS_REASONS)
#define DETAIL .is_detail = true

/* The exit comes first, so that no entry is seen without it. */
#define CPU_INTERRUPT(program, vector, weight, gives)                                              \
	{"on_irq_exit", vector "_exit", IRQ_GROUPS, weight, gives, DETAIL},                        \
	{                                                                                          \
		program, vector "_entry", IRQ_GROUPS, weight, gives, DETAIL                        \
	}

#define MEMORY_STALL(program, stall, weight, gives)                                                \
	{"on_stall_end", stall "_end", EVENTS_MEMORY, weight, gives},                              \
	{                                                                                          \
		program, stall "_begin", EVENTS_MEMORY, weight, gives                              \
	}

#define TRANSFER_FUNCTION(name, better)                                                            \
	{                                                                                          \
		"on_" name, NULL, EVENTS_TRANSFERS, HOOK_OPTIONAL, .unless_tracepoint = (better),  \
								   .function = (name)              \
	}

const struct hook recorder_hooks[] = {
	{"identify_self", NULL, EVENTS_THREADS},
	{"sync_cpu", NULL, EVENTS_THREADS},
	{"roll_call", NULL, EVENTS_THREADS},
	{"count_now", NULL, EVENTS_COUNTERS},
	/* Before the switch itself, after which a thread that has exited is unknown. */
	{"count_at_switch", "sched_switch", EVENTS_COUNTERS, HOOK_ESSENTIAL, "context switches"},
	{"on_switch", "sched_switch", EVENTS_THREADS, HOOK_ESSENTIAL, "context switches"},
	{"on_task_freed", "sched_process_free", EVENTS_THREADS, HOOK_ESSENTIAL,
	 "the ends of threads", .is_legacy = true},
	{"on_first_wake", "sched_wakeup_new", EVENTS_THREADS, HOOK_ESSENTIAL, "new threads"},
	{"on_new_task", "task_newtask", EVENTS_THREADS, HOOK_ESSENTIAL, "new threads"},
	{"on_exec", "sched_process_exec", EVENTS_THREADS, HOOK_ESSENTIAL, "execs"},
	{"on_rename", "task_rename", EVENTS_THREADS, HOOK_USEFUL, "changes of name"},
	{"on_cgroup_move", "cgroup_attach_task", EVENTS_THREADS, HOOK_OPTIONAL,
	 "changes of cgroup"},
	{"on_waking", "sched_waking", EVENTS_SCHED, HOOK_ESSENTIAL, "wakeups"},
	{"on_migrate", "sched_migrate_task", EVENTS_SCHED, HOOK_USEFUL, "moves between CPUs"},
	{"on_sys_exit", "sys_exit", EVENTS_SYSCALLS, HOOK_ESSENTIAL, "syscalls", DETAIL},
	{"on_sys_enter", "sys_enter", EVENTS_SYSCALLS, HOOK_ESSENTIAL, "syscalls", DETAIL},
	{"on_args_exit", "sys_exit", EVENTS_ARGS, HOOK_ESSENTIAL, "syscall arguments"},
	{"on_args_enter", "sys_enter", EVENTS_ARGS, HOOK_ESSENTIAL, "syscall arguments"},
	{"on_exec_args", "sched_process_exec", EVENTS_EXECS, HOOK_ESSENTIAL, "execs"},
	{"on_irq_exit", "irq_handler_exit", IRQ_GROUPS, HOOK_USEFUL, "device interrupts", DETAIL},
	{"on_device_irq", "irq_handler_entry", IRQ_GROUPS, HOOK_USEFUL, "device interrupts",
	 DETAIL},
#ifdef __aarch64__
	{"on_ipi", "ipi_entry", IRQ_GROUPS, HOOK_USEFUL, "inter-processor interrupts", DETAIL},
#else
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
	{"on_nmi", "nmi_handler", EVENTS_IRQS, HOOK_OPTIONAL, "non-maskable interrupts", DETAIL},
#endif
	{"on_hrtimer_exit", "hrtimer_expire_exit", IRQ_GROUPS, HOOK_USEFUL, "timers"},
	{"on_hrtimer", "hrtimer_expire_entry", IRQ_GROUPS, HOOK_USEFUL, "timers"},
	{"on_hrtimer_exit", "timer_expire_exit", EVENTS_LIGHT, HOOK_USEFUL, "timers"},
	{"on_hrtimer", "timer_expire_entry", EVENTS_LIGHT, HOOK_USEFUL, "timers"},
	{"on_softirq_exit", "softirq_exit", IRQ_GROUPS, HOOK_USEFUL, "soft interrupts", DETAIL},
	{"on_softirq", "softirq_entry", IRQ_GROUPS, HOOK_USEFUL, "soft interrupts", DETAIL},
	{"on_softirq_raise", "softirq_raise", EVENTS_REASONS, HOOK_USEFUL, "senders on loopback",
	 DETAIL},
	{"on_minor_done", NULL, EVENTS_FAULTS},
	{"on_major_done", NULL, EVENTS_FAULTS},
	{"on_signal", "signal_deliver", EVENTS_FAULTS | EVENTS_LIGHT, HOOK_USEFUL,
	 "the ends of failed faults"},
#ifdef __aarch64__
	{"on_fault_counted", NULL, EVENTS_FAULTS},
#else
	{"on_user_fault", "page_fault_user", EVENTS_FAULTS, HOOK_ESSENTIAL, "page faults", DETAIL},
	{"on_kernel_fault", "page_fault_kernel", EVENTS_FAULTS, HOOK_USEFUL,
	 "page faults in syscalls", DETAIL},
#endif
	{"on_lock_end", "contention_end", EVENTS_REASONS, HOOK_USEFUL, "waits for kernel locks"},
	{"on_lock_begin", "contention_begin", EVENTS_REASONS, HOOK_USEFUL,
	 "waits for kernel locks"},
	MEMORY_STALL("on_reclaim", "mm_vmscan_direct_reclaim", HOOK_USEFUL, "reclaim"),
	MEMORY_STALL("on_cgroup_reclaim", "mm_vmscan_memcg_reclaim", HOOK_OPTIONAL,
		     "cgroups' reclaim"),
	MEMORY_STALL("on_compaction", "mm_compaction", HOOK_OPTIONAL, "compaction"),
	{"on_sample", NULL, EVENTS_SAMPLES},
	{"list_sockets", NULL, SOCKET_GROUPS},
	{"limit_copying", NULL, EVENTS_MESSAGES},
	{"list_connections", NULL, SOCKET_GROUPS},
	{"on_tcp_destroy", "tcp_destroy_sock", SOCKET_GROUPS, HOOK_ESSENTIAL, "sockets"},
	{"on_tcp_state", "inet_sock_set_state", SOCKET_GROUPS, HOOK_ESSENTIAL, "sockets"},
	{"on_accept", "sys_exit", SOCKET_GROUPS, HOOK_USEFUL, "syscalls",
	 .unless_groups = CALL_GROUPS},
	{"on_socket_read", "sock_recv_length", EVENTS_TRANSFERS, HOOK_OPTIONAL,
	 "requests with --light"},
	{"on_socket_write", "sock_send_length", EVENTS_TRANSFERS, HOOK_OPTIONAL,
	 "requests with --light"},
	TRANSFER_FUNCTION("tcp_recvmsg", "sock_recv_length"),
	TRANSFER_FUNCTION("tcp_sendmsg", "sock_send_length"),
	TRANSFER_FUNCTION("unix_stream_recvmsg", "sock_recv_length"),
	TRANSFER_FUNCTION("unix_stream_sendmsg", "sock_send_length"),
	TRANSFER_FUNCTION("kernel_sendpage", NULL),
	{"follow_whole", NULL, EVENTS_TRANSFERS},
	{"set_detail", NULL, EVENTS_SOME_DETAIL},
	{"on_readable", "sk_data_ready", EVENTS_SOCKETS, HOOK_OPTIONAL, "arrivals on sockets"},
	{"on_tcp_segment", "tcp_probe", EVENTS_SOCKETS, HOOK_USEFUL, "arrivals on TCP sockets",
	 "sk_data_ready"},
	{"on_retransmit", "tcp_retransmit_skb", EVENTS_TCP, HOOK_USEFUL, "retransmits"},
	{"on_synack_again", "tcp_retransmit_synack", EVENTS_TCP, HOOK_USEFUL, "repeated SYN-ACKs"},
	{"on_block_done", "block_rq_complete", EVENTS_BLOCK, HOOK_ESSENTIAL, "block requests"},
	{"on_block_issue", "block_rq_issue", EVENTS_BLOCK, HOOK_ESSENTIAL, "block requests"},
	{"on_block_start", "block_io_start", EVENTS_BLOCK, HOOK_OPTIONAL,
	 "the owners of block requests"},
	{"on_block_insert", "block_rq_insert", EVENTS_BLOCK, HOOK_USEFUL,
	 "the owners of block requests", "block_io_start"},
	{"on_block_bio", "block_bio_queue", EVENTS_BLOCK, HOOK_USEFUL,
	 "the owners of disk flushes"},
	{"on_uring_complete", "io_uring_complete", EVENTS_URING, HOOK_ESSENTIAL,
	 "io_uring requests"},
	{"on_uring_overflow", "io_uring_cqe_overflow", EVENTS_URING, HOOK_OPTIONAL,
	 "io_uring's overflows"},
	{"on_uring_submit", "io_uring_submit_req", EVENTS_URING, HOOK_OPTIONAL,
	 "io_uring requests"},
	{"on_uring_submit", "io_uring_submit_sqe", EVENTS_URING, HOOK_ESSENTIAL,
	 "io_uring requests", "io_uring_submit_req"},
	{0},
};

bool hook_applies(const struct hook *hook, const struct kernel_support *support)
{
	return !hook->unless_tracepoint || !kernel_has_tracepoint(support, hook->unless_tracepoint);
}
