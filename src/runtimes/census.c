#include "runtimes/census.h"

#include <string.h>

#include "base/units.h"

enum { BUSY_FOR_SAMPLES = 20 };

/* Counts it as that many tasks. Returns whether it is busy. */
static bool examine(struct task_census *census, const struct task_list *list, size_t index,
		    size_t tasks, struct bytes *key)
{
	struct parked_record record = {0};

	key->count = 0;
	bytes_add(key, &record, sizeof(record));
	record = list->examine(list->context, index, key);
	if (record.wait == TASK_NOT_PARKED)
		return false;
	memcpy(key->items, &record, sizeof(record));
	*(size_t *)dict_ensure(&census->found, key->items, key->count, sizeof(size_t))->value +=
		tasks;
	return record.is_serving || task_wait_is_hold_up(record.wait);
}

static bool is_among(const struct busy_tasks *busy, size_t count, size_t index)
{
	for (size_t i = 0; i < count; i++)
		if (busy->items[i].index == index)
			return true;
	return false;
}

static void drop_idle(struct busy_tasks *busy, size_t list_count, size_t most)
{
	size_t kept = 0;

	for (size_t i = 0; i < busy->count && kept < most; i++)
		if (busy->items[i].samples_left && busy->items[i].index < list_count)
			busy->items[kept++] = busy->items[i];
	busy->count = kept;
}

/* One from each stretch of the list, which it stands for. Those known to be busy are counted. */
static void examine_part(struct task_census *census, const struct task_list *list,
			 struct busy_tasks *busy, struct bytes *key)
{
	size_t known = busy->count;
	size_t stretches = min_u64(list->count, census->most_tasks - known);

	for (size_t i = 0; i < stretches; i++) {
		size_t first = i * list->count / stretches;
		size_t length = (i + 1) * list->count / stretches - first;
		uint64_t seed[] = {census->random, i};
		size_t index = first + hash_bytes(seed, sizeof(seed)) % length;

		if (!is_among(busy, known, index) && examine(census, list, index, length, key) &&
		    busy->count < ARRAY_COUNT(busy->items))
			busy->items[busy->count++] = (struct busy_task){
				.index = index, .samples_left = BUSY_FOR_SAMPLES};
	}
}

void task_census_take(struct task_census *census, const struct task_list *list,
		      struct busy_tasks *busy)
{
	struct bytes key = {0};

	drop_idle(busy, list->count, list->count > census->most_tasks ? census->most_tasks / 2 : 0);
	for (struct busy_task *task = busy->items; task < busy->items + busy->count; task++)
		task->samples_left = examine(census, list, task->index, 1, &key)
					     ? BUSY_FOR_SAMPLES
					     : task->samples_left - 1;
	examine_part(census, list, busy, &key);
	vec_free(&key);
}

void task_census_add_unseen(struct task_census *census)
{
	struct parked_record record = {.wait = TASK_WAITS_UNSEEN};

	*(size_t *)dict_ensure(&census->found, &record, sizeof(record), sizeof(size_t))->value = 1;
}
