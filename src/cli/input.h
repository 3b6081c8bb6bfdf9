/* A command's SOURCE: a file, or a target to trace now. */
#pragma once

#include <limits.h>

#include "cli/command.h"
#include "cli/destination.h"
#include "cli/options.h"

struct input_settings {
	struct live_settings live; /* the command sets the groups */
	const char *path;
	struct scope scope;
	char trace_path[PATH_MAX]; /* what path points to once it is settled */
};

/* This fills a struct input_settings. */
extern const struct option_spec input_options[];

/* The option groups of a struct input_settings that lies at offset. */
#define INPUT_GROUPS(offset)                                                                       \
	{"Target", input_options, (offset)},                                                       \
		LIVE_GROUPS((offset) + offsetof(struct input_settings, live)),                     \
	{                                                                                          \
		"Filters", scope_options, (offset) + offsetof(struct input_settings, scope)        \
	}

#define INPUT_USAGE "-i FILE | " TARGET_USAGE

struct input {
	struct source *source;
	struct live *live; /* while it is being traced */
	int status;
};

/*
 * Takes the command, and a file given as a plain word (or NULL), and checks that all fits, also
 * with the path that the result will be written to (or NULL).
 */
int input_settle(struct input_settings *settings, const struct arguments *arguments,
		 const char *word, const char *output_path, struct error *err);
/* Fails if neither a file nor a target was given. */
int input_require(const struct input_settings *settings, struct error *err);

/*
 * A live target is kept out of the destination's way, and only the privileges that the destination
 * needs are kept. With must_seek, a live source or a pipe is first spooled to a temporary file.
 */
int input_open(struct input *input, struct input_settings *settings,
	       const struct destination *destination, bool must_seek, struct error *err);
/* The same for a path alone, as a source that can seek. */
int input_open_file(struct input *input, const char *path, struct error *err);
/* Returns the exit status for a run that succeeded. */
int input_close(struct input *input);
