/* Telling change from noise, on made-up runs whose truth is known. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "analysis/compare/comparison.h"
#include "base/estimate.h"
#include "base/units.h"
#include "unit.h"

enum { TRIALS = 100, STEPS = 100, PARTS = 12, MOST_RUNS = 3 };

#define STEP_NS (20 * NS_PER_MS)

struct recipe {
	double cost;	/* 1 is the usual */
	double drift;	/* the standard deviation between runs */
	double jitter;	/* and between the steps of a run */
	bool has_stall; /* one step takes 50 times as long */
	size_t runs;
	double disturbed; /* this share of the steps takes half as long again */
	double lost;	  /* the events of this share of the steps are missing */
	bool is_command;  /* without requests, and as long as its work takes */
};

static double normal(uint64_t *seed)
{
	double first = (double)(next_random(seed) >> 11) / 0x1p53;
	double second = (double)(next_random(seed) >> 11) / 0x1p53;

	return sqrt(-2 * log(1 - first)) * cos(2 * M_PI * second);
}

/* Returns its cost. */
static uint64_t add_step(struct run_summary *run, uint64_t time_ns, double level, double jitter,
			 bool is_lost, uint64_t *seed)
{
	uint64_t total_ns = 0;

	for (int part = 0; part < PARTS; part++) {
		uint64_t cost_ns = (uint64_t)(1e6 * level * exp(jitter * normal(seed)));
		struct metric *thread = run_summary_metric(
			run, SECTION_THREAD, (char[]){(char)('a' + part), 0}, VARIABILITY_PART);

		run_summary_add(run, thread, time_ns, is_lost ? 0 : cost_ns);
		total_ns += cost_ns;
	}
	run_summary_add(run, run_summary_metric(run, SECTION_TOTAL, "cpu_ns", VARIABILITY_LOW),
			time_ns, is_lost ? 0 : total_ns);
	run->unknown_ns += is_lost ? total_ns : 0;
	return total_ns;
}

static struct run_summary *make_run(const struct recipe *recipe, uint64_t *seed)
{
	struct run_summary *run = mem_alloc(sizeof(*run));
	double level = recipe->cost * exp(recipe->drift * normal(seed));
	struct result end = {0};

	run->sections = 1U << SECTION_THREAD;
	run->is_whole_command = recipe->is_command;
	for (int step = 0; step < STEPS; step++) {
		bool is_lost = step < recipe->lost * STEPS;
		double factor = (recipe->has_stall && step == 40 ? 50 : 1) *
				(step < recipe->disturbed * STEPS ? 1.5 : 1);
		uint64_t cost_ns =
			add_step(run, end.window_ns, level * factor, recipe->jitter, is_lost, seed);

		if (!recipe->is_command && !is_lost)
			run_summary_add_request(run, &run->marked, end.window_ns, cost_ns, 1);
		++*(is_lost ? &end.lost_events : &end.events);
		end.window_ns += recipe->is_command ? cost_ns : STEP_NS;
	}
	run_summary_close(run, &end);
	return run;
}

static void make_sides(struct comparison_side sides[SIDES], struct recipe before,
		       struct recipe after, uint64_t *seed)
{
	sides[BEFORE] = (struct comparison_side){.label = "before"};
	sides[AFTER] = (struct comparison_side){.label = "after"};
	for (size_t i = 0; i < before.runs; i++) {
		vec_push(&sides[BEFORE].runs, make_run(&before, seed));
		vec_push(&sides[AFTER].runs, make_run(&after, seed));
	}
}

static void free_sides(struct comparison_side sides[SIDES])
{
	for (int which = 0; which < SIDES; which++) {
		vec_for_each(run, &sides[which].runs) {
			run_summary_free(*run);
			free(*run);
		}
		vec_free(&sides[which].runs);
	}
}

static bool has_alarm(const struct comparison *comparison)
{
	vec_for_each(change, &comparison->changes)
		if (change->is_significant)
			return true;
	return false;
}

static bool cpu_has_risen(const struct comparison *comparison)
{
	return comparison->changes.items->is_significant &&
	       change_ratio(comparison->changes.items) > 0;
}

static bool looks_better(const struct comparison *comparison)
{
	vec_for_each(change, &comparison->changes)
		if (change->is_significant &&
		    change_ratio(change) * (change->direction == LESS_IS_WORSE ? -1 : 1) < 0)
			return true;
	return false;
}

static bool fails_over_a_tenth(const struct comparison *comparison)
{
	return comparison_regression(comparison, 0.1);
}

static bool holds(const struct comparison_side sides[SIDES],
		  bool (*claim)(const struct comparison *))
{
	struct comparison comparison;

	comparison_make(&comparison, sides);
	bool answer = claim(&comparison);

	comparison_free(&comparison);
	return answer;
}

