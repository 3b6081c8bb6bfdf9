#include "analysis/compare/comparison.h"

#include <math.h>
#include <string.h>

#include "analysis/compare/noise.h"
#include "base/units.h"
#include "model/span.h"

/* Of calling anything significant when nothing changed. Totals and details get half each. */
#define FALSE_ALARM_CHANCE 0.02
/* A detail matters from this share of the total of its unit: CPU time, syscalls or bytes. */
#define LEAST_SHARE 0.03
#define SHORTEST_TIME_SLICE_NS 1e6

/* Fewer are incidental to a program, not its work. */
enum { LEAST_REQUESTS = 20, LEAST_ENDPOINT_REQUESTS = 5 };

enum measure { MEASURE_AMOUNT, MEASURE_PERCENTILE, MEASURE_RATE, MEASURE_DURATION };

struct question {
	struct metric_change change;
	enum measure measure;
	enum variability variability;
	double percent;
};

struct answer {
	struct metric_change change;
	struct readings readings[SIDES];
	enum variability variability;
};

struct comparer {
	struct comparison *comparison;
	const struct comparison_side *sides;
	VEC(const struct run_summary *) runs; /* of both sides */
	VEC(struct answer) answers;
	uint32_t sections;
	uint32_t groups;
	bool are_whole_commands;
	double least_weight; /* the fewest requests, runs or seconds of a run */
};

static const struct latencies *latencies_of(const struct run_summary *run,
					    enum request_source source)
{
	return source == REQUESTS_MARKED ? &run->marked : &run->inferred;
}

static bool all_have_requests(const struct comparer *self, enum request_source source)
{
	vec_for_each(run, &self->runs)
		if (latencies_of(*run, source)->count < LEAST_REQUESTS)
			return false;
	return true;
}

static double sum_of(const double values[SLICES])
{
	double sum = 0;

	for (size_t i = 0; i < SLICES; i++)
		sum += values[i];
	return sum;
}

static void get_amounts(const struct run_summary *run, enum section section, const char *name,
			double amounts[SLICES])
{
	const struct metric *metric = run_summary_find(run, section, name);

	for (size_t i = 0; i < SLICES; i++)
		amounts[i] = metric ? (double)metric->slices[i] : 0;
}

/* Each slice's share of a whole command. While it waits for a CPU, it gets no further. */
static void weigh_progress(const struct run_summary *run, double weights[SLICES])
{
	double blocked_ns[SLICES];

	get_amounts(run, SECTION_TOTAL, "cpu_ns", weights);
	get_amounts(run, SECTION_STATE, state_names[STATE_BLOCKED], blocked_ns);
	double whole_ns = sum_of(weights) + sum_of(blocked_ns);

	for (size_t i = 0; i < SLICES; i++)
		weights[i] = whole_ns > 0 ? (weights[i] + blocked_ns[i]) / whole_ns : 1.0 / SLICES;
}

/* Requests that the user counted are taken to come as those in the trace do, or else evenly. */
static void weigh_slices(const struct comparer *self, const struct comparison_side *side,
			 const struct run_summary *run, double weights[SLICES])
{
	enum request_source source = self->comparison->latencies;
	const struct latencies *latencies = latencies_of(run, source);
	double whole = source ? (double)latencies->count : ratio(run->window_ns, NS_PER_S);

	if (self->comparison->basis == PER_RUN) {
		weigh_progress(run, weights);
		return;
	}
	for (size_t i = 0; i < SLICES; i++) {
		weights[i] = source ? (double)latencies->slices[i].count
				    : ratio(run_summary_slice_ns(run, i), NS_PER_S);
		if (side->requests && whole > 0)
			weights[i] *= (double)side->requests / whole;
	}
}

/* Requests that are counted in the trace go missing with its events. Other weights do not. */
static bool are_weights_traced(const struct comparer *self)
{
	return self->comparison->requests == REQUESTS_MARKED ||
	       self->comparison->requests == REQUESTS_INFERRED;
}

