#include "trace/infile.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/units.h"

static size_t buffered(const struct infile *file)
{
	return file->buffer.count - file->used;
}

/* Returns 1 once size_bytes are buffered, 0 if the file ends first, -1 on error. */
static int fill(struct infile *file, size_t size_bytes, struct error *err)
{
	struct bytes *buffer = &file->buffer;

	if (buffered(file) >= size_bytes)
		return 1;
	vec_reserve(buffer, size_bytes + 64 * KIB);
	memmove(buffer->items, buffer->items + file->used, buffered(file));
	buffer->count -= file->used;
	file->used = 0;
	while (buffer->count < size_bytes) {
		ssize_t got = read(file->fd, buffer->items + buffer->count,
				   size_bytes + 64 * KIB - buffer->count);

		if (got == 0)
			return 0;
		if (got < 0 && errno != EINTR)
			return error_system(err, errno, "cannot read %s", file->name);
		buffer->count += got > 0 ? (size_t)got : 0;
	}
	return 1;
}

static int read_header(struct infile *file, struct error *err)
{
	struct file_header header = {0};
	int status = fill(file, sizeof(header), err);

	if (status < 0)
		return -1;
	if (!buffered(file))
		return error_set(err, "%s is empty", file->name);
	memcpy(&header, file->buffer.items, min_u64(buffered(file), sizeof(header)));
	if (memcmp(header.magic, FILE_MAGIC, min_u64(buffered(file), sizeof(header.magic))) != 0) {
		error_set(err, "%s is not a hookline trace", file->name);
		if (memcmp(header.magic, FILE_MAGIC, 4) == 0)
			error_hint(
				err,
				"it begins like one: was it copied as text, with line ends changed?");
		return -1;
	}
	if (status == 0)
		return error_set(err, "%s is cut short inside its header", file->name);
	if (header.version > FORMAT_VERSION) {
		error_set(
			err,
			"%s is from a newer hookline: its format version is %u, and this one reads up to %d",
			file->name, header.version, FORMAT_VERSION);
		return error_hint(err, "upgrade hookline to read it");
	}
	if (header.checksum == checksum(&header.start_ns, sizeof(header.start_ns)))
		file->start_ns = header.start_ns;
	else
		file->skipped_bytes = sizeof(header);
	file->used = sizeof(header);
	return 0;
}

int infile_open(struct infile *file, int fd, const char *name, struct error *err)
{
	*file = (struct infile){
		.fd = fd, .name = mem_string(name), .can_seek = lseek(fd, 0, SEEK_CUR) == 0};
	if (read_header(file, err) == 0)
		return 0;
	infile_close(file);
	return -1;
}

void infile_close(struct infile *file)
{
	close(file->fd);
	free(file->name);
	vec_free(&file->buffer);
}

static bool is_sound(const struct chunk_header *header)
{
	return memcmp(header->magic, CHUNK_MAGIC, sizeof(header->magic)) == 0 &&
	       header->checksum == chunk_header_checksum(header) &&
	       header->body_bytes <= CHUNK_MAX_BYTES && header->start_ns <= header->end_ns &&
	       header->end_ns <= INT64_MAX;
}

static void skip(struct infile *file, size_t size_bytes)
{
	file->used += size_bytes;
	file->skipped_bytes += size_bytes;
}

int infile_next(struct infile *file, struct chunk_header *header, const uint8_t **body,
		struct error *err)
{
	int status;

	while ((status = fill(file, sizeof(*header), err)) > 0) {
		memcpy(header, file->buffer.items + file->used, sizeof(*header));
		if (!is_sound(header)) {
			skip(file, 1);
			continue;
		}
		status = fill(file, sizeof(*header) + header->body_bytes, err);
		if (status < 0)
			break;
		*body = file->buffer.items + file->used + sizeof(*header);
		if (status > 0 && checksum(*body, header->body_bytes) == header->body_checksum) {
			file->used += sizeof(*header) + header->body_bytes;
			return 1;
		}
		/* Bytes may be missing from the body, so the next chunk may begin inside it. */
		skip(file, sizeof(*header));
	}
	return status;
}

static int go_to(struct infile *file, uint64_t offset, struct error *err)
{
	file->buffer.count = file->used = 0;
	if (lseek(file->fd, (off_t)offset, SEEK_SET) < 0)
		return error_system(err, errno, "cannot seek in %s", file->name);
	return 0;
}

void infile_list_keyframes(struct infile *file, struct keyframes *keyframes)
{
	uint64_t index_offset;
	struct stat status;
	struct chunk_header header;
	const uint8_t *body;
	struct error ignored;

	if (fstat(file->fd, &status) != 0 ||
	    pread(file->fd, &index_offset, sizeof(index_offset), status.st_size - 8) !=
		    sizeof(index_offset) ||
	    index_offset > (uint64_t)status.st_size || go_to(file, index_offset, &ignored) < 0 ||
	    infile_next(file, &header, &body, &ignored) <= 0 || header.type != CHUNK_INDEX)
		return;
	for (size_t i = 0; i < header.body_bytes / sizeof(struct index_entry); i++) {
		struct index_entry entry;

		memcpy(&entry, body + i * sizeof(entry), sizeof(entry));
		if (entry.offset < index_offset)
			vec_push(keyframes, entry);
	}
}

int infile_seek(struct infile *file, uint64_t time_ns, struct error *err)
{
	uint64_t offset = sizeof(struct file_header);
	struct keyframes keyframes = {0};

	infile_list_keyframes(file, &keyframes);
	vec_for_each(entry, &keyframes)
		if (entry->time_ns < time_ns)
			offset = entry->offset;
	vec_free(&keyframes);
	file->skipped_bytes = 0;
	return go_to(file, offset, err);
}
