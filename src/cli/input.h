/* A command's SOURCE: a file, or a target to trace now. */
#pragma once

#include "cli/command.h"
#include "cli/options.h"

struct input_settings {
	struct live_settings live; /* the command sets the groups */
	const char *path;
	struct scope scope;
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

/* Takes the command, and a file given as a plain word (or NULL), and checks that all fits. */
int input_settle(struct input_settings *settings, const struct arguments *arguments,
		 const char *word, struct error *err);

/* With must_seek, a live source or a pipe is first spooled to a temporary file. */
int input_open(struct input *input, struct input_settings *settings, bool must_seek,
	       struct error *err);
/* Returns the exit status for a run that succeeded. */
int input_close(struct input *input);
