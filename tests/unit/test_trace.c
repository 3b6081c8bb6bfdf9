/*
 * Properties of the format and the model together. A made-up machine runs at random and keeps its
 * own books, which the model must match however the events reach it.
 */
#include <pthread.h>
#include <sched.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "model/store.h"
#include "trace/chunker.h"
#include "trace/chunker_pool.h"
#include "trace/outfile.h"
#include "trace/read_ahead.h"
#include "trace/reader.h"
#include "trace/submerge.h"
#include "unit.h"

enum { CPUS = 3, THREADS = 7, START_NS = 1000, STEPS = 6000, SEEDS = 12 };

static const struct trace_info info = {
	.start_ns = START_NS,
	.groups = EVENTS_THREADS | EVENTS_SCHED | EVENTS_SYSCALLS | EVENTS_IRQS,
	.architecture = ARCH_X86_64,
	.cpu_count = CPUS,
};

/* Tid 0 is the idle task. */
struct books {
	uint64_t ns[THREADS + 1][THREAD_STATES];
};

struct machine {
	uint64_t seed;
	uint64_t now_ns;
	uint64_t books_from_ns;
	uint32_t running[CPUS];
	enum state state[THREADS + 1];
	enum state resumes[THREADS + 1];
	struct books books;
	struct batch trace;
};

static uint64_t below(struct machine *machine, uint64_t limit)
{
	return next_random(&machine->seed) % limit;
}

static void say(struct machine *machine, unsigned cpu, struct event event)
{
	event.time_ns = machine->now_ns;
	event.cpu = cpu;
	batch_add(&machine->trace, &event);
}

static void pass_time(struct machine *machine)
{
	uint64_t before_ns = max_u64(machine->now_ns, machine->books_from_ns);

	machine->now_ns += 1 + below(machine, below(machine, 20) ? 3000 : 50 * NS_PER_MS);
	for (size_t tid = 1; tid <= THREADS && machine->now_ns > before_ns; tid++)
		machine->books.ns[tid][machine->state[tid]] += machine->now_ns - before_ns;
}

static void switch_to(struct machine *machine, unsigned cpu, uint32_t next)
{
	uint32_t prev = machine->running[cpu];
	bool sleeps = prev && machine->state[prev] == STATE_SYSCALL && below(machine, 2);

	say(machine, cpu,
	    (struct event){.kind = EVENT_SWITCH,
			   .aux = sleeps ? SCHED_SLEEPS : 0,
			   .a = prev | (uint64_t)next << 32});
	machine->resumes[prev] = machine->state[prev];
	machine->state[prev] = sleeps ? STATE_BLOCKED : STATE_RUNQUEUE;
	machine->state[next] = machine->resumes[next];
	machine->running[cpu] = next;
}

static void step(struct machine *machine)
{
	unsigned cpu = below(machine, CPUS);
	uint32_t tid = machine->running[cpu];
	uint32_t other = below(machine, THREADS + 1);
	enum state *state = &machine->state[tid];

	if (tid && *state == STATE_IRQ) {
		say(machine, cpu, (struct event){.kind = EVENT_IRQ_EXIT});
		*state = machine->resumes[tid];
	} else if (other && machine->state[other] == STATE_BLOCKED) {
		say(machine, cpu, (struct event){.kind = EVENT_WAKE, .a = other, .b = cpu});
		machine->state[other] = STATE_RUNQUEUE;
	} else if (other != tid && (!other || machine->state[other] == STATE_RUNQUEUE)) {
		switch_to(machine, cpu, other);
	} else if (tid && !below(machine, 5)) {
		say(machine, cpu, (struct event){.kind = EVENT_IRQ_ENTER, .a = IRQ_TIMER});
		machine->resumes[tid] = *state;
		*state = STATE_IRQ;
	} else if (tid) {
		say(machine, cpu,
		    (struct event){.kind = *state == STATE_USER ? EVENT_SYSCALL_ENTER
								: EVENT_SYSCALL_EXIT,
				   .aux = *state == STATE_USER ? below(machine, 300) : 0,
				   .a = below(machine, 4)});
		*state = *state == STATE_USER ? STATE_SYSCALL : STATE_USER;
	}
}

