/* record --last: keeps the recent past, and writes it when a signal or a trigger asks. */
#pragma once

#include "base/option.h"
#include "base/result.h"
#include "record/live.h"

struct flight_settings {
	uint64_t last_ns; /* 0: this is no flight recording */
	uint64_t last_bytes;
	struct strings triggers;
	uint64_t after_ns;
	uint64_t max_files;
	uint64_t max_bytes;
	bool adds_detail; /* to a light recording, for after_ns */
};

/* They fill a struct flight_settings. */
extern const struct option_spec flight_options[];

/* Checks that they fit together, with the path and with live, and fills in what depends on them. */
int flight_settle(struct flight_settings *settings, const char *path, struct live_settings *live,
		  struct error *err);
/* Reads the source to its end. The caller destroys the summary. */
int flight_record(const struct flight_settings *settings, const char *path, struct live *live,
		  struct result **summary, struct error *err);