/* Takes what was lost to be like the rest. The truth may be as low as what was seen. */
static void make_up_for_loss(struct reading *reading, const struct run_summary *run)
{
	double factor = 1 / (1 - run_summary_lost_share(run));

	reading->below = reading->whole.value * (factor - 1);
	reading->whole.value *= factor;
	reading->whole.variance *= factor * factor;
}

static struct reading read_amount(const struct comparer *self, const struct run_summary *run,
				  const struct metric_change *change, const double weights[SLICES])
{
	double amounts[SLICES];

	get_amounts(run, change->section, change->name, amounts);
	struct reading reading = {.whole = reading_of_ratio(amounts, weights)};

	if (change->section == SECTION_FINDING)
		reading.whole.variance = 0;
	else if (!run->lost_events && change->unit == CELL_NS && self->comparison->latencies)
		reading.calm = reading_of_calm_ratio(amounts, weights);
	if (!run->lost_events)
		return reading;
	/* All the unknown time, or all the lost events, may have been of this kind. */
	double hidden = change->unit == CELL_NS	     ? (double)run->unknown_ns
			: change->unit == CELL_COUNT ? (double)run->lost_events
						     : 0;

	if (!are_weights_traced(self))
		make_up_for_loss(&reading, run);
	reading.above = fmax(hidden / sum_of(weights) - reading.below, 0);
	return reading;
}

/* A run has one length. It is taken to be as uncertain as the pace at which it used the CPU. */
static struct metric_value read_duration(const struct run_summary *run,
					 const double seconds[SLICES])
{
	double cpu_ns[SLICES];

	get_amounts(run, SECTION_TOTAL, "cpu_ns", cpu_ns);
	struct metric_value pace = reading_of_ratio(cpu_ns, seconds);
	double length_ns = (double)run->window_ns;

	return (struct metric_value){
		.value = length_ns,
		.variance = pace.value > 0 ? pace.variance * pow(length_ns / pace.value, 2) : 0,
		.slices = pace.slices};
}

static struct reading read_rate(const struct comparer *self, const struct run_summary *run,
				const double weights[SLICES], const double seconds[SLICES])
{
	struct reading rate = {.whole = reading_of_ratio(weights, seconds)};
	struct metric_value length = read_duration(run, seconds);

	/* An even spread of given requests would claim a perfectly steady rate. */
	if (!self->comparison->latencies && length.value > 0)
		rate.whole.variance = length.variance * pow(rate.whole.value / length.value, 2);
	if (are_weights_traced(self))
		make_up_for_loss(&rate, run);
	return rate;
}

static struct reading read_run(const struct comparer *self, const struct comparison_side *side,
			       const struct run_summary *run, const struct question *question)
{
	double weights[SLICES];
	double seconds[SLICES];

	if (question->change.section == SECTION_ENDPOINT)
		get_amounts(run, SECTION_ENDPOINT_COUNT, question->change.name, weights);
	else
		weigh_slices(self, side, run, weights);
	for (size_t i = 0; i < SLICES; i++)
		seconds[i] = ratio(run_summary_slice_ns(run, i), NS_PER_S);
	switch (question->measure) {
	case MEASURE_PERCENTILE:
		return reading_of_percentile(latencies_of(run, self->comparison->latencies),
					     question->percent, run_summary_lost_share(run),
					     (double)run->window_ns);
	case MEASURE_RATE:
		return read_rate(self, run, weights, seconds);
	case MEASURE_DURATION:
		return (struct reading){.whole = read_duration(run, seconds)};
	default:
		return read_amount(self, run, &question->change, weights);
	}
}

static void ask(struct comparer *self, const struct question *question)
{
	struct answer answer = {.change = question->change, .variability = question->variability};

	for (int which = 0; which < SIDES; which++) {
		const struct comparison_side *side = &self->sides[which];
		struct reading *runs = mem_array(side->runs.count, sizeof(*runs));

		for (size_t i = 0; i < side->runs.count; i++) {
			runs[i] = read_run(self, side, side->runs.items[i], question);
			/* A loss must not get a regression past --fail-over. */
			if (which == AFTER && answer.change.direction == MORE_IS_WORSE)
				runs[i].below = 0;
		}
		answer.readings[which] = (struct readings){.runs = runs, .count = side->runs.count};
		answer.change.values[which] = noise_mean(&answer.readings[which]);
	}
	vec_push(&self->answers, answer);
}

