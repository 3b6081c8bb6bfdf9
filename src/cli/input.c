#include "cli/input.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"
#include "cli/folder.h"
#include "cli/message.h"
#include "cli/reading_progress.h"
#include "cli/recording.h"
#include "target/privilege.h"

const struct option_spec input_options[] = {
	{.name = "input",
	 .letter = 'i',
	 .value = "FILE",
	 .type = OPTION_TEXT,
	 .offset = offsetof(struct input_settings, path),
	 .help = "a trace or a capture folder; - is standard input"},
	{0},
};

static int settle_file(struct input_settings *settings, struct error *err)
{
	const struct target_settings *target = &settings->live.target;
	struct scope *scope = &settings->scope;

	if (target_count(target))
		return error_usage(err, "give a trace file or a target, not both");
	if (target->during || target->ready_file || target->delay_ns || target->run_as)
		return error_usage(
			err,
			"--during, --run-as, --ready-file and --delay are for a live target; with a file, use --from");
	if (target->duration_ns)
		scope->to_ns = min_u64(scope->to_ns ? scope->to_ns : INT64_MAX,
				       scope->from_ns + target->duration_ns);
	return 0;
}

int input_settle(struct input_settings *settings, const struct arguments *arguments,
		 const char *word, const char *output_path, struct error *err)
{
	struct target_settings *target = &settings->live.target;
	const struct scope *scope = &settings->scope;

	target->command = arguments->command;
	if (word && settings->path)
		return error_usage(err, "give one trace file, not both %s and %s", settings->path,
				   word);
	const char *path = word ? word : settings->path;

	if (path && folder_find_trace(path, settings->trace_path, err) < 0)
		return -1;
	settings->path = path ? settings->trace_path : NULL;
	if (scope_check(scope, err) < 0 || destination_spare(output_path, settings->path, err) < 0)
		return -1;
	if (settings->path)
		return settle_file(settings, err);
	if (scope->to_ns && (!target->duration_ns || scope->to_ns < target->duration_ns))
		target->duration_ns = scope->to_ns;
	return 0;
}

int input_require(const struct input_settings *settings, struct error *err)
{
	if (settings->path || target_count(&settings->live.target))
		return 0;
	return error_usage(err, "give a trace file, or a target: " TARGET_USAGE);
}

/* Takes fd, an empty file. */
static int spool(struct input *input, int fd, struct error *err)
{
	struct outfile *file =
		outfile_adopt(fcntl(fd, F_DUPFD_CLOEXEC, 3), "the temporary trace", 0, err);
	int status = file ? recording_to_file(input->source, file, NULL, err) : -1;

	outfile_close(file);
	input_close(input);
	if (status < 0) {
		close(fd);
		return -1;
	}
	lseek(fd, 0, SEEK_SET);
	input->source = reading_progress_adopt(fd, "the temporary trace", err);
	return input->source ? 0 : -1;
}

static int open_path(struct input *input, const char *path, bool must_seek, struct error *err)
{
	*input = (struct input){.source = reading_progress_open(path, err)};
	if (!input->source)
		return -1;
	if (!must_seek || input->source->seek)
		return 0;
	int fd = file_open_temporary(err);

	if (fd >= 0)
		return spool(input, fd, err);
	input_close(input);
	return -1;
}

static int open_live(struct input *input, struct live_settings *settings,
		     const struct destination *destination, bool must_seek, struct error *err)
{
	int fd = must_seek ? file_open_temporary(err) : -1;

	if (must_seek && fd < 0)
		return -1;
	if (destination_needs_stdout(destination))
		target_spare_stdout(&settings->target);
	*input = (struct input){.live = live_start(settings, err)};
	if (!input->live) {
		if (must_seek)
			close(fd);
		return -1;
	}
	input->source = live_source(input->live);
	if (!destination->path)
		privilege_keep_for(~USE_FILES);
	return must_seek ? spool(input, fd, err) : 0;
}

int input_open(struct input *input, struct input_settings *settings,
	       const struct destination *destination, bool must_seek, struct error *err)
{
	return settings->path ? open_path(input, settings->path, must_seek, err)
			      : open_live(input, &settings->live, destination, must_seek, err);
}

int input_open_file(struct input *input, const char *path, struct error *err)
{
	return open_path(input, path, true, err);
}

int input_close(struct input *input)
{
	message_clear_status();
	if (input->live)
		input->status = live_close(input->live);
	else if (input->source)
		input->source->close(input->source);
	input->live = NULL;
	input->source = NULL;
	return input->status;
}
