/* Help, drawn from the command table. */
#pragma once

#include <stdio.h>

#include "cli/command.h"

/* Lists the commands whose names begin with prefix. */
void help_list(FILE *out, const char *prefix);
void help_command(FILE *out, const struct command *command);
