/* Accept queues and unread data, from events written by hand. */
#include <inttypes.h>

#include "play.h"
#include "unit.h"

enum { SOCKET_ID = 5, SERVER = 1, TCP_FLAGS = SOCKET_STREAM | SOCKET_FOLLOWED };
enum { QUEUED = SOCKET_PASSIVE | SOCKET_UNACCEPTED };

static int64_t known_us(uint64_t time_ns)
{
	return time_ns ? (int64_t)play_us(time_ns) : -1;
}

static void log_read(void *state, const struct socket_transfer *transfer)
{
	bytes_printf(state, "established %" PRId64 " accepted %" PRId64 " readable %" PRId64 "; ",
		     known_us(transfer->socket->established_ns),
		     known_us(transfer->socket->accepted_ns), known_us(transfer->readable_ns));
}

/* Frees the play. */
static void expect(struct batch *play, const char *wanted)
{
	static const struct observer observer = {.on_transfer = log_read};
	struct model *model = model_create(&play_info, PLAY_START_NS, NULL);
	struct bytes log = {0};

	model_observe(model, &observer, &log);
	model_feed(model, play->events.items, play->events.count);
	model_finish(model, play_ns(1000));
	assert_string_equal(log.items, wanted);
	model_destroy(model);
	batch_free(play);
	vec_free(&log);
}

static void add_record(struct batch *play, uint64_t time_us, struct socket_record record)
{
	play_add(play, time_us, SERVER,
		 (struct event){.kind = EVENT_SOCKET,
				.a = SOCKET_ID,
				.payload = &record,
				.payload_bytes = sizeof(record)});
}

static void describe(struct batch *play, uint64_t time_us, enum socket_news news, enum fd_kind kind,
		     uint8_t flags)
{
	struct socket_record record = {
		.ends = {.kind = kind, .phase = PHASE_ESTABLISHED, .flags = flags}, .news = news};

	add_record(play, time_us, record);
}

static void tell(struct batch *play, uint64_t time_us, enum event_kind kind, uint32_t flags,
		 uint64_t size_bytes)
{
	play_add(play, time_us, SERVER,
		 (struct event){.kind = kind, .aux = flags, .a = SOCKET_ID, .b = size_bytes});
}

static void accept_at(struct batch *play, uint64_t time_us)
{
	struct holder holder = {.pid = SERVER, .tid = SERVER};

	play_add(play, time_us, SERVER,
		 (struct event){.kind = EVENT_ACCEPT,
				.a = SOCKET_ID,
				.payload = &holder,
				.payload_bytes = sizeof(holder)});
}

static struct batch queue_connection(enum fd_kind kind, uint8_t flags)
{
	struct batch play = {0};

	play_thread(&play, SERVER, SERVER);
	describe(&play, 10, SOCKET_OPENED, kind, flags | QUEUED);
	return play;
}

TEST(a_connection_and_its_data_wait_for_the_accept)
{
	struct batch play = queue_connection(FD_TCP, TCP_FLAGS);

	tell(&play, 20, EVENT_READABLE, ARRIVAL_FIRST, 100);
	accept_at(&play, 50);
	play_call(&play, 60, SERVER, READ, SOCKET_ID);
	expect(&play, "established 10 accepted 50 readable 20; ");
}

TEST(data_that_came_with_the_handshake_dates_from_it)
{
	struct batch play = queue_connection(FD_TCP, TCP_FLAGS);

	tell(&play, 50, EVENT_READABLE, ARRIVAL_FIRST | ARRIVAL_LATE, 100);
	accept_at(&play, 50);
	play_call(&play, 60, SERVER, READ, SOCKET_ID);
	expect(&play, "established 10 accepted 50 readable 10; ");
}

TEST(a_unix_connection_stays_the_same_through_its_accept)
{
	struct batch play = queue_connection(FD_UNIX, SOCKET_STREAM);

	tell(&play, 20, EVENT_READABLE, ARRIVAL_FIRST, 100);
	describe(&play, 50, SOCKET_SEEN, FD_UNIX, SOCKET_STREAM | SOCKET_PASSIVE);
	accept_at(&play, 50);
	play_call(&play, 60, SERVER, READ, SOCKET_ID);
	expect(&play, "established 10 accepted 50 readable 20; ");
}

static struct batch accept_before_news(uint64_t later_peer_id)
{
	struct batch play = queue_connection(FD_UNIX, SOCKET_STREAM);
	struct socket_record later = {.ends = {.kind = FD_UNIX, .flags = SOCKET_STREAM | QUEUED},
				      .news = SOCKET_OPENED,
				      .peer_id = later_peer_id};

	accept_at(&play, 20);
	add_record(&play, 30, later);
	play_call(&play, 60, SERVER, READ, SOCKET_ID);
	return play;
}

TEST(news_of_a_unix_connection_can_follow_its_accept)
{
	struct batch same = accept_before_news(0);
	struct batch another = accept_before_news(SOCKET_ID + 1);

	expect(&same, "established 10 accepted 20 readable -1; ");
	expect(&another, "established 30 accepted -1 readable -1; ");
}

TEST(one_that_was_never_accepted_leaves_nothing_to_the_next_with_its_id)
{
	struct batch play = queue_connection(FD_UNIX, SOCKET_STREAM);

	tell(&play, 20, EVENT_READABLE, ARRIVAL_FIRST, 100);
	describe(&play, 50, SOCKET_SEEN, FD_UNIX, SOCKET_STREAM);
	play_call(&play, 60, SERVER, READ, SOCKET_ID);
	expect(&play, "established -1 accepted -1 readable -1; ");
}

TEST(a_tls_record_is_taken_whole_however_little_a_read_returns)
{
	struct batch play = queue_connection(FD_TCP, TCP_FLAGS);
	const uint64_t left_bytes[] = {229, 229, 0};

	tell(&play, 20, EVENT_READABLE, ARRIVAL_FIRST, 229);
	tell(&play, 30, EVENT_READABLE, 0, 229);
	for (size_t i = 0; i < ARRAY_COUNT(left_bytes); i++) {
		play_enter(&play, 60 + i, SERVER, READ, SOCKET_ID);
		tell(&play, 60 + i, EVENT_SOCKET_UNREAD, 0, left_bytes[i]);
		play_exit(&play, 61 + i, SERVER, 100);
	}
	expect(&play,
	       "established 10 accepted -1 readable 20; established 10 accepted -1 readable 20; "
	       "established 10 accepted -1 readable 30; ");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_connection_and_its_data_wait_for_the_accept),
		cmocka_unit_test(data_that_came_with_the_handshake_dates_from_it),
		cmocka_unit_test(a_unix_connection_stays_the_same_through_its_accept),
		cmocka_unit_test(news_of_a_unix_connection_can_follow_its_accept),
		cmocka_unit_test(
			one_that_was_never_accepted_leaves_nothing_to_the_next_with_its_id),
		cmocka_unit_test(a_tls_record_is_taken_whole_however_little_a_read_returns),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
