/* Numbers of seven bits a byte, lowest first. */
#pragma once

#include "base/vec.h"

static inline void put_varint(struct bytes *bytes, uint64_t value)
{
	vec_reserve(bytes, bytes->count + 10);
	for (; value >= 0x80; value >>= 7)
		bytes->items[bytes->count++] = (uint8_t)(value | 0x80);
	bytes->items[bytes->count++] = (uint8_t)value;
}

/* Makes a two's-complement number near zero a small one. */
static inline uint64_t zigzag(uint64_t value)
{
	return value << 1 ^ -(value >> 63);
}
