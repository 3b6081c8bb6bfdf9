/* Each finding of `why` from written events: a scene that has its cause, and a twin that has not.
 */
#include <errno.h>
#include <inttypes.h>
#include <linux/futex.h>

#include "analysis/watch/metrics.h"
#include "trace/stack_event.h"
#include "why_scenes.h"

enum { SEMOP = 65, FCNTL = 72, FSYNC = 74, ADDRESS = 0x1000, INODE = 77, SOCKET = 9 };

static void enter(struct batch *play, uint64_t time_us, uint32_t tid, uint32_t syscall, uint64_t a,
		  uint64_t b)
{
	play_add(play, time_us, tid,
		 (struct event){.kind = EVENT_SYSCALL_ENTER, .aux = syscall, .a = a, .b = b});
}

static void arrive(struct batch *play, uint64_t time_us, uint32_t tid)
{
	add(play, time_us, tid, EVENT_SWITCH, 0, (uint64_t)tid << 32);
}

/* It sleeps to the end, which tells nothing about work. */
static void retire(struct batch *play, uint64_t time_us, uint32_t tid)
{
	play_block(play, time_us, tid, NANOSLEEP);
}

static void add_stack(struct batch *play, uint64_t time_us, uint32_t tid, enum stack_cause cause,
		      const char *function)
{
	struct bytes payload = {0};

	bytes_add(&payload, &(struct stack_record){.cause = cause}, sizeof(struct stack_record));
	stack_pack_frame(&payload, &(struct frame){.function = function, .object = "", .file = ""});
	play_add(play, time_us, tid,
		 (struct event){.kind = EVENT_STACK,
				.a = tid,
				.payload = payload.items,
				.payload_bytes = payload.count});
	vec_free(&payload);
}

/* function may be NULL. */
static void block_on_futex(struct batch *play, uint64_t time_us, uint32_t tid, uint64_t address,
			   const char *function)
{
	enter(play, time_us, tid, FUTEX, FUTEX_WAIT_PRIVATE | FUTEX_EXPECTS_TWO, address);
	play_leave(play, time_us, tid, SCHED_SLEEPS);
	if (function)
		add_stack(play, time_us, tid, STACK_ASLEEP, function);
}

static void wake_futex(struct batch *play, uint64_t time_us, uint32_t tid, uint32_t waker)
{
	enter(play, time_us, waker, FUTEX, FUTEX_WAKE_PRIVATE, ADDRESS);
	end_wait(play, time_us, tid, waker);
	play_exit(play, time_us, waker, 1);
}

static void play_held_futex(struct batch *play, const char *function, uint32_t holders_call)
{
	add_threads(play, 2, false);
	block_on_futex(play, MS, 2, ADDRESS, function);
	wait_in(play, MS, 201 * MS, 1, holders_call);
	wake_futex(play, 201 * MS, 2, 1);
	retire(play, 201 * MS, 1);
	retire(play, 201 * MS, 2);
}

static void mutex_or_condition(struct batch *play, bool is_sick)
{
	play_held_futex(play, is_sick ? "pthread_mutex_lock" : "pthread_cond_wait", NANOSLEEP);
}

static void mutex_of_a_busy_or_idle_holder(struct batch *play, bool is_sick)
{
	play_held_futex(play, "pthread_mutex_lock", is_sick ? NANOSLEEP : EPOLL_WAIT);
}

/* Without stacks. It is known for a mutex once two threads have waited for it and then woken it. */
static void futex_handed_over_or_only_woken(struct batch *play, bool is_sick)
{
	add_threads(play, 2, false);
	for (uint32_t turn = 0; turn < 4; turn++) {
		uint64_t start_us = MS + turn * UINT64_C(60) * MS;
		uint32_t waiter = is_sick ? 1 + turn % 2 : 1;

		block_on_futex(play, start_us, waiter, ADDRESS, NULL);
		wait_in(play, start_us, start_us + 60 * MS, 3 - waiter, NANOSLEEP);
		wake_futex(play, start_us + 60 * MS, waiter, 3 - waiter);
	}
	retire(play, 241 * MS, 1);
	retire(play, 241 * MS, 2);
}

