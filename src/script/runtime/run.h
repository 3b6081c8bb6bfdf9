/* Loads a compiled script, attaches it, and prints what it reports until it is stopped. */
#pragma once

#include "script/script.h"
#include "target/session.h"

struct run_options {
	FILE *out;
	FILE *messages; /* for "Attached", errorf() and warnf() in text */
	bool is_json;
	bool is_quiet;
	bool holds_output; /* it is not flushed as it comes */
	bool is_dry_run;
	struct session *session; /* open; it is started once the probes are live */
	/* Called before anything is printed. */
	int (*on_attached)(void *context, struct error *err);
	/* These two may be NULL. The first is called once BEGIN has run and the probes are live. */
	void (*on_running)(void *context);
	/* Before what a kernel's or a program's probe prints, and with NULL after it. */
	void (*on_stamp)(void *context, const struct event_stamp *stamp);
	void *context;
};

/* Returns the status that the script gave to exit(), or -1. */
int script_run(struct script *script, const struct run_options *options, struct error *err);
