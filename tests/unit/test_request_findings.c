/* The findings that `why` makes from requests, each beside a twin that must stay quiet. */
#include "why_scenes.h"

enum { REQUESTS = 10, PERIOD_US = 90 * MS, CLIENT = 5, DATABASE = 6, POLL = 7 };

/* A read or a write that takes no time, and what the parser found in it. */
static void transfer(struct batch *play, uint64_t time_us, uint32_t tid, uint32_t syscall,
		     struct message message)
{
	play_enter(play, time_us, tid, syscall, message.socket_id);
	play_exit(play, time_us, tid, 100);
	play_add(play, time_us, tid, message_to_event(&message));
}

static void read_request(struct batch *play, uint64_t time_us, uint32_t tid, uint64_t socket,
			 enum message_protocol protocol)
{
	transfer(play, time_us, tid, READ,
		 (struct message){.socket_id = socket,
				  .flags = MESSAGE_REQUEST_BEGIN,
				  .protocol = protocol});
}

static void reply(struct batch *play, uint64_t time_us, uint32_t tid, uint64_t socket)
{
	transfer(play, time_us, tid, WRITE,
		 (struct message){.socket_id = socket, .flags = MESSAGE_REPLY_END});
}

/* Thread 1 asks a database that is not traced, and polls for the answer. */
static void query(struct batch *play, uint64_t start_us, uint64_t end_us)
{
	struct message message = {.socket_id = DATABASE,
				  .flags = MESSAGE_IS_CLIENT | MESSAGE_REQUEST_BEGIN,
				  .protocol = MESSAGE_POSTGRES};

	transfer(play, start_us, 1, WRITE, message);
	wait_in(play, start_us, end_us, 1, POLL);
	message.flags = MESSAGE_IS_CLIENT | MESSAGE_REPLY_END;
	transfer(play, end_us, 1, READ, message);
}

/* The handler returns when it has finished. Between requests, the thread waits for work. */
static void serve(struct batch *play, uint64_t (*handle)(struct batch *, uint64_t, bool),
		  bool is_sick)
{
	uint64_t time_us = 0;

	add_threads(play, 1, false);
	for (uint64_t i = 0; i < REQUESTS; i++) {
		wait_in(play, time_us + 1, MS + i * PERIOD_US, 1, FUTEX);
		read_request(play, MS + i * PERIOD_US, 1, CLIENT, MESSAGE_HTTP1);
		time_us = handle(play, MS + i * PERIOD_US, is_sick);
		reply(play, time_us, 1, CLIENT);
	}
	play_block(play, time_us, 1, FUTEX);
}

static uint64_t nap(struct batch *play, uint64_t start_us, bool is_sick)
{
	uint64_t end_us = start_us + (uint64_t)(is_sick ? 50 : 20) * MS;

	wait_in(play, start_us, end_us, 1, NANOSLEEP);
	return end_us;
}

static void long_or_ordinary_sleep(struct batch *play, bool is_sick)
{
	serve(play, nap, is_sick);
}

static uint64_t compute(struct batch *play, uint64_t start_us, bool is_sick)
{
	return start_us + (uint64_t)(is_sick ? 30 : 10) * MS;
}

static void much_or_little_computing(struct batch *play, bool is_sick)
{
	serve(play, compute, is_sick);
}

static uint64_t ask_once(struct batch *play, uint64_t start_us, bool is_sick)
{
	uint64_t end_us = start_us + (uint64_t)(is_sick ? 30 : 6) * MS;

	query(play, start_us, end_us);
	return end_us;
}

static void slow_or_ordinary_statement(struct batch *play, bool is_sick)
{
	serve(play, ask_once, is_sick);
}

static uint64_t ask_often(struct batch *play, uint64_t time_us, bool is_sick)
{
	for (int i = 0; i < (is_sick ? 20 : 6); i++, time_us += MS)
		query(play, time_us, time_us + MS);
	return time_us;
}

static void many_or_few_statements(struct batch *play, bool is_sick)
{
	serve(play, ask_often, is_sick);
}

