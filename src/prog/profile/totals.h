/* A profile's samples, summed by program, BPF function, helper and process. */
#pragma once

#include "prog/profile/profile.h"

struct profile_totals {
	uint64_t samples;
	uint64_t self_samples; /* for a process: those that are charged to programs */
	size_t last_stack;     /* so that a name that is twice in a stack counts once */
};

/* The values are struct profile_totals. */
struct tallies {
	struct dict programs;	     /* by id */
	struct dict functions;	     /* by name, trampolines too */
	struct dict helpers;	     /* by name */
	struct dict inner_functions; /* by the helper's name, a NUL, and the innermost function's */
	struct dict processes;	     /* by the pid followed by the name */
	VEC(const struct profile_stack *) stacks; /* those that are shown */
	uint64_t samples;			  /* of the whole profile */
	uint64_t program_samples;
};

/* Covers the chosen programs, and the trampolines that lead to them. */
void tallies_make(struct tallies *tallies, const struct profile *profile);
void tallies_free(struct tallies *tallies);
