/*
 * Workloads whose behaviour is known. Each prints what it measured about itself as one line of
 * JSON, so that a test has the truth even on a loaded machine.
 *
 *   known SCENE [NUMBER]
 */
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/sched.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define MS 1000000L

static long number;
static int pipe_fds[2];
static int socket_fds[2];
static sem_t semaphore;

static void check(int is_fine)
{
	if (!is_fine) {
		perror("known");
		exit(1);
	}
}

static long clock_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * 1000 * MS + now.tv_nsec;
}

static void sleep_ms(long duration_ms)
{
	nanosleep(&(struct timespec){duration_ms / 1000, duration_ms % 1000 * MS}, NULL);
}

static void spin_ms(long duration_ms)
{
	long end_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) + duration_ms * MS;

	while (clock_ns(CLOCK_THREAD_CPUTIME_ID) < end_ns)
		for (volatile int i = 0; i < 200000; i++) {
		}
}

/* The kernel's own count of this thread's time in the run queue. */
static long runqueue_ns(void)
{
	char text[128] = "";
	int fd = open("/proc/thread-self/schedstat", O_RDONLY);

	check(read(fd, text, sizeof(text) - 1) > 0);
	close(fd);
	return strtol(strchr(text, ' '), NULL, 10);
}

struct usage {
	pid_t tid;
	long queued_ns;
	long cpu_ns;
	struct rusage counts;
};

static struct usage own_usage(void)
{
	struct usage usage = {.tid = gettid(), .queued_ns = runqueue_ns()};

	usage.cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	getrusage(RUSAGE_THREAD, &usage.counts);
	return usage;
}

static void print_usage(struct usage usage)
{
	const struct rusage *counts = &usage.counts;

	printf("{\"tid\": %d, \"cpu_ns\": %ld, \"rusage_ns\": %ld, \"runqueue_ns\": %ld, \"faults\": %ld, "
	       "\"voluntary\": %ld, \"involuntary\": %ld}\n",
	       usage.tid, usage.cpu_ns,
	       (counts->ru_utime.tv_sec + counts->ru_stime.tv_sec) * 1000 * MS +
		       (counts->ru_utime.tv_usec + counts->ru_stime.tv_usec) * 1000,
	       usage.queued_ns, counts->ru_minflt + counts->ru_majflt, counts->ru_nvcsw,
	       counts->ru_nivcsw);
}

static pthread_t start(void *(*run)(void *), void *argument)
{
	pthread_attr_t small;
	pthread_t thread;

	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 1 << 16);
	check(pthread_create(&thread, &small, run, argument) == 0);
	return thread;
}

static void stay_on(int cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	check(sched_setaffinity(0, sizeof(set), &set) == 0);
}

static void calls(void)
{
	for (long i = 0; i < number; i++) {
		syscall(SYS_getppid);
		if (i % 10 == 0)
			close(-1);
	}
}

static void flood(void)
{
	for (;;)
		syscall(SYS_getppid);
}

static void compute(void)
{
	spin_ms(number);
	print_usage(own_usage());
}

struct rival {
	pthread_t thread;
	sem_t may_end;
	struct usage usage;
};

static void *compete(void *argument)
{
	struct rival *rival = argument;

	spin_ms(number);
	sem_post(&semaphore);
	sem_wait(&rival->may_end);
	rival->usage = own_usage();
	return NULL;
}

/*
 * Three threads share one CPU. They read their own figures one at a time, so that none is
 * preempted by another meanwhile.
 */
static void starve(void)
{
	struct rival rivals[3];

	stay_on(sched_getcpu());
	check(sem_init(&semaphore, 0, 0) == 0);
	for (int i = 0; i < 3; i++) {
		check(sem_init(&rivals[i].may_end, 0, 0) == 0);
		rivals[i].thread = start(compete, &rivals[i]);
	}
	for (int i = 0; i < 3; i++)
		sem_wait(&semaphore);
	for (int i = 0; i < 3; i++) {
		sem_post(&rivals[i].may_end);
		pthread_join(rivals[i].thread, NULL);
	}
	for (int i = 0; i < 3; i++)
		print_usage(rivals[i].usage);
}

