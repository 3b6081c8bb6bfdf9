/* Stands in for libFuzzer: gives a target each file in the folder that the argument names. */
#include <glob.h>
#include <stdio.h>

#include "base/file.h"
#include "base/units.h"
#include "fuzz.h"

int main(int argc, char **argv)
{
	char *pattern = mem_printf("%s/*", argv[argc - 1]);
	glob_t found;

	if (glob(pattern, 0, NULL, &found) != 0 || !freopen("/dev/null", "w", stdout))
		abort();
	fuzz_is_exhaustive = true;
	for (size_t i = 0; i < found.gl_pathc; i++) {
		struct bytes content = {0};

		fprintf(stderr, "%s\n", found.gl_pathv[i]);
		if (file_read(found.gl_pathv[i], 16 * MIB, &content, &(struct error){0}) < 0)
			abort();
		LLVMFuzzerTestOneInput(content.items, content.count);
		vec_free(&content);
	}
	globfree(&found);
	free(pattern);
	return 0;
}
