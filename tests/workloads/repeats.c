/*
 * Sleeps over and over in stacks that are easy to mistake for each other. Each sleep's thread is
 * named after the function that must be in its stack, and no other of these may be.
 *
 *   repeats twins COUNT            two callers whose frames differ in one return address
 *   repeats alloca COUNT           a frame of varying size, over an exact image of another stack
 *   repeats libraries COUNT A B    libraries that are loaded in turn at the same address
 *   repeats exec COUNT PROGRAM...  programs with the same addresses, one after the other
 *   repeats calls COUNT            different syscalls from one instruction; the name is the call's
 *
 * With -DVARIANT=name it is such a library or program.
 */
#include <alloca.h>
#include <dlfcn.h>
#include <linux/futex.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define NAMED __attribute__((noinline, used))
#define NO_TAIL_CALL() __asm__ volatile("" ::: "memory")
#define TEXT(name) #name

#ifndef VARIANT
#define VARIANT in_plain
#endif

enum { NAP_US = 1200, TURNS = 4, THREADS = 4, IMAGE_WORDS = 32 };

static long count;

NAMED static void nap(const char *name)
{
	prctl(PR_SET_NAME, name);
	usleep(NAP_US);
	NO_TAIL_CALL();
}

#define CALLER(name)                                                                               \
	NAMED static void name(void)                                                               \
	{                                                                                          \
		nap(TEXT(name));                                                                   \
		NO_TAIL_CALL();                                                                    \
	}

CALLER(in_left)
CALLER(in_right)
CALLER(VARIANT)

NAMED void enter_variant(long naps)
{
	for (long i = 0; i < naps; i++)
		VARIANT();
}

static void *alternate(void *seed)
{
	void (*const volatile callers[])(void) = {in_left, in_right};

	for (long i = 0; i < count; i++)
		callers[rand_r(seed) / 64 % 2]();
	return NULL;
}

static void *volatile image[IMAGE_WORDS];

/* Its own stack pointer leads to the return addresses of the smaller call, and only rbp does not.
 */
NAMED static void with_room(size_t words, const char *name)
{
	void *volatile *room = alloca(words * sizeof(*room));

	__asm__("" : "+r"(room)); /* the smaller call reads on into the frames above */
	for (size_t i = 0; i < IMAGE_WORDS; i++) {
		if (words > IMAGE_WORDS)
			room[i] = image[i];
		else
			image[i] = room[i];
	}
	nap(name);
	NO_TAIL_CALL();
}

NAMED static void in_small(void)
{
	with_room(2, "in_small");
	NO_TAIL_CALL();
}

NAMED static void in_large(void)
{
	with_room(2 * (size_t)IMAGE_WORDS, "in_large");
	NO_TAIL_CALL();
}

static void *vary_room(void *seed)
{
	for (long i = 0; i < count; i++)
		(i < count / 2 || rand_r(seed) / 64 % 2 ? in_small : in_large)();
	return NULL;
}

static void *vary_call(void *seed)
{
	struct timespec time;
	int word = 0;
	const struct {
		const char *name;
		long words[6];
	} calls[] = {
		{"nanosleep", {SYS_clock_nanosleep, CLOCK_MONOTONIC, 0, (long)&time}},
		{"poll", {SYS_ppoll, 0, 0, (long)&time}},
		{"select", {SYS_pselect6, 0, 0, 0, 0, (long)&time}},
		{"futex", {SYS_futex, (long)&word, FUTEX_WAIT, 0, (long)&time}},
	};

	for (long i = 0; i < count; i++) {
		int index = rand_r(seed) / 64 % 4;
		const long *words = calls[index].words;

		time = (struct timespec){.tv_nsec = NAP_US * 1000L};
		prctl(PR_SET_NAME, calls[index].name);
		syscall(words[0], words[1], words[2], words[3], words[4], words[5], 0);
	}
	return NULL;
}

static int run_threads(void *(*work)(void *))
{
	pthread_t threads[THREADS];
	unsigned seeds[THREADS] = {1, 2, 3, 4};

	for (size_t i = 0; i < THREADS; i++)
		if (pthread_create(&threads[i], NULL, work, &seeds[i]) != 0)
			return 1;
	for (size_t i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	return 0;
}

/* Prints where each was loaded. */
static int load_in_turn(char **paths)
{
	for (int turn = 0; turn < TURNS; turn++) {
		void *library = dlopen(paths[turn % 2], RTLD_NOW);
		void (*enter)(long) = library ? dlsym(library, "enter_variant") : NULL;

		if (!enter)
			return 1;
		fprintf(stderr, "at %p\n", (void *)enter);
		enter(count / TURNS);
		dlclose(library);
	}
	return 0;
}

static int pass_on(char **argv)
{
	fprintf(stderr, "at %p\n", (void *)usleep);
	enter_variant(count);
	if (!argv[3])
		return 0;
	argv[0] = argv[3];
	for (char **word = argv + 3; *word; word++)
		word[0] = word[1];
	execv(argv[0], argv);
	return 1;
}

int main(int argc, char **argv)
{
	if (argc < 3)
		return 2;
	count = strtol(argv[2], NULL, 10);
	if (strcmp(argv[1], "twins") == 0)
		return run_threads(alternate);
	if (strcmp(argv[1], "alloca") == 0)
		return run_threads(vary_room);
	if (strcmp(argv[1], "calls") == 0)
		return run_threads(vary_call);
	if (strcmp(argv[1], "libraries") == 0 && argc == 5)
		return load_in_turn(argv + 3);
	return strcmp(argv[1], "exec") == 0 ? pass_on(argv) : 2;
}
