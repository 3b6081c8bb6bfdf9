/*
 * Reads lines of "OPERATION COUNT", and answers each with the mean nanoseconds of one operation.
 * The line "user UID" changes its user, for the peers that can filter by nothing else.
 */
#include <fcntl.h>
#include <netinet/in.h>
#include <pthread.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include <hookline/mark.h>

static int there[2];
static int back[2];

static double now_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static void call_getppid(void)
{
	syscall(SYS_getppid);
}

static void pass_byte(int from, int to)
{
	char byte = 0;

	if ((from >= 0 && read(from, &byte, 1) != 1) || (to >= 0 && write(to, &byte, 1) != 1))
		exit(1);
}

static void *echo(void *unused)
{
	for (;;)
		pass_byte(there[0], back[1]);
	return NULL;
}

static void round_trip(void)
{
	pass_byte(-1, there[1]);
	pass_byte(back[0], -1);
}

static long steps_per_call = 1000;

static void compute(void)
{
	unsigned long value = 1;

	for (long step = 0; step < steps_per_call; step++) {
		value = value * 6364136223846793005 + 1;
		__asm__ volatile("" : "+r"(value));
	}
}

/* Two events in 10 microseconds: 200,000 a second. */
static void compute_and_call(void)
{
	compute();
	call_getppid();
}

/* A call each with a path, a descriptor, a buffer and a struct. */
static void read_file(void)
{
	struct stat status;
	char text[64];
	int fd = open("/etc/passwd", O_RDONLY);

	if (fd < 0 || fstat(fd, &status) || read(fd, text, sizeof(text)) < 0 || close(fd))
		exit(1);
}

static void connect_pair(int ends[2])
{
	static struct sockaddr_in place = {AF_INET};
	static int listener;
	struct sockaddr *address = (struct sockaddr *)&place;

	place.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
	if (!listener && ((listener = socket(AF_INET, SOCK_STREAM, 0)) < 0 ||
			  bind(listener, address, sizeof(place)) || listen(listener, 1) ||
			  getsockname(listener, address, &(socklen_t){sizeof(place)})))
		exit(1);
	if ((ends[0] = socket(AF_INET, SOCK_STREAM, 0)) < 0 ||
	    connect(ends[0], address, sizeof(place)) ||
	    (ends[1] = accept(listener, NULL, NULL)) < 0)
		exit(1);
}

/* A reset leaves no port in TIME_WAIT, which would slow later rounds. */
static void connect_and_reset(void)
{
	int ends[2];

	connect_pair(ends);
	setsockopt(ends[0], SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
	close(ends[0]);
	close(ends[1]);
}

static void send_and_receive(void)
{
	static int ends[2];
	char byte = 0;

	if (!ends[0])
		connect_pair(ends);
	for (int i = 0; i < 2; i++)
		if (write(ends[i], &byte, 1) != 1 || read(ends[!i], &byte, 1) != 1)
			exit(1);
}

static void mark(void)
{
	hookline_mark("a name of usual length");
}

static void nap(void)
{
	usleep(1000);
}

static void run_program(void)
{
	char *argv[] = {"/bin/true", "one", "two", "three", NULL};
	pid_t child;

	if (posix_spawn(&child, argv[0], NULL, NULL, argv, argv + 4) || wait(NULL) != child)
		exit(1);
}

static void fail_to_exec(void)
{
	execl("/no/such/program", "program", "one", "two", "three", NULL);
}

/* The kernel must single-step this one's first instruction, when it has a probe. */
__attribute__((noinline, used)) static void probed_leaf(void)
{
	volatile int local = 1;

	local++;
}

/* Like most functions it begins with a push, which the kernel emulates at less cost. */
__attribute__((noinline, used)) static void probed_pusher(void)
{
#ifdef __aarch64__
	__asm__ volatile("" ::: "x19");
#else
	__asm__ volatile("" ::: "rbx");
#endif
}

static const struct operation {
	const char *name;
	void (*run)(void);
	clockid_t clock;
} operations[] = {
	{"getppid ", call_getppid, CLOCK_MONOTONIC},
	{"pipe ", round_trip, CLOCK_MONOTONIC},
	{"paced ", compute_and_call, CLOCK_MONOTONIC},
	{"file ", read_file, CLOCK_MONOTONIC},
	{"connect ", connect_and_reset, CLOCK_MONOTONIC},
	{"tcp-echo ", send_and_receive, CLOCK_MONOTONIC},
	{"exec ", run_program, CLOCK_MONOTONIC},
	{"failed-exec ", fail_to_exec, CLOCK_MONOTONIC},
	{"probed_leaf ", probed_leaf, CLOCK_MONOTONIC},
	{"probed_pusher ", probed_pusher, CLOCK_MONOTONIC},
	{"mark ", mark, CLOCK_MONOTONIC},
	{"nap ", nap, CLOCK_THREAD_CPUTIME_ID},
};

static double time_ns(void (*operation)(void), long count, clockid_t clock)
{
	double start_ns = now_ns(clock);

	for (long i = 0; i < count; i++)
		operation();
	return (now_ns(clock) - start_ns) / (double)count;
}

static int by_size(const void *left, const void *right)
{
	double difference = *(const double *)left - *(const double *)right;

	return (difference > 0) - (difference < 0);
}

/* The median of short trials, which a disturbance at the start does not move. */
static double usual_ns(void (*operation)(void))
{
	double trials[101];
	size_t count = sizeof(trials) / sizeof(*trials);

	for (size_t i = 0; i < count; i++)
		trials[i] = time_ns(operation, 1000, CLOCK_MONOTONIC);
	qsort(trials, count, sizeof(*trials), by_size);
	return trials[count / 2];
}

/* Returns a negative number for a failure. */
static double answer(const char *line)
{
	long count = strtol(line + strcspn(line, " "), NULL, 10);

	if (strncmp(line, "user ", 5) == 0)
		return setuid(count);
	for (size_t i = 0; i < sizeof(operations) / sizeof(*operations); i++)
		if (strncmp(line, operations[i].name, strlen(operations[i].name)) == 0)
			return time_ns(operations[i].run, count, operations[i].clock);
	return -1;
}

int main(void)
{
	char line[64];
	pthread_t partner;

	if (pipe(there) || pipe(back) || pthread_create(&partner, NULL, echo, NULL))
		return 1;
	steps_per_call = (long)((double)steps_per_call * (10000 - usual_ns(call_getppid)) /
				usual_ns(compute));
	while (fgets(line, sizeof(line), stdin)) {
		double mean_ns = answer(line);

		if (mean_ns < 0)
			return 2;
		printf("%f\n", mean_ns);
		fflush(stdout);
	}
	return 0;
}
