/* The recorder's BPF object: choosing its programs, loading them, attaching and running them. */
#pragma once

#include <bpf/libbpf.h>

#include "bpf/shared.h"
#include "probe/attach.h"
#include "record/hooks.h"

/* A zeroed one may be closed. */
struct programs {
	struct bpf_object *object;
	bool is_legacy;		       /* it is the build for old kernels: see bpf/access.h */
	bool can_hook_returns;	       /* of kernel functions; tried only where that is needed */
	struct recorder_config config; /* to be filled in before loading */
	struct kernel_support support; /* until loading */
	VEC(const struct hook *) hooks;
	struct attachments attachments;
	struct attachments
		detail_attachments; /* of a light recording, while it is in full detail */
};

/* Chooses the programs for these groups. config.groups gets those that this kernel can give. */
int programs_open(struct programs *programs, uint32_t groups, struct strings *warnings,
		  struct error *err);
/* Before loading: gives up groups that a collector finds it cannot record. */
void programs_drop(struct programs *programs, uint32_t groups);
int programs_load(struct programs *programs, struct error *err);
int programs_attach(struct programs *programs, struct error *err);
/* Attaches the hooks that a light recording has loaded and left out. */
int programs_attach_detail(struct programs *programs, struct error *err);
void programs_close(struct programs *programs);

/* By name; it must exist. A global in a section of its own is the map ".rodata.NAME". */
struct bpf_map *programs_map(const struct programs *programs, const char *name);
struct bpf_program *programs_find(const struct programs *programs, const char *name);
int programs_fd(const struct programs *programs, const char *name);

/* Attaches a loaded program to the tracepoint, which a typed one has had since it was loaded. */
int programs_hook(struct programs *programs, const char *name, const char *tracepoint,
		  struct error *err);
/* Runs a program on each CPU, once in a period of one of the kernel's software counters. */
int programs_sample(struct programs *programs, const char *name, uint64_t counter, uint64_t period,
		    struct error *err);
/* The same, with the attachments kept apart. */
int programs_sample_into(struct programs *programs, struct attachments *attachments,
			 const char *name, uint64_t counter, uint64_t period, struct error *err);
/* Loads a copy of a LEGACY program that has this for its cookie. Returns its descriptor, or -1. */
int programs_copy_with_cookie(const struct programs *programs, const char *name, uint32_t cookie,
			      struct error *err);

/* Runs a program once, on the given CPU or, with -1, on this one. Returns 0 or a negative errno. */
int programs_run(const struct programs *programs, const char *name, int cpu);
/* The same on this CPU, with arguments. */
enum { PROGRAM_ARGUMENTS = 3 };
int programs_call(const struct programs *programs, const char *name,
		  const uint64_t arguments[PROGRAM_ARGUMENTS]);
/* Runs a lister (see bpf/listing.h) and appends what it writes. */
int programs_iterate(const struct programs *programs, const char *name, struct bytes *output,
		     struct error *err);

/* How often, in all, the kernel skipped a program because it was already running on the CPU. */
uint64_t programs_missed_runs(const struct programs *programs);
