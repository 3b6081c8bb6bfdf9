/* The lines that a script in another process prints, which a recording takes as marks. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

enum { SCRIPT_LINE_BYTES = 232 };

struct script_line {
	uint64_t time_ns;
	uint32_t cpu;
	uint32_t pid;
	uint64_t length;
	char text[SCRIPT_LINE_BYTES];
};

struct script_feed {
	pid_t pid; /* SIGTERM ends it. 0 if there is no script. */
	int fd;	   /* a pipe of struct script_line */
};
