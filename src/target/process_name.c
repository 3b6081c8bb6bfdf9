#include "target/process_name.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "target/process.h"

enum { COMM_LENGTH = 15, LISTED_PROCESSES = 8, SHOWN_COMMAND_BYTES = 64, NEAR_DISTANCE = 2 };

struct process_names {
	char comm[64];
	char first_word[PATH_MAX];
	char program[PATH_MAX];
};

static bool read_line(pid_t pid, const char *file, char *line, size_t line_bytes)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/%s", pid, file);
	return file_read_line(path, line, line_bytes);
}

/* False if the process has ended, whether or not it has been reaped. */
static bool read_names(pid_t pid, struct process_names *names)
{
	char path[64];

	*names = (struct process_names){0};
	snprintf(path, sizeof(path), "/proc/%d/exe", pid);
	ssize_t length = readlink(path, names->program, sizeof(names->program) - 1);

	names->program[length > 0 ? length : 0] = '\0';
	read_line(pid, "cmdline", names->first_word, sizeof(names->first_word));
	return read_line(pid, "comm", names->comm, sizeof(names->comm)) && process_is_running(pid);
}

static bool is_named(const struct process_names *names, const char *name)
{
	return strncmp(names->comm, name, COMM_LENGTH) == 0 ||
	       strcmp(basename(names->first_word), name) == 0 ||
	       strcmp(basename(names->program), name) == 0 || strcmp(names->program, name) == 0;
}

static bool has_ancestor_in(pid_t pid, const struct ids *pids)
{
	for (long parent = pid; (parent = process_status_number((pid_t)parent, "PPid")) > 0;)
		vec_for_each(other, pids)
			if (*other == parent)
				return true;
	return false;
}

static void describe(struct bytes *text, pid_t pid)
{
	char *path = mem_printf("/proc/%d/cmdline", pid);
	FILE *file = fopen(path, "re");
	char words[SHOWN_COMMAND_BYTES];
	size_t length = file ? fread(words, 1, sizeof(words), file) : 0;

	while (length && !words[length - 1])
		length--;
	for (size_t i = 0; i < length; i++)
		if (!words[i] || words[i] == '\n')
			words[i] = ' ';
	bytes_printf(text, "%7d  %.*s\n", pid, (int)length, words);
	if (file)
		fclose(file);
	free(path);
}

static int explain_several(const char *name, const struct ids *pids, bool takes_several,
			   struct error *err)
{
	struct bytes text = {0};

	for (size_t i = 0; i < pids->count && i < LISTED_PROCESSES; i++)
		describe(&text, (pid_t)pids->items[i]);
	if (pids->count > LISTED_PROCESSES)
		bytes_printf(&text, "and %zu more\n", pids->count - LISTED_PROCESSES);
	error_usage(err, "%zu processes are named '%s'", pids->count, name);
	error_hint(err, "%sgive -p the id of one%s", (char *)text.items,
		   takes_several ? ", or of several with commas between" : "");
	vec_free(&text);
	return -1;
}

static int explain_none(const char *name, const struct ids *all, struct error *err)
{
	struct process_names names;

	error_set(err, "no running process is named '%s'", name);
	vec_for_each(pid, all)
		if ((pid_t)*pid != getpid() && read_names((pid_t)*pid, &names) &&
		    (strcasestr(names.comm, name) ||
		     (strlen(name) > 2 * NEAR_DISTANCE &&
		      text_distance(name, names.comm) <= NEAR_DISTANCE)))
			return error_hint(err, "did you mean '%s'?", names.comm);
	return error_hint(err, "-p takes an id, or a name as ps -e shows it");
}

pid_t process_find(const char *name, bool takes_family, struct error *err)
{
	struct ids all = {0}, named = {0}, chosen = {0};
	struct process_names names;

	process_list(&all);
	vec_for_each(pid, &all)
		if ((pid_t)*pid != getpid() && read_names((pid_t)*pid, &names) &&
		    is_named(&names, name))
			vec_push(&named, *pid);
	vec_for_each(pid, &named)
		if (!takes_family || !has_ancestor_in((pid_t)*pid, &named))
			vec_push(&chosen, *pid);
	pid_t found = chosen.count == 1 ? (pid_t)chosen.items[0]
		      : chosen.count	? explain_several(name, &chosen, takes_family, err)
					: explain_none(name, &all, err);

	vec_free(&all);
	vec_free(&named);
	vec_free(&chosen);
	return found;
}
