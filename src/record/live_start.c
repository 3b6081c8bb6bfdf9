/* Setting up and taking down a live source. live.c reads from it. */
#include <malloc.h>

#include "base/units.h"
#include "probe/loader.h"
#include "record/collectors/collector.h"
#include "target/privilege.h"

#define FOR_EACH_STEP(live, step, err)                                                             \
	vec_for_each(running, &(live)->collectors)                                                 \
		if (running->collector->step &&                                                    \
		    running->collector->step(live, running->state, err) < 0)                       \
	return -1

static void choose_collectors(struct live *live)
{
	for (const struct collector *const *collector = collectors; *collector; collector++) {
		if (!((*collector)->groups & live->programs.config.groups))
			continue;
		vec_push(&live->collectors,
			 (struct running_collector){.collector = *collector,
						    .state = mem_alloc((*collector)->state_bytes)});
	}
	live_update_claims(live);
}

static uint32_t light_groups(const struct live_settings *settings)
{
	uint32_t groups = settings->groups | EVENTS_LIGHT | EVENTS_REASONS;

	groups |= groups & EVENTS_SOCKETS ? EVENTS_TRANSFERS : 0;
	/* A marked request would be cut at both ends of a stretch of detail. */
	return settings->may_add_detail ? (groups & ~EVENTS_MARKS) | EVENTS_SOME_DETAIL
					: groups & ~EVENTS_HEAVY;
}

/* Messages are copied as reads and writes return, from the sockets that are watched. */
static uint32_t chosen_groups(const struct live_settings *settings)
{
	const uint32_t needed = EVENTS_TRANSFERS | EVENTS_SOCKETS;
	uint32_t groups =
		settings->is_light ? light_groups(settings) : settings->groups & ~EVENTS_TRANSFERS;

	if (settings->omits_request_names || needed & ~groups_with_implied(groups))
		return groups & ~EVENTS_MESSAGES;
	/* Mappings tell when a TLS library is loaded. */
	if (settings->reads_tls && groups & EVENTS_MESSAGES)
		return groups | EVENTS_TLS | EVENTS_MAPPINGS;
	return groups;
}

static int load(struct live *live, struct error *err)
{
	int cpu_count = libbpf_num_possible_cpus();

	if (live->settings->reads_tls && live->settings->omits_request_names)
		return error_usage(err, "give --tls or --no-request-names, not both");
	if (cpu_count <= 0 || cpu_count > MAX_CPUS)
		return error_set(err, "cannot count the CPUs in /sys/devices/system/cpu/possible");
	live->source.info.cpu_count = cpu_count;
	if (programs_open(&live->programs, chosen_groups(live->settings), &live->warnings, err) <
		    0 ||
	    drain_size_rings(&live->programs, cpu_count, live->settings->ring_bytes, err) < 0)
		return -1;
	choose_collectors(live);
	FOR_EACH_STEP(live, configure, err);
	if (programs_load(&live->programs, err) < 0)
		return -1;
	live->drain = drain_create(&live->programs, cpu_count, live->merge, err);
	return live->drain ? 0 : -1;
}

/* As events, they reach whoever reads the trace later. */
static void store_warnings(struct live *live, struct lane *lane)
{
	struct batch batch = {0};

	for (size_t i = 0; i < live->warnings.count; i++)
		batch_add_name(&batch, 0, NAME_KEY(NAME_WARNING, i), live->warnings.items[i]);
	lane_push(lane, &batch);
	strings_free(&live->warnings);
}

static int attach(struct live *live, struct error *err)
{
	struct lane *warnings = merge_add_lane(live->merge, UINT64_MAX);

	if (programs_attach(&live->programs, err) < 0)
		return -1;
	FOR_EACH_STEP(live, attach, err);
	if (drain_start(live->drain, err) < 0)
		return -1;
	FOR_EACH_STEP(live, begin, err);
	store_warnings(live, warnings);
	return 0;
}

static void describe(struct live *live)
{
	struct trace_info *info = &live->source.info;

	info->start_ns = live->session.start_ns;
	info->wall_start_ns = clock_read_ns(CLOCK_REALTIME) + info->start_ns - clock_now_ns();
	info->groups =
		live->programs.config.groups & ~(live->settings->is_light ? EVENTS_HEAVY : 0);
	info->architecture = ARCH_NATIVE;
	info->command_pid = live->session.command.pid;
}

/* Batches come and go by the thousand: keep their memory instead of faulting it in anew. */
static void tune_allocator(void)
{
	mallopt(M_MMAP_THRESHOLD, 512 * KIB);
	mallopt(M_TRIM_THRESHOLD, 16 * MIB);
}

static struct live *create(const struct live_settings *settings)
{
	struct live *live = mem_alloc(sizeof(*live));

	tune_allocator();
	loader_choose_btf(settings->btf_path);
	live->settings = settings;
	live->end_ns = UINT64_MAX;
	pthread_mutex_init(&live->detach_lock, NULL);
	live->merge = merge_create();
	return live;
}

int live_try(struct error *err)
{
	const struct live_settings settings = {.groups = EVENTS_DEFAULT, .ring_bytes = 4 * KIB};
	struct live *live = create(&settings);
	int status = load(live, err) < 0 ? -1 : programs_attach(&live->programs, err);

	live_close(live);
	return status;
}

static void detach_overdue(void *live)
{
	live_detach(live);
}

static int hook_target(struct live *live, struct error *err)
{
	live->session.callbacks =
		(struct session_callbacks){.context = live, .on_overdue = detach_overdue};
	if (load(live, err) < 0 || attach(live, err) < 0)
		return session_explain(&live->session, err);
	return 0;
}

struct live *live_start(const struct live_settings *settings, struct error *err)
{
	struct live *live = create(settings);

	if (session_open(&live->session, &settings->target, err) < 0 ||
	    hook_target(live, err) < 0 || session_start(&live->session, err) < 0) {
		live_close(live);
		return NULL;
	}
	describe(live);
	bool has_children = settings->target.command || settings->target.during;

	privilege_keep_for(live->privilege_uses | USE_FILES | (has_children ? USE_SIGNALS : 0));
	return live;
}

int live_close(struct live *live)
{
	if (live->ahead)
		live->ahead->close(live->ahead);
	session_stop_watching(&live->session);
	attachments_close(&live->programs.attachments);
	drain_destroy(live->drain);
	vec_for_each(running, &live->collectors) {
		if (running->collector->release)
			running->collector->release(running->state);
		free(running->state);
	}
	programs_close(&live->programs);
	int status = session_close(&live->session);

	merge_destroy(live->merge);
	vec_free(&live->collectors);
	batch_free(&live->passed);
	strings_free(&live->warnings);
	strings_free(&live->source.warnings);
	free(live);
	return status;
}
