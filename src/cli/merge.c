/* hookline merge */
#include <string.h>

#include "cli/command.h"
#include "cli/destination.h"
#include "cli/folder.h"
#include "cli/recording.h"
#include "hosts/hosts.h"
#include "trace/reader.h"

struct merge_settings {
	const char *path;
	bool is_json;
};

static const struct option_spec options[] = {
	{.name = "output",
	 .letter = 'o',
	 .value = "FILE",
	 .type = OPTION_TEXT,
	 .offset = offsetof(struct merge_settings, path),
	 .help = "the joined trace",
	 .initial = "merged.hlt"},
	{.name = "json",
	 .type = OPTION_FLAG,
	 .offset = offsetof(struct merge_settings, is_json),
	 .help = "print the summary as JSON"},
	{0},
};

static void put_host(struct table *table, const struct host *host, const struct host *first)
{
	const struct correction *line = &host->correction;
	const struct trace_info *own = &host->source->info;
	const struct trace_info *theirs = &first->source->info;
	int64_t lead_ns = (int64_t)(own->wall_start_ns - theirs->wall_start_ns -
				    (own->start_ns + line->offset_ns - theirs->start_ns));

	table_put_text(table, host->path);
	table_put_text(table, host->name);
	table_put_int(table, (int64_t)host->number * IDS_PER_HOST);
	table_put_int(table, host->first_cpu);
	table_put_int(table, line->passages);
	table_put_int(table, line->offset_ns);
	if (!line->passages) {
		for (int i = 0; i < 4; i++)
			table_put_null(table);
		return;
	}
	table_put_int(table, llabs(line->error_ns));
	table_put_real(table, line->drift * 1e6);
	table_put_int(table, lead_ns);
	table_put_format(table, "%s %s", format_duration(llabs(lead_ns)).text,
			 lead_ns < 0 ? "behind" : "ahead");
}

static void report_hosts(const struct host *hosts, size_t count, struct result *summary)
{
	static const struct column columns[] = {
		{.key = "file", .heading = "FILE", .type = CELL_TEXT},
		{.key = "host", .heading = "HOST", .type = CELL_TEXT},
		{.key = "first_id", .heading = "IDS FROM", .type = CELL_ID},
		{.key = "first_cpu", .heading = "CPUS FROM", .type = CELL_ID},
		{.key = "messages", .heading = "MESSAGES", .type = CELL_COUNT},
		{.key = "offset_ns", .type = CELL_ID},
		{.key = "error_ns", .heading = "WITHIN", .type = CELL_NS},
		{.key = "drift_ppm", .heading = "DRIFT PPM", .type = CELL_REAL},
		{.key = "wall_clock_lead_ns", .type = CELL_ID},
		{.heading = "WALL CLOCK", .type = CELL_TEXT},
	};
	static const struct table_shape shape = {
		.key = "hosts", .title = "", .layout = LAYOUT_GRID, COLUMNS(columns)};
	struct table *table = result_add_table(summary, &shape);

	for (size_t i = 0; i < count; i++)
		put_host(table, &hosts[i], hosts);
}

static int write_joined(const struct merge_settings *settings, struct host *hosts, size_t count,
			struct error *err)
{
	struct outfile *file = outfile_create(settings->path, 0, err);
	struct source *source = file ? hosts_join(hosts, count, err) : NULL;
	struct result *summary = NULL;
	int status = -1;

	if (source && recording_to_file(source, file, &summary, err) == 0 &&
	    outfile_commit(file, ".old", err) == 0) {
		summary->tool = "merge";
		report_hosts(hosts, count, summary);
		status = destination_deliver(
			&(struct output_settings){.is_json = settings->is_json}, summary, err);
	}
	result_destroy(summary);
	if (source)
		source->close(source);
	outfile_close(file);
	return status;
}

static int run(const struct command *command, void *data, const struct arguments *arguments,
	       struct error *err)
{
	const struct merge_settings *settings = data;
	size_t count = arguments->words.count;
	int status = 0;

	if (count < 2 || count > MAX_HOSTS)
		return error_usage(err, "give from 2 to %d traces, one of each host", MAX_HOSTS);
	if (strcmp(settings->path, "-") == 0)
		return error_usage(err, "standard output is for the summary: give -o a file");
	struct host *hosts = mem_array(count, sizeof(*hosts));
	char(*paths)[PATH_MAX] = mem_array(count, sizeof(*paths));

	for (size_t i = 0; i < count && status == 0; i++) {
		hosts[i].path = paths[i];
		if (folder_find_trace(arguments->words.items[i], paths[i], err) == 0 &&
		    destination_spare_old(settings->path, hosts[i].path, err) == 0)
			hosts[i].source = reader_open(hosts[i].path, err);
		status = hosts[i].source ? 0 : -1;
	}
	if (status == 0)
		status = write_joined(settings, hosts, count, err);
	for (size_t i = 0; i < count; i++)
		host_free(&hosts[i]);
	free(hosts);
	free(paths);
	return status;
}

const struct command merge_command = {
	.name = "merge",
	.summary = "join the traces of several hosts, to follow requests across them",
	.usage = "[OPTIONS] FILE FILE...",
	.description =
		"The clocks are aligned by the TCP exchanges that the hosts share, to within half a\n"
		"round trip. The result covers the time that all were recording, and every tool\n"
		"reads it. Thread 812 of the second file becomes 10000812, of the third 20000812.",
	.example = "hookline merge web.hlt db.hlt -o both.hlt\nhookline path both.hlt --slowest 5",
	.groups = {{"Options", options, 0}},
	.settings_bytes = sizeof(struct merge_settings),
	.max_words = SIZE_MAX,
	.run = run,
};
