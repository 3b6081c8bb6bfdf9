/* A few events written by hand, and the spans and waits that they must give. */
#include <string.h>

#include "base/vec.h"
#include "model/model.h"
#include "trace/source.h"
#include "unit.h"

enum { READ = 0, NANOSLEEP = 35, ALPHA = 10, BETA = 11, NET_RX = IRQ_SOFT | 3 };

#define TIDS(first, second) ((first) | (uint64_t)(second) << 32)
#define SWITCH(ns, on, from, to, flags)                                                            \
	{                                                                                          \
		.time_ns = (ns), .cpu = (on), .kind = EVENT_SWITCH, .a = TIDS(from, to),           \
		.aux = (flags)                                                                     \
	}
#define WAKE(ns, on, tid, context)                                                                 \
	{                                                                                          \
		.time_ns = (ns), .cpu = (on), .kind = EVENT_WAKE, .a = (tid), .aux = (context)     \
	}
#define ENTER(ns, on, id, fd_kind)                                                                 \
	{                                                                                          \
		.time_ns = (ns), .cpu = (on), .kind = EVENT_SYSCALL_ENTER, .aux = (id),            \
		.a = TIDS(3, fd_kind)                                                              \
	}
#define EVENT(ns, on, what, value)                                                                 \
	{                                                                                          \
		.time_ns = (ns), .cpu = (on), .kind = (what), .a = (value)                         \
	}

struct seen {
	struct bytes spans; /* of alpha, as text */
	VEC(struct wait) waits;
	VEC(struct call) calls;
	struct event_counts counts;
};

static struct seen seen;

static void on_span(void *state, const struct span *span)
{
	if (span->thread->tid == ALPHA)
		bytes_printf(&seen.spans, "%s%s %lu", seen.spans.count ? ", " : "",
			     span->state == STATE_BLOCKED ? reason_names[span->reason]
							  : state_names[span->state],
			     span->end_ns - span->start_ns);
}

static void on_wait(void *state, const struct wait *wait)
{
	if (wait->thread->tid == ALPHA)
		vec_push(&seen.waits, *wait);
}

static void on_call(void *state, const struct call *call)
{
	vec_push(&seen.calls, *call);
}

static int forget(void **state)
{
	vec_free(&seen.spans);
	vec_free(&seen.waits);
	vec_free(&seen.calls);
	return 0;
}

/* Alpha and beta start in user code, on CPUs 0 and 1. Returns alpha's spans. */
static const char *play(const struct event *events, size_t count, uint64_t from_ns, uint64_t to_ns)
{
	static const struct observer observer = {
		.on_span = on_span, .on_wait = on_wait, .on_call = on_call};
	struct trace_info info = {.groups = EVENTS_THREADS | EVENTS_SCHED | EVENTS_SYSCALLS,
				  .architecture = ARCH_X86_64,
				  .cpu_count = 2};
	struct event scene[] = {EVENT(0, 0, EVENT_CPU, ALPHA), EVENT(0, 1, EVENT_CPU, BETA)};
	struct model *model = model_create(&info, from_ns, NULL);
	size_t inside = events_until(events, count, to_ns);

	forget(NULL);
	model_observe(model, &observer, NULL);
	model_feed(model, scene, ARRAY_COUNT(scene));
	model_feed(model, events, inside);
	model_close_window(model, to_ns);
	model_find_wakeups(model, events + inside, count - inside);
	model_finish(model, to_ns);
	seen.counts = *model_counts(model);
	model_destroy(model);
	return (const char *)seen.spans.items;
}

#define PLAY(events, from_ns, to_ns) play(events, ARRAY_COUNT(events), from_ns, to_ns)

static const struct event pipe_read[] = {
	ENTER(10, 0, READ, FD_PIPE),	     SWITCH(15, 0, ALPHA, TID_IDLE, SCHED_SLEEPS),
	WAKE(55, 1, ALPHA, WAKER_THREAD),    SWITCH(62, 0, TID_IDLE, ALPHA, 0),
	EVENT(65, 0, EVENT_SYSCALL_EXIT, 1),
};

TEST(a_blocking_call_is_split_into_running_blocked_and_queued)
{
	assert_string_equal(PLAY(pipe_read, 0, 100),
			    "user 10, syscall 5, pipe 40, runqueue 7, syscall 3, user 35");
	assert_int_equal(seen.waits.items[0].waker.who.tid, BETA);
	assert_int_equal(seen.calls.items[0].end_ns - seen.calls.items[0].start_ns, 55);
	assert_false(seen.calls.items[0].is_cut || seen.counts.unpaired);
}

