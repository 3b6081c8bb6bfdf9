/* The built-in operations. They run in the harness's process, as raw syscalls. */
#pragma once

#include <netinet/in.h>

#include "prog/overhead/operation.h"

struct bench {
	const struct operation *operation;
	int fd, listener_fd;
	int there_fd, back_fd; /* events by which two threads wake each other */
	struct sockaddr_in address;
	int status; /* of the last command that failed */
};

struct operation_kind {
	const char *name;
	const char *default_path; /* NULL: it takes none */
	/* Each returns a negative number and sets errno if it fails. Only act is timed. */
	long (*set_up)(struct bench *bench);
	long (*prepare)(struct bench *bench);
	long (*act)(struct bench *bench);
	void (*tidy)(struct bench *bench, long result);
};

/* Returns NULL if there is none of this name. */
const struct operation_kind *operation_kind_named(const char *name);
