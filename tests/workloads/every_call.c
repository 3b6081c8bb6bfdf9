/* Makes each syscall that hookline decodes, in an empty folder, for comparison with strace. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <linux/netlink.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

/* Every argument is widened, and those that are left out are zero. */
#define CALL(...) CALL_SIX(__VA_ARGS__, 0, 0, 0, 0, 0, 0)
#define CALL_SIX(name, a, b, c, d, e, f, ...)                                                      \
	syscall(SYS_##name, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))

static long scratch[1024];
static const char long_text[] = "tab\t \"quote\" \\ \0011\1x\377 and more than thirty-two bytes\n";
static struct timespec brief = {0, 1000};

static void name_files(void)
{
	long folder = CALL(openat, AT_FDCWD, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	long fd = CALL(openat, folder, "a <b> \"\303\251\"", O_RDWR | O_CREAT | O_EXCL, 0640);
	struct timespec times[] = {{0, 0}, {0, 0}};

	CALL(openat, AT_FDCWD, "/no/such/file, whose name is longer than a buffer is shown", 0);
	CALL(openat, AT_FDCWD, 1, O_WRONLY | O_APPEND | O_NONBLOCK | O_NOFOLLOW | O_SYNC);
	CALL(renameat2, folder, "a <b> \"\303\251\"", AT_FDCWD, "a", RENAME_NOREPLACE);
	CALL(renameat, folder, "a", folder, "b");
	CALL(linkat, folder, "b", folder, "c", AT_SYMLINK_FOLLOW);
	CALL(symlinkat, "b", folder, "d");
	CALL(readlinkat, folder, "d", scratch, sizeof(scratch));
	CALL(newfstatat, folder, "d", scratch, AT_SYMLINK_NOFOLLOW);
	CALL(newfstatat, AT_FDCWD, "/dev/null", scratch);
	CALL(statx, folder, "b", AT_NO_AUTOMOUNT, STATX_BASIC_STATS | STATX_BTIME, scratch);
	CALL(fstat, folder, scratch);
	CALL(faccessat, folder, "b", R_OK | W_OK);
	CALL(faccessat2, folder, "b", F_OK, AT_EACCESS);
	CALL(statfs, "missing", scratch);
	CALL(fstatfs, -1, scratch);
	CALL(getdents64, folder, scratch, sizeof(scratch));
	CALL(umask, 027);
	CALL(fchmod, fd, 0600);
	CALL(fchmodat, folder, "b", 04755);
	CALL(fchown, fd, -1, getgid());
	CALL(fchownat, folder, "d", getuid(), -1, AT_SYMLINK_NOFOLLOW);
	CALL(utimensat, folder, "b", times, 0);
	CALL(truncate, "b", 10);
	CALL(mkdirat, folder, "e", 0755);
	CALL(chdir, "e");
	CALL(getcwd, scratch, sizeof(scratch));
	CALL(fchdir, folder);
	CALL(unlinkat, folder, "e", AT_REMOVEDIR);
	CALL(unlinkat, folder, "b", 0);
	CALL(ftruncate, fd, 0);
	CALL(close, CALL(memfd_create, "notes", MFD_CLOEXEC));
	CALL(execveat, folder, "missing", ((const char *[]){"one", long_text, NULL}), NULL, 0);
}

/* Those that newer architectures have left out. */
static void make_old_calls(void)
{
#ifdef SYS_open
	int ends[2];
	struct pollfd polled = {(int)CALL(creat, "f", 0644), POLLOUT};

	CALL(open, "f", O_RDONLY);
	CALL(open, "g", O_WRONLY | O_CREAT | O_TRUNC, 0);
	CALL(stat, "f", scratch);
	CALL(access, "f", X_OK);
	CALL(chmod, "f", 0444);
	CALL(chown, "f", -1, -1);
	CALL(rename, "f", "h");
	CALL(link, "h", "i");
	CALL(symlink, "h", "j");
	CALL(lstat, "j", scratch);
	CALL(readlink, "j", scratch, 100);
	CALL(unlink, "j");
	CALL(mkdir, "k", 0700);
	CALL(rmdir, "k");
	CALL(pipe, ends);
	CALL(dup2, ends[0], 50);
	CALL(poll, &polled, 1, -1);
	CALL(select, 0, NULL, NULL, NULL, &(struct timeval){0});
	CALL(epoll_wait, CALL(epoll_create1, 0), scratch, 4, 0);
	CALL(alarm, 0);
	CALL(getpgrp);
	if (CALL(fork) == 0)
		CALL(exit, 3);
	CALL(wait4, -1, scratch, 0, NULL);
#endif
}

static void move_data(void)
{
	long fd = CALL(openat, AT_FDCWD, "data", O_RDWR | O_CREAT, 0600);
	struct iovec out[] = {{"abc", 3}, {(void *)long_text, sizeof(long_text)}};
	struct iovec in[] = {{scratch, 2}, {scratch + 1, 100}, {scratch + 50, 5}};
	struct flock lock = {.l_type = F_WRLCK, .l_start = 1, .l_len = 2};
	long offset = 1;
	int ends[2];

	CALL(write, fd, long_text, sizeof(long_text));
	CALL(write, fd, "", 0);
	CALL(write, 999, "x", 1);
	CALL(lseek, fd, -5, SEEK_END);
	CALL(read, fd, scratch, 100);
	CALL(read, fd, scratch, 100);
	CALL(pwrite64, fd, "xyz", 3, 7);
	CALL(pread64, fd, scratch, 100, 1);
	CALL(writev, fd, out, 2);
	CALL(pwritev, fd, out, 1, 4);
	CALL(preadv, fd, in, 1, 4);
	CALL(pipe2, ends, O_CLOEXEC | O_NONBLOCK);
	CALL(read, ends[0], scratch, 1);
	CALL(splice, fd, &offset, ends[1], NULL, 5, SPLICE_F_MORE);
	CALL(lseek, fd, 0, SEEK_SET);
	CALL(sendfile, ends[1], fd, NULL, 4);
	CALL(ioctl, ends[0], FIONREAD, scratch);
	CALL(readv, ends[0], in, 3);
	CALL(copy_file_range, fd, &offset, fd, &(long){500}, 2, 0);
	CALL(fsync, fd);
	CALL(fdatasync, fd);
	CALL(fadvise64, fd, 0, 10, POSIX_FADV_WILLNEED);
	CALL(fallocate, fd, FALLOC_FL_KEEP_SIZE, 0, 4096);
	CALL(flock, fd, LOCK_EX | LOCK_NB);
	CALL(fcntl, fd, F_GETFL);
	CALL(fcntl, fd, F_SETFL, O_RDWR | O_APPEND);
	CALL(fcntl, fd, F_SETFD, FD_CLOEXEC);
	CALL(fcntl, fd, F_GETFD);
	CALL(fcntl, ends[0], F_GETPIPE_SZ);
	CALL(fcntl, ends[0], F_SETPIPE_SZ, 8192);
	CALL(fcntl, fd, F_DUPFD_CLOEXEC, 60);
	CALL(fcntl, fd, F_SETLK, &lock);
	CALL(ioctl, fd, FIONBIO, &(int){1});
	CALL(ioctl, fd, FIOCLEX);
	CALL(ioctl, fd, TCGETS, scratch);
	CALL(ioctl, CALL(openat, AT_FDCWD, "/dev/ptmx", O_RDWR | O_NOCTTY), TIOCGWINSZ, scratch);
	CALL(dup3, CALL(dup, fd), 61, O_CLOEXEC);
	CALL(close_range, 60, 61, 0);
}

static void use_sockets(void)
{
	struct sockaddr_in ipv4 = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
	struct sockaddr_in6 ipv6 = {AF_INET6, htons(80), 0, IN6ADDR_LOOPBACK_INIT};
	struct sockaddr_un local = {AF_UNIX, "socket"};
	long server = CALL(socket, AF_INET, SOCK_STREAM | SOCK_CLOEXEC, IPPROTO_TCP);
	long client = CALL(socket, AF_INET, SOCK_STREAM, 0);
	struct iovec piece = {"message", 7};
	struct iovec room = {scratch, 64};
	int ends[2];

	CALL(setsockopt, server, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
	CALL(setsockopt, client, SOL_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
	CALL(bind, server, &ipv4, sizeof(ipv4));
	CALL(listen, server, 5);
	CALL(getsockname, server, &ipv4, &(int){sizeof(ipv4)});
	CALL(connect, client, &ipv4, sizeof(ipv4));
	long accepted = CALL(accept4, server, scratch, &(int){128}, SOCK_CLOEXEC);

	CALL(accept, client, NULL, NULL);
	CALL(getpeername, client, scratch, &(int){16});
	CALL(getsockopt, client, SOL_SOCKET, SO_ERROR, scratch, &(int){4});
	CALL(sendto, client, "hello", 5, MSG_NOSIGNAL, NULL, 0);
	CALL(recvfrom, accepted, scratch, 100, MSG_PEEK, NULL, NULL);
	CALL(shutdown, client, SHUT_WR);
	CALL(bind, -1, &ipv6, sizeof(ipv6));
	CALL(bind, -1, &(struct sockaddr_nl){AF_NETLINK}, sizeof(struct sockaddr_nl));
	CALL(bind, -1, (&(struct sockaddr_un){AF_UNIX, "\0hidden"}), 9);
	CALL(socketpair, AF_UNIX, SOCK_DGRAM, 0, ends);
	CALL(bind, ends[0], &local, sizeof(local));
	CALL(sendmsg, ends[0], (&(struct msghdr){.msg_iov = &piece, .msg_iovlen = 1}),
	     MSG_DONTWAIT);
	CALL(recvfrom, ends[1], scratch, 100, MSG_PEEK, scratch + 50, &(int){110});
	CALL(recvmsg, ends[1], (&(struct msghdr){scratch + 50, 9, &room, 1}), 0);
	CALL(sendmmsg, ends[0], NULL, 0, MSG_NOSIGNAL);
	CALL(recvmmsg, ends[1], NULL, 0, MSG_DONTWAIT, NULL);
}

static void wait_briefly(void)
{
	long event = CALL(eventfd2, 1, EFD_CLOEXEC | EFD_NONBLOCK);
	long timer = CALL(timerfd_create, CLOCK_MONOTONIC, TFD_CLOEXEC);
	long epoll = CALL(epoll_create1, EPOLL_CLOEXEC);
	struct pollfd polled[] = {{(int)timer, POLLIN}, {(int)event, POLLIN | POLLOUT}};
	fd_set set = {0};
	int word = 0;

	FD_SET(event, &set);
	CALL(timerfd_settime, timer, 0, (&(struct itimerspec){{0, 0}, {100, 5}}), scratch);
	CALL(epoll_ctl, epoll, EPOLL_CTL_ADD, event,
	     (&(struct epoll_event){EPOLLIN | EPOLLET, {.u64 = 1L << 32 | 7}}));
	CALL(epoll_pwait, epoll, scratch, 8, 1000, NULL, 8);
	CALL(epoll_ctl, epoll, EPOLL_CTL_DEL, event, NULL);
	CALL(ppoll, polled, 2, NULL, NULL, 8);
	CALL(ppoll, polled, 1, &(struct timespec){0}, &(long){1 << (SIGINT - 1)}, 8);
	CALL(pselect6, event + 1, &set, NULL, NULL, NULL, NULL);
	CALL(io_uring_enter, -1, 1, 0, 0, NULL, 8);
	CALL(futex, &word, FUTEX_WAKE_PRIVATE, 1);
	CALL(futex, &word, FUTEX_WAIT, 0, &brief);
	CALL(futex, &word, FUTEX_WAIT_BITSET_PRIVATE | FUTEX_CLOCK_REALTIME, 1, NULL, 0, -1);
	CALL(nanosleep, &brief, NULL);
	CALL(clock_nanosleep, CLOCK_MONOTONIC, TIMER_ABSTIME, &brief, NULL);
	CALL(clock_gettime, CLOCK_BOOTTIME, scratch);
	CALL(gettimeofday, scratch, NULL);
}

static void use_memory(void)
{
	long pages =
		CALL(mmap, NULL, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1);

	CALL(mlock, pages, 4096);
	CALL(munlock, pages, 4096);
	CALL(msync, pages, 4096, MS_SYNC);
	CALL(madvise, pages, 4096, MADV_DONTNEED);
	CALL(mprotect, pages, 8192, PROT_NONE);
	CALL(munmap, CALL(mremap, pages, 8192, 1 << 20, MREMAP_MAYMOVE), 1 << 20);
}

static void ask_about_self(void)
{
	CALL(getppid);
	CALL(geteuid);
	CALL(getegid);
	CALL(setuid, getuid());
	CALL(setgid, getgid());
	CALL(setpgid, 1, -1);
	CALL(sched_yield);
	CALL(sched_getaffinity, -1, 128, scratch);
	CALL(sched_setaffinity, 0, 0, NULL);
	CALL(prlimit64, 0, RLIMIT_NOFILE, NULL, scratch);
	CALL(getrlimit, RLIMIT_CPU, scratch);
	CALL(getrusage, RUSAGE_SELF, scratch);
	CALL(uname, scratch);
	CALL(sysinfo, NULL);
	CALL(getrandom, scratch, 4, GRND_NONBLOCK);
	CALL(prctl, PR_SET_NAME, "every_call");
	CALL(prctl, PR_SET_PDEATHSIG, SIGKILL);
	CALL(unshare, CLONE_FS);
}

static void ignore(int number)
{
}

static void *do_nothing(void *unused)
{
	return NULL;
}

static void use_signals_and_children(void)
{
	sigset_t set;
	pthread_t thread;

	sigemptyset(&set);
	sigaddset(&set, SIGUSR1);
	sigaddset(&set, SIGRTMIN);
	sigaction(SIGUSR1, &(struct sigaction){{ignore}, set, SA_RESTART}, (void *)scratch);
	CALL(rt_sigprocmask, SIG_BLOCK, &set, scratch, 8);
	CALL(tgkill, CALL(getpid), CALL(gettid), SIGUSR1);
	CALL(rt_sigsuspend, &(long){0}, 8);
	CALL(sigaltstack, NULL, scratch);
	pthread_create(&thread, NULL, do_nothing, NULL);
	pthread_join(thread, NULL);
	if (fork() == 0) {
		CALL(setsid);
		sigaction(SIGALRM, &(struct sigaction){{ignore}}, NULL);
		ualarm(1000, 1000);
		pause();
		ualarm(0, 0);
		CALL(kill, getpid(), SIGTERM);
	}
	CALL(waitid, P_ALL, 0, NULL, WEXITED | WNOWAIT, NULL);
	CALL(wait4, -1, scratch, __WALL, scratch + 1);
	/* NOLINTNEXTLINE(clang-analyzer-security.insecureAPI.vfork) */
	if (vfork() == 0)
		_exit(0);
	CALL(wait4, -1, NULL, 0, NULL);
}

int main(void)
{
	name_files();
	make_old_calls();
	move_data();
	use_sockets();
	wait_briefly();
	use_memory();
	ask_about_self();
	use_signals_and_children();
}
