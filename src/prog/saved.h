/* The files that --save writes: one JSON object, which begins by naming its kind and version. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdio.h>

#include "base/error.h"

#define SAVED_PROFILE "prog profile"
#define SAVED_BASELINE "prog overhead"

/* Takes over body, whose fields follow those two. */
void saved_write(FILE *out, const char *kind, json_t *body);
/* Returns NULL unless the file is of this kind. */
json_t *saved_read(const char *path, const char *kind, struct error *err);
/* Judges by the file's first bytes. */
bool saved_is_kind(const char *path, const char *kind);

/* Any bytes as a JSON string: what is not printable UTF-8 is spelled out. */
json_t *saved_text(const char *text);
