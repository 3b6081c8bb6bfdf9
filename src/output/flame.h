/* Flame graphs: one SVG file that needs nothing else, with zoom and search in a browser. */
#pragma once

#include <stdio.h>

#include "base/result.h"

/* Draws the result's foldable table, and fails if it has none. */
int flame_write_result(FILE *out, const struct result *result, struct error *err);
