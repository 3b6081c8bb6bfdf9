/* What each syscall is, by name. syscalls.h declares it. */
#include <stdlib.h>
#include <string.h>

#include "base/mem.h"
#include "bpf/shared_io.h"
#include "trace/syscalls.h"

struct named_class {
	const char *name;
	struct syscall_class class;
};

/* In the order of strcmp(). A syscall that is not here has a class of zeros. */
static const struct named_class classes[] = {
	{"_newselect", {.role = ROLE_POLL, .traits = SYSCALL_IS_SELECT}},
	{"accept", {.role = ROLE_FD, .traits = SYSCALL_ACCEPTS, .socket_call = CALL_ACCEPT}},
	{"accept4", {.role = ROLE_FD, .traits = SYSCALL_ACCEPTS, .socket_call = CALL_ACCEPT}},
	{"clock_nanosleep", {.role = ROLE_SLEEP}},
	{"clock_nanosleep_time64", {.role = ROLE_SLEEP}},
	{"clone", {.role = ROLE_CHILD, .traits = SYSCALL_FORKS}},
	{"clone3", {.role = ROLE_CHILD, .traits = SYSCALL_FORKS}},
	{"close", {.role = ROLE_FD, .traits = SYSCALL_CLOSES, .socket_call = CALL_CLOSE}},
	{"connect", {.role = ROLE_FD, .traits = SYSCALL_SETS_UP_SOCKET}},
	{"copy_file_range", {.role = ROLE_READ}},
	{"epoll_pwait", {.role = ROLE_POLL, .traits = SYSCALL_IS_EPOLL}},
	{"epoll_pwait2", {.role = ROLE_POLL, .traits = SYSCALL_IS_EPOLL}},
	{"epoll_wait", {.role = ROLE_POLL, .traits = SYSCALL_IS_EPOLL}},
	{"exit", {.traits = SYSCALL_ENDS_THREAD}},
	{"exit_group", {.traits = SYSCALL_ENDS_THREAD | SYSCALL_ENDS_PROCESS}},
	{"fallocate", {.role = ROLE_FD}},
	{"fcntl", {.role = ROLE_FCNTL}},
	{"fcntl64", {.role = ROLE_FCNTL}},
	{"fdatasync", {.role = ROLE_SYNC}},
	{"flock", {.role = ROLE_FLOCK}},
	{"fork", {.traits = SYSCALL_FORKS}},
	{"fsync", {.role = ROLE_SYNC}},
	{"ftruncate", {.role = ROLE_FD}},
	{"futex", {.role = ROLE_FUTEX}},
	{"futex_requeue", {.role = ROLE_FUTEX_OTHER}},
	{"futex_time64", {.role = ROLE_FUTEX}},
	{"futex_wait", {.role = ROLE_FUTEX_OTHER}},
	{"futex_waitv", {.role = ROLE_FUTEX_OTHER}},
	{"futex_wake", {.role = ROLE_FUTEX_OTHER}},
	{"getdents64", {.role = ROLE_FD}},
	{"getpeername", {.traits = SYSCALL_SETS_UP_SOCKET}},
	{"getsockname", {.traits = SYSCALL_SETS_UP_SOCKET}},
	{"io_getevents", {.role = ROLE_DISK, .traits = SYSCALL_REAPS_AIO}},
	{"io_pgetevents", {.role = ROLE_DISK, .traits = SYSCALL_REAPS_AIO}},
	{"io_pgetevents_time64", {.role = ROLE_DISK, .traits = SYSCALL_REAPS_AIO}},
	{"io_submit", {.traits = SYSCALL_SUBMITS_AIO}},
	{"io_uring_enter", {.role = ROLE_POLL, .traits = SYSCALL_IS_URING}},
	{"listen", {.socket_call = CALL_LISTEN}},
	{"msync", {.role = ROLE_DISK}},
	{"nanosleep", {.role = ROLE_SLEEP}},
	{"poll", {.role = ROLE_POLL}},
	{"ppoll", {.role = ROLE_POLL}},
	{"ppoll_time64", {.role = ROLE_POLL}},
	{"pread64", {.role = ROLE_READ}},
	{"preadv", {.role = ROLE_READ}},
	{"preadv2", {.role = ROLE_READ}},
	{"pselect6", {.role = ROLE_POLL, .traits = SYSCALL_IS_SELECT}},
	{"pselect6_time64", {.role = ROLE_POLL, .traits = SYSCALL_IS_SELECT}},
	{"pwrite64", {.role = ROLE_WRITE}},
	{"pwritev", {.role = ROLE_WRITE}},
	{"pwritev2", {.role = ROLE_WRITE}},
	{"read", {.role = ROLE_READ}},
	{"readv", {.role = ROLE_READ}},
	{"recvfrom", {.role = ROLE_READ, .socket_call = CALL_RECVFROM}},
	{"recvmmsg",
	 {.role = ROLE_READ, .traits = SYSCALL_COUNTS_MESSAGES, .socket_call = CALL_RECVMMSG}},
	{"recvmmsg_time64",
	 {.role = ROLE_READ, .traits = SYSCALL_COUNTS_MESSAGES, .socket_call = CALL_RECVMMSG}},
	{"recvmsg", {.role = ROLE_READ, .socket_call = CALL_RECVMSG}},
	{"rt_sigreturn", {.role = ROLE_SIGRETURN}},
	{"select", {.role = ROLE_POLL, .traits = SYSCALL_IS_SELECT}},
	{"semop", {.role = ROLE_SEMAPHORE}},
	{"semtimedop", {.role = ROLE_SEMAPHORE}},
	{"semtimedop_time64", {.role = ROLE_SEMAPHORE}},
	{"sendfile", {.role = ROLE_WRITE, .socket_call = CALL_SENDFILE}},
	{"sendfile64", {.role = ROLE_WRITE, .socket_call = CALL_SENDFILE}},
	{"sendmmsg",
	 {.role = ROLE_WRITE, .traits = SYSCALL_COUNTS_MESSAGES, .socket_call = CALL_SENDMMSG}},
	{"sendmsg", {.role = ROLE_WRITE}},
	{"sendto", {.role = ROLE_WRITE}},
	{"setsockopt", {.traits = SYSCALL_SETS_UP_SOCKET}},
	{"shutdown", {.role = ROLE_FD, .traits = SYSCALL_SETS_UP_SOCKET}},
	{"sigreturn", {.role = ROLE_SIGRETURN}},
	{"socket", {.traits = SYSCALL_SETS_UP_SOCKET}},
	{"socketcall", {.socket_call = CALL_SOCKETCALL}},
	{"splice", {.role = ROLE_READ, .socket_call = CALL_SPLICE}},
	{"sync", {.role = ROLE_DISK}},
	{"sync_file_range", {.role = ROLE_SYNC}},
	{"syncfs", {.role = ROLE_SYNC}},
	{"tee", {.role = ROLE_READ}},
	{"vfork", {.role = ROLE_CHILD, .traits = SYSCALL_FORKS}},
	{"vmsplice", {.role = ROLE_WRITE}},
	{"wait4", {.role = ROLE_CHILD}},
	{"waitid", {.role = ROLE_CHILD}},
	{"waitpid", {.role = ROLE_CHILD}},
	{"write", {.role = ROLE_WRITE}},
	{"writev", {.role = ROLE_WRITE}},
};

static int by_name(const void *name, const void *row)
{
	return strcmp(name, ((const struct named_class *)row)->name);
}

struct syscall_class syscall_class_of(enum architecture architecture, unsigned id)
{
	const char *name = syscall_name(architecture, id);
	const struct named_class *row =
		name ? bsearch(name, classes, ARRAY_COUNT(classes), sizeof(*row), by_name) : NULL;

	return row ? row->class : (struct syscall_class)
	{
		.role = 0
	};
}

void syscall_roles(enum architecture architecture, uint8_t roles[SYSCALL_IDS])
{
	for (unsigned id = 0; id < SYSCALL_IDS; id++)
		roles[id] = syscall_class_of(architecture, id).role;
}
