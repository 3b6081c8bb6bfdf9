/*
 * small_io: runs of tiny reads or writes that one larger call could replace. A small request and
 * its reply are no such run: a wait, a poll or a call in the other direction ends one.
 */
#include "analysis/why/detector.h"

enum { STREAMS = 4 };

struct stream {
	uint32_t fd;
	uint8_t role;
	uint8_t run;
};

struct record {
	struct stream streams[STREAMS]; /* by descriptor, so a copying loop keeps both of its own */
	uint64_t last_end_ns;
	uint64_t waited_ns; /* when its last wait ended */
	struct charge calls;
	uint64_t size_bytes;
	uint64_t writes;
	uint32_t fd; /* of the latest */
	uint8_t fd_kind;
	struct map samples;
};

static void end_runs(struct record *record)
{
	for (size_t i = 0; i < STREAMS; i++)
		record->streams[i].run = 0;
}

static void on_wait(void *state, struct thread_totals *totals, const struct wait *wait)
{
	struct record *record = record_of(state, totals);

	if (wait->was_blocked)
		end_runs(record);
	record->waited_ns = wait->end_ns;
}

static void count_call(struct record *record, const struct call *call)
{
	uint64_t gap_ns = call->start_ns - record->last_end_ns;
	/* Entering and leaving the kernel lie outside the call's own two events. */
	uint64_t cost_ns = call->end_ns - call->start_ns + min_u64(gap_ns, SMALL_IO_CROSSING_NS);

	charge_add(&record->calls, charge_of(call->start_ns, cost_ns, cost_ns));
	record->size_bytes += (uint64_t)call->result;
	record->writes += call->role == ROLE_WRITE;
	record->fd = call->fd;
	record->fd_kind = call->fd_kind;
}

static void on_call(void *state, struct thread_totals *totals, const struct call *call)
{
	struct record *record = record_of(state, totals);
	struct stream *stream = &record->streams[call->fd % STREAMS];

	if (call->role == ROLE_POLL || call->role == ROLE_SYNC) {
		end_runs(record);
		return;
	}
	if (call->is_cut || call->result <= 0 || call->result >= SMALL_IO_BYTES ||
	    call->fd_kind == FD_OTHER || call->start_ns < record->waited_ns ||
	    call->traits & SYSCALL_COUNTS_MESSAGES)
		stream->run = 0;
	else if (stream->fd != call->fd || stream->role != call->role)
		*stream = (struct stream){.fd = call->fd, .role = call->role, .run = 1};
	else if (stream->run < SMALL_IO_RUN)
		stream->run++;
	else
		count_call(record, call);
	record->last_end_ns = call->end_ns;
}

static void on_sample(void *state, struct thread_totals *totals, const struct sample *sample)
{
	struct record *record = record_of(state, totals);

	for (size_t i = 0; i < STREAMS; i++)
		if (record->streams[i].run == SMALL_IO_RUN)
			stacks_add(&record->samples, sample->stacks.user, 1);
}

static const char *name_of(enum fd_kind kind)
{
	if (kind >= FD_FIRST_SOCKET)
		return "socket";
	if (kind == FD_PIPE)
		return "pipe";
	return kind == FD_FILE ? "file" : "device";
}

static void add_finding(struct why_context *context, const struct cost *cost,
			const struct record *sum)
{
	static const struct column columns[] = {
		EVIDENCE_COLUMNS("Calling code"),     {.key = "mean_bytes", .type = CELL_BYTES},
		{.key = "reads", .type = CELL_COUNT}, {.key = "writes", .type = CELL_COUNT},
		{.key = "fd", .type = CELL_ID},
	};
	static const struct table_shape shape = EVIDENCE_SHAPE(columns);
	uint64_t calls = cost->all.count;
	double writing = ratio(sum->writes, calls);
	const char *what = writing > 0.9 ? "writes" : "reads and writes";
	struct finding finding = {
		.kind = "small_io",
		.cost = cost,
		.summary = mem_printf(
			"%s spent %s%s on %s back-to-back %s of %s on "
			"average, mostly on descriptor %u (a %s).",
			cost_who(cost).text, cost_share(cost).text, cost_where(cost).text,
			format_count(calls).text, writing < 0.1 ? "reads" : what,
			format_size(sum->size_bytes / calls).text, sum->fd, name_of(sum->fd_kind)),
		.advice =
			"Batch them: put a buffer of some kilobytes in between, or use writev or sendmmsg.",
		.tool = "syscall-latency",
		.evidence = &shape,
	};
	struct table *evidence = finding_add(context, &finding);

	table_put_int(evidence, sum->size_bytes / calls);
	table_put_int(evidence, calls - sum->writes);
	table_put_int(evidence, sum->writes);
	table_put_int(evidence, sum->fd);
}

static void report(void *state)
{
	struct why_context *context = ((struct detection *)state)->context;
	struct cost cost = {0};
	struct record sum = {0};

	for_each_thread(totals, context)
	{
		const struct record *record = record_of(state, totals);

		if (ratio(record->calls.total_ns, account_cpu_ns(&totals->account)) <
		    SMALL_IO_SHARE)
			continue;
		if (2 * record->calls.total_ns > cost.all.total_ns) {
			sum.fd = record->fd;
			sum.fd_kind = record->fd_kind;
		}
		cost_add(&cost, totals, record->calls, NULL);
		stacks_merge(&cost.by_stack, &record->samples);
		sum.size_bytes += record->size_bytes;
		sum.writes += record->writes;
	}
	if (cost.all.count >= SMALL_IO_CALLS && cost_is_real(&cost, context))
		add_finding(context, &cost, &sum);
	cost_free(&cost);
}

static void release_record(void *record)
{
	map_free(&((struct record *)record)->samples, free);
}

const struct detector small_io_detector = {
	.state_bytes = sizeof(struct detection),
	.record_bytes = sizeof(struct record),
	.roles = BIT(ROLE_READ) | BIT(ROLE_WRITE) | BIT(ROLE_POLL) | BIT(ROLE_SYNC),
	.on_call = on_call,
	.on_wait = on_wait,
	.on_sample = on_sample,
	.report = report,
	.release_record = release_record,
};
