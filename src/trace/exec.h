/* Reads an EVENT_EXEC_ARGS. */
#pragma once

#include "base/vec.h"
#include "trace/event.h"

struct exec {
	uint32_t parent_pid;
	char *path;
	struct strings argv;
	bool is_cut;
};

/* Returns false, with nothing to free, if the payload is too short. */
bool exec_parse(struct exec *exec, const struct event *event);
void exec_free(struct exec *exec);