/* In how many of the trials the claim holds. */
static int count(struct recipe before, struct recipe after,
		 bool (*claim)(const struct comparison *))
{
	uint64_t seed = 1;
	int trials = 0;

	for (int trial = 0; trial < TRIALS; trial++) {
		struct comparison_side sides[SIDES];

		make_sides(sides, before, after, &seed);
		trials += holds(sides, claim);
		free_sides(sides);
	}
	return trials;
}

static int count_alarms(struct recipe before, struct recipe after)
{
	return count(before, after, has_alarm);
}

static struct recipe costlier(struct recipe recipe, double cost)
{
	recipe.cost = cost;
	return recipe;
}

TEST(students_t_agrees_with_the_printed_tables)
{
	assert_float_equal(student_critical(1, 0.05), 12.706, 0.001);
	assert_float_equal(student_critical(2, 0.05), 4.303, 0.001);
	assert_float_equal(student_critical(5, 0.01), 4.032, 0.001);
	assert_float_equal(student_critical(30, 0.001), 3.646, 0.001);
	assert_float_equal(student_critical(120, 0.05), 1.980, 0.001);
}

TEST(slices_keep_every_amount_in_its_place_as_they_double)
{
	struct run_summary run = {0};
	struct metric *metric =
		run_summary_metric(&run, SECTION_STATE, "blocked", VARIABILITY_PART);
	uint64_t seed = 2;
	uint64_t now_ns = 0;
	size_t used = 0;

	for (int i = 0; i < 40; i++) {
		uint64_t start_ns = now_ns;

		now_ns += next_random(&seed) % (UINT64_C(2) << i);
		run_summary_add_time(&run, metric, start_ns, now_ns);
	}
	run_summary_close(&run, &(struct result){.window_ns = now_ns});
	for (size_t i = 0; i < SLICES; i++) {
		assert_int_equal(metric->slices[i], run_summary_slice_ns(&run, i));
		used += metric->slices[i] > 0;
	}
	assert_int_equal(metric_total(metric), now_ns);
	assert_true(used >= SLICES / 2);
	run_summary_free(&run);
}

TEST(one_run_a_side_is_quiet_when_equal_and_finds_a_fifth)
{
	struct recipe usual = {.cost = 1, .drift = 0.02, .jitter = 0.2, .runs = 1};

	assert_in_range(count_alarms(usual, usual), 0, TRIALS / 20);
	assert_in_range(count_alarms(usual, costlier(usual, 1.2)), TRIALS - TRIALS / 20, TRIALS);
}

TEST(an_unsteady_run_or_one_stall_is_no_change)
{
	struct recipe wild = {.cost = 1, .drift = 0.01, .jitter = 1.2, .runs = 1};
	struct recipe usual = {.cost = 1, .drift = 0.01, .jitter = 0.1, .runs = 1};
	struct recipe stalled = {
		.cost = 1, .drift = 0.01, .jitter = 0.1, .has_stall = true, .runs = 1};

	assert_in_range(count_alarms(wild, wild), 0, TRIALS / 20);
	assert_in_range(count_alarms(usual, stalled), 0, TRIALS / 20);
}

TEST(several_runs_see_a_drift_that_one_cannot)
{
	struct recipe drifting = {.cost = 1, .drift = 0.15, .jitter = 0.1, .runs = 1};

	assert_in_range(count_alarms(drifting, drifting), TRIALS / 4, TRIALS);
	drifting.runs = MOST_RUNS;
	assert_in_range(count_alarms(drifting, drifting), 0, TRIALS / 20);
}

TEST(several_runs_find_a_small_change_despite_phases)
{
	struct recipe phased = {
		.cost = 1, .drift = 0.005, .jitter = 0.02, .has_stall = true, .runs = MOST_RUNS};

	assert_in_range(count_alarms(phased, costlier(phased, 1.07)), TRIALS - TRIALS / 20, TRIALS);
}

TEST(a_disturbed_stretch_hides_no_slowdown_and_makes_none)
{
	struct recipe usual = {.cost = 1, .drift = 0.01, .jitter = 0.05, .runs = 1};
	struct recipe disturbed = usual;

	disturbed.disturbed = 0.2;
	assert_in_range(count(disturbed, costlier(usual, 1.2), cpu_has_risen), TRIALS - TRIALS / 20,
			TRIALS);
	assert_in_range(count(usual, disturbed, cpu_has_risen), 0, TRIALS / 20);
}

