#include "base/new_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/affix.h"
#include "base/file.h"
#include "base/units.h"

static struct label descriptor_path(int fd)
{
	struct label path;

	snprintf(path.text, sizeof(path.text), "/proc/self/fd/%d", fd);
	return path;
}

/* Not by the process id: in a container, a killed run's would be the next one's too. */
static char *scratch_path_for(const char *path)
{
	return mem_printf("%s.%" PRIx64 ".tmp", path, clock_now_ns());
}

/* Fails unless the file can be given a name later, which takes /proc. */
static int open_nameless(const char *path, mode_t mode)
{
	char *copy = mem_string(path);
	int fd = open(dirname(copy), O_TMPFILE | O_WRONLY | O_CLOEXEC, mode);
	struct stat status;

	free(copy);
	if (fd < 0 || stat(descriptor_path(fd).text, &status) == 0)
		return fd;
	close(fd);
	return -1;
}

static int open_pending(struct new_file *file, mode_t mode)
{
	int fd = open_nameless(file->path, mode);

	if (fd < 0) {
		file->scratch_path = scratch_path_for(file->path);
		fd = open(file->scratch_path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
	}
	file->is_pending = fd >= 0;
	return fd;
}

/* Such a link stands for a descriptor, whose file the shell has opened and must keep. */
static bool is_descriptor_link(const char *path)
{
	return starts_with(path, "/dev/std") || starts_with(path, "/dev/fd/") ||
	       starts_with(path, "/proc/");
}

static int check_opened(struct new_file *file, const char *path, struct error *err)
{
	if (file->fd >= 0)
		return 0;
	error_system(err, errno, "cannot write %s", path);
	new_file_free(file);
	return -1;
}

int new_file_open(struct new_file *file, const char *path, mode_t mode, struct error *err)
{
	struct stat status;
	/* stat() refuses a link that the kernel would not follow, such as a stranger's in /tmp. */
	bool exists = stat(path, &status) == 0;
	bool is_unusable = !*path || (!exists && errno != ENOENT && errno != EACCES);
	bool is_special = exists && !S_ISREG(status.st_mode);
	bool is_link = exists && lstat(path, &status) == 0 && S_ISLNK(status.st_mode);
	bool writes_through = is_unusable || is_special || (is_link && is_descriptor_link(path));
	char *resolved = is_link && !writes_through ? realpath(path, NULL) : NULL;

	*file = (struct new_file){.path = resolved ? resolved : mem_string(path)};
	file->fd = writes_through ? open(path, O_WRONLY | O_TRUNC | O_CLOEXEC)
				  : open_pending(file, mode);
	if (file->is_pending)
		file_give_to_invoker(file->fd);
	return check_opened(file, path, err);
}

int new_file_open_exactly(struct new_file *file, const char *path, struct error *err)
{
	*file = (struct new_file){.path = mem_string(path)};
	file->fd = open_pending(file, MODE_PRIVATE);
	return check_opened(file, path, err);
}

static int link_as(const struct new_file *file, const char *path)
{
	return linkat(AT_FDCWD, descriptor_path(file->fd).text, AT_FDCWD, path, AT_SYMLINK_FOLLOW);
}

/* Only rename() can replace a file in one step, and it needs a name to start from. */
static int take_path(struct new_file *file)
{
	if (!file->scratch_path) {
		if (link_as(file, file->path) == 0)
			return 0;
		file->scratch_path = scratch_path_for(file->path);
		if (link_as(file, file->scratch_path) != 0)
			return -1;
	}
	return rename(file->scratch_path, file->path);
}

int new_file_commit(struct new_file *file, const char *old_suffix, struct error *err)
{
	if (!file->is_pending)
		return 0;
	char *old_path = old_suffix ? mem_printf("%s%s", file->path, old_suffix) : NULL;
	bool was_moved = old_path && rename(file->path, old_path) == 0;
	int status = 0;

	if (old_path && !was_moved && errno != ENOENT)
		status = error_system(err, errno, "cannot keep the earlier file as %s", old_path);
	else if (take_path(file) != 0)
		status = error_system(err, errno, "cannot write %s", file->path);
	if (status < 0 && was_moved)
		rename(old_path, file->path);
	free(old_path);
	file->is_pending = status < 0;
	return status;
}

void new_file_free(struct new_file *file)
{
	if (file->is_pending && file->scratch_path)
		unlink(file->scratch_path);
	free(file->scratch_path);
	free(file->path);
	*file = (struct new_file){.fd = -1};
}
