#include "symbols/perf_map.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/units.h"

#define RECHECK_NS (50 * NS_PER_MS)
#define MAX_CODE_BYTES (16 * MIB)
#define MAX_FILE_BYTES (256 * MIB)

/* A line of a few bytes can fill a thousand buckets, so the file's size bounds nothing. */
enum { BUCKET_BITS = 14, MAX_BUCKETS = 1 << 17, MAX_ENTRIES = 1 << 21 };

/* The code that touches one stretch of addresses, oldest first. A JIT reuses addresses. */
struct bucket {
	VEC(struct symbol) symbols;
};

struct perf_map {
	pid_t pid;
	char path[48];
	int fd;
	uint64_t read_bytes;
	uint64_t checked_ns;
	size_t entries;
	struct map buckets;
	struct dict names;
};

static pid_t innermost_pid(pid_t pid)
{
	struct bytes status = {0};
	struct error err;
	char path[48];

	snprintf(path, sizeof(path), "/proc/%d/status", pid);
	char *ids = file_read(path, MIB, &status, &err) == 0
			    ? strstr((char *)status.items, "\nNSpid:\t")
			    : NULL;

	if (ids) {
		*strchrnul(ids + 1, '\n') = '\0';
		pid = (pid_t)strtol(strrchr(ids, '\t'), NULL, 10);
	}
	vec_free(&status);
	return pid;
}

struct perf_map *perf_map_create(pid_t pid)
{
	struct perf_map *map = mem_alloc(sizeof(*map));

	map->pid = pid;
	snprintf(map->path, sizeof(map->path), "/tmp/perf-%d.map", innermost_pid(pid));
	map->fd = open_in_root(pid, map->path);
	return map;
}

static void release_bucket(void *bucket)
{
	vec_free(&((struct bucket *)bucket)->symbols);
	free(bucket);
}

void perf_map_destroy(struct perf_map *map)
{
	if (!map)
		return;
	if (map->fd >= 0)
		close(map->fd);
	map_free(&map->buckets, release_bucket);
	dict_free(&map->names, NULL);
	free(map);
}

static bool is_full(const struct perf_map *map)
{
	return map->read_bytes >= MAX_FILE_BYTES || map->buckets.count >= MAX_BUCKETS ||
	       map->entries >= MAX_ENTRIES;
}

/* Reads "START SIZE NAME", with the numbers in hexadecimal. */
static void add_line(struct perf_map *map, char *line)
{
	struct symbol symbol = {.address = strtoull(line, &line, 16)};

	symbol.size_bytes = strtoull(line, &line, 16);
	line += strspn(line, " \t");
	*strchrnul(line, '\r') = '\0';
	uint64_t last = symbol.address + symbol.size_bytes - 1;

	if (!line[0] || last < symbol.address || symbol.size_bytes - 1 >= MAX_CODE_BYTES ||
	    is_full(map))
		return;
	symbol.name = dict_intern(&map->names, line);
	for (uint64_t key = symbol.address >> BUCKET_BITS; key <= last >> BUCKET_BITS; key++) {
		struct bucket *bucket = map_ensure(&map->buckets, key, sizeof(*bucket));

		vec_push(&bucket->symbols, symbol);
		map->entries++;
	}
}

/* A last line without its newline is still being written, and is left for next time. */
static void read_more(struct perf_map *map)
{
	char block[32 * KIB];

	while (!is_full(map)) {
		ssize_t got = pread(map->fd, block, sizeof(block), (off_t)map->read_bytes);
		char *line = block;

		if (got <= 0)
			return;
		for (char *end; (end = memchr(line, '\n', block + got - line)); line = end + 1) {
			*end = '\0';
			add_line(map, line);
		}
		map->read_bytes += line > block || (size_t)got < sizeof(block) ? line - block : got;
		if ((size_t)got < sizeof(block))
			return;
	}
}

static void open_file(struct perf_map *map)
{
	char path[48];

	map->fd = open_in_root(map->pid, map->path);
	snprintf(path, sizeof(path), "/tmp/perf-%d.map", map->pid);
	if (map->fd < 0)
		map->fd = open_in_root(0, path);
}

static const struct symbol *find(const struct perf_map *map, uint64_t address)
{
	const struct bucket *bucket = map_get(&map->buckets, address >> BUCKET_BITS);

	for (size_t i = bucket ? bucket->symbols.count : 0; i--;) {
		const struct symbol *symbol = &bucket->symbols.items[i];

		if (address - symbol->address < symbol->size_bytes)
			return symbol;
	}
	return NULL;
}

const struct symbol *perf_map_at(struct perf_map *map, uint64_t address)
{
	uint64_t now_ns = clock_now_ns();
	bool is_due = now_ns - map->checked_ns >= RECHECK_NS;
	const struct symbol *symbol = is_due ? NULL : find(map, address);

	if (symbol)
		return symbol;
	if (is_due)
		map->checked_ns = now_ns;
	if (is_due && map->fd < 0)
		open_file(map);
	if (map->fd >= 0)
		read_more(map);
	return find(map, address);
}
