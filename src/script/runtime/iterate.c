/* Runs an iter probe. Its program writes a byte for each object, so reading sets the pace. */
#include <bpf/bpf.h>
#include <errno.h>
#include <poll.h>
#include <unistd.h>

#include "script/runtime/runtime.h"

/* So few that what they print fits in the ring. */
enum { OBJECTS_AT_ONCE = 16 };

/* Returns 0 or an errno. */
static int read_objects(struct runtime *runtime, int fd)
{
	struct pollfd end = {.fd = runtime->options.session->end_fd, .events = POLLIN};
	char marks[OBJECTS_AT_ONCE];

	for (ssize_t count; (count = read(fd, marks, sizeof(marks)));) {
		if (count < 0 && errno != EAGAIN && errno != EINTR)
			return errno;
		events_perform_all(runtime);
		/* As in bpftrace, exit() lets the pass finish. */
		if (ferror(runtime->options.out) ||
		    (!runtime->state->has_exited && poll(&end, 1, 0) > 0))
			break;
	}
	return 0;
}

int iterator_run(struct runtime *runtime, const struct program *program, struct error *err)
{
	int link_fd = bpf_link_create(program->fd, 0, BPF_TRACE_ITER, NULL);
	int fd = link_fd < 0 ? link_fd : bpf_iter_create(link_fd);
	int code = fd < 0 ? -fd : read_objects(runtime, fd);

	if (fd >= 0)
		close(fd);
	if (link_fd >= 0)
		close(link_fd);
	runtime_flush(runtime);
	return code ? error_system(err, code, "cannot run %s", program->points.items[0]->name) : 0;
}
