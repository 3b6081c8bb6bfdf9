/*
 * Keeps hookline's own syscalls out of a command's trace. The child reads the clock just before its
 * exec, to mark the start, and that is a real syscall where the clock source has no vDSO.
 */
#include "record/collectors/collector.h"

static int begin(struct live *live, void *state, struct error *err)
{
	if (!live->settings->target.command || live->settings->is_light)
		live_retire(live, state);
	return 0;
}

static void on_event(struct live *live, void *state, const struct event *event)
{
	bool is_entry = event->kind == EVENT_SYSCALL_ENTER || event->kind == EVENT_ARGS_ENTER;
	bool is_early = event->time_ns <= *live->session.command.exec_ns;

	/* The early exits pass, as the roll call found the child waiting in a call. */
	if (is_entry != is_early)
		live_pass(live, event);
	if (is_entry && !is_early)
		live_retire(live, state);
}

const struct collector prelude_collector = {
	.groups = EVENTS_SYSCALLS | EVENTS_ARGS,
	.begin = begin,
	.kinds = {EVENT_SYSCALL_ENTER, EVENT_SYSCALL_EXIT, EVENT_ARGS_ENTER, EVENT_ARGS_EXIT},
	.on_event = on_event,
};
