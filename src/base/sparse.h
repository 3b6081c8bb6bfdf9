/* An array of words, most of them zero, kept as a bitmap followed by the others. */
#pragma once

#include <stdint.h>

#include "base/mem.h"

/* The caller frees the result. */
uint64_t *sparse_pack(const uint64_t *words, size_t count) NEVER_NULL;
void sparse_unpack(const uint64_t *packed, uint64_t *words, size_t count);