static struct machine run_machine(uint64_t seed, uint64_t books_from_ns)
{
	struct machine machine = {seed, START_NS, books_from_ns};

	for (uint32_t tid = 1; tid <= THREADS; tid++) {
		say(&machine, 0, (struct event){.kind = EVENT_CPU, .a = tid});
		say(&machine, 0, (struct event){.kind = EVENT_SWITCH, .a = tid});
		machine.state[tid] = STATE_RUNQUEUE;
	}
	for (int i = 0; i < STEPS; i++) {
		pass_time(&machine);
		step(&machine);
	}
	say(&machine, 0, (struct event){.kind = EVENT_TICK});
	return machine;
}

static struct bytes stored(const struct batch *trace)
{
	struct error err;
	struct store store;
	struct bytes content = {0};
	int fd = memfd_create("trace", 0);
	struct outfile *file = outfile_adopt(dup(fd), "trace", 0, &err);

	store_init(&store, &info, &file->sink);
	for (size_t at = 0; at < trace->events.count; at += 50)
		assert_int_equal(store_add(&store, trace->events.items + at,
					   min_u64(50, trace->events.count - at), &err),
				 0);
	assert_int_equal(store_finish(&store, &(struct strings){0}, &err), 0);
	assert_int_equal(outfile_finish(file, &err), 0);
	content.items = mem_alloc(file->size_bytes);
	content.count = pread(fd, content.items, file->size_bytes, 0);
	store_free(&store);
	outfile_close(file);
	close(fd);
	return content;
}

static struct source *open_bytes(const struct bytes *content)
{
	struct error err;
	int fd = memfd_create("trace", 0);

	file_write_all(fd, content->items, content->count);
	lseek(fd, 0, SEEK_SET);
	return reader_adopt(fd, "trace", &err);
}

struct audit {
	struct books books;
	VEC(uint64_t) ends_ns; /* of each thread's last span, by serial */
	uint64_t cpu_ns[CPUS];
	uint64_t end_ns;
	size_t warnings;
};

static void on_span(void *state, const struct span *span)
{
	struct audit *audit = state;

	assert_true(span->start_ns <= span->end_ns);
	if (!span->thread || span->state < STATE_RUNQUEUE)
		audit->cpu_ns[span->cpu] += span->end_ns - span->start_ns;
	if (!span->thread)
		return;
	uint64_t *end_ns = vec_slot(&audit->ends_ns, span->thread->serial);

	assert_true(span->start_ns >= *end_ns);
	*end_ns = span->end_ns;
	if (span->thread->tid <= THREADS)
		audit->books.ns[span->thread->tid][span->state] += span->end_ns - span->start_ns;
}

/* Closes the source. */
static struct audit audit_of(struct source *source, uint64_t from_ns)
{
	static const struct observer observer = {.on_span = on_span, .on_cpu_span = on_span};
	struct model *model = model_create(&source->info, from_ns, NULL);
	struct audit audit = {0};
	const struct event *events;
	struct error err;

	model_observe(model, &observer, &audit);
	if (from_ns > START_NS)
		assert_int_equal(source->seek(source, from_ns, &err), 0);
	for (ssize_t count; (count = source->read(source, &events, &err)) > 0;)
		model_feed(model, events, count);
	model_finish(model, from_ns);
	audit.end_ns = model_now_ns(model);
	audit.warnings = source->warnings.count;
	model_destroy(model);
	source->close(source);
	vec_free(&audit.ends_ns);
	return audit;
}

TEST(the_model_matches_the_machines_books_from_any_point_of_the_file)
{
	for (uint64_t seed = 0; seed < SEEDS; seed++) {
		uint64_t from_ns = START_NS + seed * 543 * NS_PER_MS;
		struct machine machine = run_machine(seed, from_ns);
		struct bytes content = stored(&machine.trace);
		struct audit audit = audit_of(open_bytes(&content), from_ns);

		assert_true(from_ns < machine.now_ns && !audit.warnings);
		assert_memory_equal(&audit.books, &machine.books, sizeof(audit.books));
		for (size_t cpu = 0; cpu < CPUS; cpu++)
			assert_int_equal(audit.cpu_ns[cpu], machine.now_ns - from_ns);
		vec_free(&content);
		batch_free(&machine.trace);
	}
}