static void deadlock_or_idle_pool(struct batch *play, bool is_sick)
{
	add_threads(play, 2, false);
	block_on_futex(play, 10 * MS, 2, ADDRESS, "pthread_mutex_lock");
	if (is_sick)
		block_on_futex(play, 10 * MS, 1, ADDRESS + 64, "pthread_mutex_lock");
	else
		play_block(play, 10 * MS, 1, EPOLL_WAIT);
}

/* The holder has been idle before. At the end the waiter gets the lock, or only a signal. */
static void pool_released_or_signalled(struct batch *play, bool is_sick)
{
	add_threads(play, 2, false);
	block_on_futex(play, MS, 2, ADDRESS, "pthread_mutex_lock");
	wait_in(play, MS, 10 * MS, 1, EPOLL_WAIT);
	wake_futex(play, 10 * MS, 2, 1);
	block_on_futex(play, 10 * MS, 1, ADDRESS, "pthread_mutex_lock");
	retire(play, 10 * MS, 2);
	play_wake(play, 510 * MS, 1, 0);
	arrive(play, 510 * MS, 1);
	play_leave(play, 510 * MS, 1, 0);
	arrive(play, 510 * MS, 1);
	play_exit(play, 510 * MS, 1, is_sick ? 0 : -EINTR);
	retire(play, 510 * MS, 1);
}

static void kernel_lock_of_a_busy_or_idle_holder(struct batch *play, bool is_sick)
{
	add_threads(play, 2, false);
	play_enter(play, MS, 2, READ, 0);
	add(play, MS, 2, EVENT_LOCK_BEGIN, LOCK_MUTEX, ADDRESS);
	play_leave(play, MS, 2, SCHED_SLEEPS);
	wait_in(play, MS, 201 * MS, 1, is_sick ? NANOSLEEP : EPOLL_WAIT);
	play_wake(play, 201 * MS, 2, 1);
	arrive(play, 201 * MS, 2);
	add(play, 201 * MS, 2, EVENT_LOCK_END, 0, ADDRESS);
	play_exit(play, 201 * MS, 2, 0);
	retire(play, 201 * MS, 1);
	retire(play, 201 * MS, 2);
}

static void file_lock_of_a_busy_or_idle_holder(struct batch *play, bool is_sick)
{
	add_threads(play, 2, true);
	enter(play, MS, 2, FCNTL, 3, INODE);
	play_leave(play, MS, 2, SCHED_SLEEPS);
	wait_in(play, MS, 201 * MS, 1, is_sick ? NANOSLEEP : EPOLL_WAIT);
	end_wait(play, 201 * MS, 2, 1);
	retire(play, 201 * MS, 1);
	retire(play, 201 * MS, 2);
}

static void file_lock_stuck_or_of_an_idle_pool(struct batch *play, bool is_sick)
{
	add_threads(play, 2, true);
	play_block(play, MS, 1, is_sick ? NANOSLEEP : EPOLL_WAIT);
	enter(play, MS, 2, FCNTL, 3, INODE);
	play_leave(play, MS, 2, SCHED_SLEEPS);
}

/* A producer adds to a semaphore that it has not taken from. */
static void semaphore_as_lock_or_signal(struct batch *play, bool is_sick)
{
	const uint16_t take = (uint16_t)-1;

	add_threads(play, 2, true);
	enter(play, MS, 1, SEMOP, take, SEMAPHORE_MAKE(0, is_sick ? 0 : 1));
	play_exit(play, MS, 1, 0);
	enter(play, MS, 2, SEMOP, take, SEMAPHORE_MAKE(0, 0));
	play_leave(play, MS, 2, SCHED_SLEEPS);
	wait_in(play, MS, 201 * MS, 1, NANOSLEEP);
	enter(play, 201 * MS, 1, SEMOP, 1, SEMAPHORE_MAKE(0, 0));
	end_wait(play, 201 * MS, 2, 1);
	play_exit(play, 201 * MS, 1, 0);
	retire(play, 201 * MS, 1);
	retire(play, 201 * MS, 2);
}

