/* The command table. */
#include "cli/command.h"

const struct command *const *commands_all(void)
{
	static const struct command *const commands[] = {
		NULL,
	};

	return commands;
}
