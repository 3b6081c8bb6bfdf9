/*
 * Linked into hookline with --wrap, this writes what the readers of one runtime read, and what they
 * were asked, to the file that IMAGE names. See image.h.
 */
#include <stdio.h>
#include <sys/uio.h>
#include <unistd.h>

#include "image.h"
#include "runtimes/go/collections.h"
#include "runtimes/go/goroutines.h"
#include "runtimes/tokio/tasks.h"
#include "runtimes/v8/code.h"

#define WRAP(result, name, ...)                                                                    \
	result __real_##name(__VA_ARGS__);                                                         \
	result __wrap_##name(__VA_ARGS__);                                                         \
	result __wrap_##name(__VA_ARGS__)

static struct bytes image;
static struct dict written;
static bool is_done;

__attribute__((destructor)) static void save(void)
{
	FILE *file = image.count ? fopen(getenv("IMAGE") ?: "image", "we") : NULL;

	if (file && (fwrite(image.items, image.count, 1, file) != 1 || fclose(file)))
		abort();
}

/* Only the first of those with one address and size is kept. */
static void add(enum image_kind kind, uint64_t address, const void *data, size_t size_bytes)
{
	struct image_record record = {.address = address, .size_bytes = size_bytes, .kind = kind};

	if (is_done || dict_find(&written, &record, sizeof(record)))
		return;
	dict_ensure(&written, &record, sizeof(record), 0);
	record.hash = image_hash(data, size_bytes);
	bytes_add(&image, &record, sizeof(record));
	bytes_add(&image, data, size_bytes);
	bytes_add(&image, &(uint64_t){0}, -size_bytes % 8);
}

WRAP(ssize_t, process_vm_readv, pid_t pid, const struct iovec *local, unsigned long local_count,
     const struct iovec *remote, unsigned long remote_count, unsigned long flags)
{
	ssize_t got = __real_process_vm_readv(pid, local, local_count, remote, remote_count, flags);
	size_t kept = got > 0 ? (size_t)got : 0;

	while (kept > 1 && !((const uint8_t *)local->iov_base)[kept - 1])
		kept--;
	/* hookline reads its own vDSO. Longer reads are searches, which leave little room for the
	 * rest. */
	if (kept && pid != getpid() && kept <= 16 << 10)
		add(IMAGE_MEMORY, (uintptr_t)remote->iov_base, local->iov_base, kept);
	return got;
}

WRAP(const struct v8_code *, v8_code_at, struct v8_heap *heap, uint64_t address)
{
	add(IMAGE_V8, 0, heap->layout, sizeof(*heap->layout));
	add(IMAGE_V8_CODE, address, "", 0);
	return __real_v8_code_at(heap, address);
}

WRAP(const struct v8_bytecode *, v8_bytecode_at, struct v8_heap *heap, uint64_t address,
     const uint64_t *guesses, size_t count)
{
	add(IMAGE_V8, 0, heap->layout, sizeof(*heap->layout));
	add(IMAGE_V8_BYTECODE, address, guesses, count * sizeof(*guesses));
	return __real_v8_bytecode_at(heap, address, guesses, count);
}

WRAP(size_t, go_read_allgs, struct runtime_process *process, const struct go_layout *layout,
     uint64_t *array)
{
	add(IMAGE_GO, process->bias, layout, sizeof(*layout));
	return __real_go_read_allgs(process, layout, array);
}

WRAP(void, go_read_pauses, struct runtime_process *process, struct go_collections *collections,
     uint64_t since_ns, struct runtime_pauses *pauses)
{
	__real_go_read_pauses(process, collections, since_ns, pauses);
	if (collections->statistics)
		add(IMAGE_GO_PAUSES, collections->statistics, "", 0);
}

WRAP(void, asyncio_sample, struct runtime_process *process, struct asyncio_state *state,
     struct task_census *census)
{
	__real_asyncio_sample(process, state, census);
	struct image_asyncio found = {.python = *(struct python_binary *)process->description,
				      .weak_references = state->weak_references,
				      .thread_tasks = state->thread_tasks,
				      .task_node = state->task_node,
				      .task_coroutine = state->task_coroutine};

	if (state->is_found)
		add(IMAGE_ASYNCIO, process->bias, &found, sizeof(found));
}

static struct dict type_ids;
static struct rust_value context;

/* The types that were never read are all the first, which is empty. */
static uint16_t id_of(const struct rust_type *type)
{
	static const struct rust_type empty = {.name = ""};

	type = type && !type->unread ? type : &empty;
	return dict_ensure(&type_ids, &type, sizeof(void *), 0)->index;
}

static void add_type(const struct dict_entry *entry)
{
	const struct rust_type *type = *(const struct rust_type *const *)entry->key;
	struct image_type head = {.size_bytes = type->size_bytes,
				  .tag_offset = type->tag_offset,
				  .target = id_of(type->target),
				  .member_count = type->members.count,
				  .kind = type->kind,
				  .tag_bytes = type->tag_bytes};
	struct bytes bytes = {0};

	bytes_add(&bytes, &head, sizeof(head));
	vec_for_each(member, &type->members)
		bytes_add(&bytes,
			  &(struct image_member){.tag = member->tag,
						 .offset = member->offset,
						 .type = id_of(member->type),
						 .has_tag = member->has_tag},
			  sizeof(struct image_member));
	bytes_add(&bytes, type->name, strlen(type->name) + 1);
	vec_for_each(member, &type->members)
		bytes_add(&bytes, member->name, strlen(member->name) + 1);
	add(IMAGE_RUST_TYPE, entry->index, bytes.items, bytes.count);
	vec_free(&bytes);
}

static void add_functions(enum image_kind kind, const struct map *types)
{
	map_for_each(entry, types)
		if (((const struct rust_type *)entry->value)->name)
			add(kind, entry->key, &(uint64_t){id_of(entry->value)}, sizeof(uint64_t));
}

WRAP(struct rust_value, tokio_find_tasks, struct rust_reader *reader, struct rust_value value)
{
	struct rust_value owned = __real_tokio_find_tasks(reader, value);

	context = owned.type ? value : context;
	return owned;
}

WRAP(void, tokio_count_tasks, struct tokio_sample *sample, struct task_census *census,
     struct busy_tasks *busy)
{
	__real_tokio_count_tasks(sample, census, busy);
	if (!census->found.entries.count)
		return;
	id_of(NULL);
	struct image_tokio tokio = {.bias = sample->reader.process->bias,
				    .context_type = id_of(context.type)};

	add_functions(IMAGE_RUST_CELL, &sample->reader.types->cells);
	add_functions(IMAGE_RUST_POLLED, &sample->reader.types->polled);
	for (size_t i = 0; i < type_ids.entries.count; i++)
		add_type(type_ids.entries.items[i]);
	add(IMAGE_TOKIO, context.address, &tokio, sizeof(tokio));
	add(IMAGE_STACK_COUNT, census->found.entries.count,
	    &(uint64_t){hash_bytes(image.items, image.count)}, sizeof(uint64_t));
	is_done = true;
}
