/* Turns raw kernel samples into a profile, following programs as they load and unload. */
#pragma once

#include "prog/profile/code_map.h"
#include "prog/profile/profile.h"

struct aggregator;

/* Copies the code of every loaded program. Fails if the kernel hides its addresses. */
struct aggregator *aggregator_open(struct profile *profile, struct error *err);

/* To be told of the code that the kernel announces. */
struct program_code_map *aggregator_map(struct aggregator *aggregator);

struct kernel_sample {
	uint64_t time_ns;
	size_t event; /* an index into the profile's events */
	uint32_t pid;
	const char *comm;
	const uint64_t *addresses; /* innermost first; none for a sample in user code */
	size_t depth;
};

void aggregator_add_sample(struct aggregator *aggregator, const struct kernel_sample *sample);

/* Gives the profile the programs that were sampled, or that it has chosen by id or by choice. */
void aggregator_finish(struct aggregator *aggregator, const char *choice);
/* Makes their listings. */
int aggregator_list(struct aggregator *aggregator, struct error *err);
void aggregator_close(struct aggregator *aggregator);