static bool holds_for_every_pair(const struct comparison_side sides[SIDES],
				 bool (*claim)(const struct comparison *))
{
	vec_for_each(before, &sides[BEFORE].runs) {
		vec_for_each(after, &sides[AFTER].runs) {
			struct comparison_side pair[SIDES] = {
				{.label = "before", .runs = {.items = before, .count = 1}},
				{.label = "after", .runs = {.items = after, .count = 1}}};

			if (!holds(pair, claim))
				return false;
		}
	}
	return true;
}

TEST(what_every_pair_of_runs_shows_they_show_together)
{
	uint64_t seed = 3;
	int shown = 0;

	for (int trial = 0; trial < 2 * TRIALS; trial++) {
		struct recipe before = {.cost = 1,
					.drift = (double)(next_random(&seed) % 30) / 100,
					.jitter = 0.1,
					.runs = 2 + next_random(&seed) % 3,
					.is_command = trial % 2};
		struct recipe after =
			costlier(before, 1.1 + (double)(next_random(&seed) % 20) / 10);
		struct comparison_side sides[SIDES];

		make_sides(sides, before, after, &seed);
		if (holds_for_every_pair(sides, cpu_has_risen)) {
			shown++;
			assert_true(holds(sides, cpu_has_risen) &&
				    holds(sides, fails_over_a_tenth));
		}
		free_sides(sides);
	}
	assert_in_range(shown, TRIALS, 2 * TRIALS - 1);
}

TEST(more_runs_find_a_slowdown_at_least_as_often)
{
	static const struct recipe slowdowns[] = {
		{.cost = 1.2, .drift = 0.025, .jitter = 0.1},
		{.cost = 2.2, .drift = 0.12, .jitter = 0.1, .is_command = true},
	};

	for (size_t i = 0; i < ARRAY_COUNT(slowdowns); i++) {
		struct recipe after = slowdowns[i];
		int found = 0;

		for (after.runs = 1; after.runs <= 4; after.runs++) {
			int with_fewer = found;

			found = count(costlier(after, 1), after, cpu_has_risen);
			/* Each count comes from other draws, so it may be one lower by chance. */
			assert_true(found >= with_fewer - 1 && found >= TRIALS - TRIALS / 20);
		}
	}
}

TEST(a_whole_command_is_compared_per_run)
{
	struct recipe usual = {.cost = 1, .runs = MOST_RUNS, .is_command = true};
	struct comparison_side sides[SIDES];
	struct comparison comparison;

	make_sides(sides, usual, costlier(usual, 3), &(uint64_t){1});
	comparison_make(&comparison, sides);
	const struct metric_change *cpu = comparison.changes.items;

	assert_int_equal(comparison.basis, PER_RUN);
	assert_float_equal(cpu->values[BEFORE] / 1e6, STEPS * PARTS, 0.01);
	assert_float_equal(cpu->values[AFTER] / 1e6, 3 * STEPS * PARTS, 0.01);
	comparison_free(&comparison);
	free_sides(sides);
}

TEST(a_run_that_lost_events_looks_no_better)
{
	for (int is_command = 0; is_command < 2; is_command++) {
		struct recipe usual = {.cost = 1,
				       .drift = 0.005,
				       .jitter = 0.05,
				       .runs = MOST_RUNS,
				       .is_command = is_command};
		struct recipe lossy = usual;

		lossy.lost = 0.4;
		assert_int_equal(count(usual, lossy, looks_better), 0);
		assert_int_equal(count(usual, costlier(lossy, 1.3), fails_over_a_tenth), TRIALS);
		/* The slow steps are those that are missing. */
		usual.disturbed = lossy.disturbed = 0.4;
		assert_int_equal(count(usual, lossy, looks_better), 0);
		/* A small loss hides no large gain. */
		lossy.lost = 0.01;
		assert_int_equal(count(usual, costlier(lossy, 0.5), looks_better), TRIALS);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(students_t_agrees_with_the_printed_tables),
		cmocka_unit_test(slices_keep_every_amount_in_its_place_as_they_double),
		cmocka_unit_test(one_run_a_side_is_quiet_when_equal_and_finds_a_fifth),
		cmocka_unit_test(an_unsteady_run_or_one_stall_is_no_change),
		cmocka_unit_test(several_runs_see_a_drift_that_one_cannot),
		cmocka_unit_test(several_runs_find_a_small_change_despite_phases),
		cmocka_unit_test(a_disturbed_stretch_hides_no_slowdown_and_makes_none),
		cmocka_unit_test(what_every_pair_of_runs_shows_they_show_together),
		cmocka_unit_test(more_runs_find_a_slowdown_at_least_as_often),
		cmocka_unit_test(a_whole_command_is_compared_per_run),
		cmocka_unit_test(a_run_that_lost_events_looks_no_better),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
