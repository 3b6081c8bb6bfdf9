#include "target/child.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/units.h"
#include "target/priority.h"
#include "target/privilege.h"
#include "target/process.h"
#include "target/stop.h"

/* The search is done here so that the child makes one exec, as under strace. */
static char *find_program(const char *name)
{
	const char *folders = getenv("PATH");

	if (strchr(name, '/'))
		return mem_string(name);
	for (const char *at = folders ? folders : "/usr/local/bin:/usr/bin:/bin";; at++) {
		int length = (int)strcspn(at, ":");
		char *path = mem_printf("%.*s/%s", length ? length : 1, length ? at : ".", name);
		struct stat status;

		if (stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0)
			return path;
		free(path);
		at += length;
		if (!*at)
			return NULL;
	}
}

/* Sheds what is hookline's own. Returns 0 or an errno. */
static int prepare_child(const struct user *account, int output_fd)
{
	stop_restore();
	priority_restore();
	process_restore_file_limit();
	if (output_fd >= 0)
		dup2(output_fd, STDOUT_FILENO);
	return privilege_leave() && user_become(account) == 0 ? 0 : errno;
}

/* failure is an errno to report in place of the exec, or 0. */
_Noreturn static void exec_when_released(const struct child *child, int gate_fd, char *const *argv,
					 int failure)
{
	char go;

	/* The gate closes without a byte if hookline fails or dies first. */
	if (read(gate_fd, &go, 1) == 1) {
		*child->exec_ns = clock_now_ns();
		if (!failure && execvp(child->path, argv) != 0)
			failure = errno;
		send(gate_fd, &failure, sizeof(failure), MSG_NOSIGNAL);
	}
	_exit(127);
}

int child_hold(struct child *child, char *const *argv, const struct user *account, int output_fd,
	       struct error *err)
{
	int gate[2];

	*child = (struct child){.path = find_program(argv[0]), .pid_fd = -1, .gate_fd = -1};
	if (!child->path)
		return error_set(err, "cannot run %s: command not found", argv[0]);
	void *shared = mmap(NULL, sizeof(uint64_t), PROT_READ | PROT_WRITE,
			    MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	child->exec_ns = shared == MAP_FAILED ? NULL : shared;
	if (!child->exec_ns || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, gate) != 0)
		return error_system(err, errno, "cannot run %s", argv[0]);
	pid_t pid = fork();

	if (pid == 0) {
		close(gate[0]);
		exec_when_released(child, gate[1], argv, prepare_child(account, output_fd));
	}
	child->pid = child->family.leader = pid > 0 ? pid : 0;
	child->pid_fd = pid > 0 ? process_open(pid) : -1;
	child->gate_fd = gate[0];
	if (child->pid_fd < 0)
		error_system(err, errno, "cannot run %s", argv[0]);
	close(gate[1]);
	return child->pid_fd < 0 ? -1 : 0;
}

int child_release(struct child *child, struct error *err)
{
	int code = 0;

	/* A successful exec closes the other end. */
	if (send(child->gate_fd, "", 1, MSG_NOSIGNAL) != 1 ||
	    read(child->gate_fd, &code, sizeof(code)) < 0 || !*child->exec_ns)
		code = ESRCH;
	if (code)
		return error_system(err, code, "cannot run %s", child->path);
	close(child->gate_fd);
	child->gate_fd = -1;
	return 0;
}

bool child_is_running(const struct child *child)
{
	struct pollfd exit_event = {.fd = child->pid_fd, .events = POLLIN};

	return child->pid && child->gate_fd < 0 && poll(&exit_event, 1, 0) <= 0;
}

/* It stays unreaped, so that its id is not given to another process. */
static siginfo_t exit_of(const struct child *child)
{
	siginfo_t info = {0};

	waitid(P_PID, child->pid, &info, WEXITED | WNOHANG | WNOWAIT);
	return info;
}

int child_signal(const struct child *child)
{
	siginfo_t info = exit_of(child);

	return info.si_code == CLD_EXITED ? 0 : info.si_status;
}

int child_status(const struct child *child)
{
	return exit_of(child).si_status + (child_signal(child) ? 128 : 0);
}

void child_ask_to_end(struct child *child)
{
	if (child_is_running(child))
		family_ask_to_end(&child->family);
}

void child_end(struct child *child)
{
	if (!child->path)
		return;
	child_ask_to_end(child);
	if (child->family.asked_ns)
		family_end(&child->family, child->path);
	if (child->gate_fd >= 0)
		close(child->gate_fd);
	if (child->pid) {
		/* This is for one that never got to its exec. */
		kill(child->pid, SIGKILL);
		while (waitpid(child->pid, NULL, 0) < 0 && errno == EINTR) {
		}
		close(child->pid_fd);
	}
	if (child->exec_ns)
		munmap(child->exec_ns, sizeof(uint64_t));
	free(child->path);
	*child = (struct child){0};
}
