/* Reads and empties a script's maps from user space, for each way of storing one. */
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>

#include "base/units.h"
#include "script/runtime/runtime.h"

enum { BATCH_ELEMENTS = 512 };

struct walk {
	struct runtime *runtime;
	const struct script_map *map;
	int fd;
	size_t copies; /* of each value: one, or one for each CPU */
	uint64_t epoch;
	struct dict *elements;
	struct bytes old_keys;
};

static struct walk walk_start(struct runtime *runtime, const struct script_map *map, uint64_t epoch)
{
	return (struct walk){.runtime = runtime,
			     .map = map,
			     .fd = runtime->map_fds.items[map->index],
			     .copies = map->is_per_cpu ? libbpf_num_possible_cpus() : 1,
			     .epoch = epoch};
}

/* Unlike going key by key, batches do not start over when a probe deletes the key at hand. */
static void walk_hash(struct walk *walk,
		      void (*visit)(struct walk *, const uint8_t *key, const uint8_t *values))
{
	size_t key_bytes = walk->map->key_bytes;
	size_t value_bytes = walk->copies * walk->map->value_bytes;
	uint8_t *keys = mem_array(BATCH_ELEMENTS, key_bytes);
	uint8_t *values = mem_array(BATCH_ELEMENTS, value_bytes);
	uint64_t bucket = 0;

	for (int code = 0; !code;) {
		uint32_t count = BATCH_ELEMENTS;

		code = bpf_map_lookup_batch(walk->fd, &bucket, &bucket, keys, values, &count, NULL);
		for (size_t i = 0; (!code || code == -ENOENT) && i < count; i++)
			visit(walk, keys + i * key_bytes, values + i * value_bytes);
	}
	free(keys);
	free(values);
}

static bool is_extreme(const struct script_map *map)
{
	return map_operation(map) == AGGREGATE_MIN || map_operation(map) == AGGREGATE_MAX;
}

static void combine(const struct script_map *map, struct aggregate *sum, struct aggregate part)
{
	sum->count += part.count;
	sum->total = is_extreme(map) ? max_u64(sum->total, part.total) : sum->total + part.total;
}

static struct aggregate add_up(const struct walk *walk, const uint8_t *values)
{
	struct aggregate sum = {0};

	for (size_t i = 0; i < walk->copies; i++) {
		struct aggregate part;

		memcpy(&part, values + i * walk->map->value_bytes, sizeof(part));
		combine(walk->map, &sum, part);
	}
	if (is_extreme(walk->map) && sum.count)
		sum.total ^= map_extreme_mask(walk->map);
	return sum;
}

/* A CPU that has been idle still holds an earlier interval in the bucket. */
static struct series_bucket add_up_latest(const struct walk *walk, const uint8_t *values)
{
	const struct script_map *map = walk->map;
	struct series_bucket sum = {0};

	for (size_t i = 0; i < walk->copies; i++) {
		struct series_bucket part;

		memcpy(&part, values + i * sizeof(part), sizeof(part));
		if (map_operation(map) &&
		    part.time_ns / map->scale.step == sum.time_ns / map->scale.step)
			combine(map, &sum.tally, part.tally);
		else if (part.time_ns > sum.time_ns)
			sum = part;
	}
	if (is_extreme(map))
		sum.tally.total ^= map_extreme_mask(map);
	return sum;
}

static struct dict_entry *entry_of(struct walk *walk, const uint8_t *key)
{
	const struct script_map *map = walk->map;
	uint8_t *merged = map->merges_stacks ? mem_copy(key, map->key_bytes) : NULL;

	if (merged)
		stack_book_merge(walk->runtime, map->key, merged);
	struct dict_entry *entry =
		dict_ensure(walk->elements, merged ? merged : key, type_slot_bytes(map->key),
			    sizeof(struct element) + map->value_bytes);

	free(merged);
	return entry;
}

/* What min() and max() hold is no longer masked. */
static void merge_tally(const struct script_map *map, struct aggregate *sum, struct aggregate part)
{
	uint64_t mask = is_extreme(map) ? map_extreme_mask(map) : 0;

	if (!part.count)
		return;
	sum->total = sum->count ? sum->total ^ mask : 0;
	part.total ^= mask;
	combine(map, sum, part);
	sum->total ^= mask;
}

