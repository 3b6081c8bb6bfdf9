#include "runtimes/python/asyncio.h"

#include <string.h>

#include "base/units.h"
#include "runtimes/python/awaits.h"

enum { FIRST_LISTING_MINOR = 14 };
enum { SET_HEAD = 24, MAX_SLOTS = 1 << 26, MAX_COPIED_SLOTS = 1 << 13 };
enum { MAX_THREADS = 4096, MAX_LISTED_TASKS = 1 << 15, TYPE_SIZE = 32, MAX_TASK_BYTES = 512 };
/* Words of the section .AsyncioDebug. */
enum { DEBUG_TASK_COROUTINE = 5, DEBUG_TASK_NODE = 6, DEBUG_THREAD_TASKS = 12, DEBUG_WORDS };

struct asyncio_sample {
	struct python_reader reader;
	struct asyncio_state *state;
	uint64_t table; /* of a set that is too large to copy, or 0 */
	VEC(uint64_t) tasks;
};

struct set_slot {
	uint64_t key;
	int64_t hash; /* -1 if the key has been removed */
};

/* The last in the list, since each new one goes first. */
static uint64_t find_main_interpreter(struct python_reader *reader)
{
	const struct python_binary *python = reader->process->description;
	uint64_t runtime = python->runtime + reader->process->bias;
	uint64_t next = python_word(reader, runtime + reader->layout->runtime_interpreters);
	uint64_t interpreter = 0;

	for (size_t count = 0; next && count < MAX_THREADS; count++) {
		interpreter = next;
		next = python_word(reader, interpreter + reader->layout->interpreter_next);
	}
	return interpreter;
}

/* sys.modules. From 3.13, _Py_DebugOffsets says where it is. */
static uint64_t find_modules(struct python_reader *reader, uint64_t interpreter)
{
	const struct python_binary *python = reader->process->description;
	uint32_t minor = reader->layout->minor;
	uint64_t offset = minor <= 10 ? 856 : minor == 11 ? 888 : 944;

	if (minor >= 13)
		offset = python_word(reader, python->runtime + reader->process->bias +
						     (minor == 13 ? 88 : 96));
	return python_word(reader, interpreter + offset);
}

/* The module may be built in or a library. One of its functions leads to the file. */
static bool read_offsets(struct python_reader *reader, uint64_t globals,
			 struct asyncio_state *state)
{
	uint64_t function = python_dict_get(reader, globals, "get_running_loop");
	uint64_t code = python_word(reader, python_word(reader, function + PY_FIRST_FIELD) + 8);
	uint64_t words[DEBUG_WORDS];
	uint64_t bias;
	const struct binary *binary = code ? symbolizer_binary(reader->process->symbolizer,
							       reader->process->pid, code, &bias)
					   : NULL;

	if (!binary || !binary_is_intact(binary))
		return false;
	struct section_bytes section = elf_file_bytes(binary->file, ".AsyncioDebug");

	if (section.size_bytes < sizeof(words))
		return false;
	memcpy(words, section.start, sizeof(words));
	state->task_coroutine = words[DEBUG_TASK_COROUTINE];
	state->task_node = words[DEBUG_TASK_NODE];
	state->thread_tasks = words[DEBUG_THREAD_TASKS];
	return true;
}

static bool find_set(struct python_reader *reader, uint64_t globals, struct asyncio_state *state)
{
	const char *name = reader->layout->minor < 12 ? "_all_tasks" : "_scheduled_tasks";
	uint64_t weak_set = python_dict_get(reader, globals, name);

	state->weak_references = weak_set ? python_first_attribute(reader, weak_set) : 0;
	return strcmp(python_type_name_of(reader, state->weak_references), "set") == 0;
}

/* Searching reads every module's name, so it waits until another has been imported. */
static void find_module(struct python_reader *reader, struct asyncio_state *state)
{
	uint64_t modules = find_modules(reader, find_main_interpreter(reader));
	uint64_t count = python_dict_count(reader, modules);

	if (count == state->module_count)
		return;
	state->module_count = count;
	uint64_t module = python_dict_get(reader, modules, "_asyncio");

	if (module)
		state->is_found =
			(reader->layout->minor < FIRST_LISTING_MINOR ? find_set : read_offsets)(
				reader, python_word(reader, module + PY_FIRST_FIELD), state);
}

static bool is_used(const struct set_slot *slot)
{
	return slot->key && slot->hash != -1;
}

