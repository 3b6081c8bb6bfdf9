/* hist() and lhist() in bpftrace's layout, which other programs parse. */
#include "base/units.h"
#include "script/runtime/runtime.h"

enum { BAR_WIDTH = 52 };

/* The lowest value of a bucket other than the first, which has none. */
static uint64_t bucket_low(const struct script_map *map, size_t bucket)
{
	const struct scale *scale = &map->scale;
	uint64_t steps = UINT64_C(1) << scale->bits;
	uint64_t index = bucket - 1;

	if (map->aggregation == AGGREGATE_LHIST)
		return bucket == map->buckets - 1 ? (uint64_t)scale->high
						  : scale->low + index * scale->step;
	uint64_t octave = index >> scale->bits;

	return octave ? (steps + (index & (steps - 1))) << (octave - 1) : index;
}

static bool is_last_linear(const struct script_map *map, size_t bucket)
{
	return map->aggregation == AGGREGATE_LHIST && bucket == map->buckets - 1;
}

/* A bound gets a suffix only where its neighbours can have one too. */
static struct label bound_label(const struct script_map *map, size_t bucket)
{
	static const char *const suffixes[] = {"", "K", "M", "G", "T", "P", "E"};
	uint64_t bound = bucket_low(map, bucket);
	bool is_linear = map->aggregation == AGGREGATE_LHIST;
	uint64_t grain = is_linear
				 ? bound | (map->scale.step % 1024 ? 1 : 1 << 20)
				 : UINT64_C(1) << (max_u64((bucket - 1) >> map->scale.bits, 1) - 1);
	int unit = bound ? __builtin_ctzll(grain) / 10 : 0;
	struct label label;

	if (is_linear)
		snprintf(label.text, sizeof(label.text), "%ld%s", (int64_t)bound >> 10 * unit,
			 suffixes[unit]);
	else
		snprintf(label.text, sizeof(label.text), "%lu%s", bound >> 10 * unit,
			 suffixes[unit]);
	return label;
}

static void append_row(struct bytes *out, const struct script_map *map, size_t bucket,
		       uint64_t count, float height)
{
	static const char bar[BAR_WIDTH + 1] =
		"@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@";
	char range[80];

	if (!bucket)
		snprintf(range, sizeof(range), "(..., %s)", bound_label(map, 1).text);
	else if (is_last_linear(map, bucket))
		snprintf(range, sizeof(range), "[%s, ...)", bound_label(map, bucket).text);
	else if (map->aggregation == AGGREGATE_HIST && bucket <= (size_t)2 << map->scale.bits)
		snprintf(range, sizeof(range), "[%zu]", bucket - 1);
	else if (map->aggregation == AGGREGATE_LHIST && map->scale.step == 1)
		snprintf(range, sizeof(range), "[%s]", bound_label(map, bucket).text);
	else
		snprintf(range, sizeof(range), "[%s, %s)", bound_label(map, bucket).text,
			 bound_label(map, bucket + 1).text);
	bytes_printf(out, "%-16s%8lu |%-*.*s|\n", range, count, BAR_WIDTH,
		     (int)(height * BAR_WIDTH), bar);
}

static void append_bound(struct bytes *out, const char *name, uint64_t bound)
{
	bytes_printf(out, "\"%s\": ", name);
	integer_append(out, bound, true, STYLE_JSON);
	bytes_printf(out, ", ");
}

static void append_json(struct bytes *out, const struct script_map *map, size_t bucket,
			uint64_t count)
{
	bytes_printf(out, "{");
	if (bucket)
		append_bound(out, "min", bucket_low(map, bucket));
	if (!is_last_linear(map, bucket))
		append_bound(out, "max", bucket_low(map, bucket + 1) - 1);
	bytes_printf(out, "\"count\": %lu}", count);
}

void histogram_append(struct runtime *runtime, const struct script_map *map,
		      const struct element *element, uint64_t divisor)
{
	const uint64_t *counts = element->buckets.items;
	struct bytes *out = &runtime->text;
	bool is_json = runtime->options.is_json;
	uint64_t tallest = 0;
	size_t first = 0;

	if (map->aggregation == AGGREGATE_LHIST)
		divisor = 1;
	vec_for_each(count, &element->buckets) {
		tallest = max_u64(tallest, *count);
		first += !tallest;
	}
	bytes_printf(out, "%s", is_json ? "[" : "");
	for (size_t i = first; i < element->buckets.count; i++) {
		bytes_printf(out, "%s", is_json && i > first ? "," : "");
		if (is_json)
			append_json(out, map, i, counts[i] / divisor);
		else
			append_row(out, map, i, counts[i] / divisor,
				   (float)counts[i] / (float)tallest);
	}
	bytes_printf(out, "%s", is_json ? "]" : "");
}
