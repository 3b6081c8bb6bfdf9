/*
 * Programs with a known critical path. Each prints the times that it measured itself.
 *
 *   relay chain pipe|unix|tcp|futex sleep|spin   a delay three processes down, beside a busy decoy
 *   relay marked                                 marked requests that move to a worker
 *   relay serve plain|multiplexed                a server whose reader hands requests to a worker
 */
#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <hookline/mark.h>

enum { MS = 1000000, DELAY_MS = 400, REQUESTS = 100, SLOW_REQUEST = 41, SLOW_MS = 250 };

static void check(bool holds, const char *what)
{
	if (!holds) {
		perror(what);
		exit(1);
	}
}

static long now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000 * MS + now.tv_nsec;
}

static void spin_ms(long length_ms)
{
	for (long end_ns = now_ns() + length_ms * MS; now_ns() < end_ns;)
		;
}

static void put(int fd, long value)
{
	check(write(fd, &value, sizeof(value)) == sizeof(value), "write");
}

/* Returns -1 at the end. */
static long take(int fd)
{
	long value;

	return read(fd, &value, sizeof(value)) == sizeof(value) ? value : -1;
}

static int listen_on_loopback(struct sockaddr_in *address)
{
	socklen_t size = sizeof(*address);
	int fd = socket(AF_INET, SOCK_STREAM, 0);

	*address = (struct sockaddr_in){AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
	check(!bind(fd, (void *)address, size) && !listen(fd, 1) &&
		      !getsockname(fd, (void *)address, &size),
	      "listen");
	return fd;
}

static int without_delay(int fd)
{
	check(!setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)), "setsockopt");
	return fd;
}

static int connect_to(const struct sockaddr_in *address)
{
	int fd = socket(AF_INET, SOCK_STREAM, 0);

	check(!connect(fd, (const void *)address, sizeof(*address)), "connect");
	return without_delay(fd);
}

/* One way, from fds[1] to fds[0], or through the semaphore. */
struct link {
	int fds[2];
	sem_t *semaphore;
};

static struct link open_link(const char *kind)
{
	struct link link = {0};
	struct sockaddr_in address;

	if (strcmp(kind, "pipe") == 0) {
		check(!pipe(link.fds), "pipe");
	} else if (strcmp(kind, "unix") == 0) {
		check(!socketpair(AF_UNIX, SOCK_STREAM, 0, link.fds), "socketpair");
	} else if (strcmp(kind, "tcp") == 0) {
		int listener = listen_on_loopback(&address);

		link.fds[1] = connect_to(&address);
		link.fds[0] = accept(listener, NULL, NULL);
	} else {
		link.semaphore = mmap(NULL, sizeof(sem_t), PROT_READ | PROT_WRITE,
				      MAP_SHARED | MAP_ANONYMOUS, -1, 0);
		check(!sem_init(link.semaphore, 1, 0), "sem_init");
	}
	return link;
}

/* The stages are siblings that outlive their turn, so only the links lead from one to the next. */
static pid_t start_stage(const char *name, const struct link *from, const struct link *to,
			 const char *delay)
{
	pid_t pid = name ? fork() : 0;

	if (pid)
		return pid;
	if (name)
		prctl(PR_SET_NAME, name);
	long start_ns = now_ns();

	if (from && from->semaphore)
		sem_wait(from->semaphore);
	else if (from)
		take(from->fds[0]);
	else if (strcmp(delay, "spin") == 0)
		spin_ms(DELAY_MS);
	else
		usleep(DELAY_MS * 1000);
	if (!to) {
		printf("{\"waited_ns\": %ld}\n", now_ns() - start_ns);
		return 0;
	}
	if (to->semaphore)
		sem_post(to->semaphore);
	else
		put(to->fds[1], 0);
	sleep(60);
	_exit(0);
}

static void run_chain(const char *kind, const char *delay)
{
	struct link links[4] = {open_link(kind), open_link(kind), open_link(kind), open_link(kind)};
	pid_t stages[] = {
		start_stage("decoy", NULL, &links[3], "spin"),
		start_stage("first", &links[1], &links[0], NULL),
		start_stage("second", &links[2], &links[1], NULL),
		start_stage("third", NULL, &links[2], delay),
	};

	start_stage(NULL, &links[0], NULL, NULL);
	for (size_t i = 0; i < sizeof(stages) / sizeof(*stages); i++)
		kill(stages[i], SIGKILL);
}

