#include "prog/overhead/hook_command.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"
#include "base/units.h"
#include "prog/inventory/origin.h"
#include "target/privilege.h"
#include "target/stop.h"

#define POLL_NS (20 * NS_PER_MS)
/* A loader is ready once its attachments have not changed for this long. */
#define SETTLE_NS (200 * NS_PER_MS)
/* Some attachments, such as tc's and sockets', cannot be seen. */
#define UNSEEN_SETTLE_NS (3 * NS_PER_S)
#define START_PATIENCE_NS (60 * NS_PER_S)
#define STOP_PATIENCE_NS (5 * NS_PER_S)

enum { SHOWN_LOG_BYTES = 800 };

/* With a log, that gets its errors and the rest is dropped. With -1, both go to standard error. */
static pid_t start_shell(const char *command, const struct strings *variables, int log_fd)
{
	pid_t pid = fork();

	if (pid >= 0)
		setpgid(pid, pid);
	if (pid)
		return pid;
	prctl(PR_SET_PDEATHSIG, SIGTERM);
	stop_restore();
	/* A shell ignores it in what it runs in the background, and that would be inherited. */
	signal(SIGINT, SIG_DFL);
	if (!privilege_leave())
		_exit(127);
	vec_for_each(variable, variables)
		putenv(*variable);
	dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
	dup2(log_fd < 0 ? STDERR_FILENO : open("/dev/null", O_WRONLY | O_CLOEXEC), STDOUT_FILENO);
	if (log_fd >= 0)
		dup2(log_fd, STDERR_FILENO);
	execl("/bin/sh", "sh", "-c", command, NULL);
	_exit(127);
}

static int explain_status(const char *option, const char *command, int status, struct error *err)
{
	return error_set(err, "%s '%s' failed with status %d", option, command,
			 WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
}

int hook_run_command(const char *option, const char *command, const struct strings *variables,
		     struct error *err)
{
	pid_t pid = start_shell(command, variables, -1);
	int status = 0;

	if (pid < 0)
		return error_system(err, errno, "cannot run %s '%s'", option, command);
	while (waitpid(pid, &status, 0) < 0 && errno == EINTR)
		continue;
	return status ? explain_status(option, command, status, err) : 0;
}

static void pause_briefly(void)
{
	nanosleep(&(struct timespec){.tv_nsec = POLL_NS}, NULL);
}

/* Returns whether the loader has exited. */
static bool reap(struct switchable_hook *hook, int *status)
{
	if (hook->loader_pid && waitpid(hook->loader_pid, status, WNOHANG) != 0)
		hook->loader_pid = 0;
	return !hook->loader_pid;
}

/*
 * Fills hook->programs with the new programs that the loader holds, or with all new ones once it
 * has exited. Returns how many attach points they have, or -1.
 */
static int survey(struct switchable_hook *hook, uint32_t last_id, struct error *err)
{
	struct inventory programs = {0};
	int points = inventory_read(&programs, last_id, err);

	if (hook->loader_pid)
		origin_find_owners(&programs, hook->loader_pid);
	if (programs.count)
		origin_find_attachments(&programs);
	hook->programs.count = 0;
	vec_for_each(program, &programs) {
		if (points >= 0 && (program->owner_pid || !hook->loader_pid)) {
			vec_push(&hook->programs, program->id);
			points += (int)program->attach_points.count;
		}
	}
	inventory_free(&programs);
	return points;
}

static int check_exit(const struct switchable_hook *hook, int status, struct error *err)
{
	if (status)
		return explain_status("--with", hook->loader, status, err);
	if (hook->programs.count)
		return 0;
	error_set(err, "--with '%s' exited and left no BPF program loaded", hook->loader);
	return error_hint(err,
			  "the loader must keep running until it is signalled, or pin its links");
}

static int start_loader(struct switchable_hook *hook, int log_fd, struct error *err)
{
	uint32_t last_id = 0;
	uint64_t began_ns = clock_now_ns(), changed_ns = began_ns;
	size_t seen = 0;

	while (bpf_prog_get_next_id(last_id, &last_id) == 0)
		continue;
	hook->loader_pid = start_shell(hook->loader, &(struct strings){0}, log_fd);
	if (hook->loader_pid < 0) {
		hook->loader_pid = 0;
		return error_system(err, errno, "cannot run --with '%s'", hook->loader);
	}
	while (clock_now_ns() - began_ns < START_PATIENCE_NS) {
		int status = 0;

		pause_briefly();
		bool has_exited = reap(hook, &status);
		int points = survey(hook, last_id, err);

		if (points < 0)
			return -1;
		if (stop_time_ns())
			return 0;
		if (has_exited)
			return check_exit(hook, status, err);
		if (seen != hook->programs.count + (size_t)points)
			changed_ns = clock_now_ns();
		seen = hook->programs.count + (size_t)points;
		/* With --without, the loader says that it is ready by exiting. */
		if (seen && !hook->unloader &&
		    clock_now_ns() - changed_ns >= (points ? SETTLE_NS : UNSEEN_SETTLE_NS))
			return 0;
	}
	return error_set(err, "--with '%s' %s within %s", hook->loader,
			 hook->unloader ? "did not exit" : "loaded no BPF program",
			 format_duration(START_PATIENCE_NS).text);
}

static void add_last_words(int log_fd, struct error *err)
{
	char text[SHOWN_LOG_BYTES];
	off_t end = lseek(log_fd, 0, SEEK_END);
	ssize_t length = pread(log_fd, text, sizeof(text),
			       end > SHOWN_LOG_BYTES ? end - SHOWN_LOG_BYTES : 0);
	struct error earlier = *err;

	if (length > 0)
		error_hint(err, "it said: %.*s\n%s", (int)length, text, earlier.hint);
}

/* It is started for many rounds, and what it prints each time would bury the report. */
int hook_start_loader(struct switchable_hook *hook, struct error *err)
{
	int log_fd = file_open_temporary(err);

	if (log_fd < 0)
		return -1;
	int status = start_loader(hook, log_fd, err);

	if (status < 0)
		add_last_words(log_fd, err);
	close(log_fd);
	return status;
}

static void end_loader(struct switchable_hook *hook)
{
	static const int signals[] = {SIGINT, SIGTERM, SIGKILL};

	for (size_t i = 0; i < ARRAY_COUNT(signals) && hook->loader_pid; i++) {
		uint64_t deadline_ns = clock_now_ns() + STOP_PATIENCE_NS;

		kill(-hook->loader_pid, signals[i]);
		while (!reap(hook, NULL) && clock_now_ns() < deadline_ns)
			pause_briefly();
	}
}

int hook_stop_loader(struct switchable_hook *hook, struct error *err)
{
	end_loader(hook);
	if (hook->unloader &&
	    hook_run_command("--without", hook->unloader, &(struct strings){0}, err) < 0)
		return -1;
	uint64_t deadline_ns = clock_now_ns() + STOP_PATIENCE_NS;

	vec_for_each(id, &hook->programs) {
		while (program_exists(*id) && clock_now_ns() < deadline_ns)
			pause_briefly();
		if (!program_exists(*id))
			continue;
		error_set(err, "program %u is still loaded after --with '%s' has ended", *id,
			  hook->loader);
		return error_hint(err, "give --without 'COMMAND' to remove what the loader leaves, "
				       "or use --save and --baseline");
	}
	return 0;
}
