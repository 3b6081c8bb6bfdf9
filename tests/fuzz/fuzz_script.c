/* A script, through every pass of the compiler. Nothing is attached. */
#include <string.h>

#include "fuzz.h"
#include "script/script.h"

/* Probes, includes and imports open the files that they name, which must be those of this folder.
 */
static bool leaves_folder(const uint8_t *data, size_t size_bytes)
{
	static const char *const starts[] = {":/", "\"/", "../", "\"..", "*/*", ":*/"};

	for (size_t i = 0; i < ARRAY_COUNT(starts); i++)
		if (memmem(data, size_bytes, starts[i], strlen(starts[i])))
			return true;
	return false;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes)
{
	static char *const parameters[] = {"7", "word"};
	struct script_options options = {parameters, ARRAY_COUNT(parameters), .child = 1,
					 .is_unsafe = true};
	struct bytes text = {(uint8_t *)data, size_bytes};

	if (!leaves_folder(data, size_bytes))
		script_free(script_compile("input", &text, &options, &(struct error){0}));
	return 0;
}