static void queued_behind_another_or_an_idle_cpu(struct batch *play, bool is_sick)
{
	uint32_t occupant = is_sick ? TID_OTHER : TID_IDLE;

	add_threads(play, 1, false);
	add(play, MS, 1, EVENT_SWITCH, 0, 1 | (uint64_t)occupant << 32);
	add(play, 201 * MS, 1, EVENT_SWITCH, 0, occupant | UINT64_C(1) << 32);
	retire(play, 201 * MS, 1);
}

/* Thread 2 is already queued for the same CPU, and has no event of its own. */
static void throttled_or_preempted(struct batch *play, bool is_sick)
{
	add_threads(play, 2, false);
	play_leave(play, MS, 2, 0);
	play_add(play, MS, 0, (struct event){.kind = EVENT_MIGRATE, .a = 2, .b = 1});
	play_leave(play, 2 * MS, 1, is_sick ? SCHED_THROTTLED : 0);
	arrive(play, 42 * MS, 1);
	retire(play, 42 * MS, 1);
	add(play, 42 * MS, 1, EVENT_SWITCH, 0, UINT64_C(2) << 32);
	add(play, 42 * MS, 1, EVENT_SYSCALL_ENTER, NANOSLEEP, 0);
	add(play, 42 * MS, 1, EVENT_SWITCH, SCHED_SLEEPS, 2);
}

/* With the stolen time as its own, the sick thread would be cpu_bound. */
static void much_or_little_stolen(struct batch *play, bool is_sick)
{
	add_threads(play, 1, false);
	for (uint64_t time_ms = 10; time_ms <= (is_sick ? 400 : 100); time_ms += 10)
		add(play, time_ms * MS, 1, EVENT_STEAL, 0, is_sick ? 7 * NS_PER_MS : NS_PER_MS);
	retire(play, is_sick ? 400 * MS : 100 * MS, 1);
}

static void stopped_or_asleep(struct batch *play, bool is_sick)
{
	const uint32_t stops[] = {SCHED_STOPPED, SCHED_PTRACED, SCHED_FROZEN};

	add_threads(play, 3, false);
	for (uint32_t tid = 1; tid <= 3; tid++) {
		play_enter(play, tid * UINT64_C(10) * MS, tid, NANOSLEEP, 0);
		play_leave(play, tid * UINT64_C(10) * MS, tid,
			   SCHED_SLEEPS | (is_sick ? stops[tid - 1] : 0));
	}
}

static void computing_flat_out_or_in_turns(struct batch *play, bool is_sick)
{
	add_threads(play, 1, false);
	for (uint64_t time_ms = 10; !is_sick && time_ms < 1000; time_ms += 20)
		wait_in(play, time_ms * MS, (time_ms + 10) * MS, 1, EPOLL_WAIT);
}

static void add_socket(struct batch *play, uint64_t time_us, enum socket_news news)
{
	struct socket_record record = {
		.ends = {.remote_port = 80,
			 .ip_version = 4,
			 .kind = FD_TCP,
			 .phase = news == SOCKET_CONNECTING ? PHASE_SYN_SENT : PHASE_ESTABLISHED,
			 .flags = SOCKET_STREAM | SOCKET_FOLLOWED},
		.news = news,
		.rtt_us = 1000,
		.tx_bytes = news == SOCKET_CLOSED ? 100 : 0,
		.owner = {.pid = 1, .tid = 1, .comm = "pool"},
	};

	play_add(play, time_us, 0,
		 (struct event){.kind = EVENT_SOCKET,
				.a = SOCKET,
				.payload = &record,
				.payload_bytes = sizeof(record)});
}

