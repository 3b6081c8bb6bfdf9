#include "record/collectors/stack_feed.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/thread.h"
#include "base/units.h"
#include "probe/loader.h"
#include "target/privilege.h"

/* How long after its clock read a stack is expected to be pending or in the ring. */
#define SETTLE_NS (10 * NS_PER_MS)
/* A thread can stay in the kernel for long. The merge waits this long for its user stack. */
#define PENDING_LIMIT_NS (500 * NS_PER_MS)
/* The copies that may wait to be unwound, before the ring is left to fill. */
#define BACKLOG_BYTES (32 * MIB)

/* Waking is most of what an idle recorder costs, so after a second without stacks it is rarer. */
enum { PAUSE_MS = 20, QUIET_PAUSE_MS = 100, QUIET_ROUNDS = 50 };

struct stack_feed {
	struct ring_buffer *ring;
	struct stack_scratch *scratch;
	struct pattern_table *patterns;
	unsigned cpu_count;
	struct lane *lane;
	VEC(struct event) held; /* read, but an earlier one may yet come; it owns their payloads */
	size_t held_bytes;
	int finish_fd;
	pthread_t thread;
	bool is_running;
};

void stack_feed_size_maps(struct programs *programs, unsigned cpu_count)
{
	uint32_t ring_bytes = 4 * MIB;

	while (ring_bytes < cpu_count * MIB && ring_bytes < 64 * MIB)
		ring_bytes *= 2;
	bpf_map__set_max_entries(programs_map(programs, "stack_ring"), ring_bytes);
	bpf_map__set_max_entries(programs_map(programs, "stack_scratch"), cpu_count + 1);
}

struct event raw_stack_event(const struct raw_stack *stack)
{
	return (struct event){.time_ns = stack->time_ns,
			      .kind = EVENT_RAW_STACK,
			      .cpu = stack->cpu,
			      .payload = stack,
			      .payload_bytes = RAW_STACK_HEAD_BYTES + stack->copy_bytes};
}

/* An error stops the reading, which would otherwise last as long as the ring is being filled. */
static int hold(void *context, void *stack, size_t size_bytes)
{
	struct stack_feed *feed = context;

	struct event event = raw_stack_event(mem_copy(stack, size_bytes));

	event.payload_bytes = size_bytes;
	vec_push(&feed->held, event);
	feed->held_bytes += size_bytes;
	return feed->held_bytes < BACKLOG_BYTES ? 0 : -ENOBUFS;
}

static void push_until(struct stack_feed *feed, uint64_t complete_ns)
{
	struct batch batch = {0};
	size_t kept = 0;

	vec_sort(&feed->held, events_by_time);
	vec_for_each(event, &feed->held) {
		if (event->time_ns > complete_ns) {
			feed->held.items[kept++] = *event;
			continue;
		}
		vec_push(&batch.events, *event);
		vec_push(&batch.payloads, (void *)event->payload);
		batch.payload_bytes += event->payload_bytes;
	}
	feed->held.count = kept;
	feed->held_bytes -= batch.payload_bytes;
	lane_push(feed->lane, &batch);
	lane_promise(feed->lane, complete_ns);
}

/* Call it before reading the ring: every stack up to this time is in there by then. */
static uint64_t find_complete_ns(const struct stack_feed *feed)
{
	uint64_t now_ns = clock_now_ns();
	uint64_t complete_ns = now_ns - SETTLE_NS;

	for (unsigned cpu = 0; cpu < feed->cpu_count; cpu++) {
		uint64_t pending_ns =
			__atomic_load_n(&feed->scratch[cpu + 1].pending_ns, __ATOMIC_ACQUIRE);

		if (pending_ns && pending_ns + PENDING_LIMIT_NS > now_ns)
			complete_ns = min_u64(complete_ns, pending_ns - 1);
	}
	return complete_ns;
}

static void *feed_stacks(void *argument)
{
	struct stack_feed *feed = argument;
	struct pollfd finish = {.fd = feed->finish_fd, .events = POLLIN};
	uint64_t empty_rounds = 0;

	privilege_keep_for(0);
	while (poll(&finish, 1, empty_rounds < QUIET_ROUNDS ? PAUSE_MS : QUIET_PAUSE_MS) <= 0) {
		uint64_t complete_ns = find_complete_ns(feed);

		if (lane_backlog_bytes(feed->lane) >= BACKLOG_BYTES)
			continue;
		if (ring_buffer__consume(feed->ring) < 0)
			complete_ns = vec_last(&feed->held)->time_ns;
		empty_rounds = feed->held.count ? 0 : empty_rounds + 1;
		push_until(feed, complete_ns);
	}
	return NULL;
}

static size_t scratch_bytes(const struct stack_feed *feed)
{
	return (feed->cpu_count + 1) * sizeof(*feed->scratch);
}

static void *map_array(const struct programs *programs, const char *name, size_t size_bytes)
{
	return mmap(NULL, size_bytes, PROT_READ | PROT_WRITE, MAP_SHARED,
		    bpf_map__fd(programs_map(programs, name)), 0);
}

struct stack_feed *stack_feed_start(struct programs *programs, unsigned cpu_count,
				    struct lane *lane, struct error *err)
{
	struct stack_feed *feed = mem_alloc(sizeof(*feed));

	feed->cpu_count = cpu_count;
	feed->lane = lane;
	feed->finish_fd = eventfd(0, EFD_CLOEXEC);
	feed->scratch = map_array(programs, "stack_scratch", scratch_bytes(feed));
	feed->patterns = map_array(programs, "stack_patterns", sizeof(*feed->patterns));
	feed->ring = ring_buffer__new(bpf_map__fd(programs_map(programs, "stack_ring")), hold, feed,
				      NULL);
	if (feed->finish_fd < 0 || feed->scratch == MAP_FAILED || feed->patterns == MAP_FAILED ||
	    !feed->ring)
		loader_explain(err, errno, "map the ring of stacks");
	else
		feed->is_running =
			start_thread(&feed->thread, "hookline-stacks", feed_stacks, feed, err) == 0;
	if (feed->is_running)
		return feed;
	stack_feed_destroy(feed);
	return NULL;
}

static void stop(struct stack_feed *feed)
{
	if (!feed->is_running)
		return;
	eventfd_write(feed->finish_fd, 1);
	pthread_join(feed->thread, NULL);
	feed->is_running = false;
}

void stack_feed_finish(struct stack_feed *feed)
{
	stop(feed);
	ring_buffer__consume(feed->ring);
	push_until(feed, UINT64_MAX);
}

void stack_feed_destroy(struct stack_feed *feed)
{
	if (!feed)
		return;
	stop(feed);
	vec_for_each(event, &feed->held)
		free((void *)event->payload);
	vec_free(&feed->held);
	ring_buffer__free(feed->ring);
	if (feed->scratch != MAP_FAILED)
		munmap(feed->scratch, scratch_bytes(feed));
	if (feed->patterns != MAP_FAILED)
		munmap(feed->patterns, sizeof(*feed->patterns));
	close(feed->finish_fd);
	free(feed);
}

struct stack_scratch *stack_feed_scratch(const struct stack_feed *feed)
{
	return feed->scratch;
}

struct pattern_table *stack_feed_patterns(const struct stack_feed *feed)
{
	return feed->patterns;
}