/* Each answer is there at once, and the caller takes a millisecond to get to it. */
static uint64_t ask_quickly(struct batch *play, uint64_t time_us, bool is_sick)
{
	struct message call = {.socket_id = DATABASE,
			       .flags = MESSAGE_IS_CLIENT | MESSAGE_REQUEST_BEGIN,
			       .protocol = MESSAGE_REDIS};
	struct message answer = call;

	answer.flags = MESSAGE_IS_CLIENT | MESSAGE_REPLY_END;
	for (int i = 0; !is_sick && i < 20; i++)
		transfer(play, time_us, 1, WRITE, call);
	for (int i = 0; i < 20; i++, time_us += MS) {
		if (is_sick)
			transfer(play, time_us, 1, WRITE, call);
		wait_in(play, time_us, time_us + 10, 1, POLL);
		transfer(play, time_us + MS, 1, READ, answer);
	}
	return time_us;
}

static void quick_answers_read_late(struct batch *play, bool is_sick)
{
	serve(play, ask_quickly, is_sick);
}

/* The answers to 20 commands come after 6 ms in all. */
static uint64_t ask_in_turn_or_at_once(struct batch *play, uint64_t time_us, bool is_sick)
{
	struct message message = {.socket_id = DATABASE, .protocol = MESSAGE_REDIS};
	int at_once = is_sick ? 1 : 20;

	for (int sent = 0; sent < 20; sent += at_once, time_us += 300 * at_once) {
		message.flags = MESSAGE_IS_CLIENT | MESSAGE_REQUEST_BEGIN;
		for (int i = 0; i < at_once; i++)
			transfer(play, time_us, 1, WRITE, message);
		wait_in(play, time_us, time_us + 300 * at_once, 1, POLL);
		message.flags = MESSAGE_IS_CLIENT | MESSAGE_REPLY_END;
		for (int i = 0; i < at_once; i++)
			transfer(play, time_us + 300 * at_once, 1, READ, message);
	}
	return time_us;
}

static void commands_in_turn_or_pipelined(struct batch *play, bool is_sick)
{
	serve(play, ask_in_turn_or_at_once, is_sick);
}

static void arrive_on(struct batch *play, uint64_t time_us, uint64_t socket)
{
	struct socket_record record = {
		.ends = {.kind = FD_TCP,
			 .phase = PHASE_ESTABLISHED,
			 .flags = SOCKET_STREAM | SOCKET_FOLLOWED | SOCKET_PASSIVE}};

	play_add(play, time_us, 0,
		 (struct event){.kind = EVENT_SOCKET,
				.a = socket,
				.payload = &record,
				.payload_bytes = sizeof(record)});
	play_add(play, time_us, 0,
		 (struct event){
			 .kind = EVENT_READABLE, .aux = ARRIVAL_FIRST, .a = socket, .b = 100});
}

/* One worker takes 20 ms for each, so together they queue for 20 + 40 + ... + 180 ms. */
static void arrivals_at_once_or_in_turn(struct batch *play, bool is_sick)
{
	add_threads(play, 1, false);
	for (uint64_t i = 0; is_sick && i < REQUESTS; i++)
		arrive_on(play, MS, CLIENT + i);
	for (uint64_t i = 0, time_us = MS; i < REQUESTS; i++) {
		if (!is_sick)
			arrive_on(play, time_us, CLIENT + i);
		read_request(play, time_us, 1, CLIENT + i, MESSAGE_HTTP1);
		time_us = nap(play, time_us, false);
		reply(play, time_us, 1, CLIENT + i);
	}
	play_block(play, 201 * MS, 1, FUTEX);
}

/* An event loop takes all of them at once. Then their timers end 20 ms apart, or together. */
static void tasks_in_turn_or_side_by_side(struct batch *play, bool is_sick)
{
	add_threads(play, 1, false);
	for (uint64_t i = 0; i < REQUESTS; i++)
		read_request(play, MS, 1, CLIENT + i, MESSAGE_HTTP1);
	for (uint64_t i = 0, time_us = MS; i < REQUESTS; i++) {
		if (is_sick || !i) {
			wait_in(play, time_us, time_us + 20 * MS, 1, EPOLL_WAIT);
			time_us += 20 * MS;
		}
		reply(play, time_us, 1, CLIENT + i);
	}
	play_block(play, is_sick ? 201 * MS : 21 * MS, 1, EPOLL_WAIT);
}

