/* The names that a JIT compiler writes, looked up at each address that they mention. */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "fuzz.h"
#include "symbols/perf_map.h"

static void look_up(struct perf_map *map, uint64_t address)
{
	const struct symbol *symbol = perf_map_at(map, address);

	if (symbol && (address - symbol->address >= symbol->size_bytes || !*symbol->name ||
		       strpbrk(symbol->name, "\r\n")))
		abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes)
{
	char *path = mem_printf("/tmp/perf-%d.map", getpid());
	char *text = mem_copy(data, size_bytes);
	int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	struct perf_map *map = perf_map_create(getpid());
	size_t half = size_bytes / 2;

	/* The file grows while it is being read. */
	if (unlink(path) != 0 || file_write_all(fd, data, half) < 0)
		abort();
	look_up(map, 0);
	if (file_write_all(fd, data + half, size_bytes - half) < 0)
		abort();
	for (char *line = text; line; line = strchr(line + 1, '\n')) {
		uint64_t address = strtoull(line, NULL, 16);

		look_up(map, address);
		look_up(map, address - 1);
		if (!*line)
			break;
	}
	perf_map_destroy(map);
	close(fd);
	free(text);
	free(path);
	return 0;
}
