/* The probes that the runtime runs itself, such as BEGIN; and profile, which samples each CPU. */
#include <ctype.h>

#include "base/units.h"
#include "script/probes/probe.h"

enum { SHORTEST_PERIOD_NS = 1000 };

static void find_special(struct script *script, struct probe_search *search)
{
	search_add(script, search, "%s", "");
}

static void find_named(struct script *script, struct probe_search *search)
{
	if (!search->is_listing)
		search_add(script, search, "%s", search->parts[0]);
}

static void find_signal(struct script *script, struct probe_search *search)
{
	if (wildcard_matches(search->parts[0], "signal") &&
	    wildcard_matches(search->parts[1], "SIGUSR1"))
		search_add(script, search, "signal:SIGUSR1");
	else
		error_set(&search->why_none, "the only self probe is self:signal:SIGUSR1");
}

/* "ms:100", "hz:99", "1e3" in place of the number, just "100ms", or nanoseconds. */
static uint64_t parse_period(struct script *script, const struct probe_search *search)
{
	static const uint64_t units[] = {NS_PER_S, NS_PER_MS, NS_PER_US, 1};
	const char *number = search->parts[search->part_count - 1];
	int unit = word_index("s ms us ns", search->parts[0]);
	uint64_t period_ns = 0;
	uint64_t count = 0;

	if (search->part_count == 1 && *number &&
	    isalpha((unsigned char)number[strlen(number) - 1]))
		parse_duration(number, &period_ns);
	else if (search->part_count == 1)
		parse_probe_count(number, &period_ns);
	else if (search->part_count == 2 && parse_probe_count(number, &count) && unit >= 0)
		period_ns = count < INT64_MAX / units[unit] ? count * units[unit] : 0;
	else if (count && is_same(search->parts[0], "hz"))
		period_ns = NS_PER_S / count;
	if (period_ns < SHORTEST_PERIOD_NS)
		fail(script, search->at,
		     "expected a unit (s, ms, us or hz) and a number above zero, as in %s",
		     search->provider->form);
	return period_ns;
}

static void find_periodic(struct script *script, struct probe_search *search)
{
	static const char *const units[] = {"hz", "ms", "s", "us"};

	for (size_t i = 0; search->is_listing && i < ARRAY_COUNT(units); i++)
		if (wildcard_matches(search->parts[0], units[i]))
			search_add(script, search, "%s:", units[i]);
	if (search->is_listing)
		return;
	uint64_t period_ns = parse_period(script, search);
	struct point *point =
		search_add(script, search, "%s%s%s", search->parts[0], search->parts[1] ? ":" : "",
			   search->parts[1] ? search->parts[1] : "");

	point->interval_ns = period_ns;
	point->sampler = (struct perf_event_attr){.type = PERF_TYPE_SOFTWARE,
						  .config = PERF_COUNT_SW_CPU_CLOCK,
						  .sample_period = period_ns};
}

const struct provider begin_provider = {
	.names = "begin BEGIN",
	.form = "BEGIN",
	.program_type = BPF_PROG_TYPE_RAW_TRACEPOINT,
	.trigger = TRIGGER_BEGIN,
	.find = find_special,
};

const struct provider end_provider = {
	.names = "end END",
	.form = "END",
	.program_type = BPF_PROG_TYPE_RAW_TRACEPOINT,
	.trigger = TRIGGER_END,
	.find = find_special,
};

const struct provider self_provider = {
	.names = "self",
	.form = "self:signal:SIGUSR1",
	.least_parts = 2,
	.most_parts = 2,
	.program_type = BPF_PROG_TYPE_RAW_TRACEPOINT,
	.trigger = TRIGGER_SIGNAL,
	.find = find_signal,
};

const struct provider test_provider = {
	.names = "test",
	.form = "test:name",
	.least_parts = 1,
	.most_parts = 1,
	.program_type = BPF_PROG_TYPE_RAW_TRACEPOINT,
	.trigger = TRIGGER_TEST,
	.find = find_named,
};

/* The kernel repeats and times only programs that take a packet. */
const struct provider bench_provider = {
	.names = "bench",
	.form = "bench:name",
	.least_parts = 1,
	.most_parts = 1,
	.program_type = BPF_PROG_TYPE_SOCKET_FILTER,
	.trigger = TRIGGER_BENCH,
	.find = find_named,
};

/* A perf timer's program is skipped when it interrupts another program, which loses ticks. */
const struct provider interval_provider = {
	.names = "interval i",
	.form = "interval:s:1",
	.least_parts = 1,
	.most_parts = 2,
	.program_type = BPF_PROG_TYPE_RAW_TRACEPOINT,
	.trigger = TRIGGER_INTERVAL,
	.find = find_periodic,
};

const struct provider profile_provider = {
	.names = "profile p",
	.form = "profile:hz:99",
	.least_parts = 1,
	.most_parts = 2,
	.program_type = BPF_PROG_TYPE_PERF_EVENT,
	.find = find_periodic,
	.attach = attach_point_sampler,
};
