#include "prog/profile/helpers.h"

#include <fnmatch.h>
#include <string.h>

enum { X86_CALL = 0xe8, X86_CALL_BYTES = 5 };

uint64_t helper_called_before(const struct region *region, uint64_t return_address)
{
	const struct bytes *image = &region->code->image;
	uint64_t end = region->offset + return_address - region->address;
	int32_t distance;

	if (ARCH_NATIVE == ARCH_ARM64 || end < X86_CALL_BYTES || end > image->count ||
	    image->items[end - X86_CALL_BYTES] != X86_CALL)
		return 0;
	memcpy(&distance, image->items + end - sizeof(distance), sizeof(distance));
	return return_address + distance;
}

const char *helper_replaced_by(const char *function)
{
	static const struct {
		const char *pattern;
		const char *helper;
	} replacements[] = {
		{"*_lookup_percpu_elem*", "bpf_map_lookup_percpu_elem"},
		{"*_lookup_elem*", "bpf_map_lookup_elem"},
		{"*_update_elem*", "bpf_map_update_elem"},
		{"*_delete_elem*", "bpf_map_delete_elem"},
		{"*_push_elem*", "bpf_map_push_elem"},
		{"*_pop_elem*", "bpf_map_pop_elem"},
		{"*_peek_elem*", "bpf_map_peek_elem"},
		{"bpf_user_rnd_u32", "bpf_get_prandom_u32"},
	};

	for (size_t i = 0; i < ARRAY_COUNT(replacements); i++)
		if (fnmatch(replacements[i].pattern, function, 0) == 0)
			return replacements[i].helper;
	return function;
}
