#include "runtimes/runtimes.h"

#include <errno.h>
#include <string.h>
#include <sys/uio.h>

#include "base/affix.h"
#include "base/file.h"
#include "base/proc.h"
#include "target/session.h"

static const struct language *const languages[] = {
	&hotspot_language, &go_language, &python_language, &v8_language, &tokio_language, NULL,
};

/* What is known of one file, however many processes map it. */
struct known_binary {
	size_t language;   /* its row in the table */
	void *description; /* NULL unless it holds a runtime that can be read */
};

struct attached_runtime {
	struct runtime_process process;
	const struct language *language;
	const struct known_binary *known;
	uint64_t code_address; /* somewhere in the binary */
};

struct process_runtimes {
	VEC(struct attached_runtime *) attached;
};

struct runtimes {
	struct symbolizer *symbolizer;
	struct bpf_object *programs;
	struct strings *warnings;
	struct dict told;
	struct dict binaries; /* struct known_binary */
	struct map processes; /* struct process_runtimes */
	void *shared[ARRAY_COUNT(languages)];
};

void runtimes_size_maps(struct bpf_object *programs)
{
	for (size_t i = 0; languages[i]; i++)
		if (languages[i]->size_maps)
			languages[i]->size_maps(programs);
}

struct runtimes *runtimes_create(struct symbolizer *symbolizer, struct bpf_object *programs,
				 struct strings *warnings)
{
	struct runtimes *runtimes = mem_alloc(sizeof(*runtimes));

	runtimes->symbolizer = symbolizer;
	runtimes->programs = programs;
	runtimes->warnings = warnings;
	for (size_t i = 0; languages[i]; i++)
		runtimes->shared[i] = mem_alloc(languages[i]->shared_bytes);
	return runtimes;
}

static void detach(struct attached_runtime *attached)
{
	if (attached->language->detach)
		attached->language->detach(&attached->process);
	free(attached->process.state);
	free(attached);
}

static void release_process(void *value)
{
	struct process_runtimes *process = value;

	vec_for_each(attached, &process->attached)
		detach(*attached);
	vec_free(&process->attached);
	free(process);
}

static void release_binary(void *value)
{
	const struct known_binary *known = value;

	if (known->description && languages[known->language]->forget)
		languages[known->language]->forget(known->description);
	free(known->description);
}

void runtimes_destroy(struct runtimes *runtimes)
{
	if (!runtimes)
		return;
	map_free(&runtimes->processes, release_process);
	for (size_t i = 0; languages[i]; i++) {
		if (languages[i]->release)
			languages[i]->release(runtimes->shared[i]);
		free(runtimes->shared[i]);
	}
	dict_free(&runtimes->binaries, release_binary);
	dict_free(&runtimes->told, NULL);
	free(runtimes);
}

/* Takes over the text. */
static void warn_once(struct runtimes *runtimes, char *text)
{
	if (!dict_find(&runtimes->told, text, strlen(text)))
		strings_add(runtimes->warnings, "%s", dict_intern(&runtimes->told, text));
	free(text);
}

void runtime_warn(struct runtime_process *process, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	warn_once(process->runtimes, mem_vprintf(format, args));
	va_end(args);
}

struct bpf_object *runtime_programs(const struct runtime_process *process)
{
	return process->runtimes->programs;
}

bool runtime_read(struct runtime_process *process, uint64_t address, void *data, size_t size_bytes)
{
	struct iovec local = {.iov_base = data, .iov_len = size_bytes};
	struct iovec remote = {.iov_base = (void *)address, .iov_len = size_bytes};

	if (size_bytes > RUNTIME_MAX_READ_BYTES)
		return false;
	process->reads++;
	ssize_t got = process_vm_readv(process->pid, &local, 1, &remote, 1, 0);

	if (got < 0 && errno == ESRCH)
		got = process_vm_readv(proc_live_thread(process->pid), &local, 1, &remote, 1, 0);
	if (got < 0 && errno == EPERM)
		runtime_warn(
			process,
			"code in %s has only native frames, and no tasks: reading a process's memory takes "
			"CAP_SYS_PTRACE, so run hookline with sudo",
			basename(process->binary->path));
	return got == (ssize_t)size_bytes;
}

static void examine(struct runtimes *runtimes, struct binary *binary, struct known_binary *known)
{
	struct error err;

	while (languages[known->language] && !languages[known->language]->recognises(binary))
		known->language++;
	const struct language *language = languages[known->language];

	if (!language)
		return;
	known->description = mem_alloc(language->description_bytes);
	if (language->describe(binary, known->description, &err) == 0) {
		if (language->prepare)
			language->prepare(runtimes->programs, runtimes->shared[known->language],
					  binary, known->description);
		return;
	}
	warn_once(runtimes, mem_printf("%s code in %s has only native frames: %s", language->name,
				       basename(binary->path), err.message));
	free(known->description);
	known->description = NULL;
}