static void many_or_few_connections(struct batch *play, bool is_sick)
{
	add_threads(play, 1, false);
	retire(play, MS, 1);
	for (uint64_t i = 1; i <= (is_sick ? 200 : 20); i++) {
		add_socket(play, 4 * i * MS, SOCKET_CONNECTING);
		add_socket(play, (4 * i + 1) * MS, SOCKET_OPENED);
		add_socket(play, (4 * i + 2) * MS, SOCKET_CLOSED);
		add(play, (4 * i + 2) * MS, 0, EVENT_SOCKET_GONE, 0, SOCKET);
	}
}

static void timeout_or_fast_retransmit(struct batch *play, bool is_sick)
{
	struct retransmit_record record = {
		.ends = {.remote_port = 80, .ip_version = 4, .phase = PHASE_ESTABLISHED},
		.segments = 1,
		.cause = is_sick ? RETRANSMIT_TIMEOUT : RETRANSMIT_FAST,
	};

	add_threads(play, 1, false);
	retire(play, MS, 1);
	add_socket(play, MS, SOCKET_CONNECTING);
	add_socket(play, 2 * MS, SOCKET_OPENED);
	play_add(play, 500 * MS, 0,
		 (struct event){.kind = EVENT_RETRANSMIT,
				.a = SOCKET,
				.payload = &record,
				.payload_bytes = sizeof(record)});
}

/* The loss probe that goes out during the pause is no finding of its own. */
static void long_or_short_pause(struct batch *play, bool is_sick)
{
	struct thread_record vm_thread = {.tid = 2, .pid = 1, .comm = "VM Thread"};
	struct retransmit_record probe = {
		.ends = {.remote_port = 80, .ip_version = 4, .phase = PHASE_ESTABLISHED},
		.segments = 1,
		.cause = RETRANSMIT_LONE_PROBE,
	};
	uint64_t start_us = is_sick ? 290 * MS : 490 * MS;

	add_threads(play, 2, false);
	play_add(play, 0, 0,
		 (struct event){.kind = EVENT_THREAD,
				.a = THREAD_CHANGED,
				.payload = &vm_thread,
				.payload_bytes = sizeof(vm_thread)});
	play_block(play, 0, 2, FUTEX);
	wait_in(play, 0, MS, 1, NANOSLEEP);
	add_socket(play, MS, SOCKET_CONNECTING);
	add_socket(play, 2 * MS, SOCKET_OPENED);
	wait_in(play, 2 * MS, start_us, 1, NANOSLEEP);
	end_wait(play, start_us, 2, 1);
	play_block(play, start_us, 1, FUTEX);
	if (is_sick)
		play_add(play, 500 * MS, 0,
			 (struct event){.kind = EVENT_RETRANSMIT,
					.a = SOCKET,
					.payload = &probe,
					.payload_bytes = sizeof(probe)});
	end_wait(play, 510 * MS, 1, 2);
	play_block(play, 510 * MS, 2, FUTEX);
	retire(play, 510 * MS, 1);
}

/* The first four of a run are not counted. */
static void tiny_or_large_writes(struct batch *play, bool is_sick)
{
	const uint64_t count = 2004;

	add_threads(play, 1, false);
	for (uint64_t i = 0; i < count; i++) {
		enter(play, MS + 50 * i, 1, WRITE, 3 | (uint64_t)FD_FILE << 32, INODE);
		play_exit(play, MS + 50 * (i + 1), 1, is_sick ? 10 : 4096);
	}
	retire(play, MS + 50 * count, 1);
}

static void long_or_short_sync(struct batch *play, bool is_sick)
{
	uint64_t end_us = is_sick ? 201 * MS : 11 * MS;

	add_threads(play, 1, false);
	wait_in(play, MS, end_us, 1, FSYNC);
	retire(play, end_us, 1);
}

