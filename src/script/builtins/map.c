/* The functions that take a map or one of its elements. */
#include "script/codegen/generate.h"

#define EVENT(place, field) place_plus(place, offsetof(struct map_event, field))

/* Whether it is written (@map, key) and not (@map[key], ...). */
static bool has_key_apart(const struct node *call)
{
	return call->items.count == 2 && is_whole_map(call->items.items[0]);
}

static const struct type *check_delete(struct checker *checker, struct node *call)
{
	struct node **items = call->items.items;

	if (has_key_apart(call))
		check_element(checker, items[0], items[1])->is_deleted = true;
	else
		vec_for_each(item, &call->items)
			check_element(checker, *item, (*item)->left)->is_deleted = true;
	return &type_bool;
}

/*
 * Looks up or deletes the key's element in each bucket. R0 becomes the first bucket that has one,
 * or else the number of buckets.
 */
static void visit_buckets(struct emitter *emitter, const struct script_map *map, struct place key,
			  enum bpf_func_id helper)
{
	/* Hidden from the verifier, which would follow each answer through the rest of the loop. */
	struct place first = frame_take_scratch(emitter, 8);
	int again = label_new(emitter);
	int absent = label_new(emitter);

	emit_store_number(emitter, first, map->buckets);
	emit_op_number(emitter, BPF_MOV, R_HELD, map->buckets);
	label_here(emitter, again);
	emit_op_number(emitter, BPF_SUB, R_HELD, 1);
	emit_store(emitter, place_plus(key, map->bucket_offset), R_HELD);
	emit_map(emitter, R1, map->index);
	emit_pointer(emitter, R2, key);
	emit_helper(emitter, helper);
	if (helper == BPF_FUNC_map_delete_elem)
		emit_wrap(emitter, type_integer(4, false));
	emit_jump_number(emitter, helper == BPF_FUNC_map_delete_elem ? BPF_JNE : BPF_JEQ, R0, 0,
			 absent);
	emit_store(emitter, first, R_HELD);
	label_here(emitter, absent);
	emit_jump_number(emitter, BPF_JNE, R_HELD, 0, again);
	emit_load(emitter, 8, R0, first);
}

/* R0 becomes whether any bucket had the key. */
static void visit_any_bucket(struct emitter *emitter, const struct script_map *map,
			     struct place key, enum bpf_func_id helper)
{
	visit_buckets(emitter, map, key, helper);
	emit_op_number(emitter, BPF_XOR, R0, map->buckets);
	emit_clamp(emitter, R0, 1);
}

static void emit_delete(struct emitter *emitter, const struct node *call, struct place result)
{
	struct node *const *items = call->items.items;
	bool is_apart = has_key_apart(call);

	for (size_t i = 0; i < (is_apart ? 1 : call->items.count); i++) {
		const struct script_map *map = items[i]->is.map;
		struct place key = generate_key(emitter, map, is_apart ? items[1] : items[i]->left);

		if (map_is_histogram(map))
			visit_any_bucket(emitter, map, key, BPF_FUNC_map_delete_elem);
		else
			generate_delete(emitter, map, key);
	}
}

static const struct type *check_has_key(struct checker *checker, struct node *call)
{
	check_whole_map(checker, call->items.items[0]);
	check_element(checker, call->items.items[0], call->items.items[1]);
	call->items.items[0]->is.map->is_searched = true;
	return &type_bool;
}

static void emit_has_key(struct emitter *emitter, const struct node *call, struct place result)
{
	const struct script_map *map = call->items.items[0]->is.map;
	struct place key = generate_key(emitter, map, call->items.items[1]);
	int missing = label_new(emitter);

	if (map_is_histogram(map)) {
		visit_any_bucket(emitter, map, key, BPF_FUNC_map_lookup_elem);
		return;
	}
	generate_find(emitter, map, key, missing);
	emit_truth(emitter, missing);
}

static const struct type *check_len(struct checker *checker, struct node *call)
{
	struct node *item = call->items.items[0];

	if (!is_whole_map(item)) {
		enum type_kind kind = check_value(checker, item)->kind;

		if (kind != TYPE_KSTACK && kind != TYPE_USTACK)
			fail_type(checker, item, "a whole map or a stack");
		checker->script->inspects_user_stacks |= kind == TYPE_USTACK;
		return TYPE_INT64;
	}
	struct script_map *map = check_whole_map(checker, item);

	if (map->key == &type_void)
		fail(checker->script, call->at, "%s has no keys to count", map->name);
	map->is_walked = true;
	return TYPE_INT64;
}

/* In a walk, passes over all but the first of a key's buckets. */
static void skip_later_buckets(struct emitter *emitter, const struct script_map *map)
{
	struct place key = frame_take_scratch(emitter, map->key_bytes);
	struct place own = frame_take_scratch(emitter, 8);

	emit_copy(emitter, key, place_at(R2, 0), map->key_bytes);
	emit_copy(emitter, own, place_at(R2, map->bucket_offset), 8);
	visit_buckets(emitter, map, key, BPF_FUNC_map_lookup_elem);
	emit_load(emitter, 8, R1, own);
	emit_jump(emitter, BPF_JNE, R0, R1, emitter->scope.continue_label);
}

