/* Makes marks of the lines that a script has printed in traced processes. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "base/units.h"
#include "record/collectors/collector.h"

/* The merge waits this long for a line. One that takes longer cannot be placed. */
#define PATIENCE_NS (500 * NS_PER_MS)

enum { LINES_PER_READ = 64, READS_PER_POLL = 1024 };

struct script_marks {
	struct lane *lane;
	struct map traced;	      /* by pid */
	VEC(struct script_line) held; /* read, but an earlier one may yet come */
	uint64_t promised_ns;
	uint64_t late;
};

static int configure(struct live *live, void *state, struct error *err)
{
	if (live->settings->script.pid)
		((struct script_marks *)state)->lane = merge_add_lane(live->merge, 0);
	return 0;
}

static int begin(struct live *live, void *state, struct error *err)
{
	if (!live->settings->script.pid)
		live_retire(live, state);
	return 0;
}

/* Each line is one write, and so arrives whole. Returns whether there may be more. */
static bool read_lines(struct live *live, struct script_marks *marks)
{
	struct script_line lines[LINES_PER_READ];
	ssize_t size_bytes = read(live->settings->script.fd, lines, sizeof(lines));

	for (ssize_t i = 0; i < size_bytes / (ssize_t)sizeof(*lines); i++) {
		if (lines[i].time_ns < live->session.start_ns)
			continue;
		if (lines[i].time_ns > marks->promised_ns)
			vec_push(&marks->held, lines[i]);
		else
			marks->late++;
	}
	return size_bytes > 0 || (size_bytes < 0 && errno == EINTR);
}

static int compare_times(const void *left, const void *right)
{
	return ORDER(((const struct script_line *)left)->time_ns,
		     ((const struct script_line *)right)->time_ns);
}

/* Until it has passed here, a mark has its process in a, which no other instant uses. */
static void add_mark(struct batch *batch, const struct script_line *line)
{
	struct {
		struct mark_record record;
		char name[SCRIPT_LINE_BYTES];
	} mark = {.record.type = MARK_INSTANT};

	memcpy(mark.name, line->text, line->length);
	batch_add(batch, &(struct event){.time_ns = line->time_ns,
					 .kind = EVENT_MARK,
					 .cpu = line->cpu,
					 .a = line->pid,
					 .payload = &mark,
					 .payload_bytes = sizeof(mark.record) + line->length});
}

static void push_until(struct script_marks *marks, uint64_t time_ns)
{
	struct batch batch = {0};
	size_t kept = 0;

	vec_sort(&marks->held, compare_times);
	vec_for_each(line, &marks->held) {
		if (line->time_ns > time_ns)
			marks->held.items[kept++] = *line;
		else if (line->pid)
			add_mark(&batch, line);
	}
	marks->held.count = kept;
	marks->promised_ns = time_ns;
	lane_push(marks->lane, &batch);
	lane_promise(marks->lane, time_ns);
}

static void poll(struct live *live, void *state)
{
	struct script_marks *marks = state;
	uint64_t now_ns = clock_now_ns();

	if (!marks->lane || marks->promised_ns == UINT64_MAX)
		return;
	for (int i = 0; i < READS_PER_POLL && read_lines(live, marks); i++)
		continue;
	push_until(marks, now_ns - PATIENCE_NS);
}

static void end(struct live *live, void *state)
{
	struct script_marks *marks = state;

	if (!marks->lane)
		return;
	kill(live->settings->script.pid, SIGTERM);
	fcntl(live->settings->script.fd, F_SETFL, 0);
	while (read_lines(live, marks))
		continue;
	push_until(marks, UINT64_MAX);
	if (marks->late)
		strings_add(&live->warnings,
			    "%s of the script's lines came too late to become marks: print less",
			    format_count(marks->late).text);
}

static void on_event(struct live *live, void *state, const struct event *event)
{
	struct script_marks *marks = state;
	struct event passed = *event;

	if (event->kind == EVENT_THREAD) {
		map_put(&marks->traced, ((const struct thread_record *)event->payload)->pid, marks);
	} else if (event->a && ((const struct mark_record *)event->payload)->type == MARK_INSTANT) {
		if (!map_get(&marks->traced, event->a))
			return;
		passed.a = 0;
	}
	live_pass(live, &passed);
}

static void release(void *state)
{
	struct script_marks *marks = state;

	map_free(&marks->traced, NULL);
	vec_free(&marks->held);
}

const struct collector script_marks_collector = {
	.groups = EVENTS_THREADS,
	.state_bytes = sizeof(struct script_marks),
	.configure = configure,
	.begin = begin,
	.poll = poll,
	.end = end,
	.kinds = {EVENT_THREAD, EVENT_MARK},
	.on_event = on_event,
	.release = release,
};
