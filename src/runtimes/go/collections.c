#include "runtimes/go/collections.h"

#include <time.h>

#include "base/clock.h"
#include "base/units.h"

#define SEARCH_EVERY_NS (50 * NS_PER_MS)
/* The linker sorts variables by size, so the runtime's come before a program's large ones. */
#define SEARCHED_BYTES (256 * KIB)

enum { KEPT_COLLECTIONS = 256 };

/* The end of runtime.mstats. Go 1.18 has a gap before the last field. */
struct gc_statistics {
	uint64_t last_unix_ns;
	uint64_t pause_total_ns;
	uint64_t pause_ns[KEPT_COLLECTIONS]; /* both of a collection's stops together */
	uint64_t pause_end_unix_ns[KEPT_COLLECTIONS];
	uint32_t count;
	uint32_t forced_count;
	double cpu_fraction;
	uint64_t last_monotonic_ns; /* a program's own runtime.MemStats has two flags here */
};

#define FIELD(copy, name) copied_word(copy, offsetof(struct gc_statistics, name))

/* A stripped program has no symbol for them, and the fields before them vary. */
size_t go_find_statistics(const uint8_t *copy, size_t size_bytes, size_t gap_bytes)
{
	for (size_t at = 0; at + gap_bytes + sizeof(struct gc_statistics) <= size_bytes;
	     at += sizeof(uint64_t)) {
		uint64_t last_ns = FIELD(copy + at, last_unix_ns);
		uint32_t count = (uint32_t)FIELD(copy + at, count);
		size_t slot = (count - 1) % KEPT_COLLECTIONS * sizeof(uint64_t);

		if (count && last_ns >> 56 &&
		    last_ns == FIELD(copy + at + slot, pause_end_unix_ns) &&
		    FIELD(copy + at + gap_bytes, last_monotonic_ns) > UINT16_MAX &&
		    FIELD(copy + at + slot, pause_ns) - 1 < FIELD(copy + at, pause_total_ns))
			return at;
	}
	return SIZE_MAX;
}

/* They are zeros until the first collection. */
static uint64_t search(struct runtime_process *process, size_t gap_bytes)
{
	GElf_Shdr header;
	Elf *elf = process->binary->file->elf;
	size_t names;

	if (!binary_is_intact(process->binary) || elf_getshdrstrndx(elf, &names))
		return 0;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		if (!gelf_getshdr(section, &header) ||
		    strcmp(elf_strptr(elf, names, header.sh_name) ?: "", ".noptrbss") != 0)
			continue;
		size_t size_bytes = min_u64(header.sh_size, SEARCHED_BYTES);
		uint8_t *copy = mem_resize(NULL, size_bytes + 1, 1);
		uint64_t start = header.sh_addr + process->bias;
		size_t offset = runtime_read(process, start, copy, size_bytes)
					? go_find_statistics(copy, size_bytes, gap_bytes)
					: SIZE_MAX;

		free(copy);
		return offset == SIZE_MAX ? 0 : start + offset;
	}
	return 0;
}

static uint64_t unix_now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	return (uint64_t)now.tv_sec * NS_PER_S + (uint64_t)now.tv_nsec;
}

void go_read_pauses(struct runtime_process *process, struct go_collections *collections,
		    uint64_t since_ns, struct runtime_pauses *pauses)
{
	struct gc_statistics statistics;
	uint64_t now_ns = clock_now_ns();
	uint64_t to_unix_ns = unix_now_ns() - now_ns;

	if (!collections->statistics && now_ns - collections->searched_ns >= SEARCH_EVERY_NS) {
		collections->statistics = search(process, collections->gap_bytes);
		collections->searched_ns = now_ns;
	}
	if (!collections->statistics ||
	    !runtime_read(process, collections->statistics, &statistics, sizeof(statistics)))
		return;
	/* Go raises the count last, so a copy made at a collection's end can be at odds with it. */
	uint32_t end = statistics.count;

	if (statistics.pause_end_unix_ns[(end - 1) % KEPT_COLLECTIONS] != statistics.last_unix_ns)
		return;
	for (uint32_t left = min_u64(end - collections->count, KEPT_COLLECTIONS - 1); left;
	     left--) {
		size_t slot = (end - left) % KEPT_COLLECTIONS;
		uint64_t end_ns = min_u64(statistics.pause_end_unix_ns[slot] - to_unix_ns, now_ns);

		if (end_ns >= since_ns && statistics.pause_end_unix_ns[slot] > to_unix_ns)
			vec_push(pauses,
				 (struct runtime_pause){.end_ns = end_ns,
							.duration_ns = statistics.pause_ns[slot],
							.pid = process->pid});
	}
	collections->count = end;
}
