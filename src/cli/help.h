/* Help, drawn from the command table. */
#pragma once

#include <stdio.h>

#include "cli/command.h"

#define HELP_SUMMARY "shows where a Linux program's time went, and why"

/* Lists the commands whose names begin with prefix. */
void help_list(FILE *out, const char *prefix);
void help_command(FILE *out, const struct command *command);
