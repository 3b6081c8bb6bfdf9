/* Fetches debug files from the servers in DEBUGINFOD_URLS, on a thread of its own. */
#pragma once

#include "symbols/mapping.h"

struct fetcher;
struct fetch;

/* NULL if no server is set, or hookline runs with privileges that its user lacks. */
struct fetcher *fetcher_create(void);
/* Abandons what is still on its way. */
void fetcher_destroy(struct fetcher *fetcher);

/*
 * Starts a fetch, which the fetcher owns. It waits a moment, enough for a file that is cached or
 * near, but no more than half a second over all fetches.
 */
struct fetch *fetcher_start(struct fetcher *fetcher, const struct build_id *id);
/* False while it is on its way. Then, once, it hands over a descriptor, or -1 for a failure. */
bool fetch_take(struct fetch *fetch, int *fd);
