/* Critical paths through events written by hand. */
#include <inttypes.h>

#include "analysis/run.h"
#include "base/spill.h"
#include "play.h"
#include "unit.h"

enum { EXIT = 60, END_US = 100000 };

struct replay {
	struct source source;
	const struct batch *play;
	bool has_ended;
};

static ssize_t replay_read(struct source *source, const struct event **events, struct error *err)
{
	struct replay *replay = (struct replay *)source;
	size_t count = replay->has_ended ? 0 : replay->play->events.count;

	*events = replay->play->events.items;
	replay->has_ended = true;
	return (ssize_t)count;
}

static int replay_seek(struct source *source, uint64_t time_ns, struct error *err)
{
	((struct replay *)source)->has_ended = false;
	return 0;
}

/* Thread 1 is the command. Frees the play. */
static struct result *ask_path(struct batch *play, struct scope scope, uint64_t slowest)
{
	struct replay replay = {{play_info, .read = replay_read, .seek = replay_seek}, play};
	struct job job = {analysis_find("path"), {.settings = &slowest}};
	struct error err;

	replay.source.info.command_pid = 1;
	play_add(play, END_US, 0, (struct event){.kind = EVENT_TICK});
	assert_int_equal(analyses_run(&replay.source, &job, 1, &scope, NULL, &err), 0);
	batch_free(play);
	return job.result;
}

static const struct cell *cell_at(const struct table *table, size_t row, const char *key)
{
	return &table_row(table, row)[table_column(table, key)];
}

/* Times are in milliseconds. */
static void expect_steps(const struct table *steps, const char *wanted)
{
	struct bytes text = {0};

	for (size_t row = 0; row < table_rows(steps); row++)
		bytes_printf(&text, "%s%s %s%s %g", row ? ", " : "",
			     cell_at(steps, row, "comm")->text,
			     cell_at(steps, row, "queued")->integer ? "queued " : "",
			     cell_at(steps, row, "state")->text,
			     ratio(cell_at(steps, row, "duration_ns")->integer, NS_PER_MS));
	assert_string_equal(text.items, wanted);
	vec_free(&text);
}

static void expect(struct batch *play, struct scope scope, const char *wanted)
{
	struct result *result = ask_path(play, scope, 0);

	expect_steps(result_table(result, "steps"), wanted);
	result_destroy(result);
}

static struct batch cast(uint32_t count)
{
	struct batch play = {0};

	for (uint32_t tid = 1; tid <= count; tid++)
		play_thread(&play, tid, tid);
	return play;
}

static void hand_over(struct batch *play, uint64_t time_us, uint32_t tid, uint32_t waker)
{
	play_wake(play, time_us, tid, waker);
	play_resume(play, time_us, tid);
}

static void finish(struct batch *play, uint64_t time_us, uint32_t tid, uint32_t joiner)
{
	play_enter(play, time_us, tid, EXIT, 0);
	hand_over(play, time_us, joiner, tid);
	play_leave(play, time_us, tid, SCHED_DEAD);
}

static struct batch chain_of_three(void)
{
	struct batch play = cast(3);

	play_block(&play, 5000, 3, NANOSLEEP);
	play_block(&play, 10000, 1, READ);
	play_block(&play, 20000, 2, FUTEX);
	hand_over(&play, 60000, 3, 0);
	play_wake(&play, 70000, 2, 3);
	play_resume(&play, 72000, 2);
	hand_over(&play, 80000, 1, 2);
	return play;
}

TEST(a_wait_is_followed_through_its_wakers)
{
	struct batch play = chain_of_three();

	expect(&play, (struct scope){0},
	       "t1 user 10, t2 user 10, t3 blocked 40, t3 user 10, t2 runqueue 2, t2 user 8, "
	       "t1 user 20");
}

TEST(a_wakeup_beyond_the_window_still_explains)
{
	struct batch play = chain_of_three();

	expect(&play, (struct scope){.from_ns = 15 * NS_PER_MS, .to_ns = 50 * NS_PER_MS},
	       "t2 user 5, t3 blocked 30");
}

