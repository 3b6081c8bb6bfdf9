/* Keeps each service's requests within the budget of a light recording. */
#include <errno.h>
#include <sys/mman.h>

#include "base/units.h"
#include "bpf/shared_sampling.h"
#include "probe/loader.h"
#include "record/budget.h"
#include "record/collectors/collector.h"

#define UPDATE_EVERY_NS (50 * NS_PER_MS)
#define MAP_BYTES (SAMPLED_SERVICES * sizeof(struct service_sampling))

struct sampling {
	struct service_sampling *services; /* shared with the kernel side */
	struct service_sampling seen[SAMPLED_SERVICES];
	struct request_budget budgets[SAMPLED_SERVICES];
	uint64_t updated_ns;
};

static int attach(struct live *live, void *state, struct error *err)
{
	struct sampling *sampling = state;
	void *services = mmap(NULL, MAP_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED,
			      bpf_map__fd(programs_map(&live->programs, "samplings")), 0);

	if (services == MAP_FAILED)
		return loader_explain(err, errno, "map the budgets of requests");
	sampling->services = services;
	sampling->updated_ns = clock_now_ns();
	return 0;
}

static void poll(struct live *live, void *state)
{
	struct sampling *sampling = state;
	uint64_t elapsed_ns = clock_now_ns() - sampling->updated_ns;

	/* The probes of --tls cost far more, and their text must stay in step with the socket. */
	if (elapsed_ns < UPDATE_EVERY_NS || live->programs.config.groups & EVENTS_TLS)
		return;
	sampling->updated_ns += elapsed_ns;
	for (size_t i = 1; i < SAMPLED_SERVICES; i++) {
		struct service_sampling *service = &sampling->services[i];
		struct service_sampling *seen = &sampling->seen[i];
		struct demand demand = {
			.calls = __atomic_load_n(&service->calls, __ATOMIC_RELAXED) - seen->calls,
			.turns = __atomic_load_n(&service->turns, __ATOMIC_RELAXED) - seen->turns,
			.elapsed_ns = elapsed_ns,
		};

		seen->calls += demand.calls;
		seen->turns += demand.turns;
		request_budget_update(&sampling->budgets[i], demand);
		__atomic_store_n(&service->shift, sampling->budgets[i].shift, __ATOMIC_RELAXED);
	}
}

static void release(void *state)
{
	struct sampling *sampling = state;

	if (sampling->services)
		munmap(sampling->services, MAP_BYTES);
}

const struct collector sampling_collector = {
	.groups = EVENTS_TRANSFERS,
	.state_bytes = sizeof(struct sampling),
	.attach = attach,
	.poll = poll,
	.release = release,
};
