/* Kernel samples with every name resolved, and the code of the programs that they fell in. */
#pragma once

#include <stdio.h>

#include "base/option.h"
#include "base/result.h"
#include "prog/profile/code.h"

/* What follows the name of a BPF function in a stack. */
#define BPF_FRAME_SUFFIX " [bpf]"

/* The samples of the first event that had one stack in one process. */
struct profile_stack {
	uint32_t pid;
	const char *comm;
	const struct stack *kernel; /* empty for a sample in user code */
	struct ids programs;	    /* those in the stack, innermost first */
	uint64_t samples;
};

/* The kernel's statistics of a program that the clock cannot sample, for the whole machine. */
struct unsampled_program {
	uint32_t id;
	const char *name;
	uint64_t runs, run_ns;
};

struct profile {
	uint64_t window_ns, frequency_hz, lost_samples;
	uint64_t operations; /* that the harness did meanwhile, or 0 */
	struct strings events;
	bool is_clock, is_precise; /* of the first event */
	struct strings warnings;
	VEC(struct profile_stack) stacks;
	VEC(struct unsampled_program) unsampled;
	uint64_t unsampled_window_ns;
	struct codes codes;
	struct ids chosen; /* the programs to show, or none for all */
	struct stack_pool stack_pool;
	struct dict strings;
};

void profile_free(struct profile *profile);
struct program_code *profile_code(const struct profile *profile, uint32_t id);
uint64_t profile_samples(const struct profile *profile);
uint64_t profile_time_ns(const struct profile *profile, uint64_t samples);
/* Chooses among the profile's own programs, by id, name or tag. */
int profile_choose(struct profile *profile, const char *choice, struct error *err);
bool profile_shows(const struct profile *profile, uint32_t id);

bool frame_is_bpf(const struct frame *frame);
bool frame_is_trampoline(const struct frame *frame);
/*
 * The depth of the BPF frame that a sample is charged to, which is the innermost; or -1 if there
 * is none, or if the sample is in an interrupt that arrived while it ran.
 */
int stack_charged_depth(const struct stack *stack);

/* A result without tables, with the warnings that this many samples in programs call for. */
struct result *profile_begin_result(const struct profile *profile, const char *tool,
				    uint64_t program_samples) NEVER_NULL;
/* The call tree, and the tables of programs, functions, helpers, processes and stacks. */
struct result *profile_result(const struct profile *profile) NEVER_NULL;

/* The file has the listings that have been made. */
void profile_save(const struct profile *profile, FILE *out);
/* Free the profile even if this fails. */
int profile_load(struct profile *profile, const char *path, struct error *err);
bool profile_is_saved(const char *path);

struct profile_pair {
	const char *paths[2];	/* before and after */
	uint64_t operations[2]; /* 0: as the profile says */
	/* Filled in: the part by which all programs together grew, or 0 if not significantly. */
	double growth;
};

/* What changed between two saved profiles, or NULL. */
struct result *profile_compare(struct profile_pair *pair, struct error *err);
