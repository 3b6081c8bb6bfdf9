/* The running kernel as a source of events. */
#pragma once

#include "record/script_lines.h"
#include "target/session.h"
#include "trace/detail.h"
#include "trace/source.h"

struct live_settings {
	struct target_settings target;
	uint32_t groups; /* enum event_group */
	/* With EVENTS_TCP: every connection in the target's network namespaces, whoever owns it. */
	bool takes_whole_network;
	bool is_light;	     /* leave out EVENTS_HEAVY, and the hooks on interrupts */
	bool may_add_detail; /* to a light one: see live_set_detail() */
	bool omits_request_names;
	bool reads_tls;
	const char *btf_path; /* NULL: the kernel's own types */
	uint64_t ring_bytes;  /* per CPU; 0 picks a size */
	struct record_detail detail;
	struct script_feed script;
};

struct live;

/*
 * Attaches the hooks and starts the measurement. The settings must outlive it. The process is left
 * with the privileges to read the targets and to write files, which may not do for another start.
 */
struct live *live_start(const struct live_settings *settings, struct error *err);

/* Loads and attaches what `record` would, and removes it. No thread is traced meanwhile. */
int live_try(struct error *err);

/* It gives a tick at least 10 times a second. It cannot seek, and live_close() closes it. */
struct source *live_source(struct live *live);

/* Switches a light recording to all of the settings' groups, or back. */
int live_set_detail(struct live *live, bool is_detailed, struct error *err);

/* Returns the exit status that the measurement should have: see session_close(). */
int live_close(struct live *live);
