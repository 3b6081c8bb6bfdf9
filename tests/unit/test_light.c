/* Light traces, from events written by hand, and the budget for their requests. */
#include <inttypes.h>

#include "play.h"
#include "record/budget.h"
#include "trace/detail.h"
#include "unit.h"

enum { SOCKET = 5, OTHER_SOCKET = 7 };

static void log_wait(void *state, const struct wait *wait)
{
	if (wait->was_blocked)
		bytes_printf(state, "t%u %s on %" PRIu64 " %" PRIu64 "-%" PRIu64 "; ",
			     wait->thread->tid, cause_names[wait->cause], wait->object,
			     play_us(wait->start_ns), play_us(wait->ready_ns));
}

static void log_call(void *state, const struct call *call)
{
	bytes_printf(state, "call %d; ", call->syscall);
}

static void log_running(void *state, const struct span *span)
{
	if (span->state <= STATE_IRQ || span->state == STATE_UNKNOWN)
		bytes_printf(state, "%s %" PRIu64 "-%" PRIu64 "; ", state_names[span->state],
			     play_us(span->start_ns), play_us(span->end_ns));
}

static void log_request(void *state, const struct request *request)
{
	bytes_printf(state, "%" PRIu64 "-%" PRIu64 " x%u", play_us(request->start_ns),
		     play_us(request->end_ns), request->weight);
	vec_for_each(step, &request->steps)
		bytes_printf(state, " %s %" PRIu64, cause_names[step->cause],
			     step->total_ns / NS_PER_US);
	bytes_printf(state, "; ");
}

/* Frees the play. */
static void expect(struct batch *play, const struct observer *observer, const char *wanted)
{
	struct trace_info info = play_info;
	struct bytes log = {0};

	info.groups = (info.groups & ~EVENTS_HEAVY) | EVENTS_LIGHT | EVENTS_SOME_DETAIL;
	struct model *model = model_create(&info, PLAY_START_NS, NULL);

	bytes_printf(&log, "%s", "");
	model_observe(model, observer, &log);
	model_feed(model, play->events.items, play->events.count);
	model_finish(model, play_ns(1000));
	assert_int_equal(model_counts(model)->unpaired, 0);
	assert_string_equal((const char *)log.items, wanted);
	model_destroy(model);
	batch_free(play);
	vec_free(&log);
}

static void find_in_call(struct batch *play, uint64_t time_us, uint32_t tid, uint32_t syscall,
			 uint64_t a, uint64_t b)
{
	play_add(play, time_us, tid,
		 (struct event){.kind = EVENT_IN_CALL, .aux = syscall, .a = a, .b = b});
}

static void sleep_in(struct batch *play, uint64_t time_us, uint32_t tid, uint32_t syscall)
{
	play_add(play, time_us, tid,
		 (struct event){.kind = EVENT_SWITCH,
				.aux = SCHED_SLEEPS,
				.a = tid,
				.b = WAIT_MAKE(syscall, FD_NONE)});
}

static void arrive(struct batch *play, uint64_t time_us, uint32_t tid)
{
	play_add(play, time_us, tid,
		 (struct event){.kind = EVENT_SWITCH, .a = (uint64_t)tid << 32});
}

static void transfer(struct batch *play, uint64_t time_us, uint32_t syscall, uint64_t socket,
		     unsigned shift)
{
	find_in_call(play, time_us, 1, syscall + shift * SYSCALL_IDS, (uint64_t)FD_TCP << 32,
		     socket);
	play_add(play, time_us, 1, (struct event){.kind = EVENT_CALL_RESULT, .a = 100});
}

