#include "target/cgroup.h"

#include <dirent.h>
#include <fcntl.h>
#include <fts.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/file.h"
#include "base/units.h"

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

static void list_own(int folder_fd, struct ids *pids)
{
	int fd = openat(folder_fd, "cgroup.procs", O_RDONLY | O_CLOEXEC);
	FILE *file = fd < 0 ? NULL : fdopen(fd, "r");
	char line[32];

	while (file && fgets(line, sizeof(line), file)) {
		uint32_t pid = strtoul(line, NULL, 10);

		if (pid) /* 0 is one outside our PID namespace */
			vec_push(pids, pid);
	}
	if (file)
		fclose(file);
}

/* Takes over the descriptor. */
static void list_tree(int folder_fd, struct ids *pids)
{
	DIR *folder = folder_fd < 0 ? NULL : fdopendir(folder_fd);

	if (!folder)
		return;
	list_own(folder_fd, pids);
	for (struct dirent *entry; (entry = readdir(folder));)
		if (entry->d_type == DT_DIR && strcmp(entry->d_name, ".") != 0 &&
		    strcmp(entry->d_name, "..") != 0)
			list_tree(openat(folder_fd, entry->d_name, O_RDONLY | O_CLOEXEC), pids);
	closedir(folder);
}

void cgroup_list_processes(const char *path, struct ids *pids)
{
	struct error ignored;

	list_tree(cgroup_open(path, &ignored), pids);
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

char *cgroup_path_of(uint64_t id)
{
	char *root = cgroup_folder("");
	FTS *tree = root ? fts_open((char *[]){root, NULL}, FTS_PHYSICAL | FTS_NOCHDIR | FTS_NOSTAT,
				    NULL)
			 : NULL;
	char *path = NULL;
	struct stat status;

	for (FTSENT *entry; tree && !path && (entry = fts_read(tree));)
		if (entry->fts_info == FTS_D && stat(entry->fts_path, &status) == 0 &&
		    status.st_ino == id)
			path = mem_printf("/%s", entry->fts_path + strlen(root));
	if (tree)
		fts_close(tree);
	free(root);
	return path;
}
