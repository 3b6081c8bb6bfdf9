/* Where a result goes, and the renderer that writes it there. */
#pragma once

#include "base/new_file.h"
#include "cli/output_options.h"
#include "output/render.h"

struct destination {
	struct renderer renderer;
	const char *path; /* NULL for standard output */
	struct new_file file;
	bool is_text; /* for people, so that other output may come between its lines */
};

/*
 * Opens standard output where path is NULL or "-", and otherwise a file that takes the place of
 * path only at destination_commit(), so that a run that fails leaves an older result alone. Only
 * its owner can read it.
 */
int destination_open_path(struct destination *destination, const char *path, struct error *err);
/* For what tells nothing of a traced program, such as a man page. */
int destination_open_public(struct destination *destination, const char *path, struct error *err);
/* Like destination_open_path(), with the renderer set up. */
int destination_open(struct destination *destination, const struct output_settings *settings,
		     struct error *err);
/* Puts the file in place. It can still be written, which suits results that come bit by bit. */
int destination_commit(struct destination *destination, struct error *err);

/* For a binary format. */
int destination_refuse_terminal(const struct destination *destination, struct error *err);
/* Fails if writing path would replace the file input_path, or standard input's for "-". Either may
 * be NULL. */
int destination_spare(const char *path, const char *input_path, struct error *err);
/* The same for the name that an earlier trace at path is given. */
int destination_spare_old(const char *path, const char *input_path, struct error *err);

/* Whether a traced command's own output would spoil the result. */
bool destination_needs_stdout(const struct destination *destination);

/* Renders the result, and repeats its warnings on standard error. */
int destination_write(struct destination *destination, const struct result *result,
		      struct error *err);

/* Commits unless status is negative. Returns status, or -1 if what was written did not arrive. */
int destination_close(struct destination *destination, int status, struct error *err);

/* Opens, writes and closes. */
int destination_deliver(const struct output_settings *settings, const struct result *result,
			struct error *err);