TEST(a_birth_leads_to_the_parent)
{
	struct batch play = cast(2);

	play_block(&play, 10000, 1, FUTEX);
	play_name(&play, 30000, 3, 3, THREAD_BORN);
	hand_over(&play, 30000, 3, 2);
	hand_over(&play, 70000, 1, 3);
	expect(&play, (struct scope){0}, "t1 user 10, t2 user 20, t3 user 40, t1 user 30");
}

TEST(joins_in_turn_wait_for_the_last_to_finish)
{
	struct batch play = cast(3);

	play_block(&play, 10000, 1, FUTEX);
	finish(&play, 50000, 2, 1);
	play_block(&play, 51000, 1, FUTEX);
	finish(&play, 90000, 3, 1);
	expect(&play, (struct scope){0}, "t1 user 10, t3 user 80, t1 user 10");
}

TEST(a_thread_that_polls_does_not_take_over_the_path)
{
	struct batch play = cast(3);

	play_block(&play, 1000, 3, NANOSLEEP);
	play_block(&play, 10000, 1, FUTEX);
	hand_over(&play, 45000, 3, 0);
	play_block(&play, 45000, 3, NANOSLEEP);
	finish(&play, 50000, 2, 1);
	play_block(&play, 51000, 1, FUTEX);
	hand_over(&play, 90000, 3, 0);
	finish(&play, 90000, 3, 1);
	expect(&play, (struct scope){0}, "t1 user 10, t2 user 35, t3 blocked 45, t1 user 10");
}

TEST(a_request_that_is_put_down_waits_for_its_next_thread)
{
	struct batch play = {0};

	play_thread(&play, 1, 1);
	play_thread(&play, 2, 1);
	play_block(&play, 5000, 2, NANOSLEEP);
	play_mark(&play, 10000, 1, MARK_REQUEST_BEGIN, 7, "get");
	play_mark(&play, 12000, 1, MARK_REQUEST_PAUSE, 7, "");
	hand_over(&play, 40000, 2, 0);
	play_mark(&play, 41000, 2, MARK_REQUEST_RESUME, 7, "");
	play_mark(&play, 44000, 2, MARK_REQUEST_END, 7, "");
	struct result *result = ask_path(&play, (struct scope){0}, 1);

	expect_steps(cell_at(result_table(result, "requests"), 0, "steps")->table,
		     "t1 user 2, t2 queued blocked 28, t2 queued user 1, t2 user 3");
	result_destroy(result);
}

/* Thread 1 hands request 7 on to thread 2, and thread 3 has the slower request 8 to itself. */
TEST(only_the_requests_that_a_selected_thread_worked_on_count)
{
	struct batch play = {0};

	for (uint32_t tid = 1; tid <= 3; tid++)
		play_thread(&play, tid, 1);
	play_mark(&play, 10000, 1, MARK_REQUEST_BEGIN, 7, "get");
	play_mark(&play, 12000, 1, MARK_REQUEST_PAUSE, 7, "");
	play_mark(&play, 12000, 2, MARK_REQUEST_RESUME, 7, "");
	play_mark(&play, 15000, 2, MARK_REQUEST_END, 7, "");
	play_mark(&play, 20000, 3, MARK_REQUEST_BEGIN, 8, "get");
	play_mark(&play, 70000, 3, MARK_REQUEST_END, 8, "");
	struct scope scope = {.filter.comms = {(char *[]){"t1"}, 1}};
	struct result *result = ask_path(&play, scope, 2);
	const struct table *requests = result_table(result, "requests");

	assert_int_equal(table_rows(requests), 1);
	expect_steps(cell_at(requests, 0, "steps")->table, "t1 user 2, t2 user 3");
	result_destroy(result);
}

