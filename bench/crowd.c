/*
 * Workloads that grow in one direction each. It waits for a line, does the work, and answers with
 * a line: crowd KIND COUNT. main() lists the kinds.
 */
#include <arpa/inet.h>
#include <err.h>
#include <pthread.h>
#include <semaphore.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <hookline/mark.h>

enum { HANDOVERS = 300000, CONNECTIONS_PER_PROCESS = 5000, STACK_BYTES = 65536 };

static void make_calls(long count)
{
	while (count--)
		syscall(SYS_getppid);
}

struct runner {
	pthread_t thread;
	sem_t turn;
	sem_t *next_turn;
	long laps;
};

static void *relay(void *argument)
{
	struct runner *runner = argument;

	while (runner->laps--) {
		sem_wait(&runner->turn);
		sem_post(runner->next_turn);
	}
	return NULL;
}

/* The same number of wakeups, however many threads share them. */
static void run_threads(long count)
{
	struct runner *runners = calloc(count, sizeof(*runners));
	pthread_attr_t small;

	if (!runners || pthread_attr_init(&small) || pthread_attr_setstacksize(&small, STACK_BYTES))
		err(1, "threads");
	for (long i = 0; i < count; i++) {
		sem_init(&runners[i].turn, 0, 0);
		runners[i].next_turn = &runners[(i + 1) % count].turn;
		runners[i].laps = HANDOVERS / count;
		if (pthread_create(&runners[i].thread, &small, relay, &runners[i]))
			errx(1, "cannot create thread %ld", i);
	}
	sem_post(&runners[0].turn);
	for (long i = 0; i < count; i++)
		pthread_join(runners[i].thread, NULL);
	free(runners);
}

static void *make_one_call(void *argument)
{
	make_calls(1);
	return NULL;
}

static void run_short_threads(long count)
{
	pthread_t thread;

	while (count--)
		if (pthread_create(&thread, NULL, make_one_call, NULL) ||
		    pthread_join(thread, NULL))
			errx(1, "cannot create a thread");
}

/* As a program does that puts an id in the name of each request, and of a span in it. */
static void name_requests(long count)
{
	char name[32];

	for (long id = 1; id <= count; id++) {
		snprintf(name, sizeof(name), "order %ld", id);
		hookline_request_begin(id, name);
		hookline_span_begin(name);
		make_calls(1);
		hookline_span_end();
		hookline_request_end(id);
	}
}

static void connect_to_self(long count, int closes)
{
	struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
	socklen_t size = sizeof(address);
	int listener = socket(AF_INET, SOCK_STREAM, 0);
	char byte = 0;

	if (bind(listener, (void *)&address, size) || listen(listener, 1) ||
	    getsockname(listener, (void *)&address, &size))
		err(1, "listen");
	while (count--) {
		int client = socket(AF_INET, SOCK_STREAM, 0);
		int server =
			connect(client, (void *)&address, size) ? -1 : accept(listener, NULL, NULL);

		if (write(client, &byte, 1) != 1 || read(server, &byte, 1) != 1)
			err(1, "connect");
		/* A reset leaves no port waiting. */
		setsockopt(client, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0},
			   sizeof(struct linger));
		if (closes) {
			close(client);
			close(server);
		}
	}
}

static void make_connections(long count)
{
	connect_to_self(count, 1);
}

/* A chain of processes, as each may have only so many descriptors. */
static void hold_connections(long count)
{
	struct rlimit files;

	getrlimit(RLIMIT_NOFILE, &files);
	files.rlim_cur = files.rlim_max;
	setrlimit(RLIMIT_NOFILE, &files);
	int status = 0;

	for (; count > 0; count -= CONNECTIONS_PER_PROCESS) {
		if (fork()) {
			wait(&status);
			break;
		}
		closefrom(STDERR_FILENO + 1);
		connect_to_self(CONNECTIONS_PER_PROCESS, 0);
	}
	if (status || getpid() != getpgrp())
		_exit(!!status);
}

static void run_processes(long count)
{
	char *argv[] = {"/bin/true", NULL};
	pid_t child;

	while (count--)
		if (posix_spawn(&child, argv[0], NULL, NULL, argv, argv + 1) || wait(NULL) != child)
			err(1, "spawn");
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(long count);
	} kinds[] = {
		{"calls", make_calls},
		{"threads", run_threads},
		{"short-threads", run_short_threads},
		{"request-names", name_requests},
		{"connections", make_connections},
		{"open-connections", hold_connections},
		{"processes", run_processes},
	};

	setpgid(0, 0);
	for (size_t i = 0; argc == 3 && i < sizeof(kinds) / sizeof(*kinds); i++) {
		if (strcmp(argv[1], kinds[i].name) != 0)
			continue;
		getchar();
		kinds[i].run(strtol(argv[2], NULL, 10));
		puts("done");
		fflush(stdout);
		getchar();
		return 0;
	}
	errx(2, "usage: crowd KIND COUNT");
}
