/*
 * Serves marked requests of a known cost, and prints its own view of their latency in nanoseconds.
 * Its arguments are NAME=NUMBER, for the names in settings.
 */
#include <arpa/inet.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "../../include/hookline/mark.h"

enum { REQUESTS, STEPS, WRITES, NAP_US, STALL_EVERY, STALL_MS, HELPERS, PORT, UNMARKED, SETTINGS };

static const char *const names[SETTINGS] = {"requests", "steps",       "writes",
					    "nap_us",	"stall_every", "stall_ms",
					    "helpers",	"port",	       "unmarked"};
static long settings[SETTINGS] = {[REQUESTS] = 1000, [STEPS] = 20000, [WRITES] = 1};

static long now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000 + now.tv_nsec;
}

__attribute__((noinline)) static void compute(void)
{
	unsigned long value = 1;

	for (long step = 0; step < settings[STEPS]; step++) {
		value = value * 6364136223846793005 + 1;
		__asm__ volatile("" : "+r"(value));
	}
}

/* The code after the call keeps it from being a jump, so that it stays in the stack. */
__attribute__((noinline)) static void nap(long duration_us)
{
	nanosleep(&(struct timespec){duration_us / 1000000, duration_us % 1000000 * 1000}, NULL);
	__asm__ volatile("");
}

static void call_backend(void)
{
	struct sockaddr_in address = {AF_INET, htons(settings[PORT]), {htonl(INADDR_LOOPBACK)}};
	int fd = socket(AF_INET, SOCK_STREAM, 0);

	if (connect(fd, (struct sockaddr *)&address, sizeof(address)) || write(fd, "hello", 5) != 5)
		exit(1);
	close(fd);
}

static void handle(long id, int null_fd)
{
	static const char line[100];

	compute();
	for (long i = 0; i < settings[WRITES]; i++)
		if (write(null_fd, line, sizeof(line)) < 0)
			exit(1);
	if (settings[NAP_US])
		nap(settings[NAP_US]);
	if (settings[STALL_EVERY] && id % settings[STALL_EVERY] == 0)
		nap(settings[STALL_MS] * 1000);
	if (settings[PORT])
		call_backend();
}

static void *idle(void *unused)
{
	pause();
	return NULL;
}

static void start_helper(long number)
{
	pthread_t thread;
	char name[32];

	snprintf(name, sizeof(name), "helper-%ld", number);
	if (pthread_create(&thread, NULL, idle, NULL) || pthread_setname_np(thread, name))
		exit(1);
}

static void parse(const char *word)
{
	size_t length = strcspn(word, "=");

	for (int i = 0; i < SETTINGS; i++) {
		if (word[length] && strlen(names[i]) == length &&
		    !strncmp(word, names[i], length)) {
			settings[i] = strtol(word + length + 1, NULL, 10);
			return;
		}
	}
	exit(2);
}

static int compare(const void *left, const void *right)
{
	return (*(const long *)left > *(const long *)right) -
	       (*(const long *)left < *(const long *)right);
}

int main(int argc, char **argv)
{
	int null_fd = open("/dev/null", O_WRONLY);

	for (int i = 1; i < argc; i++)
		parse(argv[i]);
	for (long i = 0; i < settings[HELPERS]; i++)
		start_helper(i);
	long count = settings[REQUESTS];
	long *latencies_ns = calloc(count, sizeof(long));

	for (long id = 1; id <= count; id++) {
		if (!settings[UNMARKED])
			hookline_request_begin(id, "get");
		long start_ns = now_ns();

		handle(id, null_fd);
		latencies_ns[id - 1] = now_ns() - start_ns;
		if (!settings[UNMARKED])
			hookline_request_end(id);
	}
	qsort(latencies_ns, count, sizeof(long), compare);
	fprintf(stderr, "p50=%ld max=%ld\n", latencies_ns[count / 2], latencies_ns[count - 1]);
	free(latencies_ns);
	return 0;
}
