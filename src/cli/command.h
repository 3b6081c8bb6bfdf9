/* What a command is. Each has a small file of its own and a row in commands.c. */
#pragma once

#include <stddef.h>

#include "base/error.h"
#include "base/option.h"

enum exit_status {
	STATUS_OK = 0,
	STATUS_FAILURE = 1,
	STATUS_USAGE = 2,
	STATUS_OVER_LIMIT = 3, /* --fail-over */
	STATUS_FAILURE_WITH_COMMAND = 125,
};

/* Options that fill one struct, which lies at offset within the command's settings. */
struct option_group {
	const char *title;
	const struct option_spec *specs;
	size_t offset;
};

/* The words of the command line that are not options. */
struct arguments {
	VEC(char *) words;
	char **command; /* what follows "--", NULL-terminated, or NULL */
};

/* NULL if there is none. */
static inline const char *arguments_first(const struct arguments *arguments)
{
	return arguments->words.count ? arguments->words.items[0] : NULL;
}

enum { MAX_OPTION_GROUPS = 12 };

struct analysis;

struct command {
	const char *name; /* two words for a subcommand, such as "prog list" */
	const char *summary;
	const char *usage;	 /* what follows the name */
	const char *description; /* lines of at most 80 characters, or NULL */
	const char *example;	 /* one command line or more */
	struct option_group groups[MAX_OPTION_GROUPS];
	size_t settings_bytes;
	size_t max_words;
	bool takes_command;		 /* accepts "-- COMMAND" */
	const struct analysis *analysis; /* for a command that is just that */
	/* Returns the exit status, or -1 after filling err. */
	int (*run)(const struct command *command, void *settings, const struct arguments *arguments,
		   struct error *err);
};

/* Every command, in the order that help lists them, followed by NULL. */
const struct command *const *commands_all(void);

struct listed_option {
	const struct option_spec *spec;
	const char *heading; /* of the options from here on, or NULL if it stays the same */
};

struct listed_options {
	struct listed_option *items;
	size_t count;
	size_t capacity;
};

/* In the order that help lists them. The caller frees the list. */
struct listed_options command_options(const struct command *command);
