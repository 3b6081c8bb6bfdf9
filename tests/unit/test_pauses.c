/* A runtime's pauses, from events written by hand. */
#include <inttypes.h>

#include "play.h"
#include "trace/stack_event.h"
#include "unit.h"

enum { SERVER = 1, VM_THREAD = 2, COLLECTOR = 3, OTHER_SERVER = 4 };

static void log_pause(void *state, const struct pause *pause)
{
	bytes_printf(state, "%s %" PRIu64 "-%" PRIu64 "; ", pause->kind->name,
		     play_us(pause->start_ns), play_us(pause->end_ns));
}

static void log_request(void *state, const struct request *request)
{
	vec_for_each(step, &request->steps)
		if (step->cause == CAUSE_PAUSE)
			bytes_printf(state, "%s paused %" PRIu64 "; ", request->endpoint->name,
				     (uint64_t)(step->total_ns / NS_PER_US));
}

static void expect(struct batch *play, const char *wanted)
{
	static const struct observer observer = {.on_pause = log_pause, .on_request = log_request};
	struct model *model = model_create(&play_info, PLAY_START_NS, NULL);
	struct bytes log = {0};

	bytes_printf(&log, "%s", "");
	model_observe(model, &observer, &log);
	model_feed(model, play->events.items, play->events.count);
	model_finish(model, play_ns(100000));
	model_destroy(model);
	batch_free(play);
	assert_string_equal((char *)log.items, wanted);
	vec_free(&log);
}

static void add_parked_thread(struct batch *play, uint32_t tid, const char *comm)
{
	struct thread_record record = {.tid = tid, .pid = SERVER};

	snprintf(record.comm, sizeof(record.comm), "%s", comm);
	play_thread(play, tid, SERVER);
	play_add(play, 0, 0,
		 (struct event){.kind = EVENT_THREAD,
				.a = THREAD_CHANGED,
				.payload = &record,
				.payload_bytes = sizeof(record)});
	play_block(play, 0, tid, FUTEX);
}

static struct batch jvm(void)
{
	struct batch play = {0};

	play_thread(&play, SERVER, SERVER);
	play_thread(&play, OTHER_SERVER, SERVER);
	add_parked_thread(&play, VM_THREAD, "VM Thread");
	add_parked_thread(&play, COLLECTOR, "GC Thread#0");
	return play;
}

static void wake(struct batch *play, uint64_t time_us, uint32_t tid, uint32_t waker)
{
	play_wake(play, time_us, tid, waker);
	play_resume(play, time_us, tid);
}

TEST(a_pause_is_charged_to_a_request_that_it_stops_and_not_to_one_that_sleeps_through_it)
{
	struct batch play = jvm();

	play_mark(&play, 100, SERVER, MARK_REQUEST_BEGIN, 1, "allocates");
	play_mark(&play, 100, OTHER_SERVER, MARK_REQUEST_BEGIN, 2, "sleeps");
	play_block(&play, 200, OTHER_SERVER, NANOSLEEP);
	wake(&play, 1000, VM_THREAD, SERVER);
	play_block(&play, 1000, SERVER, FUTEX);
	wake(&play, 1100, COLLECTOR, VM_THREAD);
	play_block(&play, 1200, VM_THREAD, FUTEX);
	wake(&play, 8000, VM_THREAD, COLLECTOR);
	wake(&play, 9000, SERVER, VM_THREAD);
	play_block(&play, 9100, VM_THREAD, FUTEX);
	play_mark(&play, 9500, SERVER, MARK_REQUEST_END, 1, "");
	wake(&play, 20000, OTHER_SERVER, 0);
	play_mark(&play, 20100, OTHER_SERVER, MARK_REQUEST_END, 2, "");
	expect(&play, "garbage collection 1000-9000; allocates paused 8000; ");
}

static struct batch request_beside_a_v8_collection(uint32_t collector, uint32_t server)
{
	struct batch play = {0};
	struct bytes payload = {0};

