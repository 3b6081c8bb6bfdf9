#include "trace/outfile.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"

enum { INDEX_MAX_ENTRIES = 1 << 16 };

static int write_bytes(struct outfile *file, const void *data, size_t size_bytes, struct error *err)
{
	if (file_write_all(file->fd, data, size_bytes) < 0)
		return error_system(err, errno, "cannot write %s", file->path);
	file->size_bytes += size_bytes;
	return 0;
}

/* A full index keeps every other entry, which bounds it however long the recording runs. */
static void index_keyframe(struct outfile *file, uint64_t time_ns)
{
	if (file->index.count == INDEX_MAX_ENTRIES) {
		file->index.count /= 2;
		for (size_t i = 0; i < file->index.count; i++)
			file->index.items[i] = file->index.items[2 * i];
	}
	vec_push(&file->index, (struct index_entry){time_ns, file->size_bytes});
}

static int put_chunk(struct chunk_sink *sink, const struct chunk_header *header, const void *body,
		     struct error *err)
{
	struct outfile *file = (struct outfile *)sink;

	if (header->type == CHUNK_KEYFRAME)
		index_keyframe(file, header->start_ns);
	file->end_ns = header->end_ns;
	file->event_count =
		header->events_before + (header->type == CHUNK_EVENTS ? header->event_count : 0);
	if (write_bytes(file, header, sizeof(*header), err) < 0)
		return -1;
	return write_bytes(file, body, header->body_bytes, err);
}

static struct outfile *begin(int fd, const char *path, char *scratch_path, uint64_t start_ns,
			     struct error *err)
{
	struct outfile *file = mem_alloc(sizeof(*file));
	struct file_header header = {
		.version = FORMAT_VERSION,
		.checksum = checksum(&start_ns, sizeof(start_ns)),
		.start_ns = start_ns,
	};

	*file = (struct outfile){{put_chunk}, fd, mem_string(path), scratch_path};
	memcpy(header.magic, FILE_MAGIC, sizeof(header.magic));
	if (write_bytes(file, &header, sizeof(header), err) == 0)
		return file;
	outfile_close(file);
	return NULL;
}

struct outfile *outfile_adopt(int fd, const char *name, uint64_t start_ns, struct error *err)
{
	if (fd < 0) {
		error_system(err, errno, "cannot write %s", name);
		return NULL;
	}
	if (isatty(fd)) {
		close(fd);
		error_usage(err, "a trace is binary, and %s is a terminal", name);
		error_hint(err, "pipe it to a command, or name a file with -o");
		return NULL;
	}
	return begin(fd, name, NULL, start_ns, err);
}

static struct outfile *create_beside(const char *path, uint64_t start_ns, struct error *err)
{
	char *scratch_path = mem_printf("%s.XXXXXX", path);
	int fd = mkostemp(scratch_path, O_CLOEXEC);

	if (fd < 0) {
		error_system(err, errno, "cannot write %s", path);
		free(scratch_path);
		return NULL;
	}
	file_give_to_invoker(fd);
	return begin(fd, path, scratch_path, start_ns, err);
}

struct outfile *outfile_create(const char *path, uint64_t start_ns, struct error *err)
{
	struct stat status;

	if (strcmp(path, "-") == 0)
		return outfile_adopt(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3), "standard output",
				     start_ns, err);
	/* stat() refuses the links that the kernel would not follow, such as a stranger's in /tmp.
	 */
	bool exists = stat(path, &status) == 0;

	if (!*path || (exists && !S_ISREG(status.st_mode)))
		return outfile_adopt(open(path, O_WRONLY | O_CLOEXEC), path, start_ns, err);
	bool is_link = exists && lstat(path, &status) == 0 && S_ISLNK(status.st_mode);
	char *resolved = is_link ? realpath(path, NULL) : NULL;
	struct outfile *file = create_beside(resolved ? resolved : path, start_ns, err);

	free(resolved);
	return file;
}

int outfile_check(const char *path, struct error *err)
{
	struct stat status;

	if (strcmp(path, "-") == 0 ? !isatty(STDOUT_FILENO)
				   : stat(path, &status) == 0 && S_ISFIFO(status.st_mode))
		return 0;
	struct outfile *file = outfile_create(path, 0, err);

	outfile_close(file);
	return file ? 0 : -1;
}

int outfile_commit(struct outfile *file, const char *old_suffix, struct error *err)
{
	if (!file->scratch_path)
		return 0;
	char *old_path = mem_printf("%s%s", file->path, old_suffix);
	bool was_moved = rename(file->path, old_path) == 0;
	int status = 0;

	if (!was_moved && errno != ENOENT)
		status = error_system(err, errno, "cannot keep the earlier trace as %s", old_path);
	else if (rename(file->scratch_path, file->path) != 0)
		status = error_system(err, errno, "cannot write %s", file->path);
	if (status < 0 && was_moved)
		rename(old_path, file->path);
	free(old_path);
	if (status == 0) {
		free(file->scratch_path);
		file->scratch_path = NULL;
	}
	return status;
}

int outfile_finish(struct outfile *file, struct error *err)
{
	struct bytes body = {0};

	bytes_add(&body, file->index.items, file->index.count * sizeof(struct index_entry));
	bytes_add(&body, &file->size_bytes, sizeof(file->size_bytes));
	struct chunk_header header = {
		.type = CHUNK_INDEX,
		.body_bytes = body.count,
		.events_before = file->event_count,
		.start_ns = file->end_ns,
		.end_ns = file->end_ns,
	};

	chunk_seal(&header, body.items);
	int status = put_chunk(&file->sink, &header, body.items, err);

	vec_free(&body);
	/* A network file system may tell of a full disk only when a descriptor is closed. */
	int copy = status == 0 ? fcntl(file->fd, F_DUPFD_CLOEXEC, 3) : -1;

	if (copy >= 0 && close(copy) != 0)
		return error_system(err, errno, "cannot write %s", file->path);
	return status;
}

void outfile_close(struct outfile *file)
{
	if (!file)
		return;
	if (file->scratch_path)
		unlink(file->scratch_path);
	close(file->fd);
	vec_free(&file->index);
	free(file->scratch_path);
	free(file->path);
	free(file);
}