/* The loop polls between a request and its reply, and nothing says what for. */
static uint64_t suspend(struct batch *play, uint64_t start_us, bool is_sick)
{
	uint64_t end_us = start_us + (uint64_t)(is_sick ? 50 : 20) * MS;

	play_block(play, start_us, 1, EPOLL_WAIT);
	play_add(play, end_us, 0,
		 (struct event){.kind = EVENT_WAKE, .aux = WAKER_NETWORK, .a = 1, .b = 1});
	play_resume(play, end_us, 1);
	return end_us;
}

static void long_or_brief_suspension(struct batch *play, bool is_sick)
{
	serve(play, suspend, is_sick);
}

/* Session 2 waits for session 1's commit. Its twin waits briefly for a helper, process 3. */
static void woken_by_a_session_or_a_helper(struct batch *play, bool is_sick)
{
	uint64_t end_us = is_sick ? 201 * MS : 6 * MS;

	add_threads(play, 3, true);
	play_block(play, MS, 1, EPOLL_WAIT);
	play_block(play, MS, 3, EPOLL_WAIT);
	read_request(play, MS, 2, CLIENT, MESSAGE_POSTGRES);
	play_block(play, MS, 2, EPOLL_WAIT);
	end_wait(play, end_us, 1, 0);
	end_wait(play, end_us, 3, 0);
	read_request(play, end_us, 1, DATABASE, MESSAGE_POSTGRES);
	end_wait(play, end_us, 2, is_sick ? 1 : 3);
	reply(play, end_us, 1, DATABASE);
	reply(play, end_us, 2, CLIENT);
	for (uint32_t tid = 1; tid <= 3; tid++)
		play_block(play, end_us, tid, EPOLL_WAIT);
}

/* Threads from 1 each read a request, and wait for a job of 20 ms that thread 4 does. */
static void play_jobs(struct batch *play, uint64_t time_us, uint32_t count)
{
	for (uint32_t tid = 1; tid <= count; tid++) {
		end_wait(play, time_us, tid, 0);
		read_request(play, time_us, tid, 10 + tid, MESSAGE_HTTP1);
		play_block(play, time_us, tid, FUTEX);
		if (tid == 1)
			end_wait(play, time_us, 4, 0);
		time_us += 10;
	}
	for (uint32_t tid = 1; tid <= count; tid++) {
		time_us += UINT64_C(20) * MS;
		end_wait(play, time_us, tid, 4);
		reply(play, time_us, tid, 10 + tid);
		play_block(play, time_us, tid, FUTEX);
	}
	play_block(play, time_us, 4, FUTEX);
}

static void jobs_at_once_or_in_turn(struct batch *play, bool is_sick)
{
	add_threads(play, 4, false);
	for (uint32_t tid = 1; tid <= 4; tid++)
		play_block(play, 1, tid, FUTEX);
	for (uint64_t i = 0; i < REQUESTS; i++)
		play_jobs(play, MS + i * PERIOD_US, is_sick ? 3 : 1);
}

/* It computes for 60 ms, after timers that were 10 or 100 ms apart. */
static void timers_due_or_not_during_a_stall(struct batch *play, bool is_sick)
{
	uint64_t period_us = (uint64_t)(is_sick ? 10 : 100) * MS;
	uint64_t time_us = MS;

	add_threads(play, 1, false);
	for (int i = 0; i < 4; i++, time_us += period_us)
		wait_in(play, time_us, time_us + period_us, 1, EPOLL_WAIT);
	play_block(play, time_us + 60 * MS, 1, EPOLL_WAIT);
}

/* It computes for 60 ms for one request, while another's reply has begun or is over. */
static void stream_open_or_ended_during_a_stall(struct batch *play, bool is_sick)
{
	add_threads(play, 1, false);
	wait_in(play, MS, 2 * MS, 1, EPOLL_WAIT);
	read_request(play, 2 * MS, 1, CLIENT, MESSAGE_HTTP1);
	transfer(play, 2 * MS, 1, WRITE,
		 (struct message){.socket_id = CLIENT,
				  .flags = is_sick ? MESSAGE_REPLY_BEGIN : MESSAGE_REPLY_END});
	play_call(play, 3 * MS, 1, EPOLL_WAIT, 0);
	play_block(play, 63 * MS + 1, 1, EPOLL_WAIT);
}

