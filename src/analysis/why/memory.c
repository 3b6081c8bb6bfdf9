/* memory_pressure: time in page faults, and in reclaiming or compacting memory. */
#include "analysis/why/detector.h"

enum part { PART_MINOR, PART_MAJOR, PART_STALLS, PARTS = PART_STALLS + STALL_CAUSES };

static const char *const part_names[PARTS] = {
	[PART_MINOR] = "minor page faults",
	[PART_MAJOR] = "major page faults",
	[PART_STALLS + STALL_RECLAIM] = "reclaim",
	[PART_STALLS + STALL_CGROUP_RECLAIM] = "reclaim at a cgroup's limit",
	[PART_STALLS + STALL_COMPACTION] = "compaction",
};

struct memory {
	struct detection detection;
	struct toll shortage; /* all but minor faults */
	uint64_t part_ns[PARTS];
};

struct record {
	struct burden minor;
	/* Its minor faults and CPU time, as of the last fault in its process's start-up. */
	uint64_t start_up_minor_ns;
	uint64_t start_up_cpu_ns;
	struct map samples;
	/* The thread's totals when its last fault ended. */
	uint64_t faulting_ns;
	uint64_t blocked_ns;
	uint64_t reclaim_ns;
	const struct stack *stack; /* of its last wait for memory */
	uint64_t stall_start_ns;
	uint64_t stall_end_ns;
	uint64_t off_cpu_before_ns;
	uint64_t blocked_before_ns;
	uint64_t unknown_before_ns;
	uint32_t stall_cause;
};

static void on_delay(void *state, struct actor *actor, const struct delay *delay)
{
	if (delay->cause == CAUSE_MEMORY && delay->wait->stacks.user)
		((struct record *)record_of(state, actor))->stack = delay->wait->stacks.user;
}

static void add_shortage(struct memory *self, struct actor *actor, enum part part,
			 struct burden burden)
{
	struct record *record = record_of(self, actor);

	self->part_ns[part] += burden.total_ns;
	toll_add(&self->shortage, actor, burden,
		 record->stack ? record->stack : actor_stack_since(actor, burden.worst_start_ns));
	record->stack = NULL;
}

static void on_fault(void *state, struct actor *actor, const struct fault *fault)
{
	struct record *record = record_of(state, actor);
	uint64_t cpu_ns = actor->account.state_ns[STATE_FAULT] - record->faulting_ns;
	uint64_t blocked_ns = actor->blocked_ns[CAUSE_MEMORY] - record->blocked_ns;

	record->faulting_ns += cpu_ns;
	record->blocked_ns += blocked_ns;
	/* The stalls inside the fault have been counted. */
	if (record->stall_end_ns > fault->start_ns)
		cpu_ns -= min_u64(cpu_ns, actor->reclaim_ns - record->reclaim_ns);
	record->reclaim_ns = actor->reclaim_ns;
	struct burden burden = burden_of(fault->start_ns, cpu_ns + blocked_ns, cpu_ns);

	if (fault->flags & FAULT_MAJOR || blocked_ns)
		add_shortage(state, actor, PART_MAJOR, burden);
	else
		burden_add(&record->minor, burden);
	if (fault->start_ns < actor->program->first_seen_ns + START_UP_NS) {
		record->start_up_minor_ns = record->minor.total_ns;
		record->start_up_cpu_ns = account_cpu_ns(&actor->account);
	}
	if (actor->sampled_ns >= fault->start_ns)
		stacks_add(&record->samples, actor->sampled_stack, burden.total_ns);
}

static uint64_t off_cpu_ns(const struct actor *actor)
{
	const uint64_t *state_ns = actor->account.state_ns;

	return state_ns[STATE_BLOCKED] + state_ns[STATE_RUNQUEUE] + state_ns[STATE_UNKNOWN];
}

static void end_stall(struct memory *self, struct actor *actor, uint64_t end_ns)
{
	struct record *record = record_of(self, actor);
	uint64_t duration_ns = end_ns - record->stall_start_ns;
	uint64_t cpu_ns =
		duration_ns - min_u64(off_cpu_ns(actor) - record->off_cpu_before_ns, duration_ns);
	uint64_t blocked_ns = actor->blocked_ns[CAUSE_MEMORY] - record->blocked_before_ns;

	actor->is_reclaiming = false;
	/* Where events were lost, this end may be a later stall's. */
	if (actor->account.state_ns[STATE_UNKNOWN] != record->unknown_before_ns)
		return;
	actor->reclaim_ns += cpu_ns;
	record->blocked_ns += blocked_ns;
	record->stall_end_ns = end_ns;
	add_shortage(self, actor, PART_STALLS + record->stall_cause,
		     burden_of(record->stall_start_ns, cpu_ns + blocked_ns, cpu_ns));
}

