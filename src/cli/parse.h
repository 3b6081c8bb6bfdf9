/* Fills a command's settings from the command line. */
#pragma once

#include "cli/command.h"

/* argv holds what follows the command's name. Returns 1 if it asks for help, 0, or -1. */
int parse_command_line(const struct command *command, char **argv, void *settings,
		       struct arguments *arguments, struct error *err);

/* Frees the lists that parsing made. */
void parse_release(const struct command *command, void *settings, struct arguments *arguments);
