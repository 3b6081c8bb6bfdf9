#include "record/drain.h"

#include <errno.h>
#include <poll.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/thread.h"
#include "base/units.h"
#include "probe/loader.h"
#include "record/catch_up.h"
#include "record/kernel_ring.h"
#include "target/privilege.h"
#include "trace/submerge.h"

/* How long after its clock read a record is expected to be in the ring. */
#define SETTLE_NS (10 * NS_PER_MS)
/* The events that may wait for the consumer, over all CPUs, before the rings are left to fill. */
#define BACKLOG_BYTES (32 * MIB)

enum { BATCH_EVENTS = 4096, BATCHES_PER_TURN = 16 };
enum { BUSY_PAUSE_MS = 5, MANY_EVENTS = 2000 };
/* Each round wakes two threads, which costs as much as hundreds of events do. */
enum { EVENTS_PER_ROUND = 16000, MOST_BUSY_PAUSE_MS = 20 };
/* A few large records fill a ring as many small ones do. */
enum { BYTES_LIKE_AN_EVENT = 128 };
/* Waking is most of an idle recorder's cost, so it sleeps as long as the ring can take a burst. */
enum { LEAST_QUIET_PAUSE_MS = 40, MOST_QUIET_PAUSE_MS = 100, BURST_BYTES_PER_MS = 128 << 10 };

struct outlet {
	struct ring ring;
	struct lane *lane;
};

struct worker {
	struct drain *drain;
	struct outlet *outlets;
	size_t outlet_count;
	struct submerge submerge; /* unless it is the only worker */
	pthread_t thread;
};

struct drain {
	const struct programs *programs;
	void *memory;
	size_t memory_bytes;
	size_t lane_limit_bytes;
	VEC(struct outlet) outlets;
	VEC(struct worker) workers;
	size_t started_workers;
	int ready_fd;
	int finish_fd;
	atomic_bool is_finishing;
	atomic_bool is_abandoned;
	atomic_bool has_reopened;
};

/* Gives each CPU's outlet to a worker, and a lane. */
static void assign_workers(struct drain *drain, struct merge *merge)
{
	size_t cpu_count = drain->outlets.count;
	size_t share = cpu_count <= 64 ? 8 : 16;

	for (size_t first = 0; first < cpu_count; first += share) {
		struct worker worker = {.drain = drain,
					.outlets = drain->outlets.items + first,
					.outlet_count = min_u64(share, cpu_count - first)};

		if (cpu_count > share)
			worker.submerge = submerge_create(merge);
		for (size_t i = 0; i < worker.outlet_count; i++)
			worker.outlets[i].lane = merge_add_lane(
				cpu_count > share ? worker.submerge.merge : merge, 0);
		vec_push(&drain->workers, worker);
	}
}

static size_t element_bytes(const struct programs *programs)
{
	const size_t page_bytes = sizeof(struct cpu_page);
	size_t records_bytes = programs->is_legacy
				       ? MAX_STAGED_RECORDS * sizeof(struct staged_record)
				       : programs->config.ring_mask + 1 + RECORD_MAX_BYTES;

	/* Rounded up, to keep the next CPU's page aligned. */
	return page_bytes + (records_bytes + page_bytes - 1) / page_bytes * page_bytes;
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
	if (programs->is_legacy)
		bpf_map__set_max_entries(programs_map(programs, "kernel_rings"), cpu_count);
	return 0;
}

static int open_kernel_rings(struct drain *drain, struct error *err)
{
	int code = 0;

	vec_for_each(outlet, &drain->outlets)
		code = code ? code : kernel_ring_open(&outlet->ring, drain->programs);
	vec_for_each(outlet, &drain->outlets)
		code = code ? code : kernel_ring_await(&outlet->ring);
	return code ? loader_explain(err, code, "make the event rings") : 0;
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

		vec_push(&drain->outlets, (struct outlet){.ring = ring});
	}
	assign_workers(drain, merge);
	if (programs->is_legacy && open_kernel_rings(drain, err) < 0) {
		drain_destroy(drain);
		return NULL;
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

		is_empty =
			(ring->kernel ? kernel_ring_read : ring_read)(ring, &batch, BATCH_EVENTS);
		size_t count = batch.events.count;

		*moved += count + batch.payload_bytes / BYTES_LIKE_AN_EVENT;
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

static int next_pause_ms(const struct drain *drain, uint64_t last_ms, size_t moved)
{
	uint64_t fill_ms = drain->programs->config.ring_usable_bytes / BURST_BYTES_PER_MS;
	uint64_t quiet_ms = min_u64(max_u64(fill_ms, LEAST_QUIET_PAUSE_MS), MOST_QUIET_PAUSE_MS);
	uint64_t busy_ms = min_u64(fill_ms / BEHIND_PART, MOST_BUSY_PAUSE_MS);

	if (moved < MANY_EVENTS)
		return (int)min_u64(2 * last_ms, quiet_ms);
	return (int)max_u64(min_u64(last_ms * EVENTS_PER_ROUND / moved, busy_ms), BUSY_PAUSE_MS);
}

static double fullest_share(const struct worker *worker)
{
	uint64_t most_bytes = 0;

	for (size_t i = 0; i < worker->outlet_count; i++)
		most_bytes = max_u64(most_bytes, ring_unread_bytes(&worker->outlets[i].ring));
	return ratio(most_bytes, worker->drain->programs->config.ring_usable_bytes);
}

static void *work(void *argument)
{
	struct worker *worker = argument;
	struct drain *drain = worker->drain;
	struct pollfd finish = {.fd = drain->finish_fd, .events = POLLIN};
	struct catch_up catch_up = {0};
	int pause_ms = BUSY_PAUSE_MS;

	privilege_keep_for(USE_PRIORITY);
	while (!drain->is_abandoned) {
		bool is_last_round = drain->is_finishing;
		bool are_empty = true;
		size_t moved = 0;

		for (size_t i = 0; i < worker->outlet_count; i++)
			are_empty &= empty_outlet(drain, &worker->outlets[i], &moved);
		if (worker->submerge.merge)
			are_empty &= submerge_flush(&worker->submerge,
						    worker->outlet_count * drain->lane_limit_bytes);
		catch_up_update(&catch_up, fullest_share(worker), are_empty);
		if (are_empty && is_last_round)
			break;
		if (moved >= MANY_EVENTS || !are_empty)
			eventfd_write(drain->ready_fd, 1);
		pause_ms = next_pause_ms(drain, pause_ms, moved);
		if (are_empty)
			poll(&finish, 1, pause_ms);
		else if (!moved)
			poll(NULL, 0, 1);
	}
	catch_up_stop(&catch_up);
	for (size_t i = 0; i < worker->outlet_count; i++)
		lane_promise(worker->outlets[i].lane, UINT64_MAX);
	if (worker->submerge.merge)
		submerge_flush(&worker->submerge, SIZE_MAX);
	eventfd_write(drain->ready_fd, 1);
	return NULL;
}

int drain_start(struct drain *drain, struct error *err)
{
	vec_for_each(worker, &drain->workers) {
		if (start_thread(&worker->thread, "hookline-drain", work, worker, err) < 0)
			return -1;
		drain->started_workers++;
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
	for (size_t i = 0; i < drain->started_workers; i++)
		pthread_join(drain->workers.items[i].thread, NULL);
	vec_for_each(worker, &drain->workers)
		submerge_free(&worker->submerge);
	vec_for_each(outlet, &drain->outlets)
		kernel_ring_close(&outlet->ring);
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
