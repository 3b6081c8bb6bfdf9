/* The command that each analysis is. */
#pragma once

#include "analysis/analysis.h"
#include "cli/input.h"

/* The command lasts as long as the process. */
const struct command *ask_command(const struct analysis *analysis) NEVER_NULL;
/* What that command does once the input is settled. Returns the exit status, or -1. */
int ask_job(struct job *job, struct input_settings *input, const struct output_settings *output,
	    struct error *err);