/* Whatever is read is true: no state gets more time than it had. */
static void assert_nothing_invented(const struct audit *audit, const struct machine *machine)
{
	for (size_t tid = 1; tid <= THREADS; tid++)
		for (int state = 0; state < STATE_UNKNOWN; state++)
			assert_true(audit->books.ns[tid][state] <= machine->books.ns[tid][state]);
}

TEST(a_file_cut_anywhere_opens_with_a_warning_or_is_refused)
{
	struct machine machine = run_machine(1, START_NS);
	struct bytes content = stored(&machine.trace);
	uint64_t reached_ns = 0;

	for (size_t size = 0; size < content.count; size += 1 + below(&machine, 900)) {
		struct source *source = open_bytes(&(struct bytes){content.items, size});

		assert_true(source || !reached_ns);
		if (!source)
			continue;
		struct audit audit = audit_of(source, START_NS);

		assert_true(audit.warnings && audit.end_ns >= reached_ns);
		assert_nothing_invented(&audit, &machine);
		reached_ns = audit.end_ns;
	}
	assert_true(reached_ns > machine.now_ns - NS_PER_S);
	vec_free(&content);
	batch_free(&machine.trace);
}

TEST(a_flipped_bit_costs_at_most_the_stretch_to_the_next_keyframe)
{
	struct machine machine = run_machine(2, START_NS);
	struct bytes content = stored(&machine.trace);

	for (int i = 0; i < 100; i++) {
		size_t at = sizeof(struct file_header) + below(&machine, content.count - 300);
		uint8_t bit = 1 << below(&machine, 8);

		content.items[at] ^= bit;
		struct audit audit = audit_of(open_bytes(&content), START_NS);
		uint64_t known_ns = 0;

		content.items[at] ^= bit;
		assert_true(audit.warnings);
		assert_nothing_invented(&audit, &machine);
		for (int which = 0; which < STATE_UNKNOWN; which++)
			known_ns += audit.books.ns[1][which];
		assert_true(known_ns + 1500 * NS_PER_MS > machine.now_ns);
	}
	vec_free(&content);
	batch_free(&machine.trace);
}

/* Any kind with any fields, but with small numbers often enough to hit real threads. */
static struct batch nonsense(uint64_t seed, size_t count)
{
	struct machine machine = {seed, START_NS};
	uint32_t payload[40];

	while (machine.trace.events.count < count) {
		uint64_t mask = below(&machine, 8) ? 0x700000007 : UINT64_MAX;
		struct event event = {.kind = 1 + below(&machine, below(&machine, 2) ? 19 : 126),
				      .a = next_random(&machine.seed) & mask,
				      .b = next_random(&machine.seed) & mask,
				      .aux = below(&machine, 128)};

		for (size_t i = 0; i < ARRAY_COUNT(payload); i++)
			payload[i] = next_random(&machine.seed) & mask;
		if (event_has_payload(&event))
			event.payload = payload;
		machine.now_ns +=
			below(&machine, 2) * below(&machine, 1 << below(&machine, 19)) + 1;
		if (event.kind < EVENT_TICK || event.kind > EVENT_INFO)
			say(&machine, below(&machine, CPUS), event);
	}
	return machine.trace;
}

static void assert_same_event(const struct event *got, const struct event *put)
{
	assert_true(got->time_ns == put->time_ns && got->kind == put->kind && got->a == put->a &&
		    got->cpu == put->cpu && got->aux == put->aux);
	if (event_has_payload(put))
		assert_memory_equal(got->payload, put->payload, put->payload_bytes + 1);
	else
		assert_int_equal(got->b, put->b);
}