static void long_or_short_major_fault(struct batch *play, bool is_sick)
{
	uint64_t end_us = is_sick ? 201 * MS : 11 * MS;

	add_threads(play, 1, false);
	add(play, MS, 1, EVENT_FAULT_ENTER, 0, ADDRESS);
	play_leave(play, MS, 1, SCHED_SLEEPS | SCHED_IO_WAIT);
	play_wake(play, end_us, 1, 0);
	arrive(play, end_us, 1);
	add(play, end_us, 1, EVENT_FAULT_EXIT, FAULT_MAJOR, 0);
	retire(play, end_us, 1);
}

/* A large process gains 2 MiB ten times a second, for 3 s or only for the first 2. */
static void heap_that_rises_or_levels_off(struct batch *play, bool is_sick)
{
	struct stack_record sample = {.cause = STACK_FAULT, .period_ns = 1};

	add_threads(play, 1, false);
	for (uint64_t step = 0; step < 30; step++) {
		uint64_t time_us = step * 100 * MS;

		add(play, time_us, 1, EVENT_FAULT_ENTER, 0, ADDRESS);
		play_add(play, time_us, 1,
			 (struct event){.kind = EVENT_STACK,
					.a = 1,
					.payload = &sample,
					.payload_bytes = sizeof(sample)});
		add(play, time_us + 100, 1, EVENT_FAULT_EXIT, 0, 0);
		play_add(play, time_us + 100, 0,
			 (struct event){.kind = EVENT_RESIDENT,
					.a = 1,
					.b = (500 + 2 * (is_sick ? step : min_u64(step, 20))) *
					     MIB});
		wait_in(play, time_us + 100, time_us + 100 * MS, 1, NANOSLEEP);
	}
}

/* Its sleep is for memory, whatever call it is in. */
static void reclaim_or_a_plain_sleep(struct batch *play, bool is_sick)
{
	add_threads(play, 1, false);
	play_enter(play, MS, 1, READ, 0);
	if (is_sick)
		add(play, MS, 1, EVENT_STALL_BEGIN, STALL_RECLAIM, 0);
	play_leave(play, MS, 1, SCHED_SLEEPS);
	play_wake(play, 201 * MS, 1, 0);
	arrive(play, 201 * MS, 1);
	add(play, 201 * MS, 1, EVENT_STALL_END, 0, 0);
	play_exit(play, 201 * MS, 1, 0);
	retire(play, 201 * MS, 1);
}

static void loop_asleep_before_or_after_its_reply(struct batch *play, bool is_sick)
{
	add_threads(play, 1, false);
	wait_in(play, MS, 2 * MS, 1, EPOLL_WAIT);
	play_call(play, 2 * MS, 1, READ, SOCKET);
	if (!is_sick)
		play_call(play, 2 * MS + 10, 1, WRITE, SOCKET);
	wait_in(play, 3 * MS, 103 * MS, 1, NANOSLEEP);
	if (is_sick)
		play_call(play, 103 * MS, 1, WRITE, SOCKET);
	play_block(play, 104 * MS, 1, EPOLL_WAIT);
}

/* The softirq that delivers a thread's own send is its own work. */
static void interrupted_by_a_device_or_its_own_sends(struct batch *play, bool is_sick)
{
	add_threads(play, 1, false);
	for (uint64_t time_ms = 1; time_ms <= 100; time_ms++) {
		enter(play, time_ms * MS, 1, WRITE, (uint64_t)FD_TCP << 32, SOCKET);
		add(play, time_ms * MS, 1, EVENT_IRQ_ENTER, 0,
		    is_sick ? IRQ_DEVICE | 5 : IRQ_SOFT | 3);
		add(play, time_ms * MS + 600, 1, EVENT_IRQ_EXIT, 0, 0);
		play_exit(play, time_ms * MS + 600, 1, 4096);
	}
	retire(play, 101 * MS, 1);
}

