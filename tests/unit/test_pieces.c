/* However many CPUs read a file in pieces, report says what it says with one. */
#include <fcntl.h>
#include <sched.h>
#include <unistd.h>

#include "analysis/run.h"
#include "model/store.h"
#include "output/formats.h"
#include "play.h"
#include "trace/outfile.h"
#include "trace/reader.h"
#include "unit.h"

enum { END_US = 12000000, BUSY_THREAD = 1 };

static char path[] = "/tmp/hookline-pieces-XXXXXX";
static int cpu_count = 1;
static _Atomic int merges;

/* Takes the place of the C library's. */
int sched_getaffinity(pid_t pid, size_t size_bytes, cpu_set_t *set)
{
	CPU_ZERO_S(size_bytes, set);
	for (int cpu = 0; cpu < cpu_count; cpu++)
		CPU_SET_S(cpu, size_bytes, set);
	return 0;
}

struct sleeper {
	enum { UNBORN, RUNNING, ASLEEP, QUEUED } state;
	uint64_t due_us;
};

/* Sleeps end with a wakeup, with one that came too early, or with one that the kernel withheld. */
static void move_on(struct batch *play, uint64_t now_us, uint32_t tid, struct sleeper *sleeper,
		    uint64_t *seed)
{
	uint64_t choice = next_random(seed) % 4;
	uint64_t longest_us = 100000;

	if (sleeper->state == UNBORN) {
		play_name(play, now_us, tid, tid < 5 ? BUSY_THREAD : tid, THREAD_BORN);
		play_wake(play, now_us, tid, BUSY_THREAD);
		sleeper->state = QUEUED;
	} else if (sleeper->state == RUNNING && choice == 0) {
		play_leave(play, now_us, tid, SCHED_SLEEPS | SCHED_DEAD);
		sleeper->state = UNBORN;
	} else if (sleeper->state == RUNNING && choice == 1) {
		play_enter(play, now_us, tid, FUTEX, 0);
		play_wake(play, now_us, tid, BUSY_THREAD);
		play_leave(play, now_us, tid, SCHED_SLEEPS);
		sleeper->state = QUEUED;
	} else if (sleeper->state == RUNNING) {
		play_block(play, now_us, tid, choice == 2 ? NANOSLEEP : EPOLL_WAIT);
		sleeper->state = ASLEEP;
		longest_us = 1000 << tid * 2 % 13;
	} else if (sleeper->state == ASLEEP && choice) {
		play_wake(play, now_us, tid, choice == 1 ? BUSY_THREAD : 0);
		sleeper->state = QUEUED;
	} else {
		play_resume(play, now_us, tid);
		sleeper->state = RUNNING;
	}
	sleeper->due_us = now_us + next_random(seed) % longest_us;
}

static int write_trace(void **state)
{
	struct error err;
	struct outfile *file = outfile_adopt(mkstemp(path), path, 0, &err);
	struct sleeper sleepers[PLAY_CPUS] = {0};
	struct batch play = {0};
	struct store store;
	uint64_t seed = 17;

	store_init(&store, &play_info, &file->sink);
	play_thread(&play, BUSY_THREAD, BUSY_THREAD);
	for (uint64_t now_us = 1; now_us < END_US; now_us += 2 + next_random(&seed) % 60) {
		for (uint32_t tid = BUSY_THREAD + 1; tid < PLAY_CPUS; tid++)
			if (sleepers[tid].due_us <= now_us)
				move_on(&play, now_us, tid, &sleepers[tid], &seed);
		play_enter(&play, now_us, BUSY_THREAD, WRITE, 0);
		/* Results that do not pack make a large file of few events. */
		play_exit(&play, now_us + 1, BUSY_THREAD, (int64_t)(next_random(&seed) >> 1));
		assert_int_equal(store_add(&store, play.events.items, play.events.count, &err), 0);
		batch_clear(&play);
	}
	assert_int_equal(store_finish(&store, &(struct strings){0}, &err), 0);
	assert_int_equal(outfile_finish(file, &err), 0);
	store_free(&store);
	outfile_close(file);
	batch_free(&play);
	return 0;
}

static int remove_trace(void **state)
{
	return unlink(path);
}

static void count_merge(void *state, void *earlier, const struct seam *seam)
{
	merges++;
	analysis_find("report")->merge(state, earlier, seam);
}

static char *report_with(int cpus, struct scope scope)
{
	struct analysis analysis = *analysis_find("report");
	struct job job = {.analysis = &analysis, .query = {.path = path}};
	struct error err;
	char *text;
	size_t size_bytes;

	analysis.merge = count_merge;
	cpu_count = cpus;
	merges = 0;
	struct source *source = reader_open(path, &err);
	FILE *out = open_memstream(&text, &size_bytes);

	assert_int_equal(analyses_run(source, &job, 1, &scope, NULL, &err), 0);
	json_write_result(out, job.result, false);
	fclose(out);
	result_destroy(job.result);
	source->close(source);
	return text;
}

static void expect_same(struct scope scope, const char *part, int least_merges)
{
	char *whole = report_with(1, scope);

	assert_contains(whole, part);
	for (int cpus = 2; cpus <= 5; cpus++) {
		char *pieces = report_with(cpus, scope);

		assert_string_equal(pieces, whole);
		free(pieces);
	}
	assert_true(merges >= least_merges);
	free(whole);
}

TEST(pieces_give_the_answer_of_the_whole)
{
	expect_same((struct scope){0}, "\"timer\"", 3);
}

TEST(and_so_do_those_of_a_window)
{
	for (uint64_t from_ns = 300 * NS_PER_MS; from_ns < 3 * NS_PER_S; from_ns += NS_PER_S)
		expect_same((struct scope){.from_ns = from_ns, .to_ns = from_ns + 8 * NS_PER_S},
			    "\"timer\"", 2);
}

TEST(a_damaged_file_is_read_as_one)
{
	int fd = open(path, O_WRONLY);

	assert_int_equal(pwrite(fd, "damage", 6, 100000), 6);
	close(fd);
	expect_same((struct scope){0}, "is damaged", 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(pieces_give_the_answer_of_the_whole),
		cmocka_unit_test(and_so_do_those_of_a_window),
		cmocka_unit_test(a_damaged_file_is_read_as_one),
	};

	return cmocka_run_group_tests(tests, write_trace, remove_trace);
}