/* Less than this in a whole run is a stray event. */
static double least_amount(const struct comparer *self, enum cell_type unit)
{
	double in_a_run = unit == CELL_NS ? (double)NS_PER_MS : unit == CELL_BYTES ? 1024 : 10;

	return in_a_run / self->least_weight;
}

static void ask_total(struct comparer *self, const char *name, enum cell_type unit,
		      enum polarity direction, double least)
{
	const struct metric *metric = run_summary_find(self->runs.items[0], SECTION_TOTAL, name);

	if (metric)
		ask(self,
		    &(struct question){.change = {.section = SECTION_TOTAL,
						  .name = name,
						  .unit = unit,
						  .direction = direction,
						  .least = fmax(least, least_amount(self, unit))},
				       .variability = metric->variability});
}

/* The scheduler may end each time slice with a switch, whatever the program does. */
static double least_switches(const struct comparer *self)
{
	const double *cpu_ns = self->answers.count ? self->answers.items[0].change.values : NULL;

	return cpu_ns ? fmin(cpu_ns[BEFORE], cpu_ns[AFTER]) / SHORTEST_TIME_SLICE_NS : 0;
}

static void ask_totals(struct comparer *self)
{
	static const struct question duration = {.change = {.section = SECTION_TOTAL,
							    .name = "duration_ns",
							    .unit = CELL_NS,
							    .direction = MORE_IS_WORSE,
							    .least = NS_PER_MS},
						 .measure = MEASURE_DURATION};
	static const struct question rate = {.change = {.section = SECTION_TOTAL,
							.name = "requests_per_second",
							.unit = CELL_COUNT,
							.direction = LESS_IS_WORSE},
					     .measure = MEASURE_RATE};
	static const struct question percentiles[] = {
		{.change = {.section = SECTION_TOTAL,
			    .name = "p50_ns",
			    .unit = CELL_NS,
			    .direction = MORE_IS_WORSE},
		 .measure = MEASURE_PERCENTILE,
		 .variability = VARIABILITY_LOW,
		 .percent = 50},
		{.change = {.section = SECTION_TOTAL,
			    .name = "p99_ns",
			    .unit = CELL_NS,
			    .direction = MORE_IS_WORSE},
		 .measure = MEASURE_PERCENTILE,
		 .variability = VARIABILITY_HIGH,
		 .percent = 99},
	};

	ask_total(self, "cpu_ns", CELL_NS, MORE_IS_WORSE, 0);
	if (self->groups & EVENTS_SYSCALLS)
		ask_total(self, "syscalls", CELL_COUNT, MORE_IS_WORSE, 0);
	ask_total(self, "switches", CELL_COUNT, MORE_IS_WORSE, least_switches(self));
	if (self->groups & EVENTS_SYSCALLS)
		ask_total(self, "bytes", CELL_BYTES, NEITHER_IS_WORSE, 0);
	for (size_t i = 0; self->comparison->latencies && i < ARRAY_COUNT(percentiles); i++)
		ask(self, &percentiles[i]);
	if (self->comparison->requests)
		ask(self, &rate);
	if (self->are_whole_commands)
		ask(self, &duration);
}

static enum cell_type unit_of(enum section section)
{
	if (section == SECTION_CALLS || section == SECTION_CONNECTIONS ||
	    section == SECTION_ENDPOINT_COUNT)
		return CELL_COUNT;
	return section == SECTION_BYTES || section == SECTION_PEER_BYTES ? CELL_BYTES : CELL_NS;
}

static double least_detail(const struct comparer *self, enum section section)
{
	enum cell_type unit = unit_of(section);
	double least = least_amount(self, unit);

	/* The first total of the unit. Connections and requests have none. */
	vec_for_each(answer, &self->answers) {
		const struct metric_change *total = &answer->change;

		if (total->section == SECTION_TOTAL && total->unit == unit &&
		    section != SECTION_CONNECTIONS && section != SECTION_ENDPOINT_COUNT)
			return fmax(least, LEAST_SHARE * fmax(total->values[BEFORE],
							      total->values[AFTER]));
	}
	return least;
}

