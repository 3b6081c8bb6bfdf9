#include "cli/options.h"

#include <unistd.h>

#include "cli/message.h"

#define TARGET(name) offsetof(struct target_settings, name)
#define LIVE(name) offsetof(struct live_settings, name)
#define SCOPE(name) offsetof(struct scope, name)

const struct option_spec target_options[] = {
	{.name = "pid",
	 .letter = 'p',
	 .value = "PID|NAME,...",
	 .type = OPTION_PIDS,
	 .offset = TARGET(pids),
	 .help = "these processes, with their threads and children"},
	{.name = "cgroup",
	 .value = "PATH",
	 .type = OPTION_TEXT,
	 .offset = TARGET(cgroup),
	 .help = "everything in a cgroup (version 2) or below it"},
	{.name = "container",
	 .value = "NAME",
	 .type = OPTION_TEXT,
	 .offset = TARGET(container),
	 .help = "a container or a Kubernetes pod, by name or id"},
	{.name = "all",
	 .letter = 'a',
	 .type = OPTION_FLAG,
	 .offset = TARGET(is_all),
	 .help = "everything but hookline itself"},
	{0},
};

const struct option_spec timing_options[] = {
	{.name = "duration",
	 .letter = 'd',
	 .value = "TIME",
	 .type = OPTION_DURATION,
	 .offset = TARGET(duration_ns),
	 .is_positive = true,
	 .help = "stop after this long: 10, 10s, 500ms, 2m"},
	{.name = "during",
	 .value = "'COMMAND'",
	 .type = OPTION_TEXT,
	 .offset = TARGET(during),
	 .help = "run this untraced, and measure until it exits"},
	{.name = "delay",
	 .value = "TIME",
	 .type = OPTION_DURATION,
	 .offset = TARGET(delay_ns),
	 .help = "skip this long a warm-up"},
	{.name = "ready-file",
	 .value = "PATH",
	 .type = OPTION_TEXT,
	 .offset = TARGET(ready_file),
	 .help = "create this file once the hooks are attached"},
	{.name = "run-as",
	 .value = "USER",
	 .type = OPTION_TEXT,
	 .offset = TARGET(run_as),
	 .help = "start commands as this user"},
	{0},
};

const struct option_spec live_options[] = {
	{.name = "light",
	 .type = OPTION_FLAG,
	 .offset = LIVE(is_light),
	 .help = "cost far less: hook no syscall, page fault or interrupt"},
	{.name = "no-request-names",
	 .type = OPTION_FLAG,
	 .offset = LIVE(omits_request_names),
	 .help = "do not look at sockets' bytes for the names of requests"},
	{.name = "tls",
	 .type = OPTION_FLAG,
	 .offset = LIVE(reads_tls),
	 .help = "also name the requests inside TLS, by probing OpenSSL and Go"},
	{.name = "ring-size",
	 .value = "SIZE",
	 .type = OPTION_SIZE,
	 .offset = LIVE(ring_bytes),
	 .is_positive = true,
	 .help = "of each CPU's ring (16M; less on over 8 CPUs)"},
	{0},
};

const struct option_spec btf_options[] = {
	{.name = "btf",
	 .value = "FILE",
	 .type = OPTION_TEXT,
	 .help = "the kernel's types, if it has none of its own"},
	{0},
};

const struct option_spec scope_options[] = {
	{.name = "comm",
	 .value = "GLOB",
	 .type = OPTION_TEXTS,
	 .offset = SCOPE(filter.comms),
	 .help = "only threads with such a name; it repeats"},
	{.name = "tid",
	 .value = "TID,...",
	 .type = OPTION_IDS,
	 .offset = SCOPE(filter.tids),
	 .help = "only these threads"},
	{.name = "service",
	 .value = "GLOB",
	 .type = OPTION_TEXTS,
	 .offset = SCOPE(filter.services),
	 .help = "only a server with such a name or address; it repeats"},
	{.name = "endpoint",
	 .value = "GLOB",
	 .type = OPTION_TEXTS,
	 .offset = SCOPE(filter.endpoints),
	 .help = "only the work on requests with such a name; it repeats"},
	{.name = "from",
	 .value = "TIME",
	 .type = OPTION_DURATION,
	 .offset = SCOPE(from_ns),
	 .help = "begin this long after the trace's start"},
	{.name = "to",
	 .value = "TIME",
	 .type = OPTION_DURATION,
	 .offset = SCOPE(to_ns),
	 .is_positive = true,
	 .help = "end this long after the trace's start"},
	{0},
};

void target_default_to_all(struct target_settings *target)
{
	if (target_count(target))
		return;
	message_note("no target given: tracing everything (-a)");
	target->is_all = true;
}

void target_spare_stdout(struct target_settings *target)
{
	target->command_output_fd = target->during_output_fd = STDERR_FILENO;
}

int scope_check(const struct scope *scope, struct error *err)
{
	if (scope->to_ns && scope->to_ns <= scope->from_ns)
		return error_usage(err, "--to must be later than --from");
	return 0;
}
