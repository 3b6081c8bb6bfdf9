#include "target/process.h"

#include <dirent.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "base/units.h"

int process_open(pid_t pid)
{
	return (int)syscall(SYS_pidfd_open, pid, 0);
}

bool process_is_running(pid_t pid)
{
	struct pollfd exit_event = {.fd = process_open(pid), .events = POLLIN};

	if (exit_event.fd < 0)
		return false;
	bool is_running = poll(&exit_event, 1, 0) == 0;

	close(exit_event.fd);
	return is_running;
}

void process_signal(int pid_fd, int number)
{
	syscall(SYS_pidfd_send_signal, pid_fd, number, NULL, 0);
}

static struct rlimit first_file_limit;

void process_raise_file_limit(void)
{
	struct rlimit *first = &first_file_limit;

	if (!first->rlim_max && getrlimit(RLIMIT_NOFILE, first) == 0)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){.rlim_cur = first->rlim_max,
							  .rlim_max = first->rlim_max});
}

void process_restore_file_limit(void)
{
	if (first_file_limit.rlim_max)
		setrlimit(RLIMIT_NOFILE, &first_file_limit);
}

static char *read_field(pid_t id, const char *file, const char *prefix)
{
	char *path = mem_printf("/proc/%d/%s", id, file);
	char *value = file_read_field(path, prefix);

	free(path);
	return value;
}

long process_status_number(pid_t id, const char *field)
{
	char *text = read_field(id, "status", field);
	long number = text && *text == ':' ? strtol(text + 1, NULL, 10) : -1;

	free(text);
	return number;
}

struct kinship {
	pid_t pid;
	pid_t parent;
};

static void list_below(const struct kinship *all, size_t count, pid_t pid, struct ids *family)
{
	vec_push(family, (uint32_t)pid);
	for (size_t i = 0; i < count; i++)
		if (all[i].parent == pid)
			list_below(all, count, all[i].pid, family);
}

bool proc_is_ours(void)
{
	char target[16] = "";

	return readlink("/proc/self", target, sizeof(target) - 1) > 0 &&
	       strtol(target, NULL, 10) == getpid();
}

void process_list(struct ids *pids)
{
	DIR *folder = proc_is_ours() ? opendir("/proc") : NULL;

	for (struct dirent *entry; folder && (entry = readdir(folder));) {
		uint64_t id;

		if (parse_count(entry->d_name, &id))
			vec_push(pids, (uint32_t)id);
	}
	if (folder)
		closedir(folder);
}

void process_list_family(pid_t pid, struct ids *family)
{
	VEC(struct kinship) all = {0};
	struct ids pids = {0};

	process_list(&pids);
	vec_for_each(id, &pids)
		vec_push(&all, (struct kinship){
				       .pid = (pid_t)*id,
				       .parent = (pid_t)process_status_number((pid_t)*id, "PPid")});
	vec_free(&pids);
	list_below(all.items, all.count, pid, family);
	vec_free(&all);
}

void process_open_family(pid_t pid, struct pid_fds *family)
{
	struct ids pids = {0};

	process_list_family(pid, &pids);
	vec_for_each(id, &pids) {
		int fd = process_open((pid_t)*id);

		if (fd >= 0)
			vec_push(family, fd);
	}
	vec_free(&pids);
}