static void on_stall(void *state, struct actor *actor, const struct event *event)
{
	struct record *record = record_of(state, actor);

	if (event->kind == EVENT_STALL_END) {
		if (actor->is_reclaiming)
			end_stall(state, actor, event->time_ns);
	} else if (event->aux < STALL_CAUSES) {
		actor->is_reclaiming = true;
		record->stall_cause = event->aux;
		record->stall_start_ns = event->time_ns;
		record->off_cpu_before_ns = off_cpu_ns(actor);
		record->blocked_before_ns = actor->blocked_ns[CAUSE_MEMORY];
		record->unknown_before_ns = actor->account.state_ns[STATE_UNKNOWN];
	}
}

static const char *advice_for(const struct memory *self)
{
	enum part largest = PART_MINOR;

	for (enum part part = 0; part < PARTS; part++)
		largest = self->part_ns[part] > self->part_ns[largest] ? part : largest;
	if (largest == PART_MINOR)
		return "The program keeps touching fresh pages: reuse memory instead of handing it "
		       "back to the kernel, or use huge pages.";
	if (largest == PART_STALLS + STALL_COMPACTION)
		return "Free memory is too fragmented for large pages: set transparent_hugepage/defrag "
		       "to defer, or reserve huge pages early.";
	if (largest == PART_MAJOR)
		return "Pages had to come from a disk. Unless this is a cold start, the working set "
		       "does not fit: add memory or raise the limit, or use less.";
	return "The working set does not fit: add memory, raise the cgroup's memory.max or "
	       "memory.high, or use less.";
}

static void add_finding(struct memory *self, const struct toll *toll)
{
	static const struct column columns[] = {
		EVIDENCE_COLUMNS("Code"),
		TOTALS_EVIDENCE("parts", "Spent in"),
	};
	static const struct table_shape shape = EVIDENCE_SHAPE(columns);
	struct dict parts = {0};

	for (enum part part = 0; part < PARTS; part++)
		if (self->part_ns[part])
			totals_add(&parts, part_names[part], self->part_ns[part]);
	struct finding finding = {
		"memory_pressure",
		toll,
		mem_printf("%s spent %s getting memory%s, mostly in %s.", toll_who(toll).text,
			   toll_share(toll).text, toll_where(toll).text, totals_largest(&parts)),
		advice_for(self),
		"report",
		&shape,
	};

	evidence_put_totals(finding_add(self->detection.inquiry, &finding), &parts);
	dict_free(&parts, NULL);
}

/* Every program takes minor faults, so they must be much of a thread's work after start-up. */
static void report(void *state)
{
	struct memory *self = state;
	struct inquiry *inquiry = self->detection.inquiry;
	struct toll toll = {0};
	uint64_t after_start_up_ns = 0;

	for_each_actor(actor, inquiry) {
		const struct record *record = record_of(self, actor);
		uint64_t cpu_ns = account_cpu_ns(&actor->account) - record->start_up_cpu_ns;
		uint64_t minor_ns = record->minor.total_ns - record->start_up_minor_ns;

		if (ratio(minor_ns, cpu_ns) < MINOR_FAULT_SHARE)
			continue;
		after_start_up_ns += minor_ns;
		toll_add(&toll, actor, record->minor, NULL);
		stacks_merge(&toll.by_stack, &record->samples);
	}
	bool is_found =
		(after_start_up_ns >= MINOR_FAULT_COST_NS && toll_is_real(&toll, inquiry)) ||
		toll_is_real(&self->shortage, inquiry) ||
		self->shortage.all.worst_ns >= MEMORY_STALL_NS;

	self->part_ns[PART_MINOR] = toll.all.total_ns;
	toll_merge(&toll, &self->shortage);
	if (is_found)
		add_finding(self, &toll);
	toll_free(&toll);
}

static void release_record(void *record)
{
	map_free(&((struct record *)record)->samples, free);
}

static void release(void *state)
{
	toll_free(&((struct memory *)state)->shortage);
}

const struct detector memory_detector = {
	.state_bytes = sizeof(struct memory),
	.record_bytes = sizeof(struct record),
	.on_delay = on_delay,
	.on_fault = on_fault,
	.on_stall = on_stall,
	.report = report,
	.release_record = release_record,
	.release = release,
};
