/* interrupt_load: interrupts take the CPU from threads. */
#include "analysis/why/detector.h"

struct interrupts {
	struct detection detection;
	struct map by_irq; /* uint64_t nanoseconds */
};

static void on_interrupt(void *state, struct actor *actor, const struct span *span)
{
	uint64_t duration_ns = span->end_ns - span->start_ns;

	burden_add(record_of(state, actor), burden_of(span->start_ns, duration_ns, duration_ns));
	*(uint64_t *)map_ensure(&((struct interrupts *)state)->by_irq, span->irq,
				sizeof(uint64_t)) += duration_ns;
}

static void add_finding(struct interrupts *self, const struct toll *toll)
{
	static const struct column columns[] = {
		EVIDENCE_COLUMNS(NULL),
		TOTALS_EVIDENCE("interrupts", "Interrupts"),
	};
	static const struct table_shape shape = EVIDENCE_SHAPE(columns);
	struct inquiry *inquiry = self->detection.inquiry;
	struct dict by_name = {0};

	map_for_each(entry, &self->by_irq)
		totals_add(&by_name, model_irq_name(inquiry->query->model, entry->key).text,
			   *(const uint64_t *)entry->value);
	struct finding finding = {
		"interrupt_load",
		toll,
		mem_printf("%s lost %s to %s, mostly %s.", toll_who(toll).text,
			   toll_share(toll).text, count_of(toll->all.count, "interrupt").text,
			   totals_largest(&by_name)),
		"Steer the interrupts to other CPUs (smp_affinity, RPS), or make them rarer: "
		"coalesce them, or use fewer timers.",
		"report",
		&shape,
	};

	evidence_put_totals(finding_add(inquiry, &finding), &by_name);
	dict_free(&by_name, NULL);
}

static void report(void *state)
{
	struct interrupts *self = state;
	struct toll toll = {0};

	for_each_actor(actor, self->detection.inquiry) {
		const struct burden *burden = record_of(self, actor);

		if (ratio(burden->total_ns, account_cpu_ns(&actor->account)) >= INTERRUPT_SHARE)
			toll_add(&toll, actor, *burden, NULL);
	}
	if (toll_is_real(&toll, self->detection.inquiry))
		add_finding(self, &toll);
	toll_free(&toll);
}

static void release(void *state)
{
	map_free(&((struct interrupts *)state)->by_irq, free);
}

const struct detector interrupts_detector = {
	.state_bytes = sizeof(struct interrupts),
	.record_bytes = sizeof(struct burden),
	.on_interrupt = on_interrupt,
	.report = report,
	.release = release,
};
