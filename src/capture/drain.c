#include "capture/drain.h"

#include <errno.h>
#include <poll.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/units.h"
#include "capture/loader.h"
#include "capture/ring.h"
#include "capture/stop.h"

/* How long after its clock read a record is expected to be in the ring. */
#define SETTLE_NS (10 * NS_PER_MS)
/* The events that may wait for the consumer, over all CPUs, before the rings are left to fill. */
#define BACKLOG_BYTES (32 * MIB)

enum { CPUS_PER_THREAD = 16, BATCH_EVENTS = 4096, BATCHES_PER_TURN = 16 };
enum { BUSY_PAUSE_MS = 5, QUIET_PAUSE_MS = 40, MANY_EVENTS = 2000, DRAIN_NICENESS = -10 };

struct outlet {
	struct ring ring;
	struct lane *lane;
};

struct worker {
	struct drain *drain;
	struct outlet *outlets;
	size_t outlet_count;
	pthread_t thread;
};

struct drain {
	const struct programs *programs;
	void *memory;
	size_t memory_bytes;
	size_t lane_limit_bytes;
	VEC(struct outlet) outlets;
	VEC(struct worker) workers;
	int ready_fd;
	int finish_fd;
	atomic_bool is_finishing;
	atomic_bool is_abandoned;
	atomic_bool has_reopened;
};

static size_t element_bytes(const struct programs *programs)
{
	return sizeof(struct cpu_page) + programs->config.ring_mask + 1 + RECORD_MAX_BYTES;
}

int drain_size_rings(struct programs *programs, unsigned cpu_count, uint64_t ring_bytes,
		     struct error *err)
{
	struct bpf_map *map = programs_map(programs, "rings");
	uint64_t size_bytes = 2 * (uint64_t)RING_MARGIN_BYTES;

	if (!ring_bytes)
		ring_bytes = cpu_count <= 8 ? 16 * MIB : cpu_count <= 32 ? 8 * MIB : 4 * MIB;
	if (ring_bytes < 4 * KIB || ring_bytes > RING_MAX_BYTES)
		return error_usage(err, "--ring-size must be between 4K and %s",
				   format_size(RING_MAX_BYTES).text);
	while (size_bytes < ring_bytes)
		size_bytes *= 2;
	programs->config.ring_mask = size_bytes - 1;
	programs->config.ring_usable_bytes = min_u64(ring_bytes, size_bytes - RING_MARGIN_BYTES);
	bpf_map__set_value_size(map, element_bytes(programs));
	bpf_map__set_max_entries(map, cpu_count);
	return 0;
}

struct drain *drain_create(struct programs *programs, unsigned cpu_count, struct merge *merge,
			   struct error *err)
{
	struct drain *drain = mem_alloc(sizeof(*drain));

	drain->programs = programs;
	drain->lane_limit_bytes = max_u64(BACKLOG_BYTES / cpu_count, 256 * KIB);
	drain->ready_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	drain->finish_fd = eventfd(0, EFD_CLOEXEC);
	drain->memory_bytes = element_bytes(programs) * cpu_count;
	drain->memory = mmap(NULL, drain->memory_bytes, PROT_READ | PROT_WRITE, MAP_SHARED,
			     bpf_map__fd(programs_map(programs, "rings")), 0);
	if (drain->memory == MAP_FAILED || drain->ready_fd < 0 || drain->finish_fd < 0) {
		loader_explain(err, errno, "map the event rings");
		drain_destroy(drain);
		return NULL;
	}
	madvise(drain->memory, drain->memory_bytes, MADV_DONTFORK);
	for (unsigned cpu = 0; cpu < cpu_count; cpu++) {
		struct ring ring = {
			.page = (void *)((char *)drain->memory + cpu * element_bytes(programs)),
			.mask = programs->config.ring_mask,
			.time_ns = clock_now_ns(),
			.cpu = cpu,
		};

		vec_push(&drain->outlets, (struct outlet){ring, merge_add_lane(merge, 0)});
	}
	return drain;
}

