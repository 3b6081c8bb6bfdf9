/* Failed execs. Where syscalls are recorded their exit hook sees them; --light does without. */
#include "record/collectors/collector.h"

static bool needs_own_hook(const struct live *live)
{
	return !(live->programs.config.groups & CALL_GROUPS);
}

static int configure(struct live *live, void *state, struct error *err)
{
	bpf_program__set_autoload(programs_find(&live->programs, "on_failed_exec"),
				  needs_own_hook(live));
	return 0;
}

static int attach(struct live *live, void *state, struct error *err)
{
	if (!needs_own_hook(live))
		return 0;
	return programs_hook(&live->programs, "on_failed_exec", "sys_exit", err);
}

const struct collector execs_collector = {
	.groups = EVENTS_EXECS,
	.configure = configure,
	.attach = attach,
};