static const struct known_binary *know(struct runtimes *runtimes, struct binary *binary)
{
	const struct stat *status = &binary->file->status;
	uint64_t key[] = {status->st_dev, status->st_ino, status->st_mtim.tv_sec,
			  status->st_mtim.tv_nsec};
	size_t count = runtimes->binaries.entries.count;
	struct dict_entry *entry =
		dict_ensure(&runtimes->binaries, key, sizeof(key), sizeof(struct known_binary));

	if (entry->index == count && binary_is_intact(binary))
		examine(runtimes, binary, entry->value);
	return entry->value;
}

/* The program that a script's first line names, also by way of env; otherwise the path itself. */
static const char *program_of(const char *path, char *line, size_t line_bytes)
{
	char *rest = NULL;

	if (!file_read_line(path, line, line_bytes) || !starts_with(line, "#!"))
		return path;
	const char *word = strtok_r(line + 2, " \t", &rest);

	while (word && (word[0] == '-' || strcmp(basename(word), "env") == 0))
		word = strtok_r(NULL, " \t", &rest);
	return word ? word : path;
}

void runtimes_expect(struct runtimes *runtimes, const char *path)
{
	char line[256];
	struct error ignored;
	struct binary *binary = binary_find(program_of(path, line, sizeof(line)), 0, &ignored);

	if (!binary)
		return;
	know(runtimes, binary);
	binary_close(binary);
}

static bool is_mapped(struct runtimes *runtimes, const struct attached_runtime *attached)
{
	uint64_t bias;

	return symbolizer_binary(runtimes->symbolizer, attached->process.pid,
				 attached->code_address, &bias) == attached->process.binary &&
	       bias == attached->process.bias;
}

/* A process's runtimes, without any whose library has been unloaded. NULL if it has had none. */
static struct process_runtimes *runtimes_of(struct runtimes *runtimes, pid_t pid)
{
	struct process_runtimes *process = map_get(&runtimes->processes, pid);
	size_t kept = 0;

	if (!process)
		return NULL;
	vec_for_each(attached, &process->attached) {
		if (is_mapped(runtimes, *attached))
			process->attached.items[kept++] = *attached;
		else
			detach(*attached);
	}
	process->attached.count = kept;
	return process;
}

static void attach(struct runtimes *runtimes, struct attached_runtime model)
{
	struct process_runtimes *process =
		runtimes_of(runtimes, model.process.pid)
			?: map_ensure(&runtimes->processes, model.process.pid, sizeof(*process));

	vec_for_each(other, &process->attached)
		if ((*other)->known == model.known && (*other)->process.bias == model.process.bias)
			return;
	struct attached_runtime *attached = mem_copy(&model, sizeof(model));

	attached->process.state = mem_alloc(model.language->state_bytes);
	vec_push(&process->attached, attached);
	if (model.language->attach)
		model.language->attach(&attached->process);
}

void runtimes_map(struct runtimes *runtimes, pid_t pid, const struct mapping *mapping)
{
	/* A mapping can begin and end with bytes that belong to no segment. */
	uint64_t address = mapping->start + (mapping->end - mapping->start) / 2;
	uint64_t bias = 0;
	struct binary *binary =
		runtimes && mapping_has_file(mapping)
			? symbolizer_binary(runtimes->symbolizer, pid, address, &bias)
			: NULL;
	const struct known_binary *known = binary ? know(runtimes, binary) : NULL;

	if (!known || !known->description)
		return;
	attach(runtimes,
	       (struct attached_runtime){.process = {.pid = pid,
						     .binary = binary,
						     .bias = bias,
						     .description = known->description,
						     .symbolizer = runtimes->symbolizer,
						     .shared = runtimes->shared[known->language],
						     .runtimes = runtimes},
					 .language = languages[known->language],
					 .known = known,
					 .code_address = address});
}

struct meeting {
	struct runtimes *runtimes;
	pid_t pid;
	uint64_t program_inode;
};

/* Opening every library of every process would hold up the start. */
static void meet_mapping(void *context, const struct mapping *mapping)
{
	const struct meeting *meeting = context;
	bool is_early = mapping->inode && mapping->inode == meeting->program_inode;

	for (size_t i = 0; languages[i]; i++) {
		const char *library = languages[i]->early_library;

		is_early |= library && starts_with(basename(mapping->path), library);
	}
	if (!is_early)
		return;
	symbolizer_map(meeting->runtimes->symbolizer, meeting->pid, mapping);
	runtimes_map(meeting->runtimes, meeting->pid, mapping);
}

void runtimes_meet(struct runtimes *runtimes, pid_t pid)
{
	char *path = mem_printf("/proc/%d/exe", proc_live_thread(pid));
	struct stat status;
	struct error ignored;

	if (stat(path, &status) == 0)
		mappings_read(pid, meet_mapping,
			      &(struct meeting){.runtimes = runtimes,
						.pid = pid,
						.program_inode = status.st_ino},
			      &ignored);
	free(path);
}

