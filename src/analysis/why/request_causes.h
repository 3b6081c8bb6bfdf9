/*
 * The causes of requests' latency. The steps of the requests that clients made are summed by cause,
 * so a cause that several tiers wait for counts once. A finding about threads takes those causes
 * that it explains, and the rest are findings of their own.
 */
#pragma once

#include "analysis/request_totals.h"
#include "analysis/why/request_findings.h"

struct cause_list {
	struct request_cause **items;
	size_t count;
	size_t capacity;
};

#define for_each_cause(cause, list)                                                                \
	vec_for_each(entry_, list)                                                                 \
		for (struct request_cause * (cause) = *entry_; (cause); (cause) = NULL)

struct request_causes *request_causes_create(struct why_context *context) NEVER_NULL;
void request_causes_destroy(struct request_causes *causes);
void request_causes_add(struct request_causes *causes, const struct request *request);
const struct request_totals *request_causes_totals(const struct request_causes *causes);

/* Call these in this order. The first adds the table of where the requests' time goes. */
void request_causes_judge(struct request_causes *causes, struct result *result);
bool request_causes_are_explained(const struct request_causes *causes);
const struct cause_list *request_causes_list(const struct request_causes *causes);
/* The time of all requests. */
uint64_t request_causes_total_ns(const struct request_causes *causes);
/* Adds a finding for each cause that is real, and that no finding about threads has claimed. */
void request_causes_report(struct request_causes *causes);
