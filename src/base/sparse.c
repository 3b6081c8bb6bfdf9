#include "base/sparse.h"

#include <string.h>

static size_t bitmap_words(size_t count)
{
	return (count + 63) / 64;
}

uint64_t *sparse_pack(const uint64_t *words, size_t count)
{
	size_t used = bitmap_words(count);

	for (size_t i = 0; i < count; i++)
		used += words[i] != 0;
	uint64_t *packed = mem_array(used, sizeof(*packed));

	used = bitmap_words(count);
	for (size_t i = 0; i < count; i++) {
		if (!words[i])
			continue;
		packed[i / 64] |= UINT64_C(1) << i % 64;
		packed[used++] = words[i];
	}
	return packed;
}

void sparse_unpack(const uint64_t *packed, uint64_t *words, size_t count)
{
	const uint64_t *next = packed + bitmap_words(count);

	memset(words, 0, count * sizeof(*words));
	for (size_t i = 0; i < bitmap_words(count); i++)
		for (uint64_t bits = packed[i]; bits; bits &= bits - 1)
			words[64 * i + __builtin_ctzll(bits)] = *next++;
}