/* A clock that runs only while this thread is blocked. */
static long blocked_ns(void)
{
	long queued_ns, awake_ns, now_ns;

	do {
		queued_ns = runqueue_ns();
		awake_ns = queued_ns + clock_ns(CLOCK_THREAD_CPUTIME_ID);
		now_ns = clock_ns(CLOCK_MONOTONIC);
	} while (runqueue_ns() != queued_ns);
	return now_ns - awake_ns;
}

struct waiter {
	const char *how;
	pthread_t thread;
	pid_t tid;
	long blocked_ns;
};

/* It prints nothing, because a wait for the lock of stdout would be one more on a futex. */
static void *wait_in(void *argument)
{
	struct waiter *waiter = argument;
	const char *how = waiter->how;
	char byte;

	prctl(PR_SET_NAME, how);
	long before_ns = blocked_ns();

	if (strcmp(how, "sleep") == 0)
		sleep_ms(number);
	else if (strcmp(how, "poll") == 0)
		poll(NULL, 0, (int)number);
	else if (strcmp(how, "futex") == 0)
		sem_wait(&semaphore);
	else if (strcmp(how, "child") == 0)
		wait(NULL);
	else
		check(read(strcmp(how, "pipe") == 0 ? pipe_fds[0] : socket_fds[0], &byte, 1) == 1);
	waiter->blocked_ns = blocked_ns() - before_ns;
	waiter->tid = gettid();
	return NULL;
}

static void connect_on_loopback(void)
{
	struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
	socklen_t length = sizeof(address);
	int listener = socket(AF_INET, SOCK_STREAM, 0);

	socket_fds[1] = socket(AF_INET, SOCK_STREAM, 0);
	check(!bind(listener, (void *)&address, length) && !listen(listener, 1) &&
	      !getsockname(listener, (void *)&address, &length) &&
	      !connect(socket_fds[1], (void *)&address, length));
	socket_fds[0] = accept(listener, NULL, NULL);
}

/* A thread for each way to wait, named after it. The main thread ends the waits that need that. */
static void waits(void)
{
	struct waiter waiters[] = {{"sleep"}, {"poll"}, {"futex"}, {"child"}, {"pipe"}, {"net"}};

	/* From Linux 6.12, schedstat takes a whole sleep for queueing if the sleeper is migrated.
	 */
	stay_on(sched_getcpu());
	if (fork() == 0) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		prctl(PR_SET_NAME, "awaited");
		sleep_ms(number);
		_exit(0);
	}
	check(pipe(pipe_fds) == 0 && sem_init(&semaphore, 0, 0) == 0);
	connect_on_loopback();
	for (int i = 0; i < 6; i++)
		waiters[i].thread = start(wait_in, &waiters[i]);
	sleep_ms(number);
	check(write(pipe_fds[1], "", 1) == 1 && write(socket_fds[1], "", 1) == 1 &&
	      !sem_post(&semaphore));
	for (int i = 0; i < 6; i++) {
		pthread_join(waiters[i].thread, NULL);
		printf("{\"tid\": %d, \"reason\": \"%s\", \"blocked_ns\": %ld}\n", waiters[i].tid,
		       waiters[i].how, waiters[i].blocked_ns);
	}
}

static void *echo(void *unused)
{
	char byte;

	prctl(PR_SET_NAME, "echo");
	for (long i = 0; i < number; i++)
		check(read(pipe_fds[0], &byte, 1) == 1 && write(socket_fds[1], &byte, 1) == 1);
	print_usage(own_usage());
	return NULL;
}

/* On two CPUs, many wakeups race with the switch of the thread that they wake. */
static void ping_pong(void)
{
	char byte = 0;

	check(pipe(pipe_fds) == 0 && pipe(socket_fds) == 0);
	stay_on(0);
	pthread_t partner = start(echo, NULL);

	stay_on(1);
	for (long i = 0; i < number; i++)
		check(write(pipe_fds[1], &byte, 1) == 1 && read(socket_fds[0], &byte, 1) == 1);
	pthread_join(partner, NULL);
}

static void hop(void)
{
	long last_cpu = sysconf(_SC_NPROCESSORS_ONLN) - 1;

	for (long i = 0; i < number; i++) {
		stay_on((int)(i % 2 * last_cpu));
		syscall(SYS_getppid);
	}
}