static void brief_or_longer_slices(struct batch *play, bool is_sick)
{
	add_threads(play, 1, false);
	for (uint64_t time_us = 0; time_us < END_US; time_us += 50)
		wait_in(play, time_us + (is_sick ? 10 : 30), time_us + 50, 1, NANOSLEEP);
}

static struct scene scenes[] = {
	SCENE(mutex_or_condition, "lock_contention 200"),
	SCENE(mutex_of_a_busy_or_idle_holder, "lock_contention 200"),
	SCENE(futex_handed_over_or_only_woken, "lock_contention 60"),
	SCENE(deadlock_or_idle_pool, "lock_contention 990, lock_contention 990"),
	SCENE(pool_released_or_signalled, "lock_contention 500"),
	SCENE(kernel_lock_of_a_busy_or_idle_holder, "lock_contention 200"),
	SCENE(file_lock_of_a_busy_or_idle_holder, "lock_contention 200"),
	SCENE(file_lock_stuck_or_of_an_idle_pool, "lock_contention 999"),
	SCENE(semaphore_as_lock_or_signal, "lock_contention 200"),
	SCENE(queued_behind_another_or_an_idle_cpu, "cpu_contention 200"),
	SCENE(throttled_or_preempted, "cpu_throttling 80"),
	SCENE(much_or_little_stolen, "cpu_steal 280"),
	SCENE(stopped_or_asleep, "stopped 990, stopped 980, stopped 970"),
	SCENE(computing_flat_out_or_in_turns, "cpu_bound 1000"),
	SCENE(many_or_few_connections, "connection_churn 200"),
	SCENE(long_or_short_pause, "gc_pause 220"),
	SCENE(timeout_or_fast_retransmit, "tcp_retransmits 201"),
	SCENE(tiny_or_large_writes, "small_io 100"),
	SCENE(long_or_short_sync, "disk_wait 200"),
	SCENE(long_or_short_major_fault, "memory_pressure 200"),
	SCENE(heap_that_rises_or_levels_off, "memory_growth 3"),
	SCENE(reclaim_or_a_plain_sleep, "memory_pressure 200"),
	SCENE(loop_asleep_before_or_after_its_reply, "blocked_event_loop 100"),
	SCENE(interrupted_by_a_device_or_its_own_sends, "interrupt_load 60"),
	SCENE(brief_or_longer_slices, "switch_storm 200"),
};

/* Only the stack, which comes at the wait's end, says that the futex is a mutex. */
static void late_stack(struct batch *play, bool is_of_the_same_wait)
{
	add_threads(play, 1, false);
	block_on_futex(play, MS, 1, ADDRESS, NULL);
	if (!is_of_the_same_wait) {
		end_wait(play, 400 * MS, 1, 0);
		block_on_futex(play, 400 * MS, 1, ADDRESS, NULL);
	}
	add_stack(play, 500 * MS, 1, STACK_ASLEEP, "pthread_mutex_lock");
}

TEST(a_wait_that_the_window_cuts_has_its_own_stack)
{
	const struct scope scope = {.to_ns = 301 * NS_PER_MS};

	expect_findings(ask_why(late_stack, true, scope), "lock_contention 300");
	expect_findings(ask_why(late_stack, false, scope), "");
}

/* Four threads take turns at a mutex, so each has waited for it before it wakes the next. */
static void turns_at_a_mutex(struct batch *play, bool is_first_long)
{
	uint64_t time_us = is_first_long ? 500 * MS : 15 * MS;

	add_threads(play, 4, false);
	for (uint32_t tid = 2; tid <= 4; tid++)
		block_on_futex(play, MS, tid, ADDRESS, "pthread_mutex_lock");
	for (uint32_t turn = 0; turn < 40; turn++, time_us += 10 * MS) {
		uint32_t holder = 1 + turn % 4;

		enter(play, time_us, holder, FUTEX, FUTEX_WAKE_PRIVATE, ADDRESS);
		add_stack(play, time_us, holder, STACK_WAKE, turn ? "the_others" : "the_first");
		end_wait(play, time_us, 1 + holder % 4, holder);
		play_exit(play, time_us, holder, 1);
		if (turn < 37)
			block_on_futex(play, time_us, holder, ADDRESS, "pthread_mutex_lock");
		else
			retire(play, time_us, holder);
	}
	retire(play, time_us, 1);
}

