/* How samples of parked tasks explain requests' waits, from events written by hand. */
#include <inttypes.h>

#include "model/task_sites.h"
#include "play.h"
#include "trace/parked_event.h"
#include "unit.h"

enum { SERVER = 1, MS = 1000 };

static void log_request(void *state, const struct request *request)
{
	bytes_printf(state, "%s", request->endpoint->name);
	vec_for_each(step, &request->steps)
		if (step->total_ns >= NS_PER_MS / 2)
			bytes_printf(state, " %s%s%s %.0f", cause_names[step->cause],
				     step->site ? " in " : "",
				     step->site ? step->stack->frames[0].function : "",
				     (double)step->total_ns / NS_PER_MS);
	bytes_printf(state, "; ");
}

static void expect(struct batch *play, const char *wanted)
{
	static const struct observer observer = {.on_request = log_request};
	struct model *model = model_create(&play_info, PLAY_START_NS, NULL);
	struct bytes log = {0};

	bytes_printf(&log, "%s", "");
	model_observe(model, &observer, &log);
	model_feed(model, play->events.items, play->events.count);
	model_finish(model, play_ns(NS_PER_MS));
	model_destroy(model);
	batch_free(play);
	assert_string_equal((char *)log.items, wanted);
	vec_free(&log);
}

/* An event loop that is idle but for the moments below. */
static struct batch loop(void)
{
	struct batch play = {0};

	play_thread(&play, SERVER, SERVER);
	play_block(&play, 0, SERVER, EPOLL_WAIT);
	return play;
}

/* A timer wakes the loop, which begins the request or, without a name, ends it. */
static void turn(struct batch *play, uint64_t time_ms, uint64_t id, const char *name)
{
	uint64_t time_us = time_ms * MS;

	play_wake(play, time_us, SERVER, 0);
	play_resume(play, time_us, SERVER);
	play_mark(play, time_us + 1, SERVER, name ? MARK_REQUEST_BEGIN : MARK_REQUEST_RESUME, id,
		  name ?: "");
	play_mark(play, time_us + 2, SERVER, name ? MARK_REQUEST_PAUSE : MARK_REQUEST_END, id, "");
	play_block(play, time_us + 3, SERVER, EPOLL_WAIT);
}

static void park(struct batch *play, uint64_t time_ms, struct parked_record record,
		 const char *function)
{
	struct bytes payload = {0};

	bytes_add(&payload, &record, sizeof(record));
	stack_pack_frame(&payload, &(struct frame){.function = function, .object = "", .file = ""});
	play_add(play, time_ms * MS, 0,
		 (struct event){.kind = EVENT_PARKED,
				.a = parked_count_pack((struct parked_count){
					.pid = SERVER, .period_ms = 10, .tasks = 1}),
				.payload = payload.items,
				.payload_bytes = payload.count});
	vec_free(&payload);
}

static const struct parked_record at_mutex = {.wait = TASK_WAITS_MUTEX, .is_serving = true};
static const struct parked_record asleep = {.wait = TASK_WAITS_TIMER, .is_serving = true};

TEST(a_request_that_no_sample_met_waited_like_the_one_before)
{
	struct batch play = loop();

	turn(&play, 10, 1, "pay");
	park(&play, 20, at_mutex, "post");
	turn(&play, 30, 1, NULL);
	turn(&play, 40, 2, "pay");
	turn(&play, 60, 2, NULL);
	turn(&play, 70, 3, "list");
	turn(&play, 90, 3, NULL);
	expect(&play, "pay lock in post 20; pay lock in post 20; list suspended 20; ");
}

TEST(a_wait_that_comes_with_an_old_request_is_that_one_s)
{
	struct batch play = loop();

	turn(&play, 10, 1, "pay");
	park(&play, 12, asleep, "write");
	turn(&play, 15, 1, NULL);
	turn(&play, 20, 2, "pay");
	turn(&play, 200, 3, "pay");
	park(&play, 202, asleep, "write");
	park(&play, 202, at_mutex, "post");
	turn(&play, 205, 3, NULL);
	turn(&play, 220, 2, NULL);
	expect(&play, "pay timer in write 5; pay timer in write 5; pay lock in post 200; ");
}

TEST(a_request_did_not_queue_for_a_thread_that_was_yet_to_be_started)
{
	enum { NEW = SERVER + 1 };
	struct batch play = loop();

	turn(&play, 10, 1, "pay");
	park(&play, 20, at_mutex, "post");
	play_name(&play, 30 * MS, NEW, SERVER, THREAD_BORN);
	play_wake(&play, 30 * MS, NEW, 0);
	play_resume(&play, 30 * MS, NEW);
	play_enter(&play, 30 * MS, NEW, EPOLL_WAIT, 0);
	play_exit(&play, 30 * MS, NEW, 0);
	play_mark(&play, 33 * MS, NEW, MARK_REQUEST_RESUME, 1, "");
	play_mark(&play, 33 * MS + 1, NEW, MARK_REQUEST_END, 1, "");
	expect(&play, "pay queued 3 lock in post 20; ");
}

TEST(a_worker_that_waits_for_a_job_explains_nothing)
{
	struct batch play = loop();

	turn(&play, 10, 1, "pay");
	park(&play, 20, (struct parked_record){.wait = TASK_WAITS_RECEIVE}, "work");
	turn(&play, 30, 1, NULL);
	expect(&play, "pay suspended 20; ");
}

TEST(a_timer_is_named_only_if_no_unseen_task_could_have_set_it)
{
	struct batch play = loop();

	turn(&play, 10, 1, "pay");
	turn(&play, 30, 1, NULL);
	park(&play, 35, (struct parked_record){.wait = TASK_WAITS_UNSEEN}, "");
	turn(&play, 40, 2, "pay");
	turn(&play, 60, 2, NULL);
	expect(&play, "pay timer 20; pay suspended 20; ");
}

/* It is preempted far more often than its past has room for. */
TEST(a_long_queue_behind_a_starved_loop_is_a_wait_for_a_cpu)
{
	struct batch play = loop();

	play_wake(&play, 10 * MS, SERVER, 0);
	play_resume(&play, 10 * MS, SERVER);
	play_mark(&play, 10 * MS, SERVER, MARK_REQUEST_BEGIN, 1, "pay");
	play_mark(&play, 10 * MS, SERVER, MARK_REQUEST_PAUSE, 1, "");
	for (uint64_t time_us = 10 * MS; time_us < 510 * MS; time_us += MS) {
		play_leave(&play, time_us + 100, SERVER, 0);
		play_add(&play, time_us + MS, SERVER,
			 (struct event){.kind = EVENT_SWITCH, .a = (uint64_t)SERVER << 32});
	}
	play_mark(&play, 510 * MS, SERVER, MARK_REQUEST_RESUME, 1, "");
	play_mark(&play, 510 * MS, SERVER, MARK_REQUEST_END, 1, "");
	expect(&play, "pay runqueue 450 queued 50; ");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_request_that_no_sample_met_waited_like_the_one_before),
		cmocka_unit_test(a_wait_that_comes_with_an_old_request_is_that_one_s),
		cmocka_unit_test(a_request_did_not_queue_for_a_thread_that_was_yet_to_be_started),
		cmocka_unit_test(a_worker_that_waits_for_a_job_explains_nothing),
		cmocka_unit_test(a_timer_is_named_only_if_no_unseen_task_could_have_set_it),
		cmocka_unit_test(a_long_queue_behind_a_starved_loop_is_a_wait_for_a_cpu),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
