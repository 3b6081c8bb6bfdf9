#include "runtimes/go/layout.h"

#include <string.h>

#include "base/affix.h"
#include "base/units.h"

enum { OLDEST_MINOR = 18, NEWEST_MINOR = 26 };
enum { INFO_FLAGS = 15, INFO_IS_INLINE = 2, INFO_VERSION = 32, SEARCHED_BYTES = 256 };

/* From runtime/runtime2.go and mstats.go. Each row holds until the next. */
static const struct {
	unsigned first_minor;
	struct go_layout layout;
} versions[] = {
	{.first_minor = OLDEST_MINOR,
	 .layout = {.g_frame_pointer = 104, .g_status = 144, .statistics_gap_bytes = 1648}},
	{.first_minor = 19, .layout = {.g_frame_pointer = 104, .g_status = 144}},
	{.first_minor = 23, .layout = {.g_frame_pointer = 104, .g_status = 152}},
	{.first_minor = 25, .layout = {.g_frame_pointer = 96, .g_status = 144}},
};

int go_read_version(struct section_bytes build_info, struct go_layout *layout, struct error *err)
{
	char version[sizeof("go1.999")] = "";

	if (build_info.size_bytes <= INFO_VERSION ||
	    !(build_info.start[INFO_FLAGS] & INFO_IS_INLINE))
		return error_set(err, "it was not built by Go 1.%d or later", OLDEST_MINOR);
	/* A byte gives the length, which the text that follows the number makes needless. */
	memcpy(version, build_info.start + INFO_VERSION + 1,
	       min_u64(sizeof(version) - 1, build_info.size_bytes - INFO_VERSION - 1));
	if (!starts_with(version, "go1."))
		return error_set(err, "it was not built by a release of Go");
	unsigned long minor = strtoul(version + strlen("go1."), NULL, 10);

	if (minor < OLDEST_MINOR || minor > NEWEST_MINOR)
		return error_set(err, "it was built by Go 1.%lu, and hookline knows 1.%d to 1.%d",
				 minor, OLDEST_MINOR, NEWEST_MINOR);
	for (size_t i = 0; i < ARRAY_COUNT(versions) && versions[i].first_minor <= minor; i++)
		*layout = versions[i].layout;
	return 0;
}

/* What "mov disp32(%rip), %reg" loads from, or 0 if that is not the instruction. */
static uint64_t loaded_address(const uint8_t code[7], uint64_t address)
{
	int32_t displacement;

	memcpy(&displacement, code + 3, sizeof(displacement));
	return (code[0] & 0xfb) == 0x48 && code[1] == 0x8b && (code[2] & 0xc7) == 0x05
		       ? address + 7 + (uint64_t)displacement
		       : 0;
}

uint64_t go_find_slice(const uint8_t *code, size_t size_bytes, uint64_t address)
{
	uint64_t before = 0;

	for (size_t at = 0; at + 7 <= size_bytes; at++) {
		uint64_t loaded = loaded_address(code + at, address + at);

		if (loaded && before && (loaded == before + 8 || loaded == before - 8))
			return min_u64(loaded, before);
		before = loaded ? loaded : before;
	}
	return 0;
}

static const struct symbol *find_symbol(struct binary *binary, const char *name)
{
	vec_for_each(symbol, &binary_symtab(binary)->symbols)
		if (strcmp(symbol->name, name) == 0)
			return symbol;
	return NULL;
}

/* A stripped program keeps the names of its functions, and one of them loops over the variable. */
static uint64_t find_allgs(struct binary *binary)
{
	const struct symbol *variable = find_symbol(binary, "runtime.allgs");
	const struct symbol *loop = variable ? NULL : find_symbol(binary, "runtime.forEachG");
	uint8_t code[SEARCHED_BYTES];

	if (!loop)
		return variable ? variable->address : 0;
	size_t size_bytes = min_u64(loop->size_bytes, sizeof(code));

	return elf_file_read(binary->file, loop->address, code, size_bytes)
		       ? go_find_slice(code, size_bytes, loop->address)
		       : 0;
}

int go_find_layout(struct binary *binary, struct go_layout *layout, struct error *err)
{
	if (!binary_is_intact(binary))
		return error_set(err, "the file has been overwritten");
	if (binary->file->header.e_machine != EM_X86_64)
		return error_set(err, "hookline reads them only in builds for x86-64");
	if (go_read_version(elf_file_bytes(binary->file, ".go.buildinfo"), layout, err) < 0)
		return -1;
	const struct symbol *gopark = find_symbol(binary, "runtime.gopark");

	layout->allgs = find_allgs(binary);
	if (!gopark || !layout->allgs)
		return error_set(err, "it lacks the symbols runtime.allgs and runtime.gopark");
	layout->gopark = gopark->address;
	layout->gopark_bytes = gopark->size_bytes;
	return 0;
}
