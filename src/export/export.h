/* A trace in other tools' formats. */
#pragma once

#include <stdio.h>

#include "analysis/run.h"

struct export_target {
	FILE *out; /* write errors stay in it */
};

/* These take a struct export_target, write as they go, and leave their result without tables. */
extern const struct analysis perfetto_export;
extern const struct analysis chrome_export;
extern const struct analysis otlp_export;

/* These write the spans table or all the tables, and add to the warnings. Write errors stay in out.
 */
int csv_export(struct source *source, const struct scope *scope, FILE *out,
	       struct strings *warnings, struct error *err);
int sqlite_export(struct source *source, const struct scope *scope, FILE *out,
		  struct strings *warnings, struct error *err);

/* This needs no settings, and its result folds. */
extern const struct analysis wall_time_analysis;
