/* Completes the stacks of waits in a light recording, which sees no syscall or fault end. */
#include "record/collectors/collector.h"
#include "target/privilege.h"

struct light {
	bool has_resume_hook;
};

static int configure(struct live *live, void *state, struct error *err)
{
	struct light *light = state;
	struct programs *programs = &live->programs;

	light->has_resume_hook = kernel_has_tracepoint(&programs->support, "sched_exit_tp");
	if (programs->config.groups & EVENTS_STACKS)
		bpf_program__set_autoload(programs_find(programs, light->has_resume_hook
									  ? "on_resumed"
									  : "on_switch_done"),
					  true);
	return 0;
}

/* Before Linux 6.16 it takes a kprobe, on a function that the compiler may have renamed. */
static int probe_switches(struct programs *programs, struct error *err)
{
	static const char *const names[] = {"finish_task_switch.isra.0", "finish_task_switch"};

	for (size_t i = 0; i < ARRAY_COUNT(names); i++) {
		struct probe_sites sites = {.items = &(struct probe_site){.function = names[i]},
					    .count = 1};

		if (attach_probes(&programs->attachments, programs_fd(programs, "on_switch_done"),
				  &sites, err) == 0)
			return 0;
	}
	return -1;
}

static int attach(struct live *live, void *state, struct error *err)
{
	struct error cause;

	/* Debian asks as much for the perf events of page faults. */
	live->privilege_uses |= live->settings->may_add_detail ? USE_UPROBES : 0;
	if (!(live->programs.config.groups & EVENTS_STACKS))
		return 0;
	if (((struct light *)state)->has_resume_hook)
		return programs_hook(&live->programs, "on_resumed", "sched_exit_tp", err);
	if (probe_switches(&live->programs, &cause) < 0)
		strings_add(&live->warnings,
			    "with --light, most waits have no user stack without a kprobe: %s",
			    cause.message);
	return 0;
}

const struct collector light_collector = {
	.groups = EVENTS_LIGHT,
	.state_bytes = sizeof(struct light),
	.configure = configure,
	.attach = attach,
};