/* Thread 3 wakes the loop for other work, and then the waker does for the request. */
static void expect_pending(uint32_t waker, const char *wanted)
{
	struct batch play = cast(3);

	play_mark(&play, 10000, 1, MARK_REQUEST_BEGIN, 7, "get");
	play_mark(&play, 12000, 1, MARK_REQUEST_PAUSE, 7, "");
	play_block(&play, 13000, 1, EPOLL_WAIT);
	hand_over(&play, 30000, 1, 3);
	play_block(&play, 35000, 1, EPOLL_WAIT);
	hand_over(&play, 40000, 1, waker);
	play_mark(&play, 41000, 1, MARK_REQUEST_RESUME, 7, "");
	play_mark(&play, 44000, 1, MARK_REQUEST_END, 7, "");
	struct result *result = ask_path(&play, (struct scope){0}, 1);

	expect_steps(cell_at(result_table(result, "requests"), 0, "steps")->table, wanted);
	result_destroy(result);
}

TEST(other_work_is_not_blamed_if_the_event_loop_went_idle_after_it)
{
	expect_pending(0, "t1 user 2, t1 blocked 28, t1 queued user 1, t1 user 3");
	expect_pending(2, "t1 user 2, t2 user 28, t1 queued user 1, t1 user 3");
}

/* Thread 2 has three fifths of the path, in turns that are shorter than a step may be. */
TEST(among_thousands_of_names_a_long_span_keeps_its_own)
{
	enum { SHORT_SPANS = 10000 };
	struct batch play = cast(1);
	int64_t named_ns = 0, other_ns = 0;

	for (int i = 0; i <= SHORT_SPANS; i++) {
		play_mark(&play, 2 * i, 1, MARK_SPAN_BEGIN, 0, format_count(i).text);
		play_mark(&play, i < SHORT_SPANS ? 2 * i + 1 : END_US, 1, MARK_SPAN_END, 0, "");
	}
	struct result *result = ask_path(&play, (struct scope){0}, 0);
	const struct table *summary = result_table(result, "summary");

	assert_string_equal(cell_at(summary, 0, "mark")->text, "10,000");
	for (size_t row = 1; row < table_rows(summary); row++) {
		const struct cell *mark = cell_at(summary, row, "mark");

		if (!mark->is_null)
			*(strcmp(mark->text, "(other)") ? &named_ns : &other_ns) +=
				cell_at(summary, row, "total_ns")->integer;
	}
	assert_true(other_ns > named_ns && result->warnings.count == 1);
	assert_int_equal(named_ns + other_ns, SHORT_SPANS * NS_PER_US);
	result_destroy(result);
}

TEST(merged_steps_keep_each_threads_share)
{
	struct batch play = cast(2);
	int64_t second_ns = 0;

	play_block(&play, 0, 2, FUTEX);
	for (uint64_t time_us = 0; time_us < END_US; time_us += 5) {
		hand_over(&play, time_us + 2, 2, 1);
		play_block(&play, time_us + 2, 1, FUTEX);
		hand_over(&play, time_us + 5, 1, 2);
		play_block(&play, time_us + 5, 2, FUTEX);
	}
	struct result *result = ask_path(&play, (struct scope){0}, 0);
	const struct table *steps = result_table(result, "steps");

	for (size_t row = 0; row < table_rows(steps); row++)
		if (cell_at(steps, row, "tid")->integer == 2)
			second_ns += cell_at(steps, row, "duration_ns")->integer;
	assert_in_range(table_rows(steps), 1, 10000);
	assert_in_range(second_ns, 59900 * NS_PER_US, 60100 * NS_PER_US);
	assert_int_equal(cell_at(result_table(result, "summary"), 0, "total_ns")->integer,
			 60 * NS_PER_MS);
	result_destroy(result);
}

