/* hookline serve */
#include <errno.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "analysis/run.h"
#include "analysis/watch/metrics.h"
#include "cli/command.h"
#include "cli/message.h"
#include "cli/options.h"
#include "model/request.h"
#include "output/metrics_server.h"
#include "output/prometheus.h"
#include "target/cgroup.h"
#include "target/container.h"
#include "target/privilege.h"
#include "target/process.h"

enum { MOST_GROUPS = 10000 };

struct serve_settings {
	struct live_settings live;
	struct metrics_settings metrics;
	const char *address;
	const char *grouping;
	const char *collectors;
};

#define FIELD(name) offsetof(struct serve_settings, name)

static const struct option_spec options[] = {
	{.name = "listen",
	 .value = "[IP:]PORT",
	 .type = OPTION_TEXT,
	 .offset = FIELD(address),
	 .help = "where to serve",
	 .initial = "127.0.0.1:9743"},
	{.name = "collect",
	 .value = "WHAT,...",
	 .type = OPTION_TEXT,
	 .offset = FIELD(collectors),
	 .help = "sched, syscalls, requests, faults, irqs, tcp, disk, uring",
	 .initial = "all"},
	{.name = "by",
	 .value = "WHAT",
	 .type = OPTION_TEXT,
	 .offset = FIELD(grouping),
	 .help = "label by the name of the process, thread, cgroup or container",
	 .initial = "process",
	 .choices = "process thread cgroup container"},
	{.name = "max-groups",
	 .value = "N",
	 .type = OPTION_COUNT,
	 .offset = FIELD(metrics.max_groups),
	 .help = "further names share the label [other]",
	 .initial = "500"},
	{.name = "max-endpoints",
	 .value = "N",
	 .type = OPTION_COUNT,
	 .offset = FIELD(metrics.max_endpoints),
	 .help = "further endpoints share the label [other]",
	 .initial = "500"},
	{.name = "forget",
	 .value = "TIME",
	 .type = OPTION_DURATION,
	 .offset = FIELD(metrics.forget_ns),
	 .help = "drop a label this long after its last thread",
	 .initial = "10m",
	 .is_positive = true},
	{0},
};

/* The first is always on. */
static const struct collector {
	const char *name;
	uint32_t groups;
	uint32_t extras; /* it can do without these */
} collectors[] = {
	{.name = "sched", .groups = EVENTS_SCHED | EVENTS_REASONS},
	{.name = "syscalls", .groups = EVENTS_SYSCALLS},
	{.name = "requests", .groups = EVENTS_SOCKETS, .extras = EVENTS_REQUESTS},
	{.name = "faults", .groups = EVENTS_FAULTS},
	{.name = "irqs", .groups = EVENTS_IRQS},
	{.name = "tcp", .groups = EVENTS_TCP},
	{.name = "disk", .groups = EVENTS_BLOCK},
	{.name = "uring", .groups = EVENTS_URING},
};

static const struct table_shape version_shape =
	METRIC("hookline_build_info", "Always 1.", LABEL("version"), VALUE(CELL_COUNT));
static const struct table_shape collector_shape =
	METRIC("hookline_collecting", "1 if it was asked for and the kernel can give it.",
	       LABEL("collector"), VALUE(CELL_COUNT));
static const struct table_shape lag_shape = METRIC(
	"hookline_lag_seconds", "How far these metrics are behind the present.", VALUE(CELL_NS));
static const struct table_shape cpu_shape =
	METRIC("process_cpu_seconds_total", "CPU time of hookline itself.", VALUE(CELL_NS));
static const struct table_shape memory_shape = METRIC(
	"process_resident_memory_bytes", "Resident memory of hookline itself.", VALUE(CELL_BYTES));

struct serving {
	struct metrics_server *server;
	struct strings warnings; /* those that have been shown */
	bool has_warned;
};

static void report_self(const struct model *model, struct result *result)
{
	struct table *table = result_add_table(result, &version_shape);
	long resident_kib = proc_is_ours() ? process_status_number(getpid(), "VmRSS") : -1;
	uint64_t now_ns = clock_now_ns();
	struct timespec cpu;

	table_put_text(table, HOOKLINE_VERSION);
	table_put_int(table, 1);
	table = result_add_table(result, &collector_shape);
	for (size_t i = 0; i < ARRAY_COUNT(collectors); i++) {
		table_put_text(table, collectors[i].name);
		table_put_int(table, !(collectors[i].groups & ~model_info(model)->groups));
	}
	table_put_int(result_add_table(result, &lag_shape),
		      now_ns -
			      min_u64(now_ns, max_u64(model_now_ns(model), model_start_ns(model))));
	clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &cpu);
	table_put_int(result_add_table(result, &cpu_shape), cpu.tv_sec * NS_PER_S + cpu.tv_nsec);
	if (resident_kib >= 0)
		table_put_int(result_add_table(result, &memory_shape), resident_kib * KIB);
}

static bool is_scraped(void *context)
{
	return metrics_server_is_wanted(((struct serving *)context)->server);
}

static int publish(void *context, const struct model *model, struct result *result,
		   struct error *err)
{
	struct serving *self = context;
	char *page = NULL;
	size_t size_bytes = 0;
	FILE *out = open_memstream(&page, &size_bytes);

	report_self(model, result);
	if (out)
		prometheus_write_result(out, result);
	result_destroy(result);
	if (!out || fclose(out) != 0) {
		free(page);
		return error_system(err, errno, "cannot make the page of metrics");
	}
	metrics_server_publish(self->server, page, size_bytes);
	return 0;
}

