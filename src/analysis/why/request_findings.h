/* Words the findings that come from requests' steps. */
#pragma once

#include "analysis/why/finding.h"
#include "analysis/why/step_sums.h"
#include "model/task_sites.h"

enum request_finding_kind {
	FOUND_BY_THREADS, /* only a finding about threads can tell */
	FOUND_QUEUEING,
	FOUND_TASK_QUEUE, /* inside a runtime, where no thread waits */
	FOUND_POOL,
	FOUND_ROUND_TRIPS,
	FOUND_DOWNSTREAM,
	FOUND_LOCK,
	FOUND_SLEEP,
	FOUND_COMPUTING,
	FOUND_SUSPENDED,
};

/* What the requests to one endpoint had of a cause. */
struct cause_part {
	const struct endpoint *endpoint;
	const struct step_sum *sum;
};

/* One cause, summed over the requests that had it. */
struct request_cause {
	enum request_finding_kind kind;
	struct step step; /* all of them: for a call, its endpoint is the callee */
	const struct endpoint *caller;
	uint64_t requests;
	double share; /* of the time of the endpoints that had it */
	uint64_t calls;
	struct cost cost;
	struct request_impact impact;
	struct holder_activity holder; /* the most common */
	const struct task_site *site;  /* where samples found most of their tasks, or NULL */
	uint64_t cause_ns[CAUSES];
	VEC(struct cause_part) parts;
	bool is_steady;
	bool is_real; /* it is steady, or it stalled some request */
	bool is_claimed;
	bool are_stalls_claimed;
};

/* The kind of finding that time of this cause belongs to. */
const char *cause_finding_kind(enum cause cause);
const char *cause_advice(enum cause cause);
/* " Meanwhile ...", or nothing. The caller frees it. */
char *holder_sentence(const struct step *step, const struct holder_activity *holder) NEVER_NULL;
/* The same for the holder of a mutex that tasks wait for. */
char *task_holder_sentence(const struct holder_activity *holder) NEVER_NULL;
const char *task_wait_advice(enum task_wait wait);
void evidence_put_holder(struct table *evidence, const struct holder_activity *holder);
void request_finding_add(struct why_context *context, const struct request_cause *cause);
