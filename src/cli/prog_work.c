#include "cli/prog_work.h"

#include "target/stop.h"

#define FIELD(name) offsetof(struct work_settings, name)

const struct option_spec hook_options[] = {
	{.name = "load",
	 .value = "OBJECT.o",
	 .type = OPTION_TEXTS,
	 .offset = FIELD(objects),
	 .help = "load this object, and attach it for the measurement"},
	{.name = "with",
	 .value = "'COMMAND'",
	 .type = OPTION_TEXT,
	 .offset = FIELD(loader),
	 .help = "run your own loader instead; SIGINT ends it"},
	{.name = "without",
	 .value = "'COMMAND'",
	 .type = OPTION_TEXT,
	 .offset = FIELD(unloader),
	 .help = "undo a --with that exits and leaves its hook"},
	{.name = "init",
	 .value = "'COMMAND'",
	 .type = OPTION_TEXT,
	 .offset = FIELD(init),
	 .help = "fill maps; $HOOKLINE_MAP_name holds a map's id"},
	{0},
};

const struct option_spec operation_options[] = {
	{.name = "op",
	 .value = "NAME",
	 .type = OPTION_TEXT,
	 .offset = FIELD(operation),
	 .help = "openat (default), getppid, read, write, connect, switch, exec",
	 .choices = "openat getppid read write connect switch exec"},
	{.name = "path",
	 .value = "FILE",
	 .type = OPTION_TEXT,
	 .offset = FIELD(path),
	 .help = "the operation's file"},
	{.name = "count",
	 .letter = 'n',
	 .value = "N",
	 .type = OPTION_COUNT,
	 .offset = FIELD(count),
	 .is_positive = true,
	 .help = "do this many operations, or runs of the command"},
	{.name = "cpu",
	 .value = "N",
	 .type = OPTION_TEXT,
	 .offset = FIELD(cpu),
	 .help = "do them on this CPU"},
	{0},
};

static int check_hooks(const struct work_settings *settings, size_t most_hooks, struct error *err)
{
	if (settings->objects.count > most_hooks)
		return error_usage(err, "give --load at most %s",
				   most_hooks > 1 ? "twice" : "once");
	if (settings->objects.count && settings->loader)
		return error_usage(err, "give either --load or --with");
	if (settings->unloader && !settings->loader)
		return error_usage(err, "--without goes with --with");
	if (settings->init && !settings->loader && !settings->objects.count)
		return error_usage(err, "--init goes with --load or --with");
	return 0;
}

int work_open_hooks(struct work *work, const struct work_settings *settings, size_t most_hooks,
		    struct error *err)
{
	if (check_hooks(settings, most_hooks, err) < 0 || stop_install(err) < 0)
		return -1;
	while (work->hook_count < settings->objects.count + (settings->loader != NULL)) {
		struct switchable_hook *hook = &work->hooks[work->hook_count];

		*hook = (struct switchable_hook){
			.object_path =
				settings->loader ? NULL : settings->objects.items[work->hook_count],
			.loader = settings->loader,
			.unloader = settings->unloader,
			.init = settings->init};
		work->hook_count++;
		if (hook_open(hook, err) < 0)
			return -1;
	}
	return 0;
}

int work_open_operation(struct work *work, const struct work_settings *settings, char **command,
			struct error *err)
{
	return operation_open(&work->operation, settings->operation, settings->path, command,
			      settings->cpu, settings->run_as, err);
}

int work_close(struct work *work, int status, struct error *err)
{
	for (size_t i = 0; i < work->hook_count; i++) {
		if (status >= 0 && hook_detach(&work->hooks[i], err) < 0)
			status = -1;
		hook_close(&work->hooks[i]);
	}
	operation_close(&work->operation);
	return status;
}

int work_files_add(struct work_files *files, const char *path, FILE **out, struct error *err)
{
	if (!path)
		return 0;
	if (destination_open_path(&files->items[files->count], path, err) < 0)
		return -1;
	*out = files->items[files->count++].renderer.out;
	return 0;
}

int work_files_close(struct work_files *files, int status, struct error *err)
{
	for (size_t i = 0; i < files->count; i++)
		status = destination_close(&files->items[i], status, err);
	return status;
}