/* What the kernel cannot give should be in the log now, not in a month. */
static int warn_early(void *context, const struct model *model, struct error *err)
{
	struct serving *self = context;

	if (self->has_warned || model_now_ns(model) <= model_start_ns(model))
		return 0;
	self->has_warned = true;
	model_add_warnings(model, &self->warnings);
	message_warnings(&self->warnings);
	return 0;
}

static void announce_end(const struct serving *self, const struct result *result)
{
	struct strings news = {0};

	vec_for_each(warning, &result->warnings)
		if (!strings_contain(&self->warnings, *warning))
			strings_add(&news, "%s", *warning);
	message_warnings(&news);
	message_note("stopped after %s events, %s lost", format_count(result->events).text,
		     format_count(result->lost_events).text);
	strings_free(&news);
}

static int serve_source(const struct metrics_settings *settings, struct metrics_server *server,
			struct source *source, struct error *err)
{
	struct serving self = {.server = server};
	struct job job = {.analysis = &metrics_analysis, .query.settings = settings};
	struct progress_sink sink = {.context = &self,
				     .on_tick = warn_early,
				     .wants_snapshot = is_scraped,
				     .on_snapshot = publish};

	if (metrics_server_start(server, err) < 0)
		return -1;
	message_note("serving %s%s", metrics_server_url(server),
		     metrics_server_is_loopback(server)
			     ? ""
			     : " to anyone who can reach it: there is no login");
	int status = analyses_run(source, &job, 1, &(struct scope){0}, &sink, err);

	if (status == 0)
		announce_end(&self, job.result);
	result_destroy(job.result);
	strings_free(&self.warnings);
	return status;
}

static int serve(const struct serve_settings *settings, struct metrics_server *server,
		 struct error *err)
{
	struct live *live = live_start(&settings->live, err);

	if (!live)
		return -1;
	privilege_keep_for(~USE_FILES);
	int status = serve_source(&settings->metrics, server, live_source(live), err);
	int exit_status = live_close(live);

	return status < 0 ? -1 : exit_status;
}

static int choose_groups(const char *list, bool is_light, uint32_t *groups, struct error *err)
{
	*groups = collectors[0].groups;
	for (const char *word = list; *(word += strspn(word, ", "));) {
		size_t length = strcspn(word, ", ");
		bool is_all = length == 3 && strncmp(word, "all", length) == 0;
		uint32_t chosen = 0;

		for (const struct collector *one = collectors;
		     one < collectors + ARRAY_COUNT(collectors); one++) {
			bool is_named = !strncmp(word, one->name, length) && !one->name[length];

			if (is_named && is_light && one->groups & EVENTS_HEAVY)
				return error_usage(err, "to collect %s, drop --light", one->name);
			chosen |= is_all || is_named ? one->groups | one->extras : 0;
		}
		if (!chosen)
			return error_usage(err, "cannot collect '%.*s': choose from %s, or all",
					   (int)length, word, options[1].help);
		*groups |= chosen;
		word += length;
	}
	return 0;
}

static int choose_grouping(const char *name, enum grouping *grouping, struct error *err)
{
	static const char *const names[] = {"process", "thread", "cgroup", "container"};

	for (size_t i = 0; i < ARRAY_COUNT(names); i++) {
		*grouping = (enum grouping)i;
		if (strcmp(name, names[i]) == 0)
			return 0;
	}
	return error_usage(err, "--by takes process, thread, cgroup or container, not '%s'", name);
}

static char *name_container(const char *cgroup, bool *may_follow)
{
	return container_name_of("", cgroup, may_follow);
}

static int check_cgroups(enum grouping grouping, struct error *err)
{
	const char *option = grouping == GROUP_BY_CGROUP ? "--by cgroup" : "--by container";
	struct strings warnings = {0};

	if (grouping != GROUP_BY_CGROUP && grouping != GROUP_BY_CONTAINER)
		return 0;
	if (cgroup_is_hybrid())
		strings_add(
			&warnings,
			"this machine has both versions of cgroups, and %s follows version 2: a "
			"container that is only in version 1 counts with its engine",
			option);
	message_warnings(&warnings);
	strings_free(&warnings);
	return cgroup_require_version_2(option, err);
}

static int run(const struct command *command, void *data, const struct arguments *arguments,
	       struct error *err)
{
	struct serve_settings *settings = data;
	struct target_settings *target = &settings->live.target;

	target->command = arguments->command;
	if (settings->metrics.max_groups > MOST_GROUPS)
		return error_usage(err, "--max-groups takes at most %d", MOST_GROUPS);
	if (choose_groups(settings->collectors, settings->live.is_light, &settings->live.groups,
			  err) < 0 ||
	    choose_grouping(settings->grouping, &settings->metrics.grouping, err) < 0 ||
	    check_cgroups(settings->metrics.grouping, err) < 0)
		return -1;
	settings->metrics.name_container = name_container;
	struct metrics_server *server = metrics_server_open(settings->address, err);

	if (!server)
		return -1;
	target_default_to_all(target);
	int status = serve(settings, server, err);

	metrics_server_close(server);
	return status;
}

const struct command serve_command = {
	.name = "serve",
	.summary = "export the tools' figures as Prometheus metrics",
	.usage = "[OPTIONS] [" TARGET_USAGE "]",
	.description =
		"Serves /metrics until it is stopped or the target exits. sched is always collected.\n"
		"syscalls and requests add to the cost of every syscall; the rest cost far less.\n"
		"--light gives requests without that cost, and no syscalls, faults or irqs.",
	.example = "sudo hookline serve -p 812\n"
		   "sudo hookline serve -a --light --by container --listen '[::]:9743'",
	.groups = {{"Options", options, 0}, LIVE_GROUPS(FIELD(live))},
	.settings_bytes = sizeof(struct serve_settings),
	.takes_command = true,
	.run = run,
};