static void add_element(struct walk *walk, const uint8_t *key, const uint8_t *values)
{
	const struct script_map *map = walk->map;

	if (map->has_epoch && word_at(key + map->epoch_offset) != walk->epoch)
		return;
	struct dict_entry *entry = entry_of(walk, key);
	struct element *element = entry->value;

	element->key = (const uint8_t *)entry->key;
	if (!map->aggregation) {
		uint64_t sum = map->merges_stacks ? word_at(element + 1) + word_at(values) : 0;

		element->value =
			memcpy(element + 1, map->merges_stacks ? (const uint8_t *)&sum : values,
			       map->value_bytes);
		return;
	}
	struct aggregate tally = add_up(walk, values);

	merge_tally(map, &element->tally, tally);
	if (!map_is_histogram(map) || !tally.count)
		return;
	size_t bucket = min_u64(word_at(key + map->bucket_offset), map->buckets - 1);

	if (map->aggregation != AGGREGATE_TSERIES) {
		*vec_slot(&element->buckets, bucket) += tally.count;
		return;
	}
	struct series_bucket latest = add_up_latest(walk, values);

	*vec_slot(&element->series, bucket) = latest;
	element->latest_ns = max_u64(element->latest_ns, latest.time_ns);
}

static void read_array(struct walk *walk)
{
	uint8_t *values = mem_array(walk->copies, walk->map->value_bytes);

	for (uint64_t bucket = 0; bucket < walk->map->buckets; bucket++)
		if (!bpf_map_lookup_elem(walk->fd, &bucket, values) && add_up(walk, values).count)
			add_element(walk, (const uint8_t *)&bucket, values);
	free(values);
}

static void read_slot(struct walk *walk, const struct slot *slot)
{
	uint64_t owner = *(const volatile uint64_t *)&slot->owner;
	uint64_t tid = owner - 1;

	if (owner)
		add_element(walk, (const uint8_t *)&tid, (const uint8_t *)slot->value);
}

void map_read(struct runtime *runtime, const struct script_map *map, uint64_t epoch,
	      const struct slot *slot, struct dict *elements)
{
	struct walk walk = walk_start(runtime, map, epoch);

	walk.elements = elements;
	if (map->is_gone)
		return;
	if (map->storage == STORAGE_SLOT)
		read_slot(&walk, slot ? slot : state_at(runtime, map->slots_offset));
	else if (map->storage == STORAGE_ARRAY)
		read_array(&walk);
	else
		walk_hash(&walk, add_element);
	for (size_t i = 0; map->storage == STORAGE_THREADS && i < THREAD_SLOTS; i++)
		read_slot(&walk, state_at(runtime, map->slots_offset + i * CACHE_LINE_BYTES));
}

static void release_element(void *element)
{
	vec_free(&((struct element *)element)->buckets);
	vec_free(&((struct element *)element)->series);
}

void elements_free(struct dict *elements)
{
	dict_free(elements, release_element);
}

static void note_if_old(struct walk *walk, const uint8_t *key, const uint8_t *values)
{
	if (word_at(key + walk->map->epoch_offset) <= walk->epoch)
		bytes_add(&walk->old_keys, key, walk->map->key_bytes);
}

void map_retire(struct runtime *runtime, const struct script_map *map, uint64_t epoch,
		bool keeps_keys)
{
	struct walk walk = walk_start(runtime, map, epoch);
	void *zeros = mem_array(walk.copies, map->value_bytes);
	uint64_t next_epoch = epoch + 1;

	walk_hash(&walk, note_if_old);
	for (size_t used = 0; used < walk.old_keys.count; used += map->key_bytes) {
		uint8_t *key = walk.old_keys.items + used;

		bpf_map_delete_elem(walk.fd, key);
		if (keeps_keys && word_at(key + map->epoch_offset) == epoch) {
			memcpy(key + map->epoch_offset, &next_epoch, sizeof(next_epoch));
			bpf_map_update_elem(walk.fd, key, zeros, BPF_NOEXIST);
		}
	}
	vec_free(&walk.old_keys);
	free(zeros);
}