static int compare_answers(const void *left, const void *right)
{
	const struct metric_change *first = left;
	const struct metric_change *second = right;
	int order = ORDER(change_size(second), change_size(first));

	return order ? order : strcmp(first->name, second->name);
}

static bool all_have_endpoint(const struct comparer *self, const char *name)
{
	vec_for_each(run, &self->runs)
		if (metric_total(run_summary_find(*run, SECTION_ENDPOINT_COUNT, name)) <
		    LEAST_ENDPOINT_REQUESTS)
			return false;
	return true;
}

static void ask_section(struct comparer *self, enum section section)
{
	struct question question = {.change = {.section = section,
					       .unit = unit_of(section),
					       .least = least_detail(self, section)}};
	struct dict asked = {0};
	size_t first = self->answers.count;

	vec_for_each(run, &self->runs) {
		vec_for_each(entry, &(*run)->metrics[section].entries) {
			const struct metric *metric = (*entry)->value;

			if (!metric_total(metric) ||
			    dict_find(&asked, (*entry)->key, (*entry)->key_bytes))
				continue;
			if (section == SECTION_ENDPOINT && !all_have_endpoint(self, (*entry)->key))
				continue;
			dict_intern(&asked, (*entry)->key);
			question.change.name = (*entry)->key;
			question.change.stack = metric->stack;
			question.variability = metric->variability;
			ask(self, &question);
		}
	}
	if (asked.entries.count)
		qsort(self->answers.items + first, asked.entries.count, sizeof(struct answer),
		      compare_answers);
	dict_free(&asked, NULL);
}

/* The chance of a false alarm is shared among all metrics that are large enough to raise one. */
static void judge(struct comparer *self)
{
	double candidates[2] = {0};
	bool has_changed = false;

	vec_for_each(answer, &self->answers)
		candidates[answer->change.section != SECTION_TOTAL] +=
			change_can_matter(&answer->change);
	vec_for_each(answer, &self->answers) {
		struct metric_change change = answer->change;
		double tests = fmax(candidates[change.section != SECTION_TOTAL], 1);

		change.margin = noise_margin(&answer->readings[BEFORE], &answer->readings[AFTER],
					     answer->variability, FALSE_ALARM_CHANCE / 2 / tests);
		/* A finding comes and goes at a threshold, so it needs another change too. */
		change.is_significant = change_size(&change) > change_noise(&change) &&
					(change.section != SECTION_FINDING || has_changed);
		has_changed |= change.is_significant;
		vec_push(&self->comparison->changes, change);
	}
}

static void survey(struct comparer *self)
{
	struct comparison *comparison = self->comparison;

	for (int which = 0; which < SIDES; which++)
		vec_for_each(run, &self->sides[which].runs)
			vec_push(&self->runs, *run);
	comparison->latencies = all_have_requests(self, REQUESTS_MARKED)     ? REQUESTS_MARKED
				: all_have_requests(self, REQUESTS_INFERRED) ? REQUESTS_INFERRED
									     : REQUESTS_NONE;
	comparison->requests =
		self->sides[BEFORE].requests ? REQUESTS_GIVEN : comparison->latencies;
	vec_for_each(run, &self->runs) {
		self->sections &= (*run)->sections;
		self->groups &= (*run)->groups;
		/* A light trace has its faults and interrupts in the time of syscalls. */
		if (((*run)->groups ^ self->runs.items[0]->groups) & EVENTS_LIGHT)
			self->sections &= ~(1U << SECTION_STATE);
		self->are_whole_commands &= (*run)->is_whole_command;
	}
	comparison->basis = comparison->requests       ? PER_REQUEST
			    : self->are_whole_commands ? PER_RUN
						       : PER_SECOND;
	for (size_t i = 0; i < self->runs.count; i++) {
		double weights[SLICES];

		weigh_slices(self, &self->sides[i >= self->sides[BEFORE].runs.count],
			     self->runs.items[i], weights);
		self->least_weight = fmin(self->least_weight, sum_of(weights));
	}
}

