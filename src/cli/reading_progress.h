/* Readers that show on a terminal how far they have come, once that has taken a while. */
#pragma once

#include "trace/source.h"

/* As reader_open() and reader_adopt(). */
struct source *reading_progress_open(const char *path, struct error *err);
struct source *reading_progress_adopt(int fd, const char *name, struct error *err);

/* For a command that prints as it reads. */
void reading_progress_stop(void);
