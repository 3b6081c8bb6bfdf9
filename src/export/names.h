/* Names from a traced program, made fit for a file that is shared. */
#pragma once

#include "base/dict.h"

/* The text without secrets, as valid UTF-8. It lasts as long as names, which begins zeroed. */
const char *export_name(struct dict *names, const char *text);
void export_names_free(struct dict *names);
