/* cpu_contention: threads are ready to run while others have the CPUs. */
#include "analysis/why/detector.h"

struct contention {
	struct detection detection;
	struct hist waits;
	/* The waiting that the target's own threads caused, and that others did, by name. */
	struct dict own_rivals;
	struct dict foreign_rivals;
};

static void on_delay(void *state, struct actor *actor, const struct delay *delay)
{
	if (!delay->wait->was_queued || delay->wait->is_throttled)
		return;
	hist_add(&((struct contention *)state)->waits, delay->queued_ns);
	burden_add(record_of(state, actor), burden_of(delay->wait->ready_ns, delay->queued_ns, 0));
}

/* Waiting for an idle CPU to wake up is no contention. */
static void on_slice(void *state, const struct slice *slice)
{
	struct contention *self = state;

	if (slice->is_idle || !slice->delayed_ns)
		return;
	bool is_own = slice->thread && slice->thread->is_selected;
	const char *name = *slice->who.comm ? slice->who.comm : "(untraced)";

	totals_add(is_own ? &self->own_rivals : &self->foreign_rivals, name, slice->delayed_ns);
}

static void add_finding(struct contention *self, const struct toll *toll)
{
	static const struct column columns[] = {
		EVIDENCE_COLUMNS(NULL),
		{"p99_ns", NULL, CELL_NS},
		TOTALS_EVIDENCE("ran_instead", "What ran instead"),
	};
	static const struct table_shape shape = EVIDENCE_SHAPE(columns);
	uint64_t p99_ns = hist_percentile(&self->waits, 99);
	bool is_own = totals_sum(&self->own_rivals) > totals_sum(&self->foreign_rivals);
	struct finding finding = {
		"cpu_contention",
		toll,
		mem_printf("%s waited for a CPU for %s (p99 %s), mostly while "
			   "%s%s ran.",
			   toll_who(toll).text, toll_share(toll).text, format_duration(p99_ns).text,
			   is_own ? "the target's own " : "",
			   totals_largest(is_own ? &self->own_rivals : &self->foreign_rivals)),
		is_own ? "The target has more runnable threads than CPUs: run fewer at once, or give "
			 "it more CPUs."
		       : "Move what ran instead to other CPUs or lower its priority, or give the "
			 "target CPUs of its own.",
		"runqlat --per-thread",
		&shape,
	};
	struct table *evidence = finding_add(self->detection.inquiry, &finding);
	struct dict rivals = {0};

	totals_merge(&rivals, &self->own_rivals);
	totals_merge(&rivals, &self->foreign_rivals);
	table_put_int(evidence, p99_ns);
	evidence_put_totals(evidence, &rivals);
	dict_free(&rivals, NULL);
}

static void report(void *state)
{
	struct contention *self = state;
	struct inquiry *inquiry = self->detection.inquiry;
	uint64_t caused_ns = totals_sum(&self->own_rivals) + totals_sum(&self->foreign_rivals);
	double contended = ratio(min_u64(caused_ns, self->waits.total), self->waits.total);
	struct toll toll = {.is_queueing = true};

	for_each_actor(actor, inquiry) {
		struct burden burden = *(const struct burden *)record_of(self, actor);

		burden.total_ns = (uint64_t)(contended * (double)burden.total_ns);
		if (burden.total_ns)
			toll_add(&toll, actor, burden, NULL);
	}
	if ((hist_percentile(&self->waits, 99) > QUEUE_P99_NS && toll_is_real(&toll, inquiry) &&
	     ratio(toll.all.total_ns, inquiry->result->window_ns) >= QUEUE_SHARE_OF_WINDOW) ||
	    min_u64(toll.all.worst_ns, toll.all.total_ns) >= QUEUE_STALL_NS)
		add_finding(self, &toll);
	toll_free(&toll);
}

static void release(void *state)
{
	struct contention *self = state;

	hist_free(&self->waits);
	dict_free(&self->own_rivals, NULL);
	dict_free(&self->foreign_rivals, NULL);
}

const struct detector cpu_contention_detector = {
	.state_bytes = sizeof(struct contention),
	.record_bytes = sizeof(struct burden),
	.on_delay = on_delay,
	.on_slice = on_slice,
	.report = report,
	.release = release,
};
