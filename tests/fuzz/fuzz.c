#include "fuzz.h"

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "cli/parse.h"

bool fuzz_is_exhaustive;

const char *fuzz_file(const void *data, size_t size_bytes)
{
	static char path[32];
	static int fd;

	if (!*path) {
		fd = memfd_create("input", MFD_CLOEXEC);
		snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	}
	if (ftruncate(fd, 0) != 0 || pwrite(fd, data, size_bytes, 0) != (ssize_t)size_bytes)
		abort();
	return path;
}

void fuzz_command(const char *name, const char *words, const char *path)
{
	const struct command *const *command = commands_all();
	struct arguments arguments = {0};
	struct error err = {0};
	VEC(char *) argv = {0};
	char *copy = mem_string(words);

	while (strcmp((*command)->name, name) != 0)
		command++;
	for (char *rest = copy, *word; (word = strsep(&rest, " "));)
		if (*word)
			vec_push(&argv, strcmp(word, "@") != 0 ? word : (char *)path);
	vec_push(&argv, NULL);
	void *settings = mem_alloc((*command)->settings_bytes);

	/* A command line that has gone stale must not pass for a command that refuses nothing. */
	if (parse_command_line(*command, argv.items, settings, &arguments, &err) != 0) {
		fprintf(stderr, "%s %s: %s\n", name, words, err.message);
		abort();
	}
	(*command)->run(*command, settings, &arguments, &err);
	parse_release(*command, settings, &arguments);
	vec_free(&argv);
	free(settings);
	free(copy);
}
