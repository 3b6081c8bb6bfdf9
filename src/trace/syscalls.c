#include "trace/syscalls.h"

#include <stdio.h>
#include <string.h>

#include "base/mem.h"
#include "trace/syscall_names.h"

/* Each name stands between spaces. */
static const char *const names_by_role[] = {
	[ROLE_POLL] =
		" poll ppoll ppoll_time64 select _newselect pselect6 pselect6_time64 epoll_wait"
		" epoll_pwait epoll_pwait2 io_uring_enter ",
	[ROLE_SLEEP] = " nanosleep clock_nanosleep clock_nanosleep_time64 ",
	[ROLE_CHILD] = " wait4 waitid waitpid vfork clone clone3 ",
	[ROLE_DISK] = " sync msync io_getevents io_pgetevents io_pgetevents_time64 ",
	[ROLE_SIGRETURN] = " rt_sigreturn sigreturn ",
	[ROLE_FUTEX] = " futex futex_time64 ",
	[ROLE_FD] = " accept accept4 connect shutdown close ftruncate fallocate getdents64 ",
	[ROLE_READ] = " read readv pread64 preadv preadv2 recvfrom recvmsg recvmmsg recvmmsg_time64"
		      " splice tee copy_file_range ",
	[ROLE_WRITE] = " write writev pwrite64 pwritev pwritev2 sendto sendmsg sendmmsg sendfile"
		       " sendfile64 vmsplice ",
	[ROLE_SYNC] = " fsync fdatasync syncfs sync_file_range ",
	[ROLE_FUTEX_OTHER] = " futex_waitv futex_wait futex_wake futex_requeue ",
};

const char *syscall_name(enum architecture architecture, unsigned id)
{
	unsigned number = id & ~(unsigned)SYSCALL_COMPAT;
	const char *const *table = NULL;

	if (architecture == ARCH_X86_64)
		table = id & SYSCALL_COMPAT ? i386_syscalls : x86_64_syscalls;
	else if (architecture == ARCH_ARM64 && !(id & SYSCALL_COMPAT))
		table = arm64_syscalls;
	if (number >= FIRST_COMMON_SYSCALL)
		return number < FIRST_COMMON_SYSCALL + COMMON_SYSCALLS
			       ? common_syscalls[number - FIRST_COMMON_SYSCALL]
			       : NULL;
	return table ? table[number] : NULL;
}

struct label syscall_label(enum architecture architecture, unsigned id)
{
	const char *name = syscall_name(architecture, id);
	unsigned number = id & ~(unsigned)SYSCALL_COMPAT;
	struct label label;

	if (name || number == SYSCALL_INVALID)
		snprintf(label.text, sizeof(label.text), "%s", name ? name : "invalid_syscall");
	else
		snprintf(label.text, sizeof(label.text), "syscall_%u", number);
	return label;
}

int syscall_find(enum architecture architecture, const char *name, bool is_compat)
{
	int first = is_compat ? SYSCALL_COMPAT : 0;

	for (int id = first; id < first + SYSCALL_INVALID; id++) {
		const char *candidate = syscall_name(architecture, id);

		if (candidate && strcmp(candidate, name) == 0)
			return id;
	}
	return -1;
}

void syscall_roles(enum architecture architecture, uint8_t roles[SYSCALL_IDS])
{
	memset(roles, ROLE_NONE, SYSCALL_IDS);
	for (unsigned id = 0; id < SYSCALL_IDS; id++) {
		const char *name = syscall_name(architecture, id);
		char word[48];

		if (!name)
			continue;
		snprintf(word, sizeof(word), " %s ", name);
		for (size_t role = ROLE_NONE + 1; role < ARRAY_COUNT(names_by_role); role++)
			if (strstr(names_by_role[role], word))
				roles[id] = (uint8_t)role;
	}
}
