/* The facts and names that let a trace stand alone: the machine, its interrupts, cgroups. */
#include <string.h>
#include <sys/utsname.h>

#include "base/file.h"
#include "base/units.h"
#include "record/collectors/collector.h"
#include "target/cgroup.h"

enum { CGROUPS_BETWEEN_SWEEPS = 32 };

struct names {
	struct map cgroups; /* the path of each that is named; empty if its folder cannot be seen */
	size_t swept_count; /* how many the last sweep left */
};

static void add_fact(struct batch *batch, enum fact fact, const char *text)
{
	batch_add_name(batch, 0, NAME_KEY(NAME_FACT, fact), text);
}

static void add_irq_names(struct batch *batch)
{
	struct bytes content = {0};
	struct error ignored;
	char *state = NULL;

	if (file_read("/proc/interrupts", 64 * MIB, &content, &ignored) == 0) {
		for (char *line = strtok_r((char *)content.items, "\n", &state); line;
		     line = strtok_r(NULL, "\n", &state)) {
			char *rest;
			unsigned long number = strtoul(line, &rest, 10);
			const char *space = strrchr(line, ' ');

			if (rest != line && *rest == ':' && space)
				batch_add_name(batch, 0, NAME_KEY(NAME_IRQ, IRQ_DEVICE | number),
					       space + 1);
		}
	}
	vec_free(&content);
}

static int configure(struct live *live, void *state, struct error *err)
{
	struct batch batch = {0};
	struct utsname system;
	char *target = target_describe(&live->settings->target);
	char *cpu_model = file_read_field("/proc/cpuinfo", "model name\t: ");

	uname(&system);
	add_fact(&batch, FACT_HOST, system.nodename);
	add_fact(&batch, FACT_KERNEL, system.release);
	add_fact(&batch, FACT_TARGET, target);
	add_fact(&batch, FACT_VERSION, HOOKLINE_VERSION);
	if (cpu_model)
		add_fact(&batch, FACT_CPU_MODEL, cpu_model);
	if (live->programs.config.groups & EVENTS_IRQS)
		add_irq_names(&batch);
	lane_push(merge_add_lane(live->merge, UINT64_MAX), &batch);
	free(cpu_model);
	free(target);
	return 0;
}

static bool is_gone(const struct map_entry *cgroup)
{
	const char *path = cgroup->value;
	struct error ignored;
	uint64_t id;

	return *path && (cgroup_find(path, &id, &ignored) < 0 || id != cgroup->key);
}

/* Containers come and go, and their names must not pile up in memory and in every keyframe. */
static void sweep(struct live *live, struct names *names, uint64_t time_ns)
{
	struct map all = names->cgroups;
	struct batch batch = {0};

	names->cgroups = (struct map){0};
	map_for_each(cgroup, &all) {
		if (!is_gone(cgroup)) {
			map_put(&names->cgroups, cgroup->key, cgroup->value);
			continue;
		}
		batch_add_name(&batch, time_ns, NAME_KEY(NAME_CGROUP, cgroup->key), "");
		free(cgroup->value);
	}
	names->swept_count = names->cgroups.count;
	live_pass_batch(live, &batch);
	batch_free(&batch);
	map_free(&all, NULL);
}

static void name_cgroup(struct live *live, struct names *names, const struct event *event)
{
	const struct thread_record *thread = event->payload;
	char *path = cgroup_of_thread((pid_t)thread->tid);
	struct batch batch = {0};
	struct error ignored;
	uint64_t id = thread->cgroup_id;
	bool is_found = path && cgroup_find(path, &id, &ignored) == 0;

	/* The thread may have moved on since the event. If there is no telling, assume not. */
	if (path && id == thread->cgroup_id) {
		char *quota = cgroup_cpu_quota(path);

		map_put(&names->cgroups, id, mem_string(is_found ? path : ""));
		batch_add_name(&batch, event->time_ns, NAME_KEY(NAME_CGROUP, id), path);
		if (quota)
			batch_add_name(&batch, event->time_ns, NAME_KEY(NAME_CPU_QUOTA, id), quota);
		free(quota);
		live_pass_batch(live, &batch);
	}
	batch_free(&batch);
	free(path);
}

static void on_thread(struct live *live, void *state, const struct event *event)
{
	struct names *names = state;

	if (names->cgroups.count >= 2 * names->swept_count + CGROUPS_BETWEEN_SWEEPS)
		sweep(live, names, event->time_ns);
	if (!map_get(&names->cgroups, ((const struct thread_record *)event->payload)->cgroup_id))
		name_cgroup(live, names, event);
	live_pass(live, event);
}

static void release(void *state)
{
	map_free(&((struct names *)state)->cgroups, free);
}

const struct collector names_collector = {
	.groups = EVENTS_THREADS,
	.state_bytes = sizeof(struct names),
	.configure = configure,
	.kinds = {EVENT_THREAD},
	.on_event = on_thread,
	.release = release,
};
