/* A saved profile of BPF programs, through each command that reads one. */
#include "base/mem.h"
#include "fuzz.h"

static const struct {
	const char *name;
	const char *words;
} commands[] = {
	{"prog profile", "-i @"},
	{"prog profile", "-i @ --json"},
	{"prog profile", "-i @ --format svg"},
	{"prog annotate", "-i @"},
	{"prog annotate", "-i @ --bytecode --json"},
	{"compare", "@ @"},
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes)
{
	const char *path = fuzz_file(data, size_bytes);

	for (size_t i = 0; i < ARRAY_COUNT(commands); i++)
		if (fuzz_is_exhaustive || i == size_bytes % ARRAY_COUNT(commands))
			fuzz_command(commands[i].name, commands[i].words, path);
	return 0;
}
