/* Finds a binary from the name that a user typed. */
#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <string.h>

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
	if (strncmp(file_name, stem, strlen(stem)) != 0)
		return false;
	const char *rest = file_name + strlen(stem);

	return !rest[0] || rest[0] == ' ' ||
	       (strstr(file_name, ".so") &&
		(rest[0] == '.' || (rest[0] == '-' && isdigit((unsigned char)rest[1]))));
}

static bool is_called(const char *file_name, const char *name)
{
	return has_stem(file_name, name) ||
	       (strncmp(file_name, "lib", 3) == 0 && has_stem(file_name + 3, name));
}

static void try_mapping(void *context, const struct mapping *mapping)
{
	struct search *search = context;

	if (search->found || !mapping_has_file(mapping))
		return;
	if (is_called(strrchr(mapping->path, '/') + 1, search->name) ||
	    (search->name[0] == '/' && has_stem(mapping->path, search->name)))
		search->found = binary_open_mapped(search->pid, mapping);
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
	char *listed = search->pid ? mem_printf("/proc/%d/root%s", search->pid, folder)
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

	if (pid && mappings_read(pid, try_mapping, &search, err) < 0)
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