/* They come so fast that the writer takes to its threads after the first chunk. */
TEST(any_events_come_back_as_they_went_in)
{
	struct batch trace = nonsense(3, 5 * CHUNK_MAX_EVENTS / 2);

	for (size_t i = 0; i < CHUNK_MAX_EVENTS + 100; i++)
		trace.events.items[i].time_ns = START_NS + 1 + i;
	struct bytes content = stored(&trace);
	struct source *source = open_bytes(&content);
	const struct event *events;
	struct error err;
	size_t at = 0;

	for (ssize_t count; (count = source->read(source, &events, &err)) > 0;)
		for (const struct event *event = events; event < events + count; event++)
			if (event->time_ns > START_NS && event->kind != EVENT_TICK)
				assert_same_event(event, &trace.events.items[at++]);
	assert_int_equal(at, trace.events.count);
	source->close(source);
	vec_free(&content);
	batch_free(&trace);
}

static void cut_both(struct chunker_pool *pool, struct chunker *chunker, uint64_t time_ns,
		     const struct batch *keyframe, struct bytes *got, struct bytes *wanted)
{
	chunker_flush(chunker, time_ns, wanted);
	if (keyframe) {
		chunker_keyframe(chunker, keyframe, wanted);
		chunker_pool_keyframe(pool, time_ns, keyframe, got);
		return;
	}
	chunker_pool_flush(pool, time_ns, got);
	assert_int_equal(got->count, wanted->count);
	assert_true(!memcmp(got->items, wanted->items, wanted->count));
}

/* It also runs under ThreadSanitizer. */
TEST(a_pool_makes_the_chunks_that_one_chunker_does)
{
	struct batch trace = nonsense(8, STEPS);

	for (uint64_t threads = 1; threads <= 3; threads += 2) {
		struct chunker_pool *pool = chunker_pool_create(threads, START_NS);
		struct chunker *chunker = chunker_create();
		struct bytes got = {0}, wanted = {0};
		uint64_t seed = threads, now_ns = START_NS;

		chunker_begin(chunker, START_NS);
		for (int step = 0; step < 60; step++) {
			size_t count = next_random(&seed) % 300;
			struct event *events =
				trace.events.items + next_random(&seed) % (STEPS - count);
			struct event tiny = {.kind = EVENT_IRQ_EXIT};
			struct batch keyframe = {.events = {.items = &tiny, .count = 1}};

			for (size_t i = 0; i < count; i++)
				events[i].time_ns = ++now_ns;
			tiny.time_ns = now_ns;
			chunker_pool_add(pool, events, count, &got);
			chunker_add(chunker, events, count, &wanted);
			if (count % 2 || step == 59)
				cut_both(pool, chunker, now_ns, step % 20 == 19 ? NULL : &keyframe,
					 &got, &wanted);
		}
		chunker_pool_destroy(pool);
		chunker_destroy(chunker);
		vec_free(&got);
		vec_free(&wanted);
	}
	batch_free(&trace);
}

/* A source that is all made up from a seed: the sizes of its batches, its warnings, a failure. */
struct fickle {
	struct source source;
	const struct batch *trace;
	uint64_t seed;
	size_t at;
	struct batch given; /* gone with the next read, as a decoder's payloads are */
};

static ssize_t read_fickle(struct source *source, const struct event **events, struct error *err)
{
	struct fickle *self = (struct fickle *)source;
	uint64_t seed = self->seed + self->at;
	size_t count = min_u64(1 + next_random(&seed) % 700, self->trace->events.count - self->at);

	if (!count)
		return self->seed % 2 ? error_set(err, "failed at %zu", self->at) : 0;
	if (next_random(&seed) % 16 == 0) {
		strings_free(&source->warnings);
		strings_add(&source->warnings, "damaged at %zu", self->at);
	}
	batch_clear(&self->given);
	for (size_t i = 0; i < count; i++)
		batch_add(&self->given, &self->trace->events.items[self->at++]);
	if (next_random(&seed) % 8 == 0)
		batch_add(&self->given, &(struct event){.kind = EVENT_TICK});
	*events = self->given.events.items;
	return (ssize_t)self->given.events.count;
}

