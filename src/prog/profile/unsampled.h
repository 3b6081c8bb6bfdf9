/* Programs that run with interrupts off. A clock cannot sample them, so the kernel times them. */
#pragma once

#include "prog/inventory/program.h"
#include "prog/profile/profile.h"

/* A zeroed one may be closed. */
struct unsampled_watch {
	struct inventory programs; /* as they were at the start */
	int statistics_fd;	   /* open if there are any */
	uint64_t start_ns;
};

/* Watches those among the profile's chosen programs or, with takes_all and no choice, among all. */
void unsampled_open(struct unsampled_watch *watch, struct profile *profile, bool takes_all);
/* Adds their statistics to the profile, and one warning. */
void unsampled_finish(struct unsampled_watch *watch, struct profile *profile);
void unsampled_close(struct unsampled_watch *watch);
