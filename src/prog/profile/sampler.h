/*
 * Kernel stacks from plain perf rings. A BPF sampler would not do: the kernel skips it while a
 * kprobe or tracepoint program runs, which is just the code to be seen.
 */
#pragma once

#include "prog/profile/aggregator.h"
#include "target/session.h"

struct sampler;

/* Starts to listen for programs that load. Open it before the aggregator copies those that have. */
struct sampler *sampler_open(struct error *err);
/* Samples the session's target. The counters get the precision that the kernel gave. */
int sampler_watch(struct sampler *sampler, const struct session *session, struct counters *counters,
		  uint64_t frequency_hz, struct error *err);
/* Feeds the aggregator until the session ends. Returns the number of lost samples. */
uint64_t sampler_run(struct sampler *sampler, const struct session *session,
		     struct aggregator *aggregator);
void sampler_add_warnings(const struct sampler *sampler, struct strings *warnings);
void sampler_close(struct sampler *sampler);