/* Each takes a request from epoll and blocks on it. A lone thread keeps everyone waiting. */
static void one_loop_or_a_pool_that_takes_turns(struct batch *play, bool is_sick)
{
	uint32_t threads = is_sick ? 1 : 4;

	add_threads(play, threads, false);
	for (uint32_t tid = 1; tid <= threads; tid++)
		play_block(play, MS, tid, EPOLL_WAIT);
	for (uint64_t i = 0; i < REQUESTS; i++) {
		uint32_t tid = 1 + i % threads;
		uint64_t time_us = 2 * MS + i * PERIOD_US;

		end_wait(play, time_us, tid, 0);
		read_request(play, time_us, tid, CLIENT + i, MESSAGE_HTTP1);
		wait_in(play, time_us, time_us + 20 * MS, tid, NANOSLEEP);
		reply(play, time_us + 20 * MS, tid, CLIENT + i);
		play_block(play, time_us + 20 * MS, tid, EPOLL_WAIT);
	}
}

/* Each needs an id of its own for its name. */
static void transfer_named(struct batch *play, uint64_t time_us, uint32_t tid,
			   struct message message, const char *name)
{
	play_add(play, time_us, 0,
		 (struct event){.kind = EVENT_NAME,
				.a = NAME_KEY(NAME_REQUEST, message.name),
				.payload = name,
				.payload_bytes = strlen(name) + 1});
	message.flags |= MESSAGE_REQUEST_BEGIN;
	transfer(play, time_us, tid, message.flags & MESSAGE_IS_CLIENT ? WRITE : READ, message);
}

static void expect_in_summary(void (*play)(struct batch *, bool), const char *wanted)
{
	struct result *result = ask_why(play, true, (struct scope){0});
	const struct table *findings = result_table(result, "findings");

	assert_true(table_rows(findings));
	const char *summary = cell_of(findings, 0, "summary")->text;

	if (!strstr(summary, wanted))
		fail_msg("%s", summary);
	result_destroy(result);
}

static void table_locked_between_statements(struct batch *play, bool is_sick)
{
	struct message holder = {.socket_id = DATABASE, .name = 1, .protocol = MESSAGE_MYSQL};

	add_threads(play, 2, true);
	transfer_named(play, MS, 1, holder, "LOCK TABLES");
	reply(play, MS, 1, DATABASE);
	play_block(play, MS, 1, EPOLL_WAIT);
	read_request(play, 2 * MS, 2, CLIENT, MESSAGE_MYSQL);
	play_block(play, 2 * MS, 2, FUTEX);
	end_wait(play, 200 * MS, 1, 0);
	holder.name = 2;
	transfer_named(play, 200 * MS, 1, holder, "UNLOCK TABLES");
	end_wait(play, 200 * MS, 2, 1);
	for (uint32_t tid = 1; tid <= 2; tid++) {
		reply(play, 200 * MS, tid, tid == 1 ? DATABASE : CLIENT);
		play_block(play, 200 * MS, tid, EPOLL_WAIT);
	}
}

static void an_idle_holder_is_told_by_the_statement_before_the_wait(void **state)
{
	expect_in_summary(table_locked_between_statements, "after LOCK TABLES");
}