static void faults(void)
{
	char *memory = mmap(NULL, number * 4096, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	madvise(memory, number * 4096, MADV_NOHUGEPAGE);
	for (long page = 0; page < number; page++)
		memory[page * 4096] = 1;
}

static sigjmp_buf escape;

static void on_signal(int which)
{
	if (which == SIGSEGV)
		siglongjmp(escape, 1);
}

/* A fault that fails and is survived, and then only user code. */
static void failed_fault(void)
{
	volatile char *forbidden = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	sigaction(SIGSEGV, &(struct sigaction){.sa_handler = on_signal}, NULL);
	if (!sigsetjmp(escape, 0))
		*forbidden = 1;
	for (volatile long i = 0; i < number; i++) {
	}
}

static void interrupted(void)
{
	sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_signal}, NULL);
	setitimer(ITIMER_REAL, &(struct itimerval){{0, 20000}, {0, 20000}}, NULL);
	for (long i = 0; i < number; i++) {
		sleep_ms(10000);
		pause();
	}
}

static int awaited_pipe[2];
static volatile sig_atomic_t signals_seen;

static void feed_pipe_at_third(int signal)
{
	if (++signals_seen == 3)
		check(write(awaited_pipe[1], "", 1) == 1);
}

/* Prints how many calls of readv failed. Those with SA_RESTART are interrupted, but do not. */
static void restarted(void)
{
	char byte;
	long failures = 0;

	check(!pipe(awaited_pipe));
	for (int flags = 0; flags <= SA_RESTART; flags += SA_RESTART) {
		signals_seen = 0;
		sigaction(SIGALRM,
			  &(struct sigaction){.sa_handler = feed_pipe_at_third, .sa_flags = flags},
			  NULL);
		ualarm(10000, 10000);
		while (readv(awaited_pipe[0], &(struct iovec){.iov_base = &byte, .iov_len = 1}, 1) <
		       0)
			failures++;
		ualarm(0, 0);
	}
	printf("%ld\n", failures);
}

static void denied(void)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_getuid, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};

	check(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) &&
	      !prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, code}));
	for (long i = 0; i < number; i++)
		check(syscall(SYS_getuid) == -1);
	calls();
}

static void *exec_self(void *unused)
{
	prctl(PR_SET_NAME, "caller");
	execl("/proc/self/exe", "known", "calls", "100", NULL);
	return NULL;
}

static void exec_from_thread(void)
{
	prctl(PR_SET_NAME, "leader");
	printf("{\"pid\": %d}\n", getpid());
	fflush(stdout);
	pthread_join(start(exec_self, NULL), NULL);
}

/* Run it in a PID namespace of its own, where it can choose an id. */
static void reuse_id(void)
{
	pid_t id = 500;
	struct clone_args child = {
		.exit_signal = SIGCHLD, .set_tid = (uintptr_t)&id, .set_tid_size = 1};

	for (int round = 0; round < 2; round++) {
		if (syscall(SYS_clone3, &child, sizeof(child)) == 0) {
			prctl(PR_SET_NAME, round ? "second" : "first");
			_exit(0);
		}
		check(wait(NULL) == id);
	}
}

static void *nap(void *unused)
{
	sleep_ms(100);
	return NULL;
}

static void crowd(void)
{
	for (long i = 0; i < number; i++)
		pthread_detach(start(nap, NULL));
	sleep_ms(150);
}

static void *doze(void *unused)
{
	for (;;)
		sleep_ms(2);
	return NULL;
}

static void *linger(void *unused)
{
	pause();
	return NULL;
}

/* Timers wake threads on the CPU where another is starting more. */
static void spawn_among_timers(void)
{
	stay_on(0);
	for (long i = 0; i < number; i++)
		start(i < 4 ? doze : linger, NULL);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} scenes[] = {
		{"calls", calls},
		{"flood", flood},
		{"compute", compute},
		{"starve", starve},
		{"waits", waits},
		{"ping-pong", ping_pong},
		{"hop", hop},
		{"faults", faults},
		{"failed-fault", failed_fault},
		{"interrupted", interrupted},
		{"restarted", restarted},
		{"denied", denied},
		{"exec-from-thread", exec_from_thread},
		{"reuse-id", reuse_id},
		{"crowd", crowd},
		{"spawn-among-timers", spawn_among_timers},
	};

	number = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
	for (size_t i = 0; argc > 1 && i < sizeof(scenes) / sizeof(*scenes); i++) {
		if (strcmp(argv[1], scenes[i].name) == 0) {
			scenes[i].run();
			return 0;
		}
	}
	return 2;
}
