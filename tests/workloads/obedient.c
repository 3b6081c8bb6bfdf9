/*
 * A target that outlives its tracers. It reads orders such as "steps 100", and answers each with
 * how much of it went right.
 */
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PAGE_BYTES = 4096, BROOD = 20 };

static pid_t parent;

__attribute__((noinline)) static int step(void)
{
	return syscall(SYS_getppid) == parent;
}

static long steps(long count)
{
	long right = 0;

	for (long i = 0; i < count; i++)
		right += step();
	return right;
}

/* Steps and naps until the next order, and gives 1 if no step went wrong. */
static long stroll(long nap_us)
{
	int is_right = 1;

	while (!poll(&(struct pollfd){STDIN_FILENO, POLLIN}, 1, 0)) {
		is_right &= step();
		usleep(nap_us);
	}
	return is_right;
}

static void *step_once(void *unused)
{
	step();
	return NULL;
}

/* It leaves an orphan, which has a thread. Each of the three takes a step. */
_Noreturn static void be_child(void)
{
	pthread_t thread;

	if (fork() == 0 && pthread_create(&thread, NULL, step_once, NULL) == 0)
		pthread_join(thread, NULL);
	step();
	_exit(0);
}

static long forks(long count)
{
	long right = 0;
	int alive[2];
	int status;

	if (pipe(alive) != 0)
		return 0;
	for (long i = 1; i <= count; i++) {
		if (fork() == 0)
			be_child();
		while ((i % BROOD == 0 || i == count) && wait(&status) > 0)
			right += status == 0;
	}
	close(alive[1]);
	right -= read(alive[0], &status, 1);
	close(alive[0]);
	return right;
}

static long move(long cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	return sched_setaffinity(0, sizeof(set), &set) == 0 ? sched_getcpu() : -1;
}

/* A page fault, and then only user code. */
static long fault_and_spin(long rounds)
{
	volatile char *page =
		mmap(NULL, PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	volatile long done = 0;

	for (*page = 1; done < rounds; done++) {
	}
	return done;
}

int main(void)
{
	static const struct {
		const char *name;
		long (*obey)(long number);
	} orders[] = {
		{"steps", steps}, {"stroll", stroll},	    {"forks", forks},
		{"move", move},	  {"spin", fault_and_spin},
	};
	char line[64];

	parent = getppid();
	setvbuf(stdin, NULL, _IONBF, 0);
	setvbuf(stdout, NULL, _IOLBF, 0);
	while (fgets(line, sizeof(line), stdin)) {
		char *number = line;
		const char *name = strsep(&number, " ");

		for (size_t i = 0; number && i < sizeof(orders) / sizeof(*orders); i++)
			if (strcmp(name, orders[i].name) == 0)
				printf("%ld\n", orders[i].obey(strtol(number, NULL, 10)));
	}
	return 0;
}
