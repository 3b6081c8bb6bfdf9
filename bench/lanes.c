/*
 * What an event costs in user space on a large machine. "lanes TRACE CPUS" plays copies of a real
 * trace side by side, each with CPUs, threads and sockets of its own, through the recorder's
 * merges, model and writer. It prints the nanoseconds that an event takes in a draining thread, in
 * the reading thread, in the main one and in the writing ones.
 */
#include <err.h>
#include <stdio.h>
#include <time.h>

#include "base/units.h"
#include "hosts/hosts.h"
#include "model/store.h"
#include "trace/read_ahead.h"
#include "trace/reader.h"
#include "trace/submerge.h"

/* The rings are drained every 5 ms. The copies are out of step by up to 20 ms. */
enum { ROUND_NS = 5000000, SHIFT_NS = 20000000, EVENTS = 20000000, READ_EVENTS = 1024 };
/* As the drain divides a large machine among its threads. */
enum { CPUS_PER_SUBMERGE = 16 };

struct copy {
	struct host host;
	uint64_t shift_ns;
	size_t played;
};

struct large_machine {
	struct source source;
	struct batch trace;
	VEC(struct copy) copies;
	VEC(struct lane *) lanes;
	VEC(struct submerge) submerges;
	struct merge *merge;
	uint64_t until_ns;
	uint64_t total;
	/* CPU time of the thread that reads it. */
	uint64_t draining_ns;
	uint64_t playing_ns;
	uint64_t all_ns;
	struct event events[READ_EVENTS];
};

static uint64_t thread_ns(void)
{
	return clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
}

static int discard(struct chunk_sink *sink, const struct chunk_header *header, const void *body,
		   struct error *err)
{
	return 0;
}

static void renumber_socket(const struct host *host, struct event *event)
{
	static const bool names_socket[EVENT_KINDS] = {
		[EVENT_READABLE] = true,    [EVENT_TRANSFER] = true,	  [EVENT_SOCKET_RTT] = true,
		[EVENT_SOCKET_GONE] = true, [EVENT_SOCKET_SENT] = true,	  [EVENT_MESSAGE] = true,
		[EVENT_SOCKET] = true,	    [EVENT_SOCKET_UNREAD] = true, [EVENT_ACCEPT] = true,
		[EVENT_SOCKET_PEER] = true, [EVENT_SOCKET_USER] = true,	  [EVENT_RETRANSMIT] = true,
	};
	uint64_t key = host->number * 0x9e3779b97f4a7c16;

	if (names_socket[event->kind])
		event->a ^= key;
	else if (event->kind == EVENT_SYSCALL_ENTER && event->a >> 32 >= FD_FIRST_SOCKET)
		event->b ^= key;
}

/* Returns whether the trace has more. */
static bool play_round(struct large_machine *self, struct copy *copy, struct batch *by_cpu)
{
	struct bytes room = {0};

	for (; copy->played < self->trace.events.count; copy->played++) {
		struct event event = self->trace.events.items[copy->played];

		event.time_ns += copy->shift_ns;
		if (event.time_ns > self->until_ns)
			break;
		host_renumber(&copy->host, &event, &room);
		renumber_socket(&copy->host, &event);
		batch_add(&by_cpu[event.cpu], &event);
	}
	vec_free(&room);
	return copy->played < self->trace.events.count;
}

static bool drain_round(struct large_machine *self)
{
	struct batch *by_cpu = mem_array(self->lanes.count, sizeof(*by_cpu));
	uint64_t start_ns = thread_ns();
	bool has_more = true;

	self->until_ns += ROUND_NS;
	vec_for_each(copy, &self->copies)
		has_more &= play_round(self, copy, by_cpu);
	for (size_t cpu = 0; cpu < self->lanes.count; cpu++) {
		lane_push(self->lanes.items[cpu], &by_cpu[cpu]);
		lane_promise(self->lanes.items[cpu], self->until_ns);
	}
	free(by_cpu);
	uint64_t played_ns = thread_ns();

	vec_for_each(submerge, &self->submerges)
		submerge_flush(submerge, SIZE_MAX);
	self->playing_ns += played_ns - start_ns;
	self->draining_ns += thread_ns() - played_ns;
	return has_more;
}

static ssize_t read_merged(struct source *source, const struct event **events, struct error *err)
{
	struct large_machine *self = (struct large_machine *)source;
	size_t count;

	while (!(count = merge_read(self->merge, self->until_ns, self->events, READ_EVENTS))) {
		self->all_ns = thread_ns();
		if (self->total >= EVENTS || !drain_round(self))
			return 0;
	}
	self->total += count;
	*events = self->events;
	return (ssize_t)count;
}

static void load(struct large_machine *self, const char *path)
{
	struct error err;
	struct source *source = reader_open(path, &err);
	const struct event *events;
	ssize_t count = source ? 0 : -1;

	while (source && (count = source->read(source, &events, &err)) > 0)
		batch_add_all(&self->trace, events, count);
	if (count < 0)
		errx(1, "%s", err.message);
	self->source = (struct source){.info = source->info, .read = read_merged};
	source->close(source);
}

static void multiply(struct large_machine *self, unsigned cpus)
{
	unsigned own_cpus = self->source.info.cpu_count;

	self->merge = merge_create();
	self->until_ns = self->source.info.start_ns;
	for (unsigned number = 0; number < max_u64(cpus / own_cpus, 1); number++)
		vec_push(&self->copies,
			 (struct copy){.host = {.number = number, .first_cpu = number * own_cpus},
				       .shift_ns = random() % SHIFT_NS});
	self->source.info.cpu_count = self->copies.count * own_cpus;
	for (unsigned cpu = 0; cpu < self->source.info.cpu_count; cpu++) {
		if (cpu % CPUS_PER_SUBMERGE == 0)
			vec_push(&self->submerges, submerge_create(self->merge));
		vec_push(&self->lanes, merge_add_lane(vec_last(&self->submerges)->merge, 0));
	}
}

static void record(struct source *source)
{
	struct chunk_sink sink = {.put = discard};
	const struct event *events;
	struct error err;
	struct store store;

	store_init(&store, &source->info, &sink);
	for (ssize_t count; (count = source->read(source, &events, &err)) > 0;)
		if (store_add(&store, events, count, &err) < 0)
			errx(1, "%s", err.message);
	if (model_counts(store.model)->unpaired > model_counts(store.model)->events / 1000)
		errx(1, "the model cannot follow the copies");
	store_free(&store);
	source->close(source);
}

int main(int argc, char **argv)
{
	static struct large_machine machine;
	unsigned long cpus = argc == 3 ? strtoul(argv[2], NULL, 10) : 0;

	if (!cpus || cpus > 256)
		errx(2, "usage: lanes TRACE CPUS, with at most 256 CPUs");
	load(&machine, argv[1]);
	multiply(&machine, cpus);
	uint64_t main_ns = -thread_ns();
	uint64_t process_ns = -clock_read_ns(CLOCK_PROCESS_CPUTIME_ID);

	record(read_ahead(&machine.source, 0));
	main_ns += thread_ns();
	process_ns += clock_read_ns(CLOCK_PROCESS_CPUTIME_ID);
	printf("%f %f %f %f\n", ratio(machine.draining_ns, machine.total),
	       ratio(machine.all_ns - machine.playing_ns - machine.draining_ns, machine.total),
	       ratio(main_ns, machine.total),
	       ratio(process_ns - main_ns - machine.all_ns, machine.total));
	return 0;
}
