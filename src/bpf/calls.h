/* Reading a syscall from a thread's registers: which it is, and what it acts on. */
#pragma once

#include "bpf/mptcp.h"
#include "bpf/ring.h"

struct call {
	__u64 a; /* as in EVENT_SYSCALL_ENTER */
	__u64 b;
	const void *sock; /* or NULL */
	const void *file;
};

static __always_inline __u32 syscall_id(__u64 number, bool compat)
{
	return (number < SYSCALL_INVALID ? number : SYSCALL_INVALID) |
	       (compat ? SYSCALL_COMPAT : 0);
}

static __always_inline __u32 entering_syscall_id(const struct pt_regs *regs, __u64 number)
{
	return syscall_id(number, enters_compat(regs));
}

static __always_inline __u8 role_of(__u64 id)
{
	asm volatile("" : "+r"(id));
	return config.roles[id & (SYSCALL_IDS - 1)];
}

static __always_inline void *file_of(struct task_struct *task, __u32 fd)
{
	struct fdtable *table = READ(task, files, fdt);

	return fd < READ(table, max_fds) ? pointer_at(READ(table, fd) + fd) : NULL;
}

static __always_inline enum fd_kind socket_kind(const struct sock *sock)
{
	__u16 family = FIELD(sock, __sk_common.skc_family);

	if (family == AF_UNIX)
		return FD_UNIX;
	if (family != AF_INET && family != AF_INET6)
		return FD_SOCKET;
	__u16 type = FIELD(sock, sk_type);

	if (type == SOCK_STREAM)
		return FD_TCP;
	return type == SOCK_DGRAM ? FD_UDP : FD_SOCKET;
}

static __always_inline enum fd_kind inode_kind(__u32 format)
{
	if (format == S_IFREG || format == S_IFDIR)
		return FD_FILE;
	if (format == S_IFIFO)
		return FD_PIPE;
	if (format == S_IFBLK)
		return FD_BLOCK;
	return format == S_IFCHR ? FD_DEVICE : FD_OTHER;
}

static __always_inline struct call describe_fd(struct task_struct *task, __u32 fd)
{
	void *address = file_of(task, fd);

	if (!address)
		return (struct call){fd, 0};
	const struct file *file = TYPED(struct file, address);
	const struct inode *inode = FIELD(file, f_inode);
	__u32 format = FIELD(inode, i_mode) & S_IFMT;

	if (format != S_IFSOCK)
		return (struct call){fd | (__u64)inode_kind(format) << 32, FIELD(inode, i_ino)};
	const struct socket *socket = POINTER((const struct file *)address, private_data);
	const struct sock *sock = carrier_of(POINTER(socket, sk));

	return (struct call){fd | (__u64)socket_kind(TYPED(struct sock, sock)) << 32, id_of(sock),
			     sock, address};
}

static __always_inline struct call describe_futex(const struct pt_regs *regs, __u32 id)
{
	__u32 flag = (__u32)argument(regs, id, 2) == 2 ? FUTEX_EXPECTS_TWO : 0;

	return (struct call){(__u16)argument(regs, id, 1) | flag, argument(regs, id, 0)};
}

static __always_inline struct call describe_file_lock(struct task_struct *task,
						      const struct pt_regs *regs, __u32 id)
{
	enum { F_SETLKW = 7, F_SETLKW64 = 14, F_OFD_SETLKW = 38 };
	__u32 fd = argument(regs, id, 0);
	__u32 command = argument(regs, id, 1);

	if (role_of(id) == ROLE_FCNTL && command != F_SETLKW && command != F_SETLKW64 &&
	    command != F_OFD_SETLKW)
		return (struct call){0};
	return (struct call){.a = fd,
			     .b = PROBE((const struct file *)file_of(task, fd), f_inode, i_ino)};
}

static __always_inline struct call describe_call(struct task_struct *task,
						 const struct pt_regs *regs, __u32 id)
{
	__u8 role = role_of(id);

	if (role >= ROLE_FIRST_FD)
		return describe_fd(task, argument(regs, id, 0));
	if (role == ROLE_FUTEX)
		return describe_futex(regs, id);
	if (role == ROLE_FLOCK || role == ROLE_FCNTL)
		return describe_file_lock(task, regs, id);
	return (struct call){0, 0};
}

/* The WAIT_* word of any thread. call, unless NULL, gets the details and adds the fd's kind. */
static __always_inline __u64 wait_of(struct task_struct *task, struct call *call)
{
	const struct pt_regs *regs = user_regs(task);

	if (READ(task, flags) & (PF_KTHREAD | PF_IO_WORKER) || !is_in_syscall(regs))
		return 0;
	__u32 id = syscall_id(syscall_number(regs), is_compat(task));
	__u64 mark =
		role_of(id) == ROLE_POLL && !(__u32)argument(regs, id, 0) ? WAIT_FIRST_IS_ZERO : 0;

	if (!call)
		return WAIT_MAKE(id, FD_NONE) | mark;
	*call = describe_call(task, regs, id);
	return WAIT_MAKE(id, call->a >> 32) | mark;
}
