#include "cli/destination.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/units.h"
#include "cli/message.h"

#define FIELD(name) offsetof(struct output_settings, name)

const struct option_spec output_options[] = {
	{"output", 'o', "FILE", OPTION_TEXT, FIELD(path), .help = "write the result to FILE"},
	{"format", 0, "FORMAT", OPTION_TEXT, FIELD(format),
	 .help = "text, json, jsonl, csv, folded, svg (a flame graph) or pprof",
	 .choices = "text json jsonl csv folded svg pprof"},
	{"json", 0, NULL, OPTION_FLAG, FIELD(is_json), .help = "the same as --format json"},
	{"table", 0, "NAME", OPTION_TEXT, FIELD(table),
	 .help = "the table that CSV shows, by its JSON name"},
	{"all-rows", 0, NULL, OPTION_FLAG, FIELD(shows_all_rows),
	 .help = "do not shorten tables in text"},
	{0},
};

static int open_file(struct destination *destination)
{
	struct stat status;
	bool exists = lstat(destination->path, &status) == 0;

	/* A device, a pipe or a link is written through, and stays what it is. */
	if (exists && !S_ISREG(status.st_mode))
		return open(destination->path, O_WRONLY | O_TRUNC | O_CLOEXEC);
	/* Not by the process id: in a container, a killed run's would be the next one's too. */
	destination->scratch_path =
		mem_printf("%s.%" PRIx64 ".tmp", destination->path, clock_now_ns());
	int fd = open(destination->scratch_path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
		      exists ? status.st_mode & 0777 : 0666);

	if (fd >= 0)
		file_give_to_invoker(fd);
	return fd;
}

int destination_open_path(struct destination *destination, const char *path, struct error *err)
{
	*destination = (struct destination){.renderer.out = stdout};
	if (!path || strcmp(path, "-") == 0)
		return 0;
	destination->path = path;
	int fd = open_file(destination);

	destination->renderer.out = fd < 0 ? NULL : fdopen(fd, "w");
	if (destination->renderer.out)
		return 0;
	error_system(err, errno, "cannot write %s", path);
	free(destination->scratch_path);
	return -1;
}

int destination_open(struct destination *destination, const struct output_settings *settings,
		     struct error *err)
{
	enum format format = settings->is_json ? FORMAT_JSON : FORMAT_TEXT;

	if (settings->format && format_parse(settings->format, &format, err) < 0)
		return -1;
	if (settings->is_json && format != FORMAT_JSON)
		return error_usage(err, "--json contradicts --format %s", settings->format);
	if (settings->table && format != FORMAT_CSV)
		return error_usage(err, "--table goes with --format csv");
	if (destination_open_path(destination, settings->path, err) < 0)
		return -1;
	destination->is_text = format == FORMAT_TEXT;
	destination->renderer.format = format;
	destination->renderer.table_key = settings->table;
	destination->renderer.shows_all_rows = settings->shows_all_rows;
	if (format == FORMAT_PPROF && destination_refuse_terminal(destination, err) < 0)
		return destination_close(destination, -1, err);
	return 0;
}

int destination_commit(struct destination *destination, struct error *err)
{
	FILE *out = destination->renderer.out;

	if (fflush(out) != 0 || ferror(out))
		return error_system(err, errno, "cannot write %s",
				    destination->path ? destination->path : "the result");
	if (destination->scratch_path && rename(destination->scratch_path, destination->path) != 0)
		return error_system(err, errno, "cannot write %s", destination->path);
	free(destination->scratch_path);
	destination->scratch_path = NULL;
	return 0;
}

int destination_refuse_terminal(const struct destination *destination, struct error *err)
{
	if (isatty(fileno(destination->renderer.out)))
		return error_usage(err, "this format is binary: give -o FILE, or a pipe");
	return 0;
}

int destination_spare(const char *path, const char *input_path, struct error *err)
{
	struct stat output;
	struct stat input;

	if (path && input_path && stat(path, &output) == 0 && stat(input_path, &input) == 0 &&
	    S_ISREG(input.st_mode) && output.st_dev == input.st_dev &&
	    output.st_ino == input.st_ino)
		return error_usage(err, "%s is the input: give -o another name", path);
	return 0;
}

bool destination_needs_stdout(const struct destination *destination)
{
	return !destination->path && !destination->is_text;
}

int destination_write(struct destination *destination, const struct result *result,
		      struct error *err)
{
	message_clear_status();
	if (render_result(&destination->renderer, result, err) < 0 ||
	    destination_commit(destination, err) < 0)
		return -1;
	message_warnings(&result->warnings);
	return 0;
}

int destination_close(struct destination *destination, int status, struct error *err)
{
	if (status >= 0 && destination_commit(destination, err) < 0)
		status = -1;
	if (destination->path && fclose(destination->renderer.out) != 0 && status >= 0)
		status = error_system(err, errno, "cannot write %s", destination->path);
	if (destination->scratch_path)
		unlink(destination->scratch_path);
	free(destination->scratch_path);
	return status;
}

int destination_deliver(const struct output_settings *settings, const struct result *result,
			struct error *err)
{
	struct destination destination;

	if (destination_open(&destination, settings, err) < 0)
		return -1;
	return destination_close(&destination, destination_write(&destination, result, err), err);
}
