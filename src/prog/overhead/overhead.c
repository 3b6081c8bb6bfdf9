#include "prog/overhead/overhead.h"

#include <math.h>
#include <time.h>
#include <unistd.h>

#include "base/units.h"
#include "target/stop.h"

/* For each round of each side. */
enum { FAST_OPERATIONS = 5000, SPAWNS = 30, COMMANDS = 1, WAIT_MS = 50 };
#define LONGEST_COUNT_NS (200 * NS_PER_MS)
#define LONGEST_ROUND_NS (250 * NS_PER_MS)
#define SHORTEST_RUN_NS NS_PER_MS

/* run_ns is the share of -d, or 0. */
static struct run_limits round_limits(const struct overhead *overhead, uint64_t run_ns)
{
	const struct operation *operation = overhead->operation;
	uint64_t rounds = max_u64(overhead->rounds, 1);
	struct run_limits limits = {
		.count = ((overhead->count ?: MAX_OPERATIONS) - 1) / rounds + 1,
		.duration_ns = run_ns,
		.keeps_times = true,
	};

	if (!overhead->count && !overhead->duration_ns) {
		limits.count = operation->command	      ? COMMANDS
			       : operation_is_slow(operation) ? SPAWNS
							      : FAST_OPERATIONS;
		limits.duration_ns = LONGEST_ROUND_NS;
	}
	return limits;
}

static int switch_to(struct overhead *overhead, const struct overhead_side *side, struct error *err)
{
	for (size_t i = 0; i < overhead->side_count; i++) {
		struct switchable_hook *other = overhead->sides[i].hook;

		if (other && other != side->hook && hook_detach(other, err) < 0)
			return -1;
	}
	return side->hook ? hook_attach(side->hook, err) : 0;
}

static void run_to_end(struct run *run)
{
	operation_release(run);
	while (!operation_wait(run, WAIT_MS) && !stop_time_ns())
		continue;
}

static int measure_round(struct overhead *overhead, struct overhead_side *side, uint64_t run_ns,
			 uint64_t *busy_ns, struct error *err)
{
	struct outcome *outcome = &side->outcome;
	size_t before = outcome->times.count;
	struct run run;

	if (switch_to(overhead, side, err) < 0 ||
	    operation_start(overhead->operation, round_limits(overhead, run_ns), &run, err) < 0)
		return -1;
	uint64_t start_ns = clock_now_ns();

	run_to_end(&run);
	*busy_ns += min_u64(clock_now_ns() - start_ns, run_ns);
	if (operation_finish(overhead->operation, &run, outcome, err) < 0)
		return -1;
	if (stop_time_ns())
		outcome->times.count = before;
	else
		vec_push(&side->round_ends, outcome->times.count);
	return 0;
}

static uint64_t total_runs(const struct ids *ids)
{
	uint64_t runs = 0;

	vec_for_each(id, ids) {
		struct loaded_program program = {0};

		program_read(*id, &program);
		runs += program.runs;
		vec_free(&program.maps);
	}
	return runs;
}

/* Of the run that counts a side's programs, and again of the idle spell after it. */
static uint64_t counting_ns(const struct overhead *overhead)
{
	return min_u64(LONGEST_COUNT_NS, overhead->duration_ns / 50 ?: LONGEST_COUNT_NS);
}

/* The kernel counts every process's runs, so an idle spell's rate is taken off. */
static int count_over_run(struct overhead *overhead, struct overhead_side *side,
			  const struct ids *programs, struct error *err)
{
	struct run_limits limits = {.count = round_limits(overhead, 0).count,
				    .duration_ns = counting_ns(overhead)};
	struct outcome outcome = {0};
	struct run run;

	if (operation_start(overhead->operation, limits, &run, err) < 0)
		return -1;
	uint64_t first = total_runs(programs), start_ns = clock_now_ns();

	run_to_end(&run);
	uint64_t second = total_runs(programs), busy_ns = clock_now_ns() - start_ns;
	uint64_t idle_ns = min_u64(busy_ns, limits.duration_ns);

	if (operation_finish(overhead->operation, &run, &outcome, err) < 0)
		return -1;
	uint64_t third = total_runs(programs);

	nanosleep(&(struct timespec){.tv_nsec = (long)idle_ns}, NULL);
	double background = (double)(total_runs(programs) - third) * ratio(busy_ns, idle_ns);

	side->has_runs = outcome.done && !stop_time_ns();
	side->runs_per_operation =
		fmax(0, (double)(second - first) - background) / (double)max_u64(outcome.done, 1);
	return 0;
}

