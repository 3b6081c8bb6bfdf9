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

/* Only for what put_varint() wrote in this process: it checks no bounds. */
static inline uint64_t take_own_varint(const uint8_t **at)
{
	uint64_t value = 0;

	for (unsigned shift = 0;; shift += 7) {
		value |= (uint64_t)(**at & 0x7f) << shift;
		if (*(*at)++ < 0x80)
			return value;
	}
}

/* Makes a two's-complement number near zero a small one. */
static inline uint64_t zigzag(uint64_t value)
{
	return value << 1 ^ -(value >> 63);
}
