/* Compiles a program in bpftrace's language to BPF, and lists the probes that it could use. */
#pragma once

#include <stdio.h>
#include <sys/types.h>

#include "base/vec.h"

enum { SCRIPT_MAX_BYTES = 1 << 20 };

struct session;

/* Which probes run beside BEGIN and END. */
enum script_mode { SCRIPT_TRACE, SCRIPT_TEST, SCRIPT_BENCH };

/* Where and when a probe printed. */
struct event_stamp {
	uint64_t time_ns;
	uint64_t cpu;
	uint64_t ids; /* the process's in the upper half */
};

/* What it points to must outlive the script. */
struct script_options {
	char *const *parameters; /* $1, $2 and so on */
	size_t parameter_count;
	struct strings named_parameters; /* "NAME=VALUE" or "NAME", for getopt() */
	struct strings include_folders;
	struct strings debug_folders; /* each may be several, with colons between */
	const char *probe_filter;     /* a regular expression, or NULL */
	enum script_mode mode;
	pid_t pid;   /* the process that probes are confined to, or 0 */
	pid_t child; /* cpid, or 0 */
	const char *child_path;
	bool downloads; /* debug files, from the servers in DEBUGINFOD_URLS */
	/* If probes are confined to a cgroup, the session that has it as its target. Else NULL. */
	const struct session *cgroup_session;
	const char *btf_path; /* NULL: the kernel's own types */
	bool is_unsafe;
	bool stamps_events;	/* for run_options.on_stamp */
	bool warns_of_failures; /* of reading memory */
	bool only_finds_probes; /* for script_list_own() */
	void (*warn)(const char *text);
};

struct script;

/* name is the text's path, or what else errors should call it. Returns NULL and fills err. */
struct script *script_compile(const char *name, const struct bytes *text,
			      const struct script_options *options, struct error *err);
void script_free(struct script *script);

/* Writes the probes that match, with their arguments if is_verbose; or a "struct NAME". */
int script_list(FILE *out, const char *pattern, bool is_verbose,
		const struct script_options *options, struct error *err);
/* The same for the probes of a script. */
int script_list_own(FILE *out, struct script *script, bool is_verbose, struct error *err);
