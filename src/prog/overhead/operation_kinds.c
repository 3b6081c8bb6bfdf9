#include "prog/overhead/operation_kinds.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <spawn.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { TRANSFER_BYTES = 64 };

static long act_openat(struct bench *bench)
{
	return syscall(SYS_openat, AT_FDCWD, bench->operation->path, O_RDONLY | O_NONBLOCK);
}

static void close_result(struct bench *bench, long result)
{
	if (result >= 0)
		syscall(SYS_close, result);
}

static long act_getppid(struct bench *bench)
{
	return syscall(SYS_getppid);
}

static long open_to_read(struct bench *bench)
{
	return bench->fd = (int)act_openat(bench);
}

static long open_to_write(struct bench *bench)
{
	return bench->fd = open(bench->operation->path, O_WRONLY | O_NONBLOCK);
}

static long act_read(struct bench *bench)
{
	char buffer[TRANSFER_BYTES];

	return syscall(SYS_read, bench->fd, buffer, sizeof(buffer));
}

static long act_write(struct bench *bench)
{
	static const char zeros[TRANSFER_BYTES];

	return syscall(SYS_write, bench->fd, zeros, sizeof(zeros));
}

static void rewind_file(struct bench *bench, long result)
{
	if (bench->operation->path != bench->operation->kind->default_path)
		syscall(SYS_lseek, bench->fd, 0, SEEK_SET);
}

static long listen_on_loopback(struct bench *bench)
{
	socklen_t size = sizeof(bench->address);
	struct sockaddr *address = (struct sockaddr *)&bench->address;

	bench->address = (struct sockaddr_in){.sin_family = AF_INET,
					      .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
	bench->listener_fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
	if (bench->listener_fd < 0 || bind(bench->listener_fd, address, size) != 0 ||
	    listen(bench->listener_fd, SOMAXCONN) != 0)
		return -1;
	return getsockname(bench->listener_fd, address, &size);
}

static long make_socket(struct bench *bench)
{
	/* Closing with a reset leaves no TIME_WAIT, so the ports last. */
	struct linger reset = {.l_onoff = 1};
	struct timeval patience = {.tv_sec = 1};

	bench->fd = socket(AF_INET, SOCK_STREAM, 0);
	if (bench->fd < 0 || setsockopt(bench->fd, SOL_SOCKET, SO_LINGER, &reset, sizeof(reset)))
		return -1;
	return setsockopt(bench->fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience));
}

static long act_connect(struct bench *bench)
{
	return syscall(SYS_connect, bench->fd, &bench->address, sizeof(bench->address));
}

static void hang_up(struct bench *bench, long result)
{
	long accepted = syscall(SYS_accept4, bench->listener_fd, NULL, NULL, 0);

	close_result(bench, bench->fd);
	close_result(bench, accepted);
}

static void *answer_wakeups(void *argument)
{
	const struct bench *bench = argument;

	for (eventfd_t count; eventfd_read(bench->there_fd, &count) == 0 || errno == EINTR;)
		eventfd_write(bench->back_fd, 1);
	return NULL;
}

/* It shares the harness's CPU, so that no idle CPU's waking is timed. It ends with the harness. */
static long start_partner(struct bench *bench)
{
	struct sched_param priority;
	pthread_t partner;

	bench->there_fd = eventfd(0, 0);
	bench->back_fd = eventfd(0, 0);
	if (bench->there_fd < 0 || bench->back_fd < 0 || sched_getparam(0, &priority) != 0)
		return -1;
	errno = pthread_create(&partner, NULL, answer_wakeups, bench);
	if (errno)
		return -1;
	if (priority.sched_priority)
		pthread_setschedparam(partner, SCHED_FIFO, &priority);
	return 0;
}

static long act_switch(struct bench *bench)
{
	eventfd_t count;

	return eventfd_write(bench->there_fd, 1) ?: eventfd_read(bench->back_fd, &count);
}

/* A command runs many times over, so it gets no input and its output is dropped. */
static long silence(struct bench *bench)
{
	int fd = open("/dev/null", O_RDWR | O_CLOEXEC);

	return fd < 0 || dup2(fd, STDIN_FILENO) < 0 ? -1 : dup2(fd, STDOUT_FILENO);
}

static long act_exec(struct bench *bench)
{
	char *alone[] = {(char *)bench->operation->path, NULL};
	char **argv = bench->operation->command ?: alone;
	int status;
	pid_t pid;

	errno = posix_spawnp(&pid, argv[0], NULL, NULL, argv, environ);
	if (errno || waitpid(pid, &status, 0) < 0)
		return -1;
	if (!status)
		return 0;
	bench->status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
	return -1;
}

const struct operation_kind *operation_kind_named(const char *name)
{
	static const struct operation_kind kinds[] = {
		{.name = "openat",
		 .default_path = "/etc/passwd",
		 .act = act_openat,
		 .tidy = close_result},
		{.name = "getppid", .act = act_getppid},
		{.name = "read",
		 .default_path = "/dev/zero",
		 .set_up = open_to_read,
		 .act = act_read,
		 .tidy = rewind_file},
		{.name = "write",
		 .default_path = "/dev/null",
		 .set_up = open_to_write,
		 .act = act_write,
		 .tidy = rewind_file},
		{.name = "connect",
		 .default_path = NULL,
		 .set_up = listen_on_loopback,
		 .prepare = make_socket,
		 .act = act_connect,
		 .tidy = hang_up},
		{.name = "switch", .set_up = start_partner, .act = act_switch},
		{.name = "exec", .default_path = "/bin/true", .set_up = silence, .act = act_exec},
	};

	for (size_t i = 0; i < ARRAY_COUNT(kinds); i++)
		if (strcmp(name, kinds[i].name) == 0)
			return &kinds[i];
	return NULL;
}