TEST(a_queue_for_a_lock_is_blamed_on_its_first_holder_only_if_that_held_it_long)
{
	for (int is_first_long = 0; is_first_long <= 1; is_first_long++) {
		struct result *result = ask_why(turns_at_a_mutex, is_first_long, (struct scope){0});
		const char *summary = cell_of(result_table(result, "findings"), 0, "summary")->text;

		assert_non_null(strstr(summary, is_first_long ? "released in the_first"
							      : "released in the_others"));
		result_destroy(result);
	}
}

TEST(an_interval_offers_a_command_for_itself)
{
	struct result *result =
		ask_why(long_or_short_sync, true, (struct scope){.interval_ns = 150 * NS_PER_MS});
	const struct table *second = result_table(result->intervals.items[1], "findings");

	assert_string_equal(cell_of(second, 0, "command")->text,
			    "hookline offcputime --from 150ms --to 300ms -i a.hlt");
	assert_string_equal(cell_of(result_table(result, "findings"), 0, "command")->text,
			    "hookline offcputime -i a.hlt");
	result_destroy(result);
}

/* The table is searched by halves, so a row out of order would be lost. */
TEST(syscalls_have_their_classes_in_every_table)
{
	const char *const polls[] = {"_newselect", "epoll_pwait2", "poll", "ppoll_time64",
				     "select"};

	for (size_t i = 0; i < ARRAY_COUNT(polls); i++)
		assert_int_equal(
			syscall_class_of(ARCH_X86_64, syscall_find(ARCH_X86_64, polls[i], true))
				.role,
			ROLE_POLL);
	assert_int_equal(syscall_class_of(ARCH_ARM64, 32).role, ROLE_FLOCK);
	assert_int_equal(syscall_class_of(ARCH_X86_64, 288).traits, SYSCALL_ACCEPTS);
	assert_int_equal(syscall_class_of(ARCH_X86_64, SYSCALL_INVALID).role, ROLE_NONE);
}

TEST(serve_counts_the_stolen_time_that_why_finds)
{
	struct metrics_settings settings = {.max_groups = 10};
	struct recording recording = {.source = {.info = play_info, .read = read_event}};
	struct job job = {.analysis = &metrics_analysis, .query = {.settings = &settings}};
	struct error err;
	int64_t stolen_ns = 0;

	much_or_little_stolen(&recording.play, true);
	assert_int_equal(analyses_run(&recording.source, &job, 1, &(struct scope){0}, NULL, &err),
			 0);
	const struct table *table = result_table(job.result, "hookline_stolen_seconds_total");

	for (size_t row = 0; row < table_rows(table); row++)
		stolen_ns += cell_of(table, row, "value")->integer;
	assert_int_equal(stolen_ns, 280 * NS_PER_MS);
	batch_free(&recording.play);
	result_destroy(job.result);
}

int main(void)
{
	enum { OTHERS = 5 };
	struct CMUnitTest tests[OTHERS + ARRAY_COUNT(scenes)] = {
		cmocka_unit_test(a_wait_that_the_window_cuts_has_its_own_stack),
		cmocka_unit_test(
			a_queue_for_a_lock_is_blamed_on_its_first_holder_only_if_that_held_it_long),
		cmocka_unit_test(an_interval_offers_a_command_for_itself),
		cmocka_unit_test(serve_counts_the_stolen_time_that_why_finds),
		cmocka_unit_test(syscalls_have_their_classes_in_every_table),
	};

	for (size_t i = 0; i < ARRAY_COUNT(scenes); i++)
		tests[OTHERS + i] = test_of_scene(&scenes[i]);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