TEST(a_wait_over_the_windows_edge_is_cut)
{
	assert_string_equal(PLAY(pipe_read, 50, 100), "pipe 5, runqueue 7, syscall 3, user 35");
	assert_true(seen.waits.items[0].is_start_cut && seen.calls.items[0].is_cut);
	assert_string_equal(play(pipe_read, 2, 0, 40), "user 10, syscall 5, pipe 25");
	assert_true(seen.waits.items[0].is_end_cut && seen.calls.items[0].is_cut);
}

TEST(a_thread_preempted_on_its_way_to_sleep_is_runnable)
{
	const struct event events[] = {
		ENTER(10, 0, NANOSLEEP, FD_NONE),
		SWITCH(15, 0, ALPHA, TID_OTHER, 0),
		SWITCH(45, 0, TID_OTHER, ALPHA, 0),
		SWITCH(47, 0, ALPHA, TID_IDLE, SCHED_SLEEPS),
	};

	assert_string_equal(PLAY(events, 0, 100),
			    "user 10, syscall 5, runqueue 30, syscall 2, sleep 53");
}

TEST(a_wakeup_before_the_switch_keeps_its_waker)
{
	const struct event events[] = {
		ENTER(10, 0, READ, FD_PIPE),
		WAKE(14, 1, ALPHA, WAKER_THREAD),
		SWITCH(15, 0, ALPHA, TID_IDLE, SCHED_SLEEPS),
		SWITCH(20, 0, TID_IDLE, ALPHA, 0),
	};

	assert_string_equal(PLAY(events, 0, 30), "user 10, syscall 5, runqueue 5, syscall 10");
	assert_int_equal(seen.waits.items[0].waker.who.tid, BETA);
	assert_int_equal(seen.counts.unpaired, 0);
}

TEST(a_window_that_ends_after_such_a_wakeup_agrees_with_the_whole)
{
	const struct event awake[] = {
		ENTER(10, 0, READ, FD_PIPE),
		WAKE(14, 1, ALPHA, WAKER_THREAD),
		SWITCH(15, 0, ALPHA, TID_IDLE, SCHED_SLEEPS),
		SWITCH(62, 0, TID_IDLE, ALPHA, 0),
	};
	const struct event asleep_again[] = {
		awake[0], awake[1], awake[2], WAKE(55, 1, ALPHA, WAKER_THREAD), awake[3],
	};

	assert_string_equal(PLAY(awake, 20, 40), "runqueue 20");
	assert_string_equal(PLAY(asleep_again, 20, 40), "pipe 20");
	assert_string_equal(play(awake, 3, 20, 40), "pipe 20");
}

TEST(a_paused_cpu_can_part_a_wakeup_from_the_switch_but_not_for_ever)
{
	for (int is_stale = 0; is_stale <= 1; is_stale++) {
		uint64_t switch_ns = (is_stale ? 1000 : 50) * NS_PER_MS;
		const struct event events[] = {
			ENTER(10, 0, READ, FD_PIPE),
			WAKE(14, 1, ALPHA, WAKER_THREAD),
			SWITCH(switch_ns, 0, ALPHA, TID_IDLE, SCHED_SLEEPS),
			SWITCH(switch_ns + 5, 0, TID_IDLE, ALPHA, 0),
		};

		PLAY(events, 0, switch_ns + 10);
		assert_int_equal(seen.counts.unpaired, is_stale);
	}
}

TEST(a_wakeup_from_an_interrupt_is_not_the_interrupted_threads)
{
	const struct event events[] = {
		ENTER(10, 0, NANOSLEEP, FD_NONE),
		SWITCH(15, 0, ALPHA, TID_IDLE, SCHED_SLEEPS),
		EVENT(40, 1, EVENT_IRQ_ENTER, IRQ_TIMER),
		WAKE(41, 1, ALPHA, WAKER_TIMER),
	};

	PLAY(events, 0, 50);
	assert_int_equal(seen.waits.items[0].waker.context, WAKER_TIMER);
	assert_int_equal(seen.waits.items[0].waker.who.tid, 0);
}

TEST(interrupts_and_faults_nest_inside_a_call)
{
	const struct event events[] = {
		ENTER(10, 0, READ, FD_FILE),	       EVENT(12, 0, EVENT_FAULT_ENTER, 4096),
		EVENT(15, 0, EVENT_IRQ_ENTER, NET_RX), EVENT(19, 0, EVENT_IRQ_ENTER, IRQ_TIMER),
		EVENT(24, 0, EVENT_IRQ_EXIT, 0),       EVENT(30, 0, EVENT_IRQ_EXIT, 0),
		EVENT(37, 0, EVENT_FAULT_EXIT, 0),     EVENT(45, 0, EVENT_SYSCALL_EXIT, 0),
	};

	assert_string_equal(
		PLAY(events, 0, 46),
		"user 10, syscall 2, fault 3, irq 4, irq 5, irq 6, fault 7, syscall 8, user 1");
}

