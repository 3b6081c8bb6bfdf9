/* The calls about processes, their memory and their signals. */
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "trace/calls/notation.h"

static const struct arg_type protection = {
	NAMED(EXACTLY(PROT_NONE), FLAG(PROT_READ), FLAG(PROT_WRITE), FLAG(PROT_EXEC))};
static const struct arg_type map_flags = {
	NAMED(WITHIN(MAP_TYPE, MAP_SHARED), WITHIN(MAP_TYPE, MAP_PRIVATE),
	      WITHIN(MAP_TYPE, MAP_SHARED_VALIDATE), FLAG(MAP_FIXED), FLAG(MAP_ANONYMOUS),
	      FLAG_AT(MAP_32BIT, 0x40), FLAG(MAP_NORESERVE), FLAG(MAP_POPULATE), FLAG(MAP_NONBLOCK),
	      FLAG(MAP_GROWSDOWN), FLAG(MAP_DENYWRITE), FLAG(MAP_EXECUTABLE), FLAG(MAP_LOCKED),
	      FLAG(MAP_STACK), FLAG(MAP_HUGETLB), FLAG(MAP_SYNC), FLAG(MAP_FIXED_NOREPLACE))};
static const struct arg_type remap_flags = {NAMED(FLAG(MREMAP_MAYMOVE), FLAG(MREMAP_FIXED))};
static const struct arg_type sync_flags = {
	NAMED(FLAG(MS_ASYNC), FLAG(MS_SYNC), FLAG(MS_INVALIDATE))};
static const struct arg_type memory_advice = {NAMED(
	EXACTLY(MADV_NORMAL), EXACTLY(MADV_RANDOM), EXACTLY(MADV_SEQUENTIAL),
	EXACTLY(MADV_WILLNEED), EXACTLY(MADV_DONTNEED), EXACTLY(MADV_FREE), EXACTLY(MADV_REMOVE),
	EXACTLY(MADV_DONTFORK), EXACTLY(MADV_DOFORK), EXACTLY(MADV_HUGEPAGE),
	EXACTLY(MADV_NOHUGEPAGE), EXACTLY(MADV_DONTDUMP), EXACTLY(MADV_DODUMP),
	EXACTLY(MADV_WIPEONFORK), EXACTLY(MADV_COLD), EXACTLY(MADV_PAGEOUT))};

static const struct arg_type clone_flags = {NAMED(
	FLAG(CLONE_VM), FLAG(CLONE_FS), FLAG(CLONE_FILES), FLAG(CLONE_SIGHAND), FLAG(CLONE_PIDFD),
	FLAG(CLONE_PTRACE), FLAG(CLONE_VFORK), FLAG(CLONE_PARENT), FLAG(CLONE_THREAD),
	FLAG(CLONE_NEWNS), FLAG(CLONE_SYSVSEM), FLAG(CLONE_SETTLS), FLAG(CLONE_PARENT_SETTID),
	FLAG(CLONE_CHILD_CLEARTID), FLAG(CLONE_UNTRACED), FLAG(CLONE_CHILD_SETTID),
	FLAG(CLONE_NEWCGROUP), FLAG(CLONE_NEWUTS), FLAG(CLONE_NEWIPC), FLAG(CLONE_NEWUSER),
	FLAG(CLONE_NEWPID), FLAG(CLONE_NEWNET), FLAG(CLONE_IO), WITHIN(CSIGNAL, SIGCHLD))};
static const struct arg_type clone_args = {STRUCT(8, 8, {"flags", &clone_flags}, AND_MORE)};
static const struct arg_type wait_options = {NAMED(FLAG(WNOHANG), FLAG(WEXITED), FLAG(WSTOPPED),
						   FLAG(WCONTINUED), FLAG(WNOWAIT), FLAG(__WCLONE),
						   FLAG(__WALL), FLAG(__WNOTHREAD))};
static const struct arg_type id_type = {
	NAMED(EXACTLY(P_ALL), EXACTLY(P_PID), EXACTLY(P_PGID), EXACTLY_AT(P_PIDFD, 3))};

