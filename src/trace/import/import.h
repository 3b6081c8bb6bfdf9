/* Other tracers' files as sources: KUtrace's JSON, and the text of perf script and ftrace. */
#pragma once

#include "trace/source.h"

struct import_settings {
	/* That numbers the syscalls. 0: the file's, or else this machine's. */
	enum architecture architecture;
	bool skips_bad_lines; /* they become warnings instead of an error */
};

/*
 * Reads the whole file, which may be gzipped, and tells its format from its content. "-" is
 * standard input. Returns NULL and fills err, with the line's number, if it cannot be read.
 */
struct source *import_open(const char *path, const struct import_settings *settings,
			   struct error *err);
