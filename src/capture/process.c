#include "capture/process.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/file.h"
#include "base/units.h"

int process_open(pid_t pid)
{
	return (int)syscall(SYS_pidfd_open, pid, 0);
}

void process_signal(int pid_fd, int number)
{
	syscall(SYS_pidfd_send_signal, pid_fd, number, NULL, 0);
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

char *process_cgroup(pid_t tid)
{
	return read_field(tid, "cgroup", "0::");
}

struct kinship {
	pid_t pid;
	pid_t parent;
};

static void open_below(const struct kinship *all, size_t count, pid_t pid, struct pid_fds *family)
{
	int fd = process_open(pid);

	if (fd >= 0)
		vec_push(family, fd);
	for (size_t i = 0; i < count; i++)
		if (all[i].parent == pid)
			open_below(all, count, all[i].pid, family);
}

bool proc_is_ours(void)
{
	char target[16] = "";

	return readlink("/proc/self", target, sizeof(target) - 1) > 0 &&
	       strtol(target, NULL, 10) == getpid();
}

void process_open_family(pid_t pid, struct pid_fds *family)
{
	VEC(struct kinship) all = {0};
	DIR *folder = proc_is_ours() ? opendir("/proc") : NULL;

	for (struct dirent *entry; folder && (entry = readdir(folder));) {
		uint64_t id;

		if (parse_count(entry->d_name, &id))
			vec_push(&all, (struct kinship){(pid_t)id, (pid_t)process_status_number(
									   (pid_t)id, "PPid")});
	}
	if (folder)
		closedir(folder);
	open_below(all.items, all.count, pid, family);
	vec_free(&all);
}

/* The first is for a path that is already a folder. */
static const char *const roots[] = {"", "/sys/fs/cgroup/", "/sys/fs/cgroup/unified/"};

char *cgroup_folder(const char *path)
{
	for (size_t i = 1; i < ARRAY_COUNT(roots); i++) {
		char *folder = mem_printf("%s%s", roots[i], path);
		struct statfs system;

		if (statfs(folder, &system) == 0 && system.f_type == CGROUP2_SUPER_MAGIC)
			return folder;
		free(folder);
	}
	return NULL;
}

char *cgroup_cpu_quota(const char *path)
{
	char *level = mem_printf("/%s/", path);
	char *tightest = NULL;

	for (char *slash; (slash = strrchr(level, '/'));) {
		*slash = 0;
		char *file = mem_printf("/sys/fs/cgroup%s/cpu.max", level);
		char line[64];
		double quota = file_read_line(file, line, sizeof(line)) ? parse_cpu_quota(line) : 0;

		if (quota && (!tightest || quota < parse_cpu_quota(tightest))) {
			free(tightest);
			tightest = mem_string(line);
		}
		free(file);
	}
	free(level);
	return tightest;
}

int cgroup_open(const char *path, struct error *err)
{
	bool is_v1 = false;

	for (size_t i = 0; *path && !is_v1 && i < ARRAY_COUNT(roots); i++) {
		char *folder = mem_printf("%s%s", roots[i], path);
		struct statfs system;
		int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
		bool exists = fd >= 0 && fstatfs(fd, &system) == 0;

		free(folder);
		if (exists && system.f_type == CGROUP2_SUPER_MAGIC)
			return fd;
		if (fd >= 0)
			close(fd);
		is_v1 = exists && system.f_type == CGROUP_SUPER_MAGIC;
	}
	error_set(err,
		  is_v1 ? "%s is a cgroup of version 1, and hookline follows version 2"
			: "%s is not a cgroup",
		  path);
	return error_hint(
		err, "the line that begins with 0:: in /proc/PID/cgroup gives a process's cgroup");
}

int cgroup_find(const char *path, uint64_t *id, struct error *err)
{
	struct stat status = {0};
	int fd = cgroup_open(path, err);

	if (fd < 0)
		return -1;
	fstat(fd, &status);
	close(fd);
	*id = status.st_ino;
	return 0;
}