void runtimes_find(struct runtimes *runtimes, const struct session *session)
{
	struct ids pids = {0};

	if (session->command.path)
		runtimes_expect(runtimes, session->command.path);
	session_list_processes(session, &pids);
	vec_for_each(pid, &pids)
		if ((pid_t)*pid != session->command.pid)
			runtimes_meet(runtimes, (pid_t)*pid);
	vec_free(&pids);
}

void runtimes_fork(struct runtimes *runtimes, pid_t parent, pid_t child)
{
	if (!runtimes || parent == child)
		return;
	runtimes_forget(runtimes, child);
	const struct process_runtimes *original = runtimes_of(runtimes, parent);

	for (size_t i = 0; original && i < original->attached.count; i++) {
		struct attached_runtime copy = *original->attached.items[i];

		copy.process.pid = child;
		attach(runtimes, copy);
	}
}

void runtimes_forget(struct runtimes *runtimes, pid_t pid)
{
	struct process_runtimes *process = runtimes ? map_remove(&runtimes->processes, pid) : NULL;

	if (process)
		release_process(process);
}

static enum unwind_verdict step(void *process, const struct user_context *context,
				const struct unwind_frame *frame, struct unwind_frame *caller)
{
	enum unwind_verdict verdict = UNWIND_NOT_MINE;

	vec_for_each(each, &((struct process_runtimes *)process)->attached)
		if (verdict == UNWIND_NOT_MINE && (*each)->language->step)
			verdict =
				(*each)->language->step(&(*each)->process, context, frame, caller);
	return verdict;
}

static void pack_frame(struct runtimes *runtimes, const struct runtime_stack *stack, size_t index,
		       struct bytes *packed)
{
	pid_t pid = (pid_t)stack->raw->pid;
	const struct process_runtimes *process = map_get(&runtimes->processes, pid);

	vec_for_each(each, &process->attached)
		if ((*each)->language->pack_frame &&
		    (*each)->language->pack_frame(&(*each)->process, stack, index, packed))
			return;
	symbolizer_pack(runtimes->symbolizer, pid, stack->chain->addresses[index], packed);
}

void runtime_pack_native(struct runtime_process *process, const struct runtime_stack *stack,
			 size_t index, struct bytes *packed)
{
	pack_frame(process->runtimes, stack, index, packed);
}

static void pack_chain(struct runtimes *runtimes, const struct process_runtimes *process,
		       const struct runtime_stack *stack, struct bytes *packed)
{
	vec_for_each(each, &process->attached)
		if ((*each)->language->see_stack)
			(*each)->language->see_stack(&(*each)->process, stack);
	vec_for_each(each, &process->attached)
		if ((*each)->language->pack_stack &&
		    (*each)->language->pack_stack(&(*each)->process, stack, packed))
			return;
	for (size_t i = 0; i < stack->chain->depth; i++)
		pack_frame(runtimes, stack, i, packed);
}

void runtimes_pack(struct runtimes *runtimes, const struct raw_stack *raw,
		   const struct user_context *context, struct bytes *packed)
{
	struct process_runtimes *process = runtimes_of(runtimes, (pid_t)raw->pid);
	struct call_chain chain;

	if (!process) {
		unwind_and_pack(runtimes->symbolizer, (pid_t)raw->pid, context, packed);
		return;
	}
	unwind_guided(runtimes->symbolizer, (pid_t)raw->pid, context,
		      &(struct unwind_guide){.step = step, .context = process}, &chain);
	pack_chain(runtimes, process,
		   &(struct runtime_stack){.raw = raw, .context = context, .chain = &chain},
		   packed);
	call_chain_pack_end(&chain, packed);
}

struct runtime_pids runtimes_with_tasks(const struct runtimes *runtimes)
{
	struct runtime_pids pids = {0};

	map_for_each(entry, &runtimes->processes) {
		bool has_tasks = false;

		vec_for_each(each, &((struct process_runtimes *)entry->value)->attached)
			has_tasks |= (*each)->language->sample_tasks != NULL;
		if (has_tasks)
			vec_push(&pids, (pid_t)entry->key);
	}
	return pids;
}

void runtimes_sample_tasks(struct runtimes *runtimes, pid_t pid, struct task_census *census)
{
	const struct process_runtimes *process = runtimes_of(runtimes, pid);

	vec_for_each(each, &process->attached) {
		size_t reads_before = (*each)->process.reads;

		if ((*each)->language->sample_tasks)
			(*each)->language->sample_tasks(&(*each)->process, census);
		census->reads += (*each)->process.reads - reads_before;
	}
}

void runtimes_read_pauses(struct runtimes *runtimes, pid_t pid, uint64_t since_ns,
			  struct runtime_pauses *pauses)
{
	const struct process_runtimes *process = runtimes_of(runtimes, pid);

	vec_for_each(each, &process->attached)
		if ((*each)->language->read_pauses)
			(*each)->language->read_pauses(&(*each)->process, since_ns, pauses);
}
