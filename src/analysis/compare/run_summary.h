/*
 * One run, reduced to what a comparison needs: named metrics, each cut into slices of time, so that
 * the run itself shows how steady they are.
 */
#pragma once

#include "base/result.h"
#include "trace/event.h"

/* Slices double in length as the run goes on, so it ends with between half this many and all. */
enum { SLICES = 32 };

enum section {
	SECTION_TOTAL,
	SECTION_ENDPOINT, /* the latencies of its requests, which are divided by the next */
	SECTION_ENDPOINT_COUNT,
	SECTION_STATE,
	SECTION_REASON,
	SECTION_CALLS,
	SECTION_CALL_CPU,
	SECTION_BYTES,
	SECTION_CONNECTIONS,
	SECTION_PEER_BYTES,
	SECTION_THREAD,
	SECTION_FUNCTION,
	SECTION_CPU_STACK,
	SECTION_WAIT_STACK,
	SECTION_FINDING,
	SECTIONS,
};

/* How much a metric differs between runs of one configuration, beyond what one run shows. */
enum variability {
	VARIABILITY_LOW,
	VARIABILITY_PART, /* a small part of the work */
	VARIABILITY_HIGH, /* it depends on the scheduler and the neighbours */
};

struct metric {
	uint64_t slices[SLICES];
	const struct stack *stack; /* in the sections of stacks */
	enum variability variability;
};

/* The requests that ended in each slice. */
struct latencies {
	struct hist slices[SLICES];
	uint64_t count;
	uint64_t overlapped;
};

/* A zeroed one is empty. */
struct run_summary {
	struct dict metrics[SECTIONS]; /* struct metric, by name */
	struct latencies marked;
	struct latencies inferred;
	struct dict threads; /* how many there were, as uint64_t, by name */
	struct stack_pool stacks;
	unsigned doublings; /* of the slices' length */
	uint32_t sections;  /* a bit for each that the run can fill */
	uint32_t groups;    /* enum event_group */
	uint64_t window_ns;
	uint64_t events;
	uint64_t lost_events;
	uint64_t unknown_ns;   /* its threads' time in no known state */
	bool is_whole_command; /* the window is a command's life, from its start to its own exit */
	char *machine;	       /* its kernel, processor and number of CPUs, or NULL */
	struct strings warnings;
};

/* It lasts as long as the summary. */
struct metric *run_summary_metric(struct run_summary *summary, enum section section,
				  const char *name, enum variability variability)
	__attribute__((returns_nonnull));
/* The metric of a stack, named by the prefix and its functions. Lines do not count. */
struct metric *run_summary_stack(struct run_summary *summary, enum section section,
				 const char *prefix, const struct stack *stack)
	__attribute__((returns_nonnull));
/* Returns NULL if the run has none. */
const struct metric *run_summary_find(const struct run_summary *summary, enum section section,
				      const char *name);

/* Times count from the window's start. */
void run_summary_add(struct run_summary *summary, struct metric *metric, uint64_t time_ns,
		     uint64_t amount);
/* Adds a stretch of time to the slices that it lies in. */
void run_summary_add_time(struct run_summary *summary, struct metric *metric, uint64_t start_ns,
			  uint64_t end_ns);
void run_summary_add_request(struct run_summary *summary, struct latencies *latencies,
			     uint64_t end_ns, uint64_t latency_ns, uint64_t weight);
/* Takes the window's length, the counts and the warnings. Nothing may be added after that end. */
void run_summary_close(struct run_summary *summary, const struct result *result);
/* Adds the findings of why. They have no slices. */
void run_summary_add_findings(struct run_summary *summary, const struct result *why);

/* How much of the window lies in the slice. */
uint64_t run_summary_slice_ns(const struct run_summary *summary, size_t slice);
/* How much of what happened is missing because events were lost. It is under 1. */
double run_summary_lost_share(const struct run_summary *summary);
/* 0 for NULL. */
uint64_t metric_total(const struct metric *metric);

void run_summary_free(struct run_summary *summary);

/* Fills and closes a summary. Its query's settings point to a struct run_summary *. */
extern const struct analysis run_summary_analysis;