static int seek_fickle(struct source *source, uint64_t time_ns, struct error *err)
{
	struct fickle *self = (struct fickle *)source;

	self->at = events_until(self->trace->events.items, self->trace->events.count, time_ns);
	strings_free(&source->warnings);
	return 0;
}

static void close_fickle(struct source *source)
{
	batch_free(&((struct fickle *)source)->given);
	strings_free(&source->warnings);
}

/* Returns whether they have more. */
static bool assert_same_read(struct source *ahead, struct source *serial)
{
	const struct event *got, *wanted;
	struct error got_err, wanted_err;
	ssize_t count = serial->read(serial, &wanted, &wanted_err);

	assert_int_equal(ahead->read(ahead, &got, &got_err), count);
	for (ssize_t i = 0; i < count; i++)
		assert_same_event(&got[i], &wanted[i]);
	if (count < 0)
		assert_string_equal(got_err.message, wanted_err.message);
	assert_int_equal(ahead->warnings.count, serial->warnings.count);
	if (serial->warnings.count)
		assert_string_equal(*ahead->warnings.items, *serial->warnings.items);
	return count > 0;
}

/* It also runs under ThreadSanitizer. */
TEST(reading_ahead_gives_what_a_serial_read_does)
{
	struct batch trace = nonsense(7, 10 * STEPS);
	uint64_t last_ns = vec_last(&trace.events)->time_ns;

	for (uint64_t seed = 0; seed < SEEDS; seed++) {
		struct fickle serial = {
			.source = {.read = read_fickle, .seek = seek_fickle, .close = close_fickle},
			.trace = &trace,
			.seed = seed};
		struct fickle inner = serial;
		struct source *ahead = read_ahead(&inner.source, 0);
		uint64_t dice = seed;

		/* The first pass reaches the end. The others stop wherever the thread has got to.
		 */
		for (size_t limit = SIZE_MAX, pass = 0; pass < 3; pass++) {
			while (limit-- && assert_same_read(ahead, &serial.source)) {
			}
			uint64_t time_ns = next_random(&dice) % last_ns;

			limit = next_random(&dice) % 40;
			assert_int_equal(ahead->seek(ahead, time_ns, NULL), 0);
			seek_fickle(&serial.source, time_ns, NULL);
		}
		for (int i = 0; i < 3; i++)
			assert_same_read(ahead, &serial.source);
		ahead->close(ahead);
		close_fickle(&serial.source);
	}
	batch_free(&trace);
}

TEST(spans_never_overlap_whatever_the_events)
{
	for (uint64_t seed = 0; seed < SEEDS; seed++) {
		struct batch trace = nonsense(seed, STEPS);
		struct bytes content = stored(&trace);
		struct audit audit = audit_of(open_bytes(&content), START_NS);

		assert_int_equal(audit.end_ns, vec_last(&trace.events)->time_ns);
		vec_free(&content);
		batch_free(&trace);
	}
}

TEST(merging_the_cpus_restores_the_order)
{
	struct batch trace = nonsense(4, STEPS);
	struct merge *merge = merge_create();
	struct event merged[37];
	size_t at = 0;

	for (unsigned cpu = 0; cpu < CPUS; cpu++) {
		struct lane *lane = merge_add_lane(merge, UINT64_MAX);
		struct batch batch = {0};

		vec_for_each(event, &trace.events) {
			if (event->cpu == cpu)
				batch_add(&batch, event);
			if (event->time_ns % 97 == 0 || event == vec_last(&trace.events))
				lane_push(lane, &batch);
		}
	}
	for (size_t count; (count = merge_read(merge, UINT64_MAX, merged, ARRAY_COUNT(merged)));)
		for (size_t i = 0; i < count; i++)
			assert_same_event(&merged[i], &trace.events.items[at++]);
	assert_int_equal(at, trace.events.count);
	merge_destroy(merge);
	batch_free(&trace);
}

