/*
 * Tokio: its frames are native, but a parked task is on no thread's stack. A runtime is found
 * through the thread-local CONTEXT of a thread whose stack has been taken.
 */
#include "runtimes/thread_locals.h"
#include "runtimes/tokio/tasks.h"

enum { MAX_THREADS = 1024 };

/* Reading the DWARF can take a while, so it waits until the binary's code is seen to run. */
struct tokio_binary {
	bool is_examined;
	struct rust_types types;
	struct rust_thread_local context; /* without a type, the tasks cannot be read */
	struct tls_layout tls;
};

struct tokio_thread {
	uint64_t pointer;
	uint64_t tasks; /* the address of its runtime's, or 0 if it is yet to be looked up */
};

struct tokio_state {
	bool has_run;
	VEC(struct tokio_thread) threads; /* those found to be in no runtime are dropped */
	struct busy_tasks busy;
};

static bool has_text(const struct binary *binary, const char *section, const char *text)
{
	struct section_bytes bytes = elf_file_bytes(binary->file, section);

	return bytes.size_bytes && memmem(bytes.start, bytes.size_bytes, text, strlen(text));
}

/* By a message that a stripped program keeps too. Only files that may be Rust's are searched. */
static bool recognises(struct binary *binary)
{
	return (has_text(binary, ".dynstr", "__cxa_thread_atexit_impl") ||
		!has_text(binary, ".dynstr", "GLIBC_")) &&
	       has_text(binary, ".rodata", "context of a Tokio 1.x runtime");
}

static int describe(struct binary *binary, void *description, struct error *err)
{
	return 0;
}

static void forget(void *description)
{
	rust_types_close(&((struct tokio_binary *)description)->types);
}

static void detach(struct runtime_process *process)
{
	vec_free(&((struct tokio_state *)process->state)->threads);
}

static bool runs_own_code(struct runtime_process *process, const struct call_chain *chain)
{
	uint64_t bias;

	for (size_t i = 0; i < chain->depth; i++)
		if (symbolizer_binary(process->symbolizer, process->pid, chain->addresses[i],
				      &bias) == process->binary)
			return true;
	return false;
}

static void see_stack(struct runtime_process *process, const struct runtime_stack *stack)
{
	struct tokio_state *state = process->state;

	vec_for_each(thread, &state->threads)
		if (thread->pointer == stack->raw->thread_pointer)
			return;
	if (state->threads.count == MAX_THREADS || !runs_own_code(process, stack->chain))
		return;
	state->has_run = true;
	vec_push(&state->threads, (struct tokio_thread){.pointer = stack->raw->thread_pointer});
}

static int examine(const struct binary *binary, struct tokio_binary *tokio, struct error *err)
{
	if (!binary_is_intact(binary))
		return error_set(err, "the file has been overwritten");
	if (binary->file->header.e_machine != EM_X86_64)
		return error_set(err, "hookline reads Tokio's tasks only on x86-64");
	tokio->tls = tls_layout_of(binary->file);
	if (rust_types_open(&tokio->types, binary->debug ?: binary->file, binary->path))
		tokio->context = rust_find_thread_local(
			&tokio->types, "tokio",
			"tokio::runtime::context::CONTEXT::", tokio_is_context);
	if (!tokio->context.type)
		return error_set(err,
				 "it lacks the debug information of Tokio 1.24 or later; build "
				 "it with debug = true in Cargo's profile, and do not strip it");
	return 0;
}

static struct rust_value tasks_of(struct tokio_sample *sample, const struct tokio_thread *thread)
{
	const struct rust_reader *reader = &sample->reader;
	const struct tokio_binary *tokio = reader->process->description;
	uint64_t block = tls_block(reader->process, &tokio->tls, thread->pointer);

	return tokio_find_tasks(sample,
				(struct rust_value){.type = block ? tokio->context.type : NULL,
						    .address = block + tokio->context.offset});
}

/* The first thread of each runtime shows that it is still there. */
static void list_runtimes(struct tokio_sample *sample, struct tokio_state *state)
{
	struct map listed = {0};
	size_t kept = 0;

	vec_for_each(thread, &state->threads) {
		if (!map_get(&listed, thread->tasks)) {
			struct rust_value owned = tasks_of(sample, thread);

			if (!owned.type)
				continue;
			thread->tasks = owned.address;
			if (!map_get(&listed, owned.address))
				tokio_list_tasks(sample, owned);
			map_put(&listed, owned.address, state);
		}
		state->threads.items[kept++] = *thread;
	}
	state->threads.count = kept;
	map_free(&listed, NULL);
}

static void sample_tasks(struct runtime_process *process, struct task_census *census)
{
	struct tokio_binary *tokio = process->description;
	struct tokio_state *state = process->state;
	struct tokio_sample sample = {.reader = {.process = process, .types = &tokio->types}};
	struct error err;

	if (!state->has_run)
		return;
	if (tokio->context.type) {
		list_runtimes(&sample, state);
		tokio_count_tasks(&sample, census, &state->busy);
		if (!sample.has_unknown_layout)
			return;
		runtime_warn(
			process,
			"what the Tokio tasks of %s wait for cannot be seen: hookline does not know this version of Tokio",
			basename(process->binary->path));
		tokio->context.type = NULL;
	}
	/* The sample that reads the DWARF counts no tasks, since its time is long past by then. */
	task_census_add_unseen(census);
	if (!tokio->is_examined && examine(process->binary, tokio, &err) < 0)
		runtime_warn(process, "what the Tokio tasks of %s wait for cannot be seen: %s",
			     basename(process->binary->path), err.message);
	tokio->is_examined = true;
}

const struct language tokio_language = {
	.name = "Tokio",
	.description_bytes = sizeof(struct tokio_binary),
	.state_bytes = sizeof(struct tokio_state),
	.recognises = recognises,
	.describe = describe,
	.forget = forget,
	.detach = detach,
	.see_stack = see_stack,
	.sample_tasks = sample_tasks,
};
