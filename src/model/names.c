/* The words for states and interrupts, the names that a trace carries, and its warnings. */
#include <stdio.h>

#include "model/machine.h"

const char *const state_names[STATES] = {"user",    "syscall", "fault", "irq",	"runqueue",
					 "blocked", "unknown", "idle",	"other"};
const char *const reason_names[REASONS] = {"futex", "poll",  "sleep",	    "net",  "pipe",
					   "disk",  "child", "kernel_lock", "other"};
const char *const waker_names[WAKER_CONTEXTS] = {"unknown", "thread",  "timer",
						 "disk",    "network", "interrupt"};

const char *const lock_type_names[LOCK_TYPES] = {
	[LOCK_TYPE_NONE] = "",
	[LOCK_TYPE_KERNEL] = "kernel lock",
	[LOCK_TYPE_MUTEX] = "mutex",
	[LOCK_TYPE_PI_MUTEX] = "priority-inheriting mutex",
	[LOCK_TYPE_READ_WRITE] = "read-write lock",
	[LOCK_TYPE_LIBC] = "C library lock",
	[LOCK_TYPE_INTERPRETER] = "Python interpreter lock",
	[LOCK_TYPE_MONITOR] = "Java monitor",
	[LOCK_TYPE_JAVA] = "java.util.concurrent lock",
	[LOCK_TYPE_PYTHON] = "Python threading lock",
	[LOCK_TYPE_PARKING_LOT] = "parking_lot lock",
	[LOCK_TYPE_FILE] = "file lock",
	[LOCK_TYPE_SEMAPHORE] = "System V semaphore",
};

enum { MAX_PAST_NAMES = 8192 };

static void retire_name(struct model *model, uint64_t key)
{
	char *text = map_remove(&model->names, key);

	if (!text)
		return;
	if (model->past_names.count >= MAX_PAST_NAMES)
		map_free(&model->past_names, free);
	free(map_get(&model->past_names, key));
	map_put(&model->past_names, key, text);
}

void apply_name(struct model *model, const struct event *event)
{
	if (event->a == NAME_KEY(NAME_CGROUP, event->a) && !event->payload_bytes) {
		retire_name(model, event->a);
		retire_name(model, NAME_KEY(NAME_CPU_QUOTA, event->a));
		return;
	}
	free(map_get(&model->names, event->a));
	map_put(&model->names, event->a, mem_string(event->payload));
}

static void inherit_names(struct model *model, const struct map *names)
{
	map_for_each(name, names)
		if (!map_get(&model->names, name->key) && !map_get(&model->past_names, name->key))
			map_put(&model->past_names, name->key, mem_string(name->value));
}

void model_merge(struct model *model, const struct model *earlier)
{
	struct event_counts *counts = &model->counts;

	inherit_names(model, &earlier->names);
	inherit_names(model, &earlier->past_names);
	counts->events += earlier->counts.events;
	counts->dropped += earlier->counts.dropped;
	counts->damaged += earlier->counts.damaged;
	for (int cause = 0; cause < MISS_CAUSES; cause++)
		counts->missed[cause] += earlier->counts.missed[cause];
	counts->unpaired += earlier->counts.unpaired;
	counts->skipped_stacks += earlier->counts.skipped_stacks;
	counts->skipped_samples += earlier->counts.skipped_samples;
}

const char *model_name(const struct model *model, enum name_space space, uint64_t id)
{
	return map_get(&model->names, NAME_KEY(space, id))
		       ?: map_get(&model->past_names, NAME_KEY(space, id));
}

double model_cpu_quota(const struct model *model, uint64_t cgroup_id)
{
	return parse_cpu_quota(model_name(model, NAME_CPU_QUOTA, cgroup_id) ?: "");
}

bool model_is_light(const struct model *model)
{
	return model->info.groups & EVENTS_LIGHT;
}

const char *model_state_name(const struct model *model, enum state state)
{
	return model->is_light && state <= STATE_SYSCALL ? "running" : state_names[state];
}

struct label model_irq_name(const struct model *model, uint32_t irq)
{
	static const char *const soft[] = {"hi",       "timer",	  "net_tx", "net_rx",  "block",
					   "irq_poll", "tasklet", "sched",  "hrtimer", "rcu"};
	static const char *const own[] = {"timer",    "reschedule", "function call",
					  "irq work", "nmi",	    "platform"};
	const char *name = model_name(model, NAME_IRQ, irq);
	uint32_t number = irq & IRQ_NUMBER_MASK;
	struct label label;

	if (!name && irq - number == IRQ_CPU && number < ARRAY_COUNT(own))
		name = own[number];
	if (name)
		snprintf(label.text, sizeof(label.text), "%s", name);
	else if (irq - number == IRQ_SOFT && number < ARRAY_COUNT(soft))
		snprintf(label.text, sizeof(label.text), "softirq %s", soft[number]);
	else
		snprintf(label.text, sizeof(label.text), "irq %u", number);
	return label;
}

uint64_t counts_lost(const struct event_counts *counts)
{
	uint64_t lost = counts->dropped + counts->damaged;

	for (int cause = 0; cause < MISS_CAUSES; cause++)
		lost += counts->missed[cause];
	return lost;
}

static void add_light_warnings(const struct model *model, struct strings *warnings)
{
	const struct sampled_requests *requests = &model->sampled_requests;
	bool shows_spans = false;

	vec_for_each(listener, &model->observers)
		shows_spans |= listener->observer->on_span && listener->state != model->requests;
	if (shows_spans && model_is_light(model))
		strings_add(warnings,
			    "with --light, user and syscall time are estimates from samples, "
			    "and the second includes faults and interrupts");
	if (requests->estimated > requests->followed)
		strings_add(
			warnings,
			"--light followed a random %s of about %s requests: their figures are estimates, and a rare one may be missing",
			format_count(requests->followed).text,
			format_count(requests->estimated).text);
	detail_add_warning(model, warnings);
}

void model_add_warnings(const struct model *model, struct strings *warnings)
{
	static const char *const causes[MISS_CAUSES] = {
		[MISS_NESTED] = "the kernel skipped a hook that fired inside itself",
		[MISS_NO_MEMORY] = "a map was full or the kernel had no memory",
		[MISS_MAPPINGS] = "code was mapped faster than it could be read",
	};
	const struct event_counts *counts = &model->counts;
	const char *stored;

	for (uint64_t i = 0; (stored = model_name(model, NAME_WARNING, i)); i++)
		strings_add(warnings, "%s", stored);
	if (counts->dropped)
		strings_add(
			warnings,
			"%s events were lost to full rings, and the time that they cover is unknown; a larger --ring-size helps",
			format_count(counts->dropped).text);
	else if (model->losing_cpus)
		strings_add(warnings,
			    "events were being lost to a full ring when the window ended");
	for (int cause = 0; cause < MISS_CAUSES; cause++)
		if (counts->missed[cause])
			strings_add(warnings, "%s %s lost: %s",
				    format_count(counts->missed[cause]).text,
				    counts->missed[cause] == 1 ? "event was" : "events were",
				    causes[cause]);
	add_light_warnings(model, warnings);
	filter_add_warning(model, warnings);
}
