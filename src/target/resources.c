#include "target/resources.h"

#include <dirent.h>
#include <string.h>

#include "base/file.h"
#include "base/units.h"
#include "bpf/shared.h"
#include "target/cgroup.h"
#include "target/process.h"

enum { MAX_PROCESSES = 4096, MAX_CGROUPS = 64 };

struct gauge {
	int64_t first;
	int64_t last;
	int64_t most;
	bool is_known;
};

struct holdings {
	uint32_t pid;
	char comm[COMM_BYTES];
	struct gauge resident_bytes;
	struct gauge descriptors;
};

struct cgroup_figures {
	char *folder;
	struct dict gauges; /* by "file.key" */
};

static void gauge_set(struct gauge *gauge, int64_t value)
{
	if (value < 0)
		return;
	*gauge = (struct gauge){.first = gauge->is_known ? gauge->first : value,
				.last = value,
				.most = value > gauge->most ? value : gauge->most,
				.is_known = true};
}

static int64_t count_descriptors(uint32_t pid)
{
	char *path = mem_printf("/proc/%u/fd", pid);
	DIR *folder = opendir(path);
	int64_t count = folder ? 0 : -1;

	for (struct dirent *entry; folder && (entry = readdir(folder));)
		count += entry->d_name[0] != '.';
	if (folder)
		closedir(folder);
	free(path);
	return count;
}

static void set_figure(struct cgroup_figures *cgroup, char *name, const char *text)
{
	uint64_t value;

	if (parse_count(text, &value))
		gauge_set(dict_ensure(&cgroup->gauges, name, strlen(name), sizeof(struct gauge))
				  ->value,
			  (int64_t)value);
	free(name);
}

/* A line is "VALUE", "KEY VALUE", "KEY ... total=VALUE" or, in cpu.max, "QUOTA PERIOD". */
static void read_line(struct cgroup_figures *cgroup, const char *file, char *line)
{
	char *rest = strchr(line, ' ');
	const char *total = strstr(line, "total=");

	if (!rest) {
		set_figure(cgroup, mem_string(file), line);
		return;
	}
	*rest++ = '\0';
	if (strcmp(file, "cpu.max") == 0) {
		set_figure(cgroup, mem_string("cpu.max.quota_usec"), line);
		set_figure(cgroup, mem_string("cpu.max.period_usec"), rest);
	} else if (total) {
		set_figure(cgroup, mem_printf("%s.%s_usec", file, line), total + strlen("total="));
	} else {
		set_figure(cgroup, mem_printf("%s.%s", file, line), rest);
	}
}

static void read_cgroup(struct cgroup_figures *cgroup)
{
	static const char *const files[] = {
		"cpu.max",	 "cpu.stat",	    "cpu.pressure", "memory.current", "memory.max",
		"memory.events", "memory.pressure", "io.pressure",  "pids.current",
	};

	for (size_t i = 0; cgroup->folder && i < ARRAY_COUNT(files); i++) {
		char *path = mem_printf("%s/%s", cgroup->folder, files[i]);
		struct bytes content = {0};
		struct error ignored;
		char *state = NULL;

		if (file_read(path, MIB, &content, &ignored) == 0)
			for (char *line = strtok_r((char *)content.items, "\n", &state); line;
			     line = strtok_r(NULL, "\n", &state))
				read_line(cgroup, files[i], line);
		vec_free(&content);
		free(path);
	}
}

static void note_cgroup(struct resources *resources, uint32_t pid)
{
	char *path = cgroup_of_thread((pid_t)pid);

	if (path && resources->cgroups.entries.count < MAX_CGROUPS &&
	    !dict_find(&resources->cgroups, path, strlen(path))) {
		struct cgroup_figures *cgroup =
			dict_ensure(&resources->cgroups, path, strlen(path), sizeof(*cgroup))
				->value;

		cgroup->folder = cgroup_folder(path);
	}
	free(path);
}

