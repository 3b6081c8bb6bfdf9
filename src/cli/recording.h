/* Storing a live source as a trace, with a status line. */
#pragma once

#include "base/result.h"
#include "model/store.h"
#include "trace/outfile.h"

struct recording {
	struct store store;
	const uint64_t *size_bytes; /* of what the sink holds */
	/* Unless NULL, called whenever the store has caught up with the present. */
	int (*on_tick)(struct recording *recording, struct error *err);
};

/* Reads the source to its end. The store must be initialised. */
int recording_run(struct recording *recording, struct source *source, struct error *err);
/* The window, the counts and the warnings so far. The caller destroys it. */
struct result *recording_summary(const struct recording *recording, const char *tool) NEVER_NULL;

/* Stores the whole source in the file and finishes it. summary, unless NULL, gets the summary. */
int recording_to_file(struct source *source, struct outfile *file, struct result **summary,
		      struct error *err);

/* Says what was written. */
void recording_announce(const struct outfile *file, const struct result *summary);

/* Shows time, events, size (unless 0) and losses on a terminal. */
void show_progress(const struct model *model, uint64_t size_bytes);
