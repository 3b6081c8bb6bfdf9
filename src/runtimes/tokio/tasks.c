#include "runtimes/tokio/tasks.h"

#include "base/units.h"
#include "runtimes/tokio/futures.h"

enum { MAX_SHARDS = 1 << 12, MAX_LISTED_TASKS = 1 << 15 };
/* A Cell begins with its Header, and that with the state. These bits are from task/state.rs. */
enum { IS_RUNNING = 1, IS_COMPLETE = 2, IS_NOTIFIED = 4 };

bool tokio_is_context(struct rust_type *type)
{
	return rust_find(NULL, (struct rust_value){.type = rust_type_load(type)}, "handle").type;
}

struct rust_value tokio_find_tasks(struct tokio_sample *sample, struct rust_value context)
{
	struct rust_reader *reader = &sample->reader;
	struct rust_value handle =
		rust_field(rust_follow(reader, rust_find(reader, context, "handle")), "data");
	struct rust_value owned = rust_find(reader, rust_field(handle, "shared"), "owned");

	sample->has_unknown_layout |= handle.type && !owned.type;
	return owned;
}

/* Every task has a type of its own, which the poll function in its table tells. */
struct task_kind {
	struct rust_type *cell; /* NULL if the table is none */
	uint64_t link_offset;	/* of the pointer to the next newer task */
};

static struct task_kind kind_of(struct rust_reader *reader, struct rust_value vtable)
{
	uint64_t poll = rust_word(reader, rust_field(vtable, "poll").address);
	struct rust_value cell = {
		.type = rust_cell_of(reader->types, poll - reader->process->bias)};
	struct rust_value link = rust_find(NULL, rust_find(NULL, cell, "owned"), "prev");

	return (struct task_kind){.cell = link.type ? cell.type : NULL,
				  .link_offset = link.address};
}

/* Oldest first, so that tasks keep their places. One that ends just then cuts the list short. */
static void list_shard(struct tokio_sample *sample, struct rust_value shard, struct map *kinds)
{
	struct rust_reader *reader = &sample->reader;
	struct rust_value header = rust_follow(reader, rust_find(reader, shard, "tail"));

	while (header.address && sample->tasks.count < MAX_LISTED_TASKS) {
		struct rust_value vtable = rust_follow(reader, rust_field(header, "vtable"));
		struct task_kind *kind = map_ensure(kinds, vtable.address, sizeof(*kind));

		if (!kind->cell)
			*kind = kind_of(reader, vtable);
		if (!kind->cell)
			return;
		vec_push(&sample->tasks,
			 (struct tokio_task){.address = header.address, .cell = kind->cell});
		header.address = rust_word(reader, header.address + kind->link_offset);
	}
}

/* Older versions have one list, and newer ones a slice of them. */
void tokio_list_tasks(struct tokio_sample *sample, struct rust_value owned)
{
	struct rust_reader *reader = &sample->reader;
	struct rust_value slice = rust_field(rust_field(owned, "list"), "lists");
	struct rust_value shard =
		slice.type ? rust_follow(reader, rust_field(slice, "data_ptr")) : owned;
	uint64_t count = slice.type ? rust_word(reader, rust_field(slice, "length").address) : 1;
	struct map kinds = {0};

	sample->has_unknown_layout |= shard.type && !rust_find(NULL, shard, "tail").type;
	for (size_t i = 0; shard.type && i < min_u64(count, MAX_SHARDS); i++) {
		list_shard(sample, shard, &kinds);
		shard.address += shard.type->size_bytes;
	}
	map_free(&kinds, free);
	if (sample->tasks.count == MAX_LISTED_TASKS)
		runtime_warn(reader->process, "only %d Tokio tasks of a process are sampled",
			     MAX_LISTED_TASKS);
}

/* A task that has been freed has no references, which the upper bits count. */
static bool is_parked(struct rust_reader *reader, const struct tokio_task *task)
{
	rust_reader_forget(reader);
	uint64_t state = rust_word(reader, task->address);

	return state && !(state & (IS_RUNNING | IS_COMPLETE | IS_NOTIFIED));
}

static struct parked_record examine(void *context, size_t index, struct bytes *packed)
{
	struct tokio_sample *sample = context;
	struct rust_reader *reader = &sample->reader;
	const struct tokio_task *task = &sample->tasks.items[index];
	struct rust_value cell = {.type = task->cell, .address = task->address};

	if (!is_parked(reader, task))
		return (struct parked_record){0};
	struct parked_record record =
		tokio_follow_future(reader, rust_field(rust_field(cell, "core"), "stage"), packed);

	return is_parked(reader, task) ? record : (struct parked_record){0};
}

void tokio_count_tasks(struct tokio_sample *sample, struct task_census *census,
		       struct busy_tasks *busy)
{
	task_census_take(census,
			 &(struct task_list){.count = sample->tasks.count,
					     .examine = examine,
					     .context = sample},
			 busy);
	vec_free(&sample->tasks);
}
