#include "symbols/debug_file.h"

#include <elfutils/libdwelf.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#define DEBUG_FOLDER "/usr/lib/debug"

static uint32_t checksum(int fd)
{
	uint8_t block[16384];
	uLong crc = 0;
	ssize_t got;

	for (off_t at = 0; (got = pread(fd, block, sizeof(block), at)) > 0; at += got)
		crc = crc32(crc, block, (uInt)got);
	return (uint32_t)crc;
}

static bool belongs_to(const struct elf_file *debug, const struct elf_file *file, uint32_t crc)
{
	if (debug->status.st_ino == file->status.st_ino &&
	    debug->status.st_dev == file->status.st_dev)
		return false;
	if (file->build_id.size_bytes)
		return build_id_equal(&debug->build_id, &file->build_id);
	return checksum(debug->fd) == crc;
}

static void add_build_id_path(struct strings *paths, const struct build_id *id)
{
	struct bytes hex = {0};

	for (size_t i = 0; i < id->size_bytes; i++)
		bytes_printf(&hex, i == 1 ? "/%02x" : "%02x", id->bytes[i]);
	if (hex.count)
		strings_add(paths, DEBUG_FOLDER "/.build-id/%s.debug", (char *)hex.items);
	vec_free(&hex);
}

static void add_link_paths(struct strings *paths, const char *path, const char *link)
{
	const char *slash = strrchr(path, '/');
	int folder_bytes = slash ? (int)(slash + 1 - path) : 0;

	strings_add(paths, "%.*s%s", folder_bytes, path, link);
	strings_add(paths, "%.*s.debug/%s", folder_bytes, path, link);
	strings_add(paths, DEBUG_FOLDER "%.*s%s", folder_bytes, path, link);
}

static struct elf_file *open_first(const struct strings *paths, pid_t pid,
				   const struct elf_file *file, uint32_t crc)
{
	vec_for_each(path, paths) {
		struct elf_file *debug = elf_file_adopt(open_in_root(pid, *path));

		if (debug && belongs_to(debug, file, crc))
			return debug;
		elf_file_close(debug);
	}
	return NULL;
}

struct elf_file *debug_file_find(const struct elf_file *file, const char *path, pid_t pid)
{
	struct strings paths = {0};
	GElf_Word crc = 0;
	const char *link = dwelf_elf_gnu_debuglink(file->elf, &crc);

	add_build_id_path(&paths, &file->build_id);
	if (link)
		add_link_paths(&paths, path, link);
	struct elf_file *debug = open_first(&paths, pid, file, crc);

	if (!debug && pid)
		debug = open_first(&paths, 0, file, crc);
	strings_free(&paths);
	return debug;
}
