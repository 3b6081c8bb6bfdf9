#include "analysis/watch/trigger.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

#include "model/request.h"
#include "trace/syscalls.h"

static const char *const kind_names[] = {"runqlat", "syscall", "blocked", "request"};

static bool matches(const char *glob, const char *name)
{
	return fnmatch(glob, name, 0) == 0;
}

static char *trimmed(const char *text, size_t length)
{
	for (; length && *text == ' '; length--)
		text++;
	while (length && text[length - 1] == ' ')
		length--;
	return mem_copy(text, length);
}

/* A glob that can never match would wait for ever in silence. */
static int check_glob(const struct trigger *trigger, struct error *err)
{
	if (trigger->kind == TRIGGER_BLOCKED) {
		for (int reason = 0; reason < REASONS; reason++)
			if (matches(trigger->glob, reason_names[reason]))
				return 0;
		return error_usage(
			err,
			"--trigger '%s' names no reason: choose futex, poll, sleep, net, "
			"pipe, disk, child, kernel_lock or other",
			trigger->text);
	}
	if (trigger->kind != TRIGGER_SYSCALL)
		return 0;
	for (unsigned id = 0; id < SYSCALL_IDS; id++)
		if (matches(trigger->glob, syscall_label(ARCH_NATIVE, id).text))
			return 0;
	return error_usage(err, "--trigger '%s' names no syscall", trigger->text);
}

static bool parse_trigger(const char *text, struct trigger *trigger)
{
	const char *sign = strrchr(text, '>');

	if (!sign)
		return false;
	size_t kind_length = strcspn(text, ":>");
	const char *glob = text + kind_length + 1;
	char *kind = trimmed(text, kind_length);
	char *limit = trimmed(sign + 1, strlen(sign + 1));
	bool is_valid = false;

	for (size_t i = 0; i < ARRAY_COUNT(kind_names) && !is_valid; i++) {
		trigger->kind = (enum trigger_kind)i;
		is_valid = strcmp(kind, kind_names[i]) == 0;
	}
	is_valid = is_valid && parse_duration(limit, &trigger->over_ns) && trigger->over_ns;
	trigger->glob = text[kind_length] == ':' ? trimmed(glob, sign - glob) : mem_string("*");
	free(kind);
	free(limit);
	return is_valid && *trigger->glob && (text[kind_length] == ':' || glob == sign + 1);
}

int triggers_add(struct triggers *triggers, const char *text, struct error *err)
{
	vec_push(&triggers->all, (struct trigger){text});
	if (parse_trigger(text, vec_last(&triggers->all)))
		return check_glob(vec_last(&triggers->all), err);
	error_usage(err, "--trigger needs KIND>TIME or KIND:NAME>TIME, not '%s'", text);
	return error_hint(err,
			  "such as 'runqlat>10ms', 'syscall:fsync>50ms', 'blocked:futex>1s' or "
			  "'request>100ms', in quotes, or the shell takes the >");
}

/* Only asked about what is long enough, so a trigger costs a comparison. */
static bool is_long(const struct triggers *self, enum trigger_kind kind, uint64_t duration_ns)
{
	vec_for_each(trigger, &self->all)
		if (trigger->kind == kind && duration_ns > trigger->over_ns)
			return true;
	return false;
}

static void consider(struct triggers *self, enum trigger_kind kind, const char *name,
		     struct stall *stall)
{
	uint64_t duration_ns = stall->end_ns - stall->start_ns;

	vec_for_each(trigger, &self->all)
		if (trigger->kind == kind && duration_ns > trigger->over_ns &&
		    matches(trigger->glob, name))
			stall->trigger = trigger;
	if (!stall->trigger)
		return;
	if (stall->end_ns < self->forgotten_ns) {
		self->too_late++;
		return;
	}
	if (!self->stalls || duration_ns > self->worst.end_ns - self->worst.start_ns)
		self->worst = *stall;
	self->first_end_ns =
		self->stalls++ ? min_u64(self->first_end_ns, stall->end_ns) : stall->end_ns;
}

static void consider_thread(struct triggers *self, enum trigger_kind kind, const char *name,
			    const struct thread *thread, uint64_t start_ns, uint64_t end_ns)
{
	static const char *const verbs[] = {"waiting for a CPU", "in ", "blocked in "};
	struct stall stall = {.trigger = NULL,
			      .start_ns = start_ns,
			      .end_ns = end_ns,
			      .pid = thread->process->pid,
			      .tid = thread->tid};

	snprintf(stall.what, sizeof(stall.what), "%s (%u) spent %s %s%s", thread->comm, thread->tid,
		 format_duration(end_ns - start_ns).text, verbs[kind],
		 kind == TRIGGER_RUNQLAT ? "" : name);
	consider(self, kind, name, &stall);
}

static void on_wait(void *state, const struct wait *wait)
{
	struct triggers *self = state;

	if (wait->was_queued && is_long(self, TRIGGER_RUNQLAT, wait->end_ns - wait->ready_ns))
		consider_thread(self, TRIGGER_RUNQLAT, wait->thread->comm, wait->thread,
				wait->ready_ns, wait->end_ns);
	if (wait->was_blocked && is_long(self, TRIGGER_BLOCKED, wait->ready_ns - wait->start_ns))
		consider_thread(self, TRIGGER_BLOCKED, reason_names[wait->reason], wait->thread,
				wait->start_ns, wait->ready_ns);
}

static void on_call(void *state, const struct call *call)
{
	struct triggers *self = state;

	if (is_long(self, TRIGGER_SYSCALL, call->end_ns - call->start_ns))
		consider_thread(
			self, TRIGGER_SYSCALL,
			syscall_label(model_info(self->model)->architecture, call->syscall).text,
			call->thread, call->start_ns, call->end_ns);
}

static void on_request(void *state, const struct request *request)
{
	struct stall stall = {.trigger = NULL,
			      .start_ns = request->start_ns,
			      .end_ns = request->end_ns,
			      .pid = request->pid};

	if (request->is_cut || request->is_overlapped ||
	    !is_long(state, TRIGGER_REQUEST, stall.end_ns - stall.start_ns))
		return;
	snprintf(stall.what, sizeof(stall.what), "a request%s%s in process %u took %s",
		 *request->endpoint->name ? " " : "", request->endpoint->name, request->pid,
		 format_duration(stall.end_ns - stall.start_ns).text);
	consider(state, TRIGGER_REQUEST, request->endpoint->name, &stall);
}

void triggers_watch(struct triggers *triggers, struct model *model)
{
	triggers->model = model;
	vec_for_each(trigger, &triggers->all) {
		if (trigger->kind == TRIGGER_SYSCALL)
			triggers->observer.on_call = on_call;
		else if (trigger->kind == TRIGGER_REQUEST)
			triggers->observer.on_request = on_request;
		else
			triggers->observer.on_wait = on_wait;
	}
	model_observe(model, &triggers->observer, triggers);
}

void triggers_free(struct triggers *triggers)
{
	vec_for_each(trigger, &triggers->all)
		free(trigger->glob);
	vec_free(&triggers->all);
}
