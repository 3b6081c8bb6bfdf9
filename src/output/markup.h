/* Untrusted text inside HTML and SVG. */
#pragma once

#include <stdio.h>

/* Writes text so that it stays text, in an element or in a quoted attribute. */
void markup_print(FILE *out, const char *text);
