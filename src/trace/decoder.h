/* Turns the body of a chunk back into events. It trusts nothing in it. */
#pragma once

#include "base/mem.h"
#include "trace/event.h"
#include "trace/format.h"

struct decoder;

struct decoder *decoder_create(void) NEVER_NULL;
void decoder_destroy(struct decoder *decoder);

/* Checks the whole body. Returns false if it is malformed. Payloads last until the next call. */
bool decoder_begin(struct decoder *decoder, const struct chunk_header *header, const uint8_t *body);
/* Returns the number of events written, 0 at the chunk's end. */
size_t decoder_read(struct decoder *decoder, struct event *events, size_t capacity);
