/* Prometheus's text format. */
#pragma once

#include <stdio.h>

#include "base/result.h"

#define PROMETHEUS_CONTENT_TYPE "text/plain; version=0.0.4; charset=utf-8"

/*
 * Each table is a metric: its key is the name and its title the help. The last column is the value,
 * and those before it are labels, which must be valid UTF-8. Durations become seconds. A name that
 * ends in _total is a counter.
 */
void prometheus_write_result(FILE *out, const struct result *result);