static void act_at_random(struct batch *play, uint64_t time_us, uint64_t *seed)
{
	uint32_t tid = 1 + next_random(seed) % 5;
	uint32_t other = next_random(seed) % 6;

	switch (next_random(seed) % 12) {
	case 0:
		finish(play, time_us, tid, other);
		break;
	case 1:
		play_name(play, time_us, tid, tid, THREAD_BORN);
		break;
	case 2:
		play_add(play, time_us, tid, (struct event){.kind = EVENT_GAP});
		break;
	case 3:
	case 4:
		play_mark(play, time_us, tid, next_random(seed) % 8, other % 2, "m");
		break;
	case 5:
	case 6:
	case 7:
		play_block(play, time_us, tid, other % 2 ? WAIT4 : FUTEX);
		break;
	default:
		hand_over(play, time_us, tid, other);
	}
}

static void expect_tiling(const struct table *steps, int64_t start_ns, int64_t duration_ns)
{
	int64_t reached_ns = start_ns;

	for (size_t row = 0; row < table_rows(steps); row++) {
		assert_int_equal(cell_at(steps, row, "start_ns")->integer, reached_ns);
		assert_true(cell_at(steps, row, "duration_ns")->integer > 0);
		reached_ns += cell_at(steps, row, "duration_ns")->integer;
	}
	assert_int_equal(reached_ns - start_ns, duration_ns);
}

TEST(steps_tile_the_window_whatever_the_events)
{
	for (uint64_t round = 0; round < 1000; round++) {
		struct batch play = cast(5);
		uint64_t seed = round;

		for (uint64_t time_us = 0; time_us < END_US;
		     time_us += next_random(&seed) % 3 * 400)
			act_at_random(&play, time_us, &seed);
		struct result *result =
			ask_path(&play, (struct scope){.to_ns = round % 2 * 70 * NS_PER_MS}, 3);
		const struct table *requests = result_table(result, "requests");

		expect_tiling(result_table(result, "steps"), (int64_t)result->start_ns,
			      (int64_t)result->window_ns);
		for (size_t row = 0; row < table_rows(requests); row++)
			expect_tiling(cell_at(requests, row, "steps")->table,
				      cell_at(requests, row, "start_ns")->integer,
				      cell_at(requests, row, "duration_ns")->integer);
		result_destroy(result);
	}
}

static void check_spill(bool is_stored)
{
	struct spill spill = {sizeof(uint64_t)};
	uint64_t seed = 1;
	uint64_t item;

	for (uint64_t number = 1; number <= 100000; number++)
		assert_int_equal(spill_add(&spill, &(uint64_t){number * 7}), number);
	assert_int_equal(spill.stored_count > 0, is_stored);
	for (int i = 0; i < 10000; i++) {
		uint64_t number = next_random(&seed) % 100001;

		assert_int_equal(spill_get(&spill, number, &item), number != 0);
		assert_int_equal(item, number * 7);
	}
	spill_free(&spill);
}

TEST(a_spill_keeps_its_items_with_or_without_a_file)
{
	check_spill(true);
	setenv("TMPDIR", "/no/such/folder", 1);
	check_spill(false);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_wait_is_followed_through_its_wakers),
		cmocka_unit_test(a_wakeup_beyond_the_window_still_explains),
		cmocka_unit_test(a_birth_leads_to_the_parent),
		cmocka_unit_test(joins_in_turn_wait_for_the_last_to_finish),
		cmocka_unit_test(a_thread_that_polls_does_not_take_over_the_path),
		cmocka_unit_test(a_request_that_is_put_down_waits_for_its_next_thread),
		cmocka_unit_test(only_the_requests_that_a_selected_thread_worked_on_count),
		cmocka_unit_test(other_work_is_not_blamed_if_the_event_loop_went_idle_after_it),
		cmocka_unit_test(among_thousands_of_names_a_long_span_keeps_its_own),
		cmocka_unit_test(merged_steps_keep_each_threads_share),
		cmocka_unit_test(steps_tile_the_window_whatever_the_events),
		cmocka_unit_test(a_spill_keeps_its_items_with_or_without_a_file),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
