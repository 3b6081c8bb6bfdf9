/* The parts of a path, in words. */
#include "analysis/path/path.h"
#include "trace/syscalls.h"

enum { MAX_CHAIN_NAMES = 5 };

static void add_ending(struct bytes *text, const struct ending *ending)
{
	static const char *const wakers[WAKER_CONTEXTS] = {
		[WAKER_THREAD] = "an untraced thread",
		[WAKER_TIMER] = "a timer",
		[WAKER_DISK] = "the disk",
		[WAKER_NETWORK] = "the network",
		[WAKER_INTERRUPT] = "an interrupt",
	};

	if (ending->is_cut)
		bytes_printf(text, ", with no wakeup in the trace");
	else if (*ending->waker_comm)
		bytes_printf(text, ", for %s (untraced)", ending->waker_comm);
	else if (wakers[ending->context])
		bytes_printf(text, ", for %s", wakers[ending->context]);
}

char *activity_text(const struct path_activity *activity, enum architecture architecture)
{
	static const char *const doings[THREAD_STATES] = {
		[STATE_USER] = "running its own code",
		[STATE_SYSCALL] = "running",
		[STATE_FAULT] = "in page faults",
		[STATE_IRQ] = "interrupted",
		[STATE_RUNQUEUE] = "waiting for a CPU",
		[STATE_BLOCKED] = "blocked",
		[STATE_UNKNOWN] = "unknown",
	};
	struct bytes text = {0};

	if (activity->parked)
		return mem_printf("its task waiting %s", activity->parked);
	if (activity->standing == STANDING_PENDING) {
		bytes_printf(&text, "pending in the event loop");
		if (activity->ending)
			add_ending(&text, activity->ending);
		return (char *)text.items;
	}
	bytes_printf(&text, "%s%s", activity->standing == STANDING_QUEUED ? "queued, thread " : "",
		     activity->is_throttled ? "held by a CPU quota" : doings[activity->state]);
	if (activity->reason == REASON_KERNEL_LOCK)
		bytes_printf(&text, " on a kernel lock");
	if (activity->syscall != NO_SYSCALL)
		bytes_printf(&text, " in %s", syscall_label(architecture, activity->syscall).text);
	else if (activity->state == STATE_SYSCALL)
		bytes_printf(&text, " in the kernel");
	else if (activity->state == STATE_BLOCKED && activity->reason != REASON_KERNEL_LOCK)
		bytes_printf(&text, " (%s)", reason_names[activity->reason]);
	if (activity->ending && activity->ending->caller)
		bytes_printf(&text, " from %s", activity->ending->caller);
	if (activity->ending)
		add_ending(&text, activity->ending);
	if (activity->mark)
		bytes_printf(&text, " [%s]", activity->mark);
	return (char *)text.items;
}

char *stretch_text(const struct path_step *first, const struct path_step *last)
{
	struct bytes text = {0};
	uint64_t queued_ns = 0;

	for (const struct path_step *step = first; step <= last; step++)
		if (step->cause->activity->state == STATE_RUNQUEUE)
			queued_ns += step->end_ns - step->start_ns;
	double percent = 100 * ratio(queued_ns, last->end_ns - first->start_ns);

	bytes_printf(&text, "working");
	if (percent >= 10)
		bytes_printf(&text, ", but %.0f%% of it waiting for a CPU", percent);
	if (last->cause->activity->mark)
		bytes_printf(&text, " [%s]", last->cause->activity->mark);
	return (char *)text.items;
}

char *cause_thread_text(const struct path_cause *cause)
{
	if (!cause->who.tid)
		return mem_string("-");
	if (cause->has_several_threads)
		return mem_printf("%s (several)", cause->who.comm);
	return mem_printf("%s %u", cause->who.comm, cause->who.tid);
}

char *chain_text(const struct chain *chain)
{
	struct bytes text = {0};

	bytes_printf(&text, "%s", "");
	for (int count = 0; chain; chain = chain->outer, count++) {
		if (count < MAX_CHAIN_NAMES - 1 || !chain->outer)
			bytes_printf(&text, "%s%s", count ? " < " : "", chain->comm);
		else if (count == MAX_CHAIN_NAMES - 1)
			bytes_printf(&text, " < ...");
	}
	return (char *)text.items;
}

struct share {
	const char *prefix;
	const char *name;
	uint64_t total_ns;
};

static int compare_shares(const void *left, const void *right)
{
	return ORDER(((const struct share *)right)->total_ns,
		     ((const struct share *)left)->total_ns);
}

char *path_shares_text(const struct path *path)
{
	enum { ON_CPU = REASONS, QUEUED, UNKNOWN, SHARES };
	struct share shares[SHARES] = {[ON_CPU] = {"", "on a CPU"},
				       [QUEUED] = {"", "waiting for a CPU"},
				       [UNKNOWN] = {"", "unknown"}};
	struct bytes text = {0};

	for (int reason = 0; reason < REASONS; reason++)
		shares[reason] =
			(struct share){.prefix = "blocked in ", .name = reason_names[reason]};
	vec_for_each(entry, &path->causes.entries) {
		const struct path_cause *cause = (*entry)->value;
		int state = cause->activity->state;
		int share = state == STATE_BLOCKED ? cause->activity->reason : ON_CPU;

		if (state == STATE_RUNQUEUE || state == STATE_UNKNOWN)
			share = state == STATE_RUNQUEUE ? QUEUED : UNKNOWN;
		shares[share].total_ns += cause->total_ns;
	}
	qsort(shares, SHARES, sizeof(*shares), compare_shares);
	for (int i = 0; i < SHARES; i++) {
		double percent = 100 * ratio(shares[i].total_ns, path->end_ns - path->start_ns);

		if (!i || percent >= 1)
			bytes_printf(&text, "%s%.0f%% %s%s", i ? ", " : "", percent,
				     shares[i].prefix, shares[i].name);
	}
	return (char *)text.items;
}