TEST(a_futex_that_its_waiters_hand_on_is_a_lock)
{
	enum { WAIT = 128 | FUTEX_EXPECTS_TWO, WAKE = 129, ADDRESS = 64 };
	struct batch play = {0};

	play_thread(&play, 1, 1);
	play_thread(&play, 2, 1);
	for (uint32_t round = 0; round < 4; round++) {
		uint32_t waiter = 1 + round % 2;
		uint64_t time_us = 100 + round * 100ULL;

		find_in_call(&play, time_us, waiter, FUTEX, WAIT, ADDRESS);
		sleep_in(&play, time_us, waiter, FUTEX);
		find_in_call(&play, time_us + 50, 3 - waiter, FUTEX, WAKE, ADDRESS);
		play_wake(&play, time_us + 50, waiter, 3 - waiter);
		arrive(&play, time_us + 60, waiter);
	}
	expect(&play, &(struct observer){.on_wait = log_wait, .on_call = log_call},
	       "t1 idle on 64 100-150; t2 idle on 64 200-250; t1 lock on 64 300-350; "
	       "t2 lock on 64 400-450; ");
}

TEST(running_time_goes_by_the_last_sample)
{
	struct batch play = {0};

	play_thread(&play, 1, 1);
	play_add(&play, 100, 1, (struct event){.kind = EVENT_MODE, .aux = 1});
	play_add(&play, 400, 1, (struct event){.kind = EVENT_MODE});
	expect(&play, &(struct observer){.on_span = log_running},
	       "user 0-100; syscall 100-400; user 400-1000; ");
}

TEST(a_sampled_request_queues_behind_those_that_are_left_out)
{
	struct batch play = {0};

	play_thread(&play, 1, 1);
	transfer(&play, 100, READ, SOCKET, 3);
	play_add(&play, 110, 1,
		 (struct event){.kind = EVENT_UNFOLLOWED, .aux = 1, .a = OTHER_SOCKET});
	transfer(&play, 200, WRITE, SOCKET, 3);
	expect(&play, &(struct observer){.on_request = log_request},
	       "100-200 x8 computing 10 queued 90; ");
}

TEST(only_the_calls_of_a_stretch_of_detail_are_told)
{
	struct batch play = {0};

	play_thread(&play, 1, 1);
	transfer(&play, 50, READ, SOCKET, 0);
	sleep_in(&play, 100, 1, NANOSLEEP);
	play_add(&play, 200, 0, (struct event){.kind = EVENT_DETAIL, .a = EVENTS_SYSCALLS});
	play_wake(&play, 300, 1, 0);
	play_resume(&play, 310, 1);
	play_call(&play, 320, 1, CLOSE, 0);
	play_enter(&play, 390, 1, WAIT4, 0);
	play_add(&play, 400, 0, (struct event){.kind = EVENT_DETAIL});
	transfer(&play, 500, WRITE, SOCKET, 0);
	expect(&play, &(struct observer){.on_call = log_call}, "call 35; call 3; call 61; ");
}

static uint32_t shift_after(struct request_budget *budget, int tenths_of_s, uint64_t turns_per_s,
			    uint64_t calls_per_turn)
{
	while (tenths_of_s--)
		request_budget_update(budget,
				      (struct demand){.calls = turns_per_s * calls_per_turn / 10,
						      .turns = turns_per_s / 10,
						      .elapsed_ns = NS_PER_S / 10});
	return budget->shift;
}

TEST(a_service_is_sampled_only_while_it_is_past_its_budget)
{
	struct request_budget budget = {0};

	assert_int_equal(shift_after(&budget, 100, 2000, 2), 0);
	assert_int_equal(shift_after(&budget, 1, 30000, 2), 0); /* a burst */
	assert_int_equal(shift_after(&budget, 1, 128000, 2), 7);
	assert_int_equal(shift_after(&budget, 100, 128000, 2), 7);
	assert_int_equal(shift_after(&budget, 1, 0, 0), 6);
	assert_int_equal(shift_after(&budget, 6, 10, 2), 0);
	assert_int_equal(shift_after(&budget, 100, 50, 600), 0); /* few, of many calls each */
	assert_int_equal(shift_after(&budget, 100, 50, 6000), 3);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_futex_that_its_waiters_hand_on_is_a_lock),
		cmocka_unit_test(running_time_goes_by_the_last_sample),
		cmocka_unit_test(a_sampled_request_queues_behind_those_that_are_left_out),
		cmocka_unit_test(only_the_calls_of_a_stretch_of_detail_are_told),
		cmocka_unit_test(a_service_is_sampled_only_while_it_is_past_its_budget),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
