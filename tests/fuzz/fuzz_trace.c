/* A trace file, through the reader and the model to each command that reads one. */
#include "analysis/analysis.h"
#include "fuzz.h"
#include "trace/reader.h"

static const char *const manners[] = {
	"",
	"--json",
	"--format csv --min 1ns",
	"--format folded --min 1ns",
	"--format svg",
	"--from 300us --to 3ms --all-rows",
	"--interval 1ms --to 4ms --format jsonl",
	"--comm *e*",
};

static const struct {
	const char *name;
	const char *words;
} others[] = {
	{"path", "@ --slowest 2"},
	{"profile", "-i @ --lines"},
	{"strace", "-i @ -Z -e %file"},
	{"compare", "@ @"},
	{"view", "@ -o /dev/null"},
	{"export", "@ -o /dev/null --format perfetto"},
	{"export", "@ -o /dev/null --format chrome"},
	{"export", "@ -o /dev/null --format pprof"},
	{"export", "@ -o /dev/null --format csv"},
};

static void ask(const struct analysis *analysis, const char *manner, const char *path)
{
	char *words = mem_printf("%s -i @ %s", analysis->operand ? "*" : "", manner);

	fuzz_command(analysis->name, words, path);
	free(words);
}

/* The wall-clock time, which no parser depends on, chooses the command. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes)
{
	const char *path = fuzz_file(data, size_bytes);
	struct source *source = reader_open(path, &(struct error){0});
	size_t count = 0;

	if (!source)
		return 0;
	uint64_t choice = source->info.wall_start_ns;

	source->close(source);
	while (analyses[count])
		count++;
	size_t total = count + ARRAY_COUNT(others);

	for (size_t i = 0; i < total; i++) {
		if (!fuzz_is_exhaustive && i != choice % total)
			continue;
		if (i < count)
			ask(analyses[i], manners[(choice >> 32) % ARRAY_COUNT(manners)], path);
		else
			fuzz_command(others[i - count].name, others[i - count].words, path);
	}
	return 0;
}