void resources_look(struct resources *resources, uint32_t pid, uint64_t serial, const char *comm)
{
	long resident_kib = proc_is_ours() ? process_status_number((pid_t)pid, "VmRSS") : -1;

	/* It has exited, or is a kernel thread. */
	if (resident_kib < 0)
		return;
	if (resources->processes.entries.count >= MAX_PROCESSES &&
	    !dict_find(&resources->processes, &serial, sizeof(serial))) {
		resources->unwatched++;
		return;
	}
	struct holdings *holdings =
		dict_ensure(&resources->processes, &serial, sizeof(serial), sizeof(*holdings))
			->value;

	holdings->pid = pid;
	memcpy(holdings->comm, comm, COMM_BYTES);
	gauge_set(&holdings->resident_bytes, resident_kib * (int64_t)KIB);
	gauge_set(&holdings->descriptors, count_descriptors(pid));
	note_cgroup(resources, pid);
}

void resources_look_at_cgroups(struct resources *resources)
{
	vec_for_each(entry, &resources->cgroups.entries)
		read_cgroup((*entry)->value);
}

static void put_gauge(struct table *table, const struct gauge *gauge)
{
	const int64_t values[] = {gauge->first, gauge->last, gauge->most};

	for (size_t i = 0; i < ARRAY_COUNT(values); i++) {
		if (gauge->is_known)
			table_put_int(table, values[i]);
		else
			table_put_null(table);
	}
}

static void report_processes(const struct resources *resources, struct result *result)
{
	static const struct column columns[] = {
		{.key = "pid", .heading = "PID", .type = CELL_ID},
		{.key = "comm", .heading = "COMM", .type = CELL_TEXT},
		{.key = "rss_bytes.first", .heading = "RESIDENT FIRST", .type = CELL_BYTES},
		{.key = "rss_bytes.last", .heading = "LAST", .type = CELL_BYTES},
		{.key = "rss_bytes.max", .heading = "MOST", .type = CELL_BYTES},
		{.key = "fds.first", .heading = "DESCRIPTORS FIRST", .type = CELL_COUNT},
		{.key = "fds.last", .heading = "LAST", .type = CELL_COUNT},
		{.key = "fds.max", .heading = "MOST", .type = CELL_COUNT},
	};
	static const struct table_shape shape = {.key = "processes",
						 .title = "Processes",
						 .layout = LAYOUT_GRID,
						 COLUMNS(columns),
						 .empty = "none lived long enough to be looked at"};
	struct table *table = result_add_table(result, &shape);

	vec_for_each(entry, &resources->processes.entries) {
		const struct holdings *holdings = (*entry)->value;

		table_put_int(table, holdings->pid);
		table_put_text(table, holdings->comm);
		put_gauge(table, &holdings->resident_bytes);
		put_gauge(table, &holdings->descriptors);
	}
	table_sort(table, "rss_bytes.max");
}

void resources_report(const struct resources *resources, struct result *result)
{
	static const struct column columns[] = {
		{.key = "cgroup", .heading = "CGROUP", .type = CELL_TEXT},
		{.key = "figure", .heading = "FIGURE", .type = CELL_TEXT},
		{.key = "first", .heading = "FIRST", .type = CELL_COUNT},
		{.key = "last", .heading = "LAST", .type = CELL_COUNT},
		{.key = "max", .heading = "MOST", .type = CELL_COUNT},
		{.key = "change", .heading = "CHANGE", .type = CELL_COUNT},
	};
	static const struct table_shape shape = {
		.key = "cgroups", .title = "Cgroups", .layout = LAYOUT_GRID, COLUMNS(columns)};

	report_processes(resources, result);
	struct table *table = result_add_table(result, &shape);

	vec_for_each(entry, &resources->cgroups.entries) {
		vec_for_each(figure, &((struct cgroup_figures *)(*entry)->value)->gauges.entries) {
			const struct gauge *gauge = (*figure)->value;

			table_put_text(table, (*entry)->key);
			table_put_text(table, (*figure)->key);
			put_gauge(table, gauge);
			table_put_int(table, gauge->last - gauge->first);
		}
	}
	if (resources->unwatched)
		strings_add(&result->warnings,
			    "only the first %d processes have memory and descriptor counts",
			    MAX_PROCESSES);
}

static void release_cgroup(void *value)
{
	struct cgroup_figures *cgroup = value;

	free(cgroup->folder);
	dict_free(&cgroup->gauges, NULL);
}

void resources_free(struct resources *resources)
{
	dict_free(&resources->processes, NULL);
	dict_free(&resources->cgroups, release_cgroup);
}
