/* record --script: runs the script in a process of its own, which sends its lines to the recorder.
 */
#pragma once

#include "record/live.h"

/* Returns once the probes are live, with settings->script filled in. No thread may be running. */
int script_feed_start(const char *path, struct live_settings *settings, struct error *err);
/* Ends the script, if there is one, and waits for it. */
void script_feed_stop(const struct script_feed *feed);