/* Sessions 2 to 4 queue for session 1's row. On its way out, 2 waits briefly for 1's latch. */
static void line_up_for_a_row(struct batch *play, bool head_times_out)
{
	add_threads(play, 4, true);
	read_request(play, MS, 1, DATABASE, MESSAGE_POSTGRES);
	reply(play, MS, 1, DATABASE);
	play_block(play, MS, 1, EPOLL_WAIT);
	for (uint32_t tid = 2; tid <= 4; tid++) {
		read_request(play, 2 * MS, tid, DATABASE + tid, MESSAGE_POSTGRES);
		play_block(play, 2 * MS, tid, EPOLL_WAIT);
	}
	if (head_times_out) {
		end_wait(play, 190 * MS, 2, 0);
		play_block(play, 190 * MS, 2, EPOLL_WAIT);
	}
	end_wait(play, 200 * MS, 1, 0);
	read_request(play, 200 * MS, 1, DATABASE, MESSAGE_POSTGRES);
	end_wait(play, 200 * MS, 2, 1);
	play_block(play, 201 * MS, 2, FUTEX);
	end_wait(play, 202 * MS, 2, 1);
	end_wait(play, 203 * MS, 3, 2);
	end_wait(play, 204 * MS, 4, 3);
	for (uint32_t tid = 1; tid <= 4; tid++) {
		reply(play, 204 * MS, tid, tid == 1 ? DATABASE : DATABASE + tid);
		play_block(play, 204 * MS, tid, EPOLL_WAIT);
	}
}

static void sessions_in_line_for_a_row(struct batch *play, bool is_sick)
{
	line_up_for_a_row(play, false);
}

static void a_timer_wakes_the_head_of_the_line(struct batch *play, bool is_sick)
{
	line_up_for_a_row(play, true);
}

static void a_line_is_put_down_to_whoever_kept_its_head_waiting_longest(void **state)
{
	const char *holder = "process 1. It was waiting for its client";

	expect_in_summary(sessions_in_line_for_a_row, holder);
	expect_in_summary(a_timer_wakes_the_head_of_the_line, holder);
}

static void commit_behind_a_busy_session(struct batch *play, bool is_sick)
{
	add_threads(play, 2, true);
	read_request(play, MS, 1, DATABASE, MESSAGE_POSTGRES);
	read_request(play, MS, 2, CLIENT, MESSAGE_POSTGRES);
	play_block(play, MS, 2, FUTEX);
	wait_in(play, MS, 2 * MS, 1, NANOSLEEP);
	end_wait(play, 200 * MS, 2, 1);
	for (uint32_t tid = 1; tid <= 2; tid++) {
		reply(play, 200 * MS, tid, tid == 1 ? DATABASE : CLIENT);
		play_block(play, 200 * MS, tid, EPOLL_WAIT);
	}
}

static void a_futex_of_postgres_is_no_row_lock(void **state)
{
	expect_in_summary(commit_behind_a_busy_session, "for an internal lock");
}

static void one_request_stalls_the_loop(struct batch *play, bool is_sick)
{
	struct message login = {.socket_id = CLIENT, .name = 1, .protocol = MESSAGE_HTTP1};

	add_threads(play, 1, false);
	wait_in(play, MS, 2 * MS, 1, EPOLL_WAIT);
	transfer_named(play, 2 * MS, 1, login, "GET /login");
	wait_in(play, 2 * MS, 200 * MS, 1, NANOSLEEP);
	reply(play, 200 * MS, 1, CLIENT);
	play_block(play, 200 * MS, 1, EPOLL_WAIT);
}

static void a_stalled_loop_names_the_request_that_stalled_it(void **state)
{
	expect_in_summary(one_request_stalls_the_loop, "to serve GET /login");
}

/* Four requests come together each millisecond, and take 0.1 ms each. One sleeps for 200 ms. */
static void one_stall_in_a_busy_loop(struct batch *play, bool is_sick)
{
	uint64_t time_us = MS;

	add_threads(play, 1, false);
	for (int round = 0; round < 500; round++) {
		wait_in(play, time_us, time_us + 600, 1, EPOLL_WAIT);
		time_us += 600;
		for (uint64_t i = 0; i < 4; i++)
			arrive_on(play, time_us, CLIENT + i);
		for (uint64_t i = 0; i < 4; i++) {
			read_request(play, time_us, 1, CLIENT + i, MESSAGE_HTTP1);
			if (round == 250 && i == 0) {
				wait_in(play, time_us, time_us + 200 * MS, 1, NANOSLEEP);
				time_us += 200 * MS;
			}
			time_us += 100;
			reply(play, time_us, 1, CLIENT + i);
		}
	}
	play_block(play, time_us, 1, EPOLL_WAIT);
}

