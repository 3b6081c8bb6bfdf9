/* Turns a cost into a row of "findings". */
#pragma once

#include "analysis/why/cost.h"

/* What a cause has done to requests. */
struct request_impact {
	uint64_t latency_ns;   /* added to all of them */
	struct dict endpoints; /* that time, by the name of the endpoint that its client called */
};

struct finding {
	const char *kind;
	const struct cost *cost;
	char *summary; /* finding_add() frees it */
	const char *advice;
	const char *tool;		    /* the command that shows more, with its options */
	const struct table_shape *evidence; /* its columns begin with EVIDENCE_COLUMNS */
	/* For a finding that comes from requests. For one from threads, it is looked up. */
	const struct request_impact *impact;
	const char *paused_program; /* of gc_pause, which holds up processes and not threads */
	const struct stack *code;   /* what to blame, if that is not the cost's heaviest stack */
	bool is_interpreter_lock;
	bool is_collector_busy; /* so that the program's requests queue for its threads */
};

#define EVIDENCE_COLUMNS(stack_heading)                                                            \
	{.key = "count", .type = CELL_COUNT}, {.key = "worst_start_ns", .type = CELL_TIME},        \
		{.key = "worst_duration_ns", .type = CELL_NS},                                     \
		{.key = "worst_tid", .type = CELL_ID}, {.key = "threads", .type = CELL_TABLE},     \
		{.heading = "Worst", .type = CELL_TEXT},                                           \
		{.heading = "Threads", .type = CELL_TEXT}, STACK_EVIDENCE("stack", stack_heading)

/* JSON has the whole stack, and text the part around the process's own code. */
#define STACK_EVIDENCE(name, label)                                                                \
	{.key = (name), .type = CELL_STACK},                                                       \
	{                                                                                          \
		.heading = (label), .type = CELL_STACK                                             \
	}

/* JSON has every name, and text a line with the largest. */
#define TOTALS_EVIDENCE(name, label)                                                               \
	{.key = (name), .type = CELL_TABLE},                                                       \
	{                                                                                          \
		.heading = (label), .type = CELL_TEXT                                              \
	}

#define EVIDENCE_SHAPE(columns)                                                                    \
	{                                                                                          \
		.key = "evidence", .title = "", .layout = LAYOUT_FIELDS, COLUMNS(columns)          \
	}

/* Adds the table of findings. If it stays empty, is_explained chooses what is said instead. */
void findings_begin(struct why_context *context, struct result *result, bool is_explained);
/* Puts those that delay requests first, by the latency that they add, and then the rest. */
void findings_end(struct why_context *context);
/* Returns the evidence, for the caller to put its own columns. The cost's CPU time is explained. */
struct table *finding_add(struct why_context *context, const struct finding *finding);
/* For STACK_EVIDENCE. The stack may be NULL. */
void evidence_put_stack(struct table *evidence, const struct stack *stack);
/* For TOTALS_EVIDENCE. */
void evidence_put_totals(struct table *evidence, const struct dict *totals);
