/* The latency that a hook adds to an operation, from rounds that alternate without and with it. */
#pragma once

#include <stdio.h>

#include "base/result.h"
#include "prog/overhead/hook.h"
#include "prog/overhead/shift.h"

enum { MAX_HOOKS = 2, MAX_ROUNDS = 1000, MAX_OPERATIONS = 20000000 };

/* One state of the machine, and its times. */
struct overhead_side {
	char *name;
	struct switchable_hook *hook; /* attached for this side's rounds, or NULL */
	struct outcome outcome;
	struct times round_ends; /* indexes into outcome.times */
	bool has_runs;
	double runs_per_operation;
};

struct overhead {
	struct operation *operation;
	uint64_t count;	      /* of operations on each side, or 0 for the default */
	uint64_t duration_ns; /* of the whole measurement, or 0 */
	uint64_t rounds;
	bool counts_runs;
	struct ids chosen; /* the programs whose runs count, where no side has a hook */
	void (*on_round)(uint64_t round, uint64_t rounds);
	/* The first is what the others are set against. A baseline's has its times already. */
	struct overhead_side sides[1 + MAX_HOOKS];
	size_t side_count;
	bool has_baseline;
	/* Filled by overhead_measure(): */
	uint64_t window_ns;
	struct strings warnings;
};

/* A stop signal ends it early, with the rounds that are complete. */
int overhead_measure(struct overhead *overhead, struct error *err);
void overhead_free(struct overhead *overhead);

/* What one side adds to another. */
struct addition {
	struct shift p50, p99;
	uint64_t base_p50_ns;
	bool is_significant;
};

struct addition overhead_addition(const struct overhead *overhead, size_t base, size_t side);
struct result *overhead_result(const struct overhead *overhead) NEVER_NULL;

/* The raw times, as CSV. */
void overhead_write_samples(const struct overhead *overhead, FILE *out);
/* Writes the last side, for a later run to use as its first. */
void overhead_save(const struct overhead *overhead, FILE *out);
int overhead_load_baseline(struct overhead *overhead, const char *path, struct error *err);
