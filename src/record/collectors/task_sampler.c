#include "record/collectors/task_sampler.h"

#include "base/clock.h"
#include "base/units.h"
#include "trace/parked_event.h"

#define MEAN_PAUSE_NS (40 * NS_PER_MS)
/* A read takes about a microsecond, so this keeps the cost to about 2% of a CPU. */
#define PAUSE_PER_READ_NS (75 * NS_PER_US)
#define LONGEST_PAUSE_NS (2 * NS_PER_S)

enum { TASKS_PER_PROCESS = 256, LEAST_TASKS_PER_PROCESS = 16, TASKS_PER_SAMPLE = 1024 };

static void add_events(struct batch *batch, const struct task_census *census,
		       struct parked_count count, uint64_t time_ns)
{
	vec_for_each(entry, &census->found.entries) {
		for (uint64_t left = *(const size_t *)(*entry)->value; left; left -= count.tasks) {
			count.tasks = min_u64(left, MAX_PARKED_TASKS);
			batch_add(batch, &(struct event){.time_ns = time_ns,
							 .kind = EVENT_PARKED,
							 .a = parked_count_pack(count),
							 .payload = (*entry)->key,
							 .payload_bytes = (*entry)->key_bytes});
		}
	}
}

/* Returns how many reads it took. */
static size_t sample(struct runtimes *runtimes, uint32_t period_ms, struct batch *batch)
{
	struct runtime_pids pids = runtimes_with_tasks(runtimes);
	size_t reads = 0;

	vec_for_each(pid, &pids) {
		uint64_t now_ns = clock_now_ns();
		struct task_census census = {
			.most_tasks =
				min_u64(TASKS_PER_PROCESS, max_u64(TASKS_PER_SAMPLE / pids.count,
								   LEAST_TASKS_PER_PROCESS)),
			.random = now_ns};

		runtimes_sample_tasks(runtimes, *pid, &census);
		add_events(batch, &census,
			   (struct parked_count){.pid = *pid, .period_ms = period_ms}, now_ns);
		reads += census.reads;
		dict_free(&census.found, NULL);
	}
	vec_free(&pids);
	return reads;
}

static int by_end(const void *left, const void *right)
{
	return ORDER(((const struct runtime_pause *)left)->end_ns,
		     ((const struct runtime_pause *)right)->end_ns);
}

/* Done at every poll, so that a pause reaches the model before the requests that it delayed. */
static void add_pauses(struct task_sampler *sampler, struct runtimes *runtimes, uint64_t start_ns,
		       struct batch *batch)
{
	struct runtime_pids pids = runtimes_with_tasks(runtimes);
	struct runtime_pauses pauses = {0};

	vec_for_each(pid, &pids)
		runtimes_read_pauses(runtimes, *pid, start_ns, &pauses);
	vec_sort(&pauses, by_end);
	vec_for_each(pause, &pauses)
		batch_add(batch,
			  &(struct event){.time_ns = max_u64(pause->end_ns, sampler->polled_ns),
					  .kind = EVENT_WORLD_STOPPED,
					  .a = (uint64_t)pause->pid,
					  .b = pause->duration_ns});
	sampler->next_pauses_ns = clock_now_ns() + pids.count * PAUSE_PER_READ_NS;
	vec_free(&pauses);
	vec_free(&pids);
}

static void sample_if_due(struct task_sampler *sampler, struct runtimes *runtimes,
			  uint64_t start_ns, struct batch *batch)
{
	size_t known = batch->events.count;
	uint64_t now_ns = clock_now_ns();

	sampler->sampled_ns = max_u64(sampler->sampled_ns, start_ns);
	if (now_ns < sampler->next_ns || now_ns - NS_PER_MS < sampler->sampled_ns)
		return;
	uint64_t period_ms = (now_ns - sampler->sampled_ns) / NS_PER_MS;
	size_t reads = sample(runtimes, min_u64(period_ms, MAX_PARKED_PERIOD_MS), batch);
	uint64_t pause_ns =
		min_u64(max_u64(MEAN_PAUSE_NS, reads * PAUSE_PER_READ_NS), LONGEST_PAUSE_NS);

	sampler->sampled_ns += period_ms * NS_PER_MS;
	sampler->has_found_tasks = batch->events.count > known;
	/* A fixed pause would fall into step with a program's own timers. */
	sampler->next_ns = now_ns + pause_ns / 2 + hash_bytes(&now_ns, sizeof(now_ns)) % pause_ns;
}

void task_sampler_poll(struct task_sampler *sampler, struct runtimes *runtimes, uint64_t start_ns,
		       struct batch *batch)
{
	uint64_t now_ns = clock_now_ns();

	if (now_ns >= sampler->next_pauses_ns)
		add_pauses(sampler, runtimes, start_ns, batch);
	sample_if_due(sampler, runtimes, start_ns, batch);
	sampler->polled_ns =
		batch->events.count ? max_u64(vec_last(&batch->events)->time_ns, now_ns) : now_ns;
}

uint64_t task_sampler_due_ns(const struct task_sampler *sampler)
{
	if (!sampler->next_ns)
		return sampler->sampled_ns + NS_PER_MS;
	return sampler->has_found_tasks ? sampler->next_ns : 0;
}