static const struct arg_type action_flags = {NAMED(
	FLAG_AT(SA_RESTORER, 0x04000000), FLAG(SA_ONSTACK), FLAG(SA_RESTART), FLAG(SA_NODEFER),
	FLAG(SA_RESETHAND), FLAG(SA_SIGINFO), FLAG(SA_NOCLDSTOP), FLAG(SA_NOCLDWAIT))};
static const struct arg_type handler = {ARG_ADDRESS,
					CONSTANTS(EXACTLY_AT(SIG_DFL, 0), EXACTLY_AT(SIG_IGN, 1))};
static const struct arg_type action = {STRUCT(
	32, 20, {"sa_handler", &handler}, {"sa_mask", SIGNAL_SET, 24, 12},
	{"sa_flags", &action_flags, 8, 4}, {"sa_restorer", ADDRESS, 16, 8, SHOWN_UNLESS_ZERO})};
static const struct arg_type mask_change = {
	NAMED(EXACTLY(SIG_BLOCK), EXACTLY(SIG_UNBLOCK), EXACTLY(SIG_SETMASK))};
static const struct arg_type signal_stack = {
	STRUCT(24, 12, {"ss_sp", ADDRESS},
	       {"ss_flags", TYPE(NAMED(FLAG(SS_ONSTACK), FLAG(SS_DISABLE))), 8, 4},
	       {"ss_size", SIZE, 16, 8})};

static const struct arg_type resource = {NAMED(
	EXACTLY(RLIMIT_CPU), EXACTLY(RLIMIT_FSIZE), EXACTLY(RLIMIT_DATA), EXACTLY(RLIMIT_STACK),
	EXACTLY(RLIMIT_CORE), EXACTLY(RLIMIT_RSS), EXACTLY(RLIMIT_NPROC), EXACTLY(RLIMIT_NOFILE),
	EXACTLY(RLIMIT_MEMLOCK), EXACTLY(RLIMIT_AS), EXACTLY(RLIMIT_SIGPENDING),
	EXACTLY(RLIMIT_NICE), EXACTLY(RLIMIT_RTPRIO))};
static const struct arg_type limit = {ARG_LIMIT, 8,
				      CONSTANTS(EXACTLY_AT(RLIM64_INFINITY, UINT64_MAX))};
static const struct arg_type limits = {
	STRUCT(16, 16, {"rlim_cur", &limit}, {"rlim_max", &limit, 8, 8})};
static const struct arg_type word_limit = {ARG_LIMIT,
					   CONSTANTS(EXACTLY_AT(RLIM64_INFINITY, UINT64_MAX))};
static const struct arg_type word_limits = {
	STRUCT(16, 8, {"rlim_cur", &word_limit}, {"rlim_max", &word_limit, 8, 4})};
static const struct arg_type usage_of = {
	NAMED(EXACTLY(RUSAGE_SELF), EXACTLY(RUSAGE_CHILDREN), EXACTLY(RUSAGE_THREAD))};
static const struct arg_type usage = {
	STRUCT(32, 16, {"ru_utime", &timeval_type}, {"ru_stime", &timeval_type, 16, 8}, AND_MORE)};

static const struct arg_type process_option = {
	NAMED(EXACTLY(PR_SET_PDEATHSIG), EXACTLY(PR_GET_DUMPABLE), EXACTLY(PR_SET_DUMPABLE),
	      EXACTLY(PR_SET_NAME), EXACTLY(PR_GET_NAME), EXACTLY(PR_SET_SECCOMP),
	      EXACTLY(PR_CAPBSET_READ), EXACTLY(PR_SET_TIMERSLACK), EXACTLY(PR_SET_NO_NEW_PRIVS),
	      EXACTLY(PR_SET_CHILD_SUBREAPER), EXACTLY(PR_SET_THP_DISABLE), EXACTLY(PR_SET_VMA))};
static const struct arg_type arch_option = {
	NAMED(EXACTLY_AT(ARCH_SET_GS, 0x1001), EXACTLY_AT(ARCH_SET_FS, 0x1002),
	      EXACTLY_AT(ARCH_GET_FS, 0x1003), EXACTLY_AT(ARCH_GET_GS, 0x1004))};
