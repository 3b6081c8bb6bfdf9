/* skew IN OUT OFFSET_NS DRIFT_PPM WALL_NS: copies a trace as a host with other clocks would have
 * it. */
#include <stdio.h>

#include "model/store.h"
#include "trace/outfile.h"
#include "trace/reader.h"

static struct error err;

static void check(bool has_worked)
{
	if (has_worked)
		return;
	fprintf(stderr, "%s\n", err.message);
	exit(1);
}

static uint64_t skewed(uint64_t time_ns, uint64_t start_ns, char **argv)
{
	return time_ns + strtoll(argv[3], NULL, 10) +
	       (int64_t)((double)(int64_t)(time_ns - start_ns) * strtod(argv[4], NULL) / 1e6);
}

int main(int argc, char **argv)
{
	struct source *source = argc == 6 ? reader_open(argv[1], &err) : NULL;
	struct outfile *file = source ? outfile_create(argv[2], 0, &err) : NULL;
	const struct event *events;
	struct store store;

	check(file);
	struct trace_info info = source->info;

	info.start_ns = skewed(info.start_ns, info.start_ns, argv);
	info.wall_start_ns += strtoll(argv[5], NULL, 10);
	store_init(&store, &info, &file->sink);
	for (ssize_t count; (count = source->read(source, &events, &err));) {
		check(count > 0);
		for (ssize_t i = 0; i < count; i++) {
			struct event event = events[i];

			event.time_ns = skewed(event.time_ns, source->info.start_ns, argv);
			if (event.kind == EVENT_ROLL_CALL)
				event.a = skewed(event.a, source->info.start_ns, argv);
			check(store_add(&store, &event, 1, &err) == 0);
		}
	}
	check(store_finish(&store, &source->warnings, &err) == 0 &&
	      outfile_finish(file, &err) == 0 && outfile_commit(file, ".old", &err) == 0);
	store_free(&store);
	outfile_close(file);
	source->close(source);
	return 0;
}
