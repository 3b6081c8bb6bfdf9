/* The ends of page faults, and on arm64 their beginnings, which come from software perf events. */
#include "record/collectors/collector.h"

struct faults {
	bool has_no_ends;
};

int faults_attach_ends(struct programs *programs, struct attachments *attachments,
		       struct error *err)
{
	if (programs_sample_into(programs, attachments, "on_minor_done",
				 PERF_COUNT_SW_PAGE_FAULTS_MIN, 1, err) < 0 ||
	    programs_sample_into(programs, attachments, "on_major_done",
				 PERF_COUNT_SW_PAGE_FAULTS_MAJ, 1, err) < 0)
		return -1;
	if (ARCH_NATIVE != ARCH_ARM64)
		return 0;
	return programs_sample_into(programs, attachments, "on_fault_counted",
				    PERF_COUNT_SW_PAGE_FAULTS, 1, err);
}

static int attach(struct live *live, void *state, struct error *err)
{
	struct error cause;

	if (live->programs.config.groups & EVENTS_LIGHT ||
	    faults_attach_ends(&live->programs, &live->programs.attachments, &cause) == 0)
		return 0;
	((struct faults *)state)->has_no_ends = true;
	strings_add(&live->warnings, "page faults are %s: %s (see hookline doctor)",
		    ARCH_NATIVE == ARCH_ARM64 ? "not recorded" : "counted but not timed",
		    cause.message);
	return 0;
}

static void on_fault(struct live *live, void *state, const struct event *event)
{
	live_pass(live, event);
	if (((struct faults *)state)->has_no_ends || live->has_been_offline[event->cpu])
		live_pass(live, &(struct event){.time_ns = event->time_ns,
						.cpu = event->cpu,
						.kind = EVENT_FAULT_EXIT});
}

const struct collector faults_collector = {
	.groups = EVENTS_FAULTS,
	.state_bytes = sizeof(struct faults),
	.attach = attach,
	.kinds = {EVENT_FAULT_ENTER},
	.on_event = on_fault,
};
