/* A capture folder: capture writes it, and any command that reads a trace takes it. */
#pragma once

#include <limits.h>

#include "cli/jobs.h"

#define FOLDER_TRACE "trace.hlt"
#define FOLDER_PAGE "trace.html"
#define FOLDER_LABEL "label"
#define FOLDER_DURING "during.log"
#define FOLDER_TOOLS "bpf"

enum { MAX_LABEL_BYTES = 200 };

/*
 * Makes the folder, or takes one that is empty. NULL is artifacts/obs_<timestamp>. Returns its
 * path for the caller to free, or NULL.
 */
char *folder_create(const char *path, struct error *err);
/* Removes a folder that holds no recording. */
void folder_discard(const char *folder);

/* Fills trace with the path of the trace in a folder, or with any other path as it is. */
int folder_find_trace(const char *path, char trace[PATH_MAX], struct error *err);

/* Returns the descriptor of a new file in it, or -1. */
int folder_open(const char *folder, const char *name, struct error *err);
/* Writes NAME.txt and NAME.json. */
int folder_write_result(const char *folder, const char *name, const struct result *result,
			struct error *err);
/* Writes the result of each job that has one, and adds its tool's name to tools. */
int folder_write_answers(const char *folder, const struct jobs *jobs, struct strings *tools,
			 struct error *err);
int folder_write_label(const char *folder, const char *label, struct error *err);
/* For the caller to free. NULL if it has none. */
char *folder_read_label(const char *folder);

/* Makes any folder and its parents, unless they are there. */
int folder_ensure(const char *path, struct error *err);
