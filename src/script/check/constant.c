/* The constants that C headers define as macros, which BTF therefore lacks. */
#include <dirent.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <unistd.h>

#include "script/check/type.h"
#include "script/header_constants.h"
#include "trace/syscalls.h"

// clang-format off
#define SAME(name) {#name, name}

/* What the generated table lacks: libc's enumerators, and macros that are the kernel's alone. */
static const struct named_constant constants[] = {
	SAME(SOCK_STREAM), SAME(SOCK_DGRAM), SAME(SOCK_RAW), SAME(SOCK_SEQPACKET),
	SAME(SOCK_NONBLOCK), SAME(SOCK_CLOEXEC), SAME(MSG_OOB), SAME(MSG_PEEK), SAME(MSG_TRUNC),
	SAME(MSG_DONTWAIT), SAME(MSG_WAITALL), SAME(MSG_ERRQUEUE), SAME(MSG_NOSIGNAL),
	SAME(MSG_MORE), SAME(MSG_ZEROCOPY), SAME(MSG_FASTOPEN), SAME(IPPROTO_IP),
	SAME(IPPROTO_ICMP), SAME(IPPROTO_TCP), SAME(IPPROTO_UDP), SAME(IPPROTO_IPV6), SAME(SOL_TCP),
	SAME(DT_UNKNOWN), SAME(DT_FIFO), SAME(DT_CHR), SAME(DT_DIR), SAME(DT_BLK), SAME(DT_REG),
	SAME(DT_LNK), SAME(DT_SOCK), SAME(DT_WHT), {"NULL", 0},
	{"TASK_RUNNING", 0}, {"TASK_INTERRUPTIBLE", 1}, {"TASK_UNINTERRUPTIBLE", 2},
	{"TASK_DEAD", 0x80}, {"TASK_WAKEKILL", 0x100}, {"TASK_KILLABLE", 0x102},
	{"TASK_NOLOAD", 0x400}, {"TASK_IDLE", 0x402}, {"TASK_COMM_LEN", 16}, {"PF_EXITING", 0x4},
	{"PF_WQ_WORKER", 0x20}, {"PF_KTHREAD", 0x200000}, {"MINORBITS", 20}, {"MINORMASK", 0xfffff},
	{"REQ_OP_MASK", 0xff}, {"SECTOR_SHIFT", 9}, {"SECTOR_SIZE", 512}, {"MAX_ERRNO", 4095},
	{"ERESTARTSYS", 512}, {"VM_READ", 1}, {"VM_WRITE", 2}, {"VM_EXEC", 4}, {"VM_SHARED", 8},
	{"FMODE_READ", 1}, {"FMODE_WRITE", 2}, {"NSEC_PER_USEC", 1000}, {"NSEC_PER_MSEC", 1000000},
	{"TCPHDR_FIN", 0x01}, {"TCPHDR_SYN", 0x02}, {"TCPHDR_RST", 0x04}, {"TCPHDR_PSH", 0x08},
	{"TCPHDR_ACK", 0x10}, {"TCPHDR_URG", 0x20}, {"__TASK_STOPPED", 4}, {"__TASK_TRACED", 8},
	{"EXIT_DEAD", 0x10}, {"EXIT_ZOMBIE", 0x20}, {"DISK_NAME_LEN", 32},
	{"NSEC_PER_SEC", 1000000000}, {"USEC_PER_SEC", 1000000}, {"MSEC_PER_SEC", 1000},
};
// clang-format on

/* With miss, it also weighs each name as a suggestion, which is slow. */
static bool find_in_tables(const char *name, struct near_miss *miss, int64_t *value)
{
	const char *next = header_constant_names;

	for (size_t i = 0; i < ARRAY_COUNT(constants) + ARRAY_COUNT(header_constant_values); i++) {
		bool is_own = i < ARRAY_COUNT(constants);
		const char *known = is_own ? constants[i].name : next;

		*value = is_own ? constants[i].value
				: header_constant_values[i - ARRAY_COUNT(constants)];
		if (is_same(known, name))
			return true;
		if (miss)
			near_miss_offer(miss, known);
		next += is_own ? 0 : strlen(next) + 1;
	}
	return false;
}

static bool find_page_size(const char *name, int64_t *value)
{
	*value = is_same(name, "PAGE_SIZE") ? getpagesize() : __builtin_ctz(getpagesize());
	return word_index("PAGE_SIZE PAGE_SHIFT", name) >= 0;
}

static bool find_syscall(const char *name, int64_t *value)
{
	size_t prefix = starts_with(name, "SYS_")    ? strlen("SYS_")
			: starts_with(name, "__NR_") ? strlen("__NR_")
						     : 0;

	return prefix && (*value = syscall_find(ARCH_NATIVE, name + prefix, false)) >= 0;
}

bool constant_find(struct script *script, struct near_miss *name, struct named_constant *found)
{
	const struct dict_entry *own =
		dict_find(&script->constants, name->wanted, strlen(name->wanted));

	*found = own ? *(const struct named_constant *)own->value
		     : (struct named_constant){.name = name->wanted};
	return own || find_in_tables(name->wanted, NULL, &found->value) ||
	       find_page_size(name->wanted, &found->value) ||
	       find_syscall(name->wanted, &found->value) ||
	       constant_find_in_kernel(script, name, found) ||
	       find_in_tables(name->wanted, name, &found->value);
}
