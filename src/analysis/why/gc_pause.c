/*
 * gc_pause: a runtime stops its program's work, to collect garbage or for another safepoint, or its
 * concurrent collector takes most of the program's CPU time.
 */
#include <string.h>

#include "analysis/why/detector.h"

/* The pauses of the processes that have one name. */
struct paused_program {
	struct cost pauses;
	struct dict by_name;
	const struct pause_kind *main_kind; /* the largest of those */
	struct map by_process;		    /* their total, by its serial */
	uint64_t most_ns;		    /* the largest of those */
	uint32_t pid;			    /* of that process */
	uint64_t stalled_ns;
	uint64_t assisting_ns;
	uint64_t stops; /* the pauses of all its threads */
	/* From samples, if it is written in Go. */
	uint64_t sampled_ns;
	struct cost collecting; /* its stacks are those that allocated */
};

struct gc_pauses {
	struct detection detection;
	struct dict programs;
};

static const char usual_advice[] =
	"Allocate less in this code and keep less alive, or give the collector a larger heap.";

static struct paused_program *program_of(struct gc_pauses *self, const struct process *process)
{
	return dict_ensure(&self->programs, process->comm, strlen(process->comm),
			   sizeof(struct paused_program))
		->value;
}

static void on_sample(void *state, struct thread_totals *totals, const struct sample *sample)
{
	if (!sample->thread->process->is_go)
		return;
	struct paused_program *program = program_of(state, sample->thread->process);
	uint64_t period_ns = sample->period_ns;

	program->sampled_ns += period_ns;
	if (go_is_collecting(sample->stacks.user))
		cost_add(&program->collecting, totals,
			 (struct charge){.count = 1, .total_ns = period_ns, .cpu_ns = period_ns},
			 NULL);
	if (go_is_allocating(sample->stacks.user))
		stacks_add(&program->collecting.by_stack, sample->stacks.user, period_ns);
}

static void on_pause(void *state, const struct pause *pause)
{
	const struct process *process = pause->thread->process;
	struct paused_program *program = program_of(state, process);
	uint64_t *total_ns = map_ensure(&program->by_process, process->serial, sizeof(*total_ns));
	uint64_t duration_ns = pause->end_ns - pause->start_ns;

	cost_add(&program->pauses, NULL,
		 (struct charge){.count = !pause->earlier_ns,
				 .total_ns = duration_ns,
				 .worst_start_ns = pause->start_ns - pause->earlier_ns,
				 .worst_ns = pause->earlier_ns + duration_ns},
		 pause->stack);
	totals_add(&program->by_name, pause->kind->name, duration_ns);
	if (!strcmp(totals_largest(&program->by_name), pause->kind->name))
		program->main_kind = pause->kind;
	program->stalled_ns += pause->kind->is_stall ? duration_ns : 0;
	program->assisting_ns += pause->kind->is_assist ? duration_ns : 0;
	program->stops += !pause->kind->is_stall;
	*total_ns += duration_ns;
	if (*total_ns > program->most_ns) {
		program->most_ns = *total_ns;
		program->pid = process->pid;
	}
}

static char *summary_of(const char *name, const struct paused_program *program, uint64_t window_ns)
{
	const struct charge *all = &program->pauses.all;
	struct phrase where = cost_where(&program->pauses);
	bool is_stalled = 2 * program->stalled_ns > all->total_ns;
	char *who = program->by_process.count > 1
			    ? mem_printf("%zu processes of %s", program->by_process.count, name)
			    : mem_printf("process %u (%s)", program->pid, name);
	char *summary = mem_printf(
		"the runtime paused %s %s, for %s of %s and up to %s at once. The main cause was: %s%s%s.",
		who, times_of(all->count).text, format_duration(all->total_ns).text,
		is_stalled ? "its threads' time" : format_duration(window_ns).text,
		format_duration(all->worst_ns).text, program->main_kind->name,
		*where.text ? ", set off" : "", where.text);

	free(who);
	return summary;
}

