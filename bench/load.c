/* Reads lines of "OPERATION COUNT", and answers each with the mean nanoseconds of one operation. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static int there[2];
static int back[2];

static double now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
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

static double time_ns(void (*operation)(void), long count)
{
	double start_ns = now_ns();

	for (long i = 0; i < count; i++)
		operation();
	return (now_ns() - start_ns) / (double)count;
}

int main(void)
{
	char line[64];
	pthread_t partner;

	if (pipe(there) || pipe(back) || pthread_create(&partner, NULL, echo, NULL))
		return 1;
	steps_per_call = (long)((double)steps_per_call * (10000 - time_ns(call_getppid, 20000)) /
				time_ns(compute, 20000));
	while (fgets(line, sizeof(line), stdin)) {
		long count = strtol(line + strcspn(line, " "), NULL, 10);

		if (strncmp(line, "getppid ", 8) == 0)
			printf("%f\n", time_ns(call_getppid, count));
		else if (strncmp(line, "pipe ", 5) == 0)
			printf("%f\n", time_ns(round_trip, count));
		else if (strncmp(line, "paced ", 6) == 0)
			printf("%f\n", time_ns(compute_and_call, count));
		else
			return 2;
		fflush(stdout);
	}
	return 0;
}
