/* The few kernel types and constants that the recorder uses. CO-RE finds the real offsets. */
#pragma once

#include <stdbool.h>

#include <linux/bpf.h>
#include <linux/types.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

#include "bpf/kfuncs.h"

#define RELOCATED __attribute__((preserve_access_index))

enum { TASK_UNINTERRUPTIBLE = 0x2, TASK_DEAD = 0x80, TASK_NOLOAD = 0x400 };
enum { TASK_STOPPED = 0x4, TASK_TRACED = 0x8, TASK_FROZEN = 0x8000 };
enum { PF_FROZEN = 0x10000, PF_IO_WORKER = 0x10, PF_KTHREAD = 0x200000 };
enum { TIMER_SOFTIRQ = 1, NET_TX_SOFTIRQ, NET_RX_SOFTIRQ, BLOCK_SOFTIRQ, HRTIMER_SOFTIRQ = 8 };
enum { S_IFIFO = 0x1000, S_IFCHR = 0x2000, S_IFDIR = 0x4000, S_IFBLK = 0x6000 };
enum { S_IFREG = 0x8000, S_IFSOCK = 0xc000, S_IFMT = 0xf000 };
enum { AF_UNIX = 1, AF_INET = 2, AF_INET6 = 10, SOCK_STREAM = 1, SOCK_DGRAM = 2 };

#ifdef __TARGET_ARCH_arm64
struct pt_regs {
	__u64 regs[31], sp, pstate, orig_x0;
	__s32 syscallno;
} RELOCATED;

struct thread_struct {
	struct {
		unsigned long tp_value;
	} uw;
} RELOCATED;

struct irqaction {
	const char *name;
} RELOCATED;

/* What a perf_event program is given. It is part of the interface to user space, so fixed. */
struct perf_sample {
	__u64 regs[31], sp, pc, pstate, period, address;
};
#else
struct pt_regs {
	unsigned long ax, bx, cx, dx, si, di, bp, sp, ip, r8, r9, r10, r14, orig_ax;
} RELOCATED;

struct thread_struct {
	unsigned long fsbase;
} RELOCATED;
#endif

struct thread_info {
	unsigned long flags;
	__u64 preempt_count;
	__u32 status;
	__u32 cpu;
} RELOCATED;

struct xa_node {
	unsigned char shift;
	void *slots[1];
} RELOCATED;

struct pid_namespace {
	struct idr {
		struct xarray {
			void *xa_head;
		} RELOCATED idr_rt;
	} RELOCATED idr;
} RELOCATED;

struct upid {
	int nr;
	struct pid_namespace *ns;
} RELOCATED;

struct hlist_node {
	struct hlist_node *next;
} RELOCATED;

struct hlist_head {
	struct hlist_node *first;
} RELOCATED;

struct pid {
	unsigned int level;
	struct hlist_head tasks[4];
	struct upid numbers[1];
} RELOCATED;

struct kernfs_node {
	__u64 id;
} RELOCATED;

struct cgroup_subsys_state {
	struct cgroup_subsys_state *parent;
} RELOCATED;

/* self is its first member, so the parent's state is also the parent. */
struct cgroup {
	struct cgroup_subsys_state self;
	struct kernfs_node *kn;
} RELOCATED;

struct css_set {
	struct cgroup *dfl_cgrp;
} RELOCATED;

struct cfs_rq {
	int throttle_count;
} RELOCATED;

struct sched_entity {
	struct cfs_rq *cfs_rq;
} RELOCATED;

struct sock_common {
	__u32 skc_daddr;
	__u32 skc_rcv_saddr;
	__u32 skc_portpair;
	__u16 skc_dport;
	__u16 skc_num;
	unsigned short skc_family;
	unsigned char skc_state;
	struct {
		struct net *net;
	} skc_net;
	struct in6_addr {
		__u32 words[4];
	} skc_v6_daddr, skc_v6_rcv_saddr;
	unsigned long skc_flags;
} RELOCATED;

struct sk_buff_head {
	struct sk_buff *next;
	struct sk_buff *prev;
	__u32 qlen;
} RELOCATED;

