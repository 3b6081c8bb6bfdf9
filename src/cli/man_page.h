/* Man pages, from the command table. A NULL command means hookline(1), which lists the others. */
#pragma once

#include <stdio.h>

#include "cli/command.h"

/* Such as "hookline-prog-list". The caller frees it. */
char *man_page_name(const struct command *command) __attribute__((returns_nonnull));
void man_page_write(FILE *out, const struct command *command);
