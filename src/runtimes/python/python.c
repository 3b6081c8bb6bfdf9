/* CPython: tells the kernel side which processes to walk, and takes in what it has copied. */
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <string.h>

#include "base/file.h"
#include "base/proc.h"
#include "base/units.h"
#include "runtimes/python/asyncio.h"
#include "runtimes/python/layout.h"
#include "runtimes/python/splice.h"

#define CODE_RING_BYTES MIB
/* A program can compile new code without end. Past this much, all is copied afresh. */
#define MAX_HELD_BYTES (64 * MIB)

enum { START_STACK_FIELD = 28, MAX_FILE_KEYS = PYTHON_MAX_PROCESSES / 4 };

struct python_shared {
	struct ring_buffer *ring;
	struct python_codes codes;
	struct map users; /* a count of processes, by start_stack */
	size_t file_keys;
};

struct python_state {
	uint64_t start_stack; /* 0 if the process is not registered */
	struct asyncio_state asyncio;
};

static int map_fd(const struct bpf_object *programs, const char *name)
{
	return bpf_object__find_map_fd_by_name(programs, name);
}

static void size_maps(struct bpf_object *programs)
{
	bpf_map__set_max_entries(bpf_object__find_map_by_name(programs, "python_processes"),
				 PYTHON_MAX_PROCESSES);
	bpf_map__set_max_entries(bpf_object__find_map_by_name(programs, "python_codes"),
				 CODE_RING_BYTES);
	bpf_map__set_max_entries(bpf_object__find_map_by_name(programs, "python_sent"),
				 PYTHON_SENT_SLOTS);
}

/* Returns 0 if the process has gone. */
static uint64_t read_start_stack(pid_t pid)
{
	char *path = mem_printf("/proc/%d/stat", proc_live_thread(pid));
	struct bytes text = {0};
	struct error ignored;
	const char *at = file_read(path, 4 * KIB, &text, &ignored) == 0
				 ? strrchr((const char *)text.items, ')')
				 : NULL;

	for (int field = 2; at && field < START_STACK_FIELD; field++)
		at = strchr(at + 1, ' ');
	uint64_t address = at ? strtoull(at, NULL, 10) : 0;

	vec_free(&text);
	free(path);
	return address;
}

/* As the kernel works out a process's start_code. */
static uint64_t start_of_code(const struct elf_file *file)
{
	uint64_t start = UINT64_MAX;

	vec_for_each(segment, &file->segments)
		if (segment->p_flags & PF_X)
			start = min_u64(start, segment->p_vaddr);
	return start;
}

static void prepare(struct bpf_object *programs, void *shared_state, struct binary *binary,
		    const void *description)
{
	struct python_shared *shared = shared_state;
	const struct python_binary *python = description;
	struct python_key key = {.start_stack_or_inode = binary->file->status.st_ino,
				 .file_bytes = binary->file->status.st_size};
	struct python_process value = {.runtime = python->runtime - start_of_code(binary->file),
				       .layout = python->layout};

	bpf_map_update_elem(map_fd(programs, "python_is_known"), &(uint32_t){0}, &(uint64_t){true},
			    BPF_ANY);
	if (shared->file_keys++ < MAX_FILE_KEYS)
		bpf_map_update_elem(map_fd(programs, "python_processes"), &key, &value, BPF_ANY);
}

static void attach(struct runtime_process *process)
{
	struct python_shared *shared = process->shared;
	const struct python_binary *python = process->description;
	struct python_key key = {.start_stack_or_inode = read_start_stack(process->pid)};
	struct python_process value = {.runtime = python->runtime + process->bias,
				       .layout = python->layout};

	if (!key.start_stack_or_inode)
		return;
	if (bpf_map_update_elem(map_fd(runtime_programs(process), "python_processes"), &key, &value,
				BPF_ANY) != 0) {
		runtime_warn(process,
			     "some Python processes may have only native frames: more than %d "
			     "were started apart and ran at once",
			     PYTHON_MAX_PROCESSES - MAX_FILE_KEYS);
		return;
	}
	((struct python_state *)process->state)->start_stack = key.start_stack_or_inode;
	++*(size_t *)map_ensure(&shared->users, key.start_stack_or_inode, sizeof(size_t));
}

static void detach(struct runtime_process *process)
{
	struct python_shared *shared = process->shared;
	const struct python_state *state = process->state;
	struct python_key key = {.start_stack_or_inode = state->start_stack};
	size_t *users = map_get(&shared->users, state->start_stack);

	if (!users || --*users)
		return;
	free(map_remove(&shared->users, state->start_stack));
	bpf_map_delete_elem(map_fd(runtime_programs(process), "python_processes"), &key);
}

static int take_code(void *codes, void *record, size_t size_bytes)
{
	python_codes_add(codes, record, size_bytes);
	return 0;
}

static void forget_codes(struct runtime_process *process, struct python_shared *shared)
{
	int fd = map_fd(runtime_programs(process), "python_sent");

	python_codes_free(&shared->codes);
	for (uint32_t slot = 0; slot < PYTHON_SENT_SLOTS; slot++)
		bpf_map_update_elem(fd, &slot, &(uint64_t){0}, BPF_ANY);
}

/* Code is sent before the first stack that has it, so it is in its ring by now. */
static bool pack_stack(struct runtime_process *process, const struct runtime_stack *stack,
		       struct bytes *packed)
{
	struct python_shared *shared = process->shared;

	if (!shared->ring)
		shared->ring = ring_buffer__new(map_fd(runtime_programs(process), "python_codes"),
						take_code, &shared->codes, NULL);
	if (shared->codes.held_bytes > MAX_HELD_BYTES)
		forget_codes(process, shared);
	if (shared->ring)
		ring_buffer__consume(shared->ring);
	return python_splice(process, &shared->codes, stack, packed);
}

static void sample_tasks(struct runtime_process *process, struct task_census *census)
{
	asyncio_sample(process, &((struct python_state *)process->state)->asyncio, census);
}

static void release(void *state)
{
	struct python_shared *shared = state;

	ring_buffer__free(shared->ring);
	python_codes_free(&shared->codes);
	map_free(&shared->users, free);
}

const struct language python_language = {
	.name = "Python",
	.early_library = "libpython",
	.description_bytes = sizeof(struct python_binary),
	.shared_bytes = sizeof(struct python_shared),
	.state_bytes = sizeof(struct python_state),
	.size_maps = size_maps,
	.recognises = python_recognises,
	.describe = python_describe,
	.prepare = prepare,
	.attach = attach,
	.detach = detach,
	.release = release,
	.pack_stack = pack_stack,
	.sample_tasks = sample_tasks,
};
