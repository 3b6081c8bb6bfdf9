/* A file of KUtrace, perf script or ftrace, through its importer, the model and the writer. */
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes)
{
	fuzz_command("import", "@ -o /dev/null --skip-bad-lines", fuzz_file(data, size_bytes));
	return 0;
}