static void emit_len(struct emitter *emitter, const struct node *call, struct place result)
{
	const struct node *item = call->items.items[0];

	if (!is_whole_map(item)) {
		emit_load(emitter, 8, R0, generate_place(emitter, item));
		emit_op_number(emitter, BPF_AND, R0, MAX_STACK_FRAMES);
		return;
	}
	struct place count = frame_take_scratch(emitter, 8);

	emit_zero(emitter, count, 8);
	struct code_scope outer = callback_begin(emitter, item->is.map);

	if (map_is_histogram(item->is.map))
		skip_later_buckets(emitter, item->is.map);
	emit_load(emitter, 8, R0, count);
	emit_op_number(emitter, BPF_ADD, R0, 1);
	emit_store(emitter, count, R0);
	callback_end(emitter, outer);
	emit_load(emitter, 8, R0, count);
}

static const struct type *check_reset(struct checker *checker, struct node *call)
{
	struct script_map *map = check_whole_map(checker, call->items.items[0]);

	if (checker->point->provider->trigger == TRIGGER_END &&
	    call->is.builtin->detail == ACTION_CLEAR)
		map->is_cleared_at_end = true;
	else
		map->has_epoch = true;
	return &type_void;
}

void generate_map_event(struct emitter *emitter, const struct node *call, enum action_kind kind)
{
	struct script_map *map = call->items.items[0]->is.map;
	size_t slot_bytes =
		map->storage == STORAGE_SLOT ? sizeof(struct slot) + map->value_bytes : 0;
	struct place event = frame_take(emitter, sizeof(struct map_event) + slot_bytes);

	emit_zero(emitter, event, sizeof(struct map_event));
	for (size_t i = 1; i < call->items.count; i++)
		generate_into(emitter, call->items.items[i],
			      i == 1 ? EVENT(event, top) : EVENT(event, divisor), TYPE_UINT64);
	generate_event_start(emitter, event, (struct action){.kind = kind, .map = map});
	generate_epoch(emitter, map);
	emit_store(emitter, EVENT(event, epoch), R0);
	if (kind != ACTION_PRINT_MAP && map->has_epoch)
		emit_count(emitter, map->state_offset + offsetof(struct map_state, epoch));
	emit_state_pointer(emitter, R2, map->slots_offset);
	emit_copy(emitter, EVENT(event, slot), place_at(R2, 0), slot_bytes);
	emit_op_number(emitter, BPF_MOV, R3, sizeof(struct map_event) + slot_bytes);
	generate_event_send(emitter, event, DELIVERY_URGENT);
}

static void emit_reset(struct emitter *emitter, const struct node *call, struct place result)
{
	generate_map_event(emitter, call, call->is.builtin->detail);
}

const struct builtin map_builtins[] = {
	{.name = "count", .least_arguments = 0, .most_arguments = 0, .detail = AGGREGATE_COUNT},
	{.name = "sum", .least_arguments = 1, .most_arguments = 1, .detail = AGGREGATE_SUM},
	{.name = "min", .least_arguments = 1, .most_arguments = 1, .detail = AGGREGATE_MIN},
	{.name = "max", .least_arguments = 1, .most_arguments = 1, .detail = AGGREGATE_MAX},
	{.name = "avg", .least_arguments = 1, .most_arguments = 1, .detail = AGGREGATE_AVG},
	{.name = "stats", .least_arguments = 1, .most_arguments = 1, .detail = AGGREGATE_STATS},
	{.name = "hist", .least_arguments = 1, .most_arguments = 2, .detail = AGGREGATE_HIST},
	{.name = "lhist", .least_arguments = 4, .most_arguments = 4, .detail = AGGREGATE_LHIST},
	{.name = "tseries", .least_arguments = 3, .most_arguments = 4, .detail = AGGREGATE_TSERIES},
	{.name = "delete",
	 .least_arguments = 1,
	 .most_arguments = ANY_NUMBER,
	 .check = check_delete,
	 .emit = emit_delete},
	{.name = "has_key",
	 .least_arguments = 2,
	 .most_arguments = 2,
	 .check = check_has_key,
	 .emit = emit_has_key},
	{.name = "len",
	 .least_arguments = 1,
	 .most_arguments = 1,
	 .check = check_len,
	 .emit = emit_len},
	{.name = "clear",
	 .least_arguments = 1,
	 .most_arguments = 1,
	 .check = check_reset,
	 .emit = emit_reset,
	 .detail = ACTION_CLEAR},
	{.name = "zero",
	 .least_arguments = 1,
	 .most_arguments = 1,
	 .check = check_reset,
	 .emit = emit_reset,
	 .detail = ACTION_ZERO},
	{0},
};
