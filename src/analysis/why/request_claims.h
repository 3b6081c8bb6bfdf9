/* Matches findings about threads to the causes of requests' latency that they explain. */
#pragma once

#include "analysis/why/request_causes.h"

/* The endpoint whose requests account for most of these stalls of an event loop, or NULL. */
const struct endpoint *request_causes_stalling(const struct request_causes *causes,
					       const struct cost *stalls);
/*
 * Marks the causes that a finding explains, and fills its impact. Returns false if it is not to be
 * shown.
 */
bool request_causes_claim(const struct request_causes *causes, const struct finding *finding,
			  struct request_impact *impact);
