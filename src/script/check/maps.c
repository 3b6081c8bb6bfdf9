#include "script/check/maps.h"

#include "base/units.h"

enum { MAX_MAPS = 1024 };

struct script_map *script_map_named(struct script *script, const char *name, struct position at)
{
	vec_for_each(known, &script->maps)
		if (is_same((*known)->name, name))
			return *known;
	if (script->maps.count == MAX_MAPS)
		fail(script, at, "a script may have at most %d maps", MAX_MAPS);
	struct script_map *map = script_alloc(script, sizeof(*map));

	*map = (struct script_map){
		.name = name, .at = at, .index = FIXED_MAPS + (int)script->maps.count};
	list_push(script, &script->maps, map);
	return map;
}

const char *aggregation_name(enum aggregation aggregation)
{
	static const char *const names[] = {"plain values", "count()",	"sum()",   "min()",
					    "max()",	    "avg()",	"stats()", "hist()",
					    "lhist()",	    "tseries()"};

	return names[aggregation];
}

/* The first is for what lies below the scale, and lhist()'s last for what lies above. */
static size_t count_buckets(const struct script_map *map)
{
	const struct scale *scale = &map->scale;

	if (map->aggregation == AGGREGATE_HIST)
		return 1 + ((64 - scale->bits) << scale->bits);
	if (map->aggregation == AGGREGATE_LHIST)
		return 3 + ((uint64_t)scale->high - scale->low - 1) / scale->step;
	return map->aggregation == AGGREGATE_TSERIES ? scale->high : 1;
}

static enum storage choose_storage(const struct script *script, const struct script_map *map)
{
	if (map->has_epoch || map->evicts)
		return STORAGE_HASH;
	if (map->key->kind == TYPE_VOID) {
		if (!map->is_per_cpu)
			return STORAGE_SLOT;
		return map->is_deleted ? STORAGE_HASH : STORAGE_ARRAY;
	}
	bool fits = sizeof(struct slot) + map->value_bytes <= CACHE_LINE_BYTES;

	return fits && script->has_atomics && !map->has_other_keys && !map->is_walked &&
			       !map_is_histogram(map)
		       ? STORAGE_THREADS
		       : STORAGE_HASH;
}

void map_plan(struct script *script, struct script_map *map)
{
	map->key = map->key ? map->key : &type_void;
	map->value = map->value ? map->value : TYPE_INT64;
	map->max_keys = map->max_keys ? map->max_keys : script->config.max_map_keys;
	map->has_epoch |= map->is_cleared_at_end && map->is_used_at_end;
	map->buckets = count_buckets(map);
	map->value_bytes =
		map->aggregation ? sizeof(struct aggregate) : type_slot_bytes(map->value);
	if (map->aggregation == AGGREGATE_TSERIES)
		map->value_bytes = sizeof(struct series_bucket);
	/* A probe that reads an aggregation needs all of it in one place. */
	map->is_per_cpu = map->aggregation && !map->is_read;
	map->storage = choose_storage(script, map);
	map->is_per_cpu &= map->storage != STORAGE_THREADS;
	map->epoch_offset = type_slot_bytes(map->key);
	map->bucket_offset = map->epoch_offset + (map->has_epoch ? 8 : 0);
	map->key_bytes = max_u64(map->bucket_offset + (map_is_histogram(map) ? 8 : 0), 8);
	map->state_offset = state_reserve(script, sizeof(struct map_state));
	if (map->storage == STORAGE_SLOT)
		map->slots_offset = state_reserve(script, sizeof(struct slot) + map->value_bytes);
	if (map->storage == STORAGE_THREADS)
		map->slots_offset = state_reserve(script, THREAD_SLOTS * CACHE_LINE_BYTES);
}