/* One collection is not enough: even an idle program has one now and then. */
static bool is_collector_busy(const struct paused_program *program, uint64_t window_ns)
{
	uint64_t collecting_ns = program->collecting.all.total_ns;

	return program->stops > program->by_process.count &&
	       ratio(collecting_ns, program->sampled_ns) >= COLLECTOR_SHARE_OF_CPU &&
	       ratio(collecting_ns, window_ns) >= COLLECTOR_SHARE_OF_WINDOW;
}

static char *busy_summary_of(const char *name, const struct paused_program *program,
			     uint64_t window_ns)
{
	uint64_t collecting_ns = program->collecting.all.total_ns;
	struct phrase where = cost_where(&program->collecting);

	return mem_printf(
		"the garbage collector of %s ran %s in %s, and took %s of CPU time, %.0f%% of the program's.%s%s%s",
		name, times_of(program->stops).text, format_duration(window_ns).text,
		format_duration(collecting_ns).text,
		100 * ratio(collecting_ns, program->sampled_ns),
		*where.text ? " Most time was spent allocating" : "", where.text,
		*where.text ? "." : "");
}

static void add_finding(struct why_context *context, const char *name,
			const struct paused_program *program, bool is_paused)
{
	static const struct column columns[] = {
		EVIDENCE_COLUMNS("Set off by"),
		{.key = "pid", .type = CELL_ID},
		TOTALS_EVIDENCE("pauses", "Pauses"),
	};
	static const struct table_shape shape = EVIDENCE_SHAPE(columns);
	struct finding finding = {
		.kind = "gc_pause",
		.cost = is_paused ? &program->pauses : &program->collecting,
		.summary = (is_paused ? summary_of : busy_summary_of)(name, program,
								      context->result->window_ns),
		.advice = program->main_kind->advice ?: usual_advice,
		.tool = is_paused ? "offcputime" : "profile",
		.evidence = &shape,
		.paused_program = name,
		.is_collector_busy = is_collector_busy(program, context->result->window_ns),
	};
	struct table *evidence = finding_add(context, &finding);

	table_put_int(evidence, program->pid);
	evidence_put_totals(evidence, &program->by_name);
}

static double least_share(const struct paused_program *program)
{
	return program->main_kind->is_routine ? ROUTINE_PAUSE_SHARE_OF_WINDOW
					      : REAL_SHARE_OF_WINDOW;
}

/* Every busy program assists a little, which on many CPUs adds up to much of the window. */
static uint64_t telling_ns(const struct paused_program *program)
{
	bool assists_little =
		ratio(program->assisting_ns, program->sampled_ns) < ASSIST_SHARE_OF_CPU;

	return assists_little ? min_u64(program->most_ns,
					program->pauses.all.total_ns - program->assisting_ns)
			      : program->most_ns;
}

static void report(void *state)
{
	struct gc_pauses *self = state;
	struct why_context *context = self->detection.context;

	vec_for_each(entry, &self->programs.entries) {
		const struct paused_program *program = (*entry)->value;
		bool is_steady = telling_ns(program) >= REAL_COST_NS &&
				 ratio(telling_ns(program), context->result->window_ns) >=
					 least_share(program);
		bool is_paused = is_steady || program->pauses.all.worst_ns >= GC_STALL_NS;

		if (is_paused || is_collector_busy(program, context->result->window_ns))
			add_finding(context, (*entry)->key, program, is_paused);
	}
}

static void release_program(void *value)
{
	struct paused_program *program = value;

	cost_free(&program->pauses);
	cost_free(&program->collecting);
	dict_free(&program->by_name, NULL);
	map_free(&program->by_process, free);
}

static void release(void *state)
{
	dict_free(&((struct gc_pauses *)state)->programs, release_program);
}

const struct detector gc_pause_detector = {
	.state_bytes = sizeof(struct gc_pauses),
	.on_sample = on_sample,
	.on_pause = on_pause,
	.report = report,
	.release = release,
};