TEST(a_loss_on_any_cpu_makes_a_sleepers_time_unknown)
{
	const struct event events[] = {
		ENTER(10, 0, READ, FD_TCP),	   SWITCH(15, 0, ALPHA, TID_IDLE, SCHED_SLEEPS),
		EVENT(35, 1, EVENT_LOSS_BEGIN, 0), EVENT(50, 1, EVENT_LOSS_END, 123),
		SWITCH(65, 0, TID_IDLE, ALPHA, 0), EVENT(70, 0, EVENT_SYSCALL_EXIT, 0),
	};

	assert_string_equal(PLAY(events, 0, 80),
			    "user 10, syscall 5, net 20, unknown 30, unknown 5, user 10");
	assert_int_equal(counts_lost(&seen.counts), 123);
}

TEST(a_missing_wakeup_or_exit_is_counted_and_not_guessed)
{
	const struct event events[] = {
		ENTER(10, 0, READ, FD_PIPE),
		SWITCH(15, 0, ALPHA, TID_IDLE, SCHED_SLEEPS),
		SWITCH(60, 0, TID_IDLE, ALPHA, 0),
		ENTER(80, 0, READ, FD_PIPE),
	};

	assert_string_equal(PLAY(events, 0, 90),
			    "user 10, syscall 5, unknown 45, unknown 20, syscall 10");
	assert_int_equal(seen.counts.unpaired, 2);
}

TEST(a_restart_code_is_no_error)
{
	const struct event events[] = {
		ENTER(10, 0, READ, FD_PIPE),
		EVENT(20, 0, EVENT_SYSCALL_EXIT, -512),
		ENTER(30, 0, READ, FD_PIPE),
		EVENT(40, 0, EVENT_SYSCALL_EXIT, -11),
	};

	PLAY(events, 0, 50);
	assert_false(seen.calls.items[0].is_error);
	assert_true(seen.calls.items[1].is_error);
}

TEST(a_sleep_for_a_kernel_lock_is_named_whatever_the_call)
{
	const struct event events[] = {
		ENTER(10, 0, READ, FD_PIPE),
		EVENT(12, 0, EVENT_LOCK_BEGIN, 77),
		SWITCH(15, 0, ALPHA, TID_IDLE, SCHED_SLEEPS | SCHED_UNINTERRUPTIBLE),
		WAKE(25, 1, ALPHA, WAKER_THREAD),
		SWITCH(30, 0, TID_IDLE, ALPHA, 0),
		EVENT(32, 0, EVENT_LOCK_END, 77),
		SWITCH(35, 0, ALPHA, TID_IDLE, SCHED_SLEEPS),
	};

	assert_string_equal(PLAY(events, 0, 50),
			    "user 10, syscall 5, kernel_lock 10, runqueue 5, syscall 5, pipe 15");
}

TEST(skipped_hooks_and_full_maps_count_as_lost)
{
	const struct event events[] = {
		{.time_ns = 10, .kind = EVENT_MISSED, .aux = MISS_NESTED, .a = 3},
		{.time_ns = 20, .kind = EVENT_MISSED, .aux = MISS_NO_MEMORY, .a = 4},
	};

	PLAY(events, 0, 50);
	assert_int_equal(seen.counts.missed[MISS_NESTED], 3);
	assert_int_equal(counts_lost(&seen.counts), 7);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_blocking_call_is_split_into_running_blocked_and_queued),
		cmocka_unit_test(a_wait_over_the_windows_edge_is_cut),
		cmocka_unit_test(a_thread_preempted_on_its_way_to_sleep_is_runnable),
		cmocka_unit_test(a_wakeup_before_the_switch_keeps_its_waker),
		cmocka_unit_test(a_window_that_ends_after_such_a_wakeup_agrees_with_the_whole),
		cmocka_unit_test(a_paused_cpu_can_part_a_wakeup_from_the_switch_but_not_for_ever),
		cmocka_unit_test(a_wakeup_from_an_interrupt_is_not_the_interrupted_threads),
		cmocka_unit_test(interrupts_and_faults_nest_inside_a_call),
		cmocka_unit_test(a_loss_on_any_cpu_makes_a_sleepers_time_unknown),
		cmocka_unit_test(a_missing_wakeup_or_exit_is_counted_and_not_guessed),
		cmocka_unit_test(a_restart_code_is_no_error),
		cmocka_unit_test(a_sleep_for_a_kernel_lock_is_named_whatever_the_call),
		cmocka_unit_test(skipped_hooks_and_full_maps_count_as_lost),
	};

	return cmocka_run_group_tests(tests, NULL, forget);
}