/* Most of a set's slots are empty, so a small one is copied, and only the rest are counted. */
static size_t list_set(struct asyncio_sample *sample, size_t most_tasks)
{
	struct {
		uint64_t used;
		uint64_t mask;
		uint64_t table;
	} set;

	if (!python_read(&sample->reader, sample->state->weak_references + SET_HEAD, &set,
			 sizeof(set)) ||
	    !set.used || !set.table || set.mask >= MAX_SLOTS)
		return 0;
	if (set.used > most_tasks || set.mask >= MAX_COPIED_SLOTS) {
		sample->table = set.table;
		return set.mask + 1;
	}
	struct set_slot *slots = mem_array(set.mask + 1, sizeof(*slots));

	if (python_read(&sample->reader, set.table, slots, (set.mask + 1) * sizeof(*slots)))
		for (size_t i = 0; i <= set.mask; i++)
			if (is_used(&slots[i]))
				vec_push(&sample->tasks, slots[i].key);
	free(slots);
	return sample->tasks.count;
}

/* The list is a ring. A task that ends meanwhile leaves it, and the rest are not reached. */
static void list_thread(struct asyncio_sample *sample, uint64_t head)
{
	uint64_t node = python_word(&sample->reader, head);

	for (; node && node != head && sample->tasks.count < MAX_LISTED_TASKS;
	     node = python_word(&sample->reader, node))
		vec_push(&sample->tasks, node - sample->state->task_node);
}

static size_t list_threads(struct asyncio_sample *sample)
{
	struct python_reader *reader = &sample->reader;
	uint64_t thread = python_word(reader, find_main_interpreter(reader) +
						      reader->layout->interpreter_threads);

	for (size_t count = 0; thread && count < MAX_THREADS; count++) {
		list_thread(sample, thread + sample->state->thread_tasks);
		thread = python_word(reader, thread + reader->layout->thread_next);
	}
	if (thread)
		runtime_warn(
			reader->process,
			"only the asyncio tasks of the newest %d threads of a process are sampled",
			MAX_THREADS);
	if (sample->tasks.count == MAX_LISTED_TASKS)
		runtime_warn(reader->process,
			     "only the oldest %d asyncio tasks of a process are sampled",
			     MAX_LISTED_TASKS);
	return sample->tasks.count;
}

static uint64_t task_at(struct asyncio_sample *sample, size_t index)
{
	struct python_reader *reader = &sample->reader;
	struct set_slot slot = {0};

	if (reader->layout->minor >= FIRST_LISTING_MINOR)
		return sample->tasks.items[index];
	if (!sample->table)
		slot.key = sample->tasks.items[index];
	else if (!python_read(reader, sample->table + index * sizeof(slot), &slot, sizeof(slot)))
		return 0;
	return is_used(&slot) ? python_word(reader, slot.key + PY_FIRST_FIELD) : 0;
}

/* No header has a task's fields, and they have changed within versions. */
static uint64_t find_coroutine_field(struct python_reader *reader, uint64_t task)
{
	uint64_t type = python_word(reader, task + PY_TYPE);

	if (strcmp(python_type_name(reader, type), "_asyncio.Task") != 0)
		return 0;
	/* From the end, since a task's result comes earlier and can be a coroutine too. */
	for (uint64_t end = min_u64(python_word(reader, type + TYPE_SIZE), MAX_TASK_BYTES) & ~7ULL;
	     end > PY_FIRST_FIELD; end -= 8)
		if (!strcmp(python_type_name_of(reader, python_word(reader, task + end - 8)),
			    "coroutine"))
			return end - 8;
	return 0;
}

static struct parked_record examine(void *context, size_t index, struct bytes *packed)
{
	struct asyncio_sample *sample = context;
	struct python_reader *reader = &sample->reader;
	uint64_t *field = &sample->state->task_coroutine;
	uint64_t task = task_at(sample, index);

	if (task && !*field)
		*field = find_coroutine_field(reader, task);
	return task && *field
		       ? python_follow_awaits(reader, python_word(reader, task + *field), packed)
		       : (struct parked_record){0};
}

void asyncio_sample(struct runtime_process *process, struct asyncio_state *state,
		    struct task_census *census)
{
	const struct python_binary *python = process->description;
	struct asyncio_sample sample = {.reader = {.process = process, .layout = &python->layout},
					.state = state};
	struct task_list list = {.examine = examine, .context = &sample};

	if (!state->is_found)
		find_module(&sample.reader, state);
	if (state->is_found)
		list.count = python->layout.minor < FIRST_LISTING_MINOR
				     ? list_set(&sample, census->most_tasks)
				     : list_threads(&sample);
	task_census_take(census, &list, &state->busy);
	python_reader_free(&sample.reader);
	vec_free(&sample.tasks);
}
