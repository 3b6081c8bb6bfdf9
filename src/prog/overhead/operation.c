/* Choosing the operation, its file and its CPU. harness.c runs it. */
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/units.h"
#include "prog/overhead/operation_kinds.h"

static int choose_cpu(struct operation *operation, const char *text, struct error *err)
{
	cpu_set_t allowed;
	uint64_t cpu;

	CPU_ZERO(&allowed);
	sched_getaffinity(0, sizeof(allowed), &allowed);
	if (text && (!parse_count(text, &cpu) || cpu >= CPU_SETSIZE || !CPU_ISSET(cpu, &allowed)))
		return error_usage(err, "--cpu %s is not an online CPU that hookline may use",
				   text);
	operation->cpu = text ? (int)cpu : -1;
	/* The last one, since the first takes the most interrupts. A command may want them all. */
	for (int each = 0; !text && !operation->command && each < CPU_SETSIZE; each++)
		if (CPU_ISSET(each, &allowed))
			operation->cpu = each;
	return 0;
}

/*
 * The file keeps its name, since a hook may go by that. So another process removes it, which
 * happens even if hookline is killed.
 */
static int start_remover(struct operation *operation, struct error *err)
{
	int ends[2];
	sigset_t all;
	char word;

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
		return error_system(err, errno, "cannot create a socket pair");
	pid_t pid = fork();

	if (pid == 0) {
		sigfillset(&all);
		sigprocmask(SIG_SETMASK, &all, NULL);
		close(ends[0]);
		_exit(read(ends[1], &word, 1) < 0 || unlink(operation->path) != 0);
	}
	int code = errno;

	close(ends[1]);
	if (pid < 0) {
		close(ends[0]);
		return error_system(err, code, "cannot start a process");
	}
	/* A signal to the whole group must not take it along. */
	setpgid(pid, pid);
	operation->remover = pid;
	operation->remover_fd = ends[0];
	return 0;
}

static void finish_remover(const struct operation *operation)
{
	shutdown(operation->remover_fd, SHUT_WR);
	while (waitpid(operation->remover, NULL, 0) < 0 && errno == EINTR)
		continue;
	close(operation->remover_fd);
}

/* Writing must not damage anything, so it goes to a device that discards or to a new file. */
static int claim_file(struct operation *operation, struct error *err)
{
	int fd = open(operation->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	if (fd < 0 && errno == EEXIST)
		return error_usage(err,
				   "--op write would overwrite %s: name a file that does not "
				   "exist",
				   operation->path);
	if (fd < 0)
		return error_system(err, errno, "cannot create %s", operation->path);
	const struct user *account = &operation->account;
	int status = account->name && fchown(fd, account->uid, account->gid) != 0
			     ? error_system(err, errno, "cannot give %s to %s", operation->path,
					    account->name)
			     : 0;

	close(fd);
	if (status == 0 && start_remover(operation, err) == 0)
		return 0;
	unlink(operation->path);
	return -1;
}

static int choose_path(struct operation *operation, const char *path, struct error *err)
{
	const struct operation_kind *kind = operation->kind;

	if (path && !kind->default_path)
		return error_usage(err, "--op %s takes no --path", kind->name);
	operation->path = kind->default_path;
	if (!path || strcmp(path, kind->default_path) == 0)
		return 0;
	operation->path = path;
	if (strcmp(kind->name, "write") == 0)
		return claim_file(operation, err);
	return access(path, F_OK) == 0 ? 0 : error_system(err, errno, "cannot use --path %s", path);
}

int operation_open(struct operation *operation, const char *name, const char *path, char **command,
		   const char *cpu, const char *run_as, struct error *err)
{
	*operation = (struct operation){
		.kind = operation_kind_named(command ? "exec" : name ?: "openat"),
		.command = command,
	};
	if (command && (name || path))
		return error_usage(err, "give either --op and --path, or -- COMMAND");
	if (!operation->kind)
		return error_usage(err,
				   "no operation '%s': choose openat, getppid, read, write, "
				   "connect, switch or exec",
				   name);
	if (user_find(&operation->account, run_as, err) < 0 ||
	    choose_cpu(operation, cpu, err) < 0 || choose_path(operation, path, err) < 0)
		return -1;
	struct strings words = {0};

	for (char **word = command; word && *word; word++)
		strings_add(&words, "%s", *word);
	if (!command)
		strings_add(&words, "%s", operation->kind->name);
	if (!command && operation->path)
		strings_add(&words, "%s", operation->path);
	operation->label = strings_join(&words, " ");
	strings_free(&words);
	return 0;
}

void operation_close(struct operation *operation)
{
	user_free(&operation->account);
	if (operation->remover)
		finish_remover(operation);
	free(operation->label);
	strings_free(&operation->warnings);
}

bool operation_is_slow(const struct operation *operation)
{
	return strcmp(operation->kind->name, "exec") == 0;
}