static void a_stall_is_not_charged_with_the_ordinary_queue(void **state)
{
	struct result *result = ask_why(one_stall_in_a_busy_loop, true, (struct scope){0});
	const struct cell *latency = cell_of(result_table(result, "findings"), 0, "latency_ns");

	assert_int_equal(latency->integer / NS_PER_MS, 4 * 200);
	expect_findings(result, "blocked_event_loop 200");
}

/* Two threads share one connection. The second parks until the first has its answer. */
static void two_requests_share_a_connection(struct batch *play, bool is_sick)
{
	struct message call = {.socket_id = DATABASE,
			       .flags = MESSAGE_IS_CLIENT,
			       .name = 1,
			       .protocol = MESSAGE_MYSQL};
	struct message answer = {.socket_id = DATABASE,
				 .flags = MESSAGE_IS_CLIENT | MESSAGE_REPLY_END};

	add_threads(play, 2, false);
	read_request(play, MS, 1, CLIENT, MESSAGE_HTTP1);
	transfer_named(play, MS, 1, call, "SELECT slow");
	play_block(play, MS, 1, POLL);
	read_request(play, MS, 2, CLIENT + 10, MESSAGE_HTTP1);
	play_block(play, MS, 2, FUTEX);
	end_wait(play, 200 * MS, 1, 0);
	transfer(play, 200 * MS, 1, READ, answer);
	end_wait(play, 201 * MS, 2, 1);
	reply(play, 201 * MS, 1, CLIENT);
	play_block(play, 201 * MS, 1, FUTEX);
	call.name = 2;
	transfer_named(play, 201 * MS, 2, call, "SELECT quick");
	wait_in(play, 201 * MS, 202 * MS, 2, POLL);
	transfer(play, 202 * MS, 2, READ, answer);
	reply(play, 202 * MS, 2, CLIENT + 10);
	play_block(play, 202 * MS, 2, FUTEX);
}

static void a_full_pool_names_the_call_that_keeps_it_busy(void **state)
{
	expect_in_summary(two_requests_share_a_connection, "busiest with SELECT slow");
}

static struct scene scenes[] = {
	SCENE(long_or_ordinary_sleep, "sleep 500"),
	SCENE(long_or_brief_suspension, "suspended 500"),
	SCENE(much_or_little_computing, "cpu_bound 300"),
	SCENE(slow_or_ordinary_statement, "downstream_wait 300"),
	SCENE(many_or_few_statements, "round_trips 200"),
	SCENE(quick_answers_read_late, "round_trips 200"),
	SCENE(commands_in_turn_or_pipelined, "round_trips 60"),
	SCENE(arrivals_at_once_or_in_turn, "queueing 900"),
	SCENE(tasks_in_turn_or_side_by_side, "queueing 1100"),
	SCENE(jobs_at_once_or_in_turn, "queueing 600.3"),
	SCENE(woken_by_a_session_or_a_helper, "lock_contention 200"),
	SCENE(timers_due_or_not_during_a_stall, "blocked_event_loop 60"),
	SCENE(stream_open_or_ended_during_a_stall, "blocked_event_loop 60"),
	SCENE(one_loop_or_a_pool_that_takes_turns, "blocked_event_loop 200"),
};

int main(void)
{
	struct CMUnitTest tests[ARRAY_COUNT(scenes)];

	for (size_t i = 0; i < ARRAY_COUNT(scenes); i++)
		tests[i] = test_of_scene(&scenes[i]);
	const struct CMUnitTest wordings[] = {
		cmocka_unit_test(an_idle_holder_is_told_by_the_statement_before_the_wait),
		cmocka_unit_test(a_line_is_put_down_to_whoever_kept_its_head_waiting_longest),
		cmocka_unit_test(a_futex_of_postgres_is_no_row_lock),
		cmocka_unit_test(a_stalled_loop_names_the_request_that_stalled_it),
		cmocka_unit_test(a_stall_is_not_charged_with_the_ordinary_queue),
		cmocka_unit_test(a_full_pool_names_the_call_that_keeps_it_busy),
	};

	return cmocka_run_group_tests(tests, NULL, NULL) +
	       cmocka_run_group_tests(wordings, NULL, NULL);
}
