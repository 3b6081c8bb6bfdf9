/* Prints a map in bpftrace's text or JSON, smallest value first. */
#include "base/units.h"
#include "output/formats.h"
#include "script/runtime/runtime.h"

static uint64_t divide(const struct script_map *map, uint64_t value, uint64_t divisor)
{
	if (divisor <= 1 || divisor > INT64_MAX)
		return value;
	return map->value->is_signed ? (uint64_t)((int64_t)value / (int64_t)divisor)
				     : value / divisor;
}

/* The number that an element is ranked by. It is 0 for what is not an integer. */
static uint64_t rank_of(const struct script_map *map, const struct element *element)
{
	if (map->aggregation == AGGREGATE_TSERIES)
		return 0;
	if (!map->aggregation)
		return map->value->kind == TYPE_INTEGER ? word_at(element->value) : 0;
	if (map->aggregation == AGGREGATE_COUNT || map_is_histogram(map))
		return element->tally.count;
	if (map->aggregation == AGGREGATE_AVG || map->aggregation == AGGREGATE_STATS)
		return divide(map, element->tally.total, element->tally.count);
	return element->tally.total;
}

static int compare_entries(const void *left, const void *right, void *context)
{
	const struct script_map *map = context;
	const struct element *first = (*(struct dict_entry *const *)left)->value;
	const struct element *second = (*(struct dict_entry *const *)right)->value;
	uint64_t sign = (uint64_t)map->value->is_signed << 63;
	int order = ORDER(rank_of(map, first) ^ sign, rank_of(map, second) ^ sign);

	return order ? order : value_compare(map->key, first->key, second->key);
}

static void append_key(struct runtime *runtime, const struct type *type, const uint8_t *key)
{
	bool is_json = runtime->options.is_json;
	enum style style = is_json ? STYLE_RAW : STYLE_LINE;

	if (type->kind != TYPE_TUPLE || type_has_names(type)) {
		value_append(runtime, &runtime->text, type, key, style);
		return;
	}
	vec_for_each(field, &type->fields) {
		bytes_printf(&runtime->text, "%s", !field->offset ? "" : is_json ? "," : ", ");
		value_append(runtime, &runtime->text, field->type, key + field->offset, style);
	}
}

static void print_key(struct runtime *runtime, const struct script_map *map,
		      const struct element *element)
{
	FILE *out = runtime->options.out;
	bool has_key = map->key->kind != TYPE_VOID;

	runtime->text.count = 0;
	if (has_key)
		append_key(runtime, map->key, element->key);
	bytes_add(&runtime->text, "", 1);
	const char *key = (const char *)runtime->text.items;

	if (!runtime->options.is_json) {
		fprintf(out, has_key ? "%s[%s]:" : "%s%s:", map->name, key);
		putc(map_is_histogram(map) ? '\n' : ' ', out);
	} else if (has_key) {
		json_write_string(out, key);
		fputs(": ", out);
	}
}

static void append_number(struct runtime *runtime, const struct script_map *map, const char *label,
			  uint64_t value)
{
	bytes_printf(&runtime->text, "%s", label);
	integer_append(&runtime->text, value, map->value->is_signed,
		       runtime->options.is_json ? STYLE_JSON : STYLE_LINE);
}

static void append_stats(struct runtime *runtime, const struct script_map *map,
			 const struct element *element, uint64_t divisor)
{
	bool is_json = runtime->options.is_json;

	append_number(runtime, map, is_json ? "{\"count\": " : "{ .count = ", element->tally.count);
	append_number(runtime, map, is_json ? ", \"average\": " : ", .average = ",
		      divide(map, rank_of(map, element), divisor));
	append_number(runtime, map,
		      is_json ? ", \"total\": " : ", .total = ", element->tally.total);
	bytes_printf(&runtime->text, is_json ? "}" : " }");
}

static bool is_number(const struct script_map *map)
{
	return map->aggregation || (map->value->kind == TYPE_INTEGER && !map->value->is_bool &&
				    !map->value->is_float && !type_is_enum(map->value));
}

static void print_value(struct runtime *runtime, const struct script_map *map,
			const struct element *element, uint64_t divisor, uint64_t latest_ns)
{
	struct bytes *text = &runtime->text;

	text->count = 0;
	if (map->aggregation == AGGREGATE_TSERIES)
		series_append(runtime, map, element, latest_ns);
	else if (map_is_histogram(map))
		histogram_append(runtime, map, element, max_u64(divisor, 1));
	else if (map->aggregation == AGGREGATE_STATS)
		append_stats(runtime, map, element, divisor);
	else if (is_number(map))
		append_number(runtime, map, "", divide(map, rank_of(map, element), divisor));
	else
		value_append(runtime, text, map->value, element->value,
			     runtime->options.is_json ? STYLE_JSON : STYLE_LINE);
	if (text->count)
		fwrite(text->items, 1, text->count, runtime->options.out);
}

static const char *json_type(const struct script_map *map)
{
	if (map_is_histogram(map))
		return map->aggregation == AGGREGATE_TSERIES ? "tseries" : "hist";
	return map->aggregation >= AGGREGATE_AVG ? "stats" : "map";
}

static void print_elements(struct runtime *runtime, const struct script_map *map,
			   struct dict *elements, const struct map_event *request)
{
	FILE *out = runtime->options.out;
	size_t count = elements->entries.count;
	size_t first = request->top && request->top < count ? count - request->top : 0;
	bool is_json = runtime->options.is_json;
	bool has_key = map->key->kind != TYPE_VOID;
	uint64_t latest_ns = 0;

	if (!count)
		return;
	qsort_r(elements->entries.items, count, sizeof(void *), compare_entries, (void *)map);
	vec_for_each(entry, &elements->entries)
		latest_ns = max_u64(latest_ns, ((struct element *)(*entry)->value)->latest_ns);
	if (is_json)
		fprintf(out, "{\"type\": \"%s\", \"data\": {\"%s\": %s", json_type(map), map->name,
			has_key ? "{" : "");
	for (size_t i = first; i < count; i++) {
		const struct element *element = elements->entries.items[i]->value;

		fputs(is_json && i > first ? ", " : "", out);
		print_key(runtime, map, element);
		print_value(runtime, map, element, request->divisor, latest_ns);
		fputs(is_json ? "" : "\n", out);
	}
	if (is_json)
		fputs(has_key ? "}}}\n" : "}}\n", out);
}

void map_print(struct runtime *runtime, const struct script_map *map,
	       const struct map_event *request, const struct slot *slot)
{
	struct dict elements = {0};

	map_read(runtime, map, request->epoch, slot, &elements);
	if (!elements.entries.count && map->key->kind == TYPE_VOID && !map_is_histogram(map)) {
		struct element *zero =
			dict_ensure(&elements, "", 0, sizeof(*zero) + map->value_bytes)->value;

		zero->value = (const uint8_t *)(zero + 1);
	}
	print_elements(runtime, map, &elements, request);
	elements_free(&elements);
}

void map_print_at_exit(struct runtime *runtime, const struct script_map *map)
{
	struct dict elements = {0};

	map_read(runtime, map, state_of(runtime, map)->epoch, NULL, &elements);
	print_elements(runtime, map, &elements, &(struct map_event){0});
	elements_free(&elements);
}