static const struct arg_type system_name = {STRUCT(130, 130, {"sysname", TYPE(ARG_CHARS, 65)},
						   {"nodename", TYPE(ARG_CHARS, 65), 65, 65},
						   AND_MORE)};
static const struct arg_type random_flags = {NAMED(FLAG(GRND_NONBLOCK), FLAG(GRND_RANDOM))};

const struct call_form process_calls[] = {
	{"brk", {ADDRESS}, HEX},
	{"mmap", {ADDRESS, SIZE, &protection, &map_flags, FD, HEX}, HEX, ONLY_64_BIT},
	{"mmap2", {ADDRESS, SIZE, &protection, &map_flags, FD, HEX}, HEX},
	{"munmap", {ADDRESS, SIZE}},
	{"mprotect", {ADDRESS, SIZE, &protection}},
	{"mremap", {ADDRESS, SIZE, SIZE, &remap_flags}, HEX, WHEN_BITS(3, MREMAP_FIXED, 0)},
	{"mremap", {ADDRESS, SIZE, SIZE, &remap_flags, ADDRESS}, HEX},
	{"madvise", {ADDRESS, SIZE, &memory_advice}},
	{"msync", {ADDRESS, SIZE, &sync_flags}},
	{"mlock", {ADDRESS, SIZE}},
	{"munlock", {ADDRESS, SIZE}},

	{"clone", {&clone_flags, ADDRESS, MORE}},
	{"clone3", {IN(&clone_args), SIZE}},
	{"fork"},
	{"vfork"},
	{"unshare", {&clone_flags}},
	{"exit", {INT}},
	{"exit_group", {INT}},
	{"wait4", {INT, OUT(TYPE(ARG_WAIT_STATUS, 4)), &wait_options, OUT(&usage)}},
	{"waitid", {&id_type, INT, ADDRESS, &wait_options, OUT(&usage)}},
	{"set_tid_address", {ADDRESS}},
	{"set_robust_list", {ADDRESS, SIZE}},
	{"rseq", {HEX, HEX, HEX, HEX}},
	{"arch_prctl", {&arch_option, HEX}},
	{"prctl", {&process_option, STRING}, WHEN(0, PR_SET_NAME)},
	{"prctl", {&process_option, SIGNAL}, WHEN(0, PR_SET_PDEATHSIG)},
	{"prctl", {&process_option, HEX, HEX, HEX, HEX}},

	{"getpid"},
	{"getppid"},
	{"gettid"},
	{"getuid"},
	{"geteuid"},
	{"getgid"},
	{"getegid"},
	{"getpgrp"},
	{"setsid"},
	{"setpgid", {INT, INT}},
	{"setuid", {INT}, ONLY_64_BIT},
	{"setgid", {INT}, ONLY_64_BIT},
	{"sched_yield"},
	{"sched_getaffinity", {INT, UINT, ADDRESS}},
	{"sched_setaffinity", {INT, UINT, ADDRESS}},
	{"prlimit64", {INT, &resource, IN(&limits), OUT(&limits)}},
	{"getrlimit", {&resource, OUT(&word_limits)}},
	{"getrusage", {&usage_of, OUT(&usage)}},
	{"uname", {OUT(&system_name)}},
	{"sysinfo", {ADDRESS}},
	{"getrandom", {COUNTED(ARG_RANDOM_BYTES, COMES_OUT, FROM_RESULT), SIZE, &random_flags}},

	{"rt_sigaction", {SIGNAL, IN(&action), OUT(&action), SIZE}},
	{"rt_sigprocmask", {&mask_change, IN(SIGNAL_SET), OUT(SIGNAL_SET), SIZE}},
	{"rt_sigsuspend", {IN(SIGNAL_SET), SIZE}},
	{"rt_sigreturn", {MORE}},
	{"restart_syscall", {MORE}},
	{"sigaltstack", {IN(&signal_stack), OUT(&signal_stack)}},
	{"kill", {INT, SIGNAL}},
	{"tgkill", {INT, INT, SIGNAL}},
	{0},
};
