#include "cli/destination.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/message.h"

static int open_with_mode(struct destination *destination, const char *path, mode_t mode,
			  struct error *err)
{
	*destination = (struct destination){.renderer.out = stdout};
	if (!path || strcmp(path, "-") == 0)
		return 0;
	destination->path = path;
	if (new_file_open(&destination->file, path, mode, err) < 0)
		return -1;
	destination->renderer.out = fdopen(destination->file.fd, "w");
	if (destination->renderer.out)
		return 0;
	error_system(err, errno, "cannot write %s", path);
	close(destination->file.fd);
	new_file_free(&destination->file);
	return -1;
}

int destination_open_path(struct destination *destination, const char *path, struct error *err)
{
	return open_with_mode(destination, path, MODE_PRIVATE, err);
}

int destination_open_public(struct destination *destination, const char *path, struct error *err)
{
	return open_with_mode(destination, path, MODE_PUBLIC, err);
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
	return new_file_commit(&destination->file, NULL, err);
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

	if (!path || !input_path || strcmp(path, "-") == 0 || stat(path, &output) != 0)
		return 0;
	int status = strcmp(input_path, "-") == 0 ? fstat(STDIN_FILENO, &input)
						  : stat(input_path, &input);

	if (status == 0 && S_ISREG(input.st_mode) && output.st_dev == input.st_dev &&
	    output.st_ino == input.st_ino)
		return error_usage(err, "%s is the input: give -o another name", path);
	return 0;
}

int destination_spare_old(const char *path, const char *input_path, struct error *err)
{
	char *old_path = mem_printf("%s.old", path);
	int status = access(path, F_OK) == 0 ? destination_spare(old_path, input_path, err) : 0;

	free(old_path);
	return status;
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
	new_file_free(&destination->file);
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