static int queue[2];
static int replies;
static long started_ns[REQUESTS];
static long first_byte_ns[REQUESTS];
static long ended_ns[REQUESTS];

__attribute__((noinline)) static void look_up(long id)
{
	hookline_span_begin("look up");
	usleep(id == SLOW_REQUEST ? SLOW_MS * 1000 : 2000);
	hookline_span_end();
}

static void *work_marked(void *unused)
{
	prctl(PR_SET_NAME, "worker");
	for (long id; (id = take(queue[0])) >= 0; put(replies, id)) {
		hookline_request_resume(id);
		look_up(id);
		hookline_request_end(id);
		ended_ns[id] = now_ns();
	}
	return unused;
}

static void print_requests(void)
{
	for (int id = 0; id < REQUESTS; id++)
		printf("%s{\"duration_ns\": %ld, \"first_byte_ns\": %ld}", id ? ", " : "[",
		       ended_ns[id] - started_ns[id],
		       first_byte_ns[id] ? first_byte_ns[id] - started_ns[id] : 0);
	puts("]");
}

/* The request after the slow one is sent at once, and so queues behind it. */
static void run_marked(void)
{
	pthread_t worker;
	int done[2];

	check(!pipe(queue) && !pipe(done), "pipe");
	replies = done[1];
	pthread_create(&worker, NULL, work_marked, NULL);
	hookline_mark("started");
	for (long id = 0, answered = 0; id < REQUESTS; id++) {
		started_ns[id] = now_ns();
		hookline_request_begin(id, "get");
		hookline_request_pause(id);
		put(queue[1], id);
		for (; id != SLOW_REQUEST && answered <= id; answered++)
			take(done[0]);
	}
	print_requests();
}

static bool is_multiplexed;

static void *work_inferred(void *unused)
{
	prctl(PR_SET_NAME, "worker");
	for (long id; (id = take(queue[0])) >= 0;) {
		usleep(id == SLOW_REQUEST ? SLOW_MS * 1000 : 2000);
		first_byte_ns[id] = now_ns();
		if (!is_multiplexed) {
			put(replies, id);
			usleep(1000);
		}
		put(replies, id);
		ended_ns[id] = now_ns();
	}
	return unused;
}

static void run_client(const struct sockaddr_in *address)
{
	int fd = connect_to(address);
	int burst = is_multiplexed ? 4 : 1;

	prctl(PR_SET_NAME, "client");
	take(fd);
	for (long id = 0; id < REQUESTS; id += burst) {
		for (int i = 0; i < burst; i++) {
			usleep(200);
			put(fd, id + i);
		}
		for (int i = 0; i < (is_multiplexed ? burst : 2); i++)
			take(fd);
	}
	_exit(0);
}

/* It greets first, as many databases do, so the order of the calls does not show who serves. */
static void run_server(void)
{
	struct sockaddr_in address;
	int listener = listen_on_loopback(&address);
	pthread_t worker;

	if (!fork())
		run_client(&address);
	replies = without_delay(accept(listener, NULL, NULL));
	check(!pipe(queue), "pipe");
	pthread_create(&worker, NULL, work_inferred, NULL);
	put(replies, 0);
	for (long id; (id = take(replies)) >= 0; put(queue[1], id))
		started_ns[id] = now_ns();
	close(queue[1]);
	pthread_join(worker, NULL);
	wait(NULL);
	print_requests();
}

int main(int argc, char **argv)
{
	if (argc == 4 && strcmp(argv[1], "chain") == 0) {
		run_chain(argv[2], argv[3]);
	} else if (argc == 2 && strcmp(argv[1], "marked") == 0) {
		run_marked();
	} else if (argc == 3 && strcmp(argv[1], "serve") == 0) {
		is_multiplexed = strcmp(argv[2], "multiplexed") == 0;
		run_server();
	} else {
		return 2;
	}
	return 0;
}
