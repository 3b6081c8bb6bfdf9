#include "target/cgroup.h"

#include <dirent.h>
#include <fcntl.h>
#include <fts.h>
#include <limits.h>
#include <linux/magic.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/affix.h"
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

/* The kernel lists version 2 last. */
static bool has_version_1(void)
{
	char line[8];

	return file_read_line("/proc/self/cgroup", line, sizeof(line)) && *line != '0';
}

int cgroup_require_version_2(const char *what, struct error *err)
{
	char *top = cgroup_folder("");
	bool is_mounted = top;

	free(top);
	if (is_mounted || !has_version_1())
		return 0;
	error_set(err, "%s needs cgroups of version 2, and this machine has version 1", what);
	return error_hint(err,
			  "boot it with systemd.unified_cgroup_hierarchy=1, or go by process:\n"
			  "-p takes a container's first process, and follows its children");
}

bool cgroup_is_hybrid(void)
{
	char *top = cgroup_folder("");
	bool is_hybrid = top && strcmp(top, roots[1]) != 0;

	free(top);
	return is_hybrid;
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

/* The path of the first cgroup whose folder passes the test, for the caller to free, or NULL. */
static char *search(bool (*test)(const char *folder, uint64_t wanted), uint64_t wanted)
{
	char *root = cgroup_folder("");
	FTS *tree = root ? fts_open((char *[]){root, NULL}, FTS_PHYSICAL | FTS_NOCHDIR | FTS_NOSTAT,
				    NULL)
			 : NULL;
	char *path = NULL;

	for (FTSENT *entry; tree && !path && (entry = fts_read(tree));)
		if (entry->fts_info == FTS_D && test(entry->fts_path, wanted))
			path = mem_printf("/%s", entry->fts_path + strlen(root));
	if (tree)
		fts_close(tree);
	free(root);
	return path;
}

static bool has_id(const char *folder, uint64_t id)
{
	struct stat status;

	return stat(folder, &status) == 0 && status.st_ino == id;
}

char *cgroup_path_of(uint64_t id)
{
	return search(has_id, id);
}

static bool has_process(const char *folder, uint64_t pid)
{
	int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct ids pids = {0};
	bool is_found = false;

	if (fd < 0)
		return false;
	list_own(fd, &pids);
	close(fd);
	vec_for_each(member, &pids)
		is_found |= *member == pid;
	vec_free(&pids);
	return is_found;
}

/*
 * /proc gives paths from the top of the reader's cgroup namespace. This is where that is in the
 * hierarchy that is mounted, if a container has been given the machine's. Otherwise it is empty.
 */
static char namespace_top[PATH_MAX];

static void find_namespace_top(void)
{
	char *own = file_read_field("/proc/self/cgroup", "0::");
	char *folder = own ? cgroup_folder(own) : NULL;
	char *path = own && !(folder && has_process(folder, getpid()))
			     ? search(has_process, getpid())
			     : NULL;
	size_t own_bytes = path && own[1] ? strlen(own) : 0;

	if (path && strlen(path) > own_bytes)
		snprintf(namespace_top, sizeof(namespace_top), "%.*s",
			 (int)(strlen(path) - own_bytes), path);
	free(path);
	free(folder);
	free(own);
}

static char *path_from_top(const char *path)
{
	const char *end = strchr(namespace_top, '\0');

	for (; end > namespace_top && starts_with(path, "/..") && strchr("/", path[3]); path += 3)
		end = memrchr(namespace_top, '/', end - namespace_top);
	if (end == namespace_top)
		return mem_string(*path ? path : "/");
	return mem_printf("%.*s%s", (int)(end - namespace_top), namespace_top,
			  strcmp(path, "/") != 0 ? path : "");
}

char *cgroup_of_thread(pid_t tid)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	char *file = mem_printf("/proc/%d/cgroup", tid);
	char *seen = file_read_field(file, "0::");

	pthread_once(&once, find_namespace_top);
	char *path = seen ? path_from_top(seen) : NULL;

	free(seen);
	free(file);
	return path;
}