/* Counting slows every program down, so it has a run of its own that is not timed. */
static int count_runs(struct overhead *overhead, struct overhead_side *side, struct error *err)
{
	const struct ids *programs = side->hook ? &side->hook->programs : &overhead->chosen;
	struct error refusal;

	if (!overhead->counts_runs || (!side->hook && !programs->count))
		return 0;
	if (switch_to(overhead, side, err) < 0)
		return -1;
	int statistics_fd = program_statistics_open(&refusal);

	if (statistics_fd < 0) {
		strings_add(&overhead->warnings, "the runs of %s were not counted: %s", side->name,
			    refusal.message);
		return 0;
	}
	int status = count_over_run(overhead, side, programs, err);

	close(statistics_fd);
	return status;
}

/* A command is too slow for a warm-up in every round, so it gets one run before them all. */
static int warm_up(struct overhead *overhead, struct error *err)
{
	struct run run;

	if (operation_start(overhead->operation, (struct run_limits){.count = 1}, &run, err) < 0)
		return -1;
	run_to_end(&run);
	return operation_finish(overhead->operation, &run, &(struct outcome){0}, err);
}

struct pace {
	uint64_t start_ns;
	uint64_t busy_ns; /* the rest has gone into switching hooks and starting harnesses */
	uint64_t rounds_done;
};

/*
 * Shares out what is left of -d among the runs that are left. A loader that is slow to start costs
 * rounds, though none of those that a verdict needs. Returns false if there is to be no other
 * round.
 */
static bool plan_round(const struct overhead *overhead, const struct pace *pace, uint64_t *run_ns)
{
	uint64_t sides = overhead->side_count - overhead->has_baseline;
	uint64_t done = pace->rounds_done;

	if (!overhead->duration_ns || done == overhead->rounds)
		return done < overhead->rounds;
	uint64_t spent_ns = clock_now_ns() - pace->start_ns;
	uint64_t pause_ns = done ? (spent_ns - pace->busy_ns) / done : 0;
	uint64_t taken_ns = spent_ns + 2 * counting_ns(overhead) * (sides - 1) + pause_ns;
	uint64_t left_ns = overhead->duration_ns - min_u64(taken_ns, overhead->duration_ns);
	/* At least a quarter of a round is for measuring. */
	uint64_t affordable = left_ns / (pause_ns + pause_ns / 3 + 1);
	uint64_t rounds = min_u64(overhead->rounds, max_u64(done + affordable, MIN_ROUNDS));

	if (rounds <= done)
		return false;
	uint64_t round_ns = left_ns / (rounds - done);

	*run_ns = max_u64((round_ns - min_u64(pause_ns, round_ns)) / sides, SHORTEST_RUN_NS);
	return true;
}

static int measure_rounds(struct overhead *overhead, struct error *err)
{
	struct overhead_side *sides = overhead->sides + overhead->has_baseline;
	size_t count = overhead->side_count - overhead->has_baseline;
	struct pace pace = {.start_ns = clock_now_ns()};

	for (uint64_t run_ns = 0; plan_round(overhead, &pace, &run_ns) && !stop_time_ns();) {
		uint64_t round = pace.rounds_done++;

		overhead->on_round(round, overhead->rounds);
		/* Forwards, then backwards: a steady drift falls on every side alike. */
		for (size_t i = 0; i < count && !stop_time_ns(); i++)
			if (measure_round(overhead, &sides[round % 2 ? count - 1 - i : i], run_ns,
					  &pace.busy_ns, err) < 0)
				return -1;
	}
	for (size_t i = 0; i < count; i++) {
		if (!sides[i].round_ends.count)
			return error_set(err, "stopped before the first round was complete");
		if (!stop_time_ns() && count_runs(overhead, &sides[i], err) < 0)
			return -1;
	}
	return 0;
}

int overhead_measure(struct overhead *overhead, struct error *err)
{
	uint64_t start_ns = clock_now_ns();

	hook_check_tail_calls(&overhead->chosen, &overhead->warnings);
	if (warm_up(overhead, err) < 0 || measure_rounds(overhead, err) < 0 ||
	    switch_to(overhead, &overhead->sides[0], err) < 0)
		return -1;
	overhead->window_ns = clock_now_ns() - start_ns;
	return 0;
}

void overhead_free(struct overhead *overhead)
{
	for (size_t i = 0; i < ARRAY_COUNT(overhead->sides); i++) {
		free(overhead->sides[i].name);
		vec_free(&overhead->sides[i].outcome.times);
		vec_free(&overhead->sides[i].round_ends);
	}
	vec_free(&overhead->chosen);
	strings_free(&overhead->warnings);
}