struct sock {
	struct sock_common __sk_common;
	struct sk_buff_head sk_receive_queue;
	struct {
		struct {
			int counter;
		} rmem_alloc;
	} sk_backlog;
	__u16 sk_type;
	__u16 sk_protocol;
	__u32 sk_max_ack_backlog;
	struct pid *sk_peer_pid;
	struct socket *sk_socket;
} RELOCATED;

struct rb_node {
	unsigned long __rb_parent_color;
} RELOCATED;

struct socket {
	struct file *file;
	struct sock *sk;
} RELOCATED;

struct inode {
	unsigned short i_mode;
	unsigned long i_ino;
} RELOCATED;

struct super_block {
	unsigned long s_magic;
} RELOCATED;

struct hlist_bl_node {
	struct hlist_bl_node **pprev;
} RELOCATED;

struct qstr {
	const unsigned char *name;
} RELOCATED;

struct dentry_operations {
	char *(*d_dname)(void);
} RELOCATED;

struct dentry {
	struct hlist_bl_node d_hash;
	struct dentry *d_parent;
	struct qstr d_name;
	struct inode *d_inode;
	const struct dentry_operations *d_op;
	struct super_block *d_sb;
} RELOCATED;

struct vfsmount {
	struct dentry *mnt_root;
} RELOCATED;

struct mount {
	struct mount *mnt_parent;
	struct dentry *mnt_mountpoint;
	struct vfsmount mnt;
} RELOCATED;

struct path {
	struct vfsmount *mnt;
	struct dentry *dentry;
} RELOCATED;

struct fs_struct {
	struct path pwd;
} RELOCATED;

struct mm_struct {
	unsigned long start_stack;
	unsigned long arg_start;
	unsigned long arg_end;
} RELOCATED;

struct return_instance {
	unsigned long stack;
	unsigned long orig_ret_vaddr;
} RELOCATED;

struct uprobe_task {
	struct return_instance *return_instances;
} RELOCATED;

struct linux_binprm {
	const char *filename;
	const char *interp;
} RELOCATED;

struct file {
	struct path f_path;
	struct inode *f_inode;
	void *private_data;
} RELOCATED;

struct fdtable {
	unsigned int max_fds;
	struct file **fd;
} RELOCATED;

struct files_struct {
	struct fdtable *fdt;
} RELOCATED;

struct task_struct {
	struct thread_info thread_info;
	struct thread_struct thread;
	void *stack;
	struct mm_struct *mm;
	unsigned long nvcsw;
	unsigned long nivcsw;
	unsigned int __state;
	unsigned int flags;
	int on_cpu;
	int exit_state;
	unsigned int in_iowait : 1;
	unsigned int frozen : 1;
	int pagefault_disabled;
	int pid;
	int tgid;
	char comm[16];
	bool throttled;
	struct sched_entity se;
	struct task_struct *real_parent;
	struct task_struct *group_leader;
	__u64 start_time;
	struct pid *thread_pid;
	struct hlist_node pid_links[4];
	struct nsproxy *nsproxy;
	struct css_set *cgroups;
	struct files_struct *files;
	struct fs_struct *fs;
	struct uprobe_task *utask;
} RELOCATED;

/* Before 5.14. */
struct task_struct___with_state {
	long state;
} RELOCATED;

/* Before 5.16. */
struct task_struct___with_cpu {
	unsigned int cpu;
} RELOCATED;

struct bpf_iter_meta {
	struct seq_file *seq;
	__u64 seq_num;
} RELOCATED;

struct bpf_iter__task {
	struct bpf_iter_meta *meta;
	struct task_struct *task;
} RELOCATED;

struct bpf_iter__task_file {
	struct bpf_iter_meta *meta;
	struct task_struct *task;
	struct file *file;
} RELOCATED;

#define KFUNC(kfunc) ((void *)(FIRST_KFUNC_NUMBER + (kfunc)))

static void (*const bpf_preempt_disable)(void) = KFUNC(KFUNC_PREEMPT_DISABLE);
static void (*const bpf_preempt_enable)(void) = KFUNC(KFUNC_PREEMPT_ENABLE);
/* libbpf 1.4 and later declare its own name, bpf_rdonly_cast, as a weak symbol. */
static void *(*const read_only_cast)(const void *address, __u32 type_id) = KFUNC(KFUNC_RDONLY_CAST);
