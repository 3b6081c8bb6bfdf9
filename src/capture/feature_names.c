/* The facts and names that let a trace stand alone: the machine, its interrupts, cgroups. */
#include <string.h>
#include <sys/utsname.h>

#include "base/file.h"
#include "base/units.h"
#include "capture/feature.h"

struct names {
	struct map cgroups; /* those already named */
};

static void add_fact(struct batch *batch, enum fact fact, const char *text)
{
	batch_add_name(batch, 0, NAME_KEY(NAME_FACT, fact), text);
}

static void add_cpu_model(struct batch *batch)
{
	FILE *file = fopen("/proc/cpuinfo", "re");
	char line[256];
	char model[128];

	while (file && fgets(line, sizeof(line), file)) {
		if (sscanf(line, "model name : %127[^\n]", model) == 1) {
			add_fact(batch, FACT_CPU_MODEL, model);
			break;
		}
	}
	if (file)
		fclose(file);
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

	uname(&system);
	add_fact(&batch, FACT_HOST, system.nodename);
	add_fact(&batch, FACT_KERNEL, system.release);
	add_fact(&batch, FACT_TARGET, target);
	add_fact(&batch, FACT_VERSION, HOOKLINE_VERSION);
	add_cpu_model(&batch);
	if (live->programs.config.groups & EVENTS_IRQS)
		add_irq_names(&batch);
	lane_push(merge_add_lane(live->merge, UINT64_MAX), &batch);
	free(target);
	return 0;
}

static void name_cgroup(struct live *live, struct names *names, const struct event *event)
{
	const struct thread_record *thread = event->payload;
	char *path = process_cgroup((pid_t)thread->tid);
	struct batch batch = {0};
	struct error ignored;
	uint64_t id = thread->cgroup_id;

	/* The thread may have moved on since the event. Where cgroups are not mounted, assume not.
	 */
	if (path && (cgroup_find(path, &id, &ignored) < 0 || id == thread->cgroup_id)) {
		char *quota = cgroup_cpu_quota(path);

		map_put(&names->cgroups, id, names);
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

	if (!map_get(&names->cgroups, ((const struct thread_record *)event->payload)->cgroup_id))
		name_cgroup(live, names, event);
	live_pass(live, event);
}

static void release(void *state)
{
	map_free(&((struct names *)state)->cgroups, NULL);
}

const struct feature names_feature = {
	.groups = EVENTS_THREADS,
	.state_bytes = sizeof(struct names),
	.configure = configure,
	.kinds = {EVENT_THREAD},
	.on_event = on_thread,
	.release = release,
};
