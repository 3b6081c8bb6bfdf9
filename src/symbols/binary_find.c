/* Finds a binary from the name that a user typed. */
#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/affix.h"
#include "base/proc.h"
#include "symbols/binary.h"

#ifdef __aarch64__
#define TRIPLET "aarch64-linux-gnu"
#else
#define TRIPLET "x86_64-linux-gnu"
#endif

#define PROGRAM_FOLDERS "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
#define LIBRARY_FOLDERS                                                                            \
	"/usr/local/lib:/usr/lib/" TRIPLET ":/lib/" TRIPLET ":/usr/lib64:/lib64:/usr/lib:/lib"

struct search {
	const char *name;
	pid_t pid;
	struct binary *found;
};

/* "libc" is libc.so.6 or libc-2.31.so, but not libcap.so or libc-client.so. */
static bool has_stem(const char *file_name, const char *stem)
{
	if (!starts_with(file_name, stem))
		return false;
	const char *rest = file_name + strlen(stem);

	return !rest[0] || rest[0] == ' ' ||
	       (strstr(file_name, ".so") &&
		(rest[0] == '.' || (rest[0] == '-' && isdigit((unsigned char)rest[1]))));
}

static bool is_called(const char *file_name, const char *name)
{
	return has_stem(file_name, name) ||
	       (starts_with(file_name, "lib") && has_stem(file_name + 3, name));
}

/* A search among a process's mappings. */
struct mapped_search {
	const char *name;
	char *real_path; /* where a name with a slash leads now, or NULL */
	pid_t pid;
	struct binary *found;
	int found_rank;
};

/* Whether the kernel gives this path for that file, or for the file that was there before. */
static bool has_path(const struct mapping *mapping, const char *path)
{
	size_t length = path ? strlen(path) : 0;

	return path && strncmp(mapping->path, path, length) == 0 &&
	       (!mapping->path[length] || strcmp(mapping->path + length, " (deleted)") == 0);
}

/* 0 if the name cannot mean the mapping, and higher the surer that it does. */
static int rank_of(const struct mapped_search *search, const struct mapping *mapping)
{
	const char *file_name = strrchr(mapping->path, '/') + 1;
	const char *slash = strrchr(search->name, '/');

	if (!slash)
		return is_called(file_name, search->name);
	if (has_path(mapping, search->name) || has_path(mapping, search->real_path))
		return 3;
	if (has_stem(mapping->path, search->name))
		return 2;
	/* An upgrade points a link at the new version, and removes the one that is running. */
	return strstr(file_name, " (deleted)") && has_stem(file_name, slash + 1);
}

static void try_mapping(void *context, const struct mapping *mapping)
{
	struct mapped_search *search = context;
	int rank = mapping_has_file(mapping) ? rank_of(search, mapping) : 0;
	struct binary *binary =
		rank > search->found_rank ? binary_open_mapped(search->pid, mapping) : NULL;

	if (!binary)
		return;
	binary_close(search->found);
	search->found = binary;
	search->found_rank = rank;
}

/* As /proc/PID/maps would give it. */
static char *real_path_of(const char *path, pid_t pid)
{
	int fd = open_in_root(pid, path);
	char link[32];
	char real_path[PATH_MAX] = "";

	if (fd < 0)
		return NULL;
	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
	bool is_read = readlink(link, real_path, sizeof(real_path) - 1) > 0;

	close(fd);
	return is_read ? mem_string(real_path) : NULL;
}

static int find_mapped(const char *name, pid_t pid, struct binary **found, struct error *err)
{
	struct mapped_search search = {.name = name,
				       .real_path =
					       strchr(name, '/') ? real_path_of(name, pid) : NULL,
				       .pid = pid};
	int status = mappings_read(pid, try_mapping, &search, err);

	free(search.real_path);
	*found = search.found;
	return status;
}

struct binary *binary_find_mapped(const char *name, pid_t pid)
{
	struct binary *found;
	struct error ignored;

	find_mapped(name, pid, &found, &ignored);
	return found;
}

static bool is_on_overlay(const struct elf_file *file)
{
	struct statfs system;

	return fstatfs(file->fd, &system) == 0 && system.f_type == OVERLAYFS_SUPER_MAGIC;
}

/* Each container gives its image's files a device of its own, but the kernel probes the one below.
 */
bool binary_is_same_file(const struct binary *left, const struct binary *right)
{
	const struct stat *a = &left->file->status;
	const struct stat *b = &right->file->status;

	if (a->st_ino != b->st_ino || a->st_dev == b->st_dev)
		return a->st_ino == b->st_ino;
	return a->st_ctim.tv_sec == b->st_ctim.tv_sec && a->st_ctim.tv_nsec == b->st_ctim.tv_nsec &&
	       (is_on_overlay(left->file) || is_on_overlay(right->file));
}

static struct binary *open_path(const char *path, pid_t pid)
{
	int fd = open_in_root(pid, path);

	if (fd < 0)
		return NULL;
	struct elf_file *file = elf_file_adopt(fd);
	/* A debug link is relative to where the file really is. */
	char *real_path = pid && path[0] == '/' ? NULL : realpath(path, NULL);
	struct binary *binary = binary_adopt(file, real_path ? real_path : path, pid);

	free(real_path);
	errno = ENOEXEC;
	return binary;
}

static void try_program(struct search *search, const char *folder)
{
	char *path = mem_printf("%s/%s", folder, search->name);

	search->found = open_path(path, search->pid);
	free(path);
}

/* Takes the highest version that is an ELF file: libc.so is a linker script. */
static void try_libraries(struct search *search, const char *folder)
{
	char *listed =
		search->pid ? mem_printf("/proc/%d/root%s", proc_live_thread(search->pid), folder)
			    : mem_string(folder);
	struct dirent **entries = NULL;

	for (int i = scandir(listed, &entries, NULL, versionsort) - 1; i >= 0; i--) {
		if (!search->found && is_called(entries[i]->d_name, search->name)) {
			char *path = mem_printf("%s/%s", folder, entries[i]->d_name);

			search->found = open_path(path, search->pid);
			free(path);
		}
		free(entries[i]);
	}
	free(entries);
	free(listed);
}

static void try_folders(struct search *search, const char *folders,
			void (*try_folder)(struct search *, const char *))
{
	char *copy = mem_string(folders ? folders : "");
	char *rest = copy;

	for (char *folder; !search->found && (folder = strsep(&rest, ":"));)
		if (folder[0])
			try_folder(search, folder);
	free(copy);
}

struct binary *binary_find(const char *name, pid_t pid, struct error *err)
{
	struct search search = {.name = name, .pid = pid};

	if (pid && find_mapped(name, pid, &search.found, err) < 0)
		return NULL;
	if (!search.found && strchr(name, '/')) {
		search.found = open_path(name, pid);
		if (!search.found && errno == ENOEXEC)
			error_set(err, "%s is not an ELF program or library", name);
		else if (!search.found)
			error_system(err, errno, "cannot open %s", name);
		return search.found;
	}
	try_folders(&search, secure_getenv("PATH"), try_program);
	try_folders(&search, PROGRAM_FOLDERS, try_program);
	try_folders(&search, secure_getenv("LD_LIBRARY_PATH"), try_libraries);
	try_folders(&search, LIBRARY_FOLDERS, try_libraries);
	try_folders(&search, ".", try_program);
	if (!search.found) {
		error_set(err, "cannot find a program or library called %s", name);
		error_hint(err, "give its path");
	}
	return search.found;
}
