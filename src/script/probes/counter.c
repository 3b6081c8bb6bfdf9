/* software and hardware: every so many counts of a perf event. */
#include <errno.h>

#include "script/probes/probe.h"

#define SOFTWARE(name, every)                                                                      \
	.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_##name, .period = (every)
#define HARDWARE(name, every)                                                                      \
	.type = PERF_TYPE_HARDWARE, .config = PERF_COUNT_HW_##name, .period = (every)

/* The language's names and default periods, which are not perf's. */
static const struct counted {
	const char *name;
	const char *alias;
	uint32_t type;
	uint64_t config;
	uint64_t period;
} events[] = {
	{.name = "alignment-faults", .alias = "", SOFTWARE(ALIGNMENT_FAULTS, 1)},
	{.name = "bpf-output", .alias = "", SOFTWARE(BPF_OUTPUT, 1)},
	{.name = "context-switches", .alias = "cs", SOFTWARE(CONTEXT_SWITCHES, 1000)},
	{.name = "cpu-clock", .alias = "cpu", SOFTWARE(CPU_CLOCK, 1000000)},
	{.name = "cpu-migrations", .alias = "", SOFTWARE(CPU_MIGRATIONS, 1)},
	{.name = "dummy", .alias = "", SOFTWARE(DUMMY, 1)},
	{.name = "emulation-faults", .alias = "", SOFTWARE(EMULATION_FAULTS, 1)},
	{.name = "major-faults", .alias = "", SOFTWARE(PAGE_FAULTS_MAJ, 1)},
	{.name = "minor-faults", .alias = "", SOFTWARE(PAGE_FAULTS_MIN, 100)},
	{.name = "page-faults", .alias = "faults", SOFTWARE(PAGE_FAULTS, 100)},
	{.name = "task-clock", .alias = "", SOFTWARE(TASK_CLOCK, 1000000)},
	{.name = "backend-stalls", .alias = "", HARDWARE(STALLED_CYCLES_BACKEND, 1000000)},
	{.name = "branch-instructions", .alias = "branches", HARDWARE(BRANCH_INSTRUCTIONS, 100000)},
	{.name = "branch-misses", .alias = "", HARDWARE(BRANCH_MISSES, 100000)},
	{.name = "bus-cycles", .alias = "", HARDWARE(BUS_CYCLES, 100000)},
	{.name = "cache-misses", .alias = "", HARDWARE(CACHE_MISSES, 1000000)},
	{.name = "cache-references", .alias = "", HARDWARE(CACHE_REFERENCES, 1000000)},
	{.name = "cpu-cycles", .alias = "cycles", HARDWARE(CPU_CYCLES, 1000000)},
	{.name = "frontend-stalls", .alias = "", HARDWARE(STALLED_CYCLES_FRONTEND, 1000000)},
	{.name = "instructions", .alias = "", HARDWARE(INSTRUCTIONS, 1000000)},
	{.name = "ref-cycles", .alias = "", HARDWARE(REF_CPU_CYCLES, 1000000)},
};

bool parse_probe_count(const char *text, uint64_t *count)
{
	char digits[32];
	size_t length = 0;
	char *end;

	for (; *text && length + 1 < sizeof(digits); text++)
		if (*text != '_')
			digits[length++] = *text;
	digits[length] = '\0';
	double value = strtod(digits, &end);
	bool is_valid = !*text && !*end && !strchr(digits, '.') && value >= 1 && value < 1e18;

	*count = is_valid ? (uint64_t)value : 0;
	return is_valid;
}

static void find_counted(struct script *script, struct probe_search *search)
{
	uint32_t type =
		search->provider == &hardware_provider ? PERF_TYPE_HARDWARE : PERF_TYPE_SOFTWARE;
	const char *count = search->parts[1] && !search->is_listing ? search->parts[1] : "";
	uint64_t period = 0;

	if (*count && !parse_probe_count(count, &period))
		fail(script, search->at, "expected a count above zero, not '%s'", count);
	for (const struct counted *event = events; event < events + ARRAY_COUNT(events); event++) {
		bool is_named = wildcard_matches(search->parts[0], event->name);
		/* A wildcard must not count an event under both of its names. */
		bool is_aliased = *event->alias && (search->is_listing || !is_named) &&
				  wildcard_matches(search->parts[0], event->alias);
		struct perf_event_attr sampler = {.type = type,
						  .config = event->config,
						  .sample_period = period ? period : event->period};

		if (event->type == type && is_named)
			search_add(script, search, "%s:%s", event->name, count)->sampler = sampler;
		if (event->type == type && is_aliased)
			search_add(script, search, "%s:%s", event->alias, count)->sampler = sampler;
	}
}

int attach_point_sampler(struct script *script, const struct point *point, int program_fd,
			 struct attachments *attachments, struct error *err)
{
	if (attach_sampler(attachments, program_fd, &point->sampler, err) == 0)
		return 0;
	if (err->code == ENOENT || err->code == EOPNOTSUPP) {
		error_set(err, "this machine has no such counter");
		error_hint(err, "virtual machines often have none: profile:hz:99 samples by time");
	}
	return -1;
}

const struct provider software_provider = {
	.names = "software s",
	.form = "software:faults:100",
	.least_parts = 1,
	.most_parts = 2,
	.program_type = BPF_PROG_TYPE_PERF_EVENT,
	.find = find_counted,
	.attach = attach_point_sampler,
};

const struct provider hardware_provider = {
	.names = "hardware h",
	.form = "hardware:cache-misses:1e6",
	.least_parts = 1,
	.most_parts = 2,
	.program_type = BPF_PROG_TYPE_PERF_EVENT,
	.find = find_counted,
	.attach = attach_point_sampler,
};