static void warn_once(struct comparer *self, char *text)
{
	if (!strings_contain(&self->comparison->warnings, text))
		strings_add(&self->comparison->warnings, "%s", text);
	free(text);
}

static void warn_of_run(struct comparer *self, const struct comparison_side *side,
			const struct run_summary *run)
{
	const struct run_summary *first = self->runs.items[0];
	enum request_source source = self->comparison->latencies;

	vec_for_each(warning, &run->warnings)
		warn_once(self, mem_printf("%s: %s", side->label, *warning));
	if (run->machine && first->machine && strcmp(run->machine, first->machine) != 0)
		warn_once(self, mem_printf("the machines differ: %s, and %s", first->machine,
					   run->machine));
	if (run->groups != first->groups)
		warn_once(self,
			  mem_string("the runs recorded different events: only what all of "
				     "them have is compared, and tracing cost them differently"));
	if (!source && max_u64(run->marked.count, run->inferred.count) >= LEAST_REQUESTS &&
	    !side->requests)
		warn_once(
			self,
			mem_string(
				"only some runs show requests, so figures are not per request; --requests N makes them so"));
	if (run->is_whole_command && self->comparison->basis == PER_SECOND)
		warn_once(
			self,
			mem_string(
				"only some runs show a command from its start to its exit, so figures are per second"));
	if (run->lost_events)
		warn_once(
			self,
			mem_printf(
				"%s: its figures are estimates, and NOISE includes what the lost events may hide",
				side->label));
	if (source && latencies_of(run, source)->overlapped > latencies_of(run, source)->count / 10)
		warn_once(self, mem_printf("%s: its sockets carry several requests at once, so "
					   "inferred requests are unreliable; mark them, or give "
					   "--requests N",
					   side->label));
}

void comparison_make(struct comparison *comparison, const struct comparison_side sides[SIDES])
{
	struct comparer self = {.comparison = comparison,
				.sides = sides,
				.sections = UINT32_MAX,
				.groups = UINT32_MAX,
				.are_whole_commands = true,
				.least_weight = INFINITY};

	*comparison = (struct comparison){.sides = sides};
	survey(&self);
	if (!self.runs.count)
		return;
	ask_totals(&self);
	for (int section = SECTION_TOTAL + 1; section < SECTIONS; section++)
		if (self.sections & 1U << section)
			ask_section(&self, section);
	judge(&self);
	for (int which = 0; which < SIDES; which++)
		vec_for_each(run, &sides[which].runs)
			warn_of_run(&self, &sides[which], *run);
	vec_free(&self.runs);
	vec_for_each(answer, &self.answers)
		for (int which = 0; which < SIDES; which++)
			free(answer->readings[which].runs);
	vec_free(&self.answers);
}

void comparison_free(struct comparison *comparison)
{
	vec_free(&comparison->changes);
	strings_free(&comparison->warnings);
}

double change_size(const struct metric_change *change)
{
	return fabs(change->values[AFTER] - change->values[BEFORE]);
}

double change_noise(const struct metric_change *change)
{
	return fmax(change->margin, change->least);
}

bool change_can_matter(const struct metric_change *change)
{
	return fmax(change->values[BEFORE], change->values[AFTER]) >= change->least;
}

double change_ratio(const struct metric_change *change)
{
	if (!(change->values[BEFORE] > 0))
		return change->values[AFTER] > 0 ? INFINITY : 0;
	return change->values[AFTER] / change->values[BEFORE] - 1;
}

const struct metric_change *comparison_regression(const struct comparison *comparison, double share)
{
	const struct metric_change *worst = NULL;

	vec_for_each(change, &comparison->changes) {
		double harm = change_ratio(change) * (change->direction == LESS_IS_WORSE ? -1 : 1);

		if (change->is_significant && change->direction && harm > share) {
			share = harm;
			worst = change;
		}
	}
	return worst;
}
