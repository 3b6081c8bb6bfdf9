/*
 * Calls with known arguments, for scripts to probe.
 *
 *   scripted                 makes each call a few times
 *   scripted wait            the same after a line on standard input
 *   scripted spin MS         computes for that much CPU time
 *   scripted hammer N COUNT  N threads each call getppid() COUNT times
 *   scripted say TEXT        passes TEXT to say()
 *   scripted fork            a child calls nest() and exits at once
 */
#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define _SDT_HAS_SEMAPHORES 1 // NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
#include <sys/sdt.h>

#define PROBED __attribute__((noinline, used))
#define KEEP(value) __asm__ volatile("" : : "g"(value) : "memory")

struct order {
	int id;
	char name[8];
	short sizes[3];
	unsigned is_paid : 1;
	int change : 5;
	union {
		uint32_t word;
		uint8_t bytes[4];
	};
	struct order *next;
	uint8_t mac[6];
	uint8_t address[16];
	int grid[2][2];
};

volatile unsigned short shop_sale_semaphore __attribute__((section(".probes")));
int stock = 77;

PROBED long add(long left, int right)
{
	KEEP(left);
	return left + right;
}

PROBED void many(long a, long b, long c, long d, long e, long f, long g, double ratio, long h)
{
	KEEP(a + b + c + d + e + f + g + h + (long)ratio);
}

PROBED void say(const char *text)
{
	KEEP(text);
}

PROBED void place(struct order *order, const char *const *words)
{
	KEEP(order);
	KEEP(words);
}

PROBED void leaf(void)
{
	KEEP(0);
}

PROBED void nest(void)
{
	leaf();
	KEEP(0);
}

static void call_each(void)
{
	static const char *const words[] = {"one", "two words", "three", NULL};
	struct order second = {.id = 2};
	struct order first = {1,	  "teapot",	   {10, -20, 30}, 1,
			      -3,	  {0x0100007f},	   &second,	  {2, 0, 0xab, 0, 0, 9},
			      {[15] = 1}, {{1, 2}, {3, 4}}};

	for (int i = 1; i <= 5; i++)
		KEEP(add(i, -10));
	many(1, 2, 3, 4, 5, 6, 7, 0.5, 8);
	say("hello, world");
	place(&first, words);
	nest();
	if (shop_sale_semaphore)
		DTRACE_PROBE4(shop, sale, first.name, first.sizes[1], 42, stock);
	syscall(SYS_openat, AT_FDCWD, strdupa("/no/such/file"), O_RDONLY);
	close(open(strdupa("/proc/self/stat"), O_RDONLY));
	for (int i = 0; i < 3; i++)
		syscall(SYS_getppid);
}

PROBED void spin(long cpu_ms)
{
	for (struct timespec used = {0}; used.tv_sec * 1000 + used.tv_nsec / 1000000 < cpu_ms;) {
		for (int i = 0; i < 1000000; i++)
			KEEP(i);
		clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
	}
}

static void *hammer(void *count)
{
	for (long i = 0; i < *(long *)count; i++)
		syscall(SYS_getppid);
	return NULL;
}

static void hammer_in_threads(long threads, long count)
{
	pthread_t *all = calloc(threads, sizeof(*all));
	pthread_attr_t small;

	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 1 << 17);
	for (long i = 0; i < threads; i++)
		if (pthread_create(&all[i], &small, hammer, &count))
			exit(1);
	for (long i = 0; i < threads; i++)
		pthread_join(all[i], NULL);
	free(all);
}

int main(int argc, char **argv)
{
	const char *mode = argc > 1 ? argv[1] : "";

	if (!strcmp(mode, "wait") && getchar() == EOF)
		return 1;
	if (!strcmp(mode, "spin") && argc == 3) {
		spin(strtol(argv[2], NULL, 10));
	} else if (!strcmp(mode, "hammer") && argc == 4) {
		hammer_in_threads(strtol(argv[2], NULL, 10), strtol(argv[3], NULL, 10));
	} else if (!strcmp(mode, "say") && argc == 3) {
		say(argv[2]);
	} else if (!strcmp(mode, "fork")) {
		if (fork() == 0)
			nest();
		wait(NULL);
	} else {
		call_each();
	}
	return 0;
}
