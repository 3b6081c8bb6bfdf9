/* The readers of goroutines and of asyncio's and Tokio's tasks, on any memory and types: see
 * image.h. */
#include "base/units.h"
#include "fuzz.h"
#include "image.h"
#include "runtimes/go/collections.h"
#include "runtimes/go/goroutines.h"
#include "runtimes/tokio/tasks.h"

enum { MOST_TASKS = 128 };

static void read_goroutines(struct runtime_process *process, const struct go_layout *layout)
{
	struct goroutine_stack stack;
	uint64_t array = 0;
	size_t count = min_u64(go_read_allgs(process, layout, &array), MOST_TASKS);

	for (size_t i = 0; i < count; i++)
		if (go_read_parked(process, layout, array + 8 * i, &stack) &&
		    stack.depth > GO_MAX_DEPTH)
			abort();
}

static void read_go_pauses(struct runtime_process *process, uint64_t address)
{
	struct runtime_pauses pauses = {0};

	if (address)
		go_read_pauses(process, &(struct go_collections){.statistics = address}, 0,
			       &pauses);
	vec_free(&pauses);
}

/* Only the second state can go on from 3.14, where the first needs the module's file. */
static void read_asyncio(struct runtime_process *process, const struct image_asyncio *found)
{
	struct asyncio_state states[] = {{0},
					 {.is_found = true,
					  .weak_references = found->weak_references,
					  .thread_tasks = found->thread_tasks,
					  .task_node = found->task_node,
					  .task_coroutine = found->task_coroutine}};

	process->description = (void *)&found->python;
	for (size_t i = 0; i < ARRAY_COUNT(states); i++) {
		struct task_census census = {.most_tasks = i ? 8 : MOST_TASKS};

		asyncio_sample(process, &states[i], &census);
		dict_free(&census.found, NULL);
	}
}

struct made_types {
	struct rust_types types;
	struct rust_type *all;
	size_t count;
};

static const char *take_name(struct made_types *made, const char **names, const char *end)
{
	size_t length = strnlen(*names, (size_t)(end - *names));
	const char *name = dict_ensure(&made->types.names, *names, length, 0)->key;

	*names += length + (*names + length < end);
	return name;
}

static void make_type(struct made_types *made, struct rust_type *type,
		      const struct image_record *record)
{
	const char *end = (const char *)(record + 1) + record->size_bytes;
	struct image_type head = {0};
	struct image_member member;
	size_t head_bytes = min_u64(sizeof(head), record->size_bytes);

	memcpy(&head, record + 1, head_bytes);
	const char *members = (const char *)(record + 1) + head_bytes;
	size_t count = min_u64(head.member_count, (size_t)(end - members) / sizeof(member));
	const char *names = members + count * sizeof(member);

	*type = (struct rust_type){.name = take_name(made, &names, end),
				   .kind = head.kind % (RUST_POLLED + 1),
				   .size_bytes = head.size_bytes,
				   .tag_offset = head.tag_offset,
				   .tag_bytes = head.tag_bytes};
	if (type->kind == RUST_POINTER || type->kind == RUST_OWNER)
		type->target = &made->all[head.target % made->count];
	for (size_t i = 0; i < count; i++) {
		memcpy(&member, members + i * sizeof(member), sizeof(member));
		vec_push(&type->members,
			 (struct rust_member){.name = take_name(made, &names, end),
					      .type = &made->all[member.type % made->count],
					      .offset = member.offset,
					      .tag = member.tag,
					      .has_tag = member.has_tag,
					      .file = ""});
	}
}

static void make_types(struct made_types *made, const struct image *image)
{
	size_t index = 0;

	vec_for_each(record, &image->records)
		made->count += (*record)->kind == IMAGE_RUST_TYPE;
	made->all = mem_array(made->count + 1, sizeof(*made->all));
	vec_for_each(each, &image->records) {
		const struct image_record *record = *each;
		bool is_cell = record->kind == IMAGE_RUST_CELL;

		if (record->kind == IMAGE_RUST_TYPE)
			make_type(made, &made->all[index++], record);
		else if ((is_cell || record->kind == IMAGE_RUST_POLLED) && record->size_bytes &&
			 made->count)
			map_put(is_cell ? &made->types.cells : &made->types.polled, record->address,
				&made->all[*(const uint64_t *)(record + 1) % made->count]);
	}
}

/* Returns how many stacks the tasks have. */
static size_t read_tokio(struct image *image, uint64_t address, const struct image_tokio *tokio)
{
	struct made_types made = {0};
	struct tokio_sample sample = {.reader = {.process = &image->process, .types = &made.types}};
	struct task_census census = {.most_tasks = MOST_TASKS};

	make_types(&made, image);
	image->process.bias = tokio->bias;
	struct rust_value context = {
		.type = made.count ? &made.all[tokio->context_type % made.count] : NULL,
		.address = address};

	if (made.count && tokio_is_context(context.type)) {
		tokio_list_tasks(&sample, tokio_find_tasks(&sample, context));
		tokio_count_tasks(&sample, &census, &(struct busy_tasks){0});
	}
	size_t stacks = census.found.entries.count;

	dict_free(&census.found, NULL);
	for (size_t i = 0; i < made.count; i++)
		vec_free(&made.all[i].members);
	free(made.all);
	rust_types_close(&made.types);
	return stacks;
}

/* An image that has not been changed must give what its process did. */
static void check_count(const struct image *image, const struct image_record *record, size_t stacks)
{
	const uint64_t *hash = image_layout(record, sizeof(*hash));

	if (hash && record->address != stacks && fuzz_is_exhaustive &&
	    *hash == hash_bytes(image->copy, (size_t)((const char *)record - (char *)image->copy)))
		abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes)
{
	struct image image;
	const void *layout;
	size_t stacks = 0;

	image_open(&image, data, size_bytes);
	vec_for_each(each, &image.records) {
		const struct image_record *record = *each;

		image.process.bias = record->address;
		if (record->kind == IMAGE_GO &&
		    (layout = image_layout(record, sizeof(struct go_layout))))
			read_goroutines(&image.process, layout);
		else if (record->kind == IMAGE_GO_PAUSES)
			read_go_pauses(&image.process, record->address);
		else if (record->kind == IMAGE_ASYNCIO &&
			 (layout = image_layout(record, sizeof(struct image_asyncio))))
			read_asyncio(&image.process, layout);
		else if (record->kind == IMAGE_TOKIO &&
			 (layout = image_layout(record, sizeof(struct image_tokio))))
			stacks = read_tokio(&image, record->address, layout);
		else if (record->kind == IMAGE_STACK_COUNT)
			check_count(&image, record, stacks);
	}
	image_close(&image);
	go_find_statistics(data, size_bytes, size_bytes % 2 * 1648);
	go_find_slice(data, min_u64(size_bytes, 256), 0x400000);
	go_read_version((struct section_bytes){.start = data, .size_bytes = size_bytes},
			&(struct go_layout){0}, &(struct error){0});
	return 0;
}
