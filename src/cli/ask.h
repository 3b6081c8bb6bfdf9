/* The command that each analysis is. */
#pragma once

#include "analysis/analysis.h"
#include "cli/command.h"

/* The command lasts as long as the process. */
const struct command *ask_command(const struct analysis *analysis) NEVER_NULL;
