/* Reads the events of a trace file in time order, and as much of a damaged one as is intact. */
#pragma once

#include "trace/source.h"

/* Returns NULL and fills err if path is not a readable trace. "-" is standard input. */
struct source *reader_open(const char *path, struct error *err);
/* The same for a descriptor, which it then owns; name is for messages. */
struct source *reader_adopt(int fd, const char *name, struct error *err);