TEST(submerges_keep_the_order_however_little_they_may_pour)
{
	struct batch trace = nonsense(5, 4 * STEPS);
	struct merge *merge = merge_create();
	struct submerge submerges[] = {submerge_create(merge), submerge_create(merge)};
	struct event merged[37];
	size_t at = 0;

	for (unsigned cpu = 0; cpu < CPUS; cpu++) {
		struct batch batch = {0};

		vec_for_each(event, &trace.events)
			if (event->cpu == cpu)
				batch_add(&batch, event);
		lane_push(merge_add_lane(submerges[cpu % 2].merge, UINT64_MAX), &batch);
	}
	assert_false(submerge_flush(&submerges[0], 1));
	for (uint64_t until_ns = 0; until_ns != UINT64_MAX;) {
		submerge_flush(&submerges[0], 1);
		submerge_flush(&submerges[1], 1);
		until_ns = merge_complete_ns(merge);
		for (size_t count; (count = merge_read(merge, until_ns, merged, 37));)
			for (size_t i = 0; i < count; i++)
				assert_same_event(&merged[i], &trace.events.items[at++]);
	}
	assert_int_equal(at, trace.events.count);
	submerge_free(&submerges[0]);
	submerge_free(&submerges[1]);
	merge_destroy(merge);
	batch_free(&trace);
}

struct filler {
	const struct batch *trace;
	unsigned cpu;
	struct submerge submerge;
	struct lane *lane;
	pthread_t thread;
};

static void *fill_lane(void *argument)
{
	struct filler *filler = argument;

	vec_for_each(event, &filler->trace->events) {
		struct batch batch = {0};

		if (event->cpu != filler->cpu)
			continue;
		batch_add(&batch, event);
		lane_push(filler->lane, &batch);
		batch_free(&batch);
		lane_promise(filler->lane, event->time_ns - 1);
		submerge_flush(&filler->submerge, 4096);
	}
	lane_promise(filler->lane, UINT64_MAX);
	submerge_flush(&filler->submerge, SIZE_MAX);
	return NULL;
}

/* As on a machine with many CPUs. It also runs under ThreadSanitizer. */
TEST(threads_can_fill_submerges_while_another_reads)
{
	struct batch trace = nonsense(6, STEPS);
	struct merge *merge = merge_create();
	struct filler fillers[CPUS];
	struct event merged[37];
	size_t at = 0;

	for (unsigned cpu = 0; cpu < CPUS; cpu++) {
		fillers[cpu] = (struct filler){
			.trace = &trace, .cpu = cpu, .submerge = submerge_create(merge)};
		fillers[cpu].lane = merge_add_lane(fillers[cpu].submerge.merge, 0);
	}
	for (struct filler *filler = fillers; filler < fillers + CPUS; filler++)
		assert_int_equal(pthread_create(&filler->thread, NULL, fill_lane, filler), 0);
	for (uint64_t until_ns = 0; until_ns != UINT64_MAX; sched_yield()) {
		until_ns = merge_complete_ns(merge);
		for (size_t count; (count = merge_read(merge, until_ns, merged, 37));)
			for (size_t i = 0; i < count; i++)
				assert_same_event(&merged[i], &trace.events.items[at++]);
	}
	assert_int_equal(at, trace.events.count);
	for (struct filler *filler = fillers; filler < fillers + CPUS; filler++) {
		pthread_join(filler->thread, NULL);
		submerge_free(&filler->submerge);
	}
	merge_destroy(merge);
	batch_free(&trace);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_model_matches_the_machines_books_from_any_point_of_the_file),
		cmocka_unit_test(a_file_cut_anywhere_opens_with_a_warning_or_is_refused),
		cmocka_unit_test(a_flipped_bit_costs_at_most_the_stretch_to_the_next_keyframe),
		cmocka_unit_test(any_events_come_back_as_they_went_in),
		cmocka_unit_test(a_pool_makes_the_chunks_that_one_chunker_does),
		cmocka_unit_test(reading_ahead_gives_what_a_serial_read_does),
		cmocka_unit_test(spans_never_overlap_whatever_the_events),
		cmocka_unit_test(merging_the_cpus_restores_the_order),
		cmocka_unit_test(submerges_keep_the_order_however_little_they_may_pour),
		cmocka_unit_test(threads_can_fill_submerges_while_another_reads),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
