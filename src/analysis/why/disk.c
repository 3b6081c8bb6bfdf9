/* disk_wait: reads, writes or syncs wait on a disk. */
#include <stdio.h>

#include "analysis/why/detector.h"

struct disk {
	struct detection detection;
	struct toll waits;
	struct dict places;
	struct dict disks; /* the time that they took over the target's requests */
	uint64_t sync_ns;
};

/* One call can wait many times, and it is the call that the program feels. */
struct record {
	uint64_t start_ns;
	uint64_t blocked_ns;
	uint64_t calls; /* that the thread had made by then */
	int16_t syscall;
	const struct stack *stack;
};

static void settle(struct disk *self, struct actor *actor, struct record *record)
{
	struct inquiry *inquiry = self->detection.inquiry;

	if (!record->blocked_ns)
		return;
	toll_add(&self->waits, actor, burden_of(record->start_ns, record->blocked_ns, 0),
		 record->stack);
	totals_add(&self->places, inquiry_place(inquiry, record->syscall, false).text,
		   record->blocked_ns);
	if (record->syscall != NO_SYSCALL && inquiry->roles[record->syscall] == ROLE_SYNC)
		self->sync_ns += record->blocked_ns;
	*record = (struct record){0};
}

static void on_delay(void *state, struct actor *actor, const struct delay *delay)
{
	const struct wait *wait = delay->wait;
	struct record *record = record_of(state, actor);

	if (delay->cause != CAUSE_DISK || wait->thread->is_kernel)
		return;
	if (record->calls != actor->account.syscalls || wait->syscall == NO_SYSCALL)
		settle(state, actor, record);
	if (!record->blocked_ns)
		*record = (struct record){.start_ns = delay->start_ns,
					  .calls = actor->account.syscalls,
					  .syscall = wait->syscall};
	record->blocked_ns += delay->blocked_ns;
	record->stack = wait->stacks.user ? wait->stacks.user : record->stack;
}

static void on_block_request(void *state, const struct block_request *request)
{
	char name[DISK_NAME_BYTES + 16];

	snprintf(name, sizeof(name), "%s %s", request->disk,
		 block_operation_name(request->operation));
	totals_add(&((struct disk *)state)->disks, name, request->end_ns - request->start_ns);
}

static void on_submission(void *state, struct actor *actor, const struct call *call)
{
	actor->has_submitted_aio = true;
}

static void add_finding(struct disk *self)
{
	static const struct column columns[] = {
		EVIDENCE_COLUMNS("Waiting code"),
		TOTALS_EVIDENCE("syscalls", "Waited in"),
		TOTALS_EVIDENCE("disks", "Time on the disks"),
	};
	static const struct table_shape shape = EVIDENCE_SHAPE(columns);
	const struct toll *toll = &self->waits;
	struct finding finding = {
		"disk_wait",
		toll,
		mem_printf("%s waited for a disk%s, mostly in %s: %s, %s.%s", toll_who(toll).text,
			   toll_where(toll).text, totals_largest(&self->places),
			   count_of(toll->all.count, "call").text, toll_share(toll).text,
			   toll_main_actor(toll)->runs_event_loop
				   ? " Its event loop stood still meanwhile."
				   : ""),
		2 * self->sync_ns > toll->all.total_ns
			? "Sync less often by committing many writes at once, sync on another "
			  "thread, or use a faster disk."
			: "Use fewer and larger requests, keep several in flight, give the page "
			  "cache more memory, or use a faster disk.",
		"offcputime",
		&shape,
	};
	struct table *evidence = finding_add(self->detection.inquiry, &finding);

	evidence_put_totals(evidence, &self->places);
	evidence_put_totals(evidence, &self->disks);
}

static void report(void *state)
{
	struct disk *self = state;

	for_each_actor(actor, self->detection.inquiry)
		settle(self, actor, record_of(self, actor));
	if (toll_is_real(&self->waits, self->detection.inquiry) ||
	    self->waits.all.worst_ns >= DISK_STALL_NS)
		add_finding(self);
}

static void release(void *state)
{
	struct disk *self = state;

	toll_free(&self->waits);
	dict_free(&self->places, NULL);
	dict_free(&self->disks, NULL);
}

const struct detector disk_detector = {
	.state_bytes = sizeof(struct disk),
	.record_bytes = sizeof(struct record),
	.verbs = BIT(VERB_AIO_SUBMIT),
	.on_call = on_submission,
	.on_delay = on_delay,
	.on_block_request = on_block_request,
	.report = report,
	.release = release,
};