	bytes_add(&payload,
		  &(struct stack_record){.cause = STACK_SAMPLE, .period_ns = 10 * NS_PER_MS},
		  sizeof(struct stack_record));
	stack_pack_frame(&payload, &(struct frame){.function = "v8::internal::Heap::CollectGarbage",
						   .object = "node",
						   .file = ""});
	play_thread(&play, SERVER, SERVER);
	play_thread(&play, COLLECTOR, SERVER);
	play_mark(&play, 100, server, MARK_REQUEST_BEGIN, 1, "page");
	play_block(&play, 200, server, FUTEX);
	play_add(&play, 20000, collector,
		 (struct event){.kind = EVENT_STACK,
				.a = collector,
				.payload = payload.items,
				.payload_bytes = payload.count});
	wake(&play, 21000, server, collector);
	play_mark(&play, 21100, server, MARK_REQUEST_END, 1, "");
	vec_free(&payload);
	return play;
}

TEST(a_node_worker_s_collection_does_not_stop_the_main_thread)
{
	struct batch own = request_beside_a_v8_collection(SERVER, COLLECTOR);
	struct batch workers = request_beside_a_v8_collection(COLLECTOR, SERVER);

	expect(&own, "V8's collector 10000-20000; page paused 10000; ");
	expect(&workers, "a worker's collector 10000-20000; ");
}

TEST(a_vm_thread_that_wakes_for_nothing_and_has_to_wait_for_a_cpu_is_no_pause)
{
	struct batch play = jvm();

	wake(&play, 1000, VM_THREAD, 0);
	play_leave(&play, 1010, VM_THREAD, 0);
	play_add(&play, 30000, VM_THREAD,
		 (struct event){.kind = EVENT_SWITCH, .a = (uint64_t)VM_THREAD << 32});
	play_block(&play, 30010, VM_THREAD, FUTEX);
	expect(&play, "");
}

/* The thread that asked for a pause takes the VM thread's CPU as soon as it is let go. */
static struct batch vm_thread_preempted_after_a_pause(void)
{
	struct batch play = jvm();

	wake(&play, 1000, VM_THREAD, SERVER);
	play_block(&play, 1000, SERVER, FUTEX);
	play_block(&play, 1000, OTHER_SERVER, FUTEX);
	wake(&play, 9000, SERVER, VM_THREAD);
	play_leave(&play, 9010, VM_THREAD, 0);
	play_block(&play, 14000, SERVER, FUTEX);
	play_add(&play, 14000, VM_THREAD,
		 (struct event){.kind = EVENT_SWITCH, .a = (uint64_t)VM_THREAD << 32});
	return play;
}

TEST(a_pause_that_follows_another_with_no_wait_between_counts)
{
	struct batch play = vm_thread_preempted_after_a_pause();

	wake(&play, 40000, SERVER, VM_THREAD);
	play_block(&play, 40010, VM_THREAD, FUTEX);
	expect(&play, "safepoint 1000-9000; safepoint 14000-40000; ");
}

TEST(letting_the_last_threads_go_on_is_no_second_pause)
{
	struct batch play = vm_thread_preempted_after_a_pause();

	wake(&play, 15000, OTHER_SERVER, VM_THREAD);
	play_block(&play, 15010, VM_THREAD, FUTEX);
	wake(&play, 50000, VM_THREAD, 0);
	expect(&play, "safepoint 1000-9000; ");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(
			a_pause_is_charged_to_a_request_that_it_stops_and_not_to_one_that_sleeps_through_it),
		cmocka_unit_test(a_node_worker_s_collection_does_not_stop_the_main_thread),
		cmocka_unit_test(
			a_vm_thread_that_wakes_for_nothing_and_has_to_wait_for_a_cpu_is_no_pause),
		cmocka_unit_test(a_pause_that_follows_another_with_no_wait_between_counts),
		cmocka_unit_test(letting_the_last_threads_go_on_is_no_second_pause),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
