/* cpu_bound: a thread never runs out of work, and no other finding explains its CPU time. */
#include <string.h>

#include "analysis/why/detector.h"

/* A stretch lasts from one blocking wait to the next. */
struct record {
	uint64_t stretch_start_ns; /* 0 until its first wait */
	uint64_t cpu_before_ns;
	uint64_t long_stretches_ns;
	struct burden stretches;
	struct map samples; /* CPU time by stack */
};

static void end_stretch(struct record *record, const struct actor *actor)
{
	uint64_t cpu_ns = account_cpu_ns(&actor->account) - record->cpu_before_ns;

	burden_add(&record->stretches,
		   burden_of(record->stretch_start_ns ? record->stretch_start_ns : actor->start_ns,
			     cpu_ns, 0));
	record->long_stretches_ns += cpu_ns >= SATURATED_STRETCH_NS ? cpu_ns : 0;
	record->cpu_before_ns += cpu_ns;
}

static void on_delay(void *state, struct actor *actor, const struct delay *delay)
{
	struct record *record = record_of(state, actor);

	if (!delay->wait->was_blocked)
		return;
	end_stretch(record, actor);
	record->stretch_start_ns = delay->wait->end_ns;
}

static void on_sample(void *state, struct actor *actor, const struct sample *sample)
{
	stacks_add(&((struct record *)record_of(state, actor))->samples, sample->stacks.user,
		   sample->period_ns);
}

static uint64_t saturated_ns(const struct record *record, const struct actor *actor)
{
	const struct account *account = &actor->account;
	uint64_t cpu_ns = account_cpu_ns(account);
	uint64_t runnable_ns = cpu_ns + account->state_ns[STATE_RUNQUEUE];
	double share = ratio(runnable_ns, runnable_ns + account->state_ns[STATE_BLOCKED]);

	if (ratio(actor->explained_ns, cpu_ns) > 1 - SATURATED_UNEXPLAINED_SHARE)
		return 0;
	cpu_ns = share >= SATURATED_SHARE ? cpu_ns : record->long_stretches_ns;
	return cpu_ns - min_u64(actor->explained_ns, cpu_ns);
}

static void put_functions(struct table *evidence, const struct toll *toll)
{
	struct dict functions = {0};

	map_for_each(entry, &toll->by_stack)
		totals_add(&functions, ((const struct stack *)key_pointer(entry))->frames->function,
			   *(const uint64_t *)entry->value);
	evidence_put_totals(evidence, &functions);
	dict_free(&functions, NULL);
}

static void add_finding(struct inquiry *inquiry, const struct toll *toll)
{
	static const struct column columns[] = {
		EVIDENCE_COLUMNS("Hottest stack"),
		{"kernel_share", NULL, CELL_SHARE},
		{"functions", "Hot functions", CELL_TABLE},
	};
	static const struct table_shape shape = EVIDENCE_SHAPE(columns);
	struct account sum = {0};

	map_for_each(entry, &toll->by_actor)
		account_add(&sum, &((const struct actor *)key_pointer(entry))->account);
	double kernel_share = 1 - ratio(sum.state_ns[STATE_USER], account_cpu_ns(&sum));
	bool is_sampled = model_info(inquiry->query->model)->groups & EVENTS_SAMPLES;
	const char *caller = stack_caller(stacks_heaviest(&toll->by_stack));
	struct finding finding = {
		"cpu_bound",
		toll,
		mem_printf("%s ran flat out for %s, %.0f%% of it in the kernel%s%s.",
			   toll_who(toll).text, format_duration(toll->all.total_ns).text,
			   100 * kernel_share, caller ? "; the hottest code is " : "",
			   caller ? caller : ""),
		is_sampled ? "Make the hot code do less, or spread the work over more CPUs."
			   : "Make the hot code do less, or spread the work over more CPUs. To see "
			     "which code it is, record with --sample 99.",
		is_sampled ? "profile" : "report",
		&shape,
	};
	struct table *evidence = finding_add(inquiry, &finding);

	table_put_real(evidence, kernel_share);
	put_functions(evidence, toll);
}

static void release_toll(void *toll)
{
	toll_free(toll);
}

/* A build's thousand compilers are one finding. */
static void report(void *state)
{
	struct inquiry *inquiry = ((struct detection *)state)->inquiry;
	struct dict by_name = {0};

	for_each_actor(actor, inquiry) {
		struct record *record = record_of(state, actor);
		const char *name = actor->row.process_comm;

		end_stretch(record, actor);
		struct burden burden = record->stretches;

		burden.total_ns = saturated_ns(record, actor);
		if (!burden.total_ns)
			continue;
		struct toll *toll = dict_ensure(&by_name, name, strlen(name), sizeof(*toll))->value;

		toll_add(toll, actor, burden, NULL);
		stacks_merge(&toll->by_stack, &record->samples);
	}
	vec_for_each(entry, &by_name.entries) {
		const struct toll *toll = (*entry)->value;

		if (toll->all.total_ns >= SATURATED_COST_NS &&
		    ratio(toll->all.total_ns, inquiry->result->window_ns) >=
			    SATURATED_SHARE_OF_WINDOW)
			add_finding(inquiry, toll);
	}
	dict_free(&by_name, release_toll);
}

static void release_record(void *record)
{
	map_free(&((struct record *)record)->samples, free);
}

const struct detector cpu_bound_detector = {
	.state_bytes = sizeof(struct detection),
	.record_bytes = sizeof(struct record),
	.on_delay = on_delay,
	.on_sample = on_sample,
	.report = report,
	.release_record = release_record,
};
