#include "cli/reading_progress.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "base/units.h"
#include "cli/message.h"
#include "trace/reader.h"

#define FIRST_AFTER_NS (300 * NS_PER_MS)
#define EVERY_NS (100 * NS_PER_MS)

struct watched_reader {
	struct source source;
	struct source *reader;
	int fd; /* the reader's, whose offset tells how far it has come */
	char *name;
	uint64_t size_bytes;
	uint64_t due_ns;
	unsigned pass;
	bool has_read; /* in this pass */
};

static bool is_stopped;

void reading_progress_stop(void)
{
	is_stopped = true;
	message_clear_status();
}

static void show(const struct watched_reader *watched)
{
	uint64_t offset = min_u64((uint64_t)lseek(watched->fd, 0, SEEK_CUR), watched->size_bytes);
	char pass[32] = "";

	if (watched->pass > 1)
		snprintf(pass, sizeof(pass), ", pass %u", watched->pass);
	message_status("reading %.40s%s: %.0f%% of %s", watched->name, pass,
		       100 * ratio(offset, watched->size_bytes),
		       format_size(watched->size_bytes).text);
}

static ssize_t read_events(struct source *source, const struct event **events, struct error *err)
{
	struct watched_reader *watched = (struct watched_reader *)source;
	ssize_t count = watched->reader->read(watched->reader, events, err);
	uint64_t now_ns = clock_now_ns();

	source->warnings = watched->reader->warnings;
	watched->has_read = true;
	if (now_ns >= watched->due_ns && !is_stopped) {
		watched->due_ns = now_ns + EVERY_NS;
		show(watched);
	}
	return count;
}

static int seek(struct source *source, uint64_t time_ns, struct error *err)
{
	struct watched_reader *watched = (struct watched_reader *)source;
	int status = watched->reader->seek(watched->reader, time_ns, err);

	source->warnings = watched->reader->warnings;
	watched->pass += watched->has_read;
	watched->has_read = false;
	return status;
}

static void close_reader(struct source *source)
{
	struct watched_reader *watched = (struct watched_reader *)source;

	watched->reader->close(watched->reader);
	free(watched->name);
	free(watched);
}

struct source *reading_progress_adopt(int fd, const char *name, struct error *err)
{
	struct source *reader = reader_adopt(fd, name, err);
	struct stat status;

	if (!reader || !reader->seek || !isatty(STDERR_FILENO) || fstat(fd, &status) != 0)
		return reader;
	struct watched_reader *watched = mem_alloc(sizeof(*watched));

	*watched = (struct watched_reader){.source = {.info = reader->info,
						      .warnings = reader->warnings,
						      .read = read_events,
						      .seek = seek,
						      .close = close_reader},
					   .reader = reader,
					   .fd = fd,
					   .name = text_escape(basename(name)),
					   .size_bytes = status.st_size,
					   .due_ns = clock_now_ns() + FIRST_AFTER_NS,
					   .pass = 1};
	return &watched->source;
}

struct source *reading_progress_open(const char *path, struct error *err)
{
	int fd = strcmp(path, "-") == 0 ? -1 : open(path, O_RDONLY | O_CLOEXEC);

	return fd >= 0 ? reading_progress_adopt(fd, path, err) : reader_open(path, err);
}
