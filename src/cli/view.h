/* Writing a trace's page for another command. */
#pragma once

#include "base/error.h"
#include "base/vec.h"

/* As `hookline view TRACE -o PAGE` does, but it prints nothing and adds to warnings. */
int view_save(const char *trace_path, const char *page_path, struct strings *warnings,
	      struct error *err);
