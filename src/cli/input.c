#include "cli/input.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"
#include "cli/message.h"
#include "cli/recording.h"
#include "trace/reader.h"

const struct option_spec input_options[] = {
	{"input", 'i', "FILE", OPTION_TEXT, offsetof(struct input_settings, path),
	 .help = "a recorded trace; - is standard input"},
	{0},
};

static int settle_file(struct input_settings *settings, struct error *err)
{
	const struct target_settings *target = &settings->live.target;
	struct scope *scope = &settings->scope;

	if (target_count(target))
		return error_usage(err, "give a trace file or a target, not both");
	if (target->during || target->ready_file || target->delay_ns)
		return error_usage(
			err,
			"--during, --ready-file and --delay are for a live target; with a file, use --from");
	if (target->duration_ns)
		scope->to_ns = min_u64(scope->to_ns ? scope->to_ns : INT64_MAX,
				       scope->from_ns + target->duration_ns);
	return 0;
}

int input_settle(struct input_settings *settings, const struct arguments *arguments,
		 const char *word, struct error *err)
{
	struct target_settings *target = &settings->live.target;
	const struct scope *scope = &settings->scope;

	target->command = arguments->command;
	if (word && settings->path)
		return error_usage(err, "give one trace file, not both %s and %s", settings->path,
				   word);
	if (word)
		settings->path = word;
	if (scope->to_ns && scope->to_ns <= scope->from_ns)
		return error_usage(err, "--to must be later than --from");
	if (settings->path)
		return settle_file(settings, err);
	if (scope->to_ns && (!target->duration_ns || scope->to_ns < target->duration_ns))
		target->duration_ns = scope->to_ns;
	return 0;
}

static int spool(struct input *input, struct error *err)
{
	int fd = file_open_temporary(err);

	if (fd < 0)
		return -1;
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
	input->source = reader_adopt(fd, "the temporary trace", err);
	return input->source ? 0 : -1;
}

int input_open(struct input *input, struct input_settings *settings, bool must_seek,
	       struct error *err)
{
	*input = (struct input){0};
	if (settings->path) {
		input->source = reader_open(settings->path, err);
	} else {
		input->live = live_start(&settings->live, err);
		input->source = input->live ? live_source(input->live) : NULL;
	}
	if (!input->source)
		return -1;
	if (!must_seek || input->source->seek || spool(input, err) == 0)
		return 0;
	input_close(input);
	return -1;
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
