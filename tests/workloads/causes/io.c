/* Files, disks and memory. */
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "causes.h"

enum { PAGE_BYTES = 4096 };

static void play_tiny_writes(void)
{
	static char text[8192];
	int fd = (int)must(open("out", O_WRONLY | O_CREAT, 0600));

	while (is_working()) {
		size_t size_bytes = is_sick ? 8 : sizeof(text);

		for (size_t done = 0; done < sizeof(text); done += size_bytes)
			must(write(fd, text, size_bytes));
		lseek(fd, 0, SEEK_SET);
		nap(200 * US);
	}
}

/* The argument is a file on a disk. */
static void play_commits(void)
{
	static char page[PAGE_BYTES];
	int fd = (int)must(open(scene_argument, O_WRONLY | O_CREAT, 0600));

	while (is_playing()) {
		must(pwrite(fd, page, sizeof(page), 0));
		if (is_sick)
			must(fsync(fd));
		nap(MS);
	}
}

static void play_fresh_pages(void)
{
	enum { SIZE_BYTES = 1 << 20 };
	volatile char *buffer =
		mmap(NULL, SIZE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	while (is_working()) {
		for (size_t at = 0; at < SIZE_BYTES; at += PAGE_BYTES)
			buffer[at] = 1;
		if (is_sick)
			must(madvise((void *)buffer, SIZE_BYTES, MADV_DONTNEED));
		else
			nap(MS);
	}
}

/* The argument is a file with holes, whose pages cost no disk. Its cgroup may be too small for it.
 */
static void play_working_set(void)
{
	enum { SIZE_BYTES = 16 << 20, STEP_BYTES = 64 << 10 };
	int fd = (int)must(open(scene_argument, O_RDWR | O_CREAT, 0600));

	must(ftruncate(fd, SIZE_BYTES));
	volatile char *data = mmap(NULL, SIZE_BYTES, PROT_READ, MAP_SHARED, fd, 0);

	for (size_t at = 0; is_playing(); at = (at + STEP_BYTES) % SIZE_BYTES) {
		(void)data[is_sick ? at : 0];
		if (!is_sick)
			nap(MS);
	}
}

const struct scene io_scenes[] = {
	{"tiny_writes", play_tiny_writes},
	{"commits", play_commits},
	{"fresh_pages", play_fresh_pages},
	{"working_set", play_working_set},
	{0},
};