/* Returns whether nothing is left in the ring or to come from it. */
static bool empty_outlet(struct drain *drain, struct outlet *outlet, size_t *moved)
{
	struct ring *ring = &outlet->ring;
	uint64_t settled_ns = clock_now_ns() - SETTLE_NS;
	bool is_empty = false;

	for (int turn = 0;
	     turn < BATCHES_PER_TURN && lane_backlog_bytes(outlet->lane) < drain->lane_limit_bytes;
	     turn++) {
		struct batch batch = {0};

		is_empty = ring_read(ring, &batch, BATCH_EVENTS);
		size_t count = batch.events.count;

		*moved += count;
		lane_push(outlet->lane, &batch);
		batch_free(&batch);
		if (is_empty || !count)
			break;
	}
	if (is_empty)
		ring->time_ns = max_u64(ring->time_ns, settled_ns);
	lane_promise(outlet->lane, min_u64(ring->time_ns, settled_ns));
	if (!is_empty || !__atomic_load_n(&ring->page->is_dropping, __ATOMIC_RELAXED) ||
	    programs_run(drain->programs, "sync_cpu", ring->cpu) != 0)
		return is_empty;
	drain->has_reopened = true;
	return false;
}

static void *work(void *argument)
{
	struct worker *worker = argument;
	struct drain *drain = worker->drain;
	struct pollfd finish = {.fd = drain->finish_fd, .events = POLLIN};
	int pause_ms = BUSY_PAUSE_MS;

	/* Where it is allowed, this keeps the rings moving on a saturated machine. */
	setpriority(PRIO_PROCESS, gettid(), DRAIN_NICENESS);
	while (!drain->is_abandoned) {
		bool is_last_round = drain->is_finishing;
		bool are_empty = true;
		size_t moved = 0;

		for (size_t i = 0; i < worker->outlet_count; i++)
			are_empty &= empty_outlet(drain, &worker->outlets[i], &moved);
		if (are_empty && is_last_round)
			break;
		if (moved >= MANY_EVENTS || !are_empty)
			eventfd_write(drain->ready_fd, 1);
		pause_ms = moved >= MANY_EVENTS ? BUSY_PAUSE_MS
						: (int)min_u64(2 * pause_ms, QUIET_PAUSE_MS);
		if (are_empty)
			poll(&finish, 1, pause_ms);
		else if (!moved)
			poll(NULL, 0, 1);
	}
	for (size_t i = 0; i < worker->outlet_count; i++)
		lane_promise(worker->outlets[i].lane, UINT64_MAX);
	eventfd_write(drain->ready_fd, 1);
	return NULL;
}

int drain_start(struct drain *drain, struct error *err)
{
	vec_reserve(&drain->workers, drain->outlets.count / CPUS_PER_THREAD + 1);
	for (size_t first = 0; first < drain->outlets.count; first += CPUS_PER_THREAD) {
		struct worker *worker = &drain->workers.items[drain->workers.count];

		*worker = (struct worker){drain, drain->outlets.items + first,
					  min_u64(CPUS_PER_THREAD, drain->outlets.count - first)};
		if (start_thread(&worker->thread, "hookline-drain", work, worker, err) < 0)
			return -1;
		drain->workers.count++;
	}
	return 0;
}

void drain_finish(struct drain *drain)
{
	drain->is_finishing = true;
	eventfd_write(drain->finish_fd, 1);
}

void drain_destroy(struct drain *drain)
{
	if (!drain)
		return;
	drain->is_abandoned = true;
	drain_finish(drain);
	vec_for_each(worker, &drain->workers)
		pthread_join(worker->thread, NULL);
	if (drain->memory != MAP_FAILED)
		munmap(drain->memory, drain->memory_bytes);
	close(drain->ready_fd);
	close(drain->finish_fd);
	vec_free(&drain->outlets);
	vec_free(&drain->workers);
	free(drain);
}

int drain_ready_fd(const struct drain *drain)
{
	return drain->ready_fd;
}

bool drain_take_reopened(struct drain *drain)
{
	return atomic_exchange(&drain->has_reopened, false);
}

uint64_t drain_failed_allocations(const struct drain *drain)
{
	uint64_t failed = 0;

	vec_for_each(outlet, &drain->outlets)
		failed += __atomic_load_n(&outlet->ring.page->failed_allocations, __ATOMIC_RELAXED);
	return failed;
}
